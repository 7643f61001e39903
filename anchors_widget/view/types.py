"""What the front end is sent for an anchor. `make bundle` turns these types into TypeScript.

All that can only be read is drawn in Python, as a tree of elements. The other fields serve the
controls. The page computes no statistics and rounds no figure.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from anchors_widget.results.evidence import Status
from anchors_widget.view.markup import Element

ReplacedValues: TypeAlias = Mapping[Hashable, tuple[Any, Any]]  # the original and the new value


@dataclass(frozen=True)
class Display:
    """How an anchor is to be shown."""

    changed: ReplacedValues = field(default_factory=dict)  # the values that the user changed
    position: int | None = None  # of the input, if it is one of several
    most_examples: int | None = None  # that hold, and that flip
    for_report: bool = False  # if so, there are no editors and no advice about arguments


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
    has_others: bool  # whether there are rarer labels, which must be typed


class FeatureView(TypedDict):
    """One line of the editor."""

    id: int
    name: str
    value: str
    offered: bool  # whether a rule may use it
    entry: NotRequired[str]  # the value as it would be typed, if it can be changed
    options: NotRequired[list[str]]
    condition: NotRequired[str]  # if the feature is in the rule
    editor: NotRequired[BoundsEditor | LabelsEditor]


class ThresholdView(TypedDict):
    """The fields of a `View` that can differ between two thresholds that give the same rule."""

    threshold: float
    status: Status
    headline: Element
    precision: Element
    details: Element
    notes: int  # the number of warnings in `details`
    opens: list[str]  # the parts that this anchor opens, such as the marks on its rule's features


class View(ThresholdView):
    """Everything that a display shows of one anchor."""

    noun: str
    label: str  # the index label, if there is one
    subject: str  # such as "Row 17"
    what_if: str
    header: Element
    coverage: Element
    coverage_share: float
    examples: Element
    has_examples: bool
    steps: Element
    sentence: str
    query: str | None
    features: list[FeatureView]  # those of the rule come first
    cutoffs: list[str]  # as they would be typed, if they can be moved


class Position(ThresholdView):
    """One position of the slider. Its fields replace those in the view of its rule."""

    rule: int  # the number of that rule, as `PathPart` counts them


class PathPart(TypedDict):
    """Some of the slider's positions, and those of their rules that no earlier part had."""

    first: int  # the number of the first of `rules`; earlier parts have those before it
    rules: list[View]
    positions: list[Position]
