"""Checks that the user's table suits the model: its columns, their order, and its index."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Ints
from anchors_widget._utils.validation import brief
from anchors_widget.model.estimators import comes_from, with_wrapped
from anchors_widget.model.outputs import float_slack, gaps
from anchors_widget.model.predictor import Predictor
from anchors_widget.tabular.data.tables import ArrayTable, PandasTable, Table

# A function that builds a batch from the positions of its rows.
Build: TypeAlias = Callable[[Ints], Any]

# The attributes in which scikit-learn, LightGBM, CatBoost and XGBoost record their column names.
_NAME_ATTRIBUTES = ("feature_names_in_", "feature_name_", "feature_names_")
_BOOSTER_ATTRIBUTES = ("feature_name", "feature_names")  # On other objects they could be anything.
_ROWS_COMPARED, _FEWEST_COMPARED = 2048, 32
_BUDGET_PER_ROW = 64  # Two rounds of comparisons are usual, and 13 are the most.
_REPEATS = 6  # A difference must appear this many times in a row, to rule out chance.


def check_against_training(model: Predictor, table: Table) -> None:
    """Raise an error if the table does not match the data that the model was fitted on."""
    estimator, given = model.model.estimator, _as_recorded(table.names)
    _check_order(model, table)
    trained = [] if isinstance(table, ArrayTable) else _trained_names(estimator)
    known, width = set(trained), getattr(estimator, "n_features_in_", None)
    if known.isdisjoint(given):
        if isinstance(width, int) and width not in (0, len(given)):
            hint = "Pass the table that it was fitted on."
            hint = "If the target is still in the data, drop it." if width < len(given) else hint
            raise ValueError(
                f"data has {len(given)} columns, but the model was fitted on {width}. {hint}"
            )
    elif extra := [table.names[at] for at, name in enumerate(given) if name not in known]:
        raise ValueError(
            f"data has the columns {brief(extra)}, which the model was not fitted on. "
            "If the target is among them, drop it. If they were encoded first, pass the encoded "
            "table, or a pipeline as the model."
        )
    # Other libraries match columns by name or raise, but LightGBM silently reads the wrong ones.
    elif comes_from(estimator, "lightgbm") and given != trained:
        raise _order_error(trained, table)
    # Our batches also have a default index, so that case needs no check here. If the model reads
    # that index, set-up finds that its outputs depend on the batch, and calls `check_index` then.
    if isinstance(table, PandasTable) and not table.index.identical(pd.RangeIndex(table.size)):
        check_index(model, table, model.batch_size)


def check_index(model: Predictor, table: Table, batch_size: int) -> None:
    """Refuse a model that reads the index, since a sample that mixes rows has no index label."""
    if isinstance(table, PandasTable) and _answers_differ(
        model, table, table.take_with_index, batch_size
    ):
        raise ValueError(
            "The model's answers depend on the index of data, and the index is not passed to it. "
            "Make the index a column with data.reset_index(), and pass a function that restores "
            "it, such as lambda rows: model.predict(rows.set_index('region')). If the model "
            "needs rows that are numbered from 0, pass data.reset_index(drop=True)."
        )


def can_predict(model: Predictor, table: Table, rows: Ints) -> bool:
    """Whether the model answers for some rows, with no error and no missing value."""
    if not len(rows):
        return True
    rows = rows[: model.budget // 5] if model.budget else rows
    outputs = _outputs(model, table.take, rows, model.batch_size)
    return outputs is not None and not pd.isna(outputs).any()


def _outputs(model: Predictor, build: Build, rows: Ints, batch_size: int) -> Array | None:
    """Return the model's outputs for some rows, or None if it fails or gives only missing ones."""
    with suppress(Exception):
        parts = np.array_split(rows, -(-len(rows) // batch_size))
        outputs = np.concatenate([model.call(build(part), len(part)) for part in parts])
        return None if pd.isna(outputs).all() else outputs
    return None


def _answers_differ(model: Predictor, table: Table, as_user: Build, batch_size: int) -> bool:
    """Return whether real rows get different outputs in our batches than in the user's form.

    The user's form must also give the same outputs when the rows are reversed. Otherwise the
    difference is due to noise or to the batch, and set-up handles those cases.
    """
    count = min(table.size, _ROWS_COMPARED, max(batch_size, _FEWEST_COMPARED))
    count = min(count, model.budget // _BUDGET_PER_ROW) if model.budget else count
    rows = np.linspace(0, table.size - 1, count).astype(int)
    if (expected := _outputs(model, as_user, rows, batch_size)) is None:
        return False  # If our own batches fail too, set-up reports the error.
    is_known = pd.notna(expected).reshape(count, -1).all(axis=1)

    def distance(build: Build) -> float:
        if (outputs := _outputs(model, build, rows[::-1], batch_size)) is None:
            return np.inf
        return float(gaps(expected, outputs[::-1], float_slack(expected))[is_known].sum())

    ours = (distance(table.take) for _ in range(_REPEATS))
    return all(each and each > 4 * distance(as_user) for each in ours)


def _check_order(model: Predictor, table: Table) -> None:
    """Refuse columns in another order than in training, unless the model selects them by name."""
    estimator, given = model.model.estimator, _as_recorded(table.names)
    recorded = [*map(_trained_names, with_wrapped(estimator)), _design_names(estimator)]
    trained = next((names for names in recorded if sorted(names) == sorted(given)), given)

    def as_trained(rows: Ints) -> Any:
        batch, names = table.take(rows), [table.names[given.index(name)] for name in trained]
        return batch.loc[:, names] if isinstance(batch, pd.DataFrame) else batch.select(names)

    if trained != given and (
        isinstance(table, ArrayTable) or _answers_differ(model, table, as_trained, model.batch_size)
    ):
        raise _order_error(trained, table)


def _order_error(trained: list[str], table: Table) -> ValueError:
    own = dict(zip(_as_recorded(table.names), table.names, strict=True))
    return ValueError(
        "data must have the columns that the model was fitted on, in the same order, "
        f"{brief([own.get(name, name) for name in trained])}; got {brief(list(table.names))}. "
        "Select them in that order."
    )


def _trained_names(estimator: Any) -> list[str]:
    is_booster = any(comes_from(estimator, each, "Booster") for each in ("lightgbm", "xgboost"))
    for attribute in _NAME_ATTRIBUTES + _BOOSTER_ATTRIBUTES * is_booster:
        if (names := getattr(estimator, attribute, None)) is not None:
            return _as_recorded(names() if callable(names) else names)
    return []


def _design_names(estimator: Any) -> list[str]:
    """Return the columns of a statsmodels design matrix, which a formula may have renamed."""
    with suppress(AttributeError):
        return _as_recorded(estimator.model.data.orig_exog.columns)
    return []


def _as_recorded(names: Iterable[Any]) -> list[str]:
    return [str(name).replace(" ", "_") for name in names]  # LightGBM records names this way.
