"""Describe a table's row: its features, their conditions, and the samples around it."""

import datetime as dt
from collections.abc import Callable
from typing import Any, TypeAlias

from anchors_widget._utils.formatting import format_value, percent, plural, rounded
from anchors_widget._utils.values import is_missing, is_number
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Example, Feature, ImageScene, TableScene, Wording
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Patch, Predicate, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.view.evidence import bounds_of, step_view
from anchors_widget.view.render import shorten
from anchors_widget.view.types import (
    Bar,
    BoundsEditor,
    ConditionView,
    FeatureView,
    Heading,
    InstanceView,
    LabelChoice,
    LabelsEditor,
    Piece,
    Plot,
    Sample,
    TableView,
)

_LABELS_DRAWN = 7

DrawSample: TypeAlias = Callable[[Example[Any], bool], Sample]  # takes whether the example holds

_COLUMNS, _FREE_COLUMNS = 14, 5
_SHORT_RULE, _LEADING_FREE_COLUMNS = 4, 3
_NOTICEABLE = 0.08  # the smallest change that is highlighted, as a share of a histogram's width


def table_view(scene: TableScene, rule: Rule, wording: Wording) -> tuple[InstanceView, DrawSample]:
    """Describe the row as the head of a table of examples, and return how to draw an example."""
    kept = {predicate.feature: predicate for predicate in rule}
    rows = [scene.row, *(each.input for each in (*scene.perturbed.flips, *scene.perturbed.holds))]
    by_name = {feature.name: feature for feature in scene.features}
    free = [feature for feature in scene.features if feature.name not in kept]
    free = free[: max(_COLUMNS - len(kept), _FREE_COLUMNS)]
    # Examples differ most in the columns outside the rule, so a few go before a long rule.
    ahead = _LEADING_FREE_COLUMNS * (len(kept) > _SHORT_RULE)
    shown = [*free[:ahead], *(by_name[name] for name in kept), *free[ahead:]]

    columns = {feature.name: [_value_in(feature, row) for row in rows] for feature in shown}

    def cell(feature: Feature, value: Any) -> Piece:
        near = rounded(value, bounds=bounds_of(kept.get(feature.name)), among=columns[feature.name])
        piece = Piece(text=shorten(wording.cell(feature.name, near)))
        if is_missing(value):
            piece["missing"] = True
        return piece

    def draw(example: Example[tuple[Any, ...]], _holds: bool) -> Sample:
        pieces = []
        for feature in shown:
            value = _value_in(feature, example.input)
            pieces.append(cell(feature, value))
            if _differs(feature, _value_in(feature, scene.row), value):
                pieces[-1]["mark"] = "changed"
        return Sample(pieces=pieces, prediction=example.prediction)

    hidden = len(scene.features) - len(shown)
    table = TableView(
        kind="table",
        headings=[
            Heading(name=wording.name(feature.name), in_rule=feature.name in kept)
            for feature in shown
        ],
        pieces=[cell(feature, _value_in(feature, scene.row)) for feature in shown],
        note=f"Not shown: {plural(hidden, 'less influential column')}." if hidden else "",
    )
    return table, draw


def _value_in(feature: Feature, row: tuple[Any, ...]) -> Any:
    """A feature's value in a row. For a one-hot set, the label of the column that is set."""
    if not feature.dummy_labels:
        return row[feature.positions[0]]
    pairs = zip(feature.dummy_labels, feature.positions, strict=True)
    return next((label for label, position in pairs if row[position]), None)


def _differs(feature: Feature, own: Any, other: Any) -> bool:
    """Whether an example's value is far enough from the row's own to be highlighted."""
    ends = feature.distribution.ends if feature.distribution else ()
    if ends and all(is_number(value) and not is_missing(value) for value in (own, other, *ends)):
        gap = abs(float(own) - float(other))
        return gap > _NOTICEABLE * (float(ends[1]) - float(ends[0]))
    return format_value(own) != format_value(other)


def feature_views(result: Anchor, with_editors: bool) -> list[FeatureView]:
    """Describe the rule's features in the order of its steps, then a table's other features."""
    scene, wording = result.scene, result.wording
    ids = {feature.name: index for index, feature in enumerate(scene.features)}
    steps = {ids[step.predicate.feature]: step for step in result.steps if step.predicate}
    others = [index for index in ids.values() if index not in steps]
    views = []
    for index in [*steps, *others] if isinstance(scene, TableScene) else steps:
        feature = scene.features[index]
        name = (
            f"patch {feature.name}" if isinstance(scene, ImageScene) else wording.name(feature.name)
        )
        predicate = steps[index].predicate if index in steps else None
        value = rounded(feature.value, bounds=bounds_of(predicate))
        view = FeatureView(
            id=index,
            name=name,
            value=shorten(wording.cell(feature.name, value)),
            offered=feature.offered,
            editable=feature.kind != "other",
        )
        entry = (
            _typed(feature, feature.value, wording) if with_editors and view["editable"] else None
        )
        if entry is not None and entry != view["value"]:
            view["entry"] = entry
        if with_editors and feature.distribution and feature.distribution.labels:
            view["options"] = [
                _typed(feature, label, wording) for label in feature.distribution.labels
            ]
        if predicate:
            phrase = wording.phrase(predicate)
            view["condition"] = ConditionView(
                sentence=wording.condition(predicate),
                phrase=phrase if isinstance(predicate, Patch) else phrase.removeprefix("is "),
                step=step_view(steps[index], result),
                plot=_plot(feature, predicate, wording),
                editor=_editor(feature, predicate, wording) if with_editors else None,
            )
        views.append(view)
    return views


def as_typed(value: Any) -> str:
    """Write a value as a person would type it, so that parsing it gives the same value."""
    if is_missing(value):
        return ""
    if isinstance(value, dt.datetime | dt.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return format_value(value).replace(",", "") if is_number(value) else str(value)


def _typed(feature: Feature, value: Any, wording: Wording) -> str:
    return wording.label(feature.name, value) or as_typed(value)


def label_choices(feature: Feature, predicate: Predicate) -> list[Any]:
    """The labels that the editor of a condition offers."""
    shown = feature.distribution.labels if feature.distribution else ()
    listed = predicate.values if isinstance(predicate, OneOf | NoneOf) else ()
    own = () if is_missing(feature.value) else (feature.value,)
    return list(dict.fromkeys([*shown, *own, *listed]))


def _editor(
    feature: Feature, predicate: Predicate, wording: Wording
) -> BoundsEditor | LabelsEditor | None:
    if isinstance(predicate, Range):
        return BoundsEditor(
            kind="bounds",
            low=as_typed(predicate.low),
            high=as_typed(predicate.high),
            signs=("≥" if predicate.low_closed else ">", "≤" if predicate.high_closed else "<"),
        )
    if not isinstance(predicate, OneOf | NoneOf):
        return None
    choices = [
        LabelChoice(
            label=shorten(wording.cell(feature.name, label)),
            chosen=(label in predicate.values) == isinstance(predicate, OneOf),
            locked=not is_missing(feature.value) and bool(label == feature.value),
        )
        for label in label_choices(feature, predicate)
    ]
    bars = feature.distribution
    has_others = not bars or len(bars.counts) > len(bars.labels)
    return LabelsEditor(kind="labels", choices=choices, has_others=has_others)


def _plot(feature: Feature, predicate: Predicate, wording: Wording) -> Plot | None:
    """The feature's distribution in the data, or None if the result does not store it."""
    if not (distribution := feature.distribution):
        return None
    counts, missing, position = distribution.counts, distribution.missing, distribution.position
    inside = distribution.inside or [0] * len(counts)
    parts = [Count(*pair) for pair in zip(inside, counts, strict=True)]
    absent = Count(missing * getattr(predicate, "or_missing", False), missing)
    total = sum(counts) + missing
    if not total:
        return None
    met = sum(inside) + absent.hits
    caption = f"{percent(met / total, 0)} of the data meets this condition alone"
    if distribution.ends:
        # Square roots, so that one dominant value does not flatten all the other bars.
        bars = [_bar(round((part.total / max(*counts, 1)) ** 0.5, 2), part) for part in parts]
        marker = None if position is None else round(position / len(counts), 3)
        beside = [*distribution.ends, feature.value]
        low, high = (wording.cell(feature.name, rounded(end, among=beside)) for end in beside[:2])
        caption += f"; {percent(missing / total, 0)} is missing" * bool(missing)
        return Plot(kind="histogram", bars=bars, marker=marker, ends=(low, high), caption=caption)
    labels = [shorten(wording.cell(feature.name, label)) for label in distribution.labels]
    own = None if position is None else int(position)
    if feature.kind == "category":
        parts, labels, own = _commonest(parts, labels, own)
    labels += ["others"] * (len(parts) - len(labels))
    if missing:
        parts, labels = [*parts, absent], [*labels, "missing"]
    # A rare label still gets a sliver that can be seen and pointed at.
    widths = [max(part.total / total, 0.025) for part in parts]
    widths = [width / sum(widths) for width in widths]
    bars = list(map(_bar, (round(width, 3) for width in widths), parts, labels))
    marker = None if own is None else round(sum(widths[:own]) + widths[own] / 2, 3)
    return Plot(kind="labels", bars=bars, marker=marker, ends=None, caption=caption)


def _commonest(
    parts: list[Count], labels: list[str], own: int | None
) -> tuple[list[Count], list[str], int | None]:
    """Keep the most common labels and the row's own, and pool the rest into one last part.

    Returns the counts, the labels, and the new position of the row's own label.
    """
    drawn = list(range(min(len(labels), _LABELS_DRAWN)))
    if own is not None and own not in drawn:
        drawn[-1], own = own, len(drawn) - 1
    rest = [part for place, part in enumerate(parts) if place not in drawn]
    pooled = [Count(sum(part.hits for part in rest), sum(part.total for part in rest))]
    return [parts[at] for at in drawn] + pooled * bool(rest), [labels[at] for at in drawn], own


def _bar(size: float, meeting: Count, label: str = "") -> Bar:
    return Bar(size=size, inside=round(meeting.share or 0, 2), label=label)
