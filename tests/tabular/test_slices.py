"""`find_errors` and `compare`. All data is synthetic."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import anchors_widget as aw
from tests.results.saved_results import SAVED
from tests.support import leaks
from tests.support.models import Spy


def table(size=2000, seed=0):
    rng = np.random.default_rng(seed)
    columns = {
        "x": rng.normal(size=size),
        "age": rng.integers(20, 70, size),
        "income": np.where(rng.random(size) < 0.1, np.nan, rng.integers(20, 90, size)),
        "region": rng.choice(["north", "south", "east", "<b>west</b>"], size),
    }
    return pd.DataFrame(columns, index=rng.permutation(size) + 5000)


X = table()
DRAWS = np.random.default_rng(1).random(len(X))
SEGMENT = ((X.age > 50) & (X.region == "north")).to_numpy()
SAID = (X.x > 0).to_numpy()


def chance(rows):
    return 1 / (1 + np.exp(-3 * rows["x"].to_numpy()))


def overlap(found, segment=SEGMENT):
    meets = found.rule.matches(X)
    assert found.rows.tolist() == np.flatnonzero(meets).tolist()
    return (meets & segment).sum() / (meets | segment).sum()


def flat(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def planted():
    wrong = np.where(SEGMENT | X.income.isna(), 0.6, 0.05) > DRAWS
    return aw.find_errors(SAID, X, SAID ^ wrong), wrong


def test_planted_slices_are_found_and_every_figure_is_a_count(planted):
    slices, wrong = planted
    by_width = sorted(slices, key=lambda each: len(each.rule))
    assert [len(each.rule) for each in by_width] == [1, 2]
    assert by_width[0].rule == aw.Rule("income is missing")
    assert overlap(by_width[1]) > 0.9
    assert (slices.overall.hits, slices.overall.total) == (wrong.sum(), len(X))
    for each in slices:
        assert (each.rate.hits, each.rate.total) == (wrong[each.rows].sum(), len(each.rows))
        assert each.expected == pytest.approx(wrong.mean())
    assert slices.to_frame()["rate"].tolist() == [each.rate.share for each in slices]
    assert "Where Pay is missing, the model is wrong" in slices.describe(names={"income": "Pay"})


def test_slices_survive_json_and_pickle_and_are_frozen(planted):
    slices, _ = planted
    assert aw.Slices.from_json(slices.to_json()) == slices == pickle.loads(pickle.dumps(slices))
    with pytest.raises(AttributeError):
        slices.left_out = 1


def test_a_blind_spot_comes_before_the_rows_near_the_cut_off():
    spy, y = Spy(chance), (chance(X) > DRAWS) ^ SEGMENT
    slices = aw.find_errors(spy, X, y)
    assert sum(map(len, spy.batches)) == len(X)
    assert slices[0].is_blind_spot
    assert overlap(slices[0]) > 0.9
    assert not slices[1].is_blind_spot
    assert "x" in slices[1].rule.features


def test_an_empty_result_says_so():
    slices = aw.find_errors(SAID, X, SAID ^ (DRAWS < 0.1))
    assert not slices
    assert "Nothing stands out" in flat(slices)
    assert "rate" in slices.to_frame().columns
    assert not aw.find_errors(SAID, X, SAID)
    assert aw.Slices.from_json(slices.to_json()) == slices


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["labels", "scores", "amounts"])
def test_noise_gives_a_slice_in_at_most_one_run_in_twenty(kind):
    alarms = 0
    for seed in range(100):
        rows, rng = table(600, seed), np.random.default_rng([seed, 1])
        said = rng.random(600)
        model, y = {
            "labels": (said > 0.5, (said > 0.5) ^ (rng.random(600) < 0.2)),
            "scores": (said, rng.random(600) < said),
            "amounts": (10 * said, 10 * said + rng.standard_t(2, 600)),
        }[kind]
        alarms += bool(aw.find_errors(model, rows, y, random_state=seed))
    assert alarms <= 5


@pytest.mark.slow
def test_random_disagreements_give_a_slice_in_at_most_one_run_in_twenty():
    alarms = 0
    for seed in range(100):
        rows, rng = table(600, seed), np.random.default_rng([seed, 1])
        steady = chance(rows)
        models = [steady, np.where(rng.random(600) < 0.1, 1 - steady, steady)]
        alarms += bool(aw.compare(*(models[::-1] if seed % 2 else models), rows, random_state=seed))
    assert alarms <= 5


@pytest.mark.parametrize("cut", [0.5, 0.8])
def test_a_classifier_is_judged_by_its_predict(cut):
    class Counted(LogisticRegression):
        rows = 0

        def predict_proba(self, rows):
            self.rows += len(rows)
            return super().predict_proba(rows)

        def predict(self, rows):
            self.rows += len(rows)
            return self.classes_[(super().predict_proba(rows)[:, 1] > cut) * 1]

    data, y = X[["x", "age"]], np.where((chance(X) > DRAWS) & (X.age < 60), "yes", "no")
    model = Counted().fit(data[:400], np.where(chance(X) > DRAWS, "yes", "no")[:400])
    slices = aw.find_errors(model, data, y, n=1)
    assert model.rows == (len(X) + 200 if cut == 0.5 else 2 * len(X))
    assert slices.overall.hits == (model.predict(data) != y).sum()
    assert slices[0].is_blind_spot
    assert "age" in slices[0].rule.features


def test_several_classes_from_a_shuffled_frame_of_probabilities():
    classes = np.array(["low", "mid", "high"])
    codes = np.digitize(X.x, [-0.5, 0.5])
    outputs = pd.DataFrame(np.eye(3)[codes] * 0.7 + 0.1, X.index, classes).sort_index()
    slices = aw.find_errors(outputs, X, classes[(codes + SEGMENT) % 3])
    assert (len(slices), overlap(slices[0]), slices[0].rate.share) == (1, 1, 1)


def test_a_regressor_is_judged_by_the_size_of_its_errors():
    said = 100 * X.x.to_numpy()
    y = said + 10 * (DRAWS - 0.5) + 20 * SEGMENT
    slices = aw.find_errors(said, X, y)
    assert (overlap(slices[0]), slices[0].rate) == (1, None)
    assert slices[0].mean_error == pytest.approx(abs(y - said)[SEGMENT].mean())
    assert slices.overall == pytest.approx(abs(y - said).mean())
    assert "It predicts too little" in flat(slices)
    assert aw.Slices.from_json(slices.to_json()) == slices
    assert aw.find_errors(said, X, y, cutoffs=0).overall.hits == ((said > 0) != (y > 0)).sum()


def test_a_model_that_always_gives_one_label():
    with pytest.warns(UserWarning, match="never says"):
        slices = aw.find_errors(lambda rows: ["no"] * len(rows), X, np.where(SEGMENT, "yes", "no"))
    assert overlap(slices[0]) == 1


def test_rows_with_no_true_value_are_left_out_and_counted():
    y = pd.Series(SAID ^ SEGMENT, X.index, dtype=object).mask(DRAWS < 0.2)
    slices = aw.find_errors(SAID, X, y.sort_index())
    assert (slices.left_out, slices.overall.total) == (y.isna().sum(), y.count())
    assert slices[0].rows.tolist() == np.flatnonzero(SEGMENT & y.notna()).tolist()
    assert f"{slices.left_out} rows with no true value" in flat(slices)


@pytest.mark.parametrize("form", ["polars", "array", "one-hot", "ordered"])
def test_other_tables(form):
    dummies = pd.get_dummies(X)
    data = {
        "polars": pl.DataFrame({name: cells.tolist() for name, cells in X.items()}),
        "array": dummies.to_numpy(float),
        "one-hot": dummies,
        "ordered": X.assign(region=pd.Categorical(X.region, ordered=True)),
    }[form]
    (found,) = aw.find_errors(SAID, data, SAID ^ SEGMENT)
    assert found.rule.matches(data).tolist() == SEGMENT.tolist()


def test_compare_says_which_model_is_right():
    slices = aw.compare(SAID & ~SEGMENT, chance, X, SAID)
    assert (len(slices), overlap(slices[0], SAID & SEGMENT), slices[0].better) == (1, 1, "b")
    assert slices[0].usual == ("False", "True")
    assert slices[0].b_right.hits == slices[0].rate.hits == (SAID & SEGMENT).sum()
    assert "The second is better" in flat(slices)
    assert aw.compare(SAID ^ SEGMENT, SAID, X)[0].better is None
    assert "Nothing stands out" in flat(aw.compare(SAID, chance, X))
    amounts = aw.compare(9 * X.x, 9 * X.x + 5 * SEGMENT, X, 9 * X.x)
    assert (overlap(amounts[0]), amounts[0].better) == (1, "a")
    assert amounts[0].mean_error == pytest.approx(5)


@pytest.mark.parametrize("has_scores", [True, False])
@pytest.mark.parametrize("answer", [0, 1])
def test_compare_finds_an_overridden_segment_in_either_order(answer, has_scores):
    segment = (X.age > 55).to_numpy()
    # The feature `x` tells most of the rows that the override changes, but not all of them.
    sound = 1 / (1 + np.exp(-2 * X.x.to_numpy() - 4 * (DRAWS - 0.5)))
    sound = sound if has_scores else sound > 0.5
    spoilt = np.where(segment, answer, sound).astype(sound.dtype)
    forward, backward = aw.compare(sound, spoilt, X), aw.compare(spoilt, sound, X)
    assert overlap(forward[0], segment) > 0.9
    assert forward.to_frame().equals(backward.to_frame())


@pytest.mark.parametrize("has_scores", [True, False])
def test_random_disagreements_give_no_slice_in_either_order(has_scores):
    steady = chance(X) if has_scores else SAID
    noisy = np.where(DRAWS < 0.1, 1 - steady, steady).astype(steady.dtype)
    assert not aw.compare(steady, noisy, X)
    assert not aw.compare(noisy, steady, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: aw.find_errors(SAID, X, SAID[1:]), "y must have one value for each"),
        (lambda: aw.find_errors(SAID, X, pd.Series(SAID, X.index + 1)), "y must have the index"),
        (lambda: aw.find_errors(SAID, X, np.where(SAID, "y", "n")), "y must hold the model's"),
        (lambda: aw.find_errors(SAID, X, [None] * len(X)), "all are missing"),
        (lambda: aw.find_errors(SAID, X, None), "y must hold the true values"),
        (lambda: aw.find_errors(SAID[1:], X, SAID), "one entry for each"),
        (lambda: aw.find_errors("model", X, SAID), "one entry for each"),
        (lambda: aw.find_errors(9 * X.x, X, X.region), "y must give finite amounts"),
        (lambda: aw.find_errors(9 * X.x, X, SAID), "cutoffs="),
        (lambda: aw.find_errors(SAID[:4], X[:4], SAID[:4]), "at least 5 rows"),
        (lambda: aw.find_errors(SAID, X, SAID, n=0), "n must be"),
        (lambda: aw.find_errors(SAID, X, SAID, cutoff=0.5), "The options are .* got .*cutoff"),
        (lambda: aw.compare(SAID, X.region, X), "same outcomes"),
        (lambda: aw.compare(SAID, 9 * X.x, X), "the other amounts"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_labels_stay_text_in_the_page(tmp_path):
    slices = aw.find_errors(SAID, X, SAID ^ (X.region == "<b>west</b>"))
    page = slices.save(tmp_path / "errors.html").read_text("utf-8")
    assert "&lt;b&gt;west" in page
    assert "<b>west" not in page


@pytest.mark.parametrize("form", ["plain", "categories", "ordered", "text"])
def test_no_saved_form_holds_a_private_value(form, tmp_path):
    people = leaks.people(400, 0)
    said = (people.age > 40).to_numpy()
    wrong = (people.salary > 70_000) | (people.job == leaks.RARE_JOB) | (people.illness == "asthma")
    wrong |= people.born > "1995"
    options = {"exclude": ["illness"], "names": {leaks.RARE_JOB: "Lighthouse man"}}
    slices = aw.find_errors(said, leaks.stored_as(people, form), said ^ wrong, **options)
    assert min(each.size for each in slices) >= 5
    page = leaks.page_text(slices.save(tmp_path / "errors.html"))
    assert not leaks.leaks(leaks.result_text(slices) + page, people)


def test_the_saved_json_opens_whole():
    text = (SAVED / "slices-v1.json").read_text("utf-8").strip()
    assert aw.Slices.from_json(text).to_json() == text


def test_a_regressor_that_is_closer_more_often_can_still_be_worse():
    truth = 9 * X.x
    steady, erratic = truth + 1, truth + np.where(DRAWS < 0.2, 50, 0.5)
    whole = aw.compare(steady, erratic, X, truth).all_rows
    assert (whole.b_right.hits > whole.a_right.hits, whole.better) == (True, "a")
    assert whole.mean_errors == pytest.approx((1, abs(erratic - truth).mean()))


def test_models_without_scores_have_no_blind_spots():
    slices = aw.compare(SAID & ~SEGMENT, SAID, X)
    assert (slices[0].is_blind_spot, slices[0].expected) == (False, slices.overall.share)
    assert "confident" not in flat(slices) + slices.describe()
