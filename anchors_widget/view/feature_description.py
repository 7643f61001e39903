"""The part of the description that is about one feature and its condition."""

from typing import Literal, NotRequired, TypedDict


class Rung(TypedDict):
    """One step of the ladder from the base rate."""

    precision: float | None
    precision_text: str
    coverage_text: str
    detail: str


class Bar(TypedDict):
    size: float  # the height of a histogram's bar, or the width of a label's
    inside: float  # the share of it that meets the condition
    label: str


class Plot(TypedDict):
    kind: Literal["histogram", "labels"]
    bars: list[Bar]
    marker: float | None  # from 0 at the left to 1 at the right
    ends: tuple[str, str] | None  # of a histogram
    caption: str


class BoundsEditor(TypedDict):
    kind: Literal["bounds"]
    low: str
    high: str
    signs: tuple[Literal["≥", ">"], Literal["≤", "<"]]


class LabelChoice(TypedDict):
    label: str
    chosen: bool
    locked: bool


class LabelsEditor(TypedDict):
    kind: Literal["labels"]
    choices: list[LabelChoice]
    has_others: bool  # rarer labels, which must be typed


class ConditionView(TypedDict):
    sentence: str
    phrase: str
    rung: Rung
    plot: Plot | None
    editor: BoundsEditor | LabelsEditor | None


class FeatureView(TypedDict):
    id: int
    name: str
    value: str
    offered: bool
    editable: bool
    entry: NotRequired[str]  # the value as it would be typed, where that differs
    options: NotRequired[list[str]]
    condition: NotRequired[ConditionView]
