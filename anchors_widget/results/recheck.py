"""Which stored anchors still hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from anchors_widget.records.recheck_record import RecheckRecord, RuleCheck
from anchors_widget.results import schema
from anchors_widget.results.anchors import index_of
from anchors_widget.results.codecs import Record
from anchors_widget.results.stored import StoredResult
from anchors_widget.view.render import Block
from anchors_widget.view.static import recheck_outline, tally


@dataclass(frozen=True, eq=False, repr=False)
class Recheck(StoredResult, RecheckRecord, Sequence[RuleCheck]):
    """One check for each stored anchor, in their order. It displays the broken ones first."""

    _kind = "recheck"

    def to_frame(self) -> pd.DataFrame:
        """One row for each anchor, under its own row's index label where all have one."""
        index = index_of([each.label for each in self], [each.rule is None for each in self])
        return pd.DataFrame(list(map(_line, self)), index, list(_line(RuleCheck("undecided"))))

    @classmethod
    def _schema(cls) -> Record:
        return schema.recheck(cls)

    def _outline(self) -> Iterable[Block]:
        return recheck_outline(self)

    def __getitem__(self, index: Any) -> Any:
        return self.checks[index]

    def __len__(self) -> int:
        return len(self.checks)

    def __repr__(self) -> str:
        return f"<Recheck: {tally(self)}>"


def _line(check: RuleCheck) -> dict[str, Any]:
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
