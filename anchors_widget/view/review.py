"""A review's index of cases, and the page that `Review.save` writes.

On the page, js/src/review/ makes the index sortable and opens one case at a time. Each case is also
there as static HTML inside <noscript>, for printing and for a reader without scripts. A browser
that runs scripts skips that part, so a page of hundreds of cases opens at once.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from anchors_widget._utils.formatting import (
    format_label,
    format_value,
    join_words,
    percent,
    plural,
    rounded,
)
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.review import Case, Review
from anchors_widget.view.anchor import describe, screen
from anchors_widget.view.counterfactuals import change_in_words, changes_table
from anchors_widget.view.details import accuracy_in_words, counts_only_itself, settings_of
from anchors_widget.view.markup import Content, Element, shorten, snapshot, tag
from anchors_widget.view.parts import Line, fact_list, joined, out_of, table_of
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
_Naming: TypeAlias = Callable[[int, Case], Content]  # draws a case's name, given its position
# What a reviewer has to look at, by the word that marks such a case in the index.
_FLAGS = {
    "wrong": "The model is wrong",
    "protected": "A protected feature is a reason or a condition",
    "close call": "The prediction is a close call",
    "no rule": "No rule could be certified",
    "failed": "The explanation failed, in whole or in part,",
}


def review_outline(review: Review) -> Iterator[Content]:
    """The static display of a review: what to look at, and the first few lines of its index."""
    yield tag("h3", f"A review of {plural(len(review), 'case')}")
    yield _overview(review, _name)
    yield table_of("Cases", _index(review, _name)[:_CASES_IN_A_NOTEBOOK])
    hidden = len(review) - _CASES_IN_A_NOTEBOOK
    more = f"Not shown: {hidden:,} more. " if hidden > 0 else ""
    yield tag("p.quiet", f"{more}save(path) writes every case in full, as one page.")


def _flags(case: Case) -> list[str]:
    explained = case.anchor or case.reasons
    score = None if explained is None else explained.model_score
    applies = {
        "wrong": case.is_right is False,
        "protected": case._protected,
        "close call": score and score.is_close,
        "no rule": case.anchor and case.anchor.status == "not_reached",
        "failed": case.error is not None,
    }
    return [flag for flag in _FLAGS if applies[flag]]


def _overview(review: Review, named: _Naming) -> Iterator[Content]:
    """Name the cases that need a look, and count the predictions.

    The cases may have been picked by hand, so no share of them is offered as the model's accuracy.
    """
    flags = list(map(_flags, review))
    for flag, text in _FLAGS.items():
        if places := [at for at, each in enumerate(flags) if flag in each]:
            lead = tag("b", f"{text} in {plural(len(places), 'case')}:")
            first, *rest = (named(at, review[at]) for at in places[:_CASES_NAMED])
            end = " and others." if len(places) > _CASES_NAMED else "."
            yield tag("p", lead, " ", first, ([", ", each] for each in rest), end)
    counts = Counter(case.anchor.outcome for case in review if case.anchor).most_common()
    said = [f"“{outcome}” for {plural(n, 'case')}" for outcome, n in counts[:_OUTCOMES_NAMED]]
    if others := sum(n for _, n in counts[_OUTCOMES_NAMED:]):
        said.append(f"something else for {others:,}")
    text = "" if any(flags) else "No case stands out. "
    text += f"The model says {join_words(said, 'and')}." if said else ""
    text += " The run was interrupted, so later rows are left out." if review.interrupted else ""
    yield tag("p", text)


# The index


def _index(review: Review, named: _Naming) -> list[Line]:
    """A line for each case."""
    ids = _id_columns(review)
    names = {case.score_name for case in review if case.score_name}
    # With several classes, each case has the score of its own class.
    score_name = names.pop() if len(names) == 1 else "score of the prediction"

    def line(position: int, case: Case) -> Line:
        anchor = case.anchor
        ruled = anchor if anchor and anchor.status != "not_reached" else None
        yield "Case", named(position, case)
        yield "No.", _sortable(str(position + 1), position)
        yield from ((name, values.get(position)) for name, values in ids.items())
        yield "Prediction", shorten(anchor.outcome) if anchor else None
        yield score_name[:1].upper() + score_name[1:], _score(case, anchor) if anchor else None
        yield "True outcome", None if case.truth is None else _truth(case)
        flags = (
            f"{each}: {case._protected}" if each == "protected" else each for each in _flags(case)
        )
        yield "Look at", "; ".join(flags)
        yield "Main reasons", _wide(reasons_in_words(case))
        yield "Rule", _rule(conditions(ruled)) if ruled else None
        yield "Precision", _precision(ruled) if ruled else None
        yield "Coverage", _sortable(percent(ruled.coverage), ruled.coverage) if ruled else None
        yield "Right under the rule", _accuracy(case, ruled) if ruled else None
        yield "What would change it", _wide(best_change_in_words(case))

    return [line(position, case) for position, case in enumerate(review)]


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


def _wide(text: str | None) -> Element | None:
    return tag("td.wide", text) if text else None


def _sortable(text: str, number: float | None, **attributes: str) -> Element:
    """A cell that is sorted by a number, and not by its text."""
    key = None if number is None else repr(float(number))
    return tag("td", text, data_number=key, **attributes)


def _precision(anchor: Anchor) -> Element:
    share = anchor.evidence.precision.share
    return _sortable(percent(share, bounds=[anchor.threshold]), share)


def _score(case: Case, anchor: Anchor) -> Content:
    model_score = None if case.reasons is None else case.reasons.model_score
    if case.score is None:
        return None
    if model_score and model_score.is_probability:
        return _sortable(percent(case.score, 0, bounds=model_score.cutoffs), case.score)
    cutoffs = model_score.cutoffs if model_score else anchor.cutoffs
    return _sortable(score_text(case.score, cutoffs), case.score)


def _accuracy(case: Case, anchor: Anchor) -> Content:
    if (accuracy := case.best_accuracy) is None:
        return None
    is_reviewed = anchor.evidence.accuracy is None
    counts_itself = case.is_right is not None if is_reviewed else counts_only_itself(anchor)
    if accuracy.covered.total <= counts_itself:
        return "no other row to count"
    worse = ", clearly less than for this prediction" if accuracy.is_clearly_worse else ""
    return _sortable(out_of(accuracy.covered) + worse, accuracy.covered.share)


def _rule(listed: list[str]) -> Element:
    whole, rest = joined(listed), len(listed) - _CONDITIONS_NAMED
    short = joined([*listed[:_CONDITIONS_NAMED], f"{rest} more"]) if rest > 1 else whole
    return _sortable(short, len(listed), title=whole, class_="aw-wide")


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
    index = table_of("Cases", _index(review, _searchable), id="aw-index")
    front: list[Content] = [tag("h2", "What to look at"), _overview(review, _link)]
    front += [tag("h2", "Cases"), tag("p.aside", _HOW_TO_READ), index]
    if summary:
        front.append(tag("h2", "The rules that cover most", id="aw-summary"))
        front.append(tag("div", snapshot(summary), id="aw-report"))
    sections, packed = [], []
    for position, case in enumerate(review.cases):
        heading = _heading(position, case)
        data, static = _described(case, dict(review.groups))
        packed.append(embedded({"heading": heading, **data}, f"aw-data-{position}"))
        parts = tag("h2", heading), snapshot(static), tag("a", "All cases", href="#aw-index")
        sections.append(tag("section.static-case", parts, id=f"case-{position}"))
    front_page = tag("div", tag("h1", title), front, _model(review), id="aw-front")
    main = tag("main", front_page, tag("div", id="aw-case"), tag("noscript", sections))
    return whole_page(title, {"kind": "review", "summary": summary}, [main, packed])


def _model(review: Review) -> Iterator[Content]:
    """List the model's settings. They appear again if it was refitted during the review."""
    listed = (tuple(settings_of(case.anchor)) for case in review.cases if case.anchor)
    for each in dict.fromkeys(listed):
        facts = (tag("div", tag("dt", name), tag("dd", value)) for name, value in each if value)
        yield tag("h2", "The model"), tag("dl", facts)


def _link(position: int, case: Case) -> Element:
    return tag("a", _name(position, case), href=f"#case-{position}")


def _searchable(position: int, case: Case) -> Element:
    """The first cell of a case's line, with what js/src/review/table.tsx finds the case by."""
    anchor = case.anchor
    # A search for one of the keys finds only the cases that have it.
    keys = [_name(position, case), str(position + 1), anchor.outcome if anchor else ""]
    values = (shorten(str(each.value)) for each in anchor.scene.features) if anchor else ()
    search = {"data_keys": json.dumps(keys + _flags(case)), "data_values": " ".join(values)}
    return tag("th", _link(position, case), scope="row", **search)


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
        text = accuracy_in_words(case.accuracy, anchor.outcome, "reviewed case", is_counted)
        text += " Only the reviewed cases are counted, and they may not be typical of the model."
        view["details"] = tag("div", fact_list([("Accuracy", text)]), view["details"])
    tabs = {} if case.reasons is None else {"reasons": waterfall(case.reasons, groups)}
    if case.counterfactuals is not None:
        tabs["changes"] = changes_table(case.counterfactuals)
    problem = f"A part of this case failed. {shorten(case.error)}" if case.error else ""
    data = {"shown": {"view": view, "tabs": tabs}, "problem": problem}
    return data, [problem and tag("p.notice", problem), screen(view, tabs)]
