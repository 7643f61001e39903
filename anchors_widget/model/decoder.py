"""Turning the model's outputs into labels.

An anchor explains a discrete prediction, but a model may return classes, probabilities, scores or
a matrix of any of these. The decoder works out which, from the user's options, the library's
conventions and a first batch of outputs. Where it has to guess, it adds a warning, and where no
guess is safe, it raises an error that names the option to pass.

Four terms are used throughout:

- An *output* is what the model returns for one input: one value, or one row of a matrix.
- A *band* is an interval between cutoffs. Bands are numbered from 0, lowest first.
- A *label* is what the search compares for equality. It is the model's own class if the model has
  classes, and otherwise the number of a column or a band. If `target` sets one class against the
  rest, the label is True or False.
- A *prediction* is the name that the user sees for a label.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import format_value, join_words
from anchors_widget._utils.types import Array
from anchors_widget._utils.validation import brief
from anchors_widget._utils.values import plain
from anchors_widget.model.adapter import Declared, ModelAdapter
from anchors_widget.model.estimators import threshold_of
from anchors_widget.model.outputs import (
    OutputOptions,
    are_whole,
    check_complete,
    guess_output,
    numeric_if_possible,
    rounded_median,
    sum_to_one,
    within_unit,
)
from anchors_widget.results.anchor import ModelOutcome, OutcomeKind
from anchors_widget.results.evidence import Notice, advising

_LABELS_CHECKED = 1000  # the most distinct labels that are looked up in `class_names` at set-up
_MOST_FRACTIONAL_LABELS = 100  # with more distinct fractions, the outputs are surely scores


class OutputDecoder:
    """Map outputs to labels, and labels to their names.

    The reading is decided once, from the first batch. A later batch that contradicts it raises an
    error.

    Parameters
    ----------
    model
        The adapter that produced the outputs.
    outputs
        The first batch of outputs.
    options
        Used in place of the adapter's own options, if given.

    Attributes
    ----------
    kind
        "label" if the outputs are labels already, "likeliest" if the largest column gives the
        class, and "probability" or "score" if one number is compared with `cutoffs`.
    cutoffs
        The boundaries between bands, in rising order. Empty unless one number is cut.
    cuts_amounts
        Whether the number that is cut is an amount, such as a regressor's, and not a class score.
    possible_labels
        The labels that the model is known to have. It may return others.
    notices
        Warnings about the guesses that were made.
    """

    def __init__(
        self, model: ModelAdapter, outputs: Array, options: OutputOptions | None = None
    ) -> None:
        self._options = options = options or model.options
        self._width, self._given_names = outputs.shape[1:], options.class_names
        self._classes = model.classes  # in the order of the columns, or of the bands
        self._column: int | None = None  # set if only one column of a matrix is read
        self._quantity: str | None = None  # the name of that column, or of a single score
        self._versus: Any = None  # the class that is set against the rest
        self._names: Mapping[Any, Any] = {}
        # If one class's probability is cut, this is the correct band for a row of each true class.
        self._true_bands: dict[Any, int] = {}
        self._is_inclusive = False  # whether a value equal to a cutoff counts as above it
        # If the reading was guessed from one of these properties, later batches must have it too.
        self._must_be_whole = self._must_sum_to_one = False
        self._conversion, self._cut_origin = model.conversion, ""
        self.cutoffs, self.notices = options.cutoffs or (), list(model.notices)

        outputs = numeric_if_possible(check_complete(outputs))
        declared = _checked_declaration(model, outputs)
        output: str = options.output
        if output == "auto" and declared != "network":
            output = "score" if declared == "decision" else declared
        own = None if self.cutoffs else threshold_of(model.estimator)
        if own and own.method == model.method:
            self.cutoffs, self._is_inclusive = (own.value,), own.is_inclusive
            self._cut_origin = " (the model's own threshold)"
            self.kind = "probability" if self._width else "score"
            self._column = own.column if self._width else None
        elif self._width:
            self.kind = self._read_matrix(outputs, output, declared, model.is_multi_label)
        else:
            self.kind = self._read_vector(outputs, output)
        if self.kind in ("probability", "score"):
            self._choose_cut(self.values(outputs), declared)
        self.reads_one_column = self._column is not None
        self._name_outcomes(outputs)
        if self._column == 0 and self._quantity is None:  # the first class lies above the cut
            self._classes = self._classes[::-1]
            self._cut_origin = " (the model's own threshold, on its first class)"
        self.possible_labels = self._classes if self._versus is None else [False, True]
        self._class_array = pd.Index(self._classes).to_numpy()
        for label in pd.unique(self.labels(outputs))[:_LABELS_CHECKED]:
            self.prediction(label)  # raises now if class_names has no name for it

    def values(self, outputs: Array) -> Array:
        """Select the column that is read, if only one is."""
        return outputs if self._column is None else outputs[:, self._column]

    def labels(self, outputs: Array) -> Array:
        """Return the label of each output."""
        if outputs.shape[1:] != self._width:
            raise ValueError(
                f"The model's answers changed shape, from {(len(outputs), *self._width)} to "
                f"{outputs.shape}. Pass a function that returns the same columns for every batch."
            )
        labels = self.values(check_complete(outputs))
        if self.kind != "label" or self._must_be_whole:
            labels = self._checked(numeric_if_possible(labels))
        if self.kind != "label":
            is_cut = self.kind != "likeliest"
            labels = self._class_array[self.bands(labels) if is_cut else labels.argmax(axis=1)]
        return labels if self._versus is None else np.asarray(labels == self._versus)

    def bands(self, values: Array) -> Array:
        """Return the band of each value, which is the number of cutoffs below it."""
        # Compare in the model's own dtype, or a float32 0.3 would lie above a cutoff of 0.3.
        cuts = np.array(self.cutoffs, dtype=values.dtype if values.dtype.kind == "f" else float)
        return np.searchsorted(cuts, values, "right" if self._is_inclusive else "left")

    def is_close_call(self, outputs: Array, slack: float) -> bool:
        """Whether a rounding error of size `slack` could change the first output's label."""
        if self.kind == "label" or outputs.dtype.kind != "f":
            return False
        value = self.values(outputs)[0].astype(float)
        if self.kind == "likeliest":
            second, best = np.sort(value)[-2:]
            return bool(second >= best - 2 * slack)
        return bool(np.abs(np.array(self.cutoffs) - value).min() <= slack)

    def labels_with(self, seen: list[Any]) -> list[Any]:
        """List the labels that the model is known to have, then any others among `seen`."""
        return list(dict.fromkeys([*self.possible_labels, *seen]))

    def label_of(self, answer: Any) -> Any:
        """Return the label for a class if `kind` is "label", and else for a column's position."""
        return self._label_of_class(answer if self.kind == "label" else self._classes[answer])

    def class_of(self, label: Any) -> Any:
        """Invert `label_of`. With one class against the rest, both labels give that one class."""
        own = label if self._versus is None else self._versus
        return own if self.kind == "label" else self._classes.index(own)

    def is_the_rest(self, label: Any) -> bool:
        return self._versus is not None and not label

    def band_of(self, label: Any) -> int:
        """Return the band whose values get this label."""
        return int(self.class_of(label)) ^ self.is_the_rest(label)

    def label_of_truth(self, value: Any) -> Any:
        """Return the correct label for a true class, or None if the model has no such class."""
        if self._true_bands:
            return self._true_bands.get(value)
        own = next((each for each, name in self._names.items() if name == value), value)
        if self.kind != "label" and (own not in self._classes or self.cutoffs[1:]):
            return None
        return self._label_of_class(own)

    def prediction(self, label: Any) -> Any:
        """Return a label's name: its class if it has one, or a phrase such as "price > 100"."""
        label, quantity = plain(label), self._quantity
        if self._versus is not None:
            name = self._name(self._versus)
            return name if label else f"not {format_value(name)}"
        if self.kind == "label" and quantity is not None:
            return f"{quantity} = {format_value(label)}"
        is_yes_or_no = self.kind == "probability" and len(self.cutoffs) == 1
        if not self.cutoffs or label in self._names or (is_yes_or_no and quantity is None):
            return self._name(label)
        if is_yes_or_no:
            return quantity if self.band_of(label) else f"not {quantity}"
        bounds = " and ".join(f"{sign} {format_value(cut)}" for sign, cut in self._bounds(label))
        name = (quantity or "prediction") if self.kind == "score" else self.score_name
        return f"{name} {bounds.replace('>=', '≥').replace('<=', '≤')}"

    def outcome(self, label: Any) -> str:
        """Return a label's name as text."""
        return format_value(self.prediction(label))

    def model_outcome(self, label: Any) -> ModelOutcome:
        """Describe a label in the model's own terms, which do not depend on `class_names`."""
        if self._versus is not None:
            return ModelOutcome("class" if label else "rest", plain(self._versus))
        output = () if self._options.target is None else (self._quantity, self._column)
        if not self.cuts_amounts and len(self.cutoffs) < 2:
            return ModelOutcome("class", plain(label), (), *output)
        kind: OutcomeKind = "score" if self.kind == "score" else "probability"
        bounds = tuple((sign, float(cut)) for sign, cut in self._bounds(label))
        return ModelOutcome(kind, None, bounds, *output)

    @property
    def score_name(self) -> str:
        """The name of the number that is compared with the cutoffs."""
        if self.kind == "score":
            return self._quantity or "score"
        if self._quantity is None and len(self.cutoffs) == 1:
            return f"probability of {format_value(self._name(self._classes[1]))}"
        return "probability" + f" of {self._quantity}" * (self._quantity is not None)

    def describe(self) -> str:
        """Say how the outputs are read, for example "a probability, cut at 0.5"."""
        text = "the likeliest class" if self.kind == "likeliest" else f"a {self.kind}"
        if cuts := [format_value(cut) for cut in self.cutoffs]:
            text += f", cut at {join_words(cuts, 'and')}{self._cut_origin}"
        if self._conversion:
            text += f", from {self._conversion}"
        if self._versus is not None:
            return f"{text}, {self.outcome(True)} against the rest"
        return text if self._quantity is None else f"{text}, for {self._quantity}"

    def _label_of_class(self, own: Any) -> Any:
        return own if self._versus is None else bool(own == self._versus)

    def _bounds(self, label: Any) -> list[tuple[str, float]]:
        """Return the one or two bounds of a label's band, each as an operator and a cutoff."""
        band = self.band_of(label)
        above, below = (">=", "<") if self._is_inclusive else (">", "<=")
        lower = [(above, cut) for cut in self.cutoffs[:band][-1:]]
        return lower + [(below, cut) for cut in self.cutoffs[band:][:1]]

    def _name(self, label: Any) -> Any:
        listed = self._given_names
        if isinstance(listed, tuple) and label not in self._names and label not in listed:
            raise ValueError(
                f"class_names has {len(listed)} names, for the labels 0 to {len(listed) - 1}, but "
                f"the model returned {brief(label)}. Pass a dict from each label to its name."
            )
        return self._names.get(label, label)

    def _read_vector(self, values: Array, output: str) -> str:
        """Decide `kind` for a model that returns one value for each input."""
        if values.dtype.kind not in "iuf" or output == "label":
            if self._options.wants:
                raise ValueError(
                    "cutoffs, output='probability' and output='score' need a model that returns "
                    f"numbers, but this one returned the labels {brief(values[:3].tolist())}. "
                    "Pass the estimator itself, or its predict_proba."
                )
            # A few fractions, such as half-star ratings, can be labels. A continuous score cannot.
            if not are_whole(values) and len(np.unique(values)) > _MOST_FRACTIONAL_LABELS:
                raise ValueError(
                    f"output='label' needs classes, but the model returned {len(set(values)):,} "
                    "different fractions. Pass output='probability' or output='score'."
                )
            return "label"
        if output == "auto":
            output = guess_output(values, bool(self.cutoffs), self._given_names)
            self._must_be_whole = output == "label"
        return output

    def _read_matrix(
        self, outputs: Array, output: str, declared: Declared, is_multi_label: bool
    ) -> str:
        """Decide `kind` for a model that returns several columns, and select one if need be."""
        options, width = self._options, outputs.shape[1]
        has_classes = len(self._classes) == width
        self._classes = self._classes if has_classes else list(range(width))
        # A regressor's columns are separate amounts, even if they happen to sum to 1.
        are_amounts = declared == "score" and options.output != "probability"
        numeric = outputs.dtype.kind in "iufb" and not (is_multi_label or are_amounts)
        exclusive = numeric and output != "label" and sum_to_one(outputs)
        unbounded = numeric and not within_unit(outputs)
        if numeric and not exclusive and not options.wants and options.target is None:
            if declared == "decision" and has_classes and output != "label":
                return "likeliest"
            if declared == "network" and unbounded and output == "auto":
                self.notices.append(_guessed_logits(width))
                return "likeliest"
        are_logits = unbounded and output == "probability"
        if (exclusive or are_logits) and not self.cutoffs and output != "score":
            self._must_sum_to_one = options.output == "auto"
            return "likeliest"
        if options.target is not None:
            self._select_column(exclusive)
            output = "probability" if exclusive and output == "auto" else output
            return self._read_vector(numeric_if_possible(self.values(outputs)), output)
        if exclusive and width == 2:
            self._column = 1
            return "probability"
        pick = "Pass target= with the name or position of the column to explain"
        if exclusive:
            raise ValueError(
                f"The model returned the probabilities of {width} classes, but a cut needs one "
                f"column. {pick}."
            )
        # Columns from 0 to 1 are taken for separate probabilities, even with output='probability'.
        remedy = "output='probability'" if unbounded else "a function that returns their argmax"
        raise ValueError(
            f"The model returned {width} columns: several outputs, as a multi-label or "
            f"multi-output model does, or else logits. {pick}, or {remedy} if they "
            "are logits of exclusive classes."
        )

    def _select_column(self, exclusive: bool) -> None:
        """Read only the column that `target` names.

        `class_names` is taken to name the columns, unless its length fits only the bands.
        """
        columns, given = self._classes, self._given_names
        n_listed = len(given) if isinstance(given, tuple) and self.cutoffs else 0
        name_bands = n_listed == len(self.cutoffs) + 1 != len(columns)
        names = _name_table(None if name_bands else given, columns)
        self._column = column = _position_of(self._options.target, columns, names)
        name = names.get(columns[column], columns[column])
        self._quantity = f"output {column}" if name == column else format_value(name)
        if exclusive and not self.cutoffs[1:]:
            bands = {each: int(position == column) for position, each in enumerate(columns)}
            self._true_bands = bands | {names.get(each, each): bands[each] for each in columns}
        self._classes, self._given_names = [], given if name_bands else None

    def _choose_cut(self, values: Array, declared: Declared) -> None:
        """Check the user's cutoffs, or else choose one.

        The default is 0.5 for a probability, 0 for a decision score, and otherwise the median.
        """
        if self.kind == "probability" and not all(0 <= cut <= 1 for cut in self.cutoffs):
            raise ValueError(
                "a cutoff on a probability must be a number from 0 to 1; got "
                f"{brief(list(self.cutoffs))}. To cut a score, add output='score'."
            )
        if self.kind == "score" and not self.cutoffs and declared != "decision":
            self.cutoffs, self._classes = (rounded_median(values),), []
            self._cut_origin = " (the median prediction, rounded)"
            given = self._given_names
            has_names = bool(given) and not (isinstance(given, tuple) and len(given) == 1)
            self._given_names = None if has_names else given
            may_be_logit = declared == "network" or (declared == "auto" and values.min() < 0)
            if has_names or (may_be_logit and self._options.output == "auto"):
                self.notices.append(_guessed_cut(self.cutoffs[0], has_names))
        elif not self._options.cutoffs:
            self.cutoffs = self.cutoffs or (0.5 if self.kind == "probability" else 0.0,)
            if len(np.unique(self.bands(values))) == 1:
                self.notices.append(_uncrossed_cut(self.cutoffs[0], values))

    def _name_outcomes(self, outputs: Array) -> None:
        """Apply `class_names` and `target`, unless they were used up in selecting a column."""
        target, given = self._options.target if self._quantity is None else None, self._given_names
        self.cuts_amounts = self.kind == "score" and not self._classes
        if self.cutoffs and (len(self._classes) != 2 or self.cutoffs[1:]):
            self._classes = list(range(len(self.cutoffs) + 1))
        if self.kind == "score" and isinstance(given, tuple) and len(given) == 1:
            self._quantity, self._given_names = format_value(given[0]), None
        self._names = _name_table(self._given_names, self._classes)
        if self.cutoffs[1:] and not self._names.keys() >= set(self._classes):
            self._names = {}  # the names are meant for the two classes, not for the bands
        if target is None:
            return
        if self._width:
            self._versus = self._classes[_position_of(target, self._classes, self._names)]
        elif self.kind == "label":
            known = self._classes or sorted(set(outputs.tolist()), key=str)
            matches = (each for each in known if target in (each, self._name(each)))
            self._versus = next(matches, None)
            if self._versus is None:
                raise ValueError(
                    f"target must be one of the classes {brief(known)}; got {brief(target)}. If "
                    "the model returns an amount and this is its name, add output='score'."
                )
        elif isinstance(target, str):
            self._quantity = target
        else:
            raise ValueError(
                f"The model returns one {self.kind}, so target can only be a name for it; "
                f"got {brief(target)}. Pass a string, or leave target out."
            )

    def _checked(self, values: Array) -> Array:
        """Return the values unchanged, or raise if they contradict the reading."""
        if values.dtype.kind not in "iufb":
            problem = "something other than numbers"
        elif self.kind == "probability" and not within_unit(values):
            problem = f"values from {values.min():g} to {values.max():g}"
        elif self._must_be_whole and not are_whole(values):
            problem = "fractions"
        elif self._must_sum_to_one and not sum_to_one(values):
            problem = "rows that do not sum to 1"
        else:
            return values
        raise ValueError(
            f"The model's output is read as {self.describe()}, but it returned {problem}. "
            "Say what it returns with output='label', 'probability' or 'score', or pick one column "
            "with target=."
        )


def _checked_declaration(model: ModelAdapter, outputs: Array) -> Declared:
    """Return the kind of output that the library promises, unless the outputs contradict it.

    Some classifiers return scores from `predict`, for example under a custom objective.
    """
    declared, classes = model.declared_output, model.classes
    if declared != "label" or are_whole(outputs) or np.isin(outputs, classes).all():
        return declared
    are_decision_scores = not within_unit(outputs) and (outputs.ndim == 2 or len(classes) == 2)
    return "decision" if are_decision_scores else "auto"


def _name_table(given: Any, classes: list[Any]) -> Mapping[Any, Any]:
    """Convert `class_names` to a dict. With no known classes, a list names the labels 0, 1, ..."""
    if not isinstance(given, tuple):
        return given or {}
    if classes and len(given) != len(classes):
        raise ValueError(
            f"class_names must have {len(classes)} names, one for each outcome of the model; "
            f"got {len(given)}: {brief(list(given))}. Pass one for each, or leave class_names out."
        )
    # A class whose own label is in the list keeps that label, whatever the order of the list.
    pairs = zip(classes or range(len(given)), given, strict=True)
    return {own: own if isinstance(own, str) and own in given else name for own, name in pairs}


def _position_of(target: Any, classes: list[Any], names: Mapping[Any, Any]) -> int:
    """Find the column that `target` refers to: by name, then by class, then by position."""
    named = [names.get(each, each) for each in classes]
    for known in (named, classes, [f"output {column}" for column in range(len(classes))]):
        if target in known:
            return known.index(target)
    if isinstance(target, Integral) and 0 <= int(target) < len(classes):
        return int(target)
    raise ValueError(
        f"target must be a column's position, from 0 to {len(classes) - 1}, or one of "
        f"{brief(named)}; got {brief(target)}."
    )


def _guessed_cut(cut: float, has_names: bool) -> Notice:
    return advising(
        "guessed_cut",
        f"The cut at {format_value(cut)} is a guess, as it is only the median score"
        f"{', so class_names was not used' * has_names}",
        "say where the classes part with cutoffs=, which is 0 for a logit",
    )


def _uncrossed_cut(cut: float, values: Array) -> Notice:
    low, high = (format_value(float(f"{value:.3g}")) for value in (values.min(), values.max()))
    return advising(
        "uncrossed_cut",
        f"The model's first answers, from {low} to {high}, all fell on one side of the default "
        f"cut at {format_value(cut)}",
        "pass the cut that you decide by as cutoffs=",
    )


def _guessed_logits(width: int) -> Notice:
    return advising(
        "guessed_logits",
        f"The model's {width:,} columns were taken for logits, and the largest for its class",
        "confirm that with output='probability', or pick one output with target=",
    )
