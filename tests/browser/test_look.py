"""Every state, in each theme and at each width."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from anchors_widget.view.page import STATIC
from tests.support import states
from tests.support.bridge import show
from tests.support.models import Spy, loan_policy

AXE = Path(__file__).parents[2] / "js/node_modules/axe-core/axe.min.js"


@pytest.fixture
def check_page(page, lacking):
    if not AXE.exists():
        lacking("Node (for axe-core)")

    def check():
        page.add_script_tag(path=AXE)
        for is_light, width in [("true", 1200), ("false", 420), ("false", 700)]:
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate("light => { document.body.dataset.jpThemeLight = light }", is_light)
            violations = page.evaluate("async () => (await axe.run('.aw')).violations")
            assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
            overflowing = """[...document.querySelectorAll('.aw-card, .aw-ladder .aw-scroller')]
                .filter((part) => part.scrollWidth > part.clientWidth + 1).length"""
            assert page.evaluate(overflowing) == 0, width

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


def test_the_bundle_is_small():
    assert sum(file.stat().st_size for file in STATIC.iterdir()) < 75_000
