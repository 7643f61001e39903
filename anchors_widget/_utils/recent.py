"""A cache that keeps the latest few entries."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(dict[Key, Value]):
    """Safe across threads as a dict is, since it only pops and assigns."""

    def __init__(self, size: int) -> None:
        self._size = size

    def keep(self, key: Key, value: Value) -> Value:
        self.pop(key, None)
        self[key] = value
        for old in list(self)[: -self._size]:
            self.pop(old, None)
        return value
