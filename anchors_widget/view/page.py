"""A self-contained HTML page: the front end, its data, and a snapshot for when scripts are off."""

import base64
import gzip
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anchors_widget.view.markup import Html, tag
from anchors_widget.view.snapshot import card

STATIC = Path(__file__).parent.parent / "static"
_START = ";globalThis.anchorsWidgetReport(document.getElementById('aw-data').textContent)"


def page(title: str, data: Any, fallback: Iterator[str]) -> str:
    # Packed, the data is a third of the size and holds no character that could end its element.
    packed = base64.b64encode(gzip.compress(json.dumps(data, allow_nan=False).encode(), mtime=0))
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
        tag("title", title),
        tag("style", Html((STATIC / "widget.css").read_text("utf-8"))),
    )
    body = tag(
        "body",
        tag("main", tag("h1", title), tag("div", card(fallback), id="aw-report")),
        tag("script", packed.decode(), type="text/plain", id="aw-data"),
        tag("script", Html(script), type="module"),
        class_="aw-page",
    )
    return "<!doctype html>" + tag("html", head, body, lang="en")


def write_whole(path: str | os.PathLike[str], text: str) -> Path:
    """Write a file, or else leave whatever is there untouched."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path; got {path!r}.")
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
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
