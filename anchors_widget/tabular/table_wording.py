"""The options `names` and `units`, checked against a table."""

import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing
from anchors_widget.records.wording import PLAIN, Wording
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.binning.instance import BinnedInstance


def table_wording(dataset: Dataset, names: Any, units: Any, target: Any = None) -> Wording:
    """`units` can also give the unit of the model's output, under the name that `target` has."""
    features = dict.fromkeys(
        [*dataset.table.names, *dataset.index, *(unit.name for unit in dataset.units)]
    )
    wording = PLAIN.with_options(names, units, features)
    wording = wording if wording == PLAIN else _with_groups(wording, dataset)
    shown = Counter(map(wording.name, features))
    if repeated := [name for _, name in wording.names if shown[name] > 1]:
        raise ValueError(f"names must tell the columns apart; more than one is {repeated[0]!r}.")
    keys = [key for key, _ in wording.labels]
    unknown = [key for key, _ in wording.units if key not in features and key != target]
    unknown += [key for key in keys if isinstance(key, tuple) and key[0] not in features]
    unknown += _unseen(dataset, [key for key in keys if not isinstance(key, tuple)])
    if unknown:
        # One dict often serves several models, so this is no error.
        warnings.warn(
            f"names or units has {brief(list(dict.fromkeys(unknown)))}, which the data has as no "
            "column or text label.",
            stacklevel=6,
        )
    return wording


def without_rare_labels(
    wording: Wording, dataset: Dataset, row: BinnedInstance | None = None
) -> Wording:
    """Results store the display names, and those of labels can list every label in the data."""
    own = [] if row is None else [each.value for each in row.binned]
    columns = {column.name: column for column in compress(dataset.columns, dataset.offered)}
    of_labels = [column for column in columns.values() if column.kind in ("category", "ordered")]

    def is_kept(key: Any) -> bool:
        feature, label = key if isinstance(key, tuple) else (None, key)
        if any(not is_missing(value) and value == label for value in own):
            return True
        if feature is None:
            return any(column.may_show(label) for column in of_labels)
        with suppress(TypeError, ValueError):  # a label that does not suit its column names nothing
            return feature in columns and columns[feature].may_show(label)
        return False

    return replace(wording, labels=tuple(pair for pair in wording.labels if is_kept(pair[0])))


def _with_groups(wording: Wording, dataset: Dataset) -> Wording:
    """A group with no name of its own takes its columns', and a one-hot column names its label."""
    names, labels, groups = dict(wording.names), dict(wording.labels), []
    for column in dataset.columns:
        for dummy in (each for each in column.source.dummies if each.column in names):
            labels.setdefault((column.name, dummy.label), names[dummy.column])
    for unit in (each for each in dataset.units if len(each.features) > 1):
        columns = tuple(dataset.table.names[position] for position in unit.positions)
        groups.append((unit.name, columns))
        if names.keys() & columns:
            names.setdefault(unit.name, " and ".join(map(wording.name, columns)))
    return Wording(tuple(names.items()), tuple(labels.items()), wording.units, tuple(groups))


def _unseen(dataset: Dataset, labels: list[Any]) -> list[Any]:
    if not labels:
        return []
    levels = (getattr(getattr(each, "scale", each), "levels", None) for each in dataset.columns)
    seen = {
        level for each in levels if each is not None for level in each if isinstance(level, str)
    }
    return [label for label in labels if label not in seen]
