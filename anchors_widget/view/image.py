"""Describe the explained image and its examples.

The rule is drawn once, into the picture's pixels, and every display shows that picture. The
patches' contours only make them clickable and mark them on the small examples. Pictures need
Pillow, which comes with the image extra. Without it, each URL is empty.
"""

import base64
import io
import math
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Bools
from anchors_widget.results.display_data import Example, ImageScene
from anchors_widget.view.types import Contour, ImageView, Sample

_GRID_PIXELS = 160 * 160  # the most pixels that contours are traced on
_SEARCH_SIDE = 96  # pixels; a patch is scaled to this size to find a place for its number

_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)

if TYPE_CHECKING:
    from PIL.Image import Image

Size: TypeAlias = tuple[int, int]  # width and height

_FEW_PIXELS = 64 * 64  # in an image up to this size, each pixel is drawn as a sharp square
_CHECKS, _CHECK_SIDE = np.array([204, 160], np.uint8), 8  # shown behind transparency
_DENSITY = 2  # picture pixels for each pixel of the page, so that the numbers are sharp
# The veil covers what is outside the rule. It is a middle grey, so black and white both stand out.
_VEIL, _VEIL_OPACITY, _HALO = (128, 136, 144), 0.6, (16, 22, 28)
_SOLID, _DASHED = (86, 180, 233), (230, 159, 0)
_BADGES = {True: "#0072b2", False: "#b34700"}  # by whether a patch is in the rule
_FONT_SIZE, _BADGE_HEIGHT, _DASH = 11, 16, 4


class Mark(NamedTuple):
    """A patch to outline and number."""

    patch: int
    at: tuple[float, float]  # as shares of the width and the height
    in_rule: bool


def image_view(
    scene: ImageScene, kept: tuple[Any, ...]
) -> tuple[ImageView, Callable[[Example[Any], bool], Sample]]:
    """Describe the image with its `kept` patches, and return how to draw an example."""
    painter, grid = Painter(scene.image), contour_grid(scene.segments)
    shown_size = fitted(scene.image, side=300, box=(760, 440), thinnest=36)
    sample_size = fitted(scene.image, side=100, box=(208, 160), thinnest=16)
    named = [patch for patch in _named_patches(scene) if patch not in kept]
    marks = [
        Mark(patch, middle(scene.segments == patch), patch in kept) for patch in (*kept, *named)
    ]

    def draw(example: Example[Array], _holds: bool) -> Sample:
        picture = painter.url(example.input, sample_size)
        return Sample(pieces=[], picture=picture, prediction=example.prediction)

    view = ImageView(
        kind="image",
        picture=painter.marked_url(scene.image, scene.segments, marks, shown_size),
        size=(grid.shape[1], grid.shape[0]),
        shown_size=shown_size,
        sample_size=sample_size,
        contours=[
            Contour(feature=index, name=f"patch {each.name}", path=contour_path(grid == each.name))
            for index, each in enumerate(scene.features)
        ],
        legend=_legend(len(kept), named),
        places=" ".join(_place(mark, scene.segments) for mark in marks),
    )
    if scene.fill_offer:
        view["offered_fill"] = scene.fill_offer.argument
    return view, draw


def _named_patches(scene: ImageScene) -> list[int]:
    """The patches that the note on the flips mentions. A result stores only that sentence."""
    numbers = re.findall(r"\bpatch (-?\d+)", scene.perturbed.flips_share or "")
    return list(map(int, numbers))


def _legend(n_kept: int, named: list[int]) -> str:
    rule = f"Solid outline: the rule's {'patch' if n_kept == 1 else 'patches'}."
    others = [f"Dashed: patch {patch}, named beside the flips." for patch in named]
    return " ".join([rule] * bool(n_kept) + others)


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
        if not self._is_small:  # leave any enlarging to the browser
            size = min(size[0], image.shape[1]), min(size[1], image.shape[0])
        try:
            return self._encoded(self._picture(image, size))
        except ImportError:
            return ""

    def marked_url(self, image: Array, segments: Array, marks: Sequence[Mark], size: Size) -> str:
        """Encode the image with the marked patches outlined and numbered, and the rest greyed.

        The marks are drawn in pixels because an untrusted notebook strips SVG and positioning.
        """
        try:
            from PIL import Image
        except ImportError:
            return ""

        size = size[0] * _DENSITY, size[1] * _DENSITY
        picture, numbered = self._picture(image, size), np.zeros(segments.shape, np.int16)
        for number, mark in enumerate(marks, 1):
            numbered[segments == mark.patch] = number if mark.in_rule else -number
        numbered = resampled(numbered, size)
        if any(mark.in_rule for mark in marks):
            veil = (numbered <= 0) * np.uint8(255 * _VEIL_OPACITY)
            picture.paste(_VEIL, mask=Image.fromarray(veil))
        for colour, line in _contour_lines(numbered):
            picture.paste(colour, mask=Image.fromarray(line))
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
    """Guess the values of black and white: 0 to 1, 0 to 255, or else the image's own range."""
    low, high = float(values.min()), float(values.max())
    if low >= 0 and (high <= 1 or 64 < high <= 255):
        return 0, 1 if high <= 1 else 255
    return low, high


def _chequered(size: Size, side: int) -> Bools:
    columns, rows = (np.arange(length) // side % 2 for length in size)
    return np.asarray(rows[:, None] != columns)


def _contour_lines(numbered: Array) -> list[tuple[tuple[int, int, int], Bools]]:
    """Colours and masks that draw light lines on a dark one, which show on any picture.

    In `numbered`, the rule's patches are positive, and the other marked ones are negative.
    """
    solid, dashed = (_edges(np.where(side, numbered, 0)) for side in (numbered > 0, numbered < 0))
    dashes = _chequered((numbered.shape[1], numbered.shape[0]), _DASH * _DENSITY)
    return [
        (_HALO, _widened(solid | dashed, 2 * _DENSITY - 1)),
        (_DASHED, _widened(dashed, _DENSITY - 1) & dashes),
        (_SOLID, _widened(solid, _DENSITY - 1)),
    ]


def _edges(numbered: Array) -> Bools:
    around = np.pad(numbered, 1)
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return np.asarray(np.any([each != numbered for each in neighbours], axis=0))


def _widened(line: Bools, pixels: int) -> Bools:
    for _ in range(pixels):
        line = line | _edges(line)
    return line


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


def contour_grid(segments: Array) -> Array:
    """Shrink a large array of patch numbers, so that its contours are quick to trace."""
    shrink = max(1.0, math.sqrt(segments.size / _GRID_PIXELS))
    height, width = (max(1, round(side / shrink)) for side in segments.shape)
    return resampled(segments, (width, height))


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
    y, x = (
        (nearest * box.shape / (height, width) + (rows.start, columns.start)) / mask.shape
    ).tolist()
    return x, y


def contour_path(mask: Bools) -> str:
    """An SVG path around a set of pixels, along their edges, holes included."""
    padded = np.pad(mask, 1)
    following: dict[tuple[int, int], list[tuple[int, int]]] = {}
    # For each side of a pixel: the neighbour that must be outside, and the edge's two ends.
    sides = (
        ((0, 1), (0, 0), (1, 0)),
        ((1, 2), (1, 0), (1, 1)),
        ((2, 1), (1, 1), (0, 1)),
        ((1, 0), (0, 1), (0, 0)),
    )
    for (down, right), start, end in sides:
        neighbours = padded[down : down + mask.shape[0], right : right + mask.shape[1]]
        for y, x in np.argwhere(mask & ~neighbours).tolist():
            following.setdefault((x + start[0], y + start[1]), []).append((x + end[0], y + end[1]))
    path = []
    while following:
        here = next(iter(following))
        path.append(f"M{here[0]} {here[1]}")
        moves: list[list[int]] = []
        while here in following:
            there = following[here].pop()
            if not following[here]:
                del following[here]
            axis = int(there[0] == here[0])
            if moves and moves[-1][0] == axis:
                moves[-1][1] += there[axis] - here[axis]
            else:
                moves.append([axis, there[axis] - here[axis]])
            here = there
        path += [f"{'hv'[axis]}{length}" for axis, length in moves] + ["z"]
    return "".join(path)
