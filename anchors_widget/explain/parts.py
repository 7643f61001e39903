"""What texts and images share: their modality, their sampler and their examples."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from anchors_widget._utils.types import Bools, Floats, Ints, Task
from anchors_widget.explain.interfaces import (
    Background,
    Measurement,
    Modality,
    Problem,
    RealInputs,
    choose_examples,
)
from anchors_widget.explain.perturbed_sampler import PerturbedSampler, sample_keys, split_like
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.results.display_data import Example, Examples
from anchors_widget.rules.predicates import Predicate
from anchors_widget.sampling import KEPT, PartsSpace, SourceRows
from anchors_widget.search.budget import Plan
from anchors_widget.search.parts_proposer import PartsProposer
from anchors_widget.search.space import Candidate, LabelledSamples
from anchors_widget.search.stumps import what_flips_share
from anchors_widget.search.surrogate import InitialFit

_MIN_SCORE_CHANGE = 1e-3  # as a share of the decision score; less may be a rounding error


Parts = TypeVar("Parts", bound=PartsSpace)


class PartsSampler(PerturbedSampler):
    """The perturbed sampler for words and patches.

    If the model gives decision scores, they guide the search, since they say more than labels do.
    Every figure and every test still counts the model's labels.
    """

    def __init__(self, problem: Problem[PartsSpace, Background | None]) -> None:
        super().__init__(problem)
        self._fill, self._reader = problem.space.fill, problem.initial.decision_scores

    def new_proposer(self, plan: Plan) -> PartsProposer:
        return PartsProposer(self.problem.initial.fit, plan)

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        if self._reader is None:
            return (yield from super().sample(sizes))
        drawn = [self._draw(self._checks.rule_of(rule), size)[0] for rule, size in sizes.items()]
        scores = yield from self.decision_scores(source_rows := np.hstack(drawn), "racing")
        self._checks.remember(source_rows, scores > 0)
        return [
            LabelledSamples(own > 0, partial(self._space.bins, each), rule, own)
            for rule, each, own in zip(sizes, drawn, split_like(drawn, scores), strict=True)
        ]

    def start_test(self, candidate: Candidate, size: int) -> Task[LabelledSamples | None]:
        """First note which parts move the score. That takes fewer samples than finding a flip."""
        parts = [each.feature for each in candidate if not self.only_proven((each,))]
        if self._reader and parts and self.problem.budget.take(len(parts) + 1) > len(parts):
            kept = np.ones((self._space.n_parts, len(parts) + 1), dtype=bool)
            kept[parts, np.arange(len(parts))] = False
            samples = self._fill(kept, self._rng)
            *without, whole = yield from self.decision_scores(samples, "certifying")
            moves = np.abs(np.subtract(without, whole)) > _MIN_SCORE_CHANGE * abs(whole)
            self._checks.saw_used(np.compress(moves, parts).tolist())
        return (yield from super().start_test(candidate, size))

    def decision_scores(self, source_rows: SourceRows, stage: str) -> Task[Floats]:
        """How far each sample lies on the explained side of the decision boundary."""
        reader, known, keys = self._reader, self._state.decision_scores, sample_keys(source_rows)
        assert reader is not None
        if new := {key: position for position, key in enumerate(keys) if key not in known}:
            space = self._space
            inputs = Inputs(space.build, source_rows[:, [*new.values()]], space.largest_batch)
            outputs = yield from self.problem.run.outputs_for(reader, inputs, stage)
            known.update(zip(new, reader.beyond_cut(outputs, self._label).tolist(), strict=True))
        return np.array([known[key] for key in keys])

    def _labelled(self, candidate: Candidate, batch: Predictions) -> LabelledSamples:
        samples = super()._labelled(candidate, batch)
        if self._reader is None or self._reader.method:  # scores would need a call of their own
            return samples
        return replace(samples, decision_scores=self._reader.beyond_cut(batch.outputs, self._label))


class PartsModality(Modality[Parts, RealInputs]):
    effort = 0.25
    costs_by_sample = True
    # Another text that has the rule's words is no sample of this one, so it cannot refute the rule.
    real_inputs_veto = False

    def sampler(self, problem: Problem[Parts, RealInputs]) -> PartsSampler:
        return PartsSampler(problem)

    def counted(self, space: Parts, background: RealInputs) -> Background:
        return _RandomChanges(space) if background is None else background

    def initial_fit(
        self, space: Parts, background: RealInputs, samples: LabelledSamples, label: Any
    ) -> InitialFit:
        return InitialFit(space.search_space, samples, None)

    def suggest(
        self, space: Parts, background: RealInputs | None, feature: Hashable, prediction: Any
    ) -> Predicate:
        return space.keeping([space.index[feature]])[0]


class _RandomChanges(Background):
    """With no real inputs, coverage is the share of random samples that keep the rule's parts."""

    labels = np.empty(0, dtype=object)

    def __init__(self, space: PartsSpace) -> None:
        self._index, self._bins = space.index, space.search_space.base
        self.size = self._bins.shape[1]

    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        is_kept = self._bins[self._index[predicate.feature]] == KEPT
        return among if labelled else among & is_kept


def shown_samples(bins: Ints, hits: Bools, count: int) -> tuple[list[int], list[int]]:
    """Positions of the flips with the fewest changed parts, and of the holds with the most."""
    # The weights are irrational, so two distances are equal only if the same parts are changed.
    weights = 1 + 1e-6 * np.sqrt(np.arange(len(bins)) + np.pi)
    return choose_examples(hits, lambda chosen: weights @ (bins[:, chosen] != KEPT), count)


def part_examples(
    problem: Problem[PartsSpace, Background | None],
    measured: Measurement,
    flips: Sequence[Example[Any]],
    holds: Sequence[Example[Any]],
) -> Examples[Any]:
    """The chosen examples, with a phrase for what all the measured flips have in common."""
    space, flips, holds = problem.space, tuple(flips), tuple(holds)
    bins, hits = space.bins(measured.source_rows), measured.labels == problem.initial.label
    if not (found := what_flips_share(space.search_space.features, hits, lambda: bins)):
        return Examples(flips, holds)
    part = space.rule_of((found.condition,))
    fate = "kept" if found.condition.allowed[KEPT] else "changed"
    counted = f"({found.flips.hits:,} of {found.flips.total:,})"
    return Examples(flips, holds, f"mostly where {part} is {fate} {counted}")
