"""What the flips among some samples have in common that the holds do not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.space import BinCondition, FeatureBins
from anchors_widget.search.stumps import Stumps


@dataclass(frozen=True)
class Contrast:
    condition: BinCondition
    flips: Count  # how many of them meet it


def what_flips_share(
    features: Sequence[FeatureBins], hits: Bools, get_bins: Callable[[], Ints]
) -> Contrast | None:
    flips, holds = int(np.count_nonzero(~hits)), int(np.count_nonzero(hits))
    if min(flips, holds) < config.CONTRAST_MIN_SAMPLES or not features:
        return None
    stumps = Stumps(features)
    met = stumps.count(get_bins(), hits.astype(int), 2)
    among_flips, among_holds = met[0] / flips, met[1] / holds
    pooled = met.sum(axis=0) / len(hits)
    error = np.sqrt(pooled * (1 - pooled) * (1 / flips + 1 / holds))
    gap = among_flips - among_holds
    gap[among_flips < config.CONTRAST_MIN_FLIP_SHARE] = 0
    gap[gap < np.maximum(config.CONTRAST_MIN_GAP, config.CONTRAST_Z * error)] = 0
    if not gap.any():
        return None
    best = int(gap.argmax())
    return Contrast(stumps.condition(best), Count(int(met[0, best]), flips))
