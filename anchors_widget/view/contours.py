"""Patches as contours, and where their numbers go."""

import math

import numpy as np

from anchors_widget._utils.types import Array, Bools

_GRID_PIXELS = 160 * 160  # contours are traced on about this many, at most
_FINE_SIDE = 32  # a patch of few pixels is enlarged to this, to find a point between them


def contour_grid(segments: Array) -> Array:
    shrink = max(1.0, math.sqrt(segments.size / _GRID_PIXELS))
    height, width = (max(1, round(side / shrink)) for side in segments.shape)
    return resampled(segments, (width, height))


def resampled(segments: Array, size: tuple[int, int]) -> Array:
    rows, columns = (
        ((np.arange(count) + 0.5) * side / count).astype(int)
        for side, count in zip(segments.shape, size[::-1], strict=True)
    )
    return np.asarray(segments[np.ix_(rows, columns)])


def middle(mask: Bools) -> tuple[float, float]:
    """A point deep inside a patch. The centre of a bent one may lie on its edge, or outside."""
    from scipy import ndimage  # here, to keep it out of the import of the package

    [box] = ndimage.find_objects(mask.view(np.uint8))
    zoom = math.ceil(_FINE_SIDE / max(mask[box].shape))
    fine = np.pad(mask[box].repeat(zoom, axis=0).repeat(zoom, axis=1), 1)
    depth = np.asarray(ndimage.distance_transform_edt(fine))
    deepest = np.argwhere(depth == depth.max()) - 0.5
    nearest = deepest[np.argmin(((deepest - deepest.mean(axis=0)) ** 2).sum(axis=1))]
    y, x = (nearest / zoom).tolist()
    return round(box[1].start + x, 2), round(box[0].start + y, 2)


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
