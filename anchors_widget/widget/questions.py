"""The questions that a widget asks of its explainer, and the sessions that answer them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from anchors_widget._utils.recent import Recent
from anchors_widget._utils.validation import brief
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.options import ExplainOptions
from anchors_widget.explain.session import Session
from anchors_widget.model.progress import ProgressOption
from anchors_widget.records.evidence import SamplerName
from anchors_widget.results.anchor import Anchor
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import PerturbationSpace

STOPS = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.99)
POSITIONS = tuple(percent / 100 for percent in range(50, 100))  # of the slider
_SESSIONS_KEPT = 6
_Visit: TypeAlias = tuple[int, SamplerName, float]  # the model's version, and a threshold asked for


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


class Answers:
    """A session for each row that was looked at lately, as it is or with changed values."""

    def __init__(
        self, explainer: Explainer, rows: Any, options: ExplainOptions, examples: bool
    ) -> None:
        self.explainer, self.examples, self._options = explainer, examples, options
        self.inputs = explainer._split_copy(rows)
        if not len(self.inputs):
            raise ValueError(f"rows must hold at least one {explainer.noun}; got {brief(rows)}.")
        self._sessions: Recent[tuple[int, int], Session] = Recent(_SESSIONS_KEPT)
        self._visited: WeakKeyDictionary[Session, set[_Visit]] = WeakKeyDictionary()

    def session(self, question: Question) -> Session:
        key = question.index, question.changes_serial
        if not (session := self._sessions.get(key)):
            row = self.inputs[question.index]
            if question.changes:
                row = self.original(question.index).with_changes(question.changes)
            session = self.explainer.session(row)
        return self._sessions.keep(key, session)

    def original(self, index: int) -> PerturbationSpace:
        return self.session(Question(index, self._options.sampler, self._options.threshold)).space

    def replaced(self, question: Question) -> dict[Hashable, tuple[Any, Any]]:
        """For each changed feature, the row's own value and the new one."""
        changes = question.changes.items()
        return {name: (self.original(question.index).value_of(name), new) for name, new in changes}

    def tradeoff(self, question: Question) -> dict[float, Anchor]:
        """The anchors at the thresholds asked for so far, from the model as it was last seen."""
        anchors = self.path(question, self.visited(question))
        return {anchor.threshold: self._private(anchor) for anchor in anchors}

    def visited(self, question: Question) -> list[float]:
        session = self._sessions.get((question.index, question.changes_serial))
        asked = list(self._visited.get(session, ())) if session else []
        present = self.explainer.model_version, question.sampler
        return sorted(each[2] for each in asked if each[:2] == present)

    def path(self, question: Question, thresholds: Iterable[float] = POSITIONS) -> list[Anchor]:
        """Those anchors, with their examples, that need no model. None was cut short by time."""
        if not (session := self._sessions.get((question.index, question.changes_serial))):
            return []
        known = (session.known(self._asked(question.at(each))) for each in thresholds)
        return [anchor for anchor in known if anchor is not None]

    def kept(self, question: Question) -> Anchor | None:
        """The answer, if it needs no model."""
        if question.rule is not None or not (known := self.path(question, [question.threshold])):
            return None
        return self._visit(question, known[0])

    def find(self, question: Question, progress: ProgressOption) -> Anchor:
        session, options = self.session(question), self._asked(question)
        if question.rule is None:
            return self.kept(question) or self._visit(question, session.explain(options, progress))
        unlimited = ExplainOptions(options.threshold, options.confidence, options.sampler)
        return self._private(session.evaluate(question.rule, unlimited, progress))

    def _visit(self, question: Question, anchor: Anchor) -> Anchor:
        visit = self.explainer.model_version, question.sampler, question.threshold
        self._visited.setdefault(self.session(question), set()).add(visit)
        return self._private(anchor)

    def _asked(self, question: Question) -> ExplainOptions:
        return replace(self._options, threshold=question.threshold, sampler=question.sampler)

    def _private(self, anchor: Anchor) -> Anchor:
        return anchor if self.examples else anchor.without_examples()
