"""Asking the model about an instance and the samples around it."""

from typing import NamedTuple

import numpy as np

from anchors_widget._utils.arrays import Array, Bools, Floats
from anchors_widget._utils.tasks import Task
from anchors_widget.model.batches import Inputs
from anchors_widget.model.margins import Margins
from anchors_widget.model.predictions import Predictions
from anchors_widget.model.run import Run

_CHECKED = 48  # labels that a classifier's scores must bear out, to stand in for the rest


class InitialLabels(NamedTuple):
    predictions: Predictions  # of the instance, and of some or all of the samples
    hits: Bools  # of the samples alone
    reader: Margins | None = None
    margins: Floats | None = None
    asked_twice: int = 0


def label_initial(
    run: Run, inputs: Inputs, n_watched: int, costs_by_sample: bool, moved: Array | None
) -> Task[InitialLabels]:
    """Where the cost is by the sample, the model's scores are read too, to save samples later."""
    steers = costs_by_sample and not (run.scores_apart and len(inputs) < 2 * _CHECKED)
    first = inputs[:_CHECKED] if steers and run.scores_apart else inputs
    predictions = yield from run.predict_around(
        first, "surveying", n_watched, costs_by_sample, moved is not None
    )
    label, twice = predictions.labels[0], (2 * _CHECKED + 1) * (first is not inputs)
    reader = (yield from run.steering_margins(predictions, "surveying")) if steers else None
    if reader is None:
        labels = predictions.labels
        if first is not inputs:
            rest = yield from run.predict(inputs[_CHECKED:], "surveying")
            labels = np.concatenate([labels, rest.labels])
        return InitialLabels(predictions, labels[1:] == label, asked_twice=twice)
    if first is inputs:
        margins, hits = reader.beyond_cut(predictions.outputs, label), predictions.labels == label
    else:
        margins = reader.beyond_cut(
            (yield from run.outputs_for(reader, inputs, "surveying")), label
        )
        hits = margins > 0
    return InitialLabels(predictions, hits[1:], reader, margins[1:], twice)
