import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import anchors_widget as aw
from tests.support.models import Spy, has_red_square, red_square_image

IMAGE = red_square_image()
GRID = np.kron(np.arange(16).reshape(4, 4), np.ones((16, 16), dtype=int))


@pytest.mark.parametrize(
    "fill", ["mean", "blur", 0, (0, 0, 255), np.zeros((2, 64, 64, 3), np.uint8)]
)
def test_the_red_square_is_the_anchor(fill):
    anchor = aw.ImageExplainer(has_red_square, segments=GRID, fill=fill).explain(IMAGE)
    assert (anchor.status, anchor.rule.features) == ("found", (6,))
    assert anchor.rule.matches(anchor.holds).all()
    assert anchor.rule.matches(np.stack([IMAGE, IMAGE[::-1]])).tolist() == [True, False]
    assert np.array_equal(anchor.instance, IMAGE)


def test_slic_finds_the_square_and_the_result_survives_json():
    anchor = aw.ImageExplainer(has_red_square).explain(IMAGE)
    kept = np.any([predicate.mask for predicate in anchor.rule], axis=0)
    assert kept[16:32, 32:48].mean() > 0.75
    assert kept.mean() < 0.15
    restored = aw.Anchor.from_json(anchor.to_json())
    assert restored == anchor
    assert np.array_equal(restored.holds, anchor.holds)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
def test_the_model_gets_the_images_shape_and_dtype(dtype, channels):
    image = np.random.default_rng(0).integers(200, size=(12, 20, *channels)).astype(dtype)
    original = image.copy()

    def model(batch):
        answer = batch.reshape(len(batch), -1)[:, 0] == image.flat[0]
        batch[:] = 0
        return answer

    spy = Spy(model)
    anchor = aw.ImageExplainer(spy, segments=6, batch_size=50).explain(image)
    assert {(batch.shape[1:], batch.dtype) for batch in spy.batches} == {(image.shape, image.dtype)}
    assert max(map(len, spy.batches)) <= 50
    assert [predicate.mask[0, 0] for predicate in anchor.rule] == [True]
    assert np.array_equal(image, original)
    assert "data:image/webp" in anchor._repr_html_()


def test_large_images_go_in_small_batches():
    sizes = []

    def model(batch):
        sizes.append(batch.nbytes)
        return batch[:, 0, 0, 0] == image[0, 0, 0]

    image = np.random.default_rng(0).random((224, 224, 3))
    aw.ImageExplainer(model, segments=np.kron(GRID, np.ones((4, 4), int))[:224, :224]).explain(
        image
    )
    assert max(sizes) < 50e6


def test_digits_get_a_rule_with_the_precision_that_it_claims():
    digits = load_digits()
    classifier = LogisticRegression(max_iter=300).fit(digits.data / 16, digits.target)

    def model(batch):
        return classifier.predict(batch.reshape(len(batch), -1) / 16)

    blocks, image = GRID[::8, ::8], digits.images[3]
    anchor = aw.ImageExplainer(model, segments=blocks, fill=digits.images[:200]).explain(image)
    assert (anchor.status, anchor.prediction) == ("found", 3)
    rng = np.random.default_rng(0)
    kept = rng.random((4000, 16)) < 0.5
    kept[:, list(anchor.rule.features)] = True
    fresh = np.where(kept[:, blocks], image, digits.images[rng.integers(200, size=4000)])
    assert np.mean(model(fresh) == 3) >= 0.95


def test_a_one_colour_image_says_why_nothing_changes():
    anchor = aw.ImageExplainer(has_red_square).explain(np.full((32, 32, 3), 7, np.uint8))
    assert anchor.status == "unconditional"
    assert "fill_changes_nothing" in [warning.code for warning in anchor.warnings]


def test_without_the_extra_only_slic_is_lost(monkeypatch):
    for name in ("skimage", "skimage.segmentation", "PIL"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match=r"anchors_widget\[image\].*segments="):
        aw.ImageExplainer(has_red_square).explain(IMAGE)
    anchor = aw.ImageExplainer(has_red_square, segments=lambda image: GRID).explain(IMAGE)
    assert "image extra" in anchor._repr_html_()


@pytest.mark.parametrize(
    ("options", "image", "message"),
    [
        ({}, IMAGE.transpose(2, 0, 1), r"got shape \(3, 64, 64\). Move the channels last"),
        ({}, IMAGE[None], r"got shape \(1, 64, 64, 3\)"),
        ({}, np.zeros(9), r"got shape \(9,\)"),
        ({}, "cat.png", "array of numbers; got 'cat.png'"),
        ({}, np.full((4, 4), np.nan), "finite"),
        ({"segments": GRID[:9]}, IMAGE, r"segments .* shape \(64, 64\)"),
        ({"fill": "noise"}, IMAGE, "'mean', 'blur'; got 'noise'"),
        ({"fill": 0.5}, IMAGE, "dtype uint8"),
        ({"fill": np.zeros((2, 8, 8, 3))}, IMAGE, r"shape \(64, 64, 3\)"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_cause(options, image, message):
    with pytest.raises((TypeError, ValueError), match=message):
        aw.ImageExplainer(has_red_square, **options).explain(image)
