"""Conditions on the parts of a text or an image."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array, Bools
from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.words import count_word
from anchors_widget.rules.predicates import Predicate


@dataclass(frozen=True)
class Word(Predicate):
    """One word of the explained text stays.

    `feature` is the word itself, or "good #2" for its second appearance. Another text meets the
    condition if it has the word `times` times or more, which is above 1 only where a rule keeps
    several appearances of one word.
    """

    word: str
    times: int = 1
    whole: bool = True  # False for a token that a tokenizer cut out of a longer word

    def matches(self, rows: Any) -> Bools:
        texts = [rows] if isinstance(rows, str) else rows
        count = partial(count_word, enough=self.times) if self.whole else str.count
        return np.array([count(text, self.word) >= self.times for text in texts], dtype=bool)

    def phrase(self, show: Callable[[Any], str] = format_value) -> str:
        return "is kept"

    def sentence(self, name: str | None = None) -> str:
        appearance = re.sub(r" #(\d+)", r" (#\1)", str(self.feature).removeprefix(self.word))
        return f"“{self.word}”{appearance}"


@dataclass(frozen=True)
class Patch(Predicate):
    """One patch of the explained image stays. `feature` is its number in the segments."""

    mask: Array = field(compare=False, repr=False)
    pixels: Array = field(compare=False, repr=False)

    def matches(self, rows: Any) -> Bools:
        images = np.asarray(rows)
        images = images[None] if images.ndim == self.pixels.ndim + 1 else images
        same: Bools = (images[:, self.mask] == self.pixels).all(
            axis=tuple(range(1, self.pixels.ndim + 1))
        )
        return same

    def phrase(self, show: Callable[[Any], str] = format_value) -> str:
        return "is kept"

    def sentence(self, name: str | None = None) -> str:
        return name or f"patch {self.feature}"
