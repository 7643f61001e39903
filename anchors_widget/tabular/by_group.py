"""What `by` adds to a summary: outcomes and errors by group, and the features that reveal it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from anchors_widget._utils.formatting import format_cell
from anchors_widget._utils.privacy import MIN_ROWS, is_common
from anchors_widget._utils.types import Ints, Series
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.model.y_true import check_truth
from anchors_widget.results.display_data import Wording
from anchors_widget.results.summary import Group, Groups
from anchors_widget.rules.count import count_true
from anchors_widget.rules.rule import Rule
from anchors_widget.rules.source import Source
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.data.tables import Table, as_table
from anchors_widget.tabular.scored_rows import Scored
from anchors_widget.tabular.slices import Errors

_MOST_GROUPS = 20
_WEAKEST_PROXY, _PROXY_RISK = 0.1, 0.01


def read_by(by: Any, data: Any, known: Table) -> tuple[Series, Any]:
    """Return the values of `by`, and the data without that column if the model does not take it."""
    names = known.names if isinstance(data, np.ndarray) else None
    table = known if data is None else as_table(data, names)
    if not isinstance(by, Hashable):
        if data is None:
            raise ValueError("by gives a value for each row of data, so pass data too.")
        name = getattr(by, "name", None)
        values = check_truth(by, data, table.size, "by")
        return pd.Series(values, name="group" if name in (None, "") else name), data
    if by not in table.names:
        raise ValueError(
            f"by must be a Series or a column, {brief(list(table.names))}; got {brief(by)}."
        )
    column = pd.Series(table.columns[table.names.index(by)].head(table.size), name=by)
    if by in known.names:
        return column, data
    return column, nw.from_native(data).drop([cast(str, by)]).to_native()


def groups_of(
    by: Series, scored: Scored, errors: Errors | None, dataset: Dataset, wording: Wording
) -> Groups:
    """Count outcomes and errors for each value of `by`, and find the features that reveal it."""
    codes, names = _without_small_groups(*_grouped(by.iloc[scored.rows], wording))
    said, decoder = scored.said.labels, scored.said.decoder
    labels = [label for label, _ in Counter(said.tolist()).most_common()]
    groups = []
    for code, name in enumerate(names):
        if is_common(len(at := np.flatnonzero(codes == code))):
            group = Group(name, len(at), tuple(count_true(said[at] == label) for label in labels))
            groups.append(
                _with_errors(group, at, errors, map(decoder.prediction, labels))
                if errors
                else group
            )
    if len(groups) < 2:
        raise ValueError(
            f"by must divide the rows into at least two groups of {MIN_ROWS} rows or more; "
            f"{brief(by.name)} has {by.nunique():,} distinct values in {len(by):,} rows."
        )
    others = [column for column in dataset.columns if column.name != by.name]
    risk = _PROXY_RISK / max(len(others), 1)
    strengths = {c.name: _cramers_v(c.coarse[c.bins(scored.rows)], codes, risk) for c in others}
    proxies = [pair for pair in strengths.items() if pair[1] >= _WEAKEST_PROXY]
    proxies.sort(key=lambda pair: -pair[1])
    is_input = by.name in (*dataset.table.names, *dataset.index)
    outcomes = tuple(map(decoder.outcome, labels))
    return Groups(by.name, is_input, outcomes, tuple(groups), tuple(proxies))


def _with_errors(group: Group, at: Ints, errors: Errors, outcomes: Iterable[Any]) -> Group:
    """Add the errors of a group's rows: of them all, and of those with each true outcome."""
    if not is_common(len(at := at[pd.notna(errors.other[at])])):
        return group
    whole, said, truth = errors.figures(at, Rule(), 0), errors.own[at], errors.other[at]
    counts = [count_true(said[truth == each] != each) for each in outcomes if whole.rate]
    # A count of a few rows could be worked out from the others, so then none is given.
    is_safe = all(is_common(count.total) for count in counts if count.total)
    missed = tuple(count if is_safe and count.total else None for count in counts)
    return replace(group, wrong=whole.rate, mean_error=whole.mean_error, missed=missed)


def _grouped(by: Series, wording: Wording) -> tuple[Ints, list[str]]:
    """Each row's group, and the groups' names. Numbers are cut near their quartiles."""
    name: Hashable = by.name
    by = by.reset_index(drop=True).infer_objects()
    if by.dtype.kind in "iufmM" and by.nunique() > _MOST_GROUPS // 2:
        everything = np.arange(len(by))
        column = OrderedColumn(name, by, Source(0), everything)
        quarter_of = pd.factorize(column.coarse // 2)[0]
        bands = (column.condition(quarter_of == each) for each in np.unique(quarter_of))
        return quarter_of[column.bins(everything)], [wording.condition(each) for each in bands]
    codes, values = pd.factorize(by, sort=True, use_na_sentinel=False)
    counts = np.bincount(codes)
    named = np.sort(np.argsort(-counts, kind="stable")[:_MOST_GROUPS])
    named = named[is_common(counts[named])]
    labels = [plain(values[each]) for each in named]
    names = [wording.label(name, label) or format_cell(name, label) for label in labels]
    group_of = np.full(len(values), len(named))
    group_of[named] = np.arange(len(named))
    return group_of[codes], [*names, "all other values"]


def _without_small_groups(codes: Ints, names: list[str]) -> tuple[Ints, list[str]]:
    """Add groups of a few rows to the largest, or their figures could be found by subtraction."""
    sizes = np.bincount(codes)
    is_few, largest = ~is_common(sizes)[codes], int(sizes.argmax())
    if is_few.any():
        names[largest] += " or a rare value"
    return np.where(is_few, largest, codes), names


def _cramers_v(first: Ints, second: Ints, risk: float) -> float:
    """How strongly two codes go together, from 0 to 1. It is 0 unless a chi-squared test passes."""
    counts = pd.crosstab(first, second)
    test = chi2_contingency(counts, correction=False)
    if test.pvalue > risk:
        return 0.0
    # Subtracting the degrees of freedom corrects the statistic's bias.
    return math.sqrt((test.statistic - test.dof) / len(first) / (min(counts.shape) - 1))
