"""The fields of a row's counterfactuals, apart from the ways of showing them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget.records.reasons_record import ModelScore
from anchors_widget.records.wording import PLAIN, Wording

Withheld: TypeAlias = Literal["rare", "excluded"]


@dataclass(frozen=True)
class Difference:
    """One feature's value in the row, and in its place. A one-hot set is one feature."""

    feature: Hashable
    old: Any
    new: Any


@dataclass(frozen=True, repr=False)
class Counterfactual:
    """Changes to a row for which the model, when asked, gave another prediction.

    Attributes
    ----------
    prediction
    score : float or None
        The changed row's value of the score in `Counterfactuals.model_score`. Where the likeliest
        of several classes wins, it is that of the changed row's own class.
    distance : float
        The percentiles that its numbers moved, from 0 to 1 each, plus 0.5 for each label.
    differences : tuple
        For each changed feature, its `feature`, `old` and `new` values.
    """

    differences: tuple[Difference, ...]
    prediction: Any
    outcome: str
    score: float | None
    distance: float
    columns: tuple[Hashable, ...]
    row: tuple[Any, ...]
    changed: tuple[int, ...]  # positions in the row
    is_borrowed: bool = False  # whether a new value is one real row's own, as up to release 0.2.0
    has_own_score: bool = False  # up to release 0.2.0, `score` was the explained row's class's

    @property
    def changes(self) -> dict[Hashable, Any]:
        """The new value of each column that changed."""
        return {self.columns[position]: self.row[position] for position in self.changed}

    @property
    def instance(self) -> "pd.Series[Any]":
        """The whole changed row."""
        values = np.fromiter(self.row, dtype=object, count=len(self.row))
        return pd.Series(values, pd.Index(list(self.columns)), dtype=object)

    def __repr__(self) -> str:
        return f"<Counterfactual: {self.changes!r} gives {self.prediction!r}>"


@dataclass(frozen=True)
class FlipPoint:
    """The nearest value at which one feature or group alone gives another prediction."""

    feature: Hashable
    tried: int  # values
    differences: tuple[Difference, ...] = ()  # none if no value tried does
    outcome: str = ""
    is_borrowed: bool = False
    withheld: Withheld | None = None  # why the value that gives `outcome` is not named


@dataclass(frozen=True, eq=False, repr=False)
class CounterfactualsRecord:
    prediction: Any
    outcome: str
    model_score: ModelScore | None
    wanted: str | None  # the outcome asked for; None for any other
    found: tuple[Counterfactual, ...]
    flip_points: tuple[FlipPoint, ...]  # whatever the limits, as they describe the model
    limits: tuple[str, ...]  # in words
    tried: int  # changed rows within the limits that the model was asked about
    wording: Wording = PLAIN

    def without_examples(self) -> Self:
        """Without the changes that releases up to 0.2.0 took from one real row."""
        found = tuple(each for each in self.found if not each.is_borrowed)
        withheld = ("values of other rows are withheld",) * (len(found) < len(self.found))
        points = tuple(each for each in self.flip_points if not each.is_borrowed)
        return replace(self, found=found, flip_points=points, limits=self.limits + withheld)
