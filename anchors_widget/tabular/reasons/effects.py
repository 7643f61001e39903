"""Each feature's Shapley value against real rows, from random orders and their reverses.

A walk starts at a real row and takes the explained row's values one feature at a time. What a step
adds to the score is one draw of that feature's effect.
"""

from typing import Any, NamedTuple

import numpy as np

from anchors_widget._utils.arrays import Floats, Ints
from anchors_widget._utils.tasks import Task
from anchors_widget._utils.values import is_missing
from anchors_widget.model.batches import Inputs
from anchors_widget.model.run import Run
from anchors_widget.records.reasons_record import Reason
from anchors_widget.results.reasons import Reasons
from anchors_widget.sampling.perturbation_space import INSTANCE, Donors
from anchors_widget.tabular.binning.dataset import Unit
from anchors_widget.tabular.binning.ordered import OrderedColumn
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.table_background import TableBackground

_STAGE = "weighing reasons"
_ROWS, _PAIRS_RANGE = 9000, (128, 512)  # rows for the model, and the pairs of orders that make them
_LABELS_MULTIPLE = 2  # a label says less than a score
_PAIRS_ALONE = 24  # for a model that takes a call for each row
# A wider table is screened with a few orders. The best then get many, and the rest move as one.
_WIDEST, _SCREENED, _FEWEST_PAIRS = 48, 32, 3
_PAIRS_FOR_BINS = 64  # with fewer, only a number's own value can be adjusted for
_CLEAR_Z, _NEGLIGIBLE = 3.0, 0.01  # of the largest effect


class _Walks:
    """The rows along each walk, made only as the model is ready for them."""

    def __init__(
        self,
        space: RowSpace,
        rows: Ints,
        players: list[list[int]],
        pairs: int,
        rng: np.random.Generator,
    ) -> None:
        """A player is the positions that move in one step."""
        self._space, self._width = space, len(players)
        self.starts = np.resize(rng.permutation(rows), pairs)
        forth = rng.permuted(np.tile(np.arange(self._width), (pairs, 1)), axis=1)
        self._turns = np.stack([forth, self._width - 1 - forth], axis=1).reshape(2 * pairs, -1)
        self._player_of = np.empty(space.n_parts, dtype=int)
        for player, positions in enumerate(players):
            self._player_of[positions] = player
        stops = np.arange(2 * pairs * self._width)
        chunks = np.array_split(stops, 1 + len(stops) * space.n_parts // 10_000_000)
        if space.checks_validity:
            stops = stops[np.concatenate([space.are_valid(self._donors(each)) for each in chunks])]
        self._stops = stops
        self.inputs = Inputs(lambda some: space.build(self._donors(some)), np.append(-1, stops))

    @property
    def real(self) -> Ints:
        """Which of the inputs are the real rows. The explained row comes first."""
        return 1 + np.flatnonzero(self._stops % self._width == 0)

    def gains(self, scores: Floats) -> Floats:
        """By pair of walks and player. Players share a step that passes over an invalid row."""
        width = self._width
        along = np.full(2 * len(self.starts) * width, np.nan)
        along[self._stops] = scores[1:]
        along = np.column_stack([along.reshape(-1, width), np.full(len(self._turns), scores[0])])
        for walk in along if self._space.checks_validity else ():
            known = np.flatnonzero(~np.isnan(walk))
            walk[:] = np.interp(np.arange(width + 1), known, walk[known])
        gains = np.take_along_axis(np.diff(along, axis=1), self._turns, axis=1)
        return np.asarray(gains.reshape(-1, 2, width).mean(axis=1))

    def _donors(self, stops: Ints) -> Donors:
        walks, steps = np.divmod(stops, self._width)
        is_own = (self._turns[walks] < steps[:, None]) | (stops < 0)[:, None]
        return np.where(
            is_own.T[self._player_of], INSTANCE, self.starts[walks // 2].astype(np.int32)
        )


class _Estimate(NamedTuple):
    effect: float
    error: float


def find_reasons(
    space: RowSpace, background: TableBackground, run: Run, n: int, rng: np.random.Generator
) -> Task[Reasons]:
    units, known, rows = space.dataset.units, background.fingerprint, background.all_rows
    is_wide = len(units) > _WIDEST
    pairs = int(np.clip(_ROWS // (2 * min(len(units), _WIDEST)), *_PAIRS_RANGE))
    pairs *= 1 if run.has_scores(known) else _LABELS_MULTIPLE
    pairs = _PAIRS_ALONE if known.depends_on_batch else pairs
    first = min(pairs, max(_ROWS // (2 * len(units)), _FEWEST_PAIRS)) if is_wide else pairs

    walks = _Walks(space, rows, [unit.positions for unit in units], first, rng)
    label, margins, outputs = yield from run.score(walks.inputs, _STAGE, known)
    scores, direction = margins.toward(outputs, label, walks.real)
    gains = walks.gains(scores)
    estimates = [_estimate(space, unit, walks, rows, gains[:, i]) for i, unit in enumerate(units)]
    if is_wide:
        influence = np.append(background.influence(label), 0.0)
        promise = np.array([abs(each.effect) + each.error for each in estimates])
        # Labels seldom change within a few walks, so the surrogate has a say in the screening.
        hints = np.array([influence[unit.features or [-1]].sum() for unit in units])
        promise += (margins.unit == "agreement") * hints * promise.max() / (hints.max() + 1e-12)
        best = np.argsort(-promise, kind="stable").tolist()
        rest = [position for index in best[_SCREENED:] for position in units[index].positions]
        players = [*(units[index].positions for index in best[:_SCREENED]), rest]
        walks = _Walks(space, rows, players, pairs, rng)
        more = yield from run.outputs_for(margins, walks.inputs, _STAGE)
        scores, sign = margins.toward(more, label, walks.real)
        gains = walks.gains(scores * sign * direction)
        for player, index in enumerate(best[:_SCREENED]):
            estimates[index] = _estimate(space, units[index], walks, rows, gains[:, player])
    weighed = set(best[:_SCREENED] if is_wide else range(len(units)))

    least = _NEGLIGIBLE * max(abs(each.effect) for each in estimates)
    features = [
        Reason(
            unit.name,
            _value(space, unit),
            effect,
            error,
            index in weighed and abs(effect) > max(_CLEAR_Z * error, least, 1e-12),
            *_shares_around(space, unit),
        )
        for index, (unit, (effect, error)) in enumerate(zip(units, estimates, strict=True))
    ]
    return Reasons(
        prediction=known.decoder.prediction(label),
        outcome=known.decoder.outcome(label),
        model_score=margins.model_score(outputs, label),
        unit=margins.unit,
        direction=direction,
        features=tuple(sorted(features, key=lambda each: -each.effect)),
        n=n,
        orders=2 * pairs,
    )


def _estimate(space: RowSpace, unit: Unit, walks: _Walks, rows: Ints, gains: Floats) -> _Estimate:
    """The mean gain, adjusted for how the walks' starting values differ from all the data's.

    What a step gains depends chiefly on the value that it replaces, so this removes most of the
    noise, and for a linear model all of it.
    """
    if not np.ptp(gains):
        return _Estimate(float(gains[0]), 0.0)
    controls = []
    for column in (space.dataset.columns[feature] for feature in unit.features):
        if isinstance(column, OrderedColumn) and (finite := column.is_finite(rows)).any():
            values = column.keys[rows[finite]].astype(float)
            size = np.abs(values).max() or 1  # divided out, so that no square overflows
            centred = column.keys[walks.starts] / size - (values / size).mean()
            centred = np.where(column.is_finite(walks.starts), centred, 0)
            controls.append(centred / ((values / size).std() or 1))
        if len(gains) >= _PAIRS_FOR_BINS * len(unit.features):
            seen = column.coarse[column.bins(walks.starts)]
            shares = np.bincount(column.coarse[column.bins(rows)]) / len(rows)
            controls += [(seen == each) - shares[each] for each in np.unique(seen)[1:]]
    design = np.column_stack([np.ones(len(gains)), *controls[: len(gains) - 2]])
    inverse = np.linalg.pinv(design)
    residuals = gains - design @ (inverse @ gains)
    variance = residuals @ residuals / max(len(gains) - design.shape[1], 1)
    return _Estimate(float(inverse[0] @ gains), float(np.sqrt(variance * inverse[0] @ inverse[0])))


def _shares_around(space: RowSpace, unit: Unit) -> tuple[float | None, float | None]:
    """The shares of the data with a lower value than the row's, and with a higher one."""
    column = space.dataset.columns[unit.features[0]] if unit.features else None
    if len(unit.positions) > 1 or not isinstance(column, OrderedColumn):
        return None, None
    if is_missing(value := _value(space, unit)):
        return None, None
    key, counts, size = column.scale.key(value), column.counts, column.reference_size
    lower, higher = counts[column.distinct < key].sum(), counts[column.distinct > key].sum()
    return int(lower) / size, int(higher) / size


def _value(space: RowSpace, unit: Unit) -> Any:
    row, columns = space.binned_row, space.dataset.columns
    if len(unit.features) == 1 and len(columns[unit.features[0]].positions) == len(unit.positions):
        return row.binned[unit.features[0]].value
    values = tuple(row.row[position] for position in unit.positions)
    return values if len(values) > 1 else values[0]
