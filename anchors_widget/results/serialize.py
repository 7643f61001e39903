"""The stored format, which follows from the annotations of the results' dataclasses.

A result is stored as a *document*, made of dicts, lists and values:

====================================  =========================================================
Annotation                            Stored as
====================================  =========================================================
A dataclass                           A dict with one key for each field, in the fields' order
`Predicate`, `Scene`                  The same, after a key "type" that names the class
`tuple[...]`, `Sequence`, `Rule`      A list
`X | None`                            None, or whatever `X` is stored as
`bool`, `int`, `float`, `str`         The value, whose type is checked when it is read from JSON
`Literal[...]`                        The value, which must be one of the choices
Anything else                         The value, unchecked
====================================  =========================================================

Every key is required, unless its field is annotated `OptionalKey[...]`. A field's metadata may
give it another "key" than its name, or set "is_stored" to False.

JSON and pickles hold the same document. In JSON each value is encoded by `json_values`, and in a
pickle it stays the object that it is. docs/json-format.md says how to change the format.
"""

import dataclasses
import json
import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.types import OPTIONAL_KEY
from anchors_widget.results.display_data import ImageScene, Scene, TableScene, TextScene
from anchors_widget.results.json_values import decode_value, encode_value, same, unpacked_bytes
from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Patch, Predicate, Range, Word
from anchors_widget.rules.rule import Rule

FORMAT_VERSION = 1

MOST_CHARACTERS = 50_000_000
MOST_ARRAY_BYTES = 500_000_000  # for all the images together, after decompression
MOST_LEVELS = 100  # of nested lists and objects

# The annotations that stand for several classes, and the "type" that is stored for each class.
VARIANTS: dict[Any, dict[type, str]] = {
    Predicate: {
        Range: "range",
        OneOf: "one_of",
        NoneOf: "none_of",
        Missing: "missing",
        Word: "word",
        Patch: "patch",
    },
    Scene: {TableScene: "table", TextScene: "text", ImageScene: "image"},
}
_ACCEPTED_TYPES: dict[Any, Any] = {bool: [bool], int: [int], float: [float, int], str: [str]}

Stored = TypeVar("Stored")


class Key(NamedTuple):
    """How one field of a dataclass is stored."""

    name: str
    field: str
    annotation: Any
    is_optional: bool


@cache
def stored_keys(cls: type) -> list[Key]:
    """List the keys of a dataclass's document, in the order in which they are written."""
    hints, keys = get_type_hints(cls, include_extras=True), []
    for field in dataclasses.fields(cls):
        if field.init and field.metadata.get("is_stored", True):
            hint = hints[field.name]
            is_optional = OPTIONAL_KEY in getattr(hint, "__metadata__", ())
            annotation = get_args(hint)[0] if is_optional else hint
            name = field.metadata.get("key", field.name)
            keys.append(Key(name, field.name, annotation, is_optional))
    return keys


def defaults(cls: type) -> dict[str, Any]:
    """Return the default of each field of a dataclass that has one."""
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(cls)
        if field.default is not dataclasses.MISSING or callable(field.default_factory)
    }


@cache
def stored_form(annotation: Any) -> tuple[str, Any]:
    """Say which form an annotation is stored in, and what that form needs to know about it."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation in VARIANTS:
        return "variant", VARIANTS[annotation]
    if NoneType in arguments:
        return "nullable", reduce(operator.or_, set(arguments) - {NoneType})
    if dataclasses.is_dataclass(origin):
        return "object", origin
    if origin is Rule:
        return "list", Predicate
    if origin is Sequence or (origin is tuple and arguments[-1] is ...):
        return "list", arguments[0]
    if origin is tuple:
        return "fixed-length list", arguments
    if origin is Literal:
        return "choice", arguments
    return "value", _ACCEPTED_TYPES.get(annotation)


def _holds_plain_values(form: str, detail: Any) -> bool:
    """Whether a form is a list with no dataclass in it, which a pickle can copy in one go."""
    return form == "fixed-length list" or (form == "list" and stored_form(detail)[0] == "value")


def to_document(value: Any, annotation: Any, as_json: bool) -> Any:
    """Turn a value into its document, for JSON if `as_json` is set, and otherwise for a pickle."""
    form, detail = stored_form(annotation)
    if form == "nullable":
        return None if value is None else to_document(value, detail, as_json)
    if form == "variant" and type(value) in detail:  # a user's own subclass is stored as a value
        return {"type": detail[type(value)], **to_document(value, type(value), as_json)}
    if form == "object":
        document = {}
        for key in stored_keys(detail):
            item = getattr(value, key.field)
            if not (key.is_optional and same(item, defaults(detail)[key.field])):
                document[key.name] = to_document(item, key.annotation, as_json)
        return document
    if _holds_plain_values(form, detail):
        return list(map(encode_value, value) if as_json else value)
    if form == "list":
        return [to_document(item, detail, as_json) for item in value]
    value = without_private_message(value)  # a model's error message may quote other rows
    return encode_value(value) if as_json else value


def from_document(data: Any, annotation: Any, as_json: bool, where: str) -> Any:
    """Rebuild a value from its document.

    `where` is the path to `data`, such as "anchor.evidence", which an error message names.
    """
    form, detail = stored_form(annotation)
    if form == "nullable":
        return None if data is None else from_document(data, detail, as_json, where)
    if form in ("variant", "object") and not as_json and not isinstance(data, dict):
        return data  # this part was pickled as an object of its own
    if form == "variant":
        classes = {name: cls for cls, name in detail.items()}
        is_known = isinstance(data, dict) and data.get("type") in classes
        _require(is_known, f"{where}.type", "a known type")
        return _read_object(data, classes[data["type"]], as_json, where)
    if form == "object":
        return _read_object(data, detail, as_json, where)
    if not as_json and _holds_plain_values(form, detail):
        return tuple(data)
    if form in ("list", "fixed-length list"):
        _require(isinstance(data, list), where, "a list")
        annotations = [detail] * len(data) if form == "list" else detail
        _require(len(data) == len(annotations), where, f"of length {len(annotations)}")
        pairs = zip(data, annotations, strict=True)
        items = tuple(from_document(item, each, as_json, where) for item, each in pairs)
        return Rule(items) if annotation is Rule else items
    if not as_json:
        return data
    value = decode_value(data)
    if form == "choice":
        _require(value in detail, where, f"one of {detail}")
    elif detail:
        _require(type(value) in detail, where, f"of type {annotation.__name__}")
    return value


def _read_object(data: Any, cls: type, as_json: bool, where: str) -> Any:
    _require(isinstance(data, dict), where, "an object")
    arguments = {}
    for key in stored_keys(cls):
        path = f"{where}.{key.name}"
        _require(key.name in data or key.is_optional, path, "present")
        if key.name in data:
            arguments[key.field] = from_document(data[key.name], key.annotation, as_json, path)
    return cls(**arguments)


def _require(holds: bool, where: str, what: str) -> None:
    if not holds:
        raise ValueError(f"{where} must be {what}")


def header(kind: str) -> dict[str, Any]:
    """Return the two keys with which every JSON document starts."""
    return {"format": f"anchors_widget.{kind}", "format_version": FORMAT_VERSION}


def check_version(kind: str, version: Any) -> None:
    """Raise unless this release can read a document of this version."""
    if type(version) is not int or version < 1:
        raise ValueError(f"The saved {kind} is damaged: its format_version is {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind} has format version {version}, which is newer than the {FORMAT_VERSION} "
            "that this release reads. Upgrade anchors_widget."
        )


def write_json(result: Any, kind: str) -> str:
    """Write a result as JSON text. Text that would be too large to read back is refused."""
    document = header(kind) | to_document(result, type(result), as_json=True)
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    if len(text) > MOST_CHARACTERS or unpacked_bytes(document) > MOST_ARRAY_BYTES:
        raise ValueError(f"This {kind} is too large to be read back as JSON: try examples=False.")
    return text


def read_json(
    document: Any, kind: str, cls: type[Stored], validate: Callable[[Stored], None] | None = None
) -> Stored:
    """Build an instance of `cls` from what `parse_json` returned.

    `validate` is called on the instance, so that damage is reported now and not in a later display.
    """
    expected = header(kind)["format"]
    if not isinstance(document, dict) or document.get("format") != expected:
        raise ValueError(f'This JSON is not a saved {kind}: it lacks "format": "{expected}".')
    check_version(kind, document.get("format_version"))
    try:
        if unpacked_bytes(document) > MOST_ARRAY_BYTES:
            raise ValueError(f"its arrays are too large, at over {MOST_ARRAY_BYTES:,} bytes")
        result: Stored = from_document(document, cls, as_json=True, where=kind)
        if validate:
            validate(result)
    except Exception as error:
        raise ValueError(f"The saved {kind} is damaged: {error!s:.300}.") from error
    return result


def parse_json(text: Any) -> Any:
    """Parse strict JSON, within the limits on its size and depth."""
    if not isinstance(text, str | bytes):
        raise TypeError(
            f"from_json takes the text that to_json returned, such as Path(...).read_text(); "
            f"got {type(text).__name__}."
        )
    if len(text) > MOST_CHARACTERS:
        raise ValueError(
            f"The JSON is too large: it may have {MOST_CHARACTERS:,} characters; got {len(text):,}."
        )
    too_deep = f"it is nested more than {MOST_LEVELS} levels deep"
    text = text.removeprefix("\ufeff") if isinstance(text, str) else text
    try:
        document = json.loads(text, parse_constant=_finite, parse_float=_finite)
        if _is_too_deep(document):
            raise ValueError(too_deep)
    except (ValueError, RecursionError) as error:
        cause = too_deep if isinstance(error, RecursionError) else error
        raise ValueError(f"The text is damaged, or is not JSON: {cause}.") from None
    return document


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MOST_LEVELS):
        parents = (each for each in level if isinstance(each, dict | list))
        level = [x for each in parents for x in (each.values() if isinstance(each, dict) else each)]
    return any(isinstance(each, dict | list) for each in level)


def _finite(text: str) -> float:
    number = float(text)
    _require(math.isfinite(number), text, "a finite number")
    return number
