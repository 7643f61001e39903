"""One row of a table, set against the data."""

import copy
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Bools, Floats, Ints
from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing
from anchors_widget.explain.case import Case, Donors, Measurement, Target
from anchors_widget.records.evidence import Evidence, Notice
from anchors_widget.records.scene import Scene
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import ColumnPredicate, NoneOf, Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search.proposer.conditions import better_side
from anchors_widget.search.space import BinCondition, Candidate, SearchSpace
from anchors_widget.tabular.background import Baseline, RealRows
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.binning.instance import BinnedInstance
from anchors_widget.tabular.binning.typed_values import parse_value, spelled_like
from anchors_widget.tabular.diagnostics.realism import Realism
from anchors_widget.tabular.diagnostics.scene import Report
from anchors_widget.tabular.samplers.perturbed import Sampler, ask_valid


class TabularCase(Case):
    base_rate_is_real = True

    def __init__(
        self,
        dataset: Dataset,
        baseline: Baseline,
        realism: Realism,
        valid: Callable[[Any], Any] | None,
        values: Sequence[Any],
        label: Any,
    ) -> None:
        self.baseline, self._realism, self._valid, self._label = baseline, realism, valid, label
        table = dataset.table
        row, dtypes = table.fit_row(values)
        self.parts = len(row)
        self.key = repr([_identity(value) for value in row]).encode()
        self.placement = BinnedInstance(dataset, row, dtypes)
        self._own = table.prepare(row, dtypes)
        self._sampler = Sampler(dataset, valid and self._is_valid)
        self._predicates: dict[BinCondition, ColumnPredicate] = {}
        # Where the real-row figures come from: the data, unless held-out rows take its place.
        self._counted, self._counter, self.real_rows = self.placement, self._sampler, baseline.real
        if valid and not self._is_valid(self.own())[0]:
            raise ValueError(
                "valid rejects the explained row itself, so no rule can be drawn around it."
            )

    def counting_on(self, dataset: Dataset, real: RealRows) -> "TabularCase":
        other = copy.copy(self)
        other._counted = BinnedInstance(dataset, self.placement.row, self.placement.dtypes)
        other._counter, other.real_rows = Sampler(dataset, None), real
        other.base_rate_is_real = False  # samples still come from the data
        return other

    def survey(self, size: int, rng: np.random.Generator) -> Donors:
        return self._sampler.survey(size, rng)

    def draw(self, rule: Rule, size: int, rng: np.random.Generator) -> tuple[Donors, Count | None]:
        return self._sampler.draw(rule, size, rng)

    def inputs(self, picks: Donors) -> Any:
        return self.placement.dataset.table.build(picks, self._own)

    def cells(self, picks: Donors) -> Ints:
        return self.placement.cells(picks)

    def space(self, target: Target, real: RealRows | None = None) -> SearchSpace:
        real = real or self.baseline.real[:4096]
        placement = self.placement
        cells = placement.cells_of_rows(real.rows)
        own = np.array([placed.own for placed in placement.placed], dtype=int)
        axes = [placed.axis for placed in placement.placed]
        dataset = placement.dataset
        return SearchSpace(
            axes, own, dataset.slots, dataset.offered, cells, cells, real.labels == target.label
        )

    def prior(self, target: Target) -> Floats | None:
        prior = self.baseline.prior(target.label)
        if prior is None:
            return None
        parents = [
            p.parents + start
            for p, start in zip(self.placement.placed, prior.offsets, strict=False)
        ]
        return prior.weights.take(np.concatenate([*parents, [-1]]))

    def rule_of(self, candidate: Candidate) -> Rule:
        for condition in candidate:
            if condition not in self._predicates:
                placed = self.placement.placed[condition.feature]
                self._predicates[condition] = placed.predicate(condition.allowed)
        return Rule(self._predicates[condition] for condition in candidate)

    def adopt(self, rule: Any) -> Rule:
        return Rule(map(self._adopt_predicate, Rule(rule)))

    def suggest(self, feature: Hashable, prediction: Any) -> Predicate:
        index = self._index(feature)
        placed = self.placement.placed[index]
        reading, allowed = (
            self.baseline.guard.reading,
            np.arange(len(placed.axis.mass)) == placed.own,
        )
        labels = [
            label for label in self.baseline.classes if reading.prediction(label) == prediction
        ]
        if placed.own < placed.axis.ordered:
            prior = self.baseline.prior(labels[0]) if labels else None
            weights = allowed * 1.0 if prior is None else prior.of_feature(index)[placed.parents]
            allowed = better_side(placed.axis, placed.own, weights)
        return placed.predicate(allowed)

    def parse(self, feature: Hashable, text: str) -> Any:
        return parse_value(self.placement.dataset.columns[self._index(feature)], text)

    def value_of(self, feature: Hashable) -> Any:
        row = self._row_as_mapping
        return row[feature] if feature in row else self.placement.placed[self._index(feature)].value

    def with_changes(self, changes: Mapping[Hashable, Any]) -> Any:
        dataset, row = self.placement.dataset, dict(self._row_as_mapping)
        for name, value in changes.items():
            if name in row:
                spelling = (
                    dataset.columns[dataset.index[name]].source.spelling
                    if name in dataset.index
                    else None
                )
                row[name] = spelled_like(value, row[name], spelling)
                continue
            dummies = dataset.columns[self._index(name)].source.dummies
            if not is_missing(value) and value not in (
                labels := [dummy.label for dummy in dummies]
            ):
                raise ValueError(f"{name!r} must be one of {brief(labels)}; got {brief(value)}.")
            row.update({dummy.column: int(dummy.label == value) for dummy in dummies})
        return pd.Series(row, dtype=object, name=self._label)

    def coverage(self, rule: Rule) -> Sequence[Count]:
        size = self._counted.dataset.table.size
        return [Count(int(np.count_nonzero(meets)), size) for meets in self._prefixes(rule, None)]

    def covered(self, rule: Rule) -> Bools:
        return self._prefixes(rule, None)[-1]

    def real(self, rule: Rule, target: Target, real: RealRows | None = None) -> Sequence[Count]:
        real = real or self.real_rows
        hits = real.labels == target.label
        return [
            Count(int(np.count_nonzero(meets & hits)), int(np.count_nonzero(meets)))
            for meets in self._prefixes(rule, real.rows)
        ]

    def report(
        self, rule: Rule, target: Target, measured: Measurement, evidence: Evidence
    ) -> tuple[Scene, list[Notice]]:
        real = self.real_rows[self._prefixes(rule, self.real_rows.rows)[-1]]
        report = Report(
            self.placement, self._realism, rule, target, self.baseline.influence(target.label)
        )
        return report.make(measured, evidence, self._counted, real, self._label)

    def _index(self, feature: Hashable) -> int:
        index = self.placement.dataset.index
        if feature not in index:
            raise ValueError(f"The feature must be one of {brief(list(index))}; got {feature!r}.")
        return index[feature]

    def _prefixes(self, rule: Rule, rows: Ints | None) -> list[Bools]:
        meets = [
            np.ones(self._counted.dataset.table.size if rows is None else len(rows), dtype=bool)
        ]
        for predicate in rule:
            meets.append(meets[-1] & self._counter.meets(predicate, rows))
        return meets

    def _is_valid(self, picks: Donors) -> Bools:
        assert self._valid is not None
        return ask_valid(self._valid, self.inputs(picks), picks.shape[1])

    def _adopt_predicate(self, predicate: Predicate) -> ColumnPredicate:
        dataset, name = self.placement.dataset, predicate.feature
        if name not in dataset.index:  # text can only name the column 0 as `0`
            name = next((known for known in dataset.index if str(known) == name), name)
        if not isinstance(predicate, ColumnPredicate) or name not in dataset.index:
            raise ValueError(
                f"rule must be about the features {brief(list(dataset.index))}; got a condition on "
                f"{name!r}."
            )
        index = dataset.index[name]
        column, placed = dataset.columns[index], self.placement.placed[index]
        try:
            adopted = replace(column.adopt(predicate), feature=column.name, source=column.source)
            meets = adopted.matches(pd.Series(self._row_as_mapping, dtype=object))[0]
        except (TypeError, ValueError, OverflowError):
            raise ValueError(
                f"The condition “{predicate}” does not suit {name!r}, which holds values such as "
                f"{brief(placed.value)}."
            ) from None
        if not meets:
            raise ValueError(
                f"The row does not meet the rule: its {name} is {format_value(placed.value)}, "
                f"and the rule asks that {adopted}."
            )
        # A written != lets missing cells in, which is not worth saying where there are none.
        has_gaps = column.has_missing or self._counted.dataset.columns[index].has_missing
        if isinstance(adopted, NoneOf) and not (has_gaps or is_missing(placed.value)):
            return replace(adopted, or_missing=False)
        return adopted

    @cached_property
    def _row_as_mapping(self) -> dict[Any, Any]:
        return dict(zip(self.placement.dataset.table.names, self.placement.row, strict=True))


def _identity(value: Any) -> str:
    # The default repr of an object holds its address, which differs between processes.
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
