"""Score a set of kept parts. Shares no code with the engine, so that it can catch its errors."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from benchmarks.referee import SAMPLES, Array, Predict

MASK = "UNK"
KEEP_CHANCE = 0.5
_BATCH = 500


class Subject(Protocol):
    """One input, cut into parts that are numbered from 0."""

    @property
    def size(self) -> int:
        """Give the number of parts."""

    def variants(self, kept: Array) -> Any:
        """Make a batch for the model, from one row of flags for each sample."""


@dataclass(frozen=True)
class Sentence:
    """Words with one space between them and no punctuation, so that all tokenizers agree."""

    text: str

    @property
    def words(self) -> list[str]:
        """Give the parts."""
        return self.text.split()

    @property
    def size(self) -> int:
        """Give the number of words."""
        return len(self.words)

    def variants(self, kept: Array) -> list[str]:
        """Mask the words that are not kept."""
        return [" ".join(words) for words in np.where(kept, self.words, MASK).tolist()]


@dataclass(frozen=True)
class Picture:
    """An image with its channels last, and each pixel's patch."""

    image: Array
    segments: Array

    @property
    def size(self) -> int:
        """Give the number of patches."""
        return int(self.segments.max()) + 1

    @property
    def background(self) -> Array:
        """Give the image with every patch in its mean colour."""
        means = [self.image[self.segments == patch].mean(axis=0) for patch in range(self.size)]
        return np.array(means)[self.segments]

    def variants(self, kept: Array) -> Array:
        """Fill the patches that are not kept."""
        return np.where(kept[:, self.segments, None], self.image, self.background)


def precision(predict: Predict, subject: Subject, rule: Collection[int]) -> float:
    """Count over every variant if there are no more than SAMPLES, and else over a seeded draw."""
    free = [part for part in range(subject.size) if part not in rule]
    if 2 ** len(free) <= SAMPLES:
        # With an even chance of keeping a part, all variants are equally likely.
        flags = (np.arange(2 ** len(free))[:, None] >> np.arange(len(free))) & 1
    else:
        flags = np.random.default_rng(2018).random((SAMPLES, len(free))) < KEEP_CHANCE
    kept = np.ones((len(flags), subject.size), dtype=bool)
    kept[:, free] = flags
    label = predict(subject.variants(np.ones((1, subject.size), dtype=bool)))[0]
    batches = (kept[start : start + _BATCH] for start in range(0, len(kept), _BATCH))
    return float(np.concatenate([predict(subject.variants(b)) == label for b in batches]).mean())
