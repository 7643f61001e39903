"""A summary counts the rows that each feature alone can flip. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support.models import Spy

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.random((2000, 15))).add_prefix("x").assign(flag=RNG.random(2000) < 0.5)


def model(rows):
    return rows.x0 > 0.48 + 0.04 * rows.flag


def test_a_flag_that_no_anchor_names_is_counted_and_in_sight():
    given = {name: float(name != "flag") for name in DATA}
    rows = DATA[abs(DATA.x0 - 0.5) > 0.3][:6]
    summary = aw.TabularExplainer(model, DATA).summarize(rows, importance=given)
    uses = {use.name: use for use in summary.features}
    assert uses["flag"].anchors.hits == 0
    assert uses["flag"].flips.share == pytest.approx(0.04, abs=0.02)
    assert (uses["x0"].flips.share, uses["x1"].flips.share) == (1, 0)
    text = " ".join(str(summary).split())
    assert f"flag 0% {uses['flag'].flips.share:.0%}" in text
    assert f"Can flip alone: the share of {uses['flag'].flips.total} rows" in text
    assert aw.Summary.from_json(summary.to_json()) == summary


def test_the_model_sees_only_valid_rows_and_a_group_flips_as_one():
    data, spy = DATA[["x0", "x1", "flag"]].assign(twice=2 * DATA.x0), Spy(model)

    def valid(rows):
        return (rows.twice == 2 * rows.x0) & ((rows.x1 < 0.8) | rows.flag)

    explainer = aw.TabularExplainer(spy, data, groups=[["x0", "twice"]], valid=valid)
    uses = {use.name: use for use in explainer.summarize(data[valid(data)][:3]).features}
    assert all(valid(batch).all() for batch in spy.batches)
    assert uses["x0"].flips.share == uses["twice"].flips.share == 1
