import pandas as pd
import pytest

import anchors_widget as aw
from anchors_widget.rules.source import Source
from anchors_widget.tabular.data.casting import parse_value
from anchors_widget.tabular.data.categorical import CategoricalColumn
from anchors_widget.tabular.data.ordered import OrderedColumn

WAITS = pd.Series(pd.to_timedelta(range(40), "D"))


def column(kind, values):
    return kind("wait", values, Source(), values.index.to_numpy())


@pytest.mark.parametrize("text", ["10", " 1.5", "-3", "1,000"])
def test_a_duration_with_no_unit_is_refused(text):
    with pytest.raises(ValueError, match="wait takes a duration with its unit, such as 3 days"):
        parse_value(column(OrderedColumn, WAITS), text)


@pytest.mark.parametrize(
    ("text", "hours"), [("0", 0), ("10 days", 240), ("90 min", 1.5), ("02:00:00", 2)]
)
def test_a_duration_with_a_unit_is_read(text, hours):
    assert parse_value(column(OrderedColumn, WAITS), text) == pd.Timedelta(hours=hours)


def test_a_written_rule_needs_the_unit_too():
    data = WAITS.to_frame("wait")
    explainer = aw.TabularExplainer(lambda rows: rows["wait"] > WAITS[10], data)
    with pytest.raises(ValueError, match="does not suit 'wait'"):
        explainer.evaluate(data.iloc[[-1]], "wait > '10'")


@pytest.mark.parametrize("text", ["2000", "2,000", "2000.0"])
def test_a_label_that_is_a_number_is_found_however_it_is_typed(text):
    assert parse_value(column(CategoricalColumn, pd.Series([5.0, 2000.0])), text) == 2000
