"""A self-contained HTML page: the front end, its data, and a snapshot for when scripts are off."""

import base64
import gzip
import hashlib
import html
import json
import os
import secrets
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
        tag("style", Html((STATIC / "widget.css").read_text("utf-8"))),
    )
    body = tag(
        "body",
        tag("main", tag("h1", title), tag("div", to_html(outline), id="aw-report")),
        tag("script", _packed(data), type="text/plain", id="aw-data"),
        tag("script", Html(script), type="module"),
        class_="aw-page",
    )
    return "<!doctype html>" + tag("html", head, body, lang="en")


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


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """The file that a report would be written to, with links followed."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path; got {path!r}.")
    target = Path(path).expanduser().resolve()
    if target.suffix.lower() in (".pdf", ".png", ".docx", ".md", ".json", ".ipynb"):
        raise ValueError(f"A report is HTML, so path should end in .html; got {os.fspath(path)!r}.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {os.fspath(path)!r}: it is a folder, not a file.")
    if target.exists() and target.suffix.lower() not in (".html", ".htm", ".xhtml"):
        raise ValueError(
            f"A report is HTML, so path should end in .html; got {target.name!r}, which exists "
            "and is left as it is."
        )
    return target


def write_whole(path: str | os.PathLike[str], text: str) -> Path:
    """Write a report, or else leave whatever is there untouched."""
    target = check_report_path(path)
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return target
