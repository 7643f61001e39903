"""An image as patches that can be kept or changed, and the fills that replace them."""

import hashlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Bools
from anchors_widget._utils.validation import brief, check_choice
from anchors_widget.rules.predicates import Patch
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, PartsSpace, SourceRows

CHANNELS = (1, 3, 4)
# The channels of the PIL modes that store grey levels or red, green and blue as they are shown.
_PLAIN_BANDS = {tuple(bands) for bands in ("1", "L", "I", "F", "RGB", "RGBA")}
MOST_PIXELS, MOST_PATCHES = 2048 * 2048, 1000

Colour: TypeAlias = float | tuple[float, ...]

_FLAT = 0.02  # of the image's range of values
_BACKGROUND_SHARE = 1 / 3  # of the image's edge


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
    is_alike = stack.dtype == image.dtype or image.dtype.kind == "f"
    fits = is_alike or np.array_equal(stack.astype(image.dtype), stack)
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
    neutral = pixels.mean(axis=(0, 1), dtype=float), "the image's mean colour"
    if counts.max() >= _BACKGROUND_SHARE * len(edge):
        neutral = colours[counts.argmax()], "the background colour"
    named = {_as_typed(neutral[0], image): neutral[1]}
    named.setdefault(_as_typed(pixels.min(axis=(0, 1)), image), "the image's darkest value")
    named.setdefault(_as_typed(pixels.max(axis=(0, 1)), image), "the image's lightest value")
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


class PatchSpace(PartsSpace):
    """An image's perturbation space. A source index names the image that fills a patch."""

    def __init__(self, image: Array, segments: Array, fills: Sequence[Array]) -> None:
        names, patches = np.unique(segments, return_inverse=True)
        content = hashlib.blake2b(image.tobytes() + segments.tobytes()).digest()
        super().__init__(names.tolist(), repr((image.shape, image.dtype.str)).encode() + content)
        self.image, self.segments, self.fills = image, segments, fills
        # As runs along the rows, a sample's mask is built by repetition and copied in stretches.
        patches = patches.ravel()
        starts = np.flatnonzero(np.diff(patches, prepend=-1))
        self._run_patches = patches[starts]
        self._run_lengths = np.diff(starts, append=len(patches)) * (image.size // len(patches))
        self._predicates: dict[int, Patch] = {}

    def fill(self, kept: Bools, rng: np.random.Generator) -> SourceRows:
        return np.where(kept, INSTANCE, rng.integers(len(self.fills), size=kept.shape[1]))

    def build(self, source_rows: SourceRows) -> Array:
        batch = np.empty((source_rows.shape[1], *self.image.shape), dtype=self.image.dtype)
        batch[:] = self.image
        for image, sample in zip(batch, source_rows.T, strict=True):
            changed = np.repeat((sample != INSTANCE)[self._run_patches], self._run_lengths)
            np.copyto(image, self.fills[sample.max()], where=changed.reshape(image.shape))
        return batch

    def keeping(self, positions: Sequence[int]) -> Rule:
        for position in positions:
            if position not in self._predicates:
                mask = self.segments == self.names[position]
                self._predicates[position] = Patch(self.names[position], mask, self.image[mask])
        return Rule(self._predicates[position] for position in positions)
