"""The worker thread of a widget, and what it must know about the kernel that it runs in."""

import atexit
import contextvars
import logging
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, TypeAlias

from anchors_widget.explain.parallel import Configuration

Checkpoint: TypeAlias = Callable[[], None]
WorkerTask: TypeAlias = Callable[[Checkpoint], None]

_LONGEST_WAIT = 5.0  # seconds that a cell waits for a background model call to end

# Observers run on the kernel's threads and on workers, and traitlets is not safe across them.
# One lock for all widgets, as linked ones would deadlock on two.
LOCK = threading.RLock()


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
    """Pauses background work while a cell runs, because the cell may use or refit the model."""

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


class Cancelled(BaseException):
    """Stops a run. It is not an Exception, so code that handles a model's errors lets it pass."""


class Worker:
    """Runs one task at a time on a thread: the latest request, then the queue, then prefetching.

    A task is given a checkpoint function to call often. That raises `Cancelled` when the task
    should stop. In a host without threads, tasks run on the caller's thread.
    """

    def __init__(self, threaded: bool, next_prefetch: Callable[[], WorkerTask | None]) -> None:
        """`next_prefetch` offers background work, which runs only when nothing else is wanted."""
        self.threaded = threaded and can_send_from_threads()
        self._next_prefetch = next_prefetch
        # Without the creating cell's context, a model's prints would land in some other cell.
        self._context = contextvars.copy_context()
        self.configuration = Configuration()
        self._lock = threading.RLock()
        self._request: WorkerTask | None = None
        self._queued: list[WorkerTask] = []
        self._ticket = 0
        self._thread: threading.Thread | None = None
        self._is_running = self._is_closed = False
        self._no_prefetch = threading.Event()
        self._no_prefetch.set()
        CELLS.follow(self)

    def request(self, task: WorkerTask) -> None:
        """At the next `wake`, run a task in place of whatever is running or waiting."""
        with self._lock:
            self._request, self._ticket = task, self._ticket + 1

    def enqueue(self, task: WorkerTask) -> None:
        """Run a task to its end, starting it again after any request that interrupts it."""
        with self._lock:
            self._queued.append(task)
        self.wake()

    def interrupt(self, queued_too: bool = False) -> bool:
        """Stop the running task and drop the waiting request. Return whether any was queued."""
        with self._lock:
            self._request, self._ticket, queued = None, self._ticket + 1, self._queued
            if queued_too:
                self._queued = []
            return bool(queued)

    def step_aside(self) -> None:
        """Wait for background work to pause, because a cell is about to run."""
        self._no_prefetch.wait(_LONGEST_WAIT)

    def finish(self) -> None:
        """Stop, and wait for the model call under way: exiting inside one can crash a library."""
        self.close()
        if self._thread is not None and self._thread.is_alive():
            self._thread.join(_LONGEST_WAIT)

    def close(self) -> None:
        self._is_closed, self._next_prefetch = True, lambda: None  # lets go of the model
        self.interrupt(queued_too=True)

    def wake(self) -> None:
        """Start working, unless the worker is already running or is closed."""
        self.configuration.refresh()
        with self._lock:
            if self._is_running or self._is_closed:
                return None
            self._is_running = True
        if self.threaded:
            try:
                run = self._context.copy().run
                self._thread = threading.Thread(
                    target=run, args=[self._work], name="anchors_widget", daemon=True
                )
                return self._thread.start()
            except RuntimeError:  # a host with no threads, such as Pyodide
                self.threaded = False
        return self._work()

    def _work(self) -> None:
        try:
            while self._do_next():
                pass
        except BaseException:
            self._is_running = False
            raise

    def _do_next(self) -> bool:
        with self._lock:
            task, self._request, ticket = self._request, None, self._ticket
            task = task or next(iter(self._queued), None)
            is_prefetch = task is None
            if is_prefetch and self.threaded and not (self._is_closed or CELLS.running):
                task = self._next_prefetch()
            if task is None:
                self._is_running = False
                return False
            if is_prefetch:
                self._no_prefetch.clear()

        def checkpoint() -> None:
            if ticket != self._ticket or (is_prefetch and (CELLS.running or self._queued)):
                raise Cancelled

        try:
            with self.configuration.applied():
                task(checkpoint)
        except Cancelled:
            return True
        except Exception:  # raised by a user's observer; later tasks must still run
            logging.getLogger("anchors_widget").exception("A widget's update failed.")
        finally:
            self._no_prefetch.set()
        with self._lock:
            self._queued = [other for other in self._queued if other is not task]
        return True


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
        assert self.afterwards is not None
        self.afterwards.callback(work)


ORIGIN = _Origin()
