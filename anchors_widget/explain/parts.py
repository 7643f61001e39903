"""What texts and images share: their modality, their sampler and their examples."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from anchors_widget._utils.types import Bools, Floats, Ints, Task
from anchors_widget.explain.modality import Modality
from anchors_widget.explain.perturbed_sampler import PerturbedSampler, sample_keys, split_like
from anchors_widget.explain.sampler import (
    Background,
    Measurement,
    Problem,
    Sampler,
    choose_examples,
)
from anchors_widget.model.predictions import Inputs
from anchors_widget.results.display_data import Example, Examples
from anchors_widget.results.evidence import SamplerName
from anchors_widget.rules.predicates import Predicate
from anchors_widget.sampling import KEPT, PartsSpace, SourceRows
from anchors_widget.search.budget import Plan
from anchors_widget.search.parts_proposer import PartsProposer
from anchors_widget.search.space import Candidate, LabelledSamples
from anchors_widget.search.stumps import what_flips_share
from anchors_widget.search.surrogate import InitialFit

_MIN_MARGIN_MOVE = 1e-3  # of the margin; less may be rounding


class PartsSampler(PerturbedSampler):
    """Scores only steer. Every figure and every test counts the model's labels."""

    def new_proposer(self, plan: Plan) -> PartsProposer:
        return PartsProposer(self.problem.initial.fit, plan)

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        if self.problem.initial.decision_scores is None:
            return (yield from super().sample(sizes))
        checks = self._warm_start.checks
        drawn = [self._draw(checks.rule_of(rule), size)[0] for rule, size in sizes.items()]
        decision_scores = yield from self._decision_scores(
            source_rows := np.hstack(drawn), "racing"
        )
        checks.remember(source_rows, decision_scores > 0)
        return [
            LabelledSamples(own > 0, partial(self._space.bins, each), rule, own)
            for rule, each, own in zip(
                sizes, drawn, split_like(drawn, decision_scores), strict=True
            )
        ]

    def look(self, candidate: Candidate, size: int, is_first: bool) -> Task[LabelledSamples]:
        decision_scores = self.problem.initial.decision_scores
        if decision_scores and is_first:
            yield from self._see_parts_used(candidate)
        samples = yield from super().look(candidate, size, is_first)
        if decision_scores is None or decision_scores.method:
            return samples
        outputs = self._looks[-1].predictions.outputs
        return replace(samples, decision_scores=decision_scores.beyond_cut(outputs, self._label))

    def _see_parts_used(self, candidate: Candidate) -> Task[None]:
        """A part that moves the score is not ignored, and that shows sooner than a flip does."""
        checks = self._warm_start.checks
        parts = [each.feature for each in candidate if not checks.without_ignored((each,))]
        if not parts or self.problem.budget.take(len(parts) + 1) <= len(parts):
            return
        kept = np.ones((self._space.n_parts, len(parts) + 1), dtype=bool)
        kept[parts, np.arange(len(parts))] = False
        source_rows: SourceRows = self.problem.space.fill(kept, self._rng)
        *without, whole = yield from self._decision_scores(source_rows, "certifying")
        moves = np.abs(np.subtract(without, whole)) > _MIN_MARGIN_MOVE * abs(whole)
        checks.saw_used(np.compress(moves, parts).tolist())

    def _decision_scores(self, source_rows: SourceRows, stage: str) -> Task[Floats]:
        decision_scores, known = (
            self.problem.initial.decision_scores,
            self._warm_start.decision_scores,
        )
        keys = sample_keys(source_rows)
        assert decision_scores is not None
        if new := {key: position for position, key in enumerate(keys) if key not in known}:
            asked = Inputs(
                self._space.build, source_rows[:, [*new.values()]], self._space.largest_batch
            )
            outputs = yield from self.problem.run.outputs_for(decision_scores, asked, stage)
            known.update(
                zip(new, decision_scores.beyond_cut(outputs, self._label).tolist(), strict=True)
            )
        return np.array([known[key] for key in keys])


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
    bins, hits = space.bins(measured.source_rows), measured.labels == problem.initial.label
    if not (found := what_flips_share(space.search_space.features, hits, lambda: bins)):
        return Examples(flips, holds)
    part, fate = (
        space.rule_of((found.condition,)),
        ("changed", "kept")[found.condition.allowed.tolist()[KEPT]],
    )
    counted = f"({found.flips.hits:,} of {found.flips.total:,})"
    return Examples(flips, holds, f"mostly where {part} is {fate} {counted}")
