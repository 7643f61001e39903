"""How alike the rules for one input are under different seeds."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from anchors_widget._utils.formatting import percent
from anchors_widget._utils.types import Bools
from anchors_widget.results.anchor import Anchor


@dataclass(frozen=True, repr=False)
class Stability:
    """The anchors for one input under several seeds.

    Attributes
    ----------
    anchors : tuple of Anchor
    overlap : float
        The mean, over pairs of rules, of the rows that both cover as a share of those that either
        covers. Two rules that cover no row count as 1 if they are the same, else 0.
    features : dict
        How many of the rules name each feature, commonest first.
    """

    anchors: tuple[Anchor, ...]
    overlap: float
    features: dict[Hashable, int]

    @classmethod
    def of(cls, anchors: Sequence[Anchor], covered: Sequence[Bools]) -> "Stability":
        overlaps = [
            (a & b).sum() / (a | b).sum() if (a | b).any() else first.rule == second.rule
            for (first, a), (second, b) in combinations(zip(anchors, covered, strict=True), 2)
        ]
        named = Counter(feature for anchor in anchors for feature in anchor.rule.features)
        return cls(tuple(anchors), float(np.mean(overlaps)), dict(named.most_common()))

    def __repr__(self) -> str:
        lines = [f"  seed {a.settings.random_state} ({a.status}): {a.rule}" for a in self.anchors]
        return "\n".join(
            [f"The rows that these rules cover overlap by {percent(self.overlap, 0)}:", *lines]
        )
