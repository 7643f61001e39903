"""The rule as a sentence, and what may be said of it."""

from anchors_widget._utils.formatting import exact_percent, one_in, plural
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import TableScene, TextScene
from anchors_widget.rules.predicates import phrases
from anchors_widget.search.certify import fewest_samples, grid_around
from anchors_widget.search.config import GRID_ALPHA_SHARES
from anchors_widget.view.description import Verdict
from anchors_widget.view.fill_offer import fill_offer, weak_fill_verdict
from anchors_widget.view.numbers import out_of, share_text

_BROAD_SHARE, _BROAD_COUNT = 0.01, 10
_LONGEST_SHORT_RULE, _MOST_WORDS_OF_A_SHORT_RULE = 5, 15
_MANY_PARTS = 80  # of which a rule that is too long to read may be under half
# What was found, and the advice that only a notebook's user can take.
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
_ABOUT_PRECISION = ("exhausted", "max_conditions")  # their finding is that no rule was precise
_TOO_MANY_PARTS = "To be that precise, a rule had to keep more of this {noun} than can be read."


def sentence(result: AnchorRecord) -> str:
    return f"IF {' AND '.join(conditions(result)) or '(no condition)'} THEN {result.outcome}"


def conditions(result: AnchorRecord) -> list[str]:
    if isinstance(result.scene, TableScene):
        return list(map(result.wording.condition, result.rule))
    return phrases(result.rule)


def is_broad(result: AnchorRecord) -> bool:
    return result.coverage >= _BROAD_SHARE and result.evidence.coverage.hits >= _BROAD_COUNT


def why_not_reached(result: AnchorRecord, advises: bool) -> str:
    finding, advice = _WHY_NOT.get(result.stop_reason, ("", ""))
    if result.stop_reason == "restates_input" and len(result.scene.features) > _MANY_PARTS:
        finding = finding if isinstance(result.scene, TableScene) else _TOO_MANY_PARTS
    if result.stop_reason == "too_few_rows" and result.settings.sampler == "observed":
        finding = _too_few_held_out(result)
        advice = "Lower the threshold, pass more data, or use realistic rows."
    elif result.stop_reason in _ABOUT_PRECISION and result.precision >= result.threshold:
        finding = "Its measured precision reaches that, but the evidence is too thin to be sure."
    rows = plural(result.settings.data_rows, "row")
    return f"{finding} {advice * advises}".strip().format(noun=result.scene.noun, rows=rows)


def _too_few_held_out(result: AnchorRecord) -> str:
    """Names the rows that were too few, as larger counts of other rows stand beside this."""
    held_out, real = result.evidence.precision, result.evidence.real_precision
    # The thresholds share the risk, so one test needs more rows than the confidence alone implies.
    share = max(GRID_ALPHA_SHARES[stop] for stop in grid_around(result.threshold))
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


def conditions_shown(result: AnchorRecord) -> int:
    """One fewer of a long rule, as a single folded condition would save no room. Words all fit."""
    length = len(conditions(result))
    is_short = length <= _LONGEST_SHORT_RULE or isinstance(result.scene, TextScene)
    return length if is_short else _LONGEST_SHORT_RULE - 1


def no_short_rule(result: AnchorRecord) -> str:
    longest = (
        _MOST_WORDS_OF_A_SHORT_RULE if isinstance(result.scene, TextScene) else _LONGEST_SHORT_RULE
    )
    is_long = result.status == "found" and len(result.rule) > longest
    if is_long or result.status == "not_reached":
        return "No short rule was found to be enough, so go by the reasons."
    return ""


def verdict(result: AnchorRecord, advises: bool = True) -> Verdict:
    evidence, noun = result.evidence, result.scene.noun
    threshold, says = exact_percent(result.threshold), f"the model says “{result.outcome}”"
    sure = f"({exact_percent(evidence.confidence)} confidence)"
    if result.status == "not_reached":
        best = "best short" if result.stop_reason == "restates_input" else "best"
        return Verdict(
            tone="bad",
            title="Threshold not reached.",
            text=f"This is the {best} rule seen, and it is no explanation: it was not certified "
            f"at {threshold}. {why_not_reached(result, advises)}",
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
        return weak_fill_verdict(result, offer, advises)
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
