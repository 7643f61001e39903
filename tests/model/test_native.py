"""The boosting libraries' own model objects, and the column order that they record."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import anchors_widget as aw

X = pd.DataFrame(np.random.default_rng(0).random((400, 2)), columns=["a a", "b"])
Y, THIRDS = (X["a a"] > 0.6).astype(int), (X["a a"] * 3).astype(int)
ROW = [0.9, 0.2]
CATBOOST = {"iterations": 10, "thread_count": 1, "allow_writing_files": False, "verbose": 0}


def explain(model, data=X, **options):
    return aw.TabularExplainer(model, data, **options).explain(ROW)


def lgbm():
    return lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)


@pytest.mark.parametrize(
    ("parameters", "y", "prediction"),
    [
        ({"objective": "binary:logistic"}, Y, 1),
        ({"objective": "binary:logitraw"}, Y, "prediction > 0"),
        ({"objective": "multi:softprob", "num_class": 3}, THIRDS, 2),
        ({"objective": "multi:softmax", "num_class": 3}, THIRDS, 2),
    ],
)
def test_an_xgboost_booster(parameters, y, prediction):
    booster = xgboost.train({"nthread": 1, **parameters}, xgboost.DMatrix(X, y), 5)
    for data in (X, X.to_numpy()):
        assert explain(booster, data).prediction == prediction


@pytest.mark.parametrize(
    ("loss", "y", "options", "prediction"),
    [
        ("Logloss", Y, {}, "prediction > 0"),
        ("Logloss", Y, {"class_names": ["no", "yes"]}, "yes"),
        ("Logloss", Y, {"output": "probability"}, 1),
        ("MultiClass", THIRDS, {}, 2),
        ("RMSE", Y * 9, {"cutoffs": 4}, "prediction > 4"),
    ],
)
def test_catboost_train(loss, y, options, prediction):
    model = catboost.train(catboost.Pool(X, y), {"loss_function": loss, **CATBOOST})
    anchor = explain(model, **options)
    assert (anchor.prediction, anchor.rule.features) == (prediction, ("a a",))


@pytest.mark.parametrize(
    "fit",
    [
        lambda: lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, Y), 20),
        lambda: xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 5),
        lambda: GridSearchCV(lgbm(), {"max_depth": [2]}, cv=2).fit(X, Y),
        lambda: CalibratedClassifierCV(lgbm(), cv=2).fit(X, Y).predict_proba,
        lambda: make_pipeline("passthrough", lgbm()).fit(X, Y),
    ],
)
def test_columns_in_another_order(fit):
    model, swapped = fit(), X[["b", "a a"]]
    for data in (swapped, pl.from_pandas(swapped)):
        with pytest.raises(ValueError, match=r"in the same order, \['a a', 'b'\]"):
            explain(model, data)
    with pytest.raises(ValueError, match="in the same order"):
        explain(model, swapped.to_numpy(), feature_names=swapped.columns)
    assert explain(model).rule.features == ("a a",)


def test_a_model_that_finds_columns_by_name_takes_any_order():
    by_name = make_pipeline(make_column_transformer(("passthrough", ["a a", "b"])), lgbm())
    for model in (by_name, catboost.CatBoostClassifier(**CATBOOST)):
        assert explain(model.fit(X, Y), X[["b", "a a"]]).rule.features == ("a a",)
