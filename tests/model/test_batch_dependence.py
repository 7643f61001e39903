"""The prediction is the one that the input gets alone, whatever the model does with a batch."""

import numpy as np
import pytest

import anchors_widget as aw
from tests.support.models import Spy

X = np.random.default_rng(0).random((300, 2))
ROW = np.array([0.9, 0.2])


def codes(anchor):
    return {notice.code for notice in anchor.warnings}


def ranked_with_training_rows(rows):
    """A stand-in for PyOD's COPOD, which ranks a batch together with its training rows."""
    known = np.sort(np.r_[X[:, 0], rows[:, 0]])
    return -np.log(1 - np.searchsorted(known, rows[:, 0]) / len(known)) > 2


@pytest.mark.parametrize(
    "model",
    [
        ranked_with_training_rows,
        lambda rows: rows[:, 0] - rows[:, 0].mean() + rows[:, 1] > 0.5,
        lambda rows: rows[:, 0] + np.r_[0, rows[:-1, 1]] > 0.95,
        lambda rows: np.sort(rows[:, 0]) > 0.5,
        lambda rows: rows[:, 0] > (0.5 if len(rows) > 1 else 0.95),
    ],
    ids=["ranks", "centres", "lags", "sorts", "alone"],
)
def test_a_batch_dependent_model_is_named_and_asked_row_by_row(model):
    spy = Spy(model)
    explainer = aw.TabularExplainer(spy, X)
    spy.forget()
    anchor = explainer.explain(ROW)
    assert anchor.prediction == model(ROW[None])[0]
    assert codes(anchor) & {"batch_dependent_model", "unstable_model"} == {"batch_dependent_model"}
    assert set(map(len, spy.batches)) == {1}
    assert anchor.evidence.base_rate.hits == sum(model(x[None])[0] == anchor.prediction for x in X)


def test_dependence_that_set_up_cannot_see_is_found_at_the_row():
    def model(rows):
        return np.where(
            rows[:, 0] > 5, 0.9 - len(rows) / (len(rows) + 2000) * (len(rows) > 1), rows[:, 1]
        )

    explainer = aw.TabularExplainer(model, X)
    anchor = explainer.explain([9, 0.2], threshold=0.9)
    assert (anchor.score, "batch_dependent_model" in codes(anchor)) == (0.9, True)
    assert "batch_dependent_model" not in codes(explainer.explain(ROW))
    together = explainer.explain_many([[9, 0.2], ROW], threshold=0.9)
    assert list(together) == [anchor, explainer.explain(ROW, threshold=0.9)]
    # None of that is taken for a refit, which would empty every cache.
    session = explainer.session([9, 0.2])
    session.explain(explainer.checked_options(0.95, 0.95, None))
    session.check_model()
    assert explainer.model_version == 0


@pytest.mark.parametrize("noise", [0.001, 0.02, 0.5])
@pytest.mark.parametrize("read", [lambda score: score > 0.5, lambda score: score * 10])
def test_noise_is_not_taken_for_batch_dependence(noise, read):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        spy = Spy(lambda rows, rng=rng: read(rows[:, 0] + rng.normal(0, noise, len(rows))))
        aw.TabularExplainer(spy, X, random_state=seed)
        assert len(spy.batches) < 40


def test_an_ordinary_row_is_not_asked_about_alone():
    spy = Spy(lambda rows: rows[:, 0])
    explainer = aw.TabularExplainer(spy, X)
    spy.forget()
    explainer.explain(ROW)
    assert min(map(len, spy.batches)) > 1


@pytest.mark.parametrize("shape", [lambda p: p, lambda p: np.c_[1 - p, p]], ids=["cut", "tie"])
def test_last_digits_do_not_decide_a_close_call(shape):
    def model(rows):
        return shape(rows[:, 0] * 0.99 + 0.005 + (1e-9 if len(rows) == 1 else -1e-9))

    anchor = aw.TabularExplainer(model, X).explain([0.5, 0.2])
    assert anchor.prediction == 1
    assert not codes(anchor) & {"batch_dependent_model", "unstable_model"}


def needs_two(rows):
    assert len(rows) > 1
    return rows[:, 0]


@pytest.mark.parametrize(
    "model",
    [needs_two, lambda r: r[:, :1].squeeze(), lambda r: np.c_[1 - r[:, 0], r[:, 0]].squeeze()],
)
def test_a_model_that_stumbles_on_a_single_row(model):
    anchor = aw.TabularExplainer(model, X).explain(ROW)
    assert (anchor.prediction, anchor.warnings) == (1, ())


def test_a_model_with_no_answer_for_a_row_alone():
    with pytest.raises(ValueError, match="Fit its scaling or ranking once"):
        aw.TabularExplainer(lambda rows: needs_two(rows) > rows[:, 0].mean(), X)
    assert aw.TabularExplainer(lambda rows: needs_two(rows) > X[:, 0].mean(), X).explain(ROW).rule


@pytest.mark.parametrize("corpus", [None, ["good", "a dull film", "a very good film", "no"] * 3])
def test_a_text_is_predicted_alone(corpus):
    def longer_than_most(texts):
        lengths = np.array(list(map(len, texts)))
        return (lengths > lengths.mean()) | np.array(["dull" in text for text in texts])

    anchor = aw.TextExplainer(longer_than_most, corpus, fill="drop").explain("a very good film")
    assert anchor.prediction is False
    assert codes(anchor) & {"batch_dependent_model", "unstable_model"} == {"batch_dependent_model"}


def test_an_image_is_predicted_alone():
    def brighter_than_most(images):
        return images.sum(axis=(1, 2)) > images.sum(axis=(1, 2)).mean()

    explainer = aw.ImageExplainer(brighter_than_most, segments=np.arange(4).reshape(2, 2), fill=0)
    anchor = explainer.explain(np.ones((2, 2)))
    assert (anchor.prediction, "batch_dependent_model" in codes(anchor)) == (False, True)
