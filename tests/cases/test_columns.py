"""Rules, samples and counterfactuals keep to the values that each column can take."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.invariants import codes

JOBS = ["clerk", "farm_hand", "farm_owner", "nurse"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def workers(rng, size=1500):
    labels = {"job": rng.choice(JOBS, size), "home town": rng.choice(["A", "B", "C"], size)}
    return pd.DataFrame({"x": rng.random(size), **labels})


ENCODINGS = {
    "get_dummies": pd.get_dummies,
    "first dropped": lambda table: pd.get_dummies(table, drop_first=True, dtype=int),
    "shuffled": lambda table: pd.get_dummies(table).iloc[:, [1, 5, 0, 3, 6, 2, 7, 4]],
    "no prefix": lambda table: pd.get_dummies(table, prefix="", prefix_sep=""),
    "array": lambda table: pd.get_dummies(table).to_numpy(float),
    "polars": lambda table: pl.from_pandas(table).to_dummies(["job", "home town"]),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_nothing_breaks_a_one_hot_set(encoding, rng):
    data = ENCODINGS[encoding](workers(rng))
    names = list(getattr(data, "columns", pd.get_dummies(workers(rng)).columns))
    jobs = [place for place, name in enumerate(names) if name.endswith(tuple(JOBS))]
    nurse = next(place for place in jobs if names[place].endswith("nurse"))
    spy = Spy(lambda rows: np.asarray(rows, dtype=float)[:, nurse] > 0)
    explainer = aw.TabularExplainer(spy, data)
    for position in range(4):
        row = data[position : position + 1]
        assert len(explainer.explain(row).rule) == 1
        assert len(explainer.counterfactuals(row)[0].differences) == 1
        assert len(explainer.reasons(row)) == 1
    held = np.concatenate([np.asarray(b, dtype=float)[:, jobs].sum(axis=1) for b in spy.batches])
    assert set(held) == ({0, 1} if encoding == "first dropped" else {1})


def test_options_and_rules_can_still_name_one_column_of_a_set(rng):
    data = pd.get_dummies(workers(rng))
    row = data.query("job_clerk").iloc[0]
    explainer = aw.TabularExplainer(lambda rows: rows.job_nurse | rows.job_farm_hand, data)
    measured = explainer.evaluate(row, "not job_nurse and job_farm_hand == 0")
    assert (measured.precision, measured.coverage) == (
        1,
        (data.job_clerk | data.job_farm_owner).mean(),
    )
    assert str(explainer.evaluate(row, "job_clerk").rule) == "job is clerk"
    changes = explainer.counterfactuals(row, directions={"job_nurse": "up"})
    assert [each.changes for each in changes] == [{"job_clerk": False, "job_nurse": True}]
    apart = aw.TabularExplainer(
        lambda rows: rows.job_clerk, data, categorical=list(data.filter(like="job"))
    )
    assert apart.explain(row).rule.features == ("job_clerk",)


def test_flags_that_seldom_meet_by_chance_are_no_set(rng):
    data = pd.DataFrame(rng.random((400, 12)) < 0.02).add_prefix("has_")
    data["x"] = rng.random(400)
    assert len(aw.TabularExplainer(lambda rows: rows.x > 0.5, data).reasons(data[:1]).effects) == 13


@pytest.mark.parametrize(("n_stores", "dtype"), [(40, int), (40, float), (300, int)])
def test_a_counterfactual_proposes_only_stores_that_exist(n_stores, dtype, rng):
    stores = rng.choice(np.arange(10_000, 100_000), n_stores, replace=False)
    data = pd.DataFrame({"store": rng.choice(stores, 4000).astype(dtype), "x": rng.random(4000)})
    spy = Spy(lambda rows: rows.store.isin(stores[: n_stores // 2]))
    explainer = aw.TabularExplainer(spy, data)
    for position in range(6):
        assert explainer.counterfactuals(data.iloc[[position]])[0].changes["store"] in stores
    assert all(batch.store.isin(stores).all() for batch in spy.batches)


@pytest.mark.parametrize("kind", ["counts", "amounts"])
def test_no_value_is_proposed_inside_a_wide_gap(kind, rng):
    known = rng.poisson(2, 3000) if kind == "counts" else rng.uniform(0, 20, 3000)
    data = pd.DataFrame({"priors": np.where(np.arange(3000) % 5, known, -9), "x": rng.random(3000)})
    spy = Spy(lambda rows: rows.priors > -4)
    (change,) = aw.TabularExplainer(spy, data).counterfactuals(data[:1], n=1)
    assert 0 <= change.changes["priors"] < 1
    assert not any(batch.priors.between(-8.9, -0.1).any() for batch in spy.batches)


@pytest.mark.parametrize(("n_cities", "size"), [(100, 6000), (4000, 60_000)])
def test_a_less_common_label_that_flips_the_model_is_found(n_cities, size, rng):
    weights = np.linspace(3, 1, n_cities)
    numbers = rng.choice(n_cities, size, p=weights / weights.sum())
    data = pd.DataFrame({"city": [f"c{number}" for number in numbers], "x": rng.random(size)})
    flipping = set(data.city.value_counts().index[-(3 * n_cities // 10) :])
    explainer = aw.TabularExplainer(
        lambda rows: rows.city.isin(flipping), data, categorical=["city"]
    )
    row = data[~data.city.isin(flipping)][:1]
    assert explainer.counterfactuals(row)[0].changes["city"] in flipping


def test_with_no_answer_every_column_that_was_left_alone_is_named(rng):
    days = pd.date_range("2020-01-01", periods=600).strftime("%d/%m/%Y")
    notes = [f"a long remark about case {number}" for number in range(600)]
    data = pd.DataFrame(
        {"visit": days, "note": notes, "x": rng.random(600), "age": rng.integers(9, size=600)}
    )
    explainer = aw.TabularExplainer(lambda rows: rows.visit.str[-1] == "0", data, fixed=["age"])
    reason = explainer.counterfactuals(data[:1]).reason
    assert "visit and note stayed the same" in reason
    assert "age cannot change" in reason


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_missing_value_can_be_filled_in_under_a_direction(direction, loans):
    explainer = aw.TabularExplainer(lambda rows: rows.income > 50_000, loans)
    row = loans[loans.income.isna()][:1]
    changes = explainer.counterfactuals(row, directions={"income": direction})
    assert changes[0].changes["income"] > 50_000


@pytest.mark.parametrize("score", [649.5, 649.001, 649.999, 648.5, 650.5])
def test_a_rule_is_true_of_a_fraction_in_a_column_of_whole_numbers(score, loans):
    explainer = aw.TabularExplainer(lambda rows: rows.credit_score > 649, loans)
    anchor = explainer.explain(row := {**loans.iloc[0], "credit_score": score})
    assert anchor.status == "found"
    assert anchor.rule.matches(row).all()


@pytest.mark.parametrize("offset", ["1ms", "-1ms"])
def test_a_rule_is_true_of_a_time_that_is_finer_than_its_column(offset, rng):
    start = pd.Timestamp("2024-01-01")
    days = (start + pd.to_timedelta(rng.integers(20, size=900), "D")).as_unit("s")
    cut = start + pd.Timedelta(days=10)
    explainer = aw.TabularExplainer(lambda rows: rows.day > cut, pd.DataFrame({"day": days}))
    anchor = explainer.explain(row := {"day": cut + pd.Timedelta(offset)})
    assert anchor.rule.matches(row).all()


@pytest.mark.parametrize("n_headers", [1, 6])
def test_repeated_header_lines_make_no_correlation(n_headers, rng):
    data = pd.DataFrame({"size": rng.integers(100, size=1000).astype(str), "country": "NL"})
    data.loc[500 : 499 + n_headers] = ["size", "country"]
    explainer = aw.TabularExplainer(lambda d: pd.to_numeric(d["size"], errors="coerce") > 50, data)
    anchor = explainer.explain(data[:1])
    assert anchor.rule.features == ("size",)
    assert "correlated_feature" not in codes(anchor)


@pytest.mark.parametrize("pattern", ["{} bhp", "{}kg", "{} m2", "USD {},000"])
def test_numbers_with_a_unit_earn_a_warning_and_stay_text(pattern, rng):
    cells = [pattern.format(number) for number in rng.integers(40, 200, 3000)]
    data = pd.DataFrame({"power": cells, "also": cells, "x": rng.random(3000)})
    anchor = aw.TabularExplainer(lambda rows: rows.x > 0.5, data).explain(data[:1])
    (warning,) = (each for each in anchor.warnings if each.code == "numbers_with_units")
    assert "convert it to numbers" in warning.message
    assert "also" in warning.message
    assert anchor.holds.power.isin(cells).all()


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64"])
def test_an_integer_that_pandas_rounded_to_a_float_is_refused(dtype, rng):
    data = pd.DataFrame(
        {"big": pd.array(2**60 + rng.integers(9, size=200), dtype), "x": rng.random(200)}
    )
    explainer = aw.TabularExplainer(lambda rows: rows.big % 2 == 1, data)
    with pytest.raises(ValueError, match=r"'big'.*one-row frame"):
        explainer.explain(data.astype(float).iloc[0])
    assert explainer.explain(data.iloc[[0]]).instance["big"] == data.big[0]


@pytest.mark.parametrize("width", [0.5, 0.002], ids=["often", "too seldom for set-up to notice"])
def test_a_lucky_draw_is_no_counterfactual(width, rng):
    data, lots = (
        pd.DataFrame(rng.normal(size=(2000, 3)), columns=[*"abc"]),
        np.random.default_rng(1),
    )

    def model(rows):
        return np.where(rows.a.abs() <= width, lots.random(len(rows)) < 0.5, rows.a > 0)

    explainer = aw.TabularExplainer(model, data)
    for _, row in data.query("a < -0.6")[:6].iterrows():
        (change,) = explainer.counterfactuals(row)
        assert change.changes.keys() == {"a"}
        assert change.changes["a"] > width


@pytest.mark.parametrize("seed", range(12))
def test_on_random_tables_rules_are_true_and_counterfactuals_are_possible(seed):
    rng = np.random.default_rng(seed)
    size, float_type = (
        (80, 400, 1500)[seed % 3],
        ("float64", "float32", "Float64", "float64")[seed % 4],
    )
    table = pd.DataFrame(
        {
            "amount": pd.Series(rng.lognormal(8, 1, size).round(2)).astype(float_type),
            "count": np.where(rng.random(size) < 0.2, -9, rng.poisson(2, size)),
            "store": rng.choice(rng.integers(10_000, 99_999, 8), size),
            "unread": rng.normal(size=size),
            "job": rng.choice(JOBS, size),
        }
    )
    table = pd.get_dummies(table, dtype=(bool, int, float)[seed // 4])
    jobs, weights = list(table.filter(like="job_")), rng.normal(size=7)

    def model(rows):
        numbers = [
            np.log(np.asarray(rows["amount"], dtype=float)) - 8,
            np.asarray(rows["count"]) / 3,
        ]
        flags = [
            np.asarray(rows["store"]) % 2,
            *(np.asarray(rows[job], dtype=float) for job in jobs),
        ]
        return weights @ [*numbers, *flags] > 0

    data = pl.from_pandas(table) if seed % 2 else table
    explainer = aw.TabularExplainer(model, data)
    for position in range(3):
        row = data[position : position + 1]
        anchor = explainer.explain(row)
        assert anchor.prediction == model(row)[0]
        assert anchor.rule.matches(row).all()
        assert "unread" not in anchor.rule.features
        changed = [
            each.instance.to_frame().T.infer_objects() for each in explainer.counterfactuals(row)
        ]
        assert all(model(each)[0] != anchor.prediction for each in changed)
        made_up = pd.concat([*changed, anchor.holds, anchor.flips])
        assert (made_up[jobs].astype(int).sum(axis=1) == 1).all()
        assert made_up["store"].isin(table["store"]).all()
        assert made_up["count"].isin(table["count"]).all()


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_a_check_of_a_bound_sends_the_rows_own_kind_of_missing_value(missing):
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"a": rng.random(600), "gap": [None, float("nan"), 1.5] * 200})
    row = pl.DataFrame({"a": [0.9], "gap": [missing]}, schema=data.schema)
    space = aw.TabularExplainer(lambda rows: rows["a"] > 0.5, data).session(row).space
    rule = space.check_rule("a > 0.5")
    for build in (
        space.probe_bounds(rule, rule, rng, print).build,
        space.over(space.dataset).build,
    ):
        assert build(space.instance()).equals(row)
