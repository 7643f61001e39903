"""Checks that the user's table suits the model: its columns, their order, and its index."""

from collections.abc import Callable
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
_NAME_ATTRIBUTES = (
    "feature_names_in_",
    "feature_name_",
    "feature_name",
    "feature_names_",
    "feature_names",
)
_ROWS_COMPARED, _FEWEST_COMPARED = 2048, 32
_REPEATS = 6  # A difference must appear this many times in a row, to rule out chance.


def check_against_training(model: Predictor, table: Table) -> None:
    """Raise an error if the table does not match the data that the model was fitted on."""
    estimator, batch_size = model.model.estimator, model.batch_size
    _check_order(model, table, batch_size)
    trained = [] if isinstance(table, ArrayTable) else _trained_names(estimator)
    given = [_as_recorded(name) for name in table.names]
    known = set(trained)
    if known.isdisjoint(given):
        _check_width(getattr(estimator, "n_features_in_", None), len(given))
    elif extra := [name for name in table.names if _as_recorded(name) not in known]:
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
        check_index(model, table, batch_size)


def check_index(model: Predictor, table: Table, batch_size: int) -> None:
    """Refuse a model that reads the index. A sample mixes several rows, so it has no index
    label.
    """
    if not isinstance(table, PandasTable):
        return

    def with_index(rows: Ints) -> Any:
        return _as_sent(table, rows).set_axis(table.index[rows])

    if _answers_differ(model, table, with_index, batch_size):
        raise ValueError(
            "The model's answers depend on the index of data, and the index is not passed to it. "
            "Make the index a column with data.reset_index(), and pass a function that restores "
            "it, such as lambda rows: model.predict(rows.set_index('region')). If the model "
            "needs rows that are numbered from 0, pass data.reset_index(drop=True)."
        )


def can_predict(model: Predictor, table: Table, rows: Ints) -> bool:
    """Whether the model answers for some rows, with no error and no missing value."""
    parts = (rows[at : at + model.batch_size] for at in range(0, len(rows), model.batch_size))
    with suppress(Exception):
        return not any(
            pd.isna(model.call(_as_sent(table, part), len(part))).any() for part in parts
        )
    return False


def _answers_differ(model: Predictor, table: Table, as_user: Build, batch_size: int) -> bool:
    """Return whether real rows get different outputs in our batches than in the user's form.

    The user's form must also give the same outputs when the rows are reversed. Otherwise the
    difference is due to noise or to the batch, and set-up handles those cases.
    """
    count = min(table.size, _ROWS_COMPARED, max(batch_size, _FEWEST_COMPARED))
    rows = np.linspace(0, table.size - 1, count).astype(int)

    def answers(build: Build, step: int) -> Array | None:
        parts = np.array_split(rows[::step], -(-count // batch_size))
        with suppress(Exception):
            outputs = np.concatenate([model.call(build(part), len(part)) for part in parts])
            return None if pd.isna(outputs).all() else outputs[::step]
        return None

    if (expected := answers(as_user, 1)) is None:
        return False  # If our own batches fail too, set-up reports the error.

    def distance(outputs: Array | None) -> float:
        if outputs is None:
            return np.inf
        is_known = pd.notna(expected).reshape(count, -1).all(axis=1)
        return float(gaps(expected, outputs, float_slack(expected))[is_known].sum())

    for _ in range(_REPEATS):
        ours = distance(answers(lambda part: _as_sent(table, part), -1))
        if not ours or ours <= 4 * distance(answers(as_user, -1)):
            return False
    return True


def _as_sent(table: Table, rows: Ints) -> Any:
    return table.build(np.tile(rows, (len(table.names), 1)))


def _check_order(model: Predictor, table: Table, batch_size: int) -> None:
    """Refuse columns in another order than in training, unless the model selects them by name."""
    given = [_as_recorded(name) for name in table.names]
    estimator = model.model.estimator
    recorded = [*map(_trained_names, with_wrapped(estimator)), _design_names(estimator)]
    trained = next((names for names in recorded if sorted(names) == sorted(given)), given)
    if trained == given:
        return
    order = list(map(given.index, trained))

    def as_trained(rows: Ints) -> Any:
        batch = _as_sent(table, rows)
        if isinstance(batch, pd.DataFrame):
            return batch.iloc[:, order]
        return batch.select([table.names[position] for position in order])

    if isinstance(table, ArrayTable) or _answers_differ(model, table, as_trained, batch_size):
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
            continue  # On other objects, these attributes could mean anything.
        if names is not None:
            return [_as_recorded(name) for name in (names() if callable(names) else names)]
    return []


def _design_names(estimator: Any) -> list[str]:
    """Return the columns of a statsmodels design matrix, which a formula may have renamed."""
    with suppress(AttributeError):
        return [_as_recorded(name) for name in estimator.model.data.orig_exog.columns]
    return []


def _is_booster(estimator: Any) -> bool:
    return any(comes_from(estimator, library, "Booster") for library in ("lightgbm", "xgboost"))


def _as_recorded(name: Any) -> str:
    return str(name).replace(" ", "_")  # LightGBM records names this way.


def _check_width(trained: Any, given: int) -> None:
    if isinstance(trained, int) and trained not in (0, given):
        hint = " Pass the table that it was fitted on."
        if trained < given:
            hint = " If the target is still in the data, drop it."
        raise ValueError(f"data has {given} columns, but the model was fitted on {trained}.{hint}")
