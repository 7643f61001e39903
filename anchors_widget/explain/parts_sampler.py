"""The perturbed sampler for words and patches, which steers by the model's scores if it has any."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from anchors_widget._utils.arrays import Floats
from anchors_widget._utils.tasks import Task
from anchors_widget.explain.perturbed_sampler import PerturbedSampler, sample_keys, split_like
from anchors_widget.model.batches import Inputs
from anchors_widget.sampling.perturbation_space import Donors
from anchors_widget.search import config
from anchors_widget.search.plan import Plan
from anchors_widget.search.proposer.parts_proposer import PartsProposer
from anchors_widget.search.space import Candidate, LabelledSamples


class PartsSampler(PerturbedSampler):
    """Scores only steer. Every figure and every test counts the model's labels."""

    def new_proposer(self, plan: Plan) -> PartsProposer:
        return PartsProposer(self.problem.initial.fit, plan)

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        if self.problem.initial.margins is None:
            return (yield from super().sample(sizes))
        checks = self._lessons.checks
        drawn = [self._draw(checks.rule_of(rule), size)[0] for rule, size in sizes.items()]
        margins = yield from self._margins(donors := np.hstack(drawn), "racing")
        checks.remember(donors, margins > 0)
        return [
            LabelledSamples(own > 0, partial(self._space.bins, each), rule, own)
            for rule, each, own in zip(sizes, drawn, split_like(drawn, margins), strict=True)
        ]

    def look(self, candidate: Candidate, size: int, is_first: bool) -> Task[LabelledSamples]:
        margins = self.problem.initial.margins
        if margins and is_first:
            yield from self._see_parts_used(candidate)
        samples = yield from super().look(candidate, size, is_first)
        if margins is None or margins.method:
            return samples
        outputs = self._looks[-1].predictions.outputs
        return replace(samples, margins=margins.beyond_cut(outputs, self._label))

    def _see_parts_used(self, candidate: Candidate) -> Task[None]:
        """A part that moves the score is not ignored, and that shows sooner than a flip does."""
        checks = self._lessons.checks
        parts = [each.feature for each in candidate if not checks.without_ignored((each,))]
        if not parts or self.problem.budget.take(len(parts) + 1) <= len(parts):
            return
        kept = np.ones((self._space.n_parts, len(parts) + 1), dtype=bool)
        kept[parts, np.arange(len(parts))] = False
        donors: Donors = self.problem.space.fill(kept, self._rng)
        *without, whole = yield from self._margins(donors, "certifying")
        moves = np.abs(np.subtract(without, whole)) > config.MIN_MARGIN_MOVE * abs(whole)
        checks.saw_used(np.compress(moves, parts).tolist())

    def _margins(self, donors: Donors, stage: str) -> Task[Floats]:
        margins, known = self.problem.initial.margins, self._lessons.margins
        keys = sample_keys(donors)
        assert margins is not None
        if new := {key: position for position, key in enumerate(keys) if key not in known}:
            asked = Inputs(self._space.build, donors[:, [*new.values()]], self._space.largest_batch)
            outputs = yield from self.problem.run.outputs_for(margins, asked, stage)
            known.update(zip(new, margins.beyond_cut(outputs, self._label).tolist(), strict=True))
        return np.array([known[key] for key in keys])
