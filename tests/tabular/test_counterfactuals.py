"""Counterfactuals are valid, spare nothing, and keep their limits. All data is synthetic."""

import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import anchors_widget as aw
from tests.support.models import Spy
from tests.tabular.columns import numbers, row_of

UNIFORM = np.random.default_rng(0).random((3000, 10))


def frame_of(row, data):
    return pd.DataFrame([row]).astype(data.dtypes)


def check(found, predict, row, data):
    """On the model itself: each is valid and needs all its changes, and they differ."""
    for each in found:
        assert predict(frame_of(each.instance, data))[0] == each.prediction != found.prediction
        assert frame_of({**row, **each.changes}, data).equals(frame_of(each.instance, data))
        for name in each.changes:
            undone = {**each.instance, name: row[name]}
            assert predict(frame_of(undone, data))[0] != each.prediction
    for first, second in combinations(found, 2):
        assert not set(first.changes) <= set(second.changes)
        ranks = [(len(each.changes), each.has_margin is False) for each in (first, second)]
        assert (ranks[0], first.distance) <= (ranks[1], second.distance + 1e-3)


def test_a_pipeline_on_mixed_columns(loan_explainer, loan_pipeline, loans):
    for _, row in loans[:6].iterrows():
        found = loan_explainer.counterfactuals(row)
        assert (len(found) > 0, found.reason) == (True, None)
        check(found, loan_pipeline.predict, row, loans)
        scores = loan_pipeline.predict_proba(frame_of(found[0].instance, loans))
        assert found[0].score == pytest.approx(scores[0, 1])


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (lambda rows: rows.credit_score > 640, {"credit_score": 641}),
        (lambda rows: rows.debt_to_income < 0.3, {"debt_to_income": 0.29}),
        (lambda rows: rows.applied_on >= "2025-06-01", {"applied_on": pd.Timestamp("2025-06-01")}),
        (lambda rows: rows.education > "college", {"education": "bachelor"}),
        (lambda rows: rows.housing == "own", {"housing": "own"}),
        (lambda rows: rows.has_cosigner, {"has_cosigner": True}),
    ],
)
def test_one_change_stops_at_the_boundary(loans, model, change):
    row = loans.query(
        "credit_score < 600 and debt_to_income > 0.4 and applied_on < '2025' and housing == 'rent' "
        "and education == 'school' and not has_cosigner"
    ).iloc[0]
    found = aw.TabularExplainer(model, loans).counterfactuals(row)
    assert [each.changes for each in found] == [change]
    flipping = [(p.feature, p.differences[0].new) for p in found.flip_points if p.differences]
    assert flipping == list(change.items())


def test_a_missing_value_can_be_filled_but_none_is_taken_away(loans):
    explainer = aw.TabularExplainer(lambda rows: rows.income > 80_000, loans)
    row = loans[loans.income.isna()].iloc[0]
    (filled,) = explainer.counterfactuals(row)
    assert 80_000 < filled.changes["income"] <= 85_000
    rich = loans[loans.income > 90_000].iloc[0]
    assert explainer.counterfactuals(rich)[0].changes == {"income": 80_000}


def test_an_empty_arrow_column_has_no_label_to_change_to():
    data = pd.DataFrame({"x": UNIFORM[:, 0], "empty": None})
    data = data.astype({"empty": "null[pyarrow]"})
    explainer = aw.TabularExplainer(lambda rows: rows.x > 0.5, data)
    (found,) = explainer.counterfactuals(data.iloc[[0]])
    assert list(found.changes) == ["x"]


def test_limits_are_kept(loan_pipeline, loans):
    denied_row = loans[loan_pipeline.predict(loans) == "denied"].query("credit_score > 620").iloc[0]
    explainer = aw.TabularExplainer(
        loan_pipeline, loans, fixed=["credit_score"], exclude=["income"]
    )
    directions = {"debt_to_income": (0.2, None), "late_payments": "up", "housing": ["mortgage"]}
    found = explainer.counterfactuals(denied_row, n=5, directions=directions)
    assert found
    check(found, loan_pipeline.predict, denied_row, loans)
    for changes in (each.changes for each in found):
        assert not {"credit_score", "income"} & set(changes)
        assert changes.get("debt_to_income", 1) >= 0.2
        assert changes.get("late_payments", 99) > denied_row.late_payments
        assert changes.get("housing", "mortgage") == "mortgage"
    assert any(
        "credit_score" in each.changes for each in explainer.counterfactuals(denied_row, fixed=[])
    )


def test_where_there_is_none_the_limits_are_named(loans, denied_row):
    explainer = aw.TabularExplainer(lambda rows: rows.credit_score > 640, loans)
    found = explainer.counterfactuals(
        denied_row, directions={"credit_score": "down"}, fixed=["housing"]
    )
    assert (len(found), len(found.to_frame())) == (0, 0)
    for text in (found.reason, found.describe(), " ".join(str(found).split())):
        assert "housing cannot change; credit_score can only go down" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["incme"]}, "fixed must name columns"),
        ({"fixed": "income"}, "fixed must be a list"),
        ({"directions": ["income"]}, "directions must be a dict"),
        ({"directions": {"incme": "up"}}, "directions must name columns"),
        ({"directions": {"income": "higher"}}, "'up', 'down' or"),
        ({"directions": {"housing": "up"}}, "have no order"),
        ({"directions": {"housing": ["castle"]}}, "castle"),
        ({"directions": {"income": (9, 1)}}, "low bound first"),
        ({"directions": {"applied_on": (1, 2)}}, "like the column's"),
        ({"directions": {"income": "up"}, "fixed": ["income"]}, "both in fixed and in directions"),
        ({"to": "maybe"}, "one of the outcomes"),
        ({"to": "denied"}, "than the row's own"),
    ],
)
def test_bad_limits_are_refused(loan_explainer, denied_row, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        loan_explainer.counterfactuals(denied_row, **options)


def test_groups_and_valid_are_honoured(table, contain):
    wide = pd.get_dummies(table, dtype=int).assign(twice=2 * table.x)
    data = contain(wide)
    spy = Spy(lambda rows: (numbers(rows, "twice") < 0.6) & (numbers(rows, "colour_blue") == 1))
    explainer = aw.TabularExplainer(
        spy,
        data,
        groups=[["colour_blue", "colour_green", "colour_red"], ["x", "twice"]],
        valid=lambda rows: (numbers(rows, "x") < 0.2) | (numbers(rows, "x") > 0.3),
    )
    spy.batches.clear()
    found = explainer.counterfactuals(row_of(data, 0))
    changes = found[0].changes
    assert changes == {
        "x": changes["x"],
        "twice": 2 * changes["x"],
        "colour_red": 0,
        "colour_blue": 1,
    }
    assert 0.17 < changes["x"] < 0.2
    assert not any((abs(numbers(batch, "x") - 0.25) < 0.05).any() for batch in spy.batches)


def test_bands_and_classes_can_be_asked_for():
    bands = aw.TabularExplainer(
        lambda x: 100 * x[:, 0], UNIFORM, cutoffs=[30, 60], class_names=["low", "middle", "high"]
    )
    row = [0.1] * 10
    assert bands.counterfactuals(row)[0].prediction == "middle"
    (high,) = bands.counterfactuals(row, to="high")
    assert (high.prediction, high.score) == ("high", pytest.approx(60.3, abs=0.3))
    classes = aw.TabularExplainer(lambda x: x[:, :3].argmax(axis=1), UNIFORM)
    assert {
        each.prediction for each in classes.counterfactuals([0.9, 0.8, 0.1, *row[3:]], to=2)
    } == {2}


@pytest.mark.parametrize("needed", [2, 4, 7])
@pytest.mark.parametrize("scores", [True, False])
def test_several_changes_are_found_with_or_without_scores(needed, scores):
    def model(x):
        total = (x > 0.6).sum(axis=1) - needed + 0.5
        return expit(total) if scores else total > 0

    best = aw.TabularExplainer(model, UNIFORM).counterfactuals([0.3] * 10, n=1)[0]
    assert len(best.changes) == needed
    assert all(0.6 < value < 0.61 for value in best.changes.values())


@pytest.mark.parametrize("seed", range(6))
def test_a_small_discrete_problem_gets_the_best_of_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    grid = np.array(list(product(range(4), repeat=5)))
    rare = rng.random(len(grid)) < 0.015

    def model(x):
        return rare[x @ 4 ** np.arange(4, -1, -1)]

    explainer = aw.TabularExplainer(model, grid)
    for row in grid[~rare][rng.integers(900, size=3)]:
        gaps = np.abs(grid[rare] - row) / 4
        best = min(zip((gaps > 0).sum(axis=1), gaps.sum(axis=1), strict=True))
        found = explainer.counterfactuals(row, n=1)[0]
        assert (len(found.changes), found.distance) == pytest.approx(best)


def test_they_repeat_and_are_stored(loan_explainer, loan_pipeline, loans, denied_row):
    found = loan_explainer.counterfactuals(denied_row)
    assert found == aw.TabularExplainer(loan_pipeline, loans).counterfactuals(denied_row)
    assert (
        aw.Counterfactuals.from_json(found.to_json()) == pickle.loads(pickle.dumps(found)) == found
    )
    assert list(found.to_frame()["prediction"]) == ["approved"] * len(found)
    assert "not advice" in found.describe()


def test_a_far_row_gets_no_more_changes_than_it_needs():
    data = np.random.default_rng(0).random((3000, 24))
    explainer = aw.TabularExplainer(lambda x: x.sum(axis=1), data, cutoffs=10)
    assert len(explainer.counterfactuals([0.1] * 24, n=1)[0].changes) == 9


def test_old_and_new_are_written_alike_and_only_allowed_rows_are_counted():
    data = pd.DataFrame({"amount": [1750, 5000] * 20, "year": [1990] * 20 + [2005] * 20})
    explainer = aw.TabularExplainer(lambda x: (x.amount > 2000) & (x.year > 2000), data)
    text = explainer.counterfactuals(data.iloc[-1]).describe()
    assert "amount had been 1,750 instead of 5,000" in text
    assert "year had been 1990 instead of 2005" in text
    none = explainer.counterfactuals(data.iloc[-1], fixed=data.columns)
    assert none.reason.startswith("No change is possible")


@pytest.mark.parametrize("options", [{"fixed": ["incme"]}, {"directions": {"income": "higher"}}])
def test_bad_default_limits_fail_before_the_model_is_called(loans, options):
    spy = Spy(lambda rows: rows.credit_score > 640)
    with pytest.raises(ValueError, match=next(iter(options))):
        aw.TabularExplainer(spy, loans[100:300], **options)
    assert not spy.batches


def test_a_group_takes_no_label_away(table):
    data = table.assign(colour=table.colour.mask(table.index % 3 == 1))
    explainer = aw.TabularExplainer(lambda rows: rows.colour.isna(), data, groups=[["colour", "x"]])
    assert not explainer.counterfactuals(data.iloc[0])


@pytest.mark.parametrize("groups", [None, {"person": ["age", "x"]}])
@pytest.mark.parametrize("limits", [{}, {"fixed": []}, {"directions": {"age": "up"}}])
def test_a_protected_column_never_changes_and_is_never_hidden(table, groups, limits):
    data = pd.get_dummies(table, dtype=int)
    explainer = aw.TabularExplainer(
        lambda rows: (rows.age > 50) | (rows.colour_blue == 1) | (rows.x < 0.3),
        data,
        groups=groups,
        protected=["age", "colour_red"],
    )
    row = data.query("age < 45 and x > 0.5 and colour_blue == 0").iloc[[0]]
    found = explainer.counterfactuals(row, **limits)
    assert all(list(each.changes) == ["x"] for each in found)
    assert found or groups
    assert {d.feature for point in found.flip_points for d in point.differences} <= {"x"}
    assert [p.withheld for p in found.flip_points if p.feature == "colour"] == ["protected"]
    stored = aw.Counterfactuals.from_json(found.to_json())
    assert set(stored.wording.protected) == {"age", "colour", *(groups or ())}


def test_an_answer_that_flips_back_gives_way_to_one_with_a_margin():
    def model(x):
        return ((x[:, 0] > 0.4) & (x[:, 0] < 0.43)) | (x[:, 0] > 0.7)

    (found,) = aw.TabularExplainer(model, UNIFORM).counterfactuals([0.3] * 10)
    assert (found.changes["x0"] > 0.7, found.has_margin) == (True, True)


def test_an_answer_without_a_margin_is_marked_and_comes_last():
    def model(x):
        return ((x[:, 0] > 0.4) & (x[:, 0] < 0.44)) | (x[:, 1] > 0.8)

    explainer = aw.TabularExplainer(model, UNIFORM)
    found = explainer.counterfactuals([0.3] * 10)
    assert [(*each.changes, each.has_margin) for each in found] == [("x1", True), ("x0", False)]
    assert explainer.counterfactuals([0.3] * 10, n=1)[0] == found[0]
