"""Parsing a rule from one line of text.

We replace quoted text by placeholders, rewrite the rest as a Python expression, and convert its
syntax tree to predicates. The text is never run.
"""

import ast
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from anchors_widget.rules.predicates import ColumnPredicate, Missing, NoneOf, OneOf, Range

NO_CONDITION = "(no condition)"
MOST_CHARACTERS, MOST_WITH_LISTS = 5_000, 100_000
_LIST = re.compile(r"\[[\w\0\s,.+-]*\]")
_THOUSANDS = re.compile(r"(?<=[0-9]),(?=[0-9]{3}\b)")
_QUOTED = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`((?:``|[^`])*)`|“((?:\\.|[^“”\\])*)”""", re.DOTALL
)
# These substitutions, applied in order, turn a printed rule and other variants into Python syntax.
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("≤", "<="),
        ("≥", ">="),
        ("≠", "!="),
        (r"(?<![<>=!])=(?!=)", "=="),
        (r"&+", " and "),
        (r"\|+|\bOR\b", " or "),
        (r"(?<=[<>=])\s*-?[0-9]{1,3}(,[0-9]{3})+\b", lambda match: match[0].replace(",", "")),
        (r"\b(is|or)\b[^()\[\]{}]*", lambda match: _THOUSANDS.sub("", match[0])),
        (r"(?<![^\s()<>=])([^\s()<>=]++)(\s*+>=?\s*+\S++ and )(?=<)", r"\1\2\1 "),
        (r"\bis (not )?((?:[\w\0]+, )+)", lambda match: match[0].replace(",", " or")),
        (r"(^|\bAND\b)\s*+(\w++)((?:(?!\bAND\b).)*)\(or is missing\)", r"\1 \2\3 or \2 is missing"),
        (r"\bAND\b", ") and ("),
    ]
]
_MIRRORED = {ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Lt: ast.Gt, ast.LtE: ast.GtE}
_ONLY_OR = "'or' can only add a label or 'is missing' to a condition on the same feature"
_GRAMMAR = (
    "Join conditions with 'and', as in \"age > 30 and housing in ['rent', 'other'] and "
    '`loan amount` <= 5000 and income is missing".'
)


def parse_predicates(text: str) -> list[ColumnPredicate]:
    if text.strip() in ("", NO_CONDITION):
        return []
    parser = _Parser()
    source = _QUOTED.sub(parser.hide, text[:MOST_WITH_LISTS])
    if len(text) > MOST_WITH_LISTS or len(_LIST.sub("", source)) > MOST_CHARACTERS:
        raise ValueError(
            f"The rule is too long: its text may have {MOST_CHARACTERS:,} characters, or "
            f"{MOST_WITH_LISTS:,} with its lists and quoted labels; got {len(text):,}. Build it "
            "from predicates such as OneOf and Range."
        )
    try:
        for pattern, replacement in _RESPELLINGS:
            source = pattern.sub(replacement, source)  # type: ignore[call-overload]
        tree = ast.parse(parser.show_strings(f"({source})"), mode="eval")
        return _merge_bounds(parser.conjunction(tree.body))
    except (RecursionError, MemoryError):  # Python's parser raises MemoryError for deep nesting.
        cause = "it is nested too deeply"
    except (SyntaxError, ValueError, TypeError, IndexError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
    raise ValueError(f"Cannot read the rule {text!r:.300}: {cause:.300}. {_GRAMMAR}")


class _Parser:
    """Converts a syntax tree to predicates, and remembers what each placeholder stands for."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._strings: list[str] = []

    def hide(self, match: re.Match[str]) -> str:
        """Replace quoted text by a placeholder, so that the substitutions do not change it."""
        string, name, label = match.groups()
        if label is not None:
            string = repr(re.sub(r"\\([\\“”])", r"\1", label))
        if name is None:
            self._strings.append(string)
            return f"\0{len(self._strings) - 1}\0"
        placeholder = f"__column_{len(self._names)}__"
        self._names[placeholder] = name.replace("``", "`")
        return placeholder

    def show_strings(self, source: str) -> str:
        return re.sub(r"\0([0-9]+)\0", lambda match: self._strings[int(match[1])], source)

    def conjunction(self, node: ast.expr) -> Iterator[ColumnPredicate]:
        match node:
            case ast.BoolOp(ast.And(), parts):
                for part in parts:
                    yield from self.conjunction(part)
            case ast.BoolOp(ast.Or(), [first, *alternatives]):
                yield reduce(self.either, alternatives, self.single(first))
            case ast.Name():
                yield OneOf(self.name(node), [True])
            case ast.UnaryOp(ast.Invert() | ast.Not(), ast.Name() as flag):
                yield OneOf(self.name(flag), [False])
            case ast.Compare(left, operators, rights):
                for pair in zip([left, *rights], operators, rights, strict=False):
                    yield self.comparison(*pair)
            case ast.UnaryOp(ast.Invert() | ast.Not(), ast.Call() as call):
                yield _negation(self.method(call))
            case ast.Call():
                yield self.method(node)
            case _:
                raise ValueError(f"{ast.unparse(node)!r} is not a condition")

    def single(self, node: ast.expr) -> ColumnPredicate:
        first, *others = _merge_bounds(self.conjunction(node))
        if others:
            raise ValueError(_ONLY_OR)
        return first

    def either(self, first: ColumnPredicate, node: ast.expr) -> ColumnPredicate:
        """Combine a condition with the alternative that follows its "or"."""
        if isinstance(first, OneOf | NoneOf) and isinstance(node, ast.Name | ast.Constant):
            label = self.name(node) if isinstance(node, ast.Name) else node.value
            return replace(first, values=(*first.values, label))  # "is rent or other"
        second = self.single(node)
        if first.feature == second.feature:
            match (first, second):
                case (Range() | OneOf() | NoneOf(), Missing(negated=False)):
                    return replace(first, or_missing=True)
                case (Missing(negated=False), Range() | OneOf() | NoneOf()):
                    return replace(second, or_missing=True)
                case (OneOf(values=some), OneOf(values=more, or_missing=False)):
                    return replace(first, values=(*some, *more))
        raise ValueError(_ONLY_OR)

    def comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ColumnPredicate:
        kind: type[ast.cmpop] = type(operator)
        if not isinstance(left, ast.Name) and kind in _MIRRORED:
            left, kind, right = right, _MIRRORED[kind], left
        feature = self.name(left)
        if kind in (ast.Is, ast.IsNot) and ast.unparse(right) in ("missing", "None"):
            return Missing(feature, negated=kind is ast.IsNot)
        is_label = isinstance(right, ast.Name) and kind not in _MIRRORED
        value: Any = self.name(right) if is_label else _constant(right)
        if kind in _MIRRORED and isinstance(value, list | tuple | set | dict):
            raise ValueError(f"{ast.unparse(right)!r} is not one bound")
        if kind in (ast.Gt, ast.GtE):
            return Range(feature, low=value, low_closed=kind is ast.GtE)
        if kind in (ast.Lt, ast.LtE):
            return Range(feature, high=value, high_closed=kind is ast.LtE)
        if kind in (ast.Eq, ast.In, ast.Is):
            return OneOf(feature, value)
        # A missing cell passes != and 'not in', as in pandas, but not a printed rule's 'is not'.
        return NoneOf(feature, value, or_missing=kind is not ast.IsNot)

    def method(self, call: ast.Call) -> ColumnPredicate:
        match call:
            case ast.Call(ast.Attribute(column, "isna" | "notna" as test), []):
                return Missing(self.name(column), negated=test == "notna")
            case ast.Call(ast.Attribute(column, "isin"), [values]):
                return OneOf(self.name(column), _constant(values))
            case ast.Call(ast.Attribute(column, "gt" | "ge" | "lt" | "le" as test), [bound]):
                signs = {"gt": ast.Gt(), "ge": ast.GtE(), "lt": ast.Lt(), "le": ast.LtE()}
                return self.comparison(column, signs[test], bound)
        raise ValueError(f"{ast.unparse(call)!r} is not a condition")

    def name(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Name):
            raise ValueError(f"{ast.unparse(node)!r} is not the name of a feature")
        return self._names.get(node.id, node.id)


def _constant(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"{ast.unparse(node)!r} is not a number or a quoted label") from None


def _negation(predicate: ColumnPredicate) -> ColumnPredicate:
    if isinstance(predicate, OneOf):
        return NoneOf(predicate.feature, predicate.values, or_missing=True)
    if isinstance(predicate, Missing):
        return Missing(predicate.feature, negated=not predicate.negated)
    raise ValueError("a bound cannot be negated; write the opposite comparison")


def _merge_bounds(predicates: Iterator[ColumnPredicate]) -> list[ColumnPredicate]:
    """Combine the conditions on each feature into one, such as two bounds into a range."""
    merged: dict[Hashable, ColumnPredicate] = {}
    for predicate in predicates:
        match (merged.get(predicate.feature), predicate):
            case (None, only):
                both = only
            case (Range(high=None) as low, Range(low=None) as high) | (
                Range(low=None) as high,
                Range(high=None) as low,
            ):
                either = low.or_missing and high.or_missing
                both = replace(low, high=high.high, high_closed=high.high_closed, or_missing=either)
            case (Range() | OneOf() | NoneOf() as first, Missing(negated=True)):
                both = replace(first, or_missing=False)
            case _:
                raise ValueError(f"{predicate.feature!r} has more than one condition")
        merged[predicate.feature] = both
    return list(merged.values())
