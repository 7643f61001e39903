"""`TabularExplainer`: every public method for the rows of a table."""

import copy
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import message_of, without_private_message
from anchors_widget._utils.types import Returned, Task
from anchors_widget._utils.validation import brief, check_callable, check_integer
from anchors_widget._utils.values import plain
from anchors_widget.explain.path import ExplainOptions
from anchors_widget.explain.problem import COUNTERFACTUALS, REASONS, stream
from anchors_widget.model.estimators import main_settings, training_sizes
from anchors_widget.model.outputs import Output, OutputOptions
from anchors_widget.model.predictions import Inputs
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.run import ProgressOption, Run
from anchors_widget.model.y_true import check_truth, true_labels
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.anchors import index_of
from anchors_widget.results.display_data import PLAIN, Names, Units
from anchors_widget.results.evidence import SamplerName, model_in_words
from anchors_widget.results.reasons import Counterfactuals, Reasons, reason_code_frame
from anchors_widget.results.recheck import Recheck, RuleCheck
from anchors_widget.results.review import Case, Review
from anchors_widget.results.summary import Summary
from anchors_widget.tabular.background import (
    RealRows,
    TableBackground,
)
from anchors_widget.tabular.base import BaseTabularExplainer
from anchors_widget.tabular.by_group import groups_of, read_by
from anchors_widget.tabular.counterfactuals.constraints import (
    Limits,
)
from anchors_widget.tabular.counterfactuals.search import CounterfactualSearch
from anchors_widget.tabular.data.smoothing import flip_rate_share
from anchors_widget.tabular.data.tables import CELLS_IN_A_BATCH, ArrayTable, as_table
from anchors_widget.tabular.importance import given_importance, measure_importance
from anchors_widget.tabular.recheck import check_again, check_of, stored_anchors
from anchors_widget.tabular.scored_rows import score_model, score_rows
from anchors_widget.tabular.shapley import Comparison, codes_by_group, find_reasons
from anchors_widget.tabular.slices import Errors, SliceLimits
from anchors_widget.tabular.summary import (
    PICKED_ON,
    SeedRows,
    SummaryBasis,
    build_summary,
    case_of,
    is_candidate,
    marked,
    without_unused_proxies,
)

_REASONS, _CHANGES = 4, 3
# The rows that a summary may send to the model, and the shares of its set-up and its importances.
_FOR_SUMMARY, _FOR_SET_UP = 600_000, 12_000
_FOR_IMPORTANCE, _FOR_EACH_FEATURE, _FOR_IMPORTANCE_IN_REVIEW = 50_000, 200, 3000
_SEEDS, _MOST_SEEDS = 80, 300


class TabularExplainer(BaseTabularExplainer):
    """Explain a model's predictions for the rows of a table.

    Building the explainer sends a sample of `data` to the model. That checks how the model's
    output is read, and serves all later explanations.

    Parameters
    ----------
    model : object with `predict`, or callable
        It gets tables of the same kind, columns and dtypes as `data`, and returns one answer for
        each row. A bound method such as `predict_proba` works too.
    data : pandas or polars DataFrame, Arrow table, or 2-D array
        The rows that samples are drawn from and that coverage counts, without the target. It may
        have up to 5,000 columns. A table of over 5 million cells is not copied, so do not change
        it while the explainer is in use.
    feature_names : list, optional
        Names for an array's columns, which are otherwise x0, x1 and so on.
    class_names : list or dict, optional
        Names for the model's classes, its output columns, or the bands between `cutoffs`: a list
        in order, or a dict by label.
    categorical : list or dict, optional
        Columns to treat as labels. In a dict, False treats a column as ordered. The columns of a
        one-hot set become one feature, unless they are listed here.
    exclude : list, optional
        Columns or groups that never enter a rule. They still vary in the samples, but no result
        shows another row's value of them.
    groups : dict or list of lists, optional
        Columns that are replaced together, from one real row. A dict names the groups.
    valid : callable, optional
        Takes a table, and returns True for each row that is possible. The model sees no other
        rows. It must accept the explained row and at least 1% of the samples.
    output : {"auto", "label", "probability", "score"}, default="auto"
        What the model returns. "auto" asks the estimator, and then looks at the values.
        `anchor.settings.reading` says what was chosen.
    target : str or int, optional
        One output column by name or position, one class to set against the rest, or a name for
        a single score.
    cutoffs : float or list of float, optional
        Where a probability or a score is cut into predictions. Several values make bands, and a
        value on a cut-off belongs below it. The default is the model's own threshold if it has
        one, and otherwise 0.5 for a probability, 0 for `decision_function`, and the rounded
        median prediction for a regressor.
    y : array-like, optional
        The true labels of `data`. Results then say how often the model is right under each rule.
    names : dict, optional
        Display names. A key is a column, a group, a text label in any column, or a
        `(column, label)` pair. Rules, queries and arguments keep the real names.
    units : dict, optional
        For a column or for `target`, a word such as "years", or a pattern such as "${}".
    fixed, directions : optional
        The defaults for `counterfactuals`.
    protected : list, optional
        Columns or groups such as sex or age. No counterfactual changes them. They can still be
        reasons or conditions, and are then marked.
    sampler : {"perturbed", "realistic", "observed"}, default="perturbed"
        The rows that precision is measured on. "perturbed" takes real rows and replaces the
        values that break the rule, after smoothing the numbers of a table of under 500 rows.
        "realistic" draws synthetic rows that follow the data's joint distribution. "observed" uses
        only real rows, and needs at least 66 held-out ones under a rule to certify 0.95.
    budget : int, optional
        The most rows that one step sends to the model: set-up, one rule at one threshold, one row's
        reasons, or its counterfactuals. Rules get narrower, but are certified as strictly.
    batch_size : int, optional
        The most rows in one call to the model. By default, as many as make 10 million cells.
    random_state : int, default=0
        The seed of every random draw.

    Notes
    -----
    Column names must not repeat. Your data is never changed, and the model may change the tables
    that it gets. A category that only the explained row has is added last, so known codes stay.

    A text column is treated as ordered if over 10 of its values spell numbers ("$1,200", "7%") or
    year-first dates. Zero-padded codes stay labels, and a date such as 01/02/2024 is not guessed.
    A column may have 1,000,000 labels. A rule can name the row's own, and the 60 commonest.
    Coverage counts all rows, cut points come from 32,768, and real precision from 6,144.

    Under `output="auto"`, up to 30 different whole numbers are labels, and more are an error. A
    torch module's columns are logits. If the model's answers depend on the batch, each row is sent
    alone, with fewer samples and at most 1,024 real rows.

    Missing values of `y` are left out. Results say that `data` is the model's training data only if
    the model reports the same number of training rows.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans()
    >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
    >>> print(explainer.explain(X.iloc[0]).rule)
    credit_score > 640
    """

    # The real rows that the latest summary's rules were found for. Only a live view shows them.
    _rows_behind_summary: Sequence[Any] = ()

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
        y: Any = None,
        names: Names | None = None,
        units: Units | None = None,
        fixed: Iterable[Hashable] | None = None,
        directions: Mapping[Any, Any] | None = None,
        protected: Iterable[Hashable] | None = None,
        sampler: SamplerName = "perturbed",
        budget: int | None = None,
        batch_size: int | None = None,
        random_state: int = 0,
    ) -> None:
        self._table = table = as_table(data, feature_names)
        predictor = Predictor(
            model,
            OutputOptions.checked(output, target, cutoffs, class_names),
            CELLS_IN_A_BATCH // len(table.names) if batch_size is None else batch_size,
            budget,
        )
        given = {"categorical": categorical, "exclude": exclude, "groups": groups}
        self._options = {name: _listed(each) for name, each in given.items() if each is not None}
        if valid is not None:
            check_callable("valid", valid, "takes a table and returns True for each possible row")
            self._options["valid"] = getattr(valid, "__name__", type(valid).__name__)
        self._valid = valid
        self._positional = isinstance(table, ArrayTable) and feature_names is None
        self._y = None if y is None else check_truth(y, data, table.size)
        self._naming = copy.deepcopy((names, units, target))  # `stability` reads them again later
        self._given_limits = _listed(fixed), directions
        self._protected = [] if protected is None else _listed(protected)
        self._flip_rate_share = flip_rate_share(table.size)
        super().__init__(predictor, sampler, random_state)

    def reasons(self, row: Any, *, n: int = _REASONS, progress: ProgressOption = True) -> Reasons:
        """Find the values that contributed most to a row's prediction.

        Each feature's contribution is its Shapley value, estimated from random orders of the
        features. The row is compared with the real rows that got another prediction. A column that
        the model does not read contributes exactly 0, unless the model is random. Columns that
        `valid` only lets change together share their contribution equally.

        Parameters
        ----------
        row : Series, one-row frame, dict, named tuple or array
            The row to explain.
        n : int, default=4
            The most reasons to list. `effects` always has every feature's contribution.
        progress : bool or callable, default=True
            As for `explain`.

        Returns
        -------
        Reasons
            The strongest reason comes first.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> row = X[X["credit_score"] < 600].iloc[0]
        >>> [reason.feature for reason in explainer.reasons(row)]
        ['credit_score']
        """
        job = partial(self._find_reasons, check_integer("n", n, 1), row)
        return self._predictor.run(job, progress)

    def reason_codes(
        self,
        rows: Any,
        *,
        n: int = _REASONS,
        codes: Mapping[Any, Hashable] | None = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """List the main reasons for many rows, in your own codes or wording.

        The reasons are those that `reasons` gives for each row. If none is clear, the largest
        contribution is listed. Rows share their model calls, and no rule is searched for. A row
        that fails twice keeps its place. After an interrupt, the finished rows are returned.

        Parameters
        ----------
        rows : table
            The rows to explain.
        n : int, default=4
            The most reasons for one row, up to 100.
        codes : dict, optional
            The code or wording of every feature or group. By default it is the feature's name.
            Features that share a code are added up, and give one reason.
        n_jobs, progress
            As for `explain_many`.

        Returns
        -------
        DataFrame
            Under the index of `rows`: `prediction`, `score`, `reason_1` and so on, and the row's
            own `value_1` and so on, which is a dict for a shared code. `near_tie` is True if an
            unlisted reason is within 10%, or two standard errors, of the last one listed. With
            protected columns, `protected` names those among the reasons. `error` says why a row
            failed.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> X = X[["credit_score", "income"]]
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> codes = {"credit_score": "R01", "income": "R02"}
        >>> explainer.reason_codes(X[:2], codes=codes, progress=False)["reason_1"].tolist()
        ['R01', 'R01']
        """
        n, inputs = check_integer("n", n, 1, 100), self.split(rows)
        codes = codes_by_group(self._dataset, codes)
        self._prepare_for_many(n_jobs, progress)
        work = partial(self._run_each, partial(self._find_reasons, n))
        outcomes, _ = self._run_many(work, inputs, n_jobs, progress, see='the column "error"')
        frame = reason_code_frame(outcomes, codes, n, bool(self._protected))
        labels = self._index_labels(inputs)[: len(outcomes)]
        index = index_of(labels, [isinstance(each, str) for each in outcomes])
        index = rows.index[: len(outcomes)] if isinstance(rows, pd.DataFrame) else index
        return frame if index is None else frame.set_axis(index)

    def counterfactuals(
        self,
        row: Any,
        *,
        n: int = _CHANGES,
        to: Any = None,
        fixed: Iterable[Hashable] | None = None,
        directions: Mapping[Any, Any] | None = None,
        progress: ProgressOption = True,
    ) -> Counterfactuals:
        """Find the fewest and smallest changes to a row that give another prediction.

        The model has confirmed each answer. Every change in an answer is necessary: undo any one,
        and the prediction flips back. The search is not exhaustive. It makes up to five changes, or
        twelve while the score keeps nearing the goal. New values lie within the data's range, and
        not inside a wide gap of it. A missing value may be filled in, but no value is removed.

        Parameters
        ----------
        row : Series, one-row frame, dict, named tuple or array
            The row to explain.
        n : int, default=3
            The most answers to find, up to 100. They differ in the features that they change.
        to : optional
            The class or outcome wanted. By default, any other than the row's own.
        fixed : list, optional
            Columns or groups that cannot change. It replaces the explainer's `fixed`.
        directions : dict, optional
            For each column, how it may change: "up", "down", a `(low, high)` pair with None for an
            open end, or a list of labels. It replaces the explainer's `directions`. A column in
            `exclude` changes only if it has a direction.
        progress : bool or callable, default=True
            As for `explain`.

        Returns
        -------
        Counterfactuals
            The answer with the fewest changes comes first, and among those, one that `has_margin`.
            If there is none, `reason` says why.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> row = X[X["credit_score"] < 600].iloc[0]
        >>> list(explainer.counterfactuals(row)[0].changes)
        ['credit_score']
        >>> len(explainer.counterfactuals(row, fixed=["credit_score"]))
        0
        """
        limits = self._limits.overridden(self._dataset, fixed, directions)
        job = partial(self._find_changes, limits, check_integer("n", n, 1, 100), to, row)
        return self._predictor.run(job, progress)

    def summarize(
        self,
        rows: Any,
        *,
        n_rules: int = 10,
        data: Any = None,
        y: Any = None,
        by: Any = None,
        versus: Any = None,
        notes: str = "",
        importance: Any = None,
        max_rows: int | None = None,
        n_jobs: int | None = None,
        threshold: float = 0.95,
        confidence: float = 0.95,
        sampler: SamplerName | None = None,
        max_conditions: int | None = None,
        progress: bool = True,
    ) -> Summary:
        """Describe the whole model by a few anchors that together cover most of the data.

        It explains the given rows, and then picks among their certified anchors. A row that
        fails is left out. After an interrupt, the finished rows are summarized.

        Parameters
        ----------
        rows : table
            The rows whose anchors are the candidates.
        n_rules : int, default=10
            The most rules to pick, up to 100. A further rule must add 1% of its class's rows, and
            at least five.
        data : table, optional
            Held-out rows on which to count the summary's figures. They do not affect the pick.
        y : array-like, optional
            The true values of `data`. The summary then says where the model is wrong.
        by : column name or array-like, optional
            A group for each row of `data`, such as sex, which the model need not take. The summary
            then has outcomes and errors by group. Numbers with over ten values form four groups.
        versus : model or array-like, optional
            Another model, or its outputs for `data`, read with this explainer's options. The
            summary then says where the two differ.
        notes : str, optional
            Your own text for the top of the page, such as what the model is for.
        importance : dict, Series or array, optional
            Global importance to show beside the anchors: a value for each column, or a matrix such
            as SHAP's, of which the mean absolute values are taken. By default it is the
            permutation importance for the model's own predictions.
        max_rows : int, optional
            The most rows to explain. If there are more, the classes take turns, and rows that few
            rules cover so far are preferred. By default it is as many as keep the summary within
            600,000 predictions, up to 300, or 80 under a `budget` or another sampler.
        n_jobs : int, optional
            The number of joblib workers, or -1 for all cores. `joblib.parallel_config` chooses the
            backend. Workers take seconds to start, so they pay off from some hundreds of rows.
        threshold, confidence, sampler, max_conditions
            As for `explain`.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        Summary
            Each rule is certified alone. Their joint precision is a count, and is not certified.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> summary = explainer.summarize(X[:12], progress=False)
        >>> len(summary.anchors), summary.coverage
        (2, 1.0)
        """
        n_rules = check_integer("n_rules", n_rules, 1, 100)
        max_rows = None if max_rows is None else check_integer("max_rows", max_rows, 1)
        options = self.checked_options(threshold, confidence, sampler, max_conditions)
        given = None if importance is None else given_importance(self._dataset, importance)
        inputs = self.split(rows)
        if not len(inputs):
            raise ValueError("rows must hold at least one row to summarize; got none.")

        if not isinstance(notes, str):
            raise TypeError(f"notes must be text; got {brief(notes)}.")
        if y is not None and data is None:
            raise ValueError("y gives the true values of data, so pass held-out rows as data too.")
        by, data = (None, data) if by is None else read_by(by, data, self._table)

        background = self._prepare_for_many(n_jobs, progress)
        size = PICKED_ON if data is not None else None
        size = size if self._budget is None else len(background.rows) + self._budget
        own = self._step(progress, lambda run: background.extended(run, size))
        limits = SliceLimits(confidence=options.confidence, random_state=self.random_state)
        held_out, parts = self._audit(own, data, y, by, versus, limits, progress)
        most = max(_FOR_IMPORTANCE, _FOR_EACH_FEATURE * len(self._dataset.columns))
        basis = self._summary_basis(background, own, held_out, given, most, progress)
        spent = _FOR_SET_UP + len(own.rows) + most + (len(held_out.rows) if held_out else 0)
        # The other samplers share samples between rows, so a rule's cost depends on the workers.
        is_open = not (max_rows or self._budget) and options.sampler == "perturbed"
        left = _FOR_SUMMARY - spent if is_open else None
        seeds = self._seed_rows(rows, len(inputs), max_rows or _SEEDS, left, progress)
        work = partial(self._explain_chunk, options)
        outcomes, interrupted = self._run_many(work, inputs, n_jobs, progress, rounds=seeds)
        if interrupted and not any(is_candidate(each, self._dataset) for each in outcomes):
            raise KeyboardInterrupt  # there is nothing to summarize yet
        explained = dict(sorted(seeds.outcomes.items()))
        summary, self._rows_behind_summary = build_summary(explained, n_rules, basis)
        return without_unused_proxies(
            replace(summary, interrupted=interrupted, notes=notes, **parts)
        )

    def review(
        self,
        rows: Any,
        *,
        y: Any = None,
        n_jobs: int | None = None,
        progress: bool = True,
        n_rules: int = 10,
        threshold: float = 0.95,
        confidence: float = 0.95,
        sampler: SamplerName | None = None,
        max_conditions: int | None = None,
        max_samples: int | None = None,
        max_seconds: float | None = None,
    ) -> Review:
        """Find each row's anchor, reasons and counterfactuals, for one document about them all.

        A row that fails keeps its place, and a case keeps its anchor if only its reasons or its
        counterfactuals fail. After an interrupt, the finished cases are returned.

        Parameters
        ----------
        rows : table
            The rows to review.
        y : array-like, optional
            The true labels of `rows`. Each case then says whether the model was right.
        n_jobs : int, optional
            The number of joblib workers, or -1 for all cores. `joblib.parallel_config` chooses the
            backend. Workers take seconds to start, so they pay off from some hundreds of rows.
        progress : bool, default=True
            Whether to show a progress bar.
        n_rules : int, default=10
            The most rules in the summary of the rows' anchors. With 0 there is no summary.
        threshold, confidence, sampler, max_conditions, max_samples, max_seconds
            As for `explain`. The limits apply to each input.

        Returns
        -------
        Review
            One case for each row. `save` writes it as one offline page.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> review = explainer.review(X[:2], n_rules=0, progress=False)
        >>> review[0].anchor.rule.features
        ('credit_score',)
        """
        options = self.checked_options(
            threshold, confidence, sampler, max_conditions, max_samples, max_seconds
        )
        n_rules, inputs = check_integer("n_rules", n_rules, 0, 100), self.split(rows)
        if not len(inputs):
            raise ValueError("rows must hold at least one row to review; got none.")
        y = None if y is None else check_truth(y, rows, len(inputs))
        background = self._prepare_for_many(n_jobs, progress)
        decoder = background.fingerprint.decoder
        truth = None if y is None else true_labels(decoder, y, background.classes)
        work = partial(self._review_chunk, options)
        outcomes, interrupted = self._run_many(work, inputs, n_jobs, progress)
        cases = [
            Case(label, error=each) if isinstance(each, str) else replace(each, label=label)
            for each, label in zip(outcomes, self._index_labels(inputs), strict=False)
        ]
        if truth is not None:
            sizes = training_sizes(self._predictor.model.estimator)
            cases = marked(cases, y, truth[: len(cases)], background, sizes)
        summary = None if interrupted else self._summary_of(cases, n_rules)
        names = rows.index.names if isinstance(rows, pd.DataFrame) else ()
        groups = tuple(self._group_members.items())
        return Review(tuple(cases), summary, groups, tuple(names), interrupted)

    @property
    def _group_members(self) -> dict[Hashable, tuple[Hashable, ...]]:
        columns = self._dataset.columns
        return {
            group.name: tuple(columns[index].name for index in group.features) or (group.name,)
            for group in self._dataset.feature_groups
        }

    def recheck(self, anchors: Any, *, progress: bool = True) -> Recheck:
        """Test whether stored anchors still hold for this explainer's model and data.

        Each rule keeps its stored prediction, threshold, confidence and sampler. A rule that cannot
        be tested is undecided, for example if this explainer lacks its column, `groups` or `valid`.
        After an interrupt, the finished checks are returned.

        A rule gets up to three interim tests, with 50,000 samples in all at a threshold of 0.95.
        Each has a third of the error rate on each side. The observed sampler has a single test, on
        the held-out rows. A band such as `price > 160,000` keeps its bound wherever this explainer
        cuts. A class is matched by the model's own label, unless another class now has its name.

        Parameters
        ----------
        anchors : Anchor, list of Anchor, Anchors, Summary or Review
            The stored results.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        Recheck
            One check for each rule, whose `verdict` is "holds", "broken" or "undecided".

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> row = X[X["credit_score"] < 600].iloc[0]
        >>> stored = explainer.explain(row)
        >>> retrained = aw.TabularExplainer(lambda rows: rows["credit_score"] > 600, X)
        >>> retrained.recheck(stored, progress=False)[0].verdict
        'broken'
        """
        stored, model = stored_anchors(anchors), self._predictor.model
        background = self._prepare_for_many(None, progress)
        work = partial(self._run_each, self._recheck_rule)
        # One rule at a time, since each can take 50,000 samples.
        rules = [each for _, each in stored]
        outcomes, interrupted = self._run_many(work, rules, 1, progress, noun="rule", chunk=1)
        checks = tuple(check_of(*pair, each) for pair, each in zip(stored, outcomes, strict=False))
        reading = background.fingerprint.decoder.describe()
        identity = model_in_words(
            model.name, main_settings(model.estimator), background.digest, reading
        )
        wordings = [self._wording, *(anchor.wording for _, anchor in stored if anchor)]
        wording = next((each for each in wordings if each != PLAIN), PLAIN)
        protected = dict.fromkeys(name for each in wordings for name in each.protected)
        wording = replace(wording, protected=tuple(protected))
        return Recheck(checks, identity, background.size, wording, interrupted)

    def _step(self, progress: bool, task: Callable[..., Task[Returned]], *given: Any) -> Returned:
        """Run one step of a summary, as `task(*given, run)`. The model has just been checked."""

        def job(run: Run) -> Task[Returned]:
            run.known = self._backgrounds[run.state].fingerprint
            return task(*given, run)

        return self._predictor.run(job, progress, retry=True)

    def _audit(
        self,
        own: RealRows,
        data: Any,
        y: Any,
        by: Any,
        versus: Any,
        limits: SliceLimits,
        progress: bool,
    ) -> tuple[RealRows | None, dict[str, Any]]:
        """Label any held-out `data`, and find the fields that `y`, `by` and `versus` add."""
        parts: dict[str, Any] = {}
        if data is None and by is None and versus is None:
            return None, parts
        dataset, rows = (self._dataset, own.rows) if data is None else self._rows_of(data)
        y = None if y is None else check_truth(y, data, dataset.table.size)
        inputs = Inputs(dataset.table.build, dataset.whole_rows(rows[: self._budget]))
        # Under a budget, more rows are worth more than the model's confidence in each.
        with_confidence = not self._budget and (y is not None or versus is not None)
        scored = self._step(progress, score_rows, inputs, with_confidence)
        if errors := None if y is None else Errors([scored], y):
            parts["errors"] = errors.slices(dataset, self._wording, limits)
        if by is not None:
            parts["_groups"] = groups_of(by, scored, errors, dataset, self._wording)
        if versus is not None:
            how = self._predictor.options, self._predictor.batch_size, with_confidence
            both = [scored, score_model(versus, data, dataset.table, scored.rows, *how)]
            parts["differences"] = Errors(both, y).slices(dataset, self._wording, limits)
        return None if data is None else RealRows(dataset, scored.rows, scored.said.labels), parts

    def _seed_rows(
        self, rows: Any, count: int, most: int, left: int | None, progress: bool
    ) -> SeedRows:
        """With `left` predictions to spend, their cost limits the rows in place of `most`."""
        labelled = None
        try:
            if count > most and hasattr(rows, "shape"):
                labelled = self._step(progress, self._label, rows)
        except Exception as error:
            warnings.warn(
                "An evenly spaced sample of the rows is explained, because predicting them all "
                f"failed with {without_private_message(message_of(error))}",
                stacklevel=3,
            )
        if labelled and left is not None:
            left -= len(labelled.rows)
            return SeedRows(count, _MOST_SEEDS, labelled, self.random_state, left)
        return SeedRows(count, most, labelled, self.random_state)

    def _recheck_rule(self, stored: Anchor | None, run: Run) -> Task[RuleCheck | None]:
        if stored is None:
            return None
        background, seed = (yield from self._background(run)), self.random_state
        return (yield from check_again(stored, background, self._space, self._options, seed, run))

    def _review_chunk(
        self, options: ExplainOptions, rows: dict[int, Any]
    ) -> Iterator[tuple[int, Case | Exception]]:
        anchors = dict(self._explain_chunk(options, rows))
        yield from ((i, each) for i, each in anchors.items() if isinstance(each, Exception))
        rows = {i: rows[i] for i, each in anchors.items() if isinstance(each, Anchor)}
        reasons = dict(self._run_each(partial(self._find_reasons, _REASONS), rows))
        find_changes = partial(self._find_changes, self._limits, _CHANGES, None)
        for position, changes in self._run_each(find_changes, rows):
            yield position, case_of(anchors[position], reasons[position], changes)

    def _summary_basis(
        self,
        background: TableBackground,
        own: RealRows,
        held_out: RealRows | None,
        given: dict[Hashable, float] | None,
        most: int,
        progress: bool,
    ) -> SummaryBasis:
        arguments = own, self._valid, given, self.random_state, min(most, self._budget or most)
        importance = self._step(progress, measure_importance, *arguments)
        return SummaryBasis(own, held_out, background.fingerprint.decoder, importance)

    def _summary_of(self, cases: list[Case], n_rules: int) -> Summary | None:
        anchors = {position: case.anchor or str(case.error) for position, case in enumerate(cases)}
        if not n_rules or not any(is_candidate(each, self._dataset) for each in anchors.values()):
            return None
        try:
            own = self._prepare_for_many(None, False)
            basis = self._summary_basis(own, own[:], None, None, _FOR_IMPORTANCE_IN_REVIEW, False)
            return build_summary(anchors, n_rules, basis)[0]
        except (Exception, KeyboardInterrupt) as error:  # the cases are worth more than this
            cause = without_private_message(message_of(error))
            warnings.warn(f"The review has no summary, which stopped at {cause}", stacklevel=3)
            return None

    def _find_reasons(self, n: int, row: Any, run: Run) -> Task[Reasons]:
        space, background = self._space(row), (yield from self._background(run))
        rng = stream(self.random_state, space, REASONS)
        kept = self._comparisons.setdefault(run.state, {})

        def comparison_for(label: Any) -> Comparison:
            return kept.get(label) or kept.setdefault(label, Comparison(background, label))

        found = yield from find_reasons(space, background.score_reader, comparison_for, run, n, rng)
        return replace(found, wording=self._wording_for(space))

    def _find_changes(
        self, limits: Limits, n: int, to: Any, row: Any, run: Run
    ) -> Task[Counterfactuals]:
        space, background = self._space(row), (yield from self._background(run))
        rng = stream(self.random_state, space, COUNTERFACTUALS)
        search = CounterfactualSearch(space, background, run, limits, rng)
        return (yield from search.find(n, to, self._wording_for(space)))

    def _with_cutoffs(self, cutoffs: Any) -> "TabularExplainer":
        """An explainer as if built with other cutoffs. It calls the model only once it is used."""
        own, other = self._predictor, copy.copy(self)
        checked = OutputOptions.checked(own.options.output, None, cutoffs, None)
        options = replace(own.options, cutoffs=checked.cutoffs)
        other._predictor = Predictor(own.model.original, options, own.batch_size, own.budget)
        other._predictor.tally = own.tally
        return other


def _listed(option: Any) -> Any:
    if isinstance(option, Mapping):
        return {key: _listed(value) for key, value in option.items()}
    if isinstance(option, set | frozenset):
        return sorted(option, key=str)
    if isinstance(option, list | Iterator | np.ndarray | pd.Index | pd.Series):
        return [_listed(item) for item in option]
    return plain(option)
