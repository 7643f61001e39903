"""The promise, by repeating the experiment on models whose precision is known exactly."""

import numpy as np
import pytest

import anchors_widget as aw
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Certifier, fewest_samples, passed, share_of_budget
from tests.support.tasks import finish

ROWS = 4000


class Coin:
    """Draws samples for a rule of a known precision."""

    def __init__(self, precision, rng):
        self.precision, self.rng, self.drawn = precision, rng, 0

    def __call__(self, size):
        self.drawn += size
        yield
        return Count(int(self.rng.binomial(size, self.precision)), size)


def planted(precision):
    """Under x0 = 1 the model says 1 for an exact share of x2, which no rule may name."""
    levels = np.arange(ROWS // 4) / (ROWS // 4)
    data = np.array([(a, b, c) for a in (0, 1) for b in (0, 1) for c in levels])
    return data, lambda rows: ((rows[:, 0] == 1) & (rows[:, 2] < precision - 1e-9)).astype(int)


def explanations(precision, threshold, runs):
    data, model = planted(precision)
    explainer = aw.TabularExplainer(model, data, exclude=["x2"])
    # Each row has random streams of its own.
    return [explainer.explain([1, run % 2, run / 1000], threshold=threshold) for run in range(runs)]


def test_the_shares_of_the_error_budget_never_exceed_it():
    assert 0.99 < sum(map(share_of_budget, range(10_000))) <= 1
    assert sum(config.GRID_ALPHA_SHARES.values()) == pytest.approx(1)


def test_certifying_095_takes_59_samples():
    assert fewest_samples(0.95, 0.05) == 59
    assert passed(Count(59, 59), Plan(0.95, 0.95), 0.05).lower_bound >= 0.95
    assert passed(Count(58, 58), Plan(0.95, 0.95), 0.05) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "plan", [Plan(0.95, 0.95), Plan(0.8, 0.9), Plan(0.99, 0.8), Plan(0.95, 0.95, effort=0.25)]
)
def test_testing_rule_after_rule_stays_within_the_error_budget(plan):
    rng, runs, errors = np.random.default_rng(0), 1500, 0
    for _ in range(runs):
        certifier, coin = Certifier(plan, Budget()), Coin(plan.threshold - 1e-9, rng)
        errors += any(finish(certifier.test(coin, plan.max_error_rate / 2)) for _ in range(6))
    assert 0 < errors / runs <= 1 - plan.confidence


def test_a_hopeless_test_is_given_up_where_samples_are_expensive():
    plan, budget = Plan(0.95, 0.95, effort=0.25), Budget(samples=5000)
    coin = Coin(0.8, np.random.default_rng(0))
    assert finish(Certifier(plan, budget).test(coin, 0.04)) is None
    assert coin.drawn <= plan.certify / 4
    assert budget.samples == 5000 - coin.drawn


@pytest.mark.parametrize(("precision", "threshold"), [(0.949, 0.95), (0.899, 0.9)])
@pytest.mark.slow
def test_a_rule_just_under_the_threshold_is_seldom_found(precision, threshold):
    found = [anchor.status == "found" for anchor in explanations(precision, threshold, 150)]
    assert np.mean(found) <= 0.05


@pytest.mark.slow
def test_a_rule_just_over_the_threshold_is_found_and_its_precision_is_hardly_inflated():
    anchors = explanations(0.964, 0.95, 150)
    found = [anchor for anchor in anchors if anchor.status == "found"]
    assert len(found) > 0.8 * len(anchors)
    pooled = sum((anchor.evidence.precision for anchor in found), Count())
    # The samples that pass the test also give the precision, and this is where that shows most.
    assert pooled.share == pytest.approx(0.964, abs=0.002)
    assert all(anchor.evidence.lower_bound >= 0.95 for anchor in found)


@pytest.mark.slow
def test_a_base_rate_just_under_the_threshold_is_seldom_unconditional():
    data = np.arange(1000.0)[:, None]
    explainer = aw.TabularExplainer(lambda rows: rows[:, 0] < 949, data, exclude=["x0"])
    statuses = [explainer.explain([row]).status for row in range(150)]
    assert statuses.count("unconditional") <= 0.05 * len(statuses)
    assert set(statuses) <= {"unconditional", "not_reached"}


@pytest.mark.parametrize(("precision", "least", "most"), [(0.945, 0, 0.05), (0.99, 0.9, 1)])
@pytest.mark.slow
def test_the_observed_sampler_keeps_the_promise_about_the_population(precision, least, most):
    def model(rows):
        return ((rows[:, 0] > 0.5) & (rows[:, 1] < precision)).astype(int)

    found = []
    for seed in range(60):
        data = np.random.default_rng(seed).random((1500, 2))
        explainer = aw.TabularExplainer(model, data, exclude=["x1"], sampler="observed")
        found.append(explainer.explain([0.9, 0.1]).status == "found")
    assert least <= np.mean(found) <= most


@pytest.mark.slow
def test_a_text_model_that_wavers_now_and_then_is_not_certified():
    rng = np.random.default_rng(0)

    def model(texts):
        return np.array(["good" in text for text in texts]) ^ (rng.random(len(texts)) < 0.06)

    runs = [aw.TextExplainer(model, random_state=seed).explain("a good film") for seed in range(60)]
    assert np.mean([anchor.status == "found" for anchor in runs]) <= 0.05


def test_a_refit_that_changes_only_a_rare_class_is_noticed():
    data, bar = np.random.default_rng(0).random((20_000, 4)), [0]
    for seed in range(3):
        bar[0] = 0
        explainer = aw.TabularExplainer(
            lambda x: (x[:, 0] > 0.99) & (x[:, 1] > bar[0]),
            data,
            sampler="observed",
            random_state=seed,
        )
        bar[0] = 0.4
        assert "x1" in explainer.explain([0.995, 0.9, 0.5, 0.5], threshold=0.9).rule.features


def test_copies_of_rows_are_pointed_out_to_the_observed_sampler():
    data = np.random.default_rng(0).random((600, 3))
    for rows, is_warned in [(data, False), (np.tile(data[:30], (20, 1)), True)]:
        anchor = aw.TabularExplainer(lambda x: x[:, 0] > 0.3, rows, sampler="observed").explain(
            [0.9] * 3
        )
        assert ("duplicate_rows" in [warning.code for warning in anchor.warnings]) == is_warned
