"""Pickles that still open after the package's classes have been moved or renamed.

An ordinary pickle names the module and class of each object. Ours hold the same versioned document
as the JSON does, and name a single function, `anchors_widget._unpickle`. Importing this module
registers that with `copyreg`, and restores the module names that older pickles refer to.
"""

import copyreg
import re
import sys
from dataclasses import is_dataclass
from functools import partial
from types import ModuleType
from typing import Any

from anchors_widget._utils.privacy import without_private_message
from anchors_widget.results import (
    anchor,
    anchors,
    display_data,
    evidence,
    reasons,
    recheck,
    review,
    serialize,
    slices,
    summary,
)
from anchors_widget.rules import count, predicates, source
from anchors_widget.rules.rule import Rule


def _records(*modules: ModuleType) -> list[type]:
    """Return the public dataclasses that some modules define."""
    found = (pair for module in modules for pair in vars(module).items())
    classes = (cls for name, cls in found if isinstance(cls, type) and name[0] != "_")
    return [cls for cls in classes if is_dataclass(cls) and sys.modules[cls.__module__] in modules]


_RESULTS = _records(anchor, anchors, evidence, reasons, recheck, review, slices, summary, count)
# Everything that a user is handed, by the name that its pickle holds, such as "rule_check". So
# these classes must keep their names.
KINDS = {
    re.sub(r"\B(?=[A-Z])", "_", cls.__name__).lower(): cls
    for cls in (*_RESULTS, anchors.Anchors, Rule, predicates.Predicate)
}

# Release 0.1.0 pickled everything by module and class, and release 0.2.0 did so for display data
# that was pickled on its own. These are the modules that they name and that no longer exist.
_RELEASED_MODULES = (
    "results.stability",
    "rules.evidence",
    "rules.overview",
    "rules.parts",
    "rules.scene",
    "records",
    "records.scene",
    "records.wording",
)


def _reduce(kind: str, result: Any) -> tuple[Any, ...]:
    """Tell `pickle` to store a result as a call of `_unpickle` on its document."""
    # These two hold their anchors as objects, so each anchor is pickled as a document of its own.
    if kind == "anchors":
        outcomes = list(map(without_private_message, result._outcomes))
        document = {"outcomes": outcomes, "interrupted": result.interrupted}
        if result._labels:
            document["labels"] = list(result._labels)
    elif kind == "stability":
        document = vars(result) | {"anchors": list(result.anchors)}
    else:
        document = serialize.to_document(result, KINDS[kind], as_json=False)
    return _unpickle, (kind, serialize.FORMAT_VERSION, document)


def _unpickle(kind: str, version: int, document: Any) -> Any:
    """Rebuild a result. Stored pickles call this, so its name and parameters must never change."""
    serialize.check_version(kind, version)
    if kind == "anchors":
        return anchors.Anchors(**document)
    return serialize.from_document(document, KINDS[kind], as_json=False, where=kind)


def _set_state(instance: Any, state: dict[str, Any]) -> None:
    """Restore a dataclass that was pickled by class. Fields added since then get their defaults."""
    vars(instance).update(serialize.defaults(type(instance)) | state)


def _register() -> None:
    _unpickle.__module__ = "anchors_widget"
    for kind, base in KINDS.items():
        for cls in serialize.VARIANTS.get(base, [base]):
            copyreg.pickle(cls, partial(_reduce, kind))

    records = [*_RESULTS, *_records(display_data, predicates, source)]
    for cls in records:
        setattr(cls, "__setstate__", _set_state)  # noqa: B010
    released = ModuleType("anchors_widget.records")  # This one module stands in for them all.
    vars(released).update({cls.__name__: cls for cls in records})
    for name in _RELEASED_MODULES:
        sys.modules[f"anchors_widget.{name}"] = released


_register()
