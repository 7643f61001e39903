"""The tree of elements in which every result is drawn, once, for every display.

The live view shows a tree as it is. A snapshot or a report writes it as HTML, and `documents`
reduces it to text. Beyond HTML's own, a tree has three conventions:

- An element with `when="name"` shows only while the part of that name is open, and one with
  `unless="name"` only while it is closed.
- An element whose name has a capital is a control, which js/src/parts/Tree.tsx brings to life.
  A static display shows only its children.
- The attribute `words` replaces an element's text in the formats that have no styles.
"""

import html
import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

STATIC = Path(__file__).parent.parent / "static"
# The rules of js/src/styles/drawing.css by selector, in colours that suit light and dark themes.
_STYLES: dict[str, str] = json.loads((STATIC / "drawing.json").read_text("utf-8"))
_OPEN_WHEN_STATIC = ("static", "conditions", "steps", "facts")
_LONGEST_VALUE = 120  # characters

# JupyterLab shows an error in place of a widget whose kernel is gone. This hides the error, as
# the snapshot follows it. A widget is the only output that JupyterLab gives no MIME type.
_HIDE_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(+.jp-OutputArea-child .aw-snapshot-{widget})"
    ":not(:has(>[data-mime-type],.aw-host:not([hidden]))){{display:none!important}}"
)


class Element(NamedTuple):
    """An HTML element or a control. As a tuple, it goes into JSON as it is."""

    name: str
    attributes: dict[str, Any]
    children: list["Node"]


class Html(str):
    """Trusted markup, which `to_html` writes as it is. Any other string is escaped."""

    __slots__ = ()


Node: TypeAlias = Element | str
Content: TypeAlias = Node | Iterable["Content"] | None


def tag(name: str, /, *children: Content, **attributes: Any) -> Element:
    """Build an element. "p.quiet" has the class "aw-quiet", and `data_x` stands for "data-x"."""
    name, *classes = name.split(".")
    attributes.setdefault("class_", " ".join(f"aw-{each}" for each in classes if each) or None)
    named = {k.strip("_").replace("_", "-"): v for k, v in attributes.items() if v is not None}
    return Element(name, named, _nodes(children))


def _nodes(content: Content) -> list[Node]:
    if isinstance(content, Element | str):
        return [content] if content else []
    return [node for each in content or () for node in _nodes(each)]


def unfolded(content: Content, opened: Collection[str] = ()) -> list[Node]:
    """What a static display shows of a tree, with some more parts `opened` than usual."""
    opened, shown = {*opened, *_OPEN_WHEN_STATIC}, list[Node]()
    for node in _nodes(content):
        if isinstance(node, str):
            shown.append(node)
            continue
        rest = dict(node.attributes)
        if rest.pop("when", "static") in opened and rest.pop("unless", None) not in opened:
            children = unfolded(node.children, opened)
            shown += children if node.name.istitle() else [Element(node.name, rest, children)]
    return shown


def snapshot(content: Content, widget: str = "", stamp: str = "") -> Element:
    """A static card, for wherever the live view cannot run.

    `widget` is an id by which a live view finds its snapshot, and `stamp` tells the view whether
    the snapshot is up to date.
    """
    marks = f" aw-snapshot-{widget} aw-stamp-{stamp}" if widget else ""
    hiding = widget and tag("style", Html(_HIDE_DEAD_WIDGET.format(widget=widget)))
    classes = f"aw-snapshot{marks} tex2jax_ignore mathjax_ignore"
    return tag("div", hiding, unfolded(content), class_=classes)


def style_sheet() -> str:
    """The styles of the snapshots in a page of our own."""
    return "".join(
        f"{':where(.aw-snapshot) ' * (name != '.aw-snapshot')}{name}{{{style}}}"
        for name, style in _STYLES.items()
    )


def to_html(node: Node, has_inline_styles: bool = False) -> str:
    """Write a node as HTML. An untrusted notebook keeps styles only if they are inline."""
    if isinstance(node, str):
        return node if isinstance(node, Html) else _escaped(node)
    attributes = {key: value for key, value in node.attributes.items() if key != "words"}
    if has_inline_styles:
        selectors = [node.name, *(f".{each}" for each in attributes.get("class", "").split())]
        styles = [*map(_STYLES.get, selectors), attributes.get("style")]
        attributes |= {"style": ";".join(filter(None, styles))} if any(styles) else {}
    written = "".join(f' {key}="{_attribute(value)}"' for key, value in attributes.items())
    content = "".join(to_html(child, has_inline_styles) for child in node.children)
    return f"<{node.name}{written}>" + f"{content}</{node.name}>" * (node.name != "img")


def _attribute(value: Any) -> str:
    # An export to Markdown embeds this HTML. There a blank line would end it, and some renderers
    # look inside it for links, code and maths.
    escaped = re.sub(r"\r\n?", "\n", html.escape(str(value))).replace("\0", "")
    return re.sub(r"[\n\[*`$\\]", lambda found: f"&#{ord(found[0])};", escaped)


def _escaped(text: str) -> str:
    # Notebooks typeset maths in HTML, but not if a delimiter is in an element of its own.
    return _attribute(text).replace("&#36;", "<span>$</span>").replace("&#92;", "<span>\\</span>")


def shorten(text: str, longest: int = _LONGEST_VALUE) -> str:
    """Cut a long text, such as a cell's value, and end it with an ellipsis."""
    return text if len(text) <= longest else text[: longest - 1] + "…"


def one_line(text: str) -> str:
    """Replace control characters, which could break a table, steer a terminal or reverse text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+", " ", text)
