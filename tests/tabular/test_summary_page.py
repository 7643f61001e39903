"""What `y`, `by`, `versus` and `notes` add to a summary, and its cost. All data is synthetic."""

import pickle

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support import leaks
from tests.support.models import Spy

RNG = np.random.default_rng(0)
SEX = pd.Series(RNG.choice(["female", "male"], 3000), name="sex")
DATA = pd.DataFrame(
    {
        "hours": RNG.integers(10, 45, 3000) + 15 * (SEX == "male"),
        "age": RNG.integers(20, 70, 3000),
        "height": RNG.integers(150, 180, 3000) + 12 * (SEX == "male"),
    }
)
TRAIN, TEST, BY = DATA[:1500], DATA[1500:], SEX[1500:]


def model(rows):
    return np.where(rows["hours"] > 40, "high", "low")


def older(rows):
    return np.where((rows["hours"] > 40) & (rows["age"] <= 60), "high", "low")


@pytest.fixture(scope="module")
def explainer():
    return aw.TabularExplainer(model, TRAIN)


@pytest.fixture(scope="module")
def summary(explainer):
    options = {"y": older(TEST), "by": BY, "versus": older, "notes": "For <hiring>.\n\nA draft."}
    return explainer.summarize(TRAIN[:4], data=TEST, progress=False, **options)


def test_errors_and_differences_are_those_of_the_functions(summary):
    assert summary.errors[0].rule == aw.Rule("hours > 40 and age > 60")
    assert summary.errors.slices == aw.find_errors(model, TEST, older(TEST)).slices
    assert summary.differences.slices == aw.compare(model, older, TEST, older(TEST)).slices


def test_group_figures_are_counts_with_intervals(summary):
    table, said, truth = summary.by_group.set_index("group"), model(TEST), older(TEST)
    for name, row in table.iterrows():
        inside = (name == BY).to_numpy()
        assert (row["rows"], row["high"]) == (inside.sum(), (said == "high")[inside].mean())
        assert row["high_low"] < row["high"] < row["high_high"]
        assert row["error_rate"] == (said != truth)[inside].mean()
        assert row["error_rate_if_low"] == (said != truth)[inside & (truth == "low")].mean()
    assert list(table.index) == ["female", "male"]


def test_a_proxy_is_a_feature_that_the_model_uses(summary):
    assert summary.proxies["feature"].tolist() == ["hours"]
    assert 0.5 < summary.proxies["strength"][0] < 0.8


def test_the_page_has_each_part_that_had_an_input(summary, explainer, tmp_path):
    page = summary.save(tmp_path / "model.html").read_text("utf-8")
    parts = ["Where it is wrong", "Results by sex", "What differs", "For &lt;hiring&gt;."]
    assert all(part in page for part in parts)
    assert len(page) < 1_000_000
    assert aw.Summary.from_json(summary.to_json()) == summary == pickle.loads(pickle.dumps(summary))
    bare = explainer.summarize(TRAIN[:2], progress=False)
    assert (bare.errors, bare.differences, bare.by_group, bare.proxies) == (None,) * 4
    assert not any(part in bare.save(tmp_path / "bare.html").read_text("utf-8") for part in parts)


def test_by_can_name_a_column_of_data_that_the_model_does_not_take(summary, explainer):
    named = explainer.summarize(TRAIN[:1], data=TEST.assign(sex=BY), by="sex", progress=False)
    assert named.by_group["high"].tolist() == summary.by_group["high"].tolist()


def test_a_number_forms_four_groups_and_no_data_is_needed(explainer):
    summary = explainer.summarize(TRAIN[:1], by="age", versus=older(TRAIN), progress=False)
    sizes = [aw.Rule(name).matches(TRAIN).sum() for name in summary.by_group["group"]]
    assert summary.by_group["rows"].tolist() == sizes
    assert (len(sizes), sum(sizes)) == (4, len(TRAIN))
    assert summary.differences.overall.hits == (model(TRAIN) != older(TRAIN)).sum()


def test_a_regressor_has_a_mean_error_by_group():
    explainer = aw.TabularExplainer(lambda rows: 1.5 * rows["hours"], TRAIN)
    y = 1.5 * TEST["hours"] + 2 * (BY == "male")
    summary = explainer.summarize(TRAIN[:1], data=TEST, y=y, by=BY, progress=False)
    assert summary.by_group["mean_error"].tolist() == [0, 2]
    assert "Average error" in str(summary)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": older(TRAIN)}, "pass held-out rows as data"),
        ({"by": BY}, "pass data too"),
        ({"data": TEST, "by": "gender"}, "by must be a Series or a column"),
        ({"data": TEST, "by": SEX}, "by must have one value for each"),
        ({"data": TEST, "by": list(map(str, range(1500)))}, "at least two groups"),
        ({"data": TEST, "y": BY}, "y must hold the model's outcomes"),
        ({"notes": 3}, "notes must be text"),
    ],
)
def test_bad_input_names_its_cause(explainer, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        explainer.summarize(TRAIN[:1], progress=False, **options)


@pytest.mark.slow
def test_no_saved_form_holds_a_private_value(tmp_path):
    people = leaks.people(400, 0)
    explainer = aw.TabularExplainer(lambda rows: rows["age"] > 40, people, exclude=["illness"])
    y = (people.age > 40) ^ (people.salary > 70_000)
    for by in ("job", "salary", "born"):
        summary = explainer.summarize(people[:2], data=people, y=y, by=by, versus=y, progress=False)
        assert summary.by_group["rows"].min() >= 5
        text = leaks.result_text(summary) + leaks.page_text(summary.save(tmp_path / "model.html"))
        assert not leaks.leaks(text + summary.by_group.to_csv(), people)


def test_under_a_budget_each_step_keeps_to_it():
    spy, other = Spy(model), Spy(older)
    explainer = aw.TabularExplainer(spy, TRAIN, budget=500)
    options = {"data": TEST, "y": older(TEST), "by": BY, "versus": other}
    for_rule = explainer.explain_many(TRAIN[:1], progress=False)[0].cost.rows
    spy.batches.clear()
    summary = explainer.summarize(TRAIN[:1], progress=False, **options)
    assert summary.errors.overall.total == summary.covered.total == 500
    assert sum(map(len, other.batches)) == 500
    # The steps are the check of the model, more of the data, the held-out rows and the importances.
    assert sum(map(len, spy.batches)) - for_rule <= 4 * 500


@pytest.mark.slow
def test_the_default_summary_and_a_review_keep_to_their_costs(loan_pipeline, loans):
    explainer = aw.TabularExplainer(loan_pipeline, loans)
    summary = explainer.summarize(loans, progress=False)
    assert explainer.rows_scored <= 600_000
    assert explainer.summarize(loans, n_jobs=2, progress=False) == summary
    costs = []
    for n_rules in (0, 10):
        explainer = aw.TabularExplainer(loan_pipeline, loans)
        explainer.review(loans[:10], n_rules=n_rules, progress=False)
        costs.append(explainer.rows_scored)
    assert costs[1] - costs[0] <= 3500


def test_a_recheck_is_saved_with_the_real_precision_beside_each_verdict(summary, tmp_path):
    recheck = aw.TabularExplainer(older, TRAIN).recheck(summary, progress=False)
    broken = next(check for check in recheck if check.verdict == "broken")
    assert f"broken {broken.real_precision.share:.1%} (" in " ".join(str(recheck).split())
    assert "Precision on real rows" in recheck.save(tmp_path / "recheck.html").read_text("utf-8")


def test_no_few_rows_can_be_worked_out_from_the_other_groups(explainer):
    by = BY.mask(np.arange(len(BY)) < 2, "other")
    y = np.where(by == "female", "low", model(TEST))
    y[np.flatnonzero(by == "female")[0]] = "high"
    table = explainer.summarize(TRAIN[:1], data=TEST, y=y, by=by, progress=False).by_group
    assert table["rows"].sum() == len(TEST)
    assert table["group"].str.endswith(" or a rare value").sum() == 1
    assert table["error_rate_if_low"].isna().tolist() == [True, False]


def test_a_protected_feature_is_marked_wherever_a_rule_names_it():
    explainer = aw.TabularExplainer(model, TRAIN, protected=["hours"])
    summary = explainer.summarize(TRAIN[:2], data=TEST, y=older(TEST), progress=False)
    recheck = explainer.recheck(summary, progress=False)
    for result in (summary, summary.errors, recheck):
        assert set(result.to_frame()["protected"]) == {"hours"}
        assert "40 (protected)" in " ".join(str(result).split())
