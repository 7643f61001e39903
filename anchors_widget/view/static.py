"""What the static display of each result says.

An *outline* is a sequence of the blocks in `render`, which writes it as HTML, Markdown, LaTeX or
plain text. The outlines of reasons and counterfactuals are in `reasons`.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby

from anchors_widget._utils.formatting import exact_percent, format_label, percent, plural
from anchors_widget.results.display_data import Wording
from anchors_widget.results.recheck import Recheck, RecheckVerdict, RuleCheck
from anchors_widget.view.evidence import bound_text, joined, out_of, share_text
from anchors_widget.view.reasons import changes_table, contribution_cell, main_reasons
from anchors_widget.view.render import (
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
    Tone,
    shorten,
)
from anchors_widget.view.types import (
    FeatureView,
    FindingsView,
    ImageView,
    InstanceView,
    PickedRule,
    Piece,
    Sample,
    SampleSet,
    StepView,
    SummaryView,
    TableView,
    View,
)

_SAMPLES_SHOWN = 2
_CHARACTERS_ACROSS, _DOCUMENT_COLUMNS = 72, 6  # limits that make the examples fit on paper

_INFLUENCES_SHOWN, _VALUES_SHOWN = 5, 30

_RECHECK_TONES: dict[RecheckVerdict, Tone] = {
    "broken": "bad",
    "undecided": "plain",
    "holds": "good",
}
_RECHECK_METHOD = (
    "Each rule keeps its stored THEN, threshold and sampler. The bounds are exact, and each holds "
    "at the rule's own confidence, for that rule alone."
)


# An anchor


def anchor_outline(
    view: View, findings: FindingsView | None = None, position: int | None = None
) -> Iterator[Block]:
    """The outline of an anchor. `position` is that of the input, if it is one of several."""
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
    is_told_apart = view["label"] or position is not None  # otherwise there is no name to give
    if is_told_apart:
        yield Paragraph("", f"This explains {subject(view, position)}.", "quiet")
    threshold = f"threshold {view['threshold_text']}"
    yield [GaugeBar(view["precision"], view["threshold"], threshold), GaugeBar(view["coverage"])]
    yield from instance_blocks(view)
    yield from _steps_tables(view, findings)
    if findings and (changes := findings["changes"]):
        yield Paragraph("What would change it:", Span(changes["note"], "quiet"), "section")
        yield from changes_table(changes)
    for chosen in view["samples"][:1]:
        yield from sample_blocks(view, chosen)
    for warning in view["warnings"]:
        yield Paragraph("Note:", warning, "quiet")
    yield _facts(view)


def subject(view: View, position: int | None = None) -> str:
    """Name the explained input, such as "row 17". Empty if it has no label and no position."""
    noun, label, instance = view["noun"], view["label"], view["instance"]
    if label:
        return f"{noun} {label}"
    if instance["kind"] == "text":
        opening = shorten(" ".join("".join(piece["text"] for piece in instance["pieces"]).split()))
        return f"the text “{opening}”" if position is None else f"text {position}, “{opening}”"
    if position is None:
        return ""
    return (
        f"{noun} {position}" if instance["kind"] == "image" else f"the row at position {position}"
    )


def _headline(view: View) -> Paragraph:
    style: Emphasis = "dashed" if view["status"] == "not_reached" else "chip"
    chips = [Span(condition, style) for condition in view["conditions"]]
    if folded := [chip.text for chip in chips[view["conditions_shown"] :]]:
        chips[-len(folded) :] = [Span(f"{len(folded)} more", "bold", " AND ".join(folded))]
    parts: list[Inline] = []
    for chip in chips or [Span("no condition", style, "(no condition)")]:
        parts += [Span("AND" if parts else "IF", "keyword"), " ", chip, " "]
    return Paragraph("", [*parts, Span("THEN", "keyword"), " ", Span(view["outcome"])], "headline")


def _steps_tables(view: View, findings: FindingsView | None) -> Iterator[Block]:
    """The table of the rule's steps, followed by the features that are not in the rule."""
    reasons, influences = (findings["reasons"], findings["influences"]) if findings else (None, [])
    influence_of = {name: each for each in influences for name in each["features"]}
    is_table = view["instance"]["kind"] == "table"  # a word or patch has no value
    shown: set[int] = set()

    def start(name: Content, feature: FeatureView | None) -> list[Content]:
        influence = influence_of.get(feature["name"]) if feature else None
        contribution = contribution_cell(influence, id(influence) not in shown)
        shown.add(id(influence))
        return [
            name,
            *[feature["value"] if feature else ""] * is_table,
            *[contribution] * bool(reasons),
        ]

    def end(phrase: Content, step: StepView) -> list[Content]:
        precision: Content = [InlineBar(step["precision"]), step["precision_text"]]
        return [*[phrase] * is_table, precision, step["coverage_text"]]

    rows, outside = [GridRow(start("no condition", None) + end("", view["base"]))], {}
    for feature in view["features"]:
        if condition := feature.get("condition"):
            figures = end(Span(condition["phrase"], "chip"), condition["step"])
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


def _facts(view: View | SummaryView) -> Paragraph:
    return Paragraph("", " · ".join(f"{name}: {value}" for name, value in view["facts"]), "quiet")


# The explained input and its examples


def instance_blocks(view: View) -> Iterator[Block]:
    """The explained text or image. A row is shown in the tables instead."""
    instance = view["instance"]
    if instance["kind"] == "text":
        pieces = instance["pieces"]
        yield Paragraph(Span("", unstyled="Text:"), _running_text(pieces), "passage")
        if any("folded" in piece for piece in pieces):
            whole = _running_text(pieces, is_whole=True)
            yield Paragraph(Span("The whole text", unstyled="The whole text:"), whole, "folded")
    elif instance["kind"] == "image":
        yield from image_blocks(instance)


def image_blocks(image: ImageView) -> Iterator[Block]:
    alt = f"The explained image. {image['legend']}".strip()
    yield Paragraph("", Picture(image["picture"], alt, *image["shown_size"]))
    if image["legend"]:
        caption = image["legend"] if image["picture"] else image["places"]
        yield Paragraph("", Span(caption, "quiet", image["places"]))


def sample_blocks(view: View, chosen: SampleSet) -> Iterator[Block]:
    """A table of a few examples that flip the prediction, and a few that keep it."""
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
            cells = _sample_cells(sample, instance)[: len(header)]
            rows.append(GridRow([sample["prediction"], *cells]))
    yield Paragraph(
        f"{chosen['label'].capitalize()} {view['noun']}s that meet the rule", "", "section"
    )
    yield Grid(["prediction", *header], rows, _DOCUMENT_COLUMNS)


def _sample_cells(sample: Sample, instance: InstanceView) -> list[Content]:
    if instance["kind"] == "image":
        return [Picture(sample.get("picture", ""), "A sample", *instance["sample_size"])]
    if instance["kind"] == "text":
        note: list[Inline] = [" ", Span(sample["note"], "quiet")] if "note" in sample else []
        return [[*_running_text(sample["pieces"]), *note]]
    return [Span(p["text"], "highlight") if "mark" in p else p["text"] for p in sample["pieces"]]


def _running_text(pieces: list[Piece], is_whole: bool = False) -> list[Inline]:
    parts: list[Inline] = []
    is_excerpt = not is_whole and any("folded" in piece for piece in pieces)
    for is_folded, run in groupby(pieces, lambda piece: is_excerpt and "folded" in piece):
        parts += [" … "] if is_folded else [x for piece in run for x in _marked(piece, is_excerpt)]
    return parts


def _marked(piece: Piece, is_excerpt: bool) -> Iterator[Inline]:
    text = piece["text"]
    if "was" in piece:
        yield Span(piece["was"], "dropped", f"{piece['was']}→")
    match piece.get("mark"):
        case "kept":
            yield Span(text, "kept", f"[{text}]")
        case "changed":
            yield Span(text, "changed")
        case "dropped":
            yield Span(text, "dropped", f"{text}→(gone)" if is_excerpt else "")
        case None:
            yield text


def _columns_that_fit(table: TableView) -> int:
    """How many columns fit on paper, counting up to at least one that is not in the rule."""
    columns = list(zip(table["headings"], table["pieces"], strict=True))
    widths = (max(len(heading["name"]), len(own["text"])) + 3 for heading, own in columns)
    fitting = sum(total <= _CHARACTERS_ACROSS for total in accumulate(widths))
    free = (index for index, (heading, _) in enumerate(columns) if not heading["in_rule"])
    return max(fitting, next(free, 0) + 1)


# A summary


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
    conditions = joined(rule["conditions"])
    conditions += f" · {rule['accuracy']}" if "accuracy" in rule else ""
    return GridRow([str(rule["number"]), *figures, conditions])


# A recheck


def recheck_outline(result: Recheck) -> Iterator[Block]:
    """The outline of a recheck: a table with the broken rules first."""
    yield Paragraph(f"{plural(len(result.checks), 'stored anchor')}:", f"{tally(result)}.")
    ranked = sorted(enumerate(result.checks), key=lambda pair: _urgency(pair[1]))
    header = [
        "Verdict",
        "Row",
        "Rule",
        "Precision",
        "Bounds",
        "Was",
        "Threshold",
        "Real rows",
        "Note",
    ]
    yield Grid(
        header, [_recheck_row(position, check, result.wording) for position, check in ranked]
    )
    before = "; ".join(dict.fromkeys(filter(None, (each.stored_model for each in result.checks))))
    now = f"Now: {result.model}, on {plural(result.data_rows, 'row')}."
    yield Paragraph("", f"{_RECHECK_METHOD} {now}" + f" Before: {before}." * bool(before), "quiet")


def tally(result: Recheck) -> str:
    """Count the rules that are broken, undecided and holding."""
    counts = Counter(check.verdict for check in result.checks)
    never = sum(each.verdict == "broken" and not each.was_certified for each in result.checks)
    broken = f"{counts['broken']:,} broken" + f" ({never:,} never certified)" * bool(never)
    stopped = ", interrupted before the rest" * result.interrupted
    return f"{broken}, {counts['undecided']:,} undecided, {counts['holds']:,} holding{stopped}"


def _urgency(check: RuleCheck) -> tuple[int, bool, float]:
    return (
        list(_RECHECK_TONES).index(check.verdict),
        not check.was_certified,
        check.precision.share or 0,
    )


def _recheck_row(position: int, check: RuleCheck, wording: Wording) -> GridRow:
    rule: Content = ""
    if check.rule is not None:
        conditions = joined([wording.condition(each) for each in check.rule])
        rule = [f"IF {conditions} THEN ", Span(check.outcome)]
    bounds, threshold = "–", check.threshold or 0
    if check.precision.total:
        low = bound_text(check.lower_bound, threshold).removesuffix("%")
        high = percent(math.ceil(1000 * check.upper_bound) / 1000)
        bounds = f"{low}–{high}"
    has_moved = check.row_outcome not in (None, check.outcome)
    return GridRow(
        [
            Span(check.verdict, _RECHECK_TONES[check.verdict]),
            shorten(format_label(position if check.label is None else check.label)),
            rule,
            share_text(check.precision.share, threshold),
            bounds,
            percent(check.stored_precision),
            exact_percent(threshold) if threshold else "–",
            out_of(check.real_precision) if check.coverage.total else "–",
            (f"Its own row now gets “{check.row_outcome}”. " * has_moved + check.note).strip(),
        ]
    )
