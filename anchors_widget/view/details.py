"""The evidence behind a rule: the Details tab, and the table of precision by condition.

Numbers are rounded so that they never appear on the wrong side of a threshold.
"""

import ast
from collections.abc import Iterator
from typing import Any

from anchors_widget._utils.formatting import exact_percent, format_value, percent, plural
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import TableScene
from anchors_widget.results.evidence import Accuracy, Step
from anchors_widget.rules.count import Count
from anchors_widget.view.markup import Element, tag
from anchors_widget.view.parts import Line, bar, fact_list, out_of, symbol, table_of
from anchors_widget.view.score import score_text
from anchors_widget.view.table import histogram
from anchors_widget.view.verdict import samples_of

_FEW_SAMPLES = 100
_LIMITS = ("max_conditions", "max_samples", "max_seconds")
_SAMPLERS = {
    "perturbed": "Real rows in which each value that broke the rule was replaced by one that meets "
    "it. Some may be rows that could not occur.",
    "realistic": "Made-up rows that follow the patterns of the data.",
    "observed": "Real rows that the search did not see.",
}
# What to change after each stop reason, for someone who can change the arguments.
_ADVICE = {
    "exhausted": "A lower threshold may find a rule.",
    "max_conditions": "Raise max_conditions to allow a longer rule.",
    "max_samples": "Raise max_samples or budget to search for longer.",
    "max_seconds": "Raise max_seconds to search for longer.",
    "memorised_rows": "Pass data that the model was not fitted on.",
    "restates_input": "Lower the threshold, or raise max_conditions to allow a long rule.",
    "too_few_rows": "Lower the threshold, or pass more data.",
}
_FOR_ANY_TEXT = (
    "Raise the threshold, or pass corpus= so that words are replaced and not only dropped. Words "
    "are weighed best for a model that returns probabilities."
)


def notes_of(result: Anchor, for_report: bool) -> list[str]:
    """The warnings. The reader of a report cannot change an argument, and so gets no advice."""
    if for_report:
        return [each.finding or each.message for each in result.warnings]
    needs_no_word = result.status == "unconditional" and result.scene.noun == "text"
    advice = _FOR_ANY_TEXT if needs_no_word else _ADVICE.get(result.stop_reason)
    return [*filter(None, [advice]), *map(str, result.warnings)]


def details(result: Anchor, notes: list[str]) -> Element:
    return tag(
        "div",
        (tag("p.note", symbol("doubt"), note, words=f"Note: {note}") for note in notes),
        tag("h3.heading", "Evidence"),
        fact_list(_evidence(result)),
        tag("h3.heading", "Model and settings"),
        fact_list(settings_of(result)),
    )


def _evidence(result: Anchor) -> Iterator[tuple[str, str]]:
    evidence, noun, threshold = result.evidence, result.scene.noun, result.threshold
    confidence = exact_percent(evidence.confidence)
    if isinstance(result.scene, TableScene):
        kinds = _SAMPLERS[result.settings.sampler]
    else:
        kinds = f"Copies of this {noun} in which each part outside the rule may be changed."
    if evidence.valid:
        kinds += f" {percent(evidence.valid.share, 0)} of those drawn passed the check of validity."
    yield f"{samples_of(result).capitalize()}s", kinds
    if evidence.precision.total:
        interval = interval_text(evidence.precision, evidence.confidence, threshold)
        yield "Precision", f"Its {confidence} confidence interval is {interval}."
    if evidence.certification and evidence.lower_bound is not None:
        bound = percent(evidence.lower_bound, bounds=[threshold], away_from=2)
        test = f"The prediction held for {out_of(evidence.certification)} in a statistical test."
        yield "Certified", f"{test} With {confidence} confidence, the precision is {bound} or more."
    yield f"Real {noun}s", _real_inputs(result)
    yield "Flips", (result.scene.perturbed.flips_share or "").removesuffix(".")
    if result.score_range:
        low, high = (score_text(end, ()) for end in result.score_range)
        yield "Predictions", f"The middle 90% of the {samples_of(result)}s get {low} to {high}."
    yield "Accuracy", accuracy_of(result, "real row")


def _real_inputs(result: Anchor) -> str:
    """How the rule fares on the real inputs that the model was run on."""
    real, scored = result.evidence.real_precision, result.steps[0].real_count
    noun, size = result.scene.noun, result.evidence.coverage.total
    if not scored.total:
        return "None was counted."
    lead = f"The model was run on {scored.total:,} of the {size:,}. " * (scored.total < size)
    if counts_only_itself(result) or not real.total:
        return f"{lead}No {'other ' * bool(real.total)}{noun} among them meets the rule."
    share = percent(real.share, bounds=[result.threshold])
    text = f"{lead}Among those that meet the rule, {out_of(real)} ({share}) get this"
    reached = percent(real.hits / (scored.hits or 1), 0)
    return f"{text} prediction. They are {reached} of all those that get it."


def settings_of(result: Anchor) -> list[tuple[str, str]]:
    """The model and the settings, as pairs of a name and a value."""
    settings, noun = result.settings, result.scene.noun
    data = plural(settings.data_rows, noun) if settings.data_rows else "none"
    if isinstance(result.scene, TableScene):
        data += f", {plural(settings.features, 'column')}"
    limits = [(name, format_value(v)) for name in _LIMITS if (v := getattr(settings, name))]
    # The cut-offs are in the line on the model's output.
    given = [(name, _option_in_words(text)) for name, text in settings.options if name != "cutoffs"]
    return [
        ("Model", settings.model + f" ({settings.model_settings})" * bool(settings.model_settings)),
        ("Its output", settings.reading),
        ("Checksum of its answers", settings.model_fingerprint),
        ("Data", data),
        ("Required precision", exact_percent(result.threshold)),
        ("Confidence", exact_percent(settings.confidence)),
        ("Sampler", settings.sampler),
        *((f"Option {name}", value) for name, value in [*limits, *given]),
        ("Seed", str(settings.random_state)),
        ("Version of anchors_widget", settings.version),
    ]


def _option_in_words(written: str) -> str:
    """An option's value, which is stored as Python source, without brackets and quotes."""

    def in_words(value: Any) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{key}: {in_words(each)}" for key, each in value.items())
        is_listed = isinstance(value, list | tuple | set)
        return ", ".join(map(in_words, value)) if is_listed else format_value(value)

    try:
        return in_words(ast.literal_eval(written))
    except (ValueError, SyntaxError):
        return written


def interval_text(count: Count, confidence: float, threshold: float = 0, decimals: int = 1) -> str:
    return range_text(*count.interval(confidence), threshold, decimals)


def range_text(low: float, high: float, threshold: float = 0, decimals: int = 1) -> str:
    """A range of shares, rounded outward so that it contains the exact one."""
    bounds = [threshold] if threshold else []
    start = percent(low, decimals, bounds=bounds, away_from=2).removesuffix("%")
    return f"{start}–{percent(high, decimals, bounds=bounds, away_from=-1)}"


# Precision by condition


def steps_table(result: Anchor) -> Element:
    """The precision and coverage as the rule's conditions are added, one by one."""
    return table_of("The rule, step by step", (_step(each, result) for each in result.steps))


def _step(step: Step, result: Anchor) -> Line:
    chip, plot = None, None
    if predicate := step.predicate:
        feature = next(each for each in result.scene.features if each.name == predicate.feature)
        chip = tag("span.chip", result.wording.condition(predicate))
        plot = histogram(feature, predicate, result.wording)
    precision = _step_precision(step, result), " ", bar(step.precision, style="short")
    yield "Condition added", chip or "no condition"
    yield "In the data", tag("td.where", plot, unless="static")
    yield "Precision so far", tag("td.number", precision)
    yield "Coverage", tag("td.number", percent(step.coverage))


def _step_precision(step: Step, result: Anchor) -> str:
    count, threshold = step.precision_count, result.threshold
    is_counted = result.settings.sampler == "observed" or count == step.real_count
    # The earlier steps rest on few samples. The last one's interval is in the Details tab.
    if count.total and not is_counted and step is not result.steps[-1]:
        text = interval_text(count, result.evidence.confidence, decimals=0)
        return f"{out_of(count)} ({text})" if count.total < _FEW_SAMPLES else text
    # Every position of the slider shows this text, and each is a whole percent. So the text must
    # not round up to one, or the step would seem to reach that threshold.
    whole = round(count.share or 0, 2)
    bounds = [whole] if whole >= 0.5 and (count.share or 0) < whole else []
    return percent(count.share, 0, bounds=bounds + [threshold] * (threshold != round(threshold, 2)))


# Accuracy


def accuracy_of(result: Anchor, noun: str) -> str:
    """How often the model is right under the rule. Empty if the true outcomes are not known."""
    if (accuracy := result.evidence.accuracy) is None:
        return ""
    return accuracy_in_words(accuracy, result.outcome, noun, counts_only_itself(result))


def accuracy_in_words(accuracy: Accuracy, outcome: str, noun: str, counts_itself: bool) -> str:
    """Compare the model's accuracy under the rule with its accuracy elsewhere.

    `counts_itself` says that the explained row is among those counted under its rule.
    """
    covered, alike, overall = _shares(accuracy)
    is_partial = accuracy.overall.total < accuracy.n_rows
    if accuracy.covered.total > counts_itself:
        text = f"The model is right for {covered} of the {noun}s under this rule "
        text += f"({out_of(accuracy.covered)}), against "
    else:
        text = f"No other {noun}{' that was counted' * is_partial} meets this rule. "
        text += "The model is right for "
    text += f"{alike} where it says “{outcome}” and " * bool(accuracy.alike.total)
    text += f"{overall} overall."
    if is_partial:
        text += f" Counted on {accuracy.overall.total:,} of {accuracy.n_rows:,} rows."
    if accuracy.is_training_data:
        text += f" It was fitted on {accuracy.n_rows:,} rows, so most likely on these: "
        text += "expect it to be right less often on new ones."
    return text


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
