"""What the static forms of a description say, and in what order. A panel is a function here."""

from collections.abc import Iterator
from itertools import accumulate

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
    Picture,
    Span,
)
from anchors_widget.view.description import (
    PickedRule,
    Piece,
    Rung,
    Sample,
    SampleSet,
    SummaryView,
    TableView,
    View,
)

_SAMPLES_SHOWN, _FREE_VALUES_SHOWN = 2, 30
_CHARACTERS_ACROSS, _DOCUMENT_COLUMNS = 72, 6  # of samples, so that they fit on paper


def anchor_outline(view: View) -> Iterator[Block]:
    verdict, instance = view["verdict"], view["instance"]
    if view["what_if"]:
        yield Paragraph("", view["what_if"])
    yield _headline(view)
    yield Paragraph(Span(verdict["title"], verdict["tone"]), verdict["text"])
    threshold = f"threshold {view['threshold_text']}"
    yield [GaugeBar(view["precision"], view["threshold"], threshold), GaugeBar(view["coverage"])]
    if instance["kind"] == "text":
        yield Paragraph(Span("", unstyled="Text:"), _running_text(instance["pieces"]), "passage")
    elif instance["kind"] == "image":
        alt = "The image, with the rule's patches bright"
        yield Paragraph("", Picture(instance["highlighted"], alt, 224))
    yield from _ladder(view)
    for chosen in view["samples"][:1]:
        yield from _samples(view, chosen)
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
    rows = [GridRow([f["name"], f["use_text"], f["importance_text"]]) for f in view["features"]]
    yield Grid(["Feature", "In anchors", "Importance"], rows)
    for note in view["notes"]:
        yield Paragraph("", note, "quiet")
    yield _facts(view)


def _picked_rule(rule: PickedRule) -> GridRow:
    precision = f"{rule['precision_text']} ({rule['precision_count']})"
    figures = [rule["adds_text"], rule["total_text"], precision]
    conditions = " AND ".join(rule["conditions"]) or "(no condition)"
    return GridRow([str(rule["number"]), *figures, conditions])


def _facts(view: View | SummaryView) -> Paragraph:
    return Paragraph("", " · ".join(f"{name}: {value}" for name, value in view["facts"]), "quiet")


def _headline(view: View) -> Paragraph:
    style: Emphasis = "dashed" if view["status"] == "not_reached" else "chip"
    chips = [Span(f["condition"]["sentence"], style) for f in view["features"] if "condition" in f]
    parts: list[Inline] = []
    for chip in chips or [Span("no condition", style, "(no condition)")]:
        parts += [Span("AND" if parts else "IF", "keyword"), " ", chip, " "]
    return Paragraph("", [*parts, Span("THEN", "keyword"), " ", Span(view["outcome"])], "headline")


def _ladder(view: View) -> Iterator[Block]:
    """The rule step by step, and the values that it leaves free."""
    middle = 2 if view["instance"]["kind"] == "table" else 0  # a word or patch has no value

    def cells(name: Content, details: list[Content], rung: Rung) -> list[Content]:
        precision: Content = [InlineBar(rung["precision"]), rung["precision_text"]]
        return [name, *details[:middle], precision, rung["coverage_text"]]

    rows, free = [GridRow(cells("no condition", ["", ""], view["base"]))], []
    for feature in view["features"]:
        if condition := feature.get("condition"):
            details: list[Content] = [feature["value"], Span(condition["phrase"], "chip")]
            rows.append(GridRow(cells(Span(feature["name"]), details, condition["rung"]), "marked"))
        else:
            free.append(f"{feature['name']} = {feature['value']}")
    header = [f"This {view['noun']}", "Condition"][:middle]
    yield Grid(["Feature", *header, "Precision so far", "Coverage"], rows)
    if len(free) > _FREE_VALUES_SHOWN:
        free[_FREE_VALUES_SHOWN:] = [f"and {len(free) - _FREE_VALUES_SHOWN:,} more"]
    if free:
        yield Paragraph("Free to vary:", " · ".join(free), "quiet")


def _samples(view: View, chosen: SampleSet) -> Iterator[Block]:
    instance = view["instance"]
    header: list[Content] = [view["noun"]]
    rows: list[GridRow | Paragraph] = []
    if instance["kind"] == "table":
        headings = instance["headings"][: _columns_that_fit(instance)]
        header = [Span(each["name"]) if each["in_rule"] else each["name"] for each in headings]
        lead: Content = [Span(view["outcome"], "holds"), " ", Span("(this\xa0row)", "quiet")]
        own = [Span(piece["text"]) for piece in instance["pieces"][: len(header)]]
        rows.append(GridRow([lead, *own], "reference"))
    for side in ("flips", "holds"):
        title, note = chosen[side]["title"], chosen[side]["note"]
        rows.append(Paragraph(Span(title, side, f"{title}:"), Span(note, "quiet")))
        for sample in chosen[side]["samples"][:_SAMPLES_SHOWN]:
            cells = _sample_cells(sample, instance["kind"])[: len(header)]
            rows.append(GridRow([sample["prediction"], *cells]))
    yield Paragraph(f"{chosen['name'].title()} {view['noun']}s that meet the rule", "", "section")
    yield Grid(["prediction", *header], rows, _DOCUMENT_COLUMNS)


def _sample_cells(sample: Sample, kind: str) -> list[Content]:
    if kind == "image":
        return [Picture(sample.get("picture", ""), "A sample", 72)]
    if kind == "text":
        return [_running_text(sample["pieces"])]
    return [Span(p["text"], "highlight") if "mark" in p else p["text"] for p in sample["pieces"]]


def _running_text(pieces: list[Piece]) -> list[Inline]:
    unstyled = {"kept": "[{}]", "changed": "{}", "dropped": ""}
    return [
        Span(p["text"], p["mark"], unstyled[p["mark"]].format(p["text"]))
        if "mark" in p
        else p["text"]
        for p in pieces
    ]


def _columns_that_fit(table: TableView) -> int:
    """However narrow that leaves them, this includes a free column: samples differ most there."""
    columns = list(zip(table["headings"], table["pieces"], strict=True))
    widths = (max(len(heading["name"]), len(own["text"])) + 3 for heading, own in columns)
    fitting = sum(total <= _CHARACTERS_ACROSS for total in accumulate(widths))
    free = (index for index, (heading, _) in enumerate(columns) if not heading["in_rule"])
    return max(fitting, next(free, 0) + 1)
