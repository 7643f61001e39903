"""What an outline is made of. The renderers, `html` and `documents`, know only these."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from anchors_widget.view.description import Gauge

Tone: TypeAlias = Literal["good", "narrow", "plain", "bad", "holds", "flips"]  # each has a symbol
Emphasis: TypeAlias = Literal["bold", "quiet", "keyword", "chip", "dashed", "highlight"]


class Span(NamedTuple):
    text: str
    style: Emphasis | Tone | Literal["kept", "changed", "dropped"] = "bold"
    unstyled: str | None = None  # what a document says instead, if the style carries meaning


class InlineBar(NamedTuple):
    """Documents leave it out."""

    share: float | None
    signed: bool = False  # from -1 to 1, drawn outward from the middle


class Picture(NamedTuple):
    """Of the documents only Markdown shows it, and only where it is a whole paragraph."""

    url: str
    alt: str
    width: int
    height: int | None = None


Inline: TypeAlias = str | Span | InlineBar | Picture
Content: TypeAlias = Inline | list[Inline]


class Paragraph(NamedTuple):
    lead: str | Span = ""  # a string is set in bold
    content: Content = ""
    style: Literal["normal", "quiet", "headline", "section", "passage", "folded"] = "normal"


class GridRow(NamedTuple):
    cells: Sequence[Content]
    style: Literal["normal", "marked", "reference"] = "normal"  # documents leave out the last


class Grid(NamedTuple):
    header: Sequence[Content]
    rows: Sequence[GridRow | Paragraph]  # a paragraph heads the rows that follow it
    document_columns: int | None = None  # how many to keep where a table cannot scroll


class GaugeBar(NamedTuple):
    gauge: Gauge
    tick: float | None = None
    tick_text: str = ""


Block: TypeAlias = Paragraph | Grid | list[GaugeBar]


def inlines(content: Content) -> list[Inline]:
    return content if isinstance(content, list) else [content]
