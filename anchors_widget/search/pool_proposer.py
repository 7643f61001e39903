"""Proposing rules under the realistic sampler, from labelled samples.

All come from one distribution, so a sample drawn under one rule counts for every rule that it
meets. Weighting it by how densely its region was sampled makes them one pool.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search.budget import Plan
from anchors_widget.search.proposer import (
    Proposals,
    Proposer,
    scorer_options,
    weights_near,
)
from anchors_widget.search.scorer import CandidateScorer, Estimate, pack
from anchors_widget.search.space import BinCondition, Candidate, SearchSpace
from anchors_widget.search.surrogate import InitialFit

# A flip is kept with this multiple of the chance that the surrogate gives it to hold.
_POOL_FAR_STRIDE = 6
_POOL_REAL_ROWS = 2048  # they only foresee a veto
_POOL_SHORTER_SHARE = 1.1  # samples just outside the leader show where it can grow
_POOL_CONDITION_PENALTY = 0.3  # correlated features offer many conditions that buy a little
_POOL_PRIOR_FLIPS = 0.5
_POOL_Z = 0.8
_POOL_DOUBT = 0.1
_POOL_LEAST_CHANCE = 1e-9  # of a rule that only the explained row's own value meets


class WeightedSamples(NamedTuple):
    """Samples under no condition, thinned."""

    bins: Ints
    hits: Bools
    weights: Floats  # how many each stands for
    size: int  # before thinning


class PoolScorer(CandidateScorer):
    def __init__(
        self,
        space: SearchSpace,
        options: Mapping[int, Sequence[Candidate]],
        bins: Ints,
        flips: Floats,
        weights: Floats,
    ) -> None:
        super().__init__(space, options, _POOL_REAL_ROWS)
        self._samples = pack(self._inside(bins))
        self._summands = np.stack([weights, weights * flips, weights**2], axis=1).astype(np.float32)

    def _estimate(self, rules: Ints, selection: Floats) -> Estimate:
        return self._from_bits(np.bitwise_and.reduce(self._samples[rules.T]))

    def _estimate_moves(self, choices: Ints) -> Estimate:
        return self._from_bits(self._moved(self._samples, choices))

    def _from_bits(self, bits: Array) -> Estimate:
        inside = np.unpackbits(bits.view(np.uint8), axis=1, count=len(self._summands))
        mass, flips, squares = (inside.astype(np.float32) @ self._summands).astype(float).T + 1e-18
        size = mass**2 / (squares + 1e-15)
        # The best of many rules looks better than it is, the more so on few samples.
        rate = (flips / mass * size + _POOL_PRIOR_FLIPS) / (size + _POOL_PRIOR_FLIPS + 1)
        rate += _POOL_Z * np.sqrt(rate * (1 - rate) / (size + 1))
        return rate.clip(max=1), mass


class PoolProposer(Proposer):
    """The surrogate only offers the conditions, and stays as the initial sample left it.

    Realistic samples could not teach it to tell a feature from its correlates.
    """

    def __init__(
        self,
        initial: InitialFit,
        plan: Plan,
        pool: WeightedSamples,
        chance_of: Callable[[Candidate], float],
    ) -> None:
        super().__init__(initial, plan)
        self._bins, self._hits, self._sample_weight, self._pool_size = pool
        self._chance_of, self.shorter_share = chance_of, _POOL_SHORTER_SHARE
        self._condition_penalty = _POOL_CONDITION_PENALTY
        self._densities: tuple[tuple[Candidate, float], ...] = ()
        self._doubts = self._doubted(self._bins, self._hits)

    def can_drop(self, ignored: set[BinCondition]) -> bool:
        """Here such a condition stands in for a feature that it follows, so it is withdrawn."""
        offered = self._space.offered.copy()
        offered[[condition.feature for condition in ignored]] = False
        if not offered.any():
            return True
        self._space = replace(self._space, offered=offered)
        return not ignored

    def propose(self, rates: Sequence[float], raced: Mapping[Candidate, Count]) -> Proposals:
        offered = self._space.offered
        self._leader = tuple(each for each in self._leader if offered[each.feature])
        allowed = {rule: n for rule, n in raced.items() if all(offered[c.feature] for c in rule)}
        return super().propose(rates, allowed)

    def swap_move(self, candidate: Candidate) -> None:
        """The samples show interactions as they are."""

    def _catch_up(self) -> None:
        drawn, self._unlearnt = self._unlearnt, ()
        if not drawn:
            return
        bins, hits = (
            np.hstack([each.bins() for each in drawn]),
            np.hstack([each.hits for each in drawn]),
        )
        self._bins, self._hits = np.hstack([self._bins, bins]), np.append(self._hits, hits)
        self._doubts = np.append(self._doubts, self._doubted(bins, hits))
        self._sample_weight = np.append(self._sample_weight, np.ones(len(hits)))
        self._densities += tuple(
            (
                each.under,
                len(each.hits) / max(self._chance_of(each.under), _POOL_LEAST_CHANCE),
            )
            for each in drawn
        )

    def _doubted(self, bins: Ints, hits: Bools) -> Floats:
        """Each flip, drawn toward the surrogate's guess so that chance shapes fewer cuts."""
        guesses = expit(-self._surrogate.log_odds(bins))
        return np.asarray(_POOL_DOUBT * guesses + (1 - _POOL_DOUBT) * ~hits)

    def _scorer(self, known: list[Candidate]) -> CandidateScorer:
        bins, density = self._bins, np.full(len(self._hits), float(max(self._pool_size, 1)))
        meets = cache(lambda condition: condition.allowed.take(bins[condition.feature]))
        for rule, drawn in self._densities:
            density += drawn * np.all(list(map(meets, rule)), axis=0)
        weights = self._sample_weight / density
        # Samples far from the leader are thinned, as only a poor move takes them in.
        is_far = weights_near(self._leader, bins) < 1
        kept = ~is_far | (np.arange(len(is_far)) % _POOL_FAR_STRIDE == 0)
        weights[is_far] *= _POOL_FAR_STRIDE
        options = scorer_options(self._space, self._surrogate, known, self._round)
        return PoolScorer(self._space, options, bins[:, kept], self._doubts[kept], weights[kept])
