"""From a row's reasons and counterfactuals to their description, which no threshold changes."""

from collections.abc import Hashable, Mapping, Sequence

from anchors_widget.records.counterfactuals_record import (
    Counterfactual,
    CounterfactualsRecord,
    Difference,
    FlipPoint,
)
from anchors_widget.records.reasons_record import Reason, ReasonsRecord
from anchors_widget.records.wording import Wording
from anchors_widget.view.description import (
    ChangesView,
    ChangeView,
    DifferenceView,
    FindingsView,
    Influence,
    Push,
    ReasonsView,
)
from anchors_widget.view.features import shorten
from anchors_widget.view.reasons_text import (
    difference_in_words,
    effect_in_words,
    model_score_in_words,
    outcome_in_words,
    pushes_note,
    reason_in_words,
    why_none,
)

_AGAINST_NAMED = 2


def describe_findings(
    reasons: ReasonsRecord | None,
    changes: CounterfactualsRecord | None,
    members: Mapping[Hashable, Sequence[Hashable]],
    problem: str = "",
) -> FindingsView:
    """`members` has the features of each group, and of each feature that is alone."""
    points = {point.feature: point for point in changes.flip_points} if changes is not None else {}
    influences = []
    if reasons is not None:
        wording = reasons.wording
        largest = max(abs(each.effect) for each in reasons.features) or 1
        named = {each.feature for each in (*reasons.strongest, *reasons.against[:1])}
        for each in sorted(
            reasons.features, key=lambda each: (not each.is_clear, -abs(each.effect))
        ):
            features, point = members[each.feature], points.get(each.feature)
            is_group, flips = len(features) > 1, bool(point and point.differences)
            influence = Influence(
                features=list(map(wording.name, features)),
                group=shorten(wording.name(each.feature)) if is_group else "",
                push=_push(reasons, each, largest),
                is_main=each.feature in named or flips,
                flips=flips,
                flip_text=_flip_text(point, is_group, wording),
            )
            influences.append(influence)
    return FindingsView(
        reasons=None if reasons is None else _reasons(reasons),
        influences=sorted(influences, key=lambda each: not each["is_main"]),
        changes=None if changes is None else _changes(changes),
        problem=problem,
    )


def _reasons(reasons: ReasonsRecord) -> ReasonsView:
    def listed(some: Sequence[Reason]) -> str:
        return " · ".join(shorten(reason_in_words(each, reasons.wording)) for each in some)

    return ReasonsView(
        score=model_score_in_words(reasons.model_score),
        main=listed(reasons.strongest) or "no single value clearly pushes toward this prediction",
        against=listed(reasons.against[:_AGAINST_NAMED]),
        heading=f"Push to “{shorten(reasons.outcome)}”",
        note=pushes_note(reasons),
    )


def _push(reasons: ReasonsRecord, reason: Reason, largest: float) -> Push | None:
    if not reason.is_clear:
        return None
    return Push(
        size=round(reason.effect / largest, 3), text=effect_in_words(reasons, reason.effect)
    )


def _flip_text(point: FlipPoint | None, is_group: bool, wording: Wording) -> str:
    if point is None or not point.tried:
        return ""
    if point.withheld:
        return f"alone, {'a rare' if point.withheld == 'rare' else 'another'} value flips it"
    if not point.differences:
        return f"no value tried flips it {'with its group ' * is_group}alone"
    shown = [_difference(each, wording) for each in point.differences]
    if is_group or len(shown) > 1:
        values = ", ".join(f"{each['name']} = {each['new']}" for each in shown)
        return shorten(f"its group alone flips it at {values}")
    return f"alone, flips it at {shown[0]['new']}"


def _difference(each: Difference, wording: Wording) -> DifferenceView:
    name, new, old = map(shorten, difference_in_words(each, wording))
    return DifferenceView(name=name, old=old, new=new)


def _changes(result: CounterfactualsRecord) -> ChangesView:
    def change(each: Counterfactual) -> ChangeView:
        differences = [_difference(one, result.wording) for one in each.differences]
        return ChangeView(differences=differences, outcome=outcome_in_words(result, each))

    note = " · ".join(["checked on the model; not advice", *result.limits])
    return ChangesView(
        found=list(map(change, result.found)), note=note if result.found else why_none(result)
    )
