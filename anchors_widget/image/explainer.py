"""Anchors for one image."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from anchors_widget._utils.validation import check_integer
from anchors_widget.explain.explainer import Explainer
from anchors_widget.image import patches
from anchors_widget.image.fills import as_fill
from anchors_widget.image.image_modality import ImageModality
from anchors_widget.model.output_options import Output, OutputOptions
from anchors_widget.model.predictor import Predictor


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
        If it hides so little that no patch is needed, the result names a colour that hides more.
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
        predictor = Predictor(model, options, 4096 if batch_size is None else batch_size)
        if not callable(segments):
            is_count = np.ndim(segments) == 0
            segments = (
                check_integer("segments", segments, 1, patches.MOST_PATCHES)
                if is_count
                else np.array(segments)
            )
        self._modality_with = partial(ImageModality, segments, batch_size is None)
        modality = partial(self._modality_with, as_fill(fill))
        super().__init__(predictor, modality, "perturbed", random_state)

    def _with_fill(self, fill: Any) -> "ImageExplainer":
        """An explainer as if built with another fill. It calls the model only once it is used."""
        other = copy.copy(self)
        other._modality_for = partial(self._modality_with, as_fill(fill))
        other._set_up(self.random_state)
        return other
