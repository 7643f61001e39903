"""How often the model is right on real rows, under a rule and overall."""

from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Bools
from anchors_widget.explain.background import Background
from anchors_widget.records.evidence import Accuracy
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule


class Marks:
    """For each labelled row, whether the model's label is the true one."""

    def __init__(self, real: Background, truth: Array, training_sizes: set[int]) -> None:
        self._real, self._is_known = real, pd.notna(truth)
        self._is_right = np.asarray(real.labels == truth)
        self._is_training_data = real.size in training_sizes

    def under(self, rule: Rule, label: Any) -> Accuracy:
        real = self._real
        return Accuracy(
            covered=self._among(real.meeting(rule, labelled=True)[-1]),
            alike=self._among(real.labels == label),
            overall=self._among(self._is_known),
            n_rows=real.size,
            is_training_data=self._is_training_data,
        )

    def _among(self, rows: Bools) -> Count:
        right = self._is_right[rows & self._is_known]
        return Count(int(right.sum()), len(right))
