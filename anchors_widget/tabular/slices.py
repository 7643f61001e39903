"""`find_errors` and `compare`.

Each model scores the rows once, which gives a `Scored`. `Errors` compares that with the true values
or with another model's predictions, and `search.slices` looks for slices in the differences.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import stats

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.privacy import MIN_ROWS, is_common
from anchors_widget._utils.types import Array, Floats, Ints
from anchors_widget._utils.validation import brief, check_integer, check_number
from anchors_widget.model.outputs import OutputOptions
from anchors_widget.model.y_true import NO_LABEL, check_truth
from anchors_widget.results.display_data import Wording
from anchors_widget.results.slices import Slice, Slices
from anchors_widget.rules.count import Count, count_true
from anchors_widget.rules.rule import Rule
from anchors_widget.search.slices import Confidence, SliceSearch
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.inference import ColumnOptions
from anchors_widget.tabular.data.tables import as_table
from anchors_widget.tabular.display_data import table_wording, without_rare_labels
from anchors_widget.tabular.scored_rows import Scored, score_model

_OPTIONS = (
    *("output", "target", "cutoffs", "class_names", "categorical", "exclude", "groups"),
    *("feature_names", "names", "units", "batch_size"),
)
_OUTLIERS = 0.01  # The search caps this share of a regressor's errors, so that no few rows decide.
_USUAL = 2 / 3  # A slice's usual mistake accounts for at least this share of its errors.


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
        The models, or their outputs for `data`. They must name their classes alike. Their order
        does not affect which slices are found.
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
    option = options.get
    reading = OutputOptions.checked(
        option("output", "auto"), option("target"), option("cutoffs"), option("class_names")
    )
    table = as_table(data, option("feature_names"))
    y = None if y is None else check_truth(y, data, table.size)
    columns = ColumnOptions(table.names, option("categorical"), option("exclude"), option("groups"))
    dataset = Dataset(table, columns, np.random.default_rng(limits.random_state))
    wording = table_wording(dataset, option("names"), option("units"), reading.target)
    rows, batch_size = np.arange(table.size), option("batch_size")
    scored = [score_model(model, data, table, rows, reading, batch_size) for model in models]
    return Errors(scored, y).slices(dataset, without_rare_labels(wording, dataset), limits)


class Errors:
    """How a model's predictions differ from the truth, or from the predictions of a second model.

    Attributes
    ----------
    own, other
        The first model's values for the scored rows, and those that they are compared with.
    truth
        The true values of those rows, if they are given. Some may be missing.
    """

    def __init__(self, models: Sequence[Scored], y: Array | None) -> None:
        self._models, self._is_comparison = models, len(models) > 1
        self._has_amounts, self.own = models[0].has_amounts, models[0].values
        self.truth = None if y is None else models[0].true_values(y)
        self.other = models[1].values if self._is_comparison else cast(Array, self.truth)
        if self._is_comparison:
            _check_same_outcomes(*models)

    def slices(self, dataset: Dataset, wording: Wording, limits: SliceLimits) -> Slices:
        """Search the rows where `other` is known."""
        kept = np.flatnonzero(pd.notna(self.other))
        if len(kept) < MIN_ROWS:
            raise ValueError(f"It takes at least {MIN_ROWS} rows to count on; got {len(kept)}.")
        rows, loss = self._models[0].rows[kept], self._distance(self.own[kept], self.other[kept])
        cap = np.quantile(loss, 1 - _OUTLIERS) or loss.max() or 1.0
        columns = list(compress(dataset.columns, dataset.offered))
        bins = np.array([column.bins(rows).astype(np.uint8) for column in columns])
        search = SliceSearch([column.binning for column in columns], bins, limits.max_conditions)
        rng, mean = np.random.default_rng(limits.random_state), float(loss.mean())
        capped, found = (loss / cap).clip(max=1), list[Slice]()
        for allowed, by_row in search.slices(
            capped, self._confidences(kept), 1 - limits.confidence, rng
        ):
            rule = Rule(columns[feature].condition(each) for feature, each in allowed.items())
            if not is_common((meets := dataset.meets_all(rule, rows)).sum()):
                continue
            by_row = by_row if any(each.margins is not None for each in self._models) else None
            expected = mean if by_row is None else float(by_row[meets].mean())
            each = self.figures(kept[meets], rule, expected, by_row is not None)
            if each._loss <= expected:
                continue
            each = replace(each, positions=tuple(np.sort(rows[meets]).tolist()))
            # A slice that only widens an earlier one takes its place, so that none is repeated.
            widened = (at for at, earlier in enumerate(found) if _widens(each, earlier))
            if (place := next(widened, len(found))) == limits.n:
                break
            found[place : place + 1] = [each]
        covered = np.isin(rows, [position for each in found for position in each.positions])
        return Slices(
            tuple(found),
            self.figures(kept, Rule(), mean),
            self.figures(kept[covered], Rule(), mean) if found else None,
            0 if self.truth is None else int(pd.isna(self.truth).sum()),
            tuple(each.model for each in self._models),
            float(limits.confidence),
            wording,
        )

    def figures(self, at: Ints, rule: Rule, expected: float, is_blind_spot: bool = False) -> Slice:
        """Count the errors of the rows at some places."""
        own, other = self.own[at], self.other[at]
        differ = own != other
        rate = mean_error = bias = usual = None
        if self._has_amounts:
            mean_error, bias = float(abs(own - other).mean()), float((own - other).mean())
        elif (rate := count_true(differ)).hits:
            ((pair, count),) = Counter(zip(own[differ], other[differ], strict=True)).most_common(1)
            if NO_LABEL not in pair and count >= max(MIN_ROWS, _USUAL * rate.hits):
                spelling = {each: each for each in self._models[0].outcomes}  # of True or 1, say
                usual = format_value(pair[0]), format_value(spelling.get(pair[1], pair[1]))
        measured = Slice(rule, len(at), rate, mean_error, bias, expected, is_blind_spot, usual)
        if not self._is_comparison or self.truth is None:
            return measured
        return self._judged(measured, self.truth, at[differ & pd.notna(self.truth[at])])

    def _judged(self, measured: Slice, truth: Array, at: Ints) -> Slice:
        """Add which model is better on some rows where they differ, by a paired 95% interval."""
        a, b = (self._distance(each[at], truth[at]) for each in (self.own, self.other))
        a_right, b_right, errors = count_true(a < b), count_true(b < a), None
        low, high = np.subtract(Count(a_right.hits, a_right.hits + b_right.hits).interval(), 0.5)
        if self._has_amounts:  # One that is closer more often can still have the larger errors.
            low = high = 0
            if is_common(len(at)):
                errors = float(a.mean()), float(b.mean())
                low, high = (b - a).mean() + stats.sem(b - a) * stats.t.ppf(
                    [0.025, 0.975], len(at) - 1
                )
        better = "a" if low > 0 else "b" if high < 0 else None
        return replace(
            measured, a_right=a_right, b_right=b_right, mean_errors=errors, better=better
        )

    def _distance(self, first: Array, second: Array) -> Floats:
        return np.asarray(abs(first - second) if self._has_amounts else first != second, float)

    def _confidences(self, at: Ints) -> Iterator[Confidence]:
        """Yield each model's classes and margins for some rows, if it has them."""
        for model in self._models:
            if model.margins is not None:
                yield pd.factorize(model.values[at])[0], model.margins[at]
            elif self._is_comparison and not self._has_amounts:
                # The classes alone are useful here, because a change often affects only one.
                yield pd.factorize(model.values[at])[0], np.zeros(len(at))


def _widens(later: Slice, earlier: Slice) -> bool:
    is_alike = later.is_blind_spot == earlier.is_blind_spot and later.size <= 2 * earlier.size
    return is_alike and set(earlier.positions) <= set(later.positions)


def _check_same_outcomes(a: Scored, b: Scored) -> None:
    if a.has_amounts != b.has_amounts or not (a.has_amounts or a.outcomes & b.outcomes):
        first, second = (
            "amounts" if m.has_amounts else brief(sorted(m.outcomes, key=str)) for m in (a, b)
        )
        raise ValueError(
            f"The two models must have the same outcomes; one gives {first}, and the other "
            f"{second}. Name them alike with class_names, or pass a function that recodes one."
        )
