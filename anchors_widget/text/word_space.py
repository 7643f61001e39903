"""One text, as words that can be kept or changed."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget._utils.validation import brief
from anchors_widget._utils.words import count_word, join_pieces
from anchors_widget.rules.part_predicates import Word
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.parts_space import PartsSpace
from anchors_widget.sampling.perturbation_space import INSTANCE, Donors
from anchors_widget.text.corpus import Corpus

FillFunction: TypeAlias = Callable[
    [list[list[str | None]], np.random.Generator], Sequence[Sequence[str]]
]
Fill: TypeAlias = Literal["drop", "mask", "corpus"] | FillFunction
_WITHIN_PHRASE = re.compile(r"[^\S\n]*|-")  # a line break or punctuation ends one


class WordSpace(PartsSpace):
    """A donor index numbers a replacement word."""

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

    def fill(self, kept: Bools, rng: np.random.Generator) -> Donors:
        donors = np.where(kept, np.int64(INSTANCE), np.int64(0))
        if self._fill == "corpus" and self._corpus:
            donors[~kept] = self._corpus.draw_words((int((~kept).sum()),), rng)
        elif callable(self._fill) and (blanks := np.flatnonzero(~kept.all(axis=0))).size:
            for sample, words in zip(
                blanks, self._ask_to_fill(self._fill, kept[:, blanks], rng), strict=True
            ):
                donors[~kept[:, sample], sample] = [self._number_of(word) for word in words]
        return donors

    def without_rare_words(self, donors: Donors, rng: np.random.Generator) -> Donors:
        """Samples in which a word that few corpus texts have gives way to a common one."""
        if self._fill != "corpus" or not (corpus := self._corpus):
            return donors
        is_rare, donors = (donors != INSTANCE) & ~corpus.is_common[donors], donors.copy()
        has_common = corpus.is_common.any()
        donors[is_rare] = (
            corpus.draw_common_words(int(is_rare.sum()), rng) if has_common else INSTANCE
        )
        return donors

    def build(self, donors: Donors) -> list[str]:
        return [join_pieces(self.pieces_of(sample)) for sample in donors.T]

    def pieces_of(self, donors: Ints) -> tuple[str, ...]:
        pieces, vocabulary = list(self.pieces), self._vocabulary
        pairs = zip(self.words, donors.tolist(), strict=True)
        pieces[1::2] = [word if donor == INSTANCE else vocabulary[donor] for word, donor in pairs]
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

    def check_rule(self, rule: Any, counted: Any = None) -> Rule:
        return super().check_rule(
            rule.split() if isinstance(rule, str) and rule not in self.index else rule, counted
        )

    def _ask_to_fill(
        self, fill: FillFunction, kept: Bools, rng: np.random.Generator
    ) -> list[list[str]]:
        drafts = []
        for flags in kept.T.tolist():
            draft: list[str | None] = list(self.pieces)
            draft[1::2] = [
                word if flag else None for word, flag in zip(self.words, flags, strict=True)
            ]
            drafts.append(draft)
        answer = fill(drafts, rng)
        filled = (
            [list(words) for words in answer if not isinstance(words, str)]
            if hasattr(answer, "__iter__")
            else []
        )
        if [len(words) for words in filled] != (~kept).sum(axis=0).tolist() or not all(
            isinstance(word, str) for words in filled for word in words
        ):
            raise ValueError(
                "fill must return, for each draft, a list with one string for each None in it; "
                f"got {brief(answer)}."
            )
        return filled

    def _number_of(self, word: str) -> int:
        """By hash, so that a donor means the same word in every run on any thread."""
        number = int.from_bytes(
            hashlib.blake2b(word.encode(errors="replace"), digest_size=7).digest()
        )
        self._vocabulary[number] = str(word)
        return number
