import pytest

from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Range
from anchors_widget.rules.rule import Rule


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("a > -1.5", [Range("a", -1.5)]),
        ("5 >= a", [Range("a", high=5)]),
        ("1 <= a < 2", [Range("a", 1, 2, low_closed=True, high_closed=False)]),
        ("a < 2 and\n a > 1", [Range("a", 1, 2, high_closed=False)]),
        ("(a > 1) & (b = 'x')", [Range("a", 1), OneOf("b", ["x"])]),
        ("`a & b` ≤ 200,000", [Range("a & b", high=200_000)]),
        ("a in [1,200]", [OneOf("a", [1, 200])]),
        ("a == 'x AND `y` = 1,000'", [OneOf("a", ["x AND `y` = 1,000"])]),
        ("a == 'x' or a == 'y'", [OneOf("a", ["x", "y"])]),
        ("a != 'x'", [NoneOf("a", ["x"], or_missing=True)]),
        ("a not in ['x'] and a.notna()", [NoneOf("a", ["x"])]),
        ("a is missing and b is not missing", [Missing("a"), Missing("b", negated=True)]),
        ("a.isna() or a > 1", [Range("a", 1, or_missing=True)]),
        ("a and not b", [OneOf("a", [True]), OneOf("b", [False])]),
        ("收入 > 3", [Range("收入", 3)]),
    ],
)
def test_text_is_read(text, expected):
    assert list(Rule(text)) == expected


@pytest.mark.parametrize(
    "rule",
    [
        Rule(),
        Rule(Range("a", 10_000, 250_000.5), OneOf("b", ["rent", "other"]), Missing("c")),
        Rule(NoneOf("a", ["x", "y"]), Range("b", 1, 2, or_missing=True), OneOf("c", [True])),
        Rule(NoneOf("a", ["x"], or_missing=True), OneOf("b", ["x", "y", "z"], or_missing=True)),
    ],
    ids=str,
)
def test_a_printed_rule_of_plain_words_reads_back(rule):
    assert Rule(str(rule)) == rule


@pytest.mark.parametrize(
    "text",
    [
        "a >",
        "a > b",
        "a + 1 > 2",
        "a > 1 or b > 1",
        "a > 1 and a > 2",
        "a in []",
        "a > 0,5",
        "a > [1]",
        "loan amount > 5",
        "print('run')",
        "(" * 500,
    ],
    ids=lambda text: text[:20],
)
def test_other_text_is_refused_with_an_example(text, capsys):
    with pytest.raises(ValueError, match=r"Cannot read the rule.*Join conditions"):
        Rule(text)
    assert not capsys.readouterr().out
