"""The steps that bring a stored document up to the present version of the format."""

from collections.abc import Callable
from typing import Any

# The nth step changes a document of version n, in place, into one of version n + 1. It is given the
# kind, such as "anchor", and the document. Steps are only ever appended.
MIGRATIONS: list[Callable[[str, Any], None]] = []
FORMAT_VERSION = len(MIGRATIONS) + 1


def check_version(kind: str, version: Any) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"The saved {kind} is damaged: its format_version is {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind} has format version {version}, which is newer than the {FORMAT_VERSION} "
            "that this release reads. Upgrade anchors_widget."
        )


def migrate(kind: str, version: int, document: Any) -> None:
    for step in MIGRATIONS[version - 1 :]:
        if kind == "summary":
            for anchor in document["anchors"]:
                step("anchor", anchor)
        step(kind, document)
