"""The messages between a widget and its views. js/src/state/model.ts has the same shapes."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, cast

from anchors_widget._utils.formatting import exact_percent, join_words
from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.validation import brief
from anchors_widget.explain.session import Session
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.reasons import Counterfactuals, Reasons
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.counterfactuals import changes_table
from anchors_widget.view.examples import input_and_examples
from anchors_widget.view.markup import Element, tag
from anchors_widget.view.parts import button
from anchors_widget.view.reasons import waterfall
from anchors_widget.view.table import as_typed, label_choices
from anchors_widget.view.verdict import fill_offer
from anchors_widget.widget.cache import ResultCache
from anchors_widget.widget.state import Request, WidgetState

_LONGEST_MESSAGE = 600

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def inputs_of(request: Request, shown: Anchor) -> dict[str, Any]:
    """A request's inputs, as a view needs them to draw its controls."""
    rule, features = request.rule, enumerate(shown.scene.features)
    return {
        "index": request.index,
        "sampler": request.sampler,
        "threshold": request.threshold,
        "context": request.context,
        "is_recut": request.cutoffs is not None,
        "is_refilled": request.fill is not None,
        "edited": None if rule is None else [i for i, f in features if f.name in rule.features],
    }


class Payloads(NamedTuple):
    """One result, described for each of the three places that it goes to."""

    live: dict[str, Any]  # for live views only, so it may hold real rows and error details
    saved: dict[str, Any]  # for snapshots and reports
    state: dict[str, Any]  # for the widget's trait, with no examples


def payloads_of(state: WidgetState, cache: ResultCache, shows_real: bool) -> Payloads:
    """Describe the result that is shown, and any failure, with what each place may hold."""
    shown, anchor, failure = state.shown, state.anchor, state.failure
    contents, drawn = dict(cache.tabs(shown)), dict[str, Element]()
    for tab, content in contents.items():
        if isinstance(content, Reasons):
            drawn[tab] = waterfall(content, cast(TabularExplainer, cache.explainer)._group_members)
        elif isinstance(content, Counterfactuals):
            drawn[tab] = changes_table(content)

    def payload(shorten: Callable[[str], str]) -> dict[str, Any]:
        again = button("Try again", type="retry")
        failed = {
            tab: tag("p.problem", shorten(text), " ", again, role="alert")
            for tab, text in contents.items()
            if isinstance(text, str)
        }
        problem = failure and {
            "text": shorten(cache.error_text(failure.problem)),
            "failed": isinstance(failure.problem, Exception),
            "attempted": _what_differs(failure.request, shown.request, anchor),
            "index": failure.request.index,
            "is_held": state.is_stalled,
        }
        return {
            "number": state.number,
            "inputs": inputs_of(shown.request, anchor),
            "context": shown.context,
            "view": shown.view,
            "tabs": drawn | failed,
            "problem": problem,
            "dropped_rule": state.dropped is not None,
        }

    live = payload(lambda text: text[:_LONGEST_MESSAGE]) | {"scored": cache.explainer.rows_scored}
    if shows_real and anchor.settings.data_rows and not anchor.scene.withheld:
        real = cache.session(shown.request).real_examples(anchor)
        live["real"] = input_and_examples(anchor, real, shown.display, are_real=True)
    bare = payload(lambda text: text.partition(":")[0]) | {"view": shown.view_without_examples}
    return Payloads(live, payload(without_private_message), bare)


def _what_differs(requested: Request, shown: Request, anchor: Anchor) -> str:
    """Name what a failed request would have changed, such as "a threshold of 99%"."""
    noun, wording = anchor.scene.noun, anchor.wording
    changes = requested.changes.items()
    values = ", ".join(f"{wording.name(name)} = {wording.cell(name, new)}" for name, new in changes)
    words = {
        "threshold": f"a required precision of {exact_percent(requested.threshold)}",
        "index": f"{noun} #{requested.index + 1}",
        "sampler": f"the {requested.sampler} sampler",
        "rule": "the rule found" if requested.rule is None else "the edited rule",
        "changes": values or f"the {noun}'s own values",
    }
    names = shown.differences(vars(requested))
    if requested.input_key[:2] != shown.input_key[:2]:  # a new row resets the edits anyway
        names = [name for name in names if name != "rule" or requested.rule is not None]
        names = [name for name in names if name != "changes" or values or "index" not in names]
    return join_words([words.get(name, f"the new {name}") for name in names], "and")


def requested_inputs(
    message: dict[str, Any], state: WidgetState, cache: ResultCache
) -> dict[str, Any]:
    """Translate a message from a view into new values for the input traits."""
    match message:
        case {"type": "set", "name": "threshold" | "index" | "sampler" as name}:
            return {name: message["value"]}
        case {"type": "go"}:
            return {"index": cache.position_of(message["text"])}
        case {"type": "reset", "what": "changes"}:
            return {"changes": {}}
        case {"type": "reset", "what": "rule" | "cutoffs" | "fill" as name}:
            return {name: None}
        case {"type": "fill"}:
            return {"fill": offer.fill} if (offer := fill_offer(state.anchor)) else {}
        case {"type": "cutoffs"}:
            return {"cutoffs": _typed_cutoffs(message["texts"])}
    # The other messages refer to a feature or a change by its position in the result that was seen.
    wanted, seen = state.wanted, state.seen(message.get("seen"))
    if seen and message["type"] == "value" and seen.request.index == wanted.index:
        name = seen.anchor.scene.features[message["feature"]].name
        new = {name: _parsed(cache.session(wanted), seen.anchor, name, message["text"])}
    elif not seen or {seen.request.context, state.shown.request.context} != {wanted.context}:
        raise ValueError("That edit was not applied, because the result was changing.")
    elif message["type"] == "try":
        changes = cache.tabs(state.shown).get("changes")
        chosen = (changes if isinstance(changes, Counterfactuals) else ())[message["choice"]]
        # A one-hot set is changed by its name, as it is when its value is typed.
        new = {d.feature: chosen.changes.get(d.feature, d.new) for d in chosen.differences}
    else:
        kept = cache.kept(wanted.at(wanted.threshold))
        found = kept.anchor.rule if kept else Rule()
        # A view shows a cached result from its own chart before the kernel has sent that result.
        anchor = kept.anchor if kept and seen.is_on_path else seen.anchor
        unedited = found if kept and seen.request.rule is not None else anchor.rule
        present = unedited if wanted.rule is None else wanted.rule
        rule = _edited_rule(cache.session(wanted), anchor, present, found, message)
        return {"rule": None if kept and rule == found else rule}
    new = {**wanted.changes, **new}
    return {"changes": {name: new[name] for name in cache.replaced(wanted.index, new)}}


def _edited_rule(
    session: Session, anchor: Anchor, rule: Rule, found: Rule, message: dict[str, Any]
) -> Rule:
    """Apply an edit to `rule`.

    `rule` is the latest rule, which may be newer than the `anchor` that the user saw. `found` is
    the rule from the search. A click asks for the opposite of what the user saw, so clicking twice
    before the view updates does not undo the first click.
    """
    feature = anchor.scene.features[message["feature"]]
    name = feature.name
    present: dict[Hashable, Predicate | None] = {each.feature: each for each in rule}
    is_wanted = message.get("on", name not in anchor.rule.features)
    match (message["type"], present.get(name)):
        case ("toggle", None) if is_wanted:
            original = {each.feature: each for each in found}
            present[name] = original.get(name) or session.suggest(name, anchor.prediction)
            present = dict.fromkeys(original) | present  # in the order of the rule found
        case ("toggle", _) if not is_wanted:
            present[name] = None
        case ("bound", Range() as bounded):
            typed = session.space.parse(name, message["text"])
            low, high = (typed, bounded.high) if message["side"] == "low" else (bounded.low, typed)
            is_unbounded = low is None and high is None
            present[name] = None if is_unbounded else replace(bounded, low=low, high=high)
        case ("label", OneOf() | NoneOf() as listed) if "text" in message:
            if (typed := _parsed(session, anchor, name, message["text"])) is not None:
                present[name] = _toggled(listed, typed)
        case ("label", OneOf() | NoneOf() as listed):
            shown = {each.feature: each for each in anchor.rule}.get(name, listed)
            label = label_choices(feature, shown)[message["choice"]]
            if (label in listed.values) == (label in getattr(shown, "values", ())):
                present[name] = _toggled(listed, label)
    return Rule(filter(None, present.values()))


def _parsed(session: Session, anchor: Anchor, feature: Hashable, text: str) -> Any:
    """Parse a typed value. A label may be typed under its display name."""
    return session.space.parse(feature, as_typed(anchor.wording.real_label(feature, text)))


def _typed_cutoffs(texts: list[str]) -> list[float] | None:
    try:
        return sorted(float(_THOUSANDS.sub("", text)) for text in texts if text.strip()) or None
    except ValueError:
        raise ValueError(f"A cut-off must be a number; got {brief(texts)}.") from None


def _toggled(listed: OneOf | NoneOf, label: Any) -> Predicate | None:
    """Add a label to a condition, or remove it if it is there. None if no label is left."""
    others = tuple(value for value in listed.values if value != label)
    values = others if len(others) < len(listed.values) else (*others, label)
    return type(listed)(listed.feature, values, or_missing=listed.or_missing) if values else None
