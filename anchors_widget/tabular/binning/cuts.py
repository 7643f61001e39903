"""Where an ordered column may be cut. Every cut is a round value from the start."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget.tabular.binning.scales import Scale

_EVERY_GAP = 110  # with no more distinct values than this, each gets its own bin
_TAIL = np.array([0.0005, 0.001, 0.002, 0.004, 0.007, 0.011])
_BY_ROWS = np.concatenate([_TAIL, np.linspace(0, 1, 65), 1 - _TAIL])
_BY_VALUES = np.linspace(0, 1, 25)  # these spread over the rest where one value dominates


MayShow: TypeAlias = Callable[
    [Any, float], bool
]  # given a key, and the step that it is a multiple of


class Cut(NamedTuple):
    edge: Any  # keys up to this one lie below the cut
    shown: Any  # the round key: the edge, or the first key above it
    step: float


def cut_between(scale: Scale, low: Any, high: Any, may_show: MayShow) -> Cut | None:
    """The roundest cut that has `low` below it and `high` above, among those that may be shown."""
    cut = _roundest_cut(scale, low, high)
    if may_show(cut.shown, cut.step):
        return cut
    for key in filter(math.isfinite, (low, high)):
        if may_show(key, step := scale.roundest(key, key)[1]):
            return Cut(scale.before(key) if key == high else key, key, step)
    return None


def _roundest_cut(scale: Scale, low: Any, high: Any) -> Cut:
    if high == math.inf:
        high = low + abs(low) / 2 + 1 if abs(low) < 1e30 else low
        key, step = scale.roundest(low, high)
        return Cut(key, key, step)
    if low == -math.inf:
        key, step = scale.roundest(high - abs(high) / 2 - 1 if abs(high) < 1e30 else high, high)
    else:
        key, step = scale.roundest(low, high)
    return Cut(scale.before(key) if key == high else key, key, step)


def cuts_for(scale: Scale, distinct: Array, counts: Array, may_show: MayShow) -> list[Cut]:
    """One cut between each two neighbours among some quantiles.

    As each is the roundest value in its gap, any round boundary of a model's is among them.
    """
    marks = np.arange(len(distinct))
    if len(distinct) > _EVERY_GAP:
        ends = np.cumsum(counts)
        common = np.flatnonzero(counts > ends[-1] / 25)
        by_rows = np.searchsorted(ends, _BY_ROWS * ends[-1])
        by_values = (_BY_VALUES * (len(distinct) - 1)).astype(int)
        beside = [common - 1, common + 1, [1, len(distinct) - 2]]
        marks = np.unique(np.concatenate([by_rows, by_values, *beside]).clip(0, len(distinct) - 1))
    keys = distinct[marks]
    if len(keys) == 2 and np.isinf(keys.astype(float)).all():
        return [Cut(0.0, 0.0, math.inf)]
    return [cut for pair in pairwise(keys) if (cut := cut_between(scale, *pair, may_show))]
