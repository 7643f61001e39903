"""A count of hits, and the exact bounds that follow from it."""

from dataclasses import dataclass

from scipy.special import betaincinv


@dataclass(frozen=True)
class Count:
    """`hits` out of `total`, with Clopper-Pearson bounds on the share behind them."""

    hits: int = 0
    total: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.hits <= self.total:
            raise ValueError(f"a count cannot be {self.hits} of {self.total}")

    @property
    def misses(self) -> int:
        return self.total - self.hits

    @property
    def share(self) -> float | None:
        return self.hits / self.total if self.total else None

    def lower_bound(self, risk: float) -> float:
        """A bound that lies above the true share with a chance of at most `risk`."""
        return float(betaincinv(self.hits, self.misses + 1, risk)) if self.hits else 0.0

    def upper_bound(self, risk: float) -> float:
        return 1 - Count(self.misses, self.total).lower_bound(risk)

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        tail = (1 - confidence) / 2
        return self.lower_bound(tail), self.upper_bound(tail)

    def __add__(self, other: "Count") -> "Count":
        return Count(self.hits + other.hits, self.total + other.total)
