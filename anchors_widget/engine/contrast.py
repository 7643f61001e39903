"""What the flips among some samples have in common that the holds do not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from anchors_widget.engine.space import Axis, Condition, cell_offsets
from anchors_widget.rules.arrays import Bools, Ints
from anchors_widget.rules.evidence import Count

_FLIPS_FOR_EACH_ERROR = 1.6
# Thousands of cuts are compared, so only a gap far beyond chance is worth a word.
_STANDARD_ERRORS = 5.0


@dataclass(frozen=True)
class Contrast:
    condition: Condition
    flips: Count  # how many of them meet it


def what_flips_share(
    axes: Sequence[Axis],
    hits: Bools,
    get_cells: Callable[[], Ints],
    standard_errors: float = _STANDARD_ERRORS,
) -> Contrast | None:
    flips, holds = int(np.count_nonzero(~hits)), int(np.count_nonzero(hits))
    if min(flips, holds) < _FLIPS_FOR_EACH_ERROR * standard_errors or not axes:
        return None
    offsets = cell_offsets(axes)
    cells = get_cells() + offsets[:-1, None]
    axis_of = np.repeat(np.arange(len(axes)), np.diff(offsets))
    rank = np.arange(offsets[-1]) - offsets[axis_of]
    ordered = np.array([axis.ordered for axis in axes])[axis_of]
    in_flips = np.bincount(cells[:, ~hits].ravel(), minlength=offsets[-1])
    counts = np.array([in_flips, np.bincount(cells.ravel(), minlength=offsets[-1]) - in_flips])

    # For an ordered cell, the run up to it and the run from it; for a label, the cell alone.
    running = np.hstack([np.zeros((2, 1), dtype=int), np.cumsum(counts, axis=1)])
    up_to = np.where(rank < ordered, running[:, 1:] - running[:, offsets[axis_of]], counts)
    from_it = np.where(rank < ordered, running[:, offsets[axis_of] + ordered] - running[:, :-1], 0)
    met = np.stack([up_to, from_it], axis=1)
    among_flips, among_holds = met[0] / flips, met[1] / holds
    pooled = met.sum(axis=0) / len(hits)
    error = np.sqrt(pooled * (1 - pooled) * (1 / flips + 1 / holds))
    gap = among_flips - among_holds
    gap[(among_flips < 0.6) | (gap < 0.3) | (gap < standard_errors * error)] = 0
    gap[:, [offsets[i] + axis.pooled for i, axis in enumerate(axes) if axis.pooled is not None]] = 0
    if not gap.any():
        return None
    side, cell = divmod(int(gap.argmax()), gap.shape[1])
    ranks = np.arange(len(axes[axis_of[cell]].mass))
    allowed = ranks == rank[cell]
    if rank[cell] < ordered[cell]:
        allowed = (ranks >= rank[cell]) & (ranks < ordered[cell]) if side else ranks <= rank[cell]
    return Contrast(
        Condition.of(int(axis_of[cell]), allowed), Count(int(met[0, side, cell]), flips)
    )
