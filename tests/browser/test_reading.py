"""Long names, many columns and many labels can all be read and reached."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support.bridge import show
from tests.support.screen import button, examples, open_editor

QUIET = {"precompute": False, "reasons": False}
NAMES = [f"customer_account_transactions_rolling_mean_{days:03}_days" for days in range(200)]
CUT = "(cells) => cells.filter((cell) => cell.scrollWidth > cell.clientWidth + 1).length"


@pytest.fixture(scope="module")
def wide():
    return pd.DataFrame(np.random.default_rng(0).random((600, 200)), columns=NAMES)


def three_are_high(rows):
    return (rows[NAMES[:3]] > 0.3).all(axis=1)


@pytest.mark.parametrize("width", [450, 1100])
def test_long_names_are_shown_whole(page, wide, width):
    page.set_viewport_size({"width": width, "height": 900})
    widget = aw.explore(three_are_high, wide, wide[three_are_high(wide)].iloc[0], **QUIET)
    view = show(page, widget)
    open_editor(view)
    button(view, "More examples").click()
    for names in (view.locator(".aw-name"), examples(view).get_by_role("columnheader")):
        expect(names.filter(has_text=NAMES[2])).to_have_count(1)
        assert names.evaluate_all(CUT) == 0
    widget.close()


def test_a_summary_keeps_names_whole_and_each_rules_number_on_one_line(page):
    data = pd.DataFrame({NAMES[0]: np.arange(600) % 12, NAMES[1]: np.arange(600) % 7})
    explainer = aw.TabularExplainer(lambda rows: "class " + rows[NAMES[0]].astype(str), data)
    widget = aw.SummaryWidget(explainer, data[:12], n_rules=12, progress=False)
    view = show(page, widget)
    heights = [rank.bounding_box()["height"] for rank in view.locator(".aw-rank").all()]
    assert heights == pytest.approx([heights[0]] * 12)
    expect(view.locator(".aw-uses")).to_contain_text(NAMES[0])
    assert view.locator(".aw-uses th").evaluate_all(CUT) == 0
    widget.close()


def test_a_searchs_result_is_in_sight(page, wide):
    page.set_viewport_size({"width": 1100, "height": 600})
    widget = aw.explore(three_are_high, wide, wide[three_are_high(wide)].iloc[0], **QUIET)
    view = show(page, widget)
    page.add_style_tag(content="main { padding-bottom: 3000px }")  # the cells below
    open_editor(view)
    search = view.get_by_role("searchbox")
    search.evaluate("(field) => field.scrollIntoView({ block: 'center' })")
    search.press_sequentially("mean_177")
    expect(view.locator(".aw-free")).to_have_count(1)
    expect(view.get_by_role("checkbox", name=NAMES[177])).to_be_in_viewport()
    expect(search).to_be_in_viewport()
    widget.close()


def open_label_editor(page, labels, wanted):
    data = pd.DataFrame({"kind": labels, "noise": np.arange(len(labels)) % 11})
    row = data[data["kind"] == wanted[0]].iloc[0]
    widget = aw.explore(lambda rows: rows["kind"].isin(wanted), data, row, **QUIET)
    view = show(page, widget)
    open_editor(view)
    view.locator("button.aw-chip").click()
    return widget, view


def test_every_label_can_be_ticked_or_typed(page):
    labels = [f"shop{number}" for number in range(90) for _ in range(100 - number)]
    widget, view = open_label_editor(page, labels, ["shop20"])
    expect(view.locator(".aw-labels .aw-bars span")).to_have_count(8)
    expect(view.locator(".aw-labels .aw-inside")).to_have_attribute("title", "shop20")
    view.get_by_role("checkbox", name="shop45").click()
    expect(view.locator(".aw-rule")).to_contain_text("shop20 or shop45")
    another = view.get_by_label("Another label")
    another.fill("nowhere")
    another.press("Enter")
    expect(view.get_by_role("alert")).to_contain_text("takes one of its labels")
    another.fill("shop89")
    another.press("Enter")
    expect(view.get_by_role("checkbox", name="shop89")).to_be_checked()
    assert widget.anchor.rule == aw.Rule("kind in ['shop20', 'shop45', 'shop89']")
    widget.close()


def test_an_ordered_category_names_both_ends_and_offers_every_level(page):
    grades = [letter + digit for letter in "ABCDEFG" for digit in "12345"]
    labels = pd.Categorical(grades * 40, grades, ordered=True)
    widget, view = open_label_editor(page, labels, grades[25:])
    expect(view.locator(".aw-rule")).to_contain_text("kind is F1 to G5")
    expect(view.locator(".aw-condition-editor label")).to_have_text(grades)
    assert "from F1 to G5" in widget.anchor.describe()
    widget.close()
