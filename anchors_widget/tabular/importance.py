"""Global importance of each feature, to set beside how often anchors name it."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.validation import brief
from anchors_widget.explain.caller import Caller
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.summarize import ScoredRows

_ROWS = 1000


class _Unfittable:
    """scikit-learn asks for an estimator, though the scorer does all the work."""

    def fit(self) -> None: ...


def permutation_importance(scored: ScoredRows, caller: Caller, seed: int) -> dict[Hashable, float]:
    """The share of the model's own predictions that change when a feature is shuffled."""
    from sklearn import inspection  # slow to import, and needed only here

    dataset, real, columns = scored.dataset, scored.real[:_ROWS], scored.dataset.columns
    if not columns:
        return {}

    # It is row numbers that get shuffled, which works for any table and keeps one-hot sets whole.
    def agreement(_: Any, shuffled: Array, labels: Array) -> float:
        picks = np.tile(real.rows, (len(dataset.table.names), 1))
        for column, rows in zip(columns, shuffled.T, strict=True):
            picks[list(column.positions)] = rows
        answers = caller(dataset.table.build, picks, "ranking features")
        return float(np.mean(scored.reading.labels(answers) == labels))

    result = inspection.permutation_importance(
        _Unfittable(),
        np.tile(real.rows[:, None], len(columns)),
        real.labels,
        scoring=agreement,
        n_repeats=3 if len(columns) <= 50 else 1,
        n_jobs=1,
        random_state=seed % 2**32,
    )
    return dict(
        zip((column.name for column in columns), result.importances_mean.tolist(), strict=True)
    )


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
