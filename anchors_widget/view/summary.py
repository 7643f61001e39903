"""Draw a summary: the picked rules, and how much each feature is used."""

import re
from collections.abc import Iterator
from itertools import groupby

from anchors_widget._utils.formatting import format_number, join_words, percent, plural
from anchors_widget.results.summary import FeatureUse, Summary
from anchors_widget.rules.count import Count
from anchors_widget.view.details import accuracy_in_brief, interval_text, settings_of
from anchors_widget.view.documents import words
from anchors_widget.view.markup import Content, Element, tag
from anchors_widget.view.parts import (
    Line,
    bar,
    clauses,
    fact_list,
    gauge,
    keyword,
    marked_conditions,
    out_of,
    protected_mark,
    row,
    table,
    table_of,
)
from anchors_widget.view.slices import groups_card, slices_card

_FEATURES_SHOWN, _OVERLAPS_NAMED = 12, 3
_UNNAMED_SHOWN, _NOTABLE = 6, 0.02  # extra features in no anchor, if they flip this share of rows
_SAMPLED_BY_0_1_0 = 32_768  # release 0.1.0 sampled this many rows, and stored no total


def summary_card(summary: Summary) -> Element:
    """Draw a summary: the author's notes, the rules, and each other part that had an input."""
    anchor, parts = summary.anchors[0], {"What the model does": _rules_card(summary)}
    if summary.errors is not None:
        parts["Where it is wrong"] = slices_card(summary.errors)
    if summary._groups is not None:
        by = anchor.wording.name(summary._groups.by)
        parts[f"Results by {by}"] = groups_card(summary._groups, anchor.wording)
    if summary.differences is not None:
        other = f"The first model is this one, and the second is {summary.differences.models[1]}."
        parts["What differs from the other model"] = slices_card(summary.differences, other)
    body: Content = parts["What the model does"]
    if len(parts) > 1:
        drawn = {name: tag("div.part", part) for name, part in parts.items()}
        # Each part starts with its headline.
        brief = fact_list((name, words(part.children[0])) for name, part in drawn.items())
        sections = ((tag("h2.part-name", name), part) for name, part in drawn.items())
        sampling = _sampling(summary).strip()
        opening = tag("div.part", brief, tag("p.quiet", sampling) if sampling else None)
        body = opening, sections, tag("h2.part-name", "Settings", when="static")
    return tag(
        "div.summary",
        (tag("p.passage", each) for each in re.split(r"\n\s*\n", summary.notes.strip()) if each),
        body,
        tag("Fold", part="facts", more="Model and settings"),
        tag("div", fact_list(settings_of(anchor)), when="facts"),
    )


def _rules_card(summary: Summary) -> Iterator[Content]:
    """Each rule is in a control that opens it."""
    sampling = _sampling(summary)
    rows = "sampled " * bool(sampling) + _scored_rows(summary)
    count, covered, agreeing = len(summary.anchors), summary.covered, summary.agreeing
    title = f"{plural(count, 'rule')} cover{'s' * (count == 1)} {percent(summary.coverage, 0)}"
    text = "The run was interrupted, so rules may be missing. " * summary.interrupted
    text += "The rules describe what the model predicts, whether or not it is right. "
    text += f"They were picked from {plural(summary.certified.hits, 'certified rule')}."
    agreement = f"{out_of(agreeing)} of those get the prediction of their first rule"
    agreement += f" (95% interval {interval_text(agreeing, 0.95)})" * bool(agreeing.total)
    coverage = gauge("Coverage", covered, f"{out_of(covered)} {rows} meet a rule")
    yield tag("h2.title", f"{title} of the {rows}.")
    yield tag("p.quiet", text + sampling, tag("span", " Click a rule to open it.", when="pickable"))
    yield tag("div.gauges", coverage, gauge("Precision", agreeing, agreement))
    yield tag("div.summary-body", tag("div", _rules(summary)), _features(summary))
    yield (tag("p.quiet", note) for note in _notes(summary))


def _scored_rows(summary: Summary) -> str:
    return "held-out rows" if summary.held_out else "rows of the data"


def _sampling(summary: Summary) -> str:
    """A sentence that says the figures come from a sample of the rows, or else empty."""
    settings, scored = summary.anchors[0].settings, summary.covered.total
    total = summary.data_rows if summary.held_out else settings.data_rows
    rows = _scored_rows(summary)
    if total is None:
        is_capped = scored == _SAMPLED_BY_0_1_0
        return f" The figures are for {scored:,} {rows}, a sample if there were more." * is_capped
    accepted = ", all of which valid accepts" * ("valid" in dict(settings.options))
    text = f" The figures are for a sample of {scored:,} of the {total:,} {rows}{accepted}."
    return text if scored < total else ""


def _rules(summary: Summary) -> Iterator[Content]:
    """The rules in the order in which they were counted, under a heading for each prediction."""
    listed = enumerate(summary.anchors)
    for outcome, run in groupby(listed, lambda pair: pair[1].outcome):
        yield _heading(summary, outcome)
        yield table_of(f"Rules for {outcome}", (_rule(summary, position) for position, _ in run))
    with_rules = {anchor.outcome for anchor in summary.anchors}
    yield (_heading(summary, c.outcome) for c in summary.classes if c.outcome not in with_rules)


def _rule(summary: Summary, position: int) -> Line:
    anchor, part = summary.anchors[position], summary.contributions[position]
    added = (each.adds.hits for each in summary.contributions[: position + 1])
    total, accuracy = Count(sum(added), summary.covered.total).share, anchor.evidence.accuracy
    right = tag("span.why", f" ({accuracy_in_brief(accuracy)})") if accuracy else None
    conditions = clauses(marked_conditions(anchor.rule, anchor.wording))
    rule = tag("b.rank", f"{position + 1}."), " ", conditions, right
    alone = f"Alone, it covers {out_of(part.coverage)} rows."
    counts = tag("span.why", f"({out_of(part.precision)})")
    yield "Rule", tag("td.picked", tag("Pick", rule, position=position), title=alone)
    yield "Adds", tag("td.number", f"+{percent(part.adds.share)}", title=alone)
    yield "Covered so far", tag("td.number", bar(total, style="short"), percent(total))
    yield "Precision", tag("td.number", percent(part.precision.share), " ", counts)


def _heading(summary: Summary, outcome: str) -> Element:
    count = next((each.covered for each in summary.classes if each.outcome == outcome), Count())
    rows = plural(count.total, "row")
    if all(anchor.outcome != outcome for anchor in summary.anchors):
        note = f"no rule for its {rows}"
    else:
        how = "covered" if summary.data_rows else "meet a rule for this or another prediction"
        note = f"{percent(count.share, 0)} of its {rows} {how} ({count.hits:,})"
    return tag("p.then", tag("b", keyword("THEN"), " ", outcome), " ", tag("span.quiet", note))


def _listed_features(summary: Summary) -> dict[FeatureUse, tuple[float, float, float]]:
    """The features that rank highest by use, power to flip or importance, with those three."""
    greatest = max((abs(use.importance or 0) for use in summary.features), default=0) or 1
    measures = {}
    for use in summary.features:
        flips = (use.flips or Count()).share or 0
        measures[use] = use.anchors.share or 0, flips, abs(use.importance or 0) / greatest
    ranked = sorted(measures, key=lambda use: -max(measures[use]))
    rest = ranked[_FEATURES_SHOWN:]
    unnamed = [use for use in rest if measures[use][1] >= _NOTABLE and not measures[use][0]]
    protected = [use for use in rest if use.name in summary.anchors[0].wording.protected]
    listed = ranked[:_FEATURES_SHOWN] + unnamed[:_UNNAMED_SHOWN] + protected
    return {use: three for use, three in measures.items() if use in listed}


def _features(summary: Summary) -> Element:
    flips_note, wording, rows = _flips_note(summary), summary.anchors[0].wording, []
    for use, (in_rules, flips, importance) in _listed_features(summary).items():
        cells = [(in_rules, percent(in_rules, 0)), *[(flips, percent(flips, 0))] * bool(flips_note)]
        cells += [(importance, "–" if use.importance is None else format_number(use.importance, 2))]
        name = tag("th", wording.name(use.name), protected_mark(use.name, wording), scope="row")
        rows.append(row(name, *(tag("td.value", bar(x, style="short"), text) for x, text in cells)))
    header = ["Feature", "In rules", *["Can flip alone"] * bool(flips_note), "Importance"]
    note = "In rules: the share of the certified rules that name it."
    note += f" Importance: {summary.importance_source}.{flips_note}"
    return tag("div.uses", table("Features", header, rows), tag("p.quiet", note))


def _flips_note(summary: Summary) -> str:
    if not (counts := [use.flips for use in summary.features if use.flips is not None]):
        return ""
    text = f" Can flip alone: the share of {plural(counts[0].total, 'row')} of the data whose "
    text += "prediction changes when only this feature takes one of a few other values in the data."
    has_groups = "groups" in dict(summary.anchors[0].settings.options)
    return f"{text} A group changes as one." if has_groups else text


def _notes(summary: Summary) -> Iterator[str]:
    if left := summary.covered.misses:
        yield f"No rule covers {plural(left, 'row')}."
    if summary.is_saturated:
        yield "The list stops here, as any further rule found would add next to nothing."
    if seeds := sum(len(part.seed_rows) for part in summary.contributions):
        yield f"Each rule's precision leaves out the rows that it was found for: {seeds:,} in all."
    overlaps = [
        f"rules {each.first + 1} and {each.second + 1} on {plural(each.rows, 'row')}"
        for each in summary.disagreements[:_OVERLAPS_NAMED]
    ]
    if more := len(summary.disagreements) - len(overlaps):
        overlaps.append(plural(more, "more pair"))
    if overlaps:
        yield f"Some rules overlap and disagree: {join_words(overlaps, 'and')}."
    else:
        yield "No two rules disagree on any row."
    if hidden := len(summary.features) - len(_listed_features(summary)):
        yield f"Not listed: {plural(hidden, 'feature')} of less use and importance."
    if lacking := summary.certified.misses:
        explained = plural(summary.certified.total, "row")
        text = f"{lacking:,} of the {explained} explained got no certified rule."
        failed = len(summary.failed)
        yield f"{text} Of those, {failed:,} failed with an error." if failed else text
