"""The part of the description that shows the explained input and its samples."""

from typing import Literal, NotRequired, TypeAlias, TypedDict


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
