"""Proposing rules for the realistic sampler, by counting in a pool of labelled samples.

Under this sampler, the samples for a rule are simply the samples of one fixed distribution that
meet the rule. A sample that was drawn for one rule is therefore evidence about every other rule
that it meets. We pool the unconstrained samples from set-up with those of every round, and weight
each by the inverse of the total density at which its region was sampled. This is multiple
importance sampling with the balance heuristic. A rule's coverage and flip rate are then weighted
counts in the pool.
"""

import sys
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import expit

from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget.search.budget import Plan
from anchors_widget.search.conditions import broken_conditions, scorer_options
from anchors_widget.search.proposer import Proposer, weights_near
from anchors_widget.search.scorer import CandidateScorer, Estimate, pack
from anchors_widget.search.space import BinCondition, Candidate, SearchSpace
from anchors_widget.search.surrogate import InitialFit

_FAR_STRIDE = 6  # of the samples far from the leader, only one in this many is scored
_REAL_ROWS = 2048  # few are needed, since they serve only to anticipate a veto
# The best of many rules looks better than it is, especially on few samples. To offset this, a flip
# rate gets a pseudo-count, and is raised by this many standard errors.
_PRIOR_FLIPS = 0.5
_PESSIMISM_Z = 0.8
_LABEL_SMOOTHING = 0.1
_MIN_CHANCE = 1e-9  # stands in for 0 if only the explained row's own value meets a rule


class PoolScorer(CandidateScorer):
    """Estimate flip rates and coverage as weighted counts of the samples that meet each rule."""

    def __init__(
        self,
        space: SearchSpace,
        options: Mapping[int, Sequence[Candidate]],
        bins: Ints,
        flips: Floats,
        weights: Floats,
    ) -> None:
        super().__init__(space, options, _REAL_ROWS)
        self._samples = pack(self._inside(bins))
        self._summands = np.stack([weights, weights * flips, weights**2], axis=1).astype(np.float32)

    def _estimate(self, rules: Ints, selection: Floats) -> Estimate:
        return self._from_bits(np.bitwise_and.reduce(self._samples[rules.T]))

    def _estimate_moves(self, choices: Ints) -> Estimate:
        return self._from_bits(self._moved(self._samples, choices))

    def _from_bits(self, bits: Array) -> Estimate:
        inside = np.unpackbits(bits.view(np.uint8), axis=1, count=len(self._summands))
        mass, flips, squares = (inside.astype(np.float32) @ self._summands).astype(float).T + 1e-18
        size = mass**2 / (squares + 1e-15)  # the effective sample size
        rate = (flips / mass * size + _PRIOR_FLIPS) / (size + _PRIOR_FLIPS + 1)
        rate += _PESSIMISM_Z * np.sqrt(rate * (1 - rate) / (size + 1))
        return rate.clip(max=1), mass


class PoolProposer(Proposer):
    """Propose rules by counting in the pool.

    The surrogate only supplies the candidate conditions. It is never refitted, because realistic
    samples could not teach it to tell a feature from those that correlate with it.

    `pool` has the bins, hits and weights of a subsample of `pool_size` unconstrained samples.
    `chance_of` gives the probability that such a sample meets a rule.
    """

    shorter_share = 1.1  # samples just outside the leader show where it can grow
    _condition_penalty = 0.3  # correlated features offer many conditions that each gain a little
    _max_samples_kept = sys.maxsize

    def __init__(
        self,
        initial: InitialFit,
        plan: Plan,
        pool: tuple[Ints, Bools, Floats],
        pool_size: int,
        chance_of: Callable[[Candidate], float],
    ) -> None:
        super().__init__(initial, plan)
        self._bins, self._hits, self._sample_weight = pool
        self._pool_size, self._chance_of = pool_size, chance_of
        # Each rule that was sampled, and the number of unconstrained samples that would have given
        # as many samples under it.
        self._densities: tuple[tuple[Candidate, float], ...] = ()

    def _is_proxy(self, condition: BinCondition) -> bool:
        """Realistic samples keep all correlations, so any feature can stand in for another."""
        return True

    def swap_move(self, candidate: Candidate) -> None:
        """Never swap: the pool, unlike an additive surrogate, already reflects interactions."""

    def _catch_up(self) -> None:
        for samples in self._unlearnt:
            chance = max(self._chance_of(samples.under), _MIN_CHANCE)
            self._densities += ((samples.under, len(samples.hits) / chance),)
        super()._catch_up()

    def _scorer(self, known: list[Candidate]) -> CandidateScorer:
        bins, density = self._bins, np.full(len(self._hits), float(max(self._pool_size, 1)))
        for rule, drawn in self._densities:
            density += drawn * ~broken_conditions(rule, bins).any(axis=0)
        weights = self._sample_weight / density
        # To save time, subsample far from the leader. Only poor moves would cover those samples.
        is_far = weights_near(self._leader, bins) < 1
        kept = ~is_far | (np.arange(len(is_far)) % _FAR_STRIDE == 0)
        weights[is_far] *= _FAR_STRIDE
        # Smooth the labels toward the surrogate's probability, to reduce overfitting.
        guesses = expit(-self._surrogate.log_odds(bins[:, kept]))
        flips = _LABEL_SMOOTHING * guesses + (1 - _LABEL_SMOOTHING) * ~self._hits[kept]
        options = scorer_options(self._space, self._surrogate, known, self._round)
        return PoolScorer(self._space, options, bins[:, kept], flips, weights[kept])
