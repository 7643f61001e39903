"""The questions that a widget asks of its explainer, and the answers that it keeps."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from anchors_widget.explain.caller import Progress
from anchors_widget.explain.desk import Desk
from anchors_widget.records.evidence import SamplerName
from anchors_widget.results.anchor import Anchor
from anchors_widget.rules.rule import Rule
from anchors_widget.view.describe import describe
from anchors_widget.view.description import View

STOPS = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.99)
_CONTEXTS_KEPT = 6


@dataclass(frozen=True)
class Question:
    index: int
    sampler: SamplerName
    threshold: float
    changes: Mapping[Hashable, Any] = field(default_factory=dict)
    changes_serial: int = 0  # the front end knows changes and rules by number
    rule: Rule | None = None
    rule_serial: int = 0

    @property
    def context(self) -> str:
        """Everything but the threshold and an edited rule: what the trade-off chart is about."""
        return f"{self.index}|{self.sampler}|{self.changes_serial}"

    @property
    def tag(self) -> dict[str, Any]:
        return {"context": self.context, "threshold": self.threshold, "edit": self.rule_serial}

    def at(self, threshold: float) -> "Question":
        return replace(self, threshold=threshold, rule=None, rule_serial=0)


@dataclass(frozen=True)
class Answer:
    anchor: Anchor
    view: View


class Answers:
    def __init__(self, desk: Desk, options: dict[str, Any], examples: bool) -> None:
        self.desk, self._options, self.examples = desk, options, examples
        self._kept: dict[tuple[int, str], dict[float, Answer]] = {}
        self._lock = threading.Lock()

    def row(self, question: Question) -> Any:
        row = self.desk.inputs[question.index]
        return self.desk.case(row).with_changes(question.changes) if question.changes else row

    def replaced(self, question: Question) -> dict[Hashable, tuple[Any, Any]]:
        """For each changed feature, the row's own value and the new one."""
        if not question.changes:
            return {}
        case = self.desk.case(self.desk.inputs[question.index])
        return {name: (case.value_of(name), new) for name, new in question.changes.items()}

    def known(self, question: Question) -> dict[float, Answer]:
        """The answers so far at any threshold, from the model as it was last seen."""
        with self._lock:
            return dict(self._kept.get((self.desk.generation, question.context), {}))

    def kept(self, question: Question) -> Answer | None:
        return self.known(question).get(question.threshold) if question.rule is None else None

    def find(self, question: Question, progress: bool | Callable[[Progress], None]) -> Answer:
        if kept := self.kept(question):
            return kept
        explainer, row, generation = self.desk.explainer, self.row(question), self.desk.generation
        asked: dict[str, Any] = {
            "threshold": question.threshold,
            "sampler": question.sampler,
            "progress": progress,
        }
        if question.rule is None:
            anchor = explainer.explain(row, **asked, **self._options)
        else:
            anchor = explainer.evaluate(
                row, question.rule, **asked, confidence=self._options["confidence"]
            )
        anchor = anchor if self.examples else anchor.without_examples()
        answer = Answer(anchor, describe(anchor, self.replaced(question)))
        # If the model changed meanwhile, there is no telling which of the two this is about.
        is_sure = generation == self.desk.generation
        if question.rule is None and anchor.stop_reason != "max_seconds" and is_sure:
            with self._lock:
                key = (generation, question.context)
                self._kept[key] = {**self._kept.pop(key, {}), question.threshold: answer}
                for old in list(self._kept)[:-_CONTEXTS_KEPT]:
                    del self._kept[old]
        return answer
