"""Choosing the candidate conditions that the local search may combine into rules.

A condition is a set of one feature's bins that includes the instance's bin. There are far too many
to score, so we derive a few for each promising feature from the surrogate's weights.

Take a *level* L on the scale of the weights. A bin with weight w and a share m of the data has the
*gain* m * (1 - exp(L - w)). That is the coverage that the bin adds, less a price for its flips,
whose odds are proportional to exp(-w). The gain is positive if w is above L. For each of about
fifteen levels we keep the readable condition with the largest total gain: an interval of an ordered
feature, or a short list of labels. Low levels give broad conditions and high levels narrow ones.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget.search.space import BinCondition, Candidate, FeatureBins, SearchSpace
from anchors_widget.search.surrogate import Surrogate

# Which features get conditions. Later rounds only adjust a rule, so they add fewer.
_FIRST_NEW_GROUPS = 12
_LATER_NEW_GROUPS = 6
_MIN_FEATURE_GAIN = 0.08  # in log odds of a flip; a smaller gain would not pay for a condition
_MIN_FEATURES = 2  # tried whatever their gain, because a flat surrogate may hide an interaction

# Most levels are quantiles of the weights. They are denser near 0, where little coverage is lost.
_LEFT_OUT_SHARES = np.array(
    [0, 0.015, 0.045, 0.09, 0.15, 0.23, 0.33, 0.45, 0.58, 0.71, 0.83, 0.93, 1]
)
# Each round shifts the quantiles, to try other cuts. Golden-ratio steps spread them most evenly.
_FIRST_PHASE = 0.3
_PHASE_STEP = 0.618
_LEVEL_FRACTIONS = np.array([0.2, 0.5, 0.8])  # of the weights' range, to find a step in a thin tail
_LEVEL_OFFSET = 1e-3  # puts a level just above a bin's weight, so that the bin is left out
_MAX_BIN_LOSS = 3.0  # caps L - w, because a bin cannot do worse than flip every time
_EMPTY_BIN_MASS = 1e-4  # so that the weight of a bin with no rows still counts
_PADDING_WEIGHT = 300.0  # larger than any real weight, but with a finite exponential

# Readability. A list must be short, and a rare label or "or is missing" only clutters a condition.
_MAX_LISTED_LABELS = 4
_MIN_LABEL_SHARE = 0.004  # of the data, for a label to be listed as allowed
_MIN_LABEL_LOSS = 0.0004  # in gain, for a label to be listed as forbidden
_MIN_MISSING_SHARE = 0.02
_MIN_SECOND_BOUND_GAIN = 0.05  # of the interval's own gain; less is noise in the weights
# The complexity that these add to a condition. A plain condition has a complexity of 1.
_SECOND_BOUND_COMPLEXITY = 0.35
_EXTRA_LABEL_COMPLEXITY = 0.12
_CUT_DISTANCE_PENALTY = 10  # per share of the data between a cut and the instance, in `better_side`


def scorer_options(
    space: SearchSpace, surrogate: Surrogate, known: Iterable[Candidate], round_: int
) -> dict[int, list[Candidate]]:
    """List the options for each feature group that the search considers in this round.

    An option is a tuple of conditions on the features of one group. The lists have the options that
    the `known` rules use, and new ones for those groups and for the most promising other groups.
    """
    group_of = space.group_of
    options: dict[int, dict[Candidate, None]] = {}  # the inner dicts serve as ordered sets
    for candidate in known:
        for group, option in space.by_group(candidate).items():
            options.setdefault(group, {})[option] = None
    gains = surrogate.room_to_gain(space.instance)
    ranked = [feature for feature in np.argsort(-gains).tolist() if space.offered[feature]]
    new = [
        feature
        for rank, feature in enumerate(ranked)
        if (rank < _MIN_FEATURES or gains[feature] > _MIN_FEATURE_GAIN)
        and group_of[feature] not in options
    ]
    for feature in new[: _LATER_NEW_GROUPS if round_ else _FIRST_NEW_GROUPS]:
        options.setdefault(group_of[feature], {})
    features = [
        feature for group in options for feature in space.groups[group] if space.offered[feature]
    ]
    new_sets = _conditions_for(
        [space.features[feature] for feature in features],
        space.instance[features],
        [surrogate.of_feature(feature) for feature in features],
        phase=(_FIRST_PHASE + round_ * _PHASE_STEP) % 1,
    )
    present = {group: next(iter(listed), ()) for group, listed in options.items()}
    for feature, sets in zip(features, new_sets, strict=True):
        listed, distinct = options[group_of[feature]], dict.fromkeys(map(np.ndarray.tobytes, sets))
        # A set with no zero byte allows every bin, so it is not a condition.
        conditions = [BinCondition(feature, packed) for packed in distinct if 0 in packed]
        listed.update(dict.fromkeys(zip(conditions)))
        # A new condition may also be added to the present ones on the group's other features.
        if beside := [c for c in present[group_of[feature]] if c.feature != feature]:
            listed.update(dict.fromkeys(tuple(sorted([*beside, c])) for c in conditions))
    return {group: list(listed) for group, listed in sorted(options.items())}


def broken_conditions(candidate: Candidate, bins: Ints) -> Bools:
    """Return whether each condition of a rule (a row) is broken by each sample (a column)."""
    broken = [(~condition.allowed).take(bins[condition.feature]) for condition in candidate]
    return np.array(broken, dtype=bool).reshape(len(candidate), bins.shape[1])


def _conditions_for(
    features: Sequence[FeatureBins], instance: Ints, weights: Sequence[Floats], phase: float
) -> list[Bools]:
    """For each feature, return a boolean matrix in which each row is a condition's set of bins.

    The rows are the best sets for the levels, and then the instance's bin alone. `phase`, from 0
    to 1, shifts the levels.
    """
    sets = [np.arange(len(f.mass))[None] == instance[i] for i, f in enumerate(features)]
    # For speed, all features of one kind are processed in one array of shape (feature, level, bin).
    for is_ordered, best_sets in ((True, _intervals), (False, _lists)):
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
                # The instance has a value, so missing cells must not be most of the coverage.
                missing = feature.mass[feature.missing]
                allowed[:, feature.missing] &= (missing >= _MIN_MISSING_SHARE) & (
                    allowed @ feature.mass >= 2 * missing
                )
            sets[index] = np.concatenate([allowed, sets[index]])
    return sets


def better_side(feature: FeatureBins, instance: int, weights: Floats) -> Bools:
    """Return a one-sided condition that includes the instance, with a round cut near to it.

    The condition is open toward the side on which the weights are higher. It serves as the default
    when a user adds a feature to a rule.
    """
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
    """Rate how hard each condition (a row of `allowed`) is to read. One bound or label rates 1."""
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
    """Return the gains, with shape (feature, level, bin). Padding bins have a gain of 0."""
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
    levels = np.hstack([ranked[each, ranks] + _LEVEL_OFFSET, between])
    if not features[0].ordered:  # a feature with few labels gets one level for each
        below_each = ranked[each, np.minimum(np.arange(levels.shape[1]) + 1, last)] - 1e-6
        levels = np.where(last < len(left_out), below_each, levels)
    losses = np.minimum(
        np.exp(levels)[:, :, None] * np.exp(-padded)[:, None], np.exp(_MAX_BIN_LOSS)
    )
    mass = (mass + _EMPTY_BIN_MASS) * (np.arange(width) <= last)
    gains: Floats = mass[:, None] * (1 - losses)
    return gains


def _intervals(features: Sequence[FeatureBins], instance: Ints, gains: Floats) -> Bools:
    """For each level, find the interval around the instance that has the largest total gain.

    Cut k lies just before bin k. Each cut has a small penalty, which is lower for a round number.
    """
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

    # If the instance's value is missing, the interval may lie anywhere, or be empty.
    is_missing = instance >= count
    net_gains, lacking = totals - penalties, np.flatnonzero(is_missing)
    net_gains[lacking] -= np.minimum.accumulate(totals[lacking], axis=2)
    net_gains += np.where((cuts <= count) & ((cuts > instance) | is_missing), 0, -np.inf)
    ends = net_gains.argmax(axis=2, keepdims=True)
    penalties += totals
    may_start = cuts <= np.minimum(instance, ends)
    starts = np.where(may_start, penalties, np.inf).argmin(axis=2, keepdims=True)

    # Drop the less useful of the two bounds if it gains too little.
    at_start, at_end = (np.take_along_axis(totals, cut, axis=2) for cut in (starts, ends))
    needed = _MIN_SECOND_BOUND_GAIN * np.abs(at_end - at_start)
    below, above = -at_start, at_end - totals[..., -1:]
    starts = np.where((below < needed) & (below < above), 0, starts)
    ends = np.where((above < needed) & (above <= below) & (starts > 0), count, ends)
    allowed: Bools = others | ((cuts[:-1] >= starts) & (cuts[:-1] < ends))
    return allowed


def _lists(features: Sequence[FeatureBins], instance: Ints, gains: Floats) -> Bools:
    """For each level, find the best short list of labels to allow, and the best to forbid."""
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
