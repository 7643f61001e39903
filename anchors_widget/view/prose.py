"""The explanations of one input in plain prose, for a reader who is not technical."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from anchors_widget._utils.formatting import (
    exact_percent,
    join_words,
    percent,
    plural,
    rounded,
)
from anchors_widget._utils.values import is_number
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import TableScene, TextScene, Wording
from anchors_widget.results.reasons import Counterfactual, Counterfactuals, Reason, Reasons
from anchors_widget.results.review import Case
from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Predicate, Range, phrases
from anchors_widget.view.counterfactuals import difference_in_words, why_none
from anchors_widget.view.details import accuracy_of
from anchors_widget.view.markup import one_line
from anchors_widget.view.parts import out_of
from anchors_widget.view.reasons import compared_with, value_in_words, why_no_reason
from anchors_widget.view.score import Scale
from anchors_widget.view.table import bounds_of
from anchors_widget.view.verdict import conditions, fill_offer, is_broad, lacks_short_rule

_FOR_AMOUNTS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}
_FOR_DATES = {"gt": "after", "ge": "no earlier than", "lt": "before", "le": "no later than"}
_MET_BY_MOST = 0.8
_DISTINCTIVE_HEADING = "What sets this case apart:"
_COMMON_HEADING = "What most cases meet too, and only keeps out rarer values:"
_WHY_NONE = {
    "restates_input": " It took nearly every detail of the case to be sure of the result, and "
    "repeating the case explains nothing.",
    "too_few_rows": " There are too few cases on record for any rule to be trusted on new ones.",
    "memorised_rows": " The model seems to have memorised the cases on record, so what holds for "
    "them does not hold for new ones like them.",
}
_CAVEAT = (
    "This describes how the model behaves. It does not say that the result is right, fair or "
    "lawful, that these things cause it in real life, or that changing one of them would change it."
)
_NOT_ADVICE = (
    "Each change was tried on the model. That is what the model would answer: it is not advice, "
    "and does not say that the change would have that effect in real life."
)


def prose(result: Anchor, wording: Wording) -> str:
    """The text of `Anchor.describe`."""
    opening = f"{_result(result.outcome)} {_introduction(result)}"
    figures = _precision(result), _coverage(result), one_line(accuracy_of(result, "real case"))
    return _paragraphs(opening, _conditions(result, wording), _instead(result), *figures, _CAVEAT)


def reasons_prose(reasons: Reasons, wording: Wording) -> str:
    """The text of `Reasons.describe`."""
    strongest = (_reason(each, wording, has_share=True) for each in reasons)
    against = (_reason(each, wording, has_share=True) for each in reasons.against)
    opposing = "What counted the other way, and so is no reason for it:"
    return _paragraphs(
        f"{_result(reasons.outcome)}{_score(reasons, wording)}",
        _listed("What counted most for that result, the strongest first:", strongest),
        "" if reasons else why_no_reason(reasons),
        _listed(opposing, against, is_numbered=False),
        f"Each value is compared with those of real {compared_with(reasons, 'case')}. {_CAVEAT}",
    )


def counterfactuals_prose(result: Counterfactuals, wording: Wording) -> str:
    """The text of `Counterfactuals.describe`."""
    if not result.found:
        return one_line(f"{_result(result.outcome)} {why_none(result)}")
    changes = _listed("", (_what_if(each, wording) for each in result.found))
    return _paragraphs(_result(result.outcome), changes, _NOT_ADVICE)


def letter(case: Case, wording: Wording) -> str:
    """A letter to the person concerned: the decision, its reasons, and one change to alter it."""
    if (explained := case.anchor or case.reasons) is None:
        return "This case could not be explained."
    opening = f"The decision in your case is “{explained.outcome}”."
    if (score := explained.model_score) and score.is_amount:
        scale = Scale(score, explained.outcome, wording)
        opening += f" The predicted {scale.name} is {scale.text(score.value)}."
    paragraphs = [one_line(opening)]
    if case.reasons is not None:
        lines = [_reason(_in_letter(each, case), wording, has_share=False) for each in case.reasons]
        several = "These were the main reasons, starting with the most important:"
        listed = _listed(several if lines[1:] else "This was the main reason:", lines)
        paragraphs.append(listed or "No single detail stood out as a reason for it.")
    if case.counterfactuals:
        change = one_line(_what_if(case.counterfactuals[0], wording))
        paragraphs.append(f"{change} This is not a promise about any future decision.")
    return _paragraphs(*paragraphs)


def _in_letter(reason: Reason, case: Case) -> Reason:
    """Do not call a value high if a still higher one would alter the decision, or the reverse."""
    points = () if case.counterfactuals is None else case.counterfactuals.flip_points
    for each in (difference for point in points for difference in point.differences):
        if each.feature == reason.feature and is_number(each.old) and is_number(each.new):
            side: dict[str, Any] = {"lower" if each.new > each.old else "higher": None}
            return replace(reason, **side)
    return reason


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _listed(heading: str, lines: Iterable[str], is_numbered: bool = True) -> str:
    """A list under its heading, if it has one. Empty if there are no lines."""
    items = [f"{n}. {line}" if is_numbered else f"- {line}" for n, line in enumerate(lines, 1)]
    return "\n".join([heading, *map(one_line, items)]).lstrip() if items else ""


def _result(outcome: str) -> str:
    return one_line(f"The model's result for this case is “{outcome}”.")


def _score(reasons: Reasons, wording: Wording) -> str:
    if (score := reasons.model_score) is None:
        return ""
    scale = Scale(score, reasons.outcome, wording)
    cutoffs = scale.cutoffs and f" ({scale.cutoffs})"
    close = ", which is a close call" if score.is_close else ""
    return one_line(f" Its {scale.name} is {scale.text(score.value)}{cutoffs}{close}.")


def _reason(reason: Reason, wording: Wording, has_share: bool) -> str:
    """A value, and whether it is higher or lower than in most of the data."""
    text = f"{wording.name(reason.feature)}: {value_in_words(reason, wording)}"
    sides = ("later", "earlier") if isinstance(reason.value, dt.date) else ("higher", "lower")
    for side, share in zip(sides, (reason.lower, reason.higher), strict=True):
        if share and share >= 2 / 3:
            most = f"{percent(share, 0)} of" if has_share else "most"
            text += f", which is {side} than in {most} cases"
    return f"{text}."


def _what_if(change: Counterfactual, wording: Wording) -> str:
    words = (difference_in_words(each, wording) for each in change.differences)
    had = " and ".join(f"{name} had been {new} instead of {old}" for name, new, old in words)
    text = f"If {had}, with everything else the same, it would have been “{change.outcome}”."
    return text + " A larger change might not have done the same." * (change.has_margin is False)


def _conditions(result: Anchor, wording: Wording) -> str:
    """The paragraphs that list the conditions. Those that most rows meet are listed apart."""
    shares = {each: _share_meeting(result, each) for each in result.rule}
    common = [each for each, share in shares.items() if (share or 0) >= _MET_BY_MOST]
    distinctive = [each for each in result.rule if each not in common]
    lines = [f"{_in_words(result, each, wording)}." for each in distinctive]
    if isinstance(result.scene, TextScene) and not wording.names:
        lines = [f"The text contains {phrase}." for phrase in phrases(distinctive)]
    # If a share was not stored, the common conditions cannot be set apart, so none is numbered.
    first = _listed(_DISTINCTIVE_HEADING if common else "", lines, None not in shares.values())
    rest = (f"{_in_words(result, each, wording)}." for each in common)
    return _paragraphs(first, _listed(_COMMON_HEADING, rest, is_numbered=False))


def _share_meeting(result: Anchor, predicate: Predicate) -> float | None:
    """The share of the data that meets this one condition, or None if it was not stored.

    A word or a patch counts as 0, since it always sets the input apart.
    """
    if not isinstance(scene := result.scene, TableScene):
        return 0
    feature = next(each for each in scene.features if each.name == predicate.feature)
    if not (shares := (feature.distribution or feature).shares):
        return None
    takes_missing = getattr(predicate, "or_missing", False)
    if isinstance(predicate, Missing):
        takes_missing = not predicate.negated
    return shares[0] + shares[1] * takes_missing


def _introduction(result: Anchor) -> str:
    """The sentence before the conditions, which says how far they can be relied on."""
    if result.status == "unconditional" and fill_offer(result):
        return "No part stands out, as too little of the image was hidden when it was tested."
    if result.status == "unconditional":
        return "No detail of this case is needed for that: the model gives most cases this result."
    if result.status == "not_reached":
        closest = " The closest attempt follows, and should not be relied on:"
        why = _WHY_NONE.get(result.stop_reason, "")
        if result.stop_reason == "too_few_rows" and result.settings.sampler == "observed":
            why = " Too few of the real cases that were set aside for a test are like this one."
        return f"No dependable explanation for it was found.{why}" + closest * bool(result.rule)
    if not result.rule:
        return "No conditions were chosen, so what follows is about all cases."
    if result.status == "evaluated":
        return "What follows was chosen by hand. It was measured, but not tested as an explanation:"
    if (count := len(conditions(result))) == 1:
        return "The case meets one condition that is usually enough for that result:"
    return (
        f"The case meets {count} conditions that together are usually enough for that "
        "result. They say what is enough, not what counted for or against it:"
    )


def _instead(result: Anchor) -> str:
    """Point to the reasons and counterfactuals if there is no short rule."""
    text = "No short rule that was tried is enough for this result."
    if isinstance(result.scene, TableScene):
        text += " To learn what counted for it, ask for this case's reasons;"
        text += " to learn what would change it, ask for its counterfactuals."
    return text if lacks_short_rule(result) else ""


def _in_words(result: Anchor, predicate: Predicate, wording: Wording) -> str:
    feature, scene = predicate.feature, result.scene
    if not isinstance(scene, TableScene):
        return f"The {scene.noun} contains {predicate.sentence(dict(wording.names).get(feature))}"
    value = next(each.value for each in scene.features if each.name == feature)
    show = partial(wording.value, feature)
    condition, own = _condition(predicate, show), show(rounded(value, bounds=bounds_of(predicate)))
    words = f"{wording.name(feature)}: {condition}"
    return words if condition == own else f"{words} (in this case, {own})"


def _condition(predicate: Predicate, show: Callable[[Any], str]) -> str:
    if isinstance(predicate, Missing):
        return "not missing" if predicate.negated else "missing"
    assert isinstance(predicate, Range | OneOf | NoneOf)
    words = _bounds(predicate, show) if isinstance(predicate, Range) else _labels(predicate, show)
    if predicate.or_missing and isinstance(predicate, NoneOf):  # or it would read as not missing
        return f"missing, or {words}"
    return words + ", or missing" * predicate.or_missing


def _bounds(predicate: Range, show: Callable[[Any], str]) -> str:
    if predicate.low == predicate.high:
        return show(predicate.low)
    return " and ".join(
        f"{(_FOR_DATES if isinstance(bound, dt.date) else _FOR_AMOUNTS)[name]} {show(bound)}"
        for name, bound in predicate.comparisons()
    )


def _labels(predicate: OneOf | NoneOf, show: Callable[[Any], str]) -> str:
    labels = [show(value) for value in predicate.values]
    if isinstance(predicate, NoneOf):
        return f"anything but {join_words(labels, 'or')}"
    if predicate.span is None or len(labels) <= 2:
        return join_words(labels, "or")
    return f"from {labels[0]} to {labels[-1]}"


def _meeting(result: Anchor) -> str:
    return "this condition" if len(conditions(result)) == 1 else "these conditions"


def _precision(result: Anchor) -> str:
    evidence, count = result.evidence, result.evidence.precision
    if not count.total:
        return "How dependable this is: not known, as there were no real cases to try it on."
    cases = plural(count.total, "case" if result.settings.sampler == "observed" else "made-up case")
    tried = f"{cases} meeting {_meeting(result)}" if result.rule else cases
    same = f"{count.hits:,} ({percent(count.share, bounds=[result.threshold])})"
    text = f"the model was tried on {tried}, and gave the same result for {same}."
    if evidence.lower_bound is not None:
        text += f" A statistical test puts that share at {exact_percent(result.threshold)} or more,"
        text += f" with {exact_percent(evidence.confidence)} confidence."
    text += " This shows how consistent the model is, not the chance that it is correct."
    return f"How dependable this is: {text}"


def _coverage(result: Anchor) -> str:
    if not result.rule or not result.settings.data_rows:
        return ""
    cases = f"{out_of(result.evidence.coverage)} real cases ({percent(result.coverage)})"
    text = f"How common this is: {cases} meet {_meeting(result)}."
    if is_broad(result):
        return f"{text} This explanation says nothing about the rest."
    return f"{text} That is very few, so this explanation says little about other cases."
