"""The explained image and its samples."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from anchors_widget._utils.types import Array, Bools
from anchors_widget.records.scene import Example, ImageScene
from anchors_widget.view.blocks import Block, Paragraph, Picture, Span
from anchors_widget.view.contours import contour_grid, contour_path, middle
from anchors_widget.view.instance_description import Contour, ImageView, Sample
from anchors_widget.view.pictures import Mark, Painter, fitted

_PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)


def image_view(
    scene: ImageScene, kept: tuple[Any, ...]
) -> tuple[ImageView, Callable[[Example[Any], bool], Sample]]:
    painter, grid = Painter(scene.image), contour_grid(scene.segments)
    shown_size = fitted(scene.image, side=300, box=(760, 440), thinnest=36)
    sample_size = fitted(scene.image, side=100, box=(208, 160), thinnest=16)
    height, width = grid.shape
    named = [patch for patch in _named_patches(scene) if patch not in kept]
    contours, marks = [], {}
    for index, patch in enumerate(feature.name for feature in scene.features):
        mask = grid == patch
        x, y = middle(mask) if mask.any() else _first_pixel(scene.segments == patch, grid)
        contours.append(
            Contour(feature=index, name=f"patch {patch}", path=contour_path(mask), middle=(x, y))
        )
        if patch in named:
            contours[-1]["is_named"] = True
        marks[patch] = (x / width, y / height)
    numbered = [Mark(patch, marks[patch], patch in kept) for patch in (*kept, *named)]

    def draw(example: Example[Array], _holds: bool) -> Sample:
        picture = painter.url(example.input, sample_size)
        return Sample(pieces=[], picture=picture, prediction=example.prediction)

    view = ImageView(
        kind="image",
        picture=painter.url(scene.image, shown_size),
        highlighted=painter.marked_url(scene.image, scene.segments, numbered, shown_size),
        size=(width, height),
        shown_size=shown_size,
        sample_size=sample_size,
        contours=contours,
        legend=_legend(len(kept), named),
        places=" ".join(_place(mark, scene.segments) for mark in numbered),
    )
    if scene.fill_offer:
        view["offered_fill"] = scene.fill_offer.argument
    return view, draw


def image_blocks(image: ImageView) -> Iterator[Block]:
    alt = f"The explained image. {image['legend']}".strip()
    yield Paragraph("", Picture(image["highlighted"], alt, *image["shown_size"]))
    if image["legend"]:
        caption = image["legend"] if image["highlighted"] else image["places"]
        yield Paragraph("", Span(caption, "quiet", image["places"]))


def _named_patches(scene: ImageScene) -> list[int]:
    """They are read from the sentence, which is all that a stored result has of them."""
    numbers = re.findall(r"\bpatch (-?\d+)", scene.perturbed.flips_share or "")
    return list(map(int, numbers))


def _first_pixel(mask: Bools, grid: Array) -> tuple[float, float]:
    """On the grid, for a patch so small that it falls between the grid's points."""
    y, x = ((np.argwhere(mask)[0] + 0.5) * grid.shape / mask.shape).tolist()
    return x, y


def _legend(n_kept: int, named: list[int]) -> str:
    rule = f"Solid outline: the rule's {'patch' if n_kept == 1 else 'patches'}."
    others = [f"Dashed: patch {patch}, named beside the flips." for patch in named]
    return " ".join([rule] * bool(n_kept) + others)


def _place(mark: Mark, segments: Array) -> str:
    mask, (x, y) = segments == mark.patch, mark.at
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return (
        f"Patch {mark.patch}: {_PLACES[int(3 * y)][int(3 * x)]}, within rows {rows[0]}–{rows[-1]} "
        f"and columns {columns[0]}–{columns[-1]}."
    )
