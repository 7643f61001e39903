"""The kinds of thing that a stored document holds, and how each is written and read.

A document has one shape in JSON and in a pickle. With `as_json` its values are encoded, and checked
when they are read. Without, they stay the objects that they are.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from anchors_widget._utils.privacy import without_private_message
from anchors_widget.results.equality import same
from anchors_widget.results.json_values import decode_value, encode_value


class Codec(ABC):
    @abstractmethod
    def write(self, value: Any, as_json: bool) -> Any: ...

    @abstractmethod
    def read(self, data: Any, as_json: bool, where: str) -> Any:
        """`where` is the path to `data`, for an error to name."""

    def records(self) -> Iterator["Record"]:
        """Every record that it can hold, at any depth."""
        return iter(())


class Value(Codec):
    """A value of one of `types`, or any value at all if none is given."""

    def __init__(self, *types: type) -> None:
        self._types = types

    def write(self, value: Any, as_json: bool) -> Any:
        return encode_value(value) if as_json else value

    def read(self, data: Any, as_json: bool, where: str) -> Any:
        return self._check(decode_value(data), where) if as_json else data

    def _check(self, value: Any, where: str) -> Any:
        if self._types:
            require(type(value) in self._types, where, f"of type {self._types[0].__name__}")
        return value


class ErrorMessage(Value):
    """A value that may be the message of a model's error, which is never stored."""

    def write(self, value: Any, as_json: bool) -> Any:
        return super().write(without_private_message(value), as_json)


class Choice(Value):
    def __init__(self, *choices: str) -> None:
        self._choices = choices

    def _check(self, value: Any, where: str) -> Any:
        require(value in self._choices, where, f"one of {self._choices}")
        return value


class Nullable(Codec):
    def __init__(self, codec: Codec) -> None:
        self._codec = codec

    def write(self, value: Any, as_json: bool) -> Any:
        return None if value is None else self._codec.write(value, as_json)

    def read(self, data: Any, as_json: bool, where: str) -> Any:
        return None if data is None else self._codec.read(data, as_json, where)

    def records(self) -> Iterator["Record"]:
        return self._codec.records()


class ListOf(Codec):
    def __init__(
        self, item: Codec, build: Callable[[Iterable[Any]], Any] = tuple, length: int | None = None
    ) -> None:
        self._item, self._build, self._length = item, build, length
        self._is_flat = type(item) is Value  # a pickle then takes the items in one go

    def write(self, value: Any, as_json: bool) -> Any:
        if self._is_flat and not as_json:
            return list(value)
        return [self._item.write(item, as_json) for item in value]

    def read(self, data: Any, as_json: bool, where: str) -> Any:
        if self._is_flat and not as_json:
            return self._build(data)
        require(isinstance(data, list), where, "a list")
        require(self._length in (None, len(data)), where, f"of length {self._length}")
        return self._build([self._item.read(item, as_json, where) for item in data])

    def records(self) -> Iterator["Record"]:
        return self._item.records()


@dataclasses.dataclass(frozen=True)
class Key:
    """A key of a record that needs more said of it than its codec."""

    codec: Codec
    field: str = ""  # the attribute, if it is named otherwise
    optional: bool = False  # left out when at the field's default, which older files thus get


class Record(Codec):
    """An object with these keys, in this order."""

    def __init__(self, cls: type, /, **keys: Codec | Key) -> None:
        self.cls = cls
        self.keys: dict[str, Key] = {}
        for name, given in keys.items():
            key = given if isinstance(given, Key) else Key(given)
            self.keys[name] = dataclasses.replace(key, field=key.field or name)

    def write(self, value: Any, as_json: bool) -> Any:
        return {
            name: key.codec.write(getattr(value, key.field), as_json)
            for name, key in self.keys.items()
            if not (key.optional and same(getattr(value, key.field), defaults(self.cls)[key.field]))
        }

    def read(self, data: Any, as_json: bool, where: str) -> Any:
        require(isinstance(data, dict), where, "an object")
        arguments = {}
        for name, key in self.keys.items():
            if name in data:
                argument = key.field.lstrip("_")  # a private attribute has a public parameter
                arguments[argument] = key.codec.read(data[name], as_json, f"{where}.{name}")
            else:
                require(key.optional, f"{where}.{name}", "present")
        return self.cls(**arguments)

    def records(self) -> Iterator["Record"]:
        yield self
        for key in self.keys.values():
            yield from key.codec.records()


class Variants(Codec):
    """Records that can stand in one another's place, told apart by the key "type"."""

    def __init__(self, **variants: Record) -> None:
        self._variants = variants
        self.names = {record.cls: name for name, record in variants.items()}

    def write(self, value: Any, as_json: bool) -> Any:
        if (name := self.names.get(type(value))) is None:
            return Value().write(value, as_json)  # of a subclass of the user's own
        return {"type": name, **self._variants[name].write(value, as_json)}

    def read(self, data: Any, as_json: bool, where: str) -> Any:
        if not as_json and not isinstance(data, dict):
            return data
        is_known = isinstance(data, dict) and data.get("type") in self._variants
        require(is_known, f"{where}.type", "a known type")
        return self._variants[data["type"]].read(data, as_json, where)

    def records(self) -> Iterator[Record]:
        for record in self._variants.values():
            yield from record.records()


def defaults(cls: type) -> dict[str, Any]:
    """The default of each field of a dataclass that has one, or any other class's attributes."""
    if not dataclasses.is_dataclass(cls):
        return dict(vars(cls))
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(cls)
        if field.default is not dataclasses.MISSING or callable(field.default_factory)
    }


def require(holds: bool, where: str, what: str) -> None:
    if not holds:
        raise ValueError(f"{where} must be {what}")
