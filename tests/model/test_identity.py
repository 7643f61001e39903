import numpy as np
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import anchors_widget as aw
from anchors_widget.model.estimators import main_settings

X = np.random.default_rng(0).normal(size=(8000, 3))
Y = X[:, 0] + X[:, 1] ** 2 > 1


def settings_of(model, seed=0):
    return aw.TabularExplainer(model, X, random_state=seed).explain(X[0]).settings


def test_the_fingerprint_follows_the_answers_and_not_the_seed():
    model = LogisticRegression().fit(X, Y)
    first = settings_of(model).model_fingerprint
    assert first == settings_of(model, seed=5).model_fingerprint
    assert first == settings_of(lambda rows: model.predict_proba(rows)).model_fingerprint
    assert first != settings_of(LogisticRegression(C=0.5).fit(X, Y)).model_fingerprint


def test_settings_are_those_that_differ_from_the_defaults():
    assert main_settings(LGBMClassifier(max_depth=4, n_jobs=1)) == "max_depth=4"
    assert main_settings(XGBClassifier(learning_rate=0.05)) == "learning_rate=0.05"
    assert main_settings(make_pipeline(StandardScaler(), LogisticRegression(C=10))) == "C=10"
    assert main_settings(LogisticRegression()) == "the defaults"
    assert main_settings(np.sum) == ""


def test_settings_hold_no_secret_or_address():
    class Remote(BaseEstimator):
        def __init__(self, api_key=None, address=None, retries=0):
            self.api_key, self.address, self.retries = api_key, address, retries

    assert main_settings(Remote("abc", "https://example.org/v1", 2)) == "retries=2"


def test_a_model_whose_scores_fail_is_known_by_its_labels():
    class Broken:
        classes_ = (False, True)

        def predict(self, rows):
            return rows[:, 0] > 0

        def predict_proba(self, rows):
            raise NotImplementedError

    expected = settings_of(lambda rows: rows[:, 0] > 0).model_fingerprint
    assert settings_of(Broken()).model_fingerprint == expected
