"""A certified rule holds on new rows, and not only on the table that it was found on."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import anchors_widget as aw
from benchmarks.sections.new_rows import measure
from tests.support.models import Spy


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "most_false", "certified"), [(30, 7, 0), (100, 5, 28), (200, 3, 32)]
)
def test_rules_from_a_small_table_hold_on_new_rows(size, most_false, certified):
    found = measure(size, 1, "perturbed", tables=6)
    assert found["explained"] == 36
    assert found["false"] <= most_false
    assert found["certified"] >= certified


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spread", "n_free", "copies"),
    [(0.1, 0, 12), (0, 0, 12), (0.2, 0, 12), (0, 2, 12), (0.1, 0, 4)],
)
def test_realistic_rules_hold_for_new_customers(spread, n_free, copies):
    rng = np.random.default_rng(1)

    def customers(count):
        rows = rng.normal(size=(count, 8)).repeat(copies, axis=0)
        rows[:, 8 - n_free :] = rng.normal(size=(len(rows), n_free))
        return rows + spread * rng.normal(size=rows.shape)

    def model(rows):
        return rows[:, :4] @ [1, 0.8, 0.6, 0.4] > 0.8

    data, new = customers(300), customers(200_000 // copies)
    anchors = aw.TabularExplainer(model, data, sampler="realistic").explain_many(
        data[::copies][:16], progress=False
    )
    certified = [anchor for anchor in anchors if anchor.evidence.certification]
    precisions = [(model(new[a.rule.matches(new)]) == a.prediction).mean() for a in certified]
    assert len(certified) >= 10
    assert np.less(precisions, 0.947).sum() <= 3


@pytest.mark.parametrize("sampler", ["perturbed", "realistic"])
def test_a_tiny_table_of_measurements_certifies_nothing_and_says_so(sampler):
    data = np.random.default_rng(0).normal(size=(12, 3))
    anchor = aw.TabularExplainer(lambda rows: rows[:, 0] > 0, data, sampler=sampler).explain(
        data[0]
    )
    assert (anchor.status, anchor.stop_reason) == ("not_reached", "too_few_rows")
    assert anchor.rule.features == ("x0",)
    assert "with only 12 rows of data" in " ".join(str(anchor).lower().split())


@pytest.mark.parametrize("kind", ["raises", "missing", "looks up"])
def test_a_model_that_refuses_new_numbers_gets_none(kind):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])

    def model(rows):
        if kind == "looks up":
            return [dict(zip(data.a, data.a > 0, strict=True))[value] for value in rows.a]
        is_inside = rows.a.between(data.a.min(), data.a.max())
        assert kind == "missing" or is_inside.all()
        return (rows.a > 0).astype(float).where(is_inside)

    assert aw.TabularExplainer(model, data).explain(data.nlargest(1, "a")).rule.features == ("a",)


@pytest.mark.parametrize("seed", range(4))
def test_smoothed_numbers_keep_to_what_their_column_can_be(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(25, 200))
    table = pd.DataFrame(
        {
            "positive": rng.lognormal(0, 2, size),
            "share": rng.beta(0.5, 0.5, size).astype("float32"),
            "capped": rng.normal(size=size).clip(max=0.7),
            "gaps": np.where(np.arange(size) % 4, rng.normal(size=size), np.nan),
            "code": rng.integers(10_000, 99_999, size),
        }
    )
    data, spy = pl.from_pandas(table) if seed % 2 else table, Spy(lambda rows: rows["share"] > 0.5)
    anchor = aw.TabularExplainer(spy, data).explain(data[:1])
    sent = pd.DataFrame(
        np.concatenate([batch.to_numpy() for batch in spy.batches[:-1]]), columns=table.columns
    )
    assert all(list(batch.dtypes) == list(data.dtypes) for batch in spy.batches)
    assert sent.positive.nunique() > 10 * size
    assert sent.positive.min() > 0
    assert sent.share.between(0, 1).all()
    assert sent.capped.max() == 0.7
    assert 0.15 < sent.gaps.isna().mean() < 0.9
    assert sent.code.isin(table.code).all()
    assert anchor.evidence.coverage.total == size


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["natural", "oversampled"])
def test_the_observed_promise_holds_with_copies(kind):
    def model(rows):
        return rows.any(axis=1) if kind == "natural" else rows[:, 0] < 0.92

    def draw(size, rng):
        rows = rng.random((size, 6))
        return rows * (rng.random((size, 1)) > 0.06 * (kind == "natural"))

    new, n_false = draw(200_000, np.random.default_rng(99)), 0
    for seed in range(40):
        data = draw(600 if kind == "natural" else 150, rng := np.random.default_rng(seed))
        row = data[model(data)][0]
        if kind == "oversampled":
            data = np.vstack([data, rng.choice(data[model(data)], 1500)])
        anchor = aw.TabularExplainer(model, data, sampler="observed").explain(row)
        if anchor.evidence.certification:
            n_false += model(new[anchor.rule.matches(new)]).mean() < 0.947
    assert n_false <= 4  # the promise allows two on average


def test_the_realistic_samplers_memory_does_not_grow_with_the_number_of_labels():
    def peak(n_labels):
        codes = np.random.default_rng(0).integers(n_labels, size=(4000, 300))
        data = pd.DataFrame(codes).add_prefix("c").astype("category")
        explainer = aw.TabularExplainer(lambda rows: rows.c0 == 1, data)
        tracemalloc.start()
        try:
            _ = explainer._backgrounds[explainer._predictor.state].pool.joint
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20) < 1.5 * peak(2)
