"""The static forms of a drawing: HTML, Markdown, LaTeX and plain text.

`static_forms` is the entry point. Every text is escaped, since it may come from the user's data.
"""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from typing import TypeAlias

from anchors_widget.view.markup import Content, Element, Node, one_line, snapshot, to_html, unfolded

_TERMINAL_WIDTH = 80

_Line: TypeAlias = tuple[str, str]  # a lead in bold, and the rest
_Rows: TypeAlias = list[list[str]]  # the first is the header


def static_forms(content: Content, widget: str = "", stamp: str = "") -> dict[str, str]:
    """Write a drawing in every format, by MIME type. For `widget` and `stamp`, see `snapshot`."""
    shown = unfolded(content)
    parts = [part for node in shown for part in _flattened(node) if any(part)]

    def written(
        line: Callable[[str, str], str],
        table: Callable[[_Rows], str],
        picture: Callable[[Element], str] | None = None,
    ) -> Iterator[str]:
        for part in parts:
            if not isinstance(part, Element):
                yield table(part) if isinstance(part, list) else line(*part)
            elif picture:
                yield picture(part)

    return {
        "text/html": to_html(snapshot(shown, widget, stamp), has_inline_styles=True),
        "text/markdown": "\n\n".join(written(_markdown_line, _markdown_table, _markdown_picture)),
        "text/latex": "\n\n\\smallskip\n".join(written(_latex_line, _latex_table)),
        "text/plain": "\n\n".join(written(_text_line, _text_table)),
    }


def _flattened(node: Node) -> Iterator[_Line | _Rows | Element]:
    """Reduce a node to lines, tables of strings and pictures."""
    if isinstance(node, str):
        return
    if node.name == "table":
        yield _in_words(node)
    elif node.name == "img" and node.attributes["alt"]:
        yield node
    elif node.name in ("h2", "h3"):
        yield words(node), ""
    elif node.name in ("p", "li") or "words" in node.attributes:
        first = next(iter(node.children), "")
        lead = words(first) if isinstance(first, Element) and first.name == "b" else ""
        yield lead, words(node).removeprefix(lead).strip()
    else:
        yield from (part for child in node.children for part in _flattened(child))


def _in_words(table: Element) -> _Rows:
    """Convert a table's cells to strings. A column with no words in its body is left out."""

    def inside(element: Element) -> list[Element]:
        return [child for child in element.children if isinstance(child, Element)]

    header, *rows = (
        list(map(words, inside(row))) for part in inside(table) for row in inside(part)
    )
    padded = (row + [""] * (len(header) - len(row)) for row in rows)
    columns = [column for column in zip(header, *padded, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def words(node: Node) -> str:
    """The plain text of a node, on one line."""

    def text(node: Node) -> str:
        if isinstance(node, str):
            return node
        return str(node.attributes.get("words", "".join(map(text, node.children))))

    return re.sub("  +", " ", one_line(text(node))).strip()


# Plain text


def _text_line(lead: str, text: str) -> str:
    line = f"{lead} {text}".strip()
    # A rule is all lead. It stays on one line, to be copied or searched for whole.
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


def _markdown_picture(picture: Element) -> str:
    return f"![{_escape_markdown(picture.attributes['alt'])}]({picture.attributes['src']})"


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
