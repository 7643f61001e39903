"""Anchors for one row of a table."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from anchors_widget.explaining.caller import Caller
from anchors_widget.explaining.case import Measurement
from anchors_widget.explaining.checks import check_callable
from anchors_widget.explaining.explainer import Explainer, Request
from anchors_widget.explaining.guard import Guard
from anchors_widget.explaining.reading import Output, OutputOptions, Reading
from anchors_widget.explaining.run import Finding, Run
from anchors_widget.rules.evidence import Sampler
from anchors_widget.rules.values import plain
from anchors_widget.tabular import observed
from anchors_widget.tabular.baseline import Baseline, RealRows, valid_rows, whole_rows
from anchors_widget.tabular.case import TabularCase
from anchors_widget.tabular.dataset import Dataset
from anchors_widget.tabular.held_out import table_like
from anchors_widget.tabular.intake import as_table
from anchors_widget.tabular.realism import Realism
from anchors_widget.tabular.rows import read_row, split_rows
from anchors_widget.tabular.tables import ArrayTable
from anchors_widget.tabular.training import check_against_training

_DATA, _BASELINE = range(2)  # separate random streams
_CELLS_IN_A_BATCH = 10_000_000


class TabularExplainer(Explainer):
    """Explains a model's predictions on the rows of a table.

    Building it calls the model on a sample of `data`, once, for all later explanations.

    Parameters
    ----------
    model : object with `predict`, or callable
        It gets tables of the same kind, columns and dtypes as `data`.
    data : pandas or polars DataFrame, or 2-D array
        The rows that samples are drawn from and that coverage counts, without the target.
    feature_names : list, optional
        Names for an array's columns, in place of x0, x1 and so on.
    class_names : list or dict, optional
        Names for the model's classes, columns or bands.
    categorical : list or dict, optional
        Columns to treat as labels. In a dict, False treats a column as ordered.
    exclude : list, optional
        Columns that never enter a rule.
    groups : dict or list of lists, optional
        Columns that are replaced together. A one-hot set becomes one feature.
    valid : callable, optional
        Takes a table and returns True for each row that is possible.
    output : {"auto", "label", "probability", "score"}
        What the model returns.
    target : optional
        One column of a multi-output model, one class against the rest, or a name for a score.
    cutoffs : float or list of float, optional
        Where a probability or a score is cut. By default 0.5, or the median score.
    sampler : {"perturbed", "observed"}
        Whether precision is about perturbed rows or real ones.
    batch_size : int, optional
        The most rows in one call to the model.
    random_state : int
        The seed of every draw.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans()
    >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
    >>> print(explainer.explain(X.iloc[0]).rule)
    credit_score > 640
    """

    noun = "row"
    samplers: ClassVar[tuple[Sampler, ...]] = ("perturbed", "observed")

    def __init__(
        self,
        model: Any,
        data: Any,
        *,
        feature_names: Iterable[Hashable] | None = None,
        class_names: Iterable[Any] | Mapping[Any, Any] | None = None,
        categorical: Iterable[Hashable] | Mapping[Any, bool] | None = None,
        exclude: Iterable[Hashable] | None = None,
        groups: Mapping[Any, Iterable[Hashable]] | Iterable[Iterable[Hashable]] | None = None,
        valid: Callable[[Any], Any] | None = None,
        output: Output = "auto",
        target: Hashable | None = None,
        cutoffs: float | Iterable[float] | None = None,
        sampler: Sampler = "perturbed",
        batch_size: int | None = None,
        random_state: int = 0,
    ) -> None:
        table = as_table(data, feature_names)
        super().__init__(
            model,
            OutputOptions.checked(output, target, cutoffs, class_names),
            sampler,
            _CELLS_IN_A_BATCH // len(table.names) if batch_size is None else batch_size,
            random_state,
        )
        if valid is not None:
            check_callable("valid", valid, "takes a table and returns True for each possible row")
        check_against_training(self._model.estimator, table)
        self._valid = valid
        self._positional = isinstance(table, ArrayTable) and feature_names is None
        self._dataset = Dataset(table, categorical, exclude, groups, self._stream(_DATA))
        self._realism = Realism(self._dataset)
        given = {"categorical": categorical, "exclude": exclude, "groups": groups}
        self._options: dict[str, Any] = {
            name: _listed(value) for name, value in given.items() if value is not None
        }
        if valid is not None:
            self._options["valid"] = getattr(valid, "__name__", type(valid).__name__)
        with Caller(self._model, self._batch_size, progress=True) as caller:
            self._start_over(caller)

    def _inputs_of(self, rows: Any) -> Sequence[Any]:
        return split_rows(rows)

    def _case(self, row: Any) -> TabularCase:
        values, label = read_row(row, self._dataset.table.names, self._positional)
        return TabularCase(self._dataset, self._baseline, self._realism, self._valid, values, label)

    def _facts(self) -> tuple[int, dict[str, Any]]:
        return self._dataset.table.size, self._options

    def _baseline_guard(self) -> Guard:
        return self._baseline.guard

    def _start_over(self, caller: Caller) -> None:
        read = partial(Reading, self._model, self._output)
        baseline = Baseline(self._dataset, self._valid, caller, read, self._stream(_BASELINE))
        if self.sampler == "observed":
            baseline.all_reference_rows(caller)
        self._baseline = baseline
        super()._start_over(caller)

    def _find(self, run: Run, request: Request) -> tuple[Finding, Measurement]:
        case, target = run.case, run.target
        assert isinstance(case, TabularCase)
        held_out = None
        if request.data is not None:
            dataset, held_out = self._label_held_out(request.data, run)
            case = run.case = case.counting_on(dataset, held_out)
        finding = None if request.rule is None else Finding(case.adopt(request.rule), "evaluated")
        if request.sampler == "perturbed":
            finding = finding or run.search(request.max_seconds)
            return finding, run.measure(finding.rule)
        run.calls.settle()
        if finding and held_out:
            return finding, observed.measure(case, target, finding.rule, held_out, reused=False)
        parts = observed.split(case, case.baseline.all_reference_rows(run.calls.caller))
        finding = finding or observed.search(case, target, request.plan, parts)
        reused = finding.certificate is not None and parts.measure is parts.certify
        return finding, observed.measure(case, target, finding.rule, parts.measure, reused)

    def _label_held_out(self, data: Any, run: Run) -> tuple[Dataset, RealRows]:
        table = table_like(self._dataset.table, data)
        dataset = self._dataset.over(table, self._stream(_DATA))
        rows = valid_rows(dataset, self._valid, dataset.reference)
        if not len(rows):
            raise ValueError("valid rejects every row of data.")
        answers = run.calls.caller(table.build, whole_rows(dataset, rows), "measuring")
        run.calls.settle()
        return dataset, RealRows(rows, run.target.reading.labels(answers))

    def _stream(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.random_state, purpose])


def _listed(option: Any) -> Any:
    if isinstance(option, Mapping):
        return {key: _listed(value) for key, value in option.items()}
    if isinstance(option, set | frozenset):
        return sorted(option, key=str)
    if isinstance(option, list | np.ndarray | pd.Index | pd.Series):
        return [_listed(item) for item in option]
    return plain(option)
