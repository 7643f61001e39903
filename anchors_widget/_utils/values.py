"""A user's values, such as cells, labels and predictions, as plain Python values."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

_ORDINARY = frozenset({bool, int, float, str, type(None)})


def is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or value is pd.NA or value is pd.NaT


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def as_decimal(value: Any) -> Any:
    """A float as the decimal that it prints: 1.2, and not the binary fraction just under it."""
    return Decimal(repr(value)) if isinstance(value, float) else value


def plain(value: Any) -> Any:
    """Replace a numpy scalar by the Python or pandas value that means the same."""
    if type(value) in _ORDINARY:
        return value
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    if isinstance(value, np.float32 | np.float16 | np.longdouble):
        return float(str(value))  # 0.6, where .item() gives 0.6000000238418579
    return value.item() if isinstance(value, np.generic) else value
