import html
import re

import pytest
from nbconvert.filters import markdown2html_mistune

from anchors_widget.view.anchor import describe, screen
from anchors_widget.view.documents import escape_latex, static_forms
from anchors_widget.view.markup import tag
from anchors_widget.view.parts import bar, row, table
from tests.support.drawings import said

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
    return table("", header, [row(*cells) for cells in rows])


@pytest.fixture(scope="module")
def view(loan_explainer, denied_row):
    return describe(loan_explainer.explain(denied_row, threshold=0.9))


@pytest.mark.parametrize("form", ["text/plain", "text/markdown", "text/latex"])
def test_every_form_has_the_rule_figures_row_and_samples(view, form):
    text = " ".join(static_forms(screen(view))[form].replace("\\", "").split())
    figures = [said(view[name]) for name in ("precision", "coverage")]
    rest = ["THEN denied", "at least 90%", "This row", "Flips to", "perturbed"]
    assert [part for part in [*figures, *rest] if part not in text] == []


def test_prose_fits_a_terminal_and_the_rule_stays_whole():
    outline = [tag("h3", "rule " * 30), tag("p", tag("b", "Lead:"), "word " * 50)]
    rule, *lines = static_forms(iter(outline))["text/plain"].splitlines()
    assert rule.count("rule") == 30
    assert max(map(len, lines)) <= 80


def test_columns_line_up_under_wide_characters():
    text = static_forms([grid(["name", "x"], ["東京", "1"], ["e\u0301", "2"])])["text/plain"]
    assert text.splitlines() == ["  name  x", "  ----  -", "  東京  1", "  e\u0301     2"]


def test_a_document_says_in_words_what_a_style_means():
    words = [tag("b", "not", words="[not]"), " ", tag("del", "so", words=""), " bad"]
    forms = static_forms([tag("p", words), tag("img", src="", alt="A cat")])
    assert forms["text/plain"] == "[not] bad"


def test_a_table_keeps_the_columns_with_words():
    forms = static_forms(grid(["name", "bar", "n"], ["a", bar(0.5), [bar(0.5), "1"]], ["b"]))
    assert forms["text/markdown"] == "| name | n |\n| --- | --- |\n| a | 1 |\n| b |  |"


def test_a_static_form_has_no_control_and_no_closed_part():
    parts = tag("Word", "in"), tag("i", "closed", when="help"), tag("i", "!", unless="help")
    html = static_forms(tag("p", parts, tag("Fold", part="help", more="More")))["text/html"]
    assert re.search("<p[^>]*>(.*)</p>", html)[1] == "in<i>!</i>"


def test_control_characters_reach_no_document():
    text = "a\x1b[2J\r\n\u202eb"
    forms = static_forms([tag("p", tag("b", text), text), grid([text], [text])])
    for form in ("text/plain", "text/markdown", "text/latex"):
        assert not set(forms[form]) & set("\x1b\r\u202e")


@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text_in_markdown(text):
    outline = [tag("h3", text), tag("p", text), grid(["head", "other"], [text, "x"])]
    rendered = markdown2html_mistune(static_forms(outline)["text/markdown"])
    allowed = {"p", "strong", "span", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", rendered)) <= allowed
    assert rendered.count("<td") == 2
    assert html.unescape(re.sub("<[^>]*>", "", rendered)).count(text) == 3


@pytest.mark.parametrize("text", [*HOSTILE, r"\input{a} 5% ^^5c ~ #1 } {"])
def test_text_stays_text_in_latex(text):
    escapes = r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]?\}"
    assert not set(re.sub(escapes, "", escape_latex(text))) & set("\\{}$&%#_^~<>|`")


def test_latex_spells_signs_and_keeps_dashes_apart():
    assert escape_latex("≤ a--b") == r"\ensuremath{\le} a-{}-b"
