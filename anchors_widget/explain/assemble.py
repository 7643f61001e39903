"""From what a run found and measured to its result."""

from anchors_widget._utils.formatting import format_value
from anchors_widget.explain.case import Measurement
from anchors_widget.explain.notices import general_notices, veto_notices
from anchors_widget.explain.request import Request
from anchors_widget.explain.run import Finding, Run
from anchors_widget.records.evidence import Evidence, Settings, Status
from anchors_widget.results.anchor import Anchor


def assemble(
    run: Run, request: Request, finding: Finding, measured: Measurement, settings: Settings
) -> Anchor:
    plan, rule, certificate = request.plan, finding.rule, finding.certificate
    base, last = measured.steps[0], measured.steps[-1]
    evidence = Evidence(
        precision=last.precision_count,
        coverage=last.coverage_count,
        real_precision=last.real_count,
        base_rate=base.real_count if run.case.base_rate_is_real else base.precision_count,
        confidence=plan.confidence,
        certification=certificate.count if certificate else None,
        lower_bound=certificate.lower_bound if certificate else None,
        valid=measured.valid,
    )
    status: Status = "evaluated" if request.rule is not None else "not_reached"
    if certificate:
        status = "found" if rule else "unconditional"
    scene, notices = run.case.report(rule, run.target, measured, evidence)
    general = general_notices(run.opening, evidence, plan.threshold, request.sampler, scene.noun)
    if certificate and request.sampler == "perturbed":
        notices[:0] = veto_notices(measured.steps, evidence, plan.threshold, scene.noun)
    prediction = run.target.reading.prediction(run.target.label)
    return Anchor(
        prediction=prediction,
        outcome=format_value(prediction),
        score=run.target.reading.score(run.opening.guard.answers),
        rule=rule,
        status=status,
        stop_reason=finding.reason,
        threshold=plan.threshold,
        evidence=evidence,
        steps=measured.steps,
        warnings=(*general, *measured.notices, *notices),
        settings=settings,
        scene=scene,
        cost=run.calls.caller.cost,
    )
