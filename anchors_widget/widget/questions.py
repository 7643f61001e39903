"""The questions that a widget asks of its explainer, and the sessions that answer them."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, TypeAlias, cast
from weakref import WeakKeyDictionary

from anchors_widget._utils.formatting import format_label, format_value
from anchors_widget._utils.privacy import message_of, without_private_message
from anchors_widget._utils.types import Recent
from anchors_widget._utils.validation import brief
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.path import ExplainOptions
from anchors_widget.explain.session import Session
from anchors_widget.image.explainer import ImageExplainer
from anchors_widget.model.progress import ProgressOption
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Examples
from anchors_widget.results.evidence import SamplerName
from anchors_widget.results.json_values import same
from anchors_widget.results.reasons import Counterfactuals, Reasons
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.anchor import ReplacedValues
from anchors_widget.view.reasons import describe_findings
from anchors_widget.view.types import FindingsView
from anchors_widget.widget.worker import LOCK

STOPS = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.99)
POSITIONS = tuple(percent / 100 for percent in range(50, 100))  # of the slider
_OF_THE_EXPLAINER = ("cutoffs", "fill")  # inputs that `Answers.variant` makes another explainer for
INPUTS = ("threshold", "index", "sampler", "rule", "changes", *_OF_THE_EXPLAINER)
_SESSIONS_KEPT = 6
_POSITION = re.compile(r"[0-9]{1,12}|[0-9]{1,3}([, _][0-9]{3}){1,3}")
_Visit: TypeAlias = tuple[int, SamplerName, float]  # the model's version, and a threshold asked for

_KEPT = 6
_REFITTED = "No reasons. The model has changed since this rule was found."


@dataclass(frozen=True)
class Question:
    """The inputs, under the names of their traits, and what follows from them."""

    index: int
    sampler: SamplerName
    threshold: float
    rule: Rule | None = None
    changes: Mapping[Hashable, Any] = field(default_factory=dict)
    cutoffs: tuple[float, ...] | None = None
    fill: Any = None
    replaced: ReplacedValues = field(default_factory=dict)
    variant: Explainer | None = None  # in place of the user's explainer, with some option changed
    changes_serial: int = 0  # values need not be hashable, so sessions are kept by number
    variant_serial: int = 0

    @property
    def case(self) -> tuple[int, int, int]:
        """Which row, with which changes, for which explainer."""
        return self.index, self.changes_serial, self.variant_serial

    @property
    def context(self) -> str:
        """Everything but the threshold and an edited rule: what the trade-off chart is about."""
        return f"{self.index}|{self.sampler}|{self.changes_serial}|{self.variant_serial}"

    def at(self, threshold: float) -> "Question":
        return replace(self, threshold=threshold, rule=None)

    def differences(self, inputs: Mapping[str, Any]) -> list[str]:
        return [name for name in INPUTS if not same(inputs[name], getattr(self, name))]


class Answer(NamedTuple):
    question: Question
    anchor: Anchor
    version: int  # of the model
    is_on_path: bool  # and so neither edited, nor cut short by time

    @property
    def case(self) -> tuple[int, ...]:
        return *self.question.case, self.version

    @property
    def context(self) -> str:
        return f"{self.version}|{self.question.context}"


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
        self._serials = count(1)

    def revised(self, last: Question, inputs: Mapping[str, Any]) -> Question:
        """The question that new inputs ask. An edit stays with the row that it was made on."""
        new = {name: inputs[name] for name in last.differences(inputs)}
        if "index" in new:
            new.setdefault("changes", {})
        if "changes" in new:
            changes = new["changes"] = dict(new["changes"])
            new.setdefault("rule", None)
            new["changes_serial"] = next(self._serials) if changes else 0
            new["replaced"] = self.replaced(inputs["index"], changes)
        if new.keys() & _OF_THE_EXPLAINER:
            new["variant"] = self.variant(**{name: inputs[name] for name in _OF_THE_EXPLAINER})
            new["variant_serial"] = next(self._serials) if new["variant"] else 0
        return replace(last, **new)

    def variant(self, cutoffs: Any = None, fill: Any = None) -> Explainer | None:
        if fill is not None:
            if not isinstance(self.explainer, ImageExplainer):
                raise ValueError(
                    "fill can be switched only for an image; pass it to the explainer."
                )
            return self.explainer._with_fill(fill)
        if cutoffs is None:
            return None
        if not isinstance(self.explainer, TabularExplainer):
            raise ValueError("cutoffs can be moved only for a table; pass them to the explainer.")
        return self.explainer._with_cutoffs(cutoffs)

    def session(self, question: Question) -> Session:
        if not (session := self._sessions.get(question.case)):
            session = self.explainer_for(question).session(self.row(question))
        return self._sessions.keep(question.case, session)

    def explainer_for(self, question: Question) -> Explainer:
        return question.variant or self.explainer

    def version(self, question: Question) -> int:
        return self.explainer_for(question).model_version

    def row(self, question: Question) -> Any:
        if question.changes:
            return self.original(question.index).with_changes(question.changes)
        return self.inputs[question.index]

    def original(self, index: int) -> PerturbationSpace:
        return self.session(Question(index, self._options.sampler, self._options.threshold)).space

    def replaced(self, index: int, changes: Mapping[Hashable, Any]) -> ReplacedValues:
        """For each feature that really changes, the row's own value and the new one."""
        if not changes:
            return {}
        original = self.original(index)
        changed = self.explainer.session(original.with_changes(changes)).space
        return {
            name: (own, new)
            for name, new in changes.items()
            if format_value(own := original.value_of(name))
            not in (format_value(new), format_value(changed.value_of(name)))
        }

    def position_of(self, text: str) -> int:
        """Of the input that a typed position, or else an index label, stands for."""
        text, size = text.strip(), len(self.inputs)
        if _POSITION.fullmatch(text) and (typed := int(re.sub(r"\D", "", text))) < size:
            return typed
        labels = self.explainer._modality.index_labels(self.inputs)
        for position, label in enumerate(labels):
            if label is not None and text in (str(label), format_value(label), format_label(label)):
                return position
        other = ", or an index label" * any(label is not None for label in labels)
        raise ValueError(
            f"There is no {self.explainer.noun} {brief(text)}. "
            f"Type a position from 0 to {size - 1:,}{other}."
        )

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

    def kept(self, question: Question) -> Answer | None:
        """The answer, if it needs no model."""
        if question.rule is not None or not (known := self.path(question, [question.threshold])):
            return None
        return Answer(question, self._visit(question, known[0]), self.version(question), True)

    def find(self, question: Question, progress: ProgressOption) -> Answer:
        if kept := self.kept(question):
            return kept
        session, options = self.session(question), self._asked(question)
        if question.rule is None:
            anchor = self._visit(question, session.explain(options, progress))
            is_kept = session.known(options) is not None
            return Answer(question, anchor, self.version(question), is_kept)
        unlimited = ExplainOptions(options.threshold, options.confidence, options.sampler)
        anchor = self._private(session.evaluate(question.rule, unlimited, progress))
        return Answer(question, anchor, self.version(question), False)

    def real_examples(self, answer: Answer) -> Examples[Any]:
        return self.session(answer.question).real_examples(answer.anchor)

    def words_for(self, problem: BaseException, lead: str = "") -> str:
        if not isinstance(problem, Exception):
            return f"{lead}Cancelled."
        message = message_of(problem, f"{lead}The run failed with ")
        return message if self.examples else message.partition(":")[0]

    def _visit(self, question: Question, anchor: Anchor) -> Anchor:
        visit = self.version(question), question.sampler, question.threshold
        self._visited.setdefault(self.session(question), set()).add(visit)
        return self._private(anchor)

    def _asked(self, question: Question) -> ExplainOptions:
        return replace(self._options, threshold=question.threshold, sampler=question.sampler)

    def _private(self, anchor: Anchor) -> Anchor:
        return anchor if self.examples else anchor.without_examples()


@dataclass(frozen=True)
class Findings:
    reasons: Reasons | None = None
    counterfactuals: Counterfactuals | None = None
    members: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # of each group
    problem: str = ""  # why some are missing

    @property
    def is_whole(self) -> bool:
        return self.counterfactuals is not None

    @property
    def is_settled(self) -> bool:
        return self.is_whole or bool(self.problem)

    @cached_property
    def view(self) -> FindingsView | None:
        if not self.is_settled:
            return None
        problem = without_private_message(self.problem)
        return describe_findings(self.reasons, self.counterfactuals, self.members, problem)


class Finder:
    """Finds them, and keeps those of the latest rows. A failure is kept too, and not raised."""

    def __init__(self, answers: Answers, on_change: Callable[[Answer], None]) -> None:
        self._answers, self._on_change = answers, on_change
        self._kept: Recent[tuple[int, ...], Findings] = Recent(_KEPT)

    def so_far(self, answer: Answer) -> Findings:
        return self._kept.get(answer.case) or Findings()

    def complete(self, answer: Answer, progress: ProgressOption) -> bool:
        """Returns whether the model turned out to have been refitted since the anchor was found."""
        found = self.so_far(answer)
        while not found.is_whole:
            try:
                found = self._with_next_part(answer.question, found, progress)
            except Exception as error:
                self.fail(answer, error)
                break
            if self._answers.version(answer.question) != answer.version:
                self._keep(answer, Findings(problem=_REFITTED))
                return True
            self._keep(answer, found)
        return False

    def fail(self, answer: Answer, error: BaseException) -> None:
        found = self.so_far(answer)
        lead = "No reasons. " if found.reasons is None else "No counterfactuals. "
        self._keep(answer, replace(found, problem=self._answers.words_for(error, lead)))

    def forget_failure(self, answer: Answer) -> None:
        self._keep(answer, replace(self.so_far(answer), problem=""))

    def _with_next_part(
        self, question: Question, found: Findings, progress: ProgressOption
    ) -> Findings:
        answers = self._answers
        explainer = cast(TabularExplainer, answers.explainer_for(question))
        if found.reasons is None:
            dataset = explainer._table_modality.dataset
            members = {
                unit.name: [dataset.columns[each].name for each in unit.features] or [unit.name]
                for unit in dataset.feature_groups
            }
            reasons = explainer.reasons(answers.row(question), progress=progress)
            return Findings(reasons, None, members)
        changes = explainer.counterfactuals(answers.row(question), progress=progress)
        return Findings(found.reasons, changes, found.members)

    def _keep(self, answer: Answer, found: Findings) -> None:
        with LOCK:
            before = self.so_far(answer)
            if before.is_whole:  # another thread was quicker
                return
            self._kept.keep(answer.case, found)
            if found.is_settled or before.is_settled:
                self._on_change(answer)
