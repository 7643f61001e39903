"""Estimating the coverage and the flip rate of hundreds of rules at once, with no model call.

Each feature group has a list of *options*, which are alternative conditions on it. Its first option
leaves the group free. Options are numbered across all groups, and a rule is written as a vector of
*choices*, with one option's number for each group. A *move* changes one choice.

`CandidateScorer` counts coverage on real rows. It keeps the rows that meet each option as a bit
set, so the rows that meet a rule are a bitwise AND. A subclass estimates the flip rate, which is
one minus the precision.

`SurrogateScorer` imitates the perturbed sampler. It takes unconstrained samples, replaces each
value that breaks the rule with one that meets it, and averages the surrogate's probability of a
flip. As the surrogate is additive, each option shifts each sample's log odds by a fixed amount, and
a rule's shift is the sum of those of its options.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget.search import config
from anchors_widget.search.conditions import complexity
from anchors_widget.search.space import Candidate, SearchSpace
from anchors_widget.search.surrogate import Surrogate

# A rule that was fitted to some rows will meet a few more flips among new rows, mostly near the
# decision boundary. The observed search marks the hits nearest to it as `doubtful`, and we spread
# this many imaginary flips over them.
_UNSEEN_FLIPS = 3.0
_MAX_FLIPS_PER_DOUBTFUL_ROW = 0.5
_REPLACEMENT_OFFSET = 7  # so that different groups do not start from the same replacement value
_MIN_CONDITION_SHARE = 1e-5  # of the data, so that a condition which no row meets can be ranked
_MAX_LOG_ODDS = 35  # the product of two such odds fits in a float32

# The number of bits that are set in each 16-bit integer. numpy 1.26 has no `bitwise_count`.
_BIT_COUNTS = np.indices((2,) * 16, dtype=np.uint8).sum(axis=0, dtype=np.float32).ravel()

# The rules' flip rates, and their coverage if the subclass can estimate it better than by counting.
Estimate: TypeAlias = tuple[Floats, Floats | None]


class Scores(NamedTuple):
    """Estimates for many rules, with one entry for each rule."""

    flip_rate: Floats
    coverage: Floats
    covered: Floats  # the number of real rows that meet the rule
    covered_flips: Floats  # the number of those that get another prediction
    complexity: Floats
    conditions: Floats


class CandidateScorer(ABC):
    """Score any rule that is made of the given options.

    Parameters
    ----------
    space
        The features and the real rows.
    options
        The options for each feature group, apart from leaving it free.
    n_rows
        The most real rows on which to count coverage.

    Attributes
    ----------
    options
        All the options, in the order of their numbers.
    group_of
        Each option's group, as a position in a vector of choices.
    free
        The choices of the rule with no conditions.
    by_group
        One row of option numbers for each group, padded by repeating the last.
    """

    def __init__(
        self, space: SearchSpace, options: Mapping[int, Sequence[Candidate]], n_rows: int
    ) -> None:
        self.options = [option for listed in options.values() for option in ((), *listed)]
        counts = [len(listed) + 1 for listed in options.values()]
        self.group_of = np.repeat(np.arange(len(counts)), counts)
        self.free = np.cumsum([0, *counts])[:-1]
        self._spans = [slice(a, a + n) for a, n in zip(self.free.tolist(), counts, strict=True)]
        last = np.array(counts)[:, None] - 1
        self.by_group = self.free[:, None] + np.minimum(np.arange(max(counts)), last)
        self._space, self._groups = space, [space.groups[group] for group in options]
        self._index = {option: index for index, option in enumerate(self.options)}

        self._allowed, self._sums = self._tabulate_options()
        self._n_rows = n_rows = min(n_rows, space.population.shape[1])
        self._bits = pack(self._inside(space.population[:, :n_rows]))
        # Sets of rows, each with the number of flips that one of its rows counts for.
        self._flip_bits: list[tuple[Array, float]] = []
        if (hits := space.population_hits) is not None:
            self._flip_bits.append((pack(~hits[None, :n_rows]), 1))
        if (doubtful := space.doubtful) is not None and doubtful.any():
            flips = min(_UNSEEN_FLIPS / doubtful.sum(), _MAX_FLIPS_PER_DOUBTFUL_ROW)
            self._flip_bits.append((pack(doubtful[None, :n_rows]), float(flips)))

    def choices_of(self, candidate: Candidate) -> Ints:
        """Write a rule as a vector of choices. `candidate_of` is the inverse."""
        choices = self.free.copy()
        for option in self._space.by_group(candidate).values():
            choices[self.group_of[self._index[option]]] = self._index[option]
        return choices

    def candidate_of(self, choices: Ints) -> Candidate:
        return tuple(sorted(c for choice in choices.tolist() for c in self.options[choice]))

    def score(self, rules: Ints) -> Scores:
        """Score rules, given as a matrix with one vector of choices in each row."""
        selection = np.zeros((len(rules), len(self.options)), dtype=np.float32)
        selection[np.arange(len(rules))[:, None], rules] = 1
        selection[:, self.free] = 0
        bits = np.bitwise_and.reduce(self._bits[rules.T])
        return self._scores(self._estimate(rules, selection), bits, selection @ self._sums)

    def score_moves(self, choices: Ints) -> Scores:
        """Score every move from one rule. Entry i is for the move that chooses option i."""
        sums = self._sums[choices]
        sums = (sums.sum(axis=0) - sums)[self.group_of] + self._sums
        return self._scores(self._estimate_moves(choices), self._moved(self._bits, choices), sums)

    @abstractmethod
    def _estimate(self, rules: Ints, selection: Floats) -> Estimate:
        """Estimate for `score`. `selection` has the same rules, one-hot encoded by option."""

    @abstractmethod
    def _estimate_moves(self, choices: Ints) -> Estimate:
        """Estimate for `score_moves`."""

    def _moved(self, bits: Array, choices: Ints) -> Array:
        """For each option, return the samples that meet both it and the other groups' choices."""
        chosen = bits[choices]
        others = np.full_like(chosen, np.iinfo(np.uint64).max)
        others[1:] &= np.bitwise_and.accumulate(chosen[:-1])
        others[:-1] &= np.bitwise_and.accumulate(chosen[:0:-1])[::-1]
        return np.asarray(others[self.group_of] & bits)

    def _scores(self, estimate: Estimate, bits: Array, sums: Floats) -> Scores:
        flip_rate, coverage = estimate
        log_share, complexities, conditions = sums.T
        covered = _count_bits(bits)
        flips = sum((_count_bits(bits & some) * n for some, n in self._flip_bits), 0 * covered)
        if coverage is None:
            # A pseudo-count of at most one row lets us rank rules that few or no rows meet. It is
            # the count that we would expect if the conditions were independent.
            pseudo_count = np.minimum(1.0, self._n_rows * np.exp(log_share))
            coverage = (covered + pseudo_count) / (self._n_rows + 1)
        return Scores(flip_rate, coverage, covered, flips, complexities, conditions)

    def _tabulate_options(self) -> tuple[list[tuple[slice, int, Bools]], Floats]:
        """Return the bins that the options allow, and their properties that add up over a rule.

        The first result has, for each feature, the numbers of its group's options, the feature's
        index, and a matrix of shape (option, bin). The second has a row for each option, with its
        log share of the data, its complexity and its number of conditions.
        """
        tables, sums = [], np.zeros((len(self.options), 3))
        for span, features in zip(self._spans, self._groups, strict=True):
            for index in features:
                feature = self._space.features[index]
                everything = b"\1" * len(feature.mass)
                rows = [dict(option).get(index, everything) for option in self.options[span]]
                allowed = np.frombuffer(b"".join(rows), dtype=bool).reshape(len(rows), -1)
                bound = ~allowed.all(axis=1)
                share = np.maximum(allowed @ feature.mass, _MIN_CONDITION_SHARE)
                sums[span] += np.array(
                    [np.log(share), bound * complexity(feature, allowed), bound]
                ).T
                tables.append((span, index, allowed))
        return tables, sums

    def _inside(self, bins: Ints) -> Bools:
        """Return whether each option (a row) is met by each sample (a column)."""
        inside = np.ones((len(self.options), bins.shape[1]), dtype=bool)
        for span, feature, allowed in self._allowed:
            inside[span] &= allowed.take(bins[feature], axis=1)
        return inside


class SurrogateScorer(CandidateScorer):
    """Estimate flip rates with the surrogate, as means over `size` unconstrained samples.

    `size` must be a multiple of `config.REPLACEMENTS`.
    """

    def __init__(
        self,
        space: SearchSpace,
        surrogate: Surrogate,
        options: Mapping[int, Sequence[Candidate]],
        size: int,
        n_rows: int,
    ) -> None:
        super().__init__(space, options, n_rows)
        bins = space.base.take(np.arange(size), axis=1, mode="wrap")
        self._base_log_odds = surrogate.log_odds(bins).astype(np.float32)
        self._shifts = self._replacement_shifts(surrogate, bins)
        # Moves are scored by multiplying odds, which is much faster than an exponential for each.
        self._factors = _exp(self._shifts.copy())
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
        """Average the probability of a flip, 1 / (1 + odds of a hit). This overwrites `odds`."""
        odds += 1
        return (np.divide(1, odds, out=odds) @ self._mean).astype(float), None

    def _replacement_shifts(self, surrogate: Surrogate, bins: Ints) -> Floats:
        """Return the change in log odds when an option (a row) is imposed on a sample (a column).

        A sample that breaks the option takes the group's values from a source sample that meets it.
        Each option has `config.REPLACEMENTS` evenly spaced sources, which are used in turn.
        """
        size, inside = bins.shape[1], self._inside(bins)
        effects = np.zeros((len(self._groups), size), dtype=np.float32)
        for group, features in enumerate(self._groups):
            for feature in features:
                effects[group] += surrogate.of_feature(feature).take(bins[feature])
        meeting = np.flatnonzero(inside)
        starts = np.searchsorted(meeting, np.arange(len(inside) + 1) * size)
        counts = np.diff(starts)[:, None]
        # The sampler draws each group independently, so each goes through its sources in a
        # different order.
        each = np.arange(len(effects))[:, None]
        order = np.arange(config.REPLACEMENTS) * (2 * each + 1) + _REPLACEMENT_OFFSET * each
        order = (order % config.REPLACEMENTS)[self.group_of]
        shifts = effects.take(self.group_of, axis=0)
        positions = starts[:-1, None] + order * counts // config.REPLACEMENTS
        replacements = shifts.take(meeting.take(positions, mode="clip"))
        for option in np.flatnonzero(counts == 0).tolist():
            replacements[option] = self._rare_effect(surrogate, option)
        in_turns = shifts.reshape(len(inside), -1, config.REPLACEMENTS)
        np.subtract(replacements[:, None, :], in_turns, out=in_turns)
        shifts *= ~inside
        return shifts

    def _rare_effect(self, surrogate: Surrogate, option: int) -> float:
        """Return the mean effect of the bins that an option allows, for when no sample meets it."""
        total, conditions = 0.0, {each.feature: each.allowed for each in self.options[option]}
        for feature in self._groups[self.group_of[option]]:
            weights, instance = surrogate.of_feature(feature), self._space.instance[feature]
            mass = self._space.features[feature].mass * conditions.get(feature, 0)
            total += mass @ weights / mass.sum() if mass.any() else weights[instance]
        return total


def _exp(log_odds: Floats) -> Floats:
    """Exponentiate in place, clipping so that the product of two results fits in a float32."""
    log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS, out=log_odds)
    return np.exp(log_odds, out=log_odds)


def pack(flags: Bools) -> Array:
    """Pack each row of a boolean matrix into a bit set, stored as 64-bit words."""
    packed = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), dtype=np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1)
    return packed.view(np.uint64)


def _count_bits(words: Array) -> Floats:
    counts = _BIT_COUNTS.take(words.view(np.uint16))
    return np.asarray(counts @ np.ones(counts.shape[1], dtype=np.float32), dtype=float)
