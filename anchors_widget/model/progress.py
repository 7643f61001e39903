"""Counting what a run spends on the model, and telling the user."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TextIO, TypeAlias, cast

from tqdm import tqdm

from anchors_widget._utils.validation import check_callable
from anchors_widget.records.evidence import Cost

_PATIENCE = 1.5  # seconds before a progress line appears


@dataclass(frozen=True)
class Progress:
    """Passed to a `progress` function before each model call. Raise from it to stop the run."""

    stage: str
    calls: int
    rows: int
    seconds: float


ProgressOption: TypeAlias = bool | Callable[[Progress], None]


def progress_stream() -> TextIO:
    """Notebooks paint standard error red."""
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr


class Meter:
    def __init__(self, progress: ProgressOption) -> None:
        if not isinstance(progress, bool):
            check_callable("progress", progress, "takes a Progress, or True or False")
        self._progress, self._line = progress, cast(Any, None)
        self.started = time.monotonic()
        self.calls, self.rows, self.model_seconds = 0, 0, 0.0

    @property
    def cost(self) -> Cost:
        return Cost(self.calls, self.rows, time.monotonic() - self.started, self.model_seconds)

    def announce(self, stage: str) -> None:
        """Before each call. The user's function cancels the run by raising."""
        seconds = time.monotonic() - self.started
        if callable(self._progress):
            self._progress(Progress(stage, self.calls, self.rows, seconds))
        elif self._progress and seconds >= _PATIENCE:
            if self._line is None:
                # As text, since a widget's bar would be an error line in a reopened notebook.
                self._line = tqdm(
                    bar_format="{desc}{n:,} scored", miniters=0, leave=False, file=progress_stream()
                )
            # Only a new stage redraws at once, as some models take a call for each row.
            is_new = not self._line.desc.startswith(stage.capitalize())
            self._line.n = self.rows
            self._line.set_description(stage.capitalize(), refresh=is_new)
            self._line.update(0)

    def close(self) -> None:
        if self._line is not None:
            self._line.close()
