"""Figures are shown to the digits that they have."""

from dataclasses import replace

import pytest

import anchors_widget as aw
from anchors_widget.rules.count import Count
from anchors_widget.view.anchor import describe
from tests.support.drawings import said, texts
from tests.support.models import loan_policy


@pytest.fixture(scope="module")
def anchor(loans, denied_row):
    return aw.TabularExplainer(loan_policy, loans).explain(denied_row)


def test_only_sampled_steps_before_the_last_have_intervals_in_every_form(anchor):
    base, step = anchor.steps[0], anchor.steps[1]
    steps = (
        replace(base, precision_count=Count(964, 3000), real_count=Count(964, 3000)),
        replace(step, precision_count=Count(29, 40)),
        replace(anchor.steps[2], precision_count=Count(157, 160)),
    )
    changed = replace(anchor, steps=steps)
    figures = texts(describe(changed)["steps"], "number")[2::2]
    assert figures == ["32% ", "29 of 40 (56–86%) ", "98% "]
    for text in changed._repr_mimebundle_().values():
        assert "29 of 40 (56" in text


def test_rounding_never_takes_a_certified_rule_under_its_threshold(anchor):
    count = Count(9_734_900, 10_000_000)
    evidence = replace(anchor.evidence, precision=count, certification=count, lower_bound=0.97335)
    close = replace(anchor, evidence=evidence, threshold=0.9733)
    view = describe(close)
    assert said(view["precision"]).startswith("Precision 97.35%")
    assert "interval is 97.339–97.36%" in said(view["details"])
    assert "the precision is 97.335% or more" in said(view["details"])
    assert "(97.35%)" in close.describe()


def test_a_result_that_was_measured_apart_keeps_both_its_counts(anchor):
    counts = {"precision": Count(1130, 1200), "certification": Count(590, 600)}
    view = describe(replace(anchor, evidence=replace(anchor.evidence, **counts)))
    assert said(view["precision"]).startswith("Precision 94.2%")
    assert "held for 590 of 600 in a statistical test" in said(view["details"])


@pytest.mark.parametrize(
    ("reason", "verdict", "prose"),
    [
        ("restates_input", "all but copy this row", "repeating the case explains nothing"),
        ("memorised_rows", "Pass data that the model was not fitted on", "memorised the cases"),
    ],
)
def test_a_rule_that_is_no_explanation_says_why(anchor, reason, verdict, prose):
    failed = replace(anchor, status="not_reached", stop_reason=reason)
    assert verdict in " ".join(str(failed).split())
    assert prose in failed.describe()
