"""From a summary to its description."""

import itertools

from anchors_widget._utils.formatting import format_number, join_words, percent, plural
from anchors_widget.records.summary_record import SummaryRecord
from anchors_widget.rules.count import Count
from anchors_widget.view.describe import facts
from anchors_widget.view.description import ClassRules, FeatureBars, PickedRule, SummaryView
from anchors_widget.view.gauges import gauge
from anchors_widget.view.numbers import out_of

_FEATURES_SHOWN, _OVERLAPS_NAMED = 12, 3


def describe_summary(summary: SummaryRecord) -> SummaryView:
    rows = "held-out rows" if summary.held_out else "rows of the data"
    count, covered, agreeing = len(summary.anchors), summary.covered, summary.agreeing
    agreement = f"{out_of(agreeing)} of those get the prediction of their first rule"
    classes = _classes(summary)
    return SummaryView(
        title=(
            f"{plural(count, 'rule')} {'speak' if count > 1 else 'speaks'} for "
            f"{percent(summary.coverage, 0)} of the {rows}."
        ),
        text=(
            f"Picked from {plural(summary.certified.hits, 'certified anchor')}. Each rule is "
            "certified alone; the joint figures are counts."
        ),
        coverage=gauge("Coverage", covered, f"{out_of(covered)} {rows} meet a rule"),
        precision=gauge("Precision", agreeing, agreement, confidence=0.95),
        classes=classes,
        features=_features(summary),
        features_note=(
            "In anchors: the share of the certified anchors that name it. Importance: "
            f"{summary.importance_source}."
        ),
        notes=_notes(summary, classes),
        facts=facts(summary.anchors[0]),
    )


def _classes(summary: SummaryRecord) -> list[ClassRules]:
    """Rules are listed, numbered and added up class by class."""
    covered = {each.outcome: each.covered for each in summary.classes}
    picked = list(enumerate(zip(summary.anchors, summary.contributions, strict=True)))
    classes, total, numbers = [], Count(0, summary.covered.total), itertools.count(1)
    for outcome in dict.fromkeys([*covered, *(anchor.outcome for anchor in summary.anchors)]):
        rules = []
        for position, (anchor, part) in picked:
            if anchor.outcome != outcome:
                continue
            before, total = total, Count(total.hits + part.adds.hits, total.total)
            rule = PickedRule(
                position=position,
                number=next(numbers),
                conditions=[str(predicate) for predicate in anchor.rule],
                before=before.share or 0,
                adds=part.adds.share or 0,
                adds_text=f"+{percent(part.adds.share)}",
                total_text=percent(total.share),
                precision_text=percent(part.precision.share),
                detail=f"Alone it covers {out_of(part.coverage)} rows; "
                f"{out_of(part.precision)} get its prediction.",
            )
            rules.append(rule)
        share = covered.get(outcome, Count())
        note = f"{percent(share.share, 0)} of its {plural(share.total, 'row')} covered"
        note += ", by no rule of its own" * (not rules)
        classes.append(ClassRules(outcome=outcome, note=note, rules=rules))
    return classes


def _features(summary: SummaryRecord) -> list[FeatureBars]:
    greatest = max((abs(use.importance or 0) for use in summary.features), default=0) or 1
    # By the larger of the two measures, so that a feature on which they differ is in sight.
    ranked = sorted(
        summary.features,
        key=lambda use: -max(use.anchors.share or 0, abs(use.importance or 0) / greatest),
    )
    return [
        FeatureBars(
            name=str(use.name),
            use=use.anchors.share or 0,
            use_text=percent(use.anchors.share, 0),
            importance=abs(use.importance or 0) / greatest,
            importance_text="–" if use.importance is None else format_number(use.importance, 2),
        )
        for use in summary.features
        if use in ranked[:_FEATURES_SHOWN]
    ]


def _notes(summary: SummaryRecord, classes: list[ClassRules]) -> list[str]:
    numbers = {rule["position"]: rule["number"] for each in classes for rule in each["rules"]}
    notes = []
    if left := summary.covered.misses:
        parts = [
            f"{each.covered.misses:,} predicted “{each.outcome}”"
            for each in summary.classes
            if each.covered.misses
        ]
        parts = parts if len(parts) <= 5 else [*parts[:4], "others"]
        notes.append(f"No rule speaks for {plural(left, 'row')}: {join_words(parts, 'and')}.")
    overlaps = [
        f"rules {numbers[each.first]} and {numbers[each.second]} on {plural(each.rows, 'row')}"
        for each in summary.disagreements[:_OVERLAPS_NAMED]
    ]
    if more := len(summary.disagreements) - len(overlaps):
        overlaps.append(plural(more, "more pair"))
    notes.append(
        f"Some rules overlap and disagree: {join_words(overlaps, 'and')}."
        if overlaps
        else "No two rules disagree on any row."
    )
    if (hidden := len(summary.features) - _FEATURES_SHOWN) > 0:
        notes.append(f"Not listed: {plural(hidden, 'feature')} of less use and importance.")
    if summary.certified.misses:
        notes.append(
            f"{summary.certified.misses:,} of the {plural(summary.certified.total, 'row')} "
            "explained got no certified rule."
        )
    return notes
