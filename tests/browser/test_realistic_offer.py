"""A long rule's verdict has a button for the realistic sampler. The table is synthetic."""

import numpy as np
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support.bridge import show
from tests.support.waiting import wait_until


def test_one_click_shows_the_realistic_rule(page):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(3000, 1)) + 0.4 * rng.normal(size=(3000, 8))
    widget = aw.explore(lambda x: x.mean(axis=1) > 1, data, [1.5] * 8)
    view, before = show(page, widget), widget.anchor
    offer = view.get_by_role("button", name="Look for a simpler rule")
    wait_until(offer.count)
    expected = widget.explainer.explain([1.5] * 8, sampler="realistic")
    offer.click()
    wait_until(lambda: offer.count() == 0 and widget.anchor == expected)
    assert (widget.sampler, len(expected.rule) < len(before.rule)) == ("realistic", True)
    expect(view.locator(".aw-precision")).to_contain_text(
        "lifelike made-up rows keep the prediction"
    )
    widget.close()
