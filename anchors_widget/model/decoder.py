"""Turning what the model returns into labels, with no silent guess."""

from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.formatting import format_value, join_words
from anchors_widget._utils.validation import brief, check_number
from anchors_widget._utils.values import plain
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.class_names import ClassNames
from anchors_widget.model.output_options import Output, OutputOptions
from anchors_widget.model.outputs import (
    are_whole,
    check_complete,
    guess_output,
    numeric_if_possible,
    rounded_median,
    sum_to_one,
    within_unit,
)

_LABELS_CHECKED = 1000
_MOST_FRACTIONAL_LABELS = 100


class OutputDecoder:
    """Decided once from a first batch of outputs; later ones must bear it out.

    `kind` is "label", "likeliest" (a column for each class), "probability" or "score".
    """

    def __init__(self, model: ModelAdapter, options: OutputOptions, outputs: Array) -> None:
        self._options, self._width = options, outputs.shape[1:]
        self._names = ClassNames(model.classes, options.class_names)
        self._column: int | None = None  # the one column that is read
        self._versus: Any = None  # the class that is set against the rest
        self._column_name: str | None = None  # what the one column is called
        self._cutoffs = options.cutoffs or ()
        self._cut_origin = ""
        self._guessed = False
        outputs = numeric_if_possible(check_complete(outputs))
        output = options.output if options.output != "auto" else model.declared_output
        if outputs.ndim == 2:
            self.kind = self._read_matrix(outputs, output)
        else:
            self.kind = self._read_vector(outputs, output)
            if options.target is not None:
                self._read_target(outputs)
        if self.kind == "score" and not self._cutoffs:
            if model.method == "decision_function":
                self._cutoffs = (0.0,)
            else:
                self._cutoffs = (rounded_median(self._values(outputs)),)
                self._cut_origin = " (the median prediction, rounded)"
        self._check_names(self.labels(outputs))

    def labels(self, outputs: Array) -> Array:
        """One label for each answer, to be compared by equality."""
        if outputs.shape[1:] != self._width:
            raise ValueError(
                f"The model's answers changed shape, from {(len(outputs), *self._width)} to "
                f"{outputs.shape}."
            )
        values = self._values(check_complete(outputs))
        if self.kind != "label" or self._guessed:
            values = numeric_if_possible(values)
            self._check_values(values)
        if self.kind == "likeliest":
            values = values.argmax(axis=1)
        elif self.kind != "label":
            # In the model's own precision, so that its 0.3 is not above a cut at 0.3.
            precision = values.dtype if values.dtype.kind == "f" else float
            return np.searchsorted(np.array(self._cutoffs, dtype=precision), values)
        return values if self._versus is None else np.asarray(values == self._versus)

    def prediction(self, label: Any) -> Any:
        """What a label is called: the class itself where there is one, or else words."""
        label = plain(label)
        if self._versus is not None:
            name = self._class_name(self._versus)
            return name if label else f"not {format_value(name)}"
        is_yes_or_no = self.kind == "probability" and len(self._cutoffs) == 1
        if self._column_name is not None:
            if self.kind == "label":
                return f"{self._column_name} = {format_value(label)}"
            if is_yes_or_no:
                return self._column_name if label else f"not {self._column_name}"
        elif self.kind in ("label", "likeliest") or is_yes_or_no:
            return self._class_name(label)
        elif len(self._names.listed) > 1:
            return self._names.listed[label]
        return self._band(label)

    def scores(self, outputs: Array) -> Array | None:
        return self._values(outputs) if self.kind in ("probability", "score") else None

    def outcome(self, label: Any) -> str:
        return format_value(self.prediction(label))

    def describe(self) -> str:
        cuts = join_words([format_value(cut) for cut in self._cutoffs], "and")
        text = {
            "label": "a label",
            "likeliest": "the likeliest class",
            "probability": f"a probability, cut at {cuts}",
            "score": f"a score, cut at {cuts}{self._cut_origin}",
        }[self.kind]
        if self._versus is not None:
            return f"{text}, {format_value(self._class_name(self._versus))} against the rest"
        return text if self._column_name is None else f"{text}, for {self._column_name}"

    def _band(self, label: int) -> str:
        cuts = [format_value(cut) for cut in self._cutoffs]
        bounds = [f"> {cuts[label - 1]}"] if label else []
        bounds += [f"≤ {cuts[label]}"] if label < len(cuts) else []
        if self.kind == "probability":
            quantity = (
                "probability"
                if self._column_name is None
                else f"probability of {self._column_name}"
            )
        else:
            quantity = self._column_name or next(iter(self._names.listed), "prediction")
        return f"{quantity} {' and '.join(bounds)}"

    def _class_name(self, label: Any) -> Any:
        if self.kind == "label":
            return self._names.of_label(label)
        return self._names.of_position(label, self._width[0] if self._width else 2)

    def _values(self, outputs: Array) -> Array:
        return outputs if self._column is None else outputs[:, self._column]

    def _read_vector(self, values: Array, output: Output) -> str:
        if values.dtype.kind not in "iuf" or output == "label":
            if self._options.wants:
                raise ValueError(
                    "cutoffs, output='probability' and output='score' need a model that returns "
                    f"numbers, but this one returned the labels {brief(values[:3].tolist())}. "
                    "Pass the estimator itself, or its predict_proba."
                )
            if self._options.output == "label" and not are_whole(values):
                _check_few_labels(values)
            return "label"
        if output == "auto":
            output = guess_output(values, bool(self._cutoffs), self._names.given)
            self._guessed = True
        if output == "probability":
            self._cutoffs = self._cutoffs or (0.5,)
            for cut in self._cutoffs:
                check_number("a cutoff on a probability", cut, 0, 1)
        return output

    def _read_matrix(self, outputs: Array, output: Output) -> str:
        target, width = self._options.target, outputs.shape[1]
        numeric = outputs.dtype.kind in "iufb"
        exclusive = numeric and output != "label" and sum_to_one(outputs)
        logits = numeric and output == "probability" and not within_unit(outputs)
        column = None if target is None else self._names.column_of(target, width)
        if (exclusive or logits) and not self._cutoffs and output != "score":
            self._versus = column
            return "likeliest"
        if column is not None:
            self._column = column
            self._column_name = format_value(self._names.of_column(column, width))
            if exclusive and output == "auto":
                output = "probability"
            return self._read_vector(numeric_if_possible(outputs[:, column]), output)
        if exclusive and width == 2:
            self._column = 1
            return self._read_vector(outputs[:, 1], "probability")
        pick = "Pass target= with the name or position of the column to explain"
        if exclusive:
            raise ValueError(
                f"The model returned the probabilities of {width} classes, but a cut needs one "
                f"column. {pick}."
            )
        raise ValueError(
            f"The model returned {width} columns: several outputs, as a multi-label or "
            f"multi-output model does, or else logits. {pick}, or output='probability' if they "
            "are logits of exclusive classes."
        )

    def _read_target(self, values: Array) -> None:
        target = self._options.target
        if self.kind != "label":
            if not isinstance(target, str):
                raise ValueError(
                    f"The model returns one {self.kind}, so target can only be a name for it; "
                    f"got {brief(target)}."
                )
            self._column_name = target
            return
        known = self._names.classes or sorted(set(values.tolist()), key=str)
        matches = [label for label in known if target in (label, self._class_name(label))]
        if not matches:
            raise ValueError(
                f"target must be one of the classes {brief(known)}; got {brief(target)}. If the "
                "model returns an amount and this is its name, add output='score'."
            )
        self._versus = matches[0]

    def _check_names(self, labels: Array) -> None:
        names = self._names
        names_the_score = self.kind == "score" and len(names.listed) == 1
        if self._column_name is None and not names_the_score:
            if self.kind == "label":
                names.check_count(len(names.classes or names.listed))
            else:
                is_cut = self.kind != "likeliest"
                names.check_count(len(self._cutoffs) + 1 if is_cut else self._width[0])
        for label in pd.unique(labels)[:_LABELS_CHECKED]:
            self.prediction(label)

    def _check_values(self, values: Array) -> None:
        is_auto = self._options.output == "auto"
        if values.dtype.kind not in "iufb":
            problem = "something other than numbers"
        elif self.kind == "probability" and not within_unit(values):
            problem = f"values from {values.min():g} to {values.max():g}"
        elif self.kind == "label" and not are_whole(values):
            problem = "fractions"
        elif self.kind == "likeliest" and is_auto and not sum_to_one(values):
            problem = "rows that do not sum to 1"
        else:
            return
        raise ValueError(
            f"The model's output is read as {self.describe()}, but it returned {problem}. "
            "Say what it returns with output='label', 'probability' or 'score', or pick one column "
            "with target=."
        )


def _check_few_labels(values: Array) -> None:
    """Half stars are labels, but a score must never be compared by equality."""
    if (count := len(np.unique(values))) > _MOST_FRACTIONAL_LABELS:
        raise ValueError(
            f"output='label' needs classes, but the model returned {count:,} different "
            "fractions. Pass output='probability' or output='score'."
        )
