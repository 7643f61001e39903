"""Images, which have no real inputs to draw on: only their own patches and what fills them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from anchors_widget.explain.parts_modality import PartsModality, part_examples, shown_samples
from anchors_widget.explain.sampler import Measurement, Problem, Sampler
from anchors_widget.image import patches
from anchors_widget.image.fill_check import FillChecked, FillCheckingSampler
from anchors_widget.image.fills import fill_images
from anchors_widget.image.patch_space import PatchSpace
from anchors_widget.records.evidence import Evidence, Notice, SamplerName
from anchors_widget.records.scene import Example, Feature, ImageScene, Scene
from anchors_widget.rules.rule import Rule

_VALUES_IN_A_BATCH = 32 * 224 * 224 * 3
_EXAMPLES, _MOST_EXAMPLE_BYTES = 8, 24_000_000


class ImageModality(PartsModality):
    noun = "image"
    scores_examples = False
    samplers: ClassVar[Mapping[SamplerName, type[Sampler]]] = {"perturbed": FillCheckingSampler}

    def __init__(self, segments: Any, fits_batches: bool, fill: Any, random_state: int) -> None:
        self._segments, self._fill, self._fits_batches = segments, fill, fits_batches
        if not isinstance(fill, str):
            fill = fill.tolist() if fill.ndim < 2 else f"{len(fill)} images"
        self.options = {"segments": segments if isinstance(segments, int) else "own", "fill": fill}

    def split(self, rows: Any) -> Sequence[Any]:
        rows = list(rows) if isinstance(rows, pd.Series) else rows
        if isinstance(rows, list | tuple) and all(np.ndim(row) >= 2 for row in rows):
            return rows
        array = rows if isinstance(rows, np.ndarray) else patches.pixels_of(rows)
        is_many = array.ndim == 4 or (array.ndim == 3 and array.shape[2] not in patches.CHANNELS)
        if (
            is_many
            and array.ndim == 3
            and (len(array) in (3, 4) or array.shape[2] == 2 < array.shape[1])
        ):
            # These may be the channels of one image. A stack of one is the same either way.
            raise ValueError(
                f"{patches.shape_problem(array)} If these are {len(array)} grey images, pass them "
                "as list(images)."
            )
        return list(array) if is_many else [rows]

    def split_copy(self, rows: Any) -> Sequence[Any]:
        return list(map(patches.pixels_of, self.split(rows)))

    def space(self, row: Any) -> PatchSpace:
        image = patches.as_image(row)
        if isinstance(self._segments, int):
            segments = patches.slic_segments(image, self._segments)
        else:
            given = self._segments(image.copy()) if callable(self._segments) else self._segments
            segments = patches.as_segments(given, image)
        space = PatchSpace(image, segments, fill_images(self._fill, image, segments))
        if self._fits_batches:
            space.largest_batch = max(1, _VALUES_IN_A_BATCH // image.size)
        return space

    def scene(
        self, problem: Problem, rule: Rule, measured: Measurement, evidence: Evidence
    ) -> tuple[Scene, list[Notice]]:
        space: PatchSpace = problem.space
        count = int(np.clip(_MOST_EXAMPLE_BYTES // (2 * space.image.nbytes), 1, _EXAMPLES))
        outcome, donors = problem.initial.fingerprint.decoder.outcome, measured.donors
        flips, holds = (
            [Example(space.build(donors[:, [i]])[0], outcome(measured.labels[i])) for i in side]
            for side in shown_samples(
                space.bins(donors), measured.labels == problem.initial.label, count
            )
        )
        scene = ImageScene(
            image=space.image,
            segments=space.segments,
            features=tuple(Feature(name, name, "other") for name in space.names),
            perturbed=part_examples(problem, measured, flips, holds),
            fill_offer=measured.offer if isinstance(measured, FillChecked) else None,
        )
        return scene, []
