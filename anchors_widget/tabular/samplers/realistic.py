"""The realistic sampler: precision is about samples of the data's joint distribution."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import expit

from anchors_widget._utils.types import Bools, Floats, Recent, Task
from anchors_widget.explain.perturbed_sampler import PerturbedSampler
from anchors_widget.explain.sampler import Finding
from anchors_widget.model.predictions import Inputs
from anchors_widget.model.run import Run
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace, SourceRows
from anchors_widget.search.budget import Plan
from anchors_widget.search.certify import Neighbour
from anchors_widget.search.pool_proposer import PoolProposer, WeightedSamples
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import Candidate
from anchors_widget.search.surrogate import Surrogate
from anchors_widget.tabular.background import RealRows, TableBackground, Valid
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.samplers.joint import JointModel
from anchors_widget.tabular.samplers.perturbed import RowPerturber, ask_valid
from anchors_widget.tabular.warnings import Realism

_POOL_SAMPLES = 32_768  # labelled once for an explainer
_POOL_SHARE = 0.3  # of max_samples, where set-up did not label them
_POOL_HOLDS, _POOL_FLIPS = 5000, 5000  # kept for one label
# A flip is kept with this multiple of the chance that the surrogate gives it to hold.
_NEAR_FLIP_ODDS = 20
_FAR_FLIP_SHARE = 0.03

_MOST_CELLS, _PART = 4_000_000, 11_000
_SIZE_ALONE = 1024  # for a model that takes a call for each row


class RealisticSampler(PerturbedSampler):
    """It searches, tests and measures as the perturbed sampler does, on other samples."""

    def find(self, neighbour: Neighbour | None, warm_start: Any) -> Task[Finding]:
        problem, pool = self.problem, self.problem.background.pool
        if warm_start is None or warm_start.knowledge.proposer is None:
            # What set-up left unlabelled is charged even if an earlier run has labelled it, or the
            # result would depend on that.
            wanted = min(pool.size - pool.n_set_up, problem.budget.samples * _POOL_SHARE)
            self._pool_size = yield from pool.label(
                problem.run, pool.n_set_up + problem.budget.take(int(wanted))
            )
        return (yield from super().find(neighbour, warm_start))

    def _draw(self, rule: Rule, size: int) -> tuple[SourceRows, Count | None]:
        return realistic_samples(self.problem.space, self.problem.background, rule, size, self._rng)

    def new_proposer(self, plan: Plan) -> Proposer:
        problem, checks = self.problem, self._warm_start.checks
        source_rows, hits, weights = problem.background.pool.thinned(self._label, self._pool_size)
        pool = WeightedSamples(problem.space.bins(source_rows), hits, weights, self._pool_size)
        return PoolProposer(
            problem.initial.fit,
            plan,
            pool,
            partial(_chance, problem.background.pool.joint, checks.space),
        )


def realistic_samples(
    space: RowSpace, background: TableBackground, rule: Rule, size: int, rng: np.random.Generator
) -> tuple[SourceRows, Count | None]:
    _, draw = background.pool.joint.given(rule)
    return space.perturber.valid_draws(partial(draw, rng=rng), size)


def _chance(joint: JointModel, space: PerturbationSpace, candidate: Candidate) -> float:
    return joint.given(space.rule_of(candidate))[0]


class Pool:
    """It only proposes rules. They are tested on fresh samples."""

    def __init__(
        self,
        real: RealRows,
        realism: Realism,
        valid: Valid,
        prior: Callable[[Any], Surrogate | None],
        seed: int,
        is_expensive: bool,
    ) -> None:
        self._real, self._valid, self._prior, self._seed = real, valid, prior, seed
        self._realism = realism
        cells = _MOST_CELLS // len(real.dataset.table.names)
        self.size = min(_SIZE_ALONE if is_expensive else _POOL_SAMPLES, cells)
        self.n_set_up, self._labels = 0, real.labels[:0]
        self._thinned: Recent[tuple[Any, int], tuple[SourceRows, Bools, Floats]] = Recent(8)

    @cached_property
    def joint(self) -> JointModel:
        dataset = self._real.dataset
        return JointModel(dataset, self._realism, np.random.default_rng([self._seed, 0]))

    def label(self, run: Run, size: int) -> Task[int]:
        """Have the first samples labelled, each once. Returns how many there are."""
        source_rows = self._source_rows[:, :size]
        # In parts, so that a run which is cancelled soon ends, and keeps what it has labelled.
        while len(known := self._labels) < source_rows.shape[1]:
            inputs = Inputs(self._real.dataset.table.build, source_rows[:, len(known) :][:, :_PART])
            self._labels = np.append(known, (yield from run.predict(inputs, "setting up")).labels)
        return int(source_rows.shape[1])

    def thinned(self, label: Any, size: int) -> tuple[SourceRows, Bools, Floats]:
        """Those that can tell good rules for a label apart, and how many each stands for.

        A flip far from the label's region is only ever inside rules that are bad anyway.
        """
        if (label, size) not in self._thinned:
            dataset, source_rows = self._real.dataset, self._source_rows[:, :size]
            hits, near = self._labels[:size] == label, np.ones(size)
            if prior := self._prior(label):
                bins = np.array([c.bins(source_rows[c.positions[0]]) for c in dataset.columns])
                near = (_NEAR_FLIP_ODDS * expit(prior.log_odds(bins))).clip(_FAR_FLIP_SHARE, 1)
            chances = np.where(hits, min(1, _POOL_HOLDS / max(hits.sum(), 1)), near)
            chances[~hits] *= min(1, _POOL_FLIPS / max(chances[~hits].sum(), 1))
            kept = np.random.default_rng([self._seed, 2]).random(size) < chances
            return self._thinned.keep(
                (label, size), (source_rows[:, kept], hits[kept], 1 / chances[kept])
            )
        return self._thinned[label, size]

    @cached_property
    def _source_rows(self) -> SourceRows:
        dataset, rng = self._real.dataset, np.random.default_rng([self._seed, 1])
        perturber = RowPerturber(
            dataset, self._valid and partial(ask_valid, self._valid, dataset.table.build)
        )
        _, draw = self.joint.given(Rule())
        return perturber.valid_draws(lambda size: draw(size, rng), self.size, patience=4)[0]
