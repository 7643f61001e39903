"""Figures say what they seem to say: rounding, plurals, and which rows a count is about."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import anchors_widget as aw
from anchors_widget.results.display_data import PLAIN, Wording
from anchors_widget.results.reasons import Difference
from anchors_widget.rules.count import Count
from anchors_widget.view.anchor import describe
from anchors_widget.view.counterfactuals import change_in_words
from anchors_widget.view.reasons import waterfall
from tests.support.drawings import elements, said, texts

RATIO = 0.3769230769230769
X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["a", "b"])
ROW = X[X.a > 2].iloc[0]


def high(rows):
    return rows["a"] > 1


def flat(result):
    return " ".join(str(result).split())


def codes(anchor):
    return [each.code for each in anchor.warnings]


@pytest.fixture(scope="module")
def anchor():
    return aw.TabularExplainer(high, X).explain(ROW)


def test_a_latitude_that_must_rise_is_printed_as_rising():
    places = pd.DataFrame({"latitude": np.arange(4885100, 4885250).repeat(5) / 1e5})
    explainer = aw.TabularExplainer(lambda rows: rows["latitude"] >= 48.85177, places)
    changes = explainer.counterfactuals({"latitude": 48.85162})
    new = changes[0].changes["latitude"]
    assert f"latitude had been {new} instead of 48.85162," in changes.describe()


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (48.85162, 48.85177, "48.85177, not 48.85162"),
        (48.851623411, 48.851771234, "48.8518, not 48.8516"),
        (0.1, RATIO, "0.377, not 0.1"),
        (0.5, RATIO, "0.376, not 0.5"),  # 0.377 would not be enough
        (RATIO, 0.377, "0.377, not 0.3769"),
        (None, RATIO, "0.377, not missing"),
    ],
)
def test_a_change_is_short_and_never_understated(old, new, text):
    assert change_in_words([Difference("x", old, new)], PLAIN) == f"x were {text}"


def test_a_ratio_is_short_everywhere(tmp_path):
    data = pd.DataFrame({"ratio": np.arange(1, 130).repeat(5) / 130})
    explainer = aw.TabularExplainer(lambda rows: rows["ratio"] < 0.6, data)
    review = explainer.review(pd.DataFrame({"ratio": [RATIO, 100 / 130]}), progress=False)
    case = review[0]
    for text in (flat(case.anchor), flat(case.reasons), flat(review), review.describe()[0]):
        assert "0.377" in text
    assert not re.search(
        r"\.\d{7}", " ".join([flat(case.anchor), flat(review), *review.describe()])
    )


@pytest.mark.parametrize("column", ["model_year", "x3"])
def test_a_year_has_no_comma_whatever_its_column_is_called(column):
    data = pd.DataFrame({column: np.arange(1991, 2021).repeat(10)})
    explainer = aw.TabularExplainer(lambda rows: rows[column] > 2005, data)
    found = explainer.explain({column: 2005})
    assert str(found.rule) == f"{column} ≤ 2005"
    assert explainer.evaluate({column: 2005}, str(found.rule)).rule == found.rule
    assert "2006 instead of 2005" in explainer.counterfactuals({column: 2005}).describe()


def test_a_display_name_can_say_that_a_column_is_a_year():
    assert Wording(names=(("x3", "Year built"),)).value("x3", 2000) == "2000"


@pytest.mark.parametrize(
    ("unit", "value", "text"),
    [
        ("years", 1, "1 year"),
        ("years", 2, "2 years"),
        ("{} years of service", 1.0, "1 year of service"),
        ("priors", 1, "1 prior"),
        ("inches", 1, "1 (inches)"),
        ("ms", 1, "1 ms"),
        ("${}", -500, "-$500"),
    ],
)
def test_a_unit_agrees_with_its_number(unit, value, text):
    assert Wording(units=(("x", unit),)).value("x", value) == text


@pytest.mark.parametrize("target", [None, "low", "top"])
def test_a_counterfactual_names_the_class_whose_probability_it_shows(target):
    y = np.array(["low", "mid", "top"])[np.digitize(X.a + X.b / 2, [-0.5, 0.5])]
    model = LogisticRegression().fit(X, y)
    changes = aw.TabularExplainer(model, X, target=target).counterfactuals(ROW)
    shown = re.findall(r"([\d.]+)% probability of “(\w+)”", flat(changes).partition("If")[2])
    assert shown
    for change, (share, named) in zip(changes, shown, strict=True):
        real = model.predict_proba(pd.DataFrame([change.instance]).astype(float))[0]
        assert named == (target or change.outcome)
        assert float(share) == pytest.approx(100 * real[list(model.classes_).index(named)], abs=0.5)
    # In a file of release 0.2.0, the score is that of the explained row's class.
    stored = replace(changes, found=tuple(replace(c, has_own_score=False) for c in changes))
    assert set(re.findall(r"probability of “(\w+)”", flat(stored).partition("If")[2])) == {
        target or changes.outcome
    }


def test_a_rare_class_is_compared_with_the_rows_of_the_same_prediction():
    y = high(X) & (np.random.default_rng(1).random(len(X)) < 0.79)
    found = aw.TabularExplainer(high, X, y=y).explain(ROW)
    accuracy = found.evidence.accuracy
    assert accuracy.covered.upper_bound(0.01) < accuracy.overall.share
    assert "less_accurate" not in codes(found)
    assert f"against {accuracy.alike.share:.0%} where it says “True”" in found.describe()


def far_out(rows):
    return rows["a"] > 50


LONER = pd.DataFrame({"a": [99.0], "b": [0.0]}, index=[-1])


def test_a_reviewed_case_is_no_evidence_for_its_own_rule(tmp_path):
    rows = pd.concat([LONER, X[:3]])
    explainer = aw.TabularExplainer(lambda rows: far_out(rows) | (rows["a"] < -1), X)
    review = explainer.review(rows, y=far_out(rows), progress=False)
    assert review[0].anchor.coverage == 0
    page = review.save(tmp_path / "review.html").read_text("utf-8")
    assert "No other reviewed case meets this rule." in page
    assert "(1 of 1)" not in page
    assert "1 of 1" not in flat(review)


@pytest.mark.parametrize("data", [X, pd.concat([X, LONER])], ids=["new", "in the data"])
def test_a_row_is_no_evidence_for_its_own_rule(data):
    explainer = aw.TabularExplainer(far_out, data, y=far_out(data), class_names=["no", "yes"])
    found = explainer.evaluate(LONER, "a > 50")
    assert "No other real case meets this rule." in found.describe()
    assert not re.search(r"1 of 1\b", found.describe() + flat(found))


def test_one_other_row_under_the_rule_is_counted():
    data = pd.concat([X, LONER])
    found = aw.TabularExplainer(far_out, data, y=far_out(data)).evaluate(LONER + 1, "a > 50")
    assert "(1 of 1)" in found.describe()


def test_the_observed_sampler_names_the_rows_that_were_too_few():
    cut = X.a.nlargest(53).iloc[-1]
    explainer = aw.TabularExplainer(lambda rows: rows["a"] > cut, X, sampler="observed")
    found = explainer.explain(X.loc[X.a.idxmax()], threshold=0.9)
    held_out, real = found.evidence.precision.total, found.evidence.real_precision.total
    assert (found.stop_reason, held_out < real) == ("too_few_rows", True)
    assert f"true of {held_out} of the rows held out for the test, which takes 52" in flat(found)
    assert f"cannot use the {real - held_out} other rows" in flat(found)


@pytest.mark.parametrize(
    ("sampler", "count", "verdict", "prose"),
    [
        ("observed", Count(62, 62), "held out for the test, which takes 66 or more", "set aside"),
        (
            "observed",
            Count(68, 70),
            "Of the 70 held-out rows that meet the closest attempt, 68 keep",
            "set aside",
        ),
        ("observed", Count(70, 70), "stopped at its first candidate", "set aside"),
        ("perturbed", Count(70, 70), "With only 12 rows of data", "too few cases on record"),
        ("realistic", Count(70, 70), "With only 12 rows of data", "too few cases on record"),
    ],
)
def test_too_few_rows_is_worded_by_sampler(anchor, sampler, count, verdict, prose):
    failed = replace(
        anchor,
        status="not_reached",
        stop_reason="too_few_rows",
        evidence=replace(anchor.evidence, precision=count),
        settings=replace(anchor.settings, sampler=sampler, data_rows=12),
    )
    assert verdict in flat(failed)
    assert prose in failed.describe()


def test_a_step_of_a_texts_rule_shows_its_count_and_interval():
    def model(texts):
        return [{"very", "good"} <= set(text.split()) for text in texts]

    found = aw.TextExplainer(model).explain("a very long but good film")
    count = found.steps[1].precision_count
    low, high = count.interval(0.95)
    assert 0 < count.total < 100
    ends = f"{np.floor(100 * low):.0f}–{np.ceil(100 * high):.0f}%"
    assert f"{count.hits} of {count.total} ({ends})" in flat(found)


def test_a_text_that_never_flips_does_not_blame_the_model():
    explainer = aw.TextExplainer(lambda texts: ["refund" in text for text in texts])
    (warning,) = explainer.explain("see you at noon").warnings
    assert warning.code == "constant_model"
    assert warning.message.startswith("No change to this text flipped the prediction")
    assert "try another fill=" in warning.message
    assert "wrong predictor" not in warning.message


def test_a_share_just_under_the_threshold_is_not_printed_as_reaching_it(anchor):
    count = Count(9497, 10_000)
    steps = (*anchor.steps[:-1], replace(anchor.steps[-1], precision_count=count))
    view = describe(
        replace(anchor, steps=steps, evidence=replace(anchor.evidence, precision=count))
    )
    assert texts(view["precision"], "figure") == ["94.97%"]
    assert "94.97%" in said(view["steps"])


def test_an_uncertified_rule_above_the_threshold_is_not_called_imprecise(anchor):
    text = flat(replace(anchor, status="not_reached", stop_reason="exhausted"))
    assert "the evidence is too thin to be sure" in text
    assert "No rule that was tried is that precise" not in text


def test_examples_that_differ_do_not_print_alike():
    data = pd.DataFrame({"latitude": 48.85 + X.a / 1000, "b": X.b})
    found = aw.TabularExplainer(lambda rows: rows["b"] > 0, data).explain(data.iloc[0])
    at = texts(drawn := describe(found)["examples"], "th", "examples").index("latitude")
    lines = [texts(each, "value", "holds") for each in elements(drawn, "tr")][1:]
    shown = [float(line[at]) for line in lines[: 1 + len(found.holds)]]
    real = [data.latitude[0], *found.holds["latitude"]]
    assert pd.Series(shown).rank().tolist() == pd.Series(real).rank().tolist()


def test_a_value_just_outside_the_data_is_not_printed_as_inside():
    data = pd.DataFrame({"a": np.linspace(0, 1, 201)})
    found = aw.TabularExplainer(high, data).evaluate({"a": 1.00000012345}, "a > 0.5")
    assert "outside the data in a (1.0000001)" in flat(found)


def test_a_small_effect_is_not_printed_as_none():
    reasons = aw.TabularExplainer(high, X).reasons(ROW)
    first, second = (replace(each, is_clear=True) for each in reasons.features[:2])
    features = replace(first, effect=0.996), replace(second, effect=0.004)
    steps = texts(waterfall(replace(reasons, features=features, baseline=0)), "number")
    assert steps[1:] == ["0%", "+100", "under 1", "100%"]


@pytest.mark.parametrize(
    ("with_all", "others"), [(True, ""), (False, " that got another prediction")]
)
def test_reasons_say_what_the_row_is_compared_with(with_all, others):
    reasons = replace(aw.TabularExplainer(high, X).reasons(ROW), compared_with_all=with_all)
    assert f"compared with those of real cases{others}." in reasons.describe()
    assert f"compare this row with real rows{others}." in flat(reasons)
