"""Checking an image, and cutting it into patches."""

from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.validation import brief

CHANNELS = (1, 3, 4)
# The channels of the PIL modes that store grey levels or red, green and blue as they are shown.
_PLAIN_BANDS = {tuple(bands) for bands in ("1", "L", "I", "F", "RGB", "RGBA")}
MOST_PIXELS, MOST_PATCHES = 2048 * 2048, 1000


def pixels_of(image: Any) -> Array:
    """An image as an array. A PIL image is read as it looks, not as its mode stores it."""
    if hasattr(image, "getbands") and image.getbands() not in _PLAIN_BANDS:
        is_transparent = image.mode in ("LA", "PA", "RGBa") or "transparency" in image.info
        image = image.convert("RGBA" if is_transparent else "RGB")
    return np.array(image)


def as_image(image: Any) -> Array:
    array = pixels_of(image)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"The image must be an array of numbers; got {brief(image)}.")
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in CHANNELS)):
        raise ValueError(shape_problem(array))
    if array.shape[0] * array.shape[1] > MOST_PIXELS:
        raise ValueError(
            f"The image may have up to {MOST_PIXELS:,} pixels; got shape {array.shape}. "
            "Resize it to the size that the model works at."
        )
    if not np.isfinite(array).all():
        raise ValueError("The image must hold finite numbers; it has NaN or an infinity.")
    return array


def shape_problem(array: Array) -> str:
    is_channels_first = array.ndim == 3 and array.shape[0] in CHANNELS
    hint = " Move the channels last, and back again inside the model." * is_channels_first
    return (
        "The image must have the shape (height, width), or (height, width, channels) with 1, 3 "
        f"or 4 channels; got shape {array.shape}.{hint}"
    )


def as_segments(segments: Any, image: Array) -> Array:
    array = np.array(segments)
    if array.shape != image.shape[:2] or array.dtype.kind not in "biu":
        raise ValueError(
            f"segments must be an integer array of shape {image.shape[:2]}, with each pixel's "
            f"patch; got {brief(array)} and dtype {array.dtype}."
        )
    if (count := len(np.unique(array))) > MOST_PATCHES:
        raise ValueError(f"segments may have up to {MOST_PATCHES:,} patches; got {count:,}.")
    return array.astype(np.uint8) if array.dtype == bool else array


def slic_segments(image: Array, count: int) -> Array:
    try:
        from skimage.segmentation import slic
    except ImportError as error:
        raise ImportError(
            "Finding patches needs scikit-image: install the extra anchors_widget[image], or pass "
            "your own segments=."
        ) from error
    pixels = np.atleast_3d(image)[..., :3].astype(float)
    pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    count = min(count, max(1, image.shape[0] * image.shape[1] // 4))
    # Colour is compared in Lab units, which run to 100; grey runs to 1.
    compactness = 20 if pixels.shape[2] == 3 else 0.4
    smoothing = min(image.shape[:2]) / 200
    for attempt in range(4):
        segments: Array = slic(
            pixels, count, compactness * 4**attempt, sigma=smoothing, start_label=0
        )
        if segments.max() + 1 >= count / 3:  # noise makes loose patches melt into a few
            break
    return segments
