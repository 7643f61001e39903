import numpy as np

from anchors_widget.search.space import FeatureBins
from anchors_widget.search.stumps import what_flips_share

FEATURES = [FeatureBins(np.full(10, 0.1), ordered=10), FeatureBins(np.full(10, 0.1))]
BINS = np.random.default_rng(0).integers(10, size=(2, 1000))


def test_flips_in_a_tail_are_described_by_it():
    found = what_flips_share(FEATURES, BINS[0] < 8, lambda: BINS)
    assert (found.condition.feature, np.flatnonzero(found.condition.allowed).tolist()) == (
        0,
        [8, 9],
    )
    assert found.flips.share == 1


def test_flips_on_one_label_are_described_by_it():
    found = what_flips_share(FEATURES, BINS[1] != 3, lambda: BINS)
    assert (found.condition.feature, np.flatnonzero(found.condition.allowed).tolist()) == (1, [3])


def test_nothing_is_said_of_flips_that_fall_at_random():
    for seed in range(50):
        hits = np.random.default_rng(seed + 1).random(1000) > 0.02
        assert what_flips_share(FEATURES, hits, lambda: BINS) is None
