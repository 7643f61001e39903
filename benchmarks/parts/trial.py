"""Run one contender on texts or images, and have the referee score its rules."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from benchmarks.meter import Meter, Usage
from benchmarks.parts import referee
from benchmarks.referee import Predict, is_broken
from benchmarks.report import notice
from benchmarks.trial import THRESHOLD


@dataclass(frozen=True)
class Claim:
    """A contender's answer: the positions of the parts to keep."""

    rule: tuple[int, ...]
    certified: bool
    precision: float


class Contender(Protocol):
    """Only `explain` is timed."""

    name: str

    def prepare(self, subject: Any) -> None:
        """Get ready for one input."""

    def explain(self, subject: Any, threshold: float) -> Claim:
        """Explain that input."""


@dataclass(frozen=True)
class Outcome:
    """One explained input. `precision` is the referee's."""

    contender: str
    position: int
    parts: int
    claim: Claim
    usage: Usage
    precision: float
    broken: bool


def run_trial(
    factory: Callable[[Predict], Contender], predict: Predict, subjects: Sequence[referee.Subject]
) -> list[Outcome]:
    """Explain every input but the last, which warms the contender up."""
    *measured, warm_up = subjects
    meter = Meter(predict)
    contender = factory(meter.predict)
    notice(f"{contender.name}, {len(measured)} inputs at {THRESHOLD}")
    contender.prepare(warm_up)
    contender.explain(warm_up, THRESHOLD)
    gc.collect()  # or one contender would pay for sweeping up after another
    outcomes = []
    for position, subject in enumerate(measured):
        contender.prepare(subject)
        claim, usage = meter.measure(contender.explain, subject, THRESHOLD)
        precision = referee.precision(predict, subject, claim.rule)
        broken = is_broken(claimed=claim.certified, precision=precision, threshold=THRESHOLD)
        outcomes.append(
            Outcome(contender.name, position, subject.size, claim, usage, precision, broken)
        )
    return outcomes
