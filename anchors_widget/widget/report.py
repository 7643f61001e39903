"""The saved report of one explained input."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from anchors_widget.results.anchor import Anchor
from anchors_widget.view.describe import ReplacedValues, describe, make_read_only
from anchors_widget.view.description import FindingsView
from anchors_widget.view.outline import anchor_outline
from anchors_widget.view.page import page
from anchors_widget.view.titles import anchor_file_name, report_title
from anchors_widget.widget.chart import PathDescriber

_MOST_BYTES = 290_000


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
