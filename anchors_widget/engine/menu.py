"""Conditions laid out as arrays, so that hundreds of rules are scored with no model call.

A rule is one choice for each slot. Its flip rate is the surrogate's mean over base samples whose
values are replaced just as the sampler would replace them, so correlations between features count.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anchors_widget.engine.options import complexity
from anchors_widget.engine.space import Candidate, Space
from anchors_widget.engine.surrogate import Surrogate
from anchors_widget.rules.arrays import Array, Bools, Floats, Ints

DONORS = 128  # replacement values tried for each condition; they repeat down the base samples


class Scores(NamedTuple):
    """Estimates for many rules."""

    flip_rate: Floats
    coverage: Floats
    covered: Floats  # members of the population that meet the rule
    covered_flips: Floats  # those of them that get another prediction
    complexity: Floats
    conditions: Floats


class Menu:
    """The options of each slot; the first of each is to leave the slot free."""

    def __init__(
        self,
        space: Space,
        surrogate: Surrogate,
        options: Mapping[int, Sequence[Candidate]],
        size: int,
        members: int,
    ) -> None:
        """Flip rates are means over `size` base samples, and coverage counts `members` inputs."""
        self.options = [option for listed in options.values() for option in ((), *listed)]
        counts = [len(listed) + 1 for listed in options.values()]
        self.slot_of = np.repeat(np.arange(len(counts)), counts)
        self.free = np.cumsum([0, *counts])[:-1]
        self.spans = [slice(a, a + n) for a, n in zip(self.free.tolist(), counts, strict=True)]
        self._space, self._slots = space, [space.slots[slot] for slot in options]
        self._index = {option: index for index, option in enumerate(self.options)}

        base = np.resize(np.arange(space.base.shape[1]), size)
        cells = space.base[:, :size] if size <= space.base.shape[1] else space.base[:, base]
        tables = self._tables()
        inside = self._inside(tables, cells)
        self._base_scores = (surrogate.scores(cells) / 2).astype(np.float32)
        self._shifts = self._replacement_shifts(surrogate, cells, inside)

        self._members = min(members, space.population.shape[1])
        if space.population is not space.base or self._members > size:
            inside = self._inside(tables, space.population[:, : self._members])
        self._bits = _pack(inside[:, : self._members])
        hits = space.population_hits
        self._flip_bits = None if hits is None else _pack(~hits[None, : self._members])

    def choices_of(self, candidate: Candidate) -> Ints:
        choices = self.free.copy()
        for slot, axes in enumerate(self._slots):
            if option := tuple(condition for condition in candidate if condition.axis in axes):
                choices[slot] = self._index[option]
        return choices

    def candidate_of(self, choices: Ints) -> Candidate:
        return tuple(sorted(c for choice in choices.tolist() for c in self.options[choice]))

    def score(self, rules: Ints) -> Scores:
        """Score whole rules, given as rows of choices."""
        used, where = np.unique(rules, return_inverse=True)
        selection = np.zeros((len(rules), len(used)), dtype=np.float32)
        selection[np.arange(len(rules))[:, None], where.reshape(rules.shape)] = 1
        halves = selection @ self._shifts[used]
        halves += self._base_scores
        bits = np.bitwise_and.reduce(self._bits[rules], axis=1)
        return self._scores(halves, bits, self._sums[rules].sum(axis=1))

    def score_moves(self, choices: Ints) -> Scores:
        """Score, for every option, the rule that takes it in place of its slot's present choice."""
        chosen = self._shifts[choices]
        halves = (self._base_scores + chosen.sum(axis=0) - chosen).take(self.slot_of, axis=0)
        halves += self._shifts
        bits = self._bits[choices]
        others = np.full_like(bits, np.iinfo(np.uint64).max)
        others[1:] &= np.bitwise_and.accumulate(bits[:-1])
        others[:-1] &= np.bitwise_and.accumulate(bits[:0:-1])[::-1]
        sums = self._sums[choices]
        sums = (sums.sum(axis=0) - sums)[self.slot_of] + self._sums
        return self._scores(halves, others[self.slot_of] & self._bits, sums)

    def _scores(self, halves: Floats, bits: Array, sums: Floats) -> Scores:
        # The logistic function by way of tanh, which numpy runs in a single vectorised pass.
        mean = np.full(halves.shape[1], 1 / halves.shape[1], dtype=np.float32)
        flip_rate = (1 - (np.tanh(halves, out=halves) @ mean).astype(float)) / 2
        covered = _count_bits(bits)
        flips = 0 * covered if self._flip_bits is None else _count_bits(bits & self._flip_bits)
        # Where few members meet a rule, lean on the product of its conditions' own shares.
        independent = np.exp(sums[:, 0])
        lean = np.minimum(1.0, self._members * independent)
        coverage = (covered + lean) / (self._members + 1)
        return Scores(flip_rate.clip(1e-6, 1 - 1e-6), coverage, covered, flips, *sums.T[1:])

    def _tables(self) -> list[tuple[slice, int, Bools]]:
        """For each axis on the menu, the cells that each option of its slot allows."""
        tables = []
        # Log share of the data, complexity and number of conditions: all add up over a rule.
        self._sums = np.zeros((len(self.options), 3))
        for span, axes in zip(self.spans, self._slots, strict=True):
            for index in axes:
                axis = self._space.axes[index]
                everything = b"\1" * len(axis.mass)
                rows = [dict(option).get(index, everything) for option in self.options[span]]
                allowed = np.frombuffer(b"".join(rows), dtype=bool).reshape(len(rows), -1)
                bound = ~allowed.all(axis=1)
                self._sums[span, 0] += np.log(np.maximum(allowed @ axis.mass, 1e-5))
                self._sums[span, 1] += bound * complexity(axis, allowed)
                self._sums[span, 2] += bound
                tables.append((span, index, allowed))
        return tables

    def _inside(self, tables: list[tuple[slice, int, Bools]], cells: Ints) -> Bools:
        inside = np.ones((len(self.options), cells.shape[1]), dtype=bool)
        for span, axis, allowed in tables:
            inside[span] &= allowed.take(cells[axis], axis=1)
        return inside

    def _replacement_shifts(self, surrogate: Surrogate, cells: Ints, inside: Bools) -> Floats:
        """Half the change in each base sample's score when an option is imposed on it."""
        size = cells.shape[1]
        effects = np.zeros((len(self._slots), size), dtype=np.float32)
        for slot, axes in enumerate(self._slots):
            for axis in axes:
                effects[slot] += (surrogate.of_axis(axis) / 2).take(cells[axis])
        meeting = np.append(np.flatnonzero(inside), 0)
        starts = np.searchsorted(meeting[:-1], np.arange(len(inside) + 1) * size)
        counts, slots = np.diff(starts)[:, None], self.slot_of[:, None]
        # Each slot walks its donors in another order, as the sampler draws them independently.
        order = (np.arange(DONORS) * (2 * slots + 1) + 7 * slots) % DONORS
        donated = effects[slots, meeting[starts[:-1, None] + order * counts // DONORS] % size]
        for option in np.flatnonzero(counts == 0).tolist():
            donated[option] = self._rare_effect(surrogate, option) / 2
        shifts = effects.take(self.slot_of, axis=0).reshape(len(inside), -1, DONORS)
        np.subtract(donated[:, None, :], shifts, out=shifts)
        flat: Floats = shifts.reshape(inside.shape)
        flat *= ~inside
        return flat

    def _rare_effect(self, surrogate: Surrogate, option: int) -> float:
        """For an option that no base sample meets, though other rows of the data may."""
        total, conditions = 0.0, {each.axis: each.allowed for each in self.options[option]}
        for axis in self._slots[self.slot_of[option]]:
            weights, own = surrogate.of_axis(axis), self._space.own[axis]
            mass = self._space.axes[axis].mass * conditions.get(axis, 0)
            total += mass @ weights / mass.sum() if mass.any() else weights[own]
        return total


def _pack(flags: Bools) -> Array:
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
