"""The few conditions worth trying on one feature, given the surrogate's weights for its cells."""

import numpy as np

from anchors_widget.engine.space import Axis
from anchors_widget.rules.arrays import Bools, Floats

# Shares of the data that a condition might leave out.
_LEFT_OUT = np.array([0.0, 0.015, 0.045, 0.09, 0.15, 0.23, 0.33, 0.45, 0.58, 0.71, 0.83, 0.93, 1.0])
SHORT_LIST = 4  # labels
_BETWEEN = np.array([0.2, 0.5, 0.8])
_WORST_LOSS = 3.0  # in log odds: a cell cannot do worse than flip every time
_NOT_WORTH_A_WORD = 0.004  # as a share of the data
_FEW_MISSING = 0.02  # a share not worth an "or is missing"
_SECOND_BOUND, _EXTRA_LABEL = 0.35, 0.12  # in conditions


def conditions_for(axis: Axis, own: int, weights: Floats, phase: float) -> Bools:
    """Sets of cells that hold the input's own, from nearly all of them down to that one alone.

    Each is the best set for some bar on the weights. `phase` shifts the bars, so that successive
    rounds try different cuts.
    """
    alone: Bools = np.arange(len(weights)) == own
    if len(weights) <= 2:
        return alone[None]
    order = np.argsort(weights)
    left_out = _LEFT_OUT[:-1] + phase * np.diff(_LEFT_OUT)
    ranks = np.minimum(np.searchsorted(np.cumsum(axis.mass[order]), left_out), len(order) - 1)
    lowest, highest = weights[order[0]], weights[order[-1]]
    if len(weights) <= len(left_out) and not axis.ordered:
        bars = weights[order[1:]] - 1e-6
    else:
        bars = np.concatenate(
            [weights[order[ranks]] + 1e-3, lowest + _BETWEEN * (highest - lowest)]
        )
    margin = np.minimum(bars[:, None] - weights, _WORST_LOSS)
    gains = (axis.mass + 1e-4) * -np.expm1(margin)
    sets = np.vstack(
        [_runs(axis, own, gains), alone] if axis.ordered else [*_lists(axis, own, gains), alone]
    )
    if axis.missing not in (None, own) and axis.mass[axis.missing] < _FEW_MISSING:
        sets[:, axis.missing] = False
    return sets


def better_side(axis: Axis, own: int, weights: Floats) -> Bools:
    """The ordered cells on the better side of the input's, from a round cut just past it."""
    assert axis.awkwardness is not None
    cells, mass = np.arange(len(weights)), axis.mass[: axis.ordered] + 1e-9
    rank = np.cumsum(mass)
    rises = (mass * (rank - mass / 2 - 0.5)) @ weights[: axis.ordered] > 0
    upward = own == axis.ordered - 1 or (rises and own > 0)
    charges = axis.awkwardness + 10 * np.abs(rank[:-1] - rank[own])
    if axis.ordered == 1:
        return np.equal(cells, own)
    if upward:
        return (cells > np.argmin(charges[:own])) & (cells < axis.ordered)
    return cells <= own + np.argmin(charges[own:])


def complexity(axis: Axis, allowed: Bools) -> Floats:
    """How much each condition asks of a reader; 1 for a single bound or label."""
    if axis.ordered:
        run, rest = allowed[:, : axis.ordered], allowed[:, axis.ordered :]
        taken = run.any(axis=1)
        two_sided = taken & ~run[:, 0] & ~run[:, -1]
        return 1 + _SECOND_BOUND * two_sided + _EXTRA_LABEL * (taken & rest.any(axis=1))
    inside = allowed.sum(axis=1)
    listed = np.minimum(inside, len(axis.mass) - inside)
    return np.asarray(1 + _EXTRA_LABEL * (listed - 1.0))


def _runs(axis: Axis, own: int, gains: Floats) -> Bools:
    count = axis.ordered
    allowed = gains > 0  # settles the missing cell; the run is filled in below
    allowed[:, own] = True
    # totals[:, k] is the gain of the cells before cut k.
    totals = np.zeros((len(gains), count + 1))
    np.cumsum(gains[:, :count], axis=1, out=totals[:, 1:])
    charge = np.zeros(count + 1)
    if axis.awkwardness is not None:
        charge[1:-1] = axis.awkwardness
    scale = np.abs(gains[:, :count]).mean(axis=1, keepdims=True).clip(max=1 / count)
    charges = charge * scale
    if own < count:
        starts = np.argmin((totals + charges)[:, : own + 1], axis=1)
        ends = np.argmax((totals - charges)[:, own + 1 :], axis=1) + own + 1
    else:  # the input's value is missing, so any run may join it, or none
        climbs = totals - np.minimum.accumulate(totals, axis=1)
        ends = np.argmax(climbs - charges, axis=1)
        before = np.arange(count + 1) <= ends[:, None]
        starts = np.argmin(np.where(before, totals + charges, np.inf), axis=1)
    # A second bound must earn its place.
    each = np.arange(len(gains))
    needed = 0.05 * np.abs(totals[each, ends] - totals[each, starts])
    below, above = -totals[each, starts], totals[each, ends] - totals[:, -1]
    starts = np.where((below < needed) & (below < above), 0, starts)
    ends = np.where((above < needed) & (above <= below) & (starts > 0), count, ends)
    cells = np.arange(count)
    allowed[:, :count] = (cells >= starts[:, None]) & (cells < ends[:, None])
    return allowed


def _lists(axis: Axis, own: int, gains: Floats) -> tuple[Bools, Bools]:
    """The best short list to allow, and the best short list to forbid, for each bar."""
    gains[:, own] = 0
    if axis.pooled is not None:
        gains[:, axis.pooled] = 0
    ranks = np.argsort(np.argsort(gains, axis=1), axis=1)
    kept = (gains > 0) & (axis.mass > _NOT_WORTH_A_WORD) & (ranks > len(axis.mass) - SHORT_LIST)
    kept[:, own] = True
    return kept, ~((gains < -_NOT_WORTH_A_WORD / 10) & (ranks < SHORT_LIST))
