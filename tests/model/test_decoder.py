import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import anchors_widget as aw

X = np.random.default_rng(0).random((600, 2))
ROW = np.array([0.9, 0.2])
THIRDS = np.array(["low", "mid", "high"])[(X[:, 0] * 3).astype(int)]
HALVES = np.where(X[:, 0] > 0.5, "yes", "no")


def explain(model, **options):
    return aw.TabularExplainer(model, X, **options).explain(ROW)


def first(rows):
    return rows[:, 0]


def three_probabilities(rows):
    return np.eye(3)[(rows[:, 0] * 3).astype(int)] * 0.7 + 0.1


def two_probabilities(rows):
    return np.c_[1 - rows[:, 0], rows[:, 0]]


def three_flags(rows):
    return np.c_[rows > 0.5, rows[:, 0] > 0.2].astype(int)


def logits(rows):
    return np.log(three_probabilities(rows)) * 3


def named(function, columns):
    return lambda rows: pd.DataFrame(function(rows), columns=columns)


MIDDLE = "probability > 0.7 and ≤ 0.97"
ABC = {"class_names": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("model", "options", "prediction", "cut"),
    [
        (lambda rows: first(rows) > 0.5, {}, True, 0.5),
        (lambda rows: first(rows).round(), {}, 1.0, 0.5),
        (lambda rows: first(rows).round(), {"class_names": ["no", "yes"]}, "yes", 0.5),
        (lambda rows: np.sign(first(rows) - 0.5), {"class_names": {1: "up"}}, "up", 0.5),
        (first, {}, 1, 0.5),
        (lambda rows: first(rows) > 0.5, {"class_names": {False: "x", True: "x"}}, "x (True)", 0.5),
        (first, {"cutoffs": 0.8, "class_names": ["no", "yes"]}, "yes", 0.8),
        (first, {"cutoffs": [0.3, 0.7]}, "probability > 0.7", 0.7),
        (first, {"cutoffs": [0.7, 0.97], "class_names": {0: "no", 1: "yes"}}, MIDDLE, 0.7),
        (first, {"target": "churn"}, "churn", 0.5),
        (lambda rows: first(rows) * 4e5, {"cutoffs": 2e5, "target": "p"}, "p > 200,000", 0.5),
        (lambda rows: first(rows) * 10, {"cutoffs": [2, 7], **ABC}, "c", 0.7),
        (lambda rows: first(rows) * 10, {"cutoffs": [6, 11]}, "prediction > 6 and ≤ 11", 0.6),
        (two_probabilities, {}, 1, 0.5),
        (two_probabilities, {"cutoffs": 0.8}, 1, 0.8),
        (three_probabilities, ABC, "c", 2 / 3),
        (three_probabilities, {"target": "a", **ABC}, "not a", 1 / 3),
        (named(three_probabilities, list("pqr")), {}, "r", 2 / 3),
        (named(three_flags, list("pqr")), {"target": "r"}, "r = 1", 0.2),
        (three_flags, {"target": 0}, "output 0 = 1", 0.5),
        (three_flags, {"target": "c", **ABC}, "c = 1", 0.2),
        (logits, {"output": "probability"}, 2, 2 / 3),
    ],
)
def test_functions(model, options, prediction, cut):
    anchor = explain(model, **options)
    assert anchor.prediction == prediction
    assert anchor.rule.features == ("x0",)
    assert anchor.rule[0].low == pytest.approx(cut, abs=0.06)


def test_a_score_is_cut_at_its_median():
    anchor = explain(lambda rows: first(rows) * 1000)
    assert "median" in anchor.settings.reading
    assert anchor.evidence.base_rate.share == pytest.approx(0.5, abs=0.02)


def test_string_classes_keep_their_names():
    model = DecisionTreeClassifier().fit(X, THIRDS)
    assert explain(model).prediction == explain(model.predict_proba).prediction == "high"
    assert explain(model, target="low").prediction == "not low"
    assert explain(model, target="high", cutoffs=0.4).prediction == "high"


def test_a_classifier_can_have_another_decision_point():
    model = LogisticRegression().fit(X, HALVES)
    anchor = explain(model, cutoffs=0.9)
    assert (anchor.prediction, anchor.settings.reading) == ("yes", "a probability, cut at 0.9")
    assert anchor.evidence.base_rate.hits == (model.predict_proba(X)[:, 1] > 0.9).sum()


def test_a_margin_is_cut_at_zero():
    anchor = explain(LinearSVC().fit(X, HALVES), output="score")
    assert anchor.prediction == "prediction > 0"


def test_a_regressor_is_a_score_whatever_its_values():
    assert "score" in explain(LinearRegression().fit(X, X[:, 0])).settings.reading
    assert "score" in explain(DecisionTreeRegressor().fit(X, X[:, 0] > 0.5)).settings.reading


def test_one_output_of_a_regressor():
    model = LinearRegression().fit(X, X * 10)
    anchor = explain(model, target="b", class_names=["a", "b"], cutoffs=5)
    assert (anchor.prediction, anchor.rule.features) == ("b ≤ 5", ("x1",))


def test_an_outlier_detector_gives_labels():
    assert explain(IsolationForest(n_estimators=3, random_state=0).fit(X)).prediction in (-1, 1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (three_flags, {}, "multi-label.*target="),
        (three_flags, {"output": "probability"}, "multi-label"),
        (DecisionTreeClassifier().fit(X, three_flags(X)), {}, "multi-label"),
        (logits, {}, "logits"),
        (three_probabilities, {"cutoffs": 0.3}, "a cut needs one column"),
        (three_probabilities, {"target": 5}, "from 0 to 2"),
        (three_probabilities, {"class_names": ["a", "b"]}, "must have 3 names"),
        (lambda rows: (first(rows) * 500).astype(int), {}, "classes or amounts"),
        (lambda rows: first(rows) * 5, {"output": "probability"}, "returned values from"),
        (lambda rows: first(rows) > 0.5, {"cutoffs": 0.3}, "returned the labels"),
        (lambda rows: first(rows) > 0.5, {"target": "cat"}, "one of the classes"),
        (lambda rows: np.where(first(rows) > 0.9, np.nan, 1), {}, "NaN or None"),
        (lambda rows: [None] * len(rows), {}, "NaN or None"),
        (lambda rows: [{"label": 1}] * len(rows), {}, "labels or numbers"),
        (first, {"output": "label"}, "output='label'.*fractions"),
        (LinearSVC().fit(X, X[:, 0] > 0.5), {"cutoffs": 0.3}, "needs predict_proba"),
        (LogisticRegression().fit(X, X[:, 0].round()).predict, {"cutoffs": 0.3}, "the labels"),
    ],
)
def test_output_is_never_silently_misread(model, options, message):
    with pytest.raises(ValueError, match=message):
        explain(model, **options)


def test_a_guess_that_later_answers_refute_is_an_error():
    explainer = aw.TabularExplainer(first, X)
    with pytest.raises(ValueError, match="read as a probability"):
        explainer.explain([7, 0.5])
