"""The user's model, whatever it is, as a function from a batch to an array."""

import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import blame_on_inputs
from anchors_widget._utils.types import Array
from anchors_widget._utils.validation import brief
from anchors_widget.model.estimators import LABELLERS, SCORERS, classes_of, role_of
from anchors_widget.model.outputs import Output, OutputOptions
from anchors_widget.results.evidence import Notice

# A margin is a score that is cut at 0. "network" is whatever a last layer gives, often logits.
Declared: TypeAlias = Output | Literal["margin", "network"]

SCORE_METHODS: dict[Any, Declared] = {"predict_proba": "probability", "decision_function": "margin"}
# One lock for each model that is being called, shared by all of its explainers.
_LOCKS: "weakref.WeakValueDictionary[int, threading.RLock]" = weakref.WeakValueDictionary()
_LOCKS_LOCK = threading.Lock()


class ModelAdapter:
    """For a function, or an estimator with scikit-learn's conventions. Libraries subclass it.

    It looks at the model on each use, as that may be refitted.
    """

    conversion = ""  # what is done to the inputs, where the user should know
    notices: tuple[Notice, ...] = ()
    is_multi_label = False  # known once it has answered with a column for each label

    def __init__(self, model: Any, estimator: Any, method: str, options: OutputOptions) -> None:
        """`model` is what the user passed: the `estimator` itself, or its bound `method`."""
        self.original, self.estimator, self.method, self.options = model, estimator, method, options
        self.role = role_of(estimator)
        self._is_called_as_given = not hasattr(model, "predict")
        self._columns: list[Any] = []  # of the last answer, if it was a frame

    @property
    def name(self) -> str:
        if steps := getattr(self.estimator, "steps", None):
            return f"{type(self.estimator).__name__} ending in {type(steps[-1][1]).__name__}"
        return str(getattr(self.estimator, "__name__", type(self.estimator).__name__))

    @property
    def classes(self) -> list[Any]:
        """What the model itself calls its classes, or the columns of its outputs."""
        own = classes_of(self.estimator)
        # Columns that are only numbered say less than the model's classes do.
        return own if self._columns in ([], list(range(len(own)))) else self._columns

    @property
    def declared_output(self) -> Declared:
        """What a library's conventions say that the model returns."""
        if self.method == "predict" and self.role in (*LABELLERS, *SCORERS):
            return "score" if self.role in SCORERS else "label"
        return SCORE_METHODS.get(self.method, "auto")

    def defer_to_predict(self) -> None:
        """From now on, explain the estimator's own labels in place of its scores."""
        message = (
            f"The model's {self.method} and its predict give different classes, so predict is "
            "explained. To explain the scores, pass cutoffs=, or a function that returns them."
        )
        self.notices = (Notice("scores_disagree", message),)
        self.method, self._is_called_as_given = "predict", False
        self.options = replace(self.options, output="auto")

    def __call__(self, inputs: Any, size: int, method: str | None = None) -> Array:
        """`method` names another of the estimator's to call."""
        index = getattr(inputs, "index", None)  # read first, as the model may change its inputs
        with _LOCKS_LOCK:
            lock = _LOCKS.setdefault(id(self.estimator), threading.RLock())
        with lock:
            try:
                output = getattr(self.estimator, method)(inputs) if method else self._call(inputs)
            except Exception as error:
                note = f"the model raised this when it was given {_describe(inputs)}."
                blame_on_inputs(error, inputs, note)
                raise
        if len(columns := getattr(output, "columns", ())) > 1 and not method:
            self._columns = [str(name) if isinstance(name, tuple) else name for name in columns]
        if isinstance(index, pd.Index) and isinstance(output, pd.Series | pd.DataFrame):
            output = _in_given_order(output, index)
        if isinstance(output, list) and output and getattr(output[0], "shape", ())[:-1] == (size,):
            output, self.is_multi_label = _positive_columns(output, self.estimator), True
        return _as_array(output, size)

    def _call(self, inputs: Any) -> Any:
        if self._is_called_as_given:
            return self.original(inputs)
        return getattr(self.estimator, self.method)(inputs)


def _positive_columns(matrices: list[Array], estimator: Any) -> Array:
    """The probability of each label of a multi-label model, which returns a matrix for each."""
    columns, classes = [], getattr(estimator, "classes_", None)
    for position, matrix in enumerate(map(np.asarray, matrices)):
        if matrix.shape[1] == 1 and classes is not None:  # a label that never varied in training
            columns.append(matrix[:, 0] * bool(classes[position][0]))
        elif matrix.shape[1] == 2:
            columns.append(matrix[:, 1])
        else:
            raise ValueError(
                "The model returned a matrix of probabilities for each of several outputs, and "
                "not all have two classes. Pass a function that picks one, such as "
                "lambda rows: model.predict_proba(rows)[0]."
            )
    return np.column_stack(columns)


def _describe(inputs: Any) -> str:
    if isinstance(inputs, list):
        return f"a list of {len(inputs):,} strings"
    if not hasattr(inputs, "dtypes"):
        return brief(inputs) + (f" and dtype {inputs.dtype}" if hasattr(inputs, "dtype") else "")
    pairs = [f"{name!r}: {kind}" for name, kind in zip(inputs.columns, inputs.dtypes, strict=True)]
    more = ", ..." if len(pairs) > 30 else ""
    return f"{brief(inputs)} with columns {{{', '.join(pairs[:30])}{more}}}"


def _in_given_order(output: Any, given: "pd.Index[Any]") -> Any:
    """Undo a sort or a groupby, where the answer kept the index of the batch."""
    index = output.index
    # An index of another name was looked up by some key, and two rows may be in reverse by chance.
    if index.names != given.names or index.dtype != given.dtype or len(index) < 3:
        return output
    is_shuffled = not index.equals(given) and index.is_unique and given.is_unique
    return output.loc[given] if is_shuffled and set(index) == set(given) else output


def _as_array(output: Any, size: int) -> Array:
    if hasattr(output, "detach"):  # a torch tensor, perhaps on a GPU and with gradients
        output = output.detach().cpu()
        output = (output.float() if "bfloat" in str(output.dtype) else output).numpy()
    elif hasattr(output, "toarray"):
        output = output.toarray()
    elif isinstance(output, Iterator):
        output = list(output)
    try:
        array = np.array(output)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind == "U" and isinstance(output, list):  # numpy turns [1, "a"] into text
        array = np.array(output, dtype=object)
    if size == 1 and array.shape[:1] != (1,) and array.ndim < 2 and output is not None:
        array = array[None]  # the model squeezed its one answer
    if array.ndim not in (1, 2) or len(array) != size or not array.size:
        raise ValueError(
            f"The model must return one answer for each of the {size:,} inputs it was given, as a "
            f"list, a vector or a matrix; it returned {brief(array if array.ndim else output)}. "
            "Pass a function that calls the model and returns that."
        )
    return array[:, 0] if array.shape[1:] == (1,) else array
