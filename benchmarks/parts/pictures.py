"""scikit-learn's digits, enlarged, and networks on their pixels or their edges."""

from collections.abc import Callable

import numpy as np
from skimage.segmentation import slic
from skimage.transform import resize
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from benchmarks.parts.referee import Picture
from benchmarks.referee import Array, Predict

SIDE = 64
PATCHES = 12


def pixels(batch: Array) -> Array:
    """Give the brightness, which a mean fill mostly keeps, so that few images need a patch."""
    return batch.reshape(len(batch), -1)


def edges(batch: Array) -> Array:
    """Say where brightness changes, down and across. A mean fill wipes that out in a patch."""
    slopes = np.stack(np.gradient(batch, axis=(1, 2)), axis=1)[:, :, ::2, ::2]
    return pixels(np.tanh(SIDE * np.abs(slopes)))


def build(count: int, features: Callable[[Array], Array]) -> tuple[Predict, list[Picture]]:
    """Fit the model, and cut held-out images into patches."""
    digits = load_digits()
    small = digits.images / digits.images.max()
    images = np.array([resize(image, (SIDE, SIDE, 1)) for image in small], dtype=np.float32)
    train, test, labels, _ = train_test_split(images, digits.target, random_state=0)
    network = MLPClassifier((256, 64), tol=0.02, n_iter_no_change=2, random_state=0)
    network.fit(features(train), labels)

    def predict(batch: Array) -> Array:
        return network.predict(features(batch))

    return predict, [Picture(image, _segments(image)) for image in test[:count]]


def _segments(image: Array) -> Array:
    # Compact patches cut across the strokes. Those that follow them hardly differ from their mean.
    found = slic(image, PATCHES, compactness=1.0, start_label=0)
    return np.unique(found, return_inverse=True)[1].reshape(found.shape)
