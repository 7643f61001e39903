"""Features and their values in a reader's own terms. Rules and queries keep the real names."""

import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any, TypeAlias

from anchors_widget._utils.formatting import format_cell
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.rules.predicates import Predicate, printed_cell, printed_name

Names: TypeAlias = Mapping[Any, str | Mapping[Any, str]]
Units: TypeAlias = Mapping[Any, str]
Pairs: TypeAlias = tuple[tuple[Any, str], ...]

_PLACE = re.compile(r"\{(:[^{}]*)?\}")
_CURRENCY = re.compile(r"[A-Z]*[$£€¥₹]\{")
# One of a unit is "1 year". Where we do not know the singular, it is "1 (inches)".
_REGULAR_PLURAL = re.compile(
    r"(?i)(?<=\} )([a-z]*[aeiou][a-z]*[dklmnrty]|month|minute|time|mile|degree|euro)s\b"
)
_OTHER_PLURAL = re.compile(r"(?<=\} )[^\W\d]{3,}s\b.*")


@dataclass(frozen=True)
class Wording:
    names: Pairs = ()
    labels: Pairs = ()  # by (feature, label), or by the label alone for any feature
    units: Pairs = ()
    groups: tuple[tuple[Any, Any], ...] = ()  # the columns behind each group's values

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
        parts = (tuple(each.items()) for each in (of_features, of_labels, of_units))
        return replace(self, **dict(zip(("names", "labels", "units"), parts, strict=True)))

    def name(self, feature: Hashable) -> str:
        return self._names.get(feature, str(feature))

    def label(self, feature: Hashable, value: Any) -> str | None:
        if not self.labels or not isinstance(value, str | int | float):
            return None
        # A bare number could be any amount, so only text is named for every feature at once.
        anywhere = self._labels.get(value) if isinstance(value, str) else None
        return self._labels.get((feature, value), anywhere)

    def value(self, feature: Hashable, value: Any) -> str:
        """As `cell`, but for prose."""
        if isinstance(value, tuple):  # a group's
            columns = dict(self.groups).get(feature) or repeat(feature)
            return ", ".join(map(self.value, columns, value))
        if isinstance(value, bool):
            return self.dressed(feature, value, "yes" if value else "no")
        return self.cell(feature, value)

    def cell(self, feature: Hashable, value: Any) -> str:
        """A value in full, with its unit. To shorten a number, pass it through `rounded` first."""
        return self.dressed(feature, value, format_cell(self._titled(feature), value))

    def real_label(self, feature: Hashable, text: str) -> Any:
        """The label that is shown as some text, or else that text."""
        keys = (key for key, shown in self.labels if shown == text)
        labels = (key[1] if isinstance(key, tuple) else key for key in keys)
        return next((each for each in labels if self.label(feature, each) == text), text)

    def phrase(self, predicate: Predicate) -> str:
        return predicate.phrase(partial(self._in_rule, predicate.feature))

    def condition(self, predicate: Predicate) -> str:
        if self == PLAIN:
            return str(predicate)
        feature = predicate.feature
        return f"{self._names.get(feature) or printed_name(feature)} {self.phrase(predicate)}"

    def _in_rule(self, feature: Hashable, value: Any) -> str:
        return self.dressed(feature, value, printed_cell(self._titled(feature), value))

    def _titled(self, feature: Hashable) -> str:
        """Both names of a feature, as either may say that it is a year."""
        return f"{feature} {self.name(feature)}"

    def dressed(self, feature: Hashable, value: Any, text: str) -> str:
        if (label := self.label(feature, value)) is not None:
            return label
        if not (unit := self._units.get(feature)) or is_missing(value) or isinstance(value, bool):
            return text
        if not _PLACE.search(unit):
            unit = "{}%" if unit == "%" else "{} " + unit
        if text in ("1", "-1"):
            unit = _OTHER_PLURAL.sub(r"(\g<0>)", _REGULAR_PLURAL.sub(r"\1", unit, count=1))
        if text.startswith("-") and _CURRENCY.match(unit):
            unit, text = f"-{unit}", text[1:]
        # A format in the pattern is ignored, as rounding would misstate a bound.
        return _PLACE.sub(lambda _: text, unit)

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


def _checked(argument: str, given: Any, kinds: tuple[type, ...]) -> dict[Any, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(v, kinds) for v in given.values()):
        raise TypeError(f"{argument} must be a dict from features to strings; got {brief(given)}.")
    return {plain(key): text for key, text in given.items()}
