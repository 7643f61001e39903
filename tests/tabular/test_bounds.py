"""A condition describes the row, and a bound is on the right side of the model's own step."""

import operator

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw

RNG = np.random.default_rng(0)
DAY = pd.Timestamp("2024-01-01")
COLUMNS = {
    "few integers": (RNG.integers(18, 80, 4000), 40),
    "many integers": (RNG.integers(300, 850, 4000), 640),
    "between cuts": (RNG.integers(300, 850, 4000), 637),
    "hundredths": (RNG.integers(0, 300, 4000) / 100, 1.5),
    "floats": (RNG.random(4000), 0.3),
    "float32": (RNG.random(4000).astype(np.float32), np.float32(0.3)),
    "incomes": (RNG.integers(0, 120_000, 4000), 50_000),
    "dates": (DAY + pd.to_timedelta(RNG.integers(0, 700, 4000), "D"), pd.Timestamp("2025-01-01")),
}


@pytest.mark.parametrize("sampler", ["perturbed", "observed"])
@pytest.mark.parametrize("test", [operator.ge, operator.gt])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_bound_keeps_out_the_first_value_that_flips(kind, test, sampler):
    values, step = COLUMNS[kind]
    data = pd.DataFrame({"v": values, "other": np.arange(4000) % 7})
    explainer = aw.TabularExplainer(lambda rows: test(rows["v"], step), data, sampler=sampler)
    tried = pd.concat([data, data[:1].assign(v=step)]).astype(data.dtypes)
    for row in (data.loc[data["v"].idxmin()], data.loc[data["v"].idxmax()]):
        anchor = explainer.explain(row)
        same = (test(tried["v"], step) == anchor.prediction).to_numpy()
        meets = anchor.rule.matches(tried)
        assert anchor.status == "found"
        assert same[meets].all()
        assert meets.sum() > 0.9 * same.sum()


def test_a_column_of_codes_is_never_tried_at_a_value_that_it_lacks():
    rates = {10: 0, 25: 0, 35: 1, 70: 1}
    data = pd.DataFrame({"code": np.resize(list(rates), 1000)})
    explainer = aw.TabularExplainer(lambda rows: [rates[code] for code in rows["code"]], data)
    assert explainer.explain({"code": 10}).coverage == 0.5


@pytest.mark.parametrize("sampler", ["perturbed", "observed"])
def test_a_condition_borrows_no_coverage_from_missing_cells(sampler):
    rng = np.random.default_rng(1)
    income = np.where(rng.random(6000) < 0.3, np.nan, rng.integers(220, 245, 6000))
    data = pd.DataFrame({"income": income, "other": rng.random(6000)})
    explainer = aw.TabularExplainer(lambda rows: rows["income"].fillna(231) == 231, data)
    assert str(explainer.explain([231, 0.5], sampler=sampler).rule) in (
        "income > 230 and ≤ 231",
        "income = 231",
    )
    assert explainer.explain([np.nan, 0.5], sampler=sampler).coverage >= 0.28
