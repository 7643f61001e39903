"""A description as plain text, Markdown and LaTeX. All three draw one outline."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from anchors_widget.view.description import Piece, Sample, View

SAMPLES_SHOWN = 2
_COLUMNS_SHOWN, _FREE_VALUES_SHOWN = 5, 30
_TERMINAL_WIDTH = 80


class Paragraph(NamedTuple):
    lead: str  # set in bold
    text: str = ""


Grid: TypeAlias = list[list[str]]  # the first row is the header


def facts_line(view: View) -> str:
    return " · ".join(f"{name}: {value}" for name, value in view["facts"])


def free_values(view: View) -> str:
    """The rest of the explained row: the values that the rule leaves free."""
    free = [f"{f['name']} = {f['value']}" for f in view["features"] if "condition" not in f]
    if len(free) > _FREE_VALUES_SHOWN:
        free[_FREE_VALUES_SHOWN:] = [f"and {len(free) - _FREE_VALUES_SHOWN:,} more"]
    return " · ".join(free)


def ladder(view: View) -> Grid:
    base = view["base"]
    rows = [
        ["Feature", f"This {view['noun']}", "Condition", "Precision so far", "Coverage"],
        ["no condition", "", "", base["precision_text"], base["coverage_text"]],
    ]
    for feature in view["features"]:
        if condition := feature.get("condition"):
            rung = condition["rung"]
            rows.append(
                [
                    feature["name"],
                    feature["value"],
                    condition["phrase"],
                    rung["precision_text"],
                    rung["coverage_text"],
                ]
            )
    return rows if view["subject"]["kind"] == "table" else [[row[0], *row[3:]] for row in rows]


def _outline(view: View) -> Iterator[Paragraph | Grid]:
    if view["what_if"]:
        yield Paragraph("", view["what_if"])
    yield Paragraph(view["sentence"])
    yield Paragraph(view["verdict"]["title"], view["verdict"]["text"])
    for gauge in (view["precision"], view["coverage"]):
        interval = f" ({gauge['interval_text']})" if gauge["interval_text"] else ""
        yield Paragraph(f"{gauge['name']} {gauge['text']}{interval}:", gauge["caption"] + ".")
    if view["subject"]["kind"] == "text":
        yield Paragraph("Text:", _running_text(view["subject"]["pieces"]))
    yield ladder(view)
    if free := free_values(view):
        yield Paragraph("Free to vary:", free)
    for chosen in view["samples"][:1]:
        for group in (chosen["flips"], chosen["holds"]):
            yield Paragraph(f"{group['title']}:", group["note"])
            if group["samples"] and view["subject"]["kind"] != "image":
                yield _samples_table(view, group["samples"][:SAMPLES_SHOWN])
    for warning in view["warnings"]:
        yield Paragraph("Note:", warning)
    yield Paragraph("", facts_line(view))


def _samples_table(view: View, samples: list[Sample]) -> Grid:
    subject = view["subject"]
    if subject["kind"] != "table":
        return [
            ["text", "prediction"],
            *([_running_text(s["pieces"]), s["prediction"]] for s in samples),
        ]
    # The free columns are where a sample differs, so some of them are shown however long the rule.
    free = [index for index, heading in enumerate(subject["headings"]) if not heading["in_rule"]]
    fixed = [index for index, heading in enumerate(subject["headings"]) if heading["in_rule"]]
    shown = [*fixed[: max(2, _COLUMNS_SHOWN - len(free))], *free][:_COLUMNS_SHOWN]
    return [
        [*(subject["headings"][index]["name"] for index in shown), "prediction"],
        *([*(s["pieces"][index]["text"] for index in shown), s["prediction"]] for s in samples),
    ]


def _running_text(pieces: list[Piece]) -> str:
    forms = {"kept": "[{}]", "dropped": ""}
    return " ".join(
        "".join(forms.get(p.get("mark", ""), "{}").format(p["text"]) for p in pieces).split()
    )


def one_line(text: str) -> str:
    """Control characters could end a table's row, steer a terminal or reverse the text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+", " ", text)


def _as_text(outline: Iterable[Paragraph | Grid]) -> str:
    blocks = []
    for block in outline:
        if isinstance(block, Paragraph):
            line = one_line(f"{block.lead} {block.text}".strip())
            wrapped = textwrap.fill(line, _TERMINAL_WIDTH, break_on_hyphens=False)
            # The rule stays on one line, to be copied or searched for whole.
            blocks.append(wrapped if block.text else line)
            continue
        cells = [[one_line(cell) for cell in row] for row in block]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ("  " + "  ".join(map(_padded, row, widths)).rstrip() for row in cells)
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _width(text: str) -> int:
    """The columns that a terminal gives a text: two for a Chinese character, none for an accent."""
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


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


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(
        lambda found: _MARKDOWN.get(found[0], "\\" + found[0]), one_line(text)
    )


def _as_markdown(outline: Iterable[Paragraph | Grid]) -> str:
    blocks = []
    for block in outline:
        if isinstance(block, Paragraph):
            lead = f"**{escape_markdown(block.lead).strip()}** " if block.lead else ""
            line = (lead + escape_markdown(block.text)).strip()
            blocks.append(re.sub(r"^(\d+(?=[.)])|(?=[-+]))", r"\1\\", line))  # not a list
        else:
            rows = [" | ".join(map(escape_markdown, row)) for row in block]
            rows.insert(1, " | ".join(["---"] * len(block[0])))
            blocks.append("\n".join(f"| {row} |" for row in rows))
    return "\n\n".join(blocks)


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
    "∞": r"\ensuremath{\infty}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
}


def escape_latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in one_line(text))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # a pair would be set as a dash or a quote


def _latex_cell(text: str) -> str:
    # Column names have no spaces at which to wrap.
    return r"\raggedright " + escape_latex(text).replace(r"\_", r"\_\allowbreak{}")


def _as_latex(outline: Iterable[Paragraph | Grid]) -> str:
    blocks = []
    for block in outline:
        if isinstance(block, Paragraph):
            lead = rf"\textbf{{{escape_latex(block.lead)}}} " if block.lead else ""
            blocks.append(rf"\noindent {lead}{escape_latex(block.text)}")
            continue
        # Fixed shares of the line, so that long cells wrap and the table stays on the page.
        widths = [min(max(map(len, column)), 36) + 6 for column in zip(*block, strict=True)]
        columns = "".join(
            rf"p{{\dimexpr{0.99 * width / sum(widths):.3f}\linewidth-2\tabcolsep\relax}}"
            for width in widths
        )
        rows = [" & ".join(map(_latex_cell, row)) + r" \tabularnewline" for row in block]
        body = "\n".join([rows[0] + r" \hline", *rows[1:]])
        blocks.append(
            f"\\noindent{{\\small\\begin{{tabular}}{{{columns}}}\n{body}\n\\end{{tabular}}}}"
        )
    return "\n\n\\smallskip\n".join(blocks)


def static_forms(blocks: Iterable[Paragraph | Grid]) -> dict[str, str]:
    """Any outline as plain text, Markdown and LaTeX, by media type."""
    outline = list(blocks)
    return {
        "text/plain": _as_text(outline),
        "text/markdown": _as_markdown(outline),
        "text/latex": _as_latex(outline),
    }


def to_text(view: View) -> str:
    return _as_text(_outline(view))


def to_markdown(view: View) -> str:
    return _as_markdown(_outline(view))


def to_latex(view: View) -> str:
    return _as_latex(_outline(view))
