"""The static forms of a summary."""

from collections.abc import Iterator

from anchors_widget.view.documents import Grid, Paragraph, static_forms
from anchors_widget.view.markup import tag
from anchors_widget.view.overview import ClassRules, OverviewView
from anchors_widget.view.snapshot import paragraph, table


def overview_documents(view: OverviewView) -> dict[str, str]:
    return static_forms(_outline(view))


def overview_snapshot(view: OverviewView) -> Iterator[str]:
    for block in _outline(view):
        if isinstance(block, Paragraph):
            yield paragraph(tag("b", block.lead), " ", block.text, quiet=not block.lead)
        else:
            yield table(block[0], block[1:])


def _outline(view: OverviewView) -> Iterator[Paragraph | Grid]:
    yield Paragraph(view["title"], view["text"])
    for gauge in (view["coverage"], view["precision"]):
        yield Paragraph(f"{gauge['name']} {gauge['text']}:", f"{gauge['caption']}.")
    for group in view["classes"]:
        yield Paragraph(f"THEN {group['outcome']}", f"· {group['note']}")
        if group["rules"]:
            yield _rules_table(group)
    yield Paragraph("Features.", view["features_note"])
    yield [
        ["Feature", "In anchors", "Importance"],
        *([each["name"], each["use_text"], each["importance_text"]] for each in view["features"]),
    ]
    for note in view["notes"]:
        yield Paragraph("", note)
    yield Paragraph("", " · ".join(f"{name}: {value}" for name, value in view["facts"]))


def _rules_table(group: ClassRules) -> Grid:
    rows = [["Rule", "Adds", "So far", "Precision", "IF"]]
    for rule in group["rules"]:
        conditions = " AND ".join(rule["conditions"]) or "(no condition)"
        figures = [rule["adds_text"], rule["total_text"], rule["precision_text"]]
        rows.append([str(rule["number"]), *figures, conditions])
    return rows
