"""What the static forms say of a row's reasons and counterfactuals."""

from collections.abc import Iterator

from anchors_widget.view.blocks import Block, Content, Grid, GridRow, InlineBar, Paragraph, Span
from anchors_widget.view.description import ChangesView, FindingsView, Influence, View


def main_reasons(view: View, findings: FindingsView) -> Iterator[Block]:
    if reasons := findings["reasons"]:
        against = reasons["against"] and f" Counting the other way: {reasons['against']}."
        lead = f"{view['no_short_rule']} Main reasons:".strip()
        yield Paragraph(lead, [f"{reasons['main']}.", Span(against, "quiet")])
    if findings["problem"]:
        yield Paragraph("", findings["problem"], "quiet")


def push_cell(influence: Influence | None, is_first: bool) -> Content:
    """A group's push goes beside the first of its features."""
    if influence is None:
        return ""
    if not is_first:
        return Span(f"with {influence['group']}", "quiet")
    group = Span(influence["group"] and f" ({influence['group']})", "quiet")
    push = influence["push"]
    return [InlineBar(push["size"], True), push["text"], group] if push else "none clear"


def what_would_change_it(changes: ChangesView) -> Iterator[Block]:
    yield Paragraph("What would change it:", Span(changes["note"], "quiet"), "section")
    rows = []
    for change in changes["found"]:
        parts = (f"{d['name']} were {d['new']}, not {d['old']}" for d in change["differences"])
        rows.append(GridRow([", and ".join(parts), Span(change["outcome"], "flips")]))
    if rows:
        yield Grid(["If", "The model says"], rows)
