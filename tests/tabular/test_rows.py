import numpy as np
import pandas as pd
import polars as pl
import pytest

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.columns import GRADES, is_label, numbers, row_of
from tests.tabular.invariants import codes

ROW = {"x": 0.8, "age": 60, "colour": "red"}
FORMS = {
    "series": lambda table: table.iloc[0],
    "reversed series": lambda table: table.iloc[0, ::-1],
    "frame": lambda table: table.iloc[:1, ::-1],
    "polars": lambda table: pl.DataFrame([ROW]),
    "dict": lambda table: dict(reversed(ROW.items())),
    "array": lambda table: table.to_numpy()[0],
    "matrix": lambda table: table.to_numpy()[:1],
    "list": lambda table: list(ROW.values()),
    "named tuple": lambda table: next(table.itertuples()),
}


def older(rows):
    return numbers(rows, "age") > 50


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_row_gives_one_result(table, contain, form):
    explainer = aw.TabularExplainer(older, contain(table))
    anchor, expected = explainer.explain(FORMS[form](table)), explainer.explain(ROW)
    assert (anchor.rule, anchor.evidence) == (expected.rule, expected.evidence)


def test_an_upcast_series_is_cast_back(rng):
    data = pd.DataFrame({"n": rng.integers(9, size=300), "f": np.float32(np.arange(300) % 7 / 10)})
    spy = Spy(lambda rows: rows["f"] <= 0.3)
    row = data.iloc[3]
    assert row.dtype == np.float64
    anchor = aw.TabularExplainer(spy, data).explain(row)
    assert all(batch.dtypes.equals(data.dtypes) for batch in spy.batches)
    assert anchor.rule.matches(row).all()
    assert type(anchor.instance["n"]) is int


@pytest.mark.parametrize("age", [-5, 18, 50, 51, 50.5, 79, 1000, 10**12, np.inf, None])
def test_each_condition_is_true_of_the_row(table, contain, age):
    row = {**ROW, "age": age}
    anchor = aw.TabularExplainer(older, contain(table.astype({"age": "int8"}))).explain(row)
    assert anchor.status == "found"
    assert anchor.prediction == (age is not None and age > 50)
    assert anchor.rule.matches(row).all()
    assert anchor.rule.matches(anchor.holds).all()
    assert anchor.coverage == anchor.rule.matches(table).mean()
    assert ("outside_data" in codes(anchor)) == (age is not None and not 18 <= age <= 79)


@pytest.mark.parametrize("dtype", [str, "category", pd.CategoricalDtype(GRADES, ordered=True)])
def test_a_label_that_the_data_lacks(table, contain, dtype):
    table["grade"] = pd.Series(GRADES[:4] * 250).astype(dtype)
    explainer = aw.TabularExplainer(lambda rows: is_label(rows, "grade", "new"), contain(table))
    anchor = explainer.explain({**ROW, "grade": "new"})
    assert str(anchor.rule) == "grade is new"
    assert (anchor.evidence.coverage.hits, anchor.evidence.coverage.total) == (0, 1000)
    assert "no_real_support" in codes(anchor)
    assert set(anchor.holds["grade"]) == {"new"}
    assert explainer.evaluate(anchor.instance, anchor.rule).precision == 1


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_a_row_of_gaps_where_the_data_has_none(loans, contain, gap):
    explainer = aw.TabularExplainer(
        lambda rows: np.isnan(numbers(rows, "credit_score")), contain(loans[:300])
    )
    anchor = explainer.explain(dict.fromkeys(loans.columns, gap))
    assert str(anchor.rule) == "credit_score is missing"
    assert "unseen_value" in codes(anchor)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"x": 0.8, "age": 60}, r"missing the columns \['colour'\]"),
        ({**ROW, "y": 1}, r"has the columns \['y'\].*target"),
        (pd.Series([1, 2, 3], ["x", "x", "age"]), "duplicate columns"),
        ([0.8, 60], "one value for each of the 3 columns"),
        ({**ROW, "age": "old"}, "'age' must fit that column.*'old'"),
        ({**ROW, "x": [1, 2]}, "'x' must fit that column"),
        (7, "row must be a Series"),
    ],
)
def test_a_bad_row_fails_before_the_model_is_called(table, contain, row, message):
    spy = Spy(older)
    explainer = aw.TabularExplainer(spy, contain(table))
    spy.forget()
    with pytest.raises((TypeError, ValueError), match=message):
        explainer.explain(row)
    assert not spy.batches


def test_several_rows_are_refused(table, contain):
    data = contain(table)
    with pytest.raises(ValueError, match="one row; got a table of 1,000"):
        aw.TabularExplainer(older, data).explain(data)


def test_a_moment_in_another_zone_is_the_same_moment(table, contain):
    table["at"] = pd.date_range("2024-03-01", periods=1000, freq="h", tz="Europe/Berlin")
    data = contain(table)
    explainer = aw.TabularExplainer(older, data)
    anchor = explainer.explain({**ROW, "at": table["at"][0].tz_convert("Asia/Tokyo")})
    assert anchor.evidence == explainer.explain(row_of(data, 0)).evidence
