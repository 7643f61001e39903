"""Global importance of each feature, to set beside how often anchors name it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Bools, Ints, Task
from anchors_widget._utils.validation import brief
from anchors_widget.model.predictions import Inputs
from anchors_widget.model.run import Run
from anchors_widget.rules.count import Count
from anchors_widget.tabular.background import RealRows, Valid
from anchors_widget.tabular.data.dataset import Dataset, FeatureGroup
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.samplers.perturbed import ask_valid

SHUFFLED_ROWS = 1000

_NARROW, _WIDE = (500, 8), (200, 4)  # rows, and the values tried in each
_WIDEST = 50
_OUTLIERS = 0.01  # at each end, or every feature of a linear model could flip every row


def permutation_importance(
    real: RealRows, valid: Valid, run: Run, seed: int
) -> Task[dict[Hashable, float]]:
    """The share of the model's own predictions that change when a feature is shuffled.

    It is of the shuffled rows that are valid. A feature with none has no importance.
    """
    real, columns = real[:SHUFFLED_ROWS], real.dataset.columns
    # The shuffles of scikit-learn's function, which would call the model once for each of them.
    first = np.random.RandomState(seed % 2**32).randint(2**31)
    rng, order, rows, shuffles = (
        np.random.RandomState(first),
        np.arange(len(real.rows)),
        real.rows,
        [],
    )
    for _ in range(3 if len(columns) <= 50 else 1):
        rng.shuffle(order)
        shuffles.append(rows := rows[order])
    importance = {}
    for column in columns:
        changed, asked = yield from changed_predictions(
            real, column.positions, np.array(shuffles), valid, run
        )
        if asked:
            importance[column.name] = int(changed.sum()) / asked
    return importance


def changed_predictions(
    real: RealRows, positions: Sequence[int], sources: Ints, valid: Valid, run: Run
) -> Task[tuple[Bools, int]]:
    """Which rows get another prediction with some columns taken from each line of `sources`.

    Invalid rows never reach the model and count as unchanged. The number is that of the rest.
    """
    table = real.dataset.table
    source_rows = np.tile(real.rows, (len(table.names), len(sources)))
    source_rows[list(positions)] = sources.ravel()
    changed = np.zeros(sources.size, dtype=bool)
    asked = ~changed if valid is None else ask_valid(valid, table.build, source_rows)
    if asked.any():
        answers = yield from run.predict(
            Inputs(table.build, source_rows[:, asked]), "ranking features"
        )
        changed[asked] = answers.labels != np.tile(real.labels, len(sources))[asked]
    return changed.reshape(sources.shape), int(asked.sum())


def given_importance(dataset: Dataset, given: Any) -> dict[Hashable, float]:
    """A value for each column, or a matrix such as SHAP's, whose mean absolute values are taken."""
    names = dataset.table.names
    if isinstance(given, pd.DataFrame):
        given = given.abs().mean()
    try:
        if isinstance(given, Mapping | pd.Series):
            values = {name: float(value) for name, value in given.items()}
        else:
            array = np.asarray(getattr(given, "values", given), dtype=float)
            if array.ndim > 1:
                array = np.abs(array).mean(axis=(0, *range(2, array.ndim)))
            values = dict(zip(names, array.tolist(), strict=True))
    except (TypeError, ValueError):
        values = {}
    unknown = [name for name in values if name not in names and name not in dataset.index]
    if not values or unknown or not np.isfinite(list(values.values())).all():
        raise ValueError(
            f"importance must give finite numbers for the columns {brief(list(names))}, as a dict, "
            f"a Series or an array; got {brief(unknown or given)}."
        )
    for column in dataset.columns:
        if parts := [
            values[dummy.column] for dummy in column.source.dummies if dummy.column in values
        ]:
            values.setdefault(column.name, sum(parts))
    return values


def lone_flips(real: RealRows, valid: Valid, run: Run) -> Task[dict[Hashable, Count]]:
    """A group moves as one, so its features share a count. Untried values might flip more."""
    dataset, counts = real.dataset, dict[Hashable, Count]()
    size, most = _NARROW if len(dataset.columns) <= _WIDEST else _WIDE
    tried_on = real[:size]
    for group in (group for group in dataset.feature_groups if group.features):
        source_rows = np.repeat(
            _rows_by_value(real, group, most)[:, None], len(tried_on.rows), axis=1
        )
        changed, _ = yield from changed_predictions(
            tried_on, group.positions, source_rows, valid, run
        )
        count = Count(int(changed.any(axis=0).sum()), len(tried_on.rows))
        counts |= {dataset.columns[feature].name: count for feature in group.features}
    return counts


def _rows_by_value(real: RealRows, group: FeatureGroup, most: int) -> Ints:
    """Rows that hold every value, or else values across the range, or else the commonest."""
    columns = [real.dataset.columns[feature] for feature in group.features]
    codes = [column.value_codes(real.rows) for column in columns]
    _, firsts, counts = np.unique(codes, axis=1, return_index=True, return_counts=True)
    commonest = real.rows[firsts[np.argsort(-counts, kind="stable")[:most]]]
    ordered = [column for column in columns if isinstance(column, OrderedColumn)][:most]
    if len(firsts) <= most or not ordered:
        return np.asarray(commonest)
    rows_by_value = [] if len(ordered) == len(columns) else commonest[: most // 2].tolist()
    shares = np.linspace(
        _OUTLIERS, 1 - _OUTLIERS, max(2, (most - len(rows_by_value)) // len(ordered))
    )
    for column in ordered:
        rows = real.rows[column.is_present(real.rows)]
        rows = rows[np.argsort(column.keys[rows], kind="stable")]
        chosen = rows[(shares * len(rows)).astype(int)] if len(rows) else rows
        rows_by_value += chosen[np.unique(column.keys[chosen], return_index=True)[1]].tolist()
    return np.unique(rows_by_value or commonest)
