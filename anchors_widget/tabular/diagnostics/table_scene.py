"""The features, distributions and examples that go with a rule about a table."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

import numpy as np

from anchors_widget._utils.arrays import Array, Floats, Ints
from anchors_widget.explain.examples import choose_examples
from anchors_widget.explain.sampler import Measurement, Problem
from anchors_widget.records.scene import ColumnType, Example, Examples, Feature, TableScene
from anchors_widget.records.wording import Wording
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import Donors
from anchors_widget.search.contrast import what_flips_share
from anchors_widget.tabular.binning.instance import BinnedInstance
from anchors_widget.tabular.diagnostics.realism import pair_in_words
from anchors_widget.tabular.table_background import RealRows

_REAL_ROWS_LOOKED_AT = 1500


def table_scene(
    problem: Problem, rule: Rule, measured: Measurement, bins: Ints, unseen: Ints, wording: Wording
) -> TableScene:
    """`bins` are those of the measured samples, and `unseen` their unseen pairs."""
    row = counted_row = problem.space.binned_row
    real = cast(RealRows, problem.counted)
    if real.dataset is not row.dataset:
        counted_row = BinnedInstance(real.dataset, row.row, row.dtypes)
    real = real[real.meeting(rule, labelled=True)[-1]][:_REAL_ROWS_LOOKED_AT]
    influence = problem.background.influence(problem.initial.label)
    examples = partial(_examples, problem, influence, wording)
    return TableScene(
        columns=tuple(_column_types(row)),
        row=row.row,
        label=problem.space.label,
        features=tuple(_features(row, counted_row, rule, influence)),
        perturbed=examples(row, measured.donors, measured.labels, bins, unseen),
        real=examples(counted_row, real.dataset.whole_rows(real.rows), real.labels),
    )


def _column_types(row: BinnedInstance) -> Iterator[ColumnType]:
    in_rules = {position for column in row.dataset.columns for position in column.positions}
    for position, dtype in enumerate(row.dtypes):
        column = row.dataset.table.column_type(position, dtype)
        # The categories of an ID column would list everyone in the data.
        private = column.categories is not None and position not in in_rules
        yield replace(column, dtype="object", categories=None) if private else column


def _features(
    row: BinnedInstance, counted: BinnedInstance, rule: Rule, influence: Floats
) -> Iterator[Feature]:
    dataset = row.dataset
    predicates = {dataset.index[each.feature]: cast(ColumnPredicate, each) for each in rule}
    ranked = np.argsort(-influence, kind="stable").tolist()
    for index in ranked:
        column, binned = dataset.columns[index], counted.binned[index]
        distribution = binned.distribution(predicates.get(index))
        yield Feature(
            column.name,
            binned.value,
            column.kind,
            bool(dataset.offered[index]),
            distribution,
            column.positions,
            tuple(dummy.label for dummy in column.source.dummies),
        )
    in_rules = {position for column in dataset.columns for position in column.positions}
    for position, name in enumerate(dataset.table.names):
        if position not in in_rules:
            yield Feature(name, row.row[position], "other", False, None, (position,))


def _examples(
    problem: Problem,
    influence: Floats,
    wording: Wording,
    row: BinnedInstance,
    donors: Donors,
    labels: Array,
    bins: Ints | None = None,
    unseen: Ints | None = None,
) -> Examples[tuple[Any, ...]]:
    if not len(labels):
        return Examples()
    hits = labels == problem.initial.label
    outcome = cache(problem.initial.fingerprint.decoder.outcome)
    weights = influence + influence.sum() / (4 * len(influence) + 1) + 1e-9
    flips, holds = choose_examples(hits, lambda chosen: weights @ row.distances(donors[:, chosen]))
    chosen = [*flips, *holds]
    examples = [
        Example(
            values,
            outcome(labels[sample]),
            None if unseen is None else pair_in_words(row.dataset, unseen[:, sample], wording),
        )
        for sample, values in zip(chosen, row.rows(donors[:, chosen]), strict=True)
    ]
    shared, features = None, [value.binning for value in row.binned]
    if found := what_flips_share(
        features, hits, lambda: row.bins(donors) if bins is None else bins
    ):
        predicate = row.binned[found.condition.feature].predicate(found.condition.allowed)
        counted = f"({found.flips.hits:,} of {found.flips.total:,})"
        shared = f"mostly where {wording.condition(predicate)} {counted}"
    return Examples(tuple(examples[: len(flips)]), tuple(examples[len(flips) :]), shared)
