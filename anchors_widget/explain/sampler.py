"""What every sampler does: search for a rule, and measure one."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget.explain.rule_checks import Check, RuleChecks
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.run import Run
from anchors_widget.model.scores import DecisionScores
from anchors_widget.results.display_data import Examples
from anchors_widget.results.evidence import Accuracy, Notice, SamplerName, Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace, SourceRows
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Neighbour
from anchors_widget.search.perturbed import SearchResult
from anchors_widget.search.surrogate import InitialFit

# Separate random streams.
INITIAL, SEARCH, MEASURE, REASONS, COUNTERFACTUALS, RECHECK, EXAMPLES = range(7)

_COMPARED = 200


class Background(ABC):
    size: int  # of all the inputs, which coverage counts
    labels: Array  # of those that the model was asked about
    fingerprint: Predictions  # only an explainer's own background has one
    digest = ""  # of the model's answers, for a reader to tell models apart by

    @abstractmethod
    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        """Which of some inputs meet a predicate: among all of them, or the labelled ones."""

    def accuracy(self, rule: Rule, label: Any) -> Accuracy | None:
        """None unless the true labels are known."""
        return None

    def tied(self, rule: Rule) -> Rule:
        """A rule as it is counted on these inputs."""
        return rule

    def meeting(self, rule: Rule, labelled: bool = False) -> list[Bools]:
        """Which inputs meet each prefix of a rule, from the empty one to the whole."""
        meets = [np.ones(len(self.labels) if labelled else self.size, dtype=bool)]
        for predicate in rule:
            meets.append(self.narrow(meets[-1], predicate, labelled))
        return meets

    def coverage(self, rule: Rule) -> list[Count]:
        return [Count(int(np.count_nonzero(meets)), self.size) for meets in self.meeting(rule)]

    def precision(self, rule: Rule, label: Any) -> list[Count]:
        hits = self.labels == label
        return [
            Count(int(np.count_nonzero(meets & hits)), int(np.count_nonzero(meets)))
            for meets in self.meeting(rule, labelled=True)
        ]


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
    decision_scores: DecisionScores | None = (
        None  # how to read the scores that steer the search, if any do
    )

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
    source_rows: SourceRows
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
    warm_start: Any = None  # for the same sampler at the next stop, which leaves them as they are


class Sampler(ABC):
    """Every sample that it sends to the model is drawn from the problem's budget."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        stop = round(problem.plan.threshold * 1e6)
        self._rng = stream(problem.random_state, problem.space, SEARCH, stop)

    @abstractmethod
    def find(self, neighbour: Neighbour | None, warm_start: Any) -> Task[Finding]: ...

    @abstractmethod
    def measure(self, rule: Rule) -> Task[Measurement]:
        """For a rule of the user's."""

    def _ask_about(self, check: Check | None) -> Task[None]:
        if check:
            inputs = Inputs(check.build, check.source_rows, self.problem.space.largest_batch)
            labels = (yield from self.problem.run.predict(inputs, "certifying")).labels
            check.learn(labels == self.problem.initial.label)


def choose_examples(
    hits: Bools, distance: Callable[[Ints], Floats], count: int = 12
) -> tuple[list[int], list[int]]:
    """The nearest flips and the furthest holds, among the first samples of each."""
    flips, holds = np.flatnonzero(~hits)[:_COMPARED], np.flatnonzero(hits)[: _COMPARED // 3]
    distances = distance(np.append(flips, holds))
    # Equal distances are most often the same sample drawn twice, which is shown once.
    nearest = np.unique(distances[: len(flips)], return_index=True)[1]
    furthest = np.unique(-distances[len(flips) :], return_index=True)[1]
    return flips[nearest[:count]].tolist(), holds[furthest[:count]].tolist()
