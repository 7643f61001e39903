"""The description that every display draws. js/src/view.ts mirrors these types."""

from typing import Literal, NotRequired, TypeAlias, TypedDict


class Verdict(TypedDict):
    tone: Literal["good", "narrow", "plain", "bad"]
    title: str
    text: str


class Gauge(TypedDict):
    name: str
    value: float | None
    text: str
    interval: list[float] | None
    interval_text: str
    caption: str
    help: str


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
    ends: list[str]
    summary: str


class BoundsEditor(TypedDict):
    kind: Literal["bounds"]
    low: str
    high: str
    signs: list[str]


class Choice(TypedDict):
    label: str
    chosen: bool
    locked: bool


class LabelsEditor(TypedDict):
    kind: Literal["labels"]
    choices: list[Choice]


class Condition(TypedDict):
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
    condition: NotRequired[Condition]


class Piece(TypedDict):
    """A cell of a row, or a stretch of a text."""

    text: str
    mark: NotRequired[Literal["changed", "dropped", "kept"]]
    missing: NotRequired[bool]
    feature: NotRequired[int]


class Sample(TypedDict):
    pieces: list[Piece]
    picture: NotRequired[str]
    prediction: str
    unseen: NotRequired[str]


class Group(TypedDict):
    title: str
    note: str
    samples: list[Sample]


class SampleSet(TypedDict):
    name: Literal["perturbed", "real"]
    flips: Group
    holds: Group


class Heading(TypedDict):
    name: str
    in_rule: bool


class TableSubject(TypedDict):
    kind: Literal["table"]
    headings: list[Heading]
    pieces: list[Piece]
    note: str


class TextSubject(TypedDict):
    kind: Literal["text"]
    pieces: list[Piece]


class Outline(TypedDict):
    feature: int
    name: str
    path: str
    middle: list[float]  # where its name goes


class ImageSubject(TypedDict):
    kind: Literal["image"]
    picture: str
    highlighted: str  # with all but the rule's patches dimmed, for displays that cannot draw
    size: list[int]
    outlines: list[Outline]


Subject: TypeAlias = TableSubject | TextSubject | ImageSubject


class View(TypedDict):
    noun: str
    label: str
    changed: list[int]
    what_if: str
    threshold: float
    threshold_text: str
    status: str
    outcome: str
    sentence: str
    query: str | None
    verdict: Verdict
    precision: Gauge
    coverage: Gauge
    warnings: list[str]
    base: Rung
    features: list[FeatureView]  # those of the rule first, in the order of its steps
    subject: Subject
    samples: list[SampleSet]
    facts: list[list[str]]
