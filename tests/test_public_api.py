"""What is public stays. A line of public_api.txt may be added or gain a default, never go."""

import dataclasses
import inspect
from pathlib import Path

import traitlets

import anchors_widget as aw
from anchors_widget.model.run import Progress
from anchors_widget.results import evidence, reasons, slices, summary
from anchors_widget.results.anchors import Stability
from anchors_widget.results.recheck import RuleCheck
from anchors_widget.results.review import Case
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Patch, Word

# Not exported, but users are handed them.
RECORDS = [Progress, Stability, Patch, Word]
RECORDS += [
    evidence.Cost,
    Count,
    evidence.Evidence,
    evidence.Notice,
    evidence.Settings,
    evidence.Step,
]
RECORDS += [
    summary.ClassCoverage,
    summary.Contribution,
    summary.Disagreement,
    summary.FeatureUse,
]
RECORDS += [
    reasons.ModelScore,
    reasons.Reason,
    reasons.Counterfactual,
    reasons.Difference,
    reasons.FlipPoint,
]
RECORDS += [evidence.Accuracy, Case, RuleCheck, slices.Slice]
BUILT_BY_THE_PACKAGE = {aw.Anchor, aw.Anchors, aw.Counterfactuals, aw.Reasons, aw.Summary, *RECORDS}
BUILT_BY_THE_PACKAGE |= {aw.Recheck, aw.Review, aw.Slices}
# Shared between the package's layers, and left out of the manual.
INTERNAL = {
    "best_accuracy",
    "checked_options",
    "comparisons",
    "joint",
    "model_in_full",
    "model_version",
    "noun",
    "of",
    "phrase",
    "places_in",
    "scene",
    "sentence",
    "session",
    "set_state",
    "source",
    "span",
    "split",
    "wording",
}


def signature(function):
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature([p for p in parameters if p.name not in {"self", *INTERNAL}]))


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("anchors_widget")]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    for name in sorted(name for name in names - INTERNAL if not name.startswith("_")):
        member = getattr(kind, name, None)
        is_method = inspect.isroutine(member) and not isinstance(member, traitlets.TraitType)
        yield f"{kind.__name__}.{name}{signature(member) if is_method else ''}"


def public_api():
    for item in [*(getattr(aw, name) for name in aw.__all__ if name != "__version__"), *RECORDS]:
        if inspect.isfunction(item):
            yield f"{item.__name__}{signature(item)}"
            continue
        if item not in BUILT_BY_THE_PACKAGE:
            yield f"{item.__name__}{signature(item.__init__)}"
        yield from members(item)


def test_the_public_signatures_are_those_that_were_released():
    pinned = Path(__file__).with_name("public_api.txt").read_text("utf-8").splitlines()
    assert list(public_api()) == pinned
