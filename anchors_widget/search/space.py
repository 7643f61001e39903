"""What the search knows of a problem: features cut into bins, and labelled samples of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget.rules.count import Count


@dataclass(frozen=True)
class FeatureBins:
    """One feature, cut into bins.

    The first `ordered` bins lie in order, and a condition takes a run of them. The others are
    labels, taken or left one by one.
    """

    mass: Floats  # each bin's share of unconstrained samples
    ordered: int = 0
    roundness_penalty: Floats | None = None  # of each cut between ordered bins; 0 is round
    pooled: int | None = None  # the bin of all rare labels, which no condition can list
    missing: int | None = None


class BinCondition(NamedTuple):
    """A condition as the search sees it: a feature, and which of its bins are allowed."""

    feature: int
    packed: bytes  # hashable, unlike the array

    @classmethod
    def of(cls, feature: int, allowed: Bools) -> "BinCondition":
        return cls(feature, allowed.tobytes())

    @property
    def allowed(self) -> Bools:
        return np.frombuffer(self.packed, dtype=bool)


Candidate: TypeAlias = tuple[BinCondition, ...]  # sorted by feature during the search


@dataclass(frozen=True)
class SearchSpace:
    """The features as seen from the instance. Arrays of bins have one row for each feature."""

    features: Sequence[FeatureBins]
    instance: Ints  # the instance's bin on each feature
    groups: Sequence[tuple[int, ...]]  # features that are replaced together
    offered: Bools  # whether a feature may enter a rule
    base: Ints  # unconstrained samples, in random order
    population: Ints  # the inputs that coverage is a share of, in random order
    population_hits: Bools | None = None  # which of them get the explained prediction
    doubtful: Bools | None = None  # those that get it, but lie nearest to the ones that do not

    @cached_property
    def group_of(self) -> dict[int, int]:
        return {
            feature: group for group, features in enumerate(self.groups) for feature in features
        }

    def is_grouped(self, condition: BinCondition) -> bool:
        return len(self.groups[self.group_of[condition.feature]]) > 1

    def by_group(self, candidate: Candidate) -> dict[int, Candidate]:
        parts: dict[int, Candidate] = {}
        for condition in candidate:
            group = self.group_of[condition.feature]
            parts[group] = (*parts.get(group, ()), condition)
        return parts


def bin_offsets(features: Sequence[FeatureBins]) -> Ints:
    """Where each feature starts in a vector that has one entry for every bin."""
    return np.cumsum([0, *(len(feature.mass) for feature in features)])


@dataclass(frozen=True)
class LabelledSamples:
    """Whether each sample keeps the prediction. Bins are worked out only if the proposer asks."""

    hits: Bools
    bins: Callable[[], Ints]
    under: Candidate = ()  # the rule that they were drawn for
    decision_scores: Floats | None = None  # positive for a sample that keeps the prediction

    @property
    def count(self) -> Count:
        return Count(int(np.count_nonzero(self.hits)), len(self.hits))
