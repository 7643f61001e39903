"""The conditions that rules are made of, and how they are printed.

`Range`, `OneOf`, `NoneOf` and `Missing` are conditions on a column of a table. `Word` and `Patch`
are conditions on a part of a text or an image. Names and values are printed so that the parser
either reads them back exactly or refuses them.
"""

import datetime as dt
import operator
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import format_cell, format_value, join_words
from anchors_widget._utils.types import Array, Bools, OptionalKey
from anchors_widget._utils.values import (
    as_datetimes,
    as_decimal,
    count_word,
    is_missing,
    plain,
    word_starts,
)
from anchors_widget.rules.source import Source

# Text that matches one of these patterns would be misread by the parser, so it needs quotes.
_SIGN = re.compile(r"""[<>=≤≥≠&|,#"`“”()\[\]{}\\']""")
_HARMLESS = re.compile(r"(?<=\w) ?\([\w %/$.-]+\)|(?<=[a-z])'(?=[a-z])")  # "Fee (USD)", "Men's"
_KEYWORD = re.compile(r"((?<![\w-])|\d\w*)(and|or|not|is|in|isin|AND|OR)\b|^__column_")
_CONSTANT = re.compile(
    r"|missing|None|True|False|(?i:[-+ ]*(0[xob]\w+|[\d_.]+(e[-+]?[\d_]+)?)|.*[\d.]j)"
)

# A function that formats one value for display.
Show: TypeAlias = Callable[[Any], str]
Span: TypeAlias = Literal["from", "up_to", "between"]


@dataclass(frozen=True)
class Predicate(ABC):
    """One condition of a rule."""

    feature: Hashable

    @abstractmethod
    def matches(self, rows: Any) -> Bools:
        """Return, for each row, whether it meets the condition."""

    def phrase(self, show: Show | None = None) -> str:
        """Describe the condition without the feature's name, such as "≤ 640" for a column."""
        return "is kept"

    def sentence(self, name: str | None = None) -> str:
        return f"{printed_name(self.feature) if name is None else name} {self.phrase()}"

    def __str__(self) -> str:
        return self.sentence()


@dataclass(frozen=True)
class ColumnPredicate(Predicate):
    """A condition on a column. A missing cell meets it only if `or_missing` is set."""

    _: KW_ONLY
    or_missing: bool = False
    source: Source = field(default=Source(), compare=False, repr=False)

    def matches(self, rows: Any) -> Bools:
        column = self.source.read(rows, self.feature)
        present = column.notna().to_numpy(bool)
        if column.dtype.kind == "f":  # Arrow floats keep NaN apart from null
            present = present & ~np.isnan(column.to_numpy(float, na_value=np.nan))
        meets = np.full(len(column), self.or_missing)
        if present.any():
            meets[present] = np.asarray(self._test(column[present]), dtype=bool)
        return meets

    def phrase(self, show: Show | None = None) -> str:
        text = self._phrase(show or self._show)
        return f"{text} (or is missing)" if self.or_missing else text

    def _show(self, value: Any) -> str:
        return printed_cell(self.feature, value, self.source.is_code)

    @abstractmethod
    def _test(self, present: "pd.Series[Any]") -> Any:
        """Return which of some non-missing cells meet the condition."""

    @abstractmethod
    def _phrase(self, show: Show) -> str: ...


@dataclass(frozen=True)
class Range(ColumnPredicate):
    """The condition that a number, date or duration lies within bounds.

    Parameters
    ----------
    feature : hashable
        The name of the column.
    low, high : number, date or duration, optional
        The bounds. At least one is required.
    low_closed : bool, default=False
        Whether a value equal to `low` meets the condition.
    high_closed : bool, default=True
        Whether a value equal to `high` meets the condition.
    or_missing : bool, default=False
        Whether a missing cell meets the condition.

    Examples
    --------
    >>> condition = Range("age", 30, 40, low_closed=True)
    >>> print(condition)
    age ≥ 30 and ≤ 40
    >>> condition.matches({"age": [30, 41]}).tolist()
    [True, False]
    """

    low: Any = None
    high: Any = None
    _: KW_ONLY
    low_closed: bool = False
    high_closed: bool = True

    def __post_init__(self) -> None:
        low, high = plain(self.low), plain(self.high)
        given = [bound for bound in (low, high) if bound is not None]
        if not given or any(map(is_missing, given)):
            raise ValueError(
                f"A Range on {self.feature!r} needs a low or a high bound that is not NaN; "
                f"got low={low!r}, high={high!r}."
            )
        # Normalize the closedness of an absent bound, so that equal ranges compare equal.
        low_closed = bool(self.low_closed and low is not None)
        high_closed = bool(self.high_closed or high is None)
        vars(self).update(low=low, high=high, low_closed=low_closed, high_closed=high_closed)

    def comparisons(self) -> list[tuple[Literal["gt", "ge", "lt", "le"], Any]]:
        """Return each bound, with the name of the operator that compares a value to it."""
        low: Literal["gt", "ge"] = "ge" if self.low_closed else "gt"
        high: Literal["lt", "le"] = "le" if self.high_closed else "lt"
        return [pair for pair in ((low, self.low), (high, self.high)) if pair[1] is not None]

    def _test(self, present: "pd.Series[Any]") -> Any:
        if present.dtype == object and isinstance(present.iloc[0], dt.date):
            try:
                present = pd.to_datetime(present)
            except pd.errors.OutOfBoundsDatetime:
                present = as_datetimes(present)
        try:
            return in_range(self, *_alike(present))
        except TypeError:
            raise TypeError(
                f"The condition “{self}” does not suit {self.feature!r}, which holds values such "
                f"as {plain(present.iloc[0])!r}."
            ) from None

    def _phrase(self, show: Show) -> str:
        if self.low == self.high and self.low_closed and self.high_closed:
            return f"= {show(self.low)}"
        signs = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
        if isinstance(self.comparisons()[0][1], dt.date):
            signs = {"gt": "after", "ge": "from", "lt": "before", "le": "up to"}
        text = " and ".join(
            f"{signs[name]} {_quoted(bound) if isinstance(bound, str) else show(bound)}"
            for name, bound in self.comparisons()
        )
        return f"is {text}" if text[0].isalpha() else text


@dataclass(frozen=True)
class _Listed(ColumnPredicate):
    """The common base of `OneOf` and `NoneOf`, which tests whether a value is listed."""

    values: Sequence[Any]  # `__post_init__` converts this to a tuple.

    def __post_init__(self) -> None:
        given: Any = self.values
        listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        values = tuple(plain(value) for value in listed)
        if not values or any(is_missing(value) for value in values):
            raise ValueError(
                f"The values for {self.feature!r} must be one or more labels, none of them "
                f"missing (use or_missing=True or Missing for that); got {given!r}."
            )
        object.__setattr__(self, "values", values)

    def _test(self, present: "pd.Series[Any]") -> Any:
        if present.dtype.kind in "mM":  # `==` parses text as a date, but `isin` does not.
            return np.any([present == value for value in self.values], axis=0)
        if present.dtype in (np.float32, np.float16):
            numbers = [value for value in self.values if isinstance(value, int | float | Decimal)]
            return np.isin(present.to_numpy(), np.array(numbers, present.to_numpy().dtype))
        present, convert = _alike(present.astype(object))
        return present.isin([convert(value) for value in self.values])


@dataclass(frozen=True)
class OneOf(_Listed):
    """The condition that a value is one of some labels.

    Parameters
    ----------
    feature : hashable
        The name of the column.
    values : label or iterable of labels
        The labels that meet the condition. None of them may be a missing value.
    or_missing : bool, default=False
        Whether a missing cell meets the condition.
    span : {"from", "up_to", "between"}, optional
        Marks `values` as consecutive levels of an ordered category, which print as a range.

    Examples
    --------
    >>> print(OneOf("housing", ["rent", "other"]))
    housing is rent or other
    """

    _: KW_ONLY
    span: Span | None = field(default=None, compare=False, repr=False)

    def _phrase(self, show: Show) -> str:
        labels = [show(value) for value in self.values]
        if self.span is None or len(labels) <= 2:
            return f"is {join_words(labels, 'or')}"
        # Name both ends, because a reader may not know the order of the labels.
        return f"is {labels[0]} to {labels[-1]}"


@dataclass(frozen=True)
class NoneOf(_Listed):
    """The condition that a value is none of some labels.

    Parameters
    ----------
    feature : hashable
        The name of the column.
    values : label or iterable of labels
        The labels that fail the condition. None of them may be a missing value.
    or_missing : bool, default=False
        Whether a missing cell meets the condition.

    Examples
    --------
    >>> print(NoneOf("purpose", ["car"], or_missing=True))
    purpose is not car (or is missing)
    """

    def _test(self, present: "pd.Series[Any]") -> Any:
        return ~super()._test(present)

    def phrase(self, show: Show | None = None) -> str:
        if not (self.source.dummies and self.or_missing):
            return super().phrase(show)
        # In a one-hot set, a row with no flag has the dropped label, so we do not call it missing.
        labels = join_words(list(map(show or self._show, self.values)), "or")
        return f"≠ {labels}" if len(self.values) == 1 else f"is other than {labels}"

    def _phrase(self, show: Show) -> str:
        return f"is not {join_words([show(value) for value in self.values], 'or')}"


@dataclass(frozen=True)
class Missing(ColumnPredicate):
    """The condition that a cell is missing, or that it is not.

    Parameters
    ----------
    feature : hashable
        The name of the column.
    negated : bool, default=False
        If True, the condition is that the cell is not missing.

    Examples
    --------
    >>> print(Missing("income"))
    income is missing
    >>> Missing("income", negated=True).matches({"income": [100, None]}).tolist()
    [True, False]
    """

    negated: bool = False
    or_missing: bool = field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "or_missing", not self.negated)

    def phrase(self, show: Show | None = None) -> str:
        return self._phrase(str)

    def _test(self, present: "pd.Series[Any]") -> Any:
        return np.full(len(present), self.negated)

    def _phrase(self, show: Show) -> str:
        return "is not missing" if self.negated else "is missing"


def in_range(bounds: Range, values: Any, convert: Callable[[Any], Any] = plain) -> Any:
    """Return which of an array of values lie in a range, after converting its bounds."""
    passed = [getattr(operator, op)(values, convert(bound)) for op, bound in bounds.comparisons()]
    return passed[0] & passed[-1]


def meaning(predicate: Predicate) -> Hashable:
    """Return a key that is equal for conditions that print alike and select the same rows."""
    if isinstance(predicate, Range):
        low, high = as_decimal(predicate.low), as_decimal(predicate.high)
        closed = predicate.low_closed, predicate.high_closed
        if low == high and all(closed):
            return OneOf, predicate.feature, predicate.or_missing, low
        return Range, predicate.feature, predicate.or_missing, low, high, closed
    if isinstance(predicate, _Listed):
        values = map(as_decimal, predicate.values)
        return type(predicate), predicate.feature, predicate.or_missing, *values
    return predicate


def _alike(cells: "pd.Series[Any]") -> tuple["pd.Series[Any]", Callable[[Any], Any]]:
    """Return the cells, and a function that converts a number to their type.

    Floats and decimals must not be mixed, because `Decimal("1.2")` is greater than the float 1.2.
    """
    content = pd.api.types.infer_dtype(cells)
    if content == "decimal":
        return cells.astype(object), as_decimal
    are_floats = content == "floating"
    return cells, lambda value: float(value) if are_floats and isinstance(value, Decimal) else value


@dataclass(frozen=True)
class Word(Predicate):
    """The condition that one word of the explained text is kept.

    `feature` is the word itself, or "good #2" for its second occurrence. Another text meets the
    condition if it contains the word at least `times` times. `times` is above 1 only if the rule
    keeps several occurrences of the word.
    """

    word: str
    times: int = 1
    whole: bool = True  # False for a token that a tokenizer cut out of a longer word
    any_case: OptionalKey[bool] = field(default=False, compare=False)  # if the model ignores case
    # The word's index in the text, and the separator before it if it can continue a phrase.
    position: OptionalKey[int | None] = field(default=None, compare=False, repr=False)
    joint: OptionalKey[str | None] = field(default=None, compare=False, repr=False)

    def matches(self, rows: Any) -> Bools:
        texts = [rows] if isinstance(rows, str) else rows
        count = partial(count_word, enough=self.times) if self.whole else str.count
        fold = _lower if self.any_case else lambda text: text
        word = fold(self.word)
        return np.array([count(fold(text), word) >= self.times for text in texts], dtype=bool)

    def places_in(self, text: str) -> list[tuple[int, int]]:
        """Return the spans of the first `times` occurrences of the word in a text."""
        word = self.word
        if self.any_case and len(text.lower()) == len(text):
            text, word = text.lower(), word.lower()
        inside_words = (found.start() for found in re.finditer(re.escape(word), text))
        starts = word_starts(text, word) if self.whole else inside_words
        return [(start, start + len(word)) for start in islice(starts, self.times)]

    def sentence(self, name: str | None = None) -> str:
        appearance = re.sub(r" #(\d+)", r" (#\1)", str(self.feature).removeprefix(self.word))
        return f"“{self.word}”{appearance}"


@dataclass(frozen=True)
class Patch(Predicate):
    """The condition that one patch of the explained image is kept. `feature` is its number."""

    mask: Array = field(compare=False, repr=False)
    pixels: Array = field(compare=False, repr=False)

    def matches(self, rows: Any) -> Bools:
        images = np.asarray(rows)
        images = images[None] if images.ndim == self.pixels.ndim + 1 else images
        is_same = images[:, self.mask] == self.pixels
        return np.asarray(is_same.all(axis=tuple(range(1, is_same.ndim))))

    def sentence(self, name: str | None = None) -> str:
        return name or f"patch {self.feature}"


def phrases(predicates: Iterable[Predicate]) -> list[str]:
    """Describe each condition. Words are put in reading order, and adjacent ones form a phrase."""
    listed = list(predicates)
    words = {p.position: p for p in listed if isinstance(p, Word) and p.position is not None}
    if len(words) < len(listed):
        return list(map(str, listed))
    runs: list[list[Word]] = []
    for position, word in sorted(words.items()):
        if position - 1 not in words or word.joint is None:
            runs.append([])
        runs[-1].append(word)
    alike: dict[str, list[list[Word]]] = {}
    for first, *rest in runs:
        text = first.word + "".join(f"{word.joint}{word.word}" for word in rest)
        alike.setdefault(text, []).append([first, *rest])
    return [
        f"“{text}” ×{1 + len(others)}" if others else f"“{text}”" if run[1:] else str(run[0])
        for text, (run, *others) in alike.items()
    ]


def _lower(text: Any) -> Any:
    return text.lower() if isinstance(text, str) else text


def printed_name(name: Hashable) -> str:
    if not isinstance(name, str):
        return str(name) if isinstance(name, int | float | tuple) else _printed_object(str(name))
    return name if _is_bare(name) else f"`{name.replace('`', '``')}`"


def printed_cell(feature: Hashable, value: Any, is_code: bool) -> str:
    if type(value) in (int, float):
        return format_cell(feature, value, is_code)
    if isinstance(value, str):
        return value if _is_bare(value) else _quoted(value)
    text = format_value(value)
    if isinstance(value, Decimal):
        is_exact = value.is_finite() and ("." not in text or as_decimal(float(value)) == value)
        return text if is_exact else f"⟨{text}⟩"
    is_half_open = isinstance(value, pd.Interval) and value.closed in ("left", "right")
    if is_half_open or isinstance(value, int | float | dt.date | dt.timedelta):
        return text
    return _printed_object(text)


def _quoted(text: str) -> str:
    return "“" + re.sub(r"[\\“”]", r"\\\g<0>", text) + "”"


def _is_bare(text: str) -> bool:
    """Return whether text can be printed without quotes and never be misread by the parser."""
    return (
        text.isprintable()
        and text == text.strip()
        and not _SIGN.search(_HARMLESS.sub("", text))
        and not _KEYWORD.search(text)
        and not _CONSTANT.fullmatch(text)
        # Python normalizes identifiers: the micro sign, for example, becomes the Greek mu.
        and not (text.isidentifier() and unicodedata.normalize("NFKC", text) != text)
    )


def _printed_object(text: str) -> str:
    """Print a value with no text form, such as a tuple, in brackets that the parser refuses."""
    return text if _is_bare(text) and not text.isidentifier() else f"⟨{text}⟩"
