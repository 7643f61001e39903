"""Why one row got its prediction, and which changes to the row would give another one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.types import OptionalKey
from anchors_widget.results.base import ResultWithExamples, ResultWithItems, view
from anchors_widget.results.display_data import PLAIN, Names, Units, Wording, row_as_series

EffectUnit: TypeAlias = Literal["log odds", "output", "agreement"]
Withheld: TypeAlias = Literal["rare", "excluded", "protected"]

_NEAR_TIE = 0.9  # of the last listed reason's effect


@dataclass(frozen=True)
class ModelScore:
    """The model's score for a row.

    Attributes
    ----------
    name : str
        What the score is, such as "probability of denied".
    value : float
    cutoffs : tuple of float
        The scores at which the prediction changes. Empty if the likeliest of several classes wins.
    is_probability : bool
    is_close : bool
        Whether the score is close to giving another prediction.
    subject : str or None
        The outcome whose probability or score this is, if it belongs to one.
    outcomes : tuple of str
        The outcome in each band between the cut-offs, lowest first.
    runner_up : (str, float) or None
        If the likeliest of several classes wins, the next likeliest class and its score.
    is_amount : bool
        Whether the score is itself the prediction, as a regressor's is.
    span : tuple of float
        Round ends for an axis that holds most of the data's scores. Empty for a probability.
    """

    name: str
    value: float
    cutoffs: tuple[float, ...]
    is_probability: bool
    is_close: bool
    subject: OptionalKey[str | None] = None
    outcomes: OptionalKey[tuple[str, ...]] = ()
    runner_up: OptionalKey[tuple[str, float] | None] = None
    is_amount: OptionalKey[bool] = False
    span: OptionalKey[tuple[float, ...]] = ()


@dataclass(frozen=True)
class Reason:
    """One feature's contribution to the prediction.

    Attributes
    ----------
    feature : hashable
    value : object
        The feature's value in the row. For a feature group it is a tuple.
    effect : float
        The contribution, as a Shapley value. A positive one counts for the prediction.
    error : float
        The standard error of `effect`.
    is_clear : bool
        Whether the effect can be told apart from zero, and is large enough to matter.
    lower, higher : float or None
        For an ordered feature, the shares of its known values that are below and above `value`.
    """

    feature: Hashable
    value: Any
    effect: float
    error: float
    is_clear: bool
    lower: OptionalKey[float | None] = None
    higher: OptionalKey[float | None] = None


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(ResultWithItems[Reason]):
    """The values that contributed most to a prediction: a sequence of `Reason`, strongest first.

    Each effect is a Shapley value of the model's score, oriented so that a positive effect counts
    for the prediction. If the score is cut into bands, it is negated for the lowest band, and for a
    middle band it is replaced by the signed distance to that band. The row is compared with the
    rows that got another prediction, or with all rows if fewer than five did.

    Attributes
    ----------
    prediction : object
        The model's prediction for the row.
    outcome : str
        The prediction as text.
    model_score : ModelScore or None
        The row's score. None for a model that gives only labels.
    strongest : tuple of Reason
        The items of the sequence: at most `n` values that clearly count for the prediction.
    against : tuple of Reason
        At most `n` values that clearly count against it.
    features : tuple of Reason
        Every feature, from the highest effect to the lowest.
    effects : dict
        Every feature's signed effect.
    unit : {"log odds", "output", "agreement"}
        The unit of the effects and the baseline, for a model that gives a probability, a score,
        or only labels.
    direction : {1, -1}
        -1 if a positive effect lowers the model's score. It is 1 for a middle band.
    baseline : float or None
        The mean oriented score of the compared rows. Adding all the effects to it gives the row's
        own. It is None in an older file, and for data of fewer than five rows.
    compared_with_all : bool
        Whether the row is compared with all rows, or only with those of another prediction.
    n : int
        The largest number of reasons to list.
    orders : int
        The most feature orders that were sampled for one effect. Settled effects get fewer.
    """

    prediction: Any
    outcome: str
    model_score: ModelScore | None
    unit: EffectUnit
    direction: int
    features: tuple[Reason, ...]
    n: int
    orders: int
    wording: OptionalKey[Wording] = PLAIN  # the display names
    baseline: OptionalKey[float | None] = None
    compared_with_all: OptionalKey[bool] = True

    _kind = "reasons"
    _items = "strongest"

    @property
    def strongest(self) -> tuple[Reason, ...]:
        """The values that count for the prediction, strongest first, and at most `n`."""
        return tuple(each for each in self.features if each.is_clear and each.effect > 0)[: self.n]

    @property
    def against(self) -> tuple[Reason, ...]:
        """The values that count against the prediction, strongest first, and at most `n`."""
        opposing = (each for each in self.features[::-1] if each.is_clear and each.effect < 0)
        return tuple(opposing)[: self.n]

    @property
    def effects(self) -> dict[Hashable, float]:
        """Every feature's signed effect. A positive one counts for the prediction."""
        return {each.feature: each.effect for each in self.features}

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> str:
        """Put the reasons into plain prose, for a reader who is not technical.

        Parameters
        ----------
        names : dict, optional
            Display names for features and labels, added to those that the explainer was given.
        units : dict, optional
            A unit for each feature, such as "years", or a pattern such as "${}".

        Returns
        -------
        text : str
            The prediction and its reasons, strongest first.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> reasons = explainer.reasons(X.iloc[0])
        >>> "Bureau score" in reasons.describe(names={"credit_score": "Bureau score"})
        True
        """
        return view.reasons_prose(self, self.wording.with_options(names, units, self.effects))

    def to_frame(self) -> pd.DataFrame:
        """Return a table with the `feature`, `value`, `effect` and `error` of each reason.

        If the explainer has protected columns, it also has `is_protected`.
        """
        rows = [(each.feature, each.value, each.effect, each.error) for each in self]
        frame = pd.DataFrame(rows, columns=["feature", "value", "effect", "error"])
        if protected := self.wording.protected:
            frame["is_protected"] = np.array([each.feature in protected for each in self], bool)
        return frame

    def _drawing(self) -> "view.Content":
        return view.header(self.outcome, self.model_score, self.wording), view.waterfall(self)

    def __repr__(self) -> str:
        name = self.wording.name
        listed = ", ".join(f"{name(each.feature)} {each.effect:+.3g}" for each in self) or "none"
        return view.one_line(f"<Reasons for {self.outcome}: {listed}>")


def reason_code_frame(
    outcomes: Sequence[Reasons | str], codes: Mapping[Any, Hashable], n: int, has_protected: bool
) -> pd.DataFrame:
    """Make the table of `reason_codes`. An outcome is a row's reasons, or why they failed."""
    listed = [f"{kind}_{place}" for kind in ("reason", "value") for place in range(1, n + 1)]
    columns = ["prediction", "score", *listed, "near_tie", *["protected"] * has_protected, "error"]
    rows = [
        {"error": without_private_message(each)} if isinstance(each, str) else _coded(each, codes)
        for each in outcomes
    ]
    # Object columns keep each value's type: an integer code stays one beside an empty cell.
    cells = {name: pd.Series([row.get(name) for row in rows], dtype=object) for name in columns}
    frame = pd.DataFrame(cells).astype({"score": float, "near_tie": bool})
    return frame.assign(prediction=frame["prediction"].infer_objects())


def _coded(reasons: Reasons, codes: Mapping[Any, Hashable]) -> dict[str, Any]:
    """Add up the effects that share a code, and list the largest."""
    members: dict[Hashable, list[Reason]] = {}
    for each in reasons.features:
        members.setdefault(codes[each.feature], []).append(each)
    totals = {code: sum(each.effect for each in some) for code, some in members.items()}
    ranked = sorted((code for code in totals if totals[code] > 0), key=lambda code: -totals[code])
    clear = [c for c in ranked if any(each.is_clear and each.effect > 0 for each in members[c])]
    listed = clear[: reasons.n] or ranked[:1]  # If nothing is clear, the largest is our best guess.
    score = reasons.model_score and reasons.model_score.value
    row = {"prediction": reasons.prediction, "score": score}
    for place, code in enumerate(listed, 1):
        values = {each.feature: each.value for each in members[code]}
        row[f"reason_{place}"] = code
        row[f"value_{place}"] = values if len(values) > 1 else members[code][0].value
    if listed and (others := [code for code in ranked if code not in listed]):
        last, rival = listed[-1], others[0]
        error = np.hypot.reduce([each.error for each in members[last] + members[rival]])
        row["near_tie"] = totals[rival] >= min(_NEAR_TIE * totals[last], totals[last] - 2 * error)
    if not listed:
        row["error"] = "No feature counts for this prediction."
    counted = (each.feature for code in listed for each in members[code] if each.effect > 0)
    return row | {"protected": reasons.wording.protected_in_words(counted)}


@dataclass(frozen=True)
class Difference:
    """A change of one `feature` from its `old` value to a `new` one.

    A set of one-hot columns counts as one feature.
    """

    feature: Hashable
    old: Any
    new: Any


@dataclass(frozen=True, repr=False)
class Counterfactual:
    """A changed row that the model was run on, and for which it gave another prediction.

    Attributes
    ----------
    changes : dict
        The new value of each column that changed.
    instance : Series
        The whole changed row. `columns` and `row` hold its names and values as tuples, and
        `changed` holds the positions that differ.
    differences : tuple of Difference
        For each changed feature, its `feature`, `old` and `new` values.
    prediction : object
        The model's prediction for the changed row.
    outcome : str
        That prediction as text.
    score : float or None
        The changed row's value of the score in `Counterfactuals.model_score`. If the likeliest of
        several classes wins, it is the score of the changed row's own class.
    distance : float
        How far the row moved: the sum of each number's change in percentile rank, from 0 to 1,
        plus 0.5 for each changed label.
    is_borrowed : bool
        Whether a new value was copied from a single real row. Only release 0.2.0 did that.
    has_own_score : bool
        False in a file of release 0.2.0, whose `score` is for the explained row's class.
    has_margin : bool or None
        Whether the prediction stays if the changed numbers go somewhat further. None if that was
        not tested, as for a group of several columns or in an older file.
    """

    differences: tuple[Difference, ...]
    prediction: Any
    outcome: str
    score: float | None
    distance: float
    columns: tuple[Hashable, ...]
    row: tuple[Any, ...]
    changed: tuple[int, ...]
    is_borrowed: bool = False
    has_own_score: OptionalKey[bool] = False
    has_margin: OptionalKey[bool | None] = None

    @property
    def changes(self) -> dict[Hashable, Any]:
        """The new value of each column that changed."""
        return {self.columns[position]: self.row[position] for position in self.changed}

    @property
    def instance(self) -> "pd.Series[Any]":
        """The whole changed row."""
        return row_as_series(self.row, self.columns)

    def __repr__(self) -> str:
        return f"<Counterfactual: {self.changes!r} gives {self.prediction!r}>"


@dataclass(frozen=True)
class FlipPoint:
    """The nearest value at which changing one feature or feature group flips the prediction.

    Attributes
    ----------
    feature : hashable
    tried : int
        The number of values that were tried.
    differences : tuple of Difference
        The change that flips the prediction. Empty if none of those values does.
    outcome : str
        The prediction after that change, as text.
    is_borrowed : bool
        Whether the value was copied from a single real row. Only release 0.2.0 did that.
    withheld : {"rare", "excluded", "protected"} or None
        Why the value is not named, if there is one but it cannot be shown.
    """

    feature: Hashable
    tried: int
    differences: tuple[Difference, ...] = ()
    outcome: str = ""
    is_borrowed: bool = False
    withheld: OptionalKey[Withheld | None] = None


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactuals(ResultWithExamples, ResultWithItems[Counterfactual]):
    """Changes to a row that give another prediction: a sequence of `Counterfactual`, best first.

    They say what the model would predict. They are not advice, and they do not show cause.

    Attributes
    ----------
    prediction : object
        The model's prediction for the unchanged row.
    outcome : str
        That prediction as text.
    model_score : ModelScore or None
        The unchanged row's score. None for a model that gives only labels.
    found : tuple of Counterfactual
        The items of the sequence.
    wanted : str or None
        The outcome that was asked for. None if any other outcome would do.
    limits : tuple of str
        The limits on what may change, in words.
    tried : int
        The number of changed rows within those limits that the model was run on.
    reason : str or None
        Why no counterfactual was found. None if some were.
    flip_points : tuple of FlipPoint
        For each feature, the nearest value at which it alone flips the prediction. These describe
        the model, so they ignore the limits.
    """

    prediction: Any
    outcome: str
    model_score: ModelScore | None
    wanted: str | None
    found: tuple[Counterfactual, ...]
    flip_points: tuple[FlipPoint, ...]
    limits: tuple[str, ...]
    tried: int
    wording: OptionalKey[Wording] = PLAIN  # the display names

    _kind = "counterfactuals"
    _items = "found"

    @property
    def reason(self) -> str | None:
        """Why no counterfactual was found, and within what limits. None if some were."""
        return None if self.found else view.why_none(self)

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> str:
        """Put the changes into plain prose, for a reader who is not technical.

        Parameters
        ----------
        names : dict, optional
            Display names for features and labels, added to those that the explainer was given.
        units : dict, optional
            A unit for each feature, such as "years", or a pattern such as "${}".

        Returns
        -------
        text : str
            Each change with the prediction that it gives, or else why none was found.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> changes = explainer.counterfactuals(X.iloc[0])
        >>> "points" in changes.describe(units={"credit_score": "points"})
        True
        """
        features = {each.feature for found in self.found for each in found.differences}
        features |= {point.feature for point in self.flip_points}
        wording = self.wording.with_options(names, units, features)
        return view.counterfactuals_prose(self.without_examples(), wording)

    def to_frame(self) -> pd.DataFrame:
        """Return a table with each one's `changes`, and the attributes that describe them."""
        columns = ["changes", "prediction", "score", "distance", "has_margin"]
        return pd.DataFrame(list(map(attrgetter(*columns), self)), columns=columns)

    def without_examples(self) -> Self:
        """Return a copy without the changes that release 0.2.0 copied from a single real row."""
        found = tuple(each for each in self.found if not each.is_borrowed)
        withheld = ("values of other rows are withheld",) if len(found) < len(self.found) else ()
        points = tuple(each for each in self.flip_points if not each.is_borrowed)
        return replace(self, found=found, flip_points=points, limits=self.limits + withheld)

    def _drawing(self) -> "view.Content":
        header = view.header(self.outcome, self.model_score, self.wording)
        return header, view.changes_table(self.without_examples())

    def __repr__(self) -> str:
        shown = self.without_examples()
        changes = (view.change_in_words(each.differences, self.wording) for each in shown)
        listed = "; ".join(changes) or "none found"
        return view.one_line(f"<Counterfactuals for {self.outcome}: {listed}>")
