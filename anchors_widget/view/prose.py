"""A result in plain prose, for a reader who is not technical."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

from anchors_widget.rules.explanation import Explanation
from anchors_widget.rules.predicates import Missing, Predicate
from anchors_widget.rules.scene import TableScene
from anchors_widget.rules.values import format_value, is_missing
from anchors_widget.view.numbers import exact_percent, out_of, percent
from anchors_widget.view.verdict import is_broad

_SIGNS = {
    "≥ ": "at least ",
    "> ": "more than ",
    "≤ ": "at most ",
    "< ": "less than ",
    "= ": "exactly ",
}
_VALUE = "\0"  # stands in for a user's value while the signs around it become words


def prose(result: Explanation, names: Mapping[Hashable, str], units: Mapping[Hashable, str]) -> str:
    values = {feature.name: feature.value for feature in result.scene.features}
    reasons = [
        f"{number}. {_reason(result, predicate, values[predicate.feature], names, units)}"
        for number, predicate in enumerate(result.rule, 1)
    ]
    paragraphs = [_opening(result), "\n".join(reasons), *_figures(result)]
    paragraphs.append(
        "This describes how the model behaves. It does not say that the model is right, that "
        "these things cause the outcome, or that changing one of them would change the result."
    )
    return "\n\n".join(filter(None, paragraphs))


def _opening(result: Explanation) -> str:
    opening = f"The model's result for this case is “{result.outcome}”."
    if result.status == "unconditional":
        return (
            f"{opening} Nothing about this case is needed to explain that, as the model gives this "
            "result to nearly every case."
        )
    if result.status == "not_reached":
        best = " The closest attempt follows; it is not an explanation:" if result.rule else ""
        return f"{opening} No reliable reasons for it were found.{best}"
    if result.status == "evaluated":
        return (
            f"{opening} These conditions were chosen by hand, and were measured but not "
            f"certified{':' if result.rule else '.'}"
        )
    these = "This is" if len(result.rule) == 1 else "Together these are"
    order = "" if len(result.rule) == 1 else ", the most useful first"
    return f"{opening} {these} usually enough for that result{order}:"


def _reason(
    result: Explanation,
    predicate: Predicate,
    value: Any,
    names: Mapping[Hashable, str],
    units: Mapping[Hashable, str],
) -> str:
    name = names.get(predicate.feature)
    if not isinstance(result.scene, TableScene):
        return f"The {result.scene.noun} contains {predicate.sentence(name)}."
    show = partial(_with_unit, units.get(predicate.feature, ""))
    mentioned: list[str] = []

    def note(item: Any) -> str:
        mentioned.append(show(item))
        return _VALUE

    wording = predicate.phrase(note).removeprefix("is ")
    for sign, words in _SIGNS.items():
        wording = wording.replace(sign, words)
    shown = mentioned if wording.count(_VALUE) == len(mentioned) else None
    if shown is None:  # a run of ordered labels names its ends alone
        shown = [mentioned[0]] * ("at least" in wording) + [mentioned[-1]] * ("at most" in wording)
    condition = wording.replace(_VALUE, "{}").format(*shown)
    fact = f"{name or predicate.feature} is {show(value)}"
    says_it_all = condition in (show(value), f"exactly {show(value)}")
    if says_it_all or (isinstance(predicate, Missing) and not predicate.negated):
        return f"{fact}."
    return f"{fact} (the condition: {condition})."


def _with_unit(unit: str, value: Any) -> str:
    text = format_value(value)
    if is_missing(value) or not unit:
        return text
    return unit.replace("{}", text) if "{}" in unit else f"{text} {unit}"


def _figures(result: Explanation) -> list[str]:
    evidence = result.evidence
    kind = "made-up" if result.settings.sampler == "perturbed" else "real"
    meeting = " that meet all of the above" if result.rule else ""
    precision = (
        f"How dependable this is: the model gave the same result for {out_of(evidence.precision)} "
        f"{kind} cases{meeting} ({percent(evidence.precision.share)})."
    )
    if evidence.lower_bound is not None:
        precision += (
            f" A test put that share at {exact_percent(result.threshold)} or more, with "
            f"{exact_percent(evidence.confidence)} confidence."
        )
    precision += " This is how consistent the model is, not the chance that it is correct."
    if not result.rule or not result.settings.data_rows:
        return [precision]
    coverage = (
        f"How common this is: {out_of(evidence.coverage)} cases in the data "
        f"({percent(result.coverage)}) meet all of the above. "
    )
    narrow = "That is very few, so it says little about anyone else."
    return [
        precision,
        coverage + ("It says nothing about the others." if is_broad(result) else narrow),
    ]
