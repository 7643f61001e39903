"""A row's reasons and counterfactuals in words."""

import datetime as dt
from collections.abc import Hashable, Iterator, Mapping, Sequence

from anchors_widget._utils.formatting import format_number, join_words, percent, plural, rounded
from anchors_widget._utils.privacy import MIN_ROWS
from anchors_widget.results.display_data import Wording
from anchors_widget.results.reasons import (
    Counterfactual,
    Counterfactuals,
    Difference,
    FlipPoint,
    ModelScore,
    Reason,
    Reasons,
)
from anchors_widget.view.evidence import score_and_cutoffs, score_text
from anchors_widget.view.render import (
    Block,
    Content,
    Grid,
    GridRow,
    InlineBar,
    Paragraph,
    one_line,
    shorten,
)
from anchors_widget.view.types import (
    ChangesView,
    ChangeView,
    DifferenceView,
    FindingsView,
    Influence,
    Push,
    ReasonsView,
)

_UNITS = {
    "log odds": "in log odds",
    "output": "in the output's own units",
    "agreement": "as a share of rows that get this prediction",
}
_OF_REASONS = (
    "This describes how the model behaves. It does not say that the result is right, fair or "
    "lawful, or that these things cause it in real life."
)
_OF_CHANGES = (
    "Each was tried on the model, with all else as it is. That is what the model would answer: it "
    "is not advice, and does not say that the change would have that effect in real life."
)

_AGAINST_NAMED = 2


def model_score_in_words(model_score: ModelScore | None) -> str:
    if model_score is None:
        return ""
    score = score_and_cutoffs(model_score.value, model_score.cutoffs)
    return f"The model's {model_score.name} is {score}{': a close call' * model_score.is_close}."


def effect_in_words(reasons: Reasons, effect: float) -> str:
    """In a score's own units, the sign is that of the change in the score."""
    effect *= reasons.direction if reasons.unit == "output" else 1
    size = float(f"{abs(effect):.2g}")  # an estimate, whose further digits are noise
    text = percent(abs(effect), 0) if reasons.unit == "agreement" else format_number(size)
    return ("-" if effect < 0 else "+") + text


def _compared_with(reasons: Reasons, noun: str) -> str:
    return f"real {noun}s" + ("" if reasons.compared_with_all else " that got another prediction")


def pushes_note(reasons: Reasons) -> str:
    against = _compared_with(reasons, "row")
    return f"Pushes are Shapley values against {against}, {_UNITS[reasons.unit]}."


def reason_in_words(reason: Reason, wording: Wording) -> str:
    return f"{wording.name(reason.feature)} = {_value_in_words(reason, wording)}"


def _value_in_words(reason: Reason, wording: Wording) -> str:
    return wording.value(reason.feature, rounded(reason.value))


def change_in_words(differences: Sequence[Difference], wording: Wording) -> str:
    return ", and ".join(
        "{} were {}, not {}".format(*difference_in_words(d, wording)) for d in differences
    )


def difference_in_words(difference: Difference, wording: Wording) -> tuple[str, str, str]:
    """The name, the new value and the old."""
    feature, old, new = difference.feature, difference.old, difference.new
    # A smaller change than the one that was tried might not flip the prediction.
    new, old = rounded(new, away_from=old), rounded(old, among=[new])
    return wording.name(feature), wording.value(feature, new), wording.value(feature, old)


def outcome_in_words(result: Counterfactuals, change: Counterfactual) -> str:
    """With the score and its name, since a bare number could be that of either outcome."""
    if (model_score := result.model_score) is None or change.score is None:
        return shorten(change.outcome)
    # One class against the rest has a single score, as a cut-off has.
    has_one_score = model_score.cutoffs or f"not {result.outcome}" == change.outcome
    name = model_score.name
    if change.has_own_score and not has_one_score and name.endswith(f" of {result.outcome}"):
        name = name.removesuffix(result.outcome) + change.outcome
    score = score_text(change.score, model_score.cutoffs)
    return f"{shorten(change.outcome)} ({shorten(name)}: {score})"


def why_none(result: Counterfactuals) -> str:
    goal = "another result" if result.wanted is None else f"“{result.wanted}”"
    limits = "; ".join(["values stay within the data's range", *result.limits])
    found = f"No change is possible within these limits: {limits}."
    if result.tried:
        tried = plural(result.tried, "changed row")
        found = f"None of {tried} tried gives {goal} within these limits: {limits}."
    return f"{found} {rare_flips(result)}".strip()


def rare_flips(result: Counterfactuals) -> str:
    """Says which features flip the prediction only at a value that is too rare to name."""
    points = (each for each in result.flip_points if result.wanted in (None, each.outcome))
    if not (names := [result.wording.name(p.feature) for p in points if p.withheld == "rare"]):
        return ""
    return (
        f"A rare value of {join_words(names, 'or')} would change the prediction. It is not named, "
        f"since fewer than {MIN_ROWS} rows have it."
    )


def _standing(reason: Reason) -> str:
    """A reader cannot tell from a bare number whether it is high or low."""
    words = ("later", "earlier") if isinstance(reason.value, dt.date) else ("higher", "lower")
    for word, share in zip(words, (reason.lower, reason.higher), strict=True):
        if share is not None and share >= 2 / 3:
            return f" ({word} than in {percent(share, 0)} of cases)"
    return ""


def _why_no_reason(reasons: Reasons) -> str:
    is_usual = sum(each.effect for each in reasons.features) <= 0
    usual = f" On average, {_compared_with(reasons, 'case')} lean at least as far that way."
    return f"No single value clearly pushed it toward that result.{usual * is_usual}"


def result_in_words(outcome: str, model_score: ModelScore | None = None) -> str:
    opening = f"The model's result for this case is “{outcome}”."
    return one_line(f"{opening} {model_score_in_words(model_score)}").strip()


def reasons_prose(reasons: Reasons, wording: Wording) -> str:
    opening = result_in_words(reasons.outcome, reasons.model_score)
    others = _compared_with(reasons, "case")
    closing = f"Each value is compared with those of {others}. {_OF_REASONS}"
    return "\n\n".join([opening, *listed_reasons(reasons, wording), closing])


def listed_reasons(reasons: Reasons, wording: Wording) -> Iterator[str]:
    def named(each: Reason) -> str:
        return f"{wording.name(each.feature)}: {_value_in_words(each, wording)}{_standing(each)}"

    if listed := [one_line(f"{n}. {named(r)}.") for n, r in enumerate(reasons.strongest, 1)]:
        yield "\n".join(["What pushed it toward that result, the strongest first:", *listed])
    else:
        yield _why_no_reason(reasons)
    if against := [one_line(f"- {named(each)}.") for each in reasons.against]:
        yield "\n".join(["What counted the other way, and so is no reason for it:", *against])


def counterfactuals_prose(result: Counterfactuals, wording: Wording) -> str:
    return f"{result_in_words(result.outcome)} " + "\n\n".join(listed_changes(result, wording))


def listed_changes(result: Counterfactuals, wording: Wording) -> list[str]:
    if not result.found:
        return [one_line(why_none(result))]
    outcomes, listed = {each.outcome for each in result.found}, []
    for n, each in enumerate(result.found, 1):
        words = (difference_in_words(difference, wording) for difference in each.differences)
        parts = ("{}: {} instead of {}".format(*part) for part in words)
        gives = f" That gives “{each.outcome}”." * (len(outcomes) > 1)
        listed.append(one_line(f"{n}. {'; and '.join(parts)}.{gives}"))
    outcome = "different" if len(outcomes) > 1 else f"“{one_line(result.found[0].outcome)}”"
    which = "any one of these" if listed[1:] else "this"
    return [f"It would be {outcome} with {which}:", "\n".join(listed), _OF_CHANGES]


def reasons_outline(reasons: Reasons) -> Iterator[Block]:
    yield Paragraph(f"Why “{reasons.outcome}”.", model_score_in_words(reasons.model_score))
    largest = max(abs(each.effect) for each in reasons.features) or 1

    def row(each: Reason) -> GridRow:
        push: Content = [
            InlineBar(each.effect / largest, True),
            effect_in_words(reasons, each.effect),
        ]
        value = _value_in_words(each, reasons.wording)
        return GridRow([reasons.wording.name(each.feature), shorten(value), push])

    rows: list[GridRow | Paragraph] = list(map(row, reasons.strongest))
    rows = rows or [Paragraph("", _why_no_reason(reasons))]
    if reasons.against:
        rows += [Paragraph("Counting the other way"), *map(row, reasons.against)]
    yield Grid(["Feature", "This row", "Push"], rows)
    yield Paragraph("", pushes_note(reasons), "quiet")


def counterfactuals_outline(result: Counterfactuals) -> Iterator[Block]:
    model_score = result.model_score
    yield Paragraph(f"What would change “{result.outcome}”.", model_score_in_words(model_score))
    if not result.found:
        yield Paragraph("", why_none(result))
        return
    rows = []
    for each in result.found:
        first, *others = (change_in_words([one], result.wording) for one in each.differences)
        rows.append(GridRow([first, outcome_in_words(result, each)]))
        rows += [GridRow([f"… and {other}", ""]) for other in others]
    yield Grid(["If", "The model says"], rows)
    limits = f" Limits: {'; '.join(result.limits)}." if result.limits else ""
    yield Paragraph("", _OF_CHANGES + limits, "quiet")


def describe_findings(
    reasons: Reasons | None,
    changes: Counterfactuals | None,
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


def _reasons(reasons: Reasons) -> ReasonsView:
    def listed(some: Sequence[Reason]) -> str:
        return " · ".join(shorten(reason_in_words(each, reasons.wording)) for each in some)

    return ReasonsView(
        score=model_score_in_words(reasons.model_score),
        main=listed(reasons.strongest) or "no single value clearly pushes toward this prediction",
        against=listed(reasons.against[:_AGAINST_NAMED]),
        heading=f"Push to “{shorten(reasons.outcome)}”",
        note=pushes_note(reasons),
    )


def _push(reasons: Reasons, reason: Reason, largest: float) -> Push | None:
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


def _changes(result: Counterfactuals) -> ChangesView:
    def change(each: Counterfactual) -> ChangeView:
        differences = [_difference(one, result.wording) for one in each.differences]
        return ChangeView(differences=differences, outcome=outcome_in_words(result, each))

    note = " · ".join(["checked on the model; not advice", *result.limits])
    return ChangesView(
        found=list(map(change, result.found)), note=note if result.found else why_none(result)
    )
