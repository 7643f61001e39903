"""A small synthetic table, and a model that rejects NaN and can be made to wait or to fail."""

import threading

import numpy as np
import pandas as pd

from tests.support.models import Spy

TABLE = pd.DataFrame(np.random.default_rng(0).integers(100, size=(400, 3)), columns=list("xyz"))
TABLE = TABLE.astype(float)
ROWS = pd.DataFrame(
    [[70, 80, 5], [np.nan, 80, 5], [20, 90, 50], [90, 10, 60]], list("abcd"), TABLE.columns, float
)
BAD_ROW = 1


def sound_model(rows):
    if rows.isna().any(axis=None):
        raise ValueError("Input contains NaN")
    return np.where((rows["x"] > 50) & (rows["y"] > 40), "high", "low")


def refitted_model(rows):
    sound_model(rows)
    return np.where(rows["z"] < 50, "near", "far")


def fickle_model():
    return Spy(sound_model)


def is_idle():
    return not any(thread.name == "anchors_widget" for thread in threading.enumerate())
