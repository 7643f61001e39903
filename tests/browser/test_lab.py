"""The live widget in real JupyterLab."""

from playwright.sync_api import expect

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
        page.locator(".aw-verdict"),
        page.get_by_label("Required precision", exact=True),
    )

    def check(percent):
        expect(verdict).to_contain_text(f"at least {percent}% of the time")
        wait_until(lambda: notebook.python("widget.anchor.threshold") == percent / 100)
        conditions = notebook.python("[str(predicate) for predicate in widget.anchor.rule]")
        expect(page.locator(".aw-rule .aw-chip")).to_have_text(conditions)
        again = "explainer.explain(X.iloc[0], threshold=widget.threshold)"
        assert notebook.python(f"widget.anchor == {again}")

    check(95)
    expect(page.locator(".aw-reasons")).to_contain_text("Main reasons:")
    assert notebook.python("widget.reasons == explainer.reasons(X.iloc[0])")
    expect(page.locator(".aw-chart")).to_have_attribute("data-known", "50")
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
    cells = [SET_UP, shown + "was_early = widget._result['findings'] is not None"]
    notebook = server.open(page, cells).run_all()
    page.get_by_role("button", name="Try it").first.click()
    expect(page.locator(".aw-card")).to_contain_text("What if")
    assert not notebook.python("was_early")
    notebook.shut_down()


def test_a_click_in_a_summary_opens_a_live_anchor_view(server, page):
    cells = [SET_UP, "widget = aw.SummaryWidget(explainer, X[:16], progress=False); widget"]
    notebook = server.open(page, cells).run_all()
    page.locator(".aw-pick").first.click()
    page.locator(".aw-detail").get_by_label("Required precision", exact=True).fill("0.8")
    expect(page.locator(".aw-detail .aw-verdict")).to_contain_text("at least 80% of the time")
    wait_until(lambda: notebook.python("widget.detail.anchor.threshold") == 0.8)
    same_row = (
        "widget.detail.anchor.instance.equals(widget.summary.anchors[widget.selected].instance)"
    )
    assert notebook.python(same_row)
    expect(page.locator(".aw-snapshot")).to_be_hidden()
    notebook.shut_down()
