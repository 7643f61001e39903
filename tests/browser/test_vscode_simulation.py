"""A SIMULATION of VS Code: a page that does to outputs what its Jupyter extension does."""

import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support import bridge
from tests.support.models import loan_policy
from tests.support.waiting import wait_until


@pytest.fixture
def widget(loans, denied_row):
    widget = aw.explore(loan_policy, loans, denied_row, precompute=False)
    yield widget
    widget.close()


def add_snapshot(page, widget):
    page.evaluate(
        "html => document.querySelector('main').insertAdjacentHTML('beforeend', html)",
        widget._snapshot()["text/html"],
    )
    return page.locator(".aw-snapshot")


def test_the_dark_theme_is_followed_and_the_white_background_goes(page, widget):
    view = bridge.show(page, widget, host="vscode")
    expect(view.locator(".aw-card")).to_have_css("background-color", "rgb(31, 31, 31)")
    expect(view).to_have_css("color", "rgb(230, 233, 237)")
    output = page.locator(".cell-output-ipywidget-background")
    expect(output).to_have_css("background-color", "rgba(0, 0, 0, 0)")


def test_keys_move_the_slider_and_never_reach_the_editor(page, widget):
    view = bridge.show(page, widget, host="vscode")
    page.evaluate("window.keys = []; addEventListener('keydown', ({ key }) => keys.push(key))")
    for key in ("ArrowLeft", "b", "ArrowDown"):
        view.get_by_role("slider").press(key)
    expect(view).to_contain_text("at least 93% of the time")
    wait_until(lambda: page.evaluate("true") and widget.threshold == 0.93)  # sent after painting
    assert page.evaluate("keys") == []


def test_the_snapshot_gives_way_to_the_view_and_takes_the_themes_text(page, widget):
    expect(bridge.show(page, widget, host="vscode")).to_be_visible()
    snapshot = add_snapshot(page, widget)
    expect(snapshot).to_be_hidden()
    expect(snapshot.locator("td").first).to_have_css("color", "rgb(204, 204, 204)")
