"""Samples."""

import numpy as np

from anchors_widget._utils.arrays import Bools


def pin_pattern(parts: int, size: int, rng: np.random.Generator) -> Bools:
    """Which parts of each initial sample keep the instance's value: in some few, in some most."""
    return rng.random((parts, size)) < rng.uniform(0.15, 0.85, size)
