"""Inferring each column's kind from its cells and the user's options.

`infer_column` decides whether a column is categorical, ordered, or kept out of rules. It also
returns a warning if the decision might surprise the user.
"""

import os.path
import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Ints, Series
from anchors_widget._utils.validation import brief, check_flag, check_list
from anchors_widget._utils.values import folded, plain
from anchors_widget.results.evidence import Notice, advising
from anchors_widget.rules.source import (
    TEXT_DATE,
    TEXT_NUMBERS,
    Source,
    Spelling,
    comparable_dtype,
    respell,
)
from anchors_widget.tabular.data.categorical import CategoricalColumn
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import OrderedColumn

_SAMPLE_ROWS = 4000  # A column's kind is inferred from this many rows.
_FEW_PRESENT = 50
# Text with at most this many distinct values is treated as labels, even if it spells numbers.
_FEW_LABELS = 10
_FEW_UNITS = 4
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_TEXT = ("string", "mixed", "mixed-integer")
_SEPARATORS = "_=:. -"
_SILENCE = "list it in exclude= to silence this"
_ALLOW = "list it in categorical= to allow it, or in exclude= to silence this"

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|key|no|nr|number|index|ref)$|^id[\W_]|^unnamed)|[a-z](Id|ID)$"
)
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|zip|(zip|post)?(?<!of.)code))$|[a-z](Id|ID|Code)$")
_LIKE_A_DATE = re.compile(r"\s*(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{2,4})(\s|T|$)")
_DIGIT = re.compile(r"\d")
_ZERO_PADDED = re.compile(r"\s*0\d")
# A number followed by a unit, as in "88 bhp", or a unit followed by one, as in "USD 1,200".
_WITH_UNIT = re.compile(r"\s*(?:[-+]?\d[\d.,]*\s*(\D{1,12}\d?)|(\D{1,5}?)\s*\d+(?:[.,]\d+)+\s*)")


def infer_column(
    name: Hashable, position: int, values: Series, reference: Ints, categorical: bool | None
) -> tuple[Column | None, Notice | None]:
    """Return a column as a feature, and any warning about it.

    The feature is None for a column that is passed to the model but kept out of rules.
    """
    sample = values.take(reference[:_SAMPLE_ROWS]).dropna()
    if len(sample) < _FEW_PRESENT and len(values) > _SAMPLE_ROWS:
        sample = values.dropna().head(_SAMPLE_ROWS)
    try:
        distinct = sample.drop_duplicates()
        if distinct.dtype.kind not in "iufbmM":
            hash(tuple(distinct))
    except (TypeError, NotImplementedError):
        return None, _kept_out(name, "holds lists or other compound values", _SILENCE)
    is_code = _are_codes(name, distinct, bool(categorical))
    source = Source(position, compared_as=comparable_dtype(values.dtype), is_code=is_code)
    if categorical or not len(sample):
        return CategoricalColumn(name, values, source, reference), None
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        return OrderedColumn(name, values, source, reference), None

    forced = categorical is False
    spelling = _spelling(distinct, forced)
    if not (spelling or forced or values.dtype.kind in "iufmM"):
        if _is_id_or_prose(values.take(reference).dropna(), distinct, len(sample)):
            if all(_LIKE_A_DATE.match(str(value)) for value in distinct.head(20)):
                reason = "holds dates whose order or time zone would be a guess"
                return None, _kept_out(name, reason, "convert it with pd.to_datetime to allow it")
            kept_out = _kept_out(name, "looks like an ID or free text")
            return None, _with_units(name, distinct) or kept_out
        column = CategoricalColumn(name, values, source, reference)
        return column, _with_units(name, distinct) or _similar_labels(column)

    typed = respell(distinct, spelling).dropna()
    if typed.dtype.kind not in "iufbmM":
        raise ValueError(
            f"categorical says that {name!r} is ordered, but it holds labels such as "
            f"{distinct.iloc[0]!r}. Make it an ordered category instead."
        )
    if not forced and typed.dtype.kind in "iuf":
        is_unique = len(distinct) == len(sample) >= _FEW_PRESENT
        if is_unique and _ID_NAME.search(str(name)) and (typed.astype(float) % 1 == 0).all():
            return None, _kept_out(name, "looks like an ID")
        if not spelling and len(typed) <= 2 and values.dropna().isin([0, 1]).all():
            return CategoricalColumn(name, values, source, reference), None  # This is a 0/1 flag.
    source = Source(position, spelling) if spelling else source
    notice = _spelling_notice(name, spelling, sample)
    return OrderedColumn(name, respell(values, spelling), source, reference), notice


def _are_codes(name: Hashable, distinct: Series, are_labels: bool) -> bool:
    """Return whether a column holds large whole numbers that are labels, codes or years."""
    numbers = np.asarray(distinct)
    if numbers.dtype.kind not in "iuf" or (numbers != numbers.round()).any():
        return False
    are_labels |= isinstance(distinct.dtype, pd.CategoricalDtype) and not distinct.dtype.ordered
    are_years = ((numbers >= 1900) & (numbers <= 2100)).all()
    is_named = _CODE_NAME.search(str(name))
    return bool((are_labels or are_years or is_named) and numbers.max(initial=0) >= 1000)


def _spelling(distinct: Series, forced: bool) -> Spelling | None:
    """Detect numbers or dates that are stored as text or as Python objects."""
    is_arrow_date = str(distinct.dtype).startswith(("date3", "date6"))
    if distinct.dtype.kind in "iufbmM" and not is_arrow_date:
        return None
    content = pd.api.types.infer_dtype(distinct.astype(object))
    is_category = isinstance(distinct.dtype, pd.CategoricalDtype)
    if content in _NUMERIC and (forced or not is_category):
        return "objects"
    if content in ("date", "datetime") and not is_category:
        return None if any(getattr(value, "tzinfo", None) for value in distinct) else "dates"
    if content == "timedelta" and not is_category:
        return "durations"
    if content not in _TEXT or (len(distinct) <= _FEW_LABELS and not forced):
        return None

    def count(test: Callable[[str], Any]) -> int:
        return sum(bool(test(str(value))) for value in distinct)

    if 2 * count(_DIGIT.search) < len(distinct):
        return None
    if len(distinct) - count(re.compile(TEXT_DATE).match) <= min(3, len(distinct) // 4):
        return "date_text"
    if not forced and count(_ZERO_PADDED.match) > len(distinct) / 50:
        return None  # These are codes, such as postal codes.
    spellings: tuple[Spelling, ...] = ("decimal_point", "decimal_comma")
    unread = {each: int(respell(distinct, each).isna().sum()) for each in spellings}
    best = min(spellings, key=unread.__getitem__)
    return best if unread[best] <= min(5, len(distinct) // 4) else None


def _spelling_notice(name: Hashable, spelling: Spelling | None, sample: Series) -> Notice | None:
    """Say how a column of text is read as numbers or dates."""
    if spelling not in ("date_text", *TEXT_NUMBERS):
        return None
    texts = sample.astype(str).to_numpy()
    is_read = respell(sample, spelling).notna().to_numpy()
    common = (text for text, count in Counter(texts[~is_read]).items() if is_common(count))
    gaps = f", and {next(map(format_value, common), 'its other text')} as missing"
    ending, advice = gaps * (not is_read.all()), "list it in categorical= to treat it as labels"
    if spelling == "date_text":
        message = f"{name} holds dates as text, so rules treat it as dates{ending}"
        return advising("dates_as_text", message, advice)
    # Illustrate with a value that has a separator, where our reading could be wrong. Replace its
    # digits, because the real value may be private.
    digits, real = cycle("123456789"), max(texts[is_read], key=lambda t: ("," in t, "." in t))
    text = _DIGIT.sub(lambda _: next(digits), real)
    reading = f"“{text}” as {respell(pd.Series([text]), spelling).iloc[0]:.15g}"
    message = f"{name} holds numbers as text, so rules would read {reading}{ending}"
    return advising("numbers_as_text", message, advice)


def _is_id_or_prose(values: Series, distinct: Series, sampled: int) -> bool:
    """Return whether a column looks like IDs or free text.

    `distinct` holds the labels in a sample of `values`, and `sampled` is the size of that sample.
    """
    if len(distinct) <= max(0.25 * sampled, 20):
        return False
    words = [len(value.split()) for value in distinct.head(200) if isinstance(value, str)]
    # Thousands of real labels also look unique in a small sample, so count them in the large one.
    return sum(words) >= 4 * max(len(words), 1) or values.nunique() > 0.9 * len(values)


def _with_units(name: Hashable, distinct: Series) -> Notice | None:
    found = [match for value in distinct if (match := _WITH_UNIT.fullmatch(str(value)))]
    units = {(match[1] or match[2]).strip().casefold() for match in found}
    if len(found) <= max(_FEW_LABELS, 0.6 * len(distinct)) or len(units) > _FEW_UNITS:
        return None
    return advising(
        "numbers_with_units",
        f"{name} seems to hold numbers with a unit as text, so rules cannot put them in order",
        "convert it to numbers, or list it in categorical= if these are labels",
    )


def _kept_out(name: Hashable, reason: str, remedy: str = _ALLOW) -> Notice:
    message = f"{name} {reason}, so it is passed to the model but kept out of rules"
    return advising("column_kept_out", message, remedy)


def _similar_labels(column: CategoricalColumn) -> Notice | None:
    seen: dict[str, str] = {}
    for level in column.levels[:_SAMPLE_ROWS]:
        if isinstance(level, str) and (first := seen.setdefault(folded(level), level)) != level:
            quoted = [f"“{label}”" for label in (first, level) if column.may_show(label)]
            pair = " and ".join([*quoted, "a rare spelling of it"][:2])
            return advising(
                "similar_labels",
                f"{column.name} has labels that differ only in case or spaces"
                + f", such as {pair}" * bool(quoted)
                + ", and rules keep them apart as the model does",
                "clean them if they are one",
            )
    return None


class ColumnOptions:
    """The validated `categorical`, `exclude` and `groups` options, with columns as positions."""

    def __init__(
        self, names: Sequence[Hashable], categorical: Any, exclude: Any, groups: Any
    ) -> None:
        self._names, self._by_name = names, {name: at for at, name in enumerate(names)}
        self.groups: dict[Hashable, list[int]] = {}
        self._read_groups(groups)
        if not isinstance(categorical, Mapping):
            categorical = {names[at]: True for at in self._positions("categorical", categorical)}
        self.categorical = {
            self._position("categorical", name): check_flag(f"categorical[{name!r}]", flag)
            for name, flag in categorical.items()
        }
        self.excluded: set[int] = set()
        for name in [] if exclude is None else check_list("exclude", exclude, "column names"):
            group = self.groups.get(name) if isinstance(name, Hashable) else None
            self.excluded.update(group or [self._position("exclude", name)])

    def _position(self, argument: str, name: Any) -> int:
        name = plain(name)
        if isinstance(name, Hashable) and not isinstance(name, bool):
            if name in self._by_name:
                return self._by_name[name]
            if isinstance(name, int) and 0 <= name < len(self._names):
                return name
        raise ValueError(
            f"{argument} must list columns by name, {brief(list(self._names))}, or by position; "
            f"got {brief(name)}."
        )

    def _positions(self, argument: str, names: Any) -> list[int]:
        listed = [] if names is None else check_list(argument, names, "column names")
        return [self._position(argument, name) for name in listed]

    def add_group(self, positions: list[int]) -> None:
        """Add a group, named by its columns' common prefix or else by their joined names."""
        names = [str(self._names[position]) for position in positions]
        stem = common_stem(names).rstrip(_SEPARATORS)
        is_free = stem and stem not in self.groups and stem not in self._by_name
        self.groups[stem if is_free else "/".join(names)] = positions

    def _read_groups(self, groups: Any) -> None:
        if isinstance(groups, Mapping):
            for name, members in groups.items():
                self.groups[name] = self._positions(f"groups[{name!r}]", members)
        elif groups is not None:
            for members in check_list("groups", groups, "lists of column names"):
                self.add_group(self._positions("each of groups", members))
        listed = Counter(position for group in self.groups.values() for position in group)
        if repeated := [self._names[position] for position, times in listed.items() if times > 1]:
            raise ValueError(f"groups must not overlap; {repeated[0]!r} is listed more than once.")
        self.groups = {name: group for name, group in self.groups.items() if group}


def common_stem(names: list[str]) -> str:
    """Return the common prefix of some names up to its last separator, such as "colour_"."""
    shared = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return shared[: max(shared.rfind(mark) for mark in _SEPARATORS) + 1]
