"""Noticing that a model was refitted in place, or does not answer the same way twice."""

from dataclasses import dataclass

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget.explain.case import Donors
from anchors_widget.model.decoder import OutputDecoder


class ModelChanged(Exception):
    """Remembered answers no longer hold. The explainer drops its caches and starts again."""


def same_answers(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    if first.dtype.kind == "f" and second.dtype.kind == "f":
        # A network's last digits depend on the size of the batch.
        finite = np.abs(first[np.isfinite(first)])
        slack = 1e-4 * (finite.max() if len(finite) else 0)
        return bool(np.allclose(first, second, rtol=0, atol=slack))
    return bool(np.array_equal(first, second))


@dataclass(frozen=True)
class Guard:
    """Remembered inputs, sent along with a run's first call."""

    picks: Donors
    answers: Array
    reading: OutputDecoder
    noise: float | None  # for a model that wavers, the share of labels that changed on a repeat

    @classmethod
    def after_repeat(
        cls, picks: Donors, first: Array, second: Array, reading: OutputDecoder
    ) -> "Guard":
        if same_answers(first, second):
            return cls(picks, first, reading, None)
        return cls(picks, first, reading, _disagreement(first, second, reading))

    def check(self, answers: Array) -> None:
        """Compare with the answers to the first of the remembered inputs."""
        remembered = self.answers[: len(answers)]
        if self.noise is None or remembered.shape != answers.shape:
            unchanged = same_answers(remembered, answers)
        else:
            unchanged = _disagreement(remembered, answers, self.reading) <= 2 * self.noise + 0.1
        if not unchanged:
            raise ModelChanged


def _disagreement(first: Array, second: Array, reading: OutputDecoder) -> float:
    return float(np.mean(reading.labels(first) != reading.labels(second)))
