"""Scoring the rows of a table once, for the slices and the figures by group.

The result, a `Scored`, has each row's prediction and its *margin*: its distance from the decision
boundary, which measures the model's confidence.
"""

import math
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Floats, Ints, Task
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.model.adapter import adapt
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.outputs import OutputOptions, numeric_if_possible
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.run import Run
from anchors_widget.model.y_true import NO_LABEL, order_of_rows, true_labels
from anchors_widget.tabular.data.rows import table_like
from anchors_widget.tabular.data.tables import CELLS_IN_A_BATCH, Table
from anchors_widget.tabular.fitted_columns import check_against_training

_CHECKED_ROWS = 200  # on which a classifier's scores must agree with its `predict`
_STAGE = "measuring"


class Scored(NamedTuple):
    """One model's predictions for some `rows` of a table."""

    model: str
    rows: Ints
    said: Predictions
    values: Array  # the predictions as objects, or floats for a regressor with no cutoffs
    margins: Floats | None  # None if the model gives only labels, or amounts

    @property
    def has_amounts(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def outcomes(self) -> set[Any]:
        """The predictions that the model is known to have."""
        decoder = self.said.decoder
        return set(map(decoder.prediction, decoder.labels_with(list(pd.unique(self.said.labels)))))

    def true_values(self, y: Array) -> Array:
        """Select the scored rows of `y`, and convert them to the form of `values`."""
        if not self.has_amounts:
            labels = true_labels(self.said.decoder, y, list(pd.unique(self.said.labels)))
            return _named(self.said.decoder, labels[self.rows])
        if set(pd.unique(y[pd.notna(y)])) == {0, 1}:
            raise ValueError(
                "y holds the classes 0 and 1, but the model's output is read as an amount. Say "
                "where the classes part with cutoffs=, which is 0 for a logit."
            )
        return _amounts(y, "y")[self.rows]


def score_model(
    model: Any,
    data: Any,
    table: Table,
    rows: Ints,
    reading: OutputOptions,
    batch_size: int | None,
    with_confidence: bool = True,
) -> Scored:
    """Score some rows with a model that has no explainer, or look them up in its outputs."""
    batch_size = CELLS_IN_A_BATCH // len(table.names) if batch_size is None else batch_size
    if hasattr(model, "predict") or callable(model) or not hasattr(model, "__len__"):
        predictor = Predictor(model, reading, batch_size, None)
        check_against_training(predictor, table_like(table, table.take(rows[:_CHECKED_ROWS])))
        inputs = Inputs(table.take_with_index, rows)
        return predictor.run(partial(score_rows, inputs, with_confidence), progress=True)

    if np.shape(model)[:1] != (table.size,):
        raise ValueError(
            f"Predictions in place of a model must have one entry for each of the "
            f"{table.size:,} rows; got {brief(model)}."
        )
    outputs = np.asarray(model)[order_of_rows(model, data, "predictions")]
    # The outputs take the place of the rows, and the model only restores their column names.
    columns = list(getattr(model, "columns", ()))
    restore = partial(pd.DataFrame, columns=columns) if columns else np.asarray
    job = partial(score_rows, Inputs(outputs.__getitem__, rows), with_confidence)
    return (
        Predictor(restore, reading, batch_size, None)
        .run(job)
        ._replace(model="the given predictions")
    )


def score_rows(inputs: Inputs, with_confidence: bool, run: Run) -> Task[Scored]:
    """Predict for each input once. A classifier's scores give both its labels and its margins."""
    model, positions = run.model, np.arange(len(inputs))
    is_sampled = with_confidence and model.has_scores_apart  # `predict` then only checks the scores
    step = math.ceil(len(inputs) / _CHECKED_ROWS) if is_sampled else 1
    first = yield from run.ask(inputs[::step], _STAGE)
    decoder = run.known.decoder if run.known else OutputDecoder(model, first)
    run.known = Predictions(inputs[::step], first, decoder)
    outputs, is_open, margins = first[positions // step], positions % step > 0, None
    method = run.scoring_method if with_confidence else None
    if method and (scores := (yield from run.try_ask(inputs, _STAGE, method=method))) is not None:
        with suppress(ValueError):  # the scores have no usual reading
            reader = OutputDecoder(adapt(getattr(model.estimator, method), OutputOptions()), scores)
            classes, margins = reader.labels(scores), _margins(reader, scores)
            if margins is not None and np.array_equal(classes[::step], first):
                outputs = classes
                is_open &= margins == 0  # `predict` breaks the ties
    if is_open.any():
        rest = yield from run.ask(inputs[positions[is_open]], _STAGE)
        outputs = outputs.astype(np.result_type(outputs, rest))
        outputs[is_open] = rest

    said, rows = Predictions(inputs, outputs, decoder), np.atleast_2d(inputs.source_rows)[0]
    if decoder.cuts_amounts and not model.options.cutoffs:
        return Scored(model.name, rows, said, _amounts(decoder.values(outputs), "The model"), None)
    margins = _margins(decoder, numeric_if_possible(outputs)) if margins is None else margins
    return Scored(model.name, rows, said, _named(decoder, said.labels), margins)


def _named(decoder: OutputDecoder, labels: Array) -> Array:
    """Replace labels by predictions, which two models can share. A missing label becomes None."""
    codes, distinct = pd.factorize(labels)
    names = [label if label == NO_LABEL else decoder.prediction(label) for label in distinct]
    return np.fromiter([*names, None], dtype=object)[codes]


def _margins(decoder: OutputDecoder, outputs: Array) -> Floats | None:
    if decoder.kind == "label":
        return None
    if decoder.kind == "likeliest":
        return np.asarray(np.ptp(np.sort(outputs, axis=1)[:, -2:], axis=1))
    return np.asarray(np.abs(decoder.values(outputs)[:, None] - decoder.cutoffs).min(axis=1))


def _amounts(values: Array, subject: str) -> Floats:
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)
    if (is_bad := ~np.isfinite(numbers) & pd.notna(values)).any():
        raise ValueError(
            f"{subject} must give finite amounts, as the model's output is read as a score; got "
            f"{brief(plain(values[is_bad][0]))}. To cut the score into classes, pass cutoffs=."
        )
    return np.asarray(numbers)
