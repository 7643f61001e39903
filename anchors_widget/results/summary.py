"""A few anchors that together describe a model."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import percent, plural
from anchors_widget._utils.types import Bools, OptionalKey
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.base import ResultWithExamples, ResultWithPage, view
from anchors_widget.results.display_data import ColumnType
from anchors_widget.results.slices import Slices
from anchors_widget.rules.count import Count

WITHHELD = "withheld"  # stands in for each value of a row that has been removed


@dataclass(frozen=True)
class Contribution:
    """What one rule of a summary does on the scored rows.

    Attributes
    ----------
    adds : Count
        The rows that meet this rule and no earlier one, out of all rows.
    coverage : Count
        The rows that meet this rule, out of all rows.
    precision : Count
        The rows that get the rule's prediction, out of those that meet it, apart from `seed_rows`.
    seed_rows : tuple of int
        The positions of the rows that the rule was found for.
    """

    adds: Count
    coverage: Count
    precision: Count
    seed_rows: OptionalKey[tuple[int, ...]] = ()


@dataclass(frozen=True)
class ClassCoverage:
    """How many of the rows with one predicted `outcome` are `covered` by a rule for it."""

    outcome: str
    covered: Count


@dataclass(frozen=True)
class Disagreement:
    """The positions of two rules with different predictions, and how many `rows` meet both."""

    first: int
    second: int
    rows: int


@dataclass(frozen=True)
class FeatureUse:
    """How much the anchors and the model rely on one feature.

    Attributes
    ----------
    name : hashable
    anchors : Count
        The certified anchors that use the feature, out of all that were found.
    importance : float or None
        Its permutation importance, or the importance that was passed to `summarize`.
    flips : Count or None
        The real rows whose prediction changes when only this feature is given another value.
    """

    name: Hashable
    anchors: Count
    importance: float | None
    flips: OptionalKey[Count | None] = None


@dataclass(frozen=True)
class Group:
    """The figures of the rows that share one value of `by`. `Summary.by_group` lists them."""

    name: str
    rows: int
    outcomes: tuple[Count, ...]
    wrong: Count | None = None
    mean_error: float | None = None
    missed: tuple[Count | None, ...] = ()  # the wrong rows among those that truly have each outcome


@dataclass(frozen=True)
class Groups:
    """The groups of `by`, and each feature that reveals them, with its strength."""

    by: Hashable
    is_input: bool  # whether the model is given `by` itself
    outcomes: tuple[str, ...]  # the commonest first
    groups: tuple[Group, ...]
    proxies: tuple[tuple[Hashable, float], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Summary(ResultWithExamples, ResultWithPage):
    """The anchors that together cover the most rows. `SummaryWidget` shows it interactively.

    Its figures are counted on the *scored rows*. Those are the held-out rows if any were given,
    and otherwise the explainer's data. Of more than 32,768 rows, or more than a `budget` allows, a
    seeded sample is scored.

    Attributes
    ----------
    anchors : tuple of Anchor
        The picked anchors, class by class. Every figure applies them in this order. The `instance`
        of each is a made-up row that meets its rule, with no ID, free text or excluded column.
    contributions : tuple of Contribution
        For each anchor, the counts `adds`, `coverage` and `precision`.
    coverage : float
        The share of the scored rows that meet any rule. `covered` is the same as a `Count`.
    precision : float or None
        The share of the covered rows that get the prediction of the first rule that they meet.
        `agreeing` is the same as a `Count`.
    classes : tuple of ClassCoverage
        For each prediction, its `outcome` and how many of its rows are `covered` by its own rules.
    disagreements : tuple of Disagreement
        Pairs of anchors with different predictions, and how many `rows` meet both.
    uncovered : tuple of int
        The positions of the scored rows that meet no rule.
    features : tuple of FeatureUse
        For each feature, its `name`, how many `anchors` use it, its global `importance`, and the
        count of real rows whose prediction it alone `flips`.
    importance_source : str
        Where those importances came from.
    certified : Count
        The rows that got a certified rule, out of those that were explained.
    held_out : bool
        Whether the scored rows are held-out data.
    data_rows : int or None
        The size of the table that the scored rows come from. It is None in a summary of release
        0.1.0, in which `classes` counts the rows that meet any rule at all.
    sample : tuple of int
        The positions of the scored rows in that table. Empty if all were scored.
    is_saturated : bool
        Whether fewer than `n_rules` were picked because the others add almost nothing.
    failures : dict
        The position of each row that could not be explained, and the type of its error. `failed`
        is the same as a tuple of pairs.
    interrupted : bool
        Whether the run was stopped early, so that the rules were picked from fewer rows.
    errors, differences : Slices or None
        What `find_errors` and `compare` find in the scored rows. None without `y` or `versus`.
    by_group, proxies : DataFrame or None
        The figures for each value of `by`, and the features that reveal it. None without `by`.
    notes : str
        The author's text for the top of the page.
    """

    anchors: tuple[Anchor, ...]
    contributions: tuple[Contribution, ...]
    covered: Count
    agreeing: Count
    classes: tuple[ClassCoverage, ...]
    disagreements: tuple[Disagreement, ...]
    uncovered: tuple[int, ...]
    features: tuple[FeatureUse, ...]
    importance_source: str
    certified: Count
    held_out: bool
    data_rows: OptionalKey[int | None] = None
    sample: OptionalKey[tuple[int, ...]] = ()
    is_saturated: OptionalKey[bool] = False
    failed: OptionalKey[tuple[tuple[int, str], ...]] = field(default=(), metadata={"key": "errors"})
    interrupted: OptionalKey[bool] = False
    errors: OptionalKey[Slices | None] = field(default=None, metadata={"key": "error_slices"})
    differences: OptionalKey[Slices | None] = None
    _groups: OptionalKey[Groups | None] = field(default=None, metadata={"key": "groups"})
    notes: OptionalKey[str] = ""

    _kind = "summary"
    _title = "How the model behaves"

    @property
    def failures(self) -> dict[int, str]:
        """The position of each row that could not be explained, and the type of its error."""
        return dict(self.failed)

    @property
    def by_group(self) -> pd.DataFrame | None:
        """A table of each `group` of `by`, its `rows`, and the share that gets each outcome.

        With `y` it has an `error_rate`, and an `error_rate_if_<outcome>` among the rows that truly
        have each outcome, or for a regressor a `mean_error`. Each share has a 95% interval, in
        columns that end in `_low` and `_high`. No figure is given for fewer than five rows.
        """
        if self._groups is None:
            return None
        outcomes, table = self._groups.outcomes, []
        for group in self._groups.groups:
            counts = {**dict(zip(outcomes, group.outcomes, strict=True)), "error_rate": group.wrong}
            counts |= zip((f"error_rate_if_{o}" for o in outcomes), group.missed, strict=False)
            row: dict[str, Any] = {"group": group.name, "rows": group.rows}
            for name, count in counts.items():
                if count:
                    low, high = count.interval()
                    row |= {name: count.share, f"{name}_low": low, f"{name}_high": high}
            if group.mean_error is not None:
                row["mean_error"] = group.mean_error
            table.append(row)
        return pd.DataFrame(table)

    @property
    def proxies(self) -> pd.DataFrame | None:
        """A table of each `feature` that the model uses and that reveals `by`, strongest first.

        Its `strength` is Cramér's V, from 0 for no link to 1 for a perfect one.
        """
        columns = ["feature", "strength"]
        return None if self._groups is None else pd.DataFrame(self._groups.proxies, columns=columns)

    @property
    def coverage(self) -> float:
        """The share of the scored rows that meet at least one rule."""
        return self.covered.share or 0.0

    @property
    def precision(self) -> float | None:
        """The share of covered rows that get the prediction of the first rule that they meet."""
        return self.agreeing.share

    def matches(self, rows: Any) -> Bools:
        """Say, for each row, whether it meets at least one of the rules. The model is not run.

        Parameters
        ----------
        rows : DataFrame, array or a single row
            Rows with the columns of the explainer's data, in any form that `Rule.matches` takes.

        Returns
        -------
        matches : ndarray of bool, of shape (n_rows,)

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> summary = explainer.summarize(X[:3])
        >>> int(summary.matches(X).sum()) == summary.covered.hits
        True
        """
        return np.asarray(np.any([anchor.rule.matches(rows) for anchor in self.anchors], axis=0))

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row for each rule, and its figures on the scored rows."""
        protected = self.anchors[0].wording.protected_column(each.rule for each in self.anchors)
        return pd.DataFrame(
            {
                "prediction": anchor.prediction,
                "rule": str(anchor.rule),
                "adds": part.adds.share,
                "coverage": part.coverage.share,
                "precision": part.precision.share,
                "rows": part.coverage.hits,
                "precision_hits": part.precision.hits,
                "precision_total": part.precision.total,
            }
            for anchor, part in zip(self.anchors, self.contributions, strict=True)
        ).assign(**protected)

    def without_examples(self) -> Self:
        """Return a copy with no rows in it at all, not even the made-up `instance` of an anchor."""
        return replace(self, anchors=tuple(map(without_its_row, self.anchors)))

    def _validate(self) -> None:
        added = sum(part.adds.hits for part in self.contributions)
        not_uncovered = self.covered.total - len(self.uncovered)
        if not added == self.agreeing.total == not_uncovered == self.covered.hits:
            raise ValueError("its counts do not add up")
        view.summary_card(self)
        for anchor in self.anchors:
            anchor._validate()

    def _drawing(self) -> "view.Content":
        return view.summary_card(self)

    def __repr__(self) -> str:
        figures = f"coverage {percent(self.coverage)}, precision {percent(self.precision)}"
        stopped = ", interrupted" if self.interrupted else ""
        return f"<Summary of {plural(len(self.anchors), 'rule')}: {figures}{stopped}>"


def without_its_row(anchor: Anchor) -> Anchor:
    """Return a table's anchor with no examples, and with the explained row's values removed."""
    scene: Any = anchor.without_examples().scene
    scene = replace(
        scene,
        row=(WITHHELD,) * len(scene.row),
        label=None,
        columns=tuple(ColumnType(column.name, "object") for column in scene.columns),
        features=tuple(replace(each, value=WITHHELD, dummy_labels=()) for each in scene.features),
    )
    return replace(anchor, scene=scene, warnings=(), score=None, model_score=None)
