"""The boosting libraries, each with its own categorical support."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostError, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.exceptions import NotFittedError
from xgboost import XGBClassifier, XGBRegressor

import anchors_widget as aw
from tests.tabular.invariants import explain_and_check

XGBOOST = {"n_estimators": 30, "enable_categorical": True, "n_jobs": 1}
LIGHTGBM = {"n_estimators": 40, "verbose": -1, "n_jobs": 1}
CATBOOST = {
    "iterations": 40,
    "learning_rate": 0.3,
    "cat_features": ["colour"],
    "verbose": 0,
    "thread_count": 1,
    "allow_writing_files": False,
}


@pytest.fixture(
    params=[
        (XGBClassifier, XGBRegressor, XGBOOST),
        (LGBMClassifier, LGBMRegressor, LIGHTGBM),
        (CatBoostClassifier, CatBoostRegressor, CATBOOST),
    ],
    ids=["xgboost", "lightgbm", "catboost"],
)
def library(request):
    return request.param


@pytest.fixture
def classifier(library):
    return library[0](**library[2])


@pytest.fixture
def X(table):
    table.loc[1::9, "age"] = np.nan
    dtype = pd.CategoricalDtype(["red", "unused", "blue", "green"])
    return table.astype({"colour": dtype}).rename(columns={"age": "age in years"})


@pytest.fixture
def y(X):
    return ((X["x"] > 0.5) & (X["colour"] == "red")).astype(int)


def test_native_categoricals(classifier, X, y):
    classifier.fit(X, y)
    assert set(explain_and_check(classifier.predict, X).rule.features) == {"x", "colour"}
    for model, options in [(classifier, {}), (classifier, {"cutoffs": 0.4})]:
        anchor = aw.TabularExplainer(model, X, **options).explain(X.iloc[0])
        assert (anchor.status, anchor.prediction) == ("found", 1)
        assert set(anchor.rule.features) == {"x", "colour"}


def test_three_classes(classifier, X):
    classifier.fit(X, (X["x"] * 3).astype(int))
    for model in (classifier, classifier.predict_proba):
        explainer = aw.TabularExplainer(model, X, class_names=["low", "mid", "high"])
        assert explainer.explain(X.iloc[0]).prediction == "high"


def test_regressors(library, X, y):
    model = library[1](**library[2]).fit(X, y)
    anchor = aw.TabularExplainer(model, X, target="risk", cutoffs=0.5).explain(X.iloc[0])
    assert anchor.prediction == "risk > 0.5"


def test_the_target_left_in_the_data(classifier, X, y):
    with pytest.raises(ValueError, match=r"\['y'\].*target"):
        aw.TabularExplainer(classifier.fit(X, y), X.assign(y=y))


def test_unfitted(classifier, X):
    with pytest.raises((NotFittedError, CatBoostError), match="fit"):
        aw.TabularExplainer(classifier, X)


def test_lightgbm_is_not_given_columns_in_another_order(X, y):
    model = LGBMClassifier(**LIGHTGBM).fit(X, y)
    with pytest.raises(ValueError, match="in the same order"):
        aw.TabularExplainer(model, X[["age in years", "x", "colour"]])


def test_a_bare_booster_is_read_as_a_probability(X, y):
    booster = LGBMClassifier(**LIGHTGBM).fit(X, y).booster_
    anchor = aw.TabularExplainer(booster, X).explain(X.iloc[0])
    assert (anchor.prediction, anchor.settings.reading) == (1, "a probability, cut at 0.5")
