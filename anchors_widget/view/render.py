"""Blocks (paragraphs, tables and bars), rendered as HTML, Markdown, LaTeX and plain text.

`static_forms` is the entry point. The renderers know nothing about anchors, and they escape every
text, since it may come from the user's data.
"""

import html
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from anchors_widget.view.types import Gauge

_TERMINAL_WIDTH = 80
_LONGEST_VALUE = 120  # characters

_Line: TypeAlias = tuple[str, str]  # a lead in bold, and the rest
_Rows: TypeAlias = list[list[str]]  # the first is the header


# Blocks


Tone: TypeAlias = Literal["good", "narrow", "plain", "bad", "holds", "flips"]  # each has a symbol
Emphasis: TypeAlias = Literal["bold", "figure", "quiet", "keyword", "chip", "dashed", "highlight"]


class Span(NamedTuple):
    """A piece of text with a style."""

    text: str
    style: Emphasis | Tone | Literal["kept", "changed", "dropped"] = "bold"
    unstyled: str | None = None  # the text for formats without styles, if the style has a meaning


class InlineBar(NamedTuple):
    """A small bar beside a number. Only HTML shows it."""

    share: float | None
    signed: bool = False  # from -1 to 1, drawn outward from the middle


class Picture(NamedTuple):
    """An image. HTML shows it, and so does Markdown if it is a paragraph's whole content."""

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
    style: Literal["normal", "marked", "reference"] = "normal"  # only HTML shows a reference row


class Grid(NamedTuple):
    """A table."""

    header: Sequence[Content]
    rows: Sequence[GridRow | Paragraph]  # a paragraph heads the rows that follow it
    document_columns: int | None = None  # how many to keep where a table cannot scroll


class GaugeBar(NamedTuple):
    """A gauge, with an optional tick at a threshold."""

    gauge: Gauge
    tick: float | None = None
    tick_text: str = ""


Block: TypeAlias = Paragraph | Grid | list[GaugeBar]


def inlines(content: Content) -> list[Inline]:
    return content if isinstance(content, list) else [content]


def shorten(text: str) -> str:
    """Cut a very long text, such as a cell's value, and end it with an ellipsis."""
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"


def one_line(text: str) -> str:
    """Replace control characters, which could break a table, steer a terminal or reverse text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+", " ", text)


def static_forms(outline: Iterable[Block], widget: str = "", stamp: str = "") -> dict[str, str]:
    """Render blocks in every format, by MIME type. For `widget` and `stamp`, see `snapshot`."""
    blocks = list(outline)
    parts = [part for block in blocks for part in _flattened(block) if any(part)]

    def drawn(
        line: Callable[[str, str], str],
        table: Callable[[_Rows], str],
        picture: Callable[[Picture], str] | None = None,
    ) -> Iterator[str]:
        for part in parts:
            if not isinstance(part, Picture):
                yield table(part) if isinstance(part, list) else line(*part)
            elif picture and part.url:
                yield picture(part)

    return {
        "text/html": to_html(snapshot(blocks, widget, stamp)),
        "text/markdown": "\n\n".join(drawn(_markdown_line, _markdown_table, _markdown_picture)),
        "text/latex": "\n\n\\smallskip\n".join(drawn(_latex_line, _latex_table)),
        "text/plain": "\n\n".join(drawn(_text_line, _text_table)),
    }


# HTML elements


class Html(str):
    """Trusted markup, which `to_html` writes as it is. Any other string is escaped."""

    __slots__ = ()


@dataclass
class Element:
    """An HTML element. Build one with `tag`."""

    name: str
    children: list["Element | str"]
    attributes: dict[str, str]


def tag(
    name: str, *children: Element | str | Iterable[Element | str], **attributes: str
) -> Element:
    """Build an element. Write `class_` for "class", and `data_x` for "data-x"."""
    groups = ([child] if isinstance(child, Element | str) else child for child in children)
    named = {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()}
    return Element(name, [child for group in groups for child in group], named)


def to_html(node: Element | str, style_classes: dict[str, str] | None = None) -> str:
    """Write an element or a text as HTML.

    If `style_classes` is given, each inline style is replaced by a class, and the dict collects
    the class of each style. The caller must then write the style sheet.
    """
    if isinstance(node, str):
        return node if isinstance(node, Html) else _escape_html(node)
    attributes = {key: value for key, value in node.attributes.items() if value or key == "alt"}
    if style_classes is not None and "style" in attributes and "class" not in attributes:
        style = attributes.pop("style")
        attributes["class"] = style_classes.setdefault(style, f"s{len(style_classes)}")
    written = "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items())
    if node.name == "img":
        return f"<img{written}>"
    content = "".join(to_html(child, style_classes) for child in node.children)
    return f"<{node.name}{written}>{content}</{node.name}>"


def _escape_html(text: str) -> str:
    # Notebooks typeset maths in HTML, but not if a delimiter is in an element of its own.
    escaped = re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))
    # An export to Markdown embeds this HTML. There a blank line would end it, and some renderers
    # look inside it for links and code.
    escaped = re.sub(r"\r\n?", "\n", escaped).replace("\0", "")
    return re.sub(r"[\n\[*`]", lambda found: f"&#{ord(found[0])};", escaped)


# Blocks as HTML


# These colours are visible on both light and dark themes.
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
    "figure": ("b", "font-size:20px"),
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
# Wraps a long name so that the picture stays visible. An untrusted notebook strips word-break.
_BESIDE_A_PICTURE = ";width:40%;max-width:0;word-wrap:break-word"
_SHORT_CELL = 12  # a cell with this many characters is not wrapped, so a date stays whole
# JupyterLab shows an error in place of a widget whose kernel is gone. This hides the error, as
# the snapshot follows it. A widget is the only output that JupyterLab gives no MIME type.
_HIDE_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(+.jp-OutputArea-child .aw-snapshot-{widget})"
    ":not(:has(>[data-mime-type],.aw-host:not([hidden]))){{display:none!important}}"
)


def snapshot(blocks: Iterable[Block], widget: str = "", stamp: str = "") -> Element:
    """Render blocks as static HTML, for wherever the live view cannot run.

    Styles are inline, because an untrusted notebook keeps only those. Text keeps the page's own
    colour, so it is readable on any theme. `widget` is an id by which a live view finds its
    snapshot, and `stamp` tells the view whether the snapshot is up to date.
    """
    marks = f" aw-snapshot-{widget} aw-stamp-{stamp}" if widget else ""
    hiding = [tag("style", Html(_HIDE_DEAD_WIDGET.format(widget=widget)))] if widget else []
    classes = f"aw-snapshot{marks} tex2jax_ignore mathjax_ignore"
    return tag("div", hiding, map(_block, blocks), class_=classes, style=_CARD)


def _block(block: Block) -> Element:
    if isinstance(block, Paragraph) and block.style == "folded":
        whole = _block(Paragraph("", block.content, "passage"))
        return tag("details", tag("summary", _drawn(block.lead), style=_QUIET), whole)
    if isinstance(block, Paragraph):
        return tag(
            "p", _drawn(_with_lead(block)), style=f"text-align:left;{_PARAGRAPHS[block.style]}"
        )
    if isinstance(block, list):
        return tag("div", map(_gauge_bar, block), style=_DIVIDED)
    style = f"{_CELL};{_QUIET};font-weight:normal"
    header = (tag("th", _drawn(cell), style=style) for cell in block.header)
    head = tag("thead", tag("tr", header, style="background-color:transparent"))
    body = tag("tbody", (_row(row, len(block.header)) for row in block.rows))
    table = tag("table", head, body, style=f"{_TABLE};color:inherit")
    return tag("div", table, style="overflow-x:auto")


def _with_lead(paragraph: Paragraph) -> list[Inline]:
    lead = Span(paragraph.lead) if isinstance(paragraph.lead, str) else paragraph.lead
    return [lead, " ", *inlines(paragraph.content)] if lead.text else inlines(paragraph.content)


def _row(row: GridRow | Paragraph, columns: int) -> Element:
    if isinstance(row, Paragraph):
        style = f"{_CELL};padding-top:12px"
        cell = tag("td", _drawn(_with_lead(row)), style=style, colspan=str(columns))
        return tag("tr", cell, style="background-color:transparent")
    edge = f";border-left:3px solid {_BLUE}" * (row.style == "marked")
    wrap = _BESIDE_A_PICTURE * any(isinstance(cell, Picture) for cell in row.cells)
    cells = [_cell(row.cells[0], edge + wrap), *map(_cell, row.cells[1:])]
    return tag("tr", cells, style=f"background-color:{_ROWS[row.style]}")


def _cell(content: Content, style: str = "") -> Element:
    texts = (each.text if isinstance(each, Span) else each for each in inlines(content))
    if sum(len(text) for text in texts if isinstance(text, str)) <= _SHORT_CELL:
        style += ";white-space:nowrap"
    if isinstance(content, Span) and content.style == "highlight":
        style += f";background-color:{_WARM}"
    if isinstance(content, Picture):
        style += f";min-width:{content.width}px"
    return tag("td", _drawn(content), style=_CELL + style)


def _drawn(content: Content) -> Iterator[Element | str]:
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


def _bar(bar: InlineBar, height: int, style: str) -> Element:
    share, shape = bar.share or 0, f"height:{height}px;border-radius:{height // 2}px"
    start, length = (min(share + 1, 1) / 2, abs(share) / 2) if bar.signed else (0, share)
    fill = f"width:{length:.1%};background-color:{_ORANGE if share < 0 else _BLUE}"
    filled = tag("div", style=f"{shape};margin-left:{start:.1%};{fill}")
    return tag("div", filled, style=f"{shape};background-color:{_LINE};{style}")


def _gauge_bar(bar: GaugeBar) -> Element:
    gauge = bar.gauge
    aside = ", ".join(filter(None, [gauge["interval_text"], bar.tick_text]))
    figure = Span(gauge["text"], "figure")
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


# Blocks as lines and tables of strings


def _flattened(block: Block) -> Iterator[_Line | _Rows | Picture]:
    """Reduce a block to lines, tables of strings and pictures, for the formats other than HTML."""
    if isinstance(block, Paragraph) and isinstance(block.content, Picture):
        yield block.content
    elif isinstance(block, Paragraph):
        text = _words(block.content, is_running=block.style in ("passage", "folded"))
        yield (text, "") if block.style == "headline" else (_words(block.lead), text)
    elif isinstance(block, list):
        for gauge in (bar.gauge for bar in block):
            interval = gauge["interval_text"] and f" ({gauge['interval_text']})"
            yield f"{gauge['name']} {gauge['text']}{interval}:", f"{gauge['caption']}."
    else:
        rows: list[Sequence[Content]] = []
        # No row can span a Markdown table, so a paragraph ends one table and starts the next.
        for row in [*block.rows, Paragraph()]:
            if isinstance(row, Paragraph):
                yield _in_words([block.header, *rows], block.document_columns)
                yield from _flattened(row)
                rows = []
            elif row.style != "reference":
                rows.append(row.cells)


def _in_words(rows: list[Sequence[Content]], most: int | None) -> _Rows:
    """Convert a table's cells to strings. A column of only bars or pictures is left out."""
    cells = [[_words(cell, is_running=isinstance(cell, list)) for cell in row] for row in rows]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns[:most], strict=True)]


def _words(content: Content, is_running: bool = False) -> str:
    """The plain text of some content. If it `is_running` text, repeated spaces are collapsed."""
    text = ""
    for each in inlines(content):
        if isinstance(each, Span):
            text += each.text if each.unstyled is None else each.unstyled
        elif isinstance(each, str):
            text += each
    return one_line(" ".join(text.split()) if is_running else text)


# Plain text


def _text_line(lead: str, text: str) -> str:
    line = f"{lead} {text}".strip()
    # A headline stays on one line, to be copied or searched for whole.
    return textwrap.fill(line, _TERMINAL_WIDTH, break_on_hyphens=False) if text else line


def _text_table(rows: _Rows) -> str:
    def padded(text: str, width: int) -> str:
        return text + " " * (width - _width(text))

    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * min(width, _TERMINAL_WIDTH) for width in widths], *rows[1:]]
    return "\n".join("  " + "  ".join(map(padded, row, widths)).rstrip() for row in ruled)


def _width(text: str) -> int:
    """The columns that a terminal gives a text: two for a Chinese character, none for an accent."""
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing)


# Markdown


# These are written as entities, because some renderers lose a backslash before them. The spans
# stop notebooks from typesetting maths, which they do after they render Markdown.
_MARKDOWN = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    "$": "<span>&#36;</span>",
    "\\": "<span>&#92;</span>",
}
# Markdown's punctuation, and the characters that turn an address into a link or :x: into an emoji.
_MARKDOWN_SPECIAL = re.compile(r"[&<>$\\`*_{}\[\]#!|~^@]|:(?=//|\w+:)|(?<=www)\.")


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda found: _MARKDOWN.get(found[0], "\\" + found[0]), text)


def _markdown_line(lead: str, text: str) -> str:
    bold = f"**{_escape_markdown(lead).strip()}** " if lead else ""
    line = (bold + _escape_markdown(text)).strip()
    return re.sub(r"^(\d+(?=[.)])|(?=[-+]))", r"\1\\", line)  # or it would start a list


def _markdown_table(rows: _Rows) -> str:
    ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(_escape_markdown, row))} |" for row in ruled)


def _markdown_picture(picture: Picture) -> str:
    return f"![{_escape_markdown(picture.alt)}]({picture.url})"


# LaTeX


_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "≤": r"\ensuremath{\le}",
    "≥": r"\ensuremath{\ge}",
    "≈": r"\ensuremath{\approx}",
    "∞": r"\ensuremath{\infty}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
}


def escape_latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # a pair would be set as a dash or a quote


def _latex_cell(text: str) -> str:
    # Column names have no spaces at which to wrap.
    return r"\raggedright " + escape_latex(text).replace(r"\_", r"\_\allowbreak{}")


def _latex_line(lead: str, text: str) -> str:
    bold = rf"\textbf{{{escape_latex(lead)}}} " if lead else ""
    return rf"\noindent {bold}{escape_latex(text)}"


def _latex_table(rows: _Rows) -> str:
    # Fixed shares of the line, so that long cells wrap and the table stays on the page.
    widths = [min(max(map(len, column)), 36) + 6 for column in zip(*rows, strict=True)]
    shares = (0.99 * width / sum(widths) for width in widths)
    columns = "".join(rf"p{{\dimexpr{share:.3f}\linewidth-2\tabcolsep\relax}}" for share in shares)
    header, *lines = (" & ".join(map(_latex_cell, row)) + r" \tabularnewline" for row in rows)
    body = "\n".join([header + r" \hline", *lines])
    return f"\\noindent{{\\small\\begin{{tabular}}{{{columns}}}\n{body}\n\\end{{tabular}}}}"
