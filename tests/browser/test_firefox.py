"""The main jobs in Firefox: in real JupyterLab, then in the report that is saved from there."""

import pytest
from marionette_driver.keys import Keys

from tests.support import firefox as firefoxes
from tests.support.waiting import wait_until

SET_UP = """
import ipywidgets, numpy as np, anchors_widget as aw
X, _ = aw.make_loans(1000)
def model(rows):
    return np.where((rows.credit_score < 640) & (rows.debt_to_income > 0.3), "denied", "ok")
explainer = aw.TabularExplainer(model, X)
denied = X.query("credit_score < 600 and debt_to_income > 0.4")
"""
PANEL = "window.jupyterapp?.shell.currentWidget"


@pytest.fixture(scope="module")
def firefox(lacking, tmp_path_factory):
    if not firefoxes.find_firefox():
        lacking("Firefox")
    with firefoxes.launch(tmp_path_factory.mktemp("firefox")) as running:
        yield running


@pytest.fixture
def run_in_lab(firefox, server):
    def run(cell):
        name = server.write([SET_UP, cell])
        firefox.driver.navigate(server.address(f"lab/workspaces/{name[:8]}/tree/{name}"))
        status = f"return {PANEL}?.sessionContext?.session?.kernel?.status"
        wait_until(lambda: firefox.run(status) == "idle", 120)
        firefox.run("jupyterapp.commands.execute('notebook:run-all-cells')")

    yield run
    firefox.driver.navigate("about:blank")
    server.shut_down_kernels()


def test_a_row_is_explored_saved_and_read_again(firefox, run_in_lab):
    run_in_lab("ipywidgets.HBox([aw.AnchorWidget(explainer, denied)])")
    assert firefox.part(".aw-card").rect["width"] > 700
    firefox.click("button", "Edit rule or row")

    firefox.focus(".aw-slider")
    firefox.type(Keys.ARROW_LEFT)
    firefox.part(".aw-verdict", "at least 94% of the time")
    firefox.click(".aw-slider")  # in the middle of 50% to 99%
    firefox.part(".aw-verdict", "at least 7")

    firefox.click(".aw-held button.aw-value")
    firefox.type("555" + Keys.ENTER)
    firefox.part(".aw-notice", "credit_score is 555")
    firefox.click("button", "Restore the row")
    firefox.click("[aria-busy=false]:not(:has(.aw-notice)) .aw-held button.aw-chip")
    firefox.type("611" + Keys.ENTER)
    firefox.part(".aw-rule", "611")
    firefox.click("button", "Back to the rule found")
    firefox.part(".aw-card.aw-found[aria-busy=false]")
    firefox.click("[aria-label='Next row']")
    firefox.click("[aria-busy=false] [role=tab]", "What would change it")
    firefox.click("[aria-busy=false] button", "Try it")
    firefox.part(".aw-notice", "This row was changed")
    firefox.click("[aria-busy=false] [role=tab]", "Rule")
    firefox.part(".aw-verdict", "the model says “ok”")

    firefox.run(
        "jupyterapp.commands.execute('apputils:change-theme', { theme: 'JupyterLab Dark' })"
    )
    card = firefox.part(".aw-card")
    wait_until(lambda: card.value_of_css_property("background-color") == "rgb(21, 24, 28)")
    firefox.run(
        "jupyterapp.commands.execute('apputils:change-theme', { theme: 'JupyterLab Light' })"
    )
    wait_until(lambda: card.value_of_css_property("background-color") == "rgb(255, 255, 255)")
    wait_until(lambda: firefox.run("return !document.getElementById('jupyterlab-splash')"))

    firefox.click("button", "Save report")
    report = wait_until(
        lambda: next(
            (file for file in firefox.downloads.glob("*.html") if file.stat().st_size), None
        )
    )
    firefox.driver.navigate(report.as_uri())
    firefox.part(".aw-verdict", "the model says “ok”")
    firefox.focus(".aw-slider")
    firefox.type(Keys.ARROW_LEFT * 30)
    firefox.part(".aw-threshold", "50%")


def test_a_summarys_rule_opens(firefox, run_in_lab):
    run_in_lab("aw.SummaryWidget(explainer, X[:16], progress=False)")
    firefox.click("button.aw-pick")
    firefox.part(".aw-detail-title", "the real row")  # which only a live view shows
    firefox.focus(".aw-detail .aw-slider")
    firefox.type(Keys.ARROW_LEFT)
    firefox.part(".aw-detail .aw-verdict", "94%")


def test_a_word_and_a_patch_are_clicked_into_the_rule(firefox, run_in_lab):
    run_in_lab(
        "texts = aw.TextExplainer(lambda texts: ['good' in text for text in texts])\n"
        "images = aw.ImageExplainer(lambda images: images[:, :12, :12].mean((1, 2, 3)) > 200)\n"
        "image = np.zeros((48, 48, 3), 'uint8'); image[:12, :12] = 255\n"
        "display(aw.AnchorWidget(texts, 'a good film'), aw.AnchorWidget(images, image))"
    )
    firefox.part(".aw-patch")
    firefox.click(".aw-word[role]", "film")
    firefox.part(".aw-evaluated .aw-rule", "film")
    firefox.click(".aw-patch[aria-pressed=false]")
    firefox.part(".aw-evaluated .aw-own-image")
