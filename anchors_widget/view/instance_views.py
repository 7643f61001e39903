"""The explained input and its samples, drawn in the way that suits their kind."""

from collections.abc import Callable
from typing import Any, TypeAlias

from anchors_widget._utils.formatting import format_value, plural
from anchors_widget._utils.values import is_missing, is_number
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import Feature, TableScene, TextScene
from anchors_widget.view.features import shorten
from anchors_widget.view.image_view import image_view
from anchors_widget.view.instance_description import (
    Heading,
    InstanceView,
    Piece,
    Sample,
    TableView,
    TextView,
)

DrawSample: TypeAlias = Callable[[Any, str], Sample]

_COLUMNS, _FREE_COLUMNS = 14, 5
_SHORT_RULE, _LEADING_FREE_COLUMNS = 4, 3
_NOTICEABLE = 0.08  # of a histogram's width: a smaller change in a number is not stressed
_WORDS_IN_A_SAMPLE = 80


def instance_view(result: AnchorRecord) -> tuple[InstanceView, DrawSample]:
    scene, kept = result.scene, result.rule.features
    if isinstance(scene, TableScene):
        return _table(scene, kept)
    return _text(scene, kept) if isinstance(scene, TextScene) else image_view(scene, kept)


def _table(scene: TableScene, kept: tuple[Any, ...]) -> tuple[InstanceView, DrawSample]:
    by_name = {feature.name: feature for feature in scene.features}
    free = [feature for feature in scene.features if feature.name not in kept]
    free = free[: max(_COLUMNS - len(kept), _FREE_COLUMNS)]
    # Samples differ most in the free columns, which a long rule would push out of sight.
    ahead = _LEADING_FREE_COLUMNS * (len(kept) > _SHORT_RULE)
    shown = [*free[:ahead], *(by_name[name] for name in kept), *free[ahead:]]

    def cell(value: Any) -> Piece:
        piece = Piece(text=shorten(format_value(value, 5)))
        if is_missing(value):
            piece["missing"] = True
        return piece

    def draw(row: tuple[Any, ...], prediction: str) -> Sample:
        pieces = []
        for feature in shown:
            value = _value_in(feature, row)
            pieces.append(cell(value))
            if _differs(feature, _value_in(feature, scene.row), value):
                pieces[-1]["mark"] = "changed"
        return Sample(pieces=pieces, prediction=prediction)

    hidden = len(scene.features) - len(shown)
    table = TableView(
        kind="table",
        headings=[
            Heading(name=str(feature.name), in_rule=feature.name in kept) for feature in shown
        ],
        pieces=[cell(_value_in(feature, scene.row)) for feature in shown],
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


def _text(scene: TextScene, kept: tuple[Any, ...]) -> tuple[InstanceView, DrawSample]:
    places = {2 * index + 1 for index, feature in enumerate(scene.features) if feature.name in kept}
    pieces = [Piece(text=text) for text in scene.pieces]
    for place in range(1, len(pieces), 2):
        pieces[place]["feature"] = place // 2
        if place in places:
            pieces[place]["mark"] = "kept"
    # Of a long text, samples show the stretch around the first word of the rule.
    start = max(0, min(places, default=0) - _WORDS_IN_A_SAMPLE) // 2 * 2
    start *= len(pieces) > 2 * _WORDS_IN_A_SAMPLE
    end = start + 2 * _WORDS_IN_A_SAMPLE + 1

    def draw(sample: tuple[str, ...], prediction: str) -> Sample:
        if len(sample) != len(scene.pieces):  # a real text, held whole
            whole = "".join(sample)
            return Sample(
                pieces=[Piece(text=whole[:500] + "…" * (len(whole) > 500))], prediction=prediction
            )
        drawn = [Piece(text="… ")] * (start > 0)
        for place in range(start, min(end, len(sample))):
            own, text = scene.pieces[place], sample[place]
            if place % 2 and text != own:
                drawn.append(Piece(text=text or own, mark="changed" if text else "dropped"))
            elif place in places:
                drawn.append(Piece(text=own, mark="kept"))
            elif drawn and "mark" not in drawn[-1]:
                drawn[-1] = Piece(text=drawn[-1]["text"] + own)
            elif own:
                drawn.append(Piece(text=own))
        return Sample(pieces=drawn + [Piece(text="…")] * (end < len(sample)), prediction=prediction)

    return TextView(kind="text", pieces=[piece for piece in pieces if piece["text"]]), draw
