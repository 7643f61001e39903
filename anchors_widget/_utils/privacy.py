"""What a result may say about rows other than the one that it explains.

It may hold counts, values that at least `MIN_ROWS` rows share, and round numbers. Each column of a
table applies this in its `may_show`, and a corpus applies it to its words.
"""

import math
import re
from itertools import takewhile
from typing import Any

import numpy as np

MIN_ROWS = 5
_ROUND_DIGITS = 3
_WORD = re.compile(r"[^\W\d_]+")
_PLAIN = re.compile(r"(?:[^\W\d]|-)+[.,:;!?]?")  # a word with no digit, quote or bracket


def is_common(count: Any) -> Any:
    """Whether a value that `count` rows have may be shown. It takes an array of counts too."""
    return count >= MIN_ROWS


def is_round(step: float, magnitude: float) -> bool:
    """Whether a multiple of `step` has at most three significant digits at this magnitude."""
    if step == math.inf or not magnitude:
        return True
    last_digit, first_digit = (math.floor(math.log10(each) + 1e-9) for each in (step, magnitude))
    return first_digit - last_digit < _ROUND_DIGITS


class PrivateMessage(str):
    """The message of an error that may quote other rows. Only its `public` start is ever saved."""

    public: str


def blame_on_inputs(error: Exception, inputs: Any, note: str) -> None:
    """Annotate an error that the user's own code raised when it was given some inputs.

    Its message is safe up to the first number, quotation, or word that one of the inputs has.
    """
    error.add_note(f"anchors_widget: {note}")
    cells = np.asarray(inputs)
    texts = set(map(str, cells.ravel())) if cells.dtype.kind in "OUS" else ()
    quotable = set(_WORD.findall(" ".join(texts).casefold()))

    def is_safe(token: str) -> bool:
        return bool(_PLAIN.fullmatch(token)) and quotable.isdisjoint(
            _WORD.findall(token.casefold())
        )

    tokens = str(error).split()
    if len(safe := list(takewhile(is_safe, tokens))) < len(tokens):
        vars(error)["public_message"] = " ".join([*safe, "… (the rest may quote other rows)"])


def message_of(error: BaseException, lead: str = "") -> str:
    lead += type(error).__name__
    if "public_message" not in vars(error):
        return f"{lead}: {error}"
    message = PrivateMessage(f"{lead}: {error}")
    message.public = f"{lead}: {vars(error)['public_message']}"
    return message


def without_private_message(value: Any) -> Any:
    """Any value as it is, except that a private message is cut down to its public start."""
    return value.public if isinstance(value, PrivateMessage) else value
