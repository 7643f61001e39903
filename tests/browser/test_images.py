"""Images of any shape, in the live view and in the snapshot."""

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from anchors_widget.view.image import middle
from tests.support.bridge import show
from tests.support.images import corner_explainer, noise
from tests.support.jupyter import Notebook
from tests.support.waiting import wait_until

SHAPES = pytest.mark.parametrize("shape", [(64, 64), (320, 40), (40, 320)], ids=str)
WIDTHS = (1100, 420)


def assert_pictures_fit(container, shape):
    """Each is whole, large enough to see, and has the image's proportions."""
    outer, pictures = container.bounding_box(), container.locator("img:first-child").all()
    assert len(pictures) > 2
    for box in (picture.bounding_box() for picture in pictures):
        assert box["width"] / box["height"] == pytest.approx(shape[1] / shape[0], rel=0.05)
        assert 95 <= max(box["width"], box["height"]) <= 760
        assert box["x"] + box["width"] <= outer["x"] + outer["width"]


@pytest.fixture
def widget(shape):
    image = noise(*shape)
    made = aw.AnchorWidget(corner_explainer(image), image, precompute=False)
    made.rule = [0]
    yield made
    made.close()


@SHAPES
def test_the_live_view_fits_any_shape_and_long_class_names(page, widget, shape):
    view = show(page, widget)
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 900})
        assert_pictures_fit(view, shape)
        assert (
            max(each.bounding_box()["height"] for each in view.locator(".aw-picture-label").all())
            < 48
        )


@SHAPES
def test_the_snapshot_fits_any_shape_and_long_class_names(page, widget, shape):
    page.set_content(widget.anchor._repr_html_())
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 900})
        assert_pictures_fit(page.locator(".aw-snapshot"), shape)


@SHAPES
def test_each_patch_that_is_named_has_its_number_on_it(page, widget):
    view = show(page, widget)
    expect(view).to_contain_text("patch 15 is changed")
    expect(view).to_contain_text("Dashed: patch 15")
    picture, patches = view.locator("img").nth(1), view.locator(".aw-patch")
    before = picture.get_attribute("src")
    whole, within = picture.bounding_box(), patches.last.bounding_box()
    x, y = middle(widget.anchor.scene.segments == 15)
    assert 0 < whole["x"] + x * whole["width"] - within["x"] < within["width"]
    assert 0 < whole["y"] + y * whole["height"] - within["y"] < within["height"]
    patches.last.click()
    expect(view.get_by_role("button", pressed=True)).to_have_text(["patch 0", "patch 15"])
    wait_until(lambda: view.count() and len(widget.anchor.rule) == 2)
    expect(picture).not_to_have_attribute("src", before)


def test_an_untrusted_notebook_keeps_the_marked_picture(server, page):
    image = noise(40, 320)
    snapshot = corner_explainer(image).evaluate(image, [0])._repr_html_()
    output = nbformat.v4.new_output("display_data", {"text/html": snapshot})
    path = server.root / server.write(["anchor"])
    saved = nbformat.read(path, 4)
    saved.cells[0].outputs = [output]
    nbformat.write(saved, path)
    Notebook(server, page, path.name)
    picture = page.get_by_alt_text("Dashed: patch 15")
    expect(picture).to_have_js_property("naturalWidth", 320)
    layer = picture.locator("+ img")
    expect(layer).to_have_js_property("naturalWidth", 1520)
    assert layer.bounding_box() == pytest.approx(picture.bounding_box(), abs=1)
    assert_pictures_fit(page.locator(".aw-snapshot"), image.shape)
    server.shut_down_kernels()


def test_one_click_switches_to_the_offered_fill_and_another_goes_back(page):
    image = noise(32, 32)
    image[:8, :8] |= 128
    grid = np.kron(np.arange(16).reshape(4, 4), np.ones((8, 8), dtype=int))
    explainer = aw.ImageExplainer(
        lambda batch: batch[:, :8, :8].mean((1, 2, 3)) > 160, segments=grid
    )
    widget = aw.AnchorWidget(explainer, image, precompute=False)
    view = show(page, widget)
    expect(view).to_contain_text("Too little was hidden")
    view.get_by_role("button", name="Hide patches with").click()
    expect(view.locator(".aw-rule")).to_contain_text("patch 0")
    assert widget.fill is not None
    assert widget.anchor.rule.features == (0,)
    view.get_by_role("button", name="Hide patches as before").click()
    expect(view).to_contain_text("Too little was hidden")
    assert widget.fill is None
    widget.close()
