"""One ordered path of rules for each input. All data is synthetic."""

from itertools import pairwise

import numpy as np
import pytest

import anchors_widget as aw
from tests.support.models import Spy

SLIDER = [percent / 100 for percent in range(50, 100)]
STOPS = [0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.99]
RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(4000, 1)) + RNG.normal(size=(4000, 6))
WORDS = [f"w{number}" for number in range(12)]
CORPUS = [" ".join(RNG.choice(WORDS, 9)) for _ in range(300)]
GRID = np.kron(np.arange(9).reshape(3, 3), np.ones((2, 2), dtype=int))


def vote(rows):
    return rows @ 0.7 ** np.arange(rows.shape[1]) > 1


def word_vote(texts):
    return vote(np.array([[word in text.split() for word in WORDS] for text in texts]) * 0.6)


def patch_vote(images):
    return vote(images[:, ::2, ::2].reshape(-1, 9) * 0.6)


KINDS = {
    "perturbed": (lambda: aw.TabularExplainer(vote, TABLE), TABLE[:3]),
    "observed": (lambda: aw.TabularExplainer(vote, TABLE, sampler="observed"), TABLE[:2]),
    "few rows": (lambda: aw.TabularExplainer(vote, TABLE[:250], sampler="observed"), TABLE[:2]),
    "excluded": (lambda: aw.TabularExplainer(vote, TABLE, exclude=["x1", "x2"]), TABLE[:2]),
    "text": (lambda: aw.TextExplainer(word_vote), [" ".join(WORDS)]),
    "corpus": (lambda: aw.TextExplainer(word_vote, CORPUS), [" ".join(WORDS)]),
    "image": (lambda: aw.ImageExplainer(patch_vote, segments=GRID, fill=0), [np.ones((6, 6))]),
}


def is_certified(anchor):
    return anchor.status in ("found", "unconditional")


@pytest.mark.parametrize("limit", [{}, {"max_conditions": 2}, {"max_samples": 2500}], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_coverage_never_rises_with_the_threshold(kind, limit):
    build, rows = KINDS[kind]
    explainer = build()
    for row in rows[: 1 if limit else None]:
        path = [explainer.explain(row, threshold=each, **limit) for each in SLIDER]
        assert is_certified(path[0])
        assert len({anchor.rule for anchor in path}) <= len(STOPS)
        assert path[0].coverage > path[-1].coverage or limit or kind == "few rows"
        for looser, stricter in pairwise(path):
            assert looser.coverage >= stricter.coverage
            assert is_certified(looser) >= is_certified(stricter)
        for anchor in filter(is_certified, path):
            assert anchor.evidence.lower_bound >= anchor.threshold
            assert anchor.precision >= anchor.threshold
            assert anchor.cost.rows <= limit.get("max_samples", np.inf)


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_limit_that_is_spent_on_a_hopeless_threshold_still_answers_a_low_one(seed):
    explainer = aw.TabularExplainer(vote, TABLE, exclude=["x1", "x2"], random_state=seed)
    assert not is_certified(explainer.explain(TABLE[0], max_samples=2500))
    assert is_certified(explainer.explain(TABLE[0], threshold=0.5, max_samples=2500))


@pytest.mark.parametrize("kind", ["perturbed", "observed", "corpus", "image"])
def test_the_order_of_asking_changes_nothing(kind):
    build, (row, *_) = KINDS[kind]
    thresholds = [0.99, 0.62, 0.93, 0.96, 0.8]
    first, second = build(), build()
    forth = [first.explain(row, threshold=each) for each in thresholds]
    back = [second.explain(row, threshold=each) for each in thresholds[::-1]]
    assert forth == back[::-1]
    assert build().explain_many([row], threshold=0.8, progress=False)[0] == forth[-1]


@pytest.mark.parametrize("threshold", [0.5, 0.99])
def test_max_samples_caps_the_whole_walk(threshold):
    spy = Spy(vote)
    explainer = aw.TabularExplainer(spy, TABLE)
    before = spy.rows
    explainer.explain(TABLE[0], threshold=threshold, max_samples=3000)
    assert spy.rows - before <= 3000


def test_a_known_path_takes_one_small_call_which_notices_a_refit():
    bar = [2.0]
    explainer = aw.TabularExplainer(lambda x: (x[:, 0] > 3) & (x[:, 1] < 6 + bar[0]), TABLE)
    row = [4.0] * 6
    explainer.explain(row, threshold=0.9)
    again = explainer.explain(row, threshold=0.93)
    assert (again.cost.calls, again.rule.features) == (1, ("x0",))
    bar[0] = -1.9  # which changes hardly a real row
    assert explainer.explain(row, threshold=0.93) == aw.TabularExplainer(
        lambda x: (x[:, 0] > 3) & (x[:, 1] < 4.1), TABLE
    ).explain(row, threshold=0.93)


@pytest.mark.slow
def test_the_bounds_of_a_whole_path_hold_together():
    # Each further flag lifts the exact precision to just under the next stop.
    precisions = np.array([0.499, 0.699, 0.799, 0.849, 0.899, 0.949, 0.969, 0.989])
    levels = np.arange(1000) / 1000
    data = np.array([(rank, level) for rank in range(8) for level in levels])

    def model(rows):
        return rows[:, 1] < precisions[rows[:, 0].astype(int)] - 1e-9

    explainer = aw.TabularExplainer(model, data, exclude=["x1"])
    wrong, runs = 0, 100
    for run in range(runs):
        anchors = [
            explainer.explain([7, run / 1000], threshold=each, confidence=0.8) for each in STOPS
        ]
        wrong += any(
            model(data)[anchor.rule.matches(data)].mean() < anchor.evidence.lower_bound
            for anchor in filter(is_certified, anchors)
        )
    assert 0 < wrong / runs <= 0.2
