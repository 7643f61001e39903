"""The choices of one run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.workloads import Workload, available


@dataclass(frozen=True)
class Options:
    """What the command line asked for."""

    output: Path
    data: Path | None = None
    quick: bool = False
    rows: int | None = None
    only_workloads: tuple[str, ...] = ()

    def workloads(self, names: Iterable[str]) -> Iterator[Workload]:
        """Build those of a section's workloads that were asked for."""
        wanted = [name for name in names if not self.only_workloads or name in self.only_workloads]
        return available(wanted, self.data)

    def count(self, *, full: int, quick: int) -> int:
        """Give the rows asked for, or else a section's own number."""
        return self.rows or (quick if self.quick else full)

    @property
    def own_rows(self) -> int:
        """Give the rows a workload where no peer runs."""
        return self.count(full=30, quick=2)

    def peer_rows(self, workload: Workload) -> int:
        """Give the rows to explain beside peers; none if a quick run cannot wait for them."""
        count = self.count(full=20, quick=2)
        if not workload.slow_for_peers:
            return count
        return 0 if self.quick else max(2, round(0.3 * count))
