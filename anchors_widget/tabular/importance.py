"""Global measures of each feature's importance, which a summary shows beside its anchors."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Bools, Ints, Task
from anchors_widget._utils.validation import brief
from anchors_widget.model.predictions import Inputs
from anchors_widget.model.run import Run
from anchors_widget.rules.count import Count, count_true
from anchors_widget.tabular.background import RealRows
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import Dataset, FeatureGroup
from anchors_widget.tabular.samplers.perturbed import Valid, ask_valid

_SHUFFLED_ROWS, _SHUFFLES = 1000, 3
_FEWEST_ROWS = 20  # A measure that could use fewer rows than this is left out.

# For `_lone_flips`: the number of rows, and of values to try in each, in a narrow and a wide table.
_NARROW, _WIDE = (500, 8), (200, 4)
_WIDEST = 50
# We skip this share of the values at each end, or every feature of a linear model could flip a row.
_OUTLIERS = 0.01


class Importance(NamedTuple):
    """Each feature's importance, what that measures, and the rows that the feature alone flips."""

    values: dict[Hashable, float]
    source: str
    flips: dict[Hashable, Count]


def measure_importance(
    real: RealRows,
    valid: Valid,
    given: dict[Hashable, float] | None,
    seed: int,
    most: int,
    run: Run,
) -> Task[Importance]:
    """Measure the features, sending at most `most` rows to the model.

    If that is too few for both measures, we keep the permutation importance.
    """
    most_rows, most_values = _NARROW if len(real.dataset.columns) <= _WIDEST else _WIDE
    tries = _values_to_try(real, most_values)
    n_tries = max(1, sum(len(rows) for _, rows in tries))
    for_flips = most if given else most // 2
    size = min(most_rows, for_flips // n_tries)
    size *= size >= 2 * _FEWEST_ROWS
    values, source = given or {}, "as given"
    if not given:
        values, source = yield from _permuted(real, valid, run, seed, most - size * n_tries)
    flips = (yield from _lone_flips(real[:size], tries, valid, run)) if size else {}
    return Importance(values, source, flips)


def _permuted(
    real: RealRows, valid: Valid, run: Run, seed: int, most: int
) -> Task[tuple[dict[Hashable, float], str]]:
    """Compute the share of predictions that change when each feature is shuffled.

    Only valid shuffled rows count. A feature that has none is left out of the result.
    """
    columns = real.dataset.columns
    if (for_each := most // max(len(columns), 1)) < _FEWEST_ROWS:
        return {}, "not measured, as that would take too many predictions"
    real = real[: min(_SHUFFLED_ROWS, for_each)]
    # Use the same shuffles as scikit-learn's `permutation_importance`, but in fewer calls.
    rng = np.random.RandomState(np.random.RandomState(seed % 2**32).randint(2**31))
    rows, order, shuffles = real.rows, np.arange(len(real.rows)), []
    for _ in range(min(_SHUFFLES, for_each // len(rows))):
        rng.shuffle(order)
        shuffles.append(rows := rows[order])
    importance = {}
    for column in columns:
        changed, asked = yield from _flips(real, column.positions, shuffles, valid, run)
        if asked:
            importance[column.name] = int(changed.sum()) / asked
    sample = f", in a sample of {len(rows):,} rows of the data" * (len(rows) < real.size)
    return importance, f"the share of predictions that change when it is shuffled{sample}"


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


def _values_to_try(real: RealRows, most: int) -> list[tuple[FeatureGroup, Ints]]:
    """Pair each feature group with a few rows whose values it is to take."""
    dataset, tries = real.dataset, []
    for group in (group for group in dataset.feature_groups if group.features):
        columns = [dataset.columns[feature] for feature in group.features][:most]
        rows = [_rows_to_try(column, real.rows, max(2, most // len(columns))) for column in columns]
        tries.append((group, np.unique(np.concatenate(rows))))
    return tries


def _lone_flips(
    real: RealRows, tries: list[tuple[FeatureGroup, Ints]], valid: Valid, run: Run
) -> Task[dict[Hashable, Count]]:
    """Count the rows whose prediction can be flipped by changing one feature alone.

    We try only a few values, so the counts are lower bounds. The features of a group change
    together, and share one count.
    """
    counts: dict[Hashable, Count] = {}
    for group, rows in tries:
        sources = [np.full(len(real.rows), row) for row in rows]
        changed, _ = yield from _flips(real, group.positions, sources, valid, run)
        count = count_true(np.asarray(changed.any(axis=0)))
        counts |= {real.dataset.columns[feature].name: count for feature in group.features}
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
