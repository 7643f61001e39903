"""Our reading of a model gives the model's own predictions, or says why it cannot."""

from types import SimpleNamespace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import anchors_widget as aw
from anchors_widget.model.estimators import training_sizes

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((300, 2)), columns=["a", "b"])
Y = (X["a"] + RNG.normal(0, 0.15, 300) > 0.6).astype(int)
THIRDS = (X["a"] * 3).astype(int) + 1
REGIONS = pd.Index(RNG.choice(["north", "south"], 300), name="region")
ROW = pd.DataFrame({"a": [0.9], "b": [0.2]})
CATBOOST = {"iterations": 10, "thread_count": 1, "allow_writing_files": False, "verbose": 0}


def explain(model, data=X, row=ROW, **options):
    return aw.TabularExplainer(model, data, **options).explain(row, max_samples=2000)


def warned(anchor):
    return {notice.code: notice.message for notice in anchor.warnings}


def assert_agrees(model, own, data=X, **options):
    """The prediction for a row of each class, and the count of each class, are the model's own."""
    explainer, own = aw.TabularExplainer(model, data, **options), np.ravel(own)
    for label, position in zip(*np.unique(own, return_index=True), strict=True):
        anchor = explainer.explain(data[position : position + 1], max_samples=1000)
        assert (anchor.prediction, anchor.evidence.base_rate.hits) == (label, np.sum(own == label))
    return anchor


def with_bonus(rows):
    return rows["a"] * 100 + 30 * (rows.index == "north")


@pytest.mark.parametrize(
    ("model", "index"),
    [
        (with_bonus, REGIONS),
        (lambda rows: with_bonus(rows) + RNG.normal(0, 0.1, len(rows)), REGIONS),
        (lambda rows: rows["a"] + rows.index.month, pd.date_range("2024", periods=300)),
        (lambda rows: rows["a"] + X["b"].to_numpy()[rows.index % 300], X.index),
        (
            lambda rows: with_bonus(rows.droplevel(1)),
            pd.MultiIndex.from_arrays([REGIONS, X.index]),
        ),
    ],
    ids=["region", "noisy", "dates", "looked up by row number", "two levels"],
)
def test_a_model_that_reads_the_index_is_refused(model, index):
    with pytest.raises(ValueError, match="the index is not passed"):
        aw.TabularExplainer(model, X.set_axis(index))


def test_the_remedy_for_the_index_gives_the_real_score():
    data = X.set_axis(REGIONS).reset_index()
    row = data[data["region"] == "north"].head(1)
    anchor = explain(lambda rows: with_bonus(rows.set_index("region")), data, row)
    assert anchor.score == pytest.approx(row["a"].item() * 100 + 30)


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: rows["a"].sort_values(),
        lambda rows: rows.sort_index()["a"].to_numpy(),
        lambda rows: rows.loc[range(len(rows)), "a"],
        lambda rows: rows.assign(c=pd.Series(rows["a"].to_numpy()))["c"],
    ],
)
@pytest.mark.parametrize("index", [REGIONS, pd.Index(RNG.permutation(300))])
def test_a_model_that_only_aligns_by_the_index_is_accepted(model, index):
    assert explain(model, X.set_axis(index)).score == 0.9


def test_a_model_that_is_silently_misaligned_by_the_index_has_a_remedy_too():
    def model(rows):
        return rows.assign(c=pd.Series(rows["a"].to_numpy()))["c"].fillna(0)

    with pytest.raises(ValueError, match=r"reset_index\(drop=True\)"):
        explain(model, X.set_axis(REGIONS))
    assert explain(model, X.set_axis(REGIONS).reset_index(drop=True)).score == 0.9


@pytest.mark.parametrize("classes", [3, 4])
def test_one_against_one_scores_give_the_models_own_class(classes):
    model = SVC(decision_function_shape="ovo").fit(X, (X["a"] * classes).astype(int))
    assert "scores_disagree" in warned(assert_agrees(model.decision_function, model.predict(X)))
    assert explain(model.decision_function, target=0).prediction == "not 0"
    with pytest.raises(ValueError, match="may not stand for classes"):
        explain(model.decision_function, target=0, cutoffs=0.5)


def test_the_scores_of_a_multi_label_model_need_a_target():
    model = OneVsRestClassifier(LogisticRegression()).fit(X, np.c_[X > 0.5, Y])
    with pytest.raises(ValueError, match=r"multi-label.*target="):
        explain(model.decision_function)
    anchor = explain(model.decision_function, target=1)
    assert anchor.score == pytest.approx(model.decision_function(ROW)[0, 1])
    assert anchor.prediction == "output 1 ≤ 0"


def test_a_class_is_known_by_its_label_and_not_by_its_position():
    model, names = LogisticRegression(C=100).fit(X, THIRDS), {1: "low", 2: "mid", 3: "high"}
    explainer = aw.TabularExplainer(model.predict_proba, X, class_names=names)
    assert explainer.counterfactuals(X.nsmallest(1, "a"), to=2).wanted == "mid"
    two = LogisticRegression().fit(X, Y + 1)
    explainer = aw.TabularExplainer(two, X, class_names=names, cutoffs=0.4)
    assert explainer.counterfactuals(ROW, to=1).wanted == "low"


class Pipeline:
    """As in transformers: a list of labels and scores for each text, the highest score first."""

    __module__ = "transformers.pipelines"

    def __call__(self, texts, top_k, batch_size):
        labels = self.model.config.id2label.values()
        scores = ([0.5, 0.4, 0.1] if "lifts" in text else [0.1, 0.5, 0.4] for text in texts)
        ranked = (sorted(zip(each, labels, strict=True), reverse=True) for each in scores)
        return [[{"label": label, "score": score} for score, label in row] for row in ranked]


class TextClassificationPipeline(Pipeline):
    __module__ = "transformers.pipelines"
    tokenizer = SimpleNamespace(pad_token="[PAD]")
    model = SimpleNamespace(
        config=SimpleNamespace(id2label={0: "crane", 1: "heron", 2: "crane"}, pad_token_id=0)
    )


@pytest.mark.parametrize("output", ["auto", "label", "probability"])
def test_two_classes_of_a_pipeline_share_a_label(output):
    explainer = aw.TextExplainer(TextClassificationPipeline(), output=output)
    anchor = explainer.explain("it lifts steel")
    assert (anchor.prediction, anchor.rule.features) == ("crane", ("lifts",))
    assert explainer.explain("it eats fish").prediction == "heron"


class KerasModel:
    """With `from_logits`, the last layer has no activation, so `predict` gives one logit a row."""

    def predict(self, rows):
        return rows[["a"]].to_numpy("float32") * 10 - 8


def log_loss(scores, data):
    return expit(scores) - data.get_label(), expit(scores) * expit(-scores)


def lightgbm_booster(objective, y):
    return lightgbm.train({"objective": objective, "verbose": -1}, lightgbm.Dataset(X, y), 20)


@pytest.mark.parametrize("build", [KerasModel, lambda: lightgbm_booster(log_loss, Y)])
def test_the_cut_of_one_logit_is_called_a_guess(build):
    message = warned(explain(model := build()))["guessed_cut"]
    assert "is a guess" in message
    assert "cutoffs=, which is 0 for a logit" in message
    anchor = explain(model, cutoffs=0)
    assert (anchor.prediction, "guessed_cut" in warned(anchor)) == ("prediction > 0", False)


@pytest.mark.parametrize("objective", ["regression", "poisson"])
def test_a_lightgbm_booster_of_amounts_is_no_probability(objective):
    booster = lightgbm_booster(objective, X["a"] * 0.8)
    for model in (booster, booster.predict):
        anchor = explain(model)
        assert anchor.score == pytest.approx(booster.predict(ROW)[0])
        assert anchor.settings.reading.startswith("a score")
        assert "guessed_cut" not in warned(anchor)


def test_raw_scores_are_never_shown_as_a_probability():
    model = xgboost.XGBClassifier(objective="binary:logitraw", n_estimators=10, n_jobs=1).fit(X, Y)
    assert model.predict_proba(ROW)[0, 1] > 1
    for given in (model, model.predict_proba):
        assert_agrees(given, model.predict(X))
        assert aw.TabularExplainer(given, X).reasons(ROW).model_score is None


@pytest.mark.parametrize("loss", ["Poisson", "Tweedie:variance_power=1.5", "RMSE"])
@pytest.mark.parametrize("kind", [catboost.CatBoost, catboost.CatBoostRegressor])
def test_a_reloaded_catboost_model_keeps_its_scale(loss, kind, tmp_path):
    model = catboost.CatBoostRegressor(loss_function=loss, **CATBOOST).fit(X, THIRDS * 3)
    model.save_model(path := str(tmp_path / "model.cbm"))
    assert explain(kind().load_model(path)).score == pytest.approx(model.predict(ROW)[0])


def test_a_booster_that_stopped_early_agrees_with_its_classifier():
    model = xgboost.XGBClassifier(early_stopping_rounds=20, n_jobs=1)
    model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_agrees(model.get_booster(), model.predict(X))
    assert explain(model.get_booster()).score == pytest.approx(model.predict_proba(ROW)[0, 1])


def test_a_booster_says_that_its_marker_for_missing_values_is_unknown():
    model = xgboost.XGBClassifier(missing=-9, n_estimators=3, n_jobs=1).fit(X, Y)
    assert (
        "only NaN was taken as missing" in warned(explain(model.get_booster()))["booster_settings"]
    )
    assert "booster_settings" not in warned(explain(model))


def test_catboost_with_a_threshold_of_its_own(tmp_path):
    model = catboost.CatBoostClassifier(**CATBOOST).fit(X, Y)
    model.set_probability_threshold(0.8)
    own = model.predict(X)
    assert (own != (model.predict_proba(X)[:, 1] > 0.5)).any()
    model.save_model(path := str(tmp_path / "model.cbm"))
    for given in (model, model.predict_proba, catboost.CatBoost().load_model(path)):
        assert_agrees(given, own)
        assert_agrees(given, own, output="probability")


def test_a_threshold_that_was_tuned_for_the_first_class():
    scorer = make_scorer(fbeta_score, beta=3, pos_label=0)
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer, cv=2).fit(X, Y)
    assert_agrees(model, model.predict(X), output="probability")


def statsmodels_result(kind, predict, endog=None):
    """Without a formula, `predict` turns its input into an array, so names play no part."""
    model = type(kind, (), {"__module__": "statsmodels.discrete"})()
    model.data = SimpleNamespace(orig_exog=X, orig_endog=endog)
    members = {"__module__": "statsmodels.base", "model": model}
    return type("Results", (), members | {"predict": lambda _, rows: predict(np.asarray(rows))})()


def test_statsmodels_with_its_columns_in_another_order():
    result = statsmodels_result("Logit", lambda rows: expit(rows @ [5, -5]))
    with pytest.raises(ValueError, match=r"in the same order, \['a', 'b'\]"):
        explain(result, X[["b", "a"]])
    assert explain(result).settings.reading == "a probability, cut at 0.5"


def test_the_other_outputs_of_statsmodels():
    linear = statsmodels_result("OLS", lambda rows: rows[:, 0] * 0.6)
    assert explain(linear).settings.reading.startswith("a score")

    def levels(rows):
        return pd.DataFrame(softmax(np.outer(rows[:, 0], [0, 9, 18]) - [0, 3, 9], axis=1))

    assert_agrees(statsmodels_result("MNLogit", levels, THIRDS), THIRDS)


def test_a_regressor_whose_outputs_sum_to_one_needs_a_target():
    model = LinearRegression().fit(X, np.c_[X["a"], 1 - X["a"]])
    with pytest.raises(ValueError, match="Pass target="):
        explain(model)
    anchor = explain(model, target=1, cutoffs=0.3)
    assert (anchor.prediction, anchor.score) == ("output 1 ≤ 0.3", pytest.approx(0.1))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: GridSearchCV(inner, {"max_depth": [2]}, cv=2),
        lambda inner: CalibratedClassifierCV(inner, cv=2),
        lambda inner: BaggingClassifier(inner, 2),
        lambda inner: AdaBoostClassifier(inner, n_estimators=2),
        lambda inner: VotingClassifier([("only", inner)]),
        lambda inner: StackingClassifier([("only", inner)], cv=2),
        OneVsRestClassifier,
        FixedThresholdClassifier,
    ],
)
def test_boosting_inside_a_wrapper_with_true_labels(wrap):
    for inner in (
        GradientBoostingClassifier(n_estimators=3, learning_rate=1, random_state=0),
        HistGradientBoostingClassifier(max_iter=3, learning_rate=1),
    ):
        model = wrap(inner).fit(X, Y)
        assert explain(model, y=Y).evidence.accuracy.overall.hits == (model.predict(X) == Y).sum()


def test_training_sizes_survive_any_attribute():
    class Hostile:
        n_samples_fit_ = 7

        def predict(self, rows):
            return rows

        def __getattr__(self, name):
            raise RuntimeError(name)

    assert training_sizes(Hostile()) == {7}


def test_our_own_checks_send_ordinary_rows():
    data = X.assign(name=pd.Series(RNG.choice(["Mr Lee", "Dr Roe"], 300)).mask(X.index % 33 == 0))
    failures = []

    def titles(rows):
        failures.extend([rows] * bool(rows["name"].isna().all()))
        return rows["name"].str.split().str[0].fillna("none").to_frame()

    encode = make_pipeline(FunctionTransformer(titles), OneHotEncoder())
    model = make_pipeline(make_column_transformer((encode, ["name"])), DecisionTreeClassifier())
    model.fit(data, data["name"].str.startswith("Dr").eq(True) + 2 * data["name"].isna())
    anchor = explain(model, data, data[1:2])
    assert anchor.prediction == model.predict(data[1:2])[0]
    assert (anchor.rule.features, failures) == (("name",), [])


@pytest.mark.parametrize("names", [["cheap", "dear"], {0: "cheap", 1: "dear"}])
def test_class_names_name_the_bands_of_a_named_target(names):
    model = LinearRegression().fit(X, X["a"] * 1000)
    anchor = explain(model, target="price", cutoffs=500, class_names=names)
    assert (anchor.prediction, anchor.score) == ("dear", pytest.approx(900))
    assert anchor.settings.reading == "a score, cut at 500, for price"


@pytest.mark.filterwarnings("error")
def test_units_can_name_the_target():
    model = LinearRegression().fit(X, X["a"] * 1000)
    anchor = explain(model, target="price", cutoffs=500, units={"price": "${}"})
    assert "price: $900 (cut-off $500)" in " ".join(str(anchor).split())


def test_class_names_name_the_bands_of_one_output_among_several():
    model = LinearRegression().fit(X, X * 10)
    anchor = explain(model, target=0, cutoffs=[3, 6], class_names=["low", "mid", "high"])
    assert anchor.prediction == "high"


class Reweighted(ClassifierMixin, BaseEstimator):
    """It decides by costs of its own, so its likeliest class is not always its prediction."""

    def fit(self, rows, y):
        self.inner_ = GaussianNB().fit(rows, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, rows):
        return pd.DataFrame(self.inner_.predict_proba(rows))

    def predict(self, rows):
        costs = 5.0 ** np.arange(len(self.classes_))
        return self.classes_[(self.inner_.predict_proba(rows) * costs).argmax(axis=1)]


CLASSIFIERS = [
    LogisticRegression,
    RidgeClassifier,
    Reweighted,
    lambda: SVC(decision_function_shape="ovo"),
    lambda: OneVsOneClassifier(LogisticRegression()),
    lambda: RandomForestClassifier(4, max_depth=3, random_state=0),
]
LABELS = [[3, 1, 2, 0], [-1, 1, 5, 9], ["z", "a", "m", "b"], [2.0, 4.0, 1.0, 3.0]]


@pytest.mark.parametrize("seed", range(18))
def test_the_prediction_is_the_models_own(seed):
    """For random tables, dtypes, containers, labels, classifiers and ways to pass them."""
    rng = np.random.default_rng(seed)
    size, width, n_classes = rng.integers(40, 120), rng.integers(2, 5), rng.integers(2, 5)
    frame = pd.DataFrame(rng.normal(0, 5, (size, width)).round(), rng.permutation(size) * 2)
    frame = frame.add_prefix("x").apply(lambda x: x.astype(rng.choice(["f4", "f8", "i2", "Int64"])))
    score = frame.to_numpy(float) @ rng.normal(size=width) + rng.normal(size=size)
    y = np.array(LABELS[rng.integers(4)])[pd.qcut(score, n_classes, labels=False)]
    data = [frame, frame.to_numpy(float), pl.from_pandas(frame)][rng.integers(3)]
    model = CLASSIFIERS[seed % len(CLASSIFIERS)]().fit(data, y)
    methods = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
    # Two classes have one score, whose sides are called by the cut unless they are given names.
    names = {label: label for label in model.classes_}
    for way in (model, getattr(model, rng.choice(methods))):
        assert_agrees(way, model.predict(data), data, class_names=names)
