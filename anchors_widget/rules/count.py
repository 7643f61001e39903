"""A count of successes, with exact confidence bounds on the underlying proportion."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from anchors_widget._utils.types import Bools


@dataclass(frozen=True)
class Count:
    """A number of successes out of a number of trials, with Clopper-Pearson bounds.

    Attributes
    ----------
    hits, misses, total : int
        The numbers of successes, failures and trials.
    share : float or None
        `hits / total`, or None if there were no trials.

    Examples
    --------
    >>> count = Count(95, 100)
    >>> count.share, count.misses
    (0.95, 5)
    """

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
        """Compute a one-sided lower confidence bound on the true proportion.

        Parameters
        ----------
        risk : float
            The maximum probability that the bound is above the true proportion.

        Returns
        -------
        float
            The Clopper-Pearson bound, which is 0 if there are no hits.

        Examples
        --------
        >>> round(Count(95, 100).lower_bound(0.05), 3)
        0.898
        """
        return float(betaincinv(self.hits, self.misses + 1, risk)) if self.hits else 0.0

    def upper_bound(self, risk: float) -> float:
        """Compute a one-sided upper confidence bound on the true proportion.

        Parameters
        ----------
        risk : float
            The maximum probability that the bound is below the true proportion.

        Returns
        -------
        float
            The Clopper-Pearson bound, which is 1 if there are no misses.

        Examples
        --------
        >>> round(Count(95, 100).upper_bound(0.05), 3)
        0.98
        """
        return 1 - Count(self.misses, self.total).lower_bound(risk)

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Compute a two-sided confidence interval for the true proportion.

        Parameters
        ----------
        confidence : float, default=0.95
            The minimum probability that the interval contains the true proportion.

        Returns
        -------
        low, high : float
            The ends of the Clopper-Pearson interval.

        Examples
        --------
        >>> [round(end, 3) for end in Count(95, 100).interval()]
        [0.887, 0.984]
        """
        tail = (1 - confidence) / 2
        return self.lower_bound(tail), self.upper_bound(tail)

    def __add__(self, other: "Count") -> "Count":
        return Count(self.hits + other.hits, self.total + other.total)


def count_true(flags: Bools) -> Count:
    """Count the true values among some flags."""
    return Count(int(np.count_nonzero(flags)), len(flags))
