"""The screen of one anchor: `describe` draws its parts, and `screen` stacks them for a snapshot."""

from collections.abc import Mapping
from typing import TypeAlias

from anchors_widget._utils.formatting import exact_percent, format_label, rounded
from anchors_widget.results.anchor import Anchor, holds_real_inputs
from anchors_widget.results.display_data import TableScene
from anchors_widget.results.reasons import ModelScore
from anchors_widget.view.details import details, notes_of, steps_table
from anchors_widget.view.documents import words
from anchors_widget.view.examples import input_and_examples
from anchors_widget.view.markup import Content, Element, shorten, tag, unfolded
from anchors_widget.view.parts import fact_list
from anchors_widget.view.score import header
from anchors_widget.view.table import as_typed, feature_views
from anchors_widget.view.types import Display, ReplacedValues, ThresholdView, View
from anchors_widget.view.verdict import coverage_gauge, headline, precision_gauge, sentence

Tabs: TypeAlias = Mapping[str, Element]  # the drawings of "reasons" and "changes", if computed

_TITLES = {"reasons": "Reasons", "changes": "What would change it"}
_VALUES_LISTED = 30


def describe(result: Anchor, display: Display | None = None) -> View:
    """Draw all the parts of an anchor's screen."""
    result = result.without_examples() if holds_real_inputs(result) else result
    display, scene, score = display or Display(), result.scene, result.model_score
    if score is None and result.score is not None:  # an earlier release stored only the number
        score = ModelScore("score", result.score, result.cutoffs, False, False)
    label = getattr(scene, "label", None)
    label = "" if label is None else shorten(format_label(label))
    name = label or ("" if display.position is None else f"at position {display.position}")
    can_be_cut = score and score.is_amount and isinstance(scene, TableScene)
    return View(
        **describe_threshold(result, display),
        noun=scene.noun,
        label=label,
        subject=f"{scene.noun.capitalize()} {name}" if name else f"This {scene.noun}",
        what_if=_what_if(result, display.changed),
        header=header(result.outcome, score, result.wording),
        coverage=coverage_gauge(result),
        coverage_share=result.coverage,
        examples=input_and_examples(result, scene.perturbed, display),
        has_examples=not scene.withheld,
        steps=steps_table(result),
        sentence=sentence(result),
        query=query_of(result),
        features=feature_views(result, with_editors=not display.for_report),
        cutoffs=list(map(as_typed, result.cutoffs)) if can_be_cut else [],
    )


def describe_threshold(result: Anchor, display: Display) -> ThresholdView:
    """The parts that change with the threshold while the rule stays the same."""
    notes = notes_of(result, display.for_report)
    in_rule = result.rule.features if result.status != "not_reached" else ()
    return ThresholdView(
        threshold=result.threshold,
        status=result.status,
        headline=headline(result),
        precision=precision_gauge(result),
        details=details(result, notes),
        notes=len(notes),
        opens=[*(f"rule: {name}" for name in in_rule), *["altered"] * bool(display.changed)],
    )


def screen(view: View, tabs: Tabs | None = None) -> Content:
    """The whole screen for a static display, with its tabs one below the other."""
    threshold = tag("b.figure", exact_percent(view["threshold"]))
    required = tag("div.gauge", tag("p.gauge-head", tag("b", "Required precision"), " ", threshold))
    values = [f"{each['name']} = {each['value']}" for each in view["features"]]
    if len(values) > _VALUES_LISTED:
        values[_VALUES_LISTED:] = [f"and {len(values) - _VALUES_LISTED:,} more"]
    whole_row = [("This row", " · ".join(values))] * (view["noun"] == "row")
    heading = tag("p.quiet", view["subject"]), view["header"]
    parts: Content = [
        tag("div", heading, words=""),  # as text, the rule comes first
        view["what_if"] and tag("p.notice", view["what_if"]),
        tag("h2", "Rule", words=""),
        view["headline"],
        tag("div", words=". ".join(map(words, [heading[0], *view["header"].children])) + "."),
        tag("div", view["precision"], view["coverage"], required),
        view["examples"],
        ([tag("h2", _TITLES[name]), tabs[name]] for name in _TITLES if tabs and name in tabs),
        tag("h2", "Details"),
        view["details"],
        tag("h3.heading", "How the rule was built"),
        view["steps"],
        fact_list(whole_row),
    ]
    return unfolded(parts, view["opens"])


def _what_if(result: Anchor, changed: ReplacedValues) -> str:
    wording = result.wording
    parts = [
        f"{wording.name(name)} is {wording.value(name, new)} "
        f"instead of {wording.value(name, rounded(own, bounds=[new]))}"
        for name, (own, new) in changed.items()
    ]
    return f"This row was changed: {'; and '.join(parts)}." if parts else ""


def query_of(result: Anchor) -> str | None:
    """The rule as a pandas query, or None if it cannot be written as one."""
    try:
        return result.rule.to_query() if isinstance(result.scene, TableScene) else None
    except ValueError:
        return None
