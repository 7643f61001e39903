import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchors_widget as aw
from tests.tabular.columns import COMMON, CONTAINERS, KINDS, make_column
from tests.tabular.invariants import explain_and_check, model_of


@st.composite
def mixed_tables(draw):
    container = draw(st.sampled_from(list(CONTAINERS)))
    offered = list(KINDS if container == "pandas" else COMMON)
    kinds = draw(st.lists(st.sampled_from(offered), min_size=1, max_size=5, unique=True))
    size = draw(st.sampled_from([300, 40, 5, 1]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = {kind: make_column(kind, rng, size, draw(st.booleans())) for kind in kinds}
    return CONTAINERS[container](pd.DataFrame(columns)), draw(st.integers(0, size - 1))


@settings(max_examples=60)
@given(mixed_tables(), st.sampled_from(["perturbed", "observed"]))
def test_any_mixed_table_keeps_the_invariants(table_and_position, sampler):
    data, position = table_and_position
    model = model_of(data, list(data.columns)[:2], position)
    explain_and_check(model, data, position, sampler=sampler)


def test_a_bound_amended_while_certifying_keeps_the_invariants():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({kind: make_column(kind, rng, 300, False) for kind in ("tiny", "infinite")})
    anchor = explain_and_check(model_of(data, list(data.columns), 0), data)
    assert not anchor.rule[0].high_closed


@pytest.mark.parametrize(
    "column",
    [
        lambda days: pd.Series(np.array(days, "M8[s]")),
        lambda days: pd.Series([dt.date.fromisoformat(day) for day in days], dtype=object),
        lambda days: pd.Series([dt.datetime.fromisoformat(day) for day in days], dtype=object),
        pd.Series,
    ],
    ids=["seconds", "date objects", "datetime objects", "text"],
)
@pytest.mark.parametrize("position", [0, 1])
def test_dates_beyond_the_range_of_nanoseconds_are_dates(column, position):
    ordinary = [str(dt.date(2024, 1, 1) + dt.timedelta(day)) for day in range(98)]
    data = pd.DataFrame({"ends": column(["2999-12-31", "1600-01-01"] * 20 + ordinary)})
    year = str(data["ends"][position])[:4]
    anchor = explain_and_check(
        lambda rows: rows["ends"].astype(str).str.startswith(year).to_numpy(bool), data, position
    )
    assert [type(condition) for condition in anchor.rule] == [aw.Range]
    assert anchor.rule.matches(data).sum() == 20
