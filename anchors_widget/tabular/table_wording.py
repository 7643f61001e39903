"""The options `names` and `units`, checked against a table."""

import warnings
from collections import Counter
from typing import Any

from anchors_widget._utils.validation import brief
from anchors_widget.records.wording import PLAIN, Wording
from anchors_widget.tabular.binning.dataset import Dataset


def table_wording(dataset: Dataset, names: Any, units: Any) -> Wording:
    features = dict.fromkeys(
        [*dataset.table.names, *dataset.index, *(unit.name for unit in dataset.units)]
    )
    wording = PLAIN.with_options(names, units, features)
    shown = Counter(map(wording.name, features))
    if repeated := [name for _, name in wording.names if shown[name] > 1]:
        raise ValueError(f"names must tell the columns apart; more than one is {repeated[0]!r}.")
    keys = [key for key, _ in wording.labels]
    unknown = [key for key, _ in wording.units if key not in features]
    unknown += [key for key in keys if isinstance(key, tuple) and key[0] not in features]
    unknown += _unseen(dataset, [key for key in keys if not isinstance(key, tuple)])
    if unknown:
        # One dict often serves several models, so this is no error.
        warnings.warn(
            f"names or units has {brief(unknown)}, which the data has as no column or text label.",
            stacklevel=6,
        )
    return wording


def _unseen(dataset: Dataset, labels: list[Any]) -> list[Any]:
    if not labels:
        return []
    levels = (getattr(getattr(each, "scale", each), "levels", None) for each in dataset.columns)
    seen = {
        level for each in levels if each is not None for level in each if isinstance(level, str)
    }
    return [label for label in labels if label not in seen]
