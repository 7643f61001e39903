"""alibi's AnchorTabular, at its defaults."""

import logging
from typing import Any

import numpy as np
from alibi.explainers import AnchorTabular

from benchmarks.contenders.base import Claim
from benchmarks.contenders.bins import read_bins
from benchmarks.referee import SAMPLES, Predict, Rows
from benchmarks.workloads import Workload

# It logs a paragraph for each row without a rule, and the tables count those anyway.
logging.getLogger("alibi").setLevel(logging.ERROR)

# The default `batch_size` of its `explain`. Its sampler behaves differently in larger draws.
_BATCH = 100


class _KeepsIndices(AnchorTabular):
    """Note the predicates' indices, which naming them replaces with column numbers."""

    def add_names_to_exp(self, explanation: dict[str, Any]) -> None:
        self.indices = tuple(explanation["feature"])
        super().add_names_to_exp(explanation)


class Alibi:
    """Run alibi, and draw from its sampler too, since that is not the referee's."""

    name = "alibi"

    def __init__(self, workload: Workload, predict: Predict) -> None:
        self._workload = workload
        self._explainer = _KeepsIndices(
            predict, workload.feature_names, categorical_names=workload.categories, seed=0
        )
        self._explainer.fit(workload.train)

    def explain(self, row: Rows, threshold: float) -> Any:
        """Explain one row."""
        return self._explainer.explain(row[0], threshold=threshold)

    def read(self, result: Any, threshold: float) -> Claim:
        """Translate the latest result."""
        sampler, indices = self._explainer.samplers[0], self._explainer.indices
        bins: dict[int, set[int]] = {}
        for index in indices:
            column = sampler.enc2feat_idx[index]
            if index in sampler.cat_lookup:
                allowed = {int(sampler.cat_lookup[index])}
            else:
                allowed = set(sampler.ord_lookup[index])
            bins[column] = bins.get(column, allowed) & allowed
        precision = float(result.precision)
        draws = [sampler.perturbation(indices, _BATCH)[0] for _ in range(SAMPLES // _BATCH)]
        return Claim(
            rule=read_bins(bins, self._workload, sampler.d_train_data),
            certified=precision >= threshold,
            precision=precision,
            own_sample=np.concatenate(draws),
        )
