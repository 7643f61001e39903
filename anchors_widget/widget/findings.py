"""The reasons and counterfactuals of one row, which a widget finds after its anchor."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.recent import Recent
from anchors_widget.model.progress import ProgressOption
from anchors_widget.results.counterfactuals import Counterfactuals
from anchors_widget.results.reasons import Reasons
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.describe_findings import describe_findings
from anchors_widget.view.description import FindingsView
from anchors_widget.widget.origin import LOCK
from anchors_widget.widget.questions import Answer, Answers, Question

_KEPT = 6
_REFITTED = "No reasons. The model has changed since this rule was found."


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
                for unit in dataset.units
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
