"""`find_errors` and `compare`, and the figures by group that a summary adds to them.

Each model scores the rows once, which gives a `Scored`. Its `Errors` are its differences from the
true values or from another model's predictions, and `search.slices` looks for slices in those.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.special import chdtrc

from anchors_widget._utils.formatting import format_cell
from anchors_widget._utils.privacy import MIN_ROWS, is_common
from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget._utils.validation import brief, check_integer, check_number
from anchors_widget._utils.values import plain
from anchors_widget.model.adapter import adapt
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.outputs import OutputOptions, numeric_if_possible
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.run import Run
from anchors_widget.model.y_true import NO_LABEL, check_truth, order_of_rows, true_labels
from anchors_widget.results.display_data import Wording
from anchors_widget.results.slices import Slice, Slices
from anchors_widget.results.summary import Group, Groups
from anchors_widget.rules.count import count_true
from anchors_widget.rules.rule import Rule
from anchors_widget.rules.source import Source
from anchors_widget.search.slices import SliceSearch
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.inference import ColumnOptions
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.data.rows import table_like
from anchors_widget.tabular.data.tables import CELLS_IN_A_BATCH, PandasTable, Table, as_table
from anchors_widget.tabular.display_data import table_wording, without_rare_labels
from anchors_widget.tabular.fitted_columns import check_against_training

_OPTIONS = (
    *("output", "target", "cutoffs", "class_names", "categorical", "exclude", "groups"),
    *("feature_names", "names", "units", "batch_size"),
)
_CHECKED_ROWS = 200  # on which a classifier's scores must agree with its `predict`
_OUTLIERS = 0.01  # The search caps this share of a regressor's errors, so that no few rows decide.
_USUAL = 2 / 3
_MOST_GROUPS = 20
_WEAKEST_PROXY, _PROXY_RISK = 0.1, 0.01


def find_errors(
    model: Any,
    data: Any,
    y: Any,
    *,
    n: int = 5,
    max_conditions: int = 3,
    confidence: float = 0.95,
    random_state: int = 0,
    **options: Any,
) -> Slices:
    """Find the groups of rows on which a model is clearly more often wrong.

    Parameters
    ----------
    model : object with `predict`, callable, or array-like
        The model, or its outputs for `data`, as from `cross_val_predict`. It scores each row once.
        If that is by `predict_proba`, its `predict` is checked on about 200 rows, and is called on
        the others only if the two disagree.
    data : table
        Rows that the model was not trained on, without the target.
    y : array-like
        The true values. Rows where it is missing are left out, and counted.
    n : int, default=5
        The most slices to report, up to 100.
    max_conditions : int, default=3
        The most conditions in a slice's rule, up to 10.
    confidence : float, default=0.95
        If no group is really worse, and the rows are independent, a slice is reported with a chance
        of at most `1 - confidence`. From 0.5 to 0.9999.
    random_state : int, default=0
        The seed of every random draw.
    **options
        `output`, `target`, `cutoffs`, `class_names`, `categorical`, `exclude`, `groups`,
        `feature_names`, `names`, `units` and `batch_size`, as for `TabularExplainer`. A regressor
        is judged by its absolute errors, or with `cutoffs` by the band that it predicts.

    Returns
    -------
    Slices
        The most important slice comes first. There is none if nothing stands out.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans(1000)
    >>> y = (X["credit_score"] > 640) & (X["purpose"] != "business")
    >>> slices = aw.find_errors(lambda rows: rows["credit_score"] > 640, X, y)
    >>> print(slices[0].rule)
    purpose is business AND credit_score > 640
    """
    if y is None:
        raise TypeError("y must hold the true values of the rows; got None.")
    return _run([model], data, y, SliceLimits(n, max_conditions, confidence, random_state), options)


def compare(
    model_a: Any,
    model_b: Any,
    data: Any,
    y: Any = None,
    *,
    n: int = 5,
    max_conditions: int = 3,
    confidence: float = 0.95,
    random_state: int = 0,
    **options: Any,
) -> Slices:
    """Find the groups of rows on which two models clearly more often disagree.

    Parameters
    ----------
    model_a, model_b : object with `predict`, callable, or array-like
        The models, or their outputs for `data`. They must name their classes alike.
    data : table
        The rows to compare them on.
    y : array-like, optional
        The true values. Each slice then says which model is right there.
    n, max_conditions, confidence, random_state, **options
        As for `find_errors`. The options apply to both models.

    Returns
    -------
    Slices
        Each `rate` counts the rows on which the models disagree.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans(1000)
    >>> old, new = X["credit_score"] > 640, X["credit_score"] > 700
    >>> print(aw.compare(old, new, X)[0].rule)
    credit_score > 640 and ≤ 700
    """
    limits = SliceLimits(n, max_conditions, confidence, random_state)
    return _run([model_a, model_b], data, y, limits, options)


@dataclass(frozen=True)
class SliceLimits:
    n: int = 5
    max_conditions: int = 3
    confidence: float = 0.95
    random_state: int = 0

    def __post_init__(self) -> None:
        check_integer("n", self.n, 1, 100)
        check_integer("max_conditions", self.max_conditions, 1, 10)
        check_number("confidence", self.confidence, 0.5, 0.9999)
        check_integer("random_state", self.random_state, 0)


def _run(
    models: list[Any], data: Any, y: Any, limits: SliceLimits, options: dict[str, Any]
) -> Slices:
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise TypeError(f"The options are {', '.join(_OPTIONS)}; got {brief(unknown)}.")
    output, *given = map({"output": "auto", **options}.get, _OPTIONS)
    reading, table = OutputOptions.checked(output, *given[:3]), as_table(data, given[6])
    y = None if y is None else check_truth(y, data, table.size)
    rng, rows = np.random.default_rng(limits.random_state), np.arange(table.size)
    dataset = Dataset(table, ColumnOptions(table.names, *given[3:6]), rng)
    wording = table_wording(dataset, options.get("names"), options.get("units"), reading.target)
    score = partial(score_model, data, table, rows, reading, options.get("batch_size"))
    scored = [score(model, with_confidence=not at) for at, model in enumerate(models)]
    errors = differences(scored[0], scored[1], y) if scored[1:] else errors_of(scored[0], y)
    return errors.slices(dataset, without_rare_labels(wording, dataset), limits)


def audit(
    data: Any,
    dataset: Dataset,
    scored: "Scored",
    y: Array | None,
    by: "pd.Series[Any] | None",
    versus: Any,
    predictor: Predictor,
    wording: Wording,
    limits: SliceLimits,
) -> dict[str, Any]:
    """Return the fields that `y`, `by` and `versus` add to a summary."""
    parts: dict[str, Any] = {}
    if errors := None if y is None else errors_of(scored, y):
        parts["errors"] = errors.slices(dataset, wording, limits)
    if by is not None:
        parts["_groups"] = _groups_of(by, scored, errors, dataset, wording)
    if versus is not None:
        reading = predictor.options, predictor.batch_size
        other = score_model(data, dataset.table, scored.rows, *reading, versus, False)
        parts["differences"] = differences(scored, other, y).slices(dataset, wording, limits)
    return parts


# Scoring the rows


class Scored(NamedTuple):
    """One model's predictions for some `rows` of a table."""

    model: str
    rows: Ints
    said: Predictions
    amounts: Floats | None  # for a regressor with no cutoffs
    margins: Floats | None  # each row's distance from the decision boundary, if that is known


def score_model(
    data: Any,
    table: Table,
    rows: Ints,
    reading: OutputOptions,
    batch_size: int | None,
    model: Any,
    with_confidence: bool,
) -> Scored:
    """Score some rows with a model that has no explainer, or look them up in its outputs."""
    build, size = partial(_as_given, table), CELLS_IN_A_BATCH // len(table.names)
    if (
        is_array := not hasattr(model, "predict")
        and hasattr(model, "__len__")
        and not callable(model)
    ):
        if np.shape(model)[:1] != (table.size,):
            raise ValueError(
                f"Predictions in place of a model must have one entry for each of the "
                f"{table.size:,} rows; got {brief(model)}."
            )
        outputs, order = np.asarray(model), order_of_rows(model, data, "predictions")
        columns = list(getattr(model, "columns", ()))
        model = partial(pd.DataFrame, columns=columns) if columns else np.asarray
        build = outputs[order].__getitem__
    predictor = Predictor(model, reading, size if batch_size is None else batch_size, None)
    if not is_array:
        check_against_training(predictor, table_like(table, table.take(rows[:_CHECKED_ROWS])))
    scored = predictor.run(partial(score_rows, Inputs(build, rows), with_confidence), progress=True)
    return scored._replace(model="the given predictions") if is_array else scored


def _as_given(table: Table, rows: Ints) -> Any:
    batch = table.take(rows)
    return batch.set_axis(table.index[rows]) if isinstance(table, PandasTable) else batch


def score_rows(inputs: Inputs, with_confidence: bool, run: Run) -> Task[Scored]:
    """Predict for each input once. A classifier's scores give both its labels and its margins."""
    model, stage, everything = run.model, "measuring", np.arange(len(inputs))
    step = -(-len(inputs) // _CHECKED_ROWS) if with_confidence and model.has_scores_apart else 1
    asked = everything % step == 0
    first = yield from run.ask(inputs[everything[asked]], stage)
    decoder = run.known.decoder if run.known else OutputDecoder(model, first)
    run.known = Predictions(inputs[everything[asked]], first, decoder)
    outputs, margins, to_ask = first.repeat(step, axis=0)[: len(inputs)], None, ~asked
    method = run.scoring_method if with_confidence else None
    if method and (scores := (yield from run.try_ask(inputs, stage, method=method))) is not None:
        try:
            reader = OutputDecoder(adapt(getattr(model.estimator, method), OutputOptions()), scores)
            classes, margins = reader.labels(scores), _margins(reader, scores)
        except ValueError:  # the scores have no usual reading
            pass
        else:
            if margins is not None and np.array_equal(classes[asked], first):
                outputs, to_ask = classes, to_ask & (margins == 0)  # `predict` breaks the ties
                outputs[asked] = first
    if to_ask.any():
        rest = yield from run.ask(inputs[everything[to_ask]], stage)
        outputs = outputs.astype(np.result_type(outputs, rest))
        outputs[to_ask] = rest
    said, rows = Predictions(inputs, outputs, decoder), np.atleast_2d(inputs.source_rows)[0]
    if decoder.cuts_amounts and not model.options.cutoffs:
        return Scored(model.name, rows, said, _amounts(decoder.values(outputs), "The model"), None)
    margins = _margins(decoder, numeric_if_possible(outputs)) if margins is None else margins
    return Scored(model.name, rows, said, None, margins)


def _margins(decoder: OutputDecoder, outputs: Array) -> Floats | None:
    if decoder.kind == "label":
        return None
    if decoder.kind == "likeliest":
        return np.asarray(np.ptp(np.sort(outputs, axis=1)[:, -2:], axis=1))
    return np.asarray(np.abs(decoder.values(outputs)[:, None] - decoder.cutoffs).min(axis=1))


def _amounts(values: Array, subject: str) -> Floats:
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)
    if (is_bad := ~np.isfinite(numbers) & pd.notna(values)).any():
        raise ValueError(
            f"{subject} must give finite amounts, as the model's output is read as a score; got "
            f"{brief(plain(values[is_bad][0]))}. To cut the score into classes, pass cutoffs=."
        )
    return np.asarray(numbers)


# Errors and their slices


@dataclass(frozen=True)
class Errors:
    """How a model's predictions differ from the truth, or from the predictions of another model.

    `own` and `other` hold amounts, or else codes, which index `outcomes`. In `other`, NaN or -1
    means that the value is missing.
    """

    scored: Scored
    own: Array
    other: Array
    outcomes: list[str | None] | None  # None for amounts; a true class that is unknown has no name
    models: tuple[str, ...]
    truth: Array | None = None  # only in a comparison, coded like `other`

    def is_known(self, values: Array) -> Bools:
        return np.asarray(values >= 0 if self.outcomes else ~np.isnan(values))

    def distance(self, first: Array, second: Array) -> Floats:
        return np.asarray(first != second if self.outcomes else abs(first - second), dtype=float)

    def slices(self, dataset: Dataset, wording: Wording, limits: SliceLimits) -> Slices:
        """Search the rows where `other` is known."""
        kept, scored = np.flatnonzero(self.is_known(self.other)), self.scored
        if len(kept) < MIN_ROWS:
            raise ValueError(f"It takes at least {MIN_ROWS} rows to count on; got {len(kept)}.")
        rows, loss = scored.rows[kept], self.distance(self.own[kept], self.other[kept])
        cap = 1.0 if self.outcomes else np.quantile(loss, 1 - _OUTLIERS) or loss.max() or 1.0
        margins = scored.margins
        if margins is None and self.outcomes and self.models[1:]:
            margins = np.zeros(len(self.own))  # Often only one class is affected by a change.
        confidence = None if margins is None else (self.own[kept], margins[kept])
        columns = list(compress(dataset.columns, dataset.offered))
        bins = np.array([column.bins(rows).astype(np.uint8) for column in columns])
        search = SliceSearch([column.binning for column in columns], bins, limits.max_conditions)
        rng, mean = np.random.default_rng(limits.random_state), float(loss.mean())
        found: list[tuple[Slice, Bools]] = []
        results = search.slices((loss / cap).clip(max=1), confidence, 1 - limits.confidence, rng)
        for allowed, by_row in results:
            rule = Rule(_condition(columns[feature], each) for feature, each in allowed.items())
            if not is_common(size := (meets := dataset.meets_all(rule, rows)).sum()):
                continue
            expected = mean if by_row is None else float(by_row[meets].mean())
            each = self.figures(kept[meets], rule, expected, by_row is not None)
            if each._loss <= expected:
                continue
            each = replace(each, positions=tuple(np.sort(rows[meets]).tolist()))
            # A slice that only widens an earlier one takes its place, so that none is repeated.
            widened = (
                at
                for at, (earlier, inside) in enumerate(found)
                if earlier.is_blind_spot == each.is_blind_spot
                and size <= 2 * earlier.size
                and meets[inside].all()
            )
            if (place := next(widened, len(found))) == limits.n:
                break
            found[place : place + 1] = [(each, meets)]
        covered = np.any([meets for _, meets in found], axis=0)
        missing = ~self.is_known(self.other if self.truth is None else self.truth)
        return Slices(
            tuple(each for each, _ in found),
            self.figures(kept, Rule(), mean),
            self.figures(kept[covered], Rule(), mean) if found else None,
            int(missing.sum()),
            self.models,
            float(limits.confidence),
            wording,
        )

    def figures(self, at: Ints, rule: Rule, expected: float, is_blind_spot: bool = False) -> Slice:
        """Count the errors of the rows at some places."""
        own, other = self.own[at], self.other[at]
        differ, rate, mean_error, bias, usual = own != other, None, None, None, None
        if not self.outcomes:
            mean_error, bias = float(abs(own - other).mean()), float((own - other).mean())
        elif (rate := count_true(differ)).hits:
            pairs = Counter(zip(own[differ].tolist(), other[differ].tolist(), strict=True))
            ((pair, count),) = pairs.most_common(1)
            said, instead = (self.outcomes[code] for code in pair)
            if said and instead and count >= max(MIN_ROWS, _USUAL * rate.hits):
                usual = said, instead
        a_right = b_right = None
        if self.truth is not None:
            differ &= self.is_known(self.truth[at])
            a, b = (self.distance(each[differ], self.truth[at][differ]) for each in (own, other))
            a_right, b_right = count_true(a < b), count_true(b < a)
        measures = rate, mean_error, bias, expected
        return Slice(rule, len(at), *measures, is_blind_spot, usual, a_right, b_right, ())


def _condition(column: Column, allowed: Bools) -> Any:
    # With no row to explain, the bins are those of a missing value. That may add an empty bin.
    binned = column.bin_value(None)
    return binned.predicate(np.pad(allowed, (0, len(binned.binning.mass) - len(allowed))))


def _coded(*labelled: tuple[OutputDecoder, Array]) -> tuple[list[Ints], list[str | None]]:
    """Number the outcomes of several arrays of labels alike, with -1 for a missing label."""
    codes: dict[Any, int] = {}
    names, coded = list[str | None](), []
    for decoder, labels in labelled:
        own, distinct = pd.factorize(labels)
        numbers = []
        for label in distinct:
            is_known = label != NO_LABEL
            numbers.append(
                codes.setdefault(decoder.prediction(label) if is_known else label, len(codes))
            )
            names += [decoder.outcome(label) if is_known else None] * (len(codes) - len(names))
        coded.append(np.array([*numbers, -1])[own])
    return coded, names


def _truth(scored: Scored, y: Array) -> Array:
    """The true amounts or labels of the scored rows."""
    if scored.amounts is None:
        seen = list(pd.unique(scored.said.labels))
        return true_labels(scored.said.decoder, y, seen)[scored.rows]
    if set(pd.unique(y[pd.notna(y)])) == {0, 1}:
        raise ValueError(
            "y holds the classes 0 and 1, but the model's output is read as an amount. Say where "
            "the classes part with cutoffs=, which is 0 for a logit."
        )
    return _amounts(y, "y")[scored.rows]


def errors_of(scored: Scored, y: Any) -> Errors:
    """Compare a model's predictions with `y`, which has a value for every row of the table."""
    truth, decoder = _truth(scored, y), scored.said.decoder
    if scored.amounts is not None:
        return Errors(scored, scored.amounts, truth, None, (scored.model,))
    (own, other), names = _coded((decoder, scored.said.labels), (decoder, truth))
    return Errors(scored, own, other, names, (scored.model,))


def differences(a: Scored, b: Scored, y: Array | None) -> Errors:
    """Compare the predictions of two models for the same rows."""
    truth, models = None if y is None else _truth(a, y), (a.model, b.model)
    if a.amounts is not None and b.amounts is not None:
        return Errors(a, a.amounts, b.amounts, None, models, truth)
    labelled = [(each.said.decoder, each.said.labels) for each in (a, b)]
    known = [
        {d.prediction(each) for each in d.labels_with(list(pd.unique(labels)))}
        for d, labels in labelled
    ]
    if a.amounts is not None or b.amounts is not None or known[0].isdisjoint(known[1]):
        first, second = (
            "amounts" if each.amounts is not None else brief(sorted(outcomes, key=str))
            for each, outcomes in zip((a, b), known, strict=True)
        )
        raise ValueError(
            f"The two models must have the same outcomes; one gives {first}, and the other "
            f"{second}. Name them alike with class_names, or pass a function that recodes one."
        )
    coded, names = _coded(*labelled, *([] if truth is None else [(a.said.decoder, truth)]))
    return Errors(a, coded[0], coded[1], names, models, None if truth is None else coded[2])


# Figures by group


def read_by(by: Any, data: Any, known: Table) -> tuple["pd.Series[Any]", Any]:
    """Return the values of `by`, and the data without that column if the model does not take it."""
    table = (
        known
        if data is None
        else as_table(data, known.names if isinstance(data, np.ndarray) else None)
    )
    if not isinstance(by, Hashable):
        if data is None:
            raise ValueError("by gives a value for each row of data, so pass data too.")
        name = getattr(by, "name", None)
        values = check_truth(by, data, table.size, "by")
        return pd.Series(values, name="group" if name in (None, "") else name), data
    if by not in table.names:
        raise ValueError(
            f"by must be a Series or a column, {brief(list(table.names))}; got {brief(by)}."
        )
    column = pd.Series(table.columns[table.names.index(by)].head(table.size), name=by)
    return column, data if by in known.names else nw.from_native(data).drop(
        [cast(str, by)]
    ).to_native()


def _groups_of(
    by: "pd.Series[Any]",
    scored: Scored,
    errors: Errors | None,
    dataset: Dataset,
    wording: Wording,
) -> Groups:
    """Count outcomes and errors for each value of `by`, and find the features that reveal it."""
    codes, names = _grouped(by.iloc[scored.rows], wording)
    decoder = scored.said.decoder
    (said,), outcomes = _coded((decoder, scored.said.labels))
    listed = np.argsort(-np.bincount(said), kind="stable").tolist()
    groups = []
    for code, name in enumerate(names):
        if not is_common((is_in := codes == code).sum()):
            continue
        group = Group(name, int(is_in.sum()), tuple(count_true(said[is_in] == o) for o in listed))
        if errors and is_common(len(at := np.flatnonzero(is_in & errors.is_known(errors.other)))):
            whole = errors.figures(at, Rule(), 0)
            truly = (at[errors.other[at] == each] for each in listed if whole.rate)
            wrong = (count_true(errors.own[some] != errors.other[some]) for some in truly)
            by_truth = tuple(each if is_common(each.total) else None for each in wrong)
            group = replace(group, wrong=whole.rate, mean_error=whole.mean_error, missed=by_truth)
        groups.append(group)
    if len(groups) < 2:
        raise ValueError(
            f"by must divide the rows into at least two groups of {MIN_ROWS} rows or more; "
            f"{brief(by.name)} has {by.nunique():,} distinct values in {len(by):,} rows."
        )
    others = [column for column in dataset.columns if column.name != by.name]
    risk = _PROXY_RISK / max(len(others), 1)
    strengths = {c.name: _cramers_v(c.coarse[c.bins(scored.rows)], codes, risk) for c in others}
    proxies = [pair for pair in strengths.items() if pair[1] >= _WEAKEST_PROXY]
    proxies.sort(key=lambda pair: -pair[1])
    shown, is_input = (
        tuple(str(outcomes[o]) for o in listed),
        by.name in (*dataset.table.names, *dataset.index),
    )
    return Groups(by.name, is_input, shown, tuple(groups), tuple(proxies))


def _grouped(by: "pd.Series[Any]", wording: Wording) -> tuple[Ints, list[str]]:
    """Each row's group, and the groups' names. Numbers are cut near their quartiles."""
    name: Hashable = by.name
    by = by.reset_index(drop=True).infer_objects()
    if by.dtype.kind in "iufmM" and by.nunique() > _MOST_GROUPS // 2:
        everything = np.arange(len(by))
        column = OrderedColumn(name, by, Source(0), everything)
        quarter_of = pd.factorize(column.coarse // 2)[0]
        bands = (_condition(column, quarter_of == each) for each in np.unique(quarter_of))
        return quarter_of[column.bins(everything)], [wording.condition(each) for each in bands]
    codes, values = pd.factorize(by, sort=True, use_na_sentinel=False)
    counts = np.bincount(codes)
    named = np.sort(np.argsort(-counts, kind="stable")[:_MOST_GROUPS])
    named = named[is_common(counts[named])]
    labels = [plain(values[each]) for each in named]
    names = [wording.label(name, label) or format_cell(name, label) for label in labels]
    group_of = np.full(len(values), len(named))
    group_of[named] = np.arange(len(named))
    return group_of[codes], [*names, "all other values"]


def _cramers_v(first: Ints, second: Ints, risk: float) -> float:
    """How strongly two codes go together, from 0 to 1. It is 0 unless a chi-squared test passes."""
    counts = pd.crosstab(first, second).to_numpy()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(first)
    statistic, freedom = (
        ((counts - expected) ** 2 / expected).sum(),
        np.prod(np.array(counts.shape) - 1),
    )
    if not freedom or chdtrc(freedom, statistic) > risk:
        return 0.0
    return float(np.sqrt((statistic - freedom) / len(first) / (min(counts.shape) - 1)))
