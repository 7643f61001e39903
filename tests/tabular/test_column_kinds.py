import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import anchors_widget as aw
from tests.tabular.columns import (
    COMMON,
    CONTAINERS,
    GRADES,
    KINDS,
    PANDAS_ONLY,
    cells,
    is_label,
    make_column,
    numbers,
)
from tests.tabular.invariants import codes, explain_and_check, explain_and_check_basics, model_of


def has_gaps(kind):
    return kind in COMMON and kind not in ("constant", "mostly_zero", "beyond_floats", "flag")


def check_kind(data, explain=explain_and_check_basics):
    anchor = explain(model_of(data, ["v"], 0), data)
    is_constant = cells(data, "v").nunique(dropna=False) == 1
    assert anchor.status == ("unconditional" if is_constant else "found")
    assert anchor.rule.features == (() if is_constant else ("v",))


@pytest.mark.parametrize("kind", COMMON)
def test_each_kind_in_each_container(kind, contain, rng):
    check_kind(contain(pd.DataFrame({"v": make_column(kind, rng, 200, has_gaps(kind)), "w": 1})))


@pytest.mark.parametrize("kind", PANDAS_ONLY)
def test_kinds_that_only_pandas_has(kind, rng):
    check_kind(pd.DataFrame({"v": make_column(kind, rng, 200), "w": 1}))


@pytest.mark.parametrize(
    "values",
    [
        [dt.date(2024, 1, day) for day in (1, 9, 20)],
        [dt.time(hour) for hour in (1, 9, 20)],
        [Decimal("0.25"), Decimal("1.50"), Decimal("9.75")],
        [float("nan"), 1.0, 2.0],
    ],
)
def test_kinds_of_polars(values):
    check_kind(pl.DataFrame({"v": values * 50, "w": [1] * 150}), explain_and_check)


@pytest.mark.parametrize("container", ["pandas", "arrow", "polars"])
def test_a_table_of_every_kind_keeps_all_the_invariants(container, rng):
    kinds = KINDS if container == "pandas" else COMMON
    columns = {kind: make_column(kind, rng, 200, has_gaps(kind)) for kind in kinds}
    data = CONTAINERS[container](pd.DataFrame(columns))
    explain_and_check(model_of(data, ["float", "integer"], 0), data)


def test_a_cut_lands_on_the_models_boundary(table, contain):
    table.loc[0, "x"] = 0.62
    anchor = explain_and_check(lambda rows: numbers(rows, "x") > 0.6, contain(table))
    (condition,) = anchor.rule
    assert condition.high is None
    assert condition.low == pytest.approx(0.6, abs=0.02)


def test_integers_get_whole_cuts(table, contain):
    anchor = explain_and_check(lambda rows: numbers(rows, "age") > 40.5, contain(table))
    assert type(anchor.rule[0].low) is int
    assert 38 <= anchor.rule[0].low <= 41


def test_labels_print_as_they_are(table, contain):
    table["colour"] = table["colour"].replace("red", "?")
    anchor = explain_and_check(lambda rows: is_label(rows, "colour", "?"), contain(table))
    assert str(anchor.rule) == "colour is ?"


def test_an_ordered_category_reads_as_a_range(table, contain):
    table["grade"] = pd.Categorical.from_codes(3 - table.index % 4, GRADES, ordered=True)
    anchor = explain_and_check(lambda rows: is_label(rows, "grade", *GRADES[1:]), contain(table))
    assert str(anchor.rule) == f"grade is {GRADES[1]} to top"  # and not to a grade that no row has


def test_a_date_is_cut_at_a_round_day(table, contain):
    table["day"] = pd.Timestamp("2024-12-31") - pd.to_timedelta(table.index % 100, "D")
    anchor = explain_and_check(lambda rows: cells(rows, "day").dt.month == 12, contain(table))
    assert abs(anchor.rule[0].low - pd.Timestamp("2024-12-01")) <= pd.Timedelta(days=2)
    assert anchor.rule[0].low.hour == 0


def test_a_model_of_missingness(table, contain):
    table.loc[::5, "x"] = np.nan
    anchor = explain_and_check(lambda rows: np.isnan(numbers(rows, "x")), contain(table))
    assert str(anchor.rule) == "x is missing"


def test_infinities_give_finite_cuts(table, contain):
    table.loc[::7, "x"], table.loc[1::7, "x"] = np.inf, -np.inf
    anchor = explain_and_check(lambda rows: numbers(rows, "x") > 2, contain(table))
    assert np.isfinite(anchor.rule[0].low)
    assert anchor.coverage == np.isposinf(table["x"]).mean()


def test_thousands_of_levels(rng, contain):
    shops = np.char.add("shop ", rng.integers(20_000, size=60_000).astype(str))
    data = contain(pd.DataFrame({"shop": pd.Categorical(shops)}))
    explainer = aw.TabularExplainer(lambda rows: is_label(rows, "shop", shops[0]), data)
    assert str(explainer.explain({"shop": shops[0]}).rule) == f"shop is {shops[0]}"


def test_a_nearly_empty_column_of_a_long_table_is_still_a_number():
    data = pd.DataFrame({"rare": np.nan, "w": np.arange(120_000) % 7})
    data.loc[:5, "rare"] = [9.0, 8, 7, 3, 2, 1]
    anchor = aw.TabularExplainer(lambda rows: rows["rare"] > 5, data).explain(data.iloc[0])
    assert anchor.scene.features[0].kind == "number"
    assert anchor.status == "found"
    assert not anchor.rule.matches(data)[6:].any()


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("customer_id", int),
        ("token", "k{:x}".format),
        ("remark", lambda n: f"a free remark about case {n % 400}"),
    ],
)
def test_ids_and_prose_reach_the_model_but_no_rule(table, contain, name, cell):
    table[name] = [cell(n) for n in range(len(table))]
    first = table[name][:300].tolist()
    anchor = explain_and_check(lambda rows: is_label(rows, name, *first), contain(table))
    assert name not in anchor.rule.features
    assert any(w.code == "column_kept_out" and name in w.message for w in anchor.warnings)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("cell", [lambda n: [n, 1], lambda n: {"a": n}])
def test_compound_cells_are_passed_through(frame, cell):
    data = frame({"x": [n / 100 for n in range(100)], "tags": [cell(n) for n in range(100)]})
    anchor = explain_and_check(lambda rows: numbers(rows, "x") < 0.5, data)
    assert anchor.rule.features == ("x",)
    assert "column_kept_out" in codes(anchor)


def test_kinds_can_be_overridden(table, contain):
    table["code"], table["size"] = table.index % 5, (table.index % 4).astype(str)
    anchor = explain_and_check(
        lambda rows: np.isin(numbers(rows, "code"), [0, 3]) & is_label(rows, "size", "0", "1"),
        contain(table),
        categorical={"code": True, "size": False},
    )
    assert anchor.rule == aw.Rule("code in [0, 3] and size <= 1")


@pytest.mark.parametrize(
    "name", ["loan amount", "it's", 'a "b"', "收入", "class", "index", "a`b", "", 7, ("a", "b")]
)
def test_any_name(table, name):
    data = table.set_axis(pd.Index([name, "age", "colour"], tupleize_cols=False), axis=1)
    anchor = aw.TabularExplainer(lambda rows: rows.iloc[:, 0] > 0.5, data).explain(data.iloc[0])
    assert anchor.rule.features == (name,)
    assert anchor.coverage == anchor.rule.matches(data).mean()
    assert list(anchor.holds.columns) == list(data.columns)
    assert aw.Anchor.from_json(anchor.to_json()) == anchor


def test_columns_in_several_levels(table):
    table.columns = pd.MultiIndex.from_tuples([("a", "x"), ("a", "age"), ("b", "colour")])
    anchor = explain_and_check(lambda rows: rows["a"]["x"] > 0.5, table)
    assert anchor.rule.features == (("a", "x"),)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["same"] * 1000),
        pd.RangeIndex(1000, 0, -1),
        pd.date_range("2020", periods=1000, tz="UTC"),
        pd.MultiIndex.from_product([range(100), list("abcdefghij")]),
    ],
)
def test_any_index(table, index):
    plain = explain_and_check(lambda rows: rows["x"] > 0.5, table)
    indexed = explain_and_check(lambda rows: rows["x"] > 0.5, table.set_axis(index))
    assert (indexed.rule, indexed.evidence) == (plain.rule, plain.evidence)
    assert indexed.instance.name == index[0]


@pytest.mark.parametrize(
    ("name", "values", "options", "printed"),
    [
        ("branch", [10_234, 20_500, 30_100], {"categorical": ["branch"]}, "10234"),
        ("branch", pd.Categorical([10_234, 20_500, 30_100]), {}, "10234"),
        ("zip_code", [10_234, 20_500, 30_100], {}, "10234"),
        ("graduated", [2000, 2001, 2012], {}, "2000"),
        ("amount", [10_234, 20_500, 30_100], {}, "10,234"),
        ("amount", [2000, 2500, 4000], {}, "2,000"),
    ],
)
def test_only_an_amount_has_its_thousands_marked(name, values, options, printed):
    data = pd.DataFrame({name: pd.Series(values).repeat(40), "account_no": range(51_000, 51_120)})
    explainer = aw.TabularExplainer(lambda rows: rows[name] == values[0], data, **options)
    anchor = aw.Anchor.from_json(explainer.explain(data.iloc[0]).to_json())
    for text in (str(anchor.rule), anchor.wording.phrase(anchor.rule[0])):
        assert ("," in text) == ("," in printed)
    assert f"instead of {printed}" in explainer.counterfactuals(data.iloc[0]).describe()
    assert anchor.wording.cell("account_no", 51_000) == "51000"
