"""Checks of our reading against the model itself: its own `predict`, and its own repeats."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Bools, Ints
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.output_options import OutputOptions
from anchors_widget.model.outputs import float_slack, gaps
from anchors_widget.model.predictions import Predictions

_BY_CLASS, _MOVED = 6, 4  # the most probes of each sort


def is_overruled(model: ModelAdapter, scores: Array, own: Array) -> bool:
    """Whether a classifier's `own` predictions must take the place of its scores.

    That is so if the usual reading of the scores gives another class for any of the same inputs.
    A cut that the user chose is meant to differ, but it needs columns that stand for classes.
    """
    model.is_multi_label |= own.ndim == 2
    if model.is_multi_label or not np.isin(own, model.classes).all():
        return False
    with suppress(ValueError):  # the scores have no usual reading
        if (OutputDecoder(model, scores, OutputOptions()).labels(scores) == own).all():
            return False
    if model.options.cutoffs and scores.ndim == 2 and model.method == "decision_function":
        raise ValueError(
            "The largest column of the model's decision_function is not the class that its predict "
            "gives, so its columns may not stand for classes. Leave out cutoffs, or pass a "
            "function that returns the one score to cut."
        )
    return not model.options.cutoffs


def choose_probes(predictions: Predictions, moved: Ints, ordinary: Bools) -> Ints:
    """Ordinary inputs to ask about alone: of each class, at the extremes, and any that moved."""
    among = np.flatnonzero(ordinary)
    codes = pd.factorize(predictions.labels[among])[0]
    # From the end, since the first of a batch is all but alone for a running total.
    turns = pd.Series(codes).groupby(codes).cumcount(ascending=False).to_numpy()
    chosen = [0, *np.lexsort((np.bincount(codes)[codes], turns))[:_BY_CLASS]]  # the rarest first
    if predictions.outputs.dtype.kind == "f":
        largest = predictions.outputs[among].reshape(len(codes), -1).max(axis=1)
        chosen += [largest.argmin(), largest.argmax()]
    return np.union1d(among[chosen], moved[ordinary[moved]][:_MOVED])


def depends_on_batch(first: Sequence[Array], second: Sequence[Array], probes: Ints) -> bool:
    """Tell the two reasons apart for which an input can get different answers in different calls.

    `first` has the outputs for a small batch, for a large one, and for its `probes` alone, and
    `second` those of the very same calls again. Only noise makes the two differ.
    """
    slack = float_slack(first[1])
    small, large, alone = (gaps(*pair, slack) for pair in zip(first, second, strict=True))
    if not (small.any() or large.any() or alone.any()):
        return True
    # A model can be both. Then the batch must matter far more than the noise, for many probes.
    across = np.minimum(*(gaps(each[1][probes], each[2], slack) for each in (first, second)))
    differ = across / 10 > np.maximum(large[probes], alone)
    return bool(differ.sum() >= max(3, len(differ) / 2))
