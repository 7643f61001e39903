"""The real rows of the observed sampler, split once."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget.records.evidence import Notice
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import Donors
from anchors_widget.search import config
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.clusters import mixed_rows
from anchors_widget.tabular.frames.held_out import table_like
from anchors_widget.tabular.table_background import RealRows

_MANY_COPIES = 0.2  # of the rows; real tables have a few
_FEW_DISTINCT = 0.6  # of those that chance would leave
_MIXED_FROM, _MIXED_ROWS, _MIXED_CELLS = 8192, 32_768, 4_000_000


class RowSplit:
    """`search` has all the say in choosing a rule, and `held_out` none.

    Copies of a row may be natural, and then each counts, or come from oversampling, and then they
    count once. The data does not say which, so a rule is tested both ways.
    """

    def __init__(self, real: RealRows, random_state: int) -> None:
        self._real, self._random_state = real, random_state
        codes = np.array([column.value_codes(real.rows) for column in real.dataset.columns])
        codes = codes.reshape(-1, len(real.rows))
        self._is_kept = ~_copies(codes, real.rows)
        self._codes, distinct = codes[:, self._is_kept], real[self._is_kept]
        size = min(int(len(distinct.rows) * config.SEARCH_SHARE), config.MAX_SEARCH_ROWS)
        # A random part of the rows, copies and all. It leaves out the distinct rows for the search.
        places = np.arange(len(real.rows))
        is_searched, is_early = (
            np.isin(real.rows, distinct.rows[:size]),
            places < size * len(places) / len(distinct.rows),
        )
        self.held_out = distinct[size:]
        with_copies = real[np.where(self._is_kept, ~is_searched, ~is_early)]
        self.test_sets = (self.held_out,) if self._is_kept.all() else (self.held_out, with_copies)
        # Copies of a held-out row would give its label away to the search.
        same = _row_codes(codes)
        self.search = real[
            is_searched | (~self._is_kept & is_early & np.isin(same, same[is_searched]))
        ]

    def precision(self, rule: Rule, label: Any, left_out: Ints, alpha: float) -> list[Count]:
        """For each prefix of a rule, the lower of its held-out counts with and without copies."""
        parts = (part[~np.isin(part.rows, left_out)] for part in self.test_sets)
        counts = (part.precision(rule, label) for part in parts)
        return [
            min(pair, key=lambda count: count.lower_bound(alpha))
            for pair in zip(*counts, strict=True)
        ]

    @cached_property
    def search_dataset(self) -> Dataset:
        """The search rows as a table of their own, so that even the cuts come from them alone."""
        dataset = self.search.dataset
        table = table_like(dataset.table, dataset.table.build(dataset.whole_rows(self.search.rows)))
        return dataset.over(table, np.random.default_rng(self._random_state))

    @cached_property
    def mixed(self) -> Donors:
        """Stand-ins for rows that the model has not seen."""
        dataset, rng = self.search.dataset, np.random.default_rng(self._random_state)
        size = min(_MIXED_ROWS, _MIXED_CELLS // len(dataset.table.names))
        return mixed_rows(dataset, self._real[self._is_kept].rows[:_MIXED_FROM], size, rng)

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        total, kept = len(self._is_kept), self._codes.shape[1]
        if total - kept > _MANY_COPIES * total:
            message = (
                f"{total - kept:,} of {total:,} rows are copies of others, as after oversampling, "
                "so a rule must also hold with each distinct row counted once. "
                "Coverage counts them all."
            )
            return (Notice("duplicate_rows", message),)
        # Rows of few distinct values repeat by chance, but then so do rows put together at random.
        unrelated = np.array([np.roll(column, shift) for shift, column in enumerate(self._codes)])
        if kept and _row_codes(self._codes).max() < _FEW_DISTINCT * _row_codes(unrelated).max():
            message = (
                "Many rows of the data repeat, as so few columns can by chance, so each counts. "
                "If they are copies, as after oversampling, drop them to trust the certificate."
            )
            return (Notice("duplicate_rows", message),)
        return ()


def _row_codes(codes: Ints) -> Ints:
    """Equal for equal rows."""
    if not codes.size:
        return np.zeros(max(codes.shape[-1], 1), dtype=int)
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(codes.T), index=False))[0]


def _copies(codes: Ints, rows: Ints) -> Bools:
    """The repeats of each row whose values are together too rare to recur by chance."""
    log_chance = sum(np.log(np.bincount(column)[column] / len(rows)) for column in codes)
    # The earliest in the table stays. The earliest drawn would put all copied rows in one part.
    is_repeat = pd.Series(_row_codes(codes), rows).sort_index().duplicated()[rows].to_numpy()
    return np.asarray(is_repeat & (log_chance < -np.log(len(rows))))
