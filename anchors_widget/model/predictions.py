"""Inputs for the model, its predictions for them, and comparing two sets of predictions."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Ints
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.outputs import OutputOptions, float_slack, gaps

_BY_CLASS, _MOVED = 6, 4  # inputs sent alone: one of each class, and some whose answer moved


@dataclass(frozen=True)
class Inputs:
    """Inputs that take little room until `build` makes a batch of them."""

    build: Callable[[Ints], Any]
    source_rows: Ints  # a column for each input
    largest_batch: int = sys.maxsize  # that memory allows

    def __len__(self) -> int:
        return int(self.source_rows.shape[-1])

    def __getitem__(self, index: slice | Ints) -> "Inputs":
        return replace(self, source_rows=self.source_rows[..., index])


def layout(batch: Any) -> Any:
    """Equal for batches that can be joined with no change of dtype."""
    if isinstance(batch, np.ndarray):
        return batch.dtype, batch.shape[1:]
    if isinstance(batch, pd.DataFrame):
        return list(batch.dtypes)
    return list if isinstance(batch, list) else nw.from_native(batch, eager_only=True).schema


def join(batches: Sequence[Any]) -> Any:
    first = batches[0]
    if len(batches) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(batches)
    if isinstance(first, pd.DataFrame):
        return pd.concat(batches, ignore_index=True)
    if isinstance(first, list):
        return list(chain(*batches))
    return nw.concat([nw.from_native(batch, eager_only=True) for batch in batches]).to_native()


class ModelChanged(Exception):
    """The model no longer repeats its earlier answers. The predictor then restarts the job."""


class AnswersMoved(Exception):
    """Inputs that were sent twice within one job got different answers the second time."""


@dataclass(frozen=True)
class Predictions:
    inputs: Inputs
    outputs: Array
    decoder: OutputDecoder
    noise: float | None = None  # if non-deterministic, the share of labels changed by a repeat
    depends_on_batch: bool = False  # if so, each input was asked about alone

    @cached_property
    def labels(self) -> Array:
        return self.decoder.labels(self.outputs)

    @property
    def is_steady(self) -> bool:
        """Whether an input always gets the same answer, in whatever batch."""
        return self.noise is None and not self.depends_on_batch

    @property
    def scores(self) -> Array | None:
        """The numbers that the labels were cut from, if they were."""
        return self.decoder.values(self.outputs) if self.decoder.cutoffs else None

    def __getitem__(self, index: slice | Ints) -> "Predictions":
        return replace(self, inputs=self.inputs[index], outputs=self.outputs[index].copy())

    def moved(self, positions: Ints, outputs: Array) -> Ints:
        """The positions at which new outputs differ by more than a rounding error."""
        return positions[gaps(self.outputs[positions], outputs, float_slack(self.outputs)) > 0]

    def disagreement(self, outputs: Array) -> float | None:
        """The share of labels that other outputs change. None if they are the same outputs."""
        if not len(self.moved(np.arange(len(self.outputs)), outputs)):
            return None
        return float(np.mean(self.labels != self.decoder.labels(outputs)))

    def check(self, outputs: Array) -> None:
        """Raise unless these are the outputs that the same model would give again."""
        if not len(self.moved(np.arange(len(self.outputs)), outputs)):
            return
        if (
            self.noise is None
            or outputs.shape != self.outputs.shape
            or (self.disagreement(outputs) or 0) > 2 * self.noise + 0.1
        ):
            raise ModelChanged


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
