"""Comparing the data's columns with those that an estimator says it was fitted on."""

from typing import Any

from anchors_widget._utils.validation import brief
from anchors_widget.tabular.frames.tables import ArrayTable, Table

# scikit-learn and XGBoost, then LightGBM, then CatBoost.
_NAME_ATTRIBUTES = ("feature_names_in_", "feature_name_", "feature_names_")


def check_against_training(estimator: Any, table: Table) -> None:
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
    if type(estimator).__module__.startswith("lightgbm.") and given != trained:
        raise ValueError(
            "data must have the columns that the model was fitted on, in the same order, "
            f"{brief(trained)}; got {brief(list(table.names))}."
        )


def _trained_names(estimator: Any) -> list[str]:
    for attribute in _NAME_ATTRIBUTES:
        if (names := getattr(estimator, attribute, None)) is not None:
            return [_as_recorded(name) for name in names]
    return []


def _as_recorded(name: Any) -> str:
    return str(name).replace(" ", "_")  # as LightGBM does


def _check_width(trained: Any, given: int) -> None:
    if isinstance(trained, int) and trained not in (0, given):
        hint = " If the target is still in the data, drop it." if trained < given else ""
        raise ValueError(f"data has {given} columns, but the model was fitted on {trained}.{hint}")
