"""The fields of a review of many rows, apart from the ways of showing it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.counterfactuals_record import CounterfactualsRecord
from anchors_widget.records.evidence import Accuracy
from anchors_widget.records.reasons_record import ReasonsRecord
from anchors_widget.records.summary_record import SummaryRecord


@dataclass(frozen=True, eq=False, repr=False)
class CaseRecord:
    label: Hashable
    anchor: AnchorRecord | None = None
    reasons: ReasonsRecord | None = None
    counterfactuals: CounterfactualsRecord | None = None
    error: str | None = None  # why a part is missing
    truth: Any = None
    is_right: bool | None = None
    accuracy: Accuracy | None = None  # among the reviewed rows

    @property
    def score(self) -> float | None:
        """A classifier's probability is known to the reasons, even if its labels were explained."""
        if self.reasons is not None and self.reasons.model_score:
            return self.reasons.model_score.value
        return self.anchor.score if self.anchor else None

    @property
    def score_name(self) -> str | None:
        if self.reasons is not None and self.reasons.model_score:
            return self.reasons.model_score.name
        return None if self.score is None else "score"

    @property
    def best_accuracy(self) -> Accuracy | None:
        """That on the explainer's data, as the reviewed rows are few and were picked."""
        return (self.anchor.evidence.accuracy if self.anchor else None) or self.accuracy


@dataclass(frozen=True, eq=False, repr=False)
class ReviewRecord:
    cases: tuple[CaseRecord, ...]
    summary: SummaryRecord | None
    groups: tuple[tuple[Hashable, tuple[Hashable, ...]], ...]  # the features of each
    index_names: tuple[Hashable, ...] = ()
    interrupted: bool = False
