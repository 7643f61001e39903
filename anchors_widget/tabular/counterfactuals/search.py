"""The search for the fewest and smallest changes to a row that give another prediction.

1. One call to the model tries every single move.
2. A beam search adds one move in each further call.
3. If that finds nothing short, we move toward real rows that have the wanted prediction.
4. We prune each counterfactual, dropping or shrinking moves while the prediction still flips.
5. We test whether each holds with a margin, and look for a replacement if it does not.

Under a budget, each step takes a share of the rows that are left.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, compress
from typing import Any, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import join_words
from anchors_widget._utils.types import Array, Floats, Task
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.model.predictions import Predictions
from anchors_widget.model.run import Run
from anchors_widget.model.scores import DecisionScores
from anchors_widget.results.display_data import Wording
from anchors_widget.results.reasons import Counterfactual, Counterfactuals, FlipPoint, Withheld
from anchors_widget.tabular.background import TableBackground
from anchors_widget.tabular.counterfactuals.constraints import Limits
from anchors_widget.tabular.counterfactuals.moves import Moves, Plan, swapped, thinned
from anchors_widget.tabular.row_space import RowSpace

_STAGE = "trying changes"
# For a non-deterministic model we repeat each flip a few times, and the survivors many more times.
_REPEATS = (3, 20)

# The rows in one step of the beam, and the same for a model that needs one call for each row.
_ROWS_A_STEP, _ROWS_ALONE = 1500, 300
_ROWS_FOR_MORE = 300  # in a step that only looks for further answers, which are longer
# A step tries every combination if that takes at most this many rows for each move in a plan.
_EXHAUSTIVE_ROWS = 12_000
# Otherwise it tries about this many moves for each of this many feature groups.
_BEAM_MOVES, _BEAM_GROUPS = 8, 30
# Beyond `_DEEP` moves, the search goes on only while each move brings the score closer.
_DEEP, _DEEPEST = 5, 12
# We do not look for plans with more than this many moves beyond the shortest one found.
_DEEPER_THAN_BEST = 2

# The real rows to move toward, and the random subsets of a long plan that pruning tries.
_SEEDS, _SUBSETS = 48, 48
# The values that test one change's margin, and the replacements tried for a plan that has none.
_MARGIN_VALUES, _REPLACEMENTS = 8, 12

# Shares of a budget: for the single moves, and what the beam and pruning leave for later steps.
_SINGLES_SHARE, _AFTER_BEAM, _AFTER_PRUNING = 0.3, 0.45, 0.2
_STEP_SHARE = 0.25  # of the rows that are left, for one step of the beam or one round of repeats
_GROUPS_ON_A_BUDGET = 8  # in a step of the beam, each with its best move


class CounterfactualSearch:
    """The whole search for one row's counterfactuals."""

    def __init__(
        self,
        space: RowSpace,
        background: TableBackground,
        run: Run,
        limits: Limits,
        rng: np.random.Generator,
    ) -> None:
        self._space, self._background, self._rng = space, background, rng
        self._budget = run.meter.budget or math.inf
        self._limits, self._moves = limits, Moves(space, limits, background.rows)
        self._decoder, self._reader = background.fingerprint.decoder, background.score_reader
        self._is_slow = background.fingerprint.depends_on_batch
        self._answers = ChangedRows(self._moves, run, self._reader, self._budget)

    def find(self, n: int, to: Any, wording: Wording) -> Task[Counterfactuals]:
        """Find up to `n` counterfactuals with the outcome `to`, or any other if it is None."""
        moves, answers, decoder = self._moves, self._answers, self._decoder
        answers.wanted = None if to is None else self._label_named(to)
        singles: list[Plan] = [(number,) for number in self._first_moves()]
        # The last step, which scores the answers, must always be affordable.
        n = int(min(n, max(self._budget / 20, 1)))
        answers.left -= n + 1
        yield from answers.ask([(), *singles])
        if (label := answers.labels[()]) == answers.wanted:
            raise ValueError(
                f"to must be another outcome than the row's own, {decoder.outcome(label)!r}."
            )
        found, flips = yield from self._search(singles, n)
        # A model may be non-deterministic only near its decision boundary, which set-up can miss.
        repeats = int(min(_REPEATS[-1], answers.left / (len(found) or 1)))
        if not (answers.is_random or self._is_slow or (yield from answers.confirm(found, repeats))):
            answers.is_random = True
            yield from answers.confirm(list(answers.labels), _REPEATS[-1], _STEP_SHARE)
            found, flips = yield from self._search(singles, n)
        outputs = yield from answers.scored(found)
        changed = []
        for place, plan in enumerate(found, 1):
            own = self._reader.scores(outputs, answers.labels[plan])
            score = None if own is None else float(plain(own[place]))
            changed.append(replace(self._changed(plan, score), has_margin=self._has_margin(plan)))
        return Counterfactuals(
            prediction=decoder.prediction(label),
            outcome=decoder.outcome(label),
            model_score=self._reader.model_score(outputs, label),
            wanted=None if answers.wanted is None else decoder.outcome(answers.wanted),
            found=tuple(changed),
            flip_points=tuple(self._flip_points(flips)),
            limits=self._limits_in_words(wording, bool(found)),
            tried=sum(map(moves.allows, answers.labels)) - 1,
            wording=wording,
        )

    def _first_moves(self) -> Iterable[int]:
        """Return the moves to try alone: all of them, or as many as a budget allows.

        Each group then gets those that the surrogate rates highest and lowest, and an even spread.
        """
        moves, most = self._moves, self._budget * _SINGLES_SHARE
        if len(moves.all) <= most:
            return range(len(moves.all))
        prior = self._background.prior(self._background.classes[0])
        shifts = moves.shifts(prior) if prior else np.zeros(len(moves.all))
        chosen: list[int] = []
        for place, numbers in enumerate(groups := sorted(filter(None, moves.of_group), key=len)):
            count = int((most - len(chosen)) / (len(groups) - place))
            numbers = [each for each in numbers if moves.allows((each,))] or numbers
            ends = (pick(numbers, key=shifts.__getitem__) for pick in (min, max))
            chosen += {*ends, *thinned(numbers, max(count - 1, 2))}
        chosen.sort(key=lambda each: (not moves.allows((each,)), -abs(shifts[each])))
        return sorted(chosen[: int(most)])

    def _search(self, singles: list[Plan], n: int) -> Task[tuple[list[Plan], list[Plan]]]:
        """Return the best plans, and each group's smallest move that flips by itself."""
        moves, allowed = self._moves, list(filter(self._moves.allows, singles))
        found = yield from self._beam_search(allowed, n)
        if allowed and not found and self._budget < math.inf:
            found = moves.best_of((yield from self._stacked(allowed)), n)
        if not found or (len(found[0]) > _DEEP and self._budget == math.inf):
            found = moves.best_of([*found, *(yield from self._from_real_rows())], n)
        flips = [self._nearest_flip(numbers, is_private=False) for numbers in moves.of_group]
        found, flips = yield from self._prune(found, flips)
        found = moves.best_of(filter(self._needs_every_move, found), n)
        return (yield from self._with_margins(found, flips, n)), flips

    def _with_margins(self, found: list[Plan], flips: list[Plan], n: int) -> Task[list[Plan]]:
        """Test the plans' margins. Among plans of one size, prefer those that have one."""
        moves, answers = self._moves, self._answers
        yield from answers.ask((p for plan in found for p in self._margin(plan) or ()), 0.75, False)
        if not (fragile := [plan for plan in found if self._has_margin(plan) is False]):
            return found
        options = [[plan for plan in flips if plan and moves.allows(plan)]]
        for plan in fragile:
            farther = ((n, thinned(moves.farther(n), _REPLACEMENTS)) for n in plan)
            options.append([swapped(plan, n, other) for n, others in farther for other in others])
        yield from answers.ask((plan for each in options for plan in each), _STEP_SHARE)
        working = (sorted(filter(answers.succeeds, each), key=moves.cost) for each in options)
        rivals = sorted({plan for each in working for plan in each[:_REPLACEMENTS]}, key=moves.cost)
        tests = ([*(self._margin(plan) or ()), *_shorter(plan)] for plan in rivals)
        yield from answers.ask((plan for each in tests for plan in each), 0.5, False)
        found += [
            each for each in rivals if self._has_margin(each) and self._needs_every_move(each)
        ]
        return moves.best_of(
            found, n, lambda p: (moves.cost(p)[0], self._has_margin(p) is False, moves.cost(p))
        )

    def _margin(self, plan: Plan) -> list[Plan] | None:
        return self._moves.margin_of(plan, int(np.clip(self._budget / 125, 2, _MARGIN_VALUES)))

    def _has_margin(self, plan: Plan) -> bool | None:
        margin, answers = self._margin(plan), self._answers
        if not all(answers.succeeds(each) for each in margin or () if each in answers.labels):
            return False
        return None if margin is None or not answers.seen.issuperset(margin) else True

    def _needs_every_move(self, plan: Plan) -> bool:
        """Return whether we know that a plan fails without any one of its moves."""
        answers = self._answers
        return all(each in answers.seen and not answers.succeeds(each) for each in _shorter(plan))

    def _stacked(self, singles: list[Plan]) -> Task[list[Plan]]:
        """Add up the best move of each group, best first. That takes one row for each depth."""
        gains = self._with_hints(singles, (yield from self._gains(singles)))
        steps = self._steps(singles, gains, _DEEPEST)
        plans = [tuple(sorted(each)) for each in accumulate((number,) for number in steps)]
        yield from self._answers.ask(plans, _STEP_SHARE)
        return list(filter(self._answers.succeeds, plans))

    def _limits_in_words(self, wording: Wording, has_answer: bool) -> tuple[str, ...]:
        limits = self._limits.in_words(self._space.dataset, wording)
        if has_answer or not (names := [wording.name(u.name) for u in self._moves.left_alone()]):
            return limits
        kinds = "IDs, free text, unread dates and rare values are never proposed"
        return (*limits, f"{join_words(names, 'and')} stayed the same, since {kinds}")

    def _nearest_flip(self, numbers: list[int], is_private: bool) -> Plan:
        """Return the cheapest of some moves that flips the prediction by itself."""
        plans = ((each,) for each in numbers if self._moves.all[each].is_private == is_private)
        return min(filter(self._answers.flips, plans), key=self._moves.cost, default=())

    def _from_real_rows(self) -> Task[list[Plan]]:
        """Move toward real rows with the wanted prediction: the nearest, and some others."""
        background = self._background
        rows = background.rows[[self._answers.is_goal(label) for label in background.labels]]
        distances = self._space.binned_row.distances(background.dataset.whole_rows(rows))
        rows = rows[np.argsort(distances.sum(axis=0), kind="stable")]
        chosen = [*rows[: _SEEDS // 2], *thinned(list(rows[_SEEDS // 2 :]), _SEEDS // 2)]
        plans = self._moves.toward(np.array(chosen, dtype=int))
        yield from self._answers.ask(plans, _STEP_SHARE / 2)
        return list(filter(self._answers.succeeds, plans))

    def _prune(self, found: list[Plan], flips: list[Plan]) -> Task[tuple[list[Plan], list[Plan]]]:
        """Drop or shrink one move at a time, for as long as the prediction still flips."""
        plans, n_found = [*found, *flips], len(found)
        moving = {place for place, plan in enumerate(plans) if plan}
        while moving:
            rivals = {i: list(self._rivals(plans[i], i < n_found)) for i in sorted(moving)}
            asked = [rival for each in rivals.values() for rival in each]
            if self._budget < math.inf:  # First of all, we must show that each move is necessary.
                spare = max(self._answers.left - self._budget * _AFTER_PRUNING, 0)
                shorter = [each for plan in plans[:n_found] for each in _shorter(plan)]
                new = [each for each in asked if each not in self._answers.seen]
                asked = shorter + thinned(new, int(spare / 2))
            yield from self._answers.ask(asked)
            for place, each in rivals.items():
                works = self._answers.succeeds if place < n_found else self._answers.flips
                best = min([plans[place], *filter(works, each)], key=self._moves.cost)
                if best == plans[place]:
                    moving.remove(place)
                plans[place] = best
        return plans[:n_found], plans[n_found:]

    def _rivals(self, plan: Plan, is_limited: bool) -> Iterator[Plan]:
        """Yield cheaper variants of a plan. If `is_limited`, they use only allowed moves."""
        moves = self._moves
        for number in plan:
            yield swapped(plan, number)
            for other in moves.nearer(number) if len(plan) <= _DEEPEST else ():
                if moves.all[other].is_allowed or not is_limited:
                    yield swapped(plan, number, other)
        for _ in range(_SUBSETS * (len(plan) > 3)):
            yield tuple(compress(plan, self._rng.random(len(plan)) < self._rng.uniform(0.2, 0.9)))

    def _label_named(self, to: Any) -> Any:
        decoder, to = self._decoder, plain(to)
        labels = [*dict.fromkeys([*decoder.possible_labels, *map(plain, self._background.classes)])]
        for name in (decoder.prediction, decoder.outcome, plain):
            for label in labels if isinstance(to, Hashable) else ():
                if name(label) == to:
                    return label
        outcomes = list(map(decoder.prediction, labels))
        raise ValueError(f"to must be one of the outcomes {brief(outcomes)}; got {brief(to)}.")

    def _changed(self, plan: Plan, score: float | None) -> Counterfactual:
        (changes, differences), label = self._moves.applied(plan), self._answers.labels[plan]
        return Counterfactual(
            differences,
            self._decoder.prediction(label),
            self._decoder.outcome(label),
            score,
            sum(self._moves.all[number].distance for number in plan),
            self._space.dataset.table.names,
            tuple(changes.get(*each) for each in enumerate(self._space.binned_row.row)),
            tuple(changes),
            has_own_score=True,
        )

    def _flip_points(self, flips: list[Plan]) -> Iterator[FlipPoint]:
        """Yield, for each feature group, the smallest change to it alone that flips."""
        groups = self._space.dataset.feature_groups
        for group, numbers, plan in zip(groups, self._moves.of_group, flips, strict=True):
            tried = sum((number,) in self._answers.labels for number in numbers)
            if plan:
                found = self._changed(plan, None)
                yield FlipPoint(group.name, tried, found.differences, found.outcome)
            elif private := self._nearest_flip(numbers, is_private=True):
                outcome = self._decoder.outcome(self._answers.labels[private])
                is_offered = self._space.dataset.offered[group.features].any()
                why: Withheld = "rare" if is_offered else "excluded"
                why = "protected" if self._limits.protected.intersection(group.features) else why
                yield FlipPoint(group.name, tried, outcome=outcome, withheld=why)
            else:  # A flip that we could not afford to repeat leaves the question open.
                is_open = any((number,) in self._answers.unconfirmed for number in numbers)
                yield FlipPoint(group.name, 0 if is_open else tried)

    def _beam_search(self, singles: list[Plan], n: int) -> Task[list[Plan]]:
        """Extend the most promising plans by one move at a time, until `n` of them succeed."""
        moves, answers = self._moves, self._answers
        found, beam = moves.best_of(filter(answers.succeeds, singles), n), singles
        is_narrow = len(singles) <= _BEAM_MOVES * _BEAM_GROUPS and not self._is_slow
        is_discrete = is_narrow and max(map(len, moves.of_group)) <= 2 * _BEAM_MOVES
        steps, furthest = list[int](), 0.0
        for depth in range(2, _DEEPEST + 1):
            taken = [moves.groups(plan) for plan in found]
            is_done = len(found) >= n or (found and depth > len(found[0]) + _DEEPER_THAN_BEST)
            beam = [plan for plan in beam if not any(each <= moves.groups(plan) for each in taken)]
            if is_done or not beam or answers.left < self._budget * _AFTER_BEAM:
                break
            affordable = answers.left * _STEP_SHARE
            if is_discrete and len(beam) * len(singles) <= min(
                _EXHAUSTIVE_ROWS * depth, affordable
            ):
                added = [number for (number,) in singles]
            else:
                gains = yield from self._gains(beam)
                if depth > _DEEP and gains.max() <= furthest:
                    break
                furthest, gains = gains.max(), self._with_hints(beam, gains)
                steps = added = steps or self._steps(
                    beam, gains, _GROUPS_ON_A_BUDGET if affordable < _ROWS_ALONE else 0
                )
                rows = _ROWS_ALONE if self._is_slow else _ROWS_A_STEP // (1 + 2 * (depth > _DEEP))
                rows = min(rows, _ROWS_FOR_MORE) if found else rows
                beam = self._leaders(beam, gains, max(2, int(min(rows, affordable)) // len(steps)))
            yield from answers.ask(beam := self._grown(beam, added, taken), _STEP_SHARE)
            found = moves.best_of([*found, *filter(answers.succeeds, beam)], n)
        return found

    def _grown(self, beam: list[Plan], added: list[int], taken: list[frozenset[int]]) -> list[Plan]:
        """Extend each plan by each move, unless it would then contain a found plan's groups."""
        group_of, grown = [move.group for move in self._moves.all], dict[Plan, None]()
        for plan in beam:
            groups = self._moves.groups(plan)
            closed = groups.union(*(each - groups for each in taken if len(each - groups) == 1))
            extended = (tuple(sorted((*plan, n))) for n in added if group_of[n] not in closed)
            grown |= dict.fromkeys(extended)
        return list(grown)

    def _gains(self, plans: list[Plan]) -> Task[Floats]:
        """Return how far each plan moves the model's score toward the goal."""
        label, sign = self._answers.heading
        is_valid = self._answers.can_score(plans)
        outputs = yield from self._answers.scored(list(compress(plans, is_valid)))
        own, *others = sign * self._reader.inside(outputs, label)
        gains = np.zeros(len(plans))
        gains[is_valid] = np.subtract(others, own)
        return gains

    def _with_hints(self, plans: list[Plan], gains: Floats) -> Floats:
        """Break ties between the gains with the surrogate's estimates."""
        label, sign = self._answers.heading
        if (prior := self._background.prior(label)) is None:
            return gains
        hints = sign * self._moves.shifts(prior)
        hinted = np.array([hints[list(plan)].sum() for plan in plans])
        weight = 1e-3 * np.abs(gains).max() or 1.0
        return np.asarray(gains + weight * hinted / (np.abs(hinted).max() or 1))

    def _steps(self, plans: list[Plan], gains: Floats, few: int) -> list[int]:
        """Choose moves for the most promising groups: the best, and others across the range.

        With `few`, choose only the best move, and for only that many groups.
        """
        by_group: dict[int, dict[int, float]] = {}
        for plan, gain in zip(plans, gains.tolist(), strict=True):
            for number in plan:
                moves = by_group.setdefault(self._moves.all[number].group, {})
                moves[number] = max(gain, moves.get(number, -np.inf))
        steps: list[int] = []
        ranked = sorted(by_group.values(), key=lambda each: -max(each.values()))
        for moves in ranked[: few or _BEAM_GROUPS]:
            helpful = [number for number, gain in moves.items() if gain > 0]
            spread = [*thinned(helpful, _BEAM_MOVES - 3), *thinned(list(moves), 2)] * (not few)
            steps += dict.fromkeys([max(moves, key=moves.__getitem__), *spread])
        return steps

    def _leaders(self, plans: list[Plan], gains: Floats, width: int) -> list[Plan]:
        """Choose the next beam, alternating between the most gain and the most gain per cost.

        Every set of feature groups gets one place before any gets a second, so that the
        counterfactuals differ from each other.
        """
        costs = np.array([self._moves.cost(plan)[1] for plan in plans])
        orders = []
        for worth in (gains, gains / (costs + 0.05)):
            order = np.argsort(-worth, kind="stable")[: 8 * width]
            sets = pd.Series([self._moves.groups(plans[index]) for index in order])
            turns = sets.groupby(pd.factorize(sets)[0]).cumcount().to_numpy()
            ranks = turns + len(plans) * (gains[order] <= 0)
            orders.append(order[np.argsort(ranks, kind="stable")])
        return [plans[index] for index in dict.fromkeys(np.ravel(orders, "F").tolist())][:width]


def _shorter(plan: Plan) -> list[Plan]:
    return [swapped(plan, number) for number in plan]


class ChangedRows:
    """The model's predictions for the plans that have been tried."""

    def __init__(self, moves: Moves, run: Run, reader: DecisionScores, budget: float) -> None:
        self._moves, self._run, self._known = moves, run, cast(Predictions, run.known)
        # We count the most that the checks can cost, so that no result depends on earlier calls.
        self.left = budget - len(self._known.inputs) - 3
        self.wanted: Any = None  # The wanted label, or None for any but the row's own.
        self.labels: dict[Plan, Any] = {}  # Plans that `valid` rejects have no entry.
        self._outputs: dict[Plan, Array] = {}
        # A classifier's scores take calls of their own. Other models' outputs are their scores.
        self._reader, self._scores = reader, {} if reader.method else self._outputs
        self.seen: set[Plan] = set()
        self.unconfirmed: set[Plan] = set()  # They flipped, but the budget allowed no repeats.
        self.is_random = self._known.noise is not None

    def ask(self, plans: Iterable[Plan], share: float = 1, repeats: bool = True) -> Task[None]:
        """Get the predictions for new plans, as far as a share of the remaining rows allows."""
        new = [plan for plan in dict.fromkeys(plans) if plan not in self.seen]
        if not (new := new[: self._affordable(share, len(new))]):
            return
        inputs, is_valid = self._moves.inputs(new)
        self.seen.update(new)
        self.left -= len(inputs)
        if len(inputs):
            predict = self._run.predict if new[0] else self._run.predict_instance
            asked, valid = (yield from predict(inputs, _STAGE)), list(compress(new, is_valid))
            self.labels.update(zip(valid, asked.labels.tolist(), strict=True))
            self._outputs.update(zip(valid, asked.outputs, strict=True))
            for count in _REPEATS if self.is_random and repeats else ():
                yield from self.confirm(valid, count, _STEP_SHARE)

    def confirm(self, plans: Iterable[Plan], repeats: int, share: float = 1) -> Task[bool]:
        """Repeat the plans that flip, and return whether all of them flip every time.

        A plan that ever gets a different label is recorded as not flipping. One that we cannot
        afford to repeat is forgotten.
        """
        if not (flipping := list(filter(self.flips, plans))) or not repeats:
            return True
        if (most := self._affordable(share / repeats, len(flipping))) < len(flipping):
            # The larger changes are the likelier to flip every time.
            ranked = sorted(
                flipping, key=lambda plan: (self._moves.allows(plan), self._moves.cost(plan))
            )
            flipping = thinned(ranked[::-1][: max(most, len(ranked) // 2)], most)
            for plan in set(ranked).difference(flipping):
                del self.labels[plan]
                self.seen.remove(plan)
                self.unconfirmed.add(plan)
        if not flipping:
            return False
        inputs, _ = self._moves.inputs(flipping)
        self.left -= len(inputs) * repeats
        said = yield from self._run.predict(inputs[np.arange(len(inputs)).repeat(repeats)], _STAGE)
        draws = zip(flipping, said.labels.reshape(-1, repeats), strict=True)
        lucky = [plan for plan, labels in draws if (labels != self.labels[plan]).any()]
        self.labels.update(dict.fromkeys(lucky, self.labels[()]))
        return not lucky

    def can_score(self, plans: list[Plan]) -> list[bool]:
        """Return which plans have a score, or can get one within the budget."""
        new = [plan for plan in plans if plan in self.labels and plan not in self._scores]
        affordable = set(thinned(new, self._affordable(1 / 3, len(new))))
        return [plan in self._scores or plan in affordable for plan in plans]

    def scored(self, plans: list[Plan]) -> Task[Array]:
        """Return the outputs that hold the scores of the unchanged row, and then of each plan."""
        plans = [(), *plans]
        if new := [plan for plan in plans if plan not in self._scores]:
            inputs, _ = self._moves.inputs(new)
            self.left -= len(inputs)
            outputs = yield from self._run.outputs_for(self._reader, inputs, _STAGE)
            self._scores.update(zip(new, outputs, strict=True))
        is_labels = self._known.outputs.dtype == object and not self._reader.method
        return np.array([self._scores[plan] for plan in plans], dtype=object if is_labels else None)

    def _affordable(self, share: float, most: int) -> int:
        return int(np.clip(self.left * share + 1e-9, 0, most))

    @property
    def heading(self) -> tuple[Any, int]:
        """A label, and 1 to move toward it or -1 to move away from it."""
        return (self.labels[()], -1) if self.wanted is None else (self.wanted, 1)

    def is_goal(self, label: Any) -> bool:
        return bool(label != self.labels[()] if self.wanted is None else label == self.wanted)

    def succeeds(self, plan: Plan) -> bool:
        return plan in self.labels and self.is_goal(self.labels[plan])

    def flips(self, plan: Plan) -> bool:
        return plan in self.labels and self.labels[plan] != self.labels[()]
