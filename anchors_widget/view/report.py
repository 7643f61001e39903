"""Saved reports: one HTML file with the front end, its data and a static snapshot."""

import base64
import gzip
import hashlib
import html
import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from anchors_widget._utils.formatting import exact_percent
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Scene, TextScene
from anchors_widget.view.anchor import Tabs, describe, describe_threshold, screen
from anchors_widget.view.markup import (
    STATIC,
    Content,
    Element,
    Html,
    shorten,
    snapshot,
    style_sheet,
    tag,
    to_html,
)
from anchors_widget.view.types import Display, PathPart, Position, View

_WORTH_SHARING = 80  # characters
_START = ";globalThis.anchorsWidgetReport(document.getElementById('aw-data').textContent)"

_LONGEST_NAME = 120  # bytes

_MOST_BYTES = 290_000


class OnDisplay(NamedTuple):
    """Everything that the report of one input needs. It holds no model."""

    anchor: Anchor
    path: Sequence[Anchor]  # for the slider
    display: Display
    tabs: Tabs

    def data(self, most_examples: int | None) -> dict[str, Any]:
        """The data that the report's script draws."""
        display = replace(self.display, most_examples=most_examples, for_report=True)
        path = PathDescriber(display, not self.anchor.scene.withheld).add(self.path)
        return {"view": describe(self.anchor, display), "path": path, "tabs": self.tabs}


class Report(NamedTuple):
    """A finished report, with a suggested file name."""

    name: str
    html: str


def anchor_report(shown: OnDisplay) -> Report:
    """Write the report of one explained input."""

    def write(most_examples: int | None) -> Report:
        data = shown.data(most_examples)
        title, name = _title_and_file_name(shown.anchor, data["view"])
        static = screen(data["view"], shown.tabs)
        return Report(name, page(title, {"kind": "anchor", **data}, static))

    return small_enough(write)


def small_enough(write: Callable[[int | None], Report]) -> Report:
    """Call `write` with fewer and fewer examples, until the page is small enough to email."""
    for most_examples in (None, 6, 3, 1):
        report = write(most_examples)
        if len(report.html.encode(errors="replace")) <= _MOST_BYTES:
            break
    return report


@dataclass
class PathDescriber:
    """Describes the anchors at the slider's positions, a few at a time as they are found.

    Neighbouring positions often share a rule, and each rule is described only once.
    js/src/state/path.ts joins the parts.
    """

    display: Display
    examples: bool
    thresholds: set[float] = field(default_factory=set)  # those described so far
    # The anchors of one rule share a scene, so its id is the key. Holding it keeps the id unique.
    _rules: dict[int, tuple[int, Scene]] = field(default_factory=dict)

    def add(self, anchors: Iterable[Anchor]) -> PathPart:
        part = PathPart(first=len(self._rules), rules=[], positions=[])
        for anchor in anchors:
            shown = anchor if self.examples else anchor.without_examples()
            if id(anchor.scene) not in self._rules:
                self._rules[id(anchor.scene)] = len(self._rules), anchor.scene
                part["rules"].append(describe(shown, self.display))
            number, _ = self._rules[id(anchor.scene)]
            position = Position(rule=number, **describe_threshold(shown, self.display))
            part["positions"].append(position)
            self.thresholds.add(anchor.threshold)
        return part


# Titles and file names


def _title_and_file_name(anchor: Anchor, view: View) -> tuple[str, str]:
    noun, outcome, is_changed = view["noun"], anchor.outcome, bool(view["what_if"])
    about = name = view["subject"][0].lower() + view["subject"][1:]
    if about == f"this {noun}":  # tell the files of unnamed inputs apart
        name = f"{noun} {zlib.crc32(ascii(view['examples']).encode()):08x}"
    if isinstance(anchor.scene, TextScene):
        about += f", “{shorten(' '.join(anchor.instance.split()), 80)}”"
    says = "would say" if is_changed else "says"
    ending = "edited" if anchor.status == "evaluated" else exact_percent(anchor.threshold)
    title = f"Why the model {says} “{outcome}” for {about}{', once changed' * is_changed}"
    return title, file_name("anchor", name, "altered" * is_changed, outcome[:20], ending)


def file_name(*parts: str) -> str:
    """Join the parts into a safe file name of letters, digits and dashes."""
    *first, last = ("-".join(re.findall(r"[^\W_]+", part)) for part in parts)
    start = "-".join(filter(None, first)).encode()[:_LONGEST_NAME].decode(errors="ignore")
    return f"{start}-{last}.html"


# The HTML page


def page(title: str, data: Any, static: Content) -> str:
    """A page that shows a snapshot, until its script draws `data`, if any, in the same place."""
    content = tag("main", tag("h1", title), tag("div", snapshot(static), id="aw-report"))
    return whole_page(title, data, content)


def whole_page(title: str, data: Any, content: Content) -> str:
    """A page with the front end inlined. Its policy allows no other script and no network."""
    script = (STATIC / "widget.js").read_text("utf-8") + _START
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    head = tag(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", Html(html.escape(title))),
        tag("style", Html((STATIC / "widget.css").read_text("utf-8") + style_sheet())),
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
