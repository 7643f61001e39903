"""Examples are made up, yet each meets the rule and gets the prediction listed for it."""

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support.leaks import people
from tests.support.models import Spy

SAMPLERS = ("perturbed", "realistic", "observed")


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_examples_are_true_and_copy_no_row(sampler, loan_explainer, loan_pipeline, loans):
    real, with_flips = set(loans.astype(str).itertuples(index=False)), []
    for position in range(8):
        anchor = loan_explainer.explain(loans.iloc[position], sampler=sampler, threshold=0.9)
        holds, flips = anchor.holds, anchor.flips
        assert len(holds) == 12
        assert (loan_pipeline.predict(holds) == anchor.prediction).all()
        assert not len(flips) or (loan_pipeline.predict(flips) != anchor.prediction).all()
        examples = pd.concat([holds, flips])
        assert anchor.rule.matches(examples).all()
        assert not examples.duplicated().any()
        assert real.isdisjoint(examples.astype(str).itertuples(index=False))
        if anchor.evidence.precision.misses:
            with_flips.append(len(flips) > 0)
        assert "(made-up)" in str(anchor)
    assert np.mean(with_flips) >= 0.8


def test_an_id_free_text_and_an_excluded_column_take_the_rows_own_value():
    table = people(500, 0)
    anchor = aw.TabularExplainer(lambda d: d.age > 40, table, exclude=["illness"]).explain(
        table[:1]
    )
    for name in ("email", "note", "illness"):
        assert set(anchor.holds[name]) == {table.loc[0, name]}
    assert anchor.holds["job"].nunique() > 1


def test_examples_cost_one_call_of_at_most_300_rows(loan_pipeline, loans, denied_row):
    spy, stages = Spy(loan_pipeline.predict), []
    explainer = aw.TabularExplainer(spy, loans)
    spy.forget()
    explainer.explain(denied_row, progress=lambda progress: stages.append(progress.stage))
    sizes = [len(b) for b, stage in zip(spy.batches, stages, strict=True) if "examples" in stage]
    assert len(sizes) == 1
    assert sizes[0] <= 300


def test_examples_keep_the_pairs_of_the_data():
    rng = np.random.default_rng(0)
    role = rng.choice(["husband", "wife", "single"], 2000)
    sex = np.where(
        role == "single", rng.choice(["f", "m"], 2000), np.where(role == "wife", "f", "m")
    )
    table = pd.DataFrame({"role": role, "sex": sex, "x": rng.random(2000), "y": rng.random(2000)})
    explainer = aw.TabularExplainer(lambda rows: rows.x + rows.y > 1, table)
    anchors = [explainer.explain(row) for _, row in table[:5].iterrows()]
    examples = pd.concat([part for anchor in anchors for part in (anchor.holds, anchor.flips)])
    assert not len(examples.query("role + sex in ['husbandf', 'wifem']"))


@pytest.mark.parametrize("rows_a_store", [2, 30])
def test_a_model_that_takes_only_known_codes_is_still_explained(rows_a_store):
    rng = np.random.default_rng(0)
    stores = rng.choice(np.arange(10_001, 99_999, 10), 41, replace=False)
    table = pd.DataFrame({"store": [*np.repeat(stores[1:], rows_a_store), stores[0]]})
    table["x"] = rng.integers(10, size=len(table))

    def model(rows):
        if not rows.store.isin(stores).all():
            raise ValueError("unknown store")
        return rows.x > 4

    anchor = aw.TabularExplainer(model, table).explain(table[:1])
    assert anchor.status == "found"
    assert anchor.holds.store.isin(stores).all()
    assert len(anchor.holds) or rows_a_store == 2


def test_a_column_that_is_mostly_zero_keeps_its_other_values_in_round_numbers():
    rng = np.random.default_rng(0)
    bonus = rng.uniform(1000, 9000, 2000).round(2) * (np.arange(2000) % 10 == 0)
    table = pd.DataFrame({"bonus": bonus, "x": rng.random(2000)})
    holds = aw.TabularExplainer(lambda rows: rows.bonus > 500, table).explain(table[:1]).holds
    assert holds.bonus.nunique() > 1
    assert (holds.bonus % 10 == 0).all()


def test_examples_keep_a_sum_and_a_ratio_within_a_group():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.uniform([2e4, 1e3], [9e4, 9e3], (600, 2)).round(2), columns=["pay", "debt"]
    )
    table = table.assign(
        left=table.pay - table.debt, ratio=table.debt / table.pay, x=rng.random(600)
    )
    groups = [["pay", "debt", "left", "ratio"]]
    holds = aw.TabularExplainer(lambda d: d.x > 0.5, table, groups=groups).explain(table[:1]).holds
    assert holds.pay.nunique() > 3
    assert set(holds.pay).isdisjoint(table.pay)
    assert np.allclose(holds.left, holds.pay - holds.debt)
    assert np.allclose(holds.ratio, holds.debt / holds.pay)


def test_examples_are_valid():
    table = people(500, 1)[["age", "salary"]]

    def valid(rows):
        return rows.salary < 2000 * rows.age

    table = table[valid(table)]
    anchor = aw.TabularExplainer(lambda d: d.age > 40, table, valid=valid).explain(table[:1])
    assert len(anchor.holds)
    assert valid(anchor.holds).all()


def test_where_every_possible_row_is_real_only_those_that_five_rows_share_are_shown():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((200, 4)) < [0.5, 0.5, 0.2, 0.1], columns=list("abcd"))
    anchor = aw.TabularExplainer(lambda rows: rows.a, table).explain(table[:1])
    copies = [(table == example).all(axis=1).sum() for _, example in anchor.holds.iterrows()]
    assert copies
    assert all(count == 0 or count >= 5 for count in copies)


def test_flips_that_no_made_up_row_shows_are_accounted_for():
    table = people(500, 2)
    table["illness"] = np.where(np.arange(500) % 50 == 49, "asthma", "none known")
    explainer = aw.TabularExplainer(lambda d: d.illness == "asthma", table, exclude=["illness"])
    anchor = explainer.explain(table[:1])
    assert anchor.evidence.precision.misses
    assert not len(anchor.flips)
    assert "without a rare or private value" in " ".join(str(anchor).split())
