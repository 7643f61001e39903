"""Decide what to compute for a widget, and when.

The user's request comes first. Then come the row's reasons and counterfactuals, and last the rules
at the other thresholds, which fill the trade-off chart.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from anchors_widget.model.run import Progress, ProgressOption
from anchors_widget.search.config import DEFAULT_THRESHOLD
from anchors_widget.view.report import PathDescriber
from anchors_widget.widget.requests import (
    GRID_THRESHOLDS,
    POSITIONS,
    Finder,
    Findings,
    Request,
    Result,
    ResultCache,
)
from anchors_widget.widget.state import Attempt, WidgetState
from anchors_widget.widget.worker import CELLS, LOCK, Cancelled, Checkpoint, Worker, WorkerTask

_BACKGROUND_SECONDS = 30.0  # the most time spent on filling one chart
# Outward from the default threshold, because each search builds on the one before it. The highest
# threshold is the most expensive, so it goes last.
SWEEP_ORDER = sorted(
    GRID_THRESHOLDS,
    key=lambda threshold: (threshold == GRID_THRESHOLDS[-1], abs(threshold - DEFAULT_THRESHOLD)),
)

_TRUSTED_SECONDS = 2.0
_QUIET_SECONDS = 0.15  # a quicker run sends no progress


class Chart:
    """Fills the trade-off chart in the background, and sends its points to the views.

    A new one is made when the row, the sampler or the model changes.
    """

    def __init__(
        self,
        cache: ResultCache,
        about: Result,
        send: Callable[[dict[str, Any]], None],
        may_fill: Callable[[], bool],
    ) -> None:
        self.context, self._request, self._version = about.context, about.request, about.version
        self._cache, self._send, self._may_fill = cache, send, may_fill
        self._spent = 0.0
        self.forget_sent()

    @property
    def is_outdated(self) -> bool:
        return self._cache.version(self._request) != self._version

    def forget_sent(self) -> None:
        self._sent = PathDescriber(self._request.replaced, self._cache.examples)
        self._said_filling: bool | None = None

    def stop_filling(self) -> None:
        self._spent = _BACKGROUND_SECONDS

    def share(self) -> None:
        """Send the views the positions that they lack, and say whether more are coming."""
        with LOCK:
            unsent = [each for each in POSITIONS if each not in self._sent.thresholds]
            known = self._cache.path(self._request, unsent)
            part = self._sent.add([] if self.is_outdated else known)
            filling = len(part["positions"]) < len(unsent) and bool(self._thresholds_left())
            if part["positions"] or filling != self._said_filling:
                self._send(
                    {"type": "path", "context": self.context, "part": part, "filling": filling}
                )
                self._said_filling = filling

    def next_task(self) -> WorkerTask | None:
        thresholds = self._thresholds_left()
        return partial(self._search, self._request.at(thresholds[0])) if thresholds else None

    def _thresholds_left(self) -> list[float]:
        if not self._may_fill() or self._spent >= _BACKGROUND_SECONDS or self.is_outdated:
            return []
        done = self._cache.visited(self._request)
        return [threshold for threshold in SWEEP_ORDER if threshold not in done]

    def _search(self, request: Request, checkpoint: Checkpoint) -> None:
        began = time.monotonic()

        def watch(_: Progress) -> None:
            checkpoint()
            if self._spent + time.monotonic() - began > _BACKGROUND_SECONDS:
                raise Cancelled

        try:
            self._cache.find(request, watch)
        except Exception:
            self.stop_filling()  # the user's next request will show the error
        finally:
            self._spent += time.monotonic() - began


class Display(Protocol):
    """The methods of the widget that the runner calls."""

    def _publish(self) -> None: ...
    def _publish_findings(self) -> None: ...
    def _publish_working(self) -> None: ...
    def send(self, content: dict[str, Any]) -> None: ...


class Runner:
    """Runs requests, updates the `WidgetState`, and has the widget publish each change."""

    def __init__(
        self,
        cache: ResultCache,
        state: WidgetState,
        display: Display,
        precompute: bool,
        threaded: bool,
        has_findings: bool,
    ) -> None:
        self._cache, self._state, self._display = cache, state, display
        self._precompute, self.has_findings = precompute, has_findings
        self._has_viewer = self._is_closed = False
        self._finder = Finder(cache, self._on_findings)
        self._worker = Worker(threaded, self._next_prefetch)
        self._checked_at = CELLS.count, time.monotonic()
        self._chart = self._new_chart()

    @property
    def is_threaded(self) -> bool:
        return self._worker.threaded

    @property
    def findings(self) -> Findings:
        """The findings so far for the row that is shown."""
        return self._finder.so_far(self._state.shown)

    def submit(self, request: Request, rolls_back: bool) -> Attempt:
        """Replace any running request with this one. Call `run_now` or `run_soon` next."""
        with LOCK:
            attempt = self._state.submit(request, rolls_back)
            self._worker.interrupt()
            self._display._publish_working()
            return attempt

    def run_now(self, attempt: Attempt) -> None:
        """Compute the result on this thread."""
        with self._worker.configuration.applied():
            self._run(attempt, progress=True, check_model=True)
        self._worker.wake()
        self._find_without_threads()

    def run_soon(self, attempt: Attempt) -> None:
        """Show a cached result at once, or else compute it on the worker thread."""
        # A cached result is valid unless the model was refitted. Checking that costs a model call,
        # so a recent check is trusted while the slider is dragged.
        cell, moment = self._checked_at
        is_recent = time.monotonic() - moment < _TRUSTED_SECONDS
        is_checked = is_recent and cell == CELLS.count and not CELLS.running

        def task(checkpoint: Checkpoint) -> None:
            self._run(attempt, self._reporter(checkpoint), not is_checked)

        with LOCK:
            if attempt is not self._state.attempt:
                return
            if is_checked and (kept := self._cache.kept(attempt.request)):
                self._finish(attempt, kept)
            else:
                self._worker.request(task)
        self.resume()

    def cancel(self, seen: int | None = None) -> None:
        with LOCK:
            if self._worker.interrupt(queued_too=True):
                self._display.send({"type": "report"})  # or a view would go on waiting for it
            self._state.cancel(Cancelled(), seen)
            self._follow(stop_filling=True)
            if self._lacks_findings:
                self._finder.fail(self._state.shown, Cancelled())

    def revert(self) -> None:
        with LOCK:
            self._state.revert()
            self._follow()

    def greet(self) -> None:
        """A view has opened: send it the chart so far, and start the background work."""
        with LOCK:
            self._has_viewer = True
            self._chart.forget_sent()
            self._share_chart()
        self.resume()
        self._share_chart()  # again, as resuming reveals whether the host has threads

    def resume(self) -> None:
        self._worker.wake()
        self._find_without_threads()

    def find_now(self, progress: ProgressOption = True) -> None:
        """Complete the findings on this thread."""
        with self._worker.configuration.applied():
            if self._find(progress):
                self._run(self._resubmit(), progress, check_model=False)
                self._find(progress)

    def retry_findings(self) -> None:
        self._finder.forget_failure(self._state.shown)

    def complete(self, progress: ProgressOption) -> None:
        """Compute all that a report needs. If the model was refitted, find the rule again."""
        cache, state = self._cache, self._state
        with self._worker.configuration.applied():
            if attempt := state.attempt:
                self._run(attempt, progress, check_model=True)
            shown = state.shown
            cache.session(shown.request).check_model()
            if state.is_settled and cache.version(shown.request) != shown.version:
                self._run(self._resubmit(), progress, check_model=False)
            shown = state.shown
            self._find(progress)
            for threshold in SWEEP_ORDER if shown.is_on_path else ():
                cache.find(shown.request.at(threshold), progress)
        self._share_chart()

    def send_report(self, write: Callable[[], dict[str, str]]) -> None:
        """Complete a report on the worker thread, and send it to the view that asked."""

        def task(checkpoint: Checkpoint) -> None:
            try:
                self.complete(self._reporter(checkpoint))
                with LOCK:
                    checkpoint()
                    reply = write()
            except Exception as error:
                reply = {"refusal": f"No report was saved. {self._cache.error_text(error)}"}
            self._display.send({"type": "report", **reply})

        self._worker.enqueue(task)

    def close(self) -> None:
        self._is_closed = True
        self._worker.close()

    def _resubmit(self) -> Attempt:
        """Submit the wanted request again. The worker is not interrupted: it may be the caller."""
        with LOCK:
            attempt = self._state.attempt or self._state.submit(
                self._state.wanted, rolls_back=False
            )
            self._display._publish_working()
            return attempt

    def _run(self, attempt: Attempt, progress: ProgressOption, check_model: bool) -> None:
        outcome: Result | Exception
        request, cell = attempt.request, CELLS.count
        try:
            if check_model and self._cache.kept(request):
                self._cache.session(request).check_model()
            outcome = self._cache.find(request, progress)
            self._checked_at = cell, time.monotonic()
        except Exception as error:
            outcome = error
        except Cancelled:  # the code that cancelled the run has updated the state
            raise
        except BaseException as interruption:
            self._finish(attempt, interruption)
            raise
        self._finish(attempt, outcome)

    def _finish(self, attempt: Attempt, outcome: Result | BaseException) -> None:
        with LOCK:
            if attempt is not self._state.attempt or self._is_closed:
                return
            if isinstance(outcome, Result):
                self._state.succeed(outcome)
            else:
                self._state.fail(outcome.with_traceback(None))  # frames would keep samples alive
            self._follow(stop_filling=not isinstance(outcome, Result))

    def _follow(self, stop_filling: bool = False) -> None:
        """Bring the chart and the widget up to date after a change of state."""
        if self._chart.context != self._state.shown.context:
            self._chart = self._new_chart()
        if stop_filling:
            self._chart.stop_filling()
        try:
            self._display._publish()
        finally:  # a user's observer may raise
            self._share_chart()

    def _new_chart(self) -> Chart:
        def may_fill() -> bool:
            return self._precompute and self._has_viewer and self.is_threaded

        return Chart(self._cache, self._state.shown, self._display.send, may_fill)

    def _share_chart(self) -> None:
        with LOCK:
            if self._has_viewer and not self._is_closed:
                self._chart.share()

    @property
    def _lacks_findings(self) -> bool:
        is_watched = self._has_viewer and not self._is_closed
        return self.has_findings and is_watched and not self.findings.is_settled

    def _find(self, progress: ProgressOption) -> bool:
        return self.has_findings and self._finder.complete(self._state.shown, progress)

    def _find_without_threads(self) -> None:
        """Without a worker thread, compute the findings here. The anchor was already sent."""
        if not self.is_threaded and self._lacks_findings:
            self.find_now(False)

    def _on_findings(self, result: Result) -> None:
        if result.input_key == self._state.shown.input_key and not self._is_closed:
            self._display._publish_findings()

    def _next_prefetch(self) -> WorkerTask | None:
        """The next piece of background work, if any."""
        if self._state.attempt:
            return None
        if self._lacks_findings:
            return partial(self._prefetch, lambda checkpoint: self._find(lambda _: checkpoint()))
        task = self._chart.next_task()
        return task and partial(self._prefetch, task)

    def _prefetch(self, task: Callable[[Checkpoint], object], checkpoint: Checkpoint) -> None:
        try:
            task(checkpoint)
        finally:
            self._share_chart()
        with LOCK:
            if self._chart.is_outdated and self._state.is_settled:  # the model was refitted
                self.run_soon(self._resubmit())

    def _reporter(self, checkpoint: Checkpoint) -> Callable[[Progress], None]:
        def report(progress: Progress) -> None:
            checkpoint()
            if progress.seconds > _QUIET_SECONDS:
                text = f"{progress.stage} · {progress.rows:,} scored"
                self._display.send({"type": "progress", "text": text})

        return report
