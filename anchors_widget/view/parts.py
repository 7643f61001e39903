"""The small drawings that several results share: a rule, a bar, a gauge, a table and so on."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

from anchors_widget._utils.formatting import percent
from anchors_widget.results.display_data import Wording
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.view.markup import Content, Element, tag

Line: TypeAlias = Iterable[tuple[str, Content]]  # one row of a table: each heading with its cell
Tone: TypeAlias = Literal["good", "doubt", "plain", "bad", "holds", "flips"]

_SYMBOLS = {"good": "✓", "doubt": "!", "plain": "○", "bad": "✕", "holds": "●", "flips": "◆"}


def out_of(count: Count) -> str:
    return f"{count.hits:,} of {count.total:,}"


def joined(conditions: Sequence[str]) -> str:
    """Join a rule's conditions into one line of text."""
    return " AND ".join(conditions) or "(no condition)"


def clauses(
    conditions: Sequence[Content], shown: int | None = None, style: str = ""
) -> Iterator[Content]:
    """Draw "IF a AND b". The conditions after the first `shown` are folded away."""
    listed = conditions or [tag("span", "no condition", words="(no condition)")]
    folded = len(listed[shown:]) if shown else 0
    for place, condition in enumerate(listed):
        when = "conditions" if place >= len(listed) - folded else None
        chip = tag(f"span.chip.{style}", condition)
        yield tag("span.clause", keyword("AND" if place else "IF"), " ", chip, " ", when=when)
    if folded:
        more = f"and {folded} more conditions"
        yield tag("Fold", part="conditions", more=more, less="Show fewer"), " "


def protected_mark(feature: Hashable, wording: Wording) -> Content:
    mark = " ", tag("span.badge", "protected", words="(protected)")
    return mark if feature in wording.protected else None


def marked_conditions(rule: Rule, wording: Wording) -> list[Content]:
    """The conditions of a table's rule, with a mark on each protected one."""
    return [(wording.condition(each), protected_mark(each.feature, wording)) for each in rule]


def keyword(word: str) -> Element:
    return tag("small.keyword", word)


def symbol(tone: Tone) -> Element:
    """A sign that says what a colour says."""
    colour = {"good": "holds", "doubt": "flips", "bad": "flips"}.get(tone, tone)
    return tag(f"b.symbol.{colour}", _SYMBOLS[tone], aria_hidden="true", words="")


def button(label: str, **request: Any) -> Element:
    """A link that sends a request to the kernel. It shows only in a live view."""
    return tag("Request", label=label, request=request)


def bar(share: float | None, style: str = "", fill_style: str = "") -> Element:
    """A track that is filled for `share` of its length."""
    fill = tag(f"span.fill.{fill_style}", style=stretch(0, share or 0))
    return tag(f"span.track.{style}", fill)


def stretch(start: float, length: float) -> str:
    """The style of a part of a line. Margins place it, as untrusted notebooks strip positions."""
    return f"margin-left:{start:.1%};width:{length:.1%}"


def gauge(name: str, count: Count, caption: str, threshold: float | None = None) -> Element:
    """A share as a figure and a bar. The figure is never rounded across the threshold."""
    figure = percent(count.share, bounds=[threshold or 0])
    meter = {"aria_valuenow": count.share or 0, "aria_valuemax": 1, "aria_valuetext": figure}
    return tag(
        f"div.gauge.{name.lower()}",
        tag("p.gauge-head", tag("b", name), " ", tag("b.figure", figure)),
        tag("div", bar(count.share, style="thick"), role="meter", aria_label=name, **meter),
        tag("p.quiet", caption),
        words=f"{name} {figure}: {caption}.",
    )


def table(name: str, header: Iterable[Content], rows: Iterable[Element], **more: Any) -> Element:
    """A table that scrolls sideways if it must. `name` is what a screen reader calls it."""
    cells = (_cell("th", each, scope="col") for each in header)
    whole = tag("table", tag("thead", tag("tr.head", cells)), tag("tbody", rows))
    return tag("div.scroller", whole, role="group", aria_label=name, tabindex=0, **more)


def table_of(name: str, lines: Iterable[Line], **more: Any) -> Element:
    """A table whose cells come with their headings. A column with nothing in it is left out."""
    drawn = ([(heading, _cell("td", content)) for heading, content in line] for line in lines)
    columns = [each for each in zip(*drawn, strict=True) if any(c.children for _, c in each)]
    header = (_heading(*column[0]) for column in columns)
    rows = (row(*(cell for _, cell in line)) for line in zip(*columns, strict=True))
    return table(name, header, rows, **more)


def _heading(text: str, cell: Element) -> Element:
    """A column's heading, which is styled and hidden as its cells are."""
    style, unless = cell.attributes.get("class"), cell.attributes.get("unless")
    return tag("th", text, scope="col", class_=style, unless=unless) if text else tag("td")


def row(*cells: Content, style: str = "", **attributes: Any) -> Element:
    return tag(f"tr.{style}", (_cell("td", each) for each in cells), **attributes)


def _cell(name: str, content: Content, **attributes: Any) -> Element:
    if isinstance(content, Element) and content.name in ("td", "th"):
        return content
    return tag(name, content, **attributes) if content else tag("td")


def fact_list(facts: Iterable[tuple[str, str]]) -> Content:
    """A line for each name and its value. An empty value is left out."""
    return (tag("p.fact", tag("b", f"{name}:"), " ", value) for name, value in facts if value)
