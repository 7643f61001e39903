"""A description as static HTML, for wherever the live view cannot run.

Styles are inline, as an untrusted notebook keeps only those, and text keeps the page's own
colour, so it reads on any theme. With every style stripped it is still paragraphs and tables.
"""

from collections.abc import Iterator
from itertools import accumulate

from anchors_widget.view.description import Gauge, Piece, Sample, SampleSet, TableSubject, View
from anchors_widget.view.documents import SAMPLES_SHOWN, facts_line, free_values, ladder
from anchors_widget.view.markup import Html, tag

# Each of these shows on white and on near-black.
_BLUE, _ORANGE, _GREY = "#2b8cc8", "#cc7000", "#808890"
_TINT, _WASH = "rgba(43,140,200,0.18)", "rgba(43,140,200,0.07)"
_WARM, _LINE = "rgba(230,140,0,0.16)", "rgba(128,128,128,0.25)"

_CHIP = f"background-color:{_TINT};border-radius:5px;padding:2px 8px"
_QUIET = "font-size:12px;opacity:0.8"
_TABLE = (
    "border-collapse:collapse;margin:12px 0 0;width:100%;font-size:13px;table-layout:auto;"
    "color:inherit"
)
_TONES = {
    "good": ("✓", _BLUE),
    "narrow": ("!", _ORANGE),
    "plain": ("○", _GREY),
    "bad": ("✕", _ORANGE),
}
_HOLDS, _FLIPS = ("●", _BLUE), ("◆", _ORANGE)
_CHARACTERS_ACROSS = 72  # of samples' columns, so that they fit on paper
_SHORT_CELL = 12

CARD = (
    f"border:1px solid {_LINE};border-radius:10px;padding:14px 18px;max-width:1080px;"
    "font-family:system-ui,sans-serif;font-size:14px;line-height:1.5;overflow-wrap:break-word;"
    "print-color-adjust:exact"
)
# JupyterLab prints an error in place of a widget whose kernel is gone; the snapshot says it all.
# A widget is the one kind of output that it marks with no MIME type.
_HIDE_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(+.jp-OutputArea-child .aw-snapshot-{widget})"
    ":not(:has(>[data-mime-type],.aw:not([hidden]))){{display:none!important}}"
)


def card(*children: "str | Iterator[str]", widget: str = "", stamp: str = "") -> Html:
    """The frame of a snapshot. `widget` and `stamp` let a live view find it and check its age."""
    marks = f" aw-snapshot-{widget} aw-stamp-{stamp}" if widget else ""
    style = [tag("style", Html(_HIDE_DEAD_WIDGET.format(widget=widget)))] if widget else []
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
    yield paragraph(_marked(_TONES[verdict["tone"]], verdict["title"]), " ", verdict["text"])
    yield _gauges(view)
    yield from _subject(view)
    yield _ladder(view)
    if free := free_values(view):
        yield paragraph(tag("b", "Free to vary: "), free, quiet=True)
    for chosen in view["samples"][:1]:
        yield _samples(view, chosen)
    for warning in view["warnings"]:
        yield paragraph(tag("b", "Note: "), warning, quiet=True)
    yield paragraph(facts_line(view), quiet=True)


def rule_line(conditions: list[str], outcome: str, failed: bool = False) -> Html:
    chip = f"border:1px dashed {_GREY};border-radius:5px;padding:2px 8px" if failed else _CHIP

    def keyword(word: str) -> Html:
        return tag("small", word, style="font-size:11px;font-weight:bold;opacity:0.7")

    parts: list[str] = []
    for index, text in enumerate(conditions or ["no condition"]):
        parts += [keyword("AND" if index else "IF"), " ", tag("span", text, style=chip), " "]
    parts += [keyword("THEN"), " ", tag("b", outcome)]
    return tag("p", parts, style="margin:0;font-size:16px;line-height:1.9;text-align:left")


def paragraph(*children: str, quiet: bool = False) -> Html:
    return tag("p", *children, style="margin:8px 0 0;text-align:left" + f";{_QUIET}" * quiet)


def table(header: list[str], rows: "list[list[str]] | list[Html]") -> Html:
    head = _row([_cell(text, f"{_QUIET};font-weight:normal", name="th") for text in header])
    body = (row if isinstance(row, Html) else _row(list(map(_cell, row))) for row in rows)
    whole = tag("table", tag("thead", head), tag("tbody", body), style=_TABLE)
    return tag("div", whole, style="overflow-x:auto")


def _row(cells: list[Html], background: str = "transparent") -> Html:
    return tag("tr", cells, style=f"background-color:{background}")  # or notebooks stripe it


def _cell(content: "str | list[str]", style: str = "", name: str = "td", colspan: str = "") -> Html:
    plain = f"text-align:left;padding:5px 8px;max-width:none;border-bottom:1px solid {_LINE}"
    return tag(name, content, style=f"{plain};{style}".rstrip(";"), colspan=colspan)


def _marked(mark: tuple[str, str], text: str) -> Html:
    symbol, colour = mark
    return tag("b", tag("span", symbol, style=f"color:{colour}"), "\xa0", text)


def _bar(share: float | None, height: int, style: str = "") -> Html:
    shape = f"height:{height}px;border-radius:{height // 2}px"
    filled = tag("div", style=f"{shape};width:{share or 0:.1%};background-color:{_BLUE}")
    return tag("div", filled, style=f"{shape};background-color:{_LINE};{style}".rstrip(";"))


def _gauges(view: View) -> Html:
    precision = view["precision"]
    aside = filter(None, [precision["interval_text"], f"threshold {view['threshold_text']}"])
    tick = f"width:{view['threshold']:.1%};height:16px;margin:-13px 0 -3px;border-right:2px solid"
    return tag(
        "div",
        _gauge(precision, f"({', '.join(aside)})", tag("div", style=tick)),
        _gauge(view["coverage"], "", ""),
        style=f"margin-top:12px;border-top:1px solid {_LINE}",
    )


def _gauge(gauge: Gauge, aside: str, tick: str) -> Html:
    figure = tag("b", gauge["text"], style="font-size:20px")
    return tag(
        "div",
        paragraph(tag("b", gauge["name"]), " ", figure, " ", tag("span", aside, style=_QUIET)),
        _bar(gauge["value"], 10, "margin-top:4px"),
        tick,
        paragraph(gauge["caption"], quiet=True),
        # Side by side where there is room, in the few properties that an untrusted notebook keeps.
        style="display:inline-block;vertical-align:top;width:47%;min-width:220px;margin-right:3%",
    )


def _ladder(view: View) -> Html:
    header, *lines = ladder(view)
    rungs = [view["base"], *(f["condition"]["rung"] for f in view["features"] if "condition" in f)]
    rows = []
    for rung, (name, *middle, precision, coverage) in zip(rungs, lines, strict=True):
        in_rule = rung is not view["base"]
        if in_rule and middle:
            middle[-1] = tag("span", middle[-1], style=_CHIP)
        bar = _bar(rung["precision"], 6, "display:inline-block;width:70px;margin-right:8px")
        cells = [
            _cell(tag("b", name), f"border-left:3px solid {_BLUE}") if in_rule else _cell(name),
            *map(_cell, middle),
            _cell([bar, precision], "white-space:nowrap"),
            _cell(coverage),
        ]
        rows.append(_row(cells, _WASH if in_rule else "transparent"))
    return table(header, rows)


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
    style = "image-rendering:pixelated;margin:0"
    return tag("img", src=url, alt=description, width=str(width), style=style)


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
    subject, rows = view["subject"], []
    header: list[str] = [view["noun"]]
    if subject["kind"] == "table":
        headings = subject["headings"][: _columns_that_fit(subject)]
        header = [tag("b", h["name"]) if h["in_rule"] else h["name"] for h in headings]
        own = [_value(piece["text"], bold=True) for piece in subject["pieces"][: len(header)]]
        lead = [_marked(_HOLDS, view["outcome"]), " ", tag("span", "(this\xa0row)", style=_QUIET)]
        rows.append(_row([_cell(lead), *own], "rgba(128,128,128,0.1)"))
    for mark, group in ((_FLIPS, chosen["flips"]), (_HOLDS, chosen["holds"])):
        title = [_marked(mark, group["title"]), " ", tag("span", group["note"], style=_QUIET)]
        rows.append(_row([_cell(title, "padding-top:12px", colspan=str(len(header) + 1))]))
        rows += [
            _row(
                [
                    _cell(sample["prediction"]),
                    *_sample_cells(sample, subject["kind"])[: len(header)],
                ]
            )
            for sample in group["samples"][:SAMPLES_SHOWN]
        ]
    heading = paragraph(tag("b", f"{chosen['name'].title()} {view['noun']}s that meet the rule"))
    return tag(
        "div",
        heading,
        table(["prediction", *header], rows),
        style=f"margin-top:12px;border-top:1px solid {_LINE}",
    )


def _sample_cells(sample: Sample, kind: str) -> list[Html]:
    if kind == "image":
        return [_cell(_picture(sample.get("picture", ""), "A sample", 72))]
    if kind == "text":
        return [_cell([_piece(piece) for piece in sample["pieces"]])]
    return [
        _value(piece["text"], True, _WARM) if "mark" in piece else _value(piece["text"])
        for piece in sample["pieces"]
    ]


def _value(text: str, bold: bool = False, background: str = "") -> Html:
    styles = ["white-space:nowrap"] * (len(text) <= _SHORT_CELL)  # or a date breaks at its dashes
    styles += [f"background-color:{background}"] * bool(background)
    return _cell(tag("b", text) if bold else text, ";".join(styles))


def _columns_that_fit(subject: TableSubject) -> int:
    """However narrow that leaves them, this includes a free column: samples differ most there."""
    columns = list(zip(subject["headings"], subject["pieces"], strict=True))
    widths = (max(len(heading["name"]), len(own["text"])) + 3 for heading, own in columns)
    fitting = sum(total <= _CHARACTERS_ACROSS for total in accumulate(widths))
    free = (index for index, (heading, _) in enumerate(columns) if not heading["in_rule"])
    return max(fitting, next(free, 0) + 1)
