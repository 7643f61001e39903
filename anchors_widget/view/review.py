"""A review's index of cases, and the page that `Review.save` writes.

On the page, js/src/review/ makes the index sortable and opens one case at a time. Each case is also
there as static HTML inside <noscript>, for printing and for a reader without scripts. A browser
that runs scripts skips that part, so a page of hundreds of cases opens at once.
"""

from collections import Counter
from collections.abc import Iterator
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

_CASES_IN_A_NOTEBOOK, _OUTCOMES_NAMED, _CONDITIONS_NAMED = 10, 6, 3

_EXAMPLES_KEPT = 4
_HOW_TO_READ = (
    "A rule's precision is how often the model keeps its prediction while the rule holds, and not "
    "how often it is right. Its coverage is the share of the data that meets it. Reasons say what "
    "counted for a prediction, and changes what it would answer: neither is advice, or shows cause."
)


# The index


class Cell(NamedTuple):
    """One cell of the index."""

    text: str
    number: float | None = None  # the key to sort by, if not the text
    whole: str = ""  # the full text, if `text` is shortened


_EMPTY = Cell("")
_HEADINGS = (
    "Case",
    "Prediction",
    "Score",
    "True outcome",
    "Main reasons",
    "Rule",
    "Precision",
    "Coverage",
    "Right under the rule",
    "What would change it",
)


def review_outline(review: Review) -> Iterator[Content]:
    """The static display of a review: the first few lines of its index."""
    yield tag(
        "p", tag("b", f"A review of {plural(len(review.cases), 'case')}."), " ", overview(review)
    )
    headings, lines = index_table(review)
    shown = lines[:_CASES_IN_A_NOTEBOOK]
    yield table("Cases", headings, (row(*(cell.text for cell in line)) for line in shown))
    more = f"Not shown: {len(lines) - len(shown):,} more. " * (len(lines) > len(shown))
    yield tag("p.quiet", f"{more}save(path) writes every case in full, as one page.")


def overview(review: Review) -> str:
    """A few sentences that count the predictions, the certified rules and the failures."""
    anchors = [case.anchor for case in review.cases if case.anchor]
    counts = Counter(anchor.outcome for anchor in anchors).most_common()
    said = [
        f"“{outcome}” for {plural(count, 'case')}" for outcome, count in counts[:_OUTCOMES_NAMED]
    ]
    rest = sum(count for _, count in counts[_OUTCOMES_NAMED:])
    said += [f"something else for {rest:,}"] * bool(rest)
    certified = sum(bool(anchor.evidence.certification) for anchor in anchors)
    sentences = [f"The model says {join_words(said, 'and')}."] * bool(said)
    if marks := [case.is_right for case in review.cases if case.is_right is not None]:
        sentences.append(
            f"It is right for {sum(marks):,} of the {len(marks):,} with a known outcome."
        )
    sentences.append(f"A rule is certified for {certified:,} of {len(review.cases):,}.")
    if failed := sum(case.error is not None for case in review.cases):
        sentences.append(f"{failed:,} could not be explained in full.")
    if review.interrupted:
        sentences.append("The run was interrupted, so later rows are left out.")
    return " ".join(sentences)


def index_table(review: Review) -> tuple[list[str], list[list[Cell]]]:
    """The headings and the lines. A column with nothing in it is left out."""
    lines = [_line(position, case) for position, case in enumerate(review.cases)]
    headings = [name for name in _HEADINGS if any(line.get(name, _EMPTY).text for line in lines)]
    cells = [[line.get(name, _EMPTY) for name in headings] for line in lines]
    names = {name for case in review.cases if (name := case.score_name)}
    if len(names) == 1:
        name = names.pop()
        headings[headings.index("Score")] = name[:1].upper() + name[1:]
    elif names:  # with several classes, each case has the score of its own class
        headings[headings.index("Score")] = "Score of the prediction"
    return headings, cells


def _line(position: int, case: Case) -> dict[str, Cell]:
    """The cells of one case, by heading."""
    line = {"Case": Cell(case_name(position, case))}
    if case.truth is not None:
        mark = {None: "", True: "✓ ", False: "✕ "}[case.is_right]
        line["True outcome"] = Cell(mark + truth_text(case))
    if (anchor := case.anchor) is None:
        return line | {"Prediction": Cell("could not be explained")}
    precision = anchor.evidence.precision.share
    if case.score is not None:
        model_score = None if case.reasons is None else case.reasons.model_score
        cutoffs = model_score.cutoffs if model_score else anchor.cutoffs
        line["Score"] = Cell(score_text(case.score, cutoffs), case.score)
    is_certified = anchor.status != "not_reached"
    if is_certified and (accuracy := case.best_accuracy):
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
        "Rule": _rule(conditions(anchor)) if is_certified else Cell("none certified"),
        "Precision": Cell(percent(precision, bounds=[anchor.threshold]), precision)
        if is_certified
        else _EMPTY,
        "Coverage": Cell(percent(anchor.coverage), anchor.coverage) if is_certified else _EMPTY,
        "What would change it": Cell(best_change_in_words(case) or ""),
    }


def _rule(listed: list[str]) -> Cell:
    whole, rest = joined(listed), len(listed) - _CONDITIONS_NAMED
    if rest <= 1:
        return Cell(whole, len(listed))
    return Cell(joined([*listed[:_CONDITIONS_NAMED], f"{rest} more"]), len(listed), whole)


def case_name(position: int, case: Case) -> str:
    return shorten(format_label(position if case.label is None else case.label))


def truth_text(case: Case) -> str:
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
    front = [tag("p", overview(review)), *_model(review)]
    front += [tag("h2", "Cases"), tag("p", _HOW_TO_READ, class_="aw-aside"), _index(review)]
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
        tag("div", tag("h1", title), front, id="aw-front"),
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
    def cell(each: Cell) -> Element:
        number = None if each.number is None else repr(float(each.number))
        return tag("td", each.text, data_number=number, title=each.whole or None)

    headings, lines = index_table(review)
    rows = (
        tag("tr", tag("th", tag("a", name.text, href=f"#case-{at}"), scope="row"), map(cell, rest))
        for at, (name, *rest) in enumerate(lines)
    )
    head = tag("thead", tag("tr", (tag("th", text, scope="col") for text in headings)))
    return tag("div", tag("table", head, tag("tbody", rows)), id="aw-index")


def _heading(position: int, case: Case) -> str:
    heading = f"Case {case_name(position, case)}"
    if case.truth is None:
        return heading
    mark = {None: "", True: ", so the model is right", False: ", so the model is wrong"}
    return f"{heading} · true outcome: {truth_text(case)}{mark[case.is_right]}"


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
