"""Comparing the data's columns with those that an estimator says it was fitted on."""

from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.validation import brief
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.batch_dependence import gaps
from anchors_widget.model.estimators import comes_from, with_wrapped
from anchors_widget.model.outputs import float_slack
from anchors_widget.tabular.frames.tables import ArrayTable, Table

# scikit-learn, LightGBM and its Booster, CatBoost, and XGBoost's Booster.
_NAME_ATTRIBUTES = (
    "feature_names_in_",
    "feature_name_",
    "feature_name",
    "feature_names_",
    "feature_names",
)
_ROWS_COMPARED = 2048


def check_against_training(model: ModelAdapter, table: Table, batch_size: int) -> None:
    estimator = model.estimator
    _check_order(model, table, min(batch_size, _ROWS_COMPARED))
    trained = [] if isinstance(table, ArrayTable) else _trained_names(estimator)
    given = [_as_recorded(name) for name in table.names]
    known = set(trained)
    if known.isdisjoint(given):
        _check_width(getattr(estimator, "n_features_in_", None), len(given))
        return
    if extra := [name for name in table.names if _as_recorded(name) not in known]:
        raise ValueError(
            f"data has the columns {brief(extra)}, which the model was not fitted on. "
            "If the target is among them, drop it. If they were encoded first, pass the encoded "
            "table, or a pipeline as the model."
        )
    # The others match columns by name or refuse; LightGBM would read the wrong ones in silence.
    if comes_from(estimator, "lightgbm") and given != trained:
        raise _order_error(trained, table)


def _check_order(model: ModelAdapter, table: Table, size: int) -> None:
    """The same columns in another order will do only for a model that finds them by name."""
    given = [_as_recorded(name) for name in table.names]
    recorded = map(_trained_names, with_wrapped(model.estimator))
    trained = next((names for names in recorded if sorted(names) == sorted(given)), given)
    if trained == given:
        return
    if isinstance(table, ArrayTable):
        raise _order_error(trained, table)
    rows = np.linspace(0, table.size - 1, min(size, table.size)).astype(int)
    donors, order = np.tile(rows, (len(given), 1)), list(map(given.index, trained))
    batch = table.build(donors)
    is_pandas = isinstance(batch, pd.DataFrame)
    ordered = batch.iloc[:, order] if is_pandas else batch.select([table.names[i] for i in order])
    expected = model(ordered, len(rows))
    try:
        outputs = model(table.build(donors), len(rows))
    except Exception as error:
        raise _order_error(trained, table) from error
    if gaps(expected, outputs, float_slack(expected)).any():
        raise _order_error(trained, table)


def _order_error(trained: list[str], table: Table) -> ValueError:
    own = {_as_recorded(name): name for name in table.names}
    return ValueError(
        "data must have the columns that the model was fitted on, in the same order, "
        f"{brief([own.get(name, name) for name in trained])}; got {brief(list(table.names))}. "
        "Select them in that order."
    )


def _trained_names(estimator: Any) -> list[str]:
    for attribute in _NAME_ATTRIBUTES:
        names = getattr(estimator, attribute, None)
        if attribute in ("feature_name", "feature_names") and not _is_booster(estimator):
            continue  # on other objects these can mean anything
        if names is not None:
            return [_as_recorded(name) for name in (names() if callable(names) else names)]
    return []


def _is_booster(estimator: Any) -> bool:
    return any(comes_from(estimator, library, "Booster") for library in ("lightgbm", "xgboost"))


def _as_recorded(name: Any) -> str:
    return str(name).replace(" ", "_")  # as LightGBM does


def _check_width(trained: Any, given: int) -> None:
    if isinstance(trained, int) and trained not in (0, given):
        hint = (
            " If the target is still in the data, drop it."
            if trained < given
            else " Pass the table that it was fitted on."
        )
        raise ValueError(f"data has {given} columns, but the model was fitted on {trained}.{hint}")
