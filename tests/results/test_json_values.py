import datetime as dt
import json
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from anchors_widget.results.json_values import decode_value, encode_value, unpacked_bytes


def round_trip(value):
    return decode_value(json.loads(json.dumps(encode_value(value), allow_nan=False)))


@pytest.mark.parametrize(
    "value",
    [
        *(None, pd.NA, pd.NaT, float("nan"), float("inf"), -float("inf"), -0.0, 0.1, 1.0, True),
        *(2**53 + 1, -(10**30), "", "NaN", "\ud800 \0 é", b"\0\xff", 1 + 2j, UUID(int=7)),
        *(Decimal("1.10"), dt.date(1, 1, 1), dt.time(1, 2, 3, 4), (1, ("a", None)), [1, [2]]),
        pd.Timestamp("2024-01-01 00:00:00.000000001"),
        pd.Timestamp("1500-01-01"),
        pd.Timestamp("2024-10-27 00:30", tz="UTC").tz_convert("Europe/Paris"),
        pd.Timestamp("2024-10-27 01:30", tz="UTC").tz_convert("Europe/Paris"),
        pd.Timestamp("2024-01-01", tz="UTC"),
        pd.Timestamp("2024-01-01", tz="Etc/GMT+5"),
        pd.Timestamp("2024-01-01T00:00+05:30"),
        pd.Timedelta(-1, "ns"),
        pd.Interval(0, 1.5, "left"),
        pd.Period("2024Q1"),
        {"integer": "1", 2: None},
    ],
    ids=ascii,
)
def test_a_value_comes_back_the_same(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.float32(0.6), 0.6),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.True_, True),
        (np.datetime64("2024-01-02"), pd.Timestamp("2024-01-02")),
        (dt.timedelta(days=1), pd.Timedelta(days=1)),
        (range(3), "range(0, 3)"),
    ],
)
def test_other_values_come_back_in_a_plain_form(value, plain):
    assert round_trip(value) == plain
    assert type(round_trip(value)) is type(plain)


def test_an_integer_that_javascript_would_round_is_text():
    assert encode_value((2**53, 2**53 + 1)) == [2**53, {"integer": "9007199254740993"}]


@pytest.mark.parametrize("dtype", ["uint8", "bool", "float16", ">f8"])
def test_an_array_keeps_its_dtype_and_layout(dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype).T
    assert np.array_equal(round_trip(array), array)
    assert round_trip(array).dtype == array.dtype
    assert unpacked_bytes({"a": [encode_value(array)] * 2}) == 2 * array.nbytes


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ({"pickle": ""}, "not a known kind"),
        ({}, "not a known kind"),
        ({"array": ["O", [1], ""]}, "must hold numbers"),
        ({"array": ["u1", [-1], ""]}, "have a shape"),
        ({"decimal": "1e999999999"}, "out of range"),
        ({"datetime": ["2024-01-01T00:00+00:00", "dateutil/zone"]}, "unknown time zone"),
        ({"datetime": ["2024-01-01T00:00+00:00", "../zone"]}, "unknown time zone"),
    ],
)
def test_what_no_writer_makes_is_refused(data, complaint):
    with pytest.raises(ValueError, match=complaint):
        decode_value(data)
