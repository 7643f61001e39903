"""The saved report of one explained input."""

from collections.abc import Sequence

from anchors_widget.results.anchor import Anchor
from anchors_widget.view.describe import ReplacedValues, describe
from anchors_widget.view.describe_path import PathDescriber
from anchors_widget.view.description import FindingsView, View
from anchors_widget.view.outline import anchor_outline
from anchors_widget.view.page import page

_MOST_BYTES = 290_000


def anchor_report(
    shown: Anchor,
    path: Sequence[Anchor],
    changed: ReplacedValues,
    examples: bool,
    findings: FindingsView | None,
) -> str:
    """A page that opens on `shown`, with a slider over the thresholds of `path`."""
    # Fewer examples, until the page is small enough to mail.
    for most in (None, 6, 3, 1):
        view = describe(shown, changed, most)
        part = PathDescriber(changed, examples, most).add(path)
        for each in (view, *part["rules"]):
            _make_read_only(each)
        title = f"Why the model {'would say' if changed else 'says'} “{shown.outcome}”"
        title += f" for {'an altered ' * bool(changed)}{view['noun']} {view['label']}" * bool(
            view["label"]
        )
        data = {"kind": "anchor", "view": view, "path": part, "findings": findings}
        text = page(title, data, anchor_outline(view, findings))
        if len(text.encode(errors="replace")) <= _MOST_BYTES:
            break
    return text


def _make_read_only(view: View) -> None:
    """Drop what only the editors use: a report would carry it without ever showing it."""
    for feature in view["features"]:
        feature.pop("entry", None)
        feature.pop("options", None)
        if "condition" in feature:
            feature["condition"]["editor"] = None
