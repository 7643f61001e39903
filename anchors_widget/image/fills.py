"""What replaces a patch."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.validation import brief, check_choice
from anchors_widget.image.patches import pixels_of

Colour: TypeAlias = float | tuple[float, ...]

_FLAT = 0.02  # of the image's range of values
_BACKGROUND_SHARE = 1 / 3  # of the image's edge


def as_fill(fill: Any) -> str | Array:
    if isinstance(fill, str):
        return check_choice("fill, unless a colour or images,", fill, ("mean", "blur"))
    try:
        array = pixels_of(list(map(pixels_of, fill)) if isinstance(fill, list | tuple) else fill)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf" or not array.size or not np.isfinite(array).all():
        raise ValueError(
            f"fill must be 'mean', 'blur', a colour, or images of one shape; got {brief(fill)}."
        )
    return array


def fill_images(fill: str | Array, image: Array, segments: Array) -> Sequence[Array]:
    """The images that a changed patch may be taken from."""
    if isinstance(fill, str):
        numbered = np.unique(segments, return_inverse=True)[1].reshape(segments.shape)
        return [_blurred(image) if fill == "blur" else _patch_means(image, numbered)]
    stack = np.broadcast_to(fill, image.shape) if fill.shape in ((), image.shape[2:]) else fill
    stack = stack[None] if stack.shape == image.shape else stack
    fits = (
        stack.dtype == image.dtype
        or image.dtype.kind == "f"
        or np.array_equal(stack.astype(image.dtype), stack)
    )
    if stack.shape[1:] != image.shape or not fits:
        raise ValueError(
            f"fill must be a colour or images that suit the image's shape {image.shape} and "
            f"dtype {image.dtype}; got {brief(fill)}."
        )
    return list(stack.astype(image.dtype, copy=False))


def plain_colours(image: Array) -> dict[Colour, str]:
    """Colours that hide a patch whole, with their names, the least intrusive first.

    They come from the image, since the values that the model takes are not otherwise known.
    """
    pixels = np.atleast_3d(image)
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    colours, counts = np.unique(edge, axis=0, return_counts=True)
    neutral = (
        (colours[counts.argmax()], "the background colour")
        if counts.max() >= _BACKGROUND_SHARE * len(edge)
        else (pixels.mean(axis=(0, 1), dtype=float), "the image's mean colour")
    )
    named: dict[Colour, str] = {}
    for values, name in (
        neutral,
        (pixels.min(axis=(0, 1)), "the image's darkest value"),
        (pixels.max(axis=(0, 1)), "the image's lightest value"),
    ):
        named.setdefault(_as_typed(values, image), name)
    return named


def _as_typed(values: Array, image: Array) -> Colour:
    """Short enough to type, so that the fill that was tried is the very one that is printed."""
    is_float = image.dtype.kind == "f"
    rounded = [float(f"{each:.4g}") if is_float else round(each) for each in values.tolist()]
    numbers = [int(each) if each == int(each) and abs(each) < 1e15 else each for each in rounded]
    return numbers[0] if len(set(numbers)) == 1 else tuple(numbers)


def _patch_means(image: Array, patches: Array) -> Array:
    """Each patch in its mean colour. A flat patch would not change, so it gets the image's mean."""
    pixels, flat_patches = np.atleast_3d(image).astype(float), patches.ravel()
    pixels = pixels.reshape(-1, pixels.shape[2])
    sizes = np.bincount(flat_patches)
    means = np.stack([np.bincount(flat_patches, channel) / sizes for channel in pixels.T], axis=1)
    spread = np.bincount(flat_patches, np.abs(pixels - means[flat_patches]).max(axis=1)) / sizes
    means[spread <= _FLAT * np.ptp(pixels)] = pixels.mean(axis=0)
    return _like(image, means[patches])


def _blurred(image: Array) -> Array:
    from scipy import ndimage  # here, to keep it out of the import of the package

    width = max(image.shape[:2]) / 12
    return _like(image, ndimage.gaussian_filter(image.astype(float), width, axes=(0, 1)))


def _like(image: Array, values: Array) -> Array:
    rounded = values if image.dtype.kind == "f" else np.rint(values)
    return rounded.astype(image.dtype).reshape(image.shape)
