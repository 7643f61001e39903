"""A row's counterfactuals, as a table with their scores and in prose."""

from collections.abc import Iterator, Sequence

from anchors_widget._utils.formatting import join_words, plural, rounded
from anchors_widget._utils.privacy import MIN_ROWS
from anchors_widget.results.display_data import Wording
from anchors_widget.results.reasons import Counterfactual, Counterfactuals, Difference, FlipPoint
from anchors_widget.view.markup import Content, Element, one_line, shorten, tag
from anchors_widget.view.parts import bar, button, fact_list, row, symbol, table
from anchors_widget.view.score import Scale, result_in_words

_CAVEAT = (
    "Each was tried on the model, with all else as it is. That is what the model would answer: it "
    "is not advice, and does not say that the change would have that effect in real life."
)


def difference_in_words(difference: Difference, wording: Wording) -> tuple[str, str, str]:
    """The name of one changed feature, its new value and its old one."""
    feature, old = difference.feature, difference.old
    # Round away from the old value: a smaller change might not flip the prediction.
    new = rounded(difference.new, away_from=old)
    values = (wording.value(feature, each) for each in (new, rounded(old, among=[new])))
    return wording.name(feature), next(values), next(values)


def change_in_words(differences: Sequence[Difference], wording: Wording) -> str:
    words = (difference_in_words(each, wording) for each in differences)
    return ", and ".join(f"{name} were {new}, not {old}" for name, new, old in words)


def why_none(result: Counterfactuals) -> str:
    """Say why no counterfactual was found."""
    goal = "another result" if result.wanted is None else f"“{result.wanted}”"
    limits = "; ".join(["values stay within the data's range", *result.limits])
    found = f"No change is possible within these limits: {limits}."
    if result.tried:
        tried = plural(result.tried, "changed row")
        found = f"None of {tried} tried gives {goal} within these limits: {limits}."
    return f"{found} {_rare_flips(result)}".strip()


def _rare_flips(result: Counterfactuals) -> str:
    """Say which features flip the prediction only at a value that is too rare to name."""
    points = (each for each in result.flip_points if result.wanted in (None, each.outcome))
    if not (names := [result.wording.name(p.feature) for p in points if p.withheld == "rare"]):
        return ""
    return (
        f"A rare value of {join_words(names, 'or')} would change the prediction. It is not named, "
        f"since fewer than {MIN_ROWS} rows have it."
    )


def changes_table(result: Counterfactuals) -> Element:
    """Draw the counterfactuals, and on request the value at which each feature alone flips."""
    outcome = shorten(result.outcome)
    alone = [
        (result.wording.name(p.feature), _alone(p, result.wording)) for p in result.flip_points
    ]
    flip_points = [
        tag("Fold", part="changes", more="One value at a time", less="One value at a time"),
        tag("div", fact_list(alone), when="changes"),
    ] * any(text for _, text in alone)
    if not result.found:
        return tag("div", tag("p", why_none(result)), flip_points)
    rows = (
        row(
            _change(each, result.wording),
            *_outcome(result, each),
            tag("td.value", button("Try it", type="try", choice=at)),
        )
        for at, each in enumerate(result.found)
    )
    lead = f"The model would no longer say “{outcome}” after any one of these"
    limits = f" Limits: {'; '.join(result.limits)}." * bool(result.limits)
    return tag(
        "div",
        tag("p", f"{lead} changes.", unless="altered"),
        tag(
            "p",
            f"With your change, it says “{outcome}”. These further changes would alter that again.",
            when="altered",
        ),
        table("Changes", ["If", "The model would say", "", "", ""], rows),
        tag("p.quiet", f"Each was tried on the model. They are not advice.{limits}"),
        flip_points,
    )


def _change(change: Counterfactual, wording: Wording) -> Iterator[Content]:
    for place, difference in enumerate(change.differences):
        name, new, old = map(shorten, difference_in_words(difference, wording))
        yield tag("div", " and " * bool(place), f"{name} were ", tag("b", new), f", not {old}")
    if change.has_margin is False:
        yield " ", tag("span.badge", "a larger change can flip it back")


def _outcome(result: Counterfactuals, change: Counterfactual) -> tuple[Content, Content, Content]:
    """The new prediction, and its score as a picture and in words."""
    prediction = tag("b.flips", symbol("flips"), shorten(change.outcome))
    if (score := result.model_score) is None or change.score is None:
        return prediction, None, None
    scale = Scale(score, result.outcome, result.wording)
    # If the likeliest of several classes wins, the score is that of the new class.
    subject = change.outcome if score.runner_up and change.has_own_score else None
    track = tag("td.track-cell", scale.track(change.score)) if score.cutoffs else None
    if not track and score.is_probability:
        track = tag("td.number", bar(change.score, style="short"))
    return prediction, track, scale.words(change.score, subject)


def _alone(point: FlipPoint, wording: Wording) -> str:
    """Say at which value a feature or a group, changed alone, flips the prediction."""
    if point.withheld:
        return f"{'a rare' if point.withheld == 'rare' else 'another'} value flips it"
    if not point.differences:
        return "no value that was tried flips it" * bool(point.tried)
    return shorten(f"“{point.outcome}” if {change_in_words(point.differences, wording)}", 240)


def counterfactuals_prose(result: Counterfactuals, wording: Wording) -> str:
    opening = result_in_words(result.outcome)
    if not result.found:
        return one_line(f"{opening} {why_none(result)}")
    outcomes, listed = {each.outcome for each in result.found}, []
    for n, each in enumerate(result.found, 1):
        words = (difference_in_words(difference, wording) for difference in each.differences)
        parts = (f"{name}: {new} instead of {old}" for name, new, old in words)
        gives = f" That gives “{each.outcome}”." * (len(outcomes) > 1)
        gives += " A larger change can flip it back." * (each.has_margin is False)
        listed.append(one_line(f"{n}. {'; and '.join(parts)}.{gives}"))
    outcome = "different" if len(outcomes) > 1 else f"“{one_line(result.found[0].outcome)}”"
    which = "any one of these" if listed[1:] else "this"
    return "\n\n".join(
        [f"{opening} It would be {outcome} with {which}:", "\n".join(listed), _CAVEAT]
    )
