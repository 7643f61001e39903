"""What the widget has to know about the kernel that it runs in."""

import atexit
import sys
import weakref
from typing import Any, Protocol


class BackgroundWork(Protocol):
    def step_aside(self) -> None: ...
    def wake(self) -> None: ...
    def finish(self) -> None: ...


def shell() -> Any:
    """The running IPython shell, if there is one."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def is_attended() -> bool:
    """Whether a person's notebook ran this cell. nbconvert and papermill allow no typed input."""
    kernel = getattr(shell(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


def can_send_from_threads() -> bool:
    """Colab, marimo and ipykernel 7.0 lose the messages that a widget's own thread sends."""
    marimo = sys.modules.get("marimo")
    if "google.colab" in sys.modules or (marimo and marimo.running_in_notebook()):
        return False
    return getattr(sys.modules.get("ipykernel"), "version_info", (0, 0))[:2] != (7, 0)


class NotebookCells:
    """Follows the user's cells. One may use or refit the model, so background work waits for it."""

    def __init__(self) -> None:
        self.running = False
        self.count = 0
        self._workers: weakref.WeakSet[BackgroundWork] = weakref.WeakSet()
        self._is_listening = False
        atexit.register(self._exiting)

    def follow(self, worker: BackgroundWork) -> None:
        self._workers.add(worker)
        if not self._is_listening and (ipython := shell()):
            ipython.events.register("pre_run_cell", self._began)
            ipython.events.register("post_run_cell", self._ended)
            self._is_listening = True

    def _began(self, *_: object) -> None:
        self.running = True
        for worker in list(self._workers):
            worker.step_aside()

    def _exiting(self) -> None:
        for worker in list(self._workers):
            worker.finish()

    def _ended(self, *_: object) -> None:
        self.running, self.count = False, self.count + 1
        for worker in list(self._workers):
            worker.wake()


CELLS = NotebookCells()
