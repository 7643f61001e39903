"""Precision and coverage, for the whole rule and step by step."""

from anchors_widget._utils.formatting import exact_percent, percent
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.evidence import Step
from anchors_widget.rules.count import Count
from anchors_widget.view.description import Gauge, Rung
from anchors_widget.view.numbers import interval_text, out_of


def gauge(name: str, count: Count, caption: str, help: str = "", confidence: float = 0) -> Gauge:
    """Only a figure that is given a `confidence` shows its interval."""
    drawn = Gauge(
        name=name,
        value=count.share,
        text=percent(count.share),
        interval=None,
        interval_text="",
        caption=caption,
        help=help,
    )
    if confidence and count.total:
        low, high = count.interval(confidence)
        drawn["interval"] = round(low, 5), round(high, 5)
        drawn["interval_text"] = interval_text(count, confidence)
    return drawn


def precision_gauge(result: AnchorRecord) -> Gauge:
    evidence, noun = result.evidence, result.scene.noun
    count, real = evidence.precision, evidence.real_precision
    is_perturbed = result.settings.sampler == "perturbed"
    sampled = f"{'perturbed' if is_perturbed else 'held-out real'} {noun}s"
    caption = f"{out_of(count)} {sampled} keep the prediction"
    if not count.total:
        caption = f"No {sampled} meet the rule"
    if real.total:
        others = "real" if is_perturbed else "with the other"
        caption += f" · {others} {noun}s: {out_of(real)} ({percent(real.share)})"
    if evidence.valid:
        caption += f" · {percent(evidence.valid.share, 0)} of draws were valid"
    explained = (
        f"How far to trust the rule: among {noun}s that meet it, how often the model keeps its "
        f"prediction. The band is the {exact_percent(evidence.confidence)} interval and the tick "
        "is the threshold."
    )
    if evidence.certification and evidence.lower_bound is not None:
        explained += (
            f" The rule was certified on {out_of(evidence.certification)} samples, which put its "
            f"precision at {percent(int(evidence.lower_bound * 1000) / 1000)} or more."
        )
    return gauge("Precision", count, caption, explained, evidence.confidence)


def coverage_gauge(result: AnchorRecord) -> Gauge:
    evidence, noun = result.evidence, result.scene.noun
    caption = f"{out_of(evidence.coverage)} {noun}s meet the rule"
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
    return gauge("Coverage", evidence.coverage, caption, explained)


def rung(step: Step, noun: str) -> Rung:
    real = f"; real {noun}s: {out_of(step.real_count)}" if step.real_count.total else ""
    return Rung(
        precision=step.precision,
        precision_text=percent(step.precision, 0),
        coverage_text=percent(step.coverage),
        detail=f"{out_of(step.precision_count)} samples{real}",
    )
