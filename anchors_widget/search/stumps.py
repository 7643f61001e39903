"""Decision stumps: finding the one condition that best separates flips from hits.

`Stumps` counts the samples that meet every one-sided condition, in one pass. It has two uses.
`what_flips_share` finds a condition that describes a rule's exceptions to the user, and `swap_move`
finds a condition that can replace several conditions of a rule.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from anchors_widget._utils.types import Bools, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search.conditions import broken_conditions
from anchors_widget.search.space import (
    BinCondition,
    Candidate,
    FeatureBins,
    SearchSpace,
    bin_offsets,
)

_CONTRAST_MIN_SAMPLES = 8  # of flips, and of hits; fewer cannot show a pattern
_CONTRAST_MIN_FLIP_SHARE = 0.6  # of the flips must meet the condition
_CONTRAST_MIN_GAP = 0.3  # between the shares of flips and of hits that meet it
_CONTRAST_Z = 5.0  # thousands of stumps are compared, so the gap must be far beyond chance

# The z-scores needed to replace each condition, and all of them together. They can be low, because
# the new rule is tried on fresh samples before it is used.
_SWAP_CONDITION_Z = 1.8
_SWAP_TOTAL_Z = 3.7
_SWAP_MAX_STRAY = 0.1  # the share of flips that may contradict a swap


class Stumps:
    """All the conditions with one bound or one label.

    An ordered bin has two stumps, "at most this bin" and "at least this bin". A label has one, and
    an empty second. The stumps are numbered from 0: every bin's first, then every bin's second.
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
        self._ends[pooled] -= 1  # no condition can name the bin that pools rare labels

    def count(self, bins: Ints, classes: Ints, n_classes: int) -> Ints:
        """Count the samples that meet each stump. The result has shape (class, stump)."""
        # Counting one feature at a time avoids a second array as large as `bins`.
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


class Contrast(NamedTuple):
    condition: BinCondition
    flips: Count  # how many of the flips meet the condition


def what_flips_share(
    features: Sequence[FeatureBins], hits: Bools, get_bins: Callable[[], Ints]
) -> Contrast | None:
    """Find a condition that most flips meet and far fewer hits do, if there is a clear one."""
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


def swap_move(
    candidate: Candidate, bins: Ints, hits: Bools, space: SearchSpace
) -> Candidate | None:
    """Look for one new condition that can replace several conditions of a rule.

    Suppose that a tree splits on A, and on the far side from the instance predicts the same class
    only if B and C hold. "B and C" is then a precise rule, but "A" alone is a better one, and an
    additive surrogate cannot see that. The sign of it is that breaking B or C causes flips only
    where A is broken too. We look for that among the samples that break exactly one condition.

    Returns the shorter rule, or None if there is no such condition or it would cover less.
    """
    broken = broken_conditions(candidate, bins)
    near = np.flatnonzero(broken.sum(axis=0) == 1)
    classes, n_classes = 2 * broken[:, near].argmax(axis=0) + hits[near], 2 * len(candidate)
    stumps = Stumps(space.features)
    is_free = space.offered.copy()
    is_free[[each.feature for each in candidate]] = False
    holds_instance = stumps.count(space.instance[:, None], np.zeros(1, dtype=int), 1)[0] > 0
    splits = np.flatnonzero(holds_instance & is_free[stumps.feature_of])

    # For each broken condition (a row) and split (a column), test whether fewer flips meet the
    # split than chance would give. Even classes are flips and odd classes are hits.
    met = stumps.count(bins[:, near], classes, n_classes)[:, splits]
    totals = np.bincount(classes, minlength=n_classes)[:, None]
    flips, samples = totals[::2], totals[::2] + totals[1::2] + 1e-9
    inside, rate = (met[::2] + met[1::2]) / samples, flips / samples
    error = np.sqrt(flips * (1 - rate) * inside * (1 - inside)) + 1e-9
    z = (flips * inside - met[::2]) / error
    is_replaced = (z > _SWAP_CONDITION_Z) & (met[::2] <= _SWAP_MAX_STRAY * flips)
    evidence = np.sqrt((is_replaced * z**2).sum(axis=0)) * (is_replaced.sum(axis=0) > 1)
    if not len(splits) or evidence.max() < _SWAP_TOTAL_Z:
        return None

    best = evidence.argmax()
    split, goes = stumps.condition(splits[best]), is_replaced[:, best]
    # In an additive model, each condition may be dispensable alone while several together are not.
    # So check the samples that meet the new rule and break more than one of the old conditions.
    bare = split.allowed.take(bins[split.feature]) & ~broken[~goes].any(axis=0)
    bare &= broken.sum(axis=0) > 1
    if np.count_nonzero(bare & ~hits) > _SWAP_MAX_STRAY * np.count_nonzero(bare):
        return None
    shares = [
        space.features[each.feature].mass @ each.allowed
        for each in (split, *compress(candidate, goes))
    ]
    if shares[0] < np.prod(shares[1:]):
        return None
    return tuple(sorted([split, *compress(candidate, ~goes)]))
