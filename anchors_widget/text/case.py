"""One text, as words that can be kept or changed."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Array, Bools, Ints
from anchors_widget._utils.validation import brief
from anchors_widget._utils.words import count_word, join_pieces
from anchors_widget.explain.case import INSTANCE, Donors, Measurement, Target
from anchors_widget.explain.examples import choose_examples
from anchors_widget.explain.notices import coverage_notices
from anchors_widget.explain.parts import PartsCase
from anchors_widget.records.evidence import Evidence, Notice
from anchors_widget.records.scene import Example, Examples, Feature, Scene, TextScene
from anchors_widget.rules.count import Count
from anchors_widget.rules.part_predicates import Word
from anchors_widget.rules.rule import Rule
from anchors_widget.search.space import SearchSpace
from anchors_widget.text.corpus import Corpus

FillFunction: TypeAlias = Callable[
    [list[list[str | None]], np.random.Generator], Sequence[Sequence[str]]
]
Fill: TypeAlias = Literal["drop", "mask", "corpus"] | FillFunction
_EXAMPLES = 8


@dataclass(frozen=True)
class RealTexts:
    corpus: Corpus
    labels: Array  # of its first sampled texts


def real_text(number: Any) -> Any:
    """From a sampled text's position to its pick, or back."""
    return INSTANCE - 1 - number


class TextCase(PartsCase):
    """A pick numbers a replacement word. Picks from `real_text` stand for a whole real text."""

    def __init__(
        self,
        pieces: tuple[str, ...],
        fill: Fill,
        vocabulary: dict[int, str],
        real: RealTexts | None,
    ) -> None:
        self._pieces, self._words = pieces, list(pieces[1::2])
        seen: Counter[str] = Counter()
        names = []
        for word in self._words:
            seen[word] += 1
            names.append(word if seen[word] == 1 else f"{word} #{seen[word]}")
        super().__init__(names, repr(pieces).encode())
        self._fill, self._source, self._real = fill, real, real
        self._vocabulary = vocabulary

    def count_on(self, real: RealTexts) -> None:
        self._real = real

    def fill(self, kept: Bools, rng: np.random.Generator) -> Donors:
        picks = np.where(kept, np.int64(INSTANCE), np.int64(0))
        if self._fill == "corpus" and self._source:
            picks[~kept] = self._source.corpus.draw_words((int((~kept).sum()),), rng)
        elif callable(self._fill) and (blanks := np.flatnonzero(~kept.all(axis=0))).size:
            for sample, words in zip(
                blanks, self._ask_to_fill(self._fill, kept[:, blanks], rng), strict=True
            ):
                picks[~kept[:, sample], sample] = [self._number_of(word) for word in words]
        return picks

    def inputs(self, picks: Donors) -> list[str]:
        real = self._source.corpus.sample if self._source else []
        return [
            join_pieces(self.example(sample))
            if sample[0] >= INSTANCE
            else real[real_text(sample[0])]
            for sample in picks.T
        ]

    def example(self, picks: Ints) -> tuple[str, ...]:
        pieces, vocabulary = list(self._pieces), self._vocabulary
        pairs = zip(self._words, picks.tolist(), strict=True)
        pieces[1::2] = [word if pick == INSTANCE else vocabulary[pick] for word, pick in pairs]
        return tuple(pieces)

    def keeping(self, positions: Sequence[int]) -> Rule:
        text, times, predicates = "".join(self._pieces), Counter[str](), []
        whole = Counter(self._words)
        for position in positions:
            word = self._words[position]
            times[word] += 1
            # A tokenizer of the user's may cut inside a word.
            is_whole = count_word(text, word, enough=whole[word]) >= whole[word]
            predicates.append(Word(self.names[position], word, times[word], is_whole))
        return Rule(predicates)

    def adopt(self, rule: Any) -> Rule:
        return super().adopt(
            rule.split() if isinstance(rule, str) and rule not in self.index else rule
        )

    def space(self, target: Target) -> SearchSpace:
        space = super().space(target)
        if self._real is None:
            return space
        hits = self._real.labels == target.label
        return replace(
            space,
            population=self._real.corpus.presence(self._words, len(hits)),
            population_hits=hits,
        )

    def coverage(self, rule: Rule) -> Sequence[Count]:
        if self._real is None:
            return super().coverage(rule)
        texts, counts = self._real.corpus.texts, []
        for predicate in (None, *rule):
            if predicate:
                texts = [
                    text
                    for text, meets in zip(texts, predicate.matches(texts), strict=True)
                    if meets
                ]
            counts.append(Count(len(texts), len(self._real.corpus.texts)))
        return counts

    def covered(self, rule: Rule) -> Bools:
        return rule.matches(self._real.corpus.texts) if self._real else super().covered(rule)

    def real(self, rule: Rule, target: Target) -> Sequence[Count]:
        if self._real is None:
            return super().real(rule, target)
        hits = self._real.labels == target.label
        return [
            Count(int((meets & hits).sum()), int(meets.sum()))
            for meets in self._prefixes(rule, self._real)
        ]

    def report(
        self, rule: Rule, target: Target, measured: Measurement, evidence: Evidence
    ) -> tuple[Scene, list[Notice]]:
        scene = TextScene(
            pieces=self._pieces,
            features=tuple(
                Feature(name, word, "other")
                for name, word in zip(self.names, self._words, strict=True)
            ),
            perturbed=self.examples(measured, target, _EXAMPLES),
        )
        if self._real is None:
            return scene, []
        return replace(scene, real=self._real_examples(rule, target, self._real)), [
            *coverage_notices(evidence, "text")
        ]

    def _prefixes(self, rule: Rule, real: RealTexts) -> list[Bools]:
        texts = real.corpus.sample[: len(real.labels)]
        meets = [np.ones(len(texts), dtype=bool)]
        for predicate in rule:
            meets.append(meets[-1] & predicate.matches(texts))
        return meets

    def _real_examples(self, rule: Rule, target: Target, real: RealTexts) -> Examples[Any]:
        meeting = np.flatnonzero(self._prefixes(rule, real)[-1])
        labels, own = real.labels[meeting], set(self._words)

        def distance(chosen: Ints) -> Array:
            texts = [real.corpus.sample[i] for i in meeting[chosen]]
            return np.array([len(own ^ set(text.split())) + 1e-6 * len(text) for text in texts])

        flips, holds = (
            tuple(
                Example((real.corpus.sample[meeting[i]],), target.name_of(labels[i])) for i in side
            )
            for side in choose_examples(labels == target.label, distance, _EXAMPLES)
        )
        return Examples(flips, holds)

    def _ask_to_fill(
        self, fill: FillFunction, kept: Bools, rng: np.random.Generator
    ) -> list[list[str]]:
        drafts = []
        for flags in kept.T.tolist():
            draft: list[str | None] = list(self._pieces)
            draft[1::2] = [
                word if flag else None for word, flag in zip(self._words, flags, strict=True)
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
        """By hash, so that a pick means the same word in every run on any thread."""
        number = int.from_bytes(
            hashlib.blake2b(word.encode(errors="replace"), digest_size=7).digest()
        )
        self._vocabulary[number] = str(word)
        return number
