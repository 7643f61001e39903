"""The reasons and counterfactuals of one row, which a widget finds after its anchor."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from anchors_widget.results.counterfactuals import Counterfactuals
from anchors_widget.results.reasons import Reasons
from anchors_widget.view.describe_findings import describe_findings
from anchors_widget.view.description import FindingsView


@dataclass(frozen=True)
class Findings:
    reasons: Reasons | None = None
    counterfactuals: Counterfactuals | None = None
    members: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # of each group
    problem: str = ""  # why some are missing
    bare_problem: str = ""  # without the model's own message, which can quote other rows

    @property
    def is_whole(self) -> bool:
        return self.counterfactuals is not None

    @property
    def is_settled(self) -> bool:
        return self.is_whole or bool(self.problem)

    @cached_property
    def view(self) -> FindingsView | None:
        return self._described(self.counterfactuals, self.problem)

    @cached_property
    def view_without_examples(self) -> FindingsView | None:
        changes = self.counterfactuals
        bare = None if changes is None else changes.without_examples()
        return self._described(bare, self.bare_problem)

    def _described(self, changes: Counterfactuals | None, problem: str) -> FindingsView | None:
        if not self.is_settled:
            return None
        return describe_findings(self.reasons, changes, self.members, problem)
