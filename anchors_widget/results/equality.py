"""Whether two results hold the same, even when one of them has been stored and read back."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.records.evidence import Cost
from anchors_widget.results.json_values import is_numeric_array, is_stored_as_text
from anchors_widget.rules.rule import Rule


def same(a: Any, b: Any, within: tuple[tuple[int, int], ...] = ()) -> bool:
    """Compare part by part. NaN equals NaN, and what a run cost does not count.

    `within` holds the pairs of a user's objects that are being compared, as they may form a cycle.
    """
    if a is b:
        return True
    if type(a) is type(b) and type(a) in (int, float, str) and a == b:  # most parts, so be quick
        return True
    a, b = _comparable(a), _comparable(b)
    if type(a) is type(b) and (names := _field_names(a.__class__)):
        return isinstance(a, Cost) or all(
            same(getattr(a, name), getattr(b, name), within) for name in names
        )
    if isinstance(a, dict) and isinstance(b, dict):
        a, b = list(a.items()), list(b.items())
    for kind in (tuple, list, Rule):
        if isinstance(a, kind) or isinstance(b, kind):
            are_alike = isinstance(a, kind) and isinstance(b, kind) and len(a) == len(b)
            return are_alike and all(same(x, y, within) for x, y in zip(a, b, strict=True))
    if is_numeric_array(a) or is_numeric_array(b):
        return is_numeric_array(a) == is_numeric_array(b) and np.array_equal(a, b, equal_nan=True)
    if is_stored_as_text(a) and is_stored_as_text(b):
        return _same_objects(a, b, within)
    if type(a) is type(b) and str(a) == str(b):  # a NaN of any type
        return True
    return not any(is_missing(each) or is_stored_as_text(each) for each in (a, b)) and bool(a == b)


def _same_objects(a: Any, b: Any, within: tuple[tuple[int, int], ...]) -> bool:
    """An object equals the text that JSON keeps of it, and its own copy even with no `__eq__`."""
    if all(isinstance(each, str) for each in (a, b)):
        return bool(a == b)
    if type(a) is type(b) and str(a) == object.__repr__(a):  # the text is only an address
        pair = id(a), id(b)
        return pair in within or same(a.__getstate__(), b.__getstate__(), (*within, pair))
    if all(isinstance(each, set | frozenset) for each in (a, b)) and a == b:
        return True  # a copy may print in another order
    return str(a) == str(b)


def _comparable(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not is_numeric_array(value):
        return list(np.atleast_1d(value))  # as JSON gives it back
    return plain(without_private_message(value))


@cache
def _field_names(cls: type) -> tuple[str, ...]:
    """Those of one of the package's records, with the ones that its own `==` leaves out."""
    is_ours = any(base.__module__.startswith("anchors_widget.") for base in cls.__mro__)
    every = fields(cls) if is_ours and is_dataclass(cls) else ()
    return tuple(field.name for field in every if field.metadata.get("is_stored", True))
