"""Figures are shown to the digits that they have."""

from dataclasses import replace

import pytest

import anchors_widget as aw
from anchors_widget.rules.count import Count
from anchors_widget.view.describe import describe
from anchors_widget.view.documents import static_forms
from anchors_widget.view.numbers import rough_share
from anchors_widget.view.outline import anchor_outline
from tests.support.models import loan_policy


@pytest.fixture(scope="module")
def anchor(loans, denied_row):
    return aw.TabularExplainer(loan_policy, loans).explain(denied_row)


@pytest.mark.parametrize(
    ("hits", "total", "text"),
    [
        (29, 40, "≈70%"),
        (40, 40, ">90%"),
        (1, 40, "<10%"),
        (117, 160, "≈75%"),
        (158, 160, ">95%"),
        (877, 1200, "73%"),
        (0, 0, "–"),
    ],
)
def test_an_estimate_is_as_rough_as_its_sample(hits, total, text):
    assert rough_share(Count(hits, total))[1] == text


def test_only_sampled_steps_before_the_last_are_rough_in_every_form(anchor):
    base, step = anchor.steps[0], anchor.steps[1]
    steps = (
        replace(base, precision_count=Count(964, 3000), real_count=Count(964, 3000)),
        replace(step, precision_count=Count(29, 40)),
        replace(anchor.steps[2], precision_count=Count(157, 160)),
    )
    view = describe(replace(anchor, steps=steps))
    rungs = [view["base"], *(each["condition"]["rung"] for each in view["features"][:2])]
    assert [rung["precision_text"] for rung in rungs] == ["32%", "≈70%", "98%"]
    assert rungs[1]["precision"] == 0.7
    for kind, text in static_forms(anchor_outline(view)).items():
        assert (r"\approx}70" if kind == "text/latex" else "≈70%") in text


def test_rounding_never_takes_a_certified_rule_under_its_threshold(anchor):
    count = Count(9_734_900, 10_000_000)
    evidence = replace(anchor.evidence, precision=count, certification=count, lower_bound=0.97335)
    close = replace(anchor, evidence=evidence, threshold=0.9733)
    gauge = describe(close)["precision"]
    assert (gauge["text"], gauge["interval_text"]) == ("97.349%", "97.33–97.4%")
    assert "The same count certifies the rule: it puts the precision at 97.33%" in gauge["help"]
    assert "(97.349%)" in close.describe()


def test_a_result_that_was_measured_apart_keeps_both_its_counts(anchor):
    counts = {"precision": Count(1130, 1200), "certification": Count(590, 600)}
    gauge = describe(replace(anchor, evidence=replace(anchor.evidence, **counts)))["precision"]
    assert gauge["text"] == "94.2%"
    assert "certified on 590 of 600 samples" in gauge["help"]


@pytest.mark.parametrize(
    ("reason", "verdict", "prose"),
    [
        ("restates_input", "all but copy this row", "repeating the case explains nothing"),
        ("memorised_rows", "Pass rows that it was not fitted on", "memorised the cases"),
    ],
)
def test_a_rule_that_is_no_explanation_says_why(anchor, reason, verdict, prose):
    failed = replace(anchor, status="not_reached", stop_reason=reason)
    assert verdict in describe(failed)["verdict"]["text"]
    assert prose in failed.describe()
