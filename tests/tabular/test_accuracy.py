import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import anchors_widget as aw
from anchors_widget.model.estimators import training_sizes

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1501, 3)).round(2), columns=["a", "b", "c"])
IS_HIGH = (X.a > 1) & (RNG.random(len(X)) < 0.75)
WORDS = IS_HIGH.map({True: "bad", False: "good"})
THREE = pd.Series(np.digitize(X.a + RNG.normal(0, 0.5, len(X)), [-0.5, 1]))
ROW = X[X.a > 2].iloc[0]


def flags(rows):
    return rows["a"] > 1


def test_accuracy_is_a_count_that_pandas_reproduces_and_never_changes_the_rule():
    anchor = aw.TabularExplainer(flags, X, y=IS_HIGH).explain(ROW)
    plain = aw.TabularExplainer(flags, X).explain(ROW)
    assert (anchor.rule, anchor.steps) == (plain.rule, plain.steps)
    accuracy, right, covered = anchor.evidence.accuracy, flags(X) == IS_HIGH, anchor.rule.matches(X)
    assert (accuracy.covered.hits, accuracy.covered.total) == (right[covered].sum(), covered.sum())
    assert (accuracy.overall.hits, accuracy.overall.total) == (right.sum(), len(X))
    for text in (" ".join(str(anchor).split()), anchor.describe()):
        assert f"({accuracy.covered.hits} of {accuracy.covered.total})" in text
    assert aw.Anchor.from_json(anchor.to_json()) == anchor
    assert plain.evidence.accuracy is None


def test_a_rule_that_is_worse_than_others_of_its_prediction_is_pointed_out():
    def either(rows):
        return (rows["a"] > 1) | (rows["b"] > 1)

    anchor = aw.TabularExplainer(either, X, y=IS_HIGH | (X.b > 1)).explain(ROW)
    assert anchor.rule.features == ("a",)
    assert "less_accurate" in [warning.code for warning in anchor.warnings]


def test_a_rule_that_is_no_worse_is_not_pointed_out():
    anchor = aw.TabularExplainer(flags, X, y=IS_HIGH).explain(X[X.a < -1].iloc[0])
    assert "less_accurate" not in [warning.code for warning in anchor.warnings]


def fitted(y, model=None):
    return (model or LogisticRegression()).fit(X, y)


CASES = {
    "words": lambda: (m := fitted(WORDS), {}, WORDS, m.predict(X) == WORDS),
    "names": lambda: (flags, {"class_names": ["good", "bad"]}, WORDS, flags(X) == IS_HIGH),
    "cut probability": lambda: (
        m := fitted(WORDS),
        {"cutoffs": 0.8},
        WORDS,
        (m.predict_proba(X)[:, 1] > 0.8) == ~IS_HIGH,
    ),
    "named, by codes": lambda: (
        (m := fitted(IS_HIGH * 1)).predict_proba,
        {"class_names": ["good", "bad"]},
        IS_HIGH * 1,
        m.predict(X) == IS_HIGH,
    ),
    "margin": lambda: (
        m := fitted(WORDS, LinearSVC()),
        {"output": "score"},
        WORDS,
        m.predict(X) == WORDS,
    ),
    "one against the rest": lambda: (
        m := fitted(THREE),
        {"target": 2},
        THREE,
        (m.predict(X) == 2) == (THREE == 2),
    ),
    "one cut column": lambda: (
        m := fitted(THREE),
        {"target": 2, "cutoffs": 0.3},
        THREE,
        (m.predict_proba(X)[:, 2] > 0.3) == (THREE == 2),
    ),
    "amounts": lambda: (
        m := fitted(X.a + X.b**2, LinearRegression()),
        {"cutoffs": [0, 2]},
        X.a + X.b**2,
        np.digitize(m.predict(X), [0, 2], True) == np.digitize(X.a + X.b**2, [0, 2], True),
    ),
    "blanks": lambda: (
        flags,
        {"class_names": ["good", "bad"]},
        WORDS.where(X.b > 0, " "),
        (flags(X) == IS_HIGH)[X.b > 0],
    ),
    "some missing": lambda: (flags, {}, IS_HIGH.where(X.b > 0), (flags(X) == IS_HIGH)[X.b > 0]),
}


@pytest.mark.parametrize("case", CASES)
def test_y_is_read_as_the_model_is(case):
    model, options, y, right = CASES[case]()
    overall = aw.TabularExplainer(model, X, y=y, **options).explain(ROW).evidence.accuracy.overall
    assert (overall.hits, overall.total) == (right.sum(), len(right))


@pytest.mark.parametrize(
    ("model", "options", "y"),
    [
        (flags, {}, WORDS),
        (flags, {}, IS_HIGH[:10]),
        (flags, {}, IS_HIGH.sample(frac=1, random_state=0)),
        (flags, {"class_names": ["good", "bad"]}, WORDS.where(X.b > -2, "Bad")),
        (IsolationForest(n_estimators=5, random_state=0).fit(X), {}, IS_HIGH * 1),
        (lambda rows: 600 + 50.5 * rows["a"], {"cutoffs": 640}, IS_HIGH * 1),
    ],
)
def test_a_y_that_is_not_the_models_outcomes_is_refused(model, options, y):
    with pytest.raises(ValueError, match="y must"):
        aw.TabularExplainer(model, X, y=y, **options)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(3),
        GradientBoostingClassifier(n_estimators=2),
        LGBMClassifier(n_estimators=2, verbose=-1),
        make_pipeline(make_column_transformer((StandardScaler(), ["a"])), LogisticRegression()),
    ],
)
def test_a_model_tells_how_many_rows_it_was_fitted_on(model):
    assert len(X) in training_sizes(model.fit(X, IS_HIGH))


def test_training_rows_are_called_that_and_other_rows_are_not():
    model = RandomForestClassifier(5, random_state=0).fit(X[:1000], IS_HIGH[:1000])
    for rows, is_said in ((slice(1000), True), (slice(1000, None), False)):
        anchor = aw.TabularExplainer(model, X[rows], y=IS_HIGH[rows]).explain(ROW)
        assert ("It was fitted on 1,000 rows" in anchor.describe()) == is_said


def test_a_series_is_matched_by_label_only_where_nothing_else_can_be_meant():
    rows, y = X.rename("r{}".format), IS_HIGH.rename("r{}".format)
    expected = (flags(X) == IS_HIGH).sum()
    for given in (y.sample(frac=1, random_state=0), IS_HIGH):
        anchor = aw.TabularExplainer(flags, rows, y=given).explain(ROW)
        assert anchor.evidence.accuracy.overall.hits == expected
    with pytest.raises(ValueError, match="the index of the rows"):
        aw.TabularExplainer(flags, rows[:700], y=y[700:1400])


def test_a_class_that_the_model_never_gives_is_pointed_out():
    with pytest.warns(UserWarning, match="other"):
        aw.TabularExplainer(flags, X, y=WORDS.where(X.b > -2, "other"), class_names=["good", "bad"])
