"""The live widget in real JupyterLab."""

from playwright.sync_api import expect

from tests.support.screen import button, open_editor, open_tab
from tests.support.waiting import wait_until

SET_UP = """
import ipywidgets, anchors_widget as aw
X, _ = aw.make_loans(2000)
broken = False
def model(rows):
    if broken:
        raise RuntimeError("the model is down")
    return rows.credit_score + 400 * (0.3 - rows.debt_to_income) > 640
explainer = aw.TabularExplainer(model, X)
"""


def test_the_slider_reruns_the_engine_by_keyboard_mouse_and_link(server, page):
    cells = [
        SET_UP,
        "widget = aw.AnchorWidget(explainer, X.iloc[0]); widget",
        "slider = ipywidgets.FloatSlider(0.95, min=0.5, max=0.99, step=0.01)\n"
        "ipywidgets.link((widget, 'threshold'), (slider, 'value')); slider",
    ]
    notebook = server.open(page, cells).run_all()
    verdict, slider = (
        page.locator(".aw .aw-verdict"),
        page.get_by_label("Required precision", exact=True),
    )

    def check(percent):
        expect(verdict).to_contain_text(f"at least {percent}% of the time")
        wait_until(lambda: notebook.python("widget.anchor.threshold") == percent / 100)
        conditions = notebook.python("[str(predicate) for predicate in widget.anchor.rule]")
        expect(page.locator(".aw .aw-rule .aw-chip")).to_have_text(conditions)
        again = "explainer.explain(X.iloc[0], threshold=widget.threshold)"
        assert notebook.python(f"widget.anchor == {again}")

    check(95)
    expect(open_tab(page.locator(".aw"), "Reasons")).to_contain_text("A typical row")
    open_tab(page.locator(".aw"), "Rule")
    assert notebook.python("widget.reasons == explainer.reasons(X.iloc[0])")
    expect(page.locator(".aw-card")).to_have_attribute("data-known", "50")
    slider.focus()
    for key in ("ArrowLeft", "b", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    check(92)
    expect(page.locator(".jp-Notebook .jp-CodeCell")).to_have_count(3)

    box = slider.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.85, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.3, box["y"] + box["height"] / 2, steps=40)
    page.mouse.up()
    dragged = round(100 * float(slider.input_value()))
    assert 60 < dragged < 70
    check(dragged)

    page.locator(".noUi-handle").press("ArrowRight")
    check(dragged + 1)

    notebook.python(code="broken = True")
    slider.fill("0.98")  # which the page has, but the kernel checks that the model is the same
    expect(page.locator(".aw-problem")).to_contain_text("RuntimeError: the model is down")
    assert notebook.python("widget.anchor.threshold") == (dragged + 1) / 100
    notebook.python(code="broken = False")
    page.get_by_role("button", name="Run again").click()
    check(98)

    notebook.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator(".aw-card")).to_have_css("background-color", "rgb(21, 24, 28)")
    notebook.shut_down()


def test_the_first_paint_does_not_wait_for_the_reasons(server, page):
    shown = "widget = aw.AnchorWidget(explainer, X.iloc[0]); display(widget)\n"
    cells = [SET_UP, shown + "was_early = bool(widget._result['tabs'])"]
    notebook = server.open(page, cells).run_all()
    button(open_tab(page.locator(".aw"), "What would change it"), "Try it").first.click()
    expect(page.locator(".aw-card")).to_contain_text("This row was changed")
    assert not notebook.python("was_early")
    notebook.shut_down()


def test_a_click_in_a_summary_opens_a_live_anchor_view(server, page):
    cells = [SET_UP, "widget = aw.SummaryWidget(explainer, X[:16], progress=False); widget"]
    notebook = server.open(page, cells).run_all()
    page.locator(".aw-pick").first.click()
    page.locator(".aw-detail").get_by_label("Required precision", exact=True).fill("0.8")
    expect(page.locator(".aw-detail .aw-verdict")).to_contain_text("at least 80% of the time")
    wait_until(lambda: notebook.python("widget.detail.anchor.threshold") == 0.8)
    meets_rule = "widget.summary.anchors[0].rule.matches(widget.detail.anchor.instance).tolist()"
    assert notebook.python(meets_rule) == [True]
    expect(page.locator(".aw-detail-title")).to_contain_text("never saved")
    expect(page.locator(".aw-snapshot")).to_be_hidden()

    page.locator(".aw-detail").get_by_label("Required precision", exact=True).fill("0.7")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save report").click()  # of which there must be one
    assert download.value.suggested_filename.endswith("rule-1-at-70.html")
    report = page.context.new_page()
    report.set_content(download.value.path().read_text("utf-8"))
    for chips in (".aw-detail .aw-rule", ".aw-detail .aw-verdict"):
        expect(report.locator(chips)).to_have_text(page.locator(chips).text_content())
    expect(report.get_by_role("slider")).to_have_value("0.7")

    notebook.shut_down()
    page.get_by_role("button", name="Save report").click()
    expect(page.locator(".aw .aw-activity")).to_contain_text("No word from the kernel")


def test_a_failure_is_taken_back_and_a_dead_kernel_is_owned_up_to(server, page):
    cell = """
import anchors_widget as aw
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X, y = aw.make_loans(800)
X = X[["credit_score", "debt_to_income"]]
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
widget = aw.explore(model, X, X[:3]); widget
"""
    notebook = server.open(page, [cell]).run_all()
    notice, slider = page.locator(".aw .aw-notice"), page.locator(".aw-slider")
    expect(page.locator(".aw-card")).to_have_attribute("data-known", "50")
    open_editor(page)
    page.locator("button.aw-value").first.click()
    page.keyboard.press("Delete")
    page.keyboard.press("Enter")
    expect(page.locator(".aw-problem")).to_contain_text("NaN")
    page.get_by_role("button", name="Run again").click()
    expect(notice).to_contain_text("= missing")
    expect(page.locator(".aw-activity")).to_have_count(0)
    assert notebook.python("widget.changes") == {}

    # Whether a kernel hears a page while a cell runs depends on its version.
    gate = server.root / "gate"
    notebook.start(f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.01)")
    slider.fill("0.8")
    followed = page.locator(".aw-snapshot", has_text="Required precision 80%")
    expect(followed.or_(notice.filter(has_text="Not saved")).first).to_be_attached()
    gate.touch()
    expect(followed).to_be_attached()
    expect(notice).to_have_count(0)

    notebook.shut_down()
    slider.fill("0.7")
    expect(notice).to_contain_text("the notebook still have 80%")
    outputs = notebook.save().cells[0].outputs
    assert [output.output_type for output in outputs] == ["display_data"] * 2  # no red text
    assert "Required precision 80%" in outputs[1].data["text/plain"]
    page.get_by_role("button", name="Back to 80%").click()
    expect(page.locator(".aw .aw-verdict")).to_contain_text("at least 80%")


def test_a_box_is_saved_with_snapshots_of_what_it_holds_now(server, page):
    cell = """
first, second = (aw.AnchorWidget(explainer, X.iloc[i], precompute=False) for i in (0, 1))
box = ipywidgets.VBox([ipywidgets.Label("Cases"), first]); box"""
    notebook = server.open(page, [SET_UP, cell, "ipywidgets.VBox([ipywidgets.Label('Plain')])"])
    notebook.run_all()
    expect(page.locator(".jp-OutputArea").get_by_text("Plain", exact=True)).to_be_visible()
    snapshot = page.locator(".aw-snapshot")
    expect(snapshot).to_contain_text("Row 0")
    notebook.python(code="box.children = [second]")
    expect(page.locator(".aw-header").first).to_contain_text("Row 1")
    page.locator(".aw-slider").fill("0.8")
    expect(snapshot).to_contain_text("Required precision 80%")
    expect(snapshot).to_be_hidden()
    cells = notebook.save().cells
    assert "Row 1." in cells[1].outputs[1].data["text/plain"]
    assert [output.output_type for output in cells[2].outputs] == ["execute_result"]
    notebook.shut_down()
