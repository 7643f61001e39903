"""One image, as patches that can be kept or changed."""

import hashlib
from collections.abc import Sequence

import numpy as np

from anchors_widget._utils.arrays import Array, Bools, Ints
from anchors_widget.explain.case import INSTANCE, Donors, Measurement, Target
from anchors_widget.explain.parts import PartsCase
from anchors_widget.records.evidence import Evidence, Notice
from anchors_widget.records.scene import Feature, ImageScene, Scene
from anchors_widget.rules.part_predicates import Patch
from anchors_widget.rules.rule import Rule

_EXAMPLES = 8
_MOST_EXAMPLE_BYTES = 24_000_000


class ImageCase(PartsCase):
    """A pick is the background that a changed patch shows."""

    def __init__(self, image: Array, segments: Array, backgrounds: Sequence[Array]) -> None:
        names, patches = np.unique(segments, return_inverse=True)
        content = hashlib.blake2b(image.tobytes() + segments.tobytes()).digest()
        super().__init__(names.tolist(), repr((image.shape, image.dtype.str)).encode() + content)
        self._image, self._segments, self._backgrounds = image, segments, backgrounds
        # As runs along the rows, a sample's mask is built by repetition and copied in stretches.
        patches = patches.ravel()
        starts = np.flatnonzero(np.diff(patches, prepend=-1))
        self._run_patches = patches[starts]
        self._run_lengths = np.diff(starts, append=len(patches)) * (image.size // len(patches))
        self._predicates: dict[int, Patch] = {}

    def fill(self, kept: Bools, rng: np.random.Generator) -> Donors:
        return np.where(kept, INSTANCE, rng.integers(len(self._backgrounds), size=kept.shape[1]))

    def inputs(self, picks: Donors) -> Array:
        batch = np.empty((picks.shape[1], *self._image.shape), dtype=self._image.dtype)
        batch[:] = self._image
        for image, sample in zip(batch, picks.T, strict=True):
            changed = np.repeat((sample != INSTANCE)[self._run_patches], self._run_lengths)
            np.copyto(image, self._backgrounds[sample.max()], where=changed.reshape(image.shape))
        return batch

    def example(self, picks: Ints) -> Array:
        image: Array = self.inputs(picks[:, None])[0]
        return image

    def keeping(self, positions: Sequence[int]) -> Rule:
        for position in positions:
            if position not in self._predicates:
                mask = self._segments == self.names[position]
                self._predicates[position] = Patch(self.names[position], mask, self._image[mask])
        return Rule(self._predicates[position] for position in positions)

    def report(
        self, rule: Rule, target: Target, measured: Measurement, evidence: Evidence
    ) -> tuple[Scene, list[Notice]]:
        count = int(np.clip(_MOST_EXAMPLE_BYTES // (2 * self._image.nbytes), 1, _EXAMPLES))
        scene = ImageScene(
            image=self._image,
            segments=self._segments,
            features=tuple(Feature(name, name, "other") for name in self.names),
            perturbed=self.examples(measured, target, count),
        )
        notices = []
        if all(np.array_equal(self._image, background) for background in self._backgrounds):
            notices.append(
                Notice(
                    "fill_changes_nothing",
                    "Filling a patch leaves this image as it is, so every sample is the image "
                    "itself: pass a colour or other images as fill=.",
                )
            )
        return scene, notices
