"""Global measures of each feature's importance, which a summary shows beside its anchors."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Bools, Ints, Task
from anchors_widget._utils.validation import brief
from anchors_widget.model.predictions import Inputs
from anchors_widget.model.run import Run
from anchors_widget.rules.count import Count, count_true
from anchors_widget.tabular.background import RealRows
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.samplers.perturbed import Valid, ask_valid

_SHUFFLED_ROWS = 1000

# For `lone_flips`: the number of rows, and of values to try in each, in a narrow and a wide table.
_NARROW, _WIDE = (500, 8), (200, 4)
_WIDEST = 50
# We skip this share of the values at each end, or every feature of a linear model could flip a row.
_OUTLIERS = 0.01


def permutation_importance(
    real: RealRows, valid: Valid, run: Run, seed: int
) -> Task[dict[Hashable, float]]:
    """Compute the share of predictions that change when each feature is shuffled.

    Only valid shuffled rows count. A feature that has none is left out of the result.
    """
    real, columns = real[:_SHUFFLED_ROWS], real.dataset.columns
    # Use the same shuffles as scikit-learn's `permutation_importance`, but in fewer calls.
    rng = np.random.RandomState(np.random.RandomState(seed % 2**32).randint(2**31))
    rows, order, shuffles = real.rows, np.arange(len(real.rows)), []
    for _ in range(3 if len(columns) <= _WIDEST else 1):
        rng.shuffle(order)
        shuffles.append(rows := rows[order])
    importance = {}
    for column in columns:
        changed, asked = yield from _flips(real, column.positions, shuffles, valid, run)
        if asked:
            importance[column.name] = int(changed.sum()) / asked
    return importance


def shuffled_in_words(real: RealRows) -> str:
    """Say what `permutation_importance` measures on some rows."""
    count = min(len(real.rows), _SHUFFLED_ROWS)
    sample = f", in a sample of {count:,} rows of the data" * (count < real.size)
    return f"the share of predictions that change when it is shuffled{sample}"


def _flips(
    real: RealRows, positions: Sequence[int], sources: Sequence[Ints], valid: Valid, run: Run
) -> Task[tuple[Bools, int]]:
    """Replace some columns with those of each array in `sources`, and predict the rows.

    Returns which predictions changed, with shape (len(sources), n_rows), and the number of valid
    rows. Invalid rows never reach the model, and count as unchanged.
    """
    table = real.dataset.table
    source_rows = np.tile(real.rows, (len(table.names), len(sources)))
    source_rows[list(positions)] = np.concatenate(sources)
    asked = ask_valid(valid, table.build, source_rows)
    changed = np.zeros_like(asked)
    if asked.any():
        inputs = Inputs(table.build, source_rows[:, asked])
        said = yield from run.predict(inputs, "ranking features")
        changed[asked] = said.labels != np.tile(real.labels, len(sources))[asked]
    return changed.reshape(len(sources), -1), int(asked.sum())


def given_importance(dataset: Dataset, given: Any) -> dict[Hashable, float]:
    """Validate a user's importances. For a matrix such as SHAP's, take mean absolute values."""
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
        dummies = [dummy.column for dummy in column.source.dummies]
        if parts := [values[name] for name in dummies if name in values]:
            values.setdefault(column.name, sum(parts))
    return values


def lone_flips(real: RealRows, valid: Valid, run: Run) -> Task[dict[Hashable, Count]]:
    """Count the rows whose prediction can be flipped by changing one feature alone.

    We try only a few values, so the counts are lower bounds. The features of a group change
    together, and share one count.
    """
    dataset, counts = real.dataset, dict[Hashable, Count]()
    size, most = _NARROW if len(dataset.columns) <= _WIDEST else _WIDE
    tried_on = real[:size]
    for group in (group for group in dataset.feature_groups if group.features):
        columns = [dataset.columns[feature] for feature in group.features][:most]
        rows = [_rows_to_try(column, real.rows, max(2, most // len(columns))) for column in columns]
        sources = [np.full(len(tried_on.rows), row) for row in np.unique(np.concatenate(rows))]
        changed, _ = yield from _flips(tried_on, group.positions, sources, valid, run)
        count = count_true(np.asarray(changed.any(axis=0)))
        counts |= {dataset.columns[feature].name: count for feature in group.features}
    return counts


def _rows_to_try(column: Column, rows: Ints, most: int) -> Ints:
    """Choose rows whose values to try: all values, a spread of numbers, or the commonest labels."""
    _, firsts, counts = np.unique(column.value_codes(rows), return_index=True, return_counts=True)
    if len(firsts) <= most or column.kind == "category":
        return np.asarray(rows[firsts[np.argsort(-counts, kind="stable")[:most]]])
    rows = rows[column.is_present(rows)]
    ranks = (np.linspace(_OUTLIERS, 1 - _OUTLIERS, most) * len(rows)).astype(int)
    chosen = rows[np.argsort(column.keys[rows], kind="stable")[ranks]]
    return np.asarray(chosen[np.unique(column.keys[chosen], return_index=True)[1]])
