import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw

SIZE = 120
STEPS = np.arange(SIZE) % 6


def with_gaps(values, dtype=None):
    return pd.Series(values, dtype=dtype).mask(STEPS == 5)


@pytest.fixture(scope="module")
def table():
    days = pd.Timestamp("2024-03-29") + pd.to_timedelta(STEPS, "D")
    words = [f"word {step}" for step in STEPS]
    columns = {
        "signal": np.random.default_rng(0).normal(size=SIZE),
        **{dtype: STEPS.astype(dtype) for dtype in ("int8", "bool", "float16", "complex128")},
        "uint64": STEPS.astype("uint64") + np.uint64(2**63),
        "float32": with_gaps(STEPS / 10, "float32"),
        "infinite": np.where(STEPS == 0, np.inf, STEPS),
        "Int64": with_gaps(STEPS + 2**60, "Int64"),
        "Float64": with_gaps(STEPS / 3, "Float64"),
        "boolean": with_gaps(STEPS > 2, "boolean"),
        "text": with_gaps(words),
        "string": with_gaps(words, "string"),
        "arrow": with_gaps(STEPS, "int64[pyarrow]"),
        "arrow text": with_gaps(words, "string[pyarrow]"),
        "category": with_gaps(words, "category"),
        "ordered": pd.Categorical(STEPS, [5, 4, 3, 2, 1, 0, 9], ordered=True),
        "bins": pd.cut(STEPS, 3),
        "seconds": with_gaps(days.as_unit("s")),
        "zoned": with_gaps(days.tz_localize("Europe/Paris")),
        "duration": with_gaps(pd.to_timedelta(STEPS, "h")),
        "period": days.to_period("D"),
        "date": [dt.date(2024, 1, 1 + step) for step in STEPS],
        "decimal": [Decimal(int(step)) / 4 for step in STEPS],
        "mixed": [[1, "a", None, 2.5, b"b", (1, 2)][step] for step in STEPS],
        "sparse": pd.arrays.SparseArray(STEPS * 1.0, fill_value=0.0),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def explainer(table):
    return aw.TabularExplainer(lambda rows: rows["signal"] > 0, table)


@pytest.mark.parametrize("position", [0, 5], ids=["values", "gaps"])
def test_every_dtype_survives_json(table, explainer, position):
    anchor = explainer.evaluate(table.iloc[[position]], "signal > -5")
    read = aw.Anchor.from_json(anchor.to_json())
    assert read == anchor
    assert read._repr_html_() == anchor._repr_html_()
    pd.testing.assert_series_equal(read.instance, anchor.instance)
    for name in ("holds", "flips"):
        assert len(getattr(read, name))
        restored = getattr(read, name).astype(dict(table.dtypes[["category", "ordered"]]))
        pd.testing.assert_frame_equal(restored, getattr(anchor, name))
    assert dict(anchor.holds.dtypes) == {**dict(table.dtypes), "sparse": np.dtype(float)}
    assert list(read.holds["ordered"].cat.categories) == [5, 4, 3, 2, 1, 0]  # no row has the 9
    assert read.instance["Int64"] is pd.NA if position else read.instance["Int64"] == 2**60


def test_examples_keep_the_common_values_of_the_data(table, explainer):
    holds = explainer.evaluate(table.iloc[[0]], "signal > -5").holds
    for name in table.columns.drop(["sparse", "signal"]):
        assert set(map(repr, holds[name].tolist())) <= set(map(repr, table[name].tolist())), name


def test_without_examples_the_frames_are_empty_and_list_no_other_category(table, explainer):
    bare = explainer.evaluate(table.iloc[[0]], "signal > -5").without_examples()
    assert bare.holds.shape == bare.flips.shape == (0, table.shape[1])
    assert list(bare.holds["category"].cat.categories) == ["word 0"]
    assert "word 1" not in bare.to_json()
    assert aw.Anchor.from_json(bare.to_json()) == bare
