"""Deciding what to compute for a widget, and when: the user's question first, then the chart."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from anchors_widget.model.progress import Progress, ProgressOption
from anchors_widget.results.anchor import Anchor
from anchors_widget.view.describe import describe
from anchors_widget.widget.host import CELLS
from anchors_widget.widget.live import LOCK
from anchors_widget.widget.questions import STOPS, Answers, Question
from anchors_widget.widget.report import anchor_report
from anchors_widget.widget.worker import Cancelled, Checkpoint, Worker, WorkerTask

_BACKGROUND_SECONDS = 30.0  # for one chart
_TRUSTED_SECONDS = 2.0
_QUIET_SECONDS = 0.15  # a quicker run sends no progress


class Runner:
    def __init__(
        self,
        answers: Answers,
        question: Question,
        first: Anchor,
        publish: Callable[[Question, BaseException | None], None],
        send: Callable[[dict[str, Any]], None],
        precompute: bool,
        threaded: bool,
    ) -> None:
        self.question, self.shown, self.shown_for = question, first, question
        self._answers, self._publish, self._send = answers, publish, send
        self._answered: Question | None = question
        self._precompute, self._has_viewer, self._is_closed = precompute, False, False
        self._worker = Worker(threaded, self._next_stop)
        self._checked_at = CELLS.count, time.monotonic()
        self._start_chart()

    @property
    def is_threaded(self) -> bool:
        return self._worker.threaded

    def expect(self, question: Question) -> None:
        """From now on, only an answer to this question is published."""
        self.question, self._answered = question, None
        self._worker.interrupt()

    def answer_now(self) -> None:
        question = self.question
        try:
            with self._worker.configuration.applied():
                self._answer(question, progress=True, check_model=True)
        except KeyboardInterrupt:
            self._finish(question, Cancelled())
            raise
        self._worker.wake()

    def answer_soon(self) -> None:
        question = self.question
        self._answered = None
        # Kept answers hold unless the model was refitted; no need to ask that all through a drag.
        cell, moment = self._checked_at
        is_recent = time.monotonic() - moment < _TRUSTED_SECONDS
        is_checked = is_recent and cell == CELLS.count and not CELLS.running
        if is_checked and (kept := self._answers.kept(question)):
            self._finish(question, kept)
            self._worker.wake()
        else:
            self._worker.request(
                lambda checkpoint: self._answer(
                    question, self._reporter(checkpoint), not is_checked
                )
            )

    def greet(self) -> None:
        """A view has come alive: give it the answers so far, and fill in the chart."""
        with LOCK:
            self._has_viewer, self._sent = True, set[float]()
            self._share_views()
        self._worker.wake()

    def cancel(self) -> None:
        with LOCK:
            self._spent = _BACKGROUND_SECONDS
            self._worker.interrupt(queued_too=True)
            if self._answered is None:
                self._finish(self.question, Cancelled())

    def close(self) -> None:
        self._is_closed = True
        self._worker.close()

    def report(self, progress: ProgressOption) -> str:
        with self._worker.configuration.applied():
            return self._report(progress)

    def report_so_far(self) -> Callable[[], str]:
        """A way to write the report of what is on display, which needs no model."""
        question = self.shown_for
        known = self._answers.known(question) if question.rule is None else {}
        stops = [known[each] for each in sorted(known) if each in (*STOPS, question.threshold)]
        return partial(anchor_report, self.shown, stops, self._answers.replaced(question))

    def _report(self, progress: ProgressOption) -> str:
        question = self.question
        self._answers.session(question).check_model()
        shown = self._answers.find(question, progress)
        if self._chart[0] != self._answers.explainer.model_version:
            self._finish(question, shown)  # the model was refitted, so the display is out of date
        # An edited rule is saved alone: a slider would swap it for other rules.
        thresholds = sorted({*STOPS, question.threshold}) if question.rule is None else []
        stops = [self._answers.find(question.at(each), progress) for each in thresholds]
        return anchor_report(shown, stops, self._answers.replaced(question))

    def send_report(self) -> None:
        def task(checkpoint: Checkpoint) -> None:
            try:
                self._send({"type": "report", "html": self.report(self._reporter(checkpoint))})
            except Exception as error:
                self._send({"type": "report", "refusal": self.words_for(error)})
            with LOCK:
                self._share_views()

        self._worker.enqueue(task)

    def words_for(self, problem: BaseException, examples: bool = True) -> str:
        if isinstance(problem, Cancelled):
            return "Cancelled."
        # A model's message can quote the rows that it was given.
        detail = f": {problem!s:.600}" if examples and self._answers.examples else ""
        return f"The run failed with {type(problem).__name__}{detail}"

    def _answer(self, question: Question, progress: ProgressOption, check_model: bool) -> None:
        outcome: Anchor | Exception
        cell = CELLS.count
        try:
            if check_model and self._answers.kept(question):
                self._answers.session(question).check_model()
            outcome = self._answers.find(question, progress)
            self._checked_at = cell, time.monotonic()
        except Exception as error:
            outcome = error
        self._finish(question, outcome)

    def _finish(self, question: Question, outcome: Anchor | BaseException) -> None:
        with LOCK:
            if question is not self.question or self._is_closed:
                return
            self._answered = question
            if self._chart != (self._answers.explainer.model_version, question.context):
                self._start_chart()
            if isinstance(outcome, Anchor):
                self.shown, self.shown_for = outcome, question
                self._sent |= {question.threshold} if question.rule is None else set()
            else:
                self._spent = _BACKGROUND_SECONDS
            self._publish(question, None if isinstance(outcome, Anchor) else outcome)
            self._share_views()

    def _reporter(self, checkpoint: Checkpoint) -> Callable[[Progress], None]:
        def report(progress: Progress) -> None:
            checkpoint()
            if progress.seconds > _QUIET_SECONDS:
                self._send(
                    {"type": "progress", "text": f"{progress.stage} · {progress.rows:,} scored"}
                )

        return report

    def _start_chart(self) -> None:
        self._chart = (self._answers.explainer.model_version, self.question.context)
        self._sent = set()
        self._tried: set[float] = set()
        self._spent = 0.0

    def _share_views(self) -> None:
        version, context = self._answers.explainer.model_version, self.question.context
        if not self._has_viewer or self._is_closed or self._chart != (version, context):
            return
        known = self._answers.known(self.question)
        if unsent := [anchor for threshold, anchor in known.items() if threshold not in self._sent]:
            views = [describe(anchor, self._answers.replaced(self.question)) for anchor in unsent]
            self._send({"type": "views", "version": version, "context": context, "views": views})
            self._sent |= set(known)

    def _next_stop(self) -> WorkerTask | None:
        question = self._answered
        if (
            not (self._precompute and self._has_viewer and question)
            or self._spent >= _BACKGROUND_SECONDS
        ):
            return None
        done = self._tried | set(self._answers.known(question))
        # The dearest stop goes last, and the others outward from the slider.
        stops = sorted(
            set(STOPS) - done, key=lambda stop: (stop == STOPS[-1], abs(stop - question.threshold))
        )
        return partial(self._fill_stop, question.at(stops[0])) if stops else None

    def _fill_stop(self, question: Question, checkpoint: Checkpoint) -> None:
        began, tried = time.monotonic(), self._tried

        def watch(_: Progress) -> None:
            checkpoint()
            if self._spent + time.monotonic() - began > _BACKGROUND_SECONDS:
                raise Cancelled

        try:
            self._answers.find(question, watch)
            tried.add(question.threshold)
        except Exception:
            self._spent = _BACKGROUND_SECONDS  # the user's own next question will show the error
        finally:
            self._spent += time.monotonic() - began
        with LOCK:
            if self._chart[0] != self._answers.explainer.model_version and self._answered:
                self.answer_soon()  # the model was refitted, so what is on display is out of date
            self._share_views()
