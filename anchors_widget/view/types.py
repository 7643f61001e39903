"""The JSON description that every display draws. `make bundle` turns it into TypeScript."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from anchors_widget.results.evidence import Status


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


class Piece(TypedDict):
    """A cell of a row, or a stretch of a text."""

    text: str
    mark: NotRequired[Literal["changed", "dropped", "kept"]]
    missing: NotRequired[bool]
    feature: NotRequired[int]
    was: NotRequired[str]  # the word that it replaced
    folded: NotRequired[bool]  # out of sight until the text is opened whole


class Sample(TypedDict):
    pieces: list[Piece]
    picture: NotRequired[str]
    prediction: str
    unseen: NotRequired[str]
    note: NotRequired[str]


class SampleGroup(TypedDict):
    title: str
    note: str
    samples: list[Sample]


class SampleSet(TypedDict):
    name: Literal["perturbed", "real"]
    label: str  # "made-up" or "real"
    flips: SampleGroup
    holds: SampleGroup


class Heading(TypedDict):
    name: str
    in_rule: bool


class TableView(TypedDict):
    kind: Literal["table"]
    headings: list[Heading]
    pieces: list[Piece]
    note: str


class TextView(TypedDict):
    kind: Literal["text"]
    pieces: list[Piece]


class Contour(TypedDict):
    feature: int
    name: str
    path: str
    middle: tuple[float, float]  # where its name goes
    is_named: NotRequired[bool]  # by a sentence, though it is not in the rule


class ImageView(TypedDict):
    kind: Literal["image"]
    picture: str
    highlighted: str  # with its patches outlined and numbered, for displays that cannot draw
    size: tuple[int, int]  # in the units of the contours
    shown_size: tuple[int, int]  # in the page's pixels
    sample_size: tuple[int, int]
    contours: list[Contour]
    legend: str
    places: str  # where the numbered patches lie, for documents with no picture
    offered_fill: NotRequired[str]  # such as "fill=0"


InstanceView: TypeAlias = TableView | TextView | ImageView


class Verdict(TypedDict):
    tone: Literal["good", "narrow", "plain", "bad"]
    title: str
    text: str


class Gauge(TypedDict):
    name: str
    value: float | None
    text: str
    interval: tuple[float, float] | None
    interval_text: str
    caption: str
    help: str


class ScoreView(TypedDict):
    text: str
    spread: str  # of the predictions under the rule
    is_amount: bool  # and not a probability
    cutoffs: list[str]  # as they would be typed
    nearer: tuple[str, str] | None  # a cut-off near the row's own prediction, typed and shown


class Push(TypedDict):
    size: float  # from -1 to 1; a positive one is toward the prediction
    text: str


class Influence(TypedDict):
    """What one feature, or one group of them, does to the prediction."""

    features: list[str]
    group: str
    push: Push | None  # None unless it is clear
    is_main: bool  # a main reason, the strongest push the other way, or able to flip it alone
    flips: bool
    flip_text: str  # empty where nothing is known


class ReasonsView(TypedDict):
    score: str
    main: str
    against: str
    heading: str
    note: str


class DifferenceView(TypedDict):
    name: str
    old: str
    new: str


class ChangeView(TypedDict):
    differences: list[DifferenceView]
    outcome: str


class ChangesView(TypedDict):
    found: list[ChangeView]
    note: str


class FindingsView(TypedDict):
    """A row's reasons and counterfactuals, which are the same under every rule."""

    reasons: ReasonsView | None
    influences: list[Influence]  # the main ones first, and then by strength
    changes: ChangesView | None
    problem: str


class Standing(TypedDict):
    """All that the threshold changes in the view of one rule."""

    threshold: float
    threshold_text: str
    status: Status
    verdict: Verdict
    no_short_rule: str  # what leads in to the reasons, if the rule is long or was not reached
    precision: Gauge
    warnings: list[str]
    facts: list[tuple[str, str]]


class View(Standing):
    noun: str
    label: str
    changed: list[int]
    what_if: str
    outcome: str
    score: ScoreView | None
    accuracy: Verdict | None
    conditions: list[str]  # neighbouring words are one
    conditions_shown: int  # the rest are folded
    sentence: str
    query: str | None
    coverage: Gauge
    base: Rung
    features: list[FeatureView]  # those of the rule first, in the order of its steps
    instance: InstanceView
    samples: list[SampleSet]


class Position(TypedDict):
    """One position of the slider: its rule's number, and what differs from that rule's view."""

    rule: int
    threshold: NotRequired[float]
    threshold_text: NotRequired[str]
    status: NotRequired[Status]
    verdict: NotRequired[Verdict]
    no_short_rule: NotRequired[str]
    precision: NotRequired[Gauge]
    warnings: NotRequired[list[str]]
    facts: NotRequired[list[tuple[str, str]]]


class PathPart(TypedDict):
    first: int  # the number of the first of `rules`; earlier parts have those before it
    rules: list[View]
    positions: list[Position]


class PickedRule(TypedDict):
    position: int  # in the summary's anchors
    number: int  # as listed
    conditions: list[str]
    before: float  # the share covered by the rules listed above it
    adds: float
    adds_text: str
    total_text: str
    precision_text: str
    precision_count: str
    accuracy: NotRequired[str]
    detail: str


class ClassRules(TypedDict):
    outcome: str
    note: str
    rules: list[PickedRule]


class FeatureBars(TypedDict):
    name: str
    use: float
    use_text: str
    importance: float  # as a share of the greatest
    importance_text: str
    flips: NotRequired[float]  # the share of rows whose prediction it alone can flip
    flips_text: NotRequired[str]


class SummaryView(TypedDict):
    title: str
    text: str
    coverage: Gauge
    precision: Gauge
    classes: list[ClassRules]
    features: list[FeatureBars]
    features_note: str
    notes: list[str]
    facts: list[tuple[str, str]]
