"""Turn a peer's bin indices into exact conditions, since its printed cut points are rounded."""

from collections.abc import Mapping

import numpy as np

from benchmarks.referee import Array, Condition
from benchmarks.workloads import Workload

_QUARTILES = (25, 50, 75)


def read_bins(bins: Mapping[int, set[int]], workload: Workload, binned: Array) -> list[Condition]:
    """Translate the bins or codes allowed in each column, and check against the peer's binning."""
    rule = []
    for column, allowed in bins.items():
        if column in workload.categories:
            condition = Condition(column, allowed=tuple(sorted(allowed)))
        else:
            cuts = np.unique(np.percentile(workload.train[:, column], _QUARTILES)).tolist()
            edges = [None, *cuts, None]
            condition = Condition(column, low=edges[min(allowed)], high=edges[max(allowed) + 1])
        theirs = np.isin(binned[:, column], list(allowed))
        if not np.array_equal(condition.matches(workload.train), theirs):
            raise RuntimeError(f"{condition} does not select the peer's bins {allowed}.")
        rule.append(condition)
    return rule
