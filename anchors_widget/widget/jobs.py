"""Decide what a widget computes, in which order, and on which thread.

There is no list of waiting work. `Jobs._next_job` reads the most urgent job off the widget's state,
and the worker abandons any job that is no longer the most urgent. So to cancel or replace a job,
it is enough to change the state.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from anchors_widget.model.run import Progress, ProgressOption
from anchors_widget.view.report import PathDescriber
from anchors_widget.widget.cache import POSITIONS, TAB_METHODS
from anchors_widget.widget.state import Attempt, Request, Result
from anchors_widget.widget.worker import CELLS, LOCK, Cancelled, Checkpoint, Job, Worker

if TYPE_CHECKING:
    from anchors_widget.widget.anchor_widget import AnchorWidget

# The chart is filled outward from the default threshold, because each search builds on the one
# before it. The highest threshold is the most expensive, so it goes last.
CHART_THRESHOLDS = (0.95, 0.97, 0.9, 0.85, 0.8, 0.7, 0.5, 0.99)
_BACKGROUND_SECONDS = 30.0  # the most time spent on filling one chart
_TRUSTED_SECONDS = 2.0  # how long a check for a refit is trusted while the slider is dragged
_QUIET_SECONDS = 0.15  # a quicker run sends no progress
_WORTH_AN_ESTIMATE = 3  # seconds


class Jobs:
    """Runs a widget's jobs, updates its `WidgetState`, and has it publish each change."""

    def __init__(
        self, widget: "AnchorWidget", precompute: bool, threaded: bool, has_reasons: bool
    ) -> None:
        self._widget, self._cache, self._state = widget, widget._cache, widget._state
        self.tabs = tuple(TAB_METHODS) if has_reasons else ()  # those that need model calls
        # Under a budget, the model is asked only for what the user has chosen to see.
        self.has_budget = self._cache.explainer._budget is not None
        self._precompute = precompute and not self.has_budget
        self.worker = Worker(threaded, self._next_job)
        self.wants_report = self._has_viewer = self.is_closed = False
        self._checked_at = CELLS.count, time.monotonic()
        self._chart_seconds = defaultdict[str, float](float)  # by context; infinite if stopped
        self._sent: tuple[str, PathDescriber, bool | None] | None = None  # see `_share_chart`

    def _next_job(self) -> Job | None:
        """The rule comes first, then a report, then the open tab, and last the chart."""
        attempt, shown = self._state.attempt, self._state.shown
        if self.is_closed or (attempt and not attempt.on_worker):
            return None
        if attempt:
            return Job(attempt, lambda check: self._run(attempt, self._reporter(check)))
        if self.wants_report:
            return Job(("report", self._state.number), self._send_report)
        if CELLS.running:  # the cell may use or refit the model
            return None
        if tab := self._tab_to_fill():
            return Job((tab, shown.input_key), lambda check: self.fill(tab, self._reporter(check)))
        if threshold := self._threshold_to_chart():
            search = partial(self._extend_chart, shown.request.at(threshold), shown.context)
            return Job((threshold, shown.context), search)
        return None

    # The rule

    def submit(self, request: Request, rolls_back: bool, on_worker: bool) -> Attempt:
        """Replace any running request with this one. Call `start` next, outside the lock."""
        with LOCK:
            attempt = self._state.submit(request, rolls_back, on_worker)
            self._widget._publish_working()
            return attempt

    def start(self, attempt: Attempt) -> None:
        if attempt.on_worker:
            with LOCK:  # a cached result does not wait for the worker, which may be in a slow call
                if self._is_checked and (kept := self._cache.kept(attempt.request)):
                    self._finish(attempt, kept)
        else:
            with self.worker.configuration.applied():
                self._run(attempt, True)
        self.worker.wake()

    def cancel(self, seen: int | None = None) -> None:
        """Stop every job. The chart goes on after the next result."""
        with LOCK:
            if self.wants_report:
                self.wants_report = False
                self._widget.send({"type": "report"})  # or a view would go on waiting for it
            self._state.cancel(Cancelled(), seen)
            if tab := self._tab_to_fill():
                self._cache.tabs(self._state.shown)[tab] = self._cache.error_text(Cancelled())
            self._follow(stops_chart=True)

    def revert(self) -> None:
        with LOCK:
            self._state.revert()
            self._follow()

    @property
    def _is_checked(self) -> bool:
        """Whether the model was seen to be unchanged a moment ago. Checking costs a model call."""
        cell, moment = self._checked_at
        is_recent = time.monotonic() - moment < _TRUSTED_SECONDS
        return is_recent and cell == CELLS.count and not CELLS.running

    def _run(self, attempt: Attempt, progress: ProgressOption) -> None:
        outcome: Result | Exception
        request, cell = attempt.request, CELLS.count
        try:
            if self._cache.kept(request):
                self._cache.session(request).check_model()
            outcome = self._cache.find(request, progress)
            self._checked_at = cell, time.monotonic()
        except Exception as error:
            outcome = error
        except Cancelled:  # the state has moved on already
            raise
        except BaseException as interruption:
            self._finish(attempt, interruption)
            raise
        self._finish(attempt, outcome)

    def _finish(self, attempt: Attempt, outcome: Result | BaseException) -> None:
        with LOCK:
            if attempt is not self._state.attempt or self.is_closed:
                return
            if isinstance(outcome, Result):
                self._state.succeed(outcome)
                self._chart_seconds.clear()
            else:
                self._state.fail(outcome.with_traceback(None))  # frames would keep samples alive
            self._follow(stops_chart=not isinstance(outcome, Result))

    def _follow(self, stops_chart: bool = False) -> None:
        """Bring the widget and its views up to date after a change of state."""
        if stops_chart:
            self._chart_seconds[self._state.shown.context] = math.inf
        try:
            self._widget._publish()
        finally:  # a user's observer may raise
            self._share_chart()

    def _follow_refit(self, progress: ProgressOption) -> bool:
        """Find the rule again if the model turns out to be refitted, and say whether it was."""
        with LOCK:
            state = self._state
            has_failed = state.failure and state.failure.request is state.wanted
            if has_failed or not (state.is_settled and self._cache.is_outdated(state.shown)):
                return False
            attempt = self.submit(state.wanted, rolls_back=False, on_worker=True)
        self._run(attempt, progress)
        return True

    # The tabs

    def _tab_to_fill(self) -> str | None:
        tab: str = self._widget.tab
        is_missing = tab in self.tabs and tab not in self._cache.tabs(self._state.shown)
        return tab if is_missing and self._has_viewer else None

    def fill(self, tab: str, progress: ProgressOption = True) -> None:
        """Compute a tab's content on this thread, unless it is there."""
        shown = self._state.shown
        if tab not in self.tabs or not isinstance(self._cache.tabs(shown).get(tab, ""), str):
            return
        with self.worker.configuration.applied():
            try:
                self._cache.fill_tab(shown, tab, progress)
                if self._follow_refit(progress):
                    self._cache.fill_tab(self._state.shown, tab, progress)
            except KeyboardInterrupt:
                self.cancel()
                raise
        with LOCK:
            if not self.is_closed:
                self._widget._publish_tabs()

    def retry(self) -> None:
        """Forget which tabs failed, and let the chart go on."""
        tabs = self._cache.tabs(self._state.shown)
        for tab in [tab for tab, content in tabs.items() if isinstance(content, str)]:
            del tabs[tab]
        self._widget._publish_tabs()
        self.resume_chart()

    # The report

    def complete(self, progress: ProgressOption) -> None:
        """Compute all that a report needs. If the model was refitted, find the rule again."""
        with self.worker.configuration.applied():
            if attempt := self._state.attempt:
                self._run(attempt, progress)
            if self.has_budget:
                return
            self._cache.session(self._state.shown.request).check_model()
            self._follow_refit(progress)
            for tab in self.tabs:
                self.fill(tab, progress)
            shown = self._state.shown
            for threshold in CHART_THRESHOLDS if shown.is_on_path else ():
                self._cache.find(shown.request.at(threshold), progress)
        self._share_chart()

    def _send_report(self, checkpoint: Checkpoint) -> None:
        try:
            self.complete(self._reporter(checkpoint))
            with LOCK:
                checkpoint()
                reply = self._widget._write_report(self._widget._on_display())._asdict()
        except Exception as error:
            reply = {"refusal": f"No report was saved. {self._cache.error_text(error)}"}
        self.wants_report = False
        self._widget.send({"type": "report", **reply})

    # The chart

    def greet(self) -> None:
        """A view has been painted: send it the chart so far, and start the background work."""
        with LOCK:
            self._has_viewer, self._sent = True, None
            self._share_chart()
        self.worker.wake()
        self._share_chart()  # again, as waking reveals whether the host has threads

    def resume_chart(self) -> None:
        self._chart_seconds.clear()
        self._share_chart()

    def _threshold_to_chart(self) -> float | None:
        shown = self._state.shown
        may_fill = self._precompute and self._has_viewer and self.worker.threaded
        is_in_time = self._chart_seconds[shown.context] < _BACKGROUND_SECONDS
        if not (may_fill and is_in_time) or self._cache.is_outdated(shown):
            return None
        done = self._cache.visited(shown.request)
        return next((each for each in CHART_THRESHOLDS if each not in done), None)

    def _extend_chart(self, request: Request, context: str, checkpoint: Checkpoint) -> None:
        last = time.monotonic()

        def watch(_: Progress) -> None:
            nonlocal last
            before, last = last, time.monotonic()
            self._chart_seconds[context] += last - before
            checkpoint()

        try:
            self._cache.find(request, watch)
        except Exception:
            self._chart_seconds[context] = math.inf  # the user's next request will show the error
        finally:
            self._share_chart()
            self._follow_refit(self._reporter(checkpoint))

    def _share_chart(self) -> None:
        """Send the views the slider's positions that they lack, and say whether more are coming."""
        with LOCK:
            shown = self._state.shown
            if self.is_closed or not self._has_viewer:
                return
            if not self._sent or self._sent[0] != shown.context:
                self._sent = shown.context, PathDescriber(shown.display, self._cache.examples), None
            context, sent, was_filling = self._sent
            unsent = [each for each in POSITIONS if each not in sent.thresholds]
            is_outdated = self._cache.is_outdated(shown)
            part = sent.add([] if is_outdated else self._cache.path(shown.request, unsent))
            filling = len(part["positions"]) < len(unsent) and bool(self._threshold_to_chart())
            if part["positions"] or filling != was_filling:
                self._widget.send({"type": "scored", "rows": self._cache.explainer.rows_scored})
                message = {"type": "path", "context": context, "part": part, "filling": filling}
                self._widget.send(message)
            self._sent = context, sent, filling

    def _reporter(self, checkpoint: Checkpoint) -> Callable[[Progress], None]:
        def report(progress: Progress) -> None:
            checkpoint()
            if progress.seconds > _QUIET_SECONDS:
                text = f"Working: {progress.rows:,} {self._cache.explainer.noun}s scored"
                if (left := round(progress.seconds_left or 0)) >= _WORTH_AN_ESTIMATE:
                    text += f", about {left:,} s left"
                self._widget.send({"type": "progress", "text": text})

        return report
