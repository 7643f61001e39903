"""From what was found and measured to the result."""

from anchors_widget._utils.values import plain
from anchors_widget.explain.modality import Modality
from anchors_widget.explain.notices import general_notices, veto_notices
from anchors_widget.explain.sampler import Measurement, Problem
from anchors_widget.records.evidence import Evidence, Settings, Status
from anchors_widget.results.anchor import Anchor
from anchors_widget.rules.rule import Rule
from anchors_widget.search.perturbed import SearchResult


def assemble(
    modality: Modality,
    problem: Problem,
    rule: Rule,
    found: SearchResult | None,
    measured: Measurement,
    settings: Settings,
) -> Anchor:
    """`found` is None for a rule of the user's."""
    plan, instance = problem.plan, problem.initial.fingerprint[:1]
    certificate = found.certificate if found else None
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
    )
    status: Status = "not_reached" if found else "evaluated"
    if certificate:
        status = "found" if rule else "unconditional"
    scene, notices = modality.scene(problem, rule, measured, evidence)
    general = general_notices(
        problem.initial, evidence, plan.threshold, settings.sampler, scene.noun
    )
    if certificate and settings.sampler == "perturbed":
        notices[:0] = veto_notices(measured.steps, evidence, plan.threshold, scene.noun)
    return Anchor(
        prediction=instance.decoder.prediction(problem.initial.label),
        outcome=instance.decoder.outcome(problem.initial.label),
        score=None if instance.scores is None else float(plain(instance.scores[0])),
        rule=rule,
        status=status,
        stop_reason=found.reason if found else "evaluated",
        threshold=plan.threshold,
        evidence=evidence,
        steps=measured.steps,
        warnings=(*general, *measured.notices, *notices),
        settings=settings,
        scene=scene,
        cost=problem.run.meter.cost,
        cutoffs=() if instance.scores is None else tuple(map(float, instance.decoder.cutoffs)),
    )
