"""Conditions on the parts of a text or an image."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from anchors_widget._utils.types import Array, Bools
from anchors_widget._utils.values import count_word, word_starts
from anchors_widget.rules.predicates import Predicate, Show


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
    any_case: bool = field(default=False, compare=False)  # where the model ignores capitals
    # Its place among the text's words, and what joins it to the one before if they make a phrase.
    position: int | None = field(default=None, compare=False, repr=False)
    joint: str | None = field(default=None, compare=False, repr=False)

    def matches(self, rows: Any) -> Bools:
        texts = [rows] if isinstance(rows, str) else rows
        count = partial(count_word, enough=self.times) if self.whole else str.count
        fold = _lower if self.any_case else lambda text: text
        word = fold(self.word)
        return np.array([count(fold(text), word) >= self.times for text in texts], dtype=bool)

    def places_in(self, text: str) -> list[tuple[int, int]]:
        """Where a text first has the word, as often as the condition asks."""
        word = self.word
        if self.any_case and len(text.lower()) == len(text):
            text, word = text.lower(), word.lower()
        inside_words = (found.start() for found in re.finditer(re.escape(word), text))
        starts = word_starts(text, word) if self.whole else inside_words
        return [(start, start + len(word)) for start in islice(starts, self.times)]

    def phrase(self, show: Show | None = None) -> str:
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

    def phrase(self, show: Show | None = None) -> str:
        return "is kept"

    def sentence(self, name: str | None = None) -> str:
        return name or f"patch {self.feature}"


def phrases(predicates: Iterable[Predicate]) -> list[str]:
    """Each condition in words. Neighbouring words make one phrase, and all are in reading order."""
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
