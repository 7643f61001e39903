"""A row's counterfactuals, as a table with their scores."""

from collections.abc import Iterator, Sequence

from anchors_widget._utils.formatting import join_words, plural, rounded
from anchors_widget._utils.privacy import MIN_ROWS
from anchors_widget.results.display_data import Wording
from anchors_widget.results.reasons import Counterfactual, Counterfactuals, Difference, FlipPoint
from anchors_widget.view.markup import Content, Element, shorten, tag
from anchors_widget.view.parts import Line, bar, button, fact_list, symbol, table_of
from anchors_widget.view.score import Scale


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
    if not result.found:
        return tag("div", tag("p", why_none(result)), _flip_points(result))
    outcome = shorten(result.outcome)
    lead = f"The model would no longer say “{outcome}” after any one of these changes."
    again = f"With your change, it says “{outcome}”. These further changes would alter that again."
    limits = f" Limits: {'; '.join(result.limits)}." if result.limits else ""
    return tag(
        "div",
        tag("p", lead, unless="altered"),
        tag("p", again, when="altered"),
        table_of("Changes", (_line(result, choice) for choice in range(len(result.found)))),
        tag("p.quiet", f"Each was tried on the model. They are not advice.{limits}"),
        _flip_points(result),
    )


def _line(result: Counterfactuals, choice: int) -> Line:
    change = result.found[choice]
    picture, words = _score(result, change)
    yield "If", _change(change, result.wording)
    yield "The model would say", tag("b.flips", symbol("flips"), shorten(change.outcome))
    yield "", picture
    yield "", words
    yield "", tag("td.value", button("Try it", type="try", choice=choice))


def _score(result: Counterfactuals, change: Counterfactual) -> tuple[Content, str]:
    """The changed row's score, as a picture and in words."""
    if (score := result.model_score) is None or change.score is None:
        return None, ""
    scale = Scale(score, result.outcome, result.wording)
    # If the likeliest of several classes wins, the score is that of the new class.
    subject = change.outcome if score.runner_up and change.has_own_score else None
    words = scale.words(change.score, subject)
    if score.cutoffs:
        return tag("td.track-cell", scale.track(change.score)), words
    return tag("td.number", bar(change.score, "short")) if score.is_probability else None, words


def _change(change: Counterfactual, wording: Wording) -> Iterator[Content]:
    for place, difference in enumerate(change.differences):
        name, new, old = map(shorten, difference_in_words(difference, wording))
        yield tag("div", " and " * bool(place), f"{name} were ", tag("b", new), f", not {old}")
    if change.has_margin is False:
        yield " ", tag("span.badge", "a larger change can flip it back")


def _flip_points(result: Counterfactuals) -> Content:
    wording = result.wording
    alone = [(wording.name(each.feature), _alone(each, wording)) for each in result.flip_points]
    if not any(text for _, text in alone):
        return None
    fold = tag("Fold", part="changes", more="One value at a time")
    return fold, tag("div", fact_list(alone), when="changes")


def _alone(point: FlipPoint, wording: Wording) -> str:
    """Say at which value a feature or a group, changed alone, flips the prediction."""
    if point.withheld:
        return f"{'a rare' if point.withheld == 'rare' else 'another'} value flips it"
    if not point.differences:
        return "no value that was tried flips it" * bool(point.tried)
    return shorten(f"“{point.outcome}” if {change_in_words(point.differences, wording)}", 240)
