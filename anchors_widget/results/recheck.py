"""The result of testing stored anchors again, under another model or on other data."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import pandas as pd

from anchors_widget._utils.types import OptionalKey
from anchors_widget.results.anchors import index_of
from anchors_widget.results.base import ResultWithItems, ResultWithPage, view
from anchors_widget.results.display_data import PLAIN, Wording
from anchors_widget.results.evidence import SamplerName
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule

RecheckVerdict: TypeAlias = Literal["holds", "broken", "undecided"]


@dataclass(frozen=True)
class RuleCheck:
    """The new test of one stored anchor, against its own prediction, threshold and sampler.

    Attributes
    ----------
    verdict : {"holds", "broken", "undecided"}
    note : str
        Why the verdict is undecided, or anything else that bears on it.
    precision, real_precision, coverage : Count
        As counted now. All are empty for a rule that could not be tested.
    lower_bound, upper_bound : float
        Exact bounds on the precision. Each holds at the stored anchor's confidence.
    row_outcome : str or None
        The current prediction for the explained row, if that row was stored and fits the data.
    error : str or None
        Why the test failed, if it did. A model's own message is kept here, but is never saved.
    label : hashable
        The index label of the row that the anchor explained.
    rule : Rule or None
        The stored rule. None if explaining that row had failed, so that there is no anchor.
    prediction, outcome, threshold, sampler
        Those of the stored anchor.
    stored_precision, stored_coverage : float or None
        The stored anchor's figures.
    stored_model : str
        The model that the stored anchor explained.
    was_certified : bool
        Whether the stored anchor was certified.
    """

    verdict: RecheckVerdict
    label: Hashable = None
    rule: Rule | None = None
    prediction: Any = None
    outcome: str = ""
    threshold: float | None = None
    sampler: SamplerName | None = None
    stored_precision: float | None = None
    stored_coverage: float | None = None
    stored_model: str = ""
    was_certified: bool = False
    precision: Count = field(default=Count())
    lower_bound: float = 0.0
    upper_bound: float = 1.0
    real_precision: Count = field(default=Count())
    coverage: Count = field(default=Count())
    row_outcome: str | None = None
    note: str = ""
    error: OptionalKey[str | None] = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Recheck(ResultWithPage, ResultWithItems[RuleCheck]):
    """A sequence of one `RuleCheck` for each stored anchor, in the order given.

    Its display lists the broken rules first.

    Attributes
    ----------
    checks : tuple of RuleCheck
        The items of the sequence.
    model : str
        The tested model's name, settings and fingerprint, and how its output is interpreted.
    data_rows : int
        The number of rows in the data that the rules were tested on.
    failures : dict
        The position of each anchor whose test failed, and why.
    interrupted : bool
        Whether the run was stopped early, in which case there are fewer checks than anchors.
    """

    checks: tuple[RuleCheck, ...]
    model: str
    data_rows: int
    wording: OptionalKey[Wording] = PLAIN  # the display names
    interrupted: OptionalKey[bool] = False

    _kind = "recheck"
    _items = "checks"
    _title = "Do the stored rules still hold?"

    @property
    def failures(self) -> dict[int, str]:
        """The position of each anchor whose test failed, and why."""
        return {i: check.error for i, check in enumerate(self.checks) if check.error is not None}

    def to_frame(self) -> pd.DataFrame:
        """Return a table of the checks, indexed by the explained rows' labels if all have one."""
        index = index_of([each.label for each in self], [each.rule is None for each in self])
        columns = list(_table_row(RuleCheck("undecided")))
        frame = pd.DataFrame(list(map(_table_row, self)), index, columns)
        return frame.assign(**self.wording.protected_column(each.rule for each in self))

    def _drawing(self) -> "view.Content":
        return view.recheck_table(self)

    def __repr__(self) -> str:
        return f"<Recheck: {view.tally(self)}>"


def _table_row(check: RuleCheck) -> dict[str, Any]:
    is_tested = bool(check.precision.total)
    return {
        "verdict": check.verdict,
        "prediction": check.prediction,
        "rule": None if check.rule is None else str(check.rule),
        "threshold": check.threshold,
        "precision": check.precision.share,
        "lower_bound": check.lower_bound if is_tested else None,
        "upper_bound": check.upper_bound if is_tested else None,
        "samples": check.precision.total,
        "was_certified": check.was_certified,
        "stored_precision": check.stored_precision,
        "real_precision": check.real_precision.share,
        "coverage": check.coverage.share,
        "stored_coverage": check.stored_coverage,
        "row_outcome": check.row_outcome,
        "note": check.note,
    }
