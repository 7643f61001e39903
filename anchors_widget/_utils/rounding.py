"""Round numbers, so that a cut point reads well and the printed one is the real one."""

import math
from decimal import ROUND_CEILING, Decimal
from functools import cache


def roundest(low: float, high: float) -> tuple[float, float]:
    """The roundest number from `low` to `high`, and the step of which it is a multiple."""
    if low <= 0 <= high:
        return 0.0, math.inf
    if high < 0:
        mirrored, size = roundest(-high, -low)
        return -mirrored, size
    start, end = Decimal(repr(low)), Decimal(repr(high))
    # No step larger than ten times the gap can have two multiples in it, so start there.
    exponent = (end - start).adjusted() + 1 if end > start else end.adjusted()
    if (multiple := _first_multiple(start, exponent, 1)) <= end:
        return type(low)(multiple), step_of(multiple)
    while True:
        exponent -= 1
        for digit in (5, 1):
            if (multiple := _first_multiple(start, exponent, digit)) <= end:
                return type(low)(multiple), digit * 10.0**exponent


def _first_multiple(start: Decimal, exponent: int, digit: int) -> Decimal:
    step = _step(digit, exponent)
    return (start / step).to_integral_value(ROUND_CEILING) * step


@cache
def _step(digit: int, exponent: int) -> Decimal:
    return Decimal(digit).scaleb(exponent)


def step_of(number: Decimal) -> float:
    """The largest of 1, 5, 10, 50 and their kin that divides a number."""
    _, digits, exponent = number.normalize().as_tuple()
    return (5.0 if digits[-1] == 5 else 1.0) * 10.0 ** int(exponent)
