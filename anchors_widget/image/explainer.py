"""Anchors for one image."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.validation import brief, check_choice, check_integer
from anchors_widget.explain.explainer import Explainer
from anchors_widget.image import patches
from anchors_widget.image.case import ImageCase
from anchors_widget.model.output_options import Output, OutputOptions

_VALUES_IN_A_BATCH = 32 * 224 * 224 * 3


class ImageExplainer(Explainer):
    """Explains a model's prediction for an image by the patches that must stay in it.

    In a sample, each patch outside the rule is kept or filled with equal chance.

    Parameters
    ----------
    model : object with `predict`, or callable
        It gets an array of images, each of the explained image's shape and dtype.
    segments : int, array or callable
        About how many patches SLIC should find, which needs the image extra; or each pixel's
        patch as an integer array; or a function from an image to such an array.
    fill : "mean", "blur", a colour, or a list of images
        What a changed patch shows. With images, each sample takes its patches from one of them.
    batch_size : int, optional
        The most images in one call. By default 32 of 224 by 224 in colour, or as many values.
    class_names, output, target, cutoffs, random_state
        As for `TabularExplainer`.

    Examples
    --------
    >>> import numpy as np
    >>> import anchors_widget as aw
    >>> image = np.eye(4)
    >>> quarters = np.kron([[0, 1], [2, 3]], np.ones((2, 2), dtype=int))
    >>> explainer = aw.ImageExplainer(lambda batch: batch[:, 3, 3] == 1, segments=quarters)
    >>> print(explainer.explain(image).rule)
    patch 3
    """

    noun = "image"
    _effort = 0.25
    _in_lockstep = 1  # such models cost by the sample, so sharing calls gains nothing

    def __init__(
        self,
        model: Any,
        *,
        segments: Any = 25,
        fill: Any = "mean",
        class_names: Iterable[Any] | Mapping[Any, Any] | None = None,
        output: Output = "auto",
        target: Hashable | None = None,
        cutoffs: float | Iterable[float] | None = None,
        batch_size: int | None = None,
        random_state: int = 0,
    ) -> None:
        options = OutputOptions.checked(output, target, cutoffs, class_names)
        super().__init__(
            model, options, "perturbed", 4096 if batch_size is None else batch_size, random_state
        )
        self._fits_batches = batch_size is None
        if not callable(segments):
            is_count = np.ndim(segments) == 0
            segments = (
                check_integer("segments", segments, 1, patches.MOST_PATCHES)
                if is_count
                else np.array(segments)
            )
        self._segments = segments
        self._fill = (
            check_choice("fill, unless a colour or images,", fill, ("mean", "blur"))
            if isinstance(fill, str)
            else _as_numbers(fill)
        )

    def _inputs_of(self, rows: Any) -> Sequence[Any]:
        if isinstance(rows, list | tuple) and all(np.ndim(row) >= 2 for row in rows):
            return rows
        array = np.asarray(rows)
        is_many = array.ndim == 4 or (array.ndim == 3 and array.shape[2] not in patches.CHANNELS)
        return list(array) if is_many else [rows]

    def _case(self, row: Any) -> ImageCase:
        image = patches.as_image(row)
        if isinstance(self._segments, int):
            segments = patches.slic_segments(image, self._segments)
        else:
            given = self._segments(image.copy()) if callable(self._segments) else self._segments
            segments = patches.as_segments(given, image)
        case = ImageCase(image, segments, self._backgrounds(image, segments))
        if self._fits_batches:
            case.largest_batch = max(1, _VALUES_IN_A_BATCH // image.size)
        return case

    def _facts(self) -> tuple[int, dict[str, Any]]:
        fill: Any = self._fill
        if not isinstance(fill, str):
            fill = fill.tolist() if fill.ndim < 2 else f"{len(fill)} images"
        return 0, {
            "segments": self._segments if isinstance(self._segments, int) else "own",
            "fill": fill,
        }

    def _backgrounds(self, image: Array, segments: Array) -> Sequence[Array]:
        fill = self._fill
        if isinstance(fill, str):
            numbered = np.unique(segments, return_inverse=True)[1].reshape(segments.shape)
            return [
                patches.blurred(image) if fill == "blur" else patches.patch_means(image, numbered)
            ]
        if fill.shape in ((), image.shape[2:]):
            fill = np.broadcast_to(fill, image.shape)
        fill = fill[None] if fill.shape == image.shape else fill
        fits = (
            fill.dtype == image.dtype
            or image.dtype.kind == "f"
            or np.array_equal(fill.astype(image.dtype), fill)
        )
        if fill.shape[1:] != image.shape or not fits:
            raise ValueError(
                f"fill must be a colour or images that suit the image's shape {image.shape} and "
                f"dtype {image.dtype}; got {brief(self._fill)}."
            )
        return list(fill.astype(image.dtype, copy=False))


def _as_numbers(fill: Any) -> Array:
    try:
        array = np.array(fill)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf" or not array.size or not np.isfinite(array).all():
        raise ValueError(
            f"fill must be 'mean', 'blur', a colour, or images of one shape; got {brief(fill)}."
        )
    return array
