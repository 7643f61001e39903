"""The realistic sampler: precision is about samples of the data's joint distribution."""

from functools import partial

import numpy as np

from anchors_widget._utils.types import Task
from anchors_widget.explain.interfaces import Measurement
from anchors_widget.explain.perturbed_sampler import PerturbedSampler
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace, SourceRows
from anchors_widget.search.budget import Plan
from anchors_widget.search.certify import Neighbour
from anchors_widget.search.perturbed import SearchResult
from anchors_widget.search.pool_proposer import PoolProposer, WeightedSamples
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import Candidate
from anchors_widget.tabular.background import TableBackground, TableProblem
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.samplers.joint import JointModel

_POOL_SHARE = 0.3  # of max_samples, where set-up did not label them


class RealisticSampler(PerturbedSampler):
    """It searches, tests and measures as the perturbed sampler does, on other samples."""

    def __init__(self, problem: TableProblem) -> None:
        super().__init__(problem)
        self._row_space, self._background = problem.space, problem.background

    def find(self, neighbour: Neighbour | None) -> Task[tuple[SearchResult, Measurement | None]]:
        budget, pool = self.problem.budget, self._background.pool
        if self._state.proposer is None:
            # Samples that set-up left unlabelled are charged even if an earlier call has labelled
            # them, so that the result does not depend on earlier calls.
            wanted = int(min(pool.size - pool.n_set_up, budget.samples * _POOL_SHARE))
            size = pool.n_set_up + budget.take(wanted)
            self._pool_size = yield from pool.label(self.problem.run, size)
        return (yield from super().find(neighbour))

    def new_proposer(self, plan: Plan) -> Proposer:
        pool, space = self._background.pool, self._space
        source_rows, hits, weights = pool.thinned(self._label, self._pool_size)
        samples = WeightedSamples(space.bins(source_rows), hits, weights, self._pool_size)
        chance = partial(_chance, pool.joint, space)
        return PoolProposer(self.problem.initial.fit, plan, samples, chance)

    def _draw(self, rule: Rule, size: int) -> tuple[SourceRows, Count | None]:
        return realistic_samples(self._row_space, self._background, rule, size, self._rng)


def realistic_samples(
    space: RowSpace, background: TableBackground, rule: Rule, size: int, rng: np.random.Generator
) -> tuple[SourceRows, Count | None]:
    _, draw = background.pool.joint.given(rule)
    return space.perturber.valid_draws(lambda n: draw(n, rng), size)


def _chance(joint: JointModel, space: PerturbationSpace, candidate: Candidate) -> float:
    return joint.given(space.rule_of(candidate))[0]
