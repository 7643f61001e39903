"""Deciding what to compute for a widget, and when: the user's question first, then the rest."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from anchors_widget.model.progress import Progress, ProgressOption
from anchors_widget.search.config import DEFAULT_THRESHOLD
from anchors_widget.view.evidence import may_improve, offer_text
from anchors_widget.view.report import PathDescriber
from anchors_widget.widget.questions import (
    POSITIONS,
    STOPS,
    Answer,
    Answers,
    Finder,
    Findings,
    Question,
)
from anchors_widget.widget.state import Attempt, State
from anchors_widget.widget.worker import CELLS, LOCK, Cancelled, Checkpoint, Worker, WorkerTask

_BACKGROUND_SECONDS = 30.0  # for one chart
# Outward from the root, as each stop builds on the one before it. The dearest goes last.
WALK = sorted(STOPS, key=lambda stop: (stop == STOPS[-1], abs(stop - DEFAULT_THRESHOLD)))

_TRUSTED_SECONDS = 2.0
_QUIET_SECONDS = 0.15  # a quicker run sends no progress


class Chart:
    """Lasts as long as the row, the sampler and the model on display stay the same."""

    def __init__(
        self,
        answers: Answers,
        about: Answer,
        send: Callable[[dict[str, Any]], None],
        may_fill: Callable[[], bool],
    ) -> None:
        self.context, self._question, self._version = about.context, about.question, about.version
        self._answers, self._send, self._may_fill = answers, send, may_fill
        self._spent = 0.0
        self.forget_sent()

    @property
    def is_outdated(self) -> bool:
        return self._answers.version(self._question) != self._version

    def forget_sent(self) -> None:
        self._sent = PathDescriber(self._question.replaced, self._answers.examples)
        self._said_filling: bool | None = None
        self._offered: set[float] = set()

    def stop_filling(self) -> None:
        self._spent = _BACKGROUND_SECONDS

    def share(self) -> None:
        """Tell the views of the positions that they lack, and whether more are coming."""
        with LOCK:
            unsent = [each for each in POSITIONS if each not in self._sent.thresholds]
            known = self._answers.path(self._question, unsent)
            part = self._sent.add([] if self.is_outdated else known)
            filling = len(part["positions"]) < len(unsent) and bool(self._stops_left())
            if part["positions"] or filling != self._said_filling:
                self._tell("path", part=part, filling=filling)
                self._said_filling = filling

    def next_task(self, shown: Answer) -> WorkerTask | None:
        if stops := self._stops_left():
            return partial(self._search, self._question.at(stops[0]))
        is_new = shown.question.rule is None and shown.question.threshold not in self._offered
        if is_new and self._is_filling and may_improve(shown.anchor):
            return partial(self._offer, shown)
        return None

    @property
    def _is_filling(self) -> bool:
        return self._may_fill() and self._spent < _BACKGROUND_SECONDS and not self.is_outdated

    def _stops_left(self) -> list[float]:
        done = self._answers.visited(self._question) if self._is_filling else WALK
        return [stop for stop in WALK if stop not in done]

    def _offer(self, shown: Answer, checkpoint: Checkpoint) -> None:
        """Try the realistic sampler, and tell the views if it does clearly better."""
        realistic = replace(shown.question, sampler="realistic")
        self._search(realistic, checkpoint)
        self._offered.add(realistic.threshold)
        found = None if self.is_outdated else self._answers.kept(realistic)
        if found and (text := offer_text(shown.anchor, found.anchor)):
            self._tell("offer", threshold=realistic.threshold, text=text)

    def _search(self, question: Question, checkpoint: Checkpoint) -> None:
        began = time.monotonic()

        def watch(_: Progress) -> None:
            checkpoint()
            if self._spent + time.monotonic() - began > _BACKGROUND_SECONDS:
                raise Cancelled

        try:
            self._answers.find(question, watch)
        except Exception:
            self.stop_filling()  # the user's own next question will show the error
        finally:
            self._spent += time.monotonic() - began

    def _tell(self, kind: str, **content: Any) -> None:
        self._send({"type": kind, "context": self.context, **content})


class Display(Protocol):
    def _publish(self) -> None: ...
    def _publish_findings(self) -> None: ...
    def _publish_working(self) -> None: ...
    def send(self, content: dict[str, Any]) -> None: ...


class Runner:
    """Moves a `State` along, and has the display follow each move."""

    def __init__(
        self,
        answers: Answers,
        state: State,
        display: Display,
        precompute: bool,
        threaded: bool,
        has_findings: bool,
    ) -> None:
        self._answers, self._state, self._display = answers, state, display
        self._precompute, self.has_findings = precompute, has_findings
        self._has_viewer = self._is_closed = False
        self._finder = Finder(answers, self._on_findings)
        self._worker = Worker(threaded, self._next_prefetch)
        self._checked_at = CELLS.count, time.monotonic()
        self._chart = self._new_chart()

    @property
    def is_threaded(self) -> bool:
        return self._worker.threaded

    @property
    def findings(self) -> Findings:
        """Those so far of the row on display."""
        return self._finder.so_far(self._state.shown)

    def ask(self, question: Question, rolls_back: bool) -> Attempt:
        """Drop any run that is under way. `answer_now` or `answer_soon` must follow."""
        with LOCK:
            attempt = self._state.ask(question, rolls_back)
            self._worker.interrupt()
            self._display._publish_working()
            return attempt

    def answer_now(self, attempt: Attempt) -> None:
        with self._worker.configuration.applied():
            self._answer(attempt, progress=True, check_model=True)
        self._worker.wake()
        self._find_without_threads()

    def answer_soon(self, attempt: Attempt) -> None:
        # Kept answers hold unless the model was refitted; no need to ask that all through a drag.
        cell, moment = self._checked_at
        is_recent = time.monotonic() - moment < _TRUSTED_SECONDS
        is_checked = is_recent and cell == CELLS.count and not CELLS.running

        def task(checkpoint: Checkpoint) -> None:
            self._answer(attempt, self._reporter(checkpoint), not is_checked)

        with LOCK:
            if attempt is not self._state.attempt:
                return
            if is_checked and (kept := self._answers.kept(attempt.question)):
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

    def give_up(self) -> None:
        with LOCK:
            self._state.give_up()
            self._follow()

    def greet(self) -> None:
        """A view has come alive: give it the answers so far, and fill in the chart."""
        with LOCK:
            self._has_viewer = True
            self._chart.forget_sent()
            self._share_chart()
        self.resume()
        self._share_chart()  # only now is a host with no threads found out

    def resume(self) -> None:
        self._worker.wake()
        self._find_without_threads()

    def find_now(self, progress: ProgressOption = True) -> None:
        """Complete the findings on this thread."""
        with self._worker.configuration.applied():
            if self._find(progress):
                self._answer(self._ask_again(), progress, check_model=False)
                self._find(progress)

    def retry_findings(self) -> None:
        self._finder.forget_failure(self._state.shown)

    def complete(self, progress: ProgressOption) -> None:
        """Find all that a report of the result on display has. That changes only on a refit."""
        answers, state = self._answers, self._state
        with self._worker.configuration.applied():
            if attempt := state.attempt:
                self._answer(attempt, progress, check_model=True)
            shown = state.shown
            answers.session(shown.question).check_model()
            if state.is_settled and answers.version(shown.question) != shown.version:
                self._answer(self._ask_again(), progress, check_model=False)
            shown = state.shown
            self._find(progress)
            for stop in WALK if shown.is_on_path else ():
                answers.find(shown.question.at(stop), progress)
        self._share_chart()

    def send_report(self, write: Callable[[], dict[str, str]]) -> None:
        def task(checkpoint: Checkpoint) -> None:
            try:
                self.complete(self._reporter(checkpoint))
                with LOCK:
                    checkpoint()
                    reply = write()
            except Exception as error:
                reply = {"refusal": f"No report was saved. {self._answers.words_for(error)}"}
            self._display.send({"type": "report", **reply})

        self._worker.enqueue(task)

    def close(self) -> None:
        self._is_closed = True
        self._worker.close()

    def _ask_again(self) -> Attempt:
        """This interrupts nothing, as the task that is running may be the one that asks."""
        with LOCK:
            attempt = self._state.attempt or self._state.ask(self._state.wanted, rolls_back=False)
            self._display._publish_working()
            return attempt

    def _answer(self, attempt: Attempt, progress: ProgressOption, check_model: bool) -> None:
        outcome: Answer | Exception
        question, cell = attempt.question, CELLS.count
        try:
            if check_model and self._answers.kept(question):
                self._answers.session(question).check_model()
            outcome = self._answers.find(question, progress)
            self._checked_at = cell, time.monotonic()
        except Exception as error:
            outcome = error
        except Cancelled:  # whoever stopped the run has moved the state on
            raise
        except BaseException as interruption:
            self._finish(attempt, interruption)
            raise
        self._finish(attempt, outcome)

    def _finish(self, attempt: Attempt, outcome: Answer | BaseException) -> None:
        with LOCK:
            if attempt is not self._state.attempt or self._is_closed:
                return
            if isinstance(outcome, Answer):
                self._state.succeed(outcome)
            else:
                self._state.fail(outcome.with_traceback(None))  # whose frames hold the samples
            self._follow(stop_filling=not isinstance(outcome, Answer))

    def _follow(self, stop_filling: bool = False) -> None:
        if self._chart.context != self._state.shown.context:
            self._chart = self._new_chart()
        if stop_filling:
            self._chart.stop_filling()
        try:
            self._display._publish()
        finally:  # an observer of the user's may raise
            self._share_chart()

    def _new_chart(self) -> Chart:
        def may_fill() -> bool:
            return self._precompute and self._has_viewer and self.is_threaded

        return Chart(self._answers, self._state.shown, self._display.send, may_fill)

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
        """The anchor has been sent by now, so the page paints it meanwhile."""
        if not self.is_threaded and self._lacks_findings:
            self.find_now(False)

    def _on_findings(self, answer: Answer) -> None:
        if answer.case == self._state.shown.case and not self._is_closed:
            self._display._publish_findings()

    def _next_prefetch(self) -> WorkerTask | None:
        if self._state.attempt:
            return None
        if self._lacks_findings:
            return partial(self._prefetch, lambda checkpoint: self._find(lambda _: checkpoint()))
        task = self._chart.next_task(self._state.shown)
        return task and partial(self._prefetch, task)

    def _prefetch(self, task: Callable[[Checkpoint], object], checkpoint: Checkpoint) -> None:
        try:
            task(checkpoint)
        finally:
            self._share_chart()
        with LOCK:
            if self._chart.is_outdated and self._state.is_settled:  # the model was refitted
                self.answer_soon(self._ask_again())

    def _reporter(self, checkpoint: Checkpoint) -> Callable[[Progress], None]:
        def report(progress: Progress) -> None:
            checkpoint()
            if progress.seconds > _QUIET_SECONDS:
                text = f"{progress.stage} · {progress.rows:,} scored"
                self._display.send({"type": "progress", "text": text})

        return report
