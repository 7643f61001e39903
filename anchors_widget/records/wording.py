"""Features and their values in a reader's own terms. Rules and queries keep the real names."""

import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing, is_number, plain
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.quoting import printed_name, printed_value

Names: TypeAlias = Mapping[Any, str | Mapping[Any, str]]
Units: TypeAlias = Mapping[Any, str]
Pairs: TypeAlias = tuple[tuple[Any, str], ...]


@dataclass(frozen=True)
class Wording:
    names: Pairs = ()
    labels: Pairs = ()  # by (feature, label), or by the label alone for any feature
    units: Pairs = ()

    def with_options(self, names: Any, units: Any, features: Collection[Hashable]) -> "Wording":
        """A key of `names` that is none of the features stands for a label."""
        of_features, of_labels = dict(self.names), dict(self.labels)
        for key, text in _checked("names", names, (str, Mapping)).items():
            if isinstance(text, Mapping):
                labels = _checked(f"names[{key!r}]", text, (str,))
                of_labels |= {(key, label): each for label, each in labels.items()}
            else:
                (of_features if key in features else of_labels)[key] = text
        of_units = dict(self.units) | _checked("units", units, (str,))
        return Wording(*(tuple(each.items()) for each in (of_features, of_labels, of_units)))

    def name(self, feature: Hashable) -> str:
        return self._names.get(feature, str(feature))

    def label(self, feature: Hashable, value: Any) -> str | None:
        if not self.labels or not isinstance(value, str | int | float):
            return None
        # A bare number could be any amount, so only text is named for every feature at once.
        anywhere = self._labels.get(value) if isinstance(value, str) else None
        return self._labels.get((feature, value), anywhere)

    def value(
        self, feature: Hashable, value: Any, digits: int | None = None, *, is_amount: bool = False
    ) -> str:
        """For prose. A number that could be a year is written as one, unless it `is_amount`."""
        if isinstance(value, tuple):  # a group's
            return ", ".join(self.value(feature, each, digits) for each in value)
        text = (
            ("yes" if value else "no") if isinstance(value, bool) else format_value(value, digits)
        )
        return self._dressed(
            feature, value, _grouped(text) if is_amount and is_number(value) else text
        )

    def cell(self, feature: Hashable, value: Any, digits: int | None = None) -> str:
        return self._dressed(feature, value, format_value(value, digits))

    def phrase(self, predicate: Predicate) -> str:
        return predicate.phrase(partial(self._in_rule, predicate.feature))

    def condition(self, predicate: Predicate) -> str:
        if self == PLAIN:
            return str(predicate)
        feature = predicate.feature
        return f"{self._names.get(feature) or printed_name(feature)} {self.phrase(predicate)}"

    def _in_rule(self, feature: Hashable, value: Any) -> str:
        return self._dressed(feature, value, printed_value(value))

    def _dressed(self, feature: Hashable, value: Any, text: str) -> str:
        if (label := self.label(feature, value)) is not None:
            return label
        if not (unit := self._units.get(feature)) or is_missing(value) or isinstance(value, bool):
            return text
        if "{}" in unit:
            return unit.replace("{}", _grouped(text) if is_number(value) else text)
        return f"{text} {unit}"

    @cached_property
    def _names(self) -> dict[Hashable, str]:
        return dict(self.names)

    @cached_property
    def _labels(self) -> dict[Hashable, str]:
        return dict(self.labels)

    @cached_property
    def _units(self) -> dict[Hashable, str]:
        return dict(self.units)


PLAIN = Wording()


def _grouped(number: str) -> str:
    return re.sub(r"^(\d)(\d{3})\b", r"\1,\2", number)


def _checked(argument: str, given: Any, kinds: tuple[type, ...]) -> dict[Any, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(v, kinds) for v in given.values()):
        raise TypeError(f"{argument} must be a dict from features to strings; got {brief(given)}.")
    return {plain(key): text for key, text in given.items()}
