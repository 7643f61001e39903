"""Perturbed rows: real rows in which the values that break the rule are replaced.

Each replacement comes from a random row that meets the conditions on that feature group. Values
that already meet the rule are kept.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from anchors_widget._utils.privacy import blame_on_inputs
from anchors_widget._utils.types import Bools, Ints, Recent
from anchors_widget._utils.validation import brief
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, SOURCE_ROW_TYPE, SourceRows, pin_pattern
from anchors_widget.tabular.data.dataset import Dataset

# The user's function that says which rows of a table are possible.
Valid: TypeAlias = Callable[[Any], Any] | None

LEAST_VALID = 0.01  # `valid` must accept at least this share of the draws.
# Up to this many rows, we list those that meet a condition. Beyond it we use rejection sampling.
_LISTED_UP_TO = 100_000
_LISTS_KEPT = 48
_LARGEST_DRAW = 50_000


class RowPerturber:
    """Draws perturbed rows as source row indices, keeping only those that are valid."""

    def __init__(self, dataset: Dataset, valid: Valid, build: Callable[[SourceRows], Any]) -> None:
        self._dataset, self._is_valid = dataset, valid and partial(ask_valid, valid, build)
        self._size, self._width = dataset.n_source_rows, len(dataset.table.names)
        self._listed: Recent[tuple[Predicate, ...], Ints] = Recent(_LISTS_KEPT)

    def sample(
        self, rule: Rule, size: int, rng: np.random.Generator
    ) -> tuple[SourceRows, Count | None]:
        """Draw samples under a rule. Also return how many draws were valid, if that is checked."""
        dataset, groups = self._dataset, self._dataset.by_group(rule, self._dataset.leader_of)

        def unchecked(count: int) -> SourceRows:
            base = rng.integers(self._size, size=count)
            source_rows = base.astype(SOURCE_ROW_TYPE)[None].repeat(self._width, axis=0)
            for leader, predicates in groups.items():
                broken = (~self._dataset.meets_all(predicates, base)).nonzero()[0]
                source_rows[leader][broken] = self._draw_source_rows(predicates, len(broken), rng)
            return source_rows[dataset.leader_of] if dataset.has_groups else source_rows

        return self.valid_draws(unchecked, size)

    def initial_sample(self, size: int, rng: np.random.Generator) -> SourceRows:
        """Draw real rows in which random feature groups take the explained row's values."""

        def unchecked(count: int) -> SourceRows:
            pinned = pin_pattern(self._width, count, rng)[self._dataset.leader_of]
            return np.where(pinned, SOURCE_ROW_TYPE(INSTANCE), self._draw_rows(count, rng))

        source_rows, valid = self.valid_draws(unchecked, size)
        if valid:
            check_acceptance(valid, "perturbed rows")
        return source_rows

    def mixtures(self, size: int, rng: np.random.Generator) -> SourceRows:
        """Draw real rows in which random feature groups come from other rows."""

        def unchecked(count: int) -> SourceRows:
            swapped = rng.random((self._width, count), dtype=np.float32) < rng.random(count)
            others = self._draw_rows((self._width, count), rng)
            return np.where(swapped, others, self._draw_rows(count, rng))[self._dataset.leader_of]

        return self.valid_draws(unchecked, size, patience=4)[0]

    def _draw_rows(self, shape: int | tuple[int, int], rng: np.random.Generator) -> Ints:
        return rng.integers(self._size, size=shape, dtype=SOURCE_ROW_TYPE)

    def valid_draws(
        self, unchecked: Callable[[int], SourceRows], size: int, patience: float = 2 / LEAST_VALID
    ) -> tuple[SourceRows, Count | None]:
        """Draw until `size` samples are valid, or give up and return fewer."""
        if self._is_valid is None or not size:
            return unchecked(size), None
        kept, tally = [], Count()
        while tally.hits < size and tally.total < patience * size:
            share = (tally.hits + 1) / (tally.total + 1)
            source_rows = unchecked(min(int((size - tally.hits) / share * 1.2) + 10, _LARGEST_DRAW))
            kept.append(source_rows[:, self._is_valid(source_rows)])
            tally += Count(kept[-1].shape[1], source_rows.shape[1])
        return np.hstack(kept)[:, :size], tally

    def _draw_source_rows(
        self, predicates: tuple[Predicate, ...], count: int, rng: np.random.Generator
    ) -> Ints:
        """Draw rows that meet some conditions, or the explained row if none does."""
        if self._size > _LISTED_UP_TO:
            found = np.empty(0, dtype=np.intp)
            for tries in (2 * count, 8 * count, 30 * count):
                rows = rng.integers(self._size, size=tries)
                found = np.append(found, rows[self._dataset.meets_all(predicates, rows)])
                if len(found) >= count:
                    return found[:count]
        if (source_rows := self._listed.get(predicates)) is None:
            meets = self._dataset.meets_all(predicates, slice(self._size))
            source_rows = self._listed.keep(predicates, meets.nonzero()[0])
        if not len(source_rows):
            return np.full(count, INSTANCE)
        # Scaling random floats is faster than `rng.integers`.
        return source_rows.take((rng.random(count) * len(source_rows)).astype(int))


def ask_valid(valid: Valid, build: Callable[[SourceRows], Any], source_rows: SourceRows) -> Bools:
    """Return which samples the user's `valid` function accepts, or all if there is none."""
    size = source_rows.shape[1]
    if valid is None or not size:
        return np.ones(size, dtype=bool)
    rows = build(source_rows)
    try:
        answer = valid(rows)
    except Exception as error:
        blame_on_inputs(error, rows, f"valid raised this when it was given {brief(rows)}.")
        raise
    # In a nullable column, comparing a missing value gives a missing answer. Count it as False.
    for fill in ("fillna", "fill_null"):
        if hasattr(answer, fill) and "bool" in str(getattr(answer, "dtype", "")).lower():
            answer = getattr(answer, fill)(False)
    flags = np.asarray(answer)
    if flags.shape != (size,) or not (flags.dtype == bool or np.isin(flags, [0, 1]).all()):
        raise ValueError(
            f"valid must return True or False for each of the {size:,} rows it is given; "
            f"got {brief(answer)}."
        )
    return flags.astype(bool)


def check_acceptance(valid: Count, what: str) -> None:
    if valid.hits < LEAST_VALID * valid.total:
        raise ValueError(
            f"valid must accept at least {LEAST_VALID:.0%} of rows; it accepted {valid.hits:,} of "
            f"{valid.total:,} {what}. It should return True for a possible row; "
            "columns that depend on each other belong in groups=."
        )
