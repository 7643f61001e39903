"""Images as data URLs, and patches as contours."""

import base64
import io

import numpy as np

from anchors_widget._utils.arrays import Array, Bools

_CONTOUR_GRID = 160  # contours are traced on at most this many pixels a side


class Painter:
    """Draws images in the value range of the explained one, so that they can be compared."""

    def __init__(self, image: Array) -> None:
        low, high = float(image.min()), float(image.max())
        if low >= 0 and (high <= 1 or 64 < high <= 255):
            low, high = 0, 1 if high <= 1 else 255
        self._low, self._scale = low, 255 / ((high - low) or 1)

    def url(self, image: Array, longest_side: int, bright: Bools | None = None) -> str:
        """An empty string where Pillow, which comes with the image extra, is not installed."""
        try:
            from PIL import Image
        except ImportError:
            return ""

        levels = (image.astype(np.float32) - self._low) * self._scale
        if levels.ndim == 3:
            levels = levels[..., :3] if levels.shape[2] >= 3 else levels[..., 0]
        if bright is not None:
            levels[~bright] = levels[~bright] * 0.3 + 25
        picture = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        # A small image keeps its pixels exactly, and the browser enlarges them.
        form = "PNG" if max(picture.size) <= 64 else "JPEG"
        picture.thumbnail((longest_side, longest_side))
        file = io.BytesIO()
        picture.save(file, form, quality=75)
        return f"data:image/{form.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def contour_grid(segments: Array) -> Array:
    height, width = segments.shape
    shrink = max(1.0, max(height, width) / _CONTOUR_GRID)
    rows, columns = (
        ((np.arange(count := max(1, round(size / shrink))) + 0.5) * size / count).astype(int)
        for size in (height, width)
    )
    return np.asarray(segments[np.ix_(rows, columns)])


def middle(mask: Bools) -> tuple[float, float]:
    """The pixel of a patch nearest its centre, which for a bent patch may itself lie outside."""
    pixels = np.argwhere(mask)[:, ::-1] + 0.5
    if not len(pixels):
        return 0.0, 0.0
    x, y = pixels[np.argmin(((pixels - pixels.mean(axis=0)) ** 2).sum(axis=1))].tolist()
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
