"""The top of the Rule tab: the rule, one sentence on what it is worth, and its two gauges."""

import math
from collections.abc import Iterator
from itertools import accumulate

from anchors_widget._utils.formatting import exact_percent, join_words, percent, plural
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import FillOffer, ImageScene, TableScene, TextScene
from anchors_widget.rules.predicates import phrases
from anchors_widget.search.certify import fewest_samples, grid_around
from anchors_widget.search.config import GRID_ALPHA_SHARES
from anchors_widget.view.markup import Content, Element, shorten, tag
from anchors_widget.view.parts import (
    Tone,
    button,
    clauses,
    gauge,
    joined,
    keyword,
    out_of,
    protected_mark,
    symbol,
)
from anchors_widget.view.score import Scale

_BROAD_SHARE, _BROAD_COUNT = 0.01, 10
_LONGEST_SHORT_RULE, _MOST_WORDS_OF_A_SHORT_RULE = 5, 15
WORDS_IN_THE_HEADLINE = 42
_MANY_PARTS = 80  # with more words or patches, a rule can be unreadable without copying the input
_STRICTEST = 0.99
_SAMPLES = {"perturbed": "made-up", "realistic": "lifelike made-up", "observed": "held-out real"}

_WHY_NOT = {
    "exhausted": "No rule that was tried is that precise.",
    "max_conditions": "No rule of the allowed length is that precise.",
    "max_samples": "The search ran out of samples.",
    "max_seconds": "The search ran out of time.",
    "real_rows_disagree": "Real {noun}s that meet the best rule get the prediction too seldom.",
    "memorised_rows": "The model seems to have memorised the data, so rules fail on new {noun}s.",
    "restates_input": "A rule that precise would all but copy this {noun}.",
    "too_few_rows": "With only {rows} of data, no rule can be trusted on new ones.",
}
_MISREAD = "The model's output may have been read wrongly."
# The warnings that cast doubt on the whole result, and so are mentioned beside the rule.
_DOUBTS = {
    "real_rows_disagree": "Real {noun}s do not bear this rule out.",
    "constant_model": "The model gave this prediction for every {noun} that was tried.",
    "unstable_model": "The model does not repeat its own answers.",
    "memorised_rows": "The model seems to have memorised the data.",
    "less_accurate": "The model is wrong more often under this rule.",
    "guessed_cut": _MISREAD,
    "guessed_logits": _MISREAD,
}


def conditions(result: Anchor) -> list[str]:
    """The rule's conditions in words. Neighbouring words of a text make one condition."""
    if isinstance(result.scene, TableScene):
        return list(map(result.wording.condition, result.rule))
    return phrases(result.rule)


def sentence(result: Anchor) -> str:
    """The rule as one IF-THEN line."""
    return f"IF {joined(conditions(result))} THEN {result.outcome}"


def samples_of(result: Anchor) -> str:
    """What precision was measured on, such as "made-up row"."""
    return f"{_SAMPLES[result.settings.sampler]} {result.scene.noun}"


def is_broad(result: Anchor) -> bool:
    """Whether enough real inputs meet the rule for it to say something about others."""
    return result.coverage >= _BROAD_SHARE and result.evidence.coverage.hits >= _BROAD_COUNT


def lacks_short_rule(result: Anchor) -> bool:
    is_text = isinstance(result.scene, TextScene)
    is_long = len(result.rule) > (_MOST_WORDS_OF_A_SHORT_RULE if is_text else _LONGEST_SHORT_RULE)
    return result.status == "not_reached" or (is_long and result.status == "found")


def fill_offer(result: Anchor) -> FillOffer | None:
    """A better fill for an image, if the present one hides too little from the model."""
    return result.scene.fill_offer if isinstance(result.scene, ImageScene) else None


def headline(result: Anchor) -> Element:
    """The rule and its verdict, or else why there is no rule."""
    listed, noun = conditions(result), result.scene.noun
    title, tone, text = _verdict(result)
    marks = (protected_mark(feature, result.wording) for feature in result.rule.features)
    marked = list(zip(listed, marks, strict=False))
    rule = clauses(marked, _conditions_shown(result), "dashed" if title else "")
    if title:
        first = tag("p.rule", tag("b", title))
    else:
        edited = tag("span.badge", "Edited", words="") if result.status == "evaluated" else None
        then = tag("span.clause", keyword("THEN"), " ", tag("b", shorten(result.outcome)))
        first = tag("h3.rule", edited, " ", rule, then)
    # Without a rule, the verdict says it all, unless a table's model seems to be constant.
    is_offered = not title or (result.status == "unconditional" and noun == "row")
    doubts = (_DOUBTS[each.code] for each in result.warnings if each.code in _DOUBTS)
    doubt = next(doubts, "").format(noun=noun) if is_offered else ""
    return tag(
        "div",
        first,
        tag("p.verdict", symbol(tone), text, ([" ", each] for each in _next_steps(result))),
        tag("p", "Closest attempt: ", rule) if title and listed else None,
        _heaviest_words(result),
        doubt and tag("p", symbol("doubt"), doubt, " ", _tab("details", "See why")),
    )


def _conditions_shown(result: Anchor) -> int | None:
    """How many conditions fit the headline. A last or a protected one is never folded away."""
    listed = conditions(result)
    lengths = accumulate(len(each.split()) + 1 for each in listed)
    fitting = max(sum(length <= WORDS_IN_THE_HEADLINE for length in lengths), 1)
    hides_protected = set(result.rule.features[fitting:]) & set(result.wording.protected)
    return fitting if fitting < len(listed) - 1 and not hides_protected else None


def _verdict(result: Anchor) -> tuple[str, Tone, str]:
    """The title that stands in for the rule if there is none, a tone, and a sentence or two."""
    evidence, noun = result.evidence, result.scene.noun
    threshold, says = exact_percent(result.threshold), f"the model says “{shorten(result.outcome)}”"
    if result.status == "not_reached":
        return f"No rule could be shown to hold {threshold} of the time.", "bad", _why_not(result)
    if result.status == "evaluated":
        low, high = evidence.precision_interval
        side = "above" if low >= result.threshold else "below" if high < result.threshold else None
        finding = f"is {side}" if side else "is too close to tell from"
        text = f"This rule was edited by hand. Its precision {finding} the required {threshold}."
        return "", "bad" if side == "below" else "plain", text
    if result.status == "found":
        count = len(conditions(result))
        these = "this condition holds" if count == 1 else f"these {count} conditions hold"
        text = f"When {these}, {says} at least {threshold} of the time."
        if result.settings.data_rows and not is_broad(result):
            return "", "doubt", f"{text} Few {noun}s are like this."
        return "", "good", text
    share = percent(evidence.base_rate.share, bounds=[result.threshold])
    if isinstance(result.scene, TableScene):
        return "No condition is needed.", "plain", f"Even with no rule, {says} for {share} of rows."
    part = "words" if isinstance(result.scene, TextScene) else "patches"
    text = f"With about half of the {part} changed at random, {says} {share} of the time."
    if offer := fill_offer(result):
        text += f" If they are hidden by {offer.name}, it does so for {out_of(offer.holds)}."
        return "Too little was hidden for any patch to stand out.", "doubt", text
    return f"No single {'passage' if part == 'words' else 'patch'} decides it.", "plain", text


def _why_not(result: Anchor) -> str:
    reason, is_table = result.stop_reason, isinstance(result.scene, TableScene)
    finding = _WHY_NOT.get(reason, "")
    if reason == "restates_input" and len(result.scene.features) > _MANY_PARTS and not is_table:
        finding = "A rule that precise would keep more of this {noun} than can be read."
    if reason == "too_few_rows" and result.settings.sampler == "observed":
        return _too_few_held_out(result)
    if reason in ("exhausted", "max_conditions") and result.precision >= result.threshold:
        return "The closest attempt seems precise enough, but the evidence is too thin to be sure."
    return finding.format(noun=result.scene.noun, rows=plural(result.settings.data_rows, "row"))


def _too_few_held_out(result: Anchor) -> str:
    """Say that it is the held-out rows that were too few, since larger counts are shown nearby."""
    held_out, real = result.evidence.precision, result.evidence.real_precision
    # Alpha is split between the grid thresholds, so a test needs more rows than it would alone.
    share = max(GRID_ALPHA_SHARES[each] for each in grid_around(result.threshold))
    risk = (1 - result.evidence.confidence) * share
    if held_out.total < (needed := fewest_samples(result.threshold, risk)):
        others = plural(real.total - held_out.total, "other row")
        return (
            f"The closest attempt is true of {held_out.total:,} of the rows held out for the test, "
            f"which takes {needed:,} or more."
        ) + f" The test cannot use the {others} under it." * (real.total > held_out.total)
    if held_out.lower_bound(risk) < result.threshold:
        return (
            f"Of the {held_out.total:,} held-out rows that meet the closest attempt, "
            f"{held_out.hits:,} keep the prediction, which is too few to be sure."
        )
    return (
        "The test stopped at its first candidate, which too few held-out rows meet. The figures "
        "here were counted afterwards, so they certify nothing."
    )


def _tab(name: str, label: str) -> Element:
    return tag("Tab", tab=name, label=label)


def _next_steps(result: Anchor) -> Iterator[Content]:
    """Links to what is worth trying if the rule is not a good answer."""
    status, score = result.status, result.model_score
    if status == "evaluated":
        yield button("Back to the rule found", type="reset", what="rule")
    elif offer := fill_offer(result):
        yield button(f"Hide patches with {offer.name}", type="fill")
    elif status == "unconditional" and result.threshold < _STRICTEST:
        label = f"Require {exact_percent(_STRICTEST)}"
        yield button(label, type="set", name="threshold", value=_STRICTEST)
    if not isinstance(result.scene, TableScene) or status == "evaluated":
        return
    if lacks_short_rule(result) or status == "unconditional":
        yield _tab("reasons", "See the reasons")
    is_poor = lacks_short_rule(result) or not is_broad(result)
    if is_poor and result.settings.sampler != "realistic":
        yield button("Look for a simpler rule", type="set", name="sampler", value="realistic")
    elif score and score.is_amount and (cut := _nearer_cutoff(score.value, score.cutoffs)):
        side = "above" if score.value > cut else "below"
        amount = Scale(score, result.outcome, result.wording).text(cut)
        yield button(f"Why {side} {amount}?", type="cutoffs", texts=[repr(cut)])


def _nearer_cutoff(score: float, cutoffs: tuple[float, ...]) -> float | None:
    """A round cut-off halfway from the present one to the row's score.

    With it, the rule explains why the score is this high or low. Much nearer to the score, no short
    rule would be precise enough.
    """
    if len(cutoffs) != 1 or not math.isfinite(gap := score - cutoffs[0]) or not gap:
        return None
    return round(cutoffs[0] + gap / 2, 1 - math.floor(math.log10(abs(gap))))


def _heaviest_words(result: Anchor) -> Content:
    """If a text needs no rule, name the words that count most for its prediction."""
    if result.status != "unconditional" or not isinstance(scene := result.scene, TextScene):
        return None
    words = dict.fromkeys(f"“{scene.features[word].value}”" for word in scene.heaviest)
    if listed := list(words):
        lead = "The words that weigh most are" if listed[1:] else "The word that weighs most is"
        return tag("p", lead, " ", tag("b", join_words(listed, "and")), ".")
    return tag("p", "No word could be shown to weigh more than the others.")


def precision_gauge(result: Anchor) -> Element:
    count, samples = result.evidence.precision, samples_of(result)
    caption = f"{out_of(count)} {samples}s keep the prediction"
    caption = caption if count.total else f"No {samples} meets the rule"
    return gauge("Precision", count, caption, result.threshold)


def coverage_gauge(result: Anchor) -> Element:
    count, noun = result.evidence.coverage, result.scene.noun
    caption = f"{out_of(count)} {'real' if result.settings.data_rows else 'made-up'} {noun}s "
    in_any_place = isinstance(result.scene, TextScene) and result.settings.data_rows
    caption += "have its words, in any place" if in_any_place and result.rule else "meet the rule"
    return gauge("Coverage", count, caption)
