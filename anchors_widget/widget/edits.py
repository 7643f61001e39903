"""Turning an edit made with the mouse into a new rule or a changed value."""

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
from anchors_widget.view.features import label_choices

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def edited_rule(
    session: Session, anchor: Anchor, rule: Rule, found: Rule, message: dict[str, Any]
) -> Rule:
    """`rule` is the latest, perhaps ahead of the `anchor` on display; `found` is the search's."""
    feature = anchor.scene.features[message["feature"]]
    present = dict(zip(rule.features, rule, strict=True))
    match (message["type"], present.get(feature.name)):
        case ("toggle", None):
            original = dict(zip(found.features, found, strict=True))
            present[feature.name] = original.get(feature.name) or session.suggest(
                feature.name, anchor.prediction
            )
            present = {name: present[name] for name in (*original, *present) if name in present}
        case ("toggle", _):
            del present[feature.name]
        case ("bound", Range() as bounded):
            typed = session.space.parse(feature.name, message["text"])
            low, high = (typed, bounded.high) if message["side"] == "low" else (bounded.low, typed)
            if low is None and high is None:
                del present[feature.name]
            else:
                present[feature.name] = replace(bounded, low=low, high=high)
        case ("label", OneOf() | NoneOf() as listed):
            shown = {p.feature: p for p in anchor.rule}.get(feature.name, listed)
            _toggle_label(
                present, feature, listed, label_choices(feature, shown)[message["choice"]]
            )
    return Rule(present.values())


def typed_cutoffs(texts: list[str]) -> list[float] | None:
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
