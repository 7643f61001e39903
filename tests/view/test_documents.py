import html
import re

import pytest
from nbconvert.filters import markdown2html_mistune

from anchors_widget.view import documents
from anchors_widget.view.describe import describe
from anchors_widget.view.documents import Paragraph, static_forms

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


@pytest.fixture(scope="module")
def view(loan_explainer, denied_row):
    return describe(loan_explainer.explain(denied_row, threshold=0.9))


@pytest.mark.parametrize("draw", [documents.to_text, documents.to_markdown, documents.to_latex])
def test_every_form_has_the_rule_figures_row_and_samples(view, draw):
    text = " ".join(draw(view).replace("\\", "").split())
    figures = [f"{view[name]['name']} {view[name]['text']}" for name in ("precision", "coverage")]
    rest = ["THEN denied", "Free to vary", "The model flips", "threshold: 90%", "seed: 0"]
    assert [part for part in [*figures, view["verdict"]["title"], *rest] if part not in text] == []


def test_prose_fits_a_terminal_and_the_rule_stays_whole():
    outline = [Paragraph("rule " * 30), Paragraph("Lead:", "word " * 50)]
    rule, *lines = static_forms(iter(outline))["text/plain"].splitlines()
    assert rule.count("rule") == 30
    assert max(map(len, lines)) <= 80


def test_columns_line_up_under_wide_characters():
    text = static_forms([[["name", "x"], ["東京", "1"], ["e\u0301", "2"]]])["text/plain"]
    assert text.splitlines() == ["  name  x", "  ----  -", "  東京  1", "  e\u0301     2"]


def test_control_characters_reach_no_form():
    text = "a\x1b[2J\r\n\u202eb"
    for form in static_forms([Paragraph(text, text), [["head"], [text]]]).values():
        assert not set(form) & set("\x1b\r\u202e")


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_markdown(text):
    outline = [Paragraph(text), Paragraph("", text), [["head", "other"], [text, "x"]]]
    rendered = markdown2html_mistune(static_forms(outline)["text/markdown"])
    allowed = {"p", "strong", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", rendered)) <= allowed
    assert rendered.count("<td") == 2
    assert html.unescape(re.sub("<[^>]*>", "", rendered)).count(text) == 3


@pytest.mark.parametrize("text", [*HOSTILE, r"\input{a} 5% ^^5c ~ #1 } {"])
def test_text_stays_text_in_latex(text):
    escapes = r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]?\}"
    assert not set(re.sub(escapes, "", documents.escape_latex(text))) & set("\\{}$&%#_^~<>|`")


def test_latex_spells_signs_and_keeps_dashes_apart():
    assert documents.escape_latex("≤ a--b") == r"\ensuremath{\le} a-{}-b"
