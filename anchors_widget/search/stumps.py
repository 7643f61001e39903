"""Decision stumps on labelled samples: which single condition best tells flips from holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from anchors_widget._utils.types import Bools, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search.space import BinCondition, FeatureBins, bin_offsets

_CONTRAST_MIN_SAMPLES = 8  # flips, and holds; fewer show no pattern
# A condition is reported if most flips meet it and far fewer holds do.
_CONTRAST_MIN_FLIP_SHARE = 0.6
_CONTRAST_MIN_GAP = 0.3
_CONTRAST_Z = 5.0  # thousands of cuts are compared, so the gap must be far beyond chance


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


@dataclass(frozen=True)
class Contrast:
    condition: BinCondition
    flips: Count  # how many of them meet it


def what_flips_share(
    features: Sequence[FeatureBins], hits: Bools, get_bins: Callable[[], Ints]
) -> Contrast | None:
    flips, holds = int(np.count_nonzero(~hits)), int(np.count_nonzero(hits))
    if min(flips, holds) < _CONTRAST_MIN_SAMPLES or not features:
        return None
    stumps = Stumps(features)
    met = stumps.count(get_bins(), hits.astype(int), 2)
    among_flips, among_holds = met[0] / flips, met[1] / holds
    pooled = met.sum(axis=0) / len(hits)
    error = np.sqrt(pooled * (1 - pooled) * (1 / flips + 1 / holds))
    gap = among_flips - among_holds
    gap[among_flips < _CONTRAST_MIN_FLIP_SHARE] = 0
    gap[gap < np.maximum(_CONTRAST_MIN_GAP, _CONTRAST_Z * error)] = 0
    if not gap.any():
        return None
    best = int(gap.argmax())
    return Contrast(stumps.condition(best), Count(int(met[0, best]), flips))
