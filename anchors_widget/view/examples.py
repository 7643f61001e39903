"""The explained input with its rule marked on it, above examples that hold and that flip."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Example, Examples, TableScene, TextScene
from anchors_widget.view.image import image_and_examples
from anchors_widget.view.markup import Content, Element, shorten, tag
from anchors_widget.view.parts import row, symbol, table
from anchors_widget.view.table import Columns
from anchors_widget.view.text import text_and_examples
from anchors_widget.view.types import Display

_SHOWN_AT_FIRST = {"row": 2, "text": 2, "image": 3}  # of each side
_LONGEST_PREDICTION = 30  # characters


class _Side(NamedTuple):
    """The examples that hold, or those that flip."""

    name: Literal["holds", "flips"]
    examples: Sequence[Example[Any]]
    why_none: str


def input_and_examples(
    result: Anchor, examples: Examples[Any], display: Display, are_real: bool = False
) -> Element:
    """Draw the input and some examples. Real ones are only ever sent to a live view."""
    scene, evidence, most = result.scene, result.evidence, display.most_examples
    count = evidence.real_precision if are_real else evidence.precision

    def why_none(size: int) -> str:
        if size:
            return "none can be shown without a rare or private value."
        return f"none in {count.total:,} tried." if count.total else "nothing meets the rule."

    sides = [
        _Side("holds", examples.holds[:most], why_none(count.hits)),
        _Side("flips", examples.flips[:most], why_none(count.misses)),
    ] * (not scene.withheld)
    kind = "real, never saved" if are_real else "made-up"
    shared = examples.flips_share and f"The model flips {examples.flips_share}."
    if isinstance(scene, TableScene):
        note = shared and tag("p.quiet", shared, when="examples")
        return tag("div", _rows(result, scene, sides, kind, display), note)
    if isinstance(scene, TextScene):
        own, draw = text_and_examples(scene, result.rule, display.for_report)
    else:
        own, draw = image_and_examples(scene, result.rule, display.for_report)
    heading = tag("p.quiet", f"Examples ({kind})")
    lists = (_list(result, side, draw) for side in sides)
    listed = tag(f"div.{scene.noun}s", heading, lists, shared and tag("p.quiet", shared))
    return tag("div.input", own, listed if sides else None)


def _label(side: _Side, example: Example[Any] | None) -> Element:
    text = f"{side.name.capitalize()}:"
    if example is not None:
        lead = "Still" if side.name == "holds" else "Flips to"
        text = f"{lead} “{shorten(example.prediction, _LONGEST_PREDICTION)}”"
    return tag(f"span.{side.name}", symbol(side.name), text)


def _labelled(result: Anchor, side: _Side) -> Iterator[tuple[Element, bool, str | None]]:
    """For each example: its label, whether that is new, and the part that must be open for it."""
    labels = [_label(side, each) for each in side.examples]
    for place, label in enumerate(labels):
        is_new = not place or label != labels[place - 1]
        yield label, is_new, side.name if place >= _SHOWN_AT_FIRST[result.scene.noun] else None


def _rows(
    result: Anchor, scene: TableScene, sides: list[_Side], kind: str, display: Display
) -> Element:
    first = [each.input for side in sides for each in side.examples[: _SHOWN_AT_FIRST["row"]]]
    columns = Columns(result, scene, first)
    lead = tag("th.lead", tag("b", "This row"), scope="row")
    rows = [row(lead, *columns.own(display.changed), style="own-row")]
    for side in (side._replace(examples=columns.distinct_first(side.examples)) for side in sides):
        for each, (label, is_new, when) in zip(side.examples, _labelled(result, side), strict=True):
            unseen = f"The data never has these values of {each.unseen} together."
            mark = each.unseen and tag("span.tag", "unseen", title=unseen, when="examples")
            named = label, " ", tag("span.quiet", f"({kind})"), " ", mark
            lead = tag("th.lead", named, scope="row") if is_new else tag("td.lead", mark)
            cells = columns.cells(each.input, is_tinted=side.name == "flips")
            divided = "divided" if each is side.examples[0] else ""
            rows.append(row(lead, *cells, style=f"{side.name}-row.{divided}", when=when))
        if not side.examples:
            why = tag("td.quiet", side.why_none, colspan=len(columns.first))
            rows.append(row(tag("th.lead", _label(side, None), scope="row"), why, style="divided"))
    return table("This row and examples", ["", *columns.headings()], rows)


def _list(
    result: Anchor, side: _Side, draw: Callable[[Example[Any], bool, str], Content]
) -> Iterator[Content]:
    """Texts or pictures, under a heading for each run of equal predictions."""
    if not side.examples:
        yield tag("p", _label(side, None), " ", tag("span.quiet", side.why_none))
    labelled = zip(side.examples, _labelled(result, side), strict=True)
    for place, (each, (label, is_new, when)) in enumerate(labelled):
        drawn = draw(each, side.name == "holds", f"{side.name} {place}")
        if result.scene.noun == "image":
            yield tag("div.thumbnail", drawn, tag("p.picture-label", label), when=when)
        else:
            yield tag("p", label, when=when) if is_new else None
            yield tag("p.example-text", drawn, when=when, dir="auto")
    yield tag("div")  # so that the next side's pictures start a new line
