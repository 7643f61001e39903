"""A row's reasons and counterfactuals, worded once for every display.

The phrases come first. The description for the widget, the static blocks and the plain prose are
all built from them.
"""

import datetime as dt
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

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
    Span,
    one_line,
    shorten,
)
from anchors_widget.view.types import (
    ChangesView,
    ChangeView,
    DifferenceView,
    FindingsView,
    Influence,
    ReasonsView,
    View,
)

_UNITS = {
    "log odds": "in log odds",
    "output": "in the output's own units",
    "agreement": "as a share of rows that get this prediction",
}
REASONS_CAVEAT = (
    "This describes how the model behaves. It does not say that the result is right, fair or "
    "lawful, or that these things cause it in real life."
)
_CHANGES_CAVEAT = (
    "Each was tried on the model, with all else as it is. That is what the model would answer: it "
    "is not advice, and does not say that the change would have that effect in real life."
)

_CHANGE = "{name} were {new}, not {old}"
_AGAINST_NAMED = 2


# Phrases


def result_in_words(outcome: str, model_score: ModelScore | None = None) -> str:
    opening = f"The model's result for this case is “{outcome}”."
    return one_line(f"{opening} {model_score_in_words(model_score)}").strip()


def model_score_in_words(model_score: ModelScore | None) -> str:
    if model_score is None:
        return ""
    score = score_and_cutoffs(model_score.value, model_score.cutoffs)
    return f"The model's {model_score.name} is {score}{': a close call' * model_score.is_close}."


def reason_in_words(reason: Reason, wording: Wording) -> str:
    return f"{wording.name(reason.feature)} = {_value_in_words(reason, wording)}"


def _value_in_words(reason: Reason, wording: Wording) -> str:
    return wording.value(reason.feature, rounded(reason.value))


def _rank_in_words(reason: Reason) -> str:
    """Say whether a value is high or low in the data, which a bare number does not show."""
    words = ("later", "earlier") if isinstance(reason.value, dt.date) else ("higher", "lower")
    for word, share in zip(words, (reason.lower, reason.higher), strict=True):
        if share is not None and share >= 2 / 3:
            return f" ({word} than in {percent(share, 0)} of cases)"
    return ""


def effect_in_words(reasons: Reasons, effect: float) -> str:
    """A signed contribution. In the output's own units, the sign is that of the output's change."""
    effect *= reasons.direction if reasons.unit == "output" else 1
    size = float(f"{abs(effect):.2g}")  # it is an estimate, so further digits are noise
    text = percent(abs(effect), 0) if reasons.unit == "agreement" else format_number(size)
    return ("-" if effect < 0 else "+") + text


def contributions_note(reasons: Reasons) -> str:
    against = _compared_with(reasons, "row")
    return f"Pushes are Shapley values against {against}, {_UNITS[reasons.unit]}."


def _compared_with(reasons: Reasons, noun: str) -> str:
    return f"real {noun}s" + ("" if reasons.compared_with_all else " that got another prediction")


def _why_no_reason(reasons: Reasons) -> str:
    is_usual = sum(each.effect for each in reasons.features) <= 0
    usual = f" On average, {_compared_with(reasons, 'case')} lean at least as far that way."
    return f"No single value clearly pushed it toward that result.{usual * is_usual}"


def change_in_words(differences: Sequence[Difference], wording: Wording) -> str:
    return ", and ".join(_CHANGE.format(**_difference(each, wording)) for each in differences)


def _difference(
    difference: Difference, wording: Wording, fit: Callable[[str], str] = str
) -> DifferenceView:
    """One changed feature in words. `fit` can shorten each text for a table."""
    feature, old, new = difference.feature, difference.old, difference.new
    # Round away from the old value: a smaller change might not flip the prediction.
    new, old = rounded(new, away_from=old), rounded(old, among=[new])
    return DifferenceView(
        name=fit(wording.name(feature)),
        old=fit(wording.value(feature, old)),
        new=fit(wording.value(feature, new)),
    )


def outcome_in_words(result: Counterfactuals, change: Counterfactual) -> str:
    """A counterfactual's outcome and score. The score is named, to show which class it is for."""
    if (model_score := result.model_score) is None or change.score is None:
        return shorten(change.outcome)
    # With a cut-off, or one class against the rest, all outcomes share one score.
    has_one_score = model_score.cutoffs or f"not {result.outcome}" == change.outcome
    name = model_score.name
    if change.has_own_score and not has_one_score and name.endswith(f" of {result.outcome}"):
        name = name.removesuffix(result.outcome) + change.outcome
    score = score_text(change.score, model_score.cutoffs)
    return f"{shorten(change.outcome)} ({shorten(name)}: {score})"


def why_none(result: Counterfactuals) -> str:
    """Say why no counterfactual was found."""
    goal = "another result" if result.wanted is None else f"“{result.wanted}”"
    limits = "; ".join(["values stay within the data's range", *result.limits])
    found = f"No change is possible within these limits: {limits}."
    if result.tried:
        tried = plural(result.tried, "changed row")
        found = f"None of {tried} tried gives {goal} within these limits: {limits}."
    return f"{found} {rare_flips(result)}".strip()


def rare_flips(result: Counterfactuals) -> str:
    """Say which features flip the prediction only at a value that is too rare to name."""
    points = (each for each in result.flip_points if result.wanted in (None, each.outcome))
    if not (names := [result.wording.name(p.feature) for p in points if p.withheld == "rare"]):
        return ""
    return (
        f"A rare value of {join_words(names, 'or')} would change the prediction. It is not named, "
        f"since fewer than {MIN_ROWS} rows have it."
    )


# The description for the widget and its reports


def describe_findings(
    reasons: Reasons | None,
    changes: Counterfactuals | None,
    members: Mapping[Hashable, Sequence[Hashable]],
    problem: str = "",
) -> FindingsView:
    """Describe a row's reasons and counterfactuals, which do not depend on the rule.

    `members` maps each feature group to its features, and each ungrouped feature to itself.
    `problem` says why the reasons or the counterfactuals are missing.
    """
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
                contribution=round(each.effect / largest, 3) if each.is_clear else None,
                contribution_text=effect_in_words(reasons, each.effect),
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
        note=contributions_note(reasons),
    )


def _flip_text(point: FlipPoint | None, is_group: bool, wording: Wording) -> str:
    """Say at which value this feature, changed alone, flips the prediction."""
    if point is None or not point.tried:
        return ""
    if point.withheld:
        return f"alone, {'a rare' if point.withheld == 'rare' else 'another'} value flips it"
    if not point.differences:
        return f"no value tried flips it {'with its group ' * is_group}alone"
    shown = [_difference(each, wording, shorten) for each in point.differences]
    if is_group or len(shown) > 1:
        values = ", ".join(f"{each['name']} = {each['new']}" for each in shown)
        return shorten(f"its group alone flips it at {values}")
    return f"alone, flips it at {shown[0]['new']}"


def _changes(result: Counterfactuals) -> ChangesView:
    def change(each: Counterfactual) -> ChangeView:
        differences = [_difference(one, result.wording, shorten) for one in each.differences]
        return ChangeView(differences=differences, outcome=outcome_in_words(result, each))

    note = " · ".join(["checked on the model; not advice", *result.limits])
    return ChangesView(
        found=list(map(change, result.found)), note=note if result.found else why_none(result)
    )


# Static blocks


def reasons_outline(reasons: Reasons) -> Iterator[Block]:
    yield Paragraph(f"Why “{reasons.outcome}”.", model_score_in_words(reasons.model_score))
    largest = max(abs(each.effect) for each in reasons.features) or 1

    def row(each: Reason) -> GridRow:
        contribution: Content = [
            InlineBar(each.effect / largest, True),
            effect_in_words(reasons, each.effect),
        ]
        value = _value_in_words(each, reasons.wording)
        return GridRow([reasons.wording.name(each.feature), shorten(value), contribution])

    rows: list[GridRow | Paragraph] = list(map(row, reasons.strongest))
    rows = rows or [Paragraph("", _why_no_reason(reasons))]
    if reasons.against:
        rows += [Paragraph("Counting the other way"), *map(row, reasons.against)]
    yield Grid(["Feature", "This row", "Push"], rows)
    yield Paragraph("", contributions_note(reasons), "quiet")


def main_reasons(view: View, findings: FindingsView) -> Iterator[Block]:
    if reasons := findings["reasons"]:
        against = reasons["against"] and f" Counting the other way: {reasons['against']}."
        lead = f"{view['no_short_rule']} Main reasons:".strip()
        yield Paragraph(lead, [f"{reasons['main']}.", Span(against, "quiet")])
    if findings["problem"]:
        yield Paragraph("", findings["problem"], "quiet")


def contribution_cell(influence: Influence | None, is_first: bool) -> Content:
    """A table cell for a contribution. A group's is shown beside its first feature only."""
    if influence is None:
        return ""
    if not is_first:
        return Span(f"with {influence['group']}", "quiet")
    group = Span(influence["group"] and f" ({influence['group']})", "quiet")
    if (size := influence["contribution"]) is None:
        return "none clear"
    return [InlineBar(size, signed=True), influence["contribution_text"], group]


def counterfactuals_outline(result: Counterfactuals) -> Iterator[Block]:
    changes, score = _changes(result), model_score_in_words(result.model_score)
    yield Paragraph(f"What would change “{result.outcome}”.", score)
    yield from changes_table(changes)
    yield Paragraph("", changes["note"], "quiet" if result.found else "normal")


def changes_table(changes: ChangesView) -> Iterator[Block]:
    """The counterfactuals, with a line for each changed feature. Nothing if none was found."""
    rows = []
    for change in changes["found"]:
        first, *others = (_CHANGE.format(**each) for each in change["differences"])
        rows.append(GridRow([first, Span(change["outcome"], "flips")]))
        rows += [GridRow([f"… and {other}", ""]) for other in others]
    if rows:
        yield Grid(["If", "The model says"], rows)


# Plain prose


def reasons_prose(reasons: Reasons, wording: Wording) -> str:
    opening = result_in_words(reasons.outcome, reasons.model_score)
    others = _compared_with(reasons, "case")
    closing = f"Each value is compared with those of {others}. {REASONS_CAVEAT}"
    return "\n\n".join([opening, *listed_reasons(reasons, wording), closing])


def listed_reasons(reasons: Reasons, wording: Wording) -> Iterator[str]:
    """The paragraphs that list the reasons for the prediction, and those against it."""

    def named(each: Reason) -> str:
        return (
            f"{wording.name(each.feature)}: {_value_in_words(each, wording)}{_rank_in_words(each)}"
        )

    if listed := [one_line(f"{n}. {named(r)}.") for n, r in enumerate(reasons.strongest, 1)]:
        yield "\n".join(["What pushed it toward that result, the strongest first:", *listed])
    else:
        yield _why_no_reason(reasons)
    if against := [one_line(f"- {named(each)}.") for each in reasons.against]:
        yield "\n".join(["What counted the other way, and so is no reason for it:", *against])


def counterfactuals_prose(result: Counterfactuals, wording: Wording) -> str:
    return f"{result_in_words(result.outcome)} " + "\n\n".join(listed_changes(result, wording))


def listed_changes(result: Counterfactuals, wording: Wording) -> list[str]:
    """The paragraphs that list the counterfactuals."""
    if not result.found:
        return [one_line(why_none(result))]
    outcomes, listed = {each.outcome for each in result.found}, []
    for n, each in enumerate(result.found, 1):
        words = (_difference(difference, wording) for difference in each.differences)
        parts = ("{name}: {new} instead of {old}".format(**part) for part in words)
        gives = f" That gives “{each.outcome}”." * (len(outcomes) > 1)
        listed.append(one_line(f"{n}. {'; and '.join(parts)}.{gives}"))
    outcome = "different" if len(outcomes) > 1 else f"“{one_line(result.found[0].outcome)}”"
    which = "any one of these" if listed[1:] else "this"
    return [f"It would be {outcome} with {which}:", "\n".join(listed), _CHANGES_CAVEAT]
