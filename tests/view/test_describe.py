import json

import numpy as np
import pytest

import anchors_widget as aw
from anchors_widget._utils.formatting import percent, rounded
from anchors_widget.rules.count import Count
from anchors_widget.view.anchor import describe
from anchors_widget.view.details import interval_text
from anchors_widget.view.table import bounds_of
from scripts import generate_types
from tests.support.drawings import said
from tests.support.models import loan_policy


@pytest.mark.parametrize(
    ("model", "changes", "options", "title"),
    [
        (loan_policy, {}, {}, "the model says “denied” at least 95% of the time."),
        (lambda rows: rows.purpose == "yacht", {"purpose": "yacht"}, {}, "Few rows are like this."),
        (lambda rows: rows.income > 1e6, {}, {}, "No condition is needed."),
        (loan_policy, {}, {"max_conditions": 1}, "No rule could be shown to hold 95% of the time."),
    ],
)
def test_each_outcome_has_its_verdict(loans, denied_row, model, changes, options, title):
    view = describe(aw.TabularExplainer(model, loans).explain({**denied_row, **changes}, **options))
    assert title in said(view["headline"])
    assert "always" not in json.dumps(view, allow_nan=False)


def test_a_value_is_never_rounded_across_its_own_bound():
    data = np.random.default_rng(0).random((500, 1))
    anchor = aw.TabularExplainer(lambda x: x[:, 0] > 0.5, data).evaluate([0.5000001], "x0 > 0.5")
    assert describe(anchor)["features"][0]["value"] == "0.5000001"


@pytest.mark.parametrize(
    ("value", "predicate", "shown"),
    [
        (0.1234567, None, 0.123),
        (1234567.812345, None, 1234568),
        (1234567.812345, aw.Range("x", high=1234567.9), 1234567.8),
        (0.1234567, aw.OneOf("x", [0.1234567]), 0.1234567),
    ],
)
def test_a_value_is_rounded_only_while_it_meets_its_condition(value, predicate, shown):
    assert rounded(value, bounds=bounds_of(predicate)) == shown


def test_shares_read_as_all_or_none_only_when_they_are():
    shown = [percent(share, 0) for share in (0, 1e-6, 0.004, 0.9996, 1 - 1e-6, 1, None)]
    assert shown == ["0%", "<0.01%", "0.4%", "99.96%", ">99.99%", "100%", "–"]
    assert interval_text(Count(1455, 1500), 0.95) == "96.0–97.9%"


def test_the_view_of_a_noisy_photograph_stays_small():
    image = np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8)
    explainer = aw.ImageExplainer(lambda batch: batch[:, 0, 0, 0] == image[0, 0, 0])
    widget = aw.AnchorWidget(explainer, image)
    widget.rule = []  # which leaves both flips and holds to show
    assert len(json.dumps(widget.get_state())) < 400_000


def test_the_front_ends_types_are_up_to_date():
    assert generate_types.TARGET.read_text("utf-8") == generate_types.source(), "run make bundle"


def test_a_type_is_translated_exactly_or_refused():
    assert generate_types.typescript(list[int | None]) == "(number | null)[]"
    with pytest.raises(TypeError, match="has no TypeScript form"):
        generate_types.typescript(tuple[int, ...])
