"""What a result carries for its display: the explained input, its features and some samples."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar

Kind: TypeAlias = Literal["number", "integer", "date", "duration", "ordered", "category", "other"]
Input = TypeVar("Input")


@dataclass(frozen=True)
class Example(Generic[Input]):
    """One input that meets the rule, and what the model said of it."""

    input: Input
    prediction: str
    unseen: str | None = None  # a combination in it that the data never shows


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


@dataclass(frozen=True)
class Feature:
    """Something that a condition can be about."""

    name: Hashable
    value: Any
    kind: Kind
    offered: bool = True
    distribution: Distribution | None = None
    positions: tuple[int, ...] = ()  # the parts of the input that hold it


@dataclass(frozen=True)
class ColumnType:
    """Enough to rebuild a column's pandas dtype."""

    name: Hashable
    dtype: str
    categories: tuple[Any, ...] | None = None
    ordered: bool = False


@dataclass(frozen=True)
class TableScene:
    columns: tuple[ColumnType, ...]
    row: tuple[Any, ...]
    label: Any  # the row's index label, if it came with one
    features: tuple[Feature, ...]  # most influential first
    perturbed: Examples[tuple[Any, ...]]
    real: Examples[tuple[Any, ...]]


Scene: TypeAlias = TableScene
