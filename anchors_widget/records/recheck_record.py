"""The fields of a recheck of stored anchors, apart from the ways of showing it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from anchors_widget.records.evidence import SamplerName
from anchors_widget.records.wording import PLAIN, Wording
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule

RecheckVerdict: TypeAlias = Literal["holds", "broken", "undecided"]


@dataclass(frozen=True)
class RuleCheck:
    """One stored anchor, with its own THEN, threshold and sampler, under another model or data.

    Attributes
    ----------
    verdict : {"holds", "broken", "undecided"}
    label
        The index label of the row that the anchor explained.
    precision, real_precision, coverage : Count
        As counted now. All are empty for a rule that could not be tested.
    lower_bound, upper_bound : float
        Exact bounds on the precision. Each holds at the anchor's own confidence.
    row_outcome : str or None
        What the model now says of the explained row, if that was stored and fits the data.
    note : str
        Why it is undecided, or what else bears on the verdict.
    error : str or None
        Why the test failed, if it did. A model's own message is kept here, and never saved.
    """

    verdict: RecheckVerdict
    label: Hashable = None
    rule: Rule | None = None  # None where an input had failed, and so had no anchor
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
    error: str | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class RecheckRecord:
    checks: tuple[RuleCheck, ...]
    model: str  # its name, settings and fingerprint, and how it is read
    data_rows: int
    wording: Wording = PLAIN
    interrupted: bool = False  # if so, there are fewer checks than stored anchors

    @property
    def failures(self) -> dict[int, str]:
        """The position of each anchor whose test failed, and why."""
        return {i: check.error for i, check in enumerate(self.checks) if check.error is not None}
