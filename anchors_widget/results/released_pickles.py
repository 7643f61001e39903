"""The modules that the pickles of release 0.1.0 name, and that have since moved."""

import sys

from anchors_widget.records import evidence, scene, summary_record
from anchors_widget.rules import part_predicates

_MOVED = {
    "evidence": evidence,
    "overview": summary_record,
    "parts": part_predicates,
    "scene": scene,
}
sys.modules.update({f"anchors_widget.rules.{name}": now for name, now in _MOVED.items()})
