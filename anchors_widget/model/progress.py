"""Counting what a run spends on the model, and telling the user."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeAlias, cast

from tqdm import tqdm

from anchors_widget._utils.validation import check_callable
from anchors_widget.results.evidence import Cost

_PATIENCE = 1.5  # seconds before a progress line appears


@dataclass(frozen=True)
class Progress:
    """Passed to a `progress` function before each model call. Raise from it to stop the run."""

    stage: str
    calls: int
    rows: int
    seconds: float


ProgressOption: TypeAlias = bool | Callable[[Progress], None]


def progress_line(**options: Any) -> Any:
    """A text progress bar, since a widget's bar would be an error line in a reopened notebook."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel") and not options.get("disable"):
        # One output is updated in place, because an export shows every printed update as a line.
        output = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)

        def redraw(text: str) -> None:
            if text.strip("\r\n"):
                output.update({"text/plain": text.strip()}, raw=True)

        options |= {"file": SimpleNamespace(write=redraw, encoding="utf-8"), "position": 0}
    return tqdm(mininterval=0.25, miniters=0, **options)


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
                self._line = progress_line(bar_format="{desc}{n:,} scored", leave=False)
            # Only a new stage redraws at once, as some models take a call for each row.
            is_new = not self._line.desc.startswith(stage.capitalize())
            self._line.n = self.rows
            self._line.set_description(stage.capitalize(), refresh=is_new)
            self._line.update(0)

    def close(self) -> None:
        if self._line is not None:
            self._line.close()
