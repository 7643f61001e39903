"""Finding explained rows among the rows on which their rules are scored."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.values import is_missing
from anchors_widget.tabular.binning.dataset import feature_value, feature_values
from anchors_widget.tabular.table_background import RealRows


def find_rows(scored: RealRows, seeds: Sequence[Sequence[Any]]) -> list[int | None]:
    """For each seed, the position of a row with the same features. No row is given twice."""
    rows, count = np.sort(scored.rows), len(seeds)
    keys = np.zeros(count + len(rows), dtype=np.intp)  # the seeds', then the rows'
    for column in scored.dataset.columns:
        cells = feature_values(scored.dataset.table, column.source).take(rows)
        values = [feature_value(column, seed) for seed in seeds]
        own = pd.Series([None if is_missing(value) else value for value in values], dtype=object)
        if cells.dtype.kind in "fM":  # a short float or a date is equal only in the column's type
            own = own.astype(cells.dtype)
        codes, distinct = pd.factorize(np.append(own.to_numpy(object), cells.to_numpy(object)))
        keys = pd.factorize(keys * (len(distinct) + 1) + codes + 1)[0]
        is_kept = np.isin(keys, keys[:count])
        rows, keys = rows[is_kept[count:]], keys[is_kept]
    equal = defaultdict(list)
    for key, row in zip(keys[count:][::-1], rows[::-1].tolist(), strict=True):
        equal[key].append(row)
    return [equal[key].pop() if equal[key] else None for key in keys[:count]]
