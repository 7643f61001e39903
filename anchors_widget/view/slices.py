"""Draw slices, and a model's outcomes and errors by group, for a reader who is not technical."""

from collections.abc import Iterator
from itertools import groupby, zip_longest

import numpy as np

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
from anchors_widget.view.markup import Content, one_line, tag
from anchors_widget.view.parts import (
    Line,
    bar,
    clauses,
    marked_conditions,
    out_of,
    stretch,
    table_of,
)

_OUTCOMES_SHOWN, _PROXIES_NAMED = 6, 5
_ONE_SIDED = 0.5  # Errors are mostly to one side if their mean is this share of their mean size.
_ABOUT_GROUPS = (
    "In brackets are the count and its 95% interval. Figures for fewer than five rows are left "
    "out. A gap between groups does not by itself show that the model is fair or unfair."
)
# The heading of a table of slices, by whether it is of a comparison, and whether of blind spots.
_HEADINGS = {
    (False, True): "Blind spots",
    (False, False): "Hard groups",
    (True, True): "Unexpected differences",
    (True, False): "Above-average differences",
}


def slices_card(result: Slices, models: str = "") -> Iterator[Content]:
    """Draw a headline, and a table for each kind of slice."""
    is_comparison = len(result.models) > 1
    yield tag("h2.title", _headline(result)), tag("p", f"{models} {_overview(result)}".strip())
    finding = "The models differ more here" if is_comparison else "The model does worse here"
    for is_blind_spot, run in groupby(result, lambda each: each.is_blind_spot):
        name = _HEADINGS[is_comparison, is_blind_spot]
        yield tag("h3", name)
        yield tag("p.quiet", f"{finding} than {_baseline(result, is_blind_spot)}.")
        yield table_of(name, (_line(result, each) for each in run))
    yield tag("p.quiet", _method(result))


def slices_prose(result: Slices, wording: Wording) -> str:
    """Write a paragraph about all rows, and one about each slice."""
    paragraphs = [f"{_headline(result)} {_overview(result)}"]
    for each in result:
        where = " and ".join(map(wording.condition, each.rule))
        expected = f"{_figure(each, each.expected)} {_baseline(result, each.is_blind_spot)}"
        figures = f"{_measured(result, each)}, against {expected}"
        paragraphs.append(f"Where {where}, {figures}. {_what_happens(result, each)}")
    return "\n\n".join(map(one_line, [*paragraphs, _method(result)]))


def _baseline(result: Slices, is_blind_spot: bool) -> str:
    who = "one of them" if result.models[1:] else "it"
    return f"on rows where {who} is just as confident" if is_blind_spot else "overall"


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
        what = "difference" if result.models[1:] else "error"
        text = "One group holds" if len(result) == 1 else f"{len(result)} groups hold"
        text += f" {percent(part.size / whole.size, 0)} of the rows and {percent(min(share, 1), 0)}"
        text += f" of the {what}s." if whole.rate else f" of the total {what}."
    text += f" {_who_is_right(whole)}".rstrip()
    if result.left_out:
        how = "in judging which model is right" if result.models[1:] else "here"
        text += f" Not counted {how}: {plural(result.left_out, 'row')} with no true value."
    return text


def _line(result: Slices, each: Slice) -> Line:
    measures = ("Wrong", "Disagree") if each.rate else ("Average error", "Average difference")
    longest = 1.0 if each.rate else max(other._loss for other in result)
    fill = tag("span.fill.wrong", style=stretch(0, each._loss / longest))
    mark = tag("span.mark", style=f"margin-left:{each.expected / longest:.1%}")
    measured = tag("span.track.rate", fill, mark), tag("b", _figure(each, each._loss))
    yield "Group", tag("td.group", clauses(marked_conditions(each.rule, result.wording)))
    yield "Rows", tag("td.number", f"{each.size:,}")
    yield measures[len(result.models) > 1], tag("td.value", measured)
    yield "Expected", tag("td.number", _figure(each, each.expected))
    yield "What happens", _what_happens(result, each)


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
    leads = {"a": "The first is better", "b": "The second is better"}
    lead = leads[each.better] if each.better else "Neither is clearly better"
    counts = f"the first is {right} on {plural(a.hits, 'row')} and the second on {b.hits:,}"
    if each.mean_errors:
        errors = (format_number(error, 3) for error in each.mean_errors)
        counts = "the first is off by {} on average and the second by {}".format(*errors)
    return f"{lead}: where they differ, {counts}."


def _method(result: Slices) -> str:
    confidence = exact_percent(result.confidence)
    text = f"A group is listed only if chance is ruled out, at {confidence} confidence. "
    if not result:
        return text + "A small group or a small gap can go unnoticed."
    text += "Groups can overlap. They were picked for their high figures, "
    return text + "which may be a little lower on new rows."


def groups_card(result: Groups, wording: Wording) -> Iterator[Content]:
    """Draw the outcomes and the errors of each group, and the features that stand in for it."""
    by, groups = wording.name(result.by), result.groups
    # The headline is about the outcome with the widest gap. Of two outcomes, it names the rarer.
    gaps = np.ptp([[count.share or 0 for count in each.outcomes] for each in groups], axis=0)
    at = 1 if len(gaps) == 2 else int(gaps[:_OUTCOMES_SHOWN].argmax())
    low, *_, high = sorted(groups, key=lambda group: group.outcomes[at].share or 0)
    ends = (f"{percent(g.outcomes[at].share, 0)} of the group “{g.name}”" for g in (low, high))
    yield tag("h2.title", f"The model predicts “{result.outcomes[at]}” for {' and '.join(ends)}.")
    yield table_of(f"Predictions, by {by}", (_predictions(result, by, each) for each in groups))
    if any(group.wrong or group.mean_error is not None for group in groups):
        yield table_of(f"Errors, by {by}", (_errors(result, by, each) for each in groups))
    yield tag("p.quiet", _ABOUT_GROUPS)
    yield tag("h3", f"Features that stand in for {by}"), tag("p", _proxies(result, wording))


def _proxies(result: Groups, wording: Wording) -> str:
    is_it = "is" if result.is_input else "is not"
    text = f"The column {wording.name(result.by)} {is_it} one of the model's inputs."
    named = [f"{wording.name(name)} ({v:.2f})" for name, v in result.proxies[:_PROXIES_NAMED]]
    if more := len(result.proxies) - len(named):
        named.append(f"{more:,} more")
    if not named:
        text += f" No single {'other ' * result.is_input}feature that the model uses clearly"
        return f"{text} reveals it, though several together might."
    text += f" The model {'also ' * result.is_input}uses features that reveal it: "
    text += f"{join_words(named, 'and')}."
    return f"{text} A strength of 0 means no link, and 1 means that the feature gives it away."


def _name_and_size(by: str, group: Group) -> Line:
    yield by, tag("th", group.name, scope="row")
    yield "Rows", tag("td.number", f"{group.rows:,}")


def _predictions(result: Groups, by: str, group: Group) -> Line:
    yield from _name_and_size(by, group)
    for outcome, count in zip(result.outcomes[:_OUTCOMES_SHOWN], group.outcomes, strict=False):
        yield f"Predicted “{outcome}”", _share(count)


def _errors(result: Groups, by: str, group: Group) -> Line:
    yield from _name_and_size(by, group)
    yield "Wrong", _share(group.wrong, "wrong")
    if len(result.outcomes) <= _OUTCOMES_SHOWN // 2:
        for outcome, count in zip_longest(result.outcomes, group.missed):
            yield f"Wrong when the truth is “{outcome}”", _share(count, "wrong")
    yield "Average error", None if group.mean_error is None else format_number(group.mean_error, 3)


def _share(count: Count | None, style: str = "") -> Content:
    if count is None:
        return None
    evidence = f"({out_of(count)}; {interval_text(count, 0.95)})"
    track = bar(count.share, "short", fill_style=style)
    return track, tag("b", percent(count.share)), " ", tag("span.why", evidence)
