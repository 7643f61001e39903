"""The description of a whole path, from which the page paints every position."""

import json

import pytest

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from anchors_widget.widget.cache import POSITIONS
from tests.support.bridge import Wire, painted
from tests.support.models import has_red_square, not_bad, red_square_image, synthetic_reviews
from tests.support.waiting import wait_until


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["table", "private", "observed", "limited", "text", "image"])
def test_every_position_paints_what_explain_gives(kind, loans, denied_row):
    def model(rows):
        return (
            rows["credit_score"] + 400 * (0.3 - rows["debt_to_income"]) + rows["income"] / 1e3 > 680
        )

    def make():
        if kind == "text":
            return aw.TextExplainer(not_bad, synthetic_reviews()[0]), "The plot is not bad at all."
        if kind == "image":
            return aw.ImageExplainer(has_red_square), red_square_image()
        return aw.TabularExplainer(model, loans), denied_row

    options = {"observed": {"sampler": "observed"}, "limited": {"max_conditions": 1}}.get(kind, {})
    widget = aw.AnchorWidget(*make(), threshold=0.83, examples=kind != "private", **options)
    wire, messages = Wire(widget), []
    wire.watch()
    wait_until(lambda: messages.extend(wire.paths()) or not messages[-1]["filling"])
    views = painted(messages)
    assert sorted(views) == list(POSITIONS)
    assert sum(len(message["part"]["rules"]) for message in messages) <= 8
    explainer, row = make()
    session = explainer.session(row)
    for threshold in POSITIONS:
        asked = explainer.checked_options(
            threshold, 0.95, options.get("sampler"), options.get("max_conditions"), None, None
        )
        # A search from scratch for each would be slow.
        is_afresh = threshold in (0.62, 0.96)
        anchor = (
            explainer.explain(row, threshold=threshold, **options)
            if is_afresh
            else session.known(asked) or session.explain(asked)
        )
        expected = describe(anchor.without_examples() if kind == "private" else anchor)
        assert views[threshold] == json.loads(json.dumps(expected))
    widget.close()
