"""Changes that come from the browser, and the work in the background."""

import sys
import threading
from types import SimpleNamespace

import pytest

import anchors_widget as aw
from anchors_widget.widget.cache import POSITIONS
from anchors_widget.widget.jobs import CHART_THRESHOLDS
from anchors_widget.widget.worker import CELLS
from tests.support.bridge import Wire, painted
from tests.support.fickle import is_idle
from tests.support.waiting import wait_until


def hold_a_run(widget, spy, threshold=0.9):
    wire = Wire(widget)
    spy.may_answer.clear()
    wire.set(threshold=threshold)
    assert spy.is_waiting.wait(60)
    return wire


def test_the_latest_request_wins_and_no_input_is_written_back(make_widget, spy, denied_row):
    widget, seen = make_widget(), []
    widget.observe(lambda change: seen.append(change.new.threshold), "anchor")
    wire = hold_a_run(widget, spy)
    for threshold in (0.89, 0.88, 0.87):
        wire.set(threshold=threshold)
    assert widget.anchor.threshold == 0.95
    spy.may_answer.set()
    wait_until(is_idle)
    assert seen == [0.87]
    assert widget.anchor == widget.explainer.explain(denied_row, threshold=0.87)
    updates = [message["state"] for message in wire.drain() if message["method"] == "update"]
    assert [list(state) for state in updates] == [["_result"]]


def test_cancel_keeps_the_last_result_and_a_retry_runs_again(make_widget, spy):
    widget = make_widget()
    wire = hold_a_run(widget, spy)
    wire.send(type="cancel")
    assert widget._result["problem"].items() >= {"text": "Cancelled.", "failed": False}.items()
    spy.may_answer.set()
    wait_until(is_idle)
    assert (len(spy.batches), widget.anchor.threshold, widget.error) == (1, 0.95, None)
    wire.send(type="retry")
    wait_until(lambda: widget.anchor.threshold == 0.9)


def test_close_stops_a_run_at_its_next_call(make_widget, spy):
    widget = make_widget()
    hold_a_run(widget, spy).watch()
    widget.close()
    spy.may_answer.set()
    wait_until(is_idle)
    assert (len(spy.batches), widget.anchor.threshold) == (1, 0.95)


def test_the_chart_fills_once_a_view_is_alive_and_then_answers_with_no_search(
    make_widget, spy, denied_row
):
    widget = make_widget()
    wire = Wire(widget)
    assert is_idle()
    wire.watch()
    wait_until(is_idle)
    sent = wire.paths()
    assert sorted(painted(sent)) == list(POSITIONS)
    assert [message["filling"] for message in sent] == [True] * (len(sent) - 1) + [False]
    assert list(widget.tradeoff) == sorted(CHART_THRESHOLDS)
    spy.forget()
    wire.set(threshold=0.83)
    wait_until(is_idle)
    assert len(spy.batches) <= 1  # at most a check that the model is the same
    assert widget.anchor == widget.explainer.explain(denied_row, threshold=0.83)
    assert widget.tradeoff[0.83] == widget.anchor


@pytest.mark.parametrize("ending", ["cancel", "error", "time", "never begun"])
def test_a_view_is_told_when_no_more_stops_are_coming(make_widget, spy, monkeypatch, ending):
    wire = Wire(make_widget(precompute=ending != "never begun"))
    spy.may_answer.clear()
    wire.watch()
    if ending != "never begun":
        assert spy.is_waiting.wait(60)
        assert wire.paths()[-1]["filling"]
    if ending == "cancel":
        wire.send(type="cancel")
    if ending == "error":
        spy.error = RuntimeError("down")
    if ending == "time":
        monkeypatch.setattr("anchors_widget.widget.jobs._BACKGROUND_SECONDS", 1e-9)
    spy.may_answer.set()
    wait_until(is_idle)
    assert not wire.paths()[-1]["filling"]


@pytest.mark.parametrize("change", [{"threshold": 0.9}, {"expanded": ["steps"]}])
def test_the_chart_goes_on_after_a_cancel_once_it_is_wanted(make_widget, spy, change):
    wire = Wire(widget := make_widget())
    spy.may_answer.clear()
    wire.watch()
    assert spy.is_waiting.wait(60)
    wire.send(type="cancel")
    spy.may_answer.set()
    wait_until(is_idle)
    assert 0.5 not in widget.tradeoff
    wire.set(**change)
    wait_until(is_idle)
    assert list(widget.tradeoff) == sorted(CHART_THRESHOLDS)


def test_a_result_cut_short_by_time_stays_out_of_the_path(make_widget):
    widget = make_widget(max_seconds=1e-9)
    wire = Wire(widget)
    wire.watch()
    wait_until(is_idle)
    sent = wire.paths()
    assert widget._saved_result["view"]["threshold"] == 0.95
    assert (painted(sent), widget.tradeoff, sent[-1]["filling"]) == ({}, {}, False)


def test_background_work_yields_to_the_user(make_widget, spy):
    widget = make_widget()
    wire, calls_when_answered = Wire(widget), []
    widget.observe(lambda _: calls_when_answered.append(len(spy.batches)), "anchor")
    spy.may_answer.clear()
    wire.watch()
    assert spy.is_waiting.wait(60)
    wire.set(threshold=0.61)
    spy.may_answer.set()
    wait_until(is_idle)
    assert calls_when_answered == [1 + widget.anchor.cost.calls]
    assert set(widget.tradeoff) == {*CHART_THRESHOLDS, 0.61}


def test_background_work_waits_for_a_running_cell_and_is_bounded(make_widget, spy, monkeypatch):
    widget = make_widget()
    CELLS._began()
    Wire(widget).watch()
    wait_until(is_idle)
    calls_during_the_cell = len(spy.batches)
    CELLS._ended()
    wait_until(lambda: len(widget.tradeoff) == len(CHART_THRESHOLDS))
    assert calls_during_the_cell == 0
    monkeypatch.setattr("anchors_widget.widget.jobs._BACKGROUND_SECONDS", 1e-9)
    bounded = make_widget()
    Wire(bounded).watch()
    wait_until(is_idle)
    assert list(bounded.tradeoff) == [0.95]


@pytest.mark.parametrize("options", [{"precompute": False}, {"threaded": False}])
def test_background_work_can_be_switched_off(make_widget, spy, options):
    Wire(make_widget(reasons=False, **options)).watch()
    wait_until(is_idle)
    assert not spy.batches


@pytest.mark.parametrize("reason", ["asked", "no threads", "ipykernel 7.0", "Colab", "marimo"])
def test_runs_stay_on_the_kernels_thread_where_they_must(make_widget, spy, monkeypatch, reason):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    if reason == "no threads":
        monkeypatch.setattr(threading.Thread, "start", refuse)
    if reason == "ipykernel 7.0":
        monkeypatch.setattr("ipykernel.version_info", (7, 0, 1))
    if reason == "Colab":  # stand-ins for the two hosts' modules
        monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
    if reason == "marimo":
        monkeypatch.setitem(
            sys.modules, "marimo", SimpleNamespace(running_in_notebook=lambda: True)
        )
    widget = make_widget(threaded=reason != "asked")
    Wire(widget).set(threshold=0.9)
    assert widget.anchor.threshold == 0.9
    assert spy.threads == {threading.current_thread()}


@pytest.mark.slow
def test_twenty_widgets_never_call_their_model_at_once(make_widget, spy, loans):
    inside, predict, overlaps = threading.Lock(), spy.function, []

    def jealous(rows):
        if not inside.acquire(blocking=False):
            overlaps.append(threading.current_thread())
            return predict(rows)
        try:
            return predict(rows)
        finally:
            inside.release()

    spy.function = jealous
    widgets = [make_widget(loans.iloc[position], precompute=False) for position in range(20)]
    for threshold in (0.9, 0.7, 0.8):
        for widget in widgets:
            Wire(widget).set(threshold=threshold)
    wait_until(is_idle)
    assert [widget.anchor.threshold for widget in widgets] == [0.8] * 20
    assert not overlaps


def test_a_value_that_the_browser_should_not_send_is_sent_back(make_widget):
    wire = Wire(make_widget())
    wire.set(index=99)
    assert wire.drain()[-1]["state"] == {"index": 0}


def test_an_observer_that_raises_does_not_stop_the_worker(make_widget, caplog):
    widget = make_widget()
    widget.observe(lambda _: 1 / 0, "anchor")
    wire = Wire(widget)
    wire.set(threshold=0.9)
    wire.send(type="report")
    wait_until(is_idle)
    assert any("html" in message.get("content", {}) for message in wire.drain())
    assert "ZeroDivisionError" in caplog.text


def test_a_refit_outside_any_cell_is_noticed(make_widget, spy, monkeypatch):
    monkeypatch.setattr("anchors_widget.widget.jobs._TRUSTED_SECONDS", 0)
    widget = make_widget()
    widget.threshold = 0.9
    spy.function = lambda rows: rows["late_payments"] >= 0
    Wire(widget).set(threshold=0.95)
    wait_until(lambda: widget.anchor.status == "unconditional")


def test_under_a_budget_only_what_is_asked_for_is_scored(spy, loans, tmp_path):
    widget = aw.explore(spy, loans, loans[:3], budget=500)
    wire = Wire(widget)
    spy.forget()
    wire.watch()
    wire.send(type="report")
    wait_until(is_idle)
    widget._find_if_unattended()
    assert "A typical row" not in widget.save(tmp_path / "report.html").read_text("utf-8")
    assert any("html" in message.get("content", {}) for message in wire.drain())
    assert not spy.batches
    wire.set(tab="reasons")
    wait_until(is_idle)
    assert "A typical row" in widget.save(tmp_path / "report.html").read_text("utf-8")
    widget.close()


def test_a_threshold_that_the_budget_cannot_certify_is_refused(spy, loans):
    widget = aw.explore(spy, loans, loans[:1], budget=500)
    spy.forget()
    with pytest.raises(ValueError, match=r"budget must be at least [\d,]+ .* threshold 0.99"):
        widget.threshold = 0.99
    assert (widget.threshold, spy.batches) == (0.95, [])
    widget.close()
