"""Results as strict, versioned JSON text."""

import json
import math
from collections.abc import Callable
from typing import Any, TypeVar

from anchors_widget.results import migrations
from anchors_widget.results.codecs import Record, require
from anchors_widget.results.json_values import unpacked_bytes

MOST_CHARACTERS = 50_000_000
MOST_ARRAY_BYTES = 500_000_000  # of all the images together, once unpacked
MOST_LEVELS = 100  # of lists and objects within one another
Result = TypeVar("Result")


def header(kind: str) -> dict[str, Any]:
    return {"format": f"anchors_widget.{kind}", "format_version": migrations.FORMAT_VERSION}


def dumps(result: Any, kind: str, record: Record) -> str:
    document = header(kind) | record.write(result, as_json=True)
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    if len(text) > MOST_CHARACTERS or unpacked_bytes(document) > MOST_ARRAY_BYTES:
        raise ValueError(f"This {kind} is too large to be read back as JSON: try examples=False.")
    return text


def read(
    document: Any, kind: str, record: Record, check: Callable[[Result], object] | None = None
) -> Result:
    """`check` exercises what was read, so that damage shows now and not in some later display."""
    if not isinstance(document, dict) or document.pop("format", None) != f"anchors_widget.{kind}":
        raise ValueError(
            f'This JSON is not a saved {kind}: it lacks "format": "anchors_widget.{kind}".'
        )
    version = document.pop("format_version", None)
    migrations.check_version(kind, version)
    try:
        migrations.migrate(kind, version, document)
        if unpacked_bytes(document) > MOST_ARRAY_BYTES:
            raise ValueError(f"its arrays are too large, at over {MOST_ARRAY_BYTES:,} bytes")
        result: Result = record.read(document, True, kind)
        if check:
            check(result)
    except Exception as error:
        raise ValueError(f"The saved {kind} is damaged: {error!s:.300}.") from error
    return result


def parse(text: Any) -> Any:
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
    require(math.isfinite(number := float(text)), text, "a finite number")
    return number
