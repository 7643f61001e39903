"""Write the front end's types from those of the description."""

import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from anchors_widget.view import types
from anchors_widget.view.markup import Element

TARGET = Path(__file__).parents[1] / "js/src/description.ts"
HEADER = '// Generated from anchors_widget/view/types.py by "make bundle". Do not edit.\n'
TREE = "export type Tree = [string, Record<string, unknown>, (Tree | string)[]];\n"
SCALARS = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    Element: "Tree",
}


def typescript(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return " | ".join(json.dumps(value, ensure_ascii=False) for value in arguments)
    if origin in (Union, UnionType):
        return " | ".join(map(typescript, arguments))
    if origin is tuple:
        return f"[{', '.join(map(typescript, arguments))}]"
    if origin is list:
        item = typescript(arguments[0])
        is_union = get_origin(arguments[0]) in (Union, UnionType, Literal) and " | " in item
        return f"({item})[]" if is_union else f"{item}[]"
    if is_typeddict(hint):
        return str(hint.__name__)
    if hint not in SCALARS:
        raise TypeError(
            f"{hint!r} has no TypeScript form. Use a TypedDict, a list, a tuple of fixed length, "
            "a union, a Literal or a JSON scalar."
        )
    return SCALARS[hint]


def interface(kind: Any) -> str:
    fields = (
        f"  {name}{'?' * (name in kind.__optional_keys__)}: {typescript(hint)};\n"
        for name, hint in get_type_hints(kind).items()
    )
    return f"export interface {kind.__name__} {{\n{''.join(fields)}}}\n"


def source() -> str:
    kinds = filter(is_typeddict, vars(types).values())
    return "\n".join([HEADER, TREE, *map(interface, kinds)])


if __name__ == "__main__":
    TARGET.write_text(source(), "utf-8", newline="\n")
