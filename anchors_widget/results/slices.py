"""The groups of rows on which a model is more often wrong, or on which two models differ."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import plural
from anchors_widget._utils.types import Ints
from anchors_widget.results.base import ResultWithItems, ResultWithPage, view
from anchors_widget.results.display_data import Names, Units, Wording
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule


@dataclass(frozen=True)
class Slice:
    """One group of rows. In a comparison, a row counts as wrong if the two models disagree on it.

    Attributes
    ----------
    rule : Rule
    rows : ndarray of int
        The positions in the data of the counted rows that meet the rule. `size` is their number,
        and `positions` is the same as a tuple.
    rate : Count or None
        The wrong rows among them. None for a regressor.
    mean_error, bias : float or None
        For a regressor, the mean of its absolute errors, and of its predictions less `y`. In a
        comparison, the second model's predictions take the place of `y`.
    expected : float
        The rate or mean error to compare with. For a blind spot it is that of all rows which the
        model predicts alike and with the same confidence, and otherwise that of all rows.
    is_blind_spot : bool
        Whether the rate is clearly above what the model's own confidence would suggest.
    usual : tuple of two str, or None
        The prediction and the true outcome, or the two predictions, of most of the wrong rows. None
        if no pair has two thirds of them.
    a_right, b_right : Count or None
        In a comparison with `y`: of the rows where the models differ, those where each one is
        right, or for regressors closer.
    mean_errors : tuple of two float, or None
        In a comparison of regressors with `y`: each one's mean absolute error on those rows.
    better : {"a", "b"} or None
        In a comparison with `y`, the model that is clearly better here: it is right more often, or
        has the smaller mean absolute error.
    """

    rule: Rule
    size: int
    rate: Count | None
    mean_error: float | None
    bias: float | None
    expected: float
    is_blind_spot: bool
    usual: tuple[str, str] | None
    a_right: Count | None = None
    b_right: Count | None = None
    mean_errors: tuple[float, float] | None = None
    better: str | None = None
    positions: tuple[int, ...] = field(default=(), repr=False)

    @property
    def rows(self) -> Ints:
        return np.array(self.positions, dtype=int)

    @property
    def _loss(self) -> float:
        return (self.rate.share if self.rate else self.mean_error) or 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Slices(ResultWithPage, ResultWithItems[Slice]):
    """A sequence of `Slice`, the most important first. It is empty if nothing stands out.

    Blind spots come first, and then the groups that are only worse than the rest. Slices can
    overlap, but each was found among the rows that no earlier one has. A rate is counted on the
    rows that chose the slice, so it tends to be a little high.

    Attributes
    ----------
    slices : tuple of Slice
        The items of the sequence.
    overall : Count or float
        The wrong rows among all rows, or a regressor's mean absolute error.
    all_rows, in_slices : Slice
        The figures of all the counted rows, and of those in any slice. They list no `rows`.
    left_out : int
        The number of rows whose `y` is missing. A comparison counts them, but not as right.
    models : tuple of str
        The name of the model, or of both models in a comparison.
    confidence : float
        If no group is really worse, a slice is reported with a chance of at most `1 - confidence`.
    """

    slices: tuple[Slice, ...]
    all_rows: Slice
    in_slices: Slice | None
    left_out: int
    models: tuple[str, ...]
    confidence: float
    wording: Wording

    _kind = "slices"
    _items = "slices"

    @property
    def overall(self) -> Count | float:
        """The wrong rows among all rows, or a regressor's mean absolute error."""
        return self.all_rows.rate or self.all_rows._loss

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> str:
        """Put the slices into plain prose, for a reader who is not technical.

        Parameters
        ----------
        names, units : dict, optional
            As for `Anchor.describe`.

        Returns
        -------
        str

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(500)
        >>> aw.find_errors(y, X, y).describe()[:38]
        'The model is wrong on 0% of 500 rows. '
        """
        features = [feature for each in self for feature in each.rule.features]
        return view.slices_prose(self, self.wording.with_options(names, units, features))

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row for each slice."""
        frame = pd.DataFrame(list(map(_table_row, self)), columns=list(_table_row(self.all_rows)))
        return frame.assign(**self.wording.protected_column(each.rule for each in self))

    @property
    def _title(self) -> str:
        return "Where the two models differ" if self.models[1:] else "Where the model is wrong"

    def _drawing(self) -> "view.Content":
        return view.slices_card(self)

    def __repr__(self) -> str:
        return f"<Slices: {plural(len(self), 'slice')} in {plural(self.all_rows.size, 'row')}>"


def _table_row(each: Slice) -> dict[str, Any]:
    row = {"rule": str(each.rule), "rows": each.size}
    row |= {"rate": each.rate.share} if each.rate else {"mean_error": each._loss, "bias": each.bias}
    row |= {"expected": each.expected, "is_blind_spot": each.is_blind_spot}
    if each.a_right and each.b_right:
        row |= {"a_right": each.a_right.share, "b_right": each.b_right.share, "better": each.better}
    return row
