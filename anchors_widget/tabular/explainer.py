"""Anchors for one row of a table."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from anchors_widget._utils.validation import check_callable, check_flag, check_integer
from anchors_widget._utils.values import plain
from anchors_widget.explain.caller import Caller
from anchors_widget.explain.case import Measurement
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.request import Request
from anchors_widget.explain.run import Finding, Run
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.fingerprint import Guard
from anchors_widget.model.output_options import Output, OutputOptions
from anchors_widget.records.evidence import SamplerName
from anchors_widget.results.summary import Summary
from anchors_widget.tabular.background import Baseline, RealRows, in_turns, valid_rows, whole_rows
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.case import TabularCase
from anchors_widget.tabular.diagnostics.realism import Realism
from anchors_widget.tabular.fitted_columns import check_against_training
from anchors_widget.tabular.frames.held_out import table_like
from anchors_widget.tabular.frames.intake import as_table
from anchors_widget.tabular.frames.rows import read_row, split_rows
from anchors_widget.tabular.frames.tables import ArrayTable
from anchors_widget.tabular.importance import given_importance, permutation_importance
from anchors_widget.tabular.samplers import observed
from anchors_widget.tabular.summarize import ScoredRows, build_summary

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
    samplers: ClassVar[tuple[SamplerName, ...]] = ("perturbed", "observed")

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
        sampler: SamplerName = "perturbed",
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
        given = {"categorical": categorical, "exclude": exclude, "groups": groups}
        self._options = {name: _listed(value) for name, value in given.items() if value is not None}
        categorical, exclude, groups = map(self._options.get, given)
        self._dataset_for = partial(Dataset, table, categorical, exclude, groups)
        if valid is not None:
            self._options["valid"] = getattr(valid, "__name__", type(valid).__name__)
        self._set_up()

    def summarize(
        self,
        rows: Any,
        *,
        n_rules: int = 10,
        data: Any = None,
        importance: Any = None,
        max_rows: int = 300,
        n_jobs: int | None = None,
        threshold: float = 0.95,
        confidence: float = 0.95,
        sampler: SamplerName | None = None,
        max_conditions: int | None = None,
        progress: bool = True,
    ) -> Summary:
        """Explain some rows, and pick the few anchors that together cover most of the data.

        Parameters
        ----------
        rows
            A table of the rows whose anchors are the candidates.
        n_rules : int
            The most rules to pick. Fewer are picked if the rest add nothing.
        data : optional
            Held-out rows on which to count the summary's figures. They play no part in the pick.
        importance : dict, Series or array, optional
            Global importance to show beside the anchors, or a matrix such as SHAP's. By default it
            is the permutation importance for the model's own predictions.
        max_rows : int
            Of more rows than this, a seeded sample is explained, taking the classes in turn.

        The other parameters are those of `explain_many`.
        """
        n_rules = check_integer("n_rules", n_rules, 1, 100)
        max_rows = check_integer("max_rows", max_rows, 1)
        self._request(threshold, confidence, sampler, max_conditions=max_conditions)
        given = None if importance is None else given_importance(self._dataset, importance)
        inputs = self._inputs_of(rows)
        if not len(inputs):
            raise ValueError("rows must hold at least one row to summarize; got none.")
        self._refresh_for_many(inputs)
        with Caller(self._model, self._batch_size, check_flag("progress", progress)) as caller:
            reading = self._baseline.guard.reading
            own = ScoredRows(self._dataset, self._baseline.all_reference_rows(caller), reading)
            held_out = (
                None
                if data is None
                else ScoredRows(*self._label_table(data, caller, reading), reading)
            )
            if len(inputs) > max_rows:
                if not hasattr(rows, "shape"):
                    raise ValueError(
                        f"Pass rows as a table, or raise max_rows; got a list of {len(inputs):,}."
                    )
                _, labelled = self._label_table(rows, caller, reading)
                chosen = labelled.rows[in_turns(labelled.labels, max_rows)]
                inputs = [inputs[position] for position in sorted(chosen.tolist())]
            ranking = given or permutation_importance(own, caller, self.random_state)
        explained = self.explain_many(
            list(inputs),
            n_jobs=n_jobs,
            threshold=threshold,
            confidence=confidence,
            sampler=sampler,
            max_conditions=max_conditions,
            progress=progress,
        )
        return build_summary(explained, n_rules, own, held_out, ranking, is_given=given is not None)

    def _inputs_of(self, rows: Any) -> Sequence[Any]:
        return split_rows(rows)

    def _case(self, row: Any) -> TabularCase:
        values, label = read_row(row, self._dataset.table.names, self._positional)
        return TabularCase(self._dataset, self._baseline, self._realism, self._valid, values, label)

    def _facts(self) -> tuple[int, dict[str, Any]]:
        return self._dataset.table.size, self._options

    def _baseline_guard(self) -> Guard:
        return self._baseline.guard

    def _set_up(self) -> None:
        self._dataset = self._dataset_for(self._stream(_DATA))
        self._realism = Realism(self._dataset)
        super()._set_up()

    def _start_over(self, caller: Caller) -> None:
        read = partial(OutputDecoder, self._model, self._output)
        baseline = Baseline(self._dataset, self._valid, caller, read, self._stream(_BASELINE))
        if self.sampler == "observed":
            baseline.all_reference_rows(caller)
        self._baseline = baseline
        super()._start_over(caller)

    def _counting_on(self, data: Any, run: Run) -> TabularCase:
        assert isinstance(run.case, TabularCase)
        return run.case.counting_on(*self._label_table(data, run.calls.caller, run.target.reading))

    def _find(self, run: Run, request: Request) -> tuple[Finding, Measurement]:
        if request.sampler == "perturbed":
            return super()._find(run, request)
        case, target = run.case, run.target
        assert isinstance(case, TabularCase)
        run.calls.settle()
        finding = None if request.rule is None else Finding(case.adopt(request.rule), "evaluated")
        if finding and request.data is not None:
            return finding, observed.measure(case, target, finding.rule, case.real_rows)
        parts = observed.split(case, case.baseline.all_reference_rows(run.calls.caller))
        finding = finding or observed.search(case, target, request.plan, parts)
        notices = observed.caveats(case, parts) if finding.certificate else ()
        return finding, observed.measure(case, target, finding.rule, parts.measure, tuple(notices))

    def _label_table(
        self, data: Any, caller: Caller, reading: OutputDecoder
    ) -> tuple[Dataset, RealRows]:
        table = table_like(self._dataset.table, data)
        dataset = self._dataset.over(table, self._stream(_DATA))
        rows = valid_rows(dataset, self._valid, dataset.reference)
        if not len(rows):
            raise ValueError("valid rejects every row of data.")
        answers = caller(table.build, whole_rows(dataset, rows), "measuring")
        return dataset, RealRows(rows, reading.labels(answers))

    def _stream(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.random_state, purpose])


def _listed(option: Any) -> Any:
    if isinstance(option, Mapping):
        return {key: _listed(value) for key, value in option.items()}
    if isinstance(option, set | frozenset):
        return sorted(option, key=str)
    if isinstance(option, list | Iterator | np.ndarray | pd.Index | pd.Series):
        return [_listed(item) for item in option]
    return plain(option)
