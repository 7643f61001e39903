"""The description of a summary. js/src/overview.ts mirrors these types."""

from typing import TypedDict

from anchors_widget._utils.formatting import format_number, join_words, percent, plural
from anchors_widget.records.summary_record import SummaryRecord
from anchors_widget.rules.count import Count
from anchors_widget.view.describe import facts
from anchors_widget.view.description import Gauge
from anchors_widget.view.numbers import interval_text, out_of

_FEATURES_SHOWN, _OVERLAPS_NAMED = 12, 3


class PickedRule(TypedDict):
    position: int  # in the summary's anchors
    number: int  # as listed
    conditions: list[str]
    before: float  # the share covered by the rules listed above it
    adds: float
    adds_text: str
    total_text: str
    precision_text: str
    detail: str


class ClassRules(TypedDict):
    outcome: str
    note: str
    rules: list[PickedRule]


class FeatureBars(TypedDict):
    name: str
    use: float
    use_text: str
    importance: float  # as a share of the greatest
    importance_text: str


class OverviewView(TypedDict):
    title: str
    text: str
    coverage: Gauge
    precision: Gauge
    classes: list[ClassRules]
    features: list[FeatureBars]
    features_note: str
    notes: list[str]
    facts: list[list[str]]


def describe_overview(overview: SummaryRecord) -> OverviewView:
    rows = "held-out rows" if overview.held_out else "rows of the data"
    count, agreeing = len(overview.anchors), overview.agreeing
    return OverviewView(
        title=(
            f"{plural(count, 'rule')} {'speak' if count > 1 else 'speaks'} for "
            f"{percent(overview.coverage, 0)} of the {rows}."
        ),
        text=(
            f"Picked from {plural(overview.certified.hits, 'certified anchor')}. Each rule is "
            "certified alone; the joint figures are counts."
        ),
        coverage=Gauge(
            name="Coverage",
            value=overview.coverage,
            text=percent(overview.coverage),
            interval=None,
            interval_text="",
            caption=f"{out_of(overview.covered)} {rows} meet a rule",
            help="",
        ),
        precision=Gauge(
            name="Precision",
            value=agreeing.share,
            text=percent(agreeing.share),
            interval=list(agreeing.interval()) if agreeing.total else None,
            interval_text=interval_text(agreeing, 0.95),
            caption=f"{out_of(agreeing)} of those get the prediction of their first rule",
            help="",
        ),
        classes=_classes(overview),
        features=_features(overview),
        features_note=(
            "In anchors: the share of the certified anchors that name it. Importance: "
            f"{overview.importance_source}."
        ),
        notes=_notes(overview),
        facts=facts(overview.anchors[0]),
    )


def _outcomes(overview: SummaryRecord) -> list[str]:
    return list(
        dict.fromkeys(
            each.outcome for part in (overview.classes, overview.anchors) for each in part
        )
    )


def _numbers(overview: SummaryRecord) -> dict[int, int]:
    """Rules are numbered as they are listed, by class."""
    outcomes, anchors = _outcomes(overview), overview.anchors
    listed = sorted(
        range(len(anchors)), key=lambda position: outcomes.index(anchors[position].outcome)
    )
    return {position: number for number, position in enumerate(listed, 1)}


def _classes(overview: SummaryRecord) -> list[ClassRules]:
    covered = {each.outcome: each.covered for each in overview.classes}
    groups, total = [], Count(0, overview.covered.total)
    for outcome in _outcomes(overview):
        rules = []
        for position, (anchor, part) in enumerate(
            zip(overview.anchors, overview.contributions, strict=True)
        ):
            if anchor.outcome == outcome:
                before, total = total, Count(total.hits + part.adds.hits, total.total)
                rules.append(
                    PickedRule(
                        position=position,
                        number=_numbers(overview)[position],
                        conditions=[str(predicate) for predicate in anchor.rule],
                        before=before.share or 0,
                        adds=part.adds.share or 0,
                        adds_text=f"+{percent(part.adds.share)}",
                        total_text=percent(total.share),
                        precision_text=percent(part.precision.share),
                        detail=(
                            f"Alone it covers {out_of(part.coverage)} rows; "
                            f"{out_of(part.precision)} get its prediction."
                        ),
                    )
                )
        share = covered.get(outcome, Count())
        note = f"{percent(share.share, 0)} of its {plural(share.total, 'row')} covered"
        groups.append(
            ClassRules(
                outcome=outcome, note=note + ", by no rule of its own" * (not rules), rules=rules
            )
        )
    return groups


def _features(overview: SummaryRecord) -> list[FeatureBars]:
    greatest = max((abs(use.importance or 0) for use in overview.features), default=0) or 1
    # By the larger of the two measures, so that a feature on which they differ is in sight.
    ranked = sorted(
        overview.features,
        key=lambda use: -max(use.anchors.share or 0, abs(use.importance or 0) / greatest),
    )
    shown = [use for use in overview.features if use in ranked[:_FEATURES_SHOWN]]
    return [
        FeatureBars(
            name=str(use.name),
            use=use.anchors.share or 0,
            use_text=percent(use.anchors.share, 0),
            importance=abs(use.importance or 0) / greatest,
            importance_text="–" if use.importance is None else format_number(use.importance, 2),
        )
        for use in shown
    ]


def _notes(overview: SummaryRecord) -> list[str]:
    notes, numbers = [], _numbers(overview)
    if left := overview.covered.misses:
        parts = [
            f"{each.covered.misses:,} predicted “{each.outcome}”"
            for each in overview.classes
            if each.covered.misses
        ]
        parts = parts if len(parts) <= 5 else [*parts[:4], "others"]
        notes.append(f"No rule speaks for {plural(left, 'row')}: {join_words(parts, 'and')}.")
    overlaps = [
        f"rules {numbers[each.first]} and {numbers[each.second]} on {plural(each.rows, 'row')}"
        for each in overview.disagreements[:_OVERLAPS_NAMED]
    ]
    if more := len(overview.disagreements) - len(overlaps):
        overlaps.append(plural(more, "more pair"))
    notes.append(
        f"Some rules overlap and disagree: {join_words(overlaps, 'and')}."
        if overlaps
        else "No two rules disagree on any row."
    )
    if (hidden := len(overview.features) - _FEATURES_SHOWN) > 0:
        notes.append(f"Not listed: {plural(hidden, 'feature')} of less use and importance.")
    if overview.certified.misses:
        notes.append(
            f"{overview.certified.misses:,} of the {plural(overview.certified.total, 'row')} "
            "explained got no certified rule."
        )
    return notes
