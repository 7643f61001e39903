"""Names for the types that the package passes around: arrays, and tasks.

A task is a generator. It yields a query, is sent the model's outputs, and returns its result, so
that one loop can answer the queries of several tasks in one call. Call a task with `yield from`.
"""

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]

Returned = TypeVar("Returned")
Task: TypeAlias = Generator[Any, Any, Returned]
