"""Reasons, counterfactuals and the cut-off, in the page."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support import states
from tests.support.bridge import show
from tests.support.models import loan_policy


def test_a_change_can_be_tried_and_undone(page, loans, denied_row):
    widget = aw.explore(loan_policy, loans, denied_row, precompute=False)
    view = show(page, widget)
    best = widget.counterfactuals[0]
    view.get_by_role("button", name="Try it").first.click()
    expect(view.locator(".aw-rule")).to_contain_text(f"THEN {best.outcome}")
    assert widget.changes == best.changes
    view.get_by_role("button", name="Undo the changes").click()
    expect(view.locator(".aw-rule")).to_contain_text("THEN denied")
    widget.close()


def test_a_long_rule_is_folded_and_points_to_the_reasons(page, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((1000, 7)), columns=list("abcdefg"))
    widget = aw.explore(lambda rows: (rows > 0.3).all(axis=1), X, X.max())
    page.goto(widget.save(tmp_path / "report.html").as_uri())
    expect(page.locator(".aw-reasons")).to_contain_text("No short rule was found")
    expect(page.locator(".aw-rule .aw-chip")).to_have_count(4)
    expect(page.locator(".aw-steps .aw-chip")).to_have_count(7)
    expect(page.get_by_role("button", name="Try it")).to_have_count(0)
    page.get_by_role("button", name="3 more", exact=True).click()
    expect(page.locator(".aw-rule .aw-chip")).to_have_count(7)


def test_a_regressors_cutoff_can_be_moved_and_restored(page):
    widget = states.regressor()
    view, before = show(page, widget), widget.anchor
    field = view.get_by_label("Cut-off 1")
    field.fill("much")
    field.press("Enter")
    expect(view.get_by_role("alert")).to_contain_text("must be a number")
    field.fill("250,000")
    field.press("Enter")
    expect(view.locator(".aw-rule")).to_contain_text("THEN limit > 250,000")
    expect(view.locator(".aw-counterfactuals")).to_contain_text("limit ≤ 250,000")
    view.get_by_role("button", name="Restore the cut-off").click()
    expect(view.locator(".aw-rule")).to_contain_text(before.outcome)
    widget.close()
