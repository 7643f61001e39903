"""Every state, in each theme and at each width."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.special import expit

import anchors_widget as aw
from anchors_widget.view.markup import STATIC
from tests.support import states
from tests.support.bridge import show
from tests.support.models import Spy, loan_policy
from tests.support.screen import examples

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
        for is_light, width in [("true", 1200), ("false", 450), ("true", 800)]:
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate("light => { document.body.dataset.jpThemeLight = light }", is_light)
            violations = page.evaluate("async () => (await axe.run('.aw-host')).violations")
            assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
            overflowing = "(parts) => parts.map((part) => part.scrollWidth - part.clientWidth)"
            parts = page.locator(".aw-card")
            assert max(parts.evaluate_all(overflowing)) <= 1, width
            assert page.locator(".aw").evaluate(BROKEN_WORDS) == [], width

    return check


@pytest.mark.parametrize("state", states.STATES, ids=lambda state: state.__name__)
def test_each_state_is_accessible_and_fits(page, check_page, state):
    widget, requests = state(), []
    page.on("request", lambda request: requests.append(request.url))
    view = show(page, widget)
    for name in ("Edit rule or row", "Edit the rule", "How it was built"):
        for opener in view.get_by_role("button", name=name, expanded=False).all():
            opener.click()
    for opener in view.locator("button.aw-chip, .aw-menu > button, .aw-pick").all()[:4]:
        opener.press("Enter")
    check_page()
    for tab in (
        view.get_by_role("tab").all()[1:] if state in (states.found, states.regressor) else ()
    ):
        tab.click()
        expect(view.get_by_text("Asking the model")).to_have_count(0)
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


def hard_row():
    X = pd.DataFrame(np.random.default_rng(0).random((3000, 12)).round(2)).add_prefix("measure_")
    row = X.loc[(X.sum(axis=1) - 7.6).abs().idxmin()]
    return aw.explore(lambda rows: expit(rows.sum(axis=1) - 7.5), X, [row] * 2, precompute=False)


@pytest.mark.parametrize("state", [states.found, hard_row, states.not_reached, states.regressor])
def test_the_first_screen_is_small_and_plain_in_the_widget_and_its_report(page, state, tmp_path):
    def check(view):
        expect(view.get_by_role("slider")).to_be_visible()
        expect(examples(view)).to_contain_text("made-up")
        assert view.bounding_box()["y"] + view.bounding_box()["height"] <= 680
        text = page.locator("body").inner_text() + " " + view.inner_text()
        assert len(text.split()) <= 170
        assert not re.search(r"(?i)perturbed|sampler|threshold|push|fingerprint|max_|\w=", text)

    page.set_viewport_size({"width": 1116, "height": 900})
    check(show(page, widget := state()))
    page.goto(widget.save(tmp_path / "report.html").as_uri())
    check(page.locator(".aw"))
    widget.close()


def test_the_tabs_are_one_stop_that_the_arrow_keys_move_in(page):
    widget = states.observed()
    view = show(page, widget)
    view.get_by_role("tab", name="Rule").focus()
    for key, name in [("ArrowRight", "Reasons"), ("End", "Details"), ("ArrowRight", "Rule")]:
        page.keyboard.press(key)
        expect(view.get_by_role("tab", name=name, selected=True)).to_be_focused()
        expect(view.get_by_role("tabpanel")).to_have_accessible_name(name)
    page.keyboard.press("Tab")
    expect(view.get_by_role("slider")).to_be_focused()
    widget.close()


def test_no_style_of_the_host_changes_a_pixel(page):
    widget = states.observed()
    view = show(page, widget)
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
    expect(view.get_by_role("heading", level=2)).to_have_text(
        ["Rule", "Reasons", "What would change it", "Details"]
    )
    widget.close()


def test_the_bundle_is_small():
    assert sum(file.stat().st_size for file in STATIC.iterdir()) < 90_000
