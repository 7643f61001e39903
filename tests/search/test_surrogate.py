import numpy as np
import pytest
from scipy.special import expit

from anchors_widget.search.space import FeatureBins
from anchors_widget.search.surrogate import GLOBAL, LOCAL, Surrogate

FEATURES = [
    FeatureBins(np.full(20, 0.05), ordered=20),
    FeatureBins(np.full(4, 0.25)),
    FeatureBins(np.full(20, 0.05), ordered=20),
]
RNG, COUNT = np.random.default_rng(0), 40_000
BINS = RNG.integers([[20], [4], [20]], size=(3, COUNT))
SLOPE, LABELS = np.linspace(-2, 2, 20), np.array([1.0, -1.5, 0.0, 0.5])
LOG_ODDS = SLOPE[BINS[0]] + LABELS[BINS[1]] + 0.7
HITS = RNG.random(COUNT) < expit(LOG_ODDS)


def fitted(hits, sample_weight=1.0, scope=GLOBAL):
    surrogate = Surrogate(FEATURES)
    surrogate.fit(BINS, hits, np.ones(len(hits)) * sample_weight, scope, steps=9)
    return surrogate


@pytest.mark.parametrize("scope", [GLOBAL, LOCAL])
def test_planted_weights_are_recovered(scope):
    surrogate = fitted(HITS, scope=scope)
    for feature, planted in enumerate([SLOPE, LABELS, np.zeros(20)]):
        weights = surrogate.of_feature(feature)
        assert weights - weights.mean() == pytest.approx(planted, abs=0.25)
    assert np.abs(surrogate.log_odds(BINS) - LOG_ODDS).mean() < 0.12
    assert surrogate.spread() == pytest.approx([np.abs(SLOPE).mean(), 0.75, 0], abs=0.08)


@pytest.mark.parametrize("cut", [3, 13])
def test_a_step_stays_sharp_and_in_its_place(cut):
    chances = np.where(BINS[0] >= cut, 0.95, 0.05)
    jumps = np.diff(fitted(np.random.default_rng(1).random(COUNT) < chances).of_feature(0))
    assert jumps[cut - 1] == pytest.approx(2 * np.log(19), abs=0.5)
    assert np.abs(np.delete(jumps, cut - 1)).max() < 0.5


def test_samples_of_no_weight_are_ignored():
    counted = np.arange(COUNT) % 2 == 0
    spoilt = np.where(counted, HITS, ~HITS)
    assert fitted(spoilt, counted).weights == pytest.approx(fitted(HITS, counted).weights)
