"""Realistic samples: groups, valid, exclude, batch_size and the observed sampler."""

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.columns import is_label, numbers, row_of
from tests.tabular.invariants import codes, explain_and_check

DUMMIES = ["colour_blue", "colour_green", "colour_red"]


def high(rows):
    return numbers(rows, "x") > 0.5


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_one_hot_set_is_one_feature(table, contain, dtype):
    spy = Spy(lambda rows: numbers(rows, "colour_red"))
    anchor = explain_and_check(spy, contain(pd.get_dummies(table, dtype=dtype)), groups=[DUMMIES])
    assert str(anchor.rule) == "colour is red"
    for batch in spy.batches:
        assert (sum(numbers(batch, name) for name in DUMMIES) == 1).all()


def test_a_dropped_dummy_is_not_called_missing(table, contain):
    data = contain(pd.get_dummies(table).drop(columns="colour_red"))
    anchor = explain_and_check(
        lambda rows: numbers(rows, "colour_blue") + numbers(rows, "colour_green"),
        data,
        groups={"hue": DUMMIES[:2]},
    )
    assert str(anchor.rule) in (
        "hue is other than blue or green",
        "hue is other than green or blue",
    )


def test_a_row_with_two_dummies_set_is_refused(table):
    data = pd.get_dummies(table)
    with pytest.raises(ValueError, match="at most one column of the one-hot group 'colour'"):
        aw.TabularExplainer(high, data, groups=[DUMMIES]).explain(
            {**data.iloc[0], "colour_blue": True}
        )


def test_a_group_comes_from_one_donor(table, contain):
    spy = Spy(high)
    data = contain(table.assign(double=table["x"] * 2))
    anchor = explain_and_check(spy, data, groups=[["x", "double"]])
    assert anchor.status == "found"
    assert all((numbers(rows, "double") == 2 * numbers(rows, "x")).all() for rows in spy.batches)
    assert not codes(anchor)


def test_the_model_sees_valid_rows_only(table, contain):
    spy = Spy(high)
    anchor = explain_and_check(spy, contain(table), valid=lambda rows: rows["age"] > 48)
    assert all((numbers(rows, "age") > 48).all() for rows in spy.batches)
    assert anchor.evidence.valid.share == pytest.approx(0.5, abs=0.06)


def test_a_missing_answer_from_valid_is_a_no(table, contain):
    table.loc[1::4, "x"] = np.nan
    spy = Spy(high)
    explain_and_check(spy, contain(table), valid=lambda rows: rows["x"] >= 0)
    assert not any(np.isnan(numbers(rows, "x")).any() for rows in spy.batches)


@pytest.mark.parametrize(
    ("valid", "message"),
    [
        (lambda rows: rows["x"] == 0.8, "valid must accept at least 1% of rows"),
        (lambda rows: rows["x"] != 0.8, "valid rejects the explained row"),
        (lambda rows: True, "True or False for each"),
        (lambda rows: rows["x"], "True or False for each"),
        ("x > 0", "valid must be a function"),
    ],
)
def test_a_bad_valid(table, valid, message):
    with pytest.raises((TypeError, ValueError), match=message):
        aw.TabularExplainer(high, table, valid=valid).explain(table.iloc[0])


@pytest.mark.parametrize("exclude", [["x"], [0], ["pair"], ["x", "age", "colour"]])
@pytest.mark.parametrize("sampler", ["perturbed", "observed"])
def test_an_excluded_column_is_never_in_a_rule(table, exclude, sampler):
    groups = {"pair": ["x", "age"]}
    anchor = explain_and_check(high, table, exclude=exclude, groups=groups, sampler=sampler)
    assert "x" not in anchor.rule.features
    assert anchor.status == "not_reached"


def test_batch_size_caps_calls_and_changes_nothing_else(table):
    spy = Spy(high)
    anchor = aw.TabularExplainer(spy, table, batch_size=333).explain(table.iloc[0])
    assert max(map(len, spy.batches)) == 333
    assert anchor == aw.TabularExplainer(spy, table).explain(table.iloc[0])


def test_observed_examples_are_made_up_too(table, contain):
    anchor = explain_and_check(high, contain(table), sampler="observed")
    assert anchor.status == "found"
    assert anchor.rule.features == ("x",)
    assert len(anchor.holds)
    assert set(anchor.holds["x"]).isdisjoint(table["x"])


@pytest.mark.parametrize("size", [1, 2, 3, 40])
def test_observed_is_honest_about_too_few_rows(table, contain, size):
    anchor = explain_and_check(high, contain(table[:size]), sampler="observed")
    assert (anchor.status, anchor.stop_reason) == ("not_reached", "too_few_rows")


@pytest.mark.parametrize("sampler", ["perturbed", "observed"])
def test_a_table_with_no_usable_column(sampler):
    data = pd.DataFrame({"name": [f"n{n}" for n in range(300)]})
    anchor = explain_and_check(lambda rows: rows["name"].str.len() % 2, data, sampler=sampler)
    assert (anchor.status, len(anchor.rule)) == ("not_reached", 0)


def test_observed_with_a_label_that_the_data_lacks(table, contain):
    data = contain(table)
    explainer = aw.TabularExplainer(
        lambda rows: is_label(rows, "colour", "pink"), data, sampler="observed"
    )
    assert explainer.explain({"x": 0.5, "age": 30, "colour": "pink"}).status == "not_reached"
    assert explainer.explain(row_of(data, 0)).status == "unconditional"
