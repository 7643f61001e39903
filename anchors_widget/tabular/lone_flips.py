"""For how many real rows one feature alone can flip the prediction."""

from collections.abc import Hashable

import numpy as np

from anchors_widget._utils.arrays import Ints
from anchors_widget._utils.tasks import Task
from anchors_widget.model.run import Run
from anchors_widget.rules.count import Count
from anchors_widget.tabular.binning.dataset import Unit
from anchors_widget.tabular.binning.ordered import OrderedColumn
from anchors_widget.tabular.importance import changed_predictions
from anchors_widget.tabular.table_background import RealRows, Valid

_NARROW, _WIDE = (500, 8), (200, 4)  # rows, and the values tried in each
_WIDEST = 50
_OUTLIERS = 0.01  # at each end, or every feature of a linear model could flip every row


def lone_flips(real: RealRows, valid: Valid, run: Run) -> Task[dict[Hashable, Count]]:
    """A group moves as one, so its features share a count. Untried values might flip more."""
    dataset, counts = real.dataset, dict[Hashable, Count]()
    size, most = _NARROW if len(dataset.columns) <= _WIDEST else _WIDE
    tried_on = real[:size]
    for unit in (unit for unit in dataset.units if unit.features):
        donors = np.repeat(_holders(real, unit, most)[:, None], len(tried_on.rows), axis=1)
        changed, _ = yield from changed_predictions(tried_on, unit.positions, donors, valid, run)
        count = Count(int(changed.any(axis=0).sum()), len(tried_on.rows))
        counts |= {dataset.columns[feature].name: count for feature in unit.features}
    return counts


def _holders(real: RealRows, unit: Unit, most: int) -> Ints:
    """Rows that hold every value, or else values across the range, or else the commonest."""
    columns = [real.dataset.columns[feature] for feature in unit.features]
    codes = [column.value_codes(real.rows) for column in columns]
    _, firsts, counts = np.unique(codes, axis=1, return_index=True, return_counts=True)
    commonest = real.rows[firsts[np.argsort(-counts, kind="stable")[:most]]]
    ordered = [column for column in columns if isinstance(column, OrderedColumn)][:most]
    if len(firsts) <= most or not ordered:
        return np.asarray(commonest)
    holders = [] if len(ordered) == len(columns) else commonest[: most // 2].tolist()
    shares = np.linspace(_OUTLIERS, 1 - _OUTLIERS, max(2, (most - len(holders)) // len(ordered)))
    for column in ordered:
        rows = real.rows[column.is_present(real.rows)]
        rows = rows[np.argsort(column.keys[rows], kind="stable")]
        chosen = rows[(shares * len(rows)).astype(int)] if len(rows) else rows
        holders += chosen[np.unique(column.keys[chosen], return_index=True)[1]].tolist()
    return np.unique(holders or commonest)
