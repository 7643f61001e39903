"""Saved reports: one HTML file with the front end, its data and a static snapshot."""

import base64
import gzip
import hashlib
import html
import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Scene
from anchors_widget.view.anchor import ReplacedValues, describe, make_read_only, standing
from anchors_widget.view.render import Block, Html, tag, to_html
from anchors_widget.view.static import anchor_outline, subject
from anchors_widget.view.types import FindingsView, PathPart, Position, View

STATIC = Path(__file__).parent.parent / "static"
_WORTH_SHARING = 80  # characters
_START = ";globalThis.anchorsWidgetReport(document.getElementById('aw-data').textContent)"

_LONGEST_NAME = 120  # bytes

_MOST_BYTES = 290_000


def page(title: str, data: Any, outline: Iterable[Block]) -> str:
    content = tag("main", tag("h1", title), tag("div", to_html(outline), id="aw-report"))
    return whole_page(title, data, [content])


def whole_page(title: str, data: Any, content: Iterable[Html], styles: str = "") -> str:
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
    return "<!doctype html>" + tag("html", head, body, lang="en")


def embedded(data: Any, name: str) -> Html:
    return tag("script", _packed(data), type="text/plain", id=name)


def _packed(data: Any) -> str:
    """Data as text that is small and has no character that could end its element.

    Views at different thresholds repeat each other, too far apart for gzip to notice. So each long
    value is listed once, after its own parts, and {"$": position} stands for it. The whole comes
    last. `unpack` in js/src/host/files.ts undoes this.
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


class OnDisplay(NamedTuple):
    """All that a report says of one input. It needs no model."""

    anchor: Anchor
    path: Sequence[Anchor]  # for the slider
    changed: ReplacedValues
    examples: bool
    findings: FindingsView | None
    position: int | None  # among several inputs

    def data(self, most_samples: int | None) -> dict[str, Any]:
        view = describe(self.anchor, self.changed, most_samples, advises=False)
        part = PathDescriber(self.changed, self.examples, most_samples, advises=False).add(
            self.path
        )
        for each in (view, *part["rules"]):
            make_read_only(each)
        return {"view": view, "path": part, "findings": self.findings}


class Report(NamedTuple):
    name: str
    html: str


def anchor_report(shown: OnDisplay) -> Report:
    def write(most_samples: int | None) -> Report:
        data = shown.data(most_samples)
        view, position = data["view"], shown.position
        outline = anchor_outline(view, shown.findings, position)
        html = page(report_title(view, position), {"kind": "anchor", **data}, outline)
        return Report(anchor_file_name(view, position), html)

    return small_enough(write)


def small_enough(write: Callable[[int | None], Report]) -> Report:
    """With fewer and fewer examples, until the page is small enough to mail."""
    for most_samples in (None, 6, 3, 1):
        report = write(most_samples)
        if len(report.html.encode(errors="replace")) <= _MOST_BYTES:
            break
    return report


class PathDescriber:
    """Describes a path part by part, as it becomes known. js/src/state/path.ts joins the parts."""

    def __init__(
        self,
        changed: ReplacedValues,
        examples: bool,
        most_samples: int | None = None,
        advises: bool = True,
    ) -> None:
        self._advises = advises
        self.thresholds: set[float] = set()
        self._changed, self._examples, self._most_samples = changed, examples, most_samples
        # By the id of the scene that one stop's anchors share. Holding it keeps the id unique.
        self._rules: dict[int, tuple[int, View, Scene]] = {}

    def add(self, anchors: Iterable[Anchor]) -> PathPart:
        part = PathPart(first=len(self._rules), rules=[], positions=[])
        for anchor in anchors:
            shown = anchor if self._examples else anchor.without_examples()
            if id(anchor.scene) not in self._rules:
                part["rules"].append(
                    describe(shown, self._changed, self._most_samples, self._advises)
                )
                self._rules[id(anchor.scene)] = len(self._rules), part["rules"][-1], anchor.scene
            number, view, _ = self._rules[id(anchor.scene)]
            fields = {
                key: new
                for key, new in standing(shown, self._advises).items()
                if new != view.get(key)
            }
            part["positions"].append(cast(Position, {"rule": number, **fields}))
            self.thresholds.add(anchor.threshold)
        return part
