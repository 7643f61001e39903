"""The model gets the explained row exactly, or the user is told why it cannot."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import anchors_widget as aw

DAYS = pd.date_range("2024-01-01", periods=60).as_unit("s")
MOMENT = pd.Timestamp("2024-01-20 00:00:00.000000001")
TENTHS = np.arange(60, dtype=np.float32) / 10


def arrow(values, kind):
    return pd.Series(pa.array(values).cast(kind), dtype=pd.ArrowDtype(kind))


def in_pandas(values):
    return pd.DataFrame({"v": values})


def in_polars(values, dtype=None):
    return pl.DataFrame({"v": pl.Series(values, dtype=dtype)})


def in_arrow(values):
    return pa.table({"v": values})


def ticks(count, dtype):
    return pl.Series([count]).cast(dtype)


def exactly(rows):
    """Column v as values that compare with no rounding."""
    column = rows["v"]
    if isinstance(rows, pl.DataFrame):
        column = column.to_arrow()
    if isinstance(column, pd.Series):
        return [each.item() if isinstance(each, np.floating) else each for each in column.array]
    return column.to_pylist()


CASES = {
    "polars nanoseconds": (in_polars(DAYS.as_unit("ns")), in_polars(MOMENT.asm8[None])),
    "polars finer unit": (in_polars(DAYS.as_unit("ms")), in_polars(MOMENT.asm8[None])),
    "polars zone": (
        in_polars(DAYS.as_unit("us").tz_localize("Asia/Tokyo")),
        in_polars(ticks(MOMENT.value, pl.Datetime("ns", "Asia/Tokyo"))),
    ),
    "polars duration": (
        in_polars((DAYS - DAYS[0]).as_unit("ms")),
        in_polars(ticks(86_400 * 10**9 + 1, pl.Duration("ns"))),
    ),
    "pandas finer unit": (in_pandas(DAYS), in_pandas([MOMENT])),
    "pandas zone": (in_pandas(DAYS.tz_localize("CET")), in_pandas([MOMENT.tz_localize("CET")])),
    "pandas duration": (in_pandas(DAYS - DAYS[0]), in_pandas([MOMENT - DAYS[0]])),
    "arrow-backed unit": (in_pandas(arrow(DAYS, pa.timestamp("s"))), in_pandas([MOMENT])),
    "arrow unit": (in_arrow(DAYS), in_arrow(MOMENT.asm8[None])),
    "float32": (in_pandas(TENTHS), in_pandas([2.00000001])),
    "float32, a short float64": (in_pandas(TENTHS), in_pandas([0.1])),
    "float32, too large": (in_pandas(TENTHS), in_pandas([1e39])),
    "float32, a large integer": (in_pandas(TENTHS), in_pandas([2**24 + 1])),
    "nullable float32": (in_pandas(pd.array(TENTHS, "Float32")), in_pandas([2.00000001])),
    "arrow-backed float32": (in_pandas(arrow(TENTHS, pa.float32())), in_pandas([2.00000001])),
    "polars float32": (in_polars(TENTHS), in_polars([0.1])),
    "arrow float32": (in_arrow(TENTHS), in_arrow([2.00000001])),
    "float64, a float32": (in_pandas(TENTHS.astype(float)), in_pandas(np.float32([0.65]))),
    "polars decimal": (in_polars(list(map(Decimal, range(60)))), in_polars([Decimal(7)])),
}


@pytest.mark.parametrize("case", CASES)
def test_the_model_gets_the_very_value(case):
    data, row = CASES[case]
    (value,) = exactly(row)

    def model(rows):
        return ["same" if each == value else "other" for each in exactly(rows)]

    explainer = aw.TabularExplainer(model, data)
    anchor = explainer.explain(row, max_samples=2000)
    assert anchor.prediction == "same"
    assert anchor.rule.matches(row).all()


def test_an_array_of_float32_takes_a_finer_row():
    explainer = aw.TabularExplainer(lambda rows: rows[:, 0] > 2, TENTHS[:, None])
    assert explainer.explain(np.array([2.00000001])).prediction
    assert not explainer.explain(np.float32([2])).prediction


def test_held_out_times_keep_their_finer_unit():
    explainer = aw.TabularExplainer(lambda rows: rows["v"].dt.nanosecond > 0, in_pandas(DAYS))
    anchor = explainer.evaluate({"v": MOMENT}, aw.Rule(), data=in_pandas([MOMENT] * 40))
    assert anchor.real_precision == 1


def test_polars_tells_a_null_from_a_nan():
    data = in_polars([None, float("nan"), 1.0, 2.0] * 20)
    explainer = aw.TabularExplainer(lambda rows: rows["v"].is_null(), data)
    assert [explainer.explain(data[i]).prediction for i in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("data", "value", "converted"),
    [
        (in_pandas(TENTHS.astype(float)), 2**53 + 1, float(2**53)),
        (in_pandas(TENTHS.astype(float)), Decimal("0.1000000000000000000001"), Decimal("0.1")),
        (in_pandas(range(60)), Decimal("1.0000000000000000000001"), 1),
        (in_polars(list(DAYS.date)), dt.datetime(2024, 1, 5, 12), dt.date(2024, 1, 5)),
        (in_pandas(arrow(DAYS, pa.date32())), dt.datetime(2024, 1, 5, 12), dt.date(2024, 1, 5)),
        (in_pandas(arrow(DAYS, pa.timestamp("s"))), DAYS[3].tz_localize("CET"), DAYS[3]),
        (in_pandas(DAYS), DAYS[3].tz_localize("CET"), DAYS[3]),
        (in_polars(list(map(Decimal, range(60)))), Decimal("7.25"), Decimal(7)),
    ],
)
def test_a_value_that_would_change_is_refused_and_works_once_converted(data, value, converted):
    explainer = aw.TabularExplainer(lambda rows: np.ones(len(rows), bool), data)
    with pytest.raises(ValueError, match="'v' must fit that column"):
        explainer.explain({"v": value})
    assert explainer.explain({"v": converted}).prediction


def test_a_time_of_day_with_nanoseconds_is_refused_and_works_as_a_count():
    data = in_polars(pl.Series(np.arange(60) * 10**9 + 1).cast(pl.Time))

    def model(rows):
        return rows["v"].cast(pl.Int64) % 2 == 1

    with pytest.raises(ValueError, match="Cast that column to Duration or Int64"):
        aw.TabularExplainer(model, data).explain(data[0])
    data = data.cast(pl.Int64)
    assert aw.TabularExplainer(model, data).explain(data[0]).prediction


def test_lists_keep_large_integers_beside_floats():
    data = [[2**60 + count, count / 2] for count in range(60)]
    explainer = aw.TabularExplainer(lambda rows: [int(row[0]) % 2 for row in rows], data)
    assert explainer.explain(data[1]).prediction == 1


def test_the_advice_for_a_table_of_three_dimensions_works():
    data = np.random.default_rng(0).random((200, 12, 3))

    def model(rows):
        return rows[:, 5, 1] > 0.5

    advice = r"data\.reshape\(len\(data\), -1\).*rows\.reshape\(-1, 12, 3\)"
    with pytest.raises(ValueError, match=advice):
        aw.TabularExplainer(model, data)
    flat = data.reshape(len(data), -1)
    anchor = aw.TabularExplainer(lambda rows: model(rows.reshape(-1, 12, 3)), flat).explain(flat[0])
    assert list(anchor.rule.features) == ["x16"]
