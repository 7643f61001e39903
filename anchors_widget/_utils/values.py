"""Helpers for a user's values: cells, labels, dates, and the words of a text."""

import datetime as dt
import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

_ORDINARY = frozenset({bool, int, float, str, type(None)})

# These scripts put no space between words, so each character counts as a word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\U00020000-\U0003134f"
)


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or value is pd.NA or value is pd.NaT


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def folded(label: Any) -> str:
    """Return a label without its capitals and outer spaces."""
    return str(label).strip().casefold()


def as_decimal(value: Any) -> Any:
    """Convert a float to the decimal that it prints as, such as exactly 1.2."""
    return Decimal(repr(value)) if isinstance(value, float) else value


def plain(value: Any) -> Any:
    """Replace a numpy scalar by the Python or pandas value that means the same."""
    if type(value) in _ORDINARY:
        return value
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    if isinstance(value, np.float32 | np.float16 | np.longdouble):
        return float(str(value))  # 0.6, where .item() gives 0.6000000238418579
    return value.item() if isinstance(value, np.generic) else value


def as_datetimes(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Convert date objects or ISO text to datetimes.

    Cells that are not dates, or that are in another time zone than the first, become missing.
    """
    cells = cells.astype(object)
    moments = pd.to_datetime(cells, errors="coerce", format="ISO8601")
    unread = cells[moments.isna() & cells.notna()]
    # pandas 2 parses to nanoseconds, which span only the years 1677 to 2262.
    far = {cell: moment for cell in unread.unique() if (moment := _from_iso(cell))}
    if not far:
        return moments
    zone = (moments.dropna().iloc[0] if moments.notna().any() else next(iter(far.values()))).tzinfo
    far = {cell: moment for cell, moment in far.items() if moment.tzinfo == zone}
    merged = [far.get(cell, moment) for cell, moment in zip(cells, moments, strict=True)]
    return pd.Series(merged, cells.index, pd.DatetimeTZDtype("us", zone) if zone else "M8[us]")


def _from_iso(cell: Any) -> dt.datetime | None:
    try:
        return dt.datetime.fromisoformat(str(cell).replace("/", "-"))
    except ValueError:
        return None


@cache
def _marks() -> str:
    """Return the combining marks. They belong to words, as in Hindi, but \\w omits them."""
    marks = (char for char in map(chr, range(0x1F000)) if unicodedata.category(char)[0] == "M")
    return "".join(marks) + "\u200c\u200d"


@cache
def _word_pattern() -> re.Pattern[str]:
    marks = f"[{_marks()}]"
    run = rf"(?:[^\W{_UNSPACED}]{marks}*)+"
    emoji = rf"[\u2600-\u27bf\U0001f000-\U0001faff](?:\u200d.|{marks}|[\U0001f3fb-\U0001f3ff])*"
    return re.compile(
        rf"{run}(?:(?:['’]|(?<=\d)[.,](?=\d)){run})*|(?=\w)[{_UNSPACED}]{marks}*|{emoji}"
    )


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _word_pattern().finditer(text)]


def count_word(text: str, word: str, enough: int) -> int:
    """Count the occurrences of a whole word in a text, stopping at `enough`."""
    return len(list(islice(word_starts(text, word), enough)))


def word_starts(text: str, word: str) -> Iterator[int]:
    """Yield each position at which a word or phrase occurs, except inside a longer word."""
    start = text.find(word) if isinstance(text, str) else -1
    while start >= 0:
        end = start + len(word)
        # No word contains a space, so we only need to tokenize between the nearest two spaces.
        around = text.rfind(" ", 0, start) + 1, text.find(" ", end) % (len(text) + 1)
        spans = (match.span() for match in _word_pattern().finditer(text, *around))
        if not any(a < start < b or a < end < b for a, b in spans):
            yield start
        start = text.find(word, end)


def join_pieces(pieces: Sequence[str]) -> str:
    """Join alternating separators and words into a text. A dropped word is an empty string."""
    if all(pieces[1::2]):
        return "".join(pieces)
    parts = [pieces[0]]
    for word, after in zip(pieces[1::2], pieces[2::2], strict=True):
        if word:
            parts += [word, after]
        else:  # Drop one of the two spaces around the word too.
            follows_a_space = parts[-1][-1:].isspace() or parts == [""]
            parts[-1] += after.removeprefix(" ") if follows_a_space else after
    return "".join(parts)
