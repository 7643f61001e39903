"""The types that the stages of one explanation pass to each other.

A `Problem` is the input to a search, and a `Measurement` is its result. Between the grid thresholds
of a sweep, a `GridResult` carries the last rule and a `SearchState` carries what has been learnt.
"""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.run import Run
from anchors_widget.model.scores import DecisionScores
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.evidence import Accuracy, Notice, SamplerName, Step, StopReason
from anchors_widget.results.reasons import ModelScore
from anchors_widget.rules.count import Count, count_true
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import Check, PerturbationSpace, Sampler, SourceRows
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Certificate
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import Candidate
from anchors_widget.search.surrogate import InitialFit

# Each purpose has its own stream of random numbers.
INITIAL, SEARCH, MEASURE, REASONS, COUNTERFACTUALS, RECHECK, EXAMPLES = range(7)

# The stages of a search, as the progress line names them.
SAMPLING, COMPARING, TESTING = "sampling around the input", "comparing rules", "testing the rule"

_MIN_BROADENING = 1.03  # a new rule must cover this much more to replace the previous one
_COMPARED = 200  # samples among which examples are chosen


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
    score_reader: DecisionScores | None = None  # a table finds it at set-up, a text for each input
    is_guided_by_scores = True  # whether the search should use decision scores, if there are any
    features_with_gaps: Collection[Hashable] = ()  # those that have missing values

    @abstractmethod
    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        """Which of the inputs `among` meet a predicate. With `labelled`, only those are meant."""

    def accuracy(self, rule: Rule, label: Any) -> Accuracy | None:
        """How often the model is right under a rule, or None if the true labels are unknown."""
        return None

    def as_counted(self, rule: Rule) -> Rule:
        """The rule as it is counted on these inputs, for example without regard to case."""
        return rule

    def meeting(self, rule: Rule, labelled: bool = False) -> list[Bools]:
        """Which inputs meet each prefix of a rule, from the empty rule to the whole one."""
        meets = [np.ones(len(self.labels) if labelled else self.size, dtype=bool)]
        for predicate in rule:
            meets.append(self.narrow(meets[-1], predicate, labelled))
        return meets

    def coverage(self, rule: Rule) -> list[Count]:
        return list(map(count_true, self.meeting(rule)))

    def precision(self, rule: Rule, label: Any) -> list[Count]:
        hits = self.labels == label
        return [count_true(hits[meets]) for meets in self.meeting(rule, labelled=True)]


# The kinds of space and of background that an explainer has. Their defaults let other layers write
# a plain `Explainer` or `Session`. The standard library supports defaults only from Python 3.13.
if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Space = TypeVar("Space", bound=PerturbationSpace, default=PerturbationSpace, covariant=True)
    Real = TypeVar("Real", bound=Background | None, default=Background | None, covariant=True)
else:
    from typing import TypeVar

    Space, Real = TypeVar("Space"), TypeVar("Real")


@dataclass(frozen=True)
class InitialSample:
    """The first labelled samples around one input. They serve every threshold."""

    fingerprint: Predictions  # of the explained input, which comes first, and a few samples
    fit: InitialFit
    checks: RuleChecks
    decision_scores: DecisionScores | None  # how to read the model's scores, if they are used
    model_score: ModelScore | None  # of the explained input, for display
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
    labels: dict[bytes, Any] = field(default_factory=dict)
    decision_scores: dict[bytes, Any] = field(default_factory=dict)
    n_real_rows: int | None = None  # that the observed search has split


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
    # The rest is set only if a search found the rule.
    candidate: Candidate = ()
    reason: StopReason = "evaluated"
    certificate: Certificate | None = None  # its bound need not reach the threshold
    upper_bound: float = 1.0  # on the threshold at which other evidence lets it be certified


@dataclass(frozen=True)
class GridResult:
    """The outcome of the search at one grid threshold."""

    threshold: float
    reason: StopReason  # why no rule is certified at `threshold`, if none is
    state: SearchState
    samples_left: float
    draft: Anchor  # complete except for the parts that depend on the requested threshold
    certified_threshold: float  # the highest at which its rule is certified
    candidate: Candidate
    fingerprint: Predictions | None

    def holds_at(self, threshold: float) -> bool:
        return self.certified_threshold >= threshold


@dataclass
class Problem(Generic[Space, Real]):
    """One explained input, with everything that is needed to find or measure its rule."""

    run: Run
    space: Space
    background: Real
    plan: Plan
    random_state: int
    sampler: SamplerName
    draw: Sampler  # the function that the name `sampler` stands for
    # The session sets these once the initial sample is labelled.
    initial: InitialSample = field(init=False)
    counted: Background = field(init=False)  # for real figures: the background, or held-out inputs
    state: SearchState = field(init=False)
    budget: Budget = field(init=False)
    rng: np.random.Generator = field(init=False)
    before: GridResult | None = None  # the result at the previous grid threshold of the sweep

    def move_to(self, threshold: float, before: GridResult | None) -> None:
        """Prepare to search at a grid threshold, with the state and the samples that are left."""
        share = config.GRID_ALPHA_SHARES[threshold]
        self.plan, self.before = replace(self.plan, threshold=threshold, alpha_share=share), before
        self.rng = stream(self.random_state, self.space, SEARCH, round(threshold * 1e6))
        if before:
            state, left = before.state, before.samples_left
            self.state = replace(state, checks=copy.copy(state.checks), steps=dict(state.steps))
            self.budget = replace(self.budget, samples=left, stopped_by=None)
            if self.plan.max_samples:
                self.plan = replace(self.plan, max_samples=max(int(left), 1))

    @property
    def is_broadening(self) -> bool:
        """Whether the previous grid threshold was higher than this one."""
        return self.before is not None and self.before.threshold > self.plan.threshold

    @property
    def has_fallback(self) -> bool:
        """Whether the previous grid threshold's rule is certified at this one too."""
        return self.before is not None and self.before.holds_at(self.plan.threshold)

    def admits(self, candidate: Candidate) -> bool:
        """Whether a rule may follow the previous one. Coverage must not rise with the threshold."""
        if self.before is None:
            return True
        covered = self.counted.coverage(self.state.checks.rule_of(candidate))[-1].hits
        previous = self.before.draft.evidence.coverage.hits
        if not self.is_broadening:
            return covered <= previous
        is_shorter = len(candidate) < len(self.before.candidate)
        is_better = covered > previous * _MIN_BROADENING or is_shorter or not self.has_fallback
        return covered >= previous and is_better

    def real_precision(self, candidate: Candidate) -> Count:
        return self.counted.precision(self.state.checks.rule_of(candidate), self.initial.label)[-1]

    @property
    def base_rate_is_real(self) -> bool:
        """Whether the precision of the empty rule can be counted on the background."""
        return self.space.is_table and self.counted is self.background

    def inputs(self, source_rows: SourceRows, build: Callable[[Ints], Any] | None = None) -> Inputs:
        return Inputs(build or self.space.build, source_rows, self.space.largest_batch)

    def predict(self, checks: Sequence[Check], stage: str) -> Task[Predictions]:
        """Send several sets of samples in one call. The caller has taken them from the budget."""
        source_rows = np.hstack([check.source_rows for check in checks])
        said = yield from self.run.predict(self.inputs(source_rows, checks[0].build), stage)
        if not self.space.is_table:
            self.state.labels.update(zip(_keys(source_rows), said.labels, strict=True))
        self._teach(checks, said.labels)
        return said

    def run_checks(self, checks: Sequence[Check], stage: str) -> Task[Bools]:
        """Return which of the samples keep the prediction. A text or image is sent only once."""
        if not any(check.source_rows.size for check in checks):
            return self._teach(checks, np.empty(0, dtype=object))
        if self.space.is_table or self.initial.fingerprint.noise is not None:
            return np.asarray((yield from self.predict(checks, stage)).labels == self.initial.label)
        source_rows, known = np.hstack([check.source_rows for check in checks]), self.state.labels
        keys = _keys(source_rows)
        if new := {key: position for position, key in enumerate(keys) if key not in known}:
            yield from self.predict([Check(source_rows[:, [*new.values()]])], stage)
        return self._teach(checks, np.fromiter(map(known.get, keys), dtype=object))

    def decision_scores(self, source_rows: SourceRows, stage: str) -> Task[Floats]:
        """How far each sample lies on the explained side of the decision boundary."""
        reader, known = self.initial.decision_scores, self.state.decision_scores
        assert reader is not None
        keys = _keys(source_rows)
        if new := {key: position for position, key in enumerate(keys) if key not in known}:
            inputs = self.inputs(source_rows[:, [*new.values()]])
            outputs = yield from self.run.outputs_for(reader, inputs, stage)
            known.update(zip(new, reader.beyond_cut(outputs, self.initial.label), strict=True))
        return np.array([known[key] for key in keys])

    def _teach(self, checks: Sequence[Check], labels: Array) -> Bools:
        hits: Bools = labels == self.initial.label
        drawn = [check.source_rows for check in checks]
        for check, own in zip(checks, split_like(drawn, hits), strict=True):
            check.learn(own)
        return hits


def _keys(source_rows: SourceRows) -> list[bytes]:
    """A hash of each sample."""
    return [hashlib.blake2b(sample.tobytes(), digest_size=16).digest() for sample in source_rows.T]


def split_like(drawn: Sequence[SourceRows], joined: Array) -> list[Array]:
    """Cut an array about several joined sets of samples into one piece for each set."""
    ends = accumulate((source_rows.shape[1] for source_rows in drawn), initial=0)
    return [joined[..., start:end] for start, end in pairwise(ends)]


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
