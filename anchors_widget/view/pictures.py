"""Images as data URLs. Pillow comes with the image extra; without it each URL is empty."""

import base64
import io
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Array, Bools
from anchors_widget.view.contours import resampled

if TYPE_CHECKING:
    from PIL.Image import Image

Size: TypeAlias = tuple[int, int]  # width and height

_FEW_PIXELS = 64 * 64  # up to this many are drawn as sharp squares
_CHECKS, _CHECK_SIDE = np.array([204, 160], np.uint8), 8  # behind what is transparent
_DENSITY = 2  # pixels of a marked picture to one of the page, so that its numbers are sharp
# As in js/src/styles/instances.css. The veil is a middle grey, so black and white both stand out.
_VEIL, _VEIL_OPACITY, _HALO = (128, 136, 144), 0.6, (16, 22, 28)
_LINES = {True: (86, 180, 233), False: (230, 159, 0)}  # by whether a patch is in the rule
_BADGES = {True: "#0072b2", False: "#b34700"}
_FONT_SIZE, _BADGE_HEIGHT, _DASH = 11, 16, 4


class Mark(NamedTuple):
    """A patch to outline and number."""

    patch: int
    at: tuple[float, float]  # as shares of the width and the height
    in_rule: bool


def fitted(image: Array, side: int, box: Size, thinnest: int) -> Size:
    """The image's shape at the area of a square, within a box. Only a sliver is stretched."""
    height, width = image.shape[:2]
    scale = min(side / math.sqrt(width * height), box[0] / width, box[1] / height)
    return max(round(width * scale), thinnest), max(round(height * scale), thinnest)


class Painter:
    """Draws images in the value range of the explained one, so that they can be compared."""

    def __init__(self, image: Array) -> None:
        pixels = np.atleast_3d(image)
        self._colours = _value_range(pixels[..., :3])
        alpha = pixels[..., 3:]
        self._opaque = _value_range(alpha)[1] if alpha.any() and alpha.min() >= 0 else None
        self._is_small = pixels[..., 0].size <= _FEW_PIXELS

    def url(self, image: Array, size: Size) -> str:
        try:
            return self._encoded(self._picture(image, size))
        except ImportError:
            return ""

    def marked_url(self, image: Array, segments: Array, marks: Sequence[Mark], size: Size) -> str:
        """The marks are in the pixels, as an untrusted notebook strips SVG and positioning."""
        try:
            from PIL import Image
        except ImportError:
            return ""

        size = size[0] * _DENSITY, size[1] * _DENSITY
        pixels, segments = np.array(self._picture(image, size)), resampled(segments, size)
        if kept := [mark.patch for mark in marks if mark.in_rule]:
            free = ~np.isin(segments, kept)
            pixels[free] = pixels[free] * (1 - _VEIL_OPACITY) + np.multiply(_VEIL, _VEIL_OPACITY)
        _outline(pixels, segments, marks)
        picture = Image.fromarray(pixels)
        _number(picture, marks)
        return self._encoded(picture)

    def _picture(self, image: Array, size: Size) -> "Image":
        from PIL import Image

        def layer(values: Array, low: float, high: float) -> "Image.Image":
            levels = (values.astype(np.float32) - low) * (255 / ((high - low) or 1))
            levels = levels.round().clip(0, 255).astype(np.uint8)
            way = Image.Resampling.NEAREST if self._is_small else Image.Resampling.BICUBIC
            flat = levels[..., 0] if levels.shape[2] == 1 else levels
            return Image.fromarray(flat).resize(size, way)

        pixels = np.atleast_3d(image)
        picture = layer(pixels[..., :3], *self._colours).convert("RGB")
        if self._opaque is None:
            return picture
        checks = Image.fromarray(_CHECKS[_chequered(size, _CHECK_SIDE).astype(int)]).convert("RGB")
        return Image.composite(picture, checks, layer(pixels[..., 3:], 0, self._opaque))

    def _encoded(self, picture: "Image") -> str:
        form, file = "PNG" if self._is_small else "JPEG", io.BytesIO()
        picture.save(file, form, quality=75)
        return f"data:image/{form.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def _value_range(values: Array) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if low >= 0 and (high <= 1 or 64 < high <= 255):
        return 0, 1 if high <= 1 else 255
    return low, high


def _chequered(size: Size, side: int) -> Bools:
    columns, rows = (np.arange(length) // side % 2 for length in size)
    return np.asarray(rows[:, None] != columns)


def _outline(pixels: Array, segments: Array, marks: Sequence[Mark]) -> None:
    """Light lines on a dark one, so that they show on any picture."""
    from scipy import ndimage  # here, to keep it out of the import of the package

    def near_edges(patches: list[int], reach: int) -> Bools:
        numbers = np.searchsorted(sorted(patches), segments) + 1
        labels = np.pad(np.where(np.isin(segments, patches), numbers, 0), 1)
        spread = ndimage.morphological_gradient(labels, size=(2 * reach + 1,) * 2)
        return np.asarray(spread[1:-1, 1:-1] > 0)

    pixels[near_edges([mark.patch for mark in marks], 2 * _DENSITY)] = _HALO
    dashes = _chequered((pixels.shape[1], pixels.shape[0]), _DASH * _DENSITY)
    for in_rule in (False, True):
        line = near_edges([mark.patch for mark in marks if mark.in_rule == in_rule], _DENSITY)
        pixels[line & (dashes | in_rule)] = _LINES[in_rule]


def _number(picture: "Image", marks: Sequence[Mark]) -> None:
    from PIL import ImageDraw, ImageFont

    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(_FONT_SIZE * _DENSITY)
    for mark in marks:
        text, down = str(mark.patch), _BADGE_HEIGHT * _DENSITY / 2
        across = max(down, pen.textlength(text, font) / 2 + down / 2)
        x = min(max(mark.at[0] * picture.width, across), picture.width - across)
        y = min(max(mark.at[1] * picture.height, down), picture.height - down)
        box = x - across, y - down, x + across, y + down
        pen.rounded_rectangle(box, down, _BADGES[mark.in_rule], "white", _DENSITY)
        pen.text((x, y), text, "white", font, anchor="mm")
