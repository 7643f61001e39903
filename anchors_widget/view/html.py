"""Blocks as static HTML, for wherever the live view cannot run.

Styles are inline, as an untrusted notebook keeps only those, and text keeps the page's own
colour, so it reads on any theme. With every style stripped it is still paragraphs and tables.
"""

from collections.abc import Iterable, Iterator

from anchors_widget.view.blocks import (
    Block,
    Content,
    GaugeBar,
    GridRow,
    Inline,
    InlineBar,
    Paragraph,
    Picture,
    Span,
    inlines,
)
from anchors_widget.view.markup import Html, tag

# Each of these shows on white and on near-black.
_BLUE, _ORANGE, _GREY = "#2b8cc8", "#cc7000", "#808890"
_TINT, _WASH = "rgba(43,140,200,0.18)", "rgba(43,140,200,0.07)"
_WARM, _LINE = "rgba(230,140,0,0.16)", "rgba(128,128,128,0.25)"

_CHIP = "border-radius:5px;padding:2px 8px"
_QUIET = "font-size:12px;opacity:0.8"
_DIVIDED = f"margin-top:12px;border-top:1px solid {_LINE}"
_CELL = f"text-align:left;padding:5px 8px;max-width:none;border-bottom:1px solid {_LINE}"
_TABLE = "border-collapse:collapse;margin:12px 0 0;width:100%;font-size:13px;table-layout:auto"
_CARD = (
    f"border:1px solid {_LINE};border-radius:10px;padding:14px 18px;max-width:1080px;"
    "font-family:system-ui,sans-serif;font-size:14px;line-height:1.5;overflow-wrap:break-word;"
    "print-color-adjust:exact"
)
_TONES = {
    "good": ("✓", _BLUE),
    "narrow": ("!", _ORANGE),
    "plain": ("○", _GREY),
    "bad": ("✕", _ORANGE),
    "holds": ("●", _BLUE),
    "flips": ("◆", _ORANGE),
}
_SPANS = {
    "bold": ("b", ""),
    "highlight": ("b", ""),  # its whole cell is tinted
    "quiet": ("span", _QUIET),
    "keyword": ("small", "font-size:11px;font-weight:bold;opacity:0.7"),
    "chip": ("span", f"background-color:{_TINT};{_CHIP}"),
    "dashed": ("span", f"border:1px dashed {_GREY};{_CHIP}"),
    "kept": ("b", f"background-color:{_TINT};{_CHIP}"),
    "changed": ("i", f"background-color:{_WARM}"),
    "dropped": ("del", "opacity:0.7"),
}
_PARAGRAPHS = {
    "normal": "margin:8px 0 0",
    "quiet": f"margin:8px 0 0;{_QUIET}",
    "headline": "margin:0;font-size:16px;line-height:1.9",
    "section": f"margin:0;padding-top:8px;{_DIVIDED}",
    "passage": "margin:12px 0 0;white-space:pre-wrap",
}
# Even a normal row needs a colour, or notebooks stripe it.
_ROWS = {"normal": "transparent", "marked": _WASH, "reference": "rgba(128,128,128,0.1)"}
# A long name must not push a picture out of sight, and an untrusted notebook strips word-break.
_BESIDE_A_PICTURE = ";width:40%;max-width:0;word-wrap:break-word"
_SHORT_CELL = 12  # characters that stay on one line, or a date would break at its dashes
# JupyterLab prints an error in place of a widget whose kernel is gone; the snapshot says it all.
# A widget is the one kind of output that it marks with no MIME type.
_HIDE_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(+.jp-OutputArea-child .aw-snapshot-{widget})"
    ":not(:has(>[data-mime-type],.aw-host:not([hidden]))){{display:none!important}}"
)


def to_html(blocks: Iterable[Block], widget: str = "", stamp: str = "") -> Html:
    """`widget` and `stamp` let a live view find its snapshot and check its age."""
    marks = f" aw-snapshot-{widget} aw-stamp-{stamp}" if widget else ""
    hiding = [tag("style", Html(_HIDE_DEAD_WIDGET.format(widget=widget)))] if widget else []
    classes = f"aw-snapshot{marks} tex2jax_ignore mathjax_ignore"
    return tag("div", hiding, map(_block, blocks), class_=classes, style=_CARD)


def _block(block: Block) -> Html:
    if isinstance(block, Paragraph) and block.style == "folded":
        whole = _block(Paragraph("", block.content, "passage"))
        return tag("details", tag("summary", _drawn(block.lead), style=_QUIET), whole)
    if isinstance(block, Paragraph):
        return tag("p", _drawn(_led(block)), style=f"text-align:left;{_PARAGRAPHS[block.style]}")
    if isinstance(block, list):
        return tag("div", map(_gauge_bar, block), style=_DIVIDED)
    style = f"{_CELL};{_QUIET};font-weight:normal"
    header = (tag("th", _drawn(cell), style=style) for cell in block.header)
    head = tag("thead", tag("tr", header, style="background-color:transparent"))
    body = tag("tbody", (_row(row, len(block.header)) for row in block.rows))
    table = tag("table", head, body, style=f"{_TABLE};color:inherit")
    return tag("div", table, style="overflow-x:auto")


def _led(paragraph: Paragraph) -> list[Inline]:
    lead = Span(paragraph.lead) if isinstance(paragraph.lead, str) else paragraph.lead
    return [lead, " ", *inlines(paragraph.content)] if lead.text else inlines(paragraph.content)


def _row(row: GridRow | Paragraph, columns: int) -> Html:
    if isinstance(row, Paragraph):
        style = f"{_CELL};padding-top:12px"
        cell = tag("td", _drawn(_led(row)), style=style, colspan=str(columns))
        return tag("tr", cell, style="background-color:transparent")
    edge = f";border-left:3px solid {_BLUE}" * (row.style == "marked")
    wrap = _BESIDE_A_PICTURE * any(isinstance(cell, Picture) for cell in row.cells)
    cells = [_cell(row.cells[0], edge + wrap), *map(_cell, row.cells[1:])]
    return tag("tr", cells, style=f"background-color:{_ROWS[row.style]}")


def _cell(content: Content, style: str = "") -> Html:
    texts = (each.text if isinstance(each, Span) else each for each in inlines(content))
    if sum(len(text) for text in texts if isinstance(text, str)) <= _SHORT_CELL:
        style += ";white-space:nowrap"
    if isinstance(content, Span) and content.style == "highlight":
        style += f";background-color:{_WARM}"
    if isinstance(content, Picture):
        style += f";min-width:{content.width}px"
    return tag("td", _drawn(content), style=_CELL + style)


def _drawn(content: Content) -> Iterator[str]:
    for each in inlines(content):
        match each:
            case Span(text, style) if style in _TONES:
                symbol, colour = _TONES[style]
                yield tag("b", tag("span", symbol, style=f"color:{colour}"), "\xa0", text)
            case Span(text, style):
                yield tag(_SPANS[style][0], text, style=_SPANS[style][1])
            case InlineBar():
                yield _bar(each, 6, "display:inline-block;width:70px;margin-right:8px")
            case Picture(url, alt, width, height):
                shape = f";aspect-ratio:{width}/{height}" if height else ""
                css = f"max-width:100%;margin:0;vertical-align:middle{shape}"
                image = tag("img", src=url, alt=alt, width=str(width), style=css)
                yield image if url else "(Pictures need the image extra.)"
            case str():
                yield each


def _bar(bar: InlineBar, height: int, style: str) -> Html:
    share, shape = bar.share or 0, f"height:{height}px;border-radius:{height // 2}px"
    start, length = (min(share + 1, 1) / 2, abs(share) / 2) if bar.signed else (0, share)
    fill = f"width:{length:.1%};background-color:{_ORANGE if share < 0 else _BLUE}"
    filled = tag("div", style=f"{shape};margin-left:{start:.1%};{fill}")
    return tag("div", filled, style=f"{shape};background-color:{_LINE};{style}")


def _gauge_bar(bar: GaugeBar) -> Html:
    gauge = bar.gauge
    aside = ", ".join(filter(None, [gauge["interval_text"], bar.tick_text]))
    figure = tag("b", gauge["text"], style="font-size:20px")
    tick = f"width:{bar.tick or 0:.1%};height:16px;margin:-13px 0 -3px;border-right:2px solid"
    return tag(
        "div",
        _block(Paragraph(gauge["name"], [figure, " ", Span(aside and f"({aside})", "quiet")])),
        _bar(InlineBar(gauge["value"]), 10, "margin-top:4px"),
        "" if bar.tick is None else tag("div", style=tick),
        _block(Paragraph("", gauge["caption"], "quiet")),
        # Side by side where there is room, in the few properties that an untrusted notebook keeps.
        style="display:inline-block;vertical-align:top;width:47%;min-width:220px;margin-right:3%",
    )
