"""Turning what the model returns into labels, with no silent guess."""

from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.formatting import format_value, join_words
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.class_names import ClassNames
from anchors_widget.model.conventions import (
    checked_declaration,
    guessed_logits,
    input_notices,
    own_threshold,
    uncrossed_cut,
    unnamed_cut,
)
from anchors_widget.model.estimators import Threshold
from anchors_widget.model.native import Declared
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
        self.cutoffs = options.cutoffs or ()
        self._cut_origin = ""
        self._guessed = False
        self._is_inclusive = False  # whether a value on a cut is above it
        self._is_reversed = False  # whether it is the first class that lies above the cut
        self._takes_logits = False
        self._is_exclusive = False  # whether the one column is of one class among others
        self._conversion = model.native.conversion if model.native else ""
        self.notices = list(input_notices(model))
        outputs = numeric_if_possible(check_complete(outputs))
        declared = checked_declaration(model, outputs)
        output: Output = options.output
        if output == "auto" and declared != "network":
            output = "score" if declared == "margin" else declared
        if not self.cutoffs and (own := own_threshold(model)):
            self.kind = self._read_at(own, outputs)
        elif outputs.ndim == 2:
            self.kind = self._read_matrix(outputs, output, declared, model.is_multi_label)
        else:
            self.kind = self._read_vector(outputs, output)
            if options.target is not None:
                self._read_target(outputs)
        if self.kind == "score" and not self.cutoffs and declared != "margin":
            self._cut_at_median(outputs)
        elif self.kind in ("probability", "score") and not options.cutoffs:
            self.cutoffs = self.cutoffs or (0.0,)
            if len(np.unique(self.labels(outputs))) == 1:
                self.notices.append(uncrossed_cut(self.cutoffs[0], self.values(outputs)))
        self._check_names(self.labels(outputs))

    def labels(self, outputs: Array) -> Array:
        """One label for each answer, to be compared by equality."""
        if outputs.shape[1:] != self._width:
            raise ValueError(
                f"The model's answers changed shape, from {(len(outputs), *self._width)} to "
                f"{outputs.shape}. Pass a function that returns the same columns for every batch."
            )
        values = self.values(check_complete(outputs))
        if self.kind != "label" or self._guessed:
            values = numeric_if_possible(values)
            self._check_values(values)
        if self.kind == "likeliest":
            values = values.argmax(axis=1)
        elif self.kind != "label":
            # In the model's own precision, so that its 0.3 is not above a cut at 0.3.
            precision = values.dtype if values.dtype.kind == "f" else float
            cuts = np.array(self.cutoffs, dtype=precision)
            values = np.searchsorted(cuts, values, "right" if self._is_inclusive else "left")
            values = 1 - values if self._is_reversed else values
        return values if self._versus is None else np.asarray(values == self._versus)

    def is_close_call(self, outputs: Array, slack: float) -> bool:
        """Whether the first answer is so near a cut or a tie that last digits decide its label."""
        if self.kind == "label" or outputs.dtype.kind != "f":
            return False
        value = self.values(outputs)[0].astype(float)
        if self.kind == "likeliest":
            second, best = np.sort(value)[-2:]
            return bool(second >= best - 2 * slack)
        return bool(np.abs(np.array(self.cutoffs) - value).min() <= slack)

    def prediction(self, label: Any) -> Any:
        """What a label is called: the class itself where there is one, or else words."""
        label = plain(label)
        if self._versus is not None:
            name = self._class_name(self._versus)
            return name if label else f"not {format_value(name)}"
        is_yes_or_no = self.kind == "probability" and len(self.cutoffs) == 1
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
        return self.values(outputs) if self.kind in ("probability", "score") else None

    @property
    def possible_labels(self) -> list[Any]:
        """As far as they are known without seeing them."""
        if self._versus is not None:
            return [False, True]
        if self.kind == "label":
            return [] if self.reads_one_column else self._names.classes or []
        return list(range(self._width[0] if self.kind == "likeliest" else len(self.cutoffs) + 1))

    def labels_with(self, seen: list[Any]) -> list[Any]:
        return list(dict.fromkeys([*self.possible_labels, *seen]))

    @property
    def reads_one_column(self) -> bool:
        return self._column is not None

    @property
    def score_name(self) -> str:
        """What the one number that is cut is called."""
        if self.kind == "score":
            listed = self._names.listed
            return self._column_name or (format_value(listed[0]) if len(listed) == 1 else "score")
        if self._column_name is None and len(self.cutoffs) == 1:
            return f"probability of {format_value(self._class_name(int(not self._is_reversed)))}"
        return "probability" + f" of {self._column_name}" * (self._column_name is not None)

    def label_of(self, model_class: Any) -> Any:
        """The label of one of the model's own classes."""
        return model_class if self._versus is None else bool(model_class == self._versus)

    @property
    def cuts_amounts(self) -> bool:
        """Whether the cut parts amounts, as a regressor's does, and not a classifier's classes."""
        return self.kind == "score" and (self.reads_one_column or not self._names.classes)

    def band_at(self, amount: float) -> int:
        return int(np.searchsorted(self.cutoffs, amount, "right" if self._is_inclusive else "left"))

    def label_of_truth(self, value: Any) -> Any:
        """The right label for a row of some true class. None if the model has no such class."""
        if self.kind == "label":
            is_named = self._versus is not None and value == self._class_name(self._versus)
            return True if is_named else self.label_of(value)
        if len(self.cutoffs) > 1:
            return None
        of_one_class = self._is_exclusive and self._column_name is not None
        count = self._width[0] if self.kind == "likeliest" or of_one_class else 2
        is_own_flag = self._column_name is not None and self.reads_one_column and not of_one_class
        position = (ClassNames(None, None) if is_own_flag else self._names).position_of(
            value, count
        )
        if position is None:
            return None
        return int(position == self._column) if of_one_class else self.label_of(position)

    def class_of(self, label: Any) -> Any:
        """The model's class that a label stands for, or is set against."""
        return label if self._versus is None else self._versus

    def is_the_rest(self, label: Any) -> bool:
        return self._versus is not None and not label

    def band_of(self, label: Any) -> int:
        """How many cuts lie below the numbers that get a label."""
        return int(self.class_of(label)) ^ self.is_the_rest(label) ^ self._is_reversed

    def outcome(self, label: Any) -> str:
        return format_value(self.prediction(label))

    def describe(self) -> str:
        cuts = join_words([format_value(cut) for cut in self.cutoffs], "and")
        text = {
            "label": "a label",
            "likeliest": "the likeliest class",
            "probability": f"a probability, cut at {cuts}{self._cut_origin}",
            "score": f"a score, cut at {cuts}{self._cut_origin}",
        }[self.kind]
        if self._conversion:
            text += f", from {self._conversion}"
        if self._versus is not None:
            return f"{text}, {format_value(self._class_name(self._versus))} against the rest"
        return text if self._column_name is None else f"{text}, for {self._column_name}"

    def _band(self, label: int) -> str:
        cuts = [format_value(cut) for cut in self.cutoffs]
        above, below = "≥<" if self._is_inclusive else ">≤"
        bounds = [f"{above} {cuts[label - 1]}"] if label else []
        bounds += [f"{below} {cuts[label]}"] if label < len(cuts) else []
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

    def values(self, outputs: Array) -> Array:
        return outputs if self._column is None else outputs[:, self._column]

    def _cut_at_median(self, outputs: Array) -> None:
        self.cutoffs = (rounded_median(self.values(outputs)),)
        self._cut_origin = " (the median prediction, rounded)"
        if self._column is None and self._names.given and len(self._names.listed) != 1:
            self._names = ClassNames(None, None)
            self.notices.append(unnamed_cut(self.cutoffs[0]))

    def _read_at(self, own: Threshold, outputs: Array) -> str:
        self.cutoffs, self._is_inclusive = (own.value,), own.is_inclusive
        self._cut_origin, target = " (the model's own threshold)", self._options.target
        if outputs.ndim == 1:
            self.kind = "score"
            if target is not None:
                self._read_target(outputs)
            return self.kind
        self._column, self._is_reversed = own.column, own.column == 0
        if self._is_reversed:
            self._cut_origin = " (the model's own threshold, on its first class)"
        self._versus = None if target is None else self._names.column_of(target, 2)
        return "probability"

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
            output = guess_output(values, bool(self.cutoffs), self._names.given)
            self._guessed = True
        if output == "probability":
            self.cutoffs = self.cutoffs or (0.5,)
            for cut in self.cutoffs:
                if not 0 <= cut <= 1:
                    raise ValueError(
                        f"a cutoff on a probability must be a number from 0 to 1; got {cut:g}. "
                        "To cut a score, add output='score'."
                    )
        return output

    def _read_matrix(
        self, outputs: Array, output: Output, declared: Declared, is_multi_label: bool
    ) -> str:
        target, width = self._options.target, outputs.shape[1]
        numeric = outputs.dtype.kind in "iufb" and not is_multi_label
        exclusive = numeric and output != "label" and sum_to_one(outputs)
        logits = numeric and output == "probability" and not within_unit(outputs)
        column = None if target is None else self._names.column_of(target, width)
        if numeric and self._options.output == "auto" and not self.cutoffs and not exclusive:
            if declared == "margin" and width == len(self._names.classes or ()) and target is None:
                self._takes_logits = True
            elif declared == "network" and target is None and not within_unit(outputs):
                self._takes_logits = True
                self.notices.append(guessed_logits(width))
        if self._takes_logits or ((exclusive or logits) and not self.cutoffs and output != "score"):
            self._versus = column
            return "likeliest"
        if column is not None:
            self._column, self._is_exclusive = column, exclusive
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
        # Columns from 0 to 1 are taken for separate probabilities, even with output='probability'.
        is_unit = numeric and within_unit(outputs)
        remedy = "a function that returns their argmax" if is_unit else "output='probability'"
        raise ValueError(
            f"The model returned {width} columns: several outputs, as a multi-label or "
            f"multi-output model does, or else logits. {pick}, or {remedy} if they "
            "are logits of exclusive classes."
        )

    def _read_target(self, values: Array) -> None:
        target = self._options.target
        if self.kind != "label":
            if not isinstance(target, str):
                raise ValueError(
                    f"The model returns one {self.kind}, so target can only be a name for it; "
                    f"got {brief(target)}. Pass a string, or leave target out."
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
                names.check_count(len(self.cutoffs) + 1 if is_cut else self._width[0])
        for label in pd.unique(labels)[:_LABELS_CHECKED]:
            self.prediction(label)

    def _check_values(self, values: Array) -> None:
        is_auto = self._options.output == "auto" and not self._takes_logits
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
