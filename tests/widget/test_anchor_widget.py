"""The widget as Python sees it."""

import re

import ipywidgets
import numpy as np
import pandas as pd
import pytest
import traitlets

import anchors_widget as aw
from tests.support.bridge import Wire
from tests.support.models import loan_policy
from tests.support.waiting import wait_until


def test_inputs_set_from_python_are_answered_before_the_assignment_returns(make_widget, loans):
    widget, seen = make_widget(loans[:5]), []
    widget.observe(lambda change: seen.append(change.new), "anchor")
    widget.threshold = 0.8
    widget.index = 3
    widget.sampler = "observed"
    explain = widget.explainer.explain
    assert seen == [
        explain(loans.iloc[0], threshold=0.8),
        explain(loans.iloc[3], threshold=0.8),
        explain(loans.iloc[3], threshold=0.8, sampler="observed"),
    ]
    with pytest.raises(traitlets.TraitError, match="read-only"):
        widget.anchor = seen[0]


def test_a_linked_slider_works_both_ways(make_widget):
    widget, slider = make_widget(), ipywidgets.FloatSlider(0.9, min=0.5, max=0.99, step=0.01)
    ipywidgets.link((slider, "value"), (widget, "threshold"))
    slider.value = 0.7000000000000001
    assert widget.anchor.threshold == 0.7
    Wire(widget).set(threshold=0.85)
    assert slider.value == 0.85
    wait_until(lambda: widget.anchor.threshold == 0.85)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("threshold", 95, "threshold must be a number from 0.5 to 0.999; got 95"),
        ("index", 1, "index must be a whole number from 0 to 0; got 1"),
        ("sampler", "real", "sampler must be one of 'perturbed', .*'observed'; got 'real'"),
        ("rule", "credit_score > 800", "does not meet the rule"),
        ("changes", {"shoe size": 9}, "shoe size"),
        ("changes", {"income": "lots"}, "'income'.*'lots'"),
    ],
)
def test_a_wrong_setting_is_refused_and_changes_nothing(make_widget, name, value, message):
    widget = make_widget()
    before = getattr(widget, name), widget.anchor
    with pytest.raises(ValueError, match=message):
        setattr(widget, name, value)
    assert (getattr(widget, name), widget.anchor) == before


def test_explore_points_out_a_target_in_place_of_the_rows(loans):
    with pytest.raises(ValueError, match="not the target"):
        aw.explore(loan_policy, loans, loan_policy(loans))


def test_explore_shares_its_keywords_out(loans, denied_row):
    widget = aw.explore(loan_policy, loans, denied_row, exclude=["debt_to_income"], threshold=0.6)
    assert "debt_to_income" not in widget.anchor.rule.features
    assert widget.anchor.threshold == 0.6
    with pytest.raises(TypeError, match=r"unexpected keyword 'tau'.*threshold"):
        aw.explore(loan_policy, loans, denied_row, tau=0.9)
    with pytest.raises(ValueError, match="rows must hold at least one row"):
        aw.explore(loan_policy, loans, loans[:0])
    with pytest.raises(TypeError, match="explainer must be a TabularExplainer"):
        aw.AnchorWidget(loan_policy, loans)


def test_a_failing_model_leaves_the_last_result_and_the_widget_goes_on(make_widget, spy, caplog):
    widget = make_widget()
    last, spy.error = widget.anchor, RuntimeError("out of memory")
    widget.threshold = 0.9
    assert widget.anchor is last
    assert widget.error == "The run failed with RuntimeError: out of memory"
    assert "out of memory" in caplog.text
    spy.error = None
    widget.threshold = 0.85
    assert (widget.anchor.threshold, widget.error) == (0.85, None)


def test_an_edited_rule_and_changed_values_belong_to_their_row(loans, denied_row):
    widget = aw.explore(loan_policy, loans, [denied_row, loans.iloc[0]])
    found = widget.anchor
    widget.rule = "credit_score <= 600"
    assert widget.anchor == widget.explainer.evaluate(denied_row, "credit_score <= 600")
    widget.rule = None
    assert widget.anchor == found
    widget.rule = aw.Rule()
    assert (widget.anchor.status, widget.anchor.coverage) == ("evaluated", 1)
    widget.changes = {"credit_score": 700}
    assert (widget.rule, widget.anchor.prediction) == (None, "approved")
    assert widget.anchor.instance["credit_score"] == 700
    widget.index = 1
    assert (widget.changes, widget.anchor) == ({}, widget.explainer.explain(loans.iloc[0]))


def test_kept_answers_are_dropped_when_the_model_is_refitted(loans, denied_row):
    cut = [640]
    widget = aw.explore(lambda rows: rows["credit_score"] > cut[0], loans, denied_row)
    widget.threshold = 0.9
    cut[0] = 700
    widget.threshold = 0.95
    assert str(widget.anchor.rule) == "credit_score ≤ 700"
    assert 0.9 not in widget.tradeoff


def test_awkward_values_reach_the_browser_as_strict_json():
    data = pd.DataFrame({"x": [np.nan, np.inf, -np.inf, 1.0, 2.0] * 40, 7: [2**62, 5] * 100})
    widget = aw.explore(lambda rows: rows["x"].isna(), data, data[:3])
    wire = Wire(widget)  # which refuses NaN and infinities
    widget.index = 1
    views = [m["state"]["_result"]["view"] for m in wire.drain() if "_result" in m.get("state", {})]
    assert views[-1]["features"][0]["value"] == "∞"


def test_a_report_of_a_changed_row_says_so(loans, denied_row, tmp_path):
    widget = aw.explore(loan_policy, loans, denied_row)
    widget.changes = {"credit_score": 700}
    report = widget.save(tmp_path / "report.html").read_text("utf-8")
    assert re.search("would say “approved” for row .*, once changed", report)
    assert f"credit_score is 700 instead of {denied_row['credit_score']}." in report


def test_the_number_behind_a_band_is_shown(loans, denied_row):
    anchor = aw.explore(lambda rows: rows["credit_score"] / 8, loans, denied_row).anchor
    assert anchor.score == denied_row["credit_score"] / 8
    assert f"Prediction: {anchor.score:g}" in " ".join(str(anchor).split())
