"""Flip rates under the perturbed sampler, by the surrogate.

Each is its mean over base samples whose values are replaced just as the sampler would replace them,
so correlations between features count.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from anchors_widget._utils.arrays import Bools, Floats, Ints
from anchors_widget.search import config
from anchors_widget.search.proposer.scorer import CandidateScorer, Estimate
from anchors_widget.search.proposer.surrogate import Surrogate
from anchors_widget.search.space import Candidate, SearchSpace


class SurrogateScorer(CandidateScorer):
    def __init__(
        self,
        space: SearchSpace,
        surrogate: Surrogate,
        options: Mapping[int, Sequence[Candidate]],
        size: int,
        members: int,
    ) -> None:
        """Flip rates are means over `size` base samples."""
        super().__init__(space, options, members)
        base = np.resize(np.arange(space.base.shape[1]), size)
        bins = space.base[:, :size] if size <= space.base.shape[1] else space.base[:, base]
        is_counted = space.population is space.base and self._members >= size
        inside = (
            np.ascontiguousarray(self._members_inside[:, :size])
            if is_counted
            else self._inside(bins)
        )
        self._base_log_odds = surrogate.log_odds(bins).astype(np.float32)
        self._shifts = self._replacement_shifts(surrogate, bins, inside)
        self._factors = _exp(self._shifts.copy())  # of the odds; dividing is far cheaper than exp
        self._mean = np.full(size, 1 / size, dtype=np.float32)

    def _estimate(self, rules: Ints, selection: Floats) -> Estimate:
        used = np.flatnonzero(selection.any(axis=0))
        log_odds = selection[:, used] @ self._shifts[used]
        log_odds += self._base_log_odds
        return self._from_odds(_exp(log_odds))

    def _estimate_moves(self, choices: Ints) -> Estimate:
        chosen = self._shifts[choices]
        odds = _exp(self._base_log_odds + chosen.sum(axis=0) - chosen).take(self.group_of, axis=0)
        odds *= self._factors
        return self._from_odds(odds)

    def _from_odds(self, odds: Floats) -> Estimate:
        odds += 1
        return (np.divide(1, odds, out=odds) @ self._mean).astype(float), None

    def _replacement_shifts(self, surrogate: Surrogate, bins: Ints, inside: Bools) -> Floats:
        """The change in each base sample's log odds when an option is imposed on it."""
        size = bins.shape[1]
        effects = np.zeros((len(self._groups), size), dtype=np.float32)
        for group, features in enumerate(self._groups):
            for feature in features:
                effects[group] += surrogate.of_feature(feature).take(bins[feature])
        meeting = np.flatnonzero(inside)
        starts = np.searchsorted(meeting, np.arange(len(inside) + 1) * size)
        counts = np.diff(starts)[:, None]
        # Each group walks its donors in another order, as the sampler draws them independently.
        each = np.arange(len(effects))[:, None]
        order = np.arange(config.DONORS) * (2 * each + 1) + config.DONOR_OFFSET * each
        order = (order % config.DONORS)[self.group_of]
        shifts = effects.take(self.group_of, axis=0)
        donors = meeting.take(starts[:-1, None] + order * counts // config.DONORS, mode="clip")
        donated = shifts.take(donors)
        for option in np.flatnonzero(counts == 0).tolist():
            donated[option] = self._rare_effect(surrogate, option)
        in_turns = shifts.reshape(len(inside), -1, config.DONORS)
        np.subtract(donated[:, None, :], in_turns, out=in_turns)
        shifts *= ~inside
        return shifts

    def _rare_effect(self, surrogate: Surrogate, option: int) -> float:
        """For an option that no base sample meets, though other rows of the data may."""
        total, conditions = 0.0, {each.feature: each.allowed for each in self.options[option]}
        for feature in self._groups[self.group_of[option]]:
            weights, instance = surrogate.of_feature(feature), self._space.instance[feature]
            mass = self._space.features[feature].mass * conditions.get(feature, 0)
            total += mass @ weights / mass.sum() if mass.any() else weights[instance]
        return total


def _exp(log_odds: Floats) -> Floats:
    """In place, and capped so that the product of two results fits a float32."""
    log_odds.clip(-config.MAX_LOG_ODDS, config.MAX_LOG_ODDS, out=log_odds)
    return np.exp(log_odds, out=log_odds)
