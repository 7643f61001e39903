"""What every sampler does: search for a rule, and measure one."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.tasks import Task
from anchors_widget.explain.background import Background
from anchors_widget.model.batches import Inputs
from anchors_widget.model.predictions import Predictions
from anchors_widget.model.run import Run
from anchors_widget.records.evidence import Notice, Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import Donors, PerturbationSpace
from anchors_widget.search.perturbed import SearchResult
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.proposer.initial_fit import InitialFit
from anchors_widget.search.space import Candidate

INITIAL, SEARCH, MEASURE = range(3)  # separate random streams


def stream(random_state: int, space: PerturbationSpace, purpose: int) -> np.random.Generator:
    """Random numbers that depend on the seed, the input and the purpose alone."""
    digest = int.from_bytes(hashlib.blake2b(space.key, digest_size=8).digest())
    return np.random.default_rng([random_state, digest, purpose])


@dataclass(frozen=True)
class InitialSample:
    """The work on one input that no threshold changes."""

    fingerprint: Predictions  # the instance comes first
    fit: InitialFit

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


class Sampler(ABC):
    """Every sample that it sends to the model is drawn from the problem's budget."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._space = problem, problem.space
        self._rng = stream(problem.random_state, problem.space, SEARCH)
        self._amended: dict[Predicate, Predicate] = {}

    def rule_of(self, candidate: Candidate) -> Rule:
        return Rule(self._amended.get(each, each) for each in self._space.rule_of(candidate))

    def _mend_bounds(self, candidate: Candidate) -> Task[None]:
        """Move the bounds that let in a value at which the model flips, until none does."""
        problem, originals = self.problem, self._space.rule_of(candidate)
        while probe := self._space.probe_bounds(rule := self.rule_of(candidate), self._rng):
            if not 0 < (size := probe.donors.shape[1]) <= problem.budget.samples:
                return
            problem.budget.samples -= size
            asked = yield from problem.run.predict(Inputs(probe.build, probe.donors), "racing")
            if not (found := probe.amendments(asked.labels == problem.initial.label)):
                return
            self._amended.update(zip(originals, (found.get(p, p) for p in rule), strict=True))

    @abstractmethod
    def search(self) -> Task[SearchResult]: ...

    @abstractmethod
    def measure(self, rule: Rule, is_certified: bool) -> Task[Measurement]: ...
