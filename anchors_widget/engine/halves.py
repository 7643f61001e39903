"""Counting samples under every one-sided condition on every feature at once."""

from collections.abc import Sequence

import numpy as np

from anchors_widget.engine.space import Axis, Condition, cell_offsets
from anchors_widget.rules.arrays import Ints


class Halves:
    """For each ordered cell, the run up to it and the run from it; for a label, the cell alone.

    They are numbered from 0: every cell's first kind, then every cell's second.
    """

    def __init__(self, axes: Sequence[Axis]) -> None:
        self._offsets = offsets = cell_offsets(axes)
        axis_of = np.repeat(np.arange(len(axes)), np.diff(offsets))
        cells, first = np.arange(offsets[-1]), offsets[axis_of]
        past_ordered = first + np.array([axis.ordered for axis in axes])[axis_of]
        is_ordered = cells < past_ordered
        self.axis_of = np.tile(axis_of, 2)
        self._starts = np.concatenate([np.where(is_ordered, first, cells), cells])
        self._ends = np.concatenate([cells + 1, np.where(is_ordered, past_ordered, cells)])
        pooled = [offsets[i] + a.pooled for i, a in enumerate(axes) if a.pooled is not None]
        self._ends[pooled] -= 1  # no condition can name it

    def count(self, cells: Ints, groups: Ints, size: int) -> Ints:
        """How many samples of each group, from 0 to `size` - 1, meet each condition."""
        width = self._offsets[-1] + 1
        spots = cells + (self._offsets[:-1, None] + 1) + groups * width
        running = np.bincount(spots.ravel(), minlength=size * width).reshape(size, -1).cumsum(1)
        return np.asarray(running[:, self._ends] - running[:, self._starts])

    def condition(self, number: int) -> Condition:
        axis = int(self.axis_of[number])
        cells = np.arange(self._offsets[axis], self._offsets[axis + 1])
        return Condition.of(axis, (cells >= self._starts[number]) & (cells < self._ends[number]))
