import datetime as dt

import pandas as pd
import pytest

from anchors_widget import Range
from anchors_widget._utils.values import as_datetimes


def test_far_dates_are_read_and_other_text_is_not_guessed():
    cells = ["9999-12-31", dt.date(1600, 1, 1), "2024/06/03", "01/02/2024", "2024-02-31", None]
    read = as_datetimes(pd.Series(cells, index=[7] * 6, dtype=object))
    assert read.dt.year.tolist()[:3] == [9999, 1600, 2024]
    assert read.isna().tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("years", [[9999], [2024, 9999]])
def test_far_dates_keep_their_zone(years):
    cells = [dt.datetime(year, 1, 1, tzinfo=dt.UTC) for year in years]
    assert as_datetimes(pd.Series(cells, dtype=object)).tolist() == cells


@pytest.mark.parametrize("other", [dt.datetime(2024, 1, 1, tzinfo=dt.UTC), "soon"])
def test_a_rule_refuses_dates_that_are_mixed_with_other_things(other):
    rows = pd.DataFrame({"ends": pd.Series([dt.datetime(2024, 1, 1), other], dtype=object)})
    with pytest.raises(ValueError, match=r"Tz-aware|soon"):
        Range("ends", low=dt.datetime(2020, 1, 1)).matches(rows)


@pytest.mark.parametrize("year", [2024, 9999])
def test_dates_with_no_zone_are_not_given_one(year):
    cells = [dt.datetime(2024, 1, 1), dt.datetime(year, 1, 1, tzinfo=dt.UTC)]
    read = as_datetimes(pd.Series(cells, dtype=object))
    assert read.dt.tz is None
    assert read.isna().tolist() == [False, True]
