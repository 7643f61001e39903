import traceback

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import anchors_widget as aw

X = pd.DataFrame(np.random.default_rng(0).random((500, 2)), columns=["a", "b"])
ROW = {"a": 0.9, "b": 0.2}


class Tensor:
    """As a torch tensor with gradients: it refuses to be an array until it is detached."""

    dtype = "float32"

    def __init__(self, values, attached=True):
        self._values, self._attached = values, attached

    def __array__(self, *args, **kwargs):
        raise RuntimeError("call detach first")

    def detach(self):
        return Tensor(self._values, attached=False)

    def cpu(self):
        return self

    def numpy(self):
        assert not self._attached
        return self._values


def explain(model, **options):
    return aw.TabularExplainer(model, X, **options).explain(ROW)


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        iter,
        pd.Series.to_frame,
        pd.Series.sort_values,
        lambda answer: answer.astype("Float64"),
        lambda answer: answer.astype(object),
        lambda answer: pl.Series(answer.to_numpy()),
        lambda answer: [[value] for value in answer],
        lambda answer: sparse.csr_matrix(answer.to_frame().to_numpy()),
        lambda answer: Tensor(answer.to_numpy()),
    ],
)
def test_any_container_of_answers(wrap):
    anchor, expected = explain(lambda rows: wrap(rows["a"])), explain(lambda rows: rows["a"])
    assert (anchor.rule, anchor.evidence) == (expected.rule, expected.evidence)


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_labels_in_a_series(dtype):
    anchor = explain(lambda rows: (rows["a"] > 0.5).map({True: "hi", False: "lo"}).astype(dtype))
    assert (anchor.prediction, anchor.rule.features) == ("hi", ("a",))


def test_a_small_network():
    network = MLPClassifier((8,), solver="lbfgs", random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(X, X["a"] > 0.5)
    for asked in (model, model.predict_proba):
        anchor = explain(asked)
        assert (anchor.prediction, anchor.rule.features, anchor.warnings) == (True, ("a",), ())


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LogisticRegression().predict_proba,
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(StandardScaler().fit(X), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1]}),
    ],
)
def test_an_unfitted_model(model):
    with pytest.raises(NotFittedError, match="not fitted"):
        explain(model)


@pytest.mark.parametrize("model", [LogisticRegression, "model.pkl", None, X])
def test_what_is_no_model(model):
    with pytest.raises(TypeError, match="model must be a fitted object"):
        explain(model)


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: rows["a"][1:],
        lambda rows: 1,
        lambda rows: None,
        lambda rows: np.zeros((len(rows), 2, 2)),
        lambda rows: [[0] * (1 + n % 2) for n in range(len(rows))],
    ],
)
def test_answers_of_the_wrong_shape(model):
    with pytest.raises(ValueError, match="one answer for each of the"):
        explain(model)


def test_an_error_keeps_its_traceback_and_says_what_was_passed():
    def needs_height(rows):
        return rows["height"]

    with pytest.raises(KeyError, match="height") as caught:
        explain(needs_height)
    assert "needs_height" in "".join(traceback.format_tb(caught.tb))
    assert "DataFrame of shape" in caught.value.__notes__[0]
    assert "'a': float64" in caught.value.__notes__[0]
