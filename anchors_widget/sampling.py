"""The perturbation space of one input: how to sample around it, and what a rule means there."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget._utils.validation import brief
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search.parts_proposer import readable_parts
from anchors_widget.search.space import BinCondition, Candidate, FeatureBins, SearchSpace

# A batch of samples: one row for each part of the input and one column for each sample. An entry
# says where that part's content comes from, such as a row of the data. Only `build` turns these
# indices into real tables, texts or images, which is how dtypes survive.
SourceRows: TypeAlias = Ints
INSTANCE = -1  # the explained input's own content
SOURCE_ROW_TYPE = np.int32  # a wide table's samples are millions of cells, and are copied often

KEPT = 1  # a part's two bins are changed and kept
_BINS = FeatureBins(np.array([0.5, 0.5]))  # a free part is kept half the time, as in the paper
_BASE_SAMPLES = 2048


# Draws independent samples under a rule. It also counts the valid draws, if validity is checked.
Sampler: TypeAlias = Callable[[Rule, int, np.random.Generator], tuple[SourceRows, Count | None]]
Amend: TypeAlias = Callable[[Predicate, Predicate], None]  # replaces a condition by a tighter one


class Check(NamedTuple):
    """Some samples to send to the model, and what to do with the answer."""

    source_rows: SourceRows
    learn: Callable[[Bools], None] = lambda hits: None  # is told which keep the prediction
    build: Callable[[SourceRows], Any] | None = None  # in place of the explained input's space's


class PerturbationSpace(ABC):
    """All the samples that can be made from one explained input, called the instance."""

    n_parts: int
    key: bytes  # seeds the input's random numbers, so it is the same in any process
    identity: Hashable  # equal only for the same input, so that its session can be reused
    # A table's samples are cheap, and under no condition they are simply real rows. Those of a
    # text or an image are expensive, and often repeat.
    is_table = False
    largest_batch = sys.maxsize  # the most samples that fit in memory at once

    def instance(self) -> SourceRows:
        return np.full((self.n_parts, 1), INSTANCE)

    @abstractmethod
    def initial_sample(self, size: int, rng: np.random.Generator) -> SourceRows:
        """Samples that keep the instance's content in some parts."""

    @abstractmethod
    def sample(
        self, rule: Rule, size: int, rng: np.random.Generator
    ) -> tuple[SourceRows, Count | None]:
        """The perturbed `Sampler`."""

    @abstractmethod
    def build(self, source_rows: SourceRows) -> Any:
        """The samples as the model takes them, in a new object that it may change."""

    @abstractmethod
    def bins(self, source_rows: SourceRows) -> Ints:
        """The samples as the search sees them."""

    @abstractmethod
    def rule_of(self, candidate: Candidate) -> Rule: ...

    @abstractmethod
    def check_rule(self, rule: Any, with_gaps: Collection[Hashable] = ()) -> Rule:
        """Check a user's rule against the instance. `with_gaps` are missing in the counted data."""

    @abstractmethod
    def meets(self, condition: BinCondition, source_rows: SourceRows) -> Bools: ...

    @abstractmethod
    def parts_of(self, feature: int) -> Ints:
        """The parts that change whenever a feature does."""

    @abstractmethod
    def is_restated_by(self, rule: Rule) -> bool:
        """Whether a long rule says little more than "this very input"."""

    def change_member(
        self, condition: BinCondition, source_rows: SourceRows, rng: np.random.Generator
    ) -> tuple[Ints, SourceRows, Floats] | None:
        """For a member of a feature group, move some samples to the condition's other side.

        Returns their positions, the changed samples, and how much a changed answer would prove,
        from 0 to 1. None if the feature has no group, or cannot be told from the rest of it.
        """
        return None

    def are_valid(self, source_rows: SourceRows) -> Bools:
        return np.ones(source_rows.shape[1], dtype=bool)

    def probe_bounds(
        self, rule: Rule, among: Rule, rng: np.random.Generator, amend: Amend
    ) -> Check | None:
        """Inputs that show whether a bound of the conditions `among` admits a value that flips."""
        return None

    def parse(self, feature: Hashable, text: str) -> Any:
        """The value of a feature that a user typed."""
        return text

    def value_of(self, feature: Hashable) -> Any:
        """The instance's value, for a feature that `with_changes` can replace."""
        raise NotImplementedError

    def with_changes(self, changes: Mapping[Hashable, Any]) -> Any:
        """The instance with some values replaced."""
        raise ValueError(f"changes apply to the rows of a table only; got {brief(dict(changes))}.")


def pin_pattern(parts: int, size: int, rng: np.random.Generator) -> Bools:
    """Which parts of each initial sample keep the instance's value. The share varies by sample."""
    return rng.random((parts, size)) < rng.uniform(0.15, 0.85, size)


class PartsSpace(PerturbationSpace):
    """An input made of words or patches, each of which is either kept or changed."""

    def __init__(self, names: Sequence[Hashable], key: bytes) -> None:
        self.names, self.n_parts = list(names), len(names)
        self.key = self.identity = key
        self.index = {name: position for position, name in enumerate(names)}
        # Fixed draws, on which rules are compared and, with no real inputs, coverage is counted.
        base = np.random.default_rng(0).integers(
            2, size=(len(names), _BASE_SAMPLES), dtype=np.uint8
        )
        self.search_space = SearchSpace(
            features=[_BINS] * len(names),
            instance=np.full(len(names), KEPT),
            groups=[(position,) for position in range(len(names))],
            offered=np.ones(len(names), dtype=bool),
            base=base,
            population=base,
        )

    @abstractmethod
    def fill(self, kept: Bools, rng: np.random.Generator) -> SourceRows:
        """Choose what replaces each part that is not kept."""

    @abstractmethod
    def keeping(self, positions: Sequence[int]) -> Rule: ...

    def initial_sample(self, size: int, rng: np.random.Generator) -> SourceRows:
        return self.fill(pin_pattern(self.n_parts, size, rng), rng)

    def sample(
        self, rule: Rule, size: int, rng: np.random.Generator
    ) -> tuple[SourceRows, Count | None]:
        kept = rng.integers(2, size=(self.n_parts, size), dtype=bool)
        kept[[self.index[feature] for feature in rule.features]] = True
        return self.fill(kept, rng), None

    def bins(self, source_rows: SourceRows) -> Ints:
        return np.equal(source_rows, INSTANCE).view(np.uint8)

    def meets(self, condition: BinCondition, source_rows: SourceRows) -> Bools:
        return condition.allowed[self.bins(source_rows[condition.feature])]

    def parts_of(self, feature: int) -> Ints:
        return np.array([feature])

    def is_restated_by(self, rule: Rule) -> bool:
        return len(rule) > readable_parts(self.n_parts)

    def rule_of(self, candidate: Candidate) -> Rule:
        return self.keeping([condition.feature for condition in candidate])

    def check_rule(self, rule: Any, with_gaps: Collection[Hashable] = ()) -> Rule:
        is_many = isinstance(rule, Sequence | set | np.ndarray) and not isinstance(rule, str)
        given = rule if is_many else [rule]
        names = [item.feature if isinstance(item, Predicate) else item for item in given]
        for name in names:
            if not isinstance(name, Hashable) or name not in self.index:
                raise ValueError(
                    f"rule must list parts of the input, {brief(self.names)}; got {brief(name)}."
                )
        return self.keeping([self.index[name] for name in dict.fromkeys(names)])
