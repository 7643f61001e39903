"""anchors_widget, through its public interface alone."""

from typing import Any

import pandas as pd

import anchors_widget as aw
from benchmarks.contenders.base import Claim
from benchmarks.referee import Condition, Predict, Rows
from benchmarks.report import OURS
from benchmarks.workloads import Workload

CERTIFIED = frozenset({"found", "unconditional"})


class Ours:
    """Run anchors_widget at its defaults."""

    name = OURS

    def __init__(
        self,
        workload: Workload,
        predict: Predict,
        *,
        sampler: str = "perturbed",
        seed: int = 0,
        **given: Any,
    ) -> None:
        self._names = workload.feature_names
        options: dict[str, Any] = {"output": "label", "sampler": sampler, "random_state": seed}
        options |= given
        # A frame describes itself; an array has to be described.
        if not isinstance(workload.train, pd.DataFrame):
            options["feature_names"] = self._names
            options["categorical"] = [self._names[column] for column in workload.categories]
        self.explainer = aw.TabularExplainer(predict, workload.train, **options)

    def explain(self, row: Rows, threshold: float) -> Any:
        """Explain one row."""
        cells = row.iloc[0] if isinstance(row, pd.DataFrame) else row[0]
        return self.explainer.explain(cells, threshold=threshold, progress=False)

    def read(self, result: Any, _threshold: float) -> Claim:
        """Translate a result from its fields, never through the package's own `matches`."""
        return Claim(
            rule=[self._condition(predicate) for predicate in result.rule],
            certified=result.status in CERTIFIED,
            precision=result.precision,
            stop_reason=result.stop_reason,
        )

    def _condition(self, predicate: Any) -> Condition:
        column = self._names.index(predicate.feature)
        if isinstance(predicate, aw.Missing):
            if predicate.negated:
                return Condition(column)
            return Condition(column, allowed=(), missing=True)
        if isinstance(predicate, aw.OneOf):
            return Condition(column, allowed=tuple(predicate.values), missing=predicate.or_missing)
        if isinstance(predicate, aw.NoneOf):
            return Condition(column, excluded=tuple(predicate.values), missing=predicate.or_missing)
        if isinstance(predicate, aw.Range):
            return Condition(
                column,
                low=predicate.low,
                high=predicate.high,
                low_closed=predicate.low_closed,
                high_closed=predicate.high_closed,
                missing=predicate.or_missing,
            )
        raise TypeError(f"The referee has no form for {predicate!r}.")
