"""Inputs for the model, its predictions for them, and comparing two sets of predictions."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Ints
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.outputs import float_slack, gaps

_CHANCE_DISAGREEMENTS = 4  # among few inputs, a random model may change this many labels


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


@dataclass(frozen=True)
class Predictions:
    """The model's outputs for some inputs, and what set-up has found out about the model."""

    inputs: Inputs
    outputs: Array
    decoder: OutputDecoder
    noise: float | None = None  # if non-deterministic, the share of labels changed by a repeat
    depends_on_batch: bool = False  # if so, each input was asked about alone

    @cached_property
    def labels(self) -> Array:
        return self.decoder.labels(self.outputs) if len(self.outputs) else np.empty(0, dtype=object)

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

    def is_repeated_by(self, outputs: Array) -> bool:
        """Whether the same model could have given these outputs for the same inputs."""
        if self.noise is None or outputs.shape != self.outputs.shape:
            return not len(self.moved(np.arange(len(self.outputs)), outputs))
        by_chance = 2 * self.noise + max(0.1, _CHANCE_DISAGREEMENTS / len(outputs))
        return (self.disagreement(outputs) or 0) <= by_chance


def in_turns(labels: Array, count: int) -> Ints:
    """Positions of the first `count` labels, taking the classes in turn."""
    turns = pd.Series(labels).groupby(pd.factorize(labels)[0]).cumcount()
    return np.argsort(turns.to_numpy(), kind="stable")[:count]
