"""From what was found and measured to the result."""

import math
from dataclasses import replace

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.values import plain
from anchors_widget.explain.modality import Modality
from anchors_widget.explain.notices import (
    model_notices,
    threshold_notices,
    veto_notices,
)
from anchors_widget.explain.sampler import Measurement, Problem
from anchors_widget.records.evidence import Evidence, Settings, Status, StopReason
from anchors_widget.records.scene import TableScene
from anchors_widget.results.anchor import Anchor
from anchors_widget.rules.rule import Rule
from anchors_widget.search.certify import Certificate


def assemble(
    modality: Modality,
    problem: Problem,
    rule: Rule,
    certificate: Certificate | None,
    measured: Measurement,
    settings: Settings,
) -> Anchor:
    """A draft, with all that no threshold changes. `at_threshold` finishes it."""
    plan, instance = problem.plan, problem.initial.fingerprint[:1]
    base, last = measured.steps[0], measured.steps[-1]
    evidence = Evidence(
        precision=last.precision_count,
        coverage=last.coverage_count,
        real_precision=last.real_count,
        base_rate=base.real_count if problem.base_rate_is_real else base.precision_count,
        confidence=plan.confidence,
        certification=certificate.count if certificate else None,
        lower_bound=certificate.lower_bound if certificate else None,
        valid=measured.valid,
        accuracy=problem.background and problem.background.accuracy(rule, problem.initial.label),
    )
    scene, notices = modality.scene(problem, rule, measured, evidence)
    general = model_notices(problem.initial, evidence, scene.noun)
    return Anchor(
        prediction=instance.decoder.prediction(problem.initial.label),
        outcome=instance.decoder.outcome(problem.initial.label),
        score=None if instance.scores is None else float(plain(instance.scores[0])),
        rule=rule,
        status="evaluated",
        stop_reason="evaluated",
        threshold=plan.threshold,
        evidence=evidence,
        steps=measured.steps,
        warnings=(*general, *measured.notices, *notices),
        settings=settings,
        scene=scene,
        cost=problem.run.meter.cost,
        cutoffs=() if instance.scores is None else tuple(map(float, instance.decoder.cutoffs)),
        score_range=_middle_range(measured.scores) if instance.decoder.kind == "score" else None,
        wording=modality.wording_for(problem.space),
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
