"""Precision and coverage, for the whole rule and step by step."""

from anchors_widget._utils.formatting import exact_percent, percent
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.evidence import Step
from anchors_widget.records.scene import TextScene
from anchors_widget.rules.count import Count
from anchors_widget.view.accuracy import counts_only_itself
from anchors_widget.view.description import Gauge
from anchors_widget.view.feature_description import Rung
from anchors_widget.view.numbers import bound_text, interval_text, out_of, share_text

_FEW_SAMPLES = 100


def gauge(
    name: str, count: Count, caption: str, help: str = "", confidence: float = 0, tick: float = 0
) -> Gauge:
    """Only a figure that is given a `confidence` shows its interval."""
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


def sample_of_real(result: AnchorRecord) -> str:
    """Coverage counts every real input, but the model may have been asked about only some."""
    asked = result.steps[0].real_count.total
    return f", in a sample of {asked:,}" * (0 < asked < result.evidence.coverage.total)


def precision_gauge(result: AnchorRecord) -> Gauge:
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


def coverage_gauge(result: AnchorRecord) -> Gauge:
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


def rung(step: Step, result: AnchorRecord) -> Rung:
    count, noun = step.precision_count, result.scene.noun
    real = f"; real {noun}s: {out_of(step.real_count)}" if step.real_count.total else ""
    is_counted = result.settings.sampler == "observed" or count == step.real_count
    text = percent(count.share, 0, bounds=[result.threshold])
    # The last step is the gauge's own figure, which has its interval beside it.
    if count.total and not is_counted and step is not result.steps[-1]:
        text = interval_text(count, result.evidence.confidence, decimals=0)
        text = f"{out_of(count)} ({text})" if count.total < _FEW_SAMPLES else text
    return Rung(
        precision=count.share,
        precision_text=text,
        coverage_text=percent(step.coverage),
        detail=f"{out_of(count)} samples{real}",
    )
