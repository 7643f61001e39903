"""Validation of arguments. Each error names the argument, what is allowed and what was given."""

import reprlib
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

Choice = TypeVar("Choice", bound=str)

LOWEST_THRESHOLD, HIGHEST_THRESHOLD = 0.5, 0.999


def brief(value: Any) -> str:
    """Return a short representation of any value, for use in an error message."""
    if (shape := getattr(value, "shape", ())) and isinstance(shape, tuple):
        kind = "an array" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
        return f"{kind} of shape {shape}"
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 60
    shortener.maxlist = shortener.maxtuple = 8
    return shortener.repr(value)


def check_number(name: str, value: Any, low: float, high: float) -> float:
    allowed = f"{name} must be a number from {low:g} to {high:g}; got {brief(value)}."
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(allowed)
    if not low <= float(value) <= high:
        if low <= float(value) / 100 <= high <= 1:
            allowed += f" Did you mean {float(value) / 100:g}?"
        raise ValueError(allowed)
    return float(value)


def check_threshold(value: Any) -> float:
    # Round, so that a slider's 0.9500000000000001 gives the same result as 0.95.
    near = round(float(value), 6) if isinstance(value, float | np.floating) else value
    return check_number("threshold", near, LOWEST_THRESHOLD, HIGHEST_THRESHOLD)


def check_integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    allowed = f"{name} must be a whole number {span}; got {brief(value)}."
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(allowed)
    if int(value) < low or (high is not None and int(value) > high):
        raise ValueError(allowed)
    return int(value)


def check_choice(name: str, value: Any, choices: Sequence[Choice]) -> Choice:
    for choice in choices:
        if isinstance(value, str) and value == choice:
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {brief(value)}.")


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {brief(value)}.")
    return bool(value)


def check_list(name: str, value: Any, of: str) -> list[Any]:
    if isinstance(value, str | bytes | dict) or not isinstance(value, Iterable):
        raise TypeError(f"{name} must be a list of {of}; got {brief(value)}.")
    return list(value)


def check_callable(name: str, value: Any, does: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be a function that {does}; got {brief(value)}.")
