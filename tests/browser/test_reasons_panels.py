"""Reasons, counterfactuals and the cut-off, in the page."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support import states
from tests.support.bridge import show
from tests.support.models import loan_policy
from tests.support.screen import button, open_editor, open_tab


def test_a_change_can_be_tried_and_undone(page, loans, denied_row):
    widget = aw.explore(loan_policy, loans, denied_row, precompute=False)
    view = show(page, widget)
    best = widget.counterfactuals[0]
    panel = open_tab(view, "What would change it")
    button(panel, "Try it").first.click()
    ((name, value),) = best.changes.items()
    expect(view.get_by_text("This row was changed")).to_contain_text(f"{name} is {value} instead")
    expect(panel).to_contain_text(f"With your change, it says “{best.outcome}”. These further")
    assert widget.changes == best.changes
    button(view, "Restore the row").click()
    expect(view.locator(".aw-rule")).to_contain_text("THEN denied")
    widget.close()


def test_a_long_rule_is_folded_and_points_to_the_reasons(page, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((1000, 7))).add_prefix("the score in part ")
    widget = aw.explore(lambda rows: (rows > 0.3).all(axis=1), X, X.max())
    page.goto(widget.save(tmp_path / "report.html").as_uri())
    expect(page.locator(".aw-rule .aw-chip:visible")).to_have_count(5)
    button(page, "and 2 more conditions").click()
    expect(page.locator(".aw-rule .aw-chip:visible")).to_have_count(7)
    button(page, "See the reasons").click()
    expect(page.get_by_role("tabpanel").get_by_text("in the rule").first).to_be_visible()
    expect(open_tab(page, "What would change it")).to_contain_text("would no longer say")
    expect(button(page, "Try it")).to_have_count(0)


def test_a_regressors_cutoff_can_be_moved_and_restored(page):
    widget = states.regressor()
    view, before = show(page, widget), widget.anchor
    expect(view.locator(".aw-prediction")).to_have_text(f"Predicted limit: {before.score:,}")
    open_editor(view)
    field = view.get_by_label("Cut-off 1")
    field.fill("much")
    field.press("Enter")
    expect(view.get_by_role("alert")).to_contain_text("must be a number")
    field.fill("250,000")
    field.press("Enter")
    expect(view.locator(".aw-rule")).to_contain_text("THEN limit > 250,000")
    expect(open_tab(view, "What would change it")).to_contain_text("limit ≤ 250,000")
    open_tab(view, "Rule")
    view.get_by_role("button", name="Restore the cut-off").click()
    expect(view.locator(".aw-rule")).to_contain_text(before.outcome)
    widget.close()
