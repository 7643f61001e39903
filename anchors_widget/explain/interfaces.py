"""The engine's interfaces: what a sampler is given and returns, and what a `Modality` provides."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Protocol, TypeAlias, TypeVar

import numpy as np

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget.explain.rule_checks import Check, RuleChecks
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.run import ModelCache, Run
from anchors_widget.model.scores import DecisionScores
from anchors_widget.results.display_data import PLAIN, Examples, Scene, Wording
from anchors_widget.results.evidence import Accuracy, Evidence, Notice, SamplerName, Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace, SourceRows
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Neighbour
from anchors_widget.search.perturbed import SearchResult
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import Candidate, LabelledSamples
from anchors_widget.search.surrogate import InitialFit

# Each purpose has its own stream of random numbers.
INITIAL, SEARCH, MEASURE, REASONS, COUNTERFACTUALS, RECHECK, EXAMPLES = range(7)

_COMPARED = 200  # samples among which examples are chosen

Space = TypeVar("Space", bound=PerturbationSpace)


def stream(random_state: int, space: PerturbationSpace, *purpose: int) -> np.random.Generator:
    """Random numbers that depend only on the seed, the explained input and the purpose."""
    digest = int.from_bytes(hashlib.blake2b(space.key, digest_size=8).digest())
    return np.random.default_rng([random_state, digest, *purpose])


class Background(ABC):
    """Real inputs and the model's labels for them. Coverage and real precision are counted here."""

    size: int  # the number of inputs, all of which count toward coverage
    labels: Array  # for the inputs that were sent to the model, which may be fewer
    fingerprint: Predictions  # a few predictions that are repeated later, to notice a refit
    digest = ""  # a hash of the model's answers, by which a reader can tell two models apart

    @property
    def source_rows(self) -> SourceRows | None:
        """The labelled inputs as samples, if a sample can be a real input."""
        return None

    @abstractmethod
    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        """Which of the inputs `among` meet a predicate. With `labelled`, only those are meant."""

    def accuracy(self, rule: Rule, label: Any) -> Accuracy | None:
        """How often the model is right under a rule, or None if the true labels are unknown."""
        return None

    def tied(self, rule: Rule) -> Rule:
        """The rule as it is counted on these inputs, for example without regard to case."""
        return rule

    def meeting(self, rule: Rule, labelled: bool = False) -> list[Bools]:
        """Which inputs meet each prefix of a rule, from the empty rule to the whole one."""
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


@dataclass(frozen=True)
class InitialSample:
    """The first labelled samples around one input. They serve every threshold."""

    fingerprint: Predictions  # of the explained input, which comes first, and a few samples
    fit: InitialFit
    checks: RuleChecks
    decision_scores: DecisionScores | None  # how to read the model's scores, if they are used
    n_resent: int  # inputs that were sent twice, and count toward max_samples

    @property
    def label(self) -> Any:
        return self.fingerprint.labels[0]


@dataclass
class SearchState:
    """What the search has learnt about one input. Each grid threshold continues from a copy."""

    checks: RuleChecks
    proposer: Proposer | None = None
    counts: dict[Candidate, Count] = field(default_factory=dict)  # of the rules raced last
    steps: dict[Rule, Count] = field(default_factory=dict)  # precision by condition
    # The model's answers for texts and images, whose samples often repeat. Copies share them.
    labels: dict[bytes, Hashable] = field(default_factory=dict)
    decision_scores: dict[bytes, float] = field(default_factory=dict)
    has_conflicting_labels: bool = False  # whether one sample has had two labels
    n_real_rows: int | None = None  # that the observed sampler has split

    def copy(self) -> "SearchState":
        return replace(self, checks=self.checks.copy(), steps=dict(self.steps))


Space_co = TypeVar("Space_co", bound=PerturbationSpace, covariant=True)
Background_co = TypeVar("Background_co", bound=Background | None, covariant=True)


@dataclass(frozen=True)
class Problem(Generic[Space_co, Background_co]):
    """One input at one threshold, with everything that is needed to find or measure its rule."""

    run: Run
    space: Space_co
    background: Background_co
    counted: Background  # the source of real figures: the background, or held-out inputs
    initial: InitialSample
    state: SearchState
    plan: Plan
    budget: Budget
    random_state: int
    sampler: SamplerName

    @property
    def base_rate_is_real(self) -> bool:
        """Whether the precision of the empty rule can be counted on the background."""
        return self.space.samples_are_real and self.counted is self.background

    def labels_of(
        self, source_rows: SourceRows, stage: str, build: Callable[[SourceRows], Any] | None = None
    ) -> Task[Array]:
        """Send samples to the model. The caller has taken them from the budget."""
        inputs = Inputs(build or self.space.build, source_rows, self.space.largest_batch)
        return (yield from self.run.predict(inputs, stage)).labels

    def run_check(self, check: Check | None) -> Task[None]:
        if check:
            labels = yield from self.labels_of(check.source_rows, "certifying", check.build)
            check.learn(labels == self.initial.label)


AnyProblem: TypeAlias = Problem[PerturbationSpace, Background | None]


@dataclass(frozen=True)
class Measurement:
    """A final rule with its figures, and the labelled samples behind its precision."""

    rule: Rule
    steps: tuple[Step, ...]
    source_rows: SourceRows
    labels: Array
    notices: tuple[Notice, ...] = ()
    valid: Count | None = None  # the draws that the user's `valid` function accepted
    scores: Array | None = None  # that the labels were cut from
    fingerprint: Predictions | None = None  # a few of the samples, to notice a refit
    upper_bound: float = 1.0  # on the threshold at which other evidence lets it be certified


class Sampler(Protocol):
    """One of the three meanings of precision. It solves the `Problem` that it was built with."""

    def find(self, neighbour: Neighbour | None) -> Task[tuple[SearchResult, Measurement | None]]:
        """Search for a rule and measure it. With no measurement, the neighbour's rule stays."""

    def measure(self, rule: Rule) -> Task[Measurement]:
        """Measure a rule that the user wrote."""


def search_stream(problem: AnyProblem) -> np.random.Generator:
    """The random numbers of the search at one grid threshold."""
    threshold = round(problem.plan.threshold * 1e6)
    return stream(problem.random_state, problem.space, SEARCH, threshold)


def choose_examples(
    hits: Bools, distance: Callable[[Ints], Floats], count: int = 12
) -> tuple[list[int], list[int]]:
    """Positions of the flips nearest to the explained input, and of the holds furthest from it."""
    flips, holds = np.flatnonzero(~hits)[:_COMPARED], np.flatnonzero(hits)[: _COMPARED // 3]
    distances = distance(np.append(flips, holds))
    # Equal distances are most often the same sample drawn twice, which is shown once.
    nearest = np.unique(distances[: len(flips)], return_index=True)[1]
    furthest = np.unique(-distances[len(flips) :], return_index=True)[1]
    return flips[nearest[:count]].tolist(), holds[furthest[:count]].tolist()


RealInputs = TypeVar("RealInputs", bound=Background | None)


class Modality(ABC, Generic[Space, RealInputs]):
    """An explainer's data, and everything that depends on whether it is tables, texts or images."""

    noun: ClassVar[str]  # for one input
    effort: ClassVar[float] = 1.0  # scales every sample size
    costs_by_sample: ClassVar[bool] = False  # if so, sharing model calls saves no time
    real_inputs_veto: ClassVar[bool] = True  # whether real inputs that flip can refute a rule
    scores_examples = True  # whether examples are made up, and so need a model call of their own

    def __init__(self, options: Mapping[str, object]) -> None:
        self.options = options  # those that shape a result, and are listed in its settings
        self.backgrounds = ModelCache[RealInputs]()

    @abstractmethod
    def split(self, rows: Any) -> Sequence[Any]:
        """The single inputs in what the user passed, which may be one input or many."""

    def split_copy(self, rows: Any) -> Sequence[Any]:
        """As `split`, but later changes to `rows` do not affect the result."""
        return list(self.split(rows))

    def index_labels(self, inputs: Sequence[Any]) -> list[Any]:
        """The index label, or None, of each input from `split`, even of an unreadable one."""
        return [None] * len(inputs)

    @abstractmethod
    def space(self, row: Any) -> Space:
        """Check one input, and return the space of samples around it."""

    @abstractmethod
    def sampler(self, problem: Problem[Space, RealInputs]) -> Sampler: ...

    def background(self, run: Run, n_checked: int | None = None) -> Task[RealInputs]:
        """The real inputs with the model's current labels, or None if there are no real inputs."""
        if run.state not in self.backgrounds:
            self.backgrounds[run.state] = yield from self._label_background(run)
        elif (known := self.backgrounds[run.state]) is not None:
            run.queue_refit_check(known.fingerprint[:n_checked])
        return self.backgrounds[run.state]

    @abstractmethod
    def _label_background(self, run: Run) -> Task[RealInputs]: ...

    def label(self, data: Any, run: Run) -> Task[Background]:
        """Send other real inputs, such as held-out ones, to the model."""
        raise TypeError(f"This explainer has no real {self.noun}s to count, so it takes no data.")

    @abstractmethod
    def counted(self, space: Space, background: RealInputs) -> Background:
        """The inputs that coverage is a share of."""

    @abstractmethod
    def initial_fit(
        self, space: Space, background: RealInputs, samples: LabelledSamples, label: Any
    ) -> InitialFit:
        """The starting point of every search for one input."""

    @abstractmethod
    def suggest(
        self, space: Space, background: RealInputs | None, feature: Hashable, prediction: Any
    ) -> Predicate:
        """A first condition on a feature that the user wants to add to the rule."""

    def flip_rate_share(self, sampler: SamplerName, background: RealInputs) -> float:
        """The share of 1 - threshold that a rule may use. Under 1, it is a safety margin."""
        return 1.0

    def is_too_small(self, sampler: SamplerName) -> bool:
        """Whether there is too little data for any rule to be trusted on new inputs."""
        return False

    def wording_for(self, space: Space) -> Wording:
        """The display names that a result about one input stores."""
        return PLAIN

    def real_examples(
        self, space: Space, background: RealInputs, rule: Rule, label: Any
    ) -> Examples[Any]:
        """Real inputs that meet a rule. Only a live view shows them, and no result stores them."""
        return Examples()

    @abstractmethod
    def display_data(
        self, problem: Problem[Space, RealInputs], measured: Measurement, evidence: Evidence
    ) -> Task[tuple[Scene, list[Notice]]]:
        """The input and examples that a result shows, and the warnings for this kind of data."""


AnyModality: TypeAlias = Modality[Any, Any]
