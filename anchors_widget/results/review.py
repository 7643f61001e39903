"""Many explained rows, as one document for a reviewer."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from anchors_widget._utils.files import check_file_path, check_report_path, write_file, write_whole
from anchors_widget._utils.formatting import plural
from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.validation import check_flag
from anchors_widget.results.anchor import Anchor, holds_real_inputs
from anchors_widget.results.anchors import Anchors, index_of
from anchors_widget.results.base import ResultWithExamples, ResultWithItems, view
from anchors_widget.results.display_data import PLAIN, Names, Units
from anchors_widget.results.evidence import Accuracy
from anchors_widget.results.json_values import same
from anchors_widget.results.reasons import Counterfactuals, Reasons
from anchors_widget.results.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """The explanations of one row of a review.

    Attributes
    ----------
    label : hashable
        The row's index label, or None.
    anchor : Anchor or None
    reasons : Reasons or None
    counterfactuals : Counterfactuals or None
    error : str or None
        Why one of those three failed. The part that failed is None.
    score : float or None
        The model's score for the row, if it gives one.
    score_name : str or None
        What that score is, such as "probability of denied".
    truth : object
        The row's true value, if the review was given `y`.
    is_right : bool or None
        Whether the prediction equals that true value.
    accuracy : Accuracy or None
        How often the model is right on the reviewed rows that meet this row's rule.
    """

    label: Hashable
    anchor: Anchor | None = None
    reasons: Reasons | None = None
    counterfactuals: Counterfactuals | None = None
    error: str | None = None
    truth: Any = None
    is_right: bool | None = None
    accuracy: Accuracy | None = None

    @property
    def score(self) -> float | None:
        """The model's score for the row, if it gives one."""
        # The reasons have a classifier's probability, even if the anchor explains only its label.
        if self.reasons is not None and self.reasons.model_score:
            return self.reasons.model_score.value
        return self.anchor.score if self.anchor else None

    @property
    def score_name(self) -> str | None:
        """What `score` is, such as "probability of denied"."""
        if self.reasons is not None and self.reasons.model_score:
            return self.reasons.model_score.name
        return None if self.score is None else "score"

    @property
    def best_accuracy(self) -> Accuracy | None:
        """The accuracy on the explainer's data if it is known, and else on the reviewed rows.

        The first is preferred because the reviewed rows are few, and are not a random sample.
        """
        return (self.anchor.evidence.accuracy if self.anchor else None) or self.accuracy

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> str:
        """Write a short letter with the decision, its reasons, and one change that would alter it.

        Parameters
        ----------
        names : dict, optional
            Display names for features and labels, added to those that the explainer was given.
        units : dict, optional
            A unit for each feature, such as "years", or a pattern such as "${}".

        Returns
        -------
        letter : str

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> case = explainer.review(X[:1], n_rules=0)[0]
        >>> "Bureau score" in case.describe(names={"credit_score": "Bureau score"})
        True
        """
        features = [each.name for each in self.anchor.scene.features] if self.anchor else []
        features += [] if self.reasons is None else self.reasons.effects
        wording = self.anchor.wording if self.anchor else PLAIN
        return view.letter(self._for_display(), wording.with_options(names, units, features))

    def without_examples(self) -> Self:
        """Return a copy with no examples or histograms, and with only the type of any error."""
        anchor = self.anchor and self.anchor.without_examples()
        changes = None if self.counterfactuals is None else self.counterfactuals.without_examples()
        error = self.error and self.error.partition(":")[0]  # a message can quote other rows
        return replace(self, anchor=anchor, counterfactuals=changes, error=error)

    @property
    def _protected(self) -> str:
        """List the protected features that are among its reasons or conditions."""
        if (explained := self.anchor or self.reasons) is None:
            return ""
        features = [reason.feature for reason in self.reasons or ()]
        features += self.anchor.rule.features if self.anchor else ()
        return explained.wording.protected_in_words(features)

    def _for_display(self) -> Self:
        """Remove what may quote other rows: a model's error message, or an old file's examples."""
        if self.anchor and holds_real_inputs(self.anchor):
            return self.without_examples()
        return replace(self, error=without_private_message(self.error))

    def __eq__(self, other: object) -> bool:
        return same(self, other) if isinstance(other, Case) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.anchor)

    def __repr__(self) -> str:
        return f"<Case {self.label!r}: {self.anchor or self._for_display().error!r}>"


@dataclass(frozen=True, eq=False, repr=False)
class Review(ResultWithExamples, ResultWithItems[Case]):
    """A sequence of one `Case` for each row, with its anchor, reasons and counterfactuals.

    Attributes
    ----------
    cases : tuple of Case
        The items of the sequence, in the order of the rows.
    anchors : Anchors
        The anchor of each case.
    summary : Summary or None
        The few of the cases' rules that cover most of the data. It is None if no rule was
        certified, with `n_rules=0`, and after an interrupt.
    groups : tuple of (name, tuple)
        The features in each feature group.
    index_names : tuple
        The names of the levels of the rows' index.
    failures : dict
        The position of each case that failed in whole or in part, and why.
    interrupted : bool
        Whether the run was stopped early, in which case there are fewer cases than rows.
    """

    cases: tuple[Case, ...]
    summary: Summary | None
    groups: tuple[tuple[Hashable, tuple[Hashable, ...]], ...]
    index_names: tuple[Hashable, ...] = ()
    interrupted: bool = False

    _kind = "review"
    _items = "cases"

    @property
    def anchors(self) -> Anchors:
        """The anchor of each case, or None where it failed."""
        outcomes = [case.anchor or case.error or "" for case in self]
        return Anchors(outcomes, self.interrupted, [case.label for case in self])

    @property
    def failures(self) -> dict[int, str]:
        """The position of each case that failed in whole or in part, and why."""
        return {i: case.error for i, case in enumerate(self) if case.error is not None}

    def save(self, path: str | os.PathLike[str], *, examples: bool = True) -> Path:
        """Write the review as one HTML page, which works offline and without Python.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced only if its name is that of an HTML
            page.
        examples : bool, default=True
            If False, the page has no made-up rows and no histograms.

        Returns
        -------
        path : Path
            The absolute path of the file.

        Examples
        --------
        >>> import tempfile
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     explainer.review(X[:1], n_rules=0).save(f"{folder}/review.html").name
        'review.html'
        """
        check_report_path(path)
        return write_whole(path, view.review_page(self._for_display(examples)))

    def save_table(self, path: str | os.PathLike[str], *, examples: bool = True) -> Path:
        """Write `to_frame()` as a spreadsheet, in which no text can be run as a formula.

        The rules are written with the display names. An extra column, `query`, has each rule as a
        pandas query on the real column names.

        Parameters
        ----------
        path : str or path-like
            A file whose name ends in .csv or .xlsx. The second needs the `excel` extra. An existing
            workbook is replaced only if this method wrote it and nobody has edited it since.
        examples : bool, default=True
            If False, the table is made from `without_examples()`.

        Returns
        -------
        path : Path
            The absolute path of the file.

        Examples
        --------
        >>> import tempfile
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     explainer.review(X[:1], n_rules=0).save_table(f"{folder}/review.csv").name
        'review.csv'
        """
        shown = self._for_display(examples)
        table, anchors = shown.to_frame(), [case.anchor for case in shown]
        table["rule"] = [_rule_in_display_names(anchor) if anchor else None for anchor in anchors]
        table["query"] = [view.query_of(anchor) if anchor else None for anchor in anchors]
        return write_file(path, view.spreadsheet_for(check_file_path(path), table))

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row for each case, under the index of the reviewed rows."""
        frame, cases = self.anchors.to_frame(), [case._for_display() for case in self]

        def insert(name: str, cells: list[Any], before: str) -> None:
            frame.insert(list(frame).index(before), name, cells)

        for name in ("score", "score_name", "truth", "is_right"):
            insert(name, [getattr(case, name) for case in cases], before="rule")
        counts = [case.best_accuracy and case.best_accuracy.covered for case in cases]
        insert("accuracy", [count and count.share for count in counts], before="conditions")
        insert("accuracy_rows", [count and count.total for count in counts], before="conditions")
        insert("reasons", list(map(view.reasons_in_words, cases)), before="warnings")
        insert("counterfactual", list(map(view.best_change_in_words, cases)), before="warnings")
        index = index_of([case.label for case in self], [case.anchor is None for case in self])
        if index is not None and index.nlevels == len(self.index_names):
            index = index.set_names(self.index_names)
        frame.index = pd.RangeIndex(len(self)) if index is None else index
        frame["error"] = [case.error for case in cases]
        if "protected" in frame:  # It names the protected reasons as well as the conditions.
            frame["protected"] = [case._protected for case in cases]
        return frame

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> list[str]:
        """Write a letter in plain prose for each case.

        Parameters
        ----------
        names : dict, optional
            Display names for features and labels, added to those that the explainer was given.
        units : dict, optional
            A unit for each feature, such as "years", or a pattern such as "${}".

        Returns
        -------
        letters : list of str
            In the order of the cases.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> len(explainer.review(X[:2], n_rules=0).describe(units={"income": "${}"}))
        2
        """
        return [case.describe(names=names, units=units) for case in self]

    def without_examples(self) -> Self:
        """Return a copy with no made-up rows and no histograms."""
        cases = tuple(case.without_examples() for case in self)
        return replace(self, cases=cases, summary=self.summary and self.summary.without_examples())

    def _for_display(self, examples: bool = True) -> Self:
        """Remove what may quote other rows, and the examples too unless `examples` is set."""
        is_old = any(map(holds_real_inputs, filter(None, self.anchors)))
        if is_old or not check_flag("examples", examples):
            return self.without_examples()
        return replace(self, cases=tuple(case._for_display() for case in self))

    def _validate(self) -> None:
        super()._validate()
        for anchor in filter(None, self.anchors):
            anchor._validate()

    def _drawing(self) -> "view.Content":
        return view.review_outline(self._for_display())

    def __repr__(self) -> str:
        stopped = ", interrupted" if self.interrupted else ""
        return f"<Review of {plural(len(self), 'case')}: {len(self.failures):,} failed{stopped}>"


def _rule_in_display_names(anchor: Anchor) -> str:
    return " AND ".join(view.conditions(anchor)) or str(anchor.rule)
