"""Synthetic images, and a model that looks at their corners."""

import numpy as np

import anchors_widget as aw

LONG_NAMES = (
    "great white shark, white shark, man-eater, man-eating shark, Carcharodon carcharias",
    "a_class_name_with_no_space_in_it_" * 5,
)


def grid(height, width):
    """Sixteen patches, in reading order."""
    return np.arange(height)[:, None] * 4 // height * 4 + np.arange(width) * 4 // width


GRID = grid(32, 32)


def noise(height, width):
    return np.random.default_rng(0).integers(2, 256, size=(height, width, 3), dtype=np.uint8)


def corner_explainer(image):
    """The prediction needs the first patch and the last."""

    def model(batch):
        kept = (batch[:, [0, -1], [0, -1]] == image[[0, -1], [0, -1]]).all(axis=(1, 2))
        return np.where(kept, *LONG_NAMES)

    return aw.ImageExplainer(model, segments=grid(*image.shape[:2]), fill=1)
