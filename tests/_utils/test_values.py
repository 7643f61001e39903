import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchors_widget._utils.formatting import format_value, roundest
from anchors_widget._utils.values import plain

FINITE = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2024, "2024"),
        (2500, "2,500"),
        (200_000.0, "200,000"),
        (np.float32(0.6), "0.6"),
        (1e-9, "1e-09"),
        (-np.inf, "-∞"),
        (pd.NA, "missing"),
        ("missing", "“missing”"),
        (" a", "“ a”"),
        (np.datetime64("2024-03-01"), "2024-03-01"),
        (pd.Timestamp("2024-03-01 09:30", tz="UTC"), "2024-03-01 09:30 UTC"),
        (pd.Timedelta(hours=-26), "-1 d 2 h"),
    ],
)
def test_values_print_plainly(value, text):
    assert format_value(plain(value)) == text


@given(FINITE)
def test_a_printed_number_is_the_real_one(number):
    assert float(format_value(number).replace(",", "")) == number


@pytest.mark.parametrize(("low", "high", "best"), [(0.58, 0.63, 0.6), (-3, 8, 0), (612, 660, 650)])
def test_the_roundest_number(low, high, best):
    assert roundest(low, high)[0] == best


@given(FINITE, FINITE)
def test_the_roundest_number_lies_in_its_range(one, other):
    low, high = sorted([one, other])
    assert low <= roundest(low, high)[0] <= high
