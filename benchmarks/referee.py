"""Score any contender's rule. Shares no code with the engine, so that it can catch its errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Array: TypeAlias = np.ndarray[Any, Any]
Rows: TypeAlias = Array | pd.DataFrame
Predict: TypeAlias = Callable[[Rows], Array]

SAMPLES = 20_000
# About two standard errors of a precision of 0.95 measured on SAMPLES rows.
TOLERANCE = 0.003


@dataclass(frozen=True)
class Condition:
    """What a rule asks of one column, given by position. `missing` admits empty cells."""

    column: int
    low: float | None = None
    high: float | None = None
    low_closed: bool = False
    high_closed: bool = True
    allowed: tuple[Any, ...] | None = None
    excluded: tuple[Any, ...] = ()
    missing: bool = False

    def matches(self, rows: Rows) -> Array:
        """Say which rows satisfy the condition."""
        if isinstance(rows, pd.DataFrame):
            cells = rows.iloc[:, self.column]
        else:
            cells = pd.Series(rows[:, self.column])
        empty = cells.isna().to_numpy()
        values = cells[~empty]
        passes = ~values.isin(self.excluded)
        if self.allowed is not None:
            passes &= values.isin(self.allowed)
        if self.low is not None:
            passes &= values >= self.low if self.low_closed else values > self.low
        if self.high is not None:
            passes &= values <= self.high if self.high_closed else values < self.high
        result = np.full(len(cells), self.missing)
        result[~empty] = passes.to_numpy(dtype=bool)
        return result


Rule: TypeAlias = Sequence[Condition]


@dataclass(frozen=True)
class Score:
    """A rule's precision under perturbation, and its record on the real test rows."""

    precision: float
    coverage: float
    test_covered: int
    test_agreeing: int


def take(rows: Rows, positions: Array | list[int]) -> Rows:
    """Copy rows by position, keeping the table's type."""
    if isinstance(rows, pd.DataFrame):
        return rows.iloc[positions].reset_index(drop=True)
    return rows[positions]


def matches(rule: Rule, rows: Rows) -> Array:
    """Say which rows satisfy every condition."""
    result = np.ones(len(rows), dtype=bool)
    for condition in rule:
        result &= condition.matches(rows)
    return result


def is_broken(*, claimed: bool, precision: float, threshold: float) -> bool:
    """Say whether a claim fails by more than the referee's own noise."""
    return claimed and precision < threshold - TOLERANCE


class Referee:
    """Judge rules for one model. Every `row` argument is a table of one row."""

    def __init__(self, predict: Predict, train: Rows, test: Rows, *, seed: int = 2018) -> None:
        self._predict = predict
        self._train = train
        self._test = test
        self._test_labels = predict(test)
        self._seed = seed

    def draw(self, rule: Rule, row: Rows, size: int = SAMPLES) -> Rows:
        """Draw whole training rows, and replace each cell that breaks its condition."""
        if len({condition.column for condition in rule}) < len(rule):
            raise ValueError(f"A rule takes one condition a column, got {rule}.")
        if not matches(rule, row).all():
            raise ValueError(f"The explained row does not satisfy its rule, {rule}.")
        # Seeded afresh, so that a score does not depend on what was scored before it.
        rng = np.random.default_rng(self._seed)
        picks = rng.integers(len(self._train), size=size)
        sample = take(self._train, picks)
        for condition in rule:
            passes = condition.matches(self._train)
            if passes.any():
                donors = rng.choice(np.flatnonzero(passes), size=size)
                source, positions = self._train, np.where(passes[picks], picks, donors)
            else:
                source, positions = row, np.zeros(size, dtype=int)
            if isinstance(sample, pd.DataFrame):
                sample.isetitem(condition.column, source.iloc[positions, condition.column].array)
            else:
                sample[:, condition.column] = source[positions, condition.column]
        return sample

    def agreement(self, sample: Rows, row: Rows) -> float:
        """Give the share of `sample` that the model labels as it labels `row`."""
        return float(np.mean(self._predict(sample) == self._predict(row)[0]))

    def precision(self, rule: Rule, row: Rows, size: int = SAMPLES) -> float:
        """Measure precision on fresh rows from the perturbed sampler."""
        return self.agreement(self.draw(rule, row, size), row)

    def score(self, rule: Rule, row: Rows) -> Score:
        """Measure a rule under perturbation and on the test rows."""
        covered = matches(rule, self._test)
        agreeing = self._test_labels[covered] == self._predict(row)[0]
        return Score(
            precision=self.precision(rule, row),
            coverage=float(covered.mean()),
            test_covered=int(covered.sum()),
            test_agreeing=int(agreeing.sum()),
        )

    def has_spare_condition(self, rule: Rule, row: Rows, floor: float) -> bool:
        """Say whether precision stays above `floor` with some one condition removed."""
        for dropped in rule:
            rest = [condition for condition in rule if condition is not dropped]
            # A small draw clears most conditions at a tenth of the cost.
            plausible = self.precision(rest, row, SAMPLES // 10) > floor - 0.02
            if plausible and self.precision(rest, row) > floor:
                return True
        return False
