import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import anchors_widget as aw
from anchors_widget.model.predictions import layout
from anchors_widget.tabular.data.tables import as_table
from tests.support.models import Spy
from tests.tabular.columns import is_label, numbers, row_of
from tests.tabular.invariants import codes, explain_and_check


def high_and_red(rows):
    return (numbers(rows, "x") > 0.5) & is_label(rows, "colour", "red")


def test_a_pipeline_gets_the_frame_it_was_fitted_on(loan_pipeline, loans):
    assert explain_and_check(loan_pipeline.predict, loans).status == "found"


def test_two_coins(rng, contain):
    coins = pd.DataFrame(rng.random((800, 3)) < 0.5, columns=list("abc"))
    coins.loc[0] = True
    anchor = explain_and_check(lambda rows: numbers(rows, "a") * numbers(rows, "b"), contain(coins))
    assert anchor.rule == aw.Rule("a and b")
    assert anchor.coverage == (coins["a"] & coins["b"]).mean()


@pytest.mark.parametrize("names", [["colour"], ["colour", "copy"]])
def test_a_table_of_labels_only(table, contain, names):
    data = contain(table.assign(copy=table["colour"].to_numpy()[::-1])[names])
    anchor = explain_and_check(lambda rows: is_label(rows, "colour", "red"), data)
    assert str(anchor.rule) == "colour is red"


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint8", "bool", "U3", object])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_keep_their_dtype(rng, dtype, order):
    data = rng.integers(3, size=(400, 3)).astype(dtype, order=order)
    data.flags.writeable = False
    spy = Spy(lambda rows: rows[:, 1] == data[0, 1])
    anchor = aw.TabularExplainer(spy, data).explain(data[0])
    assert {(type(batch), batch.dtype) for batch in spy.batches} == {(np.ndarray, data.dtype)}
    assert anchor.rule.features == ("x1",)
    assert (anchor.rule.matches(data) == (data[:, 1] == data[0, 1])).all()
    assert anchor.rule.matches(anchor.holds).all()


@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist])
def test_an_object_array_is_read_column_by_column(table, convert):
    data = table.to_numpy()
    data[5::50, 0] = None
    spy = Spy(lambda rows: (rows[:, 1] > 40) & (rows[:, 2] == "red"))
    explainer = aw.TabularExplainer(spy, convert(data), feature_names=table.columns)
    anchor = explainer.explain(convert(data)[0])
    assert {type(age) for batch in spy.batches for age in batch[:, 1]} == {int}
    assert set(anchor.rule.features) == {"age", "colour"}
    assert anchor.coverage == anchor.rule.matches(convert(data)).mean()


def test_an_arrow_table_stays_one(table):
    spy = Spy(lambda rows: rows["x"].to_numpy() > 0.5)
    data = pa.Table.from_pandas(table)
    anchor = aw.TabularExplainer(spy, data).explain(data.slice(0, 1))
    assert anchor.rule.features == ("x",)
    assert all(batch.schema.equals(data.schema) for batch in spy.batches)


def test_a_model_that_changes_its_input_does_no_harm(table):
    def vandal(rows):
        answer = high_and_red(rows)
        rows.iloc[:, 0] = -1.0
        rows.pop("colour")
        rows.columns.name = "changed"
        return answer

    assert explain_and_check(vandal, table).rule == explain_and_check(high_and_red, table).rule
    assert table.columns.name is None


def test_a_model_that_changes_its_array_does_no_harm(rng):
    def vandal(rows):
        rows -= 0.5
        return rows[:, 0] > 0

    data = rng.random((500, 2))
    before = data.copy()
    anchor = aw.TabularExplainer(vandal, data).explain(data[0])
    assert (data == before).all()
    assert anchor.rule[0].low == pytest.approx(0.5, abs=0.04)


def test_later_changes_to_the_data_do_not_reach_the_explainer(table):
    explainer, row = aw.TabularExplainer(high_and_red, table), table.iloc[0].copy()
    first = explainer.explain(row)
    table.loc[:, "x"] = 0.0
    assert explainer.explain(row) == first


def test_results_repeat_and_leave_the_global_seed_alone(table, contain):
    data = contain(table)
    explainer = aw.TabularExplainer(high_and_red, data)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first = explainer.explain(row_of(data, 0))
    for other in range(1, 10):
        explainer.explain(row_of(data, other), threshold=0.8)
        assert explainer.explain(row_of(data, 0)) == first
    assert pickle.loads(pickle.dumps(explainer)).explain(row_of(data, 0)) == first
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_a_wide_table_takes_few_calls(rng):
    data = rng.random((1000, 100))
    explainer = aw.TabularExplainer(lambda rows: (rows[:, [3, 70]] > 0.5).all(axis=1), data)
    row, stages = np.full(100, 0.9), []
    anchor = explainer.explain(row, progress=stages.append)
    assert set(anchor.rule.features) == {"x3", "x70"}
    assert len(stages) == anchor.cost.calls <= 15
    assert explainer.explain(row, max_seconds=0).stop_reason == "max_seconds"


def test_a_minority_row_is_shown_against_its_base_rate(table):
    table.loc[0, "x"] = 0.999
    anchor = explain_and_check(lambda rows: rows["x"] > 0.99, table)
    assert anchor.status == "found"
    assert anchor.evidence.base_rate.share == (table["x"] > 0.99).mean()


def test_a_model_that_nearly_always_agrees_needs_no_condition(table, contain):
    least = table["x"].nsmallest(2).max()
    anchor = explain_and_check(lambda rows: numbers(rows, "x") > least, contain(table))
    assert anchor.status == "unconditional"
    assert anchor.evidence.base_rate.share == 0.998
    assert "constant_model" not in codes(anchor)


def test_an_untidy_csv():
    lines = [
        f'"{"?" if n % 20 == 19 else f"${n * 100:,}"}", {["Rent", "rent ", "own"][n % 3]},'
        f"2024-{n % 12 + 1:02}-01 ,{n % 30:05}"
        for n in range(300)
    ]
    data = pd.read_csv(
        io.StringIO("\n".join(["pay, home,since,post", *lines])), dtype={"post": str}
    )

    def model(rows):
        pay = rows["pay"].str.replace(r"[$,]", "", regex=True)
        return pd.to_numeric(pay, errors="coerce") >= 15_000

    anchor = explain_and_check(model, data, position=250)
    assert anchor.rule[0].low == pytest.approx(15_000, abs=800)
    assert {"numbers_as_text", "dates_as_text", "similar_labels"} <= codes(anchor)
    kinds = {feature.name: feature.kind for feature in anchor.scene.features}
    assert kinds == {"pay": "number", " home": "category", "since": "date", "post": "category"}


@pytest.mark.parametrize("contain", [pd.DataFrame, pl.DataFrame, np.array])
def test_a_table_is_built_with_values_that_no_row_has(contain):
    columns = {"count": [1, 2, 3], "size": [0.5, 1.5, 2.5]}
    table = as_table(np.array([*columns.values()]).T if contain is np.array else contain(columns))
    extended = table.with_extra([[7, 8], [9.25]], [column.dtype for column in table.columns])
    built = extended.build(np.array([[-2, 1, -1], [0, -1, -1]]))
    assert np.asarray(built).tolist() == [[8, 0.5], [2, 9.25], [7, 9.25]]
    assert layout(built) == layout(table.build(np.zeros((2, 1), dtype=int)))
