"""Turning what was clicked or typed in a page into new values for the input traits."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from anchors_widget._utils.validation import brief
from anchors_widget.explain.session import Session
from anchors_widget.records.scene import Feature
from anchors_widget.results.anchor import Anchor
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.view.features import as_typed, label_choices
from anchors_widget.view.fill_offer import fill_offer
from anchors_widget.widget.findings import Findings
from anchors_widget.widget.questions import Answers
from anchors_widget.widget.state import State

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def requested_inputs(
    message: dict[str, Any], state: State, answers: Answers, findings: Findings
) -> dict[str, Any]:
    match message:
        case {"type": "set", "name": "threshold" | "index" | "sampler" as name}:
            return {name: message["value"]}
        case {"type": "go"}:
            return {"index": answers.position_of(message["text"])}
        case {"type": "reset", "what": "changes"}:
            return {"changes": {}}
        case {"type": "reset", "what": "rule" | "cutoffs" | "fill" as name}:
            return {name: None}
        case {"type": "fill"}:
            return {"fill": offer.fill} if (offer := fill_offer(state.anchor)) else {}
        case {"type": "cutoffs"}:
            return {"cutoffs": _typed_cutoffs(message["texts"])}
    # The rest name a feature or a change by its place in the result that the user saw.
    wanted, seen = state.wanted, state.seen(message.get("seen"))
    if seen and message["type"] == "value" and seen.question.index == wanted.index:
        name = seen.anchor.scene.features[message["feature"]].name
        new = {name: _parsed(answers.session(wanted), seen.anchor, name, message["text"])}
    elif not seen or {seen.question.context, state.shown.question.context} != {wanted.context}:
        raise ValueError("Wait for the new result before you edit it.")
    elif message["type"] == "try":
        chosen = (findings.counterfactuals or ())[message["choice"]]
        # A one-hot set is changed by its name, as it is when its value is typed.
        new = {d.feature: chosen.changes.get(d.feature, d.new) for d in chosen.differences}
    else:
        kept = answers.kept(wanted.at(wanted.threshold))
        found = kept.anchor.rule if kept else Rule()
        # A page paints a kept answer before it hears of it.
        anchor = kept.anchor if kept and seen.is_on_path else seen.anchor
        unedited = found if kept and seen.question.rule is not None else anchor.rule
        present = unedited if wanted.rule is None else wanted.rule
        rule = _edited_rule(answers.session(wanted), anchor, present, found, message)
        return {"rule": None if kept and rule == found else rule}
    changes = {**wanted.changes, **new}
    return {"changes": {name: changes[name] for name in answers.replaced(wanted.index, changes)}}


def _edited_rule(
    session: Session, anchor: Anchor, rule: Rule, found: Rule, message: dict[str, Any]
) -> Rule:
    """`rule` is the latest, perhaps ahead of the `anchor` on display; `found` is the search's.

    A click asks for the opposite of what was on display, so a second one cannot undo it unseen.
    """
    feature = anchor.scene.features[message["feature"]]
    present = dict(zip(rule.features, rule, strict=True))
    is_wanted = message.get("on", feature.name not in anchor.rule.features)
    match (message["type"], present.get(feature.name)):
        case ("toggle", None) if is_wanted:
            original = dict(zip(found.features, found, strict=True))
            present[feature.name] = original.get(feature.name) or session.suggest(
                feature.name, anchor.prediction
            )
            present = {name: present[name] for name in (*original, *present) if name in present}
        case ("toggle", _) if not is_wanted:
            present.pop(feature.name, None)
        case ("bound", Range() as bounded):
            typed = session.space.parse(feature.name, message["text"])
            low, high = (typed, bounded.high) if message["side"] == "low" else (bounded.low, typed)
            if low is None and high is None:
                del present[feature.name]
            else:
                present[feature.name] = replace(bounded, low=low, high=high)
        case ("label", OneOf() | NoneOf() as listed) if "text" in message:
            if (typed := _parsed(session, anchor, feature.name, message["text"])) is not None:
                _toggle_label(present, feature, listed, typed)
        case ("label", OneOf() | NoneOf() as listed):
            shown = {p.feature: p for p in anchor.rule}.get(feature.name, listed)
            label = label_choices(feature, shown)[message["choice"]]
            if (label in listed.values) == (label in getattr(shown, "values", ())):
                _toggle_label(present, feature, listed, label)
    return Rule(present.values())


def _parsed(session: Session, anchor: Anchor, feature: Hashable, text: str) -> Any:
    """A label may be typed as it is shown."""
    return session.space.parse(feature, as_typed(anchor.wording.real_label(feature, text)))


def _typed_cutoffs(texts: list[str]) -> list[float] | None:
    try:
        return sorted(float(_THOUSANDS.sub("", text)) for text in texts if text.strip()) or None
    except ValueError:
        raise ValueError(f"A cut-off must be a number; got {brief(texts)}.") from None


def _toggle_label(
    present: dict[Hashable, Predicate], feature: Feature, listed: OneOf | NoneOf, label: Any
) -> None:
    values = [value for value in listed.values if value != label]
    values += [label] * (len(values) == len(listed.values))
    if values:
        present[feature.name] = type(listed)(
            feature.name, tuple(values), or_missing=listed.or_missing
        )
    else:
        del present[feature.name]
