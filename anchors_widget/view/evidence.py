"""The evidence for a rule in words: its verdict, precision, coverage, accuracy and warnings.

Numbers are rounded so that they never appear on the wrong side of a threshold or a cut-off.
"""

from collections.abc import Callable, Sequence
from typing import Any

from anchors_widget._utils.formatting import (
    exact_percent,
    format_number,
    join_words,
    one_in,
    percent,
    plural,
    rounded,
)
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import FillOffer, ImageScene, TableScene, TextScene
from anchors_widget.results.evidence import Accuracy, Notice, Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range, phrases
from anchors_widget.search.certify import fewest_samples, grid_around
from anchors_widget.search.config import GRID_ALPHA_SHARES
from anchors_widget.view.types import Gauge, StepView, Verdict

_FEW_SAMPLES = 100

_BROAD_SHARE, _BROAD_COUNT = 0.01, 10
_LONGEST_SHORT_RULE, _MOST_WORDS_OF_A_SHORT_RULE = 5, 15
_MANY_PARTS = 80  # with more words or patches, a rule can be unreadable without copying the input
# For each stop reason: what happened, and advice for someone who can change the arguments.
_WHY_NOT = {
    "exhausted": ("No rule that was tried is that precise.", "A lower threshold may find one."),
    "max_conditions": ("No rule of the allowed length is that precise.", "Raise max_conditions."),
    "max_samples": ("The search ran out of samples.", "It stopped at max_samples."),
    "max_seconds": ("The search ran out of time.", "It stopped at max_seconds."),
    "real_rows_disagree": ("Real {noun}s that meet it get the prediction too seldom.", ""),
    "memorised_rows": (
        "A rule held for the data's own {noun}s, but not for new ones like them: the model seems "
        "to have memorised the data.",
        "Pass {noun}s that it was not fitted on.",
    ),
    "restates_input": (
        "To be that precise, a rule had to all but copy this {noun}, which explains nothing.",
        "Lower the threshold, or raise max_conditions to allow a long rule.",
    ),
    "too_few_rows": (
        "With only {rows} of data, no rule can be trusted on new ones.",
        "Pass more data.",
    ),
}
_ABOUT_PRECISION = ("exhausted", "max_conditions")  # these say that no rule was precise enough
_TOO_MANY_PARTS = "To be that precise, a rule had to keep more of this {noun} than can be read."

# The messages of these warnings end in a colon followed by advice, in every release.
_ENDING_IN_ADVICE = {
    "column_kept_out",
    "constant_model",
    "correlated_feature",
    "dates_as_text",
    "few_valid_rows",
    "fill_changes_nothing",
    "guessed_logits",
    "low_threshold",
    "memorised_rows",
    "numbers_as_text",
    "numbers_with_units",
    "similar_labels",
    "thin_support",
    "tiny_coverage",
    "uncrossed_cut",
    "unscaled_pixels",
    "unseen_combinations",
    "unstable_model",
}
_IN_OTHER_WORDS = {
    "guessed_cut": "The cut between the outcomes is only the median score.",
    "fill_hides_too_little": "The fill leaves the model enough to go on in nearly every sample.",
    "fill_unchecked": "The fill may hide too little, which was not checked.",
}
_MORE_COLUMNS = ". Also "


# The rule and its verdict


def sentence(result: Anchor) -> str:
    """The rule as one IF-THEN line."""
    return f"IF {joined(conditions(result))} THEN {result.outcome}"


def conditions(result: Anchor) -> list[str]:
    """The rule's conditions in words. Neighbouring words of a text make one condition."""
    if isinstance(result.scene, TableScene):
        return list(map(result.wording.condition, result.rule))
    return phrases(result.rule)


def joined(listed: Sequence[str]) -> str:
    """Join a rule's conditions into one line."""
    return " AND ".join(listed) or "(no condition)"


def conditions_shown(result: Anchor) -> int:
    """How many conditions the headline shows. The rest are folded away.

    A long rule shows one fewer than the limit, because folding a single condition would save no
    room. The words of a text are all shown.
    """
    length = len(conditions(result))
    is_short = length <= _LONGEST_SHORT_RULE or isinstance(result.scene, TextScene)
    return length if is_short else _LONGEST_SHORT_RULE - 1


def is_broad(result: Anchor) -> bool:
    """Whether enough real inputs meet the rule for it to say something about others."""
    return result.coverage >= _BROAD_SHARE and result.evidence.coverage.hits >= _BROAD_COUNT


def no_short_rule(result: Anchor) -> str:
    """A sentence that points to the reasons if the rule is long or uncertified, or else empty."""
    longest = (
        _MOST_WORDS_OF_A_SHORT_RULE if isinstance(result.scene, TextScene) else _LONGEST_SHORT_RULE
    )
    is_long = result.status == "found" and len(result.rule) > longest
    if is_long or result.status == "not_reached":
        return "No short rule was found to be enough, so go by the reasons."
    return ""


def suggests_realistic(result: Anchor) -> bool:
    """Whether to suggest the realistic sampler, because the rule is long, narrow or uncertified."""
    if result.settings.sampler == "realistic" or not isinstance(result.scene, TableScene):
        return False
    return result.status != "evaluated" and (bool(no_short_rule(result)) or not is_broad(result))


def verdict(result: Anchor, with_advice: bool) -> Verdict:
    """Say what the rule is worth. `with_advice` adds which arguments to change, if any."""
    evidence, noun = result.evidence, result.scene.noun
    threshold, says = exact_percent(result.threshold), f"the model says “{result.outcome}”"
    sure = f"({exact_percent(evidence.confidence)} confidence)"
    if result.status == "not_reached":
        best = "best short" if result.stop_reason == "restates_input" else "best"
        return Verdict(
            tone="bad",
            title="Threshold not reached.",
            text=f"This is the {best} rule seen, and it is no explanation: it was not certified "
            f"at {threshold}. {why_not_reached(result, with_advice)}",
        )
    if result.status == "evaluated":
        low, high = evidence.precision_interval
        side = "above" if low >= result.threshold else "below" if high < result.threshold else None
        finding = f"is {side}" if side else "cannot be told from"
        return Verdict(
            tone="bad" if side == "below" else "plain",
            title="Edited rule: measured, not certified.",
            text=f"Its precision {finding} the threshold of {threshold}.",
        )
    if result.status == "unconditional" and (offer := fill_offer(result)):
        return weak_fill_verdict(result, offer, with_advice)
    if result.status == "unconditional":
        share = share_text(evidence.base_rate.share, result.threshold)
        is_real = evidence.base_rate == evidence.real_precision
        kind = f"{noun}s" if is_real else f"{result.settings.sampler} {noun}s"
        return Verdict(
            tone="plain",
            title="No condition needed.",
            text=f"With no rule at all, {says} for {share} of {kind}, "
            f"which already meets the threshold of {threshold} {sure}.",
        )
    holds, they = (
        ("this holds", "It describes") if len(result.rule) == 1 else ("these hold", "They describe")
    )
    promise = f"While {holds}, {says} at least {threshold} of the time {sure}."
    if not result.settings.data_rows:
        return Verdict(
            tone="good",
            title="Precise.",
            text=f"{promise} How many real {noun}s it describes is not known.",
        )
    if is_broad(result):
        return Verdict(
            tone="good",
            title="Precise and broad.",
            text=f"{promise} {they} {one_in(result.coverage, noun)}.",
        )
    return Verdict(
        tone="narrow",
        title=f"Precise, but true of almost no other {noun}.",
        text=f"{promise} {they} {out_of(evidence.coverage)} {noun}s.",
    )


def why_not_reached(result: Anchor, with_advice: bool) -> str:
    """Say why no rule was certified at the threshold."""
    finding, advice = _WHY_NOT.get(result.stop_reason, ("", ""))
    if result.stop_reason == "restates_input" and len(result.scene.features) > _MANY_PARTS:
        finding = finding if isinstance(result.scene, TableScene) else _TOO_MANY_PARTS
    if result.stop_reason == "too_few_rows" and result.settings.sampler == "observed":
        finding = _too_few_held_out(result)
        advice = "Lower the threshold, pass more data, or use realistic rows."
    elif result.stop_reason in _ABOUT_PRECISION and result.precision >= result.threshold:
        finding = "Its measured precision reaches that, but the evidence is too thin to be sure."
    rows = plural(result.settings.data_rows, "row")
    return f"{finding} {advice * with_advice}".strip().format(noun=result.scene.noun, rows=rows)


def _too_few_held_out(result: Anchor) -> str:
    """Say that it is the held-out rows that were too few, since larger counts are shown nearby."""
    held_out, real = result.evidence.precision, result.evidence.real_precision
    # Alpha is split between the grid thresholds, so a test needs more rows than it would alone.
    share = max(GRID_ALPHA_SHARES[each] for each in grid_around(result.threshold))
    risk = (1 - result.evidence.confidence) * share
    needed = fewest_samples(result.threshold, risk)
    if held_out.total < needed:
        others = plural(real.total - held_out.total, "other row")
        return (
            f"It is true of {held_out.total:,} of the rows held out for the test, which takes "
            f"{needed:,} or more."
        ) + f" The test cannot use the {others} under it." * (real.total > held_out.total)
    if held_out.lower_bound(risk) < result.threshold:
        return (
            f"Of the {held_out.total:,} held-out rows that meet it, {held_out.hits:,} keep the "
            "prediction, which is too few to be sure."
        )
    return (
        "The test stopped at its first candidate, which too few held-out rows meet. The figures "
        "here were counted afterwards, so they certify nothing."
    )


def fill_offer(result: Anchor) -> FillOffer | None:
    """A better fill for an image, if the present one hides too little from the model."""
    return result.scene.fill_offer if isinstance(result.scene, ImageScene) else None


def weak_fill_verdict(result: Anchor, offer: FillOffer, with_advice: bool) -> Verdict:
    fill = f"{offer.argument}, {offer.name}," if with_advice else offer.name
    return Verdict(
        tone="narrow",
        title="The fill hides too little.",
        text=f"With no rule at all, the model says “{result.outcome}” for "
        f"{percent(result.evidence.base_rate.share)} of perturbed images, so no patch stands out. "
        f"Under {fill} it says so for only {offer.holds.hits:,} of "
        f"{offer.holds.total:,}{': use that fill to find a rule' * with_advice}.",
    )


# Precision and coverage


def precision_gauge(result: Anchor) -> Gauge:
    evidence, noun = result.evidence, result.scene.noun
    count, real = evidence.precision, evidence.real_precision
    is_drawn = result.settings.sampler != "observed"
    sampled = f"{result.settings.sampler if is_drawn else 'held-out real'} {noun}s"
    caption = f"{out_of(count)} {sampled} keep the prediction"
    if not count.total:
        caption = f"No {sampled} meet the rule"
    if counts_only_itself(result):
        caption += f" · no other real {noun} meets the rule"
    elif real.total:
        others = "real" if is_drawn else "with the other"
        caption += f" · {others} {noun}s: {out_of(real)} "
        caption += f"({share_text(real.share, result.threshold)}){sample_of_real(result)}"
    if evidence.valid:
        caption += f" · {percent(evidence.valid.share, 0)} of draws were valid"
    explained = (
        f"How far to trust the rule: among {noun}s that meet it, how often the model keeps its "
        f"prediction. The band is the {exact_percent(evidence.confidence)} interval and the tick "
        "is the threshold."
    )
    if evidence.certification and evidence.lower_bound is not None:
        bound = bound_text(evidence.lower_bound, result.threshold)
        explained += (
            f" The same count certifies the rule: it puts the precision at {bound} or more."
            if evidence.certification == count
            else f" The rule was certified on {out_of(evidence.certification)} samples, which put "
            f"its precision at {bound} or more."
        )
    return gauge("Precision", count, caption, explained, evidence.confidence, result.threshold)


def coverage_gauge(result: Anchor) -> Gauge:
    evidence, noun = result.evidence, result.scene.noun
    caption = f"{out_of(evidence.coverage)} {noun}s meet the rule"
    if isinstance(result.scene, TextScene) and len(result.rule) > 1:
        caption += ", with its words in any place"
    explained = (
        f"How far the rule reaches: the share of all {noun}s in the data that meet it, whatever "
        "the model says of them."
    )
    everyone = result.steps[0].real_count
    if not result.settings.data_rows:
        caption = (
            f"{out_of(evidence.coverage)} perturbed {noun}s meet the rule; no real data was counted"
        )
        explained = (
            f"With no real {noun}s to count, this is the share of random changes to this one that "
            "leave the rule's parts in place."
        )
    elif everyone.hits and result.rule and evidence.real_precision.total:
        reached = Count(evidence.real_precision.hits, everyone.hits)
        caption += f" · they include {percent(reached.share, 0)} of all “{result.outcome}”"
        caption += " sampled" * bool(sample_of_real(result))
    return gauge("Coverage", evidence.coverage, caption, explained)


def step_view(step: Step, result: Anchor) -> StepView:
    """Describe the precision and coverage of the rule up to one of its conditions."""
    count, noun = step.precision_count, result.scene.noun
    real = f"; real {noun}s: {out_of(step.real_count)}" if step.real_count.total else ""
    is_counted = result.settings.sampler == "observed" or count == step.real_count
    # Every position of the slider shows this text, and each is a whole percent. So the text must
    # not round up to one, or the step would seem to reach that threshold.
    whole, threshold = round(count.share or 0, 2), result.threshold
    bounds = [whole] if whole >= 0.5 and (count.share or 0) < whole else []
    text = percent(count.share, 0, bounds=bounds + [threshold] * (threshold != round(threshold, 2)))
    # The last step needs no interval, because the precision gauge already shows it.
    if count.total and not is_counted and step is not result.steps[-1]:
        text = interval_text(count, result.evidence.confidence, decimals=0)
        text = f"{out_of(count)} ({text})" if count.total < _FEW_SAMPLES else text
    return StepView(
        precision=count.share,
        precision_text=text,
        coverage_text=percent(step.coverage),
        detail=f"{out_of(count)} samples{real}",
    )


def gauge(
    name: str, count: Count, caption: str, help: str = "", confidence: float = 0, tick: float = 0
) -> Gauge:
    """Describe a share. It shows an interval if `confidence` is given. `tick` is a threshold."""
    drawn = Gauge(
        name=name,
        value=count.share,
        text=share_text(count.share, tick),
        interval=None,
        interval_text="",
        caption=caption,
        help=help,
    )
    if confidence and count.total:
        low, high = count.interval(confidence)
        drawn["interval"] = round(low, 5), round(high, 5)
        drawn["interval_text"] = interval_text(count, confidence, tick)
    return drawn


def sample_of_real(result: Anchor) -> str:
    """A phrase to append to a count if the model scored only a sample of the real inputs."""
    asked = result.steps[0].real_count.total
    return f", in a sample of {asked:,}" * (0 < asked < result.evidence.coverage.total)


# Accuracy


def accuracy_of(result: Anchor, noun: str) -> Verdict | None:
    """How often the model is right under the rule. None if the true outcomes are not known."""
    if (accuracy := result.evidence.accuracy) is None:
        return None
    return accuracy_view(accuracy, result.outcome, noun, counts_only_itself(result))


def accuracy_view(
    accuracy: Accuracy, outcome: str, noun: str, counts_itself: bool, are_picked: bool = False
) -> Verdict:
    """Compare the model's accuracy under the rule with its accuracy elsewhere.

    `counts_itself` says that the explained row is among those counted under its rule. `are_picked`
    says that the user chose the rows, so they may not be typical.
    """
    covered, alike, overall = _shares(accuracy)
    is_partial = accuracy.overall.total < accuracy.n_rows
    if accuracy.covered.total > counts_itself:
        title = f"The model is right for {covered} of the {noun}s under this rule"
        title, text = f"{title} ({out_of(accuracy.covered)}),", "against "
    else:
        title = f"No other {noun}{' that was counted' * is_partial} meets this rule."
        text = "The model is right for "
    text += f"{alike} where it says “{outcome}” and " * bool(accuracy.alike.total)
    whole = f"of all {plural(accuracy.overall.total, noun)}" if are_picked else "overall"
    text += f"{overall} {whole}."
    if are_picked:
        text += " They may not be typical of the model."
    elif is_partial:
        text += f" Counted on {accuracy.overall.total:,} of {accuracy.n_rows:,} rows."
    if accuracy.is_training_data:
        text += (
            f" It was fitted on {accuracy.n_rows:,} rows, so most likely on these: expect it to be "
            "right less often on new ones."
        )
    return Verdict(tone="narrow" if accuracy.is_clearly_worse else "plain", title=title, text=text)


def accuracy_in_brief(accuracy: Accuracy) -> str:
    if not accuracy.covered.total:
        return "none of its rows has a known outcome"
    covered, alike, _ = _shares(accuracy)
    against = "clearly under" if accuracy.is_clearly_worse else "against"
    rows = "training rows" if accuracy.is_training_data else "rows"
    return f"the model is right for {covered} of its {rows}, {against} {alike} for this prediction"


def counts_only_itself(result: Anchor) -> bool:
    """Whether the one row of the data that meets the rule is the explained row."""
    has_no_other = any(each.code == "no_real_support" for each in result.warnings)
    return has_no_other and result.evidence.coverage.hits == 1


def _shares(accuracy: Accuracy) -> list[str]:
    shares = [each.share for each in (accuracy.covered, accuracy.alike, accuracy.overall)]
    return [percent(share, 0, among=shares) for share in shares]


# Warnings


def for_reader(notice: Notice) -> str:
    """A warning for the reader of a report: what was found, without advice about arguments.

    A stored warning has only a code and a message, so the advice is cut off the message.
    """
    if notice.code in _IN_OTHER_WORDS:
        return _IN_OTHER_WORDS[notice.code]
    if notice.code == "duplicate_rows":
        return notice.message.partition(" If they are copies")[0]
    if notice.code not in _ENDING_IN_ADVICE:
        return notice.message
    first, also, more = notice.message.partition(_MORE_COLUMNS)
    finding = (first.rpartition(": ")[0] or first).replace("valid accepted", "A check accepted")
    return finding + (also + more or ".")


# Numbers


def interval_text(count: Count, confidence: float, threshold: float = 0, decimals: int = 1) -> str:
    """The confidence interval, rounded outward so that it contains the exact one."""
    low, high = count.interval(confidence)
    bounds = [threshold] if threshold else []
    start = percent(low, decimals, bounds=bounds, away_from=2).removesuffix("%")
    return f"{start}–{percent(high, decimals, bounds=bounds, away_from=-1)}"


def bound_text(low: float, threshold: float) -> str:
    """A lower bound, rounded down."""
    return percent(low, bounds=[threshold], away_from=2)


def share_text(share: float | None, threshold: float) -> str:
    return percent(share, bounds=[threshold])


def score_text(score: float, cutoffs: Sequence[float]) -> str:
    """A rounded score that stays on its side of each cut-off. Nothing below 1 is shown as 1."""
    return format_number(rounded(score, bounds=[*cutoffs, *[1] * (score < 1)]))


def score_and_cutoffs(
    score: float, cutoffs: Sequence[float], with_unit: Callable[[str], str] = str
) -> str:
    cuts = [
        with_unit(format_number(rounded(cut, bounds=[score], among=cutoffs))) for cut in cutoffs
    ]
    against = f", against {'cut-offs' if cuts[1:] else 'a cut-off'} at {join_words(cuts, 'and')}"
    return with_unit(score_text(score, cutoffs)) + against * bool(cuts)


def out_of(count: Count) -> str:
    return f"{count.hits:,} of {count.total:,}"


def bounds_of(predicate: Predicate | None) -> Sequence[Any]:
    """The values that a condition names. Rounding must not move another value across them."""
    if isinstance(predicate, Range):
        return predicate.low, predicate.high
    return predicate.values if isinstance(predicate, OneOf | NoneOf) else ()
