"""Telling a model whose answers depend on the batch from one that wavers, or that rounds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Bools, Floats, Ints
from anchors_widget.model.outputs import float_slack
from anchors_widget.model.predictions import Predictions

_BY_CLASS, _MOVED = 6, 4  # the most probes of each sort


def gaps(first: Array, second: Array, slack: float) -> Floats:
    """How far apart two answers to each input are. Zero if only last digits differ."""
    if first.shape != second.shape:
        return np.ones(len(first))
    apart = np.array(first != second, dtype=float)
    if first.dtype.kind == "f" and second.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            distance = np.nan_to_num(np.abs(first.astype(float) - second), nan=np.inf)
        apart = np.where((apart > 0) & (distance > slack), distance, 0.0)
    return np.asarray(apart.reshape(len(first), -1).max(axis=1))


def choose_probes(predictions: Predictions, moved: Ints) -> Ints:
    """Inputs to ask about alone: of each class, at the extremes, and any whose answer moved."""
    codes = pd.factorize(predictions.labels)[0]
    # From the end, since the first of a batch is all but alone for a running total.
    turns = pd.Series(codes).groupby(codes).cumcount(ascending=False).to_numpy()
    in_turns = np.lexsort((np.bincount(codes)[codes], turns))  # the rarest class first
    chosen = [0, *in_turns[:_BY_CLASS], *moved[:_MOVED]]
    if predictions.outputs.dtype.kind == "f":
        largest = predictions.outputs.reshape(len(codes), -1).max(axis=1)
        chosen += [largest.argmin(), largest.argmax()]
    return np.unique(chosen)


def differ_beyond_noise(together: Sequence[Array], alone: Sequence[Array], slack: float) -> Bools:
    """For inputs asked twice in each way: whether the way matters far more than the asking."""
    across = np.minimum(*(gaps(a, b, slack) for a, b in zip(together, alone, strict=True)))
    within = np.maximum(*(gaps(a, b, slack) for a, b in (together, alone)))
    return np.asarray(across / 10 > within)


def have_moved(predictions: Predictions, positions: Ints, outputs: Array) -> Bools:
    known = predictions.outputs
    return gaps(known[positions], outputs, float_slack(known)) > 0
