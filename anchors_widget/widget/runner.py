"""Deciding what to compute for a widget, and when: the user's question first, then the rest."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from anchors_widget._utils.recent import Recent
from anchors_widget.model.progress import Progress, ProgressOption
from anchors_widget.results.anchor import Anchor
from anchors_widget.search.config import ROOT
from anchors_widget.view.describe_path import PathDescriber
from anchors_widget.view.offer import may_improve, offer_text
from anchors_widget.widget.findings import Findings
from anchors_widget.widget.host import CELLS
from anchors_widget.widget.live import LOCK
from anchors_widget.widget.questions import POSITIONS, STOPS, Answers, Question
from anchors_widget.widget.report import anchor_report
from anchors_widget.widget.worker import Cancelled, Checkpoint, Worker, WorkerTask

_BACKGROUND_SECONDS = 30.0  # for one chart
_TRUSTED_SECONDS = 2.0
_FINDINGS_KEPT = 6
_REFITTED = "No reasons. The model has changed since this rule was found."
_QUIET_SECONDS = 0.15  # a quicker run sends no progress
# Outward from the root, as each stop builds on the one before it. The dearest goes last.
_WALK = sorted(STOPS, key=lambda stop: (stop == STOPS[-1], abs(stop - ROOT)))


class Runner:
    def __init__(
        self,
        answers: Answers,
        question: Question,
        first: Anchor,
        publish: Callable[[Question, BaseException | None], None],
        publish_findings: Callable[[], None],
        send: Callable[[dict[str, Any]], None],
        precompute: bool,
        threaded: bool,
        has_findings: bool,
    ) -> None:
        self.question, self.shown, self.shown_for = question, first, question
        self._answers, self._publish, self._send = answers, publish, send
        self._answered: Question | None = question
        self.shown_version, self.has_findings = answers.version(question), has_findings
        self._publish_findings = publish_findings
        self._findings: Recent[tuple[int, ...], Findings] = Recent(_FINDINGS_KEPT)
        self._precompute, self._has_viewer, self._is_closed = precompute, False, False
        self._worker = Worker(threaded, self._next_stop)
        self._checked_at = CELLS.count, time.monotonic()
        self._start_chart()

    @property
    def is_threaded(self) -> bool:
        return self._worker.threaded

    @property
    def findings(self) -> Findings:
        """Those so far of the row on display."""
        return self._findings.get(self._shown_case) or Findings()

    def find_now(self, progress: ProgressOption = True) -> None:
        """Complete the findings on this thread. A failure is kept in them, and not raised."""
        with self._worker.configuration.applied():
            if self._find(progress):
                self.expect(self.question)
                self._answer(self.question, progress, check_model=False)
                self._find(progress)

    def retry(self) -> None:
        with LOCK:
            self._keep(self._shown_case, replace(self.findings, problem="", bare_problem=""))
        self.answer_soon()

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
        self._find_without_threads()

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
        self._find_without_threads()

    def greet(self) -> None:
        """A view has come alive: give it the answers so far, and fill in the chart."""
        with LOCK:
            self._has_viewer = True
            self._forget_sent()
            self._share_path()
        self._worker.wake()
        self._share_path()  # only now is a host with no threads found out
        self._find_without_threads()

    def cancel(self) -> None:
        with LOCK:
            self._spent = _BACKGROUND_SECONDS
            self._worker.interrupt(queued_too=True)
            if self._answered is None:
                self._finish(self.question, Cancelled())
            if self._lacks_findings:
                self._keep(self._shown_case, self._failed(self.findings, Cancelled()))
            self._share_path()

    def close(self) -> None:
        self._is_closed = True
        self._worker.close()

    def report(self, progress: ProgressOption) -> str:
        with self._worker.configuration.applied():
            return self._report(progress)

    def report_so_far(self) -> Callable[[], str]:
        """A way to write the report of what is on display, which needs no model."""
        return self._report_of(self.shown_for, self.shown)

    def _report_of(self, question: Question, shown: Anchor) -> Callable[[], str]:
        answers = self._answers
        # An edited rule is saved alone: a slider would swap it for other rules.
        path = answers.path(question) if question.rule is None else []
        findings = self._findings.get((*question.case, answers.version(question))) or Findings()
        changed = answers.replaced(question)
        return partial(anchor_report, shown, path, changed, answers.examples, findings.view)

    def _report(self, progress: ProgressOption) -> str:
        question = self.question
        self._answers.session(question).check_model()
        shown = self._answers.find(question, progress)
        if self._shown_case != (*question.case, self._version):
            self._finish(question, shown)  # the display is out of date, as after a refit
        self._find(progress)
        for stop in _WALK if question.rule is None else ():
            self._answers.find(question.at(stop), progress)
        return self._report_of(question, shown)()

    def send_report(self) -> None:
        def task(checkpoint: Checkpoint) -> None:
            try:
                self._send({"type": "report", "html": self.report(self._reporter(checkpoint))})
            except Exception as error:
                self._send({"type": "report", "refusal": self.words_for(error)})
            self._share_path()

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
        with LOCK:
            if self._answered is None:  # or it was cancelled during its last call
                self._finish(question, outcome)

    def _finish(self, question: Question, outcome: Anchor | BaseException) -> None:
        with LOCK:
            if question is not self.question or self._is_closed:
                return
            self._answered = question
            if self._chart != (self._version, question.context):
                self._start_chart()
            if isinstance(outcome, Anchor):
                self.shown, self.shown_for, self.shown_version = outcome, question, self._version
            else:
                self._spent = _BACKGROUND_SECONDS
            self._publish(question, None if isinstance(outcome, Anchor) else outcome)
            self._share_path()

    @property
    def _version(self) -> int:
        return self._answers.version(self.question)

    @property
    def _shown_case(self) -> tuple[int, ...]:
        return *self.shown_for.case, self.shown_version

    @property
    def _lacks_findings(self) -> bool:
        return self.has_findings and self._has_viewer and not self.findings.is_settled

    def _find(self, progress: ProgressOption) -> bool:
        """Returns whether the model turned out to have been refitted since the anchor was found."""
        with LOCK:
            question, case, found = self.shown_for, self._shown_case, self.findings
        while self.has_findings and not found.is_whole:
            try:
                found = self._answers.add_findings(question, found, progress)
            except Exception as error:
                found = self._failed(found, error)
                logging.getLogger("anchors_widget").warning("%s", found.problem)
                self._keep(case, found)
                break
            if self._answers.version(question) != case[-1]:
                self._keep(case, Findings(problem=_REFITTED, bare_problem=_REFITTED))
                return True
            self._keep(case, found)
        return False

    def _failed(self, found: Findings, error: BaseException) -> Findings:
        lead = "No reasons." if found.reasons is None else "No counterfactuals."
        whole, bare = (f"{lead} {self.words_for(error, examples)}" for examples in (True, False))
        return replace(found, problem=whole, bare_problem=bare)

    def _keep(self, case: tuple[int, ...], found: Findings) -> None:
        with LOCK:
            before = self._findings.get(case) or Findings()
            if before.is_whole or self._is_closed:  # another thread was quicker
                return
            self._findings.keep(case, found)
            if case == self._shown_case and (found.is_settled or before.is_settled):
                self._publish_findings()

    def _fill_findings(self, checkpoint: Checkpoint) -> None:
        if self._find(lambda _: checkpoint()):
            with LOCK:
                if self._answered:
                    self.answer_soon()

    def _find_without_threads(self) -> None:
        """The anchor has been sent by now, so the page paints it meanwhile."""
        if not self.is_threaded and self._lacks_findings:
            self.find_now(False)

    def _reporter(self, checkpoint: Checkpoint) -> Callable[[Progress], None]:
        def report(progress: Progress) -> None:
            checkpoint()
            if progress.seconds > _QUIET_SECONDS:
                self._send(
                    {"type": "progress", "text": f"{progress.stage} · {progress.rows:,} scored"}
                )

        return report

    def _start_chart(self) -> None:
        self._chart = (self._version, self.question.context)
        self._forget_sent()
        self._spent = 0.0

    def _forget_sent(self) -> None:
        answers = self._answers
        self._sent = PathDescriber(answers.replaced(self.question), answers.examples)
        self._said_filling: bool | None = None
        self._offered: set[float] = set()

    def _share_path(self) -> None:
        """Tell the views of the positions that they lack, and whether more are coming."""
        with LOCK:
            version, context = self._version, self.question.context
            if not self._has_viewer or self._is_closed or self._chart != (version, context):
                return
            unsent = [each for each in POSITIONS if each not in self._sent.thresholds]
            part = self._sent.add(self._answers.path(self.question, unsent))
            filling = len(part["positions"]) < len(unsent) and bool(self._stops_left(self.question))
            if part["positions"] or filling != self._said_filling:
                about = {"version": version, "context": context, "filling": filling}
                self._send({"type": "path", "part": part, **about})
                self._said_filling = filling

    @property
    def _may_fill(self) -> bool:
        is_wanted = self._precompute and self._has_viewer and self.is_threaded
        return is_wanted and self._spent < _BACKGROUND_SECONDS

    def _stops_left(self, question: Question) -> list[float]:
        """Those that background work is yet to search at."""
        if not self._may_fill:
            return []
        done = self._answers.visited(question)
        return [stop for stop in _WALK if stop not in done]

    def _next_stop(self) -> WorkerTask | None:
        question = self._answered
        if question and self._lacks_findings:
            return self._fill_findings
        if question and (stops := self._stops_left(question)):
            return partial(self._fill_stop, question.at(stops[0]))
        is_new = question and question is self.shown_for and question.threshold not in self._offered
        if (
            question
            and is_new
            and question.rule is None
            and self._may_fill
            and may_improve(self.shown)
        ):
            return partial(self._offer, question, self.shown)
        return None

    def _offer(self, question: Question, shown: Anchor, checkpoint: Checkpoint) -> None:
        """Try the realistic sampler, and tell the views if it does clearly better."""
        realistic = replace(question, sampler="realistic")
        self._fill_stop(realistic, checkpoint)
        with LOCK:
            if self._chart != (self._version, question.context):
                return
            self._offered.add(question.threshold)
            if (found := self._answers.kept(realistic)) and (text := offer_text(shown, found)):
                about = {"version": self._version, "context": question.context}
                self._send(
                    {"type": "offer", "threshold": question.threshold, "text": text, **about}
                )

    def _fill_stop(self, question: Question, checkpoint: Checkpoint) -> None:
        began = time.monotonic()

        def watch(_: Progress) -> None:
            checkpoint()
            if self._spent + time.monotonic() - began > _BACKGROUND_SECONDS:
                raise Cancelled

        try:
            self._answers.find(question, watch)
        except Exception:
            self._spent = _BACKGROUND_SECONDS  # the user's own next question will show the error
        finally:
            self._spent += time.monotonic() - began
            self._share_path()
        with LOCK:
            if self._chart[0] != self._version and self._answered:
                self.answer_soon()  # the model was refitted, so what is on display is out of date
