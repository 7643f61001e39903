"""Choosing the samples that a result keeps for display."""

from collections.abc import Callable

import numpy as np

from anchors_widget._utils.arrays import Bools, Floats, Ints

_COMPARED = 200


def choose_examples(
    hits: Bools, distance: Callable[[Ints], Floats], count: int = 12
) -> tuple[list[int], list[int]]:
    """The nearest flips and the furthest holds, among the first samples of each."""
    flips, holds = np.flatnonzero(~hits)[:_COMPARED], np.flatnonzero(hits)[: _COMPARED // 3]
    distances = distance(np.append(flips, holds))
    # Equal distances are most often the same sample drawn twice, which is shown once.
    nearest = np.unique(distances[: len(flips)], return_index=True)[1]
    furthest = np.unique(-distances[len(flips) :], return_index=True)[1]
    return flips[nearest[:count]].tolist(), holds[furthest[:count]].tolist()
