"""Counting the samples under every decision stump on every feature at once."""

from collections.abc import Sequence

import numpy as np

from anchors_widget._utils.arrays import Ints
from anchors_widget.search.space import BinCondition, FeatureBins, bin_offsets


class Stumps:
    """For each ordered bin, the run up to it and the run from it; for a label, the bin alone.

    They are numbered from 0: every bin's first kind, then every bin's second.
    """

    def __init__(self, features: Sequence[FeatureBins]) -> None:
        self._offsets = offsets = bin_offsets(features)
        feature_of = np.repeat(np.arange(len(features)), np.diff(offsets))
        bins, first = np.arange(offsets[-1]), offsets[feature_of]
        past_ordered = first + np.array([feature.ordered for feature in features])[feature_of]
        is_ordered = bins < past_ordered
        self.feature_of = np.tile(feature_of, 2)
        self._starts = np.concatenate([np.where(is_ordered, first, bins), bins])
        self._ends = np.concatenate([bins + 1, np.where(is_ordered, past_ordered, bins)])
        pooled = [offsets[i] + f.pooled for i, f in enumerate(features) if f.pooled is not None]
        self._ends[pooled] -= 1  # no condition can name it

    def count(self, bins: Ints, classes: Ints, n_classes: int) -> Ints:
        """How many samples of each class meet each stump's condition."""
        # Feature by feature, which needs no second array of the size of `bins`.
        sizes = np.diff(self._offsets).tolist()
        most = max(sizes, default=0)
        shifts, length = classes * most, n_classes * most
        counts = [
            np.bincount(row + shifts, minlength=length).reshape(n_classes, most)[:, :size]
            for row, size in zip(bins, sizes, strict=True)
        ]
        totals = np.concatenate([np.zeros((n_classes, 1), dtype=int), *counts], axis=1).cumsum(1)
        return np.asarray(totals[:, self._ends] - totals[:, self._starts])

    def condition(self, number: int) -> BinCondition:
        feature = int(self.feature_of[number])
        bins = np.arange(self._offsets[feature], self._offsets[feature + 1])
        return BinCondition.of(
            feature, (bins >= self._starts[number]) & (bins < self._ends[number])
        )
