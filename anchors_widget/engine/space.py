"""What the engine knows of a problem: features cut into cells, and samples of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from anchors_widget.rules.arrays import Bools, Floats, Ints
from anchors_widget.rules.evidence import Count


@dataclass(frozen=True)
class Axis:
    """One feature, cut into cells.

    The first `ordered` cells lie in order, and a condition takes a run of them. The others are
    labels, taken or left one by one.
    """

    mass: Floats  # each cell's share of unconstrained samples
    ordered: int = 0
    awkwardness: Floats | None = None  # of a cut above each ordered cell but the last; 0 is round
    pooled: int | None = None  # a cell of rare labels, which no list can name
    missing: int | None = None


class Condition(NamedTuple):
    axis: int
    packed: bytes  # hashable, unlike the array

    @classmethod
    def of(cls, axis: int, allowed: Bools) -> "Condition":
        return cls(axis, allowed.tobytes())

    @property
    def allowed(self) -> Bools:
        return np.frombuffer(self.packed, dtype=bool)


Candidate: TypeAlias = tuple[Condition, ...]  # sorted by axis during the search


@dataclass(frozen=True)
class Space:
    """The features as seen from the explained input. Cell arrays have one row for each axis."""

    axes: Sequence[Axis]
    own: Ints  # the explained input's cells
    slots: Sequence[tuple[int, ...]]  # axes that are replaced together
    offered: Bools  # whether an axis may enter a rule
    base: Ints  # unconstrained samples, in random order
    population: Ints  # the inputs that coverage is a share of, in random order
    population_hits: Bools | None = None  # which of them get the explained prediction
    doubtful: Bools | None = None  # those that get it, but lie nearest to the ones that do not

    @cached_property
    def slot_of(self) -> dict[int, int]:
        return {axis: slot for slot, axes in enumerate(self.slots) for axis in axes}

    def by_slot(self, candidate: Candidate) -> dict[int, Candidate]:
        parts: dict[int, Candidate] = {}
        for condition in candidate:
            slot = self.slot_of[condition.axis]
            parts[slot] = (*parts.get(slot, ()), condition)
        return parts


def cell_offsets(axes: Sequence[Axis]) -> Ints:
    """Where each axis starts in a vector that has one entry for every cell."""
    return np.cumsum([0, *(len(axis.mass) for axis in axes)])


@dataclass(frozen=True)
class Batch:
    """Labelled samples. Their cells are worked out only if the proposer asks."""

    hits: Bools
    cells: Callable[[], Ints]

    @property
    def count(self) -> Count:
        return Count(int(np.count_nonzero(self.hits)), len(self.hits))


class Trials(Protocol):
    """The engine's only way to the model."""

    def run(self, orders: Sequence[tuple[Candidate, int]], stage: str) -> list[Batch]:
        """Draw fresh samples under each rule and label them all in one model call."""

    def real(self, candidate: Candidate) -> Count:
        """Count the real inputs that meet a rule and get the explained prediction."""
