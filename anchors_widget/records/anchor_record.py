"""The fields of a result, apart from the ways of showing it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

from anchors_widget.records.evidence import (
    Cost,
    Evidence,
    Notice,
    Settings,
    Status,
    Step,
    StopReason,
)
from anchors_widget.records.scene import Scene, without_others
from anchors_widget.records.wording import PLAIN, Wording
from anchors_widget.rules.rule import Rule

_QUOTING_THE_DATA = ("numbers_as_text", "similar_labels")  # codes of warnings
OutcomeKind: TypeAlias = Literal["class", "rest", "score", "probability"]


@dataclass(frozen=True)
class ModelOutcome:
    """A prediction in the model's own terms, by which a recheck knows it under other class names.

    It is the class `label`, every class but that one ("rest"), or a band of a score or probability.
    """

    kind: OutcomeKind
    label: Any = None
    bounds: tuple[tuple[str, float], ...] = ()  # of a band, such as ((">", 0.5),)
    target: str | None = None  # the name of the one output that `target=` picked or named
    column: int | None = None  # that output's position, if the model has several


@dataclass(frozen=True, eq=False, repr=False)
class AnchorRecord:
    prediction: Any
    outcome: str  # the prediction in words
    score: float | None  # the probability or number that it was cut from
    rule: Rule
    status: Status
    stop_reason: StopReason
    threshold: float
    evidence: Evidence
    steps: tuple[Step, ...]
    warnings: tuple[Notice, ...]
    settings: Settings
    scene: Scene
    cost: Cost = field(default=Cost())
    cutoffs: tuple[float, ...] = ()  # where the score was cut
    # The 5th and 95th percentiles, rounded, of a regressor's predictions for the rule's samples.
    score_range: tuple[float, float] | None = None
    wording: Wording = PLAIN
    model_outcome: ModelOutcome | None = None  # None in a result of release 0.2.0 or earlier

    @property
    def precision(self) -> float:
        """The share of fresh samples under the rule that keep the prediction.

        It is NaN only under the observed sampler, when no held-out row meets the rule.
        """
        share = self.evidence.precision.share
        return float("nan") if share is None else share

    @property
    def coverage(self) -> float:
        """The share of the data that meets the rule."""
        return self.evidence.coverage.share or 0.0

    @property
    def real_precision(self) -> float | None:
        """The share of real rows under the rule that get the prediction; None with no such row."""
        return self.evidence.real_precision.share

    def without_examples(self) -> Self:
        """The same result with no examples and no distributions."""
        warnings = tuple(each for each in self.warnings if each.code not in _QUOTING_THE_DATA)
        return replace(self, scene=without_others(self.scene), warnings=warnings)


def holds_real_inputs(result: AnchorRecord) -> bool:
    """True of what releases up to 0.2.0 stored. Its examples stay out of anything made from it."""
    scene = result.scene
    return bool(result.settings.data_rows) and not (scene.is_shareable or scene.withheld)
