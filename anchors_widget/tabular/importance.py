"""Global importance of each feature, to set beside how often anchors name it."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.tasks import Task
from anchors_widget._utils.validation import brief
from anchors_widget.model.batches import Inputs
from anchors_widget.model.run import Run
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.table_background import RealRows

SHUFFLED_ROWS = 1000


def permutation_importance(real: RealRows, run: Run, seed: int) -> Task[dict[Hashable, float]]:
    """The share of the model's own predictions that change when a feature is shuffled."""
    dataset, real, columns = real.dataset, real[:SHUFFLED_ROWS], real.dataset.columns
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
        donors = np.tile(real.rows, (len(dataset.table.names), len(shuffles)))
        donors[list(column.positions)] = np.concatenate(shuffles)
        shuffled = yield from run.predict(Inputs(dataset.table.build, donors), "ranking features")
        agrees = shuffled.labels.reshape(len(shuffles), -1) == real.labels
        importance[column.name] = float(np.mean(1 - agrees.mean(axis=1)))
    return importance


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
