"""From the cases of many rows to their review."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import message_of
from anchors_widget._utils.types import Array, Bools
from anchors_widget._utils.values import plain
from anchors_widget.records.evidence import Accuracy
from anchors_widget.results.review import Case
from anchors_widget.rules.count import Count
from anchors_widget.tabular.background import TableBackground


def case_of(*parts: Any) -> Case:
    """From an anchor, reasons and counterfactuals. An error in one does not cost the others."""
    errors = [message_of(part) for part in parts if isinstance(part, Exception)]
    anchor, reasons, changes = (None if isinstance(part, Exception) else part for part in parts)
    return Case(None, anchor, reasons, changes, next(iter(errors), None))


def marked(
    cases: Sequence[Case],
    y: Array,
    truth: Array,
    background: TableBackground,
    training_sizes: set[int],
) -> list[Case]:
    """Each case with its true value, and the accuracy on the cases under its rule."""
    decoder = background.fingerprint.decoder
    outcomes = {label: decoder.outcome(label) for label in decoder.labels_with(background.classes)}
    said = np.array([case.anchor.outcome if case.anchor else None for case in cases])
    is_known = pd.notna(truth) & pd.notna(said)
    is_right = is_known & (said == np.array([outcomes.get(label) for label in truth]))
    rows = [case.anchor.instance for case in cases if case.anchor]
    table = pd.DataFrame(rows).infer_objects()

    def among(some: Bools) -> Count:
        return Count(int((is_right & some).sum()), int((is_known & some).sum()))

    def mark(position: int, case: Case) -> Case:
        value: Any = None if truth[position] is None else plain(y[position])
        if not decoder.cuts_amounts and truth[position] in outcomes:
            value = decoder.prediction(truth[position])
        if case.anchor is None:
            return replace(case, truth=value)
        covered = pd.notna(said)
        covered[covered] = case.anchor.rule.matches(table)
        accuracy = Accuracy(
            covered=among(covered),
            alike=among(said == case.anchor.outcome),
            overall=among(is_known),
            n_rows=len(y),
            is_training_data=len(y) in training_sizes,
        )
        right = bool(is_right[position]) if is_known[position] else None
        return replace(case, truth=value, is_right=right, accuracy=accuracy)

    return [mark(position, case) for position, case in enumerate(cases)]
