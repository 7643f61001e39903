"""The one wrapper through which every contender calls the model."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import TypeVar

from benchmarks.referee import Array, Predict, Rows

T = TypeVar("T")


@dataclass
class Usage:
    """What one piece of work cost."""

    calls: int = 0
    rows: int = 0
    model_seconds: float = 0.0
    seconds: float = 0.0

    @property
    def own_seconds(self) -> float:
        """Give the time spent outside the model."""
        return self.seconds - self.model_seconds


class Meter:
    """Count and time the calls to a model."""

    def __init__(self, predict: Predict) -> None:
        self._predict = predict
        self._usage = Usage()

    def predict(self, rows: Rows) -> Array:
        """Call the model, on the current account."""
        start = perf_counter()
        labels = self._predict(rows)
        self._usage.model_seconds += perf_counter() - start
        self._usage.calls += 1
        self._usage.rows += len(rows)
        return labels

    def measure(self, work: Callable[..., T], *arguments: object) -> tuple[T, Usage]:
        """Run `work` on an account of its own."""
        usage = self._usage = Usage()
        start = perf_counter()
        result = work(*arguments)
        usage.seconds = perf_counter() - start
        self._usage = Usage()
        return result, usage
