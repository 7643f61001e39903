"""anchor-exp, the paper authors' library, at its defaults."""

from typing import Any

import numpy as np
from anchor.anchor_tabular import AnchorTabularExplainer

from benchmarks.contenders.base import Claim
from benchmarks.contenders.bins import read_bins
from benchmarks.referee import Array, Predict, Rows
from benchmarks.workloads import Workload


class _KeepsPredicates(AnchorTabularExplainer):
    """Note each (column, operator, bin), which naming the predicates throws away."""

    def add_names_to_exp(self, row: Array, found: dict[str, Any], mapping: dict[int, Any]) -> None:
        self.predicates = [mapping[index] for index in found["feature"]]
        super().add_names_to_exp(row, found, mapping)


class AnchorExp:
    """Run anchor-exp."""

    name = "anchor-exp"

    def __init__(self, workload: Workload, predict: Predict) -> None:
        np.random.seed(0)  # noqa: NPY002 (the library draws from the global state)
        self._workload = workload
        self._predict = predict
        # Class names serve only its HTML display.
        self._explainer = _KeepsPredicates(
            [], workload.feature_names, workload.train, workload.categories
        )

    def explain(self, row: Rows, threshold: float) -> Any:
        """Explain one row."""
        return self._explainer.explain_instance(row[0], self._predict, threshold=threshold)

    def read(self, result: Any, threshold: float) -> Claim:
        """Translate the latest result."""
        bins: dict[int, set[int]] = {}
        for column, operator, value in self._explainer.predicates:
            every, at = range(len(self._explainer.categorical_names[column])), int(value)
            # Its "geq" is strict.
            allowed = set({"eq": [at], "leq": every[: at + 1], "geq": every[at + 1 :]}[operator])
            bins[column] = bins.get(column, allowed) & allowed
        precision = float(result.precision())
        return Claim(
            rule=read_bins(bins, self._workload, self._explainer.d_train),
            certified=precision >= threshold,
            precision=precision,
        )
