"""The worker thread of a widget, and what it must know about the kernel that it runs in."""

import atexit
import contextvars
import logging
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from anchors_widget.explain.parallel import Configuration

Checkpoint: TypeAlias = Callable[[], None]

_LONGEST_WAIT = 5.0  # seconds that a cell waits for the worker's model call to end

# Observers run on the kernel's threads and on workers, and traitlets is not safe across them.
# One lock for all widgets, as linked ones would deadlock on two.
LOCK = threading.RLock()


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
    """Pauses background work while a cell runs, because the cell may use or refit the model."""

    def __init__(self) -> None:
        self.running = False
        self.count = 0
        self._workers: weakref.WeakSet[Worker] = weakref.WeakSet()
        self._is_listening = False
        atexit.register(self._exiting)

    def follow(self, worker: "Worker") -> None:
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


class Cancelled(BaseException):
    """Stops a run. It is not an Exception, so code that handles a model's errors lets it pass."""


class Job(NamedTuple):
    key: object  # equal for the same piece of work
    run: Callable[[Checkpoint], None]


class Worker:
    """Runs a widget's most urgent job on a thread, until there is none.

    A job is given a checkpoint function to call often. That raises `Cancelled` once another job is
    more urgent. In a host without threads, jobs run on the caller's thread.
    """

    def __init__(self, threaded: bool, next_job: Callable[[], Job | None]) -> None:
        self.threaded, self._next_job = threaded and can_send_from_threads(), next_job
        # Without the creating cell's context, a model's prints would land in some other cell.
        self._context = contextvars.copy_context()
        self.configuration = Configuration()
        self._idle = threading.Event()
        self._idle.set()
        CELLS.follow(self)

    def step_aside(self) -> None:
        """Wait for the model call under way, unless the work is to go on."""
        if self._next_job() is None:
            self._idle.wait(_LONGEST_WAIT)

    def finish(self) -> None:
        """Stop, and wait for the model call under way: exiting inside one can crash a library."""
        self._next_job = lambda: None
        self.step_aside()

    def wake(self) -> None:
        """Start working, unless the worker is at it already or has nothing to do."""
        self.configuration.refresh()
        with LOCK:
            if not self._idle.is_set() or self._next_job() is None:
                return None
            self._idle.clear()
        if self.threaded:
            try:
                run = self._context.copy().run
                thread = threading.Thread(target=run, args=[self._work], name="anchors_widget")
                thread.daemon = True
                return thread.start()
            except RuntimeError:  # a host with no threads, such as Pyodide
                self.threaded = False
        return self._work()

    def _work(self) -> None:
        while True:
            with LOCK:
                if (job := self._next_job()) is None:
                    return self._idle.set()
            try:
                with self.configuration.applied(), suppress(Cancelled):
                    job.run(partial(self._check, job))
            except Exception:  # raised by a user's observer; later jobs must still run
                logging.getLogger("anchors_widget").exception("A widget's update failed.")
            except BaseException:
                self._idle.set()
                raise

    def _check(self, job: Job) -> None:
        with LOCK:
            if (urgent := self._next_job()) is None or urgent.key != job.key:
                raise Cancelled


class _Origin(threading.local):
    """Records whether the present change came from a page or from Python.

    All widgets share it, so a widget linked to the one that the user touched also uses its worker.
    """

    afterwards: ExitStack | None = None
    rolls_back = False

    @property
    def is_page(self) -> bool:
        return self.afterwards is not None

    @contextmanager
    def page(self, rolls_back: bool = True) -> Iterator[None]:
        """Handle a change from a page. Runs start at the end, once all linked traits are set."""
        before = self.afterwards, self.rolls_back
        with ExitStack() as afterwards, LOCK:
            self.afterwards, self.rolls_back = self.afterwards or afterwards, rolls_back
            try:
                yield
            finally:
                self.afterwards, self.rolls_back = before

    def put_off(self, work: Callable[[], None]) -> None:
        """Do some work once the page's change has been handled, or at once if there is none."""
        if self.afterwards is None:
            work()
        else:
            self.afterwards.callback(work)


ORIGIN = _Origin()
