"""Pickles that still open after the package's classes have been moved or renamed.

An ordinary pickle names the module and class of each object. Ours hold the same versioned document
as the JSON does, and name a single function, `anchors_widget._unpickle`. Importing this module
registers that with `copyreg`, and restores the module names that older pickles refer to.
"""

import copyreg
import sys
from dataclasses import is_dataclass
from functools import partial
from types import ModuleType
from typing import Any

from anchors_widget._utils.privacy import without_private_message
from anchors_widget.results import serialize
from anchors_widget.results.anchor import Anchor, ModelOutcome
from anchors_widget.results.anchors import Anchors, Stability
from anchors_widget.results.display_data import (
    ColumnType,
    Distribution,
    Example,
    Examples,
    Feature,
    FillOffer,
    ImageScene,
    TableScene,
    TextScene,
    Wording,
)
from anchors_widget.results.evidence import Accuracy, Cost, Evidence, Notice, Settings, Step
from anchors_widget.results.reasons import (
    Counterfactual,
    Counterfactuals,
    Difference,
    FlipPoint,
    ModelScore,
    Reason,
    Reasons,
)
from anchors_widget.results.recheck import Recheck, RuleCheck
from anchors_widget.results.review import Case, Review
from anchors_widget.results.summary import (
    ClassCoverage,
    Contribution,
    Disagreement,
    FeatureUse,
    Summary,
)
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Patch, Predicate, Range, Word
from anchors_widget.rules.rule import Rule
from anchors_widget.rules.source import Dummy, Source

# Everything that a user is handed, by the name that its pickle holds. These names never change.
KINDS: dict[str, type] = {
    "anchor": Anchor,
    "anchors": Anchors,
    "stability": Stability,
    "summary": Summary,
    "reasons": Reasons,
    "counterfactuals": Counterfactuals,
    "review": Review,
    "case": Case,
    "recheck": Recheck,
    "rule_check": RuleCheck,
    "reason": Reason,
    "model_score": ModelScore,
    "counterfactual": Counterfactual,
    "difference": Difference,
    "flip_point": FlipPoint,
    "count": Count,
    "evidence": Evidence,
    "accuracy": Accuracy,
    "step": Step,
    "model_outcome": ModelOutcome,
    "notice": Notice,
    "cost": Cost,
    "settings": Settings,
    "contribution": Contribution,
    "class_coverage": ClassCoverage,
    "disagreement": Disagreement,
    "feature_use": FeatureUse,
    "rule": Rule,
    "predicate": Predicate,
}

_SCENES: list[type] = [TableScene, TextScene, ImageScene]
_SCENE_PARTS: list[type] = [ColumnType, Distribution, Example, Examples, Feature, FillOffer]

# The modules that released pickles name, and the classes that they look for in each. Release 0.1.0
# pickled everything by class. Release 0.2.0 did so only for display data pickled on its own.
RELEASED_MODULES: dict[str, list[type]] = {
    "results.anchor": [Anchor],
    "results.anchors": [Anchors],
    "results.stability": [Stability],
    "results.summary": [Summary],
    "rules.evidence": [Cost, Count, Evidence, Notice, Settings, Step],
    "rules.overview": [ClassCoverage, Contribution, Disagreement, FeatureUse],
    "rules.parts": [Patch, Word],
    "rules.predicates": [Missing, NoneOf, OneOf, Range],
    "rules.rule": [Rule],
    "rules.scene": _SCENES + _SCENE_PARTS,
    "rules.source": [Dummy, Source],
    "records": [],
    "records.scene": _SCENES + _SCENE_PARTS,
    "records.wording": [Wording],
}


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
    serialize.migrate(kind, version, document)
    if kind == "anchors":
        return Anchors(**document)
    return serialize.from_document(document, KINDS[kind], as_json=False, where=kind)


def _set_state(instance: Any, state: dict[str, Any]) -> None:
    """Restore a dataclass that was pickled by class. Fields added since then get their defaults."""
    vars(instance).update(serialize.defaults(type(instance)) | state)


def _register() -> None:
    _unpickle.__module__ = "anchors_widget"
    for kind, base in KINDS.items():
        for cls in serialize.VARIANTS.get(base, [base]):
            copyreg.pickle(cls, partial(_reduce, kind))

    for name, classes in RELEASED_MODULES.items():
        # A module that still exists was imported above, so it is kept rather than shadowed.
        full_name = f"anchors_widget.{name}"
        module = sys.modules.setdefault(full_name, ModuleType(full_name))
        for cls in classes:
            setattr(module, cls.__name__, cls)
            if is_dataclass(cls):
                setattr(cls, "__setstate__", _set_state)  # noqa: B010


_register()
