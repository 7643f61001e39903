"""Inputs for the model: built when they are due, and joined to save calls."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Ints


@dataclass(frozen=True)
class Inputs:
    """Inputs that take little room until `build` makes a batch of them."""

    build: Callable[[Ints], Any]
    donors: Ints  # a column for each input
    largest_batch: int = sys.maxsize  # that memory allows

    def __len__(self) -> int:
        return int(self.donors.shape[-1])

    def __getitem__(self, index: slice | Ints) -> "Inputs":
        return replace(self, donors=self.donors[..., index])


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
