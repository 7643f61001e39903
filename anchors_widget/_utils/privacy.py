"""What a result may reveal about rows other than the one that it explains.

A result may contain counts, values that at least `MIN_ROWS` rows share, and round numbers. We call
such values public. Each column of a table applies this rule in its `may_show` method, and a corpus
applies it to its words.
"""

import math
import re
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

MIN_ROWS = 5
_ROUND_DIGITS = 3
_WORD = re.compile(r"[^\W\d_]+")
# A word that contains no digit, quote or bracket.
_PLAIN = re.compile(r"(?:[^\W\d]|-)+[.,:;!?]?")


def is_common(count: Any) -> Any:
    """Return whether a value that `count` rows share is public. `count` may be an array."""
    return count >= MIN_ROWS


def is_round(step: float, magnitude: float) -> bool:
    """Whether a multiple of `step` has at most three significant digits at this magnitude."""
    if step == math.inf or not magnitude:
        return True
    last_digit, first_digit = (math.floor(math.log10(each) + 1e-9) for each in (step, magnitude))
    return first_digit - last_digit < _ROUND_DIGITS


class PrivateMessage(str):
    """An error message that may quote other rows. Only its `public` prefix is ever saved."""

    public: str


def blame_on_inputs(error: Exception, inputs: Any, note: str) -> None:
    """Add a note to an error that the user's own code raised on some inputs.

    The error's message could quote those inputs, so we also record a public prefix of it. The
    prefix ends at the first number, quotation, or word that occurs in the inputs.
    """
    error.add_note(f"anchors_widget: {note}")
    cells = np.asarray(inputs)
    texts = set(map(str, cells[pd.notna(cells)])) if cells.dtype.kind in "OUS" else ()
    quotable = set(_WORD.findall(" ".join(texts).casefold()))

    def is_safe(token: str) -> bool:
        words = _WORD.findall(token.casefold())
        return bool(_PLAIN.fullmatch(token)) and quotable.isdisjoint(words)

    tokens = str(error).split()
    if len(safe := list(takewhile(is_safe, tokens))) < len(tokens):
        vars(error)["public_message"] = " ".join([*safe, "… (the rest may quote other rows)"])


def message_of(error: BaseException, lead: str = "") -> str:
    """Return an error's type and message, as a `PrivateMessage` if it may quote other rows."""
    lead += type(error).__name__
    if "public_message" not in vars(error):
        return f"{lead}: {error}"
    message = PrivateMessage(f"{lead}: {error}")
    message.public = f"{lead}: {vars(error)['public_message']}"
    return message


def without_private_message(value: Any) -> Any:
    """Replace a `PrivateMessage` by its public prefix. Other values are unchanged."""
    return value.public if isinstance(value, PrivateMessage) else value
