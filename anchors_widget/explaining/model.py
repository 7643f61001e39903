"""The user's model, whatever it is, as a function from a batch to an array."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from anchors_widget.explaining.checks import brief
from anchors_widget.rules.arrays import Array


class _Turn:
    """A lock that can be weakly referenced, shared by all explainers of one model."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


_TURNS: "weakref.WeakValueDictionary[int, _Turn]" = weakref.WeakValueDictionary()
_TURNS_LOCK = threading.Lock()


class Model:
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
        if not is_method and hasattr(model, "predict"):
            preferred = {
                "probability": ["predict_proba"],
                "score": ["decision_function", "predict_proba"],
            }
            asked = preferred.get(wants or "", []) if self.role == "classifier" else []
            self.method = next(name for name in [*asked, "predict"] if hasattr(model, name))
        _check_fitted(self.estimator)
        self._take_turn()

    @property
    def name(self) -> str:
        if steps := getattr(self.estimator, "steps", None):
            return f"{type(self.estimator).__name__} ending in {type(steps[-1][1]).__name__}"
        return str(getattr(self.estimator, "__name__", type(self.estimator).__name__))

    @property
    def classes(self) -> list[Any] | None:
        classes = getattr(self.estimator, "classes_", None)
        flat = classes is not None and all(np.ndim(label) == 0 for label in classes)
        return list(np.asarray(classes).tolist()) if flat and len(np.asarray(classes)) else None

    def __call__(self, inputs: Any, size: int) -> Array:
        function: Callable[[Any], Any] = self.original
        if self.method and self.estimator is self.original:
            function = getattr(self.original, self.method)
        passed = _describe(inputs)
        with self._turn.lock:
            try:
                answer = function(inputs)
            except Exception as error:
                error.add_note(
                    f"anchors_widget: the model raised this when it was given {passed()}."
                )
                raise
        return _as_array(answer, size)

    def _take_turn(self) -> None:
        with _TURNS_LOCK:
            self._turn = _TURNS.setdefault(id(self.estimator), _Turn())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_turn"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._take_turn()


def _role(estimator: Any) -> str | None:
    """What an estimator says it is, by either of scikit-learn's conventions."""
    try:
        role = estimator.__sklearn_tags__().estimator_type
    except AttributeError:
        role = getattr(estimator, "_estimator_type", None)
    if role is None and getattr(estimator, "classes_", None) is not None:
        return "classifier"
    return role if isinstance(role, str) else None


def _check_fitted(estimator: Any) -> None:
    # Only scikit-learn's classes are sure to mark themselves as fitted; others raise when called.
    if not type(estimator).__module__.startswith("sklearn.") or hasattr(estimator, "steps"):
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


def _describe(inputs: Any) -> Callable[[], str]:
    """Words for a batch, put off until an error needs them."""

    def words() -> str:
        if isinstance(inputs, list):
            return f"a list of {len(inputs):,} strings"
        if not hasattr(inputs, "columns"):
            return f"{brief(inputs)} and dtype {inputs.dtype}"
        pairs = [
            f"{name!r}: {dtype}" for name, dtype in zip(inputs.columns, inputs.dtypes, strict=True)
        ]
        more = ", ..." if len(pairs) > 30 else ""
        return f"{brief(inputs)} with columns {{{', '.join(pairs[:30])}{more}}}"

    return words


def _as_array(answer: Any, size: int) -> Array:
    if hasattr(answer, "detach"):  # a torch tensor, perhaps on a GPU and with gradients
        answer = answer.detach().cpu()
        answer = (answer.float() if "bfloat" in str(answer.dtype) else answer).numpy()
    elif hasattr(answer, "toarray"):
        answer = answer.toarray()
    try:
        array = np.array(answer)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind == "U" and isinstance(answer, list):  # numpy turns [1, "a"] into text
        array = np.array(answer, dtype=object)
    if array.ndim not in (1, 2) or len(array) != size or not array.size:
        raise ValueError(
            f"The model must return one answer for each of the {size:,} inputs it was given, as a "
            f"list, a vector or a matrix; it returned {brief(array if array.ndim else answer)}."
        )
    return array[:, 0] if array.shape[1:] == (1,) else array
