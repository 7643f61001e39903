"""Real inputs and the model's predictions for them: what coverage and real precision count."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array, Bools
from anchors_widget.model.predictions import Predictions
from anchors_widget.records.evidence import Accuracy
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule


class Background(ABC):
    size: int  # of all the inputs, which coverage counts
    labels: Array  # of those that the model was asked about
    fingerprint: Predictions  # only an explainer's own background has one
    digest = ""  # of the model's answers, for a reader to tell models apart by

    @abstractmethod
    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        """Which of some inputs meet a predicate: among all of them, or the labelled ones."""

    def accuracy(self, rule: Rule, label: Any) -> Accuracy | None:
        """None unless the true labels are known."""
        return None

    def tied(self, rule: Rule) -> Rule:
        """A rule as it is counted on these inputs."""
        return rule

    def meeting(self, rule: Rule, labelled: bool = False) -> list[Bools]:
        """Which inputs meet each prefix of a rule, from the empty one to the whole."""
        meets = [np.ones(len(self.labels) if labelled else self.size, dtype=bool)]
        for predicate in rule:
            meets.append(self.narrow(meets[-1], predicate, labelled))
        return meets

    def coverage(self, rule: Rule) -> list[Count]:
        return [Count(int(np.count_nonzero(meets)), self.size) for meets in self.meeting(rule)]

    def precision(self, rule: Rule, label: Any) -> list[Count]:
        hits = self.labels == label
        return [
            Count(int(np.count_nonzero(meets & hits)), int(np.count_nonzero(meets)))
            for meets in self.meeting(rule, labelled=True)
        ]
