"""Inputs on which reasons can mislead, and what holds for any table. Synthetic data."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression

import anchors_widget as aw
from tests.support.models import Spy


def normal_table(size=2000, columns="abcd"):
    values = np.random.default_rng(0).normal(size=(size, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def named(reasons):
    return [each.feature for each in reasons]


def total(reasons):
    return reasons.baseline + sum(reasons.effects.values())


def exact_shapley(score, compared, row):
    """By the definition: every order of the columns, from every compared row."""
    exact, orders = dict.fromkeys(compared, 0.0), list(permutations(compared))
    for order in orders:
        mixed = compared.copy()
        for column in order:
            before = score(mixed).mean()
            mixed[column] = row[column]
            exact[column] += (score(mixed).mean() - before) / len(orders)
    return exact


def test_the_value_that_puts_a_skewed_score_over_the_cut_is_its_reason():
    explainer = aw.TabularExplainer(
        lambda d: np.exp(2 * d.a + 0.3 * d.b), normal_table(), cutoffs=1
    )
    reasons = explainer.reasons({"a": 0.4, "b": -0.2, "c": 0, "d": 0})
    assert named(reasons) == ["a"]


def test_a_value_that_holds_a_row_in_a_middle_band_counts_for_it():
    explainer = aw.TabularExplainer(lambda d: d.a + d.b, normal_table(), cutoffs=[-0.5, 0.5])
    reasons = explainer.reasons({"a": 2, "b": -1.7, "c": 0, "d": 0})
    assert (reasons[0].feature, reasons.against) == ("b", ())
    assert total(reasons) == pytest.approx(0.2)
    assert reasons.baseline < 0


def test_valid_gives_no_effect_to_a_column_that_the_model_does_not_read():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 70, 1500)
    data = pd.DataFrame({"age": age, "years": rng.integers(0, age - 17)})
    data["income"] = rng.normal(50, 15, 1500)
    data["sex"], data["race"] = rng.choice(["f", "m"], 1500), rng.choice(list("uvw"), 1500)
    model = Spy(lambda d: d.years + d.income / 2)
    explainer = aw.TabularExplainer(model, data, cutoffs=40, valid=lambda d: d.years <= d.age - 18)
    scores = model.function(data)
    for position in range(10):
        row, is_high = data.iloc[position], scores[position] > 40
        effects = explainer.reasons(row).effects
        assert effects["sex"] == effects["race"] == effects["age"] == 0
        gap = row.income - data.income[(scores > 40) != is_high].mean()
        assert effects["income"] == pytest.approx(gap / 2 if is_high else -gap / 2)
    assert all((batch.years <= batch.age - 18).all() for batch in model.batches)


def test_columns_that_valid_ties_together_share_their_effect():
    data = normal_table().assign(b=lambda d: -d.a)
    explainer = aw.TabularExplainer(
        lambda d: d.a + d.c, data, cutoffs=0, valid=lambda d: d.a + d.b == 0
    )
    effects = explainer.reasons({"a": 2, "b": -2, "c": 1, "d": 0}).effects
    means = data[data.a + data.c <= 0].mean()
    half = (2 - means.a) / 2
    assert effects == pytest.approx({"a": half, "b": half, "c": 1 - means.c, "d": 0})


def test_probabilities_of_zero_and_one_have_the_same_scale_for_every_seed():
    data = normal_table()
    y = 3 * data.a + 2 * data.b + np.random.default_rng(1).logistic(size=len(data)) > 0
    model = CalibratedClassifierCV(LogisticRegression(), method="isotonic").fit(data, y)
    row = pd.DataFrame({"a": [2.5], "b": 1.5, "c": 0.0, "d": 0.0})
    assert model.predict_proba(row)[0, 1] == 1
    first, *others = (
        aw.TabularExplainer(model, data, random_state=seed).reasons(row) for seed in range(5)
    )
    for other in others:
        assert total(other) == pytest.approx(total(first))
        assert other[0].effect == pytest.approx(first[0].effect, abs=5 * first[0].error)


def test_the_noise_of_a_random_model_is_in_the_errors():
    lots = np.random.default_rng(1)

    def model(d):
        return np.where(d.a.abs() < 0.5, lots.random(len(d)) < 0.5, d.a > 0).astype(int)

    explainer, z_scores = aw.TabularExplainer(model, normal_table()), []
    for a in np.linspace(-0.4, 0.4, 12):
        reasons = explainer.reasons({"a": a, "b": 1, "c": -1, "d": 0})
        assert reasons[0].feature == "a"
        z_scores += [each.effect / each.error for each in reasons.features if each.feature != "a"]
    assert np.abs(z_scores).max() < 3.5
    assert 0.6 < np.std(z_scores) < 1.4


def test_percentiles_are_among_the_measured_values():
    data = pd.DataFrame({"a": np.r_[np.arange(70.0), [np.nan] * 30], "b": np.arange(100) % 7})
    explainer = aw.TabularExplainer(lambda d: d.a.fillna(0), data, cutoffs=30)
    [reason] = explainer.reasons({"a": 63.0, "b": 1})
    assert (reason.lower, reason.higher) == (63 / 70, 6 / 70)


@pytest.mark.parametrize("n_others", [0, 1, 4, 5])
def test_with_under_five_rows_of_another_prediction_all_rows_are_compared(n_others):
    data = pd.DataFrame({"a": np.arange(100.0), "b": np.arange(100) % 7})
    explainer = aw.TabularExplainer(lambda d: d.a + 0.0, data, cutoffs=n_others - 0.5)
    reasons = explainer.reasons(data.iloc[90])
    assert reasons.baseline == pytest.approx(2 if n_others == 5 else 49.5)
    assert total(reasons) == pytest.approx(90)
    assert aw.Reasons.from_json(reasons.to_json()).compared_with_all == (n_others < 5)


def test_a_table_of_under_five_rows_has_no_baseline():
    data = pd.DataFrame({"a": [0.5, 1.5, 7.5], "b": [1, 2, 3]})
    reasons = aw.TabularExplainer(lambda d: d.a, data, cutoffs=5).reasons(data.iloc[2])
    assert (named(reasons), reasons.baseline) == (["a"], None)


def interacting(d):
    return d.a * d.b + np.maximum(d.c, d.a) + d.a * d.b * d.c / 2


@pytest.mark.parametrize(
    ("model", "options", "score"),
    [
        (interacting, {"cutoffs": 1}, interacting),
        (interacting, {"cutoffs": 2.5}, lambda d: -interacting(d)),
        (interacting, {"cutoffs": [1, 3]}, lambda d: 1 - abs(interacting(d) - 2)),
        (lambda d: expit(interacting(d)), {}, interacting),
        (lambda d: interacting(d) > 1, {}, lambda d: 1.0 * (interacting(d) > 1)),
    ],
    ids=["high band", "low band", "middle band", "probability", "labels"],
)
def test_effects_are_the_exact_shapley_values_within_their_errors(model, options, score):
    data, row = normal_table(200), pd.DataFrame({"a": [1.0], "b": 1.5, "c": -0.5, "d": 2.0})
    cutoffs = np.atleast_1d(options.get("cutoffs", 0.5))
    compared = data[cutoffs.searchsorted(model(data)) != cutoffs.searchsorted(model(row))]
    reasons = aw.TabularExplainer(model, data, **options).reasons(row)
    exact = exact_shapley(score, compared, row.iloc[0])
    for each in reasons.features:
        assert each.effect == pytest.approx(exact[each.feature], abs=3 * each.error)
        assert each.error < 0.06
    assert reasons.baseline == pytest.approx(score(compared).mean())
    assert total(reasons) == pytest.approx(score(row)[0])


def test_rounding_that_depends_on_the_place_in_a_batch_is_no_effect():
    def model(d):
        return (d.a + d.b) * (1 + 1e-7 * (np.arange(len(d)) % 3))

    reasons = aw.TabularExplainer(model, normal_table(), cutoffs=0).reasons(
        dict.fromkeys("abcd", 1)
    )
    assert reasons.effects["c"] == reasons.effects["d"] == 0


def test_a_step_that_changes_no_value_is_not_sent_to_the_model():
    data, model = normal_table().assign(c="same", d=7), Spy(lambda d: d.a + d.b)
    explainer = aw.TabularExplainer(model, data, cutoffs=0)
    reasons = explainer.reasons(data.iloc[0])
    # Each order has one row halfway, and they all end at the explained row, which is sent once.
    steps_taken = (model.batches[-1] == data.iloc[0])[["a", "b"]].sum(axis=1)
    assert ((steps_taken == 1).sum(), (steps_taken == 2).sum()) == (reasons.orders, 1)
    assert not model.batches[-1].duplicated().any()


def test_rare_flags_of_a_wide_table_do_not_distort_the_main_effects():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(1.0 * (rng.random((200, 300)) < 0.01)).add_prefix("x")
    data["x0"], weights = rng.normal(size=200), np.r_[3, np.full(299, 0.1)]
    reasons = aw.TabularExplainer(lambda d: d @ weights, data, cutoffs=0).reasons(np.zeros(300))
    is_high = data @ weights > 0
    assert reasons.effects["x0"] == pytest.approx(3 * data.x0[is_high].mean())
    assert total(reasons) == pytest.approx(0)


@pytest.mark.filterwarnings("ignore:overflow:RuntimeWarning:numpy")
@pytest.mark.parametrize("size", [1e-6, 1e200])
def test_effects_scale_with_the_score(size):
    data, row = normal_table(), dict.fromkeys("abcd", 1)
    plain, scaled = (
        aw.TabularExplainer(model, data, cutoffs=0, output="score").reasons(row)
        for model in (interacting, lambda d: size * interacting(d))
    )
    assert named(scaled) == named(plain)
    assert scaled.baseline == pytest.approx(size * plain.baseline)


def test_an_infinite_score_has_finite_effects():
    explainer = aw.TabularExplainer(
        lambda d: np.where(d.a > 0.9, np.inf, d.a + d.b), normal_table(), cutoffs=0
    )
    reasons = explainer.reasons(dict.fromkeys("abcd", 1))
    assert named(reasons) == ["a", "b"]
    assert 0 < total(reasons) < np.inf


def test_walks_end_when_valid_rejects_some_rows_of_every_batch():
    explainer = aw.TabularExplainer(
        lambda d: d.a + d.b, normal_table(), cutoffs=0, valid=lambda d: d.a <= d.a.quantile(0.9)
    )
    assert set(named(explainer.reasons(dict.fromkeys("abcd", 1)))) == {"a", "b"}


def random_column(rng, size):
    numbers, codes = rng.normal(size=size), rng.integers(0, 4, size)
    kinds = [
        numbers,
        numbers.astype("float32"),
        np.where(codes == 0, np.nan, numbers),
        codes,
        codes > 1,
        pd.array(np.where(codes == 0, None, codes), dtype="Int64"),
        np.array(list("pqrs"))[codes],
        pd.Categorical.from_codes(codes - 1, list("pqr")),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, size), unit="D"),
    ]
    return kinds[rng.integers(len(kinds))]


def random_problem(rng, is_wide):
    """A table, a score that reads its first three columns, and options that read one more."""
    size, width = rng.integers(40, 900), 55 if is_wide else rng.integers(6, 10)
    data = pd.DataFrame({f"x{i}": random_column(rng, size) for i in range(width)})
    data["x0"], data["x3"] = rng.normal(size=(2, size))
    weights = rng.normal(size=3)
    chosen = {name: data[name].dropna().unique()[::2] for name in ("x1", "x2")}

    def raw(d):
        first, second = (d[name].isin(values).to_numpy(float) for name, values in chosen.items())
        terms = np.column_stack([first, second, first * d.x0])
        return d.x0.to_numpy() + terms @ weights

    offered = {
        "groups": [["x1", "x2"]],
        "exclude": ["x2", "x4"],
        "valid": lambda d: d.x0 < d.x3 + 1,
    }
    return data, raw, {name: value for name, value in offered.items() if rng.random() < 0.5}


def reading(kind, raw, low, high):
    """A model, its options, its labels, and its score toward a label."""

    def band(d):
        return np.searchsorted([low, high], raw(d))

    def distance(d, label):
        return [-raw(d), np.minimum(raw(d) - low, high - raw(d)), raw(d)][label]

    def classes(d):
        return softmax(np.outer(raw(d) - low, [-1, 0, 1]) + np.array([0, 0.5, 0]), axis=1)

    return {
        "bands": (raw, {"cutoffs": [low, high]}, band, distance),
        "labels": (band, {}, band, lambda d, label: 1.0 * (band(d) == label)),
        "probability": (
            lambda d: expit(raw(d) - low),
            {},
            lambda d: 1 * (raw(d) > low),
            lambda d, label: (2 * label - 1) * (raw(d) - low),
        ),
        "classes": (
            classes,
            {},
            lambda d: classes(d).argmax(axis=1),
            lambda d, label: logit(classes(d)[:, label]),
        ),
    }[kind]


@pytest.mark.parametrize("kind", ["bands", "labels", "probability", "classes"])
@pytest.mark.parametrize("seed", range(8))
def test_unread_columns_have_no_effect_and_effects_add_up(seed, kind):
    rng = np.random.default_rng([seed, len(kind)])
    data, raw, options = random_problem(rng, is_wide=seed % 4 == 0)
    model, cut, labels, score = reading(kind, raw, *np.quantile(raw(data), [0.35, 0.7]))
    real = data[options["valid"](data)] if "valid" in options else data
    row = real.iloc[[rng.integers(len(real))]]
    reasons = aw.TabularExplainer(model, data, random_state=seed, **options, **cut).reasons(row)

    for name in data.columns[3:]:
        assert reasons.effects[name] == 0 or (name == "x3" and "valid" in options)
    assert not {*named(reasons), *named(reasons.against)} & set(data.columns[4:])
    [label] = labels(row)
    compared = score(real[labels(real) != label], label)
    error = np.linalg.norm([each.error for each in reasons.features])
    assert reasons.baseline == pytest.approx(compared.mean(), abs=4 * error + 1e-6)
    assert total(reasons) == pytest.approx(score(row, label)[0], abs=1e-6)
