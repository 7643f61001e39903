"""A text as words that can be kept or changed, and the corpus that replacements come from."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Bools, Ints
from anchors_widget._utils.validation import brief, check_list
from anchors_widget._utils.values import count_word, join_pieces, word_spans
from anchors_widget.rules.predicates import Word
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, PartsSpace, SourceRows

Tokenizer: TypeAlias = Callable[[str], Iterable[Any]]

_SAMPLED = 2048

FillFunction: TypeAlias = Callable[
    [list[list[str | None]], np.random.Generator], Sequence[Sequence[str]]
]
Fill: TypeAlias = Literal["drop", "mask", "corpus"] | FillFunction
_WITHIN_PHRASE = re.compile(r"[^\S\n]*|-")  # a line break or punctuation ends one


def cut_into_pieces(text: str, tokenizer: Tokenizer | None) -> tuple[str, ...]:
    """Pieces that join up to the text again, with the words at the odd places."""
    pieces, done = [], 0
    for start, end in word_spans(text) if tokenizer is None else _spans(text, tokenizer(text)):
        pieces += [text[done:start], text[start:end]]
        done = end
    return (*pieces, text[done:])


def _spans(text: str, tokens: Iterable[Any]) -> Iterator[tuple[int, int]]:
    done = 0
    for token in tokens:
        if isinstance(token, tuple | list) and len(token) == 2:
            start, end = token
        else:
            start = text.find(str(token), done)
            end = start + len(str(token))
        if start != end and not done <= start < end <= len(text):
            raise ValueError(
                "tokenizer must return parts of the text in order, as strings or as (start, end) "
                f"pairs; got {brief(token)}, which is not in {brief(text[done:])}."
            )
        if text[start:end].strip():
            yield start, end
            done = end


class Corpus:
    def __init__(self, texts: list[str], tokenizer: Tokenizer | None, random_state: int) -> None:
        self.texts, rng = texts, np.random.default_rng(random_state)
        self.sample = [str(self.texts[i]) for i in rng.permutation(len(self.texts))[:_SAMPLED]]
        words = [cut_into_pieces(text, tokenizer)[1::2] for text in self.sample]
        self._words_of, everything = list(map(set, words)), Counter(chain(*words))
        self.words = list(everything) or [""]
        self._uses = np.array(list(everything.values()) or [1])
        self._ends = np.cumsum(self._uses)
        texts_with = Counter(chain(*self._words_of))
        self.is_common: Bools = is_common(np.array([texts_with[word] for word in self.words]))

    def take(self, positions: Ints) -> list[str]:
        return [self.sample[position] for position in positions]

    def draw_words(self, shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
        """Positions in `words`, each as likely as the word is common."""
        return np.searchsorted(self._ends, rng.integers(self._ends[-1], size=shape), side="right")

    def draw_common_words(self, size: int, rng: np.random.Generator) -> Ints:
        """As `draw_words`, but among the words that may be shown. With none, the word stays."""
        if not (uses := self._uses * self.is_common).any():
            return np.full(size, INSTANCE)
        return rng.choice(len(uses), size, p=uses / uses.sum())

    def presence(self, words: list[str], size: int, any_case: bool) -> Ints:
        """For each word, which of the first sampled texts have it."""
        fold = str.lower if any_case else str
        texts = [set(map(fold, words)) for words in self._words_of[:size]]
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


class WordSpace(PartsSpace):
    """A text's perturbation space. In a sample, each source index names a replacement word."""

    def __init__(
        self,
        pieces: tuple[str, ...],
        fill: Fill,
        vocabulary: dict[int, str],
        corpus: Corpus | None,
        label: Hashable = None,
    ) -> None:
        self.pieces, self.words = pieces, list(pieces[1::2])
        seen: Counter[str] = Counter()
        names = []
        for word in self.words:
            seen[word] += 1
            names.append(word if seen[word] == 1 else f"{word} #{seen[word]}")
        super().__init__(names, repr(pieces).encode())
        self.label, self.identity = label, (self.key, repr(label))  # its label in the user's index
        self._fill, self._corpus = fill, corpus
        self._vocabulary = {} if callable(fill) else vocabulary

    def fill(self, kept: Bools, rng: np.random.Generator) -> SourceRows:
        source_rows = np.where(kept, np.int64(INSTANCE), np.int64(0))
        if self._fill == "corpus" and self._corpus:
            source_rows[~kept] = self._corpus.draw_words((int((~kept).sum()),), rng)
        elif callable(self._fill) and (blanks := np.flatnonzero(~kept.all(axis=0))).size:
            filled = self._ask_to_fill(self._fill, kept[:, blanks], rng)
            for sample, words in zip(blanks, filled, strict=True):
                source_rows[~kept[:, sample], sample] = [self._number_of(word) for word in words]
        return source_rows

    def without_rare_words(self, source_rows: SourceRows, rng: np.random.Generator) -> SourceRows:
        """Samples in which a word that few corpus texts have gives way to a common one."""
        if self._fill != "corpus" or not (corpus := self._corpus):
            return source_rows
        is_rare = (source_rows != INSTANCE) & ~corpus.is_common[source_rows]
        shown = source_rows.copy()
        shown[is_rare] = corpus.draw_common_words(int(is_rare.sum()), rng)
        return shown

    def build(self, source_rows: SourceRows) -> list[str]:
        return [join_pieces(self.pieces_of(sample)) for sample in source_rows.T]

    def pieces_of(self, source_rows: Ints) -> tuple[str, ...]:
        pieces, pairs = list(self.pieces), zip(self.words, source_rows.tolist(), strict=True)
        pieces[1::2] = [word if i == INSTANCE else self._vocabulary[i] for word, i in pairs]
        return tuple(pieces)

    def keeping(self, positions: Sequence[int]) -> Rule:
        text, times, predicates = "".join(self.pieces), Counter[str](), []
        whole = Counter(self.words)
        for position in positions:
            word = self.words[position]
            times[word] += 1
            # A tokenizer of the user's may cut inside a word.
            is_whole = count_word(text, word, enough=whole[word]) >= whole[word]
            gap = self.pieces[2 * position]
            joint = re.sub(r"\s+", " ", gap) if _WITHIN_PHRASE.fullmatch(gap) else None
            name = self.names[position]
            predicates.append(Word(name, word, times[word], is_whole, False, position, joint))
        return Rule(predicates)

    def check_rule(self, rule: Any, with_gaps: Collection[Hashable] = ()) -> Rule:
        is_phrase = isinstance(rule, str) and rule not in self.index
        return super().check_rule(rule.split() if is_phrase else rule)

    def _ask_to_fill(
        self, fill: FillFunction, kept: Bools, rng: np.random.Generator
    ) -> list[list[str]]:
        drafts = np.tile(np.array(self.pieces, dtype=object), (kept.shape[1], 1))
        drafts[:, 1::2][~kept.T] = None
        answer = fill(drafts.tolist(), rng)
        lists = answer if isinstance(answer, Iterable) else ()
        filled = [list(words) for words in lists if not isinstance(words, str)]
        are_strings = all(isinstance(word, str) for words in filled for word in words)
        if not are_strings or list(map(len, filled)) != (~kept).sum(axis=0).tolist():
            raise ValueError(
                "fill must return, for each draft, a list with one string for each None in it; "
                f"got {brief(answer)}."
            )
        return filled

    def _number_of(self, word: str) -> int:
        """By hash, so that an index means the same word in every run on any thread."""
        digest = hashlib.blake2b(word.encode(errors="replace"), digest_size=7).digest()
        number = int.from_bytes(digest)
        self._vocabulary[number] = str(word)
        return number
