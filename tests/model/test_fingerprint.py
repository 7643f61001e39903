import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import anchors_widget as aw

X = np.random.default_rng(0).random((800, 2))
ROW = [0.9, 0.9]


def is_unstable(anchor):
    return any(notice.code == "unstable_model" for notice in anchor.warnings)


@pytest.mark.parametrize("sampler", ["perturbed", "observed"])
@pytest.mark.parametrize(
    "labels", [X[:, 1] > 0.5, X[:, 0] > 0.55, np.where(X[:, 0] > 0.5, "new", "old")]
)
def test_a_refit_is_noticed(sampler, labels):
    model = DecisionTreeClassifier().fit(X, X[:, 0] > 0.5)
    explainer = aw.TabularExplainer(model, X, sampler=sampler)
    explainer.explain(ROW)
    model.fit(X, labels)
    assert explainer.explain(ROW) == aw.TabularExplainer(model, X, sampler=sampler).explain(ROW)


def test_a_wavering_model_gets_a_warning_and_its_refit_is_still_noticed():
    rng, used = np.random.default_rng(0), [0]
    explainer = aw.TabularExplainer(
        lambda rows: rows[:, used[0]] + rng.normal(0, 0.02, len(rows)) > 0.5, X
    )
    for used[0] in (0, 1):
        anchor = explainer.explain(ROW)
        assert is_unstable(anchor)
        assert anchor.rule.features == (f"x{used[0]}",)
        assert anchor.real_precision > 0.9


def test_noise_in_the_last_digits_is_not_wavering():
    explainer = aw.TabularExplainer(lambda rows: rows[:, 0] * (1 - 1e-9 * len(rows) ** 0.5), X)
    assert not is_unstable(explainer.explain(ROW))
