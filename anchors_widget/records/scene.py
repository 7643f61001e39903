"""What a result carries for its display: the explained input, its features and some samples."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

from anchors_widget._utils.types import Array
from anchors_widget._utils.values import is_missing
from anchors_widget.rules.count import Count

Kind: TypeAlias = Literal["number", "integer", "date", "duration", "ordered", "category", "other"]
Input = TypeVar("Input")


@dataclass(frozen=True)
class Example(Generic[Input]):
    """One input that meets the rule, and what the model said of it."""

    input: Input
    prediction: str
    unseen: str | None = None  # a combination in it that the data never shows
    # Of a long text, the positions of the changed words that mattered most. For a flip, the model
    # was asked about the text with these changes alone, and flipped.
    telling: tuple[int, ...] = ()
    score: float | None = None  # of a row, the number that its prediction was cut from


@dataclass(frozen=True)
class Examples(Generic[Input]):
    flips: tuple[Example[Input], ...] = ()  # nearest first
    holds: tuple[Example[Input], ...] = ()  # most different first
    flips_share: str | None = None  # what the flips have in common


@dataclass(frozen=True)
class Distribution:
    """A feature in the data. Its bars run between two `ends`, or else have `labels`."""

    counts: tuple[int, ...]
    inside: tuple[int, ...]  # of each count, those that meet the rule's condition
    ends: tuple[Any, ...] = ()
    labels: tuple[Any, ...] = ()  # one count may follow the last label, for all the rest
    missing: int = 0
    position: float | None = None  # of the explained value, in bars from the left

    @property
    def shares(self) -> tuple[float, ...]:
        """Under a condition, the shares of the data that are inside it and that are missing."""
        total = sum(self.counts) + self.missing or 1
        return (sum(self.inside) / total, self.missing / total) if self.inside else ()


@dataclass(frozen=True)
class Feature:
    """Something that a condition can be about."""

    name: Hashable
    value: Any
    kind: Kind
    offered: bool = True
    distribution: Distribution | None = None
    positions: tuple[int, ...] = ()  # the parts of the input that hold it
    dummy_labels: tuple[Any, ...] = ()  # for a one-hot set, what each of those stands for
    shares: tuple[float, ...] = ()  # those of the distribution, kept where it is withheld


@dataclass(frozen=True)
class ColumnType:
    """Enough to rebuild a column's pandas dtype."""

    name: Hashable
    dtype: str
    categories: tuple[Any, ...] | None = None
    ordered: bool = False
    # The data's own dtype, if it only adds labels that no row has. Those may be other people's, as
    # after a split, so it is not stored.
    original: Any = field(default=None, repr=False, metadata={"is_stored": False})


@dataclass(frozen=True)
class FillOffer:
    """A colour that changed the model's answer for an image, where the fill in use hardly did."""

    fill: float | tuple[float, ...]  # as `ImageExplainer` takes it
    name: str  # such as "the background colour"
    holds: Count  # samples under no rule, with this fill, that keep the prediction

    @property
    def argument(self) -> str:
        return f"fill={self.fill}"


@dataclass(frozen=True, kw_only=True)
class BaseScene(Generic[Input]):
    noun: ClassVar[str]

    features: tuple[Feature, ...]  # in the order that they are best shown in
    perturbed: Examples[Input]  # the made-up examples, under every sampler
    real: Examples[Input] = field(default=Examples())  # only releases up to 0.2.0 stored any
    withheld: bool = False  # the examples and distributions were taken out
    # False in a result of a release up to 0.2.0, which may hold any value of another input.
    is_shareable: bool = False


@dataclass(frozen=True, kw_only=True)
class TableScene(BaseScene[tuple[Any, ...]]):
    noun = "row"

    columns: tuple[ColumnType, ...]
    row: tuple[Any, ...]
    label: Any  # the row's index label, if it came with one


@dataclass(frozen=True, kw_only=True)
class TextScene(BaseScene[tuple[str, ...]]):
    """Texts are held in pieces, with the words at the odd places and what parts them between."""

    noun = "text"
    most_shown_whole: ClassVar[int] = 60  # words; a longer text is shown in excerpts

    pieces: tuple[str, ...]
    label: Any = None  # the text's index label, if it came with one


@dataclass(frozen=True, kw_only=True)
class ImageScene(BaseScene[Array]):
    noun = "image"

    image: Array
    segments: Array
    fill_offer: FillOffer | None = None


Scene: TypeAlias = TableScene | TextScene | ImageScene


def without_others(scene: Scene) -> Scene:
    """A scene with no value in it that came from the data."""
    features = tuple(
        replace(each, distribution=None, shares=(each.distribution or each).shares)
        for each in scene.features
    )
    none: Any = Examples()
    bare = replace(scene, features=features, perturbed=none, real=none, withheld=True)
    if not isinstance(bare, TableScene):
        return bare
    columns = (
        kind
        if kind.categories is None
        else replace(kind, categories=() if is_missing(own) else (own,), original=None)
        for kind, own in zip(bare.columns, bare.row, strict=True)
    )
    return replace(bare, columns=tuple(columns))
