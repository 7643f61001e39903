"""What the static forms of a description say, and in what order. A panel is a function here."""

from collections.abc import Iterator

from anchors_widget.view.blocks import (
    Block,
    Content,
    Emphasis,
    GaugeBar,
    Grid,
    GridRow,
    Inline,
    InlineBar,
    Paragraph,
    Span,
    Tone,
)
from anchors_widget.view.description import FindingsView, PickedRule, SummaryView, View
from anchors_widget.view.feature_description import FeatureView, Rung
from anchors_widget.view.outline_findings import main_reasons, push_cell, what_would_change_it
from anchors_widget.view.outline_instances import instance_blocks, sample_blocks
from anchors_widget.view.titles import subject

_INFLUENCES_SHOWN, _VALUES_SHOWN = 5, 30


def anchor_outline(
    view: View, findings: FindingsView | None = None, position: int | None = None
) -> Iterator[Block]:
    """`position` is that of the input, if it is one of several."""
    verdict = view["verdict"]
    if view["what_if"]:
        yield Paragraph("", view["what_if"])
    yield _headline(view)
    reasons, score = findings["reasons"] if findings else None, view["score"]
    sentences = [
        verdict["text"],
        (reasons["score"] if reasons else "") or (score["text"] if score else ""),
        score["spread"] if score else "",
    ]
    yield Paragraph(Span(verdict["title"], verdict["tone"]), " ".join(filter(None, sentences)))
    if findings:
        yield from main_reasons(view, findings)
    if accuracy := view["accuracy"]:
        style: Tone | Emphasis = "bold" if accuracy["tone"] == "plain" else accuracy["tone"]
        yield Paragraph(Span(accuracy["title"], style), accuracy["text"])
    is_told_apart = view["label"] or position is not None  # a text or an image is shown below
    if is_told_apart:
        yield Paragraph("", f"This explains {subject(view, position)}.", "quiet")
    threshold = f"threshold {view['threshold_text']}"
    yield [GaugeBar(view["precision"], view["threshold"], threshold), GaugeBar(view["coverage"])]
    yield from instance_blocks(view)
    yield from _ladder(view, findings)
    if findings and findings["changes"]:
        yield from what_would_change_it(findings["changes"])
    for chosen in view["samples"][:1]:
        yield from sample_blocks(view, chosen)
    for warning in view["warnings"]:
        yield Paragraph("Note:", warning, "quiet")
    yield _facts(view)


def summary_outline(view: SummaryView) -> Iterator[Block]:
    yield Paragraph(view["title"], view["text"])
    for gauge in (view["coverage"], view["precision"]):
        yield Paragraph(f"{gauge['name']} {gauge['text']}:", f"{gauge['caption']}.")
    for each in view["classes"]:
        yield Paragraph(f"THEN {each['outcome']}", f"· {each['note']}")
        if rows := [_picked_rule(rule) for rule in each["rules"]]:
            yield Grid(["Rule", "Adds", "So far", "Precision", "IF"], rows)
    yield Paragraph("Features.", view["features_note"])
    has_flips = any("flips" in feature for feature in view["features"])
    rows = [
        GridRow(
            [f["name"], f["use_text"], *[f.get("flips_text", "")] * has_flips, f["importance_text"]]
        )
        for f in view["features"]
    ]
    yield Grid(["Feature", "In anchors", *["Can flip alone"] * has_flips, "Importance"], rows)
    for note in view["notes"]:
        yield Paragraph("", note, "quiet")
    yield _facts(view)


def _picked_rule(rule: PickedRule) -> GridRow:
    precision = f"{rule['precision_text']} ({rule['precision_count']})"
    figures = [rule["adds_text"], rule["total_text"], precision]
    conditions = " AND ".join(rule["conditions"]) or "(no condition)"
    conditions += f" · {rule['accuracy']}" if "accuracy" in rule else ""
    return GridRow([str(rule["number"]), *figures, conditions])


def _facts(view: View | SummaryView) -> Paragraph:
    return Paragraph("", " · ".join(f"{name}: {value}" for name, value in view["facts"]), "quiet")


def _headline(view: View) -> Paragraph:
    style: Emphasis = "dashed" if view["status"] == "not_reached" else "chip"
    chips = [Span(condition, style) for condition in view["conditions"]]
    if folded := [chip.text for chip in chips[view["conditions_shown"] :]]:
        chips[-len(folded) :] = [Span(f"{len(folded)} more", "bold", " AND ".join(folded))]
    parts: list[Inline] = []
    for chip in chips or [Span("no condition", style, "(no condition)")]:
        parts += [Span("AND" if parts else "IF", "keyword"), " ", chip, " "]
    return Paragraph("", [*parts, Span("THEN", "keyword"), " ", Span(view["outcome"])], "headline")


def _ladder(view: View, findings: FindingsView | None) -> Iterator[Block]:
    """The rule step by step, and the features outside it."""
    reasons, influences = (findings["reasons"], findings["influences"]) if findings else (None, [])
    influence_of = {name: each for each in influences for name in each["features"]}
    is_table = view["instance"]["kind"] == "table"  # a word or patch has no value
    pushed: set[int] = set()

    def start(name: Content, feature: FeatureView | None) -> list[Content]:
        influence = influence_of.get(feature["name"]) if feature else None
        push = push_cell(influence, id(influence) not in pushed)
        pushed.add(id(influence))
        return [name, *[feature["value"] if feature else ""] * is_table, *[push] * bool(reasons)]

    def end(phrase: Content, rung: Rung) -> list[Content]:
        precision: Content = [InlineBar(rung["precision"]), rung["precision_text"]]
        return [*[phrase] * is_table, precision, rung["coverage_text"]]

    rows, outside = [GridRow(start("no condition", None) + end("", view["base"]))], {}
    for feature in view["features"]:
        if condition := feature.get("condition"):
            figures = end(Span(condition["phrase"], "chip"), condition["rung"])
            rows.append(GridRow(start(Span(feature["name"]), feature) + figures, "marked"))
        else:
            outside[feature["id"]] = feature
    header = [*["This row"] * is_table, *([reasons["heading"]] if reasons else [])]
    yield Grid(
        ["Feature", *header, *["Condition"] * is_table, "Precision so far", "Coverage"], rows
    )
    if reasons:
        by_name = {feature["name"]: feature for feature in outside.values()}
        rows = []
        for name in [name for name in influence_of if name in by_name][:_INFLUENCES_SHOWN]:
            feature = outside.pop(by_name[name]["id"])
            rows.append(GridRow([*start(name, feature), influence_of[name]["flip_text"]]))
        if rows:
            yield Grid(["Not in the rule", *header, "Changed alone"], rows)
        yield Paragraph("", reasons["note"], "quiet")
    rest = [f"{feature['name']} = {feature['value']}" for feature in outside.values()]
    if len(rest) > _VALUES_SHOWN:
        rest[_VALUES_SHOWN:] = [f"and {len(rest) - _VALUES_SHOWN:,} more"]
    if rest:
        lead = "Also not in the rule:" if reasons else "Not in the rule:"
        yield Paragraph(lead, " · ".join(rest), "quiet")
