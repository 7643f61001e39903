"""The observed sampler's promise on fitted models and repeated rows. All data is synthetic."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import anchors_widget as aw
from tests.tabular.invariants import codes

MEMORISERS = [KNeighborsClassifier(1), ExtraTreesClassifier(10, random_state=0)]


def observed(model, data, **options):
    return aw.TabularExplainer(model, data, sampler="observed", **options)


@pytest.mark.slow
@pytest.mark.parametrize("model", MEMORISERS, ids=["neighbour", "extra trees"])
@pytest.mark.parametrize("width", [8, 40])
def test_a_model_that_memorises_earns_no_silent_false_certificate(model, width):
    data = np.random.default_rng(width).normal(size=(7500, width))
    train, fresh = data[:1500], data[1500:]
    explainer = observed(model.fit(train, train[:, 0] > 0), train)
    labels, silent, noticed = model.predict(fresh), 0, 0
    for anchor in explainer.explain_many(fresh[:10], progress=False):
        is_false = (labels[anchor.rule.matches(fresh)] == anchor.prediction).mean() < 0.945
        is_noticed = "memorised_rows" in codes(anchor)
        silent += anchor.status == "found" and is_false and not is_noticed
        noticed += is_noticed
        assert not is_noticed or "not fitted on" in " ".join(map(str, anchor.warnings))
    assert silent == 0
    assert noticed or (width, model) == (8, MEMORISERS[1])  # which generalises well enough


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [LogisticRegression(), RandomForestClassifier(20, random_state=0)]
)
def test_held_out_rows_raise_no_such_alarm_even_with_tied_columns(model):
    data, y = make_classification(5000, 10, n_informative=3, random_state=1)
    explainer = observed(model.fit(data[:2000], y[:2000]), data[2000:])
    anchors = explainer.explain_many(data[:10], progress=False)
    assert sum(anchor.status == "found" for anchor in anchors) >= 6
    assert not any("memorised_rows" in codes(anchor) for anchor in anchors)


def nearly(rows):
    """Under any rule on x0, the precision is 0.93 at most."""
    return ((rows[:, 0] > 0.3) & (rows[:, 1] < 0.93)).astype(int)


@pytest.mark.slow
@pytest.mark.parametrize("copied", ["twice", "ten times", "only the holds"])
def test_oversampled_rows_keep_the_promise(copied):
    found = []
    for seed in range(50):
        data = np.random.default_rng(seed).random((200, 2))
        times = {"twice": 2, "ten times": 10}.get(copied, 1 + 9 * nearly(data))
        anchor = observed(nearly, np.repeat(data, times, axis=0), exclude=["x1"]).explain(
            [0.9, 0.1]
        )
        found.append(anchor.status == "found")
        assert "duplicate_rows" in codes(anchor)
        assert anchor.evidence.precision.total <= 120
    assert np.mean(found) <= 0.05


def test_rows_that_repeat_by_chance_all_count():
    data = np.random.default_rng(0).integers(0, 3, (2000, 3))
    anchor = observed(lambda x: x[:, 0] == 2, data).explain([2, 0, 0])
    assert (anchor.status, codes(anchor) - {"reused_rows"}) == ("found", set())
    assert anchor.evidence.certification.total > 300


@pytest.mark.parametrize("seed", range(3))
def test_the_certifying_rows_have_no_part_in_choosing(seed):
    def model(x):
        return x[:, 0] + 0.3 * x[:, 1] > 0.4

    def tested(data):
        """Nothing passes at this confidence, so the result shows the first rule tested."""
        explainer = observed(model, data, random_state=seed)
        anchor = explainer.explain([0.9123, 0.8123], threshold=0.999)
        (split,) = explainer._backgrounds[explainer._predictor.state]._splits.values()
        return anchor.rule, split.held_out.rows

    rng = np.random.default_rng(seed)
    data = rng.random((900, 2))
    rule, held_out = tested(data)
    data[held_out] = rng.random((len(held_out), 2)) ** 3
    assert len(rule)
    assert tested(data)[0] == rule
