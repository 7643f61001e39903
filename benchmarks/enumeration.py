"""Exact precision and coverage of every rule, on a table of a few small integer columns."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from benchmarks.referee import Array, Rule
from benchmarks.workloads import Workload


class Enumeration:
    """Work on the grid of all possible rows, where the perturbed sampler is a linear map.

    A choice for a column is a boolean mask over its values, and a rule is one choice a column.
    """

    def __init__(self, workload: Workload) -> None:
        codes = workload.train.astype(int)
        self._levels = tuple(codes.max(axis=0) + 1)
        self._unordered = set(workload.categories)
        self._shares = np.zeros(self._levels)
        np.add.at(self._shares, tuple(codes.T), 1 / len(codes))
        self._marginals = [np.bincount(column) / len(codes) for column in codes.T]
        grid = np.indices(self._levels).reshape(len(self._levels), -1).T
        self._labels = workload.predict(grid.astype(float)).reshape(self._levels)

    def best_coverage(self, row: Array, threshold: float) -> float:
        """Find the greatest coverage among the rules that truly reach the threshold."""
        choices = [self._choices(column, int(value)) for column, value in enumerate(row)]
        precision, coverage = self._measure(choices, row)
        return float(coverage[precision >= threshold].max())

    def measure(self, rule: Rule, row: Array) -> tuple[float, float]:
        """Give one rule's exact precision and its coverage of the training rows."""
        choices = [[np.ones(count, dtype=bool)] for count in self._levels]
        for condition in rule:
            values = np.arange(self._levels[condition.column], dtype=float)
            table = np.tile(values[:, None], len(self._levels))
            choices[condition.column] = [condition.matches(table)]
        precision, coverage = self._measure(choices, row)
        return precision.item(), coverage.item()

    def _choices(self, column: int, value: int) -> list[Array]:
        """List every subset, or on an ordered column every interval, that holds the value."""
        values = np.arange(self._levels[column])
        if column in self._unordered:
            subsets = [s for size in values + 1 for s in combinations(values, size) if value in s]
            return [np.isin(values, subset) for subset in subsets]
        lows, highs = values[: value + 1], values[value:]
        return [(low <= values) & (values <= high) for low in lows for high in highs]

    def _measure(self, choices: Sequence[Sequence[Array]], row: Array) -> tuple[Array, Array]:
        """Give the precision and coverage of every combination of choices."""
        # Axis 0 runs over rules, and grows by a factor for each column.
        drawn = covered = self._shares[None]
        for column, masks in enumerate(choices):
            keep = [np.diag(mask).astype(float) for mask in masks]
            donors = [mask * self._marginals[column] for mask in masks]
            moves = [
                stay + np.outer(~mask, donor / donor.sum())
                for stay, mask, donor in zip(keep, masks, donors, strict=True)
            ]
            drawn = _apply(moves, drawn, column + 1)
            covered = _apply(keep, covered, column + 1)
        agrees = self._labels == self._labels[tuple(row.astype(int))]
        return drawn[:, agrees].sum(axis=1), covered.reshape(len(covered), -1).sum(axis=1)


def _apply(matrices: Sequence[Array], shares: Array, axis: int) -> Array:
    last = np.moveaxis(shares, axis, -1)
    return np.concatenate([np.moveaxis(last @ matrix, -1, axis) for matrix in matrices])
