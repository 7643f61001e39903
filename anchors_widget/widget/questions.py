"""The questions that a widget asks of its explainer, and the sessions that answer them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, cast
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
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.widget.findings import Findings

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
    recut: Explainer | None = None  # in place of the user's explainer, while a cut-off is moved
    cutoffs_serial: int = 0

    @property
    def case(self) -> tuple[int, int, int]:
        """Which row, with which changes, under which cut-offs."""
        return self.index, self.changes_serial, self.cutoffs_serial

    @property
    def context(self) -> str:
        """Everything but the threshold and an edited rule: what the trade-off chart is about."""
        return f"{self.index}|{self.sampler}|{self.changes_serial}|{self.cutoffs_serial}"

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
        self._sessions: Recent[tuple[int, int, int], Session] = Recent(_SESSIONS_KEPT)
        self._visited: WeakKeyDictionary[Session, set[_Visit]] = WeakKeyDictionary()

    def session(self, question: Question) -> Session:
        if not (session := self._sessions.get(question.case)):
            session = self.explainer_for(question).session(self.row(question))
        return self._sessions.keep(question.case, session)

    def explainer_for(self, question: Question) -> Explainer:
        return question.recut or self.explainer

    def version(self, question: Question) -> int:
        return self.explainer_for(question).model_version

    def row(self, question: Question) -> Any:
        if question.changes:
            return self.original(question.index).with_changes(question.changes)
        return self.inputs[question.index]

    def add_findings(
        self, question: Question, found: Findings, progress: ProgressOption
    ) -> Findings:
        """The reasons if they are missing, and otherwise the counterfactuals."""
        explainer, row = cast(TabularExplainer, self.explainer_for(question)), self.row(question)
        if found.reasons is None:
            dataset = explainer._table_modality.dataset
            members = {
                unit.name: [dataset.columns[each].name for each in unit.features] or [unit.name]
                for unit in dataset.units
            }
            return Findings(explainer.reasons(row, progress=progress), None, members)
        changes = explainer.counterfactuals(row, progress=progress)
        changes = changes if self.examples else changes.without_examples()
        return Findings(found.reasons, changes, found.members)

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
        session = self._sessions.get(question.case)
        asked = list(self._visited.get(session, ())) if session else []
        present = self.version(question), question.sampler
        return sorted(each[2] for each in asked if each[:2] == present)

    def path(self, question: Question, thresholds: Iterable[float] = POSITIONS) -> list[Anchor]:
        """Those anchors, with their examples, that need no model. None was cut short by time."""
        if not (session := self._sessions.get(question.case)):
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
        visit = self.version(question), question.sampler, question.threshold
        self._visited.setdefault(self.session(question), set()).add(visit)
        return self._private(anchor)

    def _asked(self, question: Question) -> ExplainOptions:
        return replace(self._options, threshold=question.threshold, sampler=question.sampler)

    def _private(self, anchor: Anchor) -> Anchor:
        return anchor if self.examples else anchor.without_examples()
