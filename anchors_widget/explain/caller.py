"""One run's calls to the model: batched, counted and reported."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TextIO, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget.explain.case import Donors
from anchors_widget.records.evidence import Cost

Ask: TypeAlias = Callable[[Any, int], Array]  # the model, given a batch and its size

_PATIENCE = 1.5  # seconds before a progress line appears


@dataclass(frozen=True)
class Progress:
    """Passed to a `progress` function before each model call. Raise from it to stop the run."""

    stage: str
    calls: int
    rows: int
    seconds: float


def progress_stream() -> TextIO:
    """Notebooks paint standard error red."""
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr


class Caller:
    def __init__(
        self, model: Ask, batch_size: int, progress: bool | Callable[[Progress], None]
    ) -> None:
        self._model, self._batch_size = model, batch_size
        self._progress = self._show_line if progress is True else progress
        self._line: Any = None
        self.started = time.monotonic()
        self._calls = self._rows = 0
        self._model_seconds = 0.0

    def __call__(
        self, inputs: Callable[[Donors], Any], picks: Donors, stage: str, largest: int | None = None
    ) -> Array:
        answers, size = [], min(self._batch_size, largest or self._batch_size)
        for start in range(0, picks.shape[1], size):
            if self._progress:
                self._progress(Progress(stage, self._calls, self._rows, self.cost.seconds))
            part = picks[:, start : start + size]
            batch, began = inputs(part), time.monotonic()
            answers.append(self._model(batch, part.shape[1]))
            self._model_seconds += time.monotonic() - began
            self._calls, self._rows = self._calls + 1, self._rows + part.shape[1]
        if len({answer.shape[1:] for answer in answers}) > 1:
            raise ValueError("The model returned a different number of columns for each batch.")
        return answers[0] if len(answers) == 1 else np.concatenate(answers)

    @property
    def cost(self) -> Cost:
        return Cost(self._calls, self._rows, time.monotonic() - self.started, self._model_seconds)

    def __enter__(self) -> "Caller":
        return self

    def __exit__(self, *_: object) -> None:
        if self._line is not None:
            self._line.close()

    def _show_line(self, progress: Progress) -> None:
        if progress.seconds < _PATIENCE:
            return
        if self._line is None:
            from tqdm import tqdm

            # As text, since a widget's bar would be an error line in a reopened notebook.
            self._line = tqdm(bar_format="{desc}{n:,} scored", leave=False, file=progress_stream())
        self._line.n = progress.rows
        self._line.set_description(progress.stage.capitalize())
