"""A review's index of cases, and the page that `Review.save` writes.

On the page, js/src/review/ makes the index sortable and opens one case at a time. Each case is also
there as static HTML inside <noscript>, for printing and for a reader without scripts. A browser
that runs scripts skips that part, so a page of hundreds of cases opens at once.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

from anchors_widget._utils.formatting import (
    format_label,
    format_value,
    join_words,
    percent,
    plural,
    rounded,
)
from anchors_widget.results.review import Case, Review
from anchors_widget.view.anchor import describe, screen
from anchors_widget.view.counterfactuals import change_in_words, changes_table
from anchors_widget.view.details import accuracy_in_words, counts_only_itself, settings_of
from anchors_widget.view.markup import Content, Element, shorten, snapshot, tag
from anchors_widget.view.parts import fact_list, joined, out_of, row, table
from anchors_widget.view.reasons import reason_in_words, waterfall
from anchors_widget.view.report import embedded, whole_page
from anchors_widget.view.score import score_text
from anchors_widget.view.summary import summary_card
from anchors_widget.view.types import Display
from anchors_widget.view.verdict import conditions

_CASES_IN_A_NOTEBOOK, _CASES_NAMED, _OUTCOMES_NAMED, _CONDITIONS_NAMED = 10, 12, 6, 3
_EXAMPLES_KEPT, _ID_COLUMNS, _LONGEST_ID = 4, 2, 40
_HOW_TO_READ = (
    "A rule's precision is how often the model keeps its prediction while the rule holds, and not "
    "how often it is right. Its coverage is the share of the data that meets it. Reasons say what "
    "counted for a prediction, and changes what it would answer: neither is advice, or shows cause."
)
# What a reviewer has to look at, by the word that marks such a case in the index.
_FLAGS = {
    "wrong": "The model is wrong in {}",
    "protected": "A protected feature is a reason or a condition in {}",
    "close call": "The prediction is a close call in {}",
    "no rule": "No rule could be certified in {}",
    "failed": "The explanation failed, in whole or in part, in {}",
}
_HEADINGS = (
    "Prediction",
    "Score",
    "True outcome",
    "Look at",
    "Main reasons",
    "Rule",
    "Precision",
    "Coverage",
    "Right under the rule",
    "What would change it",
)


class Cell(NamedTuple):
    """One cell of the index."""

    text: str = ""
    number: float | None = None  # the key to sort by, if not the text
    whole: str = ""  # the full text, if `text` is shortened


def review_outline(review: Review) -> Iterator[Content]:
    """The static display of a review: what to look at, and the first few lines of its index."""
    yield (
        tag("h3", f"A review of {plural(len(review), 'case')}"),
        _overview(review, has_links=False),
    )
    headings, lines = _index_table(review)
    shown = lines[:_CASES_IN_A_NOTEBOOK]
    yield table("Cases", headings, (row(*(cell.text for cell in line)) for line in shown))
    more = f"Not shown: {len(lines) - len(shown):,} more. " * (len(lines) > len(shown))
    yield tag("p.quiet", f"{more}save(path) writes every case in full, as one page.")


def _flags(case: Case) -> list[str]:
    anchor, reasons = case.anchor, case.reasons
    features = [
        *(anchor.rule.features if anchor else ()),
        *(each.feature for each in reasons or ()),
    ]
    explained = anchor or reasons
    score = None if explained is None else explained.model_score
    applies = (
        case.is_right is False,
        explained is not None and not set(features).isdisjoint(explained.wording.protected),
        score and score.is_close,
        anchor and anchor.status == "not_reached",
        case.error is not None,
    )
    return list(compress(_FLAGS, applies))


def _overview(review: Review, has_links: bool) -> Iterator[Content]:
    """Name the cases that need a look, and count the predictions.

    The cases may have been picked by hand, so no share of them is offered as the model's accuracy.
    """
    flags = list(map(_flags, review))
    for flag, text in _FLAGS.items():
        if places := [at for at, each in enumerate(flags) if flag in each]:
            names = ((_name(at, review[at]), f"#case-{at}") for at in places[:_CASES_NAMED])
            links = [[", ", tag("a", name, href=to) if has_links else name] for name, to in names]
            links[0][0], more = " ", " and others" * (len(places) > _CASES_NAMED)
            yield tag(
                "p", tag("b", f"{text.format(plural(len(places), 'case'))}:"), links, f"{more}."
            )
    counts = Counter(case.anchor.outcome for case in review if case.anchor).most_common()
    said = [
        f"“{outcome}” for {plural(count, 'case')}" for outcome, count in counts[:_OUTCOMES_NAMED]
    ]
    rest = sum(count for _, count in counts[_OUTCOMES_NAMED:])
    said += [f"something else for {rest:,}"] * bool(rest)
    text = "No case stands out. " * (not any(flags))
    text += f"The model says {join_words(said, 'and')}." * bool(said)
    yield tag(
        "p", text + " The run was interrupted, so later rows are left out." * review.interrupted
    )


# The index


def _index_table(review: Review) -> tuple[list[str], list[list[Cell]]]:
    """The headings and the lines. A column with nothing in it is left out."""
    lines, ids = list(map(_line, review)), _id_columns(review)
    headings = [name for name in _HEADINGS if any(line.get(name, Cell()).text for line in lines)]
    cells = [
        [
            Cell(_name(at, case)),
            Cell(str(at + 1), at),
            *(Cell(values.get(at, "")) for values in ids.values()),
            *(line.get(name, Cell()) for name in headings),
        ]
        for at, (case, line) in enumerate(zip(review, lines, strict=True))
    ]
    if names := {name for case in review if (name := case.score_name)}:
        # With several classes, each case has the score of its own class.
        name = names.pop() if len(names) == 1 else "score of the prediction"
        headings[headings.index("Score")] = name[:1].upper() + name[1:]
    return ["Case", "No.", *ids, *headings], cells


def _id_columns(review: Review) -> dict[str, dict[int, str]]:
    """The columns that no rule may use and that tell all cases apart, with each case's value."""
    columns = defaultdict[str, dict[int, str]](dict)
    for at, anchor in enumerate(review.anchors):
        for each in anchor.scene.features if anchor else ():
            if anchor and not each.offered and isinstance(each.value, str | int):
                columns[anchor.wording.name(each.name)][at] = str(each.value)
    ids = [
        (name, values)
        for name, values in columns.items()
        if len({each for each in values.values() if len(each) <= _LONGEST_ID}) == len(values)
    ]
    return dict(ids[:_ID_COLUMNS])


def _line(case: Case) -> dict[str, Cell]:
    """The cells of one case, by heading."""
    line = {"Look at": Cell(", ".join(_flags(case)))}
    if case.truth is not None:
        line["True outcome"] = Cell(_truth(case))
    if (anchor := case.anchor) is None:
        return line
    if case.score is not None:
        model_score = None if case.reasons is None else case.reasons.model_score
        cutoffs = model_score.cutoffs if model_score else anchor.cutoffs
        line["Score"] = Cell(score_text(case.score, cutoffs), case.score)
    if anchor.status != "not_reached":
        precision = anchor.evidence.precision.share
        line["Rule"] = _rule(conditions(anchor))
        line["Precision"] = Cell(percent(precision, bounds=[anchor.threshold]), precision)
        line["Coverage"] = Cell(percent(anchor.coverage), anchor.coverage)
    if "Rule" in line and (accuracy := case.best_accuracy):
        is_reviewed = anchor.evidence.accuracy is None
        counts_itself = case.is_right is not None if is_reviewed else counts_only_itself(anchor)
        worse = ", clearly less than for this prediction" * accuracy.is_clearly_worse
        line["Right under the rule"] = (
            Cell(out_of(accuracy.covered) + worse, accuracy.covered.share)
            if accuracy.covered.total > counts_itself
            else Cell("no other row to count")
        )
    return line | {
        "Prediction": Cell(shorten(anchor.outcome)),
        "Main reasons": Cell(reasons_in_words(case) or ""),
        "What would change it": Cell(best_change_in_words(case) or ""),
    }


def _rule(listed: list[str]) -> Cell:
    whole, rest = joined(listed), len(listed) - _CONDITIONS_NAMED
    if rest <= 1:
        return Cell(whole, len(listed))
    return Cell(joined([*listed[:_CONDITIONS_NAMED], f"{rest} more"]), len(listed), whole)


def _name(position: int, case: Case) -> str:
    return shorten(format_label(position if case.label is None else case.label))


def _truth(case: Case) -> str:
    cutoffs = case.anchor.cutoffs if case.anchor else ()
    return shorten(format_value(rounded(case.truth, bounds=cutoffs)))


def reasons_in_words(case: Case) -> str | None:
    if (reasons := case.reasons) is None:
        return None
    return "; ".join(reason_in_words(each, reasons.wording) for each in reasons.strongest)


def best_change_in_words(case: Case) -> str | None:
    if (changes := case.counterfactuals) is None or not changes.found:
        return None
    best = changes.found[0]
    return f"“{best.outcome}” if {change_in_words(best.differences, changes.wording)}"


# The saved page


def review_page(review: Review) -> str:
    """The whole review as one self-contained HTML page."""
    title = f"A review of {plural(len(review.cases), 'prediction')}"
    summary = review.summary and summary_card(review.summary)
    front: list[Content] = [tag("h2", "What to look at"), _overview(review, has_links=True)]
    front += [tag("h2", "Cases"), tag("p.aside", _HOW_TO_READ), _index(review)]
    if summary:
        front += [
            tag("h2", "The rules that cover most", id="aw-summary"),
            tag("div", snapshot(summary), id="aw-report"),
        ]
    sections, packed = [], []
    for position, case in enumerate(review.cases):
        heading = _heading(position, case)
        data, static = _described(case, dict(review.groups))
        packed.append(embedded({"heading": heading, **data}, f"aw-data-{position}"))
        parts = tag("h2", heading), snapshot(static), tag("a", "All cases", href="#aw-index")
        sections.append(tag("section.static-case", parts, id=f"case-{position}"))
    main = tag(
        "main",
        tag("div", tag("h1", title), front, _model(review), id="aw-front"),
        tag("div", id="aw-case"),
        tag("noscript", sections),
    )
    return whole_page(title, {"kind": "review", "summary": summary}, [main, packed])


def _model(review: Review) -> Iterator[Element]:
    """List the model's settings. They appear again if it was refitted during the review."""
    listed = (tuple(settings_of(case.anchor)) for case in review.cases if case.anchor)
    for each in dict.fromkeys(listed):
        yield tag("h2", "The model")
        yield tag(
            "dl", (tag("div", tag("dt", name), tag("dd", value)) for name, value in each if value)
        )


def _index(review: Review) -> Element:
    """The table that js/src/review/table.tsx sorts and searches."""

    def cell(each: Cell) -> Element:
        number = None if each.number is None else repr(float(each.number))
        return tag("td", each.text, data_number=number, title=each.whole or None)

    def line(at: int, case: Case, cells: list[Cell]) -> Element:
        # A search for one of the keys finds only the cases that have it.
        anchor, name = case.anchor, cells[0].text
        keys = [name, str(at + 1), anchor.outcome if anchor else "", *_flags(case)]
        values = (
            " ".join(shorten(str(each.value)) for each in anchor.scene.features) if anchor else ""
        )
        link = tag("th", tag("a", name, href=f"#case-{at}"), scope="row")
        return tag("tr", link, map(cell, cells[1:]), data_keys=json.dumps(keys), data_values=values)

    headings, lines = _index_table(review)
    head = tag("thead", tag("tr", (tag("th", text, scope="col") for text in headings)))
    body = tag("tbody", map(line, range(len(review)), review, lines))
    return tag("div", tag("table", head, body), id="aw-index")


def _heading(position: int, case: Case) -> str:
    heading = f"Case {_name(position, case)}"
    if case.truth is None:
        return heading
    mark = {None: "", True: ", so the model is right", False: ", so the model is wrong"}
    return f"{heading} · true outcome: {_truth(case)}{mark[case.is_right]}"


def _described(case: Case, groups: dict[Any, Any]) -> tuple[dict[str, Any], Content]:
    """One case, as data for the script and as a static drawing."""
    if (anchor := case.anchor) is None:
        problem = f"This case could not be explained. {shorten(str(case.error))}"
        return {"problem": problem}, tag("p", problem)
    view = describe(anchor, Display(most_examples=_EXAMPLES_KEPT, for_report=True))
    if case.accuracy and not anchor.evidence.accuracy:
        is_counted = case.is_right is not None
        text = accuracy_in_words(case.accuracy, anchor.outcome, "reviewed case", is_counted, True)
        view["details"] = tag("div", fact_list([("Accuracy", text)]), view["details"])
    tabs = {} if case.reasons is None else {"reasons": waterfall(case.reasons, groups)}
    if case.counterfactuals is not None:
        tabs["changes"] = changes_table(case.counterfactuals)
    problem = f"A part of this case failed. {shorten(case.error)}" if case.error else ""
    data = {"shown": {"view": view, "tabs": tabs}, "problem": problem}
    return data, [problem and tag("p.notice", problem), screen(view, tabs)]
