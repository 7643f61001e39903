"""One image, as patches that can be kept or changed."""

import copy
import hashlib
from collections.abc import Sequence

import numpy as np

from anchors_widget._utils.arrays import Array, Bools
from anchors_widget.rules.part_predicates import Patch
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.parts_space import PartsSpace
from anchors_widget.sampling.perturbation_space import INSTANCE, Donors


class PatchSpace(PartsSpace):
    """A donor index numbers the image that a changed patch is filled from."""

    def __init__(self, image: Array, segments: Array, fills: Sequence[Array]) -> None:
        names, patches = np.unique(segments, return_inverse=True)
        content = hashlib.blake2b(image.tobytes() + segments.tobytes()).digest()
        super().__init__(names.tolist(), repr((image.shape, image.dtype.str)).encode() + content)
        self.image, self.segments, self.fills = image, segments, fills
        # As runs along the rows, a sample's mask is built by repetition and copied in stretches.
        patches = patches.ravel()
        starts = np.flatnonzero(np.diff(patches, prepend=-1))
        self._run_patches = patches[starts]
        self._run_lengths = np.diff(starts, append=len(patches)) * (image.size // len(patches))
        self._predicates: dict[int, Patch] = {}

    def with_fills(self, fills: Sequence[Array]) -> "PatchSpace":
        other = copy.copy(self)
        other.fills = fills
        return other

    def fill(self, kept: Bools, rng: np.random.Generator) -> Donors:
        return np.where(kept, INSTANCE, rng.integers(len(self.fills), size=kept.shape[1]))

    def build(self, donors: Donors) -> Array:
        batch = np.empty((donors.shape[1], *self.image.shape), dtype=self.image.dtype)
        batch[:] = self.image
        for image, sample in zip(batch, donors.T, strict=True):
            changed = np.repeat((sample != INSTANCE)[self._run_patches], self._run_lengths)
            np.copyto(image, self.fills[sample.max()], where=changed.reshape(image.shape))
        return batch

    def keeping(self, positions: Sequence[int]) -> Rule:
        for position in positions:
            if position not in self._predicates:
                mask = self.segments == self.names[position]
                self._predicates[position] = Patch(self.names[position], mask, self.image[mask])
        return Rule(self._predicates[position] for position in positions)
