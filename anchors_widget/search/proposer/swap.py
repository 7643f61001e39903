"""The swap move: one new condition in place of several.

A rule can secure both branches of a tree where naming the split would do, and an additive surrogate
cannot see that. The sign is that breaking a condition causes flips only on the side of the split
that the instance is not on.
"""

from itertools import compress

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget.search import config
from anchors_widget.search.space import Candidate, SearchSpace
from anchors_widget.search.stumps import Stumps


def swap_move(
    candidate: Candidate, bins: Ints, hits: Bools, space: SearchSpace
) -> Candidate | None:
    """Judge by those of the samples that break exactly one of the rule's conditions."""
    broken = np.array([(~each.allowed).take(bins[each.feature]) for each in candidate])
    near = np.flatnonzero(broken.sum(axis=0) == 1)
    classes, n_classes = 2 * broken[:, near].argmax(axis=0) + hits[near], 2 * len(candidate)
    stumps = Stumps(space.features)
    is_free = space.offered.copy()
    is_free[[each.feature for each in candidate]] = False
    holds_instance = stumps.count(space.instance[:, None], np.zeros(1, dtype=int), 1)[0] > 0
    splits = np.flatnonzero(holds_instance & is_free[stumps.feature_of])

    # By broken condition and split.
    met = stumps.count(bins[:, near], classes, n_classes)[:, splits]
    totals = np.bincount(classes, minlength=n_classes)[:, None]
    flips, samples = totals[::2], totals[::2] + totals[1::2] + 1e-9
    inside, rate = (met[::2] + met[1::2]) / samples, flips / samples
    error = np.sqrt(flips * (1 - rate) * inside * (1 - inside)) + 1e-9
    z = (flips * inside - met[::2]) / error
    is_replaced = (z > config.SWAP_CONDITION_Z) & (met[::2] <= config.SWAP_MAX_STRAY * flips)
    evidence = np.sqrt((is_replaced * z**2).sum(axis=0)) * (is_replaced.sum(axis=0) > 1)
    if not len(splits) or evidence.max() < config.SWAP_TOTAL_Z:
        return None

    best = evidence.argmax()
    split, goes = stumps.condition(splits[best]), is_replaced[:, best]
    # Where features vote, any one of them may go, but not several at once.
    bare = split.allowed.take(bins[split.feature]) & ~broken[~goes].any(axis=0)
    bare &= broken.sum(axis=0) > 1
    if np.count_nonzero(bare & ~hits) > config.SWAP_MAX_STRAY * np.count_nonzero(bare):
        return None
    shares = [
        space.features[each.feature].mass @ each.allowed
        for each in (split, *compress(candidate, goes))
    ]
    if shares[0] < np.prod(shares[1:]):
        return None
    return tuple(sorted([split, *compress(candidate, ~goes)]))
