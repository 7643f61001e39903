"""The search finds the true small rule, and nearly the broadest one."""

from itertools import product

import numpy as np
import pytest

import anchors_widget as aw

UNIFORM = np.random.default_rng(0).random((4000, 8))
COINS = np.random.default_rng(1).integers(0, 2, (4000, 10))


def explain_some(model, data, count=6, **options):
    explainer = aw.TabularExplainer(model, data)
    return [explainer.explain(row, **options) for row in data[:count]]


@pytest.mark.parametrize(
    ("data", "model", "features"),
    [
        (COINS, lambda x: x[:, 0] ^ x[:, 1], {"x0", "x1"}),
        (COINS, lambda x: x[:, :4].sum(axis=1) % 2, {"x0", "x1", "x2", "x3"}),
        (UNIFORM, lambda x: (x[:, 0] > 0.5) ^ (x[:, 3] > 0.5), {"x0", "x3"}),
        (UNIFORM, lambda x: (x[:, 2] * 10).astype(int) % 2, {"x2"}),
        (
            UNIFORM,
            lambda x: ((x[:, 0] * 4).astype(int) + (x[:, 1] * 4).astype(int)) % 2,
            {"x0", "x1"},
        ),
    ],
    ids=["xor", "parity", "xor of numbers", "stripes", "chequerboard"],
)
def test_models_of_interactions_get_their_true_features(data, model, features):
    for anchor in explain_some(model, data):
        assert anchor.status == "found"
        assert set(anchor.rule.features) == features


def test_a_tree_gets_the_path_of_its_row():
    def tree(x):
        left = np.where(x[:, 1] > 0.5, x[:, 2] > 0.5, x[:, 3] > 0.5)
        right = np.where(x[:, 4] > 0.5, x[:, 5] > 0.5, x[:, 6] > 0.5)
        return np.where(x[:, 0] > 0.5, left, right)

    anchors = explain_some(tree, UNIFORM, count=30)
    assert all(anchor.status == "found" for anchor in anchors)
    # A path has three conditions and covers an eighth of the rows.
    assert np.mean([len(anchor.rule) == 3 for anchor in anchors]) >= 0.75
    assert np.mean([anchor.coverage for anchor in anchors]) > 0.85 / 8


@pytest.mark.parametrize("threshold", [0.8, 0.95, 0.99])
def test_cuts_land_on_the_models_own_round_boundary(threshold):
    explainer = aw.TabularExplainer(lambda x: (x[:, 0] > 0.3) & (x[:, 0] <= 0.45), UNIFORM)
    assert str(explainer.explain([0.4] * 8, threshold=threshold).rule) == "x0 > 0.3 and ≤ 0.45"


def test_a_condition_that_the_threshold_does_not_need_is_left_out():
    explainer = aw.TabularExplainer(lambda x: (x[:, 0] > 0.5) & (x[:, 1] > 0.02), UNIFORM)
    assert explainer.explain([0.9] * 8).rule.features == ("x0",)
    assert explainer.explain([0.9] * 8, threshold=0.99).rule.features == ("x0", "x1")


def test_steps_come_most_useful_first():
    def model(x):
        return (x[:, 5] > 0.2) & (x[:, 1] > 0.8) & (x[:, 3] > 0.5)

    anchor = aw.TabularExplainer(model, UNIFORM).explain([0.9] * 8)
    assert anchor.rule.features == ("x1", "x3", "x5")
    assert [step.precision for step in anchor.steps] == pytest.approx([0.08, 0.4, 0.8, 1], abs=0.09)
    assert [step.real_precision for step in anchor.steps] == pytest.approx(
        [0.08, 0.4, 0.8, 1], abs=0.05
    )


@pytest.mark.parametrize("seed", range(3))
def test_most_of_the_coverage_of_an_exhaustive_search_is_reached(seed):
    # On a full grid the columns are independent, so a rule's precision is a count over it.
    grid = np.array(list(product(range(3), repeat=5)))
    rng = np.random.default_rng(seed)
    weights, pair = rng.normal(size=5), rng.normal()

    def model(x):
        return (x - 1) @ weights + pair * (x[:, 0] - 1) * (x[:, 1] - 1) > 0

    explainer, shares = aw.TabularExplainer(model, np.tile(grid, (8, 1))), []
    for row in grid[rng.permutation(len(grid))[:10]]:
        hits = model(grid) == model(row[None])
        runs = [
            [
                (column >= low) & (column <= high)
                for low in range(value + 1)
                for high in range(value, 3)
            ]
            for column, value in zip(grid.T, row, strict=True)
        ]
        rules = (np.all(choice, axis=0) for choice in product(*runs))
        best = max(meets.mean() for meets in rules if hits[meets].mean() >= 0.95)
        anchor = explainer.explain(row)
        assert hits[anchor.rule.matches(grid)].mean() >= 0.95
        shares.append(anchor.coverage / best)
    assert np.mean(shares) > 0.85


def test_a_model_that_is_a_coin_gets_an_honest_failure():
    rng = np.random.default_rng(0)
    anchor = aw.TabularExplainer(lambda x: rng.random(len(x)) < 0.5, UNIFORM).explain(UNIFORM[0])
    assert (anchor.status, anchor.stop_reason) == ("not_reached", "exhausted")
    assert anchor.evidence.lower_bound is None


def flagged_table(is_correlated):
    """x5 flags 1.2% of the rows: all of them where x0 > 0.9, or anywhere."""
    data = np.random.default_rng(0).random((6000, 6))
    data[:, 5] = (data[:, 0] > 0.9) & (data[:, 5] < 0.12)
    if not is_correlated:
        data[:, 5] = np.random.default_rng(1).permutation(data[:, 5])
    return data


def high_and_unflagged(x):
    """Under x0 > 0.9 it holds for 98.8% of perturbed rows, wherever the flags are."""
    return (x[:, 0] > 0.9) & (x[:, -1] == 0)


@pytest.mark.parametrize(("is_correlated", "status"), [(True, "not_reached"), (False, "found")])
def test_a_rule_that_real_rows_speak_against_is_not_found(is_correlated, status):
    # With two values of x0 and no other feature, there is no narrower rule to turn to.
    data = flagged_table(is_correlated)[:, [0, 5]]
    data[:, 0] = data[:, 0] > 0.9
    explainer = aw.TabularExplainer(high_and_unflagged, data, exclude=["x1"])
    anchor = explainer.explain([1, 0])
    assert (anchor.status, str(anchor.rule)) == (status, "x0 is 1")
    for result in (anchor, explainer.evaluate([1, 0], anchor.rule)):
        assert result.precision > 0.95
        assert (result.evidence.real_precision.upper_bound(0.05) < 0.95) == is_correlated
        assert ("real_rows_disagree" in [each.code for each in result.warnings]) == is_correlated


@pytest.mark.parametrize(
    ("is_correlated", "status", "reason"),
    [(True, "not_reached", "real_rows_disagree"), (False, "found", "certified")],
)
def test_a_rule_is_not_narrowed_just_to_escape_the_real_rows(is_correlated, status, reason):
    # A condition on any of x1 to x4 would leave too few real rows for a veto.
    data = flagged_table(is_correlated)
    explainer = aw.TabularExplainer(high_and_unflagged, data, exclude=["x5"])
    for row in data[high_and_unflagged(data)][:4]:
        anchor = explainer.explain(row)
        assert (anchor.status, anchor.stop_reason, anchor.rule.features) == (
            status,
            reason,
            ("x0",),
        )
        assert ("real_rows_disagree" in [each.code for each in anchor.warnings]) == is_correlated


@pytest.mark.parametrize("seed", range(3))
def test_a_row_far_outside_a_long_table_gets_one_condition(seed):
    data = np.random.default_rng(0).random((20_000, 8))
    explainer = aw.TabularExplainer(lambda x: x[:, 0] > 2, data, random_state=seed)
    anchor = explainer.explain([5, *data[0, 1:]])
    assert (anchor.status, anchor.rule.features) == ("found", ("x0",))


def test_the_observed_sampler_finds_exclusive_or():
    explainer = aw.TabularExplainer(
        lambda x: (x[:, 0] > 0.5) ^ (x[:, 1] > 0.5), UNIFORM, sampler="observed"
    )
    for row in ([0.2, 0.8], [0.9, 0.7]):
        assert set(explainer.explain(row + [0.5] * 6).rule.features) == {"x0", "x1"}


def test_a_few_hundred_real_rows_often_certify_a_rule_that_keeps_off_the_boundary():
    found = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        data = rng.normal(size=(450, 1)) + 0.6 * rng.normal(size=(450, 12))
        explainer = aw.TabularExplainer(lambda x: x.mean(axis=1) > -0.3, data, sampler="observed")
        found.append(explainer.explain([1.5] * 12).status == "found")
    assert np.mean(found) >= 0.6
