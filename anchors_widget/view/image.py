"""Draw the explained image and its examples.

The rule is drawn in pixels, on a transparent layer over the image, because an untrusted notebook
strips SVG. Pictures need Pillow, which comes with the image extra.
"""

import base64
import io
import math
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Bools
from anchors_widget.results.display_data import Example, ImageScene
from anchors_widget.rules.rule import Rule
from anchors_widget.view.markup import Content, Element, tag

if TYPE_CHECKING:
    from PIL.Image import Image

Size: TypeAlias = tuple[int, int]  # width and height

_CLICK_GRID = 96  # pixels along the longer side, at which clicks are mapped to patches
_SEARCH_SIDE = 96  # pixels; a patch is scaled to this size to find a place for its number
_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_FEW_PIXELS = 64 * 64  # in an image up to this size, each pixel is drawn as a sharp square
_CHECKS, _CHECK_SIDE = np.array([204, 160], np.uint8), 8  # shown behind transparency
_DENSITY = 2  # picture pixels for each pixel of the page, so that the numbers are sharp
# The veil covers what is outside the rule. It is a middle grey, so black and white both stand out.
_VEIL, _HALO = (128, 136, 144, 153), (16, 22, 28, 255)
_SOLID, _DASHED = (86, 180, 233, 255), (230, 159, 0, 255)
_BADGES = {True: "#0072b2", False: "#b34700"}  # by whether a patch is in the rule
_FONT_SIZE, _BADGE_HEIGHT, _DASH = 11, 16, 4


class Mark(NamedTuple):
    """A patch to outline and number."""

    patch: int
    at: tuple[float, float]  # as shares of the width and the height
    in_rule: bool


def image_and_examples(
    scene: ImageScene, rule: Rule, for_report: bool
) -> tuple[Content, Callable[[Example[Any], bool, str], Content]]:
    """Draw the image with the rule's patches, and return a function that draws an example."""
    kept: Sequence[Any] = rule.features
    common = scene.perturbed.flips_patch
    named = [] if common is None or common in kept else [common]
    marks = [Mark(each, middle(scene.segments == each), each in kept) for each in [*kept, *named]]
    places = " ".join(_place(mark, scene.segments) for mark in marks)
    if not find_spec("PIL"):
        return tag("p", f"Pictures need the image extra. {places}"), lambda *_: None
    painter = Painter(scene.image)
    size = fitted(scene.image, side=280, box=(760, 400), thinnest=36)
    small = fitted(scene.image, side=100, box=(208, 160), thinnest=16)
    outline = _url(rule_layer(scene.segments, marks[: len(kept)], small, is_bare=True))
    legend = [f"Solid outline: the rule's patch{'es' * (len(kept) > 1)}."] * bool(kept)
    legend += [f"Dashed: patch {patch}, which the flips have in common." for patch in named]
    picture = painter.url(scene.image, (size[0] * _DENSITY, size[1] * _DENSITY))
    layer = _url(rule_layer(scene.segments, marks, size))
    control = None if for_report else _clickable_patches(scene)
    own = _layered(picture, layer, size, " ".join(["The explained image.", *legend]), control)

    def draw(example: Example[Array], *_: Any) -> Content:
        return _layered(painter.url(example.input, small), outline, small, "")

    caption = tag("p.quiet", " ".join(legend), words=places)
    return tag("div.own-image", own, caption, style=f"width:{size[0]}px"), draw


def _layered(image: str, layer: str, size: Size, alt: str, more: Content = None) -> Element:
    width, height = size
    # A margin in percent refers to the width, so the layer stays in place at any size.
    shape, lift = f"aspect-ratio:{width}/{height}", f"margin-top:-{height / width:.3%}"
    layers = tag("img", src=image, alt=alt, style=shape), tag("img", src=layer, alt="", style=lift)
    return tag("div.picture", layers, more, style=f"width:{width}px")


def _clickable_patches(scene: ImageScene) -> Element:
    """A control with an SVG path for each patch, made of its runs of pixels."""
    size = fitted(scene.segments, _CLICK_GRID, (_CLICK_GRID, _CLICK_GRID), 16)
    paths = {each.name: "" for each in scene.features}
    for y, line in enumerate(resampled(scene.segments, size)):
        starts = np.flatnonzero(np.diff(line, prepend=line[0] - 1))
        for x, length in zip(starts, np.diff(starts, append=len(line)), strict=True):
            paths[line[x]] += f"M{x} {y}h{length}v1h-{length}z"
    return tag("Patches", size=size, patches=[(f"patch {n}", path) for n, path in paths.items()])


def _place(mark: Mark, segments: Array) -> str:
    """Say where a patch lies, for documents that cannot show the picture."""
    mask, (x, y) = segments == mark.patch, mark.at
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return (
        f"Patch {mark.patch}: {_PLACES[int(3 * y)][int(3 * x)]}, within rows {rows[0]}–{rows[-1]} "
        f"and columns {columns[0]}–{columns[-1]}."
    )


# Pictures


def fitted(image: Array, side: int, box: Size, thinnest: int) -> Size:
    """A display size with the image's proportions and the area of a square of `side` pixels.

    It fits within `box`. A side that would be under `thinnest` pixels is stretched.
    """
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
        """Encode an image as a data URL."""
        from PIL import Image

        if not self._is_small:  # leave any enlarging to the browser
            size = min(size[0], image.shape[1]), min(size[1], image.shape[0])

        def layer(values: Array, low: float, high: float) -> "Image.Image":
            levels = (values.astype(np.float32) - low) * (255 / ((high - low) or 1))
            levels = levels.round().clip(0, 255).astype(np.uint8)
            way = Image.Resampling.NEAREST if self._is_small else Image.Resampling.BICUBIC
            flat = levels[..., 0] if levels.shape[2] == 1 else levels
            return Image.fromarray(flat).resize(size, way)

        pixels = np.atleast_3d(image)
        picture = layer(pixels[..., :3], *self._colours).convert("RGB")
        if self._opaque is not None:
            checks = Image.fromarray(_CHECKS[_chequered(size, _CHECK_SIDE).astype(int)])
            alpha = layer(pixels[..., 3:], 0, self._opaque)
            picture = Image.composite(picture, checks.convert("RGB"), alpha)
        return _url(picture, is_exact=self._is_small)


def _url(picture: "Image", is_exact: bool = True) -> str:
    file = io.BytesIO()
    picture.save(file, "WEBP", lossless=is_exact, quality=50, method=2)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def rule_layer(
    segments: Array, marks: Sequence[Mark], size: Size, is_bare: bool = False
) -> "Image":
    """Outline the marked patches. Unless the layer `is_bare`, number them and grey out the rest."""
    from PIL import Image

    density = 1 if is_bare else _DENSITY
    size = size[0] * density, size[1] * density
    numbered = np.zeros(segments.shape, np.int16)
    for number, mark in enumerate(marks, 1):
        numbered[segments == mark.patch] = number if mark.in_rule else -number
    numbered, pixels = resampled(numbered, size), np.zeros((size[1], size[0], 4), np.uint8)
    if not is_bare:
        pixels[(numbered <= 0) & (numbered > 0).any()] = _VEIL
        pixels[_borders(numbered, 2 * density)] = _HALO  # so that the lines show on any picture
    pixels[_borders(numbered.clip(max=0), density) & _chequered(size, _DASH * density)] = _DASHED
    pixels[_borders(numbered.clip(min=0), density)] = _SOLID
    layer = Image.fromarray(pixels)
    _number(layer, [] if is_bare else marks)
    return layer


def _value_range(values: Array) -> tuple[float, float]:
    """Guess the values of black and white: 0 to 1, 0 to 255, or else the image's own range."""
    low, high = float(values.min()), float(values.max())
    if low >= 0 and (high <= 1 or 64 < high <= 255):
        return 0, 1 if high <= 1 else 255
    return low, high


def _chequered(size: Size, side: int) -> Bools:
    columns, rows = (np.arange(length) // side % 2 for length in size)
    return np.asarray(rows[:, None] != columns)


def _borders(numbered: Array, width: int) -> Bools:
    """The pixels within `width` of one that has another number. Beyond the image, that is 0."""
    from scipy import ndimage

    window = 2 * width + 1, 2 * width + 1
    return np.asarray(ndimage.morphological_gradient(numbered, window, mode="constant") > 0)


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


# The geometry of patches


def resampled(segments: Array, size: tuple[int, int]) -> Array:
    """Resize an array to a width and a height, by nearest neighbour."""
    rows, columns = (
        ((np.arange(count) + 0.5) * side / count).astype(int)
        for side, count in zip(segments.shape, size[::-1], strict=True)
    )
    return np.asarray(segments[np.ix_(rows, columns)])


def middle(mask: Bools) -> tuple[float, float]:
    """The point farthest inside a patch, as shares of the image's width and height.

    The centroid would not do: for a bent patch it can lie on the edge, or outside.
    """
    from scipy import ndimage  # imported here, because it would slow down importing the package

    [(rows, columns)] = ndimage.find_objects(mask.view(np.uint8))
    box = mask[rows, columns]
    height, width = (math.ceil(side * _SEARCH_SIDE / max(box.shape)) for side in box.shape)
    depth = np.asarray(ndimage.distance_transform_edt(np.pad(resampled(box, (width, height)), 1)))
    deepest = np.argwhere(depth == depth.max()) - 0.5
    nearest = deepest[np.argmin(((deepest - deepest.mean(axis=0)) ** 2).sum(axis=1))]
    y, x = (nearest * box.shape / (height, width) + (rows.start, columns.start)) / mask.shape
    return float(x), float(y)
