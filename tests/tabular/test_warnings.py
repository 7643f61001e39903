import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.tabular.columns import numbers, row_of
from tests.tabular.invariants import codes


def high(rows):
    return numbers(rows, "x") > 0.5


def explain(model, data, row=None, threshold=0.95, **options):
    explainer = aw.TabularExplainer(model, data, **options)
    return explainer.explain(data.iloc[0] if row is None else row, threshold=threshold)


def message(anchor, code):
    (text,) = [notice.message for notice in anchor.warnings if notice.code == code]
    assert ": " in text, "a warning ends by saying what to do"
    return text


@pytest.fixture
def twins(table, rng):
    return table.assign(twin=table["x"] + rng.normal(0, 0.01, len(table)))


def test_clean_data_earns_no_warning(table, contain):
    data = contain(table)
    explainer = aw.TabularExplainer(high, data)
    for position in range(10):
        assert explainer.explain(row_of(data, position), threshold=0.9).warnings == ()


def test_chance_gaps_among_many_columns_earn_no_warning(rng):
    data = pd.DataFrame(rng.random((500, 400))).rename(columns={0: "x"})
    assert not codes(explain(high, data))


def test_low_threshold(table):
    assert "0.8" in message(explain(high, table, threshold=0.8), "low_threshold")


def test_constant_model(table):
    anchor = explain(lambda rows: np.ones(len(rows)), table)
    assert anchor.status == "unconditional"
    assert "wrong predictor" in message(anchor, "constant_model")


def test_outside_data(table):
    assert "age (300)" in message(explain(high, table, [0.8, 300, "red"]), "outside_data")


def test_unseen_value(table):
    assert "colour (pink)" in message(explain(high, table, [0.8, 30, "pink"]), "unseen_value")


def test_sparse_region(twins):
    assert message(explain(high, twins, [0.95, 30, "red", 0.05]), "sparse_region")
    assert "sparse_region" not in codes(explain(high, twins))


def test_tiny_coverage(table):
    least = table["x"].nlargest(4).min()
    anchor = explain(lambda rows: rows["x"] >= least, table, table.loc[table["x"].idxmax()])
    assert "of 1,000 rows" in message(anchor, "tiny_coverage")


def test_no_real_support(table):
    anchor = explain(lambda rows: rows["colour"] == "pink", table, [0.8, 30, "pink"])
    assert message(anchor, "no_real_support")


def test_correlated_feature_and_unseen_combinations(twins):
    anchor = explain(high, twins)
    assert "x with twin" in message(anchor, "correlated_feature")
    assert "x and twin" in message(anchor, "unseen_combinations")


def test_associated_labels(table):
    anchor = explain(lambda rows: rows["colour"] == "red", table.assign(c=table["colour"].str[0]))
    assert "colour with c" in message(anchor, "correlated_feature")


def test_real_rows_disagree(twins):
    def model(rows):
        return (rows["x"] > 0.9) & ((rows["twin"] < 0.95) | (rows["age"] == 60))

    anchor = aw.TabularExplainer(model, twins).evaluate([0.92, 60, "red", 0.92], "x > 0.9")
    assert message(anchor, "real_rows_disagree")


def test_few_valid_rows(table):
    assert "groups=" in message(
        explain(high, table, valid=lambda rows: rows["age"].between(59, 61)), "few_valid_rows"
    )


def test_reused_rows(table):
    assert message(explain(high, table, sampler="observed"), "reused_rows")
    longer = pd.concat([table.assign(x=table.x + copy * 1e-9) for copy in range(6)])
    assert "reused_rows" not in codes(explain(high, longer, sampler="observed"))


@pytest.mark.parametrize(
    ("code", "cell"),
    [
        ("column_kept_out", "key-{}".format),
        ("column_kept_out", lambda n: f"01/02/{1000 + n}"),
        ("numbers_as_text", lambda n: f"{n % 50},5"),
        ("dates_as_text", lambda n: f"2024-01-{n % 28 + 1:02}"),
        ("similar_labels", lambda n: ["Yes", "yes ", "no"][n % 3]),
    ],
)
def test_a_column_notice_names_it_and_can_be_silenced(table, code, cell):
    table["odd"] = [cell(n) for n in range(len(table))]
    assert message(explain(high, table), code).startswith("odd ")
    assert not codes(explain(high, table, exclude=["odd"]))


def test_a_misspelt_label_in_a_written_rule_is_pointed_out(loans):
    explainer, row = aw.TabularExplainer(lambda rows: rows["income"] > 0, loans), loans.iloc[0]
    anchor = explainer.evaluate(row, f"housing in [{row['housing']!r}, 'morgage']")
    assert "“morgage”" in message(anchor, "unknown_label")


def test_many_columns_of_a_kind_share_one_notice_that_starts_with_the_rule(table, rng):
    for number in range(14):
        table[f"day{number}"] = [f"2024-01-{day:02}" for day in rng.integers(1, 29, len(table))]
    text = message(explain(lambda rows: rows["day9"] > "2024-01-14", table), "dates_as_text")
    assert text.startswith("day9 ")
    assert text.endswith("day0, day1, day2, day3, day4 and 8 more.")
