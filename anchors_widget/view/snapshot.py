"""A description as static HTML, for wherever the live view cannot run.

Styles are inline, as an untrusted notebook keeps only those, and text keeps the page's own
colour, so it reads on any theme. With every style stripped it is still paragraphs and tables.
"""

from collections.abc import Iterator

from anchors_widget.view.description import Gauge, Piece, Sample, SampleSet, View
from anchors_widget.view.documents import SAMPLES_SHOWN, facts_line, ladder
from anchors_widget.view.markup import Html, tag

_BLUE, _TINT, _WARM, _LINE = (
    "#2b8cc8",
    "rgba(43,140,200,0.16)",
    "rgba(230,140,0,0.2)",
    "rgba(128,128,128,0.3)",
)
_CHIP = f"background-color:{_TINT};border-radius:5px;padding:2px 7px"
_QUIET = "font-size:12px;opacity:0.8"
_ROW = "background-color:transparent"
_TABLE = (
    "border-collapse:collapse;margin:10px 0 0;width:100%;font-size:13px;table-layout:auto;"
    "color:inherit"
)
_SYMBOLS = {"good": "✓", "narrow": "!", "plain": "○", "bad": "✕"}
_COLUMNS_SHOWN, _FREE_FEATURES = 8, 40

CARD = (
    f"border:1px solid {_LINE};border-radius:10px;padding:12px 18px;max-width:1000px;"
    "font-family:system-ui,sans-serif;font-size:14px;line-height:1.5"
)
# JupyterLab prints an error in place of a widget whose kernel is gone; the snapshot says it all.
_HIDE_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(+.jp-OutputArea-child .aw-snapshot):not(:has(.aw))"
    "{display:none!important}"
)


def card(*children: "str | Iterator[str]", widget: str = "", stamp: str = "") -> Html:
    """The frame of a snapshot. `widget` and `stamp` let a live view find it and check its age."""
    marks = f" aw-snapshot-{widget} aw-stamp-{stamp}" if widget else ""
    style = [tag("style", Html(_HIDE_DEAD_WIDGET))] if widget else []
    return tag(
        "div",
        style,
        *children,
        class_=f"aw-snapshot{marks} tex2jax_ignore mathjax_ignore",
        style=CARD,
    )


def snapshot(view: View) -> Iterator[str]:
    verdict = view["verdict"]
    conditions = [f["condition"]["sentence"] for f in view["features"] if "condition" in f]
    if view["what_if"]:
        yield paragraph(view["what_if"])
    yield rule_line(conditions, view["outcome"], failed=view["status"] == "not_reached")
    yield paragraph(
        tag("b", f"{_SYMBOLS[verdict['tone']]} {verdict['title']}"), " ", verdict["text"]
    )
    yield from _gauge(view["precision"], view)
    yield from _gauge(view["coverage"], None)
    yield from _subject(view)
    header, *rows = ladder(view)
    if view["subject"]["kind"] == "table":
        rows[1:] = [
            [tag("b", name), value, tag("span", text, style=_CHIP), *rest]
            for name, value, text, *rest in rows[1:]
        ]
    yield table(header, rows)
    free = [f"{f['name']}: {f['value']}" for f in view["features"] if "condition" not in f]
    if free:
        more = [f"and {len(free) - _FREE_FEATURES:,} more"] * (len(free) > _FREE_FEATURES)
        yield paragraph("Free to vary · ", " · ".join(free[:_FREE_FEATURES] + more), quiet=True)
    for chosen in view["samples"][:1]:
        yield _samples(view, chosen)
    for warning in view["warnings"]:
        yield paragraph("Note: ", warning, quiet=True)
    yield paragraph(facts_line(view), quiet=True)


def rule_line(conditions: list[str], outcome: str, failed: bool = False) -> Html:
    chip = f"border:1px dashed {_LINE};border-radius:5px;padding:2px 7px" if failed else _CHIP
    parts: list[str] = []
    for index, text in enumerate(conditions or ["no condition"]):
        parts += [tag("small", " AND " if index else "IF "), tag("span", text, style=chip)]
    return tag(
        "p",
        parts,
        tag("small", " THEN "),
        tag("b", outcome),
        style="margin:0 0 4px;font-size:16px;line-height:1.9",
    )


def paragraph(*children: str, quiet: bool = False) -> Html:
    return tag("p", *children, style="margin:8px 0 0;text-align:left" + f";{_QUIET}" * quiet)


def table(header: list[str], rows: "list[list[str]] | list[Html]") -> Html:
    head = tag(
        "tr", (_cell("th", text, f"{_QUIET};font-weight:normal") for text in header), style=_ROW
    )
    body = (
        row if isinstance(row, Html) else tag("tr", (_cell("td", text) for text in row), style=_ROW)
        for row in rows
    )
    return tag(
        "div",
        tag("table", tag("thead", head), tag("tbody", body), style=_TABLE),
        style="overflow-x:auto",
    )


def _cell(name: str, content: "str | list[str]", style: str = "", **attributes: str) -> Html:
    plain = f"text-align:left;padding:4px 8px;max-width:none;border-bottom:1px solid {_LINE}"
    return tag(name, content, style=f"{plain};{style}", **attributes)


def _gauge(gauge: Gauge, marked: View | None) -> Iterator[str]:
    extra = f" ({gauge['interval_text']}; threshold {marked['threshold_text']})" if marked else ""
    yield paragraph(
        tag("b", f"{gauge['name']} {gauge['text']}"),
        extra.replace("(; ", "("),
        " ",
        tag("span", f"· {gauge['caption']}", style=_QUIET),
    )
    filled = tag(
        "div",
        style=(
            f"width:{100 * (gauge['value'] or 0):.1f}%;height:8px;border-radius:4px;"
            f"background-color:{_BLUE}"
        ),
    )
    yield tag(
        "div",
        filled,
        style=f"margin-top:3px;border-radius:4px;background-color:{_LINE}",
        aria_hidden="true",
    )
    if marked:
        yield tag(
            "div",
            style=(
                f"width:{100 * marked['threshold']:.1f}%;height:6px;border-right:2px solid;"
                "box-sizing:border-box"
            ),
            aria_hidden="true",
        )


def _subject(view: View) -> Iterator[str]:
    subject = view["subject"]
    if subject["kind"] == "text":
        yield tag(
            "p",
            map(_piece, subject["pieces"]),
            style="margin:12px 0 0;white-space:pre-wrap;max-height:220px;overflow:auto",
        )
    elif subject["kind"] == "image":
        yield paragraph(
            _picture(subject["highlighted"], "The image, with the rule's patches bright", 224)
        )


def _picture(url: str, description: str, width: int) -> str:
    if not url:
        return "(Pictures need the image extra.)"
    return tag(
        "img",
        src=url,
        alt=description,
        width=str(width),
        style="image-rendering:pixelated;margin:0",
    )


def _piece(piece: Piece) -> str:
    forms = {
        "kept": ("b", _CHIP),
        "changed": ("i", f"background-color:{_WARM}"),
        "dropped": ("del", "opacity:0.7"),
    }
    if "mark" not in piece:
        return piece["text"]
    name, style = forms[piece["mark"]]
    return tag(name, piece["text"], style=style)


def _samples(view: View, chosen: SampleSet) -> Html:
    subject = view["subject"]
    header = (
        [h["name"] for h in subject["headings"][:_COLUMNS_SHOWN]]
        if subject["kind"] == "table"
        else [view["noun"]]
    )

    def row(lead: str, sample: Sample) -> Html:
        if subject["kind"] == "table":
            cells = [
                _cell("td", tag("b", p["text"]), f"background-color:{_WARM}")
                if "mark" in p
                else _cell("td", p["text"])
                for p in sample["pieces"][:_COLUMNS_SHOWN]
            ]
        elif "picture" in sample:
            cells = [_cell("td", _picture(sample["picture"], "A sample", 72))]
        else:
            cells = [_cell("td", [_piece(piece) for piece in sample["pieces"]])]
        return tag(
            "tr",
            _cell("td", lead, "white-space:nowrap"),
            cells,
            _cell("td", sample["prediction"]),
            style=_ROW,
        )

    rows = (
        [row("this row", Sample(pieces=subject["pieces"], prediction=view["outcome"]))]
        if subject["kind"] == "table"
        else []
    )
    for symbol, word, group in (("◆", "flips", chosen["flips"]), ("●", "holds", chosen["holds"])):
        title = [
            tag("b", f"{symbol} {group['title']}"),
            " ",
            tag("span", group["note"], style=_QUIET),
        ]
        rows.append(tag("tr", _cell("td", title, colspan=str(len(header) + 2)), style=_ROW))
        rows += [row(word, sample) for sample in group["samples"][:SAMPLES_SHOWN]]
    return table([f"{chosen['name']} {view['noun']}s", *header, "prediction"], rows)
