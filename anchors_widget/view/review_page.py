"""A review as one page. js/src/review/ makes its index sortable, and opens a case in the live view.

Each case is also there in static form, for a reader with no scripts and for paper. A browser with
scripts does not build what is in <noscript>, and unpacks only the case that is opened, so a page
of hundreds opens at once.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from anchors_widget._utils.formatting import plural
from anchors_widget.records.review_record import CaseRecord, ReviewRecord
from anchors_widget.view.accuracy import accuracy_view
from anchors_widget.view.blocks import Block, Paragraph
from anchors_widget.view.describe import describe, facts, make_read_only
from anchors_widget.view.describe_findings import describe_findings
from anchors_widget.view.describe_summary import describe_summary
from anchors_widget.view.features import shorten
from anchors_widget.view.html import to_html
from anchors_widget.view.markup import Html, tag
from anchors_widget.view.outline import anchor_outline, summary_outline
from anchors_widget.view.page import embedded, whole_page
from anchors_widget.view.review_index import Cell, case_name, index_table, overview, truth_text

_SAMPLES_KEPT = 4
_STYLE = re.compile(r'<(\w+) style="([^"]*)"')  # a user's own quotes and brackets are escaped
_HOW_TO_READ = (
    "A rule's precision is how often the model keeps its prediction while the rule holds, and not "
    "how often it is right. Its coverage is the share of the data that meets it. Reasons say what "
    "pushed the model, and changes what it would answer: neither is advice, or shows cause."
)


def review_page(review: ReviewRecord) -> str:
    title = f"A review of {plural(len(review.cases), 'prediction')}"
    summary = review.summary and describe_summary(review.summary)
    front = [tag("p", overview(review)), *_model(review)]
    front += [tag("h2", "Cases"), tag("p", _HOW_TO_READ, class_="aw-aside"), _index(review)]
    if summary:
        static = to_html(summary_outline(summary))
        front += [
            tag("h2", "The rules that cover most", id="aw-summary"),
            tag("div", static, id="aw-report"),
        ]
    sections, packed = [], []
    for position, case in enumerate(review.cases):
        heading = _heading(position, case)
        data, outline = _described(case, dict(review.groups))
        packed.append(embedded({"heading": heading, **data}, f"aw-data-{position}"))
        parts = tag("h2", heading), to_html(outline), tag("a", "All cases", href="#aw-index")
        sections.append(tag("section", parts, id=f"case-{position}", class_="aw-static-case"))
    cases, styles = _with_shared_styles("".join(sections))
    main = tag(
        "main",
        tag("div", tag("h1", title), front, id="aw-front"),
        tag("div", id="aw-case"),
        tag("noscript", cases),
    )
    return whole_page(title, {"kind": "review", "summary": summary}, [main, *packed], styles)


def _model(review: ReviewRecord) -> Iterator[Html]:
    """More than one, if the model was refitted while the review ran."""
    listed = (tuple(facts(case.anchor)) for case in review.cases if case.anchor)
    for each in dict.fromkeys(listed):
        yield tag("h2", "The model")
        yield tag("dl", (tag("div", tag("dt", name), tag("dd", value)) for name, value in each))


def _index(review: ReviewRecord) -> Html:
    def cell(each: Cell) -> Html:
        number = "" if each.number is None else repr(float(each.number))
        return tag("td", each.text, data_number=number, title=each.whole)

    headings, lines = index_table(review)
    rows = (
        tag("tr", tag("th", tag("a", name.text, href=f"#case-{at}"), scope="row"), map(cell, rest))
        for at, (name, *rest) in enumerate(lines)
    )
    head = tag("thead", tag("tr", (tag("th", text, scope="col") for text in headings)))
    return tag("div", tag("table", head, tag("tbody", rows)), id="aw-index")


def _heading(position: int, case: CaseRecord) -> str:
    heading = f"Case {case_name(position, case)}"
    if case.truth is None:
        return heading
    mark = {None: "", True: ", so the model is right", False: ", so the model is wrong"}
    return f"{heading} · true outcome: {truth_text(case)}{mark[case.is_right]}"


def _described(case: CaseRecord, groups: dict[Any, Any]) -> tuple[dict[str, Any], list[Block]]:
    if (anchor := case.anchor) is None:
        problem = f"This case could not be explained. {shorten(str(case.error))}"
        return {"problem": problem}, [Paragraph("", problem)]
    view = describe(anchor, most_samples=_SAMPLES_KEPT, advises=False)
    make_read_only(view)
    if case.accuracy and not view["accuracy"]:
        view["accuracy"] = accuracy_view(
            case.accuracy, anchor.outcome, "reviewed case", case.is_right is not None, True
        )
    problem = f"A part of this case failed. {shorten(case.error)}" if case.error else ""
    findings = describe_findings(case.reasons, case.counterfactuals, groups, problem)
    # The settings stand once, at the front.
    outline = list(anchor_outline(view, findings))[:-1]
    return {"shown": {"view": view, "findings": findings}}, outline


def _with_shared_styles(markup: str) -> tuple[Html, str]:
    """Snapshots style each element by itself, which would be most of the page."""
    counts = Counter(style for _, style in _STYLE.findall(markup))
    classes = {style: f"s{n}" for n, (style, count) in enumerate(counts.most_common()) if count > 2}

    def shared(found: re.Match[str]) -> str:
        return f"<{found[1]} class={classes[found[2]]}" if found[2] in classes else found[0]

    rules = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    return Html(_STYLE.sub(shared, markup)), rules
