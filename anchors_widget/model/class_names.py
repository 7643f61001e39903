"""The names of a model's classes and output columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from anchors_widget._utils.validation import brief


@dataclass(frozen=True)
class ClassNames:
    classes: list[Any] | None  # the model's own, in the order of its columns
    given: Mapping[Any, Any] | tuple[Any, ...] | None  # the user's class_names

    @property
    def listed(self) -> tuple[Any, ...]:
        """The user's names, if they came as a list."""
        return self.given if isinstance(self.given, tuple) else ()

    def of_label(self, label: Any) -> Any:
        """The name of a class that the model returned itself."""
        if isinstance(label, str) and label in self.listed:
            return label  # already a name, whatever the order of the list
        classes = self.classes or []
        return self._name(label, classes.index(label) if label in classes else label)

    def of_position(self, position: int, count: int) -> Any:
        """The name of one of `count` classes that the model gave probabilities for."""
        if self.classes and len(self.classes) == count:
            return self.of_label(self.classes[position])
        return self._name(position, position)

    def position_of(self, value: Any, count: int) -> int | None:
        """Among `count` classes, of one that is given by its name, or as the model has it."""
        own = self.classes if self.classes and len(self.classes) == count else list(range(count))
        names = [self.of_position(position, count) for position in range(count)]
        return next((known.index(value) for known in (names, own) if value in known), None)

    def of_column(self, column: int, width: int) -> Any:
        self.check_count(width)
        name = self.of_position(column, width)
        has_name = self.given is not None or len(self.classes or ()) == width
        return name if has_name and name != column else f"output {column}"

    def column_of(self, target: Any, width: int) -> int:
        names = [self.of_column(column, width) for column in range(width)]
        for known in (names, self.classes or []):
            if target in known and len(known) == width:
                return known.index(target)
        if isinstance(target, Integral) and 0 <= int(target) < width:
            return int(target)
        raise ValueError(
            f"target must be a column's position, from 0 to {width - 1}, or one of {brief(names)}; "
            f"got {brief(target)}."
        )

    def check_count(self, outcomes: int) -> None:
        if self.listed and len(self.listed) != outcomes:
            raise ValueError(
                f"class_names must have {outcomes} names, one for each outcome of the model; "
                f"got {len(self.listed)}: {brief(list(self.listed))}. Pass one for each, or "
                "leave class_names out."
            )

    def _name(self, label: Any, position: Any) -> Any:
        if not isinstance(self.given, tuple):
            return (self.given or {}).get(label, label)
        count = len(self.given)
        if isinstance(position, Real) and position in range(count):
            return self.given[int(float(position))]
        raise ValueError(
            f"class_names has {count} names, for the labels 0 to {count - 1}, but the model "
            f"returned {brief(label)}. Pass a dict from each label to its name."
        )
