"""What the pictures of a result show, read from their pixels."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from anchors_widget.view.image import middle
from tests.support.drawings import elements, said
from tests.support.images import GRID, corner_explainer, noise

LINE, BADGE = (86, 180, 233), (0, 114, 178)
NAMED_LINE, NAMED_BADGE = (230, 159, 0), (179, 71, 0)


def pixels_of(url):
    return np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def pictures(anchor):
    """The explained image and the layer over it, as data URLs."""
    return [each.attributes["src"] for each in elements(describe(anchor)["examples"], "img")][:2]


def as_seen(urls):
    image, layer = (Image.fromarray(pixels_of(url)).convert("RGBA") for url in urls)
    return np.array(Image.alpha_composite(image, layer))[..., :3]


def patches_with(colour, picture):
    """Those of the grid whose inner part has a colour."""
    cells = picture.reshape(4, len(picture) // 4, 4, -1, 3)[:, 8:-8, :, 8:-8]
    return np.flatnonzero((cells == colour).all(axis=-1).any(axis=(1, 3))).tolist()


def unconditional(image, **options):
    explainer = aw.ImageExplainer(lambda batch: [True] * len(batch), **options)
    return pictures(explainer.evaluate(image, []))[0]


@pytest.fixture(scope="module")
def anchor():
    image = noise(32, 32)
    image[GRID == 0] = 0
    return corner_explainer(image).evaluate(image, [0])


def test_the_snapshot_outlines_and_numbers_a_black_patch(anchor):
    picture = as_seen(re.findall(r'<img src="([^"]+)"', anchor._repr_html_())[:2])
    side = len(picture) // 4
    assert (picture[5:side, side] == LINE).all()
    assert (picture[20, 20] == 0).all()
    assert patches_with(BADGE, picture) == [0]
    digit = picture[side // 2 - 8 : side // 2 + 8, side // 2 - 8 : side // 2 + 8]
    assert (digit > 220).all(axis=-1).any()


def test_a_patch_that_a_sentence_names_is_numbered_too(anchor):
    assert "patch 15 is changed" in said(describe(anchor)["examples"])
    picture = as_seen(pictures(anchor))
    assert patches_with(NAMED_BADGE, picture) == [15]
    assert (picture == NAMED_LINE).all(axis=-1).any()


def test_documents_show_the_picture_or_say_where_the_patches_lie(anchor):
    forms = anchor._repr_mimebundle_()
    assert f"]({pictures(anchor)[0]})" in forms["text/markdown"]
    for document in (str(anchor), forms["text/latex"]):
        words = " ".join(document.split())
        assert "Patch 0: top left, within rows 0–7 and columns 0–7." in words
        assert "Patch 15: bottom right" in words
        assert "base64" not in words


@pytest.mark.parametrize("scale", [np.uint8(255), np.float32(1), np.uint16(65535)])
def test_a_shape_that_lies_in_the_alpha_channel_shows(scale):
    image = np.zeros((32, 32, 4), scale.dtype)
    image[:16, :, 3] = scale
    picture = pixels_of(unconditional(image, segments=GRID))
    assert (picture[:270] == 0).all()
    assert np.unique(picture[320:]).tolist() == [160, 204]


def test_a_fourth_channel_of_zeros_hides_nothing():
    image = noise(32, 32)
    padded = np.dstack([image, np.zeros((32, 32), np.uint8)])
    plain, shown = (unconditional(each, segments=GRID) for each in (image, padded))
    assert shown == plain


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (40, 900)])
def test_any_shape_can_be_drawn_with_every_patch_numbered(shape):
    image = noise(*shape)
    segments = np.arange(image[..., 0].size).reshape(shape) * 7 // image[..., 0].size - 2
    explainer = aw.ImageExplainer(lambda batch: [True] * len(batch), segments=segments)
    anchor = explainer.evaluate(image, np.unique(segments).tolist())
    sides = pixels_of(pictures(anchor)[1]).shape[:2]
    assert 2 * 36 <= min(sides) <= max(sides) <= 2 * 760
    assert str(anchor).count("Patch") == len(np.unique(segments))


def test_a_patch_of_one_pixel_has_its_number_in_its_place():
    segments = np.zeros((800, 800), int)
    segments[600, 200] = 1
    assert middle(segments == 1) == pytest.approx((0.25, 0.75), abs=0.01)


def test_the_number_of_a_thin_bent_patch_is_off_its_edges():
    x, y = 2 * np.array(middle(np.array([[1, 0], [1, 1]], bool)))
    assert 0.3 < x < 0.7
    assert 1.3 < y < 1.7


def test_the_number_of_a_ring_lies_well_within_it():
    ring = np.ones((30, 30), bool)
    ring[7:-7, 7:-7] = False
    x, y = (int(30 * share) for share in middle(ring))
    assert ring[y - 2 : y + 3, x - 2 : x + 3].sum() == 25
