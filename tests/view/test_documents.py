import html
import re

import pytest
from nbconvert.filters import markdown2html_mistune

from anchors_widget.view import render
from anchors_widget.view.anchor import describe
from anchors_widget.view.render import (
    Grid,
    GridRow,
    InlineBar,
    Paragraph,
    Picture,
    Span,
    static_forms,
)
from anchors_widget.view.static import anchor_outline

HOSTILE = [
    "<img src=x> &amp; <!--",
    "a | b \\| c",
    "**a** _b_ `c` ~~d~~",
    "[a](javascript:b) ![c](d) http://e.f www.g.h",
    r"$a$ $$b$$ \(c\) \\[d\\] \begin{e}f\end{e}",
    "# a",
    "- a",
    "---",
    "1. a",
    "> a",
    "a\\",
]


def grid(header, *rows):
    return Grid(header, [GridRow(row) for row in rows])


@pytest.fixture(scope="module")
def view(loan_explainer, denied_row):
    return describe(loan_explainer.explain(denied_row, threshold=0.9))


@pytest.mark.parametrize("form", ["text/plain", "text/markdown", "text/latex"])
def test_every_form_has_the_rule_figures_row_and_samples(view, form):
    text = " ".join(static_forms(anchor_outline(view))[form].replace("\\", "").split())
    figures = [f"{view[name]['name']} {view[name]['text']}" for name in ("precision", "coverage")]
    rest = ["THEN denied", "Not in the rule", "The model flips", "threshold: 90%", "seed: 0"]
    assert [part for part in [*figures, view["verdict"]["title"], *rest] if part not in text] == []


def test_prose_fits_a_terminal_and_the_rule_stays_whole():
    outline = [Paragraph("rule " * 30), Paragraph("Lead:", "word " * 50)]
    rule, *lines = static_forms(iter(outline))["text/plain"].splitlines()
    assert rule.count("rule") == 30
    assert max(map(len, lines)) <= 80


def test_columns_line_up_under_wide_characters():
    text = static_forms([grid(["name", "x"], ["東京", "1"], ["e\u0301", "2"])])["text/plain"]
    assert text.splitlines() == ["  name  x", "  ----  -", "  東京  1", "  e\u0301     2"]


def test_a_document_says_in_words_what_a_style_means():
    words = [Span("not", "kept", "[not]"), " ", Span("so", "dropped", ""), " bad"]
    forms = static_forms([Paragraph("", words, "passage"), Paragraph("", Picture("", "A cat", 9))])
    assert forms["text/plain"] == "[not] bad"


def test_a_table_splits_at_its_headings_and_keeps_the_columns_with_words():
    rows = [
        GridRow(["own", "", "0", "x"], "reference"),
        Paragraph("None:", "at all"),
        Paragraph("Some:"),
        GridRow(["a", InlineBar(0.5), [InlineBar(0.5), "1"], "x"]),
    ]
    forms = static_forms([Grid(["name", "bar", "n", "cut"], rows, document_columns=2)])
    table = "| name | n |\n| --- | --- |\n| a | 1 |"
    assert forms["text/markdown"] == f"**None:** at all\n\n**Some:**\n\n{table}"


def test_control_characters_reach_no_document():
    text = "a\x1b[2J\r\n\u202eb"
    forms = static_forms([Paragraph(text, text), grid([text], [Span(text)])])
    for form in ("text/plain", "text/markdown", "text/latex"):
        assert not set(forms[form]) & set("\x1b\r\u202e")


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_markdown(text):
    outline = [Paragraph(text), Paragraph("", text), grid(["head", "other"], [text, "x"])]
    rendered = markdown2html_mistune(static_forms(outline)["text/markdown"])
    allowed = {"p", "strong", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", rendered)) <= allowed
    assert rendered.count("<td") == 2
    assert html.unescape(re.sub("<[^>]*>", "", rendered)).count(text) == 3


@pytest.mark.parametrize("text", [*HOSTILE, r"\input{a} 5% ^^5c ~ #1 } {"])
def test_text_stays_text_in_latex(text):
    escapes = r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]?\}"
    assert not set(re.sub(escapes, "", render.escape_latex(text))) & set("\\{}$&%#_^~<>|`")


def test_latex_spells_signs_and_keeps_dashes_apart():
    assert render.escape_latex("≤ a--b") == r"\ensuremath{\le} a-{}-b"
