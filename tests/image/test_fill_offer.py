"""When the fill hides too little, the result says so and offers one that was tried on the model."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from tests.support.drawings import elements, said
from tests.support.models import Spy, has_red_square, red_square_image

DIGITS = load_digits()
DIGIT = DIGITS.images[1501]
GRID = np.kron(np.arange(16).reshape(4, 4), np.ones((2, 2), dtype=int))


def codes(anchor):
    return [warning.code for warning in anchor.warnings]


@pytest.fixture(scope="module")
def model():
    classifier = SVC().fit(DIGITS.data[:1400], DIGITS.target[:1400])
    return lambda batch: classifier.predict(batch.reshape(len(batch), -1))


@pytest.fixture(scope="module")
def anchor(model):
    return aw.ImageExplainer(model).explain(DIGIT)


def test_the_fill_is_blamed_and_not_the_model(anchor):
    assert (anchor.status, codes(anchor)) == ("unconditional", ["fill_hides_too_little"])
    offer, view = anchor.scene.fill_offer, describe(anchor)
    assert said(view["headline"]).startswith("Too little was hidden")
    assert f"{offer.holds.hits} of {offer.holds.total}" in said(view["headline"])
    assert (offer.fill, next(elements(view["headline"], "Request")).attributes["request"]) == (
        0,
        {"type": "fill"},
    )
    assert "fill=0" in anchor.warnings[0].message


@pytest.mark.slow
def test_each_digit_gets_a_rule_at_once_or_under_the_offered_fill(model):
    explainer = aw.ImageExplainer(model)
    for image in DIGITS.images[1500:1520]:
        found = explainer.explain(image)
        if offer := found.scene.fill_offer:
            found = explainer._with_fill(offer.fill).explain(image)
        assert (found.status, codes(found), found.scene.fill_offer) == ("found", [], None)
        assert image[np.isin(found.scene.segments, found.rule.features)].any()  # some ink


def test_the_offers_figure_counts_the_models_answers(model):
    spy = Spy(model)
    found = aw.ImageExplainer(spy).explain(DIGIT)
    tried, holds = spy.batches[-1], found.scene.fill_offer.holds
    assert ((tried == DIGIT) | (tried == 0)).all()
    assert (holds.hits, holds.total) == (np.sum(model(tried) == found.prediction), len(tried))
    assert found.cost.rows == sum(map(len, spy.batches))


def test_the_switch_is_the_explainer_that_one_would_build(model):
    spy = Spy(model)
    options = {"segments": GRID, "random_state": 3, "class_names": list("abcdefghij")}
    explainer = aw.ImageExplainer(spy, **options)
    switched = explainer._with_fill(0)
    assert not spy.batches
    assert switched.explain(DIGIT) == aw.ImageExplainer(spy, fill=0, **options).explain(DIGIT)
    assert explainer.explain(DIGIT) == aw.ImageExplainer(spy, **options).explain(DIGIT)


@pytest.mark.parametrize(
    ("stored", "read", "fill"),
    [
        (16 - DIGIT, lambda batch: 16 - batch, 16),
        ((DIGIT / 16 - 0.3).astype(np.float32), lambda batch: (batch + 0.3) * 16, -0.3),
        (
            np.dstack([DIGIT, DIGIT + 9, DIGIT]).astype(np.uint8),
            lambda batch: batch[..., 0],
            (0, 9, 0),
        ),
    ],
    ids=["inverted", "normalised", "colour"],
)
def test_the_offer_is_the_images_own_background(model, stored, read, fill):
    explainer = aw.ImageExplainer(lambda batch: model(read(batch)), segments=GRID)
    assert explainer.explain(stored).scene.fill_offer.fill == fill
    assert explainer._with_fill(fill).explain(stored).status == "found"


def test_a_fill_that_changes_no_answer_is_passed_over():
    explainer = aw.ImageExplainer(
        lambda batch: batch[:, :2, :2].min(axis=(1, 2)) < 16, segments=GRID
    )
    assert explainer.explain(DIGIT).scene.fill_offer.fill == 16


def test_a_constant_model_is_still_named():
    found = aw.ImageExplainer(lambda batch: ["cat"] * len(batch)).explain(DIGIT)
    assert (codes(found), found.scene.fill_offer) == (["constant_model"], None)
    assert "other fills" in found.warnings[0].message


def test_no_other_fill_is_tried_where_a_rule_is_needed():
    spy, image = Spy(has_red_square), red_square_image()
    found = aw.ImageExplainer(spy, fill=(1, 2, 3)).explain(image)
    assert (found.status, found.scene.fill_offer) == ("found", None)
    samples = np.concatenate(spy.batches)
    assert ((samples == image) | (samples == (1, 2, 3))).all()


@pytest.mark.parametrize("limit", [40, 100, 200, 300, 450, 1000])
def test_the_check_stays_within_max_samples(model, limit):
    spy = Spy(model)
    found = aw.ImageExplainer(spy).explain(DIGIT, max_samples=limit)
    assert sum(map(len, spy.batches)) <= limit
    assert codes(found) == ["fill_hides_too_little" if found.scene.fill_offer else "fill_unchecked"]
    assert found.scene.fill_offer or limit < 1000


def test_no_fill_is_tried_once_time_is_up(model):
    found = aw.ImageExplainer(model).explain(DIGIT, max_seconds=1e-9)
    assert (codes(found), found.scene.fill_offer) == (["fill_unchecked"], None)


def test_an_edited_rule_does_not_blame_the_model_either(model):
    assert codes(aw.ImageExplainer(model).evaluate(DIGIT, [3])) == ["fill_hides_too_little"]


def test_the_offer_is_stored(anchor):
    for copy in (aw.Anchor.from_json(anchor.to_json()), pickle.loads(pickle.dumps(anchor))):
        assert copy.scene.fill_offer == anchor.scene.fill_offer
        assert copy == anchor
