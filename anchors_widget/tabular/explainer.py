"""Anchors for one row of a table."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.tasks import Task
from anchors_widget._utils.validation import check_callable, check_flag, check_integer
from anchors_widget._utils.values import plain
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.sampler import COUNTERFACTUALS, REASONS, stream
from anchors_widget.model.output_options import Output, OutputOptions
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.progress import ProgressOption
from anchors_widget.model.run import Run
from anchors_widget.records.evidence import SamplerName
from anchors_widget.results.counterfactuals import Counterfactuals
from anchors_widget.results.reasons import Reasons
from anchors_widget.results.summary import Summary
from anchors_widget.tabular.fitted_columns import check_against_training
from anchors_widget.tabular.frames.intake import as_table
from anchors_widget.tabular.frames.tables import ArrayTable
from anchors_widget.tabular.importance import given_importance, permutation_importance
from anchors_widget.tabular.lone_flips import lone_flips
from anchors_widget.tabular.reasons.counterfactuals import CounterfactualSearch
from anchors_widget.tabular.reasons.effects import find_reasons
from anchors_widget.tabular.reasons.limits import Limits
from anchors_widget.tabular.summarize import SummaryBasis, build_summary
from anchors_widget.tabular.table_background import in_turns
from anchors_widget.tabular.table_modality import TableModality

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
    fixed, directions : optional
        The defaults for `counterfactuals`.
    sampler : {"perturbed", "realistic", "observed"}
        What precision is about: real rows with values swapped in, synthetic rows that follow the
        data's joint distribution, or real rows.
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

    samplers: ClassVar[tuple[SamplerName, ...]] = ("perturbed", "realistic", "observed")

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
        fixed: Iterable[Hashable] | None = None,
        directions: Mapping[Any, Any] | None = None,
        sampler: SamplerName = "perturbed",
        batch_size: int | None = None,
        random_state: int = 0,
    ) -> None:
        table = as_table(data, feature_names)
        predictor = Predictor(
            model,
            OutputOptions.checked(output, target, cutoffs, class_names),
            _CELLS_IN_A_BATCH // len(table.names) if batch_size is None else batch_size,
        )
        given = {"categorical": categorical, "exclude": exclude, "groups": groups}
        options = {name: _listed(value) for name, value in given.items() if value is not None}
        if valid is not None:
            check_callable("valid", valid, "takes a table and returns True for each possible row")
            options["valid"] = getattr(valid, "__name__", type(valid).__name__)
        check_against_training(predictor.model, table, predictor.batch_size)
        positional = isinstance(table, ArrayTable) and feature_names is None
        modality = partial(TableModality, table, options, valid, positional, sampler)
        super().__init__(predictor, modality, sampler, random_state)
        self._valid = valid
        self._limits = Limits().overridden(self._table_modality.dataset, fixed, directions)

    def reasons(self, row: Any, *, n: int = 4, progress: ProgressOption = True) -> Reasons:
        """Find the values that pushed a row toward its prediction, the strongest first.

        Parameters
        ----------
        n : int
            The most reasons to list. `effects` has every feature's, whatever this is.
        progress : bool or callable
            As for `explain`.
        """
        n, space = check_integer("n", n, 1), self._table_modality.space(row)

        def job(run: Run) -> Task[Reasons]:
            background = yield from self._modality.background(run)
            rng = stream(self.random_state, space, REASONS)
            return (yield from find_reasons(space, background, run, n, rng))

        return self._predictor.run(job, progress)

    def counterfactuals(
        self,
        row: Any,
        *,
        n: int = 3,
        to: Any = None,
        fixed: Iterable[Hashable] | None = None,
        directions: Mapping[Any, Any] | None = None,
        progress: ProgressOption = True,
    ) -> Counterfactuals:
        """Find the fewest and smallest changes to a row that give another prediction.

        Parameters
        ----------
        n : int
            The most to find. They differ in the features that they change.
        to : optional
            The outcome wanted. By default, any other than the row's own.
        fixed : list, optional
            Columns or groups that cannot change, in place of the explainer's own.
        directions : dict, optional
            For a column, "up", "down", a `(low, high)` pair or a list of labels, in place of the
            explainer's own.
        progress : bool or callable
            As for `explain`.
        """
        n, space = check_integer("n", n, 1, 100), self._table_modality.space(row)
        limits = self._limits.overridden(space.dataset, fixed, directions)

        def job(run: Run) -> Task[Counterfactuals]:
            background = yield from self._modality.background(run)
            rng = stream(self.random_state, space, COUNTERFACTUALS)
            return (
                yield from CounterfactualSearch(space, background, run, limits, rng).find(n, to)
            )

        return self._predictor.run(job, progress)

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
            The most rules to pick. Fewer are picked if the rest add next to nothing.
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
        self.checked_options(threshold, confidence, sampler, max_conditions)
        modality = self._table_modality
        given = None if importance is None else given_importance(modality.dataset, importance)
        inputs = self.split(rows)
        if not len(inputs):
            raise ValueError("rows must hold at least one row to summarize; got none.")
        if len(inputs) > max_rows and not hasattr(rows, "shape"):
            raise ValueError(
                f"Pass rows as a table, or raise max_rows; got a list of {len(inputs):,}."
            )

        def prepare(run: Run) -> Task[tuple[SummaryBasis, Sequence[int]]]:
            background = yield from modality.background(run)
            yield from run.check()
            own = yield from background.extended(run)
            held_out = None if data is None else (yield from modality.label(data, run))
            positions: Sequence[int] = range(len(inputs))
            if len(inputs) > max_rows:
                labelled = yield from modality.label(rows, run)
                positions = sorted(labelled.rows[in_turns(labelled.labels, max_rows)].tolist())
            ranking = given or (
                yield from permutation_importance(own, self._valid, run, self.random_state)
            )
            flips = yield from lone_flips(own, self._valid, run)
            decoder = background.fingerprint.decoder
            return SummaryBasis(own, held_out, decoder, ranking, bool(given), flips), positions

        basis, positions = self._predictor.run(prepare, check_flag("progress", progress))
        explained = self.explain_many(
            [inputs[position] for position in positions],
            n_jobs=n_jobs,
            threshold=threshold,
            confidence=confidence,
            sampler=sampler,
            max_conditions=max_conditions,
            progress=progress,
        )
        return build_summary(explained, n_rules, basis)

    def _with_cutoffs(self, cutoffs: Any) -> "TabularExplainer":
        """An explainer as if built with other cutoffs. It calls the model only once it is used."""
        own, other = self._predictor, copy.copy(self)
        checked = OutputOptions.checked(own.options.output, None, cutoffs, None)
        options = replace(own.options, cutoffs=checked.cutoffs)
        other._predictor = Predictor(own.model.original, options, own.batch_size)
        return other

    @property
    def _table_modality(self) -> TableModality:
        return cast(TableModality, self._modality)


def _listed(option: Any) -> Any:
    if isinstance(option, Mapping):
        return {key: _listed(value) for key, value in option.items()}
    if isinstance(option, set | frozenset):
        return sorted(option, key=str)
    if isinstance(option, list | Iterator | np.ndarray | pd.Index | pd.Series):
        return [_listed(item) for item in option]
    return plain(option)
