"""What the harness asks of a contender."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from benchmarks.referee import Predict, Rows, Rule
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Claim:
    """A contender's answer, in the referee's terms."""

    rule: Rule
    certified: bool
    precision: float
    stop_reason: str | None = None
    # Fresh rows from the contender's sampler, where that is not the referee's.
    own_sample: Rows | None = None


class Contender(Protocol):
    """The constructor and `explain` are timed; translating the answer is not."""

    name: str

    def explain(self, row: Rows, threshold: float) -> Any:
        """Explain a table of one row, and return the library's own result."""

    def read(self, result: Any, threshold: float) -> Claim:
        """Translate the latest result."""


Factory: TypeAlias = Callable[[Workload, Predict], Contender]
