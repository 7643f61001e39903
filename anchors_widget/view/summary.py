"""Describe a summary: the picked rules, and how much each feature is used."""

from anchors_widget._utils.formatting import format_number, join_words, percent, plural
from anchors_widget.results.summary import Summary
from anchors_widget.rules.count import Count
from anchors_widget.view.anchor import facts
from anchors_widget.view.evidence import accuracy_in_brief, conditions, gauge, out_of
from anchors_widget.view.types import ClassRules, FeatureBars, PickedRule, SummaryView

_FEATURES_SHOWN, _OVERLAPS_NAMED = 12, 3
_UNNAMED_SHOWN, _NOTABLE = 6, 0.02  # extra features in no anchor, if they flip this share of rows
_SAMPLED_BY_0_1_0 = 32_768  # release 0.1.0 sampled this many rows, and stored no total


def describe_summary(summary: Summary) -> SummaryView:
    """Describe a summary for display."""
    rows = "held-out rows" if summary.held_out else "rows of the data"
    sampling = _sampling(summary, rows)
    rows = f"sampled {rows}" if sampling else rows
    count, covered, agreeing = len(summary.anchors), summary.covered, summary.agreeing
    agreement = f"{out_of(agreeing)} of those get the prediction of their first rule"
    stopped = "The run was interrupted, so rules may be missing. " * summary.interrupted
    return SummaryView(
        title=(
            f"{plural(count, 'rule')} {'speak' if count > 1 else 'speaks'} for "
            f"{percent(summary.coverage, 0)} of the {rows}."
        ),
        text=(
            f"{stopped}Picked from {plural(summary.certified.hits, 'certified anchor')}. Each rule "
            f"is certified alone; the joint figures are counts.{sampling}"
        ),
        coverage=gauge("Coverage", covered, f"{out_of(covered)} {rows} meet a rule"),
        precision=gauge("Precision", agreeing, agreement, confidence=0.95),
        classes=_classes(summary),
        features=_features(summary),
        features_note=(
            "In anchors: the share of the certified anchors that name it. Importance: "
            f"{summary.importance_source}.{_flips_note(summary)}"
        ),
        notes=_notes(summary),
        facts=facts(summary.anchors[0]),
    )


def _sampling(summary: Summary, rows: str) -> str:
    """A sentence that says the figures come from a sample of the rows, or else empty."""
    settings, scored = summary.anchors[0].settings, summary.covered.total
    total = summary.data_rows if summary.held_out else settings.data_rows
    if total is None:
        is_capped = scored == _SAMPLED_BY_0_1_0
        return f" They are of {scored:,} {rows}, a sample if there were more." * is_capped
    accepted = ", all of which valid accepts" * ("valid" in dict(settings.options))
    return f" They are of a sample of {scored:,} of the {total:,} {rows}{accepted}." * (
        scored < total
    )


def _classes(summary: Summary) -> list[ClassRules]:
    """The rules in the order in which they were counted, under a heading for each prediction."""
    classes: list[ClassRules] = []
    total = Count(0, summary.covered.total)
    pairs = zip(summary.anchors, summary.contributions, strict=True)
    for position, (anchor, part) in enumerate(pairs):
        if not classes or classes[-1]["outcome"] != anchor.outcome:
            classes.append(_heading(summary, anchor.outcome))
        before, total = total, Count(total.hits + part.adds.hits, total.total)
        seeds = f", leaving out the {plural(len(part.seed_rows), 'row')} that it was found for"
        rule = PickedRule(
            position=position,
            number=position + 1,
            conditions=conditions(anchor),
            before=before.share or 0,
            adds=part.adds.share or 0,
            adds_text=f"+{percent(part.adds.share)}",
            total_text=percent(total.share),
            precision_text=percent(part.precision.share),
            precision_count=out_of(part.precision),
            detail=f"Alone it covers {out_of(part.coverage)} rows; "
            f"{out_of(part.precision)} get its prediction{seeds * bool(part.seed_rows)}.",
        )
        if accuracy := anchor.evidence.accuracy:
            rule["accuracy"] = accuracy_in_brief(accuracy)
        classes[-1]["rules"].append(rule)
    listed = {each["outcome"] for each in classes}
    others = [each.outcome for each in summary.classes if each.outcome not in listed]
    return [*classes, *(_heading(summary, outcome) for outcome in others)]


def _heading(summary: Summary, outcome: str) -> ClassRules:
    count = next((each.covered for each in summary.classes if each.outcome == outcome), Count())
    rows = plural(count.total, "row")
    if all(anchor.outcome != outcome for anchor in summary.anchors):
        note = f"no rule for its {rows}"
    else:
        how = "covered" if summary.data_rows else "meet a rule for this or another prediction"
        note = f"{percent(count.share, 0)} of its {rows} {how} ({count.hits:,})"
    return ClassRules(outcome=outcome, note=note, rules=[])


def _features(summary: Summary) -> list[FeatureBars]:
    """The features to list: those that rank highest by use, importance or power to flip."""
    uses = summary.features
    greatest = max((abs(use.importance or 0) for use in uses), default=0) or 1
    bars = []
    for use in uses:
        each = FeatureBars(
            name=summary.anchors[0].wording.name(use.name),
            use=use.anchors.share or 0,
            use_text=percent(use.anchors.share, 0),
            importance=abs(use.importance or 0) / greatest,
            importance_text="–" if use.importance is None else format_number(use.importance, 2),
        )
        if use.flips is not None:
            each["flips"], each["flips_text"] = use.flips.share or 0, percent(use.flips.share, 0)
        bars.append(each)
    flips = [0 if use.flips is None else use.flips.share or 0 for use in uses]
    # Rank by the largest of the three measures, so a feature is listed if any of them is high.
    ranked = sorted(
        range(len(uses)), key=lambda i: -max(bars[i]["use"], bars[i]["importance"], flips[i])
    )
    unnamed = [i for i in ranked[_FEATURES_SHOWN:] if flips[i] >= _NOTABLE and not bars[i]["use"]]
    return [bars[i] for i in sorted(ranked[:_FEATURES_SHOWN] + unnamed[:_UNNAMED_SHOWN])]


def _flips_note(summary: Summary) -> str:
    counts = [use.flips for use in summary.features if use.flips is not None]
    if not counts:
        return ""
    grouped = " A group changes as one." * ("groups" in dict(summary.anchors[0].settings.options))
    return (
        f" Can flip alone: the share of {plural(counts[0].total, 'row')} of the data whose "
        "prediction changes when only this feature takes one of a few other values from the data."
        f"{grouped}"
    )


def _notes(summary: Summary) -> list[str]:
    notes = []
    if left := summary.covered.misses:
        notes.append(f"No rule speaks for {plural(left, 'row')}.")
    if summary.is_saturated:
        notes.append("The list stops here, as any further rule found would add next to nothing.")
    if seeds := sum(len(part.seed_rows) for part in summary.contributions):
        notes.append(
            f"Each rule's precision leaves out the rows that it was found for: {seeds:,} in all."
        )
    overlaps = [
        f"rules {each.first + 1} and {each.second + 1} on {plural(each.rows, 'row')}"
        for each in summary.disagreements[:_OVERLAPS_NAMED]
    ]
    if more := len(summary.disagreements) - len(overlaps):
        overlaps.append(plural(more, "more pair"))
    notes.append(
        f"Some rules overlap and disagree: {join_words(overlaps, 'and')}."
        if overlaps
        else "No two rules disagree on any row."
    )
    if (hidden := len(summary.features) - len(_features(summary))) > 0:
        notes.append(f"Not listed: {plural(hidden, 'feature')} of less use and importance.")
    if summary.certified.misses:
        notes.append(
            f"{summary.certified.misses:,} of the {plural(summary.certified.total, 'row')} "
            "explained got no certified rule."
            + f" Of those, {len(summary.errors):,} failed with an error."
            * bool(summary.errors)
        )
    return notes
