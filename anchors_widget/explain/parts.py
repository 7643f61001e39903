"""Inputs made of parts, such as words or patches, each of which is either kept or changed."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget._utils.validation import brief
from anchors_widget.explain.case import INSTANCE, Case, Donors, Measurement, Target
from anchors_widget.explain.examples import choose_examples
from anchors_widget.records.scene import Example, Examples
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.space import pin_pattern
from anchors_widget.search.contrast import what_flips_share
from anchors_widget.search.space import Candidate, FeatureBins, SearchSpace

KEPT = 1  # a part's two cells are changed and kept
_AXIS = FeatureBins(np.array([0.5, 0.5]))  # a free part is kept half the time, as in the paper
_BASE_SAMPLES = 2048


class PartsCase(Case):
    samples_repeat = True

    def __init__(self, names: Sequence[Hashable], key: bytes) -> None:
        self.names, self.parts, self.key = list(names), len(names), key
        self.index = {name: position for position, name in enumerate(names)}
        # Fixed draws, on which rules are compared and, with no real inputs, coverage is counted.
        self._base = np.random.default_rng(0).integers(
            2, size=(self.parts, _BASE_SAMPLES), dtype=np.uint8
        )

    @abstractmethod
    def fill(self, kept: Bools, rng: np.random.Generator) -> Donors:
        """Choose what replaces each part that is not kept."""

    @abstractmethod
    def keeping(self, positions: Sequence[int]) -> Rule: ...

    @abstractmethod
    def example(self, picks: Ints) -> Any:
        """One sample, in the form that a result stores."""

    def survey(self, size: int, rng: np.random.Generator) -> Donors:
        return self.fill(pin_pattern(self.parts, size, rng), rng)

    def draw(self, rule: Rule, size: int, rng: np.random.Generator) -> tuple[Donors, Count | None]:
        kept = rng.integers(2, size=(self.parts, size), dtype=bool)
        kept[self.positions(rule)] = True
        return self.fill(kept, rng), None

    def cells(self, picks: Donors) -> Ints:
        return np.equal(picks, INSTANCE).view(np.uint8)

    def space(self, target: Target) -> SearchSpace:
        slots = [(position,) for position in range(self.parts)]
        own, offered = np.full(self.parts, KEPT), np.ones(self.parts, dtype=bool)
        return SearchSpace([_AXIS] * self.parts, own, slots, offered, self._base, self._base)

    def rule_of(self, candidate: Candidate) -> Rule:
        return self.keeping([condition.feature for condition in candidate])

    def adopt(self, rule: Any) -> Rule:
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
        return self.keeping([self.index[name] for name in dict.fromkeys(names)])

    def suggest(self, feature: Hashable, prediction: Any) -> Predicate:
        return self.keeping([self.index[feature]])[0]

    def coverage(self, rule: Rule) -> Sequence[Count]:
        meeting = np.minimum.accumulate(self._base[self.positions(rule)]).sum(axis=1)
        return [Count(hits, _BASE_SAMPLES) for hits in (_BASE_SAMPLES, *meeting.tolist())]

    def covered(self, rule: Rule) -> Bools:
        return np.asarray(self._base[self.positions(rule)].all(axis=0))

    def real(self, rule: Rule, target: Target) -> Sequence[Count]:
        return [Count()] * (len(rule) + 1)

    def positions(self, rule: Rule) -> list[int]:
        return [self.index[feature] for feature in rule.features]

    def examples(self, measured: Measurement, target: Target, count: int) -> Examples[Any]:
        cells, hits = self.cells(measured.picks), measured.labels == target.label
        # Irrational weights, so that only the very same parts changed give the same distance.
        weights = 1 + 1e-6 * np.sqrt(np.arange(self.parts) + np.pi)
        sides = choose_examples(hits, lambda chosen: weights @ (cells[:, chosen] != KEPT), count)
        flips, holds = (
            tuple(
                Example(self.example(measured.picks[:, i]), target.name_of(measured.labels[i]))
                for i in side
            )
            for side in sides
        )
        examples = Examples(flips, holds)
        if not (found := what_flips_share([_AXIS] * self.parts, hits, lambda: cells)):
            return examples
        fate = "kept" if found.condition.allowed[KEPT] else "changed"
        counted = f"({found.flips.hits:,} of {found.flips.total:,})"
        return replace(
            examples,
            flips_share=f"mostly where {self.keeping([found.condition.feature])} is {fate} {counted}",
        )
