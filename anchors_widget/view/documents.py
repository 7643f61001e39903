"""Blocks as documents: plain text, Markdown and LaTeX, and with HTML all four static forms."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from anchors_widget.view.blocks import Block, Content, Paragraph, Picture, Span, inlines
from anchors_widget.view.html import to_html

_TERMINAL_WIDTH = 80

_Line: TypeAlias = tuple[str, str]  # a lead in bold, and the rest
_Rows: TypeAlias = list[list[str]]  # the first is the header


def static_forms(outline: Iterable[Block], widget: str = "", stamp: str = "") -> dict[str, str]:
    """An outline in every form, by MIME type. `widget` and `stamp` are those of `to_html`."""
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
        "text/html": str(to_html(blocks, widget, stamp)),
        "text/markdown": "\n\n".join(drawn(_markdown_line, _markdown_table, _markdown_picture)),
        "text/latex": "\n\n\\smallskip\n".join(drawn(_latex_line, _latex_table)),
        "text/plain": "\n\n".join(drawn(_text_line, _text_table)),
    }


def _flattened(block: Block) -> Iterator[_Line | _Rows | Picture]:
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
    """A column of only bars or pictures has no words, and is left out."""
    cells = [[_words(cell, is_running=isinstance(cell, list)) for cell in row] for row in rows]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns[:most], strict=True)]


def _words(content: Content, is_running: bool = False) -> str:
    """In running text, spaces close up over what is left out."""
    text = ""
    for each in inlines(content):
        if isinstance(each, Span):
            text += each.text if each.unstyled is None else each.unstyled
        elif isinstance(each, str):
            text += each
    return one_line(" ".join(text.split()) if is_running else text)


def one_line(text: str) -> str:
    """Control characters could end a table's row, steer a terminal or reverse the text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+", " ", text)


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


# Entities, since a backslash before these is lost in one renderer or another. Notebooks typeset
# maths after they render Markdown, but not across elements.
_MARKDOWN = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    "$": "<span>&#36;</span>",
    "\\": "<span>&#92;</span>",
}
# Punctuation with a meaning, and what makes a bare address a link or a :word: an emoji.
_MARKDOWN_SPECIAL = re.compile(r"[&<>$\\`*_{}\[\]#!|~^@]|:(?=//|\w+:)|(?<=www)\.")


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda found: _MARKDOWN.get(found[0], "\\" + found[0]), text)


def _markdown_line(lead: str, text: str) -> str:
    bold = f"**{_escape_markdown(lead).strip()}** " if lead else ""
    line = (bold + _escape_markdown(text)).strip()
    return re.sub(r"^(\d+(?=[.)])|(?=[-+]))", r"\1\\", line)  # not a list


def _markdown_table(rows: _Rows) -> str:
    ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(_escape_markdown, row))} |" for row in ruled)


def _markdown_picture(picture: Picture) -> str:
    return f"![{_escape_markdown(picture.alt)}]({picture.url})"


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
