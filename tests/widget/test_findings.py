"""A widget's reasons and counterfactuals, and its movable cut-off."""

import json
import threading

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support import states
from tests.support.bridge import Wire
from tests.support.fickle import is_idle
from tests.support.waiting import wait_until


def amount(rows):
    return 1000 * rows["x"] + 100 * rows["y"]


@pytest.fixture
def table():
    return pd.DataFrame(np.random.default_rng(0).random((500, 2)), columns=["x", "y"])


def text_of(widget):
    return " ".join(widget._snapshot()["text/plain"].split())


def test_they_are_computed_when_read_and_follow_the_row(make_widget, spy, loans):
    widget = make_widget(loans[:2])
    explainer = widget.explainer
    assert widget._result["tabs"] == {}
    assert "What would change it" not in text_of(widget)
    assert widget.reasons == explainer.reasons(loans.iloc[0])
    first = widget.counterfactuals
    widget.threshold = 0.8
    assert widget.counterfactuals is first
    widget.index = 1
    assert widget.counterfactuals == explainer.counterfactuals(loans.iloc[1])
    widget.changes = {"credit_score": 500}
    assert widget.reasons == explainer.reasons(widget.anchor.instance)
    with pytest.raises(Exception, match="read-only"):
        widget.reasons = None


@pytest.mark.parametrize("threaded", [True, False])
def test_a_tab_is_computed_when_it_is_opened_and_after_a_step(make_widget, spy, loans, threaded):
    widget, seen = make_widget(loans[:2], precompute=False, threaded=threaded), []
    widget.observe(lambda change: seen.append(change.new), "counterfactuals")
    wire = Wire(widget)
    wire.watch()
    wait_until(is_idle)
    assert not spy.batches
    wire.set(tab="changes")
    wait_until(lambda: seen)
    wire.set(index=1)
    wait_until(lambda: len(seen) == 3)
    assert (spy.threads == {threading.current_thread()}) != threaded
    assert seen[1:] == [None, widget.explainer.counterfactuals(loans.iloc[1])]
    assert list(widget._result["tabs"]) == ["changes"]


@pytest.mark.parametrize(
    ("name", "value", "tab"),
    [
        ("expanded", ["features", "flips"], "rule"),
        ("expanded", ["changes"], "changes"),
        ("expanded", ["warnings"], "details"),
        ("expanded", ["facts"], "details"),
        ("showing", "real", "rule"),
    ],
)
def test_asking_for_a_part_opens_its_tab(make_widget, name, value, tab):
    widget = make_widget()
    widget.tab = "reasons"
    assert "A typical row" in text_of(widget)
    setattr(widget, name, value)
    assert widget.tab == tab


@pytest.mark.parametrize("were_read", [True, False])
def test_they_follow_a_refit(make_widget, spy, denied_row, were_read):
    widget = make_widget()
    if were_read:
        assert widget.reasons
    spy.function = lambda rows: np.where(rows["income"] > 1e5, "rich", "not")
    if were_read:
        widget.threshold = 0.9
    assert [each.feature for each in widget.reasons] == ["income"]
    assert widget.anchor.prediction == widget.reasons.prediction == "not"


def test_a_failure_leaves_the_anchor_and_can_be_retried(make_widget, spy):
    widget, spy.error = make_widget(precompute=False), ValueError("cannot score Ada")
    wire, anchor = Wire(widget), widget.anchor
    wire.watch()
    wire.set(tab="reasons")
    wait_until(lambda: widget._result["tabs"])
    assert (widget.reasons, widget.anchor, widget.error) == (None, anchor, None)
    assert "cannot score Ada" in text_of(widget)
    assert "Ada" not in json.dumps(widget.get_state())
    spy.error = None
    wire.send(type="retry")
    wait_until(lambda: "A typical row" in text_of(widget))


def test_they_are_none_when_switched_off_and_for_a_text(make_widget, spy):
    for widget in (make_widget(reasons=False), states.text()):
        assert (widget.reasons, widget.counterfactuals) == (None, None)
    assert not spy.batches


def test_a_report_has_them(make_widget, tmp_path):
    report = make_widget().save(tmp_path / "report.html").read_text("utf-8")
    assert "A typical row" in report
    assert "What would change it" in report


@pytest.mark.parametrize("examples", [True, False])
def test_a_groups_counterfactual_borrows_no_rows_values(table, examples):
    row = {"x": 0.9, "y": 0.9}
    widget = aw.explore(amount, table, row, groups={"both": ["x", "y"]}, examples=examples)
    new = widget.counterfactuals[0].changes["x"]
    assert new == round(new, 3)
    assert str(new) in text_of(widget)


def test_a_moved_cutoff_gives_what_an_explainer_built_with_it_would(table):
    widget = aw.explore(amount, table, row := {"x": 0.95, "y": 0.5})
    before, moved = widget.anchor, aw.TabularExplainer(amount, table, cutoffs=900)
    widget.cutoffs = 900
    assert widget.cutoffs == (900,)
    assert widget.anchor == moved.explain(row)
    assert widget.counterfactuals == moved.counterfactuals(row)
    assert widget.explainer.explain(row) == before
    with pytest.raises(ValueError, match="rising numbers"):
        widget.cutoffs = [2, 1]
    widget.cutoffs = None
    assert widget.anchor == before


def test_a_regressors_range_is_that_of_the_samples_under_the_rule(table):
    anchor = aw.TabularExplainer(amount, table).evaluate({"x": 0.95, "y": 0.5}, "x > 0.6")
    expected = amount(table[table["x"] > 0.6]).quantile([0.05, 0.95])
    assert anchor.score_range == pytest.approx(tuple(expected), abs=20)
    assert aw.Anchor.from_json(anchor.to_json()).score_range == anchor.score_range
