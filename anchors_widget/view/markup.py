"""Building HTML in which a string is text unless it is marked as markup."""

import html
import re
from collections.abc import Iterable


class Html(str):
    """Markup that `tag` made. Any other string is escaped."""

    __slots__ = ()


def tag(name: str, *children: "str | Iterable[str]", **attributes: str) -> Html:
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(value)}"'
        for key, value in attributes.items()
        if value or key == "alt"
    )
    if name == "img":
        return Html(f"<img{written}>")
    parts = (part for child in children for part in ([child] if isinstance(child, str) else child))
    return Html(f"<{name}{written}>{''.join(map(_escaped, parts))}</{name}>")


def _escaped(text: str) -> str:
    if isinstance(text, Html):
        return text
    # Notebooks typeset maths in HTML, but not across elements.
    escaped = re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))
    # An export to Markdown embeds this HTML. There a blank line would end it, and some renderers
    # look inside it for links and code.
    escaped = re.sub(r"\r\n?", "\n", escaped).replace("\0", "")
    return re.sub(r"[\n\[*`]", lambda found: f"&#{ord(found[0])};", escaped)
