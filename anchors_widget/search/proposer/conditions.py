"""The few conditions worth trying on one feature, given the surrogate's weights for its bins."""

from collections.abc import Sequence

import numpy as np

from anchors_widget._utils.arrays import Bools, Floats, Ints
from anchors_widget.search.space import FeatureBins

# Shares of the data that a condition might leave out.
_LEFT_OUT = np.array([0.0, 0.015, 0.045, 0.09, 0.15, 0.23, 0.33, 0.45, 0.58, 0.71, 0.83, 0.93, 1.0])
SHORT_LIST = 4  # labels
_BETWEEN = np.array([0.2, 0.5, 0.8])
_WORST_LOSS = 3.0  # in log odds: a bin cannot do worse than flip every time
_PAST_ANY_WEIGHT = 300.0
_NOT_WORTH_A_WORD = 0.004  # as a share of the data
_FEW_MISSING = 0.02  # a share not worth an "or is missing"
_SECOND_BOUND, _EXTRA_LABEL = 0.35, 0.12  # in conditions


def conditions_for(
    features: Sequence[FeatureBins], own: Ints, weights: Sequence[Floats], phase: float
) -> list[Bools]:
    """For each feature, sets of bins that hold the input's own, from nearly all to that one alone.

    Each is the best set for some bar on the weights. `phase` shifts the bars, so that successive
    rounds try different cuts.
    """
    sets = [
        np.arange(len(feature.mass))[None] == bin
        for feature, bin in zip(features, own, strict=True)
    ]
    # Axes of one kind are worked on together, in arrays by feature, bar and bin.
    for is_ordered, best_sets in ((True, _runs), (False, _lists)):
        chosen = [
            i for i, a in enumerate(features) if len(a.mass) > 2 and is_ordered == bool(a.ordered)
        ]
        if not chosen:
            continue
        alike = [features[index] for index in chosen]
        found = best_sets(alike, own[chosen], _gains(alike, [weights[i] for i in chosen], phase))
        for index, feature, allowed in zip(chosen, alike, found, strict=True):
            if (
                feature.missing not in (None, own[index])
                and feature.mass[feature.missing] < _FEW_MISSING
            ):
                allowed[:, feature.missing] = False
            sets[index] = np.concatenate([allowed[:, : len(feature.mass)], sets[index]])
    return sets


def better_side(feature: FeatureBins, own: int, weights: Floats) -> Bools:
    """The ordered bins on the better side of the input's, from a round cut just past it."""
    assert feature.roundness_penalty is not None
    bins, mass = np.arange(len(weights)), feature.mass[: feature.ordered] + 1e-9
    rank = np.cumsum(mass)
    rises = (mass * (rank - mass / 2 - 0.5)) @ weights[: feature.ordered] > 0
    upward = own == feature.ordered - 1 or (rises and own > 0)
    charges = feature.roundness_penalty + 10 * np.abs(rank[:-1] - rank[own])
    if feature.ordered == 1:
        return np.equal(bins, own)
    if upward:
        return (bins > np.argmin(charges[:own])) & (bins < feature.ordered)
    return bins <= own + np.argmin(charges[own:])


def complexity(feature: FeatureBins, allowed: Bools) -> Floats:
    """How much each condition asks of a reader; 1 for a single bound or label."""
    if feature.ordered:
        run, rest = allowed[:, : feature.ordered], allowed[:, feature.ordered :]
        taken = run.any(axis=1)
        two_sided = taken & ~run[:, 0] & ~run[:, -1]
        return 1 + _SECOND_BOUND * two_sided + _EXTRA_LABEL * (taken & rest.any(axis=1))
    inside = allowed.sum(axis=1)
    listed = np.minimum(inside, len(feature.mass) - inside)
    return np.asarray(1 + _EXTRA_LABEL * (listed - 1.0))


def _padded(rows: Sequence[Floats], width: int, filler: float) -> Floats:
    padded = np.full((len(rows), width), filler, dtype=float)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def _gains(features: Sequence[FeatureBins], weights: Sequence[Floats], phase: float) -> Floats:
    """What each bin adds to a condition under each bar; 0 past a feature's last bin."""
    last = np.array([len(feature.mass) - 1 for feature in features])[:, None]
    each, width = np.arange(len(features))[:, None], last.max() + 1
    bins = _padded(weights, width, _PAST_ANY_WEIGHT)
    mass = _padded([feature.mass for feature in features], width, 0)
    order = np.argsort(bins, axis=1)
    ranked, shares = bins[each, order], np.cumsum(mass[each, order], axis=1)
    left_out = _LEFT_OUT[:-1] + phase * np.diff(_LEFT_OUT)
    ranks = np.minimum((shares[:, None] < left_out[:, None]).sum(axis=2), last)
    lowest, highest = ranked[:, :1], ranked[each, last]
    bars = np.hstack([ranked[each, ranks] + 1e-3, lowest + _BETWEEN * (highest - lowest)])
    if not features[0].ordered:  # with few labels, each can have a bar
        below_each = ranked[each, np.minimum(np.arange(bars.shape[1]) + 1, last)] - 1e-6
        bars = np.where(last < len(left_out), below_each, bars)
    losses = np.minimum(np.exp(bars)[:, :, None] * np.exp(-bins)[:, None], np.exp(_WORST_LOSS))
    gains: Floats = ((mass + 1e-4) * (np.arange(width) <= last))[:, None] * (1 - losses)
    return gains


def _runs(features: Sequence[FeatureBins], own: Ints, gains: Floats) -> Bools:
    count, own = (
        np.array([feature.ordered for feature in features])[:, None, None],
        own[:, None, None],
    )
    cuts = np.arange(gains.shape[2] + 1)
    is_ordered = cuts[:-1] < count
    others = ((gains > 0) | (cuts[:-1] == own)) & ~is_ordered  # the missing bin
    gains *= is_ordered
    # totals[..., k] is the gain of the bins before cut k.
    totals = np.zeros((*gains.shape[:2], len(cuts)))
    np.cumsum(gains, axis=2, out=totals[..., 1:])
    charge = np.zeros((len(features), 1, len(cuts)))
    for row, feature in zip(charge, features, strict=True):
        row[0, 1 : feature.ordered] = (
            0 if feature.roundness_penalty is None else feature.roundness_penalty
        )
    charges = charge * (np.minimum(np.abs(gains).sum(axis=2, keepdims=True), 1) / count)

    # Where the input's value is missing, any run may join it, or none.
    is_missing = own >= count
    climbs, lacking = totals - charges, np.flatnonzero(is_missing)
    climbs[lacking] -= np.minimum.accumulate(totals[lacking], axis=2)
    climbs += np.where((cuts <= count) & ((cuts > own) | is_missing), 0, -np.inf)
    ends = climbs.argmax(axis=2)[..., None]
    charges += totals
    starts = np.where(cuts <= np.minimum(own, ends), charges, np.inf).argmin(axis=2)[..., None]

    # A second bound must earn its place.
    at_start, at_end = (np.take_along_axis(totals, cut, axis=2) for cut in (starts, ends))
    needed = 0.05 * np.abs(at_end - at_start)
    below, above = -at_start, at_end - totals[..., -1:]
    starts = np.where((below < needed) & (below < above), 0, starts)
    ends = np.where((above < needed) & (above <= below) & (starts > 0), count, ends)
    allowed: Bools = others | ((cuts[:-1] >= starts) & (cuts[:-1] < ends))
    return allowed


def _lists(features: Sequence[FeatureBins], own: Ints, gains: Floats) -> Bools:
    """The best short list to allow, and the best short list to forbid, for each bar."""
    each, width = np.arange(len(features)), gains.shape[2]
    gains[each, :, own] = 0
    for row, feature in zip(gains, features, strict=True):
        if feature.pooled is not None:
            row[:, feature.pooled] = 0
    ranks = np.argsort(np.argsort(gains, axis=2), axis=2)
    is_common = (
        _padded([feature.mass for feature in features], width, 0)[:, None] > _NOT_WORTH_A_WORD
    )
    kept = (gains > 0) & is_common & (ranks > width - SHORT_LIST)
    kept[each, :, own] = True
    return np.hstack([kept, ~((gains < -_NOT_WORTH_A_WORD / 10) & (ranks < SHORT_LIST))])
