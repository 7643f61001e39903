"""Failures, cancels and a silent kernel, in the page."""

import random

import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support.bridge import Wire, show
from tests.support.fickle import BAD_ROW, ROWS, TABLE, fickle_model, is_idle
from tests.support.screen import button, examples, open_tab
from tests.support.waiting import wait_until


@pytest.fixture
def model():
    return fickle_model()


@pytest.fixture
def widget(model):
    made = aw.explore(model, TABLE, ROWS)
    made.expanded = ["features"]
    yield made
    made.close()
    model.may_answer.set()


@pytest.fixture
def view(page, widget):
    view = show(page, widget)
    expect(view.locator(".aw-card")).to_have_attribute("data-known", "50")
    wait_until(is_idle)
    return view


def type_value(view, name, text):
    line = view.get_by_role("listitem").filter(has=view.page.get_by_role("checkbox", name=name))
    line.locator("button.aw-value").click()
    view.get_by_label(f"Value of {name}").fill(text)
    view.page.keyboard.press("Enter")


def expect_agreement(view, widget):
    def agrees():
        shown = view.evaluate(
            """root => [
                root.querySelector('.aw-card').getAttribute('aria-busy'),
                [...root.querySelectorAll('.aw-rule .aw-chip')].map(chip => chip.textContent),
                root.querySelector('.aw-stepper input').value,
                root.querySelector('.aw-slider').valueAsNumber,
                root.querySelector('.aw-samplers [aria-pressed=true]').textContent,
            ]"""
        )
        conditions = [str(predicate) for predicate in widget.anchor.rule]
        if widget.anchor.status == "evaluated":
            conditions = conditions or ["no condition"]
        elif widget.anchor.status != "found":
            conditions = []
        sampler = {"perturbed": "Made-up", "observed": "Held-out real"}[widget.sampler]
        held = ["false", conditions, ROWS.index[widget.index], widget.threshold, sampler]
        return shown == held and widget.anchor.threshold == widget.threshold and is_idle()

    wait_until(agrees, 30)
    assert widget.anchor.instance.name == ROWS.index[widget.index]


def test_a_value_that_the_model_rejects_is_taken_back(view, widget):
    type_value(view, "x", "")
    for _ in range(2):
        expect(view.get_by_role("alert")).to_contain_text("Input contains NaN")
        expect(view.locator(".aw-notice")).to_have_text("Not applied: x = missing.")
        expect_agreement(view, widget)
        button(view, "Run again").click()
    view.get_by_role("slider").fill("0.8")
    expect(view.locator(".aw-verdict")).to_contain_text("at least 80%")
    expect_agreement(view, widget)
    assert (widget.changes, widget.error) == ({}, None)


def test_a_failed_step_stays_on_its_row_and_can_be_skipped(view, widget):
    button(view, "Next row").click()
    expect(view.locator(".aw-notice")).to_contain_text("Not applied: row #2.")
    expect_agreement(view, widget)
    assert widget.index == 0
    button(view, "Skip that row").click()
    expect(view.get_by_label("Go to a row")).to_have_value("c")


def test_a_failed_assignment_is_named_and_can_be_undone(view, widget):
    widget.index = BAD_ROW
    expect(view.locator(".aw-notice")).to_contain_text("Set in Python, but not shown: row #2.")
    expect(view.get_by_label("Go to a row")).to_have_value("a")
    button(view, "Undo").click()
    expect(view.get_by_role("alert")).to_have_count(0)
    expect_agreement(view, widget)


def test_a_cancelled_change_does_not_come_back(view, widget, model):
    model.may_answer.clear()
    type_value(view, "x", "10")
    wait_until(lambda: view.count() and model.is_waiting.is_set())
    button(view, "Cancel").click()
    expect(view.get_by_role("alert")).to_contain_text("Cancelled")
    model.may_answer.set()
    view.get_by_role("slider").fill("0.8")
    expect(view.locator(".aw-verdict")).to_contain_text("at least 80%")
    expect_agreement(view, widget)
    assert (widget.changes, widget.anchor.prediction) == ({}, "high")


def test_a_box_is_unticked_at_once_and_ticked_again_by_a_cancel(view, model):
    model.may_answer.clear()
    box = view.get_by_role("checkbox", name="y")
    box.click()
    wait_until(lambda: view.count() and model.is_waiting.is_set())
    expect(box).not_to_be_checked()
    button(view, "Cancel").click()
    expect(box).to_be_checked()


@pytest.mark.parametrize("failure", [None, RuntimeError("down")])
def test_progress_and_errors_are_in_sight_on_a_small_screen(page, view, model, failure):
    page.set_viewport_size({"width": 1366, "height": 700})
    page.add_style_tag(content="main { padding-bottom: 3000px }")  # the cells below
    attempt = button(open_tab(view, "What would change it"), "Try it").last
    attempt.evaluate("(link) => link.scrollIntoView()")
    model.error = failure
    if not failure:
        model.may_answer.clear()
    attempt.click()
    expect(view.get_by_role("alert") if failure else button(view, "Cancel")).to_be_in_viewport()


def test_a_view_greets_the_kernel_again_if_its_first_greeting_is_lost(page, widget, monkeypatch):
    deliver, lost = Wire.deliver, []

    def lose_the_first(wire, data):
        return deliver(wire, data) if lost else lost.append(data)

    monkeypatch.setattr(Wire, "deliver", lose_the_first)
    expect(examples(show(page, widget))).to_contain_text("made-up")
    assert lost[0]["content"] == {"type": "ping"}


def test_a_dropped_rule_is_announced_and_can_be_had_back(view, widget):
    view.get_by_role("checkbox", name="y").click()
    expect(view.locator(".aw-badge")).to_have_text("Edited")
    edited = widget.anchor
    type_value(view, "x", "10")
    expect(view.locator(".aw-notice").last).to_contain_text("Your edited rule was dropped")
    button(view, "Undo").click()
    expect(view.locator(".aw-badge")).to_have_text("Edited")
    expect_agreement(view, widget)
    assert (widget.changes, widget.rule, widget.anchor) == ({}, edited.rule, edited)


def test_the_row_field_takes_a_label_and_says_what_it_cannot_find(view):
    field = view.get_by_label("Go to a row")
    for text, label in [("#4", "d"), ("2", "c"), ("1,500", "c")]:
        field.fill(text)
        field.press("Enter")
        expect(field).to_have_value(label)
    expect(view.get_by_role("alert")).to_contain_text("There is no row '1,500'")
    expect(field).to_be_focused()


def test_a_threshold_that_the_kernel_has_not_heard_of_is_said_to_be_unsaved(page, view, widget):
    page.evaluate("window.kernelIsBusy = true")
    view.get_by_role("slider").fill("0.8")
    expect(view.locator(".aw-notice")).to_contain_text("the notebook still have 95%")
    button(view, "Back to 95%").click()
    expect_agreement(view, widget)
    page.evaluate("window.kernelIsBusy = false")
    expect(view.get_by_role("alert")).to_contain_text("Cancelled")
    expect_agreement(view, widget)
    assert widget.threshold == 0.95


@pytest.mark.parametrize("kind", ["anchor", "summary"])
def test_a_view_that_opens_before_its_result_waits_for_it(page, widget, kind):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    if kind == "summary":
        widget = aw.SummaryWidget(widget.explainer, TABLE[:6], progress=False)
    widget._result = {}
    expect(show(page, widget).locator(".aw-card")).to_contain_text("THEN")
    assert not errors


def test_a_summary_says_that_a_silent_kernel_has_saved_nothing(page, widget):
    page.clock.install()
    view = show(page, aw.SummaryWidget(widget.explainer, TABLE[:6], progress=False))
    page.evaluate("window.kernelIsBusy = true")
    button(view, "Save report").click()
    expect(view.locator(".aw-activity")).to_contain_text("Preparing the report")
    page.clock.run_for(6000)
    expect(view.locator(".aw-activity")).to_contain_text("No word from the kernel")
    button(view, "Cancel").click()
    expect(view.locator(".aw-activity")).to_have_count(0)


_SLIDE = """(slider, value) => {
    slider.value = value;
    slider.dispatchEvent(new Event("input"));
}"""
_CLICK = """(all, share) => {
    all[Math.floor(share * all.length)]?.click();
}"""


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_clicks_end_idle_and_showing_what_python_holds(page, view, widget, model, seed):
    rng = random.Random(seed)

    def click(selector):
        return lambda: view.locator(selector).evaluate_all(_CLICK, rng.random())

    actions = [
        click(".aw-stepper button"),
        click("input[type=checkbox]"),
        click(".aw-problems .aw-link, td .aw-link"),
        click(".aw-activity .aw-link"),
        lambda: view.locator(".aw-slider").evaluate(_SLIDE, rng.choice([0.6, 0.8, 0.95])),
        click("[role=tab]"),
        click(".aw-samplers button:is(:first-child, :last-child)"),
        lambda: page.evaluate("busy => { window.kernelIsBusy = busy }", rng.random() < 0.4),
        lambda: setattr(model, "error", rng.choice([None, None, RuntimeError("down")])),
        lambda: rng.choice([model.may_answer.set, model.may_answer.clear])(),
    ]
    for _ in range(4):
        for _ in range(15):
            rng.choice(actions)()
        model.may_answer.set()
        page.evaluate("window.kernelIsBusy = false")
        expect_agreement(view, widget)
        expect(view.locator(".aw-activity")).to_have_count(0)
