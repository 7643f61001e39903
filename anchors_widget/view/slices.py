"""Draw slices, and a model's outcomes and errors by group, for a reader who is not technical."""

from collections.abc import Iterator
from itertools import groupby

from anchors_widget._utils.formatting import (
    exact_percent,
    format_number,
    join_words,
    percent,
    plural,
)
from anchors_widget.results.display_data import Wording
from anchors_widget.results.slices import Slice, Slices
from anchors_widget.results.summary import Group, Groups
from anchors_widget.rules.count import Count
from anchors_widget.view.details import interval_text
from anchors_widget.view.markup import Content, Element, one_line, tag
from anchors_widget.view.parts import clauses, out_of, row, stretch, table

_OUTCOMES_SHOWN, _PROXIES_NAMED = 6, 5
_ONE_SIDED = 0.5  # Errors are mostly to one side if their mean is this share of their mean size.
# The heading and the explanation of a table of slices, by (is a comparison, holds blind spots).
_HEADINGS = {
    (False, True): (
        "Blind spots",
        "The model is wrong here more often than on other rows where it is just as confident.",
    ),
    (False, False): ("Hard groups", "The model does worse here than it does overall."),
    (True, True): (
        "Unexpected differences",
        "The models differ more here than on other rows where one of them is just as confident.",
    ),
    (True, False): (
        "Above-average differences",
        "The models differ more here than they do overall.",
    ),
}


def slices_card(result: Slices, models: str = "") -> Iterator[Content]:
    """Draw a headline, and a table for each kind of slice."""
    is_comparison, whole = len(result.models) > 1, result.all_rows
    yield tag("h2.title", _headline(result)), tag("p", f"{models} {_overview(result)}".strip())
    measure = ("Wrong", "Disagree") if whole.rate else ("Average error", "Average difference")
    header = [
        "Group",
        tag("th.number", "Rows"),
        measure[is_comparison],
        tag("th.number", "Expected"),
    ]
    longest = 1.0 if whole.rate else max((each._loss for each in result), default=1.0)
    for is_blind_spot, run in groupby(result, lambda each: each.is_blind_spot):
        name, meaning = _HEADINGS[is_comparison, is_blind_spot]
        yield tag("h3", name), tag("p.quiet", meaning)
        yield table(name, [*header, "What happens"], (_row(result, s, longest) for s in run))
    yield tag("p.quiet", _method(result))


def slices_prose(result: Slices, wording: Wording) -> str:
    """Write a paragraph about all rows, and one about each slice."""
    paragraphs = [f"{_headline(result)} {_overview(result)}"]
    for each in result:
        where = " and ".join(map(wording.condition, each.rule))
        paragraphs.append(
            f"Where {where}, {_measured(result, each)}, against an expected "
            f"{_figure(each, each.expected)}. {_what_happens(result, each)}".strip()
        )
    return "\n\n".join(map(one_line, [*paragraphs, _method(result)]))


def _figure(each: Slice, loss: float) -> str:
    return percent(loss, 0 if loss >= 0.1 else 1) if each.rate else format_number(loss, 3)


def _measured(result: Slices, each: Slice) -> str:
    figure, rows = _figure(each, each._loss), plural(each.size, "row")
    if each.rate:
        subject = "the two models disagree" if result.models[1:] else "the model is wrong"
        return f"{subject} on {figure} of {rows}"
    subject = "the two models differ" if result.models[1:] else "the model is off"
    return f"{subject} by {figure} on average, over {rows}"


def _headline(result: Slices) -> str:
    return f"T{_measured(result, result.all_rows)[1:]}."


def _overview(result: Slices) -> str:
    whole, part = result.all_rows, result.in_slices
    if part is None:
        subject = "the models differ clearly more" if result.models[1:] else "it is clearly worse"
        text = f"Nothing stands out: we found no group where {subject}."
    else:
        share = part._loss * part.size / (whole._loss * whole.size)
        what = ("error", "difference")[len(result.models) - 1]
        text = (
            f"{'One group holds' if len(result) == 1 else f'{len(result)} groups hold'} "
            f"{percent(part.size / whole.size, 0)} of the rows and {percent(min(share, 1), 0)} of "
            f"the {f'{what}s' if whole.rate else f'total {what}'}."
        )
    text += f" {_who_is_right(whole)}".rstrip()
    if result.left_out:
        how = "in judging which model is right" if result.models[1:] else "here"
        text += f" Not counted {how}: {plural(result.left_out, 'row')} with no true value."
    return text


def _row(result: Slices, each: Slice, longest: float) -> Element:
    fill = tag("span.fill.wrong", style=stretch(0, each._loss / longest))
    mark = tag("span.mark", style=f"margin-left:{each.expected / longest:.1%}")
    return row(
        tag("td.group", clauses(list(map(result.wording.condition, each.rule)))),
        tag("td.number", f"{each.size:,}"),
        tag("td.value", tag("span.track.rate", fill, mark), tag("b", _figure(each, each._loss))),
        tag("td.number", _figure(each, each.expected)),
        _what_happens(result, each),
    )


def _what_happens(result: Slices, each: Slice) -> str:
    is_comparison, bias = len(result.models) > 1, each.bias or 0
    if each.usual and is_comparison:
        text = "Mostly the first says “{}” and the second “{}”.".format(*each.usual)
    elif each.usual:
        text = "It mostly says “{}” when the truth is “{}”.".format(*each.usual)
    elif abs(bias) > _ONE_SIDED * each._loss:
        words = ("The first predicts less", "The first predicts more")
        words = words if is_comparison else ("It predicts too little", "It predicts too much")
        text = f"{words[bias > 0]}, by {format_number(abs(bias), 3)} on average."
    else:
        text = f"The {'differences' if is_comparison else 'errors'} are of mixed kinds."
    return f"{text} {_who_is_right(each)}".strip()


def _who_is_right(each: Slice) -> str:
    a, b, right = each.a_right, each.b_right, "right" if each.rate else "closer"
    if a is None or b is None or not a.total:
        return ""
    lead = {
        "a": "The first is better",
        "b": "The second is better",
        "": "Neither is clearly better",
    }
    return (
        f"{lead[each.better or '']}: where they differ, the first is {right} on "
        f"{plural(a.hits, 'row')} and the second on {b.hits:,}."
    )


def _method(result: Slices) -> str:
    confidence = exact_percent(result.confidence)
    text = f"A group is listed only if chance is ruled out, at {confidence} confidence. "
    if not result:
        return text + "A small group or a small gap can go unnoticed."
    return text + (
        "Groups can overlap. They were picked for their high figures, which may be a little lower "
        "on new rows."
    )


def groups_card(result: Groups, wording: Wording) -> Iterator[Content]:
    """Draw the outcomes and the errors of each group, and the features that stand in for it."""
    by, groups = wording.name(result.by), result.groups
    shown = range(min(len(result.outcomes), _OUTCOMES_SHOWN))
    # Of two outcomes, the rarer one tells the whole story.
    at = int(len(shown) == 2)
    low, *_, high = sorted(groups, key=lambda group: group.outcomes[at].share or 0)
    ends = (f"{percent(g.outcomes[at].share, 0)} of the group “{g.name}”" for g in (low, high))
    yield tag("h2.title", f"The model predicts “{result.outcomes[at]}” for {' and '.join(ends)}.")
    columns = {f"Predicted “{result.outcomes[i]}”": [g.outcomes[i] for g in groups] for i in shown}
    yield _by_group(by, groups, {name: list(map(_share, c)) for name, c in columns.items()})
    if any(group.wrong for group in groups):
        wrong = {"Wrong": [group.wrong for group in groups]}
        for i in shown if len(shown) <= _OUTCOMES_SHOWN // 2 else ():
            name = f"Wrong when the truth is “{result.outcomes[i]}”"
            wrong[name] = [group.missed[i] if group.missed else None for group in groups]
        yield _by_group(by, groups, {n: [_share(x, "wrong") for x in c] for n, c in wrong.items()})
    elif any(group.mean_error is not None for group in groups):
        sizes = ["–" if g.mean_error is None else format_number(g.mean_error, 3) for g in groups]
        yield _by_group(by, groups, {"Average error": list(sizes)})
    yield tag(
        "p.quiet",
        "In brackets are the count and its 95% interval. Figures for fewer than five rows are left "
        "out. A gap between groups does not by itself show that the model is fair or unfair.",
    )
    yield tag("h3", f"Features that stand in for {by}")
    seen = f"{by} is{' not' * (not result.is_input)} one of the model's inputs."
    named = [f"{wording.name(name)} ({v:.2f})" for name, v in result.proxies[:_PROXIES_NAMED]]
    yield tag(
        "p",
        f"The column {seen} The model {'also ' * result.is_input}uses features that reveal it: "
        f"{join_words(named, 'and')}. A strength of 0 means no link, and 1 means that the feature "
        "gives it away."
        if named
        else f"The column {seen} No single {'other ' * result.is_input}feature that the model uses "
        "clearly reveals it, though several together might.",
    )


def _by_group(by: str, groups: tuple[Group, ...], columns: dict[str, list[Content]]) -> Element:
    rows = (
        row(tag("th", group.name, scope="row"), tag("td.number", f"{group.rows:,}"), *cells)
        for group, *cells in zip(groups, *columns.values(), strict=True)
    )
    return table(f"{next(iter(columns))}, by {by}", [by, tag("th.number", "Rows"), *columns], rows)


def _share(count: Count | None, style: str = "") -> Content:
    if count is None:
        return "–"
    evidence = f"({out_of(count)}; {interval_text(count, 0.95)})"
    fill = tag("span.track.short", tag(f"span.fill.{style}", style=stretch(0, count.share or 0)))
    return tag("td", fill, tag("b", percent(count.share)), " ", tag("span.why", evidence))
