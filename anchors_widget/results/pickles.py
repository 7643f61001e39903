"""Results are pickled as their stored documents, so that a pickle outlives the package's layout."""

import copyreg
import sys
from dataclasses import is_dataclass
from functools import partial
from types import ModuleType
from typing import Any

from anchors_widget.results import migrations, schema
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.anchors import Anchors
from anchors_widget.results.codecs import Codec, Key, ListOf, Record, defaults
from anchors_widget.results.counterfactuals import Counterfactuals
from anchors_widget.results.reasons import Reasons
from anchors_widget.results.recheck import Recheck
from anchors_widget.results.review import CASE, Review
from anchors_widget.results.stability import Stability
from anchors_widget.results.summary import Summary
from anchors_widget.rules.rule import Rule

_WHOLE_ANCHORS = ListOf(schema.ANY)  # each is pickled as a document of its own
_RECORDS = {
    "anchor": schema.anchor(Anchor),
    "anchors": Record(
        Anchors,
        outcomes=Key(ListOf(schema.ERROR), field="_outcomes"),
        interrupted=schema.BOOL,
        labels=Key(ListOf(schema.ANY), field="_labels", optional=True),
    ),
    "stability": Record(
        Stability, anchors=_WHOLE_ANCHORS, overlap=schema.FLOAT, features=schema.ANY
    ),
    "summary": schema.summary(Summary, Anchor),
    "reasons": schema.reasons(Reasons),
    "counterfactuals": schema.counterfactuals(Counterfactuals),
    "review": Review._schema(),
    "case": CASE,
    "recheck": schema.recheck(Recheck),
    "rule_check": schema.RULE_CHECK,
    "reason": schema.REASON,
    "model_score": schema.MODEL_SCORE,
    "counterfactual": schema.COUNTERFACTUAL,
    "difference": schema.DIFFERENCE,
    "flip_point": schema.FLIP_POINT,
    "count": schema.COUNT,
    "evidence": schema.EVIDENCE,
    "accuracy": schema.ACCURACY,
    "step": schema.STEP,
    "model_outcome": schema.MODEL_OUTCOME,
    "notice": schema.NOTICE,
    "cost": schema.COST,
    "settings": schema.SETTINGS,
    "contribution": schema.CONTRIBUTION,
    "class_coverage": schema.CLASS_COVERAGE,
    "disagreement": schema.DISAGREEMENT,
    "feature_use": schema.FEATURE_USE,
}
KINDS: dict[str, Codec] = {**_RECORDS, "rule": schema.RULE, "predicate": schema.PREDICATE}


def _unpickle(kind: str, version: int, document: Any) -> Any:
    """Pickles call this as `anchors_widget._unpickle`: its name and parameters never change."""
    migrations.check_version(kind, version)
    migrations.migrate(kind, version, document)
    return KINDS[kind].read(document, False, kind)


def _reduce(kind: str, result: Any) -> tuple[Any, ...]:
    return _unpickle, (kind, migrations.FORMAT_VERSION, KINDS[kind].write(result, as_json=False))


def _register() -> None:
    _unpickle.__module__ = "anchors_widget"
    kinds = {record.cls: kind for kind, record in _RECORDS.items()}
    kinds |= {Rule: "rule"} | dict.fromkeys(schema.PREDICATE.names, "predicate")
    for cls, kind in kinds.items():
        copyreg.pickle(cls, partial(_reduce, kind))


def _set_state(record: Any, state: dict[str, Any]) -> None:
    vars(record).update(defaults(type(record)) | state)


def _admit_released_pickles() -> None:
    """Those of 0.1.0 name classes in modules that are gone, and lack any field added since."""
    classes: set[Any] = {record.cls for codec in KINDS.values() for record in codec.records()}
    for cls in filter(is_dataclass, classes):
        setattr(cls, "__setstate__", _set_state)  # noqa: B010
    for name in ("evidence", "overview", "parts", "scene"):
        module = ModuleType(f"anchors_widget.rules.{name}")
        vars(module).update({cls.__name__: cls for cls in classes})
        sys.modules[module.__name__] = module


_register()
_admit_released_pickles()
