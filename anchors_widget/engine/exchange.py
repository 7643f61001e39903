"""Rules with one new condition in place of several.

A rule can secure both branches of a tree where naming the split would do, and an additive surrogate
cannot see that. The sign is that dropping a condition causes flips only on the side of the split
that the input is not on.
"""

from collections.abc import Mapping

import numpy as np

from anchors_widget.engine.contrast import what_flips_share
from anchors_widget.engine.space import Batch, Candidate, Condition, Space
from anchors_widget.rules.arrays import Bools

_STANDARD_ERRORS = 3.5  # a hint is enough, as two must agree and the result is raced


def exchanges(
    candidate: Candidate, drawn: Mapping[Candidate, Batch], space: Space
) -> list[Candidate]:
    """`drawn` holds samples under the rule with one condition or another dropped."""
    is_free = space.offered.copy()
    is_free[[condition.axis for condition in candidate]] = False
    replaced: dict[int, dict[Condition, Bools]] = {}
    for gone in candidate:
        if (batch := drawn.get(tuple(c for c in candidate if c != gone))) is None:
            continue
        cells = batch.cells() * is_free[:, None]
        found = what_flips_share(space.axes, batch.hits, cells.view, _STANDARD_ERRORS)
        if found and found.flips.misses <= found.flips.total / 6:
            axis, risky = found.condition.axis, found.condition.allowed
            if not risky[space.own[axis]]:
                replaced.setdefault(axis, {})[gone] = ~risky
    shorter = []
    for axis, safe in replaced.items():
        split = Condition.of(axis, np.all(list(safe.values()), axis=0))
        if len(safe) > 1:
            shorter.append(tuple(sorted([split, *(c for c in candidate if c not in safe)])))
    return shorter
