"""A beam search that adds one change a call to the rows that lean furthest toward the goal."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Floats
from anchors_widget._utils.tasks import Task
from anchors_widget.tabular.reasons.changed_rows import ChangedRows
from anchors_widget.tabular.reasons.grid import thinned
from anchors_widget.tabular.reasons.moves import Moves, State
from anchors_widget.tabular.table_background import TableBackground

_ROWS_A_STEP, _ROWS_ALONE = 4000, 300  # the second for a model that takes a call for each row
_EXHAUSTIVE_ROWS = 12_000  # for each change; a step that is no larger leaves nothing out
_BEAM_MOVES, _BEAM_UNITS = 8, 30
DEEP, _DEEPER_THAN_BEST = 5, 2
DEEPEST = 12  # reached only while each change brings the score nearer


class Beam:
    def __init__(self, moves: Moves, answers: ChangedRows, background: TableBackground) -> None:
        self._moves, self._answers, self._background = moves, answers, background
        self._is_slow = background.fingerprint.depends_on_batch

    def search(self, singles: list[State], n: int) -> Task[list[State]]:
        moves, answers = self._moves, self._answers
        found, beam = moves.best_of(filter(answers.succeeds, singles), n), singles
        is_discrete = (
            max(map(len, moves.of_unit)) <= 2 * _BEAM_MOVES
            and len(singles) <= _BEAM_MOVES * _BEAM_UNITS
            and not self._is_slow
        )
        steps, furthest = list[int](), 0.0
        for depth in range(2, DEEPEST + 1):
            taken = [moves.units(state) for state in found]
            is_done = len(found) >= n or (found and depth > len(found[0]) + _DEEPER_THAN_BEST)
            if is_done or not (
                beam := [s for s in beam if not any(t <= moves.units(s) for t in taken)]
            ):
                break
            if is_discrete and len(beam) * len(singles) <= _EXHAUSTIVE_ROWS * depth:
                added = [number for (number,) in singles]
            else:
                gains = yield from self._gains(beam)
                if depth > DEEP and gains.max() <= furthest:
                    break
                furthest, gains = gains.max(), self._with_hints(beam, gains)
                steps = added = steps or self._steps(beam, gains)
                rows = _ROWS_ALONE if self._is_slow else _ROWS_A_STEP // (1 + 2 * (depth > DEEP))
                beam = self._leaders(beam, gains, max(2, rows // len(steps)))
            yield from answers.ask(beam := self._grown(beam, added, taken))
            found = moves.best_of([*found, *filter(answers.succeeds, beam)], n)
        return found

    def _grown(
        self, beam: list[State], added: list[int], taken: list[frozenset[int]]
    ) -> list[State]:
        """Each state with each move, unless it then changes all that some answer does."""
        unit_of, grown = [move.unit for move in self._moves.all], dict[State, None]()
        for state in beam:
            units = self._moves.units(state)
            closed = units.union(*(each - units for each in taken if len(each - units) == 1))
            grown |= dict.fromkeys(
                tuple(sorted((*state, n))) for n in added if unit_of[n] not in closed
            )
        return list(grown)

    @property
    def _heading(self) -> tuple[Any, int]:
        """A label, and whether to move toward it or away."""
        answers = self._answers
        return (answers.labels[()], -1) if answers.wanted is None else (answers.wanted, 1)

    def _gains(self, states: list[State]) -> Task[Floats]:
        """How far each state has come, by the model's score."""
        is_valid, (label, sign) = [state in self._answers.labels for state in states], self._heading
        margins, outputs = yield from self._answers.scored(list(compress(states, is_valid)))
        own, *others = sign * margins.inside(outputs, label)
        gains = np.zeros(len(states))
        gains[is_valid] = np.subtract(others, own)
        return gains

    def _with_hints(self, states: list[State], gains: Floats) -> Floats:
        """Where the model gives no sign, the surrogate does."""
        label, sign = self._heading
        hints = sign * self._moves.shifts(self._background.prior(label))
        hinted = np.array([hints[list(state)].sum() for state in states])
        weight = 1e-3 * np.abs(gains).max() or 1.0
        return np.asarray(gains + weight * hinted / (np.abs(hinted).max() or 1))

    def _steps(self, states: list[State], gains: Floats) -> list[int]:
        """A few moves for each of the likeliest units: its best, and others across its range."""
        by_unit: dict[int, dict[int, float]] = {}
        for state, gain in zip(states, gains.tolist(), strict=True):
            for number in state:
                moves = by_unit.setdefault(self._moves.all[number].unit, {})
                moves[number] = max(gain, moves.get(number, -np.inf))
        steps: list[int] = []
        for moves in sorted(by_unit.values(), key=lambda each: -max(each.values()))[:_BEAM_UNITS]:
            helpful = [number for number, gain in moves.items() if gain > 0]
            spread = [*thinned(helpful, _BEAM_MOVES - 3), *thinned(list(moves), 2)]
            steps += dict.fromkeys([max(moves, key=moves.__getitem__), *spread])
        return steps

    def _leaders(self, states: list[State], gains: Floats, width: int) -> list[State]:
        """The furthest, which need fewest changes, and the best value for cost, in turn.

        Each set of features has its turn before any has a second, so that answers differ.
        """
        costs = np.array([self._moves.cost(state)[1] for state in states])
        orders = []
        for worth in (gains, gains / (costs + 0.05)):
            order = np.argsort(-worth, kind="stable")[: 8 * width]
            sets = pd.Series([self._moves.units(states[index]) for index in order])
            turns = sets.groupby(pd.factorize(sets)[0]).cumcount().to_numpy()
            orders.append(
                order[np.argsort(turns + len(states) * (gains[order] <= 0), kind="stable")]
            )
        return [states[index] for index in dict.fromkeys(np.ravel(orders, "F").tolist())][:width]
