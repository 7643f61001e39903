"""The display data that a result stores: its row, the features' histograms, and display names."""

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
    Example,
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

# With more categories than this, we store only those that the stored rows have.
_MOST_CATEGORIES = 200
# The codes of the warnings that describe the explained row.
_ABOUT_THE_ROW = ("unseen_value", "outside_data", "sparse_region")
_MADE_UP_ROW = Notice(
    "made_up_row",
    "This row is made up. It stands in for the real row that the rule was found for, which a "
    "summary does not store.",
)


def table_scene(
    problem: TableProblem, rule: Rule, examples: Examples[tuple[Any, ...]]
) -> TableScene:
    """Collect the display data for a rule on the explained row."""
    row, counted = problem.space.binned_row, cast(RealRows, problem.counted).dataset
    influence = problem.background.influence(problem.initial.label)
    rows = [row.row, *(each.input for each in (*examples.flips, *examples.holds))]
    return TableScene(
        columns=tuple(_column_types(row.dataset, row.dtypes, rows)),
        row=row.row,
        label=problem.space.label,
        features=tuple(_features(row, counted, rule, influence)),
        perturbed=examples,
        is_shareable=True,
    )


def names_only_public_values(dataset: Dataset, rule: Rule) -> bool:
    """Return whether all of a rule's values are public. A rule may name its row's rare value."""
    for condition in rule:
        values = condition.values if isinstance(condition, OneOf | NoneOf) else []
        values = [v for _, v in condition.comparisons()] if isinstance(condition, Range) else values
        index = dataset.index[condition.feature]
        if not (dataset.offered[index] and all(map(dataset.columns[index].may_show, values))):
            return False
    return True


def with_made_up_row(dataset: Dataset, anchor: Anchor) -> Anchor:
    """Replace an anchor's row by one of its made-up examples, leaving no trace of the original.

    In some columns the examples hold the original row's private value, so we drop those columns.
    """
    scene = cast(TableScene, anchor.scene)
    rows = [each.input for each in (*scene.perturbed.flips, *scene.perturbed.holds)]
    offered = compress(dataset.columns, dataset.offered)
    columns = {each.name: each for each in offered if all(_is_public(each, row) for row in rows)}
    if not (scene.perturbed.holds and columns and set(anchor.rule.features) <= columns.keys()):
        return without_its_row(anchor)
    last = scene.perturbed.holds[-1]
    positions = sorted(position for column in columns.values() for position in column.positions)

    def narrowed(example: Example[tuple[Any, ...]]) -> Example[tuple[Any, ...]]:
        return replace(example, input=tuple(example.input[at] for at in positions), score=None)

    flips = tuple(map(narrowed, scene.perturbed.flips))
    holds = tuple(map(narrowed, scene.perturbed.holds[:-1]))
    conditions = {each.feature: cast(ColumnPredicate, each) for each in anchor.rule}

    def remade(feature: Feature) -> Feature:
        column = columns[feature.name]
        value = feature_value(column, rows[-1])
        distribution = column.histogram(value, conditions.get(feature.name))
        places = tuple(map(positions.index, feature.positions))
        return replace(feature, value=value, distribution=distribution, positions=places)

    types = list(_column_types(dataset, dataset.table.dtypes, rows))
    scene = replace(
        scene,
        columns=tuple(types[position] for position in positions),
        row=narrowed(last).input,
        label=None,
        features=tuple(remade(each) for each in scene.features if each.name in columns),
        perturbed=replace(scene.perturbed, flips=flips, holds=holds),
    )
    kept = (each for each in anchor.warnings if each.code not in _ABOUT_THE_ROW)
    # If a column was dropped, the score could reveal the original row's value in it.
    score = last.score if len(positions) == len(dataset.table.names) else None
    shown = anchor.model_score if score is not None else None
    shown = shown and replace(shown, value=score or 0.0, is_close=False)
    return replace(
        anchor, scene=scene, score=score, model_score=shown, warnings=(_MADE_UP_ROW, *kept)
    )


def _is_public(column: Column, row: tuple[Any, ...]) -> bool:
    value = feature_value(column, row)
    if column.source.spelling and is_missing(value):
        # In a text column, a cell that we treat as missing can hold any words.
        return is_missing(row[column.positions[0]])
    return column.may_show(value)


def _column_types(
    dataset: Dataset, dtypes: Sequence[Any], rows: list[tuple[Any, ...]]
) -> Iterator[ColumnType]:
    """Yield each column's dtype, keeping only categories that are common or occur in `rows`."""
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
    row: BinnedInstance, counted: Dataset, rule: Rule, influence: Floats
) -> Iterator[Feature]:
    """Yield the features, most influential first, and then the columns that rules cannot use."""
    dataset = row.dataset
    predicates = {dataset.index[each.feature]: cast(ColumnPredicate, each) for each in rule}
    for index in np.argsort(-influence, kind="stable").tolist():
        column, value = counted.columns[index], row.binned[index].value
        is_offered = bool(dataset.offered[index])
        bars = column.histogram(value, predicates.get(index)) if is_offered else None
        labels = tuple(dummy.label for dummy in column.source.dummies)
        yield Feature(column.name, value, column.kind, is_offered, bars, column.positions, labels)
    in_rules = {position for column in dataset.columns for position in column.positions}
    for position, name in enumerate(dataset.table.names):
        if position not in in_rules:
            yield Feature(name, row.row[position], "other", False, None, (position,))


def table_wording(dataset: Dataset, names: Any, units: Any, target: Any = None) -> Wording:
    """Validate `names` and `units`. A key of `units` may also be `target`, the model's output."""
    groups = [group.name for group in dataset.feature_groups]
    features = dict.fromkeys([*dataset.table.names, *dataset.index, *groups])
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
        # This is only a warning, because users often share one dict between several models.
        warnings.warn(
            f"names or units has {brief(list(dict.fromkeys(unknown)))}, which the data has as no "
            "column or text label.",
            stacklevel=5,
        )
    codes = [column.name for column in dataset.columns if column.source.is_code]
    ids = [group.name for group in dataset.feature_groups if not group.features]
    return replace(wording, codes=(*codes, *ids))


def without_rare_labels(
    wording: Wording, dataset: Dataset, row: BinnedInstance | None = None
) -> Wording:
    """Drop the display names of rare labels, except the row's own, so that none is stored."""
    own = [] if row is None else [each.value for each in row.binned]
    columns = {column.name: column for column in compress(dataset.columns, dataset.offered)}
    of_labels = [column for column in columns.values() if column.kind in ("category", "ordered")]

    def is_kept(key: Any) -> bool:
        feature, label = key if isinstance(key, tuple) else (None, key)
        if any(not is_missing(value) and value == label for value in own):
            return True
        if feature is None:
            return any(column.may_show(label) for column in of_labels)
        with suppress(TypeError, ValueError):  # The label may not suit its column.
            return feature in columns and columns[feature].may_show(label)
        return False

    return replace(wording, labels=tuple(pair for pair in wording.labels if is_kept(pair[0])))


def _with_groups(wording: Wording, dataset: Dataset) -> Wording:
    """Derive display names for feature groups and one-hot labels from their columns' names."""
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
    """Return the labels that no column has as text."""
    levels = (level for column in dataset.columns for level in column.levels or ())
    seen = {level for level in levels if isinstance(level, str)} if labels else set()
    return [label for label in labels if label not in seen]
