"""What texts and images share."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget.explain.background import Background
from anchors_widget.explain.examples import choose_examples
from anchors_widget.explain.modality import Modality
from anchors_widget.explain.parts_sampler import PartsSampler
from anchors_widget.explain.sampler import Measurement, Problem, Sampler
from anchors_widget.records.evidence import SamplerName
from anchors_widget.records.scene import Example, Examples
from anchors_widget.rules.predicates import Predicate
from anchors_widget.sampling.parts_space import KEPT, PartsSpace
from anchors_widget.search.contrast import what_flips_share
from anchors_widget.search.proposer.initial_fit import InitialFit
from anchors_widget.search.space import LabelledSamples


class PartsModality(Modality):
    effort = 0.25
    samplers: ClassVar[Mapping[SamplerName, type[Sampler]]] = {"perturbed": PartsSampler}
    costs_by_sample = True
    # Another text that has the rule's words is no sample of this one, so it cannot refute the rule.
    real_inputs_veto = False

    def counted(self, space: PartsSpace, background: Background | None) -> Background:
        return background or _RandomChanges(space)

    def initial_fit(
        self, space: PartsSpace, background: Any, samples: LabelledSamples, label: Any
    ) -> InitialFit:
        return InitialFit(space.search_space, samples, None)

    def suggest(
        self, space: PartsSpace, background: Any, feature: Hashable, prediction: Any
    ) -> Predicate:
        return space.keeping([space.index[feature]])[0]


class _RandomChanges(Background):
    """With no real inputs, coverage is a share of the changes that leave the rule's parts."""

    labels = np.empty(0, dtype=object)

    def __init__(self, space: PartsSpace) -> None:
        self._index, self._bins = space.index, space.search_space.base
        self.size = self._bins.shape[1]

    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        is_kept = self._bins[self._index[predicate.feature]] == KEPT
        return among if labelled else among & is_kept


def shown_samples(bins: Ints, hits: Bools, count: int) -> tuple[list[int], list[int]]:
    # Irrational weights, so that only the very same parts changed give the same distance.
    weights = 1 + 1e-6 * np.sqrt(np.arange(len(bins)) + np.pi)
    return choose_examples(hits, lambda chosen: weights @ (bins[:, chosen] != KEPT), count)


def part_examples(
    problem: Problem,
    measured: Measurement,
    flips: Sequence[Example[Any]],
    holds: Sequence[Example[Any]],
) -> Examples[Any]:
    """Some examples, with what the flips among all the measured samples have in common."""
    space, flips, holds = problem.space, tuple(flips), tuple(holds)
    bins, hits = space.bins(measured.donors), measured.labels == problem.initial.label
    if not (found := what_flips_share(space.search_space.features, hits, lambda: bins)):
        return Examples(flips, holds)
    part, fate = (
        space.rule_of((found.condition,)),
        ("changed", "kept")[found.condition.allowed.tolist()[KEPT]],
    )
    counted = f"({found.flips.hits:,} of {found.flips.total:,})"
    return Examples(flips, holds, f"mostly where {part} is {fate} {counted}")
