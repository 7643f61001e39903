"""Every figure of a summary can be recounted with pandas, from the rules as they are listed."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchors_widget as aw
from anchors_widget._utils.formatting import percent
from anchors_widget.view.summary import summary_card
from tests.results.saved_results import RELEASED
from tests.support.drawings import elements, said, texts
from tests.tabular.columns import CONTAINERS


def recount(summary, table, model):
    table = table.reset_index(drop=True)
    rows = table.iloc[list(summary.sample)] if summary.sample else table
    predicted, first = pd.Series(model(rows), rows.index), pd.Series(None, rows.index, object)
    by_own_rule, met = pd.Series(False, rows.index), []
    frame = summary.to_frame()
    text = " ".join(str(summary).split())
    listed = [
        texts(each, "td") for each in elements(summary_card(summary), "tr") if texts(each, "rank")
    ]
    for place, (anchor, shown) in enumerate(zip(summary.anchors, listed, strict=True)):
        rule, outcome, part = anchor.rule, anchor.outcome, summary.contributions[place]
        assert shown[0].strip() == f"{place + 1}. IF {rule or 'no condition'}"
        meets = rows.query(rule.to_query()).index
        new = meets[first[meets].isna()]
        first[new] = outcome
        by_own_rule[meets] |= predicted[meets] == outcome
        agrees = predicted[meets.drop(list(part.seed_rows))] == outcome
        figures = (
            f"+{percent(len(new) / len(rows))}",
            percent(first.notna().mean()),
            percent(agrees.mean() if len(agrees) else None),
            f"{agrees.sum():,} of {len(agrees):,}",
        )
        assert " ".join(shown[1:]) == "{} {} {} ({})".format(*figures)
        assert " ".join(shown[1:]) in text
        columns = ["adds", "rows", "precision_hits", "precision_total"]
        counted = [len(new) / len(rows), len(meets), agrees.sum(), len(agrees)]
        assert frame.loc[place, columns].tolist() == counted
        met.append(meets)
    assert summary.coverage == first.notna().mean()
    assert summary.precision == (first == predicted)[first.notna()].mean()
    assert list(summary.uncovered) == first.index[first.isna()].tolist()
    notes = dict(each.split(" ", 2)[1:] for each in texts(summary_card(summary), "then"))
    for each in summary.classes:
        own = by_own_rule[predicted == each.outcome]
        assert (each.covered.hits, each.covered.total) == (own.sum(), len(own))
        assert notes[each.outcome] in (
            f"{percent(own.mean(), 0)} of its {len(own):,} rows covered ({own.sum():,})",
            f"no rule for its {len(own):,} rows",
        )
    for pair in summary.disagreements:
        assert pair.rows == len(met[pair.first].intersection(met[pair.second]))


@pytest.mark.slow
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000), st.integers(2, 3), st.integers(1, 6), st.booleans())
def test_every_figure_can_be_recounted(seed, n_classes, n_rules, is_held_out):
    rng = np.random.default_rng(seed)
    table, weights = (
        pd.DataFrame(rng.normal(size=(900, 3)), columns=[*"abc"]),
        rng.normal(size=(3, n_classes)),
    )

    def model(rows):
        return np.array([*"pqr"])[(rows.to_numpy() @ weights).argmax(axis=1)]

    data, held_out = table[:600], table[600:] if is_held_out else None
    summary = aw.TabularExplainer(model, data).summarize(
        data[:10], n_rules=n_rules, data=held_out, threshold=0.7, progress=False
    )
    recount(summary, held_out if is_held_out else data, model)
    for anchor, part in zip(summary.anchors, summary.contributions, strict=True):
        assert bool(part.seed_rows) != is_held_out
        assert anchor.rule.matches(data.iloc[list(part.seed_rows)]).all()
        assert set(part.seed_rows) <= set(range(10))


@pytest.mark.parametrize("contain", CONTAINERS.values(), ids=CONTAINERS)
def test_each_seed_row_is_left_out_once_however_many_rows_are_like_it(contain):
    numbers = np.arange(400)
    data = contain(
        pd.DataFrame(
            {
                "x": numbers % 2,
                "short": np.where(numbers % 3, 0.6, np.nan).astype("float32"),
                "day": pd.to_datetime(numbers % 2, unit="D"),
                "label": [None, "a"] * 200,
            }
        )
    )
    explainer = aw.TabularExplainer(lambda rows: np.asarray(rows["x"]) == 1, data)
    parts = explainer.summarize(data[:8]).contributions
    assert sorted(row for part in parts for row in part.seed_rows) == list(range(8))
    assert [(part.coverage.hits, part.precision.total) for part in parts] == [(200, 196)] * 2


def test_a_sample_is_called_a_sample(rng):
    table = pd.DataFrame({"x": rng.random(55_500)})

    def model(rows):
        return np.where(rows["x"] > 0.5, "high", "low")

    summary = aw.TabularExplainer(model, table[:500]).summarize(table[:4], data=table[500:])
    assert "a sample of 32,768 of the 55,000 held-out rows" in said(summary_card(summary))
    recount(aw.Summary.from_json(summary.to_json()), table[500:], model)


def test_a_released_summary_is_shown_as_it_was_counted():
    summary = aw.Summary.from_json((RELEASED / "summary.json").read_text("utf-8"))
    card = summary_card(summary)
    totals = np.cumsum([part.adds.hits for part in summary.contributions]) / summary.covered.total
    shown = [texts(each, "td")[2] for each in elements(card, "tr") if texts(each, "rank")]
    assert shown == list(map(percent, totals))
    assert all(re.search("or another prediction|no rule for", each) for each in texts(card, "then"))
