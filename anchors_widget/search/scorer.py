"""Scoring hundreds of rules at once with the surrogate, and with no model call.

A rule is one choice among the options of each feature group. A subclass estimates its flip rate.

Each is its mean over base samples whose values are replaced just as the sampler would replace them,
so correlations between features count.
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

# A rule that is fitted to some rows meets a few flips among new ones, and meets them at its edge.
# They are spread over the least sure of the rows that hold.
_UNSEEN_FLIPS = 3.0
_MAX_FLIPS_PER_DOUBTFUL_ROW = 0.5
_REPLACEMENT_OFFSET = 7  # between feature groups, so that they do not start at the same donor
_MIN_CONDITION_SHARE = 1e-5  # of the data: a condition that no row meets still ranks
_MAX_LOG_ODDS = 35  # the product of two such odds fits a float32

_LOG_SHARE, _COMPLEXITY, _CONDITIONS = _SUMS = (0, 1, 2)  # what adds up over a rule's options


Estimate: TypeAlias = tuple[Floats, Floats | None]  # flip rates, and perhaps a better coverage


class Scores(NamedTuple):
    """Estimates for many rules."""

    flip_rate: Floats
    coverage: Floats
    covered: Floats  # members of the population that meet the rule
    covered_flips: Floats  # those of them that get another prediction
    complexity: Floats
    conditions: Floats


class CandidateScorer(ABC):
    """Scores any rule made of the given options. A group's first option is to leave it free."""

    def __init__(
        self, space: SearchSpace, options: Mapping[int, Sequence[Candidate]], members: int
    ) -> None:
        """Coverage counts `members` inputs."""
        self.options = [option for listed in options.values() for option in ((), *listed)]
        counts = [len(listed) + 1 for listed in options.values()]
        self.group_of = np.repeat(np.arange(len(counts)), counts)
        self.free = np.cumsum([0, *counts])[:-1]
        self._spans = [slice(a, a + n) for a, n in zip(self.free.tolist(), counts, strict=True)]
        # A row of options for each group, padded by repeating its last.
        last = np.array(counts)[:, None] - 1
        self.by_group = self.free[:, None] + np.minimum(np.arange(max(counts)), last)
        self._space, self._groups = space, [space.groups[group] for group in options]
        self._index = {option: index for index, option in enumerate(self.options)}

        self._allowed = self._tables()
        self._members = min(members, space.population.shape[1])
        self._members_inside = self._inside(space.population[:, : self._members])
        self._bits = pack(self._members_inside)
        self._flip_bits: list[tuple[Array, float]] = []  # members, and flips for each
        if (hits := space.population_hits) is not None:
            self._flip_bits.append((pack(~hits[None, : self._members]), 1))
        if (doubtful := space.doubtful) is not None and doubtful.any():
            flips = min(_UNSEEN_FLIPS / doubtful.sum(), _MAX_FLIPS_PER_DOUBTFUL_ROW)
            self._flip_bits.append((pack(doubtful[None, : self._members]), float(flips)))

    def choices_of(self, candidate: Candidate) -> Ints:
        choices = self.free.copy()
        for option in self._space.by_group(candidate).values():
            choices[self.group_of[self._index[option]]] = self._index[option]
        return choices

    def candidate_of(self, choices: Ints) -> Candidate:
        return tuple(sorted(c for choice in choices.tolist() for c in self.options[choice]))

    def score(self, rules: Ints) -> Scores:
        """Score whole rules, given as rows of choices."""
        selection = np.zeros((len(rules), len(self.options)), dtype=np.float32)
        selection[np.arange(len(rules))[:, None], rules] = 1
        selection[:, self.free] = 0
        bits = np.bitwise_and.reduce(self._bits[rules.T])
        return self._scores(self._estimate(rules, selection), bits, selection @ self._sums)

    def score_moves(self, choices: Ints) -> Scores:
        """For every option, score the rule that takes it in place of its group's choice."""
        sums = self._sums[choices]
        sums = (sums.sum(axis=0) - sums)[self.group_of] + self._sums
        return self._scores(self._estimate_moves(choices), self._moved(self._bits, choices), sums)

    @abstractmethod
    def _estimate(self, rules: Ints, selection: Floats) -> Estimate: ...

    @abstractmethod
    def _estimate_moves(self, choices: Ints) -> Estimate: ...

    def _moved(self, bits: Array, choices: Ints) -> Array:
        """For every option, the samples that meet it and the choices of all other groups."""
        chosen = bits[choices]
        others = np.full_like(chosen, np.iinfo(np.uint64).max)
        others[1:] &= np.bitwise_and.accumulate(chosen[:-1])
        others[:-1] &= np.bitwise_and.accumulate(chosen[:0:-1])[::-1]
        return np.asarray(others[self.group_of] & bits)

    def _scores(self, estimate: Estimate, bits: Array, sums: Floats) -> Scores:
        flip_rate, chance = estimate
        covered = _count_bits(bits)
        flips = sum((_count_bits(bits & some) * n for some, n in self._flip_bits), 0 * covered)
        # Where few members meet a rule, lean on the product of its conditions' own shares.
        lean = np.minimum(1.0, self._members * np.exp(sums[:, _LOG_SHARE]))
        coverage = (covered + lean) / (self._members + 1) if chance is None else chance
        return Scores(flip_rate, coverage, covered, flips, *sums.T[_COMPLEXITY:])

    def _tables(self) -> list[tuple[slice, int, Bools]]:
        """For each feature in play, the bins that each option of its group allows."""
        tables = []
        self._sums = np.zeros((len(self.options), len(_SUMS)))
        for span, features in zip(self._spans, self._groups, strict=True):
            for index in features:
                feature = self._space.features[index]
                everything = b"\1" * len(feature.mass)
                rows = [dict(option).get(index, everything) for option in self.options[span]]
                allowed = np.frombuffer(b"".join(rows), dtype=bool).reshape(len(rows), -1)
                bound = ~allowed.all(axis=1)
                share = np.maximum(allowed @ feature.mass, _MIN_CONDITION_SHARE)
                self._sums[span, _LOG_SHARE] += np.log(share)
                self._sums[span, _COMPLEXITY] += bound * complexity(feature, allowed)
                self._sums[span, _CONDITIONS] += bound
                tables.append((span, index, allowed))
        return tables

    def _inside(self, bins: Ints) -> Bools:
        inside = np.ones((len(self.options), bins.shape[1]), dtype=bool)
        for span, feature, allowed in self._allowed:
            inside[span] &= allowed.take(bins[feature], axis=1)
        return inside


def pack(flags: Bools) -> Array:
    packed = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), dtype=np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1)
    return packed.view(np.uint64)


_BITS_IN_PAIR = (
    np.unpackbits(np.arange(1 << 16, dtype=np.uint16).view(np.uint8))
    .reshape(-1, 16)
    .sum(1, dtype=np.float32)
)


def _count_bits(words: Array) -> Floats:
    # By table, since numpy 1.26 has no bitwise_count.
    counts = _BITS_IN_PAIR.take(words.view(np.uint16))
    return np.asarray(counts @ np.ones(counts.shape[1], dtype=np.float32), dtype=float)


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
        order = np.arange(config.REPLACEMENTS) * (2 * each + 1) + _REPLACEMENT_OFFSET * each
        order = (order % config.REPLACEMENTS)[self.group_of]
        shifts = effects.take(self.group_of, axis=0)
        source_rows = meeting.take(
            starts[:-1, None] + order * counts // config.REPLACEMENTS, mode="clip"
        )
        donated = shifts.take(source_rows)
        for option in np.flatnonzero(counts == 0).tolist():
            donated[option] = self._rare_effect(surrogate, option)
        in_turns = shifts.reshape(len(inside), -1, config.REPLACEMENTS)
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
    log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS, out=log_odds)
    return np.exp(log_odds, out=log_odds)
