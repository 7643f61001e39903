"""A SIMULATION of VS Code: a page that does to outputs what its Jupyter extension does."""

import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support import bridge
from tests.support.models import loan_policy
from tests.support.screen import examples
from tests.support.waiting import wait_until


@pytest.fixture
def widget(loans, denied_row):
    widget = aw.explore(loan_policy, loans, denied_row, precompute=False)
    widget.expanded = ["features"]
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


def test_the_editors_shortcuts_reach_it_from_every_control(page, widget):
    view = bridge.show(page, widget, host="vscode")
    page.evaluate("""addEventListener('keydown', (event) => {
        if (/Control|Shift/.test(event.key)) return;
        keys.push(event.key);
        event.preventDefault();
    })""")

    def reaching(control, *keys):
        page.evaluate("window.keys = []")
        for key in keys:
            control.press(key)
        return page.evaluate("keys")

    menu = view.get_by_role("button", name="Copy rule")
    for control in (view.get_by_role("slider"), view.get_by_role("checkbox").first, menu):
        passed = reaching(control, "Control+s", "Shift+Enter", "Escape", "F1")
        assert passed == ["s", "Enter", "Escape", "F1"]
    assert reaching(menu, "ArrowDown") == ["ArrowDown"]
    assert reaching(menu, "Enter", "Escape") == []  # which open and close it

    view.locator("button.aw-chip").first.click()
    field = view.locator(".aw-condition-editor .aw-field").first
    assert reaching(field, "Control+s", "Shift+Enter", "F1") == ["s", "Enter", "F1"]
    assert reaching(field, "Control+a", "7", "ArrowLeft", "Control+z", "Backspace") == []
    assert reaching(field, "Escape") == []


def test_the_hosts_table_styles_stay_out(page, widget):
    view = bridge.show(page, widget, host="vscode")
    held = examples(view).locator(".aw-holds-row").all()
    assert len(held) > 1
    for row in held:
        expect(row).to_have_css("background-color", "rgba(0, 0, 0, 0)")
        expect(row.locator("td").first).to_have_css("text-align", "left")


@pytest.mark.parametrize("late", [["_result"], ["_setup", "_result"]])
def test_a_view_waits_for_a_result_that_comes_after_it(page, widget, late):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    view = bridge.show(page, widget, host="vscode", late=late)
    expect(view).to_contain_text("at least 95% of the time")
    assert errors == []
