"""Each feature's line: its value, its condition, and where that sits in the data."""

import datetime as dt
from typing import Any

from anchors_widget._utils.formatting import format_value, percent, rounded
from anchors_widget._utils.values import is_missing, is_number
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import Feature, ImageScene, TableScene
from anchors_widget.records.wording import Wording
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Patch, Predicate, Range
from anchors_widget.view.feature_description import (
    Bar,
    BoundsEditor,
    ConditionView,
    FeatureView,
    LabelChoice,
    LabelsEditor,
    Plot,
    Rung,
)
from anchors_widget.view.gauges import rung
from anchors_widget.view.numbers import bounds_of

_LONGEST_VALUE = 120
_LABELS_DRAWN = 7


def feature_views(result: AnchorRecord) -> list[FeatureView]:
    """The rule's features in the order of its steps, then for a table all the others."""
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
        if view["editable"] and (entry := _typed(feature, feature.value, wording)) != view["value"]:
            view["entry"] = entry
        if feature.distribution and feature.distribution.labels:
            view["options"] = [
                _typed(feature, label, wording) for label in feature.distribution.labels
            ]
        if predicate:
            view["condition"] = _condition(feature, predicate, rung(steps[index], result), wording)
        views.append(view)
    return views


def shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"


def as_typed(value: Any) -> str:
    """A value in the form that a person would type it, and that is read back exactly."""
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


def _condition(
    feature: Feature, predicate: Predicate, reached: Rung, wording: Wording
) -> ConditionView:
    phrase = wording.phrase(predicate)
    return ConditionView(
        sentence=wording.condition(predicate),
        phrase=phrase if isinstance(predicate, Patch) else phrase.removeprefix("is "),
        rung=reached,
        plot=_plot(feature, predicate, wording),
        editor=_editor(feature, predicate, wording),
    )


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
    """The first few labels with the row's own among them, then one part for all the rest."""
    drawn = list(range(min(len(labels), _LABELS_DRAWN)))
    if own is not None and own not in drawn:
        drawn[-1], own = own, len(drawn) - 1
    rest = [part for place, part in enumerate(parts) if place not in drawn]
    pooled = [Count(sum(part.hits for part in rest), sum(part.total for part in rest))]
    return [parts[at] for at in drawn] + pooled * bool(rest), [labels[at] for at in drawn], own


def _bar(size: float, meeting: Count, label: str = "") -> Bar:
    return Bar(size=size, inside=round(meeting.share or 0, 2), label=label)
