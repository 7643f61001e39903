import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import anchors_widget as aw
from tests.support.models import Spy


def never_called(rows):
    pytest.fail("the model was called")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"a": []}), "empty"),
        (pd.DataFrame(index=range(3)), "empty"),
        (pl.DataFrame({"a": []}), "empty"),
        ([], "empty"),
        (np.zeros(5), r"must be 2-D.*\(5,\)"),
        (np.zeros((2, 2, 2)), "must be 2-D"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), r"duplicates of \['a'\]"),
        (sparse.eye(3).tocsr(), "sparse matrix.*toarray"),
        (np.ma.zeros((2, 2)), "masked array.*filled"),
        (pd.DataFrame({"a": [1]}).to_records(), "record array"),
        ([{"a": 1}], "made of dicts"),
        (pl.LazyFrame({"a": [1]}), "collect"),
        (pd.Series([1, 2]), "to_frame"),
        ("loans.csv", "must be a pandas or polars DataFrame.*'loans.csv'"),
        (np.zeros((2, 5001)), "up to 5,000 columns; got 5,001"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        aw.TabularExplainer(never_called, data)


def test_too_many_levels():
    with pytest.raises(ValueError, match="up to 1,000,000 levels"):
        aw.TabularExplainer(never_called, np.arange(1_000_001)[:, None], categorical=[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": ["height"]}, "exclude must list columns.*'height'"),
        ({"exclude": "age"}, "exclude must be a list"),
        ({"exclude": [["age"]]}, "exclude must list columns"),
        ({"categorical": [9]}, "categorical must list columns"),
        ({"categorical": {"colour": False}}, "'colour' is ordered, but it holds labels"),
        ({"groups": ["x", "age"]}, "each of groups must be a list"),
        ({"groups": [["x", "age"], ["age", "colour"]]}, "must not overlap; 'age'"),
        ({"feature_names": ["a"]}, "each of the 3 columns"),
        ({"feature_names": list("abc")}, "feature_names is for arrays"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"sampler": "real"}, "sampler must be one of"),
        ({"output": "proba"}, "output must be one of"),
        ({"cutoffs": [2, 1]}, "rising"),
        ({"cutoffs": 0.5, "output": "label"}, "cutoffs apply to"),
        ({"class_names": ["a", "a"]}, "distinct"),
        ({"target": ["a", "b"]}, "target must be one class"),
        ({"tau": 0.1}, "unexpected keyword"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        aw.TabularExplainer(never_called, table, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 95}, r"from 0.5 to 0.999; got 95. Did you mean 0.95\?"),
        ({"threshold": 1.0}, "from 0.5 to 0.999; got 1.0"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"threshold": "0.9"}, "threshold must be"),
        ({"confidence": 1}, "confidence must be"),
        ({"max_samples": 10**12}, "max_samples must be.*100,000,000"),
    ],
)
def test_bad_limits(table, options, message):
    spy = Spy(lambda rows: rows["x"] > 0.5)
    explainer = aw.TabularExplainer(spy, table)
    spy.forget()
    with pytest.raises((TypeError, ValueError), match=message):
        explainer.explain(table.iloc[0], **options)
    assert not spy.batches


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.to_numpy])
@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_the_target_left_in_the_data(table, convert, steps):
    X, y = table[["x", "age"]], table["x"] > 0.5
    model = make_pipeline(*steps, LogisticRegression()).fit(convert(X), y)
    for data in (X.assign(y=y), X.assign(y=y).to_numpy(float)):
        with pytest.raises(ValueError, match="target"):
            aw.TabularExplainer(model, data)


def test_a_column_that_the_model_needs_is_named(table):
    model = LogisticRegression().fit(table[["x", "age"]], table["x"] > 0.5)
    with pytest.raises(ValueError, match=r"(?s)missing.*age"):
        aw.TabularExplainer(model, table[["x"]])
