"""Real texts: a source of replacement words, and what coverage is counted on."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.validation import brief, check_list
from anchors_widget.text.pieces import Tokenizer, cut_into_pieces

_SAMPLED = 2048


class Corpus:
    def __init__(self, texts: list[str], tokenizer: Tokenizer | None, random_state: int) -> None:
        self.texts, rng = texts, np.random.default_rng(random_state)
        self.sample = [str(self.texts[i]) for i in rng.permutation(len(self.texts))[:_SAMPLED]]
        self._word_counts = [
            Counter(cut_into_pieces(text, tokenizer)[1::2]) for text in self.sample
        ]
        everything: Counter[str] = Counter()
        for counts in self._word_counts:
            everything.update(counts)
        self.words = list(everything) or [""]
        self._uses = np.array(list(everything.values()) or [1])
        self._ends = np.cumsum(self._uses)
        texts_with = Counter(word for counts in self._word_counts for word in counts)
        self.is_common: Bools = is_common(np.array([texts_with[word] for word in self.words]))

    def take(self, positions: Ints) -> list[str]:
        return [self.sample[position] for position in positions]

    def draw_words(self, shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
        """Positions in `words`, each as likely as the word is common."""
        return np.searchsorted(self._ends, rng.integers(self._ends[-1], size=shape), side="right")

    def draw_common_words(self, size: int, rng: np.random.Generator) -> Ints:
        """As `draw_words`, but among the words that may be shown. There must be one."""
        uses = self._uses * self.is_common
        return rng.choice(len(uses), size, p=uses / uses.sum())

    def presence(self, words: list[str], size: int, any_case: bool) -> Ints:
        """For each word, which of the first sampled texts have it."""
        fold = str.lower if any_case else str
        texts = [set(map(fold, counts)) for counts in self._word_counts[:size]]
        rows = {w: np.array([fold(w) in text for text in texts], np.uint8) for w in set(words)}
        return np.array([rows[word] for word in words])


def listed_texts(argument: str, given: Any) -> list[Any]:
    """The items of a list, or the cells of one column. Iterating over a frame would give names."""
    if not isinstance(given, pd.DataFrame | pd.Series):
        frame = nw.from_native(given, eager_only=True, allow_series=True, pass_through=True)
        if isinstance(frame, nw.Series):
            return frame.to_list()
        given = np.array(frame.rows(), dtype=object) if isinstance(frame, nw.DataFrame) else given
    if len(shape := getattr(given, "shape", ())) < 2:
        return check_list(argument, given, "strings")
    if shape[1:] != (1,):
        raise ValueError(
            f"{argument} must be one column of texts; got {brief(given)}. Select that column."
        )
    return list(np.ravel(given).tolist())


def check_texts(argument: str, given: Any) -> list[str]:
    texts = listed_texts(argument, given)
    if not texts:
        raise ValueError(f"{argument} must be a list of one or more strings; got {brief(given)}.")
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"{argument} must hold strings only; item {position} is {brief(text)}.")
    return texts
