"""A result in plain prose, for a reader who is not technical."""

import datetime as dt
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from anchors_widget._utils.formatting import (
    exact_percent,
    join_words,
    percent,
    plural,
    rounded,
)
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import TableScene, TextScene, Wording
from anchors_widget.results.reasons import Reason
from anchors_widget.results.review import Case
from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Predicate, Range, phrases
from anchors_widget.view.counterfactuals import difference_in_words
from anchors_widget.view.details import accuracy_of
from anchors_widget.view.markup import one_line
from anchors_widget.view.parts import out_of
from anchors_widget.view.reasons import side_of, value_in_words
from anchors_widget.view.score import result_in_words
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


def prose(result: Anchor, wording: Wording) -> str:
    """The text of `Anchor.describe`."""
    introduction, *listed = _conditions(result, wording)
    opening = f"{result_in_words(result.outcome)} {introduction}"
    paragraphs = [opening, *listed, _instead(result), *_figures(result), _CAVEAT]
    return "\n\n".join(filter(None, paragraphs))


def letter(case: Case, wording: Wording) -> str:
    """A letter to the person concerned: the decision, its reasons, and one change to alter it."""
    if (explained := case.anchor or case.reasons) is None:
        return "This case could not be explained."
    paragraphs = [one_line(f"The decision in your case is “{explained.outcome}”.")]
    if reasons := case.reasons:
        lead = "These were the main reasons, starting with the most important:"
        lines = (f"{n}. {_reason(each, wording)}." for n, each in enumerate(reasons, 1))
        paragraphs.append(
            "\n".join([lead if reasons[1:] else "This was the main reason:", *map(one_line, lines)])
        )
    elif reasons is not None:
        paragraphs.append("No single detail stood out as a reason for it.")
    if case.counterfactuals:
        best = case.counterfactuals[0]
        words = (difference_in_words(each, wording) for each in best.differences)
        change = " and ".join(f"{name} had been {new} instead of {old}" for name, new, old in words)
        text = f"If {change}, with everything else the same, it would have been “{best.outcome}”."
        text += " A larger change might not have done the same." * (best.has_margin is False)
        paragraphs.append(one_line(f"{text} This is not a promise about any future decision."))
    return "\n\n".join(paragraphs)


def _reason(reason: Reason, wording: Wording) -> str:
    rank = f", which is {side[0]} than in most cases" if (side := side_of(reason)) else ""
    return f"{wording.name(reason.feature)}: {value_in_words(reason, wording)}{rank}"


def _conditions(result: Anchor, wording: Wording) -> list[str]:
    """The paragraphs that list the conditions. Those that most rows meet are listed apart."""
    shares = {each: _share_meeting(result, each) for each in result.rule}
    common = [each for each, share in shares.items() if (share or 0) >= _MET_BY_MOST]
    distinctive = [each for each in result.rule if each not in common]
    # If a share was not stored, the common conditions cannot be set apart, so none is numbered.
    marks = ("-" if None in shares.values() else f"{n}." for n in itertools.count(1))
    in_words = partial(_in_words, result, wording=wording)
    lines = list(map(in_words, distinctive))
    if isinstance(result.scene, TextScene) and not wording.names:
        lines = [f"The text contains {phrase}" for phrase in phrases(distinctive)]
    numbered = [one_line(f"{next(marks)} {line}.") for line in lines]
    listed = [one_line(f"- {in_words(each)}.") for each in common]
    return [
        _introduction(result),
        "\n".join([_DISTINCTIVE_HEADING] * bool(numbered and listed) + numbered),
        "\n".join([_COMMON_HEADING] * bool(listed) + listed),
    ]


def _figures(result: Anchor) -> list[str]:
    return [_precision(result), _coverage(result), one_line(accuracy_of(result, "real case"))]


def _share_meeting(result: Anchor, predicate: Predicate) -> float | None:
    """The share of the data that meets this one condition, or None if it was not stored.

    A word or a patch counts as 0, since it always sets the input apart.
    """
    if not isinstance(scene := result.scene, TableScene):
        return 0
    feature = next(each for each in scene.features if each.name == predicate.feature)
    if not (shares := (feature.distribution or feature).shares):
        return None
    takes_missing = (
        not predicate.negated
        if isinstance(predicate, Missing)
        else getattr(predicate, "or_missing", False)
    )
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
    if not lacks_short_rule(result):
        return ""
    return "No short rule that was tried is enough for this result." + (
        " To learn what counted for it, ask for this case's reasons; to learn what "
        "would change it, ask for its counterfactuals."
    ) * isinstance(result.scene, TableScene)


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
    sentences = [
        f"How dependable this is: the model was tried on {cases}"
        + f" meeting {_meeting(result)}" * bool(result.rule)
        + f", and gave the same result for {count.hits:,} "
        + f"({percent(count.share, bounds=[result.threshold])})."
    ]
    if evidence.lower_bound is not None:
        sentences.append(
            f"A statistical test puts that share at {exact_percent(result.threshold)} or more, "
            f"with {exact_percent(evidence.confidence)} confidence."
        )
    sentences.append("This shows how consistent the model is, not the chance that it is correct.")
    return " ".join(sentences)


def _coverage(result: Anchor) -> str:
    if not result.rule or not result.settings.data_rows:
        return ""
    scope = (
        "This explanation says nothing about the rest."
        if is_broad(result)
        else "That is very few, so this explanation says little about other cases."
    )
    return (
        f"How common this is: {out_of(result.evidence.coverage)} real cases "
        f"({percent(result.coverage)}) meet {_meeting(result)}. {scope}"
    )
