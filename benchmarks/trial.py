"""Run one contender on one workload, and have the referee score its rules."""

import gc
from dataclasses import dataclass

from benchmarks.contenders.base import Factory
from benchmarks.meter import Meter, Usage
from benchmarks.referee import Referee, Rule, Score, is_broken, take
from benchmarks.report import notice
from benchmarks.workloads import Workload

THRESHOLD = 0.95
# A condition is spare if the rule clears the threshold by this much without it.
SPARE_MARGIN = 0.02


@dataclass(frozen=True)
class Outcome:
    """One explained row. `score` is None where the referee was not asked."""

    position: int
    rule: Rule
    certified: bool
    reported_precision: float
    stop_reason: str | None
    usage: Usage
    score: Score | None = None
    broken: bool = False
    own_sampler_precision: float | None = None
    has_spare_condition: bool | None = None


@dataclass(frozen=True)
class Trial:
    """One contender's work on one workload."""

    workload: str
    contender: str
    threshold: float
    setup: Usage
    outcomes: list[Outcome]


def run_trial(
    factory: Factory,
    workload: Workload,
    count: int,
    *,
    threshold: float = THRESHOLD,
    judge: bool = True,
    find_spare: bool = False,
) -> Trial:
    """Explain `count` rows. The choice of rows depends on the workload alone."""
    *positions, warm_up = workload.pick(count + 1)
    meter = Meter(workload.predict)
    contender, setup = meter.measure(factory, workload, meter.predict)
    notice(f"{workload.name}: {contender.name}, {len(positions)} rows at {threshold}")
    # A row that is not measured, so that no cache can answer for one that is.
    contender.explain(take(workload.test, [warm_up]), threshold)

    gc.collect()  # or one contender would pay for sweeping up after another

    referee = Referee(workload.predict, workload.train, workload.test)
    outcomes = []
    for position in positions:
        row = take(workload.test, [position])
        result, usage = meter.measure(contender.explain, row, threshold)
        claim = contender.read(result, threshold)
        score, broken, own_precision, spare = None, False, None, None
        if judge:
            score = referee.score(claim.rule, row)
            broken = is_broken(
                claimed=claim.certified, precision=score.precision, threshold=threshold
            )
        if claim.own_sample is not None:
            own_precision = referee.agreement(claim.own_sample, row)
        if find_spare and claim.certified:
            spare = referee.has_spare_condition(claim.rule, row, threshold + SPARE_MARGIN)
        outcomes.append(
            Outcome(
                position=position,
                rule=claim.rule,
                certified=claim.certified,
                reported_precision=claim.precision,
                stop_reason=claim.stop_reason,
                usage=usage,
                score=score,
                broken=broken,
                own_sampler_precision=own_precision,
                has_spare_condition=spare,
            )
        )
    return Trial(workload.name, contender.name, threshold, setup, outcomes)
