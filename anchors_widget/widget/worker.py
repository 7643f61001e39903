"""One thread for a widget, alive only while there is work. The latest request wins."""

import contextvars
import logging
import threading
from collections.abc import Callable
from typing import TypeAlias

from anchors_widget.widget.host import CELLS, can_send_from_threads

Checkpoint: TypeAlias = Callable[[], None]
Job: TypeAlias = Callable[[Checkpoint], None]

_LONGEST_WAIT = 5.0  # seconds that a cell waits for a background model call to end


class Cancelled(BaseException):
    """Not an Exception, so that code which handles a model's errors lets it pass."""


class Worker:
    def __init__(self, threaded: bool, next_chore: Callable[[], Job | None]) -> None:
        """`next_chore` offers background work, which runs only when nothing else is wanted."""
        self.threaded = threaded and can_send_from_threads()
        self._next_chore = next_chore
        # Without the creating cell's context, a model's prints would land in some other cell.
        self._context = contextvars.copy_context()
        self._lock = threading.RLock()
        self._request: Job | None = None
        self._errands: list[Job] = []
        self._ticket = 0
        self._thread: threading.Thread | None = None
        self._is_running = self._is_closed = False
        self._no_chore = threading.Event()
        self._no_chore.set()
        CELLS.follow(self)

    def request(self, job: Job) -> None:
        """Run a job in place of whatever is running or waiting."""
        with self._lock:
            self._request, self._ticket = job, self._ticket + 1
        self.wake()

    def errand(self, job: Job) -> None:
        """Run a job to its end, starting it again after any request that interrupts it."""
        with self._lock:
            self._errands.append(job)
        self.wake()

    def interrupt(self, errands_too: bool = False) -> None:
        with self._lock:
            self._request, self._ticket = None, self._ticket + 1
            if errands_too:
                self._errands.clear()

    def step_aside(self) -> None:
        self._no_chore.wait(_LONGEST_WAIT)

    def finish(self) -> None:
        """Stop, and wait for the model call under way: exiting inside one can crash a library."""
        self.close()
        if self._thread is not None and self._thread.is_alive():
            self._thread.join(_LONGEST_WAIT)

    def close(self) -> None:
        self._is_closed = True
        self.interrupt(errands_too=True)

    def wake(self) -> None:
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
            job, self._request, ticket = self._request, None, self._ticket
            job = job or next(iter(self._errands), None)
            is_chore = job is None
            if is_chore and self.threaded and not (self._is_closed or CELLS.running):
                job = self._next_chore()
            if job is None:
                self._is_running = False
                return False
            if is_chore:
                self._no_chore.clear()

        def checkpoint() -> None:
            if ticket != self._ticket or (is_chore and (CELLS.running or self._errands)):
                raise Cancelled

        try:
            job(checkpoint)
        except Cancelled:
            return True
        except Exception:  # from an observer of the user's; the jobs behind it must still run
            logging.getLogger("anchors_widget").exception("A widget's update failed.")
        finally:
            self._no_chore.set()
        with self._lock:
            self._errands = [errand for errand in self._errands if errand is not job]
        return True
