"""The user's model, whatever it is, as a function from a batch to an array."""

import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.validation import brief
from anchors_widget.model.output_options import Output


class _ModelLock:
    """A lock that can be weakly referenced, shared by all explainers of one model."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


_LOCKS: "weakref.WeakValueDictionary[int, _ModelLock]" = weakref.WeakValueDictionary()
_LOCKS_LOCK = threading.Lock()


class ModelAdapter:
    def __init__(self, model: Any, wants: str | None) -> None:
        """`wants` is "probability" or "score" where a classifier's labels would not do."""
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
        self.role = _role(self.estimator)
        _check_fitted(self.estimator)
        if not is_method and hasattr(model, "predict"):
            self.method = _method_for(model, wants if self.role == "classifier" else None)
        self._columns: list[Any] | None = None  # of the last answer, if it was a frame
        self._share_lock()

    @property
    def name(self) -> str:
        if steps := getattr(self.estimator, "steps", None):
            return f"{type(self.estimator).__name__} ending in {type(steps[-1][1]).__name__}"
        return str(getattr(self.estimator, "__name__", type(self.estimator).__name__))

    @property
    def classes(self) -> list[Any] | None:
        """What the model itself calls its classes, or the columns of its outputs."""
        classes = getattr(self.estimator, "classes_", None)
        if self._columns or classes is None or any(np.ndim(label) for label in classes):
            return self._columns
        return list(np.asarray(classes).tolist()) or None

    @property
    def declared_output(self) -> Output:
        """What an estimator's conventions say that it returns."""
        if self.method == "predict_proba":
            return "probability"
        if self.method == "decision_function":
            return "score"
        if self.method == "predict" and self.role:
            return "score" if self.role == "regressor" else "label"
        return "auto"

    def __call__(self, inputs: Any, size: int) -> Array:
        function: Callable[[Any], Any] = self.original
        if self.method and self.estimator is self.original:
            function = getattr(self.original, self.method)
        with self._shared.lock:
            try:
                output = function(inputs)
            except Exception as error:
                error.add_note(
                    f"anchors_widget: the model raised this when it was given {_describe(inputs)}."
                )
                raise
        if len(getattr(output, "columns", ())) > 1:
            self._columns = list(output.columns)
        if isinstance(inputs, pd.DataFrame) and isinstance(output, pd.Series | pd.DataFrame):
            output = _in_given_order(output)
        return _as_array(output, size)

    def _share_lock(self) -> None:
        with _LOCKS_LOCK:
            self._shared = _LOCKS.setdefault(id(self.estimator), _ModelLock())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_shared"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._share_lock()


def _role(estimator: Any) -> str | None:
    """What an estimator says it is, by either of scikit-learn's conventions."""
    try:
        role = estimator.__sklearn_tags__().estimator_type
    except AttributeError:
        role = getattr(estimator, "_estimator_type", None)
    if role is None and getattr(estimator, "classes_", None) is not None:
        return "classifier"
    return role if isinstance(role, str) else None


def _method_for(model: Any, wants: str | None) -> str:
    if wants is None:
        return "predict"
    methods = ["decision_function", "predict_proba"] if wants == "score" else ["predict_proba"]
    for method in methods:
        if hasattr(model, method):
            return method
    hint = " Pass output='score' to cut its decision_function."
    raise ValueError(
        f"To be read as a {wants}, a classifier needs {' or '.join(methods)}; this "
        f"{type(model).__name__} has none.{hint if hasattr(model, 'decision_function') else ''}"
    )


def _check_fitted(estimator: Any) -> None:
    while steps := getattr(estimator, "steps", None):
        if not _is_from_sklearn(estimator):
            break
        estimator = steps[-1][1]
    # Only scikit-learn's classes are sure to mark themselves as fitted; others raise when called.
    if not _is_from_sklearn(estimator) or not hasattr(estimator, "fit"):
        return
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        name = type(estimator).__name__
        raise NotFittedError(
            f"model must be fitted; this {name} is not. Call its fit first."
        ) from None


def _is_from_sklearn(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("sklearn.")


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
    if array.ndim not in (1, 2) or len(array) != size or not array.size:
        raise ValueError(
            f"The model must return one answer for each of the {size:,} inputs it was given, as a "
            f"list, a vector or a matrix; it returned {brief(array if array.ndim else output)}."
        )
    return array[:, 0] if array.shape[1:] == (1,) else array
