"""A self-contained HTML page: the front end, its data, and a snapshot for when scripts are off."""

import base64
import gzip
import hashlib
import html
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from anchors_widget.view.blocks import Block
from anchors_widget.view.html import to_html
from anchors_widget.view.markup import Html, tag

STATIC = Path(__file__).parent.parent / "static"
_WORTH_SHARING = 80  # characters
_START = ";globalThis.anchorsWidgetReport(document.getElementById('aw-data').textContent)"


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
