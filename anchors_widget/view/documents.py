"""A description as plain text, Markdown and LaTeX. All three draw one outline."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from anchors_widget.view.description import Piece, Sample, View

SAMPLES_SHOWN = 2
_COLUMNS_SHOWN = 6


class Paragraph(NamedTuple):
    lead: str  # set in bold
    text: str = ""


Table: TypeAlias = list[list[str]]  # the first row is the header


def facts_line(view: View) -> str:
    return " · ".join(f"{name}: {value}" for name, value in view["facts"])


def ladder(view: View) -> Table:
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


def _outline(view: View) -> Iterator[Paragraph | Table]:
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
    for chosen in view["samples"][:1]:
        for group in (chosen["flips"], chosen["holds"]):
            yield Paragraph(group["title"], group["note"])
            if group["samples"] and view["subject"]["kind"] != "image":
                yield _samples_table(view, group["samples"][:SAMPLES_SHOWN])
    for warning in view["warnings"]:
        yield Paragraph("Note:", warning)
    yield Paragraph("", facts_line(view))


def _samples_table(view: View, samples: list[Sample]) -> Table:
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


def _one_line(text: str) -> str:
    """Control characters could end a table's row, or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def _as_text(outline: Iterable[Paragraph | Table]) -> str:
    blocks = []
    for block in outline:
        if isinstance(block, Paragraph):
            line = _one_line(f"{block.lead} {block.text}".strip())
            # The rule stays on one line, to be copied or searched for whole.
            blocks.append(textwrap.fill(line, 100, subsequent_indent="  ") if block.text else line)
            continue
        cells = [[_one_line(cell) for cell in row] for row in block]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        blocks.append("\n" + "\n".join(lines) + "\n")
    return "\n".join(blocks)


def escape_markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_{}\[\]#!|~^@]|:(?=//|\w+:)|(?<=www)\.)", r"\\\1", _one_line(text))
    # A backslash before these is lost in one renderer or another; an entity is not.
    return (
        escaped.replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
        .replace("$", "<span>&#36;</span>")
    )


def _as_markdown(outline: Iterable[Paragraph | Table]) -> str:
    blocks = []
    for block in outline:
        if isinstance(block, Paragraph):
            lead = f"**{escape_markdown(block.lead).strip()}** " if block.lead else ""
            blocks.append((lead + escape_markdown(block.text)).strip())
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
}


def escape_latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in _one_line(text))


def _as_latex(outline: Iterable[Paragraph | Table]) -> str:
    blocks = []
    for block in outline:
        if isinstance(block, Paragraph):
            lead = rf"\textbf{{{escape_latex(block.lead)}}} " if block.lead else ""
            blocks.append(rf"\noindent {lead}{escape_latex(block.text)}")
            continue
        # Fixed shares of the line, so that long cells wrap and the table stays on the page.
        widths = [min(max(map(len, column)), 60) + 4 for column in zip(*block, strict=True)]
        columns = "".join(
            rf"p{{\dimexpr{width / sum(widths):.3f}\linewidth-2\tabcolsep\relax}}"
            for width in widths
        )
        rows = [" & ".join(map(escape_latex, row)) + r" \\" for row in block]
        body = "\n".join([rows[0] + r" \hline", *rows[1:]])
        blocks.append(
            f"\\noindent{{\\small\\begin{{tabular}}{{{columns}}}\n{body}\n\\end{{tabular}}}}"
        )
    return "\n\n\\smallskip\n".join(blocks)


def static_forms(blocks: Iterable[Paragraph | Table]) -> dict[str, str]:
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
