"""The perturbation space of one row of a table.

`RowSpace` draws samples around the row, builds them for the model, and converts between the
search's bins and rules.

Bins are too coarse to distinguish "≤ 640" from "< 640". So we also probe each bound of a rule: we
predict a few samples with the most extreme value that the bound allows, and the same samples with
values just inside it. If only the extreme value flips the prediction, we tighten the bound.
"""

import operator
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import ColumnPredicate, NoneOf, Predicate, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import (
    INSTANCE,
    SOURCE_ROW_TYPE,
    Amend,
    Check,
    PerturbationSpace,
    SourceRows,
)
from anchors_widget.search.space import BinCondition, Candidate, SearchSpace
from anchors_widget.tabular.data.casting import parse_value, spelled_like
from anchors_widget.tabular.data.categorical import on_one_hot_sets
from anchors_widget.tabular.data.dataset import BinnedInstance, Dataset
from anchors_widget.tabular.data.ordered import BinnedNumber, OrderedColumn
from anchors_widget.tabular.samplers.perturbed import RowPerturber, Valid, ask_valid

# Each bound is probed in this many samples. A real threshold in the model shows in all of them.
_BOUND_CONTEXTS = 5
# We tighten a bound only if this many samples agree. Fewer could be a gradual change in the model.
_MIN_BOUND_WITNESSES = 3

# To test one member of a group, each of some samples is matched with one of some real rows.
_MATCHED, _PARTNERS = 400, 1024
_MAX_GAP_RATIO = 0.1  # the change in the other members, relative to that in the tested one
_INEXACT_PROOF = 0.25  # A small change in them can decide an answer, but hardly four.

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class RowSpace(PerturbationSpace):
    """The samples around one row of a table."""

    is_table = True

    def __init__(self, dataset: Dataset, valid: Valid, values: Sequence[Any], label: Any) -> None:
        self.dataset, self.label, self._valid = dataset, label, valid
        row, dtypes = dataset.table.fit_row(values)
        self.n_parts = len(row)
        self.key = repr([_identity(value) for value in row]).encode()
        # Other objects may print alike or be mutated, so a row that has any is never reused.
        is_plain = all(map(pd.api.types.is_scalar, row))
        self.cells = dataset.table.cells(values, row)
        # Values that print alike may still differ for the model: null or NaN, 32 or 64 bits.
        kinds = (*map(type, self.cells), *map(operator.is_, dtypes, dataset.table.dtypes))
        self.identity = (self.key, repr(label), kinds) if is_plain else object()
        self.binned_row = BinnedInstance(dataset, row, dtypes)
        self._build = dataset.table.with_extra([[cell] for cell in self.cells], dtypes).build
        self.perturber = RowPerturber(dataset, valid, self._build)
        self._predicates: dict[BinCondition, ColumnPredicate] = {}
        if not self.are_valid(self.instance())[0]:
            raise ValueError(
                "valid rejects the explained row itself, so no rule can be drawn around it."
            )

    def instance(self) -> SourceRows:
        return super().instance().astype(SOURCE_ROW_TYPE)

    def initial_sample(self, size: int, rng: np.random.Generator) -> SourceRows:
        return self.perturber.initial_sample(size, rng)

    def sample(
        self, rule: Rule, size: int, rng: np.random.Generator
    ) -> tuple[SourceRows, Count | None]:
        return self.perturber.sample(rule, size, rng)

    def build(self, source_rows: SourceRows) -> Any:
        return self._build(source_rows)

    def bins(self, source_rows: SourceRows) -> Ints:
        return self.binned_row.bins(source_rows)

    def meets(self, condition: BinCondition, source_rows: SourceRows) -> Bools:
        value = self.binned_row.binned[condition.feature]
        rows = source_rows[self.dataset.columns[condition.feature].positions[0]]
        return np.asarray(condition.allowed[value.bins(rows)] | (rows == INSTANCE))

    def parts_of(self, feature: int) -> Ints:
        leader_of = self.dataset.leader_of
        return np.flatnonzero(leader_of == leader_of[self.dataset.columns[feature].positions[0]])

    def change_member(
        self, condition: BinCondition, source_rows: SourceRows, rng: np.random.Generator
    ) -> tuple[Ints, SourceRows, Floats] | None:
        """The group comes from a real row that is far in this member, and near in the others."""
        dataset, row, feature = self.dataset, self.binned_row, condition.feature
        if len(group := next(each for each in dataset.groups if feature in each)) < 2:
            return None
        source_rows = source_rows[:, :_MATCHED]
        real = dataset.whole_rows(dataset.reference[:_PARTNERS])
        ours, theirs = row.coordinates_of(source_rows), row.coordinates_of(real)
        gaps = {each: np.abs(ours[each, :, None] - theirs[each]).clip(max=1) for each in group}
        ratios = sum(gaps[each] for each in group if each != feature) / (gaps[feature] + 1e-12)
        ratios[self.meets(condition, source_rows)[:, None] == self.meets(condition, real)] = np.inf
        nearest = ratios.min(axis=1)
        if not len(chosen := np.flatnonzero(nearest <= _MAX_GAP_RATIO)):
            return None
        is_nearest = ratios[chosen] == nearest[chosen, None]
        changed, parts = source_rows[:, chosen], self.parts_of(feature)
        changed[parts] = real[0, (rng.random(is_nearest.shape) * is_nearest).argmax(axis=1)]
        return chosen, changed, np.where(nearest[chosen] > 0, _INEXACT_PROOF, 1.0)

    def is_restated_by(self, rule: Rule) -> bool:
        rows = self.dataset.rows_meeting(rule)
        return all((value.bins(rows) == value.bin).all() for value in self.binned_row.binned)

    @property
    def checks_validity(self) -> bool:
        return self._valid is not None

    def are_valid(
        self, source_rows: SourceRows, build: Callable[[SourceRows], Any] | None = None
    ) -> Bools:
        return ask_valid(self._valid, build or self._build, source_rows)

    def probe_bounds(
        self, rule: Rule, among: Rule, rng: np.random.Generator, amend: Amend
    ) -> Check | None:
        contexts, _ = self.sample(rule, _BOUND_CONTEXTS, rng)
        row, table, extra = self.binned_row, self.dataset.table, [[cell] for cell in self.cells]
        bounds = [bound for predicate in among for bound in _bounds(row, predicate, extra)]
        if not bounds or not contexts.size:
            return None
        source_rows = np.tile(contexts[:, None, None], (1, len(bounds), 3, 1))
        for index, bound in enumerate(bounds):
            source_rows[bound.position, index] = np.array(bound.values)[:, None]
        build = table.with_extra(extra, row.dtypes).build
        shape, source_rows = source_rows.shape[1:], source_rows.reshape(len(source_rows), -1)
        is_asked = self.are_valid(source_rows, build)

        def learn(hits: Bools) -> None:
            holds = np.zeros(shape, dtype=bool)
            holds[is_asked.reshape(shape)] = hits
            holds &= is_asked.reshape(shape).all(axis=1, keepdims=True)
            # In reverse, so that of several amendments to one condition, the first one stands.
            for bound, (outermost, *inner) in zip(bounds[::-1], holds[::-1], strict=True):
                for inside, tighter in zip(
                    inner[::-1], (bound.retreated, bound.opened), strict=True
                ):
                    if not outermost.any() and inside.sum() >= _MIN_BOUND_WITNESSES:
                        amend(bound.predicate, tighter)

        return Check(source_rows[:, is_asked], learn, build)

    def over(self, dataset: Dataset) -> "RowSpace":
        """Return the same row's space in another dataset, such as held-out rows."""
        return RowSpace(dataset, self._valid, self.cells, self.label)

    def search_space(self, rows: Ints, hits: Bools) -> SearchSpace:
        """Describe the features, and some real rows, for the search.

        The real rows are used to count coverage. They are also the base samples, unless the table
        has smoothed rows.
        """
        binned, dataset = self.binned_row.binned, self.dataset
        base = real = self.binned_row.bins_of_rows(rows)
        if dataset.n_source_rows > dataset.table.size:
            smoothed = np.arange(dataset.table.size, dataset.n_source_rows)
            base = self.binned_row.bins_of_rows(smoothed)
        instance = np.array([value.bin for value in binned], dtype=int)
        features = [value.binning for value in binned]
        return SearchSpace(features, instance, dataset.groups, dataset.offered, base, real, hits)

    def rule_of(self, candidate: Candidate) -> Rule:
        for condition in candidate:
            if condition not in self._predicates:
                binned = self.binned_row.binned[condition.feature]
                self._predicates[condition] = binned.predicate(condition.allowed)
        return Rule(self._predicates[condition] for condition in candidate)

    def check_rule(self, rule: Any, with_gaps: Collection[Hashable] = ()) -> Rule:
        predicates = on_one_hot_sets(self.dataset.columns, Rule(rule))
        return Rule(self._check_predicate(predicate, with_gaps) for predicate in predicates)

    def parse(self, feature: Hashable, text: str) -> Any:
        return parse_value(self.dataset.columns[self.index_of(feature)], text)

    def value_of(self, feature: Hashable) -> Any:
        if feature in self._row_as_mapping:
            return self._row_as_mapping[feature]
        return self.binned_row.binned[self.index_of(feature)].value

    def with_changes(self, changes: Mapping[Hashable, Any]) -> Any:
        dataset = self.dataset
        row = dict(zip(dataset.table.names, self.cells, strict=True))
        for name, value in changes.items():
            if name in row:
                spelling = dataset.column(name).source.spelling if name in dataset.index else None
                row[name] = spelled_like(value, row[name], spelling)
                continue
            dummies = dataset.columns[self.index_of(name)].source.dummies
            labels = [dummy.label for dummy in dummies]
            if not is_missing(value) and value not in labels:
                raise ValueError(f"{name!r} must be one of {brief(labels)}; got {brief(value)}.")
            row.update({dummy.column: int(dummy.label == value) for dummy in dummies})
        return pd.Series(row, dtype=object, name=self.label)

    def index_of(self, feature: Hashable) -> int:
        index = self.dataset.index
        if feature not in index:
            raise ValueError(f"The feature must be one of {brief(list(index))}; got {feature!r}.")
        return index[feature]

    def _check_predicate(
        self, predicate: Predicate, with_gaps: Collection[Hashable]
    ) -> ColumnPredicate:
        """Validate one of a user's conditions, and attach its column's source to it."""
        dataset, name = self.dataset, predicate.feature
        if name not in dataset.index:  # A rule in text names the integer column 0 as "0".
            name = next((known for known in dataset.index if str(known) == name), name)
        if not isinstance(predicate, ColumnPredicate) or name not in dataset.index:
            raise ValueError(
                f"rule must be about the features {brief(list(dataset.index))}; got a condition on "
                f"{name!r}."
            )
        index = dataset.index[name]
        column, binned = dataset.columns[index], self.binned_row.binned[index]
        try:
            typed = column.check_predicate(predicate)
            checked = replace(typed, feature=column.name, source=column.source)
            meets = checked.matches(pd.Series(self._row_as_mapping, dtype=object))[0]
        except (TypeError, ValueError, OverflowError):
            raise ValueError(
                f"The condition “{predicate}” does not suit {name!r}, which holds values such as "
                f"{brief(binned.value)}."
            ) from None
        if not meets:
            raise ValueError(
                f"The row does not meet the rule: its {name} is {format_value(binned.value)}, "
                f"and the rule asks that {checked}."
            )
        # "!=" includes missing cells. Do not print that if the column has none.
        has_gaps = column.has_missing or column.name in with_gaps
        if isinstance(checked, NoneOf) and not (has_gaps or is_missing(binned.value)):
            return replace(checked, or_missing=False)
        return checked

    @cached_property
    def _row_as_mapping(self) -> dict[Any, Any]:
        return dict(zip(self.dataset.table.names, self.binned_row.row, strict=True))


class _Bound(NamedTuple):
    """One bound to probe, and the two tighter conditions that could replace it."""

    predicate: Range
    position: int
    # The source row indices of the most extreme value, one inside `opened`, and one in `retreated`.
    values: tuple[int, int, int]
    opened: Range  # The same bound, made strict.
    retreated: Range  # The bound moved inward to the next cut.


def _bounds(row: BinnedInstance, predicate: Predicate, extra: list[list[Any]]) -> Iterator[_Bound]:
    """Yield the bounds of a condition that can be probed.

    If no row has a bound's exact value and the column is continuous, the value is added to `extra`.
    """
    dataset, index = row.dataset, row.dataset.index[predicate.feature]
    column, binned = dataset.columns[index], row.binned[index]
    if not isinstance(predicate, Range) or not isinstance(column, OrderedColumn):
        return
    assert isinstance(binned, BinnedNumber)
    position, scale = column.positions[0], column.scale
    is_grouped = np.count_nonzero(dataset.leader_of == dataset.leader_of[position]) > 1
    if is_grouped or binned.key is None:
        return  # A column in a group never changes alone, and a missing value has no bounds.
    own, keys = binned.key, column.distinct
    inside = column.keys_meet(predicate, keys)
    for side, beyond, inward in (("low", keys < own, 1), ("high", keys > own, -1)):
        if (value := getattr(predicate, side)) is None or (key := scale.key(value)) == own:
            continue
        places = np.flatnonzero(inside & beyond)[::inward]
        source_rows = column.rows_by_value[places[:2]].tolist()
        is_closed = getattr(predicate, f"{side}_closed")
        is_unmet = is_closed and key not in keys[places[:1]]
        # In low precision, a bound this close to the row's value could round to that value.
        is_apart = column.kind != "number" or abs(key - own) > 1e-6 * abs(own)
        if is_unmet and is_apart and column.is_continuous and not column.source.spelling:
            extra[position].append(value)
            source_rows, is_unmet = [INSTANCE - len(extra[position]) + 1, *source_rows], False
        if not source_rows:
            continue
        outermost = key if source_rows[0] < 0 else keys[places[0]]
        retreated = binned.retreat(predicate, side, outermost)
        left = column.rows_by_value[places[column.keys_meet(retreated, keys[places])][:1]].tolist()
        opened = replace(predicate, **{f"{side}_closed": False})  # type: ignore[arg-type]
        at_bound = is_closed and not is_unmet
        values = source_rows[0], [*source_rows, INSTANCE][at_bound], [*left, INSTANCE][0]
        yield _Bound(predicate, position, values, opened, retreated)


def _identity(value: Any) -> str:
    # The default repr of an object holds its address, which differs between processes.
    return _ADDRESS.sub("", repr(value))
