"""Types that the whole package shares: arrays, tasks and a small cache.

A task is a generator that needs the model. It yields a batch of inputs, is sent the model's
outputs, and finally returns its result. This lets one loop combine the batches of several tasks
into one call to the model. Call a task with `yield from`.
"""

from collections.abc import Generator
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Series: TypeAlias = "pd.Series[Any]"

# Marks a dataclass field whose key is left out of a stored file while the field is at its default.
# Older files then get that default, so it must never change. See `results.serialize`.
OPTIONAL_KEY = "optional key"
_Field = TypeVar("_Field")
OptionalKey: TypeAlias = Annotated[_Field, OPTIONAL_KEY]

Returned = TypeVar("Returned")
Task: TypeAlias = Generator[Any, Any, Returned]

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(dict[Key, Value]):
    """A dict that keeps only the `size` entries that were most recently stored with `keep`.

    It needs no lock, because it only uses dict operations that are atomic.
    """

    def __init__(self, size: int) -> None:
        self._size = size

    def keep(self, key: Key, value: Value) -> Value:
        self.pop(key, None)
        self[key] = value
        for old in list(self)[: -self._size]:
            self.pop(old, None)
        return value
