"""The realistic sampler. All data is synthetic."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.neighbors import KNeighborsClassifier

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.columns import numbers
from tests.tabular.invariants import codes, explain_and_check


def related(size, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(size, 1)) + 0.4 * rng.normal(size=(size, 8))


DATA, FRESH = related(3000), related(20_000, seed=1)


def high(rows):
    return rows.mean(axis=1) > 1


def realistic(model, data, **options):
    return aw.TabularExplainer(model, data, sampler="realistic", **options)


@pytest.fixture(scope="module")
def explainer():
    return realistic(high, DATA)


def test_rules_are_shorter_and_broader_and_hold_on_new_real_rows(explainer):
    rows = DATA[DATA.mean(axis=1) > 1.3][:5]
    ours = explainer.explain_many(rows, progress=False)
    theirs = explainer.explain_many(rows, sampler="perturbed", progress=False)
    assert {anchor.status for anchor in ours} == {"found"}
    assert np.mean([len(a.rule) for a in ours]) < 0.7 * np.mean([len(a.rule) for a in theirs])
    assert np.mean([a.coverage for a in ours]) > np.mean([a.coverage for a in theirs])
    for anchor in ours:
        assert high(FRESH[anchor.rule.matches(FRESH)]).mean() > 0.94
        assert aw.Anchor.from_json(anchor.to_json()) == anchor
        assert "Sampler: realistic" in str(anchor)
        assert "perturbed" not in str(anchor) + anchor.describe()


def test_a_result_is_the_same_however_the_sampler_was_chosen(explainer):
    later = aw.TabularExplainer(high, DATA)
    later.explain(DATA[1], sampler="realistic", max_samples=3000)
    for threshold in (0.8, 0.95):
        asked = later.explain(DATA[0], sampler="realistic", threshold=threshold)
        assert asked == explainer.explain(DATA[0], threshold=threshold)


@pytest.mark.parametrize("seed", range(3))
def test_max_samples_counts_what_set_up_did_not_label(seed):
    def pool_rows(sampler):
        spy, starts = Spy(high), []
        explainer = aw.TabularExplainer(spy, DATA, sampler=sampler, random_state=seed)
        spy.forget()
        options = {"sampler": "realistic", "max_samples": 4000, "progress": starts.append}
        assert explainer.explain([2.0] * 8, **options).cost.rows == spy.rows <= 4000
        sizes = zip(starts, spy.batches, strict=True)
        return sum(len(batch) for start, batch in sizes if start.stage == "setting up")

    assert pool_rows("realistic") == 0
    assert 0 < pool_rows("perturbed") < 2000


def test_coverage_never_rises_along_the_path(explainer):
    path = [explainer.explain([1.5] * 8, threshold=each / 100) for each in range(50, 100)]
    assert all(a.coverage >= b.coverage for a, b in pairwise(path))
    assert path[0].coverage > path[-1].coverage


def test_conditioning_gives_what_rejection_would(explainer):
    joint, rng = (
        explainer._backgrounds[explainer._predictor.state].pool.joint,
        np.random.default_rng(0),
    )
    rule = explainer.evaluate([1.0] * 8, "x0 > 0.5 and x3 < 1.2").rule
    build = explainer._dataset.table.build
    chance, draw = joint.given(rule)
    exact, free = build(draw(8000, rng)), build(joint.given(aw.Rule())[1](60_000, rng))
    assert rule.matches(exact).all()
    assert chance == pytest.approx(rule.matches(free).mean(), abs=0.005)
    for ours, theirs in zip(exact.T, free[rule.matches(free)].T, strict=True):
        assert ks_2samp(ours, theirs).pvalue > 0.001


def test_columns_that_determine_each_other_are_hardly_ever_mismatched():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((2000, 12))).add_prefix("x")
    data["grade"] = pd.cut(data["x0"], 8, labels=list("ABCDEFGH")).astype(str)
    spy = Spy(lambda rows: rows["x1"] > 0.5)
    anchor = realistic(spy, data).explain(data.iloc[0])
    samples = spy.batches[-2][-anchor.evidence.precision.total :]
    span = data.groupby("grade")["x0"].agg(["min", "max"]).loc[samples["grade"]].to_numpy()
    assert samples["x0"].between(*span.T).all()
    assert len(samples.merge(data)) < 0.05 * len(samples)  # and yet they are new rows


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_copy_of_the_real_input_never_stands_in_for_it(noise):
    rng = np.random.default_rng(5)
    real = rng.normal(size=(3000, 1))
    data = np.hstack([real + noise * rng.normal(size=(3000, 3)), real, DATA[:, :2]])
    explainer = realistic(lambda x: (x[:, 3] > 0.5) & (x[:, 4] > -1), data)
    for row in data[(real[:, 0] > 0.6) & (data[:, 4] > 0)][:4]:
        anchor = explainer.explain(row)
        assert (anchor.status, set(anchor.rule.features)) == ("found", {"x3", "x4"})


def test_groups_valid_and_exclude(table, contain):
    spy = Spy(lambda rows: (numbers(rows, "x") > 0.5) & (numbers(rows, "colour_red") == 1))
    dummies = ["colour_blue", "colour_green", "colour_red"]
    anchor = explain_and_check(
        spy,
        contain(pd.get_dummies(table, dtype=int)),
        sampler="realistic",
        groups=[dummies],
        exclude=["age"],
        valid=lambda rows: (numbers(rows, "age") > 30) | (numbers(rows, "x") < 0.7),
    )
    assert (anchor.status, set(anchor.rule.features)) == ("found", {"x", "colour"})
    for batch in spy.batches:
        assert (sum(numbers(batch, name) for name in dummies) == 1).all()
        assert ((numbers(batch, "age") > 30) | (numbers(batch, "x") < 0.7)).all()


@pytest.mark.parametrize("size", [1, 3, 40])
def test_a_tiny_table(size):
    anchor = realistic(high, DATA[:size]).explain([3.0] * 8)
    assert anchor.rule.matches(anchor.instance).all()
    assert "thin_support" in codes(anchor) or not anchor.rule


def test_thin_support_is_said():
    anchor = realistic(lambda x: x[:, 0] > 3.2, DATA).explain([3.5] * 8)
    assert (anchor.status, anchor.evidence.coverage.hits < 10) == ("found", True)
    assert "thin_support" in codes(anchor)


@pytest.mark.slow
def test_a_model_that_memorises_is_judged_on_rows_that_it_has_not_seen():
    data = np.random.default_rng(0).normal(size=(8000, 6))
    model = KNeighborsClassifier(1).fit(data[:2000], data[:2000, 0] > 0)
    explainer, fresh = realistic(model, data[:2000]), data[2000:]
    labels = model.predict(fresh)
    for row in fresh[np.abs(fresh[:, 0]) > 0.8][:5]:
        anchor = explainer.explain(row)
        assert anchor.status == "found"
        assert (labels[anchor.rule.matches(fresh)] == anchor.prediction).mean() > 0.93


@pytest.mark.slow
def test_a_rule_just_under_the_threshold_is_seldom_found():
    # Both halves of the table hold the same values of x1, so any mix of them has this precision.
    data = np.array([(a, b) for a in (0, 1) for b in np.arange(1000) / 1000])
    explainer = realistic(lambda x: (x[:, 0] == 1) & (x[:, 1] < 0.9485), data, exclude=["x1"])
    found = [explainer.explain([1, run / 1000]).status == "found" for run in range(80)]
    assert np.mean(found) <= 0.05


def test_a_summary_stops_when_a_further_rule_adds_next_to_nothing():
    data = np.random.default_rng(0).random((3000, 3))

    def model(x):
        return (x[:, 0] > 0.5) | ((x[:, 1] > 0.95) & (x[:, 2] > 0.95))

    rows = np.vstack([data[:8], [[0.1, 0.99, 0.99]]])
    summary = realistic(model, data).summarize(rows, progress=False)
    assert min(part.adds.hits for part in summary.contributions) >= 15
    assert "next to nothing" in " ".join(str(summary).split())
    assert aw.Summary.from_json(summary.to_json()) == summary
