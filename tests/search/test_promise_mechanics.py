"""Small, exact tests of the steps on which the statistical promise rests."""

from dataclasses import replace

import numpy as np

import anchors_widget as aw
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Certifier
from anchors_widget.search.observed import fixed_sequence
from tests.support.tasks import finish


def flawless(size):
    yield
    return Count(size, size)


def test_all_the_interim_tests_of_a_path_share_one_error_budget(monkeypatch):
    alphas, n_rules = [], 40
    # Every rule fails its first interim test, looks promising, and fails its second.
    monkeypatch.setattr(Plan, "lower_bound", lambda plan, count, alpha: alphas.append(alpha) or 0)
    monkeypatch.setattr(Certifier, "_chance", lambda *_: 1)
    for threshold, share in config.GRID_ALPHA_SHARES.items():
        plan = Plan(threshold, confidence=0.95, alpha_share=share)
        certifier = Certifier(plan, Budget())
        for _ in range(n_rules):
            assert finish(certifier.test(flawless, plan.max_error_rate)) is None
    assert len(alphas) == 2 * n_rules * len(config.GRID_ALPHA_SHARES)
    assert 0.049 < sum(alphas) <= 0.05


def test_the_perturbed_sampler_keeps_a_cell_that_already_meets_the_rule():
    values = np.random.default_rng(0).random(2000)
    data, batches = np.column_stack([values, values]), []

    def model(rows):
        batches.append(rows)
        return rows[:, 0] > 0.5

    anchor = aw.TabularExplainer(model, data).evaluate([0.9, 0.9], "x0 > 0.5")
    size = anchor.evidence.precision.total
    ruled, original = [batch for batch in batches if len(batch) >= size][-1][:size].T
    assert (ruled > 0.5).all()
    assert ((ruled == original) == (original > 0.5)).all()


def test_the_fixed_sequence_stops_at_its_first_failure():
    passing, failing = Count(500, 500), Count(400, 500)
    certified = fixed_sequence([passing, failing, passing], Plan(0.95, confidence=0.95))
    assert [each.count for each in certified] == [passing]


def test_a_kept_rule_is_not_reused_once_the_model_has_changed_under_it():
    data, limits = np.random.default_rng(0).random((8000, 4)), np.array([0.85, 0.85, 0.85, -1])
    explainer = aw.TabularExplainer(lambda rows: (rows > limits).all(axis=1), data)
    row = [0.95, 0.95, 0.95, 0.95]
    assert set(explainer.explain(row).rule.features) == {"x0", "x1", "x2"}
    # The rows remembered at set-up and around the row might notice too, so those that could go.
    state = explainer._predictor.state
    background = explainer._backgrounds[state]
    background.fingerprint = background.fingerprint[~background.fingerprint.labels]
    ((_, caches),) = explainer._recent.values()
    initial = caches[state].initial
    initial |= {n: replace(each, fingerprint=each.fingerprint[:1]) for n, each in initial.items()}
    limits[3] = 0.3
    assert "x3" in explainer.explain(row).rule.features
