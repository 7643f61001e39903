"""explainiverse's AnchorTabular, which certifies on real rows and takes numbers only."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from explainiverse.explainers.rule_based.anchor_tabular import AnchorTabularExplainer

from benchmarks.contenders.base import Claim
from benchmarks.referee import Condition, Predict, Rows
from benchmarks.workloads import Workload

# Its default of one row a call is far slower, so it gets the other peers' batch size.
_BATCH_SIZE = 100


class Explainiverse:
    """Run explainiverse at its defaults, except for the batch size."""

    name = "explainiverse"

    def __init__(self, workload: Workload, predict: Predict) -> None:
        classes = [str(label) for label in np.unique(workload.predict(workload.test))]
        self._explainer = AnchorTabularExplainer(
            SimpleNamespace(predict=predict),
            workload.train,
            workload.feature_names,
            classes,
            batch_size=_BATCH_SIZE,
        )

    def explain(self, row: Rows, threshold: float) -> Any:
        """Explain one row."""
        self._explainer.threshold = threshold
        return self._explainer.explain(row[0])

    def read(self, result: Any, _threshold: float) -> Claim:
        """Translate a result, merging the bounds on each column."""
        found = result.explanation_data
        rule: dict[int, Condition] = {}
        for bound in found["rule_conditions"]:
            column, cut = bound["feature_index"], bound["threshold"]
            old = rule.get(column, Condition(column, low=-np.inf, high=np.inf))
            if bound["operator"] == "<=":
                rule[column] = replace(old, high=min(old.high, cut))
            else:
                rule[column] = replace(old, low=max(old.low, cut))
        return Claim(
            rule=list(rule.values()),
            certified=bool(found["is_certified_anchor"]),
            precision=found["precision"],
            stop_reason=found["termination_reason"],
        )
