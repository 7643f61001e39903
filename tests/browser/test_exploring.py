"""What the mouse and the keyboard do, checked on the page and on the Python object."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from tests.support import states
from tests.support.bridge import show
from tests.support.drawings import texts
from tests.support.models import Spy, loan_policy
from tests.support.screen import button, examples, open_editor, open_tab
from tests.support.waiting import wait_until


@pytest.fixture
def spy():
    return Spy(loan_policy)


@pytest.fixture
def widget(spy, loans, denied_row):
    made = aw.explore(spy, loans, [denied_row, loans.iloc[0]], precompute=False)
    made.expanded = ["features"]
    yield made
    made.close()
    spy.may_answer.set()


def chips(view):
    return view.locator(".aw-rule .aw-chip")


def settle(view):
    expect(view.locator(".aw-card")).to_have_attribute("data-behind", "false")


def test_the_page_shows_the_anchors_own_figures(page, widget):
    view, evidence = show(page, widget), widget.anchor.evidence
    expect(chips(view)).to_have_text([str(predicate) for predicate in widget.anchor.rule])
    expect(view.get_by_role("meter", name="Coverage")).to_have_attribute(
        "aria-valuenow", str(widget.anchor.coverage)
    )
    expect(view).to_contain_text(f"{evidence.coverage.hits} of 3,000 real rows meet the rule")
    expect(examples(view)).to_contain_text("none in 1,200 tried")
    button(view, "How it was built").click()
    expect(view.get_by_role("img", name="of the data meets this condition")).to_have_count(2)


def test_conditions_are_unticked_ticked_and_changed_with_a_way_back(page, widget, denied_row):
    view, found = show(page, widget), widget.anchor
    view.get_by_role("checkbox", name="debt_to_income").click()
    expect(view.locator(".aw-badge")).to_have_text("Edited")
    assert widget.anchor == widget.explainer.evaluate(denied_row, "credit_score <= 640")

    view.get_by_role("checkbox", name="debt_to_income").click()
    expect(view.locator(".aw-badge")).to_be_hidden()
    assert (widget.rule, widget.anchor) == (None, found)
    view.get_by_role("checkbox", name="debt_to_income").click()
    expect(chips(view)).to_have_count(1)

    view.get_by_role("button", name="≤ 640").click()
    expect(view.get_by_label("Upper bound of credit_score")).to_be_focused()
    bound = view.get_by_label("Upper bound of credit_score")
    for text, refusal in [("soon", "takes a number"), ("300", "does not meet the rule")]:
        bound.fill(text)
        bound.press("Enter")
        expect(view.get_by_role("listitem").get_by_role("alert")).to_contain_text(refusal)
    bound.fill("600")
    bound.press("Enter")
    expect(chips(view)).to_have_text(["credit_score ≤ 600"])

    view.get_by_role("checkbox", name="housing").click()
    view.locator("button.aw-chip", has_text=denied_row["housing"]).click()
    view.get_by_role("group", name="Condition on").get_by_role(
        "checkbox", checked=False
    ).first.click()
    expect(chips(view).last).to_contain_text(f"housing is {denied_row['housing']} or ")
    assert len(widget.rule[1].values) == 2

    view.get_by_role("button", name="Back to the rule found").click()
    expect(view.locator(".aw-badge")).to_be_hidden()
    settle(view)
    assert (widget.rule, widget.anchor) == (None, found)


def test_a_changed_value_gives_a_new_prediction_and_can_be_restored(page, widget, denied_row):
    view = show(page, widget)
    view.get_by_role("button", name=str(denied_row["credit_score"]), exact=True).press("Enter")
    expect(view.get_by_label("Value of credit_score")).to_be_focused()
    page.keyboard.type("720")
    page.keyboard.press("Enter")
    expect(view.locator(".aw-rule")).to_contain_text("THEN approved")
    expect(view.get_by_role("button", name="720", exact=True)).to_be_focused()
    assert (widget.changes, widget.anchor.prediction) == ({"credit_score": 720}, "approved")
    view.get_by_role("button", name="Restore the row").click()
    expect(view.locator(".aw-rule")).to_contain_text("THEN denied")
    expect(view.locator(".aw-card")).to_be_focused()  # as the link is gone
    assert widget.changes == {}


def test_rows_samplers_and_examples_are_switched_from_either_side(page, widget, loans):
    view = show(page, widget)
    button(view, "More examples").click()
    button(view, "Real").click()
    expect(examples(view)).to_contain_text("real, never saved")
    expect(examples(view).locator(".aw-holds-row")).to_have_count(12)
    button(view, "Next row").click()
    button(open_tab(view, "Details"), "Held-out real").click()
    expect(view.locator(".aw-precision")).to_contain_text("held-out real rows")
    assert (widget.index, widget.showing, widget.tab) == (1, "real", "details")
    assert widget.expanded == ["features", "holds", "flips"]
    assert widget.anchor == widget.explainer.explain(loans.iloc[0], sampler="observed")
    widget.expanded = ["help"]
    expect(view.get_by_text("It does not say how often the model is right")).to_be_visible()


def test_the_rule_is_copied_as_a_sentence_or_a_query(page, widget):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    view, rule = show(page, widget), widget.anchor.rule
    for form, text in [("sentence", f"IF {rule} THEN denied"), ("query", rule.to_query())]:
        view.get_by_role("button", name="Copy rule").click()
        view.get_by_role("button", name=form).click()
        expect(view.get_by_role("button", name="Copied")).to_be_focused()
        assert page.evaluate("navigator.clipboard.readText()") == text


def test_every_position_paints_with_no_kernel_and_a_click_goes_where_it_points(page):
    widget = states.found()
    widget.expanded = ["steps"]
    view = show(page, widget)
    chart, slider = view.locator(".aw-chart"), view.get_by_role("slider")
    expect(view.locator(".aw-card")).to_have_attribute("data-known", "50")
    expect(chart).to_have_attribute("data-filling", "false")
    page.evaluate("window.kernelIsBusy = true")
    for percent, height in [(50, 0.5), (93, 0.1), (94, 0.9), (62, 1.1), (99, 0.5)]:
        box = chart.bounding_box()
        x, y = box["width"] * (percent - 50) / 49, box["height"] * height
        page.mouse.click(box["x"] + x, box["y"] + y)
        expect(slider).to_have_value(str(percent / 100))
        anchor = widget.explainer.explain(widget.anchor.instance, threshold=percent / 100)
        expect(chips(view)).to_have_text([str(predicate) for predicate in anchor.rule])
        expect(view.locator(".aw-verdict")).to_contain_text(
            texts(describe(anchor)["headline"], "verdict")[0]
        )
    expect(view.locator(".aw-changes")).to_contain_text("Since 62%")
    for percent in range(98, 49, -1):
        slider.press("ArrowLeft")
        expect(view.locator(".aw-verdict")).to_contain_text(f" {percent}% ")
    expect(view.locator(".aw-activity")).to_have_count(0)
    assert widget.threshold == 0.95
    page.evaluate("window.kernelIsBusy = false")
    wait_until(lambda: page.evaluate("true") and widget.anchor.threshold == 0.5)
    widget.close()


def test_the_chart_shows_what_is_coming_and_what_was_not_reached(page, spy, loans, denied_row):
    widget = aw.explore(spy, loans, denied_row, max_conditions=1)
    widget.expanded = ["steps"]
    spy.may_answer.clear()
    view = show(page, widget)
    expect(view.locator(".aw-changes")).to_contain_text("Finding the rules at other precisions")
    expect(view.locator(".aw-unknown").first).to_have_text("searching…")
    spy.may_answer.set()
    expect(view.locator(".aw-changes")).to_contain_text("Coverage of the rule found")
    expect(view.locator(".aw-unknown")).to_have_count(0)
    expect(view.locator(".aw-unreached")).to_have_count(1)
    widget.close()


def test_a_slow_run_keeps_the_old_answer_in_two_views_and_can_be_cancelled(page, widget, spy):
    view = show(page, widget, views=2)
    spy.may_answer.clear()
    view.get_by_label("Required precision", exact=True).fill("0.9")
    expect(page.locator('.aw-card[aria-busy="true"]')).to_have_count(2)
    expect(view.locator(".aw-verdict")).to_contain_text("at least 95%")
    view.get_by_role("button", name="Cancel").click()
    expect(page.locator(".aw-problem")).to_contain_text(["Cancelled", "Cancelled"])
    expect(page.locator(".aw-activity")).to_have_count(0)
    spy.may_answer.set()
    view.get_by_role("button", name="Run again").click()
    expect(page.locator(".aw-verdict")).to_contain_text(["at least 90%"] * 2)
    expect(page.locator(".aw-activity")).to_have_count(0)


def test_a_slow_run_reports_its_progress(page, widget, spy, monkeypatch):
    monkeypatch.setattr("anchors_widget.widget.jobs._QUIET_SECONDS", -1)
    view = show(page, widget)
    spy.may_answer.clear()
    view.get_by_role("button", name="Next row").click()
    expect(view.locator(".aw-activity")).to_contain_text("Working: 0 rows scored")


def test_a_silent_kernel_is_named_as_the_reason_for_waiting(page, widget):
    page.clock.install()
    view = show(page, widget)
    expect(view.locator(".aw-card")).to_be_visible()
    page.evaluate("window.kernelIsBusy = true")
    view.get_by_label("Required precision", exact=True).fill("0.9")
    expect(view.locator(".aw-activity")).to_contain_text("Working")
    page.clock.run_for(6000)
    expect(view.locator(".aw-activity")).to_contain_text("No word from the kernel")
    page.evaluate("window.kernelIsBusy = false")
    expect(view.locator(".aw-activity")).to_have_count(0)


def test_a_slow_model_is_not_taken_for_a_silent_kernel(page, widget, spy):
    page.clock.install()
    view = show(page, widget)
    page.evaluate("""() => {
        const ask = window.fromKernel;
        window.answers = 0;
        window.fromKernel = async () => {
            const messages = await ask();
            answers += messages.filter(({ content }) => content?.type === "alive").length;
            return messages;
        };
    }""")
    spy.may_answer.clear()
    button(view, "Next row").click()
    wait_until(lambda: view.count() and spy.is_waiting.is_set())
    for answers in range(3):
        page.clock.run_for(2500)
        page.wait_for_function(f"answers > {answers}")
        assert "Working" in view.locator(".aw-activity").text_content()


def test_a_refusal_goes_when_the_next_result_comes(page, widget, spy):
    view = show(page, widget)
    spy.may_answer.clear()
    button(view, "Next row").click()
    wait_until(lambda: view.count() and spy.is_waiting.is_set())
    view.get_by_role("checkbox", name="debt_to_income").click()
    expect(view.get_by_role("alert")).to_contain_text("the result was changing")
    spy.may_answer.set()
    expect(view.get_by_role("alert")).to_have_count(0)


def test_hundreds_of_features_can_be_searched(page):
    view = show(page, states.wide())
    open_editor(view)
    view.get_by_role("searchbox").fill("_499_")
    expect(view.locator(".aw-free")).to_have_count(1)


def test_names_and_values_stay_text(page):
    name, label = "<img src=x onerror=alert(1)>", "<script>alert(2)</script>"
    data = pd.DataFrame({name: [label, "<b>x</b>"] * 50, "other": range(100)})
    view = show(page, aw.explore(lambda rows: rows[name], data, data.iloc[0]))
    expect(view.locator(".aw-rule")).to_have_text(f"IF `{name}` is “{label}” THEN {label}")
    expect(view.locator("img, script")).to_have_count(0)


def test_a_word_is_added_by_a_click_and_removed_by_keys(page):
    widget = states.text()
    view = show(page, widget)
    expect(view.locator(".aw-word .aw-kept")).to_have_text(["not", "bad"])
    view.get_by_role("button", name="is", exact=True).click()
    expect(view.locator(".aw-word .aw-kept")).to_have_text(["is", "not", "bad"])
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    expect(view.locator(".aw-word .aw-kept")).to_have_text(["is", "bad"])
    assert set(widget.anchor.rule.features) == {"is", "bad"}
    expect(view).to_contain_text("The model flips mostly where “not” is changed")
    open_editor(view)
    expect(view.get_by_role("checkbox", name="not")).not_to_be_checked()  # but it is still listed
    view.get_by_role("checkbox", name="not").click()
    expect(view.locator(".aw-word .aw-kept")).to_have_text(["is", "not", "bad"])
    widget.close()


def test_a_patch_is_removed_by_a_click(page):
    widget = states.image()
    view, kept = show(page, widget), widget.anchor.rule.features
    expect(view.get_by_role("button", pressed=True)).to_have_text(
        [f"patch {n}" for n in sorted(kept)]
    )
    view.get_by_role("button", name=f"patch {kept[0]}", exact=True).click()
    expect(view.get_by_text("Flips to")).to_have_count(3)
    assert widget.anchor.rule.features == kept[1:]


def test_a_stored_summary_opens_its_rules_and_saves_a_report(page):
    summary = aw.Summary.from_json(states.summary().summary.to_json())
    widget = aw.SummaryWidget(summary)
    view = show(page, widget)
    view.locator(".aw-pick").last.click()
    with page.expect_download() as download:
        view.get_by_role("button", name="Save report").click()
    conditions = [str(predicate) for predicate in summary.anchors[widget.selected].rule]
    expect(chips(view.locator(".aw-detail"))).to_have_text(conditions)
    page.set_content(download.value.path().read_text("utf-8"))
    expect(chips(page.locator(".aw-detail"))).to_have_text(conditions)
    page.locator(".aw-pick").first.click()
    expect(chips(page.locator(".aw-detail"))).to_have_text(list(map(str, summary.anchors[0].rule)))
    expect(page.get_by_role("button", name="Save report")).to_have_count(0)


def test_under_a_budget_a_drag_searches_once_and_the_rows_scored_are_shown(page, loans, denied_row):
    widget, seen = aw.explore(loan_policy, loans, denied_row, budget=500), []
    widget.observe(lambda change: seen.append(change.new), "threshold")
    view = show(page, widget)
    box = view.get_by_role("slider").bounding_box()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + 8, box["y"] + box["height"] / 2, steps=10)
    expect(view.get_by_role("slider")).to_have_attribute("aria-valuetext", "50%")
    page.mouse.up()
    expect(view).to_contain_text("at least 50% of the time")
    assert seen == [0.5]
    scored = f"Rows scored so far: {widget.explainer.rows_scored:,}"
    expect(open_tab(view, "Details")).to_contain_text(scored)
    widget.close()
