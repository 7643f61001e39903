"""The few conditions worth trying on one feature, given the surrogate's weights for its bins."""

from collections.abc import Sequence

import numpy as np

from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget.search.space import FeatureBins

# Shares of the data that a condition might leave out; finer near 0, where coverage is cheap.
_LEFT_OUT_SHARES = np.array(
    [0, 0.015, 0.045, 0.09, 0.15, 0.23, 0.33, 0.45, 0.58, 0.71, 0.83, 0.93, 1]
)
_LEVEL_FRACTIONS = np.array([0.2, 0.5, 0.8])  # of the weights' range; they find a step in a tail
_LEVEL_MARGIN = 1e-3  # above a bin's weight, so that the bin itself is left out
_MAX_BIN_LOSS = 3.0  # in log odds: a bin cannot do worse than flip every time
_EMPTY_BIN_MASS = 1e-4  # so that the weight of a bin with no rows still counts
_PADDING_WEIGHT = 300.0  # sorts past any real weight, and its exp is finite
# A reader takes in a short list, and a rare label or "or is missing" only clutters it.
_MAX_LISTED_LABELS = 4
_MIN_LABEL_SHARE = 0.004
_MIN_LABEL_LOSS = 0.0004
_MIN_MISSING_SHARE = 0.02
_MIN_SECOND_BOUND_GAIN = 0.05  # of the run's own gain; less is noise in the weights
# What they ask of a reader, in conditions.
_SECOND_BOUND_COMPLEXITY = 0.35
_EXTRA_LABEL_COMPLEXITY = 0.12
_CUT_DISTANCE_PENALTY = 10  # in roundness, per share of the data: keeps a cut near the instance


def conditions_for(
    features: Sequence[FeatureBins], instance: Ints, weights: Sequence[Floats], phase: float
) -> list[Bools]:
    """For each feature, sets of bins that hold the instance's, from nearly all to it alone.

    Each is the best set for some level of the weights. `phase` shifts the levels, so that
    successive rounds try different cuts.
    """
    sets = [np.arange(len(f.mass))[None] == instance[i] for i, f in enumerate(features)]
    # Features of one kind are worked on together, in arrays by feature, level and bin.
    for is_ordered, best_sets in ((True, _runs), (False, _lists)):
        chosen = [
            i for i, f in enumerate(features) if len(f.mass) > 2 and is_ordered == bool(f.ordered)
        ]
        if not chosen:
            continue
        alike = [features[index] for index in chosen]
        found = best_sets(
            alike, instance[chosen], _gains(alike, [weights[i] for i in chosen], phase)
        )
        for index, feature, allowed in zip(chosen, alike, found, strict=True):
            allowed = allowed[:, : len(feature.mass)]
            if feature.missing not in (None, instance[index]):
                # A condition describes the row, so missing cells may not be most of its coverage.
                missing = feature.mass[feature.missing]
                allowed[:, feature.missing] &= (missing >= _MIN_MISSING_SHARE) & (
                    allowed @ feature.mass >= 2 * missing
                )
            sets[index] = np.concatenate([allowed, sets[index]])
    return sets


def better_side(feature: FeatureBins, instance: int, weights: Floats) -> Bools:
    """The ordered bins on the better side of the instance's, from a round cut just past it."""
    assert feature.roundness_penalty is not None
    bins, mass = np.arange(len(weights)), feature.mass[: feature.ordered] + 1e-9
    rank = np.cumsum(mass)
    rises = (mass * (rank - mass / 2 - 0.5)) @ weights[: feature.ordered] > 0
    upward = instance == feature.ordered - 1 or (rises and instance > 0)
    penalties = feature.roundness_penalty + _CUT_DISTANCE_PENALTY * np.abs(
        rank[:-1] - rank[instance]
    )
    if feature.ordered == 1:
        return np.equal(bins, instance)
    if upward:
        return (bins > np.argmin(penalties[:instance])) & (bins < feature.ordered)
    return bins <= instance + np.argmin(penalties[instance:])


def complexity(feature: FeatureBins, allowed: Bools) -> Floats:
    """How much each condition asks of a reader; 1 for a single bound or label."""
    if feature.ordered:
        run, rest = allowed[:, : feature.ordered], allowed[:, feature.ordered :]
        taken = run.any(axis=1)
        two_sided = taken & ~run[:, 0] & ~run[:, -1]
        bounds = 1 + _SECOND_BOUND_COMPLEXITY * two_sided
        return np.asarray(bounds + _EXTRA_LABEL_COMPLEXITY * (taken & rest.any(axis=1)))
    inside = allowed.sum(axis=1)
    listed = np.minimum(inside, len(feature.mass) - inside)
    return np.asarray(1 + _EXTRA_LABEL_COMPLEXITY * (listed - 1.0))


def _padded(rows: Sequence[Floats], width: int, filler: float) -> Floats:
    padded = np.full((len(rows), width), filler, dtype=float)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def _gains(features: Sequence[FeatureBins], weights: Sequence[Floats], phase: float) -> Floats:
    """What each bin adds to a condition under each level; 0 past a feature's last bin."""
    last = np.array([len(feature.mass) - 1 for feature in features])[:, None]
    each, width = np.arange(len(features))[:, None], last.max() + 1
    padded = _padded(weights, width, _PADDING_WEIGHT)
    mass = _padded([feature.mass for feature in features], width, 0)
    order = np.argsort(padded, axis=1)
    ranked, shares = padded[each, order], np.cumsum(mass[each, order], axis=1)
    left_out = _LEFT_OUT_SHARES[:-1] + phase * np.diff(_LEFT_OUT_SHARES)
    ranks = np.minimum((shares[:, None] < left_out[:, None]).sum(axis=2), last)
    lowest, highest = ranked[:, :1], ranked[each, last]
    between = lowest + _LEVEL_FRACTIONS * (highest - lowest)
    levels = np.hstack([ranked[each, ranks] + _LEVEL_MARGIN, between])
    if not features[0].ordered:  # with few labels, each can have a level
        below_each = ranked[each, np.minimum(np.arange(levels.shape[1]) + 1, last)] - 1e-6
        levels = np.where(last < len(left_out), below_each, levels)
    losses = np.minimum(
        np.exp(levels)[:, :, None] * np.exp(-padded)[:, None], np.exp(_MAX_BIN_LOSS)
    )
    mass = (mass + _EMPTY_BIN_MASS) * (np.arange(width) <= last)
    gains: Floats = mass[:, None] * (1 - losses)
    return gains


def _runs(features: Sequence[FeatureBins], instance: Ints, gains: Floats) -> Bools:
    """The best run of ordered bins around the instance's, for each level."""
    count = np.array([feature.ordered for feature in features])[:, None, None]
    instance = instance[:, None, None]
    cuts = np.arange(gains.shape[2] + 1)
    is_ordered = cuts[:-1] < count
    others = ((gains > 0) | (cuts[:-1] == instance)) & ~is_ordered  # the missing bin
    gains *= is_ordered
    # totals[..., k] is the gain of the bins before cut k.
    totals = np.zeros((*gains.shape[:2], len(cuts)))
    np.cumsum(gains, axis=2, out=totals[..., 1:])
    roundness = np.zeros((len(features), 1, len(cuts)))
    for row, feature in zip(roundness, features, strict=True):
        if feature.roundness_penalty is not None:
            row[0, 1 : feature.ordered] = feature.roundness_penalty
    penalties = roundness * (np.minimum(np.abs(gains).sum(axis=2, keepdims=True), 1) / count)

    # Where the instance's value is missing, any run may join it, or none.
    is_missing = instance >= count
    net_gains, lacking = totals - penalties, np.flatnonzero(is_missing)
    net_gains[lacking] -= np.minimum.accumulate(totals[lacking], axis=2)
    net_gains += np.where((cuts <= count) & ((cuts > instance) | is_missing), 0, -np.inf)
    ends = net_gains.argmax(axis=2)[..., None]
    penalties += totals
    starts = np.where(cuts <= np.minimum(instance, ends), penalties, np.inf).argmin(axis=2)[
        ..., None
    ]

    # A second bound must earn its place.
    at_start, at_end = (np.take_along_axis(totals, cut, axis=2) for cut in (starts, ends))
    needed = _MIN_SECOND_BOUND_GAIN * np.abs(at_end - at_start)
    below, above = -at_start, at_end - totals[..., -1:]
    starts = np.where((below < needed) & (below < above), 0, starts)
    ends = np.where((above < needed) & (above <= below) & (starts > 0), count, ends)
    allowed: Bools = others | ((cuts[:-1] >= starts) & (cuts[:-1] < ends))
    return allowed


def _lists(features: Sequence[FeatureBins], instance: Ints, gains: Floats) -> Bools:
    """The best short list to allow, and the best short list to forbid, for each level."""
    each, width = np.arange(len(features)), gains.shape[2]
    gains[each, :, instance] = 0
    for row, feature in zip(gains, features, strict=True):
        if feature.pooled is not None:
            row[:, feature.pooled] = 0
    ranks = np.argsort(np.argsort(gains, axis=2), axis=2)
    mass = _padded([feature.mass for feature in features], width, 0)
    is_common = mass[:, None] > _MIN_LABEL_SHARE
    kept = (gains > 0) & is_common & (ranks > width - _MAX_LISTED_LABELS)
    kept[each, :, instance] = True
    forbidden = (gains < -_MIN_LABEL_LOSS) & (ranks < _MAX_LISTED_LABELS)
    return np.hstack([kept, ~forbidden])
