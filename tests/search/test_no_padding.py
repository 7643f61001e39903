"""No rule names an ignored feature or restates the input. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw

RNG = np.random.default_rng(0)
WIDE = RNG.normal(size=(3000, 1)) + 0.5 * RNG.normal(size=(3000, 30))  # all follow one another
FLAGS = RNG.integers(0, 2, (3000, 24))
USED = {"x0", "x1", "x2"}


def erratic(rows):
    return (np.sin(37 * rows[:, 0]) * np.sin(41 * rows[:, 1]) + 0.2 * rows[:, 2]) > 0


def smooth(rows):
    return rows[:, :3].sum(axis=1) > 1


def all_of_16(rows):
    return rows[:, :16].all(axis=1)


@pytest.mark.parametrize(
    "options",
    [{}, {"max_conditions": 2}, {"max_samples": 600}, {"max_seconds": 0}, {"sampler": "observed"}],
    ids=str,
)
@pytest.mark.parametrize("model", [smooth, erratic])
def test_no_rule_names_a_feature_that_the_model_ignores(model, options):
    explainer = aw.TabularExplainer(model, WIDE)
    anchors = [explainer.explain(row, **options) for row in WIDE[:3]]
    assert {feature for anchor in anchors for feature in anchor.rule.features} <= USED
    assert any(len(anchor.rule) for anchor in anchors)


def test_a_copy_of_an_excluded_input_is_not_named():
    data = WIDE[:, [0, 0, 1]]
    for sampler in ("perturbed", "observed"):
        explainer = aw.TabularExplainer(
            lambda x: x[:, 0] > 0, data, exclude=["x0"], sampler=sampler
        )
        anchor = explainer.explain([2, 2, 2])
        assert (anchor.status, len(anchor.rule)) == ("not_reached", 0)


def nearly_all(rows):
    return rows[:, :20].sum(axis=1) >= 17


@pytest.mark.parametrize("with_row", [False, True])
def test_a_rule_that_copies_the_row_is_not_found(with_row):
    row = np.ones(24, dtype=int)
    data = FLAGS[FLAGS[:, :20].sum(axis=1) < 16]
    explainer = aw.TabularExplainer(nearly_all, np.vstack([data, row]) if with_row else data)
    anchor = explainer.explain(row)
    assert (anchor.status, anchor.stop_reason) == ("not_reached", "restates_input")
    # At best, twelve flags leave eight, of which five must be set.
    assert 11 <= len(anchor.rule) <= 12
    assert 0.2 < anchor.precision < 0.42
    long = explainer.explain(row, max_conditions=24)
    assert (long.status, len(long.rule)) == ("found", pytest.approx(17, abs=1))
    assert aw.Anchor.from_json(anchor.to_json()) == anchor


def test_a_long_rule_that_other_rows_meet_is_found():
    data = FLAGS.copy()
    data[:300, :16] = 1
    anchor = aw.TabularExplainer(all_of_16, data).explain(data[0])
    assert (anchor.status, len(anchor.rule)) == ("found", 16)


@pytest.mark.parametrize(("length", "status"), [(20, "not_reached"), (40, "found")])
def test_a_rule_of_most_of_a_text_is_not_found(length, status):
    words = [f"w{number}" for number in range(length)]

    def model(texts):
        return [len(set(words[:16]) & set(text.split())) >= 14 for text in texts]

    anchor = aw.TextExplainer(model).explain(" ".join(words))
    assert anchor.status == status
    assert set(anchor.rule.features) <= set(words[:16])
    if status == "not_reached":
        assert (anchor.stop_reason, len(anchor.rule)) == ("restates_input", 12)


@pytest.mark.parametrize(
    ("rows", "options"),
    [(3000, {"max_conditions": 1}), (3000, {"max_samples": 250}), (90, {"sampler": "observed"})],
    ids=str,
)
def test_a_threshold_not_reached_shows_a_precise_rule(rows, options):
    data = np.random.default_rng(1).random((rows, 6))
    explainer = aw.TabularExplainer(lambda x: (x[:, 0] > 0.7) & (x[:, 1] > 0.1), data)
    anchor = explainer.explain([0.9] * 6, threshold=0.99, **options)
    fresh = np.random.default_rng(2).random((5000, 6))
    fresh = fresh[anchor.rule.matches(fresh)]
    assert anchor.status == "not_reached"
    assert ((fresh[:, 0] > 0.7) & (fresh[:, 1] > 0.1)).mean() > 0.8


def test_a_veto_is_not_dodged_by_narrowing_the_same_feature():
    data = np.random.default_rng(0).random((6000, 2))
    data[:, 1] = (data[:, 0] > 0.9) & (data[:, 1] < 0.25)
    explainer = aw.TabularExplainer(
        lambda x: (x[:, 0] > 0.9) & (x[:, 1] == 0), data, exclude=["x1"]
    )
    for row in data[(data[:, 0] > 0.9) & (data[:, 1] == 0)][:4]:
        anchor = explainer.explain(row)
        assert "real_rows_disagree" in [warning.code for warning in anchor.warnings]
        assert (anchor.status, anchor.stop_reason) == ("not_reached", "real_rows_disagree")


def _correlated(rng):
    used = rng.normal(size=3000)
    return pd.DataFrame({"ignored": used + 0.15 * rng.normal(size=3000), "used": used})


def _coarser(rng):
    """One label of the ignored column stands for many of the other's, with a few exceptions."""
    used = rng.integers(12, size=3000)
    is_north = (used < 6) ^ (rng.random(3000) < 0.02)
    return pd.DataFrame({"ignored": is_north, "used": np.array([*"abcdefghijkl"])[used]})


@pytest.mark.parametrize(
    ("table", "model"),
    [
        (_correlated, lambda rows: rows["used"] + rows["other"] > 0),
        (_correlated, lambda rows: rows["used"] + 0.2 * rows["other"] > 1),
        (_coarser, lambda rows: rows["used"] < "g"),
    ],
)
def test_a_rule_names_no_member_of_a_group_that_the_model_ignores(table, model):
    rng = np.random.default_rng(0)
    data = table(rng).assign(other=rng.normal(size=3000))
    explainer = aw.TabularExplainer(model, data, groups=[["ignored", "used"]])
    anchors = explainer.explain_many(data[:12], progress=False)
    assert [each.status for each in anchors] == ["found"] * 12
    assert not [each.rule for each in anchors if "ignored" in each.rule.features]
