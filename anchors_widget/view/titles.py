"""What a result is about, in the words of a heading and of a file's name."""

import re
import zlib

from anchors_widget.view.description import View
from anchors_widget.view.features import shorten

_LONGEST_NAME = 120  # bytes


def subject(view: View, position: int | None = None) -> str:
    """Such as "row 17". `position` is among several inputs. Empty if nothing tells it apart."""
    noun, label, instance = view["noun"], view["label"], view["instance"]
    if label:
        return f"{noun} {label}"
    if instance["kind"] == "text":
        opening = shorten(" ".join("".join(piece["text"] for piece in instance["pieces"]).split()))
        return f"the text “{opening}”" if position is None else f"text {position}, “{opening}”"
    if position is None:
        return ""
    return (
        f"{noun} {position}" if instance["kind"] == "image" else f"the row at position {position}"
    )


def report_title(view: View, position: int | None = None) -> str:
    about = subject(view, position) or f"this {view['noun']}"
    if view["what_if"]:
        about = about.removeprefix("the ").removeprefix("this ")
        return f"Why the model would say “{view['outcome']}” for an altered {about}"
    return f"Why the model says “{view['outcome']}” for {about}"


def anchor_file_name(view: View, position: int | None = None) -> str:
    checksum = zlib.crc32(ascii(view["instance"]).encode())  # for an input that has no name
    return file_name(
        "anchor",
        subject(view, position) or f"{view['noun']} {checksum:08x}",
        "altered" * bool(view["what_if"]),
        view["outcome"][:20],
        "edited" if view["status"] == "evaluated" else view["threshold_text"],
    )


def file_name(*parts: str) -> str:
    """Of letters, digits and dashes, whatever the parts hold."""
    *first, last = ("-".join(re.findall(r"[^\W_]+", part)) for part in parts)
    start = "-".join(filter(None, first)).encode()[:_LONGEST_NAME].decode(errors="ignore")
    return f"{start}-{last}.html"
