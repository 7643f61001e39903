"""`budget=` and `rows_scored`, with the rows counted inside the model."""

import re
from functools import partial
from itertools import product

import joblib
import numpy as np
import pytest
from scipy.special import expit

import anchors_widget as aw

X, Y = aw.make_loans(2000)


def test_rows_scored_counts_what_copies_and_workers_send(tmp_path):
    log = tmp_path / "rows"

    def model(rows):
        with log.open("a") as file:
            print(len(rows), file=file)
        return rows["credit_score"] / 1000

    explainer = aw.TabularExplainer(model, X, cutoffs=0.64, budget=500)
    explainer.stability(X.iloc[0], n_seeds=2)
    explainer._with_cutoffs(0.6).explain(X.iloc[0])
    with joblib.parallel_config("threading"):
        anchors = explainer.explain_many(X[:4], n_jobs=2, progress=False)
    assert explainer.rows_scored == sum(map(int, log.read_text().split()))
    assert ("budget", "500") in anchors[0].settings.options


@pytest.mark.parametrize("budget", [0, 500.5, "500", True])
def test_a_budget_is_a_positive_whole_number(budget):
    with pytest.raises((TypeError, ValueError), match="budget"):
        aw.TextExplainer(len, budget=budget)


class Counted:
    """Counts the rows of each step, whichever method they go to."""

    def __init__(self, function):
        self.function, self.rows = function, 0

    def __call__(self, inputs):
        self.rows += len(inputs)
        return self.function(inputs)

    def step(self, budget, work, /, *arguments, **options):
        self.rows = 0
        result = work(*arguments, **options)
        assert self.rows <= budget
        return result


class Classifier(Counted):
    _estimator_type, classes_ = "classifier", np.array([False, True])

    def predict(self, inputs):
        return self(inputs) > 0.5

    def predict_proba(self, inputs):
        chance = np.asarray(self(inputs))
        return np.column_stack([1 - chance, chance])


def chance(rows):
    margin = (rows["credit_score"] - 640) / 30 + (rows["years_employed"] - 5) / 6
    return expit(margin.to_numpy(float, na_value=0))


def models(score):
    """Each kind of model, made from one function that gives probabilities."""
    rng = np.random.default_rng(0)
    return {
        "scores": Counted(score),
        "labels": Counted(lambda inputs: score(inputs) > 0.5),
        "classifier": Classifier(score),
        "noisy": Counted(lambda inputs: score(inputs) * rng.uniform(0.98, 1, len(inputs))),
        "rarely wrong": Counted(lambda x: (score(x) > 0.5) ^ (rng.random(len(x)) < 0.1)),
        "by batch": Counted(lambda inputs: score(inputs) * (1 - 0.1 / len(inputs))),
    }


KINDS = list(models(chance))
SHUFFLED = X.set_axis(np.arange(len(X))[::-1])  # an index of its own is checked with extra rows


def slow_except(cases, fast):
    return [pytest.param(*case, marks=[pytest.mark.slow] * (case not in fast)) for case in cases]


@pytest.mark.parametrize(
    ("kind", "sampler", "budget", "size"),
    slow_except(
        product(KINDS, aw.TabularExplainer.samplers, [200, 500, 3000], [200, 2000]),
        [("classifier", "perturbed", 500, 2000)],
    ),
)
def test_no_step_on_a_table_exceeds_the_budget(kind, sampler, budget, size):
    model, data = models(chance)[kind], SHUFFLED[:size]
    step = partial(model.step, budget)
    options = {
        "y": np.asarray(Y)[:size] == "approved",
        "valid": lambda rows: rows["credit_score"] > 450,
        "fixed": ["income"],
    }
    explainer = step(aw.TabularExplainer, model, data, sampler=sampler, budget=budget, **options)
    row = data[data["credit_score"] > 660].iloc[0]
    for threshold in [0.95, 0.5, 0.88] + [0.96, 0.99] * (budget > 2000):
        anchor = step(explainer.explain, row, threshold=threshold)
    step(explainer.explain, row, sampler="observed" if sampler == "perturbed" else "perturbed")
    step(explainer.evaluate, row, "credit_score > 600", threshold=0.999)
    step(explainer.evaluate, row, "credit_score > 600", data=X)
    step(explainer.reasons, row)
    step(explainer.counterfactuals, row)
    assert not step(explainer.recheck, anchor, progress=False)[0].error


TEXT = "the plot was not bad at all and its cast did well enough for a first film"
WORDS = TEXT.split()
CORPUS = [" ".join(np.random.default_rng(seed).choice(WORDS, 6)) for seed in range(700)]


def liking(texts):
    return expit([3 * ("not" in t) + 3 * ("bad" in t) + len(t) / 1e4 - 5 for t in texts])


@pytest.mark.parametrize(
    ("kind", "has_corpus", "budget", "repeats"),
    slow_except(product(KINDS, [True, False], [150, 500], [1, 20]), [("classifier", True, 500, 1)]),
)
def test_no_step_on_a_text_exceeds_the_budget(kind, has_corpus, budget, repeats):
    model, text = models(liking)[kind], " ".join(WORDS + WORDS[5:] * (repeats - 1))
    step = partial(model.step, budget)
    explainer = step(aw.TextExplainer, model, CORPUS if has_corpus else None, budget=budget)
    anchor = step(explainer.explain, text)
    step(explainer.explain, text, threshold=0.8)
    step(explainer.evaluate, text, ["not"], data=CORPUS)
    if budget == 500 and repeats == 1 and kind != "rarely wrong":
        assert (anchor.status, set(anchor.rule.features)) == ("found", {"not", "bad"})


@pytest.mark.parametrize(
    ("kind", "budget"), slow_except(product(KINDS, [150, 500]), [("labels", 500)])
)
def test_no_step_on_an_image_exceeds_the_budget(kind, budget):
    model = models(lambda batch: expit(6 * batch[:, 0, 0] + 6 * batch[:, 3, 3] - 9))[kind]
    explainer = aw.ImageExplainer(
        model, segments=np.arange(16).reshape(4, 4), fill=0, budget=budget
    )
    anchor = model.step(budget, explainer.explain, np.ones((4, 4)))
    model.step(budget, explainer.evaluate, np.ones((4, 4)), [0])
    if budget == 500 and kind != "rarely wrong":
        assert (anchor.status, set(anchor.rule.features)) == ("found", {0, 15})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["classifier", "by batch"])
def test_many_rows_cost_no_more_than_the_manual_says(kind):
    model = models(chance)[kind]
    explainer = aw.TabularExplainer(model, X, budget=200)
    assert not model.step((4 + 1) * 200, explainer.explain_many, X[:4], progress=False).failures
    assert not model.step((3 * 4 + 2) * 200, explainer.review, X[:4], progress=False).failures
    model.step((4 + 4) * 200, explainer.summarize, X, max_rows=4, data=X, progress=False)


def test_the_predictor_refuses_a_job_that_would_exceed_the_budget():
    model = Counted(chance)
    explainer = aw.TabularExplainer(model, X, budget=500)

    def greedy(run):
        inputs = (yield from explainer._background(run)).fingerprint.inputs
        while True:
            yield from run.predict(inputs, "measuring")

    model.rows = 0
    with pytest.raises(ValueError, match="budget=500"):
        explainer._predictor.run(greedy)
    assert 450 < model.rows <= 500


@pytest.mark.parametrize(("threshold", "confidence"), [(0.95, 0.95), (0.99, 0.95), (0.95, 0.999)])
def test_too_small_a_budget_is_refused_at_once_and_the_least_is_enough(threshold, confidence):
    model, row = (
        Counted(lambda rows: rows["credit_score"] > 640),
        X[X["credit_score"] < 600].iloc[0],
    )

    def explain(budget):
        explainer = aw.TabularExplainer(model, X, budget=budget)
        model.rows = 0
        return explainer.explain(row, threshold=threshold, confidence=confidence)

    with pytest.raises(ValueError, match="budget must be at least") as refusal:
        explain(100 if threshold == confidence else 200)
    assert model.rows == 0
    least = int(re.search(r"least ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert explain(least).status == "found"


def test_a_result_under_a_budget_does_not_depend_on_earlier_calls():
    first, second = (aw.TabularExplainer(chance, X, budget=500) for _ in range(2))
    first.explain(X.iloc[0], threshold=0.8)
    assert first.explain(X.iloc[0]) == second.explain_many(X[:3], progress=False)[0]


@pytest.mark.slow
def test_rules_under_a_budget_are_mostly_certified_and_keep_the_promise():
    explainer, judge = aw.TabularExplainer(chance, X, budget=500), aw.TabularExplainer(chance, X)
    anchors = explainer.explain_many(X[:60], progress=False)
    found = [(X.iloc[i], each.rule) for i, each in enumerate(anchors) if each.status == "found"]
    assert len(found) >= 48
    assert sum(judge.evaluate(*each).precision < 0.95 for each in found) <= 3


def test_a_slow_set_up_says_how_long_the_rest_will_take(monkeypatch, capsys):
    model = Counted(chance)
    monkeypatch.setattr("time.monotonic", lambda: model.rows / 100)
    explainer, seen = aw.TabularExplainer(model, X), []
    assert re.search(
        r"Setting up: 256 .* about 00:5\d left\. Pass budget=", capsys.readouterr().err
    )
    explainer.explain(X.iloc[0], progress=seen.append)
    assert seen[0].seconds_left is None
    assert seen[1].seconds_left > seen[2].seconds_left > 0


def test_a_keras_model_prints_no_progress_bar(capsys):
    def predict(self, inputs, batch_size=None, verbose="auto"):
        if verbose:
            print("1/1 [==========]")
        return chance(inputs)[:, None]

    model = type("Model", (), {"predict": predict, "__module__": "keras.src.models.model"})()
    for given in (model, model.predict):
        aw.TabularExplainer(given, X, budget=200)
    assert not capsys.readouterr().out
