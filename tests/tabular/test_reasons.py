"""Effects against exact Shapley values, for every way that a model can answer. Synthetic data."""

import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.columns import numbers, row_of

RNG = np.random.default_rng(0)
DATA = RNG.normal(size=(3000, 6)) + RNG.exponential(size=(3000, 1))
WEIGHTS = np.array([2, -1.5, 1, 0.5, -0.3, 0])
ROW = np.array([3, -1, -0.5, 2.5, -1, 4])


def effects(reasons):
    return [reasons.effects[f"x{index}"] for index in range(len(reasons.effects))]


@pytest.mark.parametrize(
    ("model", "options", "sign", "unit"),
    [
        (lambda x: x @ WEIGHTS, {"cutoffs": 2}, 1, "output"),
        (lambda x: x @ WEIGHTS, {"cutoffs": 9}, -1, "output"),
        (lambda x: x @ WEIGHTS, {"cutoffs": [5, 40]}, 1, "output"),
        (lambda x: expit(x @ WEIGHTS / 4), {}, 0.25, "log odds"),
        (lambda x: softmax(np.outer(x @ WEIGHTS / 4, [1, 0]), axis=1), {}, 0.25, "log odds"),
    ],
)
def test_a_linear_model_gets_its_exact_values_in_two_calls(model, options, sign, unit):
    spy = Spy(model)
    explainer = aw.TabularExplainer(spy, DATA, **options)
    before = len(spy.batches)
    reasons = explainer.reasons(ROW)
    assert len(spy.batches) == before + 2
    cut, scores = np.min(options.get("cutoffs", 0)), DATA @ WEIGHTS
    compared = DATA[(scores > cut) != (cut < ROW @ WEIGHTS)]
    exact = sign * WEIGHTS * (ROW - compared.mean(axis=0))
    assert effects(reasons) == pytest.approx(exact, abs=1e-6)
    assert (reasons.unit, reasons.prediction) == (unit, explainer.explain(ROW).prediction)
    pushing = [f"x{i}" for i in np.argsort(-exact) if exact[i] > 0]
    assert [reason.feature for reason in reasons] == pushing[:4]
    assert all(reason.effect < 0 for reason in reasons.against)
    assert reasons[0].value == ROW[int(pushing[0][1:])]


@pytest.mark.parametrize("kind", ["logistic", "margin", "own threshold", "first class"])
def test_a_classifier_is_asked_for_its_scores_and_its_cut(kind):
    y = np.where(DATA @ WEIGHTS + RNG.logistic(size=3000) > 2, "yes", "no")
    inner = (LinearSVC() if kind == "margin" else LogisticRegression()).fit(DATA, y)
    model = FixedThresholdClassifier(inner, threshold=0.2) if kind == "own threshold" else inner
    row, sign = (-ROW, -1) if kind == "first class" else (ROW, 1)
    reasons = aw.TabularExplainer(model, DATA).reasons(row)
    compared = DATA[model.predict(DATA) != model.predict([row])]
    assert effects(reasons) == pytest.approx(
        sign * inner.coef_[0] * (row - compared.mean(axis=0)), abs=1e-4
    )
    score = reasons.model_score
    assert score.cutoffs == ({"margin": 0, "own threshold": 0.2}.get(kind, 0.5),)
    assert score.name.endswith("of yes")
    expected = inner.decision_function([row])[0]
    assert score.value == pytest.approx(expected if kind == "margin" else expit(expected))
    assert not score.is_close


def test_scores_that_do_not_bear_out_the_labels_are_not_used():
    class Overruled(LogisticRegression):
        def predict(self, rows):
            return (rows[:, 5] > 1).astype(int)

    reasons = aw.TabularExplainer(Overruled().fit(DATA, (DATA[:, 0] > 1) * 1), DATA).reasons(ROW)
    assert ([each.feature for each in reasons], reasons.model_score) == (["x5"], None)


def test_labels_alone_get_the_shapley_values_of_agreement():
    data = RNG.integers(0, 3, (900, 4))

    def model(x):
        return np.where((x[:, 0] == 2) & (x[:, 1] > 0) | (x[:, 2] == 0), "in", "out")

    row, exact = np.array([2, 1, 1, 1]), np.zeros(4)
    for order in permutations(range(4)):
        mixed = data[model(data) == "out"]
        for column in order:
            before = np.mean(model(mixed) == "in")
            mixed[:, column] = row[column]
            exact[column] += (np.mean(model(mixed) == "in") - before) / 24
    reasons = aw.TabularExplainer(model, data).reasons(row)
    assert effects(reasons) == pytest.approx(exact, abs=0.02)
    assert ([each.feature for each in reasons], reasons.against) == (["x0", "x1"], ())
    assert reasons.baseline == 0


@pytest.mark.parametrize("target", [None, 0, 2])
def test_several_classes(target):
    explainer = aw.TabularExplainer(lambda x: softmax(x[:, :3], axis=1), DATA, target=target)
    reasons = explainer.reasons([4, 1, -1, 0, 0, 0])
    assert reasons[0].feature == "x0" or (target, reasons[0].feature) == (2, "x2")
    assert reasons.effects["x4"] == 0
    assert reasons.model_score.value == pytest.approx(softmax([4, 1, -1])[target or 0])


def test_a_group_is_one_feature_and_the_model_sees_only_valid_rows(table, contain):
    spy = Spy(lambda rows: numbers(rows, "x") + 2 * numbers(rows, "colour_red"))
    data = contain(pd.get_dummies(table, dtype=int))
    explainer = aw.TabularExplainer(
        spy,
        data,
        cutoffs=2.5,
        groups=[["colour_blue", "colour_green", "colour_red"]],
        valid=lambda rows: (numbers(rows, "x") > 0.3) | (numbers(rows, "age") < 50),
    )
    spy.batches.clear()
    reasons = explainer.reasons(row_of(data, 0))
    assert set(reasons.effects) == {"x", "age", "colour"}
    assert (reasons[0].feature, reasons[0].value) == ("colour", "red")
    for batch in spy.batches:
        assert ((numbers(batch, "x") > 0.3) | (numbers(batch, "age") < 50)).all()
        assert list(batch.dtypes) == list(data.dtypes)


@pytest.mark.parametrize("labels", [False, True])
def test_a_wide_table_is_screened(labels):
    data = np.random.default_rng(1).normal(size=(1000, 200))
    weights = np.zeros(200)
    weights[[150, 7, 90, 33]] = 4, 3, 2, -2
    spy = Spy(lambda x: x @ weights > 4 if labels else x @ weights)
    explainer = aw.TabularExplainer(spy, data)
    before = len(spy.batches)
    reasons = explainer.reasons(np.full(200, 1.5))
    assert sum(map(len, spy.batches[before:])) <= 3000
    assert [each.feature for each in reasons] == ["x150", "x7", "x90"]
    assert [each.feature for each in reasons.against] == ["x33"]


def test_reasons_repeat_and_are_stored_and_told(loan_explainer, loan_pipeline, loans, denied_row):
    reasons = loan_explainer.reasons(denied_row, n=2)
    assert reasons == aw.TabularExplainer(loan_pipeline, loans).reasons(denied_row, n=2)
    assert aw.Reasons.from_json(reasons.to_json()) == pickle.loads(pickle.dumps(reasons)) == reasons
    assert list(reasons.to_frame()["feature"]) == [each.feature for each in reasons]
    assert len(reasons) == 2
    prose = reasons.describe(names={reasons[0].feature: "First"})
    assert "1. First: " in prose
    assert all(
        prose.index(str(each.feature)) > prose.index("other way") for each in reasons.against
    )
    assert str(reasons[1].feature) in str(reasons)
    with pytest.raises(AttributeError):
        reasons.n = 3
    with pytest.raises(ValueError, match="n must be"):
        loan_explainer.reasons(denied_row, n=0)


def bumpy(x):
    return expit(np.tanh(x[:, :6] * x[:, 1:7]).sum(axis=1) + x[:, :4].sum(axis=1) - 3)


def noisy(x, lots=np.random.default_rng(0)):  # noqa: B008
    return (bumpy(x) + lots.normal(0, 0.02, len(x))).clip(0, 1)


class Classifier(LogisticRegression):
    """Its scores take calls of their own, since its labels come from `predict`."""

    sizes = ()

    def decision_function(self, rows):
        self.sizes += (len(rows),)
        return super().decision_function(rows)


@pytest.mark.parametrize("width", [8, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["scores", "labels", "noisy", "classifier"])
def test_no_step_exceeds_the_budget(kind, width):
    data = np.random.default_rng(0).normal(size=(600, width))
    if kind == "classifier":
        model = Classifier().fit(data, bumpy(data) > 0.5)
    else:
        model = Spy({"scores": bumpy, "labels": lambda x: bumpy(x) > 0.5, "noisy": noisy}[kind])

    def sent():
        return sum(model.sizes) if kind == "classifier" else model.rows

    explainer, found = aw.TabularExplainer(model, data, budget=500), []
    for row in data[:3]:
        for step in (explainer.reasons, explainer.counterfactuals):
            before = sent()
            found.append(step(row))
            assert sent() - before <= 500
    assert all(found[1::2]) or width > 8
    if kind == "scores":
        for reasons, score in zip(found[::2], logit(bumpy(data)), strict=False):
            assert reasons.baseline + sum(reasons.effects.values()) == pytest.approx(abs(score))


def test_a_refit_is_noticed():
    weights = WEIGHTS.copy()
    explainer = aw.TabularExplainer(lambda x: x @ weights, DATA, cutoffs=2)
    weights[5] = 9
    assert explainer.reasons(ROW)[0].feature == "x5"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1, 1e300])
def test_prose_says_whether_a_value_is_high_or_low(scale):
    data = pd.DataFrame({"debt": np.arange(100.0), "pay": np.arange(100.0) * 37 % 100}) * scale
    explainer = aw.TabularExplainer(lambda rows: (rows.debt - rows.pay) / scale, data)
    text = explainer.reasons({"debt": 90.0 * scale, "pay": 19.0 * scale}).describe()
    assert ", which is higher than in 90% of cases." in text
    assert ", which is lower than in 80% of cases." in text
