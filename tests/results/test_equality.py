import dataclasses
import datetime as dt
import enum
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from anchors_widget.results.evidence import Cost
from tests.results.saved_results import unpickled


class Size(enum.Enum):
    SMALL = 1


class Node:
    """It has no `__eq__`, no text of its own, and a cycle."""

    def __init__(self, number):
        self.number, self.parent = number, self


class Named(Node):
    def __str__(self):
        return f"node {self.number}"


ANCHOR = unpickled("private")


def predicting(value):
    return dataclasses.replace(ANCHOR, prediction=value)


# No two are the same.
VALUES = [
    *(None, "None", pd.NA, pd.NaT, float("nan"), "nan", Decimal("NaN"), complex("nan")),
    *(1, "1", np.float32(0.6), (1, np.nan), [1, np.nan], [1], {"a": pd.NA}, {"a": None}),
    *(dt.date(2024, 1, 1), "2024-01-01", dt.datetime(2024, 1, 1), pd.Period("2024-01-01")),
    *(dt.timedelta(1), np.datetime64("2020-01-01"), pd.Interval(0, 1), b"1"),
    *(np.array([1, np.nan]), np.array([[1, np.nan]]), np.array([True]), np.array(["a", "b"])),
    *(np.array([[pd.NA, Named(0)]]), np.array(["2024-01-01"], "M8[ns]")),
    *(Size.SMALL, Node(1), Node(2), Named(1), Named(2), {8, 0}, pd.Series([1, 2])),
]


@pytest.mark.parametrize("position", range(len(VALUES)))
def test_an_anchor_equals_its_stored_copies_and_no_other(position):
    anchor = predicting(VALUES[position])
    for stored in (aw.Anchor.from_json(anchor.to_json()), pickle.loads(pickle.dumps(anchor))):
        assert stored == anchor
        assert anchor == stored
        assert hash(stored) == hash(anchor)
    equal = [index for index, value in enumerate(VALUES) if predicting(value) == anchor]
    assert equal == [position]


def test_what_a_predicate_leaves_out_of_its_own_equality_counts():
    anchor = unpickled("image")
    rule = aw.Rule(dataclasses.replace(patch, mask=~patch.mask) for patch in anchor.rule)
    assert rule == anchor.rule
    assert dataclasses.replace(anchor, rule=rule) != anchor


def test_a_summary_is_compared_without_its_anchors_costs():
    summary = unpickled("summary")
    unknown = dataclasses.replace(summary.features[0], importance=float("nan"))
    summary = dataclasses.replace(summary, features=(unknown,))
    free = tuple(dataclasses.replace(anchor, cost=Cost()) for anchor in summary.anchors)
    assert pickle.loads(pickle.dumps(summary)) == dataclasses.replace(summary, anchors=free)
    assert summary != dataclasses.replace(summary, anchors=free[::-1])
