import numpy as np
import pandas as pd
import pytest

from tests.tabular.columns import CONTAINERS


@pytest.fixture(params=CONTAINERS)
def contain(request):
    """Turns a plain pandas frame into each kind of frame in turn."""
    return CONTAINERS[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """A clean synthetic table with unrelated columns. Its first row is (0.8, 60, red)."""
    size = 1000
    frame = pd.DataFrame(
        {
            "x": rng.random(size),
            "age": rng.integers(18, 80, size),
            "colour": rng.choice(["red", "green", "blue"], size),
        }
    )
    frame.loc[0] = [0.8, 60, "red"]
    return frame
