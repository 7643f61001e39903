"""Building an anchor, with its warnings, from what was found and measured."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from anchors_widget._utils.formatting import exact_percent, plural
from anchors_widget._utils.types import Array
from anchors_widget._utils.values import plain
from anchors_widget.explain.problem import InitialSample, Measurement, Problem
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import ImageScene, Scene, TableScene, TextScene, Wording
from anchors_widget.results.evidence import (
    Evidence,
    Notice,
    SamplerName,
    Settings,
    Status,
    Step,
    StopReason,
    advising,
)
from anchors_widget.rules.count import Count

# What an explainer adds to a result: the input and its examples, warnings, and display names.
Display: TypeAlias = tuple[Scene, list[Notice], Wording]

_FEW_ROWS, _TINY_SHARE = 10, 0.005
# Only changes to this one text were tried, so the model is not necessarily at fault.
_TEXT_NEVER_FLIPPED = advising(
    "constant_model",
    "No change to this text flipped the prediction, so no word stands out",
    "try another fill=, or explain a text that gets another prediction. If none does, check the "
    "function and output=",
)
_CONSTANT_MODEL = advising(
    "constant_model",
    "The model gave the same prediction for every row, which often means a wrong predictor",
    "check the function, its preprocessing and output=",
)


def never_flipped(initial: InitialSample, *counts: Count) -> bool:
    return bool(initial.fit.samples.hits.all()) and not any(count.misses for count in counts)


def model_notices(initial: InitialSample, evidence: Evidence, noun: str) -> Iterator[Notice]:
    # For an image the likelier cause is the fill, so `check_fill` tries other fills first.
    if noun != ImageScene.noun and never_flipped(initial, evidence.base_rate, evidence.precision):
        yield _TEXT_NEVER_FLIPPED if noun == TextScene.noun else _CONSTANT_MODEL
    yield from initial.fingerprint.decoder.notices
    if initial.fingerprint.depends_on_batch:
        yield Notice(
            "batch_dependent_model",
            f"The model's answer for one {noun} depends on the others in its batch, or on their "
            f"order, so it was asked about each {noun} alone: expect other answers from a batch.",
        )
    if initial.fingerprint.noise is not None:
        yield advising(
            "unstable_model",
            f"The model answered differently for the same {noun}s, so this result may not repeat",
            "fix its seed, or put it in evaluation mode",
        )


def threshold_notices(
    evidence: Evidence, threshold: float, sampler: SamplerName, noun: str
) -> Iterator[Notice]:
    if threshold < 0.9:
        yield advising(
            "low_threshold",
            f"At a threshold of {threshold:g} the prediction may flip for up to "
            f"{exact_percent(1 - threshold)} of the {noun}s that meet the rule",
            "use 0.9 or more for a rule to rely on",
        )
    real, drawn = evidence.real_precision, evidence.precision
    apart = real.upper_bound(0.01) < drawn.lower_bound(0.01) - 0.02
    objects = real.upper_bound(1 - evidence.confidence) < threshold <= (drawn.share or 0)
    if sampler != "observed" and (apart or objects):
        is_a_text = noun == TextScene.noun  # whose samples do not represent other texts
        lesson = "read it as being about this text only" if is_a_text else f"trust the real {noun}s"
        yield Notice(
            "real_rows_disagree",
            f"Only {real.hits:,} of {real.total:,} real {noun}s that meet the rule get this "
            f"prediction, fewer than the made-up ones suggest: {lesson}.",
        )


def veto_notices(
    steps: Sequence[Step], evidence: Evidence, threshold: float, noun: str
) -> Iterator[Notice]:
    """Warn if the last conditions only narrowed the rule until few real inputs could refute it."""
    final = evidence.real_precision
    for length, step in enumerate(steps[:-1]):
        real = step.real_count
        is_vetoed = real.upper_bound(1 - evidence.confidence) < threshold <= (step.precision or 0)
        if is_vetoed and final.lower_bound(0.01) <= (real.share or 0):
            yield Notice(
                "real_rows_disagree",
                f"Without its last {plural(len(steps) - 1 - length, 'condition')} the rule holds "
                f"for sampled {noun}s, but for only {real.hits:,} of {real.total:,} real ones, and "
                f"too few meet the whole rule to show that it does better: trust the real {noun}s.",
            )
            return


def coverage_notices(
    evidence: Evidence, noun: str, sampler: SamplerName = "perturbed", is_alone: bool = False
) -> Iterator[Notice]:
    """`is_alone` says that the data has the explained input, and no other that meets the rule."""
    covered = evidence.coverage
    advice = "pass more data" if covered.total < 200 else "lower the threshold for a broader rule"
    is_thin = sampler == "realistic" and covered.misses and covered.hits < _FEW_ROWS
    is_tiny = covered.misses and covered.hits < max(_FEW_ROWS, _TINY_SHARE * covered.total)
    if is_thin:
        yield advising(
            "thin_support",
            f"The rule is true of {plural(covered.hits, 'real ' + noun)}, so its samples are mixed "
            f"from few {noun}s, and its precision says little about new ones",
            advice,
        )
    if is_alone or not (covered.hits or is_thin):
        yield Notice(
            "no_real_support",
            f"No {'other ' * is_alone}real {noun} meets the rule, so it rests on made-up ones "
            f"alone: read it as being about this {noun} only.",
        )
    elif is_tiny and not is_thin:
        yield advising(
            "tiny_coverage",
            f"The rule is true of only {covered.hits:,} of {covered.total:,} {noun}s, too few to "
            "say anything general",
            advice,
        )


def evidence_of(problem: Problem, measured: Measurement) -> Evidence:
    background, certificate = problem.background, measured.certificate
    base, last = measured.steps[0], measured.steps[-1]
    return Evidence(
        precision=last.precision_count,
        coverage=last.coverage_count,
        real_precision=last.real_count,
        base_rate=base.real_count if problem.base_rate_is_real else base.precision_count,
        confidence=problem.plan.confidence,
        certification=certificate.count if certificate else None,
        lower_bound=certificate.lower_bound if certificate else None,
        valid=measured.valid,
        accuracy=background.accuracy(measured.rule, problem.initial.label) if background else None,
    )


def draft_anchor(
    problem: Problem, measured: Measurement, evidence: Evidence, settings: Settings, shown: Display
) -> Anchor:
    """Build a draft of the anchor. `at_threshold` adds what depends on the requested threshold."""
    instance, (scene, notices, wording) = problem.initial.fingerprint[:1], shown
    general = model_notices(problem.initial, evidence, scene.noun)
    return Anchor(
        prediction=instance.decoder.prediction(problem.initial.label),
        outcome=instance.decoder.outcome(problem.initial.label),
        score=None if instance.scores is None else float(plain(instance.scores[0])),
        rule=measured.rule,
        status="evaluated",  # this and the reason are placeholders until `at_threshold`
        stop_reason="evaluated",
        threshold=problem.plan.threshold,
        evidence=evidence,
        steps=measured.steps,
        warnings=(*general, *measured.notices, *notices),
        settings=settings,
        scene=scene,
        cost=problem.run.meter.cost,
        cutoffs=() if instance.scores is None else tuple(map(float, instance.decoder.cutoffs)),
        score_range=_middle_range(measured.scores) if instance.decoder.kind == "score" else None,
        wording=wording,
        model_score=problem.initial.model_score,
        model_outcome=instance.decoder.model_outcome(problem.initial.label),
    )


def _middle_range(scores: Array | None) -> tuple[float, float] | None:
    """From the 5th percentile to the 95th, to three digits of the distance between them."""
    if scores is None or not len(scores):
        return None
    tail = len(scores) // 20
    low, high = map(float, np.sort(scores)[[tail, -1 - tail]])
    if not math.isfinite(high - low):
        return None
    digits = 2 - math.floor(math.log10(max(high - low, 1e-4 * abs(high)) or 1))
    return round(low, digits), round(high, digits)


def at_threshold(draft: Anchor, threshold: float, reason: StopReason) -> Anchor:
    evidence, noun, is_certified = draft.evidence, draft.scene.noun, reason == "certified"
    status: Status = "evaluated" if reason == "evaluated" else "not_reached"
    notices = list(threshold_notices(evidence, threshold, draft.settings.sampler, noun))
    if is_certified:
        status = "found" if draft.rule else "unconditional"
        if draft.settings.sampler != "observed" and isinstance(draft.scene, TableScene):
            notices += veto_notices(draft.steps, evidence, threshold, noun)
    else:
        evidence = replace(evidence, certification=None, lower_bound=None)
    on_model = [each for each in draft.warnings if each.code.endswith("_model")]
    others = [each for each in draft.warnings if each not in on_model]
    notices += (each for each in others if is_certified or each.code != "reused_rows")
    return replace(
        draft,
        threshold=threshold,
        status=status,
        stop_reason=reason,
        evidence=evidence,
        warnings=(*on_model, *notices),
    )
