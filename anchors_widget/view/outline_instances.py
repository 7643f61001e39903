"""The explained input and its samples, in the static forms."""

from collections.abc import Iterator
from itertools import accumulate, groupby

from anchors_widget.view.blocks import (
    Block,
    Content,
    Grid,
    GridRow,
    Inline,
    Paragraph,
    Picture,
    Span,
)
from anchors_widget.view.description import View
from anchors_widget.view.image_view import image_blocks
from anchors_widget.view.instance_description import (
    InstanceView,
    Piece,
    Sample,
    SampleSet,
    TableView,
)

_SAMPLES_SHOWN = 2
_CHARACTERS_ACROSS, _DOCUMENT_COLUMNS = 72, 6  # of samples, so that they fit on paper


def instance_blocks(view: View) -> Iterator[Block]:
    instance = view["instance"]
    if instance["kind"] == "text":
        pieces = instance["pieces"]
        yield Paragraph(Span("", unstyled="Text:"), _running_text(pieces), "passage")
        if any("folded" in piece for piece in pieces):
            whole = _running_text(pieces, is_whole=True)
            yield Paragraph(Span("The whole text", unstyled="The whole text:"), whole, "folded")
    elif instance["kind"] == "image":
        yield from image_blocks(instance)


def sample_blocks(view: View, chosen: SampleSet) -> Iterator[Block]:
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
    """However narrow that leaves them, this includes a free column: samples differ most there."""
    columns = list(zip(table["headings"], table["pieces"], strict=True))
    widths = (max(len(heading["name"]), len(own["text"])) + 3 for heading, own in columns)
    fitting = sum(total <= _CHARACTERS_ACROSS for total in accumulate(widths))
    free = (index for index, (heading, _) in enumerate(columns) if not heading["in_rule"])
    return max(fitting, next(free, 0) + 1)
