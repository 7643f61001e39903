"""Every state, in each theme and at each width."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from anchors_widget.view.report import STATIC
from tests.support import states
from tests.support.bridge import show
from tests.support.models import Spy, loan_policy

AXE = Path(__file__).parents[2] / "js/node_modules/axe-core/axe.min.js"
BROKEN_WORDS = """(view) => {
    const texts = document.createTreeWalker(view, NodeFilter.SHOW_TEXT);
    const [range, broken] = [new Range(), []];
    while (texts.nextNode()) {
        for (const { 0: word, index } of texts.currentNode.data.matchAll(/[a-z0-9]+/gi)) {
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + word.length);
            const lines = new Set([...range.getClientRects()].map(({ top }) => top));
            if (lines.size > 1) broken.push(word);
        }
    }
    return broken;
}"""
HOSTILE = """
    body { font: italic 30px/3 serif; text-transform: uppercase;
           letter-spacing: 4px; direction: rtl }
    main * * { color: red !important; background: lime !important; padding: 9px !important;
               border: 3px solid !important; text-align: right !important;
               white-space: pre !important }
    .aw-card, table, button, svg { display: none !important }"""


@pytest.fixture
def check_page(page, lacking):
    if not AXE.exists():
        lacking("Node (for axe-core)")

    def check():
        page.add_script_tag(path=AXE)
        for is_light, width in [("true", 1200), ("false", 420), ("false", 700), ("true", 1016)]:
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate("light => { document.body.dataset.jpThemeLight = light }", is_light)
            violations = page.evaluate("async () => (await axe.run('.aw-host')).violations")
            assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
            overflowing = "(parts) => parts.map((part) => part.scrollWidth - part.clientWidth)"
            parts = page.locator(".aw-card, .aw-steps .aw-scroller")
            assert max(parts.evaluate_all(overflowing)) <= 1, width
            assert page.locator(".aw").evaluate(BROKEN_WORDS) == [], width

    return check


@pytest.mark.parametrize("state", states.STATES, ids=lambda state: state.__name__)
def test_each_state_is_accessible_and_fits(page, check_page, state):
    widget, requests = state(), []
    page.on("request", lambda request: requests.append(request.url))
    view = show(page, widget)
    expect(view.get_by_text("Main reasons…")).to_have_count(0)
    for opener in view.locator("button.aw-chip, .aw-menu > button, .aw-pick").all()[:4]:
        opener.press("Enter")
    check_page()
    widget.close()
    assert [url for url in requests if not url.startswith(("blob:", "data:"))] == [
        "http://localhost/"
    ]


def test_the_busy_and_failed_states_are_accessible(page, check_page, loans, denied_row):
    spy = Spy(loan_policy)
    widget = aw.explore(spy, loans, denied_row, precompute=False)
    view = show(page, widget)
    spy.may_answer.clear()
    view.get_by_label("Required precision", exact=True).fill("0.9")
    expect(view.get_by_role("button", name="Cancel")).to_be_visible()
    check_page()
    spy.error = ValueError("no")
    spy.may_answer.set()
    expect(view.get_by_role("alert")).to_contain_text("ValueError: no")
    check_page()


def test_the_plain_view_fits_about_one_screen(page):
    widget = states.found()
    view = show(page, widget)
    expect(view).to_contain_text("What would change it")
    assert view.bounding_box()["height"] < 900
    widget.close()


def test_a_hard_row_fits_about_one_screen_too(page):
    X = pd.DataFrame(np.random.default_rng(0).random((3000, 12)).round(2)).add_prefix("measure_")
    row = X.loc[(X.sum(axis=1) - 7.6).abs().idxmin()]
    widget = aw.explore(lambda rows: rows.sum(axis=1) > 7.5, X, row, precompute=False)
    view = show(page, widget)
    expect(view.get_by_role("button", name="Try it")).to_have_count(3)
    assert view.bounding_box()["height"] < 1050
    widget.close()


def test_no_style_of_the_host_changes_a_pixel(page):
    widget = states.observed()
    view = show(page, widget)
    expect(view).to_contain_text("What would change it")
    page.add_style_tag(content="main { width: 1000px }")
    page.set_viewport_size({"width": 1016, "height": 1400})
    before = view.screenshot()
    page.add_style_tag(content=HOSTILE)
    assert view.screenshot() == before
    widget.close()


def test_a_dark_view_prints_light_and_without_its_buttons(page):
    widget = states.observed()
    view = show(page, widget, host="dark")
    expect(view.locator(".aw-card")).to_have_css("background-color", "rgb(21, 24, 28)")
    page.emulate_media(media="print")
    expect(view.locator(".aw-card")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(view.get_by_text("Copy rule")).to_be_hidden()
    widget.close()


def test_the_bundle_is_small():
    assert sum(file.stat().st_size for file in STATIC.iterdir()) < 90_000
