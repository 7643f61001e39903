"""What the model said of some inputs. A few of them, asked again, are its fingerprint."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchors_widget._utils.arrays import Array, Ints
from anchors_widget.model.batches import Inputs
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.outputs import float_slack, gaps


class ModelChanged(Exception):
    """A fingerprint no longer matches. The predictor forgets all that it knew, and starts again."""


class AnswersMoved(Exception):
    """Inputs that were asked about twice in one run got other answers the second time."""

    def __init__(self, before: Array) -> None:
        self.before = before


@dataclass(frozen=True)
class Predictions:
    inputs: Inputs
    outputs: Array
    decoder: OutputDecoder
    noise: float | None = None  # if non-deterministic, the share of labels changed by a repeat
    depends_on_batch: bool = False  # if so, each input was asked about alone

    @cached_property
    def labels(self) -> Array:
        return self.decoder.labels(self.outputs)

    @property
    def scores(self) -> Array | None:
        """The numbers that the labels were cut from, if they were."""
        return self.decoder.values(self.outputs) if self.decoder.cutoffs else None

    def __getitem__(self, index: slice | Ints) -> "Predictions":
        return replace(self, inputs=self.inputs[index], outputs=self.outputs[index].copy())

    def moved(self, positions: Ints, outputs: Array) -> Ints:
        """Those of the positions for which new outputs differ by more than last digits."""
        return positions[gaps(self.outputs[positions], outputs, float_slack(self.outputs)) > 0]

    def disagreement(self, outputs: Array) -> float | None:
        """The share of labels that other outputs change. None if they are the same outputs."""
        if not len(self.moved(np.arange(len(self.outputs)), outputs)):
            return None
        return float(np.mean(self.labels != self.decoder.labels(outputs)))

    def check(self, outputs: Array) -> None:
        """Raise unless these are the outputs that the same model would give again."""
        if not len(self.moved(np.arange(len(self.outputs)), outputs)):
            return
        if (
            self.noise is None
            or outputs.shape != self.outputs.shape
            or (self.disagreement(outputs) or 0) > 2 * self.noise + 0.1
        ):
            raise ModelChanged
