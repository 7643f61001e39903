"""The realistic sampler: precision is about samples of the data's joint distribution."""

from functools import partial
from typing import Any

import numpy as np

from anchors_widget._utils.tasks import Task
from anchors_widget.explain.perturbed_sampler import PerturbedSampler
from anchors_widget.explain.sampler import Finding
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import Donors, PerturbationSpace
from anchors_widget.search import config
from anchors_widget.search.plan import Plan
from anchors_widget.search.proposer.pool_proposer import PoolProposer, WeightedSamples
from anchors_widget.search.proposer.proposer import Proposer
from anchors_widget.search.space import Candidate
from anchors_widget.search.stops import Neighbour
from anchors_widget.tabular.joint import JointModel
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.table_background import TableBackground


class RealisticSampler(PerturbedSampler):
    """It searches, tests and measures as the perturbed sampler does, on other samples."""

    def find(self, neighbour: Neighbour | None, lessons: Any) -> Task[Finding]:
        problem, pool = self.problem, self.problem.background.pool
        if lessons is None or lessons.knowledge.proposer is None:
            # What set-up left unlabelled is charged even if an earlier run has labelled it, or the
            # result would depend on that.
            wanted = min(pool.size - pool.n_set_up, problem.budget.samples * config.POOL_SHARE)
            self._pool_size = yield from pool.label(
                problem.run, pool.n_set_up + problem.budget.take(int(wanted))
            )
        return (yield from super().find(neighbour, lessons))

    def _draw(self, rule: Rule, size: int) -> tuple[Donors, Count | None]:
        return realistic_samples(self.problem.space, self.problem.background, rule, size, self._rng)

    def new_proposer(self, plan: Plan) -> Proposer:
        problem, checks = self.problem, self._lessons.checks
        donors, hits, weights = problem.background.pool.thinned(self._label, self._pool_size)
        pool = WeightedSamples(problem.space.bins(donors), hits, weights, self._pool_size)
        return PoolProposer(
            problem.initial.fit,
            plan,
            pool,
            partial(_chance, problem.background.pool.joint, checks.space),
        )


def realistic_samples(
    space: RowSpace, background: TableBackground, rule: Rule, size: int, rng: np.random.Generator
) -> tuple[Donors, Count | None]:
    _, draw = background.pool.joint.given(rule)
    return space.perturber.valid_draws(partial(draw, rng=rng), size)


def _chance(joint: JointModel, space: PerturbationSpace, candidate: Candidate) -> float:
    return joint.given(space.rule_of(candidate))[0]
