"""Validating the true values `y`, and converting them to the labels that would be correct."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import folded, plain
from anchors_widget.model.decoder import OutputDecoder

NO_LABEL = "no outcome of the model"  # for a true value that no prediction can match


def check_truth(y: Any, rows: Any, size: int, name: str = "y") -> Array:
    """Return `y` as an object array in the order of `rows`. Blank strings count as missing."""
    values = np.array(y.to_numpy() if hasattr(y, "to_numpy") else y, dtype=object)
    if values.shape not in ((size,), (size, 1)):
        raise ValueError(
            f"{name} must have one value for each of the {size:,} rows; got {brief(y)}."
        )
    values = np.ravel(values[order_of_rows(y, rows, name)])
    values[[isinstance(value, str) and not value.strip() for value in values]] = None
    return values


def order_of_rows(y: Any, rows: Any, name: str) -> Any:
    """Align `y` with the rows by index label or by position, and raise if that is ambiguous."""
    if not (isinstance(y, pd.Series | pd.DataFrame) and isinstance(rows, pd.DataFrame)):
        return slice(None)
    of_y, of_rows = y.index, rows.index
    is_numbered = [index.equals(pd.RangeIndex(len(index))) for index in (of_y, of_rows)]
    is_shuffled = of_y.is_unique and of_rows.is_unique and of_rows.isin(of_y).all()
    if of_y.equals(of_rows) or (any(is_numbered) and not is_shuffled):
        return slice(None)
    if is_shuffled and not any(is_numbered):
        return of_y.get_indexer(of_rows)
    raise ValueError(
        f"{name} must have the index of the rows, or none. Pass {name}.loc[rows.index] to match "
        f"them by label, or {name}.to_numpy() to match them by position."
    )


def true_labels(decoder: OutputDecoder, y: Array, seen: list[Any]) -> Array:
    """Return the correct label for each row, or None where `y` is missing.

    `seen` lists the labels that the model has predicted so far. A `y` that seems to be coded
    differently from the predictions raises an error, since every row would count as wrong.
    """
    codes, values = pd.factorize(y)
    if not len(values):
        raise ValueError("y must have some true values; all are missing.")
    known = decoder.labels_with(seen)
    by_name = {decoder.prediction(label): label for label in known}
    labels = [_label(decoder, plain(value), by_name) for value in values]
    strange = [value for value, label in zip(values, labels, strict=True) if label not in known]
    # A 0/1 target whose values fall in the same band holds classes, where amounts are needed.
    is_one_band = decoder.cuts_amounts and len(values) == 2 and set(values) == {0, 1}
    is_one_band &= labels[0] == labels[-1]
    is_misspelt = len(set(map(folded, values))) < len(set(map(str, values)))
    # `y` may have a class that the model lacks, but only if it also has all that were predicted.
    if is_one_band or (strange and (is_misspelt or not set(seen) <= set(labels))):
        amounts = ", or amounts in the units of its output" * decoder.cuts_amounts
        raise ValueError(
            f"y must hold the model's outcomes, {brief(list(by_name))}{amounts}; got "
            f"{brief(list(map(plain, strange or values)))}. Recode y, or name the outcomes "
            "with class_names. If the model predicts amounts, pass output='score'."
        )
    if strange:
        warnings.warn(
            f"y has {brief(list(map(plain, strange)))}, which the model never says, so it counts "
            "as wrong on those rows. Make them missing to leave them out.",
            stacklevel=2,
        )
    return np.fromiter([*labels, None], dtype=object)[codes]


def _label(decoder: OutputDecoder, value: Any, by_name: dict[Any, Any]) -> Any:
    """Read one true value as a prediction's name, as an amount, or as a class."""
    if value in by_name:
        return by_name[value]
    if decoder.cuts_amounts:
        return int(decoder.bands(np.array(float(value)))) if isinstance(value, Real) else NO_LABEL
    label = decoder.label_of_truth(value)
    return NO_LABEL if label is None else label
