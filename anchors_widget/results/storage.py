"""Results as versioned JSON. Records become objects, and reading checks their types."""

import dataclasses
import json
import math
import types
import typing
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Literal, TypeVar

from anchors_widget.records.scene import ImageScene, TableScene, TextScene
from anchors_widget.results.json_values import decode_cell, encode_cell, unpacked_bytes
from anchors_widget.rules.part_predicates import Patch, Word
from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Predicate, Range
from anchors_widget.rules.rule import Rule

FORMAT_VERSION = 1
MOST_CHARACTERS = 50_000_000
MOST_ARRAY_BYTES = 500_000_000  # of all the images together, once unpacked
Record = TypeVar("Record")

# The records that can stand in one another's place, by the name that tells them apart in a file.
_VARIANTS: dict[str, type] = {
    "range": Range,
    "one_of": OneOf,
    "none_of": NoneOf,
    "missing": Missing,
    "word": Word,
    "patch": Patch,
    "table": TableScene,
    "text": TextScene,
    "image": ImageScene,
}
_NAMES = {variant: name for name, variant in _VARIANTS.items()}


def encode(value: Any) -> Any:
    if isinstance(value, Rule) or (isinstance(value, tuple) and value and _is_record(value[0])):
        return [encode(item) for item in value]
    if not _is_record(value):
        return encode_cell(value)
    fields = {name: encode(getattr(value, name)) for name in _field_types(value.__class__)}
    return {"type": _NAMES[type(value)], **fields} if type(value) in _NAMES else fields


def dumps(record: Any, kind: str) -> str:
    document = {
        "format": f"anchors_widget.{kind}",
        "format_version": FORMAT_VERSION,
        **encode(record),
    }
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    if len(text) > MOST_CHARACTERS or unpacked_bytes(document) > MOST_ARRAY_BYTES:
        raise ValueError(f"This {kind} is too large to be read back as JSON: try examples=False.")
    return text


def loads(text: Any, kind: str, record: type[Record], check: Callable[[Record], object]) -> Record:
    """`check` exercises what was read, so that damage shows now and not in some later display."""
    if not isinstance(text, str | bytes):
        raise TypeError(
            f"from_json takes the text that to_json returned, such as Path(...).read_text(); "
            f"got {type(text).__name__}."
        )
    if len(text) > MOST_CHARACTERS:
        raise ValueError(
            f"The JSON is too large: it may have {MOST_CHARACTERS:,} characters; got {len(text):,}."
        )
    try:
        document = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The text is damaged, or is not JSON: {error}.") from None
    if not isinstance(document, dict) or document.pop("format", None) != f"anchors_widget.{kind}":
        raise ValueError(
            f'This JSON is not a saved {kind}: it lacks "format": "anchors_widget.{kind}".'
        )
    version = document.pop("format_version", None)
    if type(version) is not int or version < 1:
        raise ValueError(f"The saved {kind} is damaged: its format_version is {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind} has format version {version}, which is newer than the {FORMAT_VERSION} "
            "that this release reads. Upgrade anchors_widget."
        )
    try:
        if unpacked_bytes(document) > MOST_ARRAY_BYTES:
            raise ValueError(f"its arrays are too large, at over {MOST_ARRAY_BYTES:,} bytes")
        result: Record = _decode(record, document, kind)
        check(result)
    except Exception as error:
        raise ValueError(f"The saved {kind} is damaged: {error!s:.300}.") from error
    return result


def _decode(expected: Any, data: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(expected) or expected, typing.get_args(expected)
    if origin in (typing.Union, types.UnionType):
        if data is None and type(None) in arguments:
            return None
        return _decode(_variant(arguments, data, where), data, where)
    if origin is Literal:
        _require(data in arguments, where, f"one of {arguments}")
        return data
    if origin is Rule:
        return Rule(_decode(tuple[Predicate, ...], data, where))
    if origin is tuple:
        _require(isinstance(data, list), where, "a list")
        each = arguments[:1] * len(data) if arguments[-1] is ... else arguments
        return tuple(_decode(item, part, where) for item, part in zip(each, data, strict=True))
    if origin in (bool, int, float, str):
        data = decode_cell(data)
        _require(
            type(data) is origin or (origin, type(data)) == (float, int),
            where,
            f"of type {origin.__name__}",
        )
        return data
    if not dataclasses.is_dataclass(origin):
        return decode_cell(data)
    _require(isinstance(data, dict), where, "an object")
    record = _variant([origin], data, where)
    fields = _field_types(record)
    for name in fields:
        _require(name in data, f"{where}.{name}", "present")
    return record(
        **{name: _decode(kind, data[name], f"{where}.{name}") for name, kind in fields.items()}
    )


def _variant(options: Iterable[Any], data: Any, where: str) -> Any:
    first = next(iter(options))
    if not (first is Predicate or first in _NAMES):
        return first
    variant = _VARIANTS.get(data.get("type", "")) if isinstance(data, dict) else None
    _require(
        variant is not None and issubclass(variant, tuple(options)), f"{where}.type", "a known type"
    )
    return variant


@cache
def _field_types(record: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(record)
    return {field.name: hints[field.name] for field in dataclasses.fields(record) if field.init}


def _is_record(value: Any) -> bool:
    return type(value).__module__.startswith("anchors_widget.") and dataclasses.is_dataclass(value)


def _require(holds: bool, where: str, what: str) -> None:
    if not holds:
        raise ValueError(f"{where} must be {what}")


def _finite(text: str) -> float:
    _require(math.isfinite(number := float(text)), text, "a finite number")
    return number
