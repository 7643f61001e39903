"""The JSON description that every display draws. `make bundle` turns it into TypeScript.

All wording and rounding is done in Python, so a field is either a finished text or a number that
sizes a bar. `View` describes an anchor, `FindingsView` a row's reasons and counterfactuals, and
`SummaryView` a summary.
"""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from anchors_widget.results.evidence import Status


class StepView(TypedDict):
    """The precision and coverage of a rule's first few conditions."""

    precision: float | None
    precision_text: str
    coverage_text: str
    detail: str


class Bar(TypedDict):
    size: float  # the height of a histogram's bar, or the width of a label's
    inside: float  # the share of it that meets the condition
    label: str


class Plot(TypedDict):
    """A feature's distribution in the data, showing which part meets the condition."""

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
    has_others: bool  # whether there are rarer labels, which must be typed


class ConditionView(TypedDict):
    sentence: str
    phrase: str
    step: StepView
    plot: Plot | None
    editor: BoundsEditor | LabelsEditor | None


class FeatureView(TypedDict):
    """One line of the table of features. It has a `condition` if the feature is in the rule."""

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
    """One example that meets the rule, and the model's prediction for it."""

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
    """The examples under a rule: those that flip the prediction, and those that keep it."""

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
    """The border of one patch, as an SVG path."""

    feature: int
    name: str
    path: str


class ImageView(TypedDict):
    kind: Literal["image"]
    picture: str  # a data URL, with the rule's patches outlined and numbered
    size: tuple[int, int]  # in the units of the contours
    shown_size: tuple[int, int]  # in the page's pixels
    sample_size: tuple[int, int]
    contours: list[Contour]
    legend: str
    places: str  # where the numbered patches lie, for documents with no picture
    offered_fill: NotRequired[str]  # such as "fill=0"


InstanceView: TypeAlias = TableView | TextView | ImageView


class Verdict(TypedDict):
    """A judgement, as a bold title and a sentence or two."""

    tone: Literal["good", "narrow", "plain", "bad"]
    title: str
    text: str


class Gauge(TypedDict):
    """A share, such as the precision, drawn as a bar with a caption."""

    name: str
    value: float | None
    text: str
    interval: tuple[float, float] | None
    interval_text: str
    caption: str
    help: str


class ScoreView(TypedDict):
    """The model's numeric output for the input, and its cut-offs."""

    text: str
    spread: str  # a sentence on the range of the outputs under the rule
    is_amount: bool  # whether the output is a quantity, as opposed to a probability
    cutoffs: list[str]  # as they would be typed
    nearer: tuple[str, str] | None  # a cut-off near the row's own prediction, typed and shown


class Influence(TypedDict):
    """What one feature, or one group of them, does to the prediction."""

    features: list[str]
    group: str
    contribution: float | None  # scaled to -1 to 1, positive toward the prediction; None if unclear
    contribution_text: str
    is_main: bool  # a main reason, the strongest one against, or able to flip the prediction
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


class ThresholdView(TypedDict):
    """The fields of a `View` that can differ between two thresholds that give the same rule."""

    threshold: float
    threshold_text: str
    status: Status
    verdict: Verdict
    no_short_rule: str  # a sentence that points to the reasons, if the rule is long or uncertified
    suggests_realistic: bool  # whether the live view has a button for the realistic sampler
    precision: Gauge
    warnings: list[str]
    facts: list[tuple[str, str]]


class View(ThresholdView):
    """Everything that a display shows of one anchor."""

    noun: str
    label: str
    changed: list[int]
    what_if: str
    outcome: str
    score: ScoreView | None
    accuracy: Verdict | None
    conditions: list[str]  # neighbouring words of a text count as one condition
    conditions_shown: int  # the rest are folded
    sentence: str
    query: str | None
    coverage: Gauge
    base: StepView
    features: list[FeatureView]  # those of the rule first, in the order of its steps
    instance: InstanceView
    samples: list[SampleSet]


class Position(ThresholdView):
    """One position of the slider. Its fields replace those in the view of its rule."""

    rule: int  # the number of that rule, as `PathPart` counts them


class PathPart(TypedDict):
    """Some of the slider's positions, and those of their rules that no earlier part had."""

    first: int  # the number of the first of `rules`; earlier parts have those before it
    rules: list[View]
    positions: list[Position]


class PickedRule(TypedDict):
    """One line in a summary's list of rules."""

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
    """Everything that a display shows of a summary."""

    title: str
    text: str
    coverage: Gauge
    precision: Gauge
    classes: list[ClassRules]
    features: list[FeatureBars]
    features_note: str
    notes: list[str]
    facts: list[tuple[str, str]]
