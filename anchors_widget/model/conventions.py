"""Checking a convention against the model's answers, and saying so where one had to be assumed."""

from collections.abc import Iterator

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.formatting import format_value
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.estimators import Threshold, threshold_of
from anchors_widget.model.native import Declared
from anchors_widget.model.outputs import are_whole, sum_to_one, within_unit
from anchors_widget.records.evidence import Notice


def checked_declaration(model: ModelAdapter, outputs: Array) -> Declared:
    """What the model says that it returns, unless that is labels and these are none of its own."""
    declared, classes = model.declared_output, model.classes or []
    if declared != "label" or are_whole(outputs) or np.isin(outputs, classes).all():
        return declared
    if outputs.ndim == 2:
        return (
            "probability" if sum_to_one(outputs) else "auto" if within_unit(outputs) else "margin"
        )
    return "margin" if len(classes) == 2 and not within_unit(outputs) else "auto"


def own_threshold(model: ModelAdapter) -> Threshold | None:
    """Where the model itself cuts the method that is being read."""
    if model.method not in ("predict_proba", "decision_function"):
        return None
    own = threshold_of(model.estimator)
    if own is None or own.method == model.method:
        return own
    raise ValueError(
        f"This model has a threshold of its own on its {own.method}, which says nothing of where "
        f"to cut its {model.method}. Pass the model itself with no output=, or pass cutoffs."
    )


def input_notices(model: ModelAdapter) -> Iterator[Notice]:
    if model.native and model.native.has_raw_pixels:
        yield Notice(
            "unscaled_pixels",
            "The module got the image's whole numbers as they are: if it was trained on scaled "
            "or normalised pixels, pass a float image prepared in the same way.",
        )


def unnamed_cut(cut: float) -> Notice:
    return Notice(
        "guessed_cut",
        f"class_names was not used, since the cut at {format_value(cut)} is only the median "
        "score: say where the classes part with cutoffs=, which is 0 for a logit.",
    )


def uncrossed_cut(cut: float, values: Array) -> Notice:
    low, high = (format_value(float(f"{value:.3g}")) for value in (values.min(), values.max()))
    return Notice(
        "uncrossed_cut",
        f"The model's first answers, from {low} to {high}, all fell on one side of the default "
        f"cut at {format_value(cut)}: pass the cut that you decide by as cutoffs=.",
    )


def guessed_logits(width: int) -> Notice:
    return Notice(
        "guessed_logits",
        f"The module's {width:,} columns were taken for logits, and the largest for its class: "
        "confirm that with output='probability', or pick one output with target=.",
    )
