"""The explained input and its samples, drawn in the way that suits their kind."""

from collections.abc import Callable
from typing import Any, TypeAlias

from anchors_widget._utils.formatting import format_value, plural, rounded
from anchors_widget._utils.values import is_missing, is_number
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import Example, Feature, TableScene, TextScene
from anchors_widget.records.wording import Wording
from anchors_widget.rules.rule import Rule
from anchors_widget.view.features import shorten
from anchors_widget.view.image_view import image_view
from anchors_widget.view.instance_description import (
    Heading,
    InstanceView,
    Piece,
    Sample,
    TableView,
)
from anchors_widget.view.numbers import bounds_of
from anchors_widget.view.text_view import text_view

DrawSample: TypeAlias = Callable[[Example[Any], bool], Sample]  # told whether the example holds

_COLUMNS, _FREE_COLUMNS = 14, 5
_SHORT_RULE, _LEADING_FREE_COLUMNS = 4, 3
_NOTICEABLE = 0.08  # of a histogram's width: a smaller change in a number is not stressed


def instance_view(result: AnchorRecord) -> tuple[InstanceView, DrawSample]:
    scene, kept = result.scene, result.rule.features
    if isinstance(scene, TableScene):
        return _table(scene, result.rule, result.wording)
    return (
        text_view(scene, result.rule) if isinstance(scene, TextScene) else image_view(scene, kept)
    )


def _table(scene: TableScene, rule: Rule, wording: Wording) -> tuple[InstanceView, DrawSample]:
    kept = {predicate.feature: predicate for predicate in rule}
    rows = [scene.row, *(each.input for each in (*scene.perturbed.flips, *scene.perturbed.holds))]
    by_name = {feature.name: feature for feature in scene.features}
    free = [feature for feature in scene.features if feature.name not in kept]
    free = free[: max(_COLUMNS - len(kept), _FREE_COLUMNS)]
    # Samples differ most in the free columns, which a long rule would push out of sight.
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
    if not feature.dummy_labels:
        return row[feature.positions[0]]
    pairs = zip(feature.dummy_labels, feature.positions, strict=True)
    return next((label for label, position in pairs if row[position]), None)


def _differs(feature: Feature, own: Any, other: Any) -> bool:
    ends = feature.distribution.ends if feature.distribution else ()
    if ends and all(is_number(value) and not is_missing(value) for value in (own, other, *ends)):
        gap = abs(float(own) - float(other))
        return gap > _NOTICEABLE * (float(ends[1]) - float(ends[0]))
    return format_value(own) != format_value(other)
