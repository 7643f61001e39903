"""Features and their values in a reader's own terms."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.values import is_missing, is_number


@dataclass(frozen=True)
class Wording:
    names: Mapping[Hashable, str] = field(default_factory=dict)
    units: Mapping[Hashable, str] = field(default_factory=dict)

    @classmethod
    def checked(cls, names: Any, units: Any) -> "Wording":
        for argument, given in (("names", names), ("units", units)):
            if given is not None and not (
                isinstance(given, Mapping) and all(isinstance(text, str) for text in given.values())
            ):
                raise TypeError(
                    f"{argument} must be a dict from features to strings; got {given!r:.200}."
                )
        return cls(names or {}, units or {})

    def name(self, feature: Hashable) -> str:
        return self.names.get(feature, str(feature))

    def value(
        self, feature: Hashable, value: Any, digits: int | None = None, *, is_amount: bool = False
    ) -> str:
        """A number that could be a year is written as one, unless it `is_amount`."""
        if isinstance(value, tuple):  # a group's
            return ", ".join(self.value(feature, each, digits) for each in value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        text, unit = format_value(value, digits), self.units.get(feature)
        if is_number(value) and (is_amount or (unit and "{}" in unit)):
            text = re.sub(r"^(\d)(\d{3})\b", r"\1,\2", text)
        if is_missing(value) or not unit:
            return text
        return unit.replace("{}", text) if "{}" in unit else f"{text} {unit}"
