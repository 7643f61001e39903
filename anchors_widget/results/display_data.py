"""What a result carries for its display, so that it can be shown without the model or the data.

- A *scene* is an anchor's display data: the explained input, its features' histograms, and the
  examples. There is one class for tables, one for texts and one for images.
- `Wording` holds the display names and units that the user gave.
"""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import format_cell
from anchors_widget._utils.types import Array, OptionalKey
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing, join_pieces, plain
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate, printed_cell, printed_name
from anchors_widget.rules.rule import Rule

Kind: TypeAlias = Literal["number", "integer", "date", "duration", "ordered", "category", "other"]
Input = TypeVar("Input")
Names: TypeAlias = Mapping[Any, str | Mapping[Any, str]]
Units: TypeAlias = Mapping[Any, str]
Pairs: TypeAlias = tuple[tuple[Any, str], ...]

_PLACE = re.compile(r"\{(:[^{}]*)?\}")  # where the number goes in a unit's pattern, as in "${}"
_CURRENCY = re.compile(r"[A-Z]*[$£€¥₹]\{")
# After the number 1, a regular plural loses its s ("1 year"). Any other is bracketed: "1 (inches)".
_REGULAR_PLURAL = re.compile(
    r"(?i)(?<=\} )([a-z]*[aeiou][a-z]*[dklmnrty]|month|minute|time|mile|degree|euro)s\b"
)
_OTHER_PLURAL = re.compile(r"(?<=\} )[^\W\d]{3,}s\b.*")


@dataclass(frozen=True)
class Example(Generic[Input]):
    """One input that meets the rule, and the model's prediction for it."""

    input: Input
    prediction: str
    unseen: str | None = None  # a combination of its values that never occurs in the data
    # For a long text, the positions of the changed words that mattered most. If the example is a
    # flip, these changes alone were checked to flip the prediction.
    telling: OptionalKey[tuple[int, ...]] = ()
    score: OptionalKey[float | None] = None  # for a row, the score behind its prediction


@dataclass(frozen=True)
class Examples(Generic[Input]):
    """Inputs that meet the rule, and either change the prediction (flips) or keep it (holds)."""

    flips: tuple[Example[Input], ...] = ()  # nearest first
    holds: tuple[Example[Input], ...] = ()  # most different first
    flips_share: str | None = None  # what the flips have in common
    flips_patch: OptionalKey[int | None] = None  # the patch that this names, if any


@dataclass(frozen=True)
class Distribution:
    """A feature's histogram. Its bars either span the range between two `ends` or have `labels`."""

    counts: tuple[int, ...]
    inside: tuple[int, ...]  # for each bar, the rows that meet the rule's condition
    ends: tuple[Any, ...] = ()
    labels: tuple[Any, ...] = ()  # one extra bar may follow, for all the other labels
    missing: int = 0
    position: float | None = None  # where the explained value lies, in bars from the left

    @property
    def shares(self) -> tuple[float, ...]:
        """The shares of rows that meet the condition, if there is one, and that are missing."""
        total = sum(self.counts) + self.missing or 1
        return (sum(self.inside) / total, self.missing / total) if self.inside else ()


@dataclass(frozen=True)
class Feature:
    """Something that a condition can be about: a column, a set of columns, a word or a patch."""

    name: Hashable
    value: Any
    kind: Kind
    offered: bool = True  # whether the search may put a condition on it
    distribution: Distribution | None = None
    positions: tuple[int, ...] = ()  # the columns, words or patches that hold it
    dummy_labels: tuple[Any, ...] = ()  # for a one-hot set, the label of each column
    shares: OptionalKey[tuple[float, ...]] = ()  # `distribution.shares`, once that is removed


@dataclass(frozen=True)
class ColumnType:
    """Enough to rebuild a column's pandas dtype."""

    name: Hashable
    dtype: str
    categories: tuple[Any, ...] | None = None
    ordered: bool = False
    # The data's own dtype, if it differs only by categories that no row has. It is not stored,
    # because after a train-test split those categories may be other people's values.
    original: Any = field(default=None, repr=False, metadata={"is_stored": False})


@dataclass(frozen=True)
class FillOffer:
    """Another fill colour to suggest, when the current one hardly ever changes the prediction."""

    fill: float | tuple[float, ...]  # as `ImageExplainer` takes it
    name: str  # such as "the background colour"
    holds: Count  # the samples that keep the prediction, with this fill and no rule

    @property
    def argument(self) -> str:
        return f"fill={self.fill}"


@dataclass(frozen=True, kw_only=True)
class BaseScene(Generic[Input]):
    """The display data that tables, texts and images have in common."""

    noun: ClassVar[str]  # what one input is called on the screen

    features: tuple[Feature, ...]  # in display order
    perturbed: Examples[Input]  # the made-up examples, whichever sampler drew them
    real: Examples[Input] = field(default=Examples())  # only releases up to 0.2.0 stored any
    withheld: bool = False  # whether the examples and histograms have been removed
    # Whether it follows `_utils.privacy`. Results of releases up to 0.2.0 may not.
    is_shareable: OptionalKey[bool] = False


@dataclass(frozen=True, kw_only=True)
class TableScene(BaseScene[tuple[Any, ...]]):
    """The display data of a row of a table."""

    noun = "row"

    columns: tuple[ColumnType, ...]
    row: tuple[Any, ...]
    label: Any  # the row's index label, if it came with one


@dataclass(frozen=True, kw_only=True)
class TextScene(BaseScene[tuple[str, ...]]):
    """The display data of a text. Its `pieces` alternate: separator, word, separator and so on."""

    noun = "text"
    most_shown_whole: ClassVar[int] = 60  # words; a longer text is shown in excerpts

    pieces: tuple[str, ...]
    label: OptionalKey[Any] = None  # the text's index label, if it came with one
    # If the rule is empty, the positions of the words that count most for the prediction.
    heaviest: OptionalKey[tuple[int, ...]] = ()


@dataclass(frozen=True, kw_only=True)
class ImageScene(BaseScene[Array]):
    """The display data of an image. `segments` has the patch number of each pixel."""

    noun = "image"

    image: Array
    segments: Array
    fill_offer: OptionalKey[FillOffer | None] = None


Scene: TypeAlias = TableScene | TextScene | ImageScene


def without_others(scene: Scene) -> Scene:
    """Return display data without any value that came from another input."""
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


def instance_of(scene: Scene) -> Any:
    """Return the explained input as a Series, a string or an array."""
    if isinstance(scene, TableScene):
        return row_as_series(scene.row, [each.name for each in scene.columns], scene.label)
    return "".join(scene.pieces) if isinstance(scene, TextScene) else scene.image.copy()


def batch_of(scene: Scene, examples: Sequence[Example[Any]]) -> Any:
    """Return examples as a DataFrame, a list of strings or an array of images."""
    inputs = [example.input for example in examples]
    if isinstance(scene, TableScene):
        columns = [_column(c, [row[at] for row in inputs]) for at, c in enumerate(scene.columns)]
        names = pd.Index([column.name for column in scene.columns])
        return pd.concat(columns, axis=1).set_axis(names, axis=1)
    if isinstance(scene, TextScene):
        return [join_pieces(pieces) for pieces in inputs]
    return np.array(inputs, dtype=scene.image.dtype).reshape(-1, *scene.image.shape)


def row_as_series(row: Sequence[Any], names: Sequence[Any], label: Any = None) -> "pd.Series[Any]":
    """Make a Series in which every value keeps its own type."""
    return pd.Series(_objects(row), pd.Index(list(names)), dtype=object, name=label)


def _objects(values: Sequence[Any]) -> Any:
    """Make a one-dimensional array, even if the values are tuples or lists."""
    return np.fromiter(values, dtype=object, count=len(values))


def _column(kind: ColumnType, values: list[Any]) -> "pd.Series[Any]":
    """Make a column with the dtype that it had in the data, or else with dtype object."""
    column = pd.Series(_objects(values), dtype=object)
    if kind.categories is not None:
        categorical = kind.original or pd.CategoricalDtype(list(kind.categories), kind.ordered)
        return column.astype(categorical)
    dtype = re.sub(r"^Sparse\[(\w+).*", r"\1", kind.dtype)  # pandas cannot read a fill value back
    try:
        return pd.Series(values, dtype=dtype) if dtype != "object" else column
    except (TypeError, ValueError, ImportError, NotImplementedError):
        return column  # a dtype that this installation lacks, such as Arrow's without pyarrow


@dataclass(frozen=True)
class Wording:
    """Display names and units for features and labels. Rules and queries keep the real names."""

    names: Pairs = ()
    labels: Pairs = ()  # keyed by (feature, label), or by a label alone for every feature
    units: Pairs = ()
    groups: tuple[tuple[Any, Any], ...] = ()  # the columns of each feature group
    codes: OptionalKey[tuple[Any, ...]] = field(default=(), compare=False)  # see `Source.is_code`
    # The protected features, and every group that has one.
    protected: OptionalKey[tuple[Hashable, ...]] = field(default=(), compare=False)

    def with_options(self, names: Any, units: Any, features: Collection[Hashable]) -> "Wording":
        """Add a user's `names` and `units`. A key that is not a feature is taken to be a label."""
        of_features, of_labels = dict(self.names), dict(self.labels)
        for key, text in _checked("names", names, (str, Mapping)).items():
            if isinstance(text, Mapping):
                own = _checked(f"names[{key!r}]", text, (str,))
                of_labels |= {(key, label): each for label, each in own.items()}
            else:
                (of_features if key in features else of_labels)[key] = text
        of_units = dict(self.units) | _checked("units", units, (str,))
        names, labels, units = (tuple(each.items()) for each in (of_features, of_labels, of_units))
        return replace(self, names=names, labels=labels, units=units)

    def protected_in_words(self, features: Iterable[Hashable]) -> str:
        """List the protected ones among some features, for a cell of a table."""
        return ", ".join(str(each) for each in dict.fromkeys(features) if each in self.protected)

    def protected_column(self, rules: Iterable[Rule | None]) -> dict[str, list[str]]:
        """The column of a table that names each rule's protected features, if any are protected."""
        cells = [self.protected_in_words(rule.features if rule else ()) for rule in rules]
        return {"protected": cells} if self.protected else {}

    def name(self, feature: Hashable) -> str:
        """Return a feature's display name."""
        return self._lookup["names"].get(feature, str(feature))

    def label(self, feature: Hashable, value: Any) -> str | None:
        """Return a label's display name, or None if it was given none."""
        if not self.labels or not isinstance(value, str | int | float):
            return None
        # Only a text label can be renamed for all features at once, as a number may be an amount.
        labels = self._lookup["labels"]
        return labels.get((feature, value), labels.get(value) if isinstance(value, str) else None)

    def value(self, feature: Hashable, value: Any) -> str:
        """Format a value for prose: like `cell`, but a boolean is "yes" or "no"."""
        if isinstance(value, tuple):  # the values of a feature group
            columns = dict(self.groups).get(feature) or repeat(feature)
            return ", ".join(map(self.value, columns, value))
        if isinstance(value, bool):
            return self.dressed(feature, value, "yes" if value else "no")
        return self.cell(feature, value)

    def cell(self, feature: Hashable, value: Any) -> str:
        """Format a value in full, with its unit. To shorten a number, call `rounded` first."""
        text = format_cell(self._titled(feature), value, feature in self.codes)
        return self.dressed(feature, value, text)

    def real_label(self, feature: Hashable, text: str) -> Any:
        """Return the label whose display name is `text`, or `text` itself if there is none."""
        keys = (key for key, shown in self.labels if shown == text)
        labels = (key[1] if isinstance(key, tuple) else key for key in keys)
        return next((each for each in labels if self.label(feature, each) == text), text)

    def phrase(self, predicate: Predicate) -> str:
        """Format a condition without its feature, such as "≤ 40 years"."""
        return predicate.phrase(partial(self._in_rule, predicate.feature))

    def condition(self, predicate: Predicate) -> str:
        """Format a whole condition, such as "Age ≤ 40 years"."""
        if self == PLAIN:
            return str(predicate)
        name = self._lookup["names"].get(predicate.feature) or printed_name(predicate.feature)
        return f"{name} {self.phrase(predicate)}"

    def _in_rule(self, feature: Hashable, value: Any) -> str:
        text = printed_cell(self._titled(feature), value, feature in self.codes)
        return self.dressed(feature, value, text)

    def _titled(self, feature: Hashable) -> str:
        """Join the real and display names, since either may show that the values are years."""
        return f"{feature} {self.name(feature)}"

    def dressed(self, feature: Hashable, value: Any, text: str) -> str:
        """Return a value's display name if it has one, and otherwise `text` with its unit."""
        if (label := self.label(feature, value)) is not None:
            return label
        unit = self._lookup["units"].get(feature)
        if not unit or is_missing(value) or isinstance(value, bool):
            return text
        if not _PLACE.search(unit):
            unit = "{}%" if unit == "%" else "{} " + unit
        if text in ("1", "-1"):
            unit = _OTHER_PLURAL.sub(r"(\g<0>)", _REGULAR_PLURAL.sub(r"\1", unit, count=1))
        if text.startswith("-") and _CURRENCY.match(unit):
            unit, text = f"-{unit}", text[1:]
        # A format in the pattern is ignored, as rounding would misstate a bound.
        return _PLACE.sub(lambda _: text, unit)

    @cached_property
    def _lookup(self) -> dict[str, dict[Hashable, str]]:
        return {"names": dict(self.names), "labels": dict(self.labels), "units": dict(self.units)}


PLAIN = Wording()  # no display names and no units


def _checked(argument: str, given: Any, kinds: tuple[type, ...]) -> dict[Any, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(v, kinds) for v in given.values()):
        raise TypeError(f"{argument} must be a dict from features to strings; got {brief(given)}.")
    return {plain(key): text for key, text in given.items()}
