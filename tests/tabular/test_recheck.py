import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw

NAMES = {False: "approved", True: "declined"}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 100, (3000, 3)).round(), columns=["debt", "age", "rent"])
    return frame.set_axis([f"r{i}" for i in range(len(frame))])


def explainer_for(model, data, **options):
    return aw.TabularExplainer(model, data, class_names=NAMES, **options)


def last_month(rows):
    return rows["debt"] > 70


@pytest.fixture(scope="module")
def stored(data):
    rows = pd.concat([data[data.debt < 20].head(1), data[data.debt.between(72, 78)].head(1)])
    anchors = explainer_for(last_month, data).explain_many(rows, progress=False)
    return aw.Anchors.from_jsonl(anchors.to_jsonl())


def test_each_rule_keeps_its_then_and_the_broken_ones_show_first(data, stored):
    result = explainer_for(lambda rows: rows["debt"] > 85, data).recheck(stored, progress=False)
    frame = result.to_frame()
    assert frame["verdict"].tolist() == ["holds", "broken"]
    assert frame["prediction"].tolist() == ["approved", "declined"]
    assert frame.index.equals(stored.to_frame().index)
    true_precision = (data.debt > 85).sum() / stored[1].rule.matches(data).sum()
    assert result[1].lower_bound < true_precision < result[1].upper_bound < 0.95
    text = str(result)
    assert text.index("broken", 40) < text.index("holds", 40)
    assert "THEN declined" in text
    assert "Its own row now gets “approved”" in text


def test_a_broken_rules_upper_bound_is_not_rounded_up_to_its_threshold(data, stored):
    result = explainer_for(last_month, data).recheck(stored, progress=False)
    near_miss = replace(result[0], verdict="broken", lower_bound=0.926, upper_bound=0.9497)
    assert "92.6–94.97%" in str(replace(result, checks=(near_miss,)))


@pytest.mark.parametrize("sampler", ["perturbed", "realistic", "observed"])
def test_an_anchor_holds_for_the_model_that_it_came_from(data, sampler):
    explainer = explainer_for(last_month, data)
    anchor = explainer.explain(data[data.debt > 80].iloc[0], sampler=sampler)
    result = explainer.recheck(anchor, progress=False)
    assert (result[0].verdict, result[0].sampler) == ("holds", sampler)
    assert result == explainer.recheck([anchor], progress=False)
    assert aw.Recheck.from_json(result.to_json()) == result == pickle.loads(pickle.dumps(result))


def test_a_rule_right_on_its_threshold_is_seldom_decided(data, stored):
    """Exactly one row in twenty flips, whatever the rule does to the other columns."""
    marked = data.assign(age=np.arange(len(data)) % 20)
    verdicts = [
        explainer_for(lambda rows: last_month(rows) & (rows["age"] > 0), marked, random_state=seed)
        .recheck(stored[1], progress=False)[0]
        .verdict
        for seed in range(20)
    ]
    assert verdicts.count("undecided") >= 17


def test_a_band_keeps_its_bounds_where_the_new_explainer_cuts_elsewhere(data):
    old = aw.TabularExplainer(lambda rows: rows["rent"] * 1000.5, data, output="score")
    anchor = old.explain(data[data.rent > 90].iloc[0])
    for factor, verdict in ((1200.5, "holds"), (600.5, "broken")):
        new = aw.TabularExplainer(lambda rows, by=factor: rows["rent"] * by, data, output="score")
        check = new.recheck(anchor, progress=False)[0]
        assert (check.verdict, check.outcome) == (verdict, anchor.outcome)


def test_a_model_that_no_longer_gives_the_outcome_breaks_its_rule(data, stored):
    never = aw.TabularExplainer(lambda rows: ["approved"] * len(rows), data)
    assert [check.verdict for check in never.recheck(stored, progress=False)] == ["holds", "broken"]


def test_what_cannot_be_tested_is_undecided_and_says_why(data, stored):
    other = aw.TabularExplainer(lambda rows: np.where(last_month(rows), "no", "yes"), data)
    unnamed = other.recheck(stored, progress=False)
    assert {check.verdict for check in unnamed} == {"undecided"}
    assert "class_names" in unnamed[0].note
    narrower = explainer_for(lambda rows: rows["age"] > 50, data.drop(columns="debt"))
    failed = aw.Anchors([*stored, "ValueError: no"], labels=[None, None, "lost"])
    result = narrower.recheck(failed, progress=False)
    assert {check.verdict for check in result} == {"undecided"}
    assert "no feature debt" in result[0].note
    assert result.to_frame().index[-1] == "lost"


def test_rules_are_tested_on_new_columns_and_without_their_rows(data):
    summary = explainer_for(last_month, data).summarize(data.head(10), progress=False)
    wider = explainer_for(last_month, data.assign(extra=1.0))
    for given in (summary, summary.without_examples()):
        assert {check.verdict for check in wider.recheck(given, progress=False)} == {"holds"}


@pytest.mark.parametrize("given", ["anchors.jsonl", [1], 3])
def test_what_is_no_anchor_is_refused(data, given):
    with pytest.raises(TypeError, match="anchors must"):
        explainer_for(last_month, data).recheck(given)


def test_a_rule_is_not_blamed_for_the_explainers_other_options(data):
    twins = data.assign(rent=data["debt"])

    def model(rows):
        return rows["debt"] + rows["rent"] > 140

    anchor = explainer_for(model, twins, groups=[["debt", "rent"]]).explain([90, 50, 90])
    check = explainer_for(model, twins).recheck(anchor, progress=False)[0]
    assert check.verdict == "undecided"
    assert "groups=" in check.note


def test_a_moved_cut_is_named_and_another_target_is_not_tested(data):
    def explainer(**options):
        return aw.TabularExplainer(lambda rows: rows["debt"] / 100.5, data, **options)

    anchor = explainer(cutoffs=0.2).explain([25, 50, 50])
    check = explainer(cutoffs=0.6).recheck(anchor, progress=False)[0]
    assert check.verdict == "broken"
    assert "cut at 0.2, and now as a probability, cut at 0.6" in check.note
    anchor = explainer(output="score", target="price", cutoffs=0.2).explain([25, 50, 50])
    same = explainer(output="score", target="price").recheck(anchor, progress=False)[0]
    assert (same.verdict, same.row_outcome) == ("holds", "price > 0.2")
    other = explainer(output="score", target="years").recheck(anchor, progress=False)[0]
    assert other.verdict == "undecided"
