import html
import re

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from anchors_widget.view.markup import snapshot, to_html
from tests.support.drawings import texts
from tests.support.models import loan_policy


@pytest.fixture(scope="module")
def anchor(loan_explainer, denied_row):
    return loan_explainer.explain(denied_row, threshold=0.9)


def stripped(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def test_it_says_everything_with_no_styles(anchor, denied_row):
    view, text = describe(anchor), stripped(anchor._repr_html_())
    expected = [view["sentence"], *texts(view["headline"], "verdict"), "Required precision 90%"]
    expected += [*texts(view["precision"], "p"), *texts(view["coverage"], "p")]
    expected += ["Flips to “approved”", "Still “denied”", *denied_row.index]
    assert [part for part in expected if part not in text] == []


def test_bars_are_as_long_as_their_figures(anchor):
    for share in (anchor.precision, anchor.coverage):
        assert f"width:{share:.1%}" in anchor._repr_html_()


def test_it_needs_nothing_that_an_untrusted_notebook_strips(anchor):
    assert not re.search(r"<style|<svg|<script|var\(|https?:", anchor._repr_html_())


def test_a_widgets_style_reaches_only_the_widget_before_its_own_snapshot(anchor):
    style = re.search("<style>(.*)</style>", to_html(snapshot([], widget="ab")))[1]
    assert ".aw-snapshot-ab)" in style
    assert ":not(:has(>[data-mime-type]" in style


def test_without_examples_only_the_row_is_left(anchor):
    assert "(made-up)" in anchor._repr_html_()
    assert "(made-up)" not in anchor.without_examples()._repr_html_()


def test_a_rule_that_failed_is_not_dressed_as_an_explanation(loans, denied_row):
    failed = aw.TabularExplainer(loan_policy, loans).explain(denied_row, max_conditions=1)
    assert "No rule could be shown to hold" in stripped(failed._repr_html_())
    assert "THEN" not in stripped(failed._repr_html_())
    assert "dashed" in failed._repr_html_()


def test_a_wide_row_is_cut_short():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 80))).add_prefix("x")
    anchor = aw.TabularExplainer(lambda rows: rows["x0"] > 0, data).evaluate(data.iloc[0], "x0 > 0")
    assert "and 50 more" in anchor._repr_html_()


def test_names_labels_and_classes_stay_text():
    hostile = '"><script>alert(1)</script>\n\n$x$'
    data = pd.DataFrame({hostile: [hostile, "b"] * 50, f"free {hostile}": [hostile] * 100})
    anchor = aw.TabularExplainer(lambda rows: rows[hostile], data).explain(data.iloc[0])
    markup = anchor._repr_html_()
    assert f"IF `{hostile}` is “{hostile}” THEN {hostile}" in stripped(markup)
    assert not re.search(r"<script|\n|\$x", markup)
