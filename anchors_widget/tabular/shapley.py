"""Each feature's contribution to a prediction, as a Shapley value.

We compare the explained row with the rows that got another prediction, and estimate the Shapley
values by permutation sampling. Each random order of the features starts from one of those rows, and
replaces its values with the explained row's, one feature group at a time. The change in the score
at each step is one sample of that group's contribution. To reduce the variance, we pair each order
with its reverse, and use the starting values as control variates.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Bools, Floats, Ints, Task
from anchors_widget._utils.values import is_missing
from anchors_widget.model.predictions import Inputs
from anchors_widget.model.run import Run
from anchors_widget.results.reasons import Reason, Reasons
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.tabular.background import TableBackground
from anchors_widget.tabular.data.dataset import FeatureGroup
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.row_space import RowSpace

_STAGE = "weighing reasons"
# We aim to send the model this many rows, using a number of pairs of orders within this range.
_ROWS, _PAIRS_RANGE = 9000, (128, 512)
_LABELS_MULTIPLE = 2  # A label is less informative than a score, so it needs more orders.
_PAIRS_ALONE = 24  # The pairs for a model that needs one call for each row.
# A table with more than `_WIDEST` feature groups is first screened with a few orders. The best
# `_SCREENED` groups then get the full number of orders, in which the others move together.
_WIDEST, _SCREENED, _FEWEST_PAIRS = 48, 32, 3
# With this many pairs for each feature, its bins are control variates as well as its value.
_PAIRS_FOR_BINS = 64
# A contribution is clear if it exceeds this many standard errors and this share of the largest.
_CLEAR_Z, _NEGLIGIBLE = 3.0, 0.01
# A gain below this share of an order's range of scores is rounding error in the model.
_ROUNDING = 1e-5
_REFERENCE_ROWS, _REFERENCE_ROWS_ALONE = 256, 16
_CELLS_AT_ONCE = 10_000_000


class _Estimate(NamedTuple):
    """An estimate and its standard error."""

    mean: float
    error: float


def find_reasons(
    space: RowSpace, background: TableBackground, run: Run, n: int, rng: np.random.Generator
) -> Task[Reasons]:
    """Estimate every feature group's contribution to one row's prediction."""
    groups, known = space.dataset.feature_groups, background.fingerprint
    count = _REFERENCE_ROWS_ALONE if known.depends_on_batch else _REFERENCE_ROWS
    label, decision_scores, reference = yield from run.score(
        _reference_inputs(space, count), _STAGE
    )
    rows = background.rows[background.labels != label]
    if not is_common(len(rows)):  # The mean of so few rows would not be private.
        rows = background.rows

    is_wide = len(groups) > _WIDEST
    pairs = int(np.clip(_ROWS // (2 * min(len(groups), _WIDEST)), *_PAIRS_RANGE))
    pairs *= _LABELS_MULTIPLE if decision_scores.unit == "agreement" else 1
    pairs = _PAIRS_ALONE if known.depends_on_batch else pairs
    first = min(pairs, max(_ROWS // (2 * len(groups)), _FEWEST_PAIRS)) if is_wide else pairs

    weighed, estimates = list(range(len(groups))), [_Estimate(0, 0)] * len(groups)

    def weigh(count: int) -> Task[tuple[_Estimate, float, int]]:
        """Estimate the `weighed` groups. Return the baseline, the row's score and its direction."""
        orders = _Orders(space, rows, [groups[index].positions for index in weighed], count, rng)
        outputs = yield from run.outputs_for(decision_scores, orders.inputs, _STAGE)
        scores, direction = decision_scores.toward(outputs, label, reference)
        gains, baseline, own_score = orders.read(scores)
        for index, own_gains in zip(weighed, gains.T, strict=False):
            estimates[index] = _estimate(background, groups[index], orders, own_gains)
        return baseline, own_score, direction

    baseline, own_score, direction = yield from weigh(first)
    if is_wide:
        promise = np.array([abs(each.mean) + each.error for each in estimates])
        if decision_scores.unit == "agreement":
            # A few orders seldom change a label, so the surrogate helps to rank the groups.
            influence = background.influence(label)
            hints = np.array([influence[group.features].sum() for group in groups])
            promise += hints * promise.max() / (hints.max() + 1e-12)
        weighed = np.argsort(-promise, kind="stable")[:_SCREENED].tolist()
        baseline, own_score, _ = yield from weigh(pairs)
    baseline, *estimates = _adding_up_to(own_score, [baseline, *estimates])

    least = _NEGLIGIBLE * max(abs(each.mean) for each in estimates)
    features = []
    for index, (group, (effect, error)) in enumerate(zip(groups, estimates, strict=True)):
        is_clear = index in weighed and abs(effect) > max(_CLEAR_Z * error, least, 1e-12)
        value, *shares = _value(space, group)
        features.append(Reason(group.name, value, effect, error, is_clear, *shares))
    return Reasons(
        prediction=known.decoder.prediction(label),
        outcome=known.decoder.outcome(label),
        model_score=decision_scores.model_score(reference, label),
        unit=decision_scores.unit,
        direction=direction,
        features=tuple(sorted(features, key=lambda each: -each.effect)),
        n=n,
        orders=2 * pairs,
        baseline=baseline.mean if is_common(len(rows)) else None,
        compared_with_all=rows is background.rows,
    )


def _reference_inputs(space: RowSpace, count: int) -> Inputs:
    """Return the explained row, followed by evenly spaced rows of the data.

    These rows set the scale of the scores, so they must not depend on the seed.
    """
    rows = np.unique(np.linspace(0, space.dataset.table.size - 1, count).astype(int))
    source_rows = space.dataset.whole_rows(rows)
    valid = source_rows[:, space.are_valid(source_rows)]
    return Inputs(space.build, np.hstack([space.instance(), valid]))


def _differs(space: RowSpace, positions: list[int], rows: Ints) -> Bools:
    """Return which rows may differ from the explained row in some columns."""
    differs = np.zeros(len(rows), dtype=bool)
    for position in positions:
        own = space.binned_row.row[position]
        # Missing values come in several kinds, and other objects may not be comparable.
        if differs.all() or not pd.api.types.is_scalar(own) or is_missing(own):
            return np.ones(len(rows), dtype=bool)
        cells = space.dataset.table.columns[position].iloc[rows].tolist()
        differs |= [type(cell) is not type(own) or cell != own for cell in cells]
    return differs


def _adding_up_to(total: float, terms: list[_Estimate]) -> list[_Estimate]:
    """Adjust the baseline, which comes first, and the contributions to add up to a total.

    The terms share the difference in proportion to their variances, so a term with no error is
    unchanged. Any part that their errors cannot explain goes to the baseline. This happens, for
    example, with rare values that no order started from.
    """
    means, errors = np.array(terms).T
    gap, error = total - means.sum(), np.hypot.reduce(errors)
    shared = np.clip(gap, -_CLEAR_Z * error, _CLEAR_Z * error)
    means += shared * (errors / (error or 1)) ** 2
    means[0] += gap - shared
    return list(map(_Estimate, means.tolist(), errors.tolist()))


def _estimate(
    background: TableBackground, group: FeatureGroup, orders: "_Orders", gains: Floats
) -> _Estimate:
    """Estimate a group's contribution from its gains, using control variates.

    A step's gain depends mostly on the value that it replaces. So we regress the gains on how the
    starting values differ from those of all compared rows. This removes most of the noise, and all
    of it for a linear model.
    """
    if not np.ptp(gains):
        return _Estimate(float(gains[0]), 0.0)
    controls, rows = [], orders.rows
    for column in (background.dataset.columns[feature] for feature in group.features):
        if isinstance(column, OrderedColumn) and (finite := column.is_finite(rows)).any():
            values = column.keys[rows[finite]].astype(float)
            size = np.abs(values).max() or 1  # Rescale, so that no square overflows.
            centred = column.keys[orders.starts] / size - (values / size).mean()
            centred = np.where(column.is_finite(orders.starts), centred, 0)
            controls.append(centred / ((values / size).std() or 1))
        if len(gains) >= _PAIRS_FOR_BINS * len(group.features):
            seen = column.coarse[column.bins(orders.starts)]
            shares = np.bincount(column.coarse[column.bins(rows)]) / len(rows)
            controls += [(seen == each) - shares[each] for each in np.unique(seen)[1:]]
    design = np.column_stack([np.ones(len(gains)), *controls[: len(gains) - 2]])
    inverse = np.linalg.pinv(design, 1e-10)
    residuals = gains - design @ (inverse @ gains)
    degrees_of_freedom = max(len(gains) - design.shape[1], 1)
    error = np.hypot.reduce(residuals) * np.sqrt(inverse[0] @ inverse[0] / degrees_of_freedom)
    # In a long table, the compared rows are themselves a sample.
    unscored = 1 - len(background.rows) / len(background.all_rows)
    error = np.hypot(error, _deviation(gains) * np.sqrt(unscored / len(rows)))
    return _Estimate(float(inverse[0] @ gains), float(error))


def _deviation(values: Floats) -> float:
    """Compute the standard deviation without squaring, which could overflow."""
    return float(np.hypot.reduce(values - values.mean()) / np.sqrt(len(values)))


def _value(space: RowSpace, group: FeatureGroup) -> tuple[Any, ...]:
    """Return the row's value and, if it has an order, the shares of the data below and above it."""
    if not (column := space.dataset.only_feature(group)):
        values = tuple(space.binned_row.row[position] for position in group.positions)
        return (values if len(values) > 1 else values[0],)
    own, size = space.binned_row.binned[group.features[0]], int(column.counts.sum())
    if column.kind == "category" or own.key is None or not size:
        return (own.value,)
    sides = (column.distinct < own.key, column.distinct > own.key)
    return own.value, *(int(column.counts[side].sum()) / size for side in sides)


class _Orders:
    """Random orders of the players, and the rows along them, which are built on demand.

    A player is a list of column positions that change in one step. Any columns that are not listed
    form one more player. A point is one row along one order, and is numbered
    `order * (n_players + 1) + steps_taken`.
    """

    def __init__(
        self,
        space: RowSpace,
        rows: Ints,
        players: list[list[int]],
        pairs: int,
        rng: np.random.Generator,
    ) -> None:
        rest = sorted(set(range(space.n_parts)).difference(*players))
        players = [*players, rest] if rest else players
        self._space, self._width, self.rows = space, len(players), rows
        self.starts = np.resize(rng.permutation(rows), pairs)
        forth = rng.permuted(np.tile(np.arange(self._width), (pairs, 1)), axis=1)
        # For each order and player: the step at which it moves, and whether that changes the row.
        self._steps = np.stack([forth, self._width - 1 - forth], axis=1).reshape(2 * pairs, -1)
        differs = [_differs(space, positions, self.starts) for positions in players]
        self._moves = np.column_stack(differs).repeat(2, axis=0)
        self._player_of = np.empty(space.n_parts, dtype=int)
        for player, positions in enumerate(players):
            self._player_of[positions] = player
        if space.checks_validity:
            self._postpone_invalid_steps()
        self.inputs = Inputs(lambda some: space.build(self._source_rows(some)), self._points())

    def read(self, scores: Floats) -> tuple[Floats, _Estimate, float]:
        """Return the gains by pair of orders and player, the baseline, and the row's score.

        Every order scores the explained row again, so the gains include any noise in the model.
        """
        points = np.arange(len(self._steps) * (self._width + 1))
        last_scored = self.inputs.source_rows.searchsorted(points, side="right") - 1
        along = scores[last_scored].reshape(len(self._steps), -1)
        shares = np.diff(along, axis=1) / self._movers().clip(1)
        gains = np.take_along_axis(shares, self._steps, axis=1) * self._moves
        rounding = _ROUNDING * np.median(np.ptp(along, axis=1))
        gains[:, np.abs(gains).max(axis=0) <= rounding] = 0

        starts = along[: 2 * len(self.rows) : 2, 0]  # Use each compared row at most once.
        error = _deviation(starts) * np.sqrt(1 / len(starts) - 1 / len(self.rows))
        by_pair = gains.reshape(-1, 2, self._width).mean(axis=1)
        return by_pair, _Estimate(starts.mean(), error), float(along[:, -1].mean())

    def _postpone_invalid_steps(self) -> None:
        """Rearrange the orders until `valid` accepts every row along them.

        A player whose step is rejected moves to the end of its order. Players that only block each
        other take the last step together. So a column that `valid` does not read always has a step
        of its own, and is never credited with another column's gain.
        """
        rejected_at = np.full(self._steps.shape, -1)
        valid_up_to = np.zeros(len(self._steps), dtype=int)  # The valid steps in each order.
        while (valid_up_to < self._width).any():
            points = self._points()
            orders, taken = np.divmod(points, self._width + 1)
            points = points[taken > valid_up_to[orders]]
            chunks = np.array_split(points, 1 + len(points) * self._space.n_parts // _CELLS_AT_ONCE)
            is_valid = np.concatenate([self._space.are_valid(self._source_rows(c)) for c in chunks])
            orders, taken = np.divmod(points[~is_valid], self._width + 1)
            orders, first = np.unique(orders, return_index=True)
            valid_up_to[:] = self._width
            for order, step in zip(orders, taken[first] - 1, strict=True):
                steps = self._steps[order]
                player = np.argmax(steps == step)
                if rejected_at[order, player] == step:  # All the others were rejected here too.
                    steps[steps > step] = step
                else:
                    steps[steps > step] -= 1
                    steps[player] = self._width - 1
                    rejected_at[order, player] = valid_up_to[order] = step

    def _movers(self) -> Ints:
        """Count the players that change the row, for each order and step."""
        movers = np.zeros(self._steps.shape, dtype=int)
        np.add.at(movers, (np.arange(len(movers))[:, None], self._steps), self._moves)
        return movers

    def _points(self) -> Ints:
        """Return the points to score: each order's start, and each step that changes the row."""
        return np.flatnonzero(np.insert(self._movers(), 0, 1, axis=1))

    def _source_rows(self, points: Ints) -> SourceRows:
        orders, taken = np.divmod(points, self._width + 1)
        is_own = self._steps[orders] < taken[:, None]
        starts = self.starts[orders // 2].astype(np.int32)
        return np.where(is_own.T[self._player_of], INSTANCE, starts)
