"""A small review of synthetic loans, with text in it that must stay text."""

import numpy as np
import pandas as pd

import anchors_widget as aw

HOSTILE = "</noscript></script><img src=x onerror=alert(1)>"
NAMES = {"debt": "Monthly debt", "emp_unk": "not stated"}


def applicants():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "debt": rng.integers(1000, size=2000),
            "employed": rng.choice(["emp_unk", "emp_long", "=1+1"], 2000),
            "secret": rng.integers(7_000_000, 7_100_000, size=2000),
        }
    )
    labels = [HOSTILE, "=cmd()", "007", *(f"id-{n}" for n in range(3, len(frame)))]
    return frame.set_axis(pd.Index(labels, name="applicant"))


def risk(rows):
    if (rows["debt"] < 0).any():
        raise ValueError(f"negative debt beside {rows['secret'].iloc[-1]}")
    return (rows["debt"] + 400 * (rows["employed"] == "emp_unk")) / 1500


def explainer(**options):
    return aw.TabularExplainer(
        risk,
        applicants(),
        class_names=["approved", "declined"],
        names=NAMES,
        units={"debt": "${}"},
        **options,
    )


def rows():
    """Six, of which the last fails."""
    some = applicants().head(6).copy()
    some["debt"] = [900, 120, 700, 10, 990, -1]
    some["employed"] = ["emp_long", "=1+1", "emp_unk", "emp_long", "=1+1", "emp_long"]
    return some


TRUTH = ["declined", "approved", "approved", "approved", "declined", None]
