"""The fewest and smallest changes that give another prediction.

One call tries every single change. A beam then adds one change a call, and where that fails, real
rows with the wanted prediction show a way. Each answer is last pared down, on the model.
"""

from collections.abc import Hashable, Iterator
from itertools import compress
from typing import Any

import numpy as np

from anchors_widget._utils.formatting import join_words
from anchors_widget._utils.tasks import Task
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.model.run import Run
from anchors_widget.records.counterfactuals_record import Counterfactual, FlipPoint, Withheld
from anchors_widget.records.wording import Wording
from anchors_widget.results.counterfactuals import Counterfactuals
from anchors_widget.tabular.binning.dataset import Unit
from anchors_widget.tabular.reasons.beam import DEEP, DEEPEST, Beam
from anchors_widget.tabular.reasons.changed_rows import ChangedRows
from anchors_widget.tabular.reasons.grid import thinned
from anchors_widget.tabular.reasons.limits import Limits
from anchors_widget.tabular.reasons.moves import Moves, State
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.table_background import TableBackground

_SEEDS, _SUBSETS = 48, 48


class CounterfactualSearch:
    def __init__(
        self,
        space: RowSpace,
        background: TableBackground,
        run: Run,
        limits: Limits,
        rng: np.random.Generator,
    ) -> None:
        self._space, self._background, self._rng = space, background, rng
        self._limits, self._moves = limits, Moves(space, limits, background.rows)
        self._decoder = background.fingerprint.decoder
        self._answers = ChangedRows(self._moves, run, background.fingerprint)

    def find(self, n: int, to: Any, wording: Wording) -> Task[Counterfactuals]:
        moves, answers, decoder = self._moves, self._answers, self._decoder
        answers.wanted = None if to is None else self._label_named(to)
        singles: list[State] = [(number,) for number in range(len(moves.all))]
        yield from answers.ask([(), *singles])
        if (label := answers.labels[()]) == answers.wanted:
            raise ValueError(
                f"to must be another outcome than the row's own, {decoder.outcome(label)!r}."
            )
        found, flips = yield from self._search(singles, n)
        # Set-up can miss that a model is random near its boundary, which is where the search looks.
        is_cheap = not self._background.fingerprint.depends_on_batch
        if not answers.is_random and is_cheap and not (yield from answers.confirm(found)):
            answers.is_random = True
            yield from answers.confirm(list(answers.labels))
            found, flips = yield from self._search(singles, n)
        margins, outputs = yield from answers.scored(found)
        scores = [margins.scores(outputs, answers.labels[state]) for state in found]
        return Counterfactuals(
            prediction=decoder.prediction(label),
            outcome=decoder.outcome(label),
            model_score=margins.model_score(outputs, label),
            wanted=None if answers.wanted is None else decoder.outcome(answers.wanted),
            found=tuple(
                self._counterfactual(state, None if own is None else float(plain(own[place])))
                for place, (state, own) in enumerate(zip(found, scores, strict=True), 1)
            ),
            flip_points=tuple(self._flip_points(flips)),
            limits=self._limits_in_words(wording, bool(found)),
            tried=sum(map(self._is_allowed, answers.labels)) - 1,
            wording=wording,
        )

    def _search(self, singles: list[State], n: int) -> Task[tuple[list[State], list[State]]]:
        """The best answers, and for each feature the nearest change that flips by itself."""
        moves, allowed = self._moves, list(filter(self._is_allowed, singles))
        found = yield from Beam(moves, self._answers, self._background).search(allowed, n)
        if not found or len(found[0]) > DEEP:
            found = moves.best_of([*found, *(yield from self._from_real_rows())], n)
        flips = [self._nearest_flip(numbers, is_private=False) for numbers in moves.of_unit]
        found, flips = yield from self._pare(found, flips)
        return moves.best_of(found, n), flips

    def _limits_in_words(self, wording: Wording, has_answer: bool) -> tuple[str, ...]:
        limits = self._limits.in_words(self._space.dataset, wording)
        if has_answer or not (names := [wording.name(u.name) for u in self._moves.left_alone()]):
            return limits
        kinds = "IDs, free text, unread dates and rare values are never proposed"
        return (*limits, f"{join_words(names, 'and')} stayed the same, since {kinds}")

    def _nearest_flip(self, numbers: list[int], is_private: bool) -> State:
        """The cheapest of some moves that flips the prediction by itself."""
        states = ((each,) for each in numbers if self._moves.all[each].is_private == is_private)
        return min(filter(self._answers.flips, states), key=self._moves.cost, default=())

    def _is_allowed(self, state: State) -> bool:
        return all(self._moves.all[number].is_allowed for number in state)

    def _from_real_rows(self) -> Task[list[State]]:
        """Move toward real rows with the wanted prediction: the nearest, and some others."""
        background = self._background
        rows = background.rows[[self._answers.is_goal(label) for label in background.labels]]
        distances = self._space.binned_row.distances(background.dataset.whole_rows(rows)).sum(
            axis=0
        )
        rows = rows[np.argsort(distances, kind="stable")]
        chosen = [*rows[: _SEEDS // 2], *thinned(list(rows[_SEEDS // 2 :]), _SEEDS // 2)]
        states = [tuple(sorted(self._moves.toward(row))) for row in chosen]
        yield from self._answers.ask(states)
        return list(filter(self._answers.succeeds, states))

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
            yield from self._answers.ask(rival for each in rivals.values() for rival in each)
            for place, each in rivals.items():
                works = self._answers.succeeds if place < n_found else self._answers.flips
                best = min([states[place], *filter(works, each)], key=self._moves.cost)
                moving -= {place} if best == states[place] else set()
                states[place] = best
        return states[:n_found], states[n_found:]

    def _rivals(self, state: State, is_limited: bool) -> Iterator[State]:
        moves = self._moves
        for number in state:
            rest = tuple(other for other in state if other != number)
            yield rest
            for other in moves.nearer(number) if len(state) <= DEEPEST else ():
                if moves.all[other].is_allowed or not is_limited:
                    yield tuple(sorted((*rest, other)))
        for _ in range(_SUBSETS * (len(state) > 3)):
            yield tuple(compress(state, self._rng.random(len(state)) < self._rng.uniform(0.2, 0.9)))

    def _label_named(self, to: Any) -> Any:
        decoder, to = self._decoder, plain(to)
        labels = [*dict.fromkeys([*decoder.possible_labels, *map(plain, self._background.classes)])]
        for name in (decoder.prediction, decoder.outcome, plain):
            for label in labels if isinstance(to, Hashable) else ():
                if name(label) == to:
                    return label
        outcomes = list(map(decoder.prediction, labels))
        raise ValueError(f"to must be one of the outcomes {brief(outcomes)}; got {brief(to)}.")

    def _counterfactual(self, state: State, score: float | None) -> Counterfactual:
        (row, changed, differences), label = self._moves.applied(state), self._answers.labels[state]
        moves, decoder = [self._moves.all[number] for number in state], self._decoder
        return Counterfactual(
            differences,
            decoder.prediction(label),
            decoder.outcome(label),
            score,
            sum(move.distance for move in moves),
            self._space.dataset.table.names,
            row,
            changed,
            has_own_score=True,
        )

    def _why_withheld(self, unit: Unit) -> Withheld:
        return "rare" if self._space.dataset.offered[unit.features].any() else "excluded"

    def _flip_points(self, flips: list[State]) -> Iterator[FlipPoint]:
        units = self._space.dataset.units
        for unit, numbers, state in zip(units, self._moves.of_unit, flips, strict=True):
            tried = sum((number,) in self._answers.labels for number in numbers)
            if state:
                found = self._counterfactual(state, None)
                yield FlipPoint(unit.name, tried, found.differences, found.outcome)
            elif private := self._nearest_flip(numbers, is_private=True):
                outcome = self._decoder.outcome(self._answers.labels[private])
                yield FlipPoint(
                    unit.name, tried, outcome=outcome, withheld=self._why_withheld(unit)
                )
            else:
                yield FlipPoint(unit.name, tried)
