"""What the user said about the model's output."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, Literal, TypeAlias

from anchors_widget._utils.validation import brief, check_choice, check_list, check_number
from anchors_widget._utils.values import plain

Output: TypeAlias = Literal["auto", "label", "probability", "score"]


@dataclass(frozen=True)
class OutputOptions:
    output: Output = "auto"
    target: Any = None
    cutoffs: tuple[float, ...] | None = None
    class_names: Mapping[Any, Any] | tuple[Any, ...] | None = None

    @classmethod
    def checked(cls, output: Any, target: Any, cutoffs: Any, class_names: Any) -> "OutputOptions":
        output = check_choice("output", output, ("auto", "label", "probability", "score"))
        if cutoffs is not None:
            cutoffs = _checked_cutoffs(cutoffs)
            if output == "label":
                raise ValueError("cutoffs apply to a probability or a score; got output='label'.")
        if class_names is not None:
            class_names = _checked_names(class_names)
        if not isinstance(target, Hashable):
            raise TypeError(f"target must be one class, column or name; got {brief(target)}.")
        return cls(output, plain(target), cutoffs, class_names)

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        options = {**vars(self), "output": None if self.output == "auto" else self.output}
        return {name: value for name, value in options.items() if value is not None}

    @property
    def wants(self) -> str | None:
        if self.output in ("probability", "score"):
            return self.output
        return "probability" if self.cutoffs else None


def _checked_cutoffs(cutoffs: Any) -> tuple[float, ...]:
    given = [cutoffs] if isinstance(cutoffs, Real) else check_list("cutoffs", cutoffs, "numbers")
    cuts = tuple(check_number("each of cutoffs", plain(cut), -1e300, 1e300) for cut in given)
    if not cuts or any(a >= b for a, b in pairwise(cuts)):
        raise ValueError(f"cutoffs must be one or more rising numbers; got {brief(given)}.")
    return cuts


def _checked_names(given: Any) -> Mapping[Any, Any] | tuple[Any, ...]:
    is_mapping = isinstance(given, Mapping)
    listed = given.values() if is_mapping else check_list("class_names", given, "names")
    names = tuple(map(plain, listed))
    if not names or (len(set(names)) < len(names) and not is_mapping):
        raise ValueError(f"class_names must be distinct names; got {brief(list(names))}.")
    if is_mapping:  # a model's own table may repeat a name, as ImageNet's does
        uses = Counter(names)
        names = tuple(
            name if uses[name] == 1 else f"{name} ({label})"
            for label, name in zip(given, names, strict=True)
        )
    return dict(zip(map(plain, given), names, strict=True)) if is_mapping else names
