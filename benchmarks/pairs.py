"""Which samples pair values that the data never does. Shares no code with the engine."""

from itertools import combinations

import numpy as np
import pandas as pd

from benchmarks.referee import Array

_BINS = 8
_EXPECTED = 6  # rows that a pair would have, were its columns unrelated, for its absence to tell


class UnseenPairs:
    """Compares labels, and numbers by eighths of their ranks."""

    def __init__(self, train: pd.DataFrame) -> None:
        self._train = train
        codes = self._codes(train)
        self._unseen = {}
        for a, b in combinations(range(len(codes)), 2):
            counts = np.zeros((codes[a].max() + 1, codes[b].max() + 1))
            np.add.at(counts, (codes[a], codes[b]), 1)
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(train)
            self._unseen[a, b] = (counts == 0) & (expected >= _EXPECTED)

    def share(self, samples: pd.DataFrame) -> float:
        """Give the share of samples with such a pair."""
        codes = self._codes(samples)
        flags = [
            unseen[codes[a].clip(max=len(unseen) - 1), codes[b].clip(max=unseen.shape[1] - 1)]
            for (a, b), unseen in self._unseen.items()
        ]
        return float(np.any(flags, axis=0).mean())

    def _codes(self, rows: pd.DataFrame) -> list[Array]:
        codes = []
        for name, cells in rows.items():
            if isinstance(cells.dtype, pd.CategoricalDtype):
                codes.append(cells.cat.codes.to_numpy() + 1)
            else:
                edges = np.unique(self._train[name].quantile(np.arange(1, _BINS) / _BINS))
                codes.append(np.searchsorted(edges, cells))
        return codes
