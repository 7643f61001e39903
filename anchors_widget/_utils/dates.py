"""Reading dates, including the far ones that databases use for "never", such as 9999-12-31."""

import datetime as dt
from typing import Any

import pandas as pd


def as_datetimes(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Date objects or ISO text as datetimes. Other cells, or another zone's, become missing."""
    cells = cells.astype(object)
    moments = pd.to_datetime(cells, errors="coerce", format="ISO8601")
    unread = cells[moments.isna() & cells.notna()]
    # pandas 2 parses to nanoseconds, which span only the years 1677 to 2262.
    far = {cell: moment for cell in unread.unique() if (moment := _from_iso(cell))}
    if not far:
        return moments
    zone = (moments.dropna().iloc[0] if moments.notna().any() else next(iter(far.values()))).tzinfo
    far = {cell: moment for cell, moment in far.items() if moment.tzinfo == zone}
    merged = [far.get(cell, moment) for cell, moment in zip(cells, moments, strict=True)]
    return pd.Series(merged, cells.index, pd.DatetimeTZDtype("us", zone) if zone else "M8[us]")


def _from_iso(cell: Any) -> dt.datetime | None:
    try:
        return dt.datetime.fromisoformat(str(cell).replace("/", "-"))
    except ValueError:
        return None
