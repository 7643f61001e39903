"""A linear model of the margins of samples. A score says far more than a label, flip or no flip."""

import numpy as np
from scipy.sparse.linalg import lsqr

from anchors_widget._utils.arrays import Floats, Ints
from anchors_widget.search import config


def fit_margins(kept: Ints, margins: Floats, sample_weight: Floats) -> tuple[Floats, float]:
    """Each part's effect, and the intercept, in log odds that the margin is positive."""
    share, root = sample_weight / sample_weight.sum(), np.sqrt(sample_weight)
    means, mean = kept @ share, float(margins @ share)
    design = ((kept - means[:, None]) * root).T.astype(np.float32)
    target = ((margins - mean) * root).astype(np.float32)
    noise = spread = max(float(share @ (margins - mean) ** 2), 1e-12)
    variances = np.full(len(kept), spread / config.PART_VARIANCE / len(kept))
    # Ridge regression that eases off the parts which show an effect, as few have one.
    for _ in range(config.MARGIN_FIT_PASSES):
        scale = np.sqrt(variances).astype(np.float32)
        fit = lsqr(design * scale, target, damp=np.sqrt(noise), iter_lim=config.MARGIN_FIT_STEPS)
        effects = fit[0] * scale
        # Each fitted part has absorbed some of the noise.
        fitted = np.sum(1 / (1 + noise / (variances * (design**2).sum(axis=0) + 1e-30)))
        free = max(sample_weight.sum() - fitted, config.MIN_FREE_SHARE * sample_weight.sum())
        noise = max(np.sum((target - design @ effects) ** 2) / free, config.MIN_NOISE * spread)
        variances = effects**2 + config.IDLE_PART_VARIANCE * np.mean(effects**2)
    to_log_odds = config.PROBIT_TO_LOGIT / np.sqrt(noise)
    return effects * to_log_odds, float((mean - effects @ means) * to_log_odds)
