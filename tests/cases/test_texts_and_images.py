"""Texts and images are read from the containers that users hold them in."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from PIL import Image

import anchors_widget as aw

TEXTS = ["a good film", "a dull film", "good acting"]
QUARTERS = np.kron([[0, 1], [2, 3]], np.ones((4, 4), dtype=int))
CONTAINERS = [
    pd.Series,
    lambda texts: pd.Series(texts, dtype="category"),
    lambda texts: pd.DataFrame({"good review": texts}),
    lambda texts: pl.DataFrame({"good review": texts}),
    lambda texts: pa.table({"good review": texts}),
    lambda texts: pa.chunked_array([texts]),
    pl.Series,
    lambda texts: np.array(texts)[:, None],
]


def is_good(texts):
    assert all(type(text) is str for text in texts)
    return ["good" in text for text in texts]


@pytest.mark.parametrize("hold", CONTAINERS)
def test_the_texts_in_one_column_are_explained(hold):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["good", "dull", "film", "cast"], 3)) for _ in range(6)]
    explainer = aw.TextExplainer(is_good, hold(texts), fill="drop")
    anchors = explainer.explain_many(hold(texts))
    assert [(each.instance, each.prediction) for each in anchors] == [
        (text, "good" in text) for text in texts
    ]
    assert anchors[0].evidence.coverage.total == len(texts)
    assert aw.AnchorWidget(explainer, hold(texts)).anchor.instance == texts[0]


def test_one_text_in_a_frame():
    anchor = aw.TextExplainer(is_good).explain(pd.DataFrame({"review": TEXTS[:1]}))
    assert anchor.instance == TEXTS[0]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_several_columns_are_refused(frame):
    with pytest.raises(ValueError, match=r"one column of texts.*Select that column"):
        aw.TextExplainer(is_good).explain_many(frame({"title": TEXTS, "body": TEXTS}))


@pytest.mark.parametrize("hold", [pd.Series, pd.DataFrame])
def test_the_index_labels_the_results(hold):
    anchors = aw.TextExplainer(is_good).explain_many(hold(TEXTS, index=["x", "y", "z"]))
    for each in (anchors, aw.Anchors.from_jsonl(anchors.to_jsonl())):
        assert each.to_frame().index.tolist() == ["x", "y", "z"]


def test_a_missing_text_fails_alone():
    with pytest.warns(UserWarning, match="must be a string"):
        anchors = aw.TextExplainer(is_good).explain_many(pd.Series([TEXTS[0], None], ["x", "y"]))
    assert (anchors[0].instance, anchors[1]) == (TEXTS[0], None)
    assert '"label":"y"' in anchors.to_jsonl()


def has_red(images):
    return ((images[..., 0] > 200) & (images[..., 1] < 50)).any(axis=(1, 2))


def picture(seed):
    pixels = np.random.default_rng(seed).choice([0, 51, 102], (8, 8, 3)).astype(np.uint8)
    pixels[5:7, 1:3] = (255, 0, 0)
    return Image.fromarray(pixels)


@pytest.mark.parametrize(
    ("mode", "shown_as"),
    [("P", "RGB"), ("PA", "RGBA"), ("CMYK", "RGB"), ("YCbCr", "RGB"), ("HSV", "RGB")],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_pil_image_is_read_as_it_looks(mode, shown_as, seed):
    image = picture(seed).convert("P" if mode == "PA" else mode).convert(mode)
    explainer = aw.ImageExplainer(has_red, segments=QUARTERS, fill=0)
    for anchor in (
        explainer.explain(image),
        *explainer.explain_many(image),
        *explainer.explain_many([image]),
        aw.AnchorWidget(explainer, image).anchor,
    ):
        assert (anchor.prediction, anchor.rule.features) == (True, (2,))
        assert np.array_equal(anchor.instance, image.convert(shown_as))


@pytest.mark.parametrize(("mode", "shown_as"), [("LA", "RGBA"), ("L", "L"), ("1", "1")])
def test_a_grey_pil_image(mode, shown_as):
    image = picture(0).convert(mode)
    explainer = aw.ImageExplainer(lambda images: np.ones(len(images)), segments=QUARTERS)
    [anchor] = explainer.explain_many(image)
    assert np.array_equal(anchor.instance, image.convert(shown_as))


def test_a_palette_image_as_the_fill():
    red = Image.new("RGB", (8, 8), "red").convert("P")
    explainer = aw.ImageExplainer(has_red, segments=QUARTERS, fill=[red])
    anchor = explainer.explain(np.zeros((8, 8, 3), dtype=np.uint8))
    assert (anchor.prediction, len(anchor.rule)) == (False, 4)


@pytest.mark.parametrize("shape", [(4, 8, 8), (8, 8, 2)])
def test_channels_are_never_taken_for_several_images(shape):
    explainer = aw.ImageExplainer(has_red, segments=QUARTERS)
    for use in (explainer.explain, explainer.explain_many):
        with pytest.raises(ValueError, match="must have the shape"):
            use(np.ones(shape))


def test_a_working_model_that_never_flips_on_one_image_is_not_blamed():
    image = np.asarray(picture(0)) // 3
    [notice] = aw.ImageExplainer(has_red, segments=QUARTERS).explain(image).warnings
    assert notice.code == "constant_model"
    assert notice.message.startswith("No change to this image flipped the prediction")
    assert "images of another class as fill=" in notice.message
    red = np.full_like(image, (255, 0, 0))
    assert aw.ImageExplainer(has_red, segments=QUARTERS, fill=[red]).explain(image).rule
