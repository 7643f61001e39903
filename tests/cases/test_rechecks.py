"""A recheck is not misled by what the labels of the data or the model's classes are called."""

import json
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import anchors_widget as aw

_rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "debt": _rng.integers(100, size=1500),
        "housing": _rng.choice(["rent", "own", "mortgage", "family"], 1500),
    }
)
ROWS = pd.DataFrame({"debt": [5, 50, 95], "housing": ["rent", "own", "rent"]})


def rents(rows):
    return rows["housing"].str.strip().str.lower() == "rent"


def recheck(stored, model, data=DATA, **options):
    return aw.TabularExplainer(model, data, **options).recheck(stored, progress=False)


def stored_for(model, **options):
    anchors = aw.TabularExplainer(model, DATA, **options).explain_many(ROWS, progress=False)
    return aw.Anchors.from_jsonl(anchors.to_jsonl())


def verdicts(result):
    return [check.verdict for check in result]


@pytest.fixture(scope="module")
def about_rent():
    stored = stored_for(rents)[:2]
    assert [str(each.rule) for each in stored] == ["housing is rent", "housing is not rent"]
    return stored


@pytest.mark.parametrize("spelling", ["RENT", " rent", "tenant"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_rule_about_a_label_that_is_gone_is_undecided(about_rent, spelling, dtype):
    data = DATA.replace({"rent": spelling}).astype({"housing": dtype})
    for given in (about_rent, [each.without_examples() for each in about_rent]):
        for check in recheck(given, rents, data):
            assert check.verdict == "undecided"
            assert "“rent”" in check.note
            assert (f"“{spelling}”" in check.note) == (spelling != "tenant")


def test_the_labels_of_an_ordered_category_are_checked_too(about_rent):
    kind = pd.CategoricalDtype(["family", "RENT", "rent", "mortgage", "own"], ordered=True)
    result = recheck(about_rent, rents, DATA.replace({"rent": "RENT"}).astype({"housing": kind}))
    assert verdicts(result) == ["undecided"] * 2
    assert "“RENT”" in result[0].note


def test_a_rare_spelling_is_not_named(about_rent):
    data = pd.concat([DATA[DATA.housing != "rent"], ROWS[:1].assign(housing="ReNt")])
    result = recheck(about_rent, rents, data)
    assert verdicts(result) == ["undecided"] * 2
    assert "a rare spelling" in result[0].note
    assert "ReNt" not in str(result) + result.to_json()


def test_a_second_spelling_is_named_beside_the_verdict(about_rent):
    data = pd.concat([DATA, DATA.replace({"rent": "RENT"})])
    result = recheck(about_rent, rents, data)
    assert verdicts(result) == ["holds", "broken"]
    assert all("“RENT”" in check.note for check in result)


def test_a_rule_is_tested_on_those_of_its_labels_that_are_left():
    def model(rows):
        return rows["housing"].str.lower().isin(["rent", "family"])

    stored = stored_for(model)[0]
    (check,) = recheck(stored, lambda rows: ~model(rows), DATA[DATA.housing != "family"])
    assert (check.verdict, check.note) == ("broken", "The data has no label “family” in housing.")
    (check,) = recheck(stored, model, DATA.replace({"family": "Family"}))
    assert check.verdict == "undecided"


def grade(rows, shift=0):
    return np.digitize(rows["debt"] + shift, [30, 70])


def tree(shift, labels):
    model = make_pipeline(
        make_column_transformer(("passthrough", ["debt"])), DecisionTreeClassifier()
    )
    return model.fit(DATA, np.array(labels)[grade(DATA, shift)]).predict_proba


# For each way to read a model: the model at a shift, its options, and its number of classes.
READINGS = {
    "flag": (lambda by: lambda rows: rows["debt"] + by > 70, {}, 2),
    "label": (lambda by: lambda rows: grade(rows, by), {}, 3),
    "probability": (lambda by: lambda rows: (rows["debt"] + by + 60.5) / 260, {}, 2),
    "columns": (lambda by: lambda rows: np.eye(3)[grade(rows, by)], {}, 3),
    "classes": (lambda by: tree(by, [10, 20, 30]), {}, 3),
    "one class": (lambda by: lambda rows: grade(rows, by), {"target": 2}, 3),
    "one column": (lambda by: lambda rows: np.eye(3)[grade(rows, by)], {"target": 2}, 3),
    "bands": (lambda by: lambda rows: rows["debt"] + by + 0.5, {"cutoffs": [30, 70]}, 3),
    "one output": (
        lambda by: lambda rows: np.c_[rows["debt"] * 7.5, rows["debt"] + by + 0.5],
        {"target": 1, "cutoffs": 70},
        2,
    ),
}


@pytest.mark.parametrize("reading", READINGS)
def test_class_names_never_change_a_verdict(reading):
    model_at, options, count = READINGS[reading]
    rng, seen = random.Random(reading), set()
    for shift in (0, -15):
        expected = verdicts(recheck(stored_for(model_at(0), **options), model_at(shift), **options))
        seen.update(expected)
        old, new = (rng.sample(letters, count) for letters in ("abcde", "vwxyz"))
        for before, now in ((old, new), (None, new), (old, None)):
            stored = stored_for(model_at(0), class_names=before, **options)
            result = recheck(stored, model_at(shift), class_names=now, **options)
            assert verdicts(result) == expected
            assert [check.outcome for check in result] == [each.outcome for each in stored]
    assert seen == {"holds", "broken"}


def test_a_class_is_known_by_its_label_and_not_by_its_column():
    stored = stored_for(tree(0, [10, 20, 30]), class_names=["low", "middle", "high"])
    result = recheck(stored, tree(0, [20, 20, 30]), class_names=["fair", "poor"])
    assert verdicts(result) == ["undecided", "holds", "holds"]
    assert "“high” is now called “poor”" in result[2].note


def test_swapped_names_follow_the_label_under_the_same_model_and_the_name_under_another():
    stored = stored_for(grade, class_names=["low", "middle", "high"])
    names = ["high", "middle", "low"]
    assert verdicts(recheck(stored, grade, class_names=names)) == ["holds"] * 3
    recoded = recheck(stored, lambda rows: 2 - grade(rows), class_names=names)
    assert verdicts(recoded) == ["holds"] * 3
    assert ["matched by name" in check.note for check in recoded] == [True, False, True]


def test_another_output_of_the_model_is_not_taken_for_the_stored_one():
    def model(rows):
        return np.c_[rows["debt"] > 70, rents(rows)]

    assert set(verdicts(recheck(stored_for(model, target=0), model, target=1))) == {"undecided"}


def test_a_name_that_reads_like_a_bound_is_not_parsed():
    def model(rows):
        return rows["debt"] + 0.5

    stored = stored_for(model, cutoffs=70, class_names=["risk ≤ 2", "risk > 2"])
    assert verdicts(recheck(stored, model, cutoffs=10)) == ["holds"] * 3


def test_an_older_file_is_matched_by_its_words():
    def older(anchor):
        document = json.loads(anchor.to_json())
        del document["model_outcome"]
        return aw.Anchor.from_json(json.dumps(document))

    def price(rows):
        return rows["debt"] * 1000.5

    band = older(stored_for(price, cutoffs=[30_000, 70_000], target="price")[1])
    assert verdicts(recheck(band, price, cutoffs=10_000)) == ["holds"]
    assert verdicts(recheck(band, lambda rows: price(rows) / 2)) == ["broken"]
    assert verdicts(recheck(band, price, target="years")) == ["undecided"]
    unnamed = older(stored_for(grade)[2])
    assert verdicts(recheck(unnamed, grade, class_names=["a", "b", "c"])) == ["holds"]
    named = replace(unnamed, prediction="high", outcome="high")
    (check,) = recheck(named, grade)
    assert check.verdict == "undecided"
    assert "class_names" in check.note
