"""A rule with one new condition in place of several.

A rule can secure both branches of a tree where naming the split would do, and an additive surrogate
cannot see that. The sign is that breaking a condition causes flips only on the side of the split
that the input is not on.
"""

from itertools import compress

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget.search.space import Candidate, SearchSpace
from anchors_widget.search.stumps import Halves

_HINT, _EVIDENCE = 1.8, 3.7  # standard errors, for each condition and for all; the result is raced
_STRAY = 0.1  # the share of flips that may speak against it


def exchange(candidate: Candidate, bins: Ints, hits: Bools, space: SearchSpace) -> Candidate | None:
    """Judge by those of the samples that break exactly one of the rule's conditions."""
    broken = np.array([(~each.allowed).take(bins[each.feature]) for each in candidate])
    near = np.flatnonzero(broken.sum(axis=0) == 1)
    groups, size = 2 * broken[:, near].argmax(axis=0) + hits[near], 2 * len(candidate)
    halves = Halves(space.features)
    is_free = space.offered.copy()
    is_free[[each.feature for each in candidate]] = False
    holds_the_input = halves.count(space.instance[:, None], np.zeros(1, dtype=int), 1)[0] > 0
    splits = np.flatnonzero(holds_the_input & is_free[halves.feature_of])

    # By broken condition and split.
    met = halves.count(bins[:, near], groups, size)[:, splits]
    totals = np.bincount(groups, minlength=size)[:, None]
    flips, samples = totals[::2], totals[::2] + totals[1::2] + 1e-9
    inside, rate = (met[::2] + met[1::2]) / samples, flips / samples
    error = np.sqrt(flips * (1 - rate) * inside * (1 - inside)) + 1e-9
    sign = (flips * inside - met[::2]) / error
    is_replaced = (sign > _HINT) & (met[::2] <= _STRAY * flips)
    evidence = np.sqrt((is_replaced * sign**2).sum(axis=0)) * (is_replaced.sum(axis=0) > 1)
    if not len(splits) or evidence.max() < _EVIDENCE:
        return None

    best = evidence.argmax()
    split, goes = halves.condition(splits[best]), is_replaced[:, best]
    # Where features vote, any one of them may go, but not several at once.
    bare = split.allowed.take(bins[split.feature]) & ~broken[~goes].any(axis=0)
    bare &= broken.sum(axis=0) > 1
    if np.count_nonzero(bare & ~hits) > _STRAY * np.count_nonzero(bare):
        return None
    shares = [
        space.features[each.feature].mass @ each.allowed
        for each in (split, *compress(candidate, goes))
    ]
    if shares[0] < np.prod(shares[1:]):
        return None
    return tuple(sorted([split, *compress(candidate, ~goes)]))
