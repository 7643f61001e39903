"""Turning what the model returns into labels, with no silent guess."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget.explaining.checks import brief, check_choice, check_list, check_number
from anchors_widget.explaining.model import Model
from anchors_widget.rules.arrays import Array
from anchors_widget.rules.rounding import roundest
from anchors_widget.rules.values import format_value, join_words, plain

Output: TypeAlias = Literal["auto", "label", "probability", "score"]
_MOST_GUESSED_LABELS = 30


@dataclass(frozen=True)
class OutputOptions:
    output: Output
    target: Any
    cutoffs: tuple[float, ...] | None
    class_names: Mapping[Any, Any] | tuple[Any, ...] | None

    @classmethod
    def checked(cls, output: Any, target: Any, cutoffs: Any, class_names: Any) -> "OutputOptions":
        output = check_choice("output", output, ("auto", "label", "probability", "score"))
        if cutoffs is not None:
            given = (
                [cutoffs]
                if isinstance(cutoffs, Real)
                else check_list("cutoffs", cutoffs, "numbers")
            )
            cutoffs = tuple(check_number("each of cutoffs", cut, -1e300, 1e300) for cut in given)
            if not cutoffs or any(a >= b for a, b in pairwise(cutoffs)):
                raise ValueError(f"cutoffs must be one or more rising numbers; got {brief(given)}.")
            if output == "label":
                raise ValueError("cutoffs apply to a probability or a score; got output='label'.")
        if class_names is not None:
            if not isinstance(class_names, Mapping):
                class_names = tuple(map(plain, check_list("class_names", class_names, "names")))
            names = list(class_names.values() if isinstance(class_names, Mapping) else class_names)
            if not names or len(set(names)) < len(names):
                raise ValueError(f"class_names must be distinct names; got {brief(names)}.")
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


class Reading:
    """Decided once from a first batch of answers; later ones must bear it out."""

    def __init__(self, model: Model, options: OutputOptions, answers: Array) -> None:
        self._options, self._width = options, answers.shape[1:]
        self._classes = model.classes
        self._names = options.class_names
        self._column: int | None = None  # the one column that is read
        self._versus: Any = None  # the class that is set against the rest
        self._subject: str | None = None
        self._cutoffs = options.cutoffs or ()
        self._guessed = False
        answers = _numeric_if_possible(_complete(answers))
        output = options.output if options.output != "auto" else _declared_output(model)
        if answers.ndim == 2:
            self.kind = self._read_matrix(answers, output)
        else:
            self.kind = self._read_vector(answers, output)
            if options.target is not None:
                self._read_target(answers)
        if self.kind == "score" and not self._cutoffs:
            is_margin = model.method == "decision_function"
            self._cutoffs = (0.0 if is_margin else _rounded_median(self._values(answers)),)
        self._check_names(self.labels(answers))

    def labels(self, answers: Array) -> Array:
        """One label for each answer, to be compared by equality."""
        if answers.shape[1:] != self._width:
            raise ValueError(
                f"The model's answers changed shape: first (n, {self._width}), now {answers.shape}."
            )
        values = self._values(_complete(answers))
        if self.kind != "label" or self._guessed:
            values = _numeric_if_possible(values)
            self._check_values(values)
        if self.kind == "likeliest":
            values = values.argmax(axis=1)
        elif self.kind != "label":
            return np.searchsorted(np.array(self._cutoffs, dtype=_float_type(values)), values)
        return values if self._versus is None else np.asarray(values == self._versus)

    def prediction(self, label: Any) -> Any:
        """What a label is called: the class itself where there is one, or else words."""
        label = plain(label)
        if self._versus is not None:
            name = self._class_name(self._versus)
            return name if label else f"not {format_value(name)}"
        if self.kind in ("label", "likeliest"):
            if self._subject is not None:
                return f"{self._subject} = {format_value(label)}"
            return self._class_name(label)
        names = self._names
        if (
            self._subject is None
            and isinstance(names, tuple)
            and len(names) == len(self._cutoffs) + 1
        ):
            return names[label]
        if self.kind == "probability" and len(self._cutoffs) == 1:
            if self._subject is None:
                return self._class_name(label)
            return self._subject if label else f"not {self._subject}"
        cuts = [format_value(cut) for cut in self._cutoffs]
        bounds = [f"> {cuts[label - 1]}"] * (label > 0) + [
            f"≤ {cut}" for cut in cuts[label : label + 1]
        ]
        return f"{self._quantity()} {' and '.join(bounds)}"

    def describe(self) -> str:
        cuts = join_words([format_value(cut) for cut in self._cutoffs], "and")
        text = {
            "label": "a label",
            "likeliest": "the likeliest class",
            "probability": f"a probability, cut at {cuts}",
            "score": f"a score, cut at {cuts}"
            + ("" if self._options.cutoffs else self._cut_origin()),
        }[self.kind]
        if self._versus is not None:
            return f"{text}, {format_value(self._class_name(self._versus))} against the rest"
        return text if self._subject is None else f"{text}, for {self._subject}"

    def _cut_origin(self) -> str:
        return " (the median prediction, rounded)" if self._cutoffs != (0.0,) else ""

    def _quantity(self) -> str:
        if self.kind == "probability":
            return "probability" if self._subject is None else f"probability of {self._subject}"
        only_name = isinstance(self._names, tuple) and len(self._names) == 1
        return self._subject or (str(self._names[0]) if self._names and only_name else "prediction")

    def _values(self, answers: Array) -> Array:
        return answers if self._column is None else answers[:, self._column]

    def _read_vector(self, values: Array, output: Output) -> str:
        if values.dtype.kind not in "iuf":
            if output in ("probability", "score") or self._cutoffs:
                raise ValueError(
                    f"output={output!r} and cutoffs need numbers, but the model returned "
                    f"{brief(values[:3].tolist())}."
                )
            return "label"
        if output == "auto":
            output, self._guessed = _guess(values, bool(self._cutoffs), self._names), True
        if output == "probability":
            self._cutoffs = self._cutoffs or (0.5,)
            for cut in self._cutoffs:
                check_number("a cutoff on a probability", cut, 0, 1)
        return output

    def _read_matrix(self, answers: Array, output: Output) -> str:
        target, width = self._options.target, answers.shape[1]
        numeric = answers.dtype.kind in "iufb"
        exclusive = numeric and output != "label" and _sums_to_one(answers)
        logits = numeric and output == "probability" and not _within_unit(answers)
        if target is not None:
            column = self._column_of(target, width)
            if (exclusive or logits) and not self._cutoffs and output != "score":
                self._versus = column
                return "likeliest"
            self._column, self._subject = column, format_value(self._column_name(column, width))
            return self._read_vector(
                _numeric_if_possible(answers[:, column]),
                "probability" if exclusive and output == "auto" else output,
            )
        if exclusive and width == 2 and (self._cutoffs or output == "score"):
            self._column = 1
            return self._read_vector(answers[:, 1], "probability")
        if (exclusive or logits) and not self._cutoffs and output != "score":
            return "likeliest"
        what = (
            "class probabilities, but cutoffs need one column"
            if exclusive
            else ("several outputs, as a multi-label or multi-output model does, or else logits")
        )
        raise ValueError(
            f"The model returned {width} columns: {what}. Pass target= with the name or "
            "position of "
            "the column to explain, or output='probability' if they are logits of exclusive "
            "classes."
        )

    def _read_target(self, values: Array) -> None:
        target = self._options.target
        if self.kind != "label":
            if not isinstance(target, str):
                raise ValueError(
                    f"The model returns one {self.kind}, so target can only be a name for it; "
                    f"got {brief(target)}."
                )
            self._subject = target
            return
        known = self._classes or sorted(set(values.tolist()), key=str)
        matches = [label for label in known if target in (label, self._class_name(label))]
        if not matches:
            raise ValueError(
                f"target must be one of the classes {brief(known)}; got {brief(target)}."
            )
        self._versus = matches[0]

    def _column_of(self, target: Any, width: int) -> int:
        names = [self._column_name(column, width) for column in range(width)]
        for known in (names, self._classes or []):
            if target in known and len(known) == width:
                return known.index(target)
        if isinstance(target, Integral) and 0 <= int(target) < width:
            return int(target)
        raise ValueError(
            f"target must be a column's position, from 0 to {width - 1}, or one of {brief(names)}; "
            f"got {brief(target)}."
        )

    def _column_name(self, column: int, width: int) -> Any:
        if isinstance(self._names, tuple) and len(self._names) != width:
            raise ValueError(
                f"class_names must have one name for each of the model's {width} columns; "
                f"got {len(self._names)}."
            )
        label = self._classes[column] if self._classes and len(self._classes) == width else None
        if isinstance(self._names, tuple):
            return self._names[column]
        name = (self._names or {}).get(column if label is None else label, label)
        return f"output {column}" if name is None else name

    def _class_name(self, label: Any) -> Any:
        """The name of a class, given as the model's own label or, for probabilities, a position."""
        classes, names = self._classes, self._names
        position = label
        if self.kind != "label":
            label = classes[position] if classes and position < len(classes) else position
        elif classes and label in classes:
            position = classes.index(label)
        if isinstance(names, Mapping):
            return names.get(label, label)
        if names is None or (isinstance(position, str) and position in names):
            return label
        if isinstance(position, Real) and position in range(len(names)):
            return names[int(float(position))]
        raise ValueError(
            f"class_names has {len(names)} names, for the labels 0 to {len(names) - 1}, but the "
            f"model returned {brief(label)}. Pass a dict from each label to its name."
        )

    def _check_names(self, labels: Array) -> None:
        names = self._names
        if isinstance(names, tuple) and self._subject is None:
            expected = {
                "label": [len(self._classes or names)],
                "likeliest": list(self._width),
                "probability": [len(self._cutoffs) + 1],
                "score": [len(self._cutoffs) + 1, 1],
            }[self.kind]
            if len(names) not in expected:
                raise ValueError(
                    f"class_names must have {expected[0]} names, one for each outcome of "
                    "the model; "
                    f"got {len(names)}: {brief(list(names))}."
                )
        for label in pd.unique(labels)[:1000]:
            self.prediction(label)

    def _check_values(self, values: Array) -> None:
        if values.dtype.kind not in "iufb":
            problem = "something other than numbers"
        elif self.kind == "probability" and not _within_unit(values):
            problem = f"values from {values.min():g} to {values.max():g}"
        elif self.kind == "label" and not _whole(values):
            problem = "fractions"
        elif (
            self.kind == "likeliest" and self._options.output == "auto" and not _sums_to_one(values)
        ):
            problem = "rows that do not sum to 1"
        else:
            return
        raise ValueError(
            f"The model's output is read as {self.describe()}, but it returned {problem}. "
            "Say what it returns with output='label', 'probability' or 'score', or pick one column "
            "with target=."
        )


def _declared_output(model: Model) -> Output:
    if model.method == "predict_proba":
        return "probability"
    if model.method == "decision_function" or (model.method, model.role) == (
        "predict",
        "regressor",
    ):
        return "score"
    return "label" if model.method == "predict" and model.role else "auto"


def _guess(values: Array, has_cutoffs: bool, names: Any) -> Output:
    if not _whole(values) or has_cutoffs:
        return "probability" if _within_unit(values) else "score"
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


def _rounded_median(values: Array) -> float:
    finite = values[np.isfinite(values)].astype(float)
    low, middle, high = np.quantile(finite if len(finite) else [0.0], [0.495, 0.5, 0.505]).tolist()
    below = finite[finite < middle]
    if len(below) and not (finite > high).any():  # the median is also the most: cut just under it
        low, high = float(below.max()), float(np.nextafter(middle, -np.inf))
    return roundest(max(low, middle - abs(middle) / 100) if low < middle <= high else low, high)[0]


def _complete(answers: Array) -> Array:
    if answers.dtype.kind in "fO" and (gaps := pd.isna(answers)).any():
        raise ValueError(
            "The model returned NaN or None for "
            f"{int(gaps.reshape(len(gaps), -1).any(axis=1).sum()):,} of {len(answers):,} "
            "inputs. It needs an answer for each: look at how it treats missing values."
        )
    return answers


def _numeric_if_possible(values: Array) -> Array:
    if values.dtype != object:
        return values
    kind = pd.api.types.infer_dtype(values.ravel())
    if kind in ("mixed", "unknown-array") and isinstance(values.flat[0], dict | list | np.ndarray):
        raise ValueError(
            f"The model must return labels or numbers; it returned {brief(values.flat[0])}. "
            "Wrap it in a function that picks out the label."
        )
    types = {"integer": int, "floating": float, "mixed-integer-float": float, "decimal": float}
    return values.astype(types.get(kind, object))


def _float_type(values: Array) -> Any:
    return values.dtype if values.dtype.kind == "f" else float


def _whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((values == np.round(values)).all())


def _within_unit(values: Array) -> bool:
    return bool(values.min() >= -1e-6 and values.max() <= 1 + 1e-6)


def _sums_to_one(answers: Array) -> bool:
    return _within_unit(answers) and bool(np.abs(answers.sum(axis=1) - 1).max() < 0.011)
