"""The perturbation space of one input: how to sample around it, and what a rule means there."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget._utils.validation import brief
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search.space import BinCondition, Candidate

# A batch of samples: one row for each part of the input and one column for each sample. An entry
# says where that part's content comes from, such as a row of the data. Only `build` turns donor
# indices into real tables, texts or images, which is how dtypes survive.
Donors: TypeAlias = Ints
INSTANCE = -1  # the explained input's own content
DONOR_TYPE = np.int32  # a wide table's samples are millions of cells, and are copied often


class Probe(NamedTuple):
    """A few inputs whose labels may show that some conditions need amending."""

    donors: Donors
    build: Callable[[Donors], Any]  # it knows values that the space's own does not
    amendments: Callable[[Bools], dict[Predicate, Predicate]]  # given which keep the prediction


class PerturbationSpace(ABC):
    n_parts: int
    key: bytes  # seeds the input's random numbers, so it is the same in any process
    identity: Hashable  # equal only where two spaces can stand for each other
    samples_are_real = False  # whether a sample under no condition is simply a real input
    samples_repeat = False  # whether equal samples are common enough to remember their labels
    largest_batch = sys.maxsize  # that memory allows

    def instance(self) -> Donors:
        return np.full((self.n_parts, 1), INSTANCE)

    @abstractmethod
    def initial_sample(self, size: int, rng: np.random.Generator) -> Donors:
        """Samples that keep the instance's content in some parts."""

    @abstractmethod
    def sample(
        self, rule: Rule, size: int, rng: np.random.Generator
    ) -> tuple[Donors, Count | None]:
        """Independent samples under a rule, and the share of draws that were valid."""

    @abstractmethod
    def build(self, donors: Donors) -> Any:
        """The samples as the model takes them, in a new object that it may change."""

    @abstractmethod
    def bins(self, donors: Donors) -> Ints:
        """The samples as the search sees them."""

    @abstractmethod
    def rule_of(self, candidate: Candidate) -> Rule: ...

    @abstractmethod
    def check_rule(self, rule: Any, counted: Any = None) -> Rule:
        """Check a user's rule against the instance, and tie it to the data that counts it."""

    @abstractmethod
    def meets(self, condition: BinCondition, donors: Donors) -> Bools: ...

    @abstractmethod
    def parts_of(self, feature: int) -> Ints:
        """The parts that change whenever a feature does."""

    @abstractmethod
    def is_restated_by(self, rule: Rule) -> bool:
        """Whether a long rule says little more than "this very input"."""

    def are_valid(self, donors: Donors) -> Bools:
        return np.ones(donors.shape[1], dtype=bool)

    def probe_bounds(self, rule: Rule, among: Rule, rng: np.random.Generator) -> Probe | None:
        """Inputs that show whether a bound `among` a rule's lets in a value that flips."""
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
    """Which parts of each initial sample keep the instance's value: in some few, in some most."""
    return rng.random((parts, size)) < rng.uniform(0.15, 0.85, size)
