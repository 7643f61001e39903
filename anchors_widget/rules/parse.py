"""Reading a rule written on one line. The text is parsed and never run."""

import ast
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from anchors_widget.rules.predicates import ColumnPredicate, Missing, NoneOf, OneOf, Range

_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`|(≤|≥)""")
_MIRRORED = {ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Lt: ast.Gt, ast.LtE: ast.GtE}
_GRAMMAR = (
    "Join conditions with 'and', as in \"age > 30 and housing in ['rent', 'other'] and "
    '`loan amount` <= 5000 and income is missing".'
)


def parse_predicates(text: str) -> list[ColumnPredicate]:
    if not text.strip():
        return []
    parser = _Parser()
    try:
        tree = ast.parse(_QUOTED.sub(parser.hide_name, text).strip(), mode="eval")
        return _merge_bounds(parser.conjunction(tree.body))
    except (SyntaxError, ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        raise ValueError(f"Cannot read the rule {text!r}: {cause}. {_GRAMMAR}") from None


class _Parser:
    def __init__(self) -> None:
        self.quoted_names: dict[str, str] = {}

    def hide_name(self, match: re.Match[str]) -> str:
        string, name, sign = match.groups()
        if name is None:
            return string or {"≤": "<=", "≥": ">="}[sign]
        stand_in = f"__column_{len(self.quoted_names)}__"
        self.quoted_names[stand_in] = name
        return stand_in

    def conjunction(self, node: ast.expr) -> Iterator[ColumnPredicate]:
        match node:
            case ast.BoolOp(ast.And(), parts):
                for part in parts:
                    yield from self.conjunction(part)
            case ast.BoolOp(ast.Or(), [condition, alternative]):
                yield self.or_missing(condition, alternative)
            case ast.Compare(left, operators, rights):
                for pair in zip([left, *rights], operators, rights, strict=False):
                    yield self.comparison(*pair)
            case ast.UnaryOp(ast.Invert() | ast.Not(), ast.Call() as call):
                yield _negation(self.method(call))
            case ast.Call():
                yield self.method(node)
            case _:
                raise ValueError(f"{ast.unparse(node)!r} is not a condition")

    def or_missing(self, condition: ast.expr, alternative: ast.expr) -> ColumnPredicate:
        match (_merge_bounds(self.conjunction(condition)), list(self.conjunction(alternative))):
            case ([Range() | OneOf() | NoneOf() as first], [Missing(negated=False) as second]):
                if first.feature == second.feature:
                    return replace(first, or_missing=True)
        raise ValueError("'or' can only add 'is missing' to a condition on the same feature")

    def comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ColumnPredicate:
        kind: type[ast.cmpop] = type(operator)
        if not isinstance(left, ast.Name) and kind in _MIRRORED:
            left, kind, right = right, _MIRRORED[kind], left
        feature = self.name(left)
        if kind in (ast.Is, ast.IsNot) and ast.unparse(right) in ("missing", "None"):
            return Missing(feature, negated=kind is ast.IsNot)
        is_label = isinstance(right, ast.Name) and kind not in _MIRRORED
        value: Any = self.name(right) if is_label else _constant(right)
        if kind in (ast.Gt, ast.GtE):
            return Range(feature, low=value, low_closed=kind is ast.GtE)
        if kind in (ast.Lt, ast.LtE):
            return Range(feature, high=value, high_closed=kind is ast.LtE)
        if kind in (ast.Eq, ast.In, ast.Is):
            return OneOf(feature, value)
        return NoneOf(feature, value, or_missing=True)  # as != does in pandas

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
        return self.quoted_names.get(node.id, node.id)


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
