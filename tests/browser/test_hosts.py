"""Real JupyterLab, Notebook and Voila, offline. Each test follows one notebook through its life."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.jupyter import Notebook
from tests.support.screen import examples, open_editor
from tests.support.waiting import wait_until

SETUP = """
import ipywidgets as ui
import numpy as np
import anchors_widget as aw

X, _ = aw.make_loans(800)
X = X.rename(columns={"credit_score": "score $a$ <i>"})

def model(rows):
    return np.where(rows["score $a$ <i>"] + 100 * rows["debt_to_income"] < 670, "denied", "ok")

def make():
    return aw.explore(model, X, X[model(X) == "denied"].iloc[0], precompute=False)
"""
PLAIN = "widget = make()\nprint('printed before')\nwidget"
NESTED = """
boxed, tabbed, captured = make(), make(), make()
output = ui.Output()
with output:
    display(captured)
ui.VBox([boxed, ui.Tab([tabbed, ui.Label("other")], titles=["first", "second"]), output])
"""


@pytest.fixture
def page(page, server):
    page.set_viewport_size({"width": 1280, "height": 4400})  # Lab draws only the cells in sight
    yield page
    page.goto("about:blank")
    server.shut_down_kernels()


def expect_showing(page, live, snapshots):
    expect(page.locator(".aw:visible")).to_have_count(live)
    expect(page.locator(".aw-snapshot:visible")).to_have_count(snapshots)


def step_down(view):
    """Move the slider by a key, and wait for the kernel's answer."""
    view.get_by_role("slider").press("ArrowLeft")
    expect(view).to_contain_text("at least 94% of the time")


def expect_snapshot_alone(page):
    expect_showing(page, live=0, snapshots=1)
    snapshot = page.locator(".aw-snapshot")
    expect(snapshot).to_contain_text("Required precision 94%")
    expect(snapshot).to_contain_text("IF `score $a$ <i>`")
    expect(snapshot.locator("mjx-container, h3 i")).to_have_count(0)
    expect(snapshot.locator("table")).to_have_count(2)
    expect(snapshot).to_have_css("border-radius", "10px")
    expect(page.locator(".jp-OutputArea").get_by_text("printed before")).to_be_visible()
    expect(page.locator(".jp-OutputArea-output.jupyter-widgets:visible")).to_have_count(0)


def test_a_lab_notebook_shows_one_of_view_and_snapshot_all_its_life(server, page):
    notebook = server.open(page, [SETUP, PLAIN]).run_all()
    view, stale_note = page.locator(".aw"), page.locator(".aw-stale-note")
    expect_showing(page, live=1, snapshots=0)
    step_down(view)
    expect(page.locator(".aw-snapshot")).to_contain_text("Required precision 94%")
    saved = notebook.save()

    # After a reload the view is live again, but can no longer update its snapshot.
    notebook.reload()
    expect_showing(page, live=1, snapshots=0)
    expect(stale_note).to_have_count(0)
    view.get_by_role("slider").press("ArrowLeft")
    expect(stale_note).to_contain_text("Run the cell again")

    notebook.restart()
    expect_snapshot_alone(page)

    notebook.shut_down()
    page.reload()
    expect(page.locator(".jp-OutputArea-output.jupyter-widgets")).to_be_attached()
    expect(page.locator(".aw-snapshot style")).to_be_attached()
    expect_snapshot_alone(page)

    # A copy that differs from what Lab signed is not trusted, and loses its <style>.
    saved.metadata["title"] = "From someone else"
    nbformat.write(saved, server.root / "untrusted.ipynb")
    untrusted = Notebook(server, page, "untrusted.ipynb")
    expect_snapshot_alone(page)
    expect(page.locator(".aw-snapshot style")).to_have_count(0)
    untrusted.set_theme("Dark")
    expect(page.locator(".aw-snapshot td").first).to_have_css(
        "color", re.compile(r"\(255, 255, 255")
    )
    untrusted.set_theme("Light")


def test_notebook_7_is_live_alone_and_inside_other_widgets(server, page):
    cells = [SETUP, PLAIN, NESTED, "widget.anchor"]
    notebook = server.open(page, cells, interface="notebook").run_all()
    expect_showing(page, live=4, snapshots=1)  # the bare Anchor's
    for view in page.locator(".aw").all()[::-1]:
        step_down(view)
    thresholds = "[each.anchor.threshold for each in (widget, boxed, tabbed, captured)]"
    assert notebook.python(thresholds) == [0.94] * 4
    expect(page.locator(".jp-Cell")).to_have_count(len(cells))

    page.get_by_role("tab", name="second").click()
    expect_showing(page, live=3, snapshots=1)
    page.get_by_role("tab", name="first").click()
    notebook.python(code="widget.close()")
    expect_showing(page, live=3, snapshots=2)
    expect(page.locator(".aw-stale-note")).to_have_count(0)


def test_a_view_has_a_width_in_a_row_of_widgets(server, page):
    rows = ["ui.HBox([make()])", "ui.HBox([make(), make(), ui.Button()])"]
    server.open(page, [SETUP, *rows]).run_all()
    expect_showing(page, live=3, snapshots=0)
    alone, left, right = (view.bounding_box() for view in page.locator(".aw").all())
    assert alone["width"] > 700
    assert min(left["width"], right["width"]) > 300
    assert left["x"] + left["width"] <= right["x"] <= alone["x"] + alone["width"] - right["width"]


def test_labs_shortcuts_work_from_inside_a_view(server, page):
    notebook = server.open(page, [SETUP, PLAIN, "pass"]).run_all()
    view, cells = page.locator(".aw"), page.locator(".jp-Cell")
    open_editor(view)
    view.locator("button.aw-chip").first.click()
    page.keyboard.type("xdd1")
    expect(view.locator(".aw-field:focus")).to_have_value("xdd1")
    page.keyboard.press("Escape")
    step_down(view)
    expect(cells).to_have_count(3)

    page.keyboard.press("Control+s")
    wait_until(lambda: 'execution_count": 2' in notebook.path.read_text("utf-8"))
    page.keyboard.press("Shift+Enter")
    expect(view).to_contain_text("at least 95% of the time")  # of the new widget


def test_voila_is_live_alone_and_inside_other_widgets(server, page):
    page.clock.install()
    page.goto(server.address(f"voila/render/{server.write([SETUP, PLAIN, NESTED])}"))
    wait_until(lambda: page.locator(".aw").count() == 4)
    expect_showing(page, live=4, snapshots=0)
    for view in page.locator(".aw").all():
        step_down(view)
        expect(examples(view)).to_contain_text("made-up")
    # Voila never updates the snapshot, but has no saved notebook to warn about.
    page.clock.fast_forward(10_000)
    assert page.locator(".aw-stale-note").count() == 0
