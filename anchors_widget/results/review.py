"""Many explained rows, as one document for a reviewer."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from anchors_widget._utils.files import check_file_path, check_report_path, write_file, write_whole
from anchors_widget._utils.formatting import plural
from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.validation import check_flag
from anchors_widget.records.anchor_record import holds_real_inputs
from anchors_widget.records.review_record import CaseRecord, ReviewRecord
from anchors_widget.records.wording import PLAIN, Names, Units
from anchors_widget.results import schema
from anchors_widget.results.anchor import Anchor, exercise
from anchors_widget.results.anchors import Anchors, index_of
from anchors_widget.results.codecs import Record
from anchors_widget.results.counterfactuals import Counterfactuals
from anchors_widget.results.equality import same
from anchors_widget.results.reasons import Reasons
from anchors_widget.results.spreadsheet import spreadsheet_for
from anchors_widget.results.stored import StoredResult
from anchors_widget.results.summary import Summary
from anchors_widget.view.anchor import query_of
from anchors_widget.view.evidence import conditions
from anchors_widget.view.prose import letter
from anchors_widget.view.render import Block
from anchors_widget.view.review import (
    best_change_in_words,
    reasons_in_words,
    review_outline,
    review_page,
)

_COLUMNS = (
    "prediction",
    "score",
    "score_name",
    "truth",
    "is_right",
    "rule",
    "status",
    "precision",
    "lower_bound",
    "coverage",
    "real_precision",
    "accuracy",
    "accuracy_rows",
    "conditions",
    "reasons",
    "counterfactual",
    "warnings",
    "error",
)


@dataclass(frozen=True, eq=False, repr=False)
class Case(CaseRecord):
    """One row of a review.

    Attributes
    ----------
    label
        Its index label, or None.
    anchor, reasons, counterfactuals
        Each is None if it failed, and `error` then says why.
    truth, is_right, accuracy
        If the review was given `y`: the row's true value, whether the prediction is it, and how
        often the model is right on the reviewed rows that meet this row's rule.
    """

    anchor: Anchor | None = None
    reasons: Reasons | None = None
    counterfactuals: Counterfactuals | None = None

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> str:
        """A letter in plain prose. `names` and `units` are those of `Anchor.describe`."""
        features = [each.name for each in self.anchor.scene.features] if self.anchor else []
        features += [] if self.reasons is None else self.reasons.effects
        wording = self.anchor.wording if self.anchor else PLAIN
        return letter(self._for_display(), wording.with_options(names, units, features))

    def without_examples(self) -> "Case":
        changes = self.counterfactuals
        return replace(
            self,
            anchor=self.anchor and self.anchor.without_examples(),
            counterfactuals=None if changes is None else changes.without_examples(),
            error=self.error and self.error.partition(":")[0],  # a message can quote other rows
        )

    def _for_display(self) -> "Case":
        """Without a model's message, and without the real rows of an earlier release's file."""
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
class Review(StoredResult, ReviewRecord, Sequence[Case]):
    """One case for each row, in order, each with its `anchor`, `reasons` and `counterfactuals`.

    Attributes
    ----------
    summary : Summary or None
        The few of the cases' rules that cover most of the data. None if no rule was certified.
    interrupted : bool
        Whether the run was stopped early, in which case there are fewer cases than rows.
    """

    cases: tuple[Case, ...]
    summary: Summary | None

    _kind = "review"

    @property
    def anchors(self) -> Anchors:
        outcomes = [case.anchor or case.error or "" for case in self]
        return Anchors(outcomes, self.interrupted, [case.label for case in self])

    @property
    def failures(self) -> dict[int, str]:
        """The position of each case that failed in whole or in part, and why."""
        return {i: case.error for i, case in enumerate(self) if case.error is not None}

    def save(self, path: str | os.PathLike[str], *, examples: bool = True) -> Path:
        """Write one HTML page that works offline, and return its path.

        With `examples=False` it has no made-up rows and no histograms.
        """
        check_report_path(path)
        return write_whole(path, review_page(self._for_display(examples)))

    def save_table(self, path: str | os.PathLike[str], *, examples: bool = True) -> Path:
        """Write `to_frame()` as an .xlsx or a .csv file in which no text can be run as a formula.

        Its rules are in the reader's own terms, with a `query` in the real names beside each. An
        existing workbook is replaced only if this method wrote it and nobody has edited it since.
        """
        shown = self._for_display(examples)
        table, anchors = shown.to_frame(), [case.anchor for case in shown]
        table["rule"] = [" AND ".join(conditions(a)) or str(a.rule) if a else None for a in anchors]
        table["query"] = [query_of(anchor) if anchor else None for anchor in anchors]
        return write_file(path, spreadsheet_for(check_file_path(path), table))

    def to_frame(self) -> pd.DataFrame:
        """One line for each row, under the rows' own index."""
        index = index_of([case.label for case in self], [case.anchor is None for case in self])
        if index is not None and index.nlevels == len(self.index_names):
            index = index.set_names(self.index_names)
        figures = self.anchors.to_frame().to_dict("records")
        lines = [own | _line(case._for_display()) for own, case in zip(figures, self, strict=True)]
        return pd.DataFrame(lines, index, list(_COLUMNS))

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> list[str]:
        """Each case's letter, in order. `names` and `units` are those of `Anchor.describe`."""
        return [case.describe(names=names, units=units) for case in self]

    def without_examples(self) -> "Review":
        """The same review with no made-up rows and no histograms."""
        cases = tuple(case.without_examples() for case in self)
        return replace(self, cases=cases, summary=self.summary and self.summary.without_examples())

    def to_json(self, *, examples: bool = True) -> str:
        """Strict, versioned JSON. With `examples=False` it has no examples or histograms."""
        return StoredResult.to_json(
            self if check_flag("examples", examples) else self.without_examples()
        )

    def _for_display(self, examples: bool = True) -> "Review":
        is_old = any(map(holds_real_inputs, filter(None, self.anchors)))
        if is_old or not check_flag("examples", examples):
            return self.without_examples()
        return replace(self, cases=tuple(case._for_display() for case in self))

    @classmethod
    def _schema(cls) -> Record:
        return schema.review(cls, CASE, schema.summary(Summary, Anchor))

    def _exercise(self) -> None:
        super()._exercise()
        for anchor in filter(None, self.anchors):
            exercise(anchor)

    def _outline(self) -> Iterable[Block]:
        return review_outline(self._for_display())

    def __getitem__(self, index: Any) -> Any:
        return self.cases[index]

    def __len__(self) -> int:
        return len(self.cases)

    def __repr__(self) -> str:
        stopped = ", interrupted" * self.interrupted
        return f"<Review of {plural(len(self), 'case')}: {len(self.failures):,} failed{stopped}>"


CASE = schema.case(
    Case, schema.anchor(Anchor), schema.reasons(Reasons), schema.counterfactuals(Counterfactuals)
)


def _line(case: Case) -> dict[str, Any]:
    accuracy = case.best_accuracy
    return {
        "score": case.score,
        "score_name": case.score_name,
        "truth": case.truth,
        "is_right": case.is_right,
        "accuracy": accuracy and accuracy.covered.share,
        "accuracy_rows": accuracy and accuracy.covered.total,
        "reasons": reasons_in_words(case),
        "counterfactual": best_change_in_words(case),
        "error": case.error,
    }
