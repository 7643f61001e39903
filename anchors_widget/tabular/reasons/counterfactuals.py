"""The fewest and smallest changes that give another prediction.

One call tries every single change. A beam then adds one change a call, and where that fails, real
rows with the wanted prediction show a way. Each answer is last pared down, on the model.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import compress
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Floats, Ints
from anchors_widget._utils.tasks import Task
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.model.margins import Margins, margins_of
from anchors_widget.model.run import Run
from anchors_widget.records.counterfactuals_record import Counterfactual, FlipPoint
from anchors_widget.results.counterfactuals import Counterfactuals
from anchors_widget.tabular.reasons.limits import Limits
from anchors_widget.tabular.reasons.moves import Moves, thinned
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.table_background import TableBackground

State: TypeAlias = tuple[int, ...]  # the numbers of some moves, in order

_STAGE = "trying changes"
_ROWS_A_STEP, _ROWS_ALONE = 4000, 300  # the second for a model that takes a call for each row
_EXHAUSTIVE_ROWS = 12_000  # a step that is no larger leaves nothing out
_BEAM_MOVES, _BEAM_UNITS = 8, 30
_DEEPEST, _DEEPER_THAN_BEST = 5, 2
_SEEDS, _SUBSETS = 48, 48


class _Answer(NamedTuple):
    label: Any
    outputs: Array


class CounterfactualSearch:
    def __init__(
        self,
        space: RowSpace,
        background: TableBackground,
        run: Run,
        limits: Limits,
        rng: np.random.Generator,
    ) -> None:
        self._space, self._background, self._run, self._rng = space, background, run, rng
        self._limits, self._moves = limits, Moves(space, limits, background.rows)
        self._known = background.fingerprint
        self._answers: dict[State, _Answer | None] = {}  # None for an invalid row
        self._margins: Margins | None = None
        self._label: Any = None
        self._wanted: Any = None
        self._has_target = False

    def find(self, n: int, to: Any) -> Task[Counterfactuals]:
        moves, decoder = self._moves, self._known.decoder
        self._wanted = None if to is None else self._label_named(to)
        singles: list[State] = [(number,) for number in range(len(moves.all))]
        yield from self._ask([(), *singles])
        self._label = self._answer(()).label
        if to is not None and self._wanted == self._label:
            raise ValueError(
                f"to must be another outcome than the row's own, {decoder.outcome(self._label)!r}."
            )
        self._has_target = to is not None
        allowed = [state for state in singles if moves.all[state[0]].is_allowed]
        found = yield from self._grow(allowed, n)
        if not found:
            found = self._best_of((yield from self._from_real_rows()), n)

        flips: list[State] = [
            min((s for s in zip(numbers) if self._flips(s)), key=self._cost, default=())
            for numbers in moves.of_unit
        ]
        found, flips = yield from self._pare(found, flips)
        found = self._best_of(found, n)
        margins, outputs = yield from self._scored([(), *found])
        scores = margins.scores(outputs, self._label)
        return Counterfactuals(
            prediction=decoder.prediction(self._label),
            outcome=decoder.outcome(self._label),
            model_score=margins.model_score(outputs, self._label),
            wanted=decoder.outcome(self._wanted) if self._has_target else None,
            found=tuple(
                self._counterfactual(state, None if scores is None else float(plain(scores[place])))
                for place, state in enumerate(found, 1)
            ),
            flip_points=tuple(self._flip_points(flips)),
            limits=self._limits.in_words(self._space.dataset),
            tried=sum(answer is not None for answer in self._answers.values()) - 1,
        )

    def _grow(self, singles: list[State], n: int) -> Task[list[State]]:
        """Add one change at a time to the states that lean furthest toward the goal."""
        found, beam = self._best_of(filter(self._succeeds, singles), n), singles
        steps: list[int] = []
        for depth in range(2, _DEEPEST + 1):
            if len(found) >= n or (found and depth > len(found[0]) + _DEEPER_THAN_BEST):
                break
            taken = [self._units(state) for state in found]
            beam = [s for s in beam if not any(units <= self._units(s) for units in taken)]
            if not beam:
                break
            is_small = len(beam) * len(singles) <= _EXHAUSTIVE_ROWS * depth
            if (
                is_small
                and len(singles) <= _BEAM_MOVES * _BEAM_UNITS
                and not self._known.depends_on_batch
                and self._is_discrete
            ):
                added = [number for (number,) in singles]
            else:
                gains = yield from self._gains(beam)
                steps = added = steps or self._steps(beam, gains)
                rows = _ROWS_ALONE if self._known.depends_on_batch else _ROWS_A_STEP
                beam = self._leaders(beam, gains, max(2, rows // len(steps)))
            unit_of, grown = [move.unit for move in self._moves.all], dict[State, None]()
            for state in beam:
                units = self._units(state)
                closed = units.union(*(each - units for each in taken if len(each - units) == 1))
                grown |= dict.fromkeys(
                    tuple(sorted((*state, n))) for n in added if unit_of[n] not in closed
                )
            yield from self._ask(beam := list(grown))
            found = self._best_of([*found, *filter(self._succeeds, beam)], n)
        return found

    @property
    def _is_discrete(self) -> bool:
        return max(map(len, self._moves.of_unit)) <= 2 * _BEAM_MOVES

    def _gains(self, states: list[State]) -> Task[Floats]:
        """How far each state has come. Where the model gives no sign, the surrogate does."""
        asked = np.array([self._answers[state] is not None for state in states])
        label, sign = (self._wanted, 1) if self._has_target else (self._label, -1)
        margins, outputs = yield from self._scored([(), *compress(states, asked)])
        own, *others = sign * margins.inside(outputs, label)
        gains = np.zeros(len(states))
        gains[asked] = np.subtract(others, own)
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
        costs = np.array([self._cost(state)[1] for state in states])
        orders = []
        for worth in (gains, gains / (costs + 0.05)):
            order = np.argsort(-worth, kind="stable")[: 8 * width]
            sets = pd.Series([self._units(states[index]) for index in order])
            turns = sets.groupby(pd.factorize(sets)[0]).cumcount().to_numpy()
            orders.append(
                order[np.argsort(turns + len(states) * (gains[order] <= 0), kind="stable")]
            )
        return [states[index] for index in dict.fromkeys(np.ravel(orders, "F").tolist())][:width]

    def _from_real_rows(self) -> Task[list[State]]:
        """Move toward real rows with the wanted prediction: the nearest, and some others."""
        background = self._background
        rows = background.rows[[self._is_goal(label) for label in background.labels]]
        distances = self._space.binned_row.distances(background.dataset.whole_rows(rows)).sum(
            axis=0
        )
        rows = rows[np.argsort(distances, kind="stable")]
        chosen = [*rows[: _SEEDS // 2], *thinned(list(rows[_SEEDS // 2 :]), _SEEDS // 2)]
        states = [tuple(sorted(self._moves.toward(row))) for row in chosen]
        yield from self._ask(states)
        return list(filter(self._succeeds, states))

    def _pare(
        self, found: list[State], flips: list[State]
    ) -> Task[tuple[list[State], list[State]]]:
        """Drop or shorten one change at a time, until the model allows no more."""
        states, n_found = [*found, *flips], len(found)
        moving = {place for place, state in enumerate(states) if state}
        while moving:
            rivals = {
                place: list(self._rivals(states[place], place < n_found))
                for place in sorted(moving)
            }
            yield from self._ask(rival for each in rivals.values() for rival in each)
            for place, each in rivals.items():
                works = self._succeeds if place < n_found else self._flips
                best = min([states[place], *filter(works, each)], key=self._cost)
                moving -= {place} if best == states[place] else set()
                states[place] = best
        return states[:n_found], states[n_found:]

    def _rivals(self, state: State, is_limited: bool) -> Iterator[State]:
        moves = self._moves
        for number in state:
            rest = tuple(other for other in state if other != number)
            yield rest
            for other in moves.nearer(number) if len(state) <= 2 * _DEEPEST else ():
                if moves.all[other].is_allowed or not is_limited:
                    yield tuple(sorted((*rest, other)))
        for _ in range(_SUBSETS * (len(state) > 3)):
            yield tuple(compress(state, self._rng.random(len(state)) < self._rng.uniform(0.2, 0.9)))

    def _best_of(self, states: Iterable[State], n: int) -> list[State]:
        """The cheapest, of which none changes all the features that an earlier one does."""
        best: list[State] = []
        for state in sorted(states, key=self._cost):
            if len(best) < n and not any(self._units(each) <= self._units(state) for each in best):
                best.append(state)
        return best

    def _ask(self, states: Iterable[State]) -> Task[None]:
        if not (new := [state for state in dict.fromkeys(states) if state not in self._answers]):
            return
        inputs, is_valid = self._moves.inputs(_padded(new))
        self._answers |= dict.fromkeys(new)
        if len(inputs):
            predict = self._run.predict if new[0] else self._run.predict_instance
            asked = yield from predict(inputs, _STAGE)
            answers = map(_Answer, asked.labels.tolist(), asked.outputs)
            self._answers |= dict(zip(compress(new, is_valid), answers, strict=True))

    def _scored(self, states: list[State]) -> Task[tuple[Margins, Array]]:
        """The outputs that show how far states lean, the row itself first. All must be valid."""
        run, known = self._run, self._known
        if self._margins is None and known.decoder.kind == "label" and run.has_scores(known):
            inputs, _ = self._moves.inputs(_padded(states))
            self._margins, outputs = yield from run.classifier_scores(
                inputs, _STAGE, known, self._label
            )
        elif self._margins and self._margins.method:
            outputs = yield from run.outputs_for(
                self._margins, self._moves.inputs(_padded(states))[0], _STAGE
            )
        self._margins = self._margins or margins_of(known)
        if self._margins.method is None:
            outputs = np.array(
                [self._answer(state).outputs for state in states],
                dtype=known.outputs.dtype if known.outputs.dtype == object else None,
            )
        return self._margins, outputs

    def _label_named(self, to: Any) -> Any:
        decoder, to = self._known.decoder, plain(to)
        labels = [*dict.fromkeys([*decoder.possible_labels, *map(plain, self._background.classes)])]
        for name in (decoder.prediction, decoder.outcome, plain):
            for label in labels if isinstance(to, Hashable) else ():
                if name(label) == to:
                    return label
        outcomes = list(map(decoder.prediction, labels))
        raise ValueError(f"to must be one of the outcomes {brief(outcomes)}; got {brief(to)}.")

    def _answer(self, state: State) -> _Answer:
        return cast(_Answer, self._answers[state])

    def _is_goal(self, label: Any) -> bool:
        return bool(label == self._wanted if self._has_target else label != self._label)

    def _succeeds(self, state: State) -> bool:
        return (answer := self._answers[state]) is not None and self._is_goal(answer.label)

    def _flips(self, state: State) -> bool:
        return (answer := self._answers[state]) is not None and answer.label != self._label

    def _cost(self, state: State) -> tuple[int, float]:
        moves = [self._moves.all[number] for number in state]
        return sum(move.size for move in moves), sum(move.cost for move in moves)

    def _units(self, state: State) -> frozenset[int]:
        return frozenset(self._moves.all[number].unit for number in state)

    def _counterfactual(self, state: State, score: float | None) -> Counterfactual:
        (row, changed, differences), label = self._moves.applied(state), self._answer(state).label
        moves, decoder = [self._moves.all[number] for number in state], self._known.decoder
        return Counterfactual(
            differences,
            decoder.prediction(label),
            decoder.outcome(label),
            score,
            sum(move.distance for move in moves),
            self._space.dataset.table.names,
            row,
            changed,
            any(move.is_borrowed for move in moves),
        )

    def _flip_points(self, flips: list[State]) -> Iterator[FlipPoint]:
        units = self._space.dataset.units
        for unit, numbers, state in zip(units, self._moves.of_unit, flips, strict=True):
            tried = sum(self._answers[number,] is not None for number in numbers)
            if state:
                found = self._counterfactual(state, None)
                yield FlipPoint(
                    unit.name, tried, found.differences, found.outcome, found.is_borrowed
                )
            else:
                yield FlipPoint(unit.name, tried)


def _padded(states: list[State]) -> Ints:
    width = max(1, *map(len, states))
    return np.array([state + (-1,) * (width - len(state)) for state in states])
