"""What a result stores for display: its row, the features' histograms, and display names."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any, cast

import numpy as np

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Floats
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import (
    PLAIN,
    ColumnType,
    Examples,
    Feature,
    TableScene,
    Wording,
)
from anchors_widget.results.evidence import Notice
from anchors_widget.results.summary import without_its_row
from anchors_widget.rules.predicates import ColumnPredicate, NoneOf, OneOf, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.tabular.background import RealRows, TableProblem
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import BinnedInstance, Dataset, feature_value

_MOST_CATEGORIES = 200  # of a longer list, only those that the stored rows have are kept
_ABOUT_THE_ROW = ("unseen_value", "outside_data", "sparse_region")  # codes of warnings
_MADE_UP_ROW = Notice(
    "made_up_row",
    "This row is made up. It stands in for the real row that the rule was found for, which a "
    "summary does not store.",
)


def table_scene(
    problem: TableProblem, rule: Rule, examples: Examples[tuple[Any, ...]]
) -> TableScene:
    row = counted_row = problem.space.binned_row
    counted = cast(RealRows, problem.counted).dataset
    if counted is not row.dataset:
        counted_row = BinnedInstance(counted, row.row, row.dtypes)
    influence = problem.background.influence(problem.initial.label)
    rows = [row.row, *(each.input for each in (*examples.flips, *examples.holds))]
    return TableScene(
        columns=tuple(_column_types(row.dataset, row.dtypes, rows)),
        row=row.row,
        label=problem.space.label,
        features=tuple(_features(row, counted_row, rule, influence)),
        perturbed=examples,
        is_shareable=True,
    )


def names_only_public_values(dataset: Dataset, rule: Rule) -> bool:
    """A rule may name the value of the row that it explains, however rare that is."""
    for condition in rule:
        values = condition.values if isinstance(condition, OneOf | NoneOf) else []
        values = [v for _, v in condition.comparisons()] if isinstance(condition, Range) else values
        index = dataset.index[condition.feature]
        if not (dataset.offered[index] and all(map(dataset.columns[index].may_show, values))):
            return False
    return True


def with_made_up_row(dataset: Dataset, anchor: Anchor) -> Anchor:
    """An anchor about one of its own made-up rows, with nothing left of the row that it explained.

    Examples take that row's own value in some columns, so those columns are left out.
    """
    scene = cast(TableScene, anchor.scene)
    rows = [each.input for each in (*scene.perturbed.flips, *scene.perturbed.holds)]
    columns = {
        column.name: column
        for column, is_offered in zip(dataset.columns, dataset.offered, strict=True)
        if is_offered and all(_is_public(column, row) for row in rows)
    }
    if not (scene.perturbed.holds and columns and set(anchor.rule.features) <= columns.keys()):
        return without_its_row(anchor)
    last = scene.perturbed.holds[-1]
    positions = sorted(position for column in columns.values() for position in column.positions)
    flips, (*holds, stand_in) = (
        [
            replace(each, input=tuple(each.input[at] for at in positions), score=None)
            for each in side
        ]
        for side in (scene.perturbed.flips, scene.perturbed.holds)
    )
    conditions = {each.feature: cast(ColumnPredicate, each) for each in anchor.rule}

    def remade(feature: Feature) -> Feature:
        column = columns[feature.name]
        value = feature_value(column, rows[-1])
        distribution = column.bin_value(value).distribution(conditions.get(feature.name))
        places = tuple(map(positions.index, feature.positions))
        return replace(feature, value=value, distribution=distribution, positions=places)

    types = list(_column_types(dataset, dataset.table.dtypes, rows))
    scene = replace(
        scene,
        columns=tuple(types[position] for position in positions),
        row=stand_in.input,
        label=None,
        features=tuple(remade(each) for each in scene.features if each.name in columns),
        perturbed=replace(scene.perturbed, flips=tuple(flips), holds=tuple(holds)),
    )
    warnings = (
        _MADE_UP_ROW,
        *(each for each in anchor.warnings if each.code not in _ABOUT_THE_ROW),
    )
    # A score could give away the real row's value of a column that is left out.
    score = last.score if len(positions) == len(dataset.table.names) else None
    return replace(anchor, scene=scene, score=score, warnings=warnings)


def _is_public(column: Column, row: tuple[Any, ...]) -> bool:
    value = feature_value(column, row)
    # In a column of numbers held as text, any words at all count as missing.
    is_text = (
        column.source.spelling and is_missing(value) and not is_missing(row[column.positions[0]])
    )
    return column.may_show(value) and not is_text


def _column_types(
    dataset: Dataset, dtypes: Sequence[Any], rows: list[tuple[Any, ...]]
) -> Iterator[ColumnType]:
    """A categorical dtype keeps the categories that are common, or that one of `rows` has."""
    for position, dtype in enumerate(dtypes):
        kind = dataset.table.column_type(position, dtype)
        if kind.categories is None:
            yield kind
            continue
        kept, original = {row[position] for row in rows}, None
        if not dataset.is_private[position] and len(kind.categories) <= _MOST_CATEGORIES:
            counts = dataset.cell_counts(position)
            kept.update(label for label, count in counts.items() if is_common(count))
            original = dtype if kept.issuperset(label for label, n in counts.items() if n) else None
        categories = tuple(each for each in kind.categories if each in kept)
        yield replace(kind, categories=categories, original=original)


def _features(
    row: BinnedInstance, counted: BinnedInstance, rule: Rule, influence: Floats
) -> Iterator[Feature]:
    dataset = row.dataset
    predicates = {dataset.index[each.feature]: cast(ColumnPredicate, each) for each in rule}
    ranked = np.argsort(-influence, kind="stable").tolist()
    for index in ranked:
        column, binned = dataset.columns[index], counted.binned[index]
        is_offered = bool(dataset.offered[index])
        yield Feature(
            column.name,
            binned.value,
            column.kind,
            is_offered,
            binned.distribution(predicates.get(index)) if is_offered else None,
            column.positions,
            tuple(dummy.label for dummy in column.source.dummies),
        )
    in_rules = {position for column in dataset.columns for position in column.positions}
    for position, name in enumerate(dataset.table.names):
        if position not in in_rules:
            yield Feature(name, row.row[position], "other", False, None, (position,))


def table_wording(dataset: Dataset, names: Any, units: Any, target: Any = None) -> Wording:
    """`units` can also give the unit of the model's output, under the name that `target` has."""
    features = dict.fromkeys(
        [*dataset.table.names, *dataset.index, *(group.name for group in dataset.feature_groups)]
    )
    wording = PLAIN.with_options(names, units, features)
    wording = wording if wording == PLAIN else _with_groups(wording, dataset)
    shown = Counter(map(wording.name, features))
    if repeated := [name for _, name in wording.names if shown[name] > 1]:
        raise ValueError(f"names must tell the columns apart; more than one is {repeated[0]!r}.")
    keys = [key for key, _ in wording.labels]
    unknown = [key for key, _ in wording.units if key not in features and key != target]
    unknown += [key for key in keys if isinstance(key, tuple) and key[0] not in features]
    unknown += _unseen(dataset, [key for key in keys if not isinstance(key, tuple)])
    if unknown:
        # One dict often serves several models, so this is no error.
        warnings.warn(
            f"names or units has {brief(list(dict.fromkeys(unknown)))}, which the data has as no "
            "column or text label.",
            stacklevel=6,
        )
    return wording


def without_rare_labels(
    wording: Wording, dataset: Dataset, row: BinnedInstance | None = None
) -> Wording:
    """Results store the display names, and those of labels can list every label in the data."""
    own = [] if row is None else [each.value for each in row.binned]
    columns = {column.name: column for column in compress(dataset.columns, dataset.offered)}
    of_labels = [column for column in columns.values() if column.kind in ("category", "ordered")]

    def is_kept(key: Any) -> bool:
        feature, label = key if isinstance(key, tuple) else (None, key)
        if any(not is_missing(value) and value == label for value in own):
            return True
        if feature is None:
            return any(column.may_show(label) for column in of_labels)
        with suppress(TypeError, ValueError):  # a label that does not suit its column names nothing
            return feature in columns and columns[feature].may_show(label)
        return False

    return replace(wording, labels=tuple(pair for pair in wording.labels if is_kept(pair[0])))


def _with_groups(wording: Wording, dataset: Dataset) -> Wording:
    """A group with no name of its own takes its columns', and a one-hot column names its label."""
    names, labels, groups = dict(wording.names), dict(wording.labels), []
    for column in dataset.columns:
        for dummy in (each for each in column.source.dummies if each.column in names):
            labels.setdefault((column.name, dummy.label), names[dummy.column])
    for group in (each for each in dataset.feature_groups if len(each.features) > 1):
        columns = tuple(dataset.table.names[position] for position in group.positions)
        groups.append((group.name, columns))
        if names.keys() & columns:
            names.setdefault(group.name, " and ".join(map(wording.name, columns)))
    return Wording(tuple(names.items()), tuple(labels.items()), wording.units, tuple(groups))


def _unseen(dataset: Dataset, labels: list[Any]) -> list[Any]:
    if not labels:
        return []
    levels = (getattr(getattr(each, "scale", each), "levels", None) for each in dataset.columns)
    seen = {
        level for each in levels if each is not None for level in each if isinstance(level, str)
    }
    return [label for label in labels if label not in seen]
