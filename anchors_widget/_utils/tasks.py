"""Work that pauses whenever it needs the model.

A task is a generator. It yields a query, is sent the model's outputs, and returns its result, so
that one loop can answer the queries of several tasks in one call. Call a task with `yield from`.
"""

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

Returned = TypeVar("Returned")
Task: TypeAlias = Generator[Any, Any, Returned]
