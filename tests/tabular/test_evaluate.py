import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.columns import numbers, row_of


def high(rows):
    return numbers(rows, "x") > 0.5


@pytest.mark.parametrize("sampler", ["perturbed", "observed"])
def test_held_out_rows_give_the_real_figures(table, contain, sampler):
    data, test = contain(table[:600]), table[600:]
    anchor = aw.TabularExplainer(high, data, sampler=sampler).evaluate(
        row_of(data, 0), "x > 0.4 and colour == 'red'", data=contain(test.iloc[:, ::-1])
    )
    covered = test.query("x > 0.4 and colour == 'red'")
    evidence = anchor.evidence
    assert anchor.status == "evaluated"
    assert evidence.lower_bound is None
    assert (evidence.coverage.hits, evidence.coverage.total) == (len(covered), 400)
    assert anchor.real_precision == high(covered).mean()
    assert evidence.precision_interval[0] < anchor.precision < evidence.precision_interval[1]
    assert anchor.precision == pytest.approx(5 / 6, abs=0.08)


def test_held_out_rows_take_the_datas_dtypes_and_codes(table):
    data = table.astype({"colour": "category", "x": "float32"})
    test = table.query("colour != 'blue'").astype({"colour": "category", "age": float})
    spy = Spy(lambda rows: rows["colour"].cat.codes == 2)
    anchor = aw.TabularExplainer(spy, data).evaluate(data.iloc[0], "colour is red", data=test)
    assert anchor.real_precision == 1
    assert all(batch.dtypes.equals(data.dtypes) for batch in spy.batches)


@pytest.mark.parametrize("age", [np.nan, 50.5, 1e6])
def test_held_out_values_that_the_dtype_cannot_hold_are_kept(table, age):
    data = table.astype({"age": "int8", "colour": "category"})
    test = table.assign(age=age, colour="pink", x=None)
    explainer = aw.TabularExplainer(high, data)
    anchor = explainer.evaluate(data.iloc[0], "age > 50 and colour != 'blue'", data=test)
    assert anchor.coverage == (age > 50)
    assert str(anchor)


def test_held_out_rows_of_an_array_go_by_name(table):
    data = table[["x", "age"]].to_numpy()
    explainer = aw.TabularExplainer(lambda rows: rows[:, 0] > 0.5, data, feature_names=["x", "age"])
    anchor = explainer.evaluate(data[0], "x > 0.7", data=table[["age", "x"]])
    assert anchor.coverage == (table["x"] > 0.7).mean()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="age"), "missing the columns"),
        (lambda table: table.assign(y=1), "target"),
        (lambda table: table.assign(age="old"), "'age' must fit that column"),
        (lambda table: table[:0], "empty"),
        (pd.DataFrame.to_numpy, "same kind of table"),
    ],
)
def test_bad_held_out_rows(table, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        aw.TabularExplainer(high, table).evaluate(table.iloc[0], "x > 0.5", data=change(table))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("x < 0.5", "does not meet the rule: its x is 0.8"),
        ("height > 2", "rule must be about the features"),
        ("colour > 3", "does not suit 'colour'"),
        ("age > 'old'", "does not suit 'age'"),
    ],
)
def test_a_bad_rule(table, contain, rule, message):
    with pytest.raises(ValueError, match=message):
        aw.TabularExplainer(high, contain(table)).evaluate(table.iloc[0], rule)


def test_written_conditions_take_their_columns_types(loans, contain):
    data, row = contain(loans), loans.query("education == 'graduate'").iloc[0]
    explainer = aw.TabularExplainer(lambda rows: numbers(rows, "income") > 5e4, data)
    day = f"{row['applied_on']:%Y-%m-%d}"
    for text, expected in [
        ("education >= 'bachelor'", loans["education"] >= "bachelor"),
        (f"applied_on <= '{day}'", loans["applied_on"] <= day),
        (f"applied_on == '{day}'", loans["applied_on"] == day),
    ]:
        anchor = explainer.evaluate(row, text)
        assert anchor.coverage == expected.mean()
        assert (aw.Rule(text).matches(data) == expected).all()
        if isinstance(data, pd.DataFrame):
            assert len(data.query(anchor.rule.to_query())) == expected.sum()


def test_text_can_name_an_integer_column(table):
    data = table.set_axis(range(3), axis=1)
    explainer = aw.TabularExplainer(lambda rows: rows[0] > 0.5, data)
    anchor = explainer.evaluate(data.iloc[0], "`0` > 0.5")
    assert (anchor.rule.features, anchor.precision) == ((0,), 1)
