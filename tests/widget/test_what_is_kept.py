"""What a widget holds on to, and what it lets go of."""

import gc
import json
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn

import anchors_widget as aw
from tests.support.bridge import Wire
from tests.support.models import Spy
from tests.support.waiting import wait_until


def is_high(rows):
    return np.asarray(rows["x"]) > 0.5


@pytest.fixture
def people():
    names = [f"person-{number}" for number in range(200)]
    return pd.DataFrame({"x": np.random.default_rng(0).random(200), "name": names})


def anchor_widget(model, data):
    return aw.explore(model, data, data[:2], exclude=["name"])


def summary_widget(model, data):
    return aw.SummaryWidget(aw.TabularExplainer(model, data, exclude=["name"]), data[:6])


@pytest.mark.parametrize("make", [anchor_widget, summary_widget])
def test_a_closed_widget_frees_the_model_and_still_saves(make, people, tmp_path):
    model = Spy(is_high)
    widget = make(model, people)
    if make is summary_widget:
        widget.selected = 0
    live = getattr(widget, "detail", widget)
    Wire(live).watch()  # which sets its worker going
    held = [weakref.ref(each) for each in (model, live.explainer._dataset.table)]
    del model
    widget.close()
    wait_until(lambda: gc.collect() is None or not any(each() for each in held), 20)
    assert "aw-data" in widget.save(tmp_path / "report.html").read_text("utf-8")
    live.threshold = 0.8
    assert live.tradeoff[0.95] == live.anchor
    with pytest.raises(ValueError, match=r"keep widget\.explainer"):
        _ = live.explainer
    gone = weakref.ref(widget)
    del widget, live
    gc.collect()
    assert gone() is None


def test_an_explainer_that_is_kept_outlives_its_widget(people):
    widget = anchor_widget(is_high, people)
    explainer = widget.explainer
    widget.close()
    widget.close()
    assert widget.explainer is explainer
    assert explainer.explain(people[:1]) == widget.anchor


def test_a_models_error_stays_out_of_the_state(make_widget, spy):
    widget, spy.error = make_widget(), ValueError("cannot score Ada")
    widget.threshold = 0.9
    assert "Ada" in widget.error
    assert "cannot score" not in json.dumps(widget.get_state())


@pytest.mark.parametrize("form", ["pandas", "polars", "array", "lists", "dicts"])
def test_rows_that_change_afterwards_do_not_reach_the_widget(form):
    data = pd.DataFrame({"x": np.linspace(0, 1, 100)})
    rows = {
        "pandas": pd.DataFrame({"x": [0.9, 0.1]}),
        "polars": pl.DataFrame({"x": [0.9, 0.1]}),
        "array": np.array([[0.9], [0.1]]),
        "lists": [[0.9], [0.1]],
        "dicts": [{"x": 0.9}, {"x": 0.1}],
    }[form]
    widget = aw.explore(is_high, data, rows)
    if form == "pandas":
        rows.iloc[:] = [[0.1], [0.9]]
    elif form == "polars":
        rows[1, "x"] = 0.9
    else:
        rows[1]["x" if form == "dicts" else 0] = 0.9
    widget.index = 1
    assert widget.anchor.instance["x"] == 0.1


@pytest.mark.parametrize("when", ["around", "afterwards"])
def test_the_callers_configuration_reaches_the_worker(people, when):
    seen = []

    def model(rows):
        seen.append(sklearn.get_config()["transform_output"])
        return is_high(rows)

    with sklearn.config_context(transform_output="pandas" if when == "around" else "default"):
        widget = anchor_widget(model, people)
    seen.clear()
    with sklearn.config_context(transform_output="default" if when == "around" else "pandas"):
        Wire(widget).set(threshold=0.8)
        wait_until(lambda: widget.anchor.threshold == 0.8)
        widget.threshold = 0.7
    assert set(seen) == {"pandas"}
    assert sklearn.get_config()["transform_output"] == "default"


@pytest.mark.parametrize("make", [anchor_widget, summary_widget])
def test_only_html_is_written_over(make, people, tmp_path):
    widget = make(is_high, people)
    for name in ("data.csv", "notes", "old.HTML"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "link.html").symlink_to(tmp_path / "data.csv")
    for name in ("data.csv", "notes", "link.html"):
        with pytest.raises(ValueError, match=r"should end in \.html"):
            widget.save(tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"
    assert widget.save(tmp_path / "old.HTML").read_text("utf-8").startswith("<!doctype")
