import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import anchors_widget as aw
from anchors_widget.rules.count import Count
from tests.support.models import loan_policy

INSTANCE = {
    "credit_score": 590,
    "debt_to_income": 0.4123456789,
    "housing": "rent",
    "income": 41_200.0,
    "late_payments": 2,
    "years_employed": np.nan,
    "loan_amount": 9000.0,
    "purpose": "car",
    "education": "college",
    "has_cosigner": False,
    "applied_on": pd.Timestamp("2024-06-01"),
}


@pytest.fixture(scope="module")
def explainer(loans):
    return aw.TabularExplainer(loan_policy, loans)


@pytest.fixture(scope="module")
def anchor(explainer):
    return explainer.explain(INSTANCE)


def first_reason(anchor, predicate, **options):
    text = replace(anchor, rule=aw.Rule(predicate)).describe(**options)
    return text.split("\n\n")[1].partition(f" {predicate.feature}: ")[2]


@pytest.mark.parametrize(
    ("predicate", "words"),
    [
        (aw.Range("credit_score", high=640), "at most 640 (in this case, 590)."),
        (aw.Range("credit_score", 500, 640), "more than 500 and at most 640 (in this case, 590)."),
        (aw.Range("late_payments", 2, 2, low_closed=True), "2."),
        (aw.Range("debt_to_income", 0.3), "more than 0.3 (in this case, 0.412)."),
        (aw.Range("debt_to_income", 0.4123), "more than 0.4123 (in this case, 0.41235)."),
        (
            aw.Range("years_employed", high=3, or_missing=True),
            "at most 3, or missing (in this case, missing).",
        ),
        (
            aw.Range("applied_on", pd.Timestamp("2024-03-01")),
            "after 2024-03-01 (in this case, 2024-06-01).",
        ),
        (aw.OneOf("housing", ["rent"]), "rent."),
        (aw.OneOf("housing", ["rent", "≥ {0}"]), "rent or ≥ {0} (in this case, rent)."),
        (aw.NoneOf("housing", ["own"]), "anything but own (in this case, rent)."),
        (aw.OneOf("education", ["school", "college"], span="up_to"), "school or college (in"),
        (aw.OneOf("education", ["college", "b", "c"], span="between"), "from college to c (in"),
        (aw.OneOf("has_cosigner", [False]), "no."),
        (aw.Missing("years_employed"), "missing."),
        (aw.Missing("income", negated=True), "not missing (in this case, 41,200)."),
    ],
)
def test_each_kind_of_condition_is_put_in_words(anchor, predicate, words):
    assert first_reason(anchor, predicate).startswith(words)


@pytest.mark.parametrize(
    ("unit", "words"),
    [
        ("${}", "at most $50,000 (in this case, $41,200)."),
        ("euros", "at most 50,000 euros (in this case, 41,200 euros)."),
    ],
)
def test_a_unit_is_a_word_or_a_pattern(anchor, unit, words):
    assert first_reason(anchor, aw.Range("income", high=50_000), units={"income": unit}) == words


def test_conditions_come_in_the_rules_order_under_friendly_names(anchor):
    names = {"credit_score": "Credit score", "debt_to_income": "Debt", "unused": "Unused"}
    reasons = anchor.describe(names=names).split("\n\n")[1].splitlines()
    expected = [f"{n}. {names[feature]}" for n, feature in enumerate(anchor.rule.features, 1)]
    assert [reason.partition(":")[0] for reason in reasons] == expected
    assert len(reasons) == 2


def test_it_says_what_the_figures_do_and_do_not_mean(anchor):
    text = anchor.describe()
    assert f"{anchor.evidence.precision.total:,} made-up cases" in text
    assert f"{anchor.evidence.coverage.hits:,} of 3,000 real cases" in text
    assert "not the chance that it is correct" in text
    assert "does not say that the result is right, fair or lawful, that these things cause" in text
    assert not any(word in text.lower() for word in ("always", "because", "precision", "perturb"))


def test_only_a_certified_rule_is_called_enough(explainer, anchor):
    failed = explainer.explain(INSTANCE, max_conditions=1).describe()
    written = explainer.evaluate(INSTANCE, "credit_score < 600").describe()
    assert "No dependable explanation" in failed
    assert "chosen by hand" in written
    for claim in ("usually enough", "statistical test"):
        assert claim in anchor.describe()
        assert claim not in failed + written


@pytest.mark.parametrize(
    ("guard", "is_common"),
    [
        (aw.Range("late_payments", high=3), True),
        (aw.Range("income", high=150_000, or_missing=True), True),
        (aw.Missing("income", negated=True), True),
        (aw.NoneOf("housing", ["other"]), True),
        (aw.Missing("years_employed"), False),
        (aw.OneOf("housing", ["rent"]), False),
    ],
)
def test_a_condition_that_most_rows_meet_is_not_numbered(explainer, loans, guard, is_common):
    assert (guard.matches(loans).mean() >= 0.8) == is_common
    result = explainer.evaluate(INSTANCE, aw.Rule(guard, aw.Range("credit_score", high=600)))
    assert (f"keeps out rarer values:\n- {guard.feature}" in result.describe()) == is_common
    assert ("\n2. " in result.describe()) != is_common
    assert result.without_examples().describe() == result.describe()


def test_a_long_or_failed_rule_points_to_reasons_and_counterfactuals(explainer, anchor):
    data = np.random.default_rng(0).integers(2, size=(3000, 7))
    long = aw.TabularExplainer(lambda x: x[:, :6].all(axis=1), data).explain([1] * 7)
    assert (long.status, len(long.rule)) == ("found", 6)
    for result in (long, explainer.explain(INSTANCE, max_conditions=1)):
        assert all(each in result.describe() for each in ("No short rule", "counterfactuals"))
        assert "the reasons" not in result.describe()
    assert "reasons" not in anchor.describe()


def test_a_common_result_needs_no_reasons(explainer):
    text = explainer.explain({**INSTANCE, "credit_score": 800}, threshold=0.6).describe()
    assert "No detail of this case is needed" in text
    assert "How common" not in text


def test_thin_evidence_is_admitted(anchor):
    evidence = replace(anchor.evidence, precision=Count(), coverage=Count(2, 3000))
    text = replace(anchor, evidence=evidence).describe()
    assert "not known" in text
    assert "That is very few" in text


@pytest.mark.parametrize("options", [{"names": ["a"]}, {"units": {"income": 1}}])
def test_wrong_options_are_explained(anchor, options):
    with pytest.raises(TypeError, match="must be a dict from features to strings"):
        anchor.describe(**options)


@pytest.fixture(scope="module")
def protected_case(loans, denied_row):
    def model(rows):
        return expit((640 - rows["credit_score"]) / 20 + 9 * (rows["debt_to_income"] - 0.35))

    options = {"class_names": ["approved", "denied"], "protected": ["debt_to_income"]}
    return aw.TabularExplainer(model, loans, **options).review(
        [denied_row], n_rules=0, threshold=0.99
    )


def test_a_letter_is_short_and_has_no_figure_but_the_persons_own(protected_case, denied_row):
    (letter,) = protected_case.describe(names={"credit_score": "credit score"})
    assert len(letter.split()) <= 130
    assert letter.startswith("The decision in your case is “denied”.")
    assert f"credit score: {denied_row['credit_score']}, which is lower than in most" in letter
    assert re.search(r"If credit score had been \d+ instead of .*“approved”", letter)
    assert not re.search("%|probab|precision|model|rule", letter)


def test_a_protected_feature_is_marked_and_its_cases_are_counted(protected_case):
    (case,) = protected_case
    assert "debt_to_income" in case.anchor.rule.features
    for result in (case.anchor, case.reasons):
        assert re.search(r"debt_to_income \S+ [\d.]+ \(protected\)", str(result))
        assert str(result).count("(protected)") == 1
    assert "A protected feature is a reason or a condition in 1 case" in str(protected_case)


def test_a_letter_does_not_call_a_value_high_that_is_too_low(loans):
    row = loans.iloc[0].copy()
    row["credit_score"] = int(loans["credit_score"].quantile(0.75))
    least = loans["credit_score"].quantile(0.9)
    explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > least, loans)
    (case,) = explainer.review([row], n_rules=0)
    assert "higher than" in case.reasons.describe()
    assert "higher than" not in case.describe()


def test_a_regressors_letter_gives_its_number(loans):
    explainer = aw.TabularExplainer(lambda rows: 2.5 * rows["credit_score"], loans, target="limit")
    (letter,) = explainer.review(loans[:1], n_rules=0).describe()
    assert "The predicted limit is " in letter
