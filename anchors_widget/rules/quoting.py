"""Names and values in a printed rule, marked wherever they could be read as something else."""

import datetime as dt
import re
import unicodedata
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import pandas as pd

from anchors_widget._utils.formatting import format_cell, format_value
from anchors_widget._utils.values import as_decimal

_SIGN = re.compile(r"""[<>=≤≥≠&|,#"`“”()\[\]{}\\']""")
_HARMLESS = re.compile(r"(?<=\w) ?\([\w %/$.-]+\)|(?<=[a-z])'(?=[a-z])")  # "Fee (USD)", "Men's"
_KEYWORD = re.compile(r"((?<![\w-])|\d\w*)(and|or|not|is|in|isin|AND|OR)\b|^__column_")
_CONSTANT = re.compile(
    r"|missing|None|True|False|(?i:[-+ ]*(0[xob]\w+|[\d_.]+(e[-+]?[\d_]+)?)|.*[\d.]j)"
)


def printed_name(name: Hashable) -> str:
    if not isinstance(name, str):
        return str(name) if isinstance(name, int | float | tuple) else _printed_object(str(name))
    return name if is_bare(name) else f"`{name.replace('`', '``')}`"


def printed_value(value: Any) -> str:
    if isinstance(value, str):
        return value if is_bare(value) else quoted(value)
    text = format_value(value)
    if isinstance(value, Decimal):
        is_exact = value.is_finite() and ("." not in text or as_decimal(float(value)) == value)
        return text if is_exact else f"⟨{text}⟩"
    is_half_open = isinstance(value, pd.Interval) and value.closed in ("left", "right")
    if is_half_open or isinstance(value, int | float | dt.date | dt.timedelta):
        return text
    return _printed_object(text)


def quoted(text: str) -> str:
    return "“" + re.sub(r"[\\“”]", r"\\\g<0>", text) + "”"


def is_bare(text: str) -> bool:
    """Whether text with no quotes around it is read as itself, if it is read at all."""
    return (
        text.isprintable()
        and text == text.strip()
        and not _SIGN.search(_HARMLESS.sub("", text))
        and not _KEYWORD.search(text)
        and not _CONSTANT.fullmatch(text)
        # Python reads the micro sign in a name as the Greek letter.
        and not (text.isidentifier() and unicodedata.normalize("NFKC", text) != text)
    )


def _printed_object(text: str) -> str:
    """No text stands for a tuple or an enum's member, so the parser refuses these brackets."""
    return text if is_bare(text) and not text.isidentifier() else f"⟨{text}⟩"


def printed_cell(feature: Hashable, value: Any) -> str:
    return format_cell(feature, value) if type(value) in (int, float) else printed_value(value)
