"""Saved reports: one HTML file with the front end, its data and a static snapshot."""

import base64
import gzip
import hashlib
import html
import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Scene
from anchors_widget.view.anchor import ReplacedValues, describe, describe_threshold
from anchors_widget.view.render import Block, Element, Html, snapshot, tag, to_html
from anchors_widget.view.static import anchor_outline, subject
from anchors_widget.view.types import FindingsView, PathPart, Position, View

STATIC = Path(__file__).parent.parent / "static"
_WORTH_SHARING = 80  # characters
_START = ";globalThis.anchorsWidgetReport(document.getElementById('aw-data').textContent)"

_LONGEST_NAME = 120  # bytes

_MOST_BYTES = 290_000


class OnDisplay(NamedTuple):
    """Everything that the report of one input needs. It holds no model."""

    anchor: Anchor
    path: Sequence[Anchor]  # for the slider
    changed: ReplacedValues
    examples: bool
    findings: FindingsView | None
    position: int | None  # among several inputs

    def data(self, most_samples: int | None) -> dict[str, Any]:
        """The data that the report's script draws."""
        view = describe(self.anchor, self.changed, most_samples, for_report=True)
        describer = PathDescriber(self.changed, self.examples, most_samples, for_report=True)
        return {"view": view, "path": describer.add(self.path), "findings": self.findings}


class Report(NamedTuple):
    """A finished report, with a suggested file name."""

    name: str
    html: str


def anchor_report(shown: OnDisplay) -> Report:
    """Write the report of one explained input."""

    def write(most_samples: int | None) -> Report:
        data = shown.data(most_samples)
        view, position = data["view"], shown.position
        outline = anchor_outline(view, shown.findings, position)
        html = page(report_title(view, position), {"kind": "anchor", **data}, outline)
        return Report(anchor_file_name(view, position), html)

    return small_enough(write)


def small_enough(write: Callable[[int | None], Report]) -> Report:
    """Call `write` with fewer and fewer examples, until the page is small enough to email."""
    for most_samples in (None, 6, 3, 1):
        report = write(most_samples)
        if len(report.html.encode(errors="replace")) <= _MOST_BYTES:
            break
    return report


@dataclass
class PathDescriber:
    """Describes the anchors at the slider's positions, a few at a time as they are found.

    Neighbouring positions often share a rule, and each rule is described only once.
    js/src/state/path.ts joins the parts. The options are those of `describe`.
    """

    changed: ReplacedValues
    examples: bool
    most_samples: int | None = None
    for_report: bool = False
    thresholds: set[float] = field(default_factory=set)  # those described so far
    # The anchors of one rule share a scene, so its id is the key. Holding it keeps the id unique.
    _rules: dict[int, tuple[int, Scene]] = field(default_factory=dict)

    def add(self, anchors: Iterable[Anchor]) -> PathPart:
        part = PathPart(first=len(self._rules), rules=[], positions=[])
        for anchor in anchors:
            shown = anchor if self.examples else anchor.without_examples()
            if id(anchor.scene) not in self._rules:
                self._rules[id(anchor.scene)] = len(self._rules), anchor.scene
                view = describe(shown, self.changed, self.most_samples, self.for_report)
                part["rules"].append(view)
            number, _ = self._rules[id(anchor.scene)]
            part["positions"].append(
                Position(rule=number, **describe_threshold(shown, self.for_report))
            )
            self.thresholds.add(anchor.threshold)
        return part


# Titles and file names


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
    """Join the parts into a safe file name of letters, digits and dashes."""
    *first, last = ("-".join(re.findall(r"[^\W_]+", part)) for part in parts)
    start = "-".join(filter(None, first)).encode()[:_LONGEST_NAME].decode(errors="ignore")
    return f"{start}-{last}.html"


# The HTML page


def page(title: str, data: Any, outline: Iterable[Block]) -> str:
    """A page that shows `outline` until its script has drawn `data` in the same place."""
    content = tag("main", tag("h1", title), tag("div", snapshot(outline), id="aw-report"))
    return whole_page(title, data, [content])


def whole_page(title: str, data: Any, content: Iterable[Element], styles: str = "") -> str:
    """A page with the front end inlined. Its policy allows no other script and no network."""
    script = (STATIC / "widget.js").read_text("utf-8") + _START
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src "
        f"'sha256-{digest}'"
    )
    head = tag(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", Html(html.escape(title))),
        tag("style", Html((STATIC / "widget.css").read_text("utf-8") + styles)),
    )
    scripts = embedded(data, "aw-data"), tag("script", Html(script), type="module")
    body = tag("body", content, scripts, class_="aw-page")
    return "<!doctype html>" + to_html(tag("html", head, body, lang="en"))


def embedded(data: Any, name: str) -> Element:
    """A script element that holds data, under the id `name`."""
    return tag("script", Html(_packed(data)), type="text/plain", id=name)


def _packed(data: Any) -> str:
    """Encode data as gzipped JSON in base64, which cannot end the element that holds it.

    The views at different thresholds repeat each other, but too far apart for gzip to notice. So
    the JSON is a list in which each long value appears once, and {"$": position} refers to it. The
    last item is the whole data. `unpack` in js/src/host/files.ts reverses this.
    """
    positions: dict[str, int] = {}

    def written(value: Any) -> str:
        if isinstance(value, dict):
            text = "{" + ",".join(f"{json.dumps(k)}:{written(v)}" for k, v in value.items()) + "}"
        elif isinstance(value, list | tuple):
            text = "[" + ",".join(map(written, value)) + "]"
        else:
            text = json.dumps(value, allow_nan=False)
        if len(text) < _WORTH_SHARING:
            return text
        return f'{{"$":{positions.setdefault(text, len(positions))}}}'

    whole = written(data)
    listed = "[" + ",".join([*positions, whole]) + "]"
    return base64.b64encode(gzip.compress(listed.encode(), mtime=0)).decode()
