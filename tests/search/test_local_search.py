"""The candidate scorer and the local search, on a problem small enough to enumerate."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from anchors_widget.search.local_search import Objective, local_search
from anchors_widget.search.scorer import Scores, SurrogateScorer
from anchors_widget.search.space import BinCondition, FeatureBins, SearchSpace
from anchors_widget.search.surrogate import Surrogate

FEATURES = [FeatureBins(np.full(6, 1 / 6), ordered=6)] * 4
# On a full grid the features are independent, so a rule's flip rate is a mean over the grid.
GRID = np.random.default_rng(0).permutation(list(product(range(6), repeat=4))).T
OPTIONS = {
    feature: [(BinCondition.of(feature, np.arange(6) >= cut),) for cut in range(1, 6)]
    for feature in range(4)
}
EVERY_RULE = np.array(list(product(*np.arange(24).reshape(4, 6))))


def problem(seed):
    """A scorer for a model that rises with every feature, and that model's chances on the grid."""
    weights = np.random.default_rng(seed).exponential(0.6, (4, 6)).cumsum(axis=1)
    weights -= weights.mean(axis=1, keepdims=True)
    chances = expit(np.take_along_axis(weights, GRID, axis=1).sum(axis=0) + 0.5)
    groups = [(feature,) for feature in range(4)]
    space = SearchSpace(
        FEATURES, np.full(4, 5), groups, np.ones(4, bool), GRID, GRID, chances > 0.5
    )
    surrogate = Surrogate(FEATURES, np.append(weights, 0.5))
    return SurrogateScorer(space, surrogate, OPTIONS, size=2560, n_rows=GRID.shape[1]), chances


def test_scores_agree_with_counting_over_the_grid():
    scorer, chances = problem(0)
    rules = EVERY_RULE[::17]
    scores = scorer.score(rules)
    for index, choices in enumerate(rules):
        candidate, meets = scorer.candidate_of(choices), np.ones(len(chances), bool)
        for condition in candidate:
            meets &= condition.allowed[GRID[condition.feature]]
        assert scorer.choices_of(candidate).tolist() == choices.tolist()
        assert scores.conditions[index] == len(candidate)
        assert scores.covered[index] == meets.sum()
        assert scores.covered_flips[index] == (meets & (chances <= 0.5)).sum()
        assert scores.coverage[index] == pytest.approx(meets.mean(), abs=1e-3)
        assert scores.flip_rate[index] == pytest.approx(1 - chances[meets].mean(), rel=0.15)


@pytest.mark.parametrize("rule", [0, 200, 777, 1295])
def test_moves_score_as_the_rules_that_they_lead_to(rule):
    scorer, choices = problem(0)[0], EVERY_RULE[rule]
    moved = [np.where(np.arange(4) == option // 6, option, choices) for option in range(24)]
    np.testing.assert_allclose(
        scorer.score_moves(choices), scorer.score(np.array(moved)), rtol=1e-4
    )


@pytest.mark.parametrize(("max_rate", "max_conditions"), [(0.05, None), (0.15, None), (0.05, 2)])
def test_the_optimum_of_an_exhaustive_search_is_reached(max_rate, max_conditions):
    objective = Objective(lambda scores: scores.flip_rate, max_rate, max_conditions)
    gaps = []
    for seed in range(10):
        scorer, _ = problem(seed)
        rules, scores = local_search(scorer, scorer.free, objective, steps=6)
        assert len(rules) < len(EVERY_RULE) / 3
        best = objective(scorer.score(EVERY_RULE)).max()
        gaps.append(best - objective(scores).max())
    # It may stop at a local optimum. With single moves alone, it does in 3 to 6 of these problems.
    assert np.count_nonzero(np.abs(gaps) < 1e-4) >= 9


def test_the_objective_prefers_a_broad_short_rule_within_the_maximum_error_rate():
    def objective(flip_rate, coverage, conditions):
        scores = Scores(*np.array([[flip_rate, coverage, 0, 0, conditions, conditions]]).T)
        return Objective(lambda scores: scores.flip_rate, 0.05, max_conditions=3)(scores)[0]

    assert objective(0.04, 0.2, 2) > objective(0.01, 0.1, 2)
    assert objective(0.04, 0.2, 2) > objective(0.04, 0.21, 3)
    assert objective(0.04, 1e-30, 3) > objective(0.4, 1, 0)
    assert objective(0, 1, 4) == -np.inf
