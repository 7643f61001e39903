"""A printed rule is read as the same rule, or is refused."""

import datetime as dt
import enum
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Range, Word
from anchors_widget.rules.rule import Rule
from anchors_widget.rules.source import Dummy, Source

PIECES = [
    *["a", "b", "x", "e", "j", "0", "1", "200", "0xf", "µ", "कि", "·", "None", "True", "missing"],
    *["or", "and", "not", "is", "in", "AND", "OR", " or ", " AND ", "not ", " is ", ", ", " > 1"],
    *["(or is missing)", ".isna()", ".isin(1)", "__column_0__", " (x)", "b'x"],
    *" ,.-+_'\"`“”\\()[]<>=≤&|#~\n\0",
]
WORDS = st.sampled_from("abx")
TEXTS = WORDS | st.lists(st.sampled_from(PIECES), max_size=4).map("".join) | st.text(max_size=4)
NUMBERS = st.integers() | st.floats(allow_nan=False) | st.decimals(allow_nan=False)
OTHERS = st.sampled_from(
    [
        *[True, b"x", (1, 2), 1j, frozenset({1}), pd.Period("2024"), dt.time(1)],
        *[pd.Interval(0, 1), pd.Interval(0, 1, "both"), pd.Interval(0, 1, "neither")],
        enum.Enum("Colour", "red").red,
    ]
)
TIMES = st.dates() | st.timedeltas(dt.timedelta(-2000), dt.timedelta(2000))
NAMES = WORDS | TEXTS | st.integers(0, 3) | OTHERS
LABELS = st.lists(TEXTS | NUMBERS | TIMES | OTHERS, min_size=1, max_size=3)
BOUNDS, FLAGS = NUMBERS | TIMES | TEXTS | st.just(5), st.booleans()
SIDES = {"low_closed": FLAGS, "high_closed": FLAGS, "or_missing": FLAGS}
SOURCES = st.sampled_from([Source(), Source(dummies=(Dummy("a", "x_a", 0),))])
PREDICATES = st.one_of(
    st.builds(Range, NAMES, BOUNDS, st.none() | BOUNDS, **SIDES),
    st.builds(Range, NAMES, st.none(), BOUNDS, **SIDES),
    st.builds(OneOf, NAMES, LABELS, or_missing=FLAGS),
    st.builds(OneOf, NAMES, LABELS, span=st.sampled_from(["from", "up_to", "between"])),
    st.builds(NoneOf, NAMES, LABELS, or_missing=FLAGS, source=SOURCES),
    st.builds(Missing, NAMES, FLAGS),
    WORDS.map(lambda word: Word(word, word)),
)


@pytest.mark.slow
@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.lists(PREDICATES, max_size=2, unique_by=lambda each: each.feature).map(Rule))
def test_any_printed_rule_is_the_same_rule_or_is_refused(rule):
    text = str(rule)
    try:
        read = Rule(text)
    except ValueError:
        return
    assert read == rule
    assert hash(read) == hash(rule)


@pytest.mark.parametrize(
    ("predicate", "text"),
    [
        (OneOf("a", ["None", "2", "True", "missing"]), "a is “None”, “2”, “True” or “missing”"),
        (OneOf("a", ["rent or own", "x, y", "free"]), "a is “rent or own”, “x, y” or free"),
        (OneOf("a", ["not sure"], or_missing=True), "a is “not sure” (or is missing)"),
        (OneOf("a", [2, True]), "a is 2 or True"),
        (Range("time in care", 1000.5, 25_000), "`time in care` > 1,000.5 and ≤ 25,000"),
        (Range("loan", 2000, 10_075), "loan > 2,000 and ≤ 10,075"),
        (Range("YearBuilt", 1990, 2005), "YearBuilt > 1990 and ≤ 2005"),
        (Range("a", 1500, 1500, low_closed=True), "a = 1,500"),
        (OneOf("a", [1, 500, 1500, 2_000_000]), "a is 1, 500, 1,500 or 2,000,000"),
        (NoneOf("a", [2000, "1,500"]), "a is not 2,000 or “1,500”"),
        (OneOf("grade", ["G4", "G5"], span="from"), "grade is G4 or G5"),
        (Range("x·y", 1, 2), "x·y > 1 and ≤ 2"),
        (Range("a", high=Decimal("1.2")), "a ≤ 1.2"),
        (Range("a", 5, 5, low_closed=True), "a = 5"),
    ],
)
def test_quotes_keep_a_rule_the_same(predicate, text):
    assert str(predicate) == text
    assert Rule(text) == Rule(predicate)


def test_a_comma_in_a_list_still_parts_two_numbers():
    assert Rule("a in [1,500] and b is 1,500") == Rule(OneOf("a", [1, 500]), OneOf("b", [1500]))
    assert Rule("a is 2 or a.isin((1,500))") == Rule(OneOf("a", [2, 1, 500]))


@pytest.mark.parametrize("span", ["from", "up_to", "between"])
def test_a_run_of_ordered_labels_names_both_ends(span):
    assert str(OneOf("grade", ["F1", "F2", "G5"], span=span)) == "grade is F1 to G5"


@pytest.mark.parametrize("text", ["Not-in-family", "some college", "18-25", "Fee (USD)", "Men's"])
def test_ordinary_text_is_not_quoted(text):
    assert str(OneOf(text, [text])) == f"{text} is {text}"


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.decimal128(3, 1))])
@pytest.mark.parametrize(
    ("text", "expected"), [("v <= 1.2", [1, 1, 0]), ("v > 1.2", [0, 0, 1]), ("v = 1.2", [0, 1, 0])]
)
def test_a_bound_on_decimals_is_the_number_that_was_written(dtype, text, expected):
    cells = pd.Series([Decimal("1.1"), Decimal("1.2"), Decimal("1.3"), None], dtype=dtype)
    assert Rule(text).matches(cells.to_frame("v")).tolist() == [*expected, 0]


def test_a_decimal_bound_on_floats():
    assert Range("v", high=Decimal("1.1")).matches({"v": [1.1, 1.2]}).tolist() == [True, False]


@pytest.mark.parametrize("engine", [None, "python"])
@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_tuples([("a", 1), (None, 2)], names=["k", None]),
        pd.Index([1, None], dtype="Int64", name="k"),
        pd.DatetimeIndex(["2024-01-01", None]),
        pd.CategoricalIndex(["a", "a"]),
    ],
)
def test_the_empty_rule_selects_every_row(index, engine):
    frame = pd.DataFrame({"v": [1, 2]}, index)
    for rows in (frame, frame.assign(index=[None, 0])):
        assert rows.query(Rule().to_query(), engine=engine).equals(rows)


@pytest.mark.parametrize(
    "text", ["a" * 10_000, "a > 1 and " * 1000, f"a in [{'1,' * 60_000}]"], ids=len
)
def test_a_long_rule_is_refused_with_the_limit(text):
    with pytest.raises(ValueError, match="may have 5,000 characters"):
        Rule(text)


@pytest.mark.parametrize(
    "text", ["-" * 4900 + "1", "a" + ".b" * 2400, f"a in [{'-' * 9000}1]"], ids=len
)
def test_deep_text_is_refused_briefly(text):
    with pytest.raises(ValueError, match="Cannot read") as refusal:
        Rule(text)
    assert len(str(refusal.value)) < 1000


def test_a_long_list_of_labels_is_read():
    labels = [f"code {number}" for number in range(2000)]
    assert Rule(f"a in {labels}") == Rule(OneOf("a", labels))
