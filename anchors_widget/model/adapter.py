"""The user's model, whatever it is, as a function from a batch to an array."""

import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.privacy import blame_on_inputs
from anchors_widget._utils.validation import brief
from anchors_widget.model.estimators import (
    LABELLERS,
    SCORERS,
    check_fitted,
    classes_of,
    method_for,
    role_of,
)
from anchors_widget.model.native import Declared, as_native
from anchors_widget.model.output_options import OutputOptions


class _ModelLock:
    """A lock that can be weakly referenced, shared by all explainers of one model."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


_LOCKS: "weakref.WeakValueDictionary[int, _ModelLock]" = weakref.WeakValueDictionary()
_LOCKS_LOCK = threading.Lock()


class ModelAdapter:
    def __init__(self, model: Any, options: OutputOptions) -> None:
        if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
            raise TypeError(
                "model must be a fitted object with a predict method, or a function; "
                f"got {brief(model)}."
            )
        self.original = model
        # A bound method stands for its estimator, which knows what that method returns.
        owner = getattr(model, "__self__", None)
        is_method = hasattr(owner, "predict") and not hasattr(model, "predict")
        self.estimator = owner if is_method else model
        self.method: str | None = getattr(model, "__name__", None) if is_method else None
        self.role = role_of(self.estimator)
        check_fitted(self.estimator)
        self.native = as_native(model, options)
        if not is_method and not self.native and hasattr(model, "predict"):
            self.method = method_for(model, options)
        self._columns: list[Any] | None = None  # of the last answer, if it was a frame
        self.is_multi_label = False  # known once it has answered with a matrix for each label
        self._share_lock()

    @property
    def name(self) -> str:
        if steps := getattr(self.estimator, "steps", None):
            return f"{type(self.estimator).__name__} ending in {type(steps[-1][1]).__name__}"
        return str(getattr(self.estimator, "__name__", type(self.estimator).__name__))

    @property
    def classes(self) -> list[Any] | None:
        """What the model itself calls its classes, or the columns of its outputs."""
        classes = self.native.classes if self.native else classes_of(self.estimator)
        return self._columns or classes or None

    @property
    def declared_output(self) -> Declared:
        """What a library's conventions say that the model returns."""
        if self.native:
            return self.native.declared
        if self.method == "predict_proba":
            return "probability"
        if self.method == "decision_function":
            return "margin"
        if self.method == "predict" and self.role in (*LABELLERS, *SCORERS):
            return "score" if self.role in SCORERS else "label"
        return "auto"

    def __call__(self, inputs: Any, size: int, method: str | None = None) -> Array:
        """`method` names another of the estimator's to call."""
        function: Callable[[Any], Any] = self.native or self.original
        if method:
            function = getattr(self.estimator, method)
        elif self.method and self.estimator is self.original:
            function = getattr(self.original, self.method)
        with self._shared.lock:
            try:
                output = function(inputs)
            except Exception as error:
                note = f"the model raised this when it was given {_describe(inputs)}."
                blame_on_inputs(error, inputs, note)
                raise
        if len(getattr(output, "columns", ())) > 1 and not method:
            self._columns = list(output.columns)
        if isinstance(inputs, pd.DataFrame) and isinstance(output, pd.Series | pd.DataFrame):
            output = _in_given_order(output)
        if _is_matrix_for_each_output(output, size):
            output, self.is_multi_label = _positive_columns(output, self.estimator), True
        return _as_array(output, size)

    def _share_lock(self) -> None:
        with _LOCKS_LOCK:
            self._shared = _LOCKS.setdefault(id(self.estimator), _ModelLock())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_shared"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share_lock()


def _is_matrix_for_each_output(output: Any, size: int) -> bool:
    if not isinstance(output, list) or not output:
        return False
    return all(isinstance(each, np.ndarray) and each.shape[:-1] == (size,) for each in output)


def _positive_columns(matrices: list[Array], estimator: Any) -> Array:
    """The probability of each label of a multi-label model."""
    columns, classes = [], getattr(estimator, "classes_", None)
    for position, matrix in enumerate(matrices):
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


def _in_given_order(output: Any) -> Any:
    """Undo a sort or a groupby: batches are numbered from 0, and the answer kept the numbers."""
    index = output.index
    # A named index was looked up by some key, and two rows may be in reverse by chance.
    if index.is_monotonic_increasing or index.name or index.dtype.kind != "i" or len(index) < 3:
        return output
    is_shuffled = np.array_equal(np.sort(index), np.arange(len(index)))
    return output.sort_index() if is_shuffled else output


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
