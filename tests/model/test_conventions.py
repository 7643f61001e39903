"""Estimators are read as their own conventions say, and each refusal's remedy works."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import anchors_widget as aw
from anchors_widget.model.outputs import rounded_median

X = pd.DataFrame(np.random.default_rng(0).random((400, 2)), columns=["a", "b"])
Y = np.where(X["a"] + np.random.default_rng(1).normal(0, 0.2, 400) > 0.8, "yes", "no")
ROW = pd.DataFrame({"a": [0.7], "b": [0.2]})


def explain(model, **options):
    return aw.TabularExplainer(model, X, **options).explain(ROW)


def codes(anchor):
    return {notice.code for notice in anchor.warnings}


def forest(y):
    return RandomForestClassifier(10, max_depth=5, random_state=0).fit(X, y)


@pytest.mark.parametrize("names", [["stays", "leaves"], {0: "stays", 1: "leaves"}])
def test_a_guessed_cut_gets_no_class_names(names):
    def logit(rows):
        return rows["a"] * 10 - 9

    anchor = explain(logit, class_names=names)
    assert anchor.prediction.startswith("prediction > -")
    assert "guessed_cut" in codes(anchor)
    assert explain(logit, class_names=["stays", "leaves"], cutoffs=0).prediction == "stays"


def test_a_default_cut_that_nothing_crosses():
    assert "uncrossed_cut" in codes(explain(lambda rows: rows["a"] / 10))
    anchor = explain(lambda rows: rows["a"] / 10, cutoffs=0.05)
    assert (anchor.prediction, anchor.warnings) == (1, ())


@pytest.mark.parametrize("options", [{"output": "score"}, {"cutoffs": 0.01}])
def test_an_outlier_detector_is_cut_on_its_scores(options):
    model = IsolationForest(n_estimators=5, random_state=0).fit(X)
    assert explain(model, **options).score == model.decision_function(ROW)[0]


def test_a_mixture_is_cut_on_its_probabilities():
    model = GaussianMixture(2, random_state=0).fit(X)
    assert explain(model, cutoffs=0.3).score == pytest.approx(model.predict_proba(ROW)[0, 1])


@pytest.mark.parametrize(
    "build",
    [
        lambda: FixedThresholdClassifier(forest(Y), threshold=0.2),
        lambda: FixedThresholdClassifier(forest(Y), threshold=0.9, pos_label="no").fit(X, Y),
        lambda: TunedThresholdClassifierCV(LogisticRegression(), cv=2).fit(X, Y),
        lambda: make_pipeline(TunedThresholdClassifierCV(LogisticRegression(), cv=2)).fit(X, Y),
        lambda: FixedThresholdClassifier(LinearSVC(), threshold=-0.5).fit(X, Y),
        lambda: FixedThresholdClassifier(LinearSVC(), threshold=0.5, pos_label="no").fit(X, Y),
    ],
)
@pytest.mark.parametrize("output", ["auto", "score"])
def test_a_model_is_cut_at_its_own_threshold(build, output):
    model = build()
    if output == "score" and hasattr(model, "predict_proba"):
        output = "probability"
    anchor = explain(model, output=output, class_names=["no", "yes"])
    assert anchor.prediction == model.predict(ROW)[0]
    assert anchor.evidence.base_rate.hits == (model.predict(X) == anchor.prediction).sum()


@pytest.mark.parametrize("other", [X["b"] > 0.5, X["b"] > 2, Y == "no"])
def test_one_label_of_a_multi_label_forest(other):
    model = forest(np.c_[Y == "yes", other])
    anchor = explain(model, target=0, cutoffs=0.3)
    assert anchor.score == model.predict_proba(ROW)[0][0, 1]
    assert anchor.prediction == ("output 0" if anchor.score > 0.3 else "not output 0")


def test_declared_labels_that_are_margins():
    class DecisionScores:
        classes_ = np.array([0, 1])

        def predict(self, rows):
            return rows["a"] * 10 - 8

    assert explain(DecisionScores()).prediction == "prediction ≤ 0"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("tied", [0.123456789123, -1 / 3])
def test_tied_scores_get_a_short_cut(dtype, tied):
    scores = np.repeat(np.array([-2, tied, tied + 0.001, 3], dtype=dtype), [30, 40, 10, 20])
    cut = rounded_median(scores)
    assert len(repr(cut)) <= 7
    assert (scores > dtype(cut)).sum() == 30


def flags(rows):
    return (rows > 0.5).astype(int).to_numpy()


def thirds(rows):
    return np.eye(3)[(rows["a"] * 3).astype(int)] * 0.7 + 0.1


def scaled(factor, dtype=float):
    return lambda rows: (rows["a"] * factor).astype(dtype)


SEVERAL = forest(np.c_[(X["a"] * 3).astype(int), X["b"] > 0.5])
LINEAR = LogisticRegression().fit(X, Y)
ON_MARGIN = FixedThresholdClassifier(LINEAR, threshold=-1, response_method="decision_function")


@pytest.mark.parametrize(
    ("model", "options", "remedy", "followed"),
    [
        (flags, {}, "Pass target=", {"target": 0}),
        (lambda rows: rows, {}, "their argmax", {"model": lambda rows: rows.to_numpy().argmax(1)}),
        (lambda rows: np.log(thirds(rows)), {}, "output='probability'", {"output": "probability"}),
        (thirds, {"cutoffs": 0.3}, "Pass target=", {"target": 2}),
        (thirds, {"target": 5}, "from 0 to 2", {"target": 2}),
        (thirds, {"class_names": ["a", "b"]}, "one for each", {"class_names": list("abc")}),
        (scaled(500, int), {}, "output='score'", {"output": "score"}),
        (scaled(2, int), {"cutoffs": 0.3}, "add output='score'", {"output": "score"}),
        (scaled(3, int), {"class_names": ["a", "b"]}, "Pass a dict", {"class_names": {2: "b"}}),
        (scaled(3, int), {"target": "n"}, "add output='score'", {"output": "score"}),
        (scaled(5), {"output": "probability"}, "'score'", {"output": "score"}),
        (scaled(1), {"output": "label"}, "output='score'", {"output": "score"}),
        (scaled(1), {"target": 1}, "leave target out", {"target": None}),
        (LINEAR, {"cutoffs": -1}, "add output='score'", {"output": "score"}),
        (LINEAR.predict, {"cutoffs": 0.3}, "the estimator itself", {"model": LINEAR}),
        (LinearSVC().fit(X, Y), {"cutoffs": 0.3}, "output='score'", {"output": "score"}),
        (KMeans(2, random_state=0).fit(X), {"cutoffs": 0.5}, "Leave out", {"cutoffs": None}),
        (
            SEVERAL,
            {"target": 0, "cutoffs": 0.3},
            "function that picks one",
            {"model": lambda rows: SEVERAL.predict_proba(rows)[0]},
        ),
        (lambda rows: {"y": rows["a"]}, {}, "Pass a function", {"model": scaled(1)}),
        (lambda rows: [{"y": 1}] * len(rows), {}, "in a function", {"model": scaled(1)}),
    ],
)
def test_following_a_refusal(model, options, remedy, followed):
    with pytest.raises(ValueError, match=remedy):
        explain(model, **options)
    assert explain(**{"model": model, **options, **followed}).status == "found"


def test_a_threshold_on_another_method_than_the_one_asked_for():
    anchor = explain(ON_MARGIN, output="probability")
    assert (anchor.prediction, codes(anchor)) == (ON_MARGIN.predict(ROW)[0], {"scores_disagree"})
    assert anchor.evidence.base_rate.hits == (ON_MARGIN.predict(X) == anchor.prediction).sum()
    assert explain(ON_MARGIN, cutoffs=0.3).score == pytest.approx(LINEAR.predict_proba(ROW)[0, 1])
