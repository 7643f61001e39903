"""The rules at other thresholds, for the result on display: finding them, and telling the views."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, cast

from anchors_widget.model.progress import Progress
from anchors_widget.records.scene import Scene
from anchors_widget.results.anchor import Anchor
from anchors_widget.search.config import DEFAULT_THRESHOLD
from anchors_widget.view.describe import ReplacedValues, describe, standing
from anchors_widget.view.description import PathPart, Position, View
from anchors_widget.view.offer import may_improve, offer_text
from anchors_widget.widget.questions import POSITIONS, STOPS, Answer, Answers, Question
from anchors_widget.widget.worker import LOCK, Cancelled, Checkpoint, WorkerTask

_BACKGROUND_SECONDS = 30.0  # for one chart
# Outward from the root, as each stop builds on the one before it. The dearest goes last.
WALK = sorted(STOPS, key=lambda stop: (stop == STOPS[-1], abs(stop - DEFAULT_THRESHOLD)))


class PathDescriber:
    """Describes a path part by part, as it becomes known. js/src/state/path.ts joins the parts."""

    def __init__(
        self,
        changed: ReplacedValues,
        examples: bool,
        most_samples: int | None = None,
        advises: bool = True,
    ) -> None:
        self._advises = advises
        self.thresholds: set[float] = set()
        self._changed, self._examples, self._most_samples = changed, examples, most_samples
        # By the id of the scene that one stop's anchors share. Holding it keeps the id unique.
        self._rules: dict[int, tuple[int, View, Scene]] = {}

    def add(self, anchors: Iterable[Anchor]) -> PathPart:
        part = PathPart(first=len(self._rules), rules=[], positions=[])
        for anchor in anchors:
            shown = anchor if self._examples else anchor.without_examples()
            if id(anchor.scene) not in self._rules:
                part["rules"].append(
                    describe(shown, self._changed, self._most_samples, self._advises)
                )
                self._rules[id(anchor.scene)] = len(self._rules), part["rules"][-1], anchor.scene
            number, view, _ = self._rules[id(anchor.scene)]
            fields = {
                key: new
                for key, new in standing(shown, self._advises).items()
                if new != view.get(key)
            }
            part["positions"].append(cast(Position, {"rule": number, **fields}))
            self.thresholds.add(anchor.threshold)
        return part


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
