"""Whatever is done to a widget, it ends idle, shows what Python holds, and has a way back."""

import random
import threading

import ipywidgets
import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from anchors_widget.widget.state import INPUTS
from tests.support.bridge import Wire
from tests.support.fickle import (
    BAD_ROW,
    ROWS,
    TABLE,
    fickle_model,
    is_idle,
    refitted_model,
    sound_model,
)
from tests.support.models import Spy
from tests.support.waiting import wait_until


class Page(Wire):
    """Keeps what a view would have heard."""

    def __init__(self, widget):
        super().__init__(widget)
        self.result, self.working, self.unanswered, self.reports, self.refusal = (
            None,
            None,
            0,
            [],
            None,
        )
        self.watch()

    def ask(self, type, **content):
        self.unanswered += 1
        self.send(type=type, id="mine", seen=self.result and self.result["number"], **content)

    def listen(self):
        for content in (message.get("content", {}) for message in self.drain()):
            match content:
                case {"type": "result"}:
                    self.result = content["result"]
                case {"type": "working"}:
                    self.working = content["inputs"]
                case {"type": "done", "id": "mine"}:
                    self.unanswered, self.refusal = self.unanswered - 1, content["refusal"]
                case {"type": "report"}:
                    self.reports.append(content)
        return self

    def settle(self):
        wait_until(is_idle)
        assert (self.listen().working, self.unanswered) == (None, 0)
        return self.result

    def feature(self, name):
        return next(each["id"] for each in self.result["view"]["features"] if each["name"] == name)


@pytest.fixture
def model():
    return fickle_model()


@pytest.fixture
def make(model):
    widgets = []

    def make(**options):
        widgets.append(aw.explore(model, TABLE, ROWS, **{"precompute": False, **options}))
        page = Page(widgets[-1])
        page.settle()
        return widgets[-1], page

    yield make
    for widget in widgets:
        widget.close()
    model.may_answer.set()
    wait_until(is_idle)


def inputs(widget):
    return {name: getattr(widget, name) for name in INPUTS}


def expected_anchor(widget):
    """From an explainer that has been through none of it."""
    is_refitted = widget.anchor.prediction in ("near", "far")  # which is noticed only on a call
    explainer = aw.TabularExplainer(Spy(refitted_model if is_refitted else sound_model), TABLE)
    row = ROWS.iloc[widget.index].astype(object)
    row.update(pd.Series(widget.changes, dtype=object))
    options = {"threshold": widget.threshold, "sampler": widget.sampler}
    if widget.rule is None:
        return explainer.explain(row, **options)
    return explainer.evaluate(row, widget.rule, **options)


def act(rng, widget, page, model):
    def from_python(name, value):
        model.may_answer.set()  # or this thread would wait for itself
        setattr(widget, name, value)

    def let_one_call_through():
        model.may_answer.set()
        wait_until(lambda: not model.is_waiting.is_set())
        model.may_answer.clear()
        wait_until(lambda: model.is_waiting.is_set() or is_idle())

    threshold, index = rng.choice([0.6, 0.8, 0.9, 0.95]), rng.randrange(len(ROWS))
    feature, tab = rng.randrange(TABLE.shape[1]), rng.choice(["rule", "reasons", "changes"])
    actions = [
        lambda: page.ask("set", name="threshold", value=threshold),
        lambda: page.ask("set", name="index", value=index),
        lambda: page.ask("set", name="sampler", value=rng.choice(["perturbed", "observed"])),
        lambda: page.set(threshold=threshold, index=index),  # as a linked control does
        lambda: page.ask("toggle", feature=feature),
        lambda: page.ask("value", feature=feature, text=rng.choice(["", "10", "80", "many"])),
        lambda: page.ask("reset", what=rng.choice(["rule", "changes"])),
        lambda: page.ask("try", choice=0),
        lambda: page.ask(rng.choice(["retry", "undo", "report"])),
        lambda: page.ask("cancel"),
        lambda: page.set(tab=tab),
        lambda: from_python("tab", tab),
        widget.cancel,
        page.listen,
        lambda: from_python("threshold", threshold),
        lambda: from_python("index", index),
        lambda: from_python("changes", rng.choice([{}, {"x": np.nan}, {"y": 5.0}])),
        lambda: setattr(model, "error", rng.choice([None, None, RuntimeError("down")])),
        lambda: is_idle() and setattr(model, "function", rng.choice([sound_model, refitted_model])),
    ]
    if widget._setup["threaded"]:
        actions += [let_one_call_through] * 3
    rng.choice(actions)()
    # The next step comes when the worker is inside a call or has ended, so that a seed repeats.
    wait_until(lambda: (model.is_waiting.is_set() and not model.may_answer.is_set()) or is_idle())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_any_sequence_ends_idle_and_in_agreement(make, model, seed):
    rng = random.Random(seed)
    widget, page = make(threaded=seed % 4 != 0, precompute=seed % 2 == 1)
    for _ in range(6):
        for _ in range(rng.randrange(1, 12)):
            act(rng, widget, page, model)
        model.may_answer.set()
        if (problem := page.settle()["problem"]) and problem["is_held"]:
            model.error = RuntimeError("the way back must not need the model")
            page.ask("undo")
        result = page.settle()
        model.error = None
        assert widget.anchor == expected_anchor(widget)
        for name in ("index", "sampler", "threshold"):
            assert result["inputs"][name] == getattr(widget, name)
        assert result["view"]["sentence"] == describe(widget.anchor)["sentence"]
        assert result["view"]["threshold"] == widget.threshold
        assert widget.tab in ("rule", *result["tabs"])
        for tree in map(str, result["tabs"].values()):  # of this row, or else a failure
            assert f"“{widget.anchor.outcome}”" in tree or "Try again" in tree or "None of" in tree
        assert bool(widget.error) == bool(result["problem"] and result["problem"]["failed"])
    page.ask("set", name="index", value=0)
    page.ask("reset", what="changes")
    page.ask("reset", what="rule")
    page.settle()
    assert (widget.index, widget.changes, widget.rule) == (0, {}, None)
    assert widget.anchor == expected_anchor(widget)


def test_a_failed_edit_is_taken_back_with_the_rule_that_it_dropped(make, caplog):
    widget, page = make()
    widget.rule = "x > 40"
    before = inputs(widget), widget.anchor
    page.ask("value", feature=page.feature("x"), text="")
    assert page.settle()["problem"]["attempted"] == "x = missing"
    assert (inputs(widget), widget.anchor) == before
    assert "NaN" in widget.error
    assert not caplog.text


def test_an_assignment_that_fails_stays_until_it_is_undone(make):
    widget, page = make()
    widget.index = BAD_ROW
    assert (widget.index, page.settle()["inputs"]["index"]) == (BAD_ROW, 0)
    widget.index += 1
    assert (widget.error, widget.anchor) == (None, expected_anchor(widget))
    widget.index = BAD_ROW
    page.listen().ask("set", name="threshold", value=0.8)
    page.settle()
    assert (widget.index, widget.anchor.threshold, widget.error) == (BAD_ROW + 1, 0.8, None)


def test_a_cancel_wins_over_a_result_that_the_user_has_not_seen(make):
    widget, page = make()
    before = widget.anchor
    page.ask("set", name="index", value=2)
    wait_until(is_idle)
    page.ask("cancel")
    assert page.settle()["problem"]["attempted"] == "row #3"
    assert (widget.index, widget.anchor) == (0, before)
    page.ask("retry")
    assert page.settle()["inputs"]["index"] == 2


def test_a_late_cancel_leaves_what_python_assigned(make):
    widget, page = make()
    widget.index = 2
    page.ask("cancel")
    assert (page.settle()["problem"], widget.index) == (None, 2)


def test_a_cancel_from_elsewhere_ends_the_wait_for_a_report(make, model):
    widget, page = make()
    model.may_answer.clear()
    page.ask("report")
    assert model.is_waiting.wait(60)
    widget.cancel()
    model.may_answer.set()
    page.settle()
    assert page.reports == [{"type": "report"}]


def test_linked_controls_follow_a_roll_back_and_linked_widgets_come_to_rest(make, model):
    (first, page), (second, _) = make(), make()
    slider = ipywidgets.FloatSlider(0.95)
    ipywidgets.link((first, "threshold"), (slider, "value"))
    ipywidgets.link((first, "threshold"), (second, "threshold"))
    model.error = RuntimeError("down")
    page.ask("set", name="threshold", value=0.7)
    page.settle()
    assert (first.threshold, second.threshold, slider.value) == (0.95, 0.95, 0.95)


def test_an_interrupt_leaves_no_wait_behind(make, model):
    widget, page = make(threaded=False)
    model.error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        page.ask("set", name="index", value=2)
    assert (page.settle()["problem"]["text"], widget.index) == ("Cancelled.", 0)
    assert model.threads == {threading.current_thread()}


def test_a_second_click_on_what_is_still_shown_repeats_the_first(make, model):
    widget, page = make()
    model.may_answer.clear()
    for _ in range(2):
        page.ask("toggle", feature=page.feature("x"))
    model.may_answer.set()
    page.settle()
    assert widget.anchor.rule.features == ("y",)


@pytest.mark.parametrize(
    ("labels", "found", "refused"),
    [
        (
            [f"A-{number}" for number in range(1600)],
            {"1,500": 1500, " 7 ": 7, "1 500": 1500, "A-12": 12, "#1": 0, "#1,600": 1599},
            ["", "-1", "1.5", "1,5", "1600", "B-1", "#0", "#1601"],
        ),
        ([2, 90210, 0, 7], {"0": 2, "2": 0, "90,210": 1, "#2": 1}, ["1", "3"]),
    ],
    ids=["names", "shuffled numbers"],
)
def test_a_row_is_found_by_its_label_before_its_position(labels, found, refused):
    rows = pd.concat([ROWS[:1]] * len(labels)).set_axis(labels)
    widget = aw.explore(sound_model, TABLE, rows, precompute=False, threaded=False, reasons=False)
    page = Page(widget)
    for text, position in found.items():
        page.ask("go", text=text)
        assert widget.index == position
    for text in refused:
        page.ask("go", text=text)
        assert "Type an index label, or a place from #1" in page.listen().refusal
    assert widget.index == position


@pytest.mark.parametrize("dtype", [bool, "boolean", object, "category"])
def test_a_flag_is_typed_as_it_is_shown(dtype):
    data = pd.DataFrame({"flag": pd.Series([True, False] * 50, dtype=dtype), "x": range(100)})
    widget = aw.explore(lambda rows: rows["flag"].astype(bool), data, data[:1], threaded=False)
    page = Page(widget).listen()
    for text, changes in [("no", {"flag": False}), (" Yes", {}), ("false", {"flag": False})]:
        page.ask("value", feature=page.feature("flag"), text=text)
        assert (page.listen().refusal, widget.changes) == (None, changes)


def test_a_value_that_is_the_rows_own_is_no_change(make):
    widget, page = make()
    for text in ("10", "70"):
        page.ask("value", feature=page.feature("x"), text=text)
        page.settle()
    assert (widget.changes, page.result["view"]["what_if"]) == ({}, "")
    widget.changes = {"x": 70, "y": 1}
    assert page.settle()["view"]["what_if"] == "This row was changed: y is 1 instead of 80."


def test_a_report_asked_for_after_a_refit_is_of_the_new_result(make, model):
    widget, page = make()
    model.function = refitted_model
    page.ask("report")
    assert page.settle()["problem"] is None
    assert [report["name"] for report in page.reports] == ["anchor-row-a-near-95.html"]
    assert widget.anchor.prediction == "near"


def test_a_result_that_arrives_during_an_assignment_does_not_undo_it(make, model):
    widget, page = make()
    model.may_answer.clear()
    page.ask("set", name="threshold", value=0.8)
    with widget.hold_trait_notifications():
        widget.index = 2
        model.may_answer.set()
        wait_until(is_idle)
    assert (widget.index, widget.threshold, widget.anchor) == (2, 0.8, expected_anchor(widget))
