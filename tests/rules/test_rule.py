import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Range
from anchors_widget.rules.rule import Rule
from tests.tabular.columns import CONTAINERS

COLUMNS = {"x0": [1.0, 2.0, 3.0, None], "x1": ["a", "b", None, "a"]}
FRAME = pd.DataFrame(COLUMNS)
CASES = [
    (Rule(), [1, 1, 1, 1]),
    (Rule(Range("x0", 1)), [0, 1, 1, 0]),
    (Rule(Range("x0", high=2, or_missing=True)), [1, 1, 0, 1]),
    (Rule(OneOf("x0", [2])), [0, 1, 0, 0]),
    (Rule(NoneOf("x1", ["a"])), [0, 1, 0, 0]),
    (Rule(NoneOf("x1", ["a"], or_missing=True)), [0, 1, 1, 0]),
    (Rule(Missing("x0"), OneOf("x1", "a")), [0, 0, 0, 1]),
    (Rule(Missing("x1", negated=True)), [1, 1, 0, 1]),
]


@pytest.mark.parametrize(("rule", "expected"), CASES, ids=str)
def test_matches_and_query_agree_on_every_container(rule, expected):
    frames = [contain(FRAME) for contain in CONTAINERS.values()]
    array, records = FRAME.to_numpy(), FRAME.to_dict("records")
    for rows in [*frames, array, array.tolist(), records, COLUMNS]:
        assert rule.matches(rows).dtype == bool
        assert rule.matches(rows).tolist() == expected
    for position, meets in enumerate(expected):
        for row in (FRAME.iloc[position], records[position], array[position]):
            assert rule.matches(row).tolist() == [meets]
    for frame in frames:
        assert rule.matches(frame[:0]).tolist() == []
        if isinstance(frame, pd.DataFrame):
            assert list(frame.query(rule.to_query()).index) == list(np.flatnonzero(expected))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME, "no column 'age'"),
        (pl.DataFrame(COLUMNS), "no column 'age'"),
        (np.zeros((2, 2)), "An array has no column named 'age'"),
        (pd.DataFrame([[1, 2]], columns=["age", "age"]), "more than one column"),
        ({"age": "old"}, "does not suit 'age'"),
        ("age", "rows must be"),
    ],
)
def test_rows_that_cannot_be_matched(rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Rule("age > 3").matches(rows)


@pytest.mark.parametrize("name", ["loan amount", "class", "收入", "a-b", "index"])
def test_a_query_quotes_odd_names(name):
    assert list(pd.DataFrame({name: [5, 0]}).query(Rule(Range(name, 1)).to_query()).index) == [0]


@pytest.mark.parametrize("name", [0, ("a", "b"), "a`b", "a\nb"])
def test_a_query_refuses_a_name_that_pandas_cannot_express(name):
    with pytest.raises(ValueError, match="cannot refer to the column"):
        Rule(Range(name, 1)).to_query()


def test_a_rule_is_a_value():
    rule = Rule("a > 1", OneOf("b", ["x"]))
    assert rule == rule[::-1] == pickle.loads(pickle.dumps(rule))
    assert hash(rule) == hash(rule[::-1])
    assert rule[:1] == Rule("a > 1") != rule


def test_one_condition_for_each_feature():
    with pytest.raises(ValueError, match="at most one condition"):
        Rule(Range("a", 1), Missing("a"))
