"""The user's options about the model's output, and functions that examine arrays of outputs.

`OutputDecoder` uses both to decide how outputs become labels.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import roundest
from anchors_widget._utils.types import Array, Floats
from anchors_widget._utils.validation import brief, check_choice, check_list, check_number
from anchors_widget._utils.values import plain

Output: TypeAlias = Literal["auto", "label", "probability", "score"]

_MOST_GUESSED_LABELS = 30  # more distinct whole numbers than this may be amounts, not classes
_MOST_DIGITS = 8  # a default cutoff with more significant digits is too long to read


@dataclass(frozen=True)
class OutputOptions:
    """The explainer's arguments of the same names. `checked` builds them from user input."""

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
        """Return the options that differ from their defaults."""
        options = {**vars(self), "output": None if self.output == "auto" else self.output}
        return {name: value for name, value in options.items() if value is not None}

    @property
    def wants(self) -> str | None:
        """The kind of number that the options call for, or None if labels would do."""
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
    if is_mapping:  # a model's own mapping may give two classes one name, as ImageNet's does
        uses = Counter(names)
        names = tuple(
            name if uses[name] == 1 else f"{name} ({label})"
            for label, name in zip(given, names, strict=True)
        )
    return dict(zip(map(plain, given), names, strict=True)) if is_mapping else names


def guess_output(values: Array, has_cutoffs: bool, names: Any) -> Output:
    """Infer from a vector of numbers whether they are labels, probabilities or scores."""
    if has_cutoffs and values.dtype.kind != "f" and set(np.unique(values)) in ({0, 1}, {-1, 1}):
        raise ValueError(
            f"cutoffs need a probability or a score, but the model returned the labels "
            f"{np.unique(values).tolist()}. Pass the estimator itself, or its predict_proba; or "
            "add output='score' if these are amounts."
        )
    if not are_whole(values) or has_cutoffs:
        return "probability" if within_unit(values) else "score"
    distinct = np.unique(values)
    if names is not None and len(names) > 1:
        return "label"
    if len(distinct) <= _MOST_GUESSED_LABELS and (
        values.dtype.kind != "f" or abs(distinct).max() <= 100
    ):
        return "label"
    if values.dtype.kind == "f":
        return "score"
    raise ValueError(
        f"The model returned {len(distinct):,} different whole numbers, which could be classes or "
        "amounts. Say which with output='label' or output='score'."
    )


def rounded_median(values: Array) -> float:
    """Return a round number that splits the values as their median does, for a default cutoff."""
    finite = values[np.isfinite(values)].astype(float)
    low, middle, high = np.quantile(finite if len(finite) else [0.0], [0.495, 0.5, 0.505]).tolist()
    below = finite[finite < middle]
    # If the median is also the maximum, cut just below it, so that both sides have some values.
    if len(below) and not (finite > high).any():
        low, high = float(below.max()), float(np.nextafter(middle, -np.inf))
    if low < middle <= high:
        low = max(low, middle - abs(middle) / 100)
    cut = roundest(low, high)[0]
    if float(f"{cut:.{_MOST_DIGITS}g}") == cut:
        return cut
    # Many values tie at the median. Any cutoff in the gap above them gives the same split.
    tied = cut + abs(cut) * 10.0**-12
    room = (finite[finite > tied].min(initial=np.inf) - tied) / 2
    return roundest(tied, float(tied + min(room, abs(cut) / 100)))[0]


def float_slack(outputs: Array) -> float:
    """Return the tolerance within which two outputs count as equal.

    Floats need one, because a neural network's rounding errors depend on the rest of the batch.
    """
    if outputs.dtype.kind != "f":
        return 0.0
    share = max(1e-4, 4 * float(np.finfo(outputs.dtype).eps))
    return share * float(np.abs(outputs[np.isfinite(outputs)]).max(initial=0))


def gaps(first: Array, second: Array, slack: float) -> Floats:
    """Return the distance between the two outputs for each input, or 0 if it is within `slack`.

    The distance between different labels is 1.
    """
    if first.shape != second.shape:
        return np.ones(len(first))
    apart = np.array(first != second, dtype=float)
    if first.dtype.kind == "f" and second.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            distance = np.nan_to_num(np.abs(first.astype(float) - second), nan=np.inf)
        apart = np.where((apart > 0) & (distance > slack), distance, 0.0)
    return np.asarray(apart.reshape(len(first), -1).max(axis=1))


def check_complete(outputs: Array) -> Array:
    """Return the outputs unchanged, or raise if any of them is missing."""
    if outputs.dtype.kind in "fOmM" and (missing := pd.isna(outputs)).any():
        raise ValueError(
            "The model returned NaN or None for "
            f"{int(missing.reshape(len(missing), -1).any(axis=1).sum()):,} of {len(outputs):,} "
            "inputs. It needs an answer for each: look at how it treats missing values."
        )
    return outputs


def numeric_if_possible(values: Array) -> Array:
    """Convert an object array to a numeric dtype if it holds only numbers."""
    if values.dtype != object:
        return values
    kind = pd.api.types.infer_dtype(values.ravel())
    if not isinstance(values.flat[0], Hashable):
        raise ValueError(
            f"The model must return labels or numbers; it returned {brief(values.flat[0])}. "
            "Wrap it in a function that picks out the label."
        )
    types = {"integer": int, "floating": float, "mixed-integer-float": float, "decimal": float}
    return values.astype(types.get(kind, object))


def are_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((values == np.round(values)).all())


def within_unit(values: Array) -> bool:
    """Whether all values lie between 0 and 1, apart from rounding errors."""
    return bool(values.min() >= -1e-6 and values.max() <= 1 + 1e-6)


def sum_to_one(outputs: Array) -> bool:
    """Whether each row is a probability distribution, perhaps rounded to two decimals."""
    return within_unit(outputs) and bool(np.abs(outputs.sum(axis=1) - 1).max() < 0.011)
