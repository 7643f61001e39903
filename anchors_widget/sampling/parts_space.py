"""Inputs made of parts, such as words or patches, each of which is either kept or changed."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget._utils.validation import brief
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import (
    INSTANCE,
    Donors,
    PerturbationSpace,
    pin_pattern,
)
from anchors_widget.search.proposer.parts_proposer import readable_parts
from anchors_widget.search.space import BinCondition, Candidate, FeatureBins, SearchSpace

KEPT = 1  # a part's two bins are changed and kept
_BINS = FeatureBins(np.array([0.5, 0.5]))  # a free part is kept half the time, as in the paper
_BASE_SAMPLES = 2048


class PartsSpace(PerturbationSpace):
    samples_repeat = True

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
    def fill(self, kept: Bools, rng: np.random.Generator) -> Donors:
        """Choose what replaces each part that is not kept."""

    @abstractmethod
    def keeping(self, positions: Sequence[int]) -> Rule: ...

    def initial_sample(self, size: int, rng: np.random.Generator) -> Donors:
        return self.fill(pin_pattern(self.n_parts, size, rng), rng)

    def sample(
        self, rule: Rule, size: int, rng: np.random.Generator
    ) -> tuple[Donors, Count | None]:
        kept = rng.integers(2, size=(self.n_parts, size), dtype=bool)
        kept[[self.index[feature] for feature in rule.features]] = True
        return self.fill(kept, rng), None

    def bins(self, donors: Donors) -> Ints:
        return np.equal(donors, INSTANCE).view(np.uint8)

    def meets(self, condition: BinCondition, donors: Donors) -> Bools:
        return condition.allowed[self.bins(donors[condition.feature])]

    def parts_of(self, feature: int) -> Ints:
        return np.array([feature])

    def is_restated_by(self, rule: Rule) -> bool:
        return len(rule) > readable_parts(self.n_parts)

    def rule_of(self, candidate: Candidate) -> Rule:
        return self.keeping([condition.feature for condition in candidate])

    def check_rule(self, rule: Any, counted: Any = None) -> Rule:
        given = (
            rule
            if isinstance(rule, Sequence | set | np.ndarray) and not isinstance(rule, str)
            else [rule]
        )
        names = [item.feature if isinstance(item, Predicate) else item for item in given]
        for name in names:
            if not isinstance(name, Hashable) or name not in self.index:
                raise ValueError(
                    f"rule must list parts of the input, {brief(self.names)}; got {brief(name)}."
                )
        kept = self.keeping([self.index[name] for name in dict.fromkeys(names)])
        return counted.tied(kept) if counted else kept
