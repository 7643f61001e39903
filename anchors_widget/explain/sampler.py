"""What every sampler does: search for a rule, and measure one."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.tasks import Task
from anchors_widget.explain.background import Background
from anchors_widget.explain.rule_checks import Check, RuleChecks
from anchors_widget.model.batches import Inputs
from anchors_widget.model.margins import Margins
from anchors_widget.model.predictions import Predictions
from anchors_widget.model.run import Run
from anchors_widget.records.evidence import Notice, SamplerName, Step
from anchors_widget.records.scene import Examples
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import Donors, PerturbationSpace
from anchors_widget.search.perturbed import SearchResult
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.proposer.initial_fit import InitialFit
from anchors_widget.search.stops import Neighbour

# Separate random streams.
INITIAL, SEARCH, MEASURE, REASONS, COUNTERFACTUALS, RECHECK, EXAMPLES = range(7)


def stream(random_state: int, space: PerturbationSpace, *purpose: int) -> np.random.Generator:
    """Random numbers that depend on the seed, the input and the purpose alone."""
    digest = int.from_bytes(hashlib.blake2b(space.key, digest_size=8).digest())
    return np.random.default_rng([random_state, digest, *purpose])


@dataclass(frozen=True)
class InitialSample:
    """The work on one input that no threshold changes."""

    fingerprint: Predictions  # the instance comes first
    fit: InitialFit
    checks: RuleChecks
    margins: Margins | None = None  # how to read the scores that steer the search, if any do

    @property
    def label(self) -> Any:
        return self.fingerprint.labels[0]


@dataclass(frozen=True)
class Problem:
    """One question about one input, with all that a sampler may use to answer it."""

    run: Run
    space: Any  # the modality's own kind of PerturbationSpace
    background: Any  # and of Background, or None
    counted: Background  # where real figures come from: held-out inputs, if any were given
    initial: InitialSample
    plan: Plan
    budget: Budget
    random_state: int
    sampler: SamplerName

    @property
    def base_rate_is_real(self) -> bool:
        return bool(self.space.samples_are_real and self.counted is self.background)


@dataclass(frozen=True)
class Measurement:
    """The figures of a final rule, and the labelled samples behind its precision."""

    steps: tuple[Step, ...]
    donors: Donors
    labels: Array
    valid: Count | None = None
    notices: tuple[Notice, ...] = ()
    scores: Array | None = None  # that the labels were cut from, where they were kept
    examples: Examples[Any] = field(default=Examples())


@dataclass(frozen=True)
class Finding:
    """What the search at one stop came to."""

    result: SearchResult
    rule: Rule = field(default_factory=Rule)
    measured: Measurement | None = None  # None keeps the neighbour's rule
    ceiling: float = 1.0  # on the thresholds that other evidence lets the rule be certified at
    fingerprint: Predictions | None = None  # samples under the rule
    lessons: Any = None  # for the same sampler at the next stop, which leaves them as they are


class Sampler(ABC):
    """Every sample that it sends to the model is drawn from the problem's budget."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        stop = round(problem.plan.threshold * 1e6)
        self._rng = stream(problem.random_state, problem.space, SEARCH, stop)

    @abstractmethod
    def find(self, neighbour: Neighbour | None, lessons: Any) -> Task[Finding]: ...

    @abstractmethod
    def measure(self, rule: Rule) -> Task[Measurement]:
        """For a rule of the user's."""

    def _ask_about(self, check: Check | None) -> Task[None]:
        if check:
            inputs = Inputs(check.build, check.donors, self.problem.space.largest_batch)
            labels = (yield from self.problem.run.predict(inputs, "certifying")).labels
            check.learn(labels == self.problem.initial.label)
