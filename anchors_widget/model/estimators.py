"""Inspecting a fitted estimator without calling it.

These functions read an estimator's type, classes, decision threshold, parameters and training set
size. They follow scikit-learn's conventions, but accept any object, including a plain function.
"""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from anchors_widget._utils.types import Array
from anchors_widget.model.outputs import OutputOptions

# scikit-learn's estimator types, by whether their `predict` returns labels or scores.
LABELLERS = ("classifier", "clusterer", "density_estimator", "outlier_detector")
SCORERS = ("regressor", "ranker")

# `main_settings` lists this many parameters at most. It leaves out those that do not affect the
# predictions or may be secret, and shows a string only if it looks like the name of an option.
_MOST_SETTINGS = 8
_OF_NO_INTEREST = re.compile(r"verbos|n_jobs|thread|silent|device|_dir|file|key|secret|token|passw")
_CHOICE = re.compile(r"[A-Za-z][\w:-]{0,23}")  # such as "binary:logistic"; never a path or a URL

# The public attributes in which estimators record the size of their training set.
_SIZE_READERS: tuple[Callable[[Any], Any], ...] = (
    lambda part: part.n_samples_seen_,
    lambda part: part.n_samples_fit_,
    lambda part: part.shape_fit_,
    lambda part: part.class_count_.sum(),
    lambda part: part.tree_.n_node_samples,
    lambda part: part.tree_.weighted_n_node_samples,  # a bootstrap sample is given as weights
    lambda part: part.estimators_[0, 0].tree_.n_node_samples,
    lambda part: _lightgbm_size(getattr(part, "booster_", part)),
)


class Threshold(NamedTuple):
    """The decision threshold that a model applies to one of its methods to get its labels."""

    method: str
    value: float
    column: int = 1  # the column of `predict_proba` that is compared with the threshold
    is_inclusive: bool = False  # whether a score equal to the threshold counts as above it


def comes_from(model: Any, library: str, name: str | None = None) -> bool:
    """Whether a model inherits from a library's class. The library is not imported."""
    return any(
        kind.__module__.partition(".")[0] == library and name in (None, kind.__name__)
        for kind in type(model).__mro__
    )


def role_of(estimator: Any) -> str | None:
    """Return scikit-learn's estimator type, such as "classifier", or None if it is unknown."""
    try:
        role = estimator.__sklearn_tags__().estimator_type
    except AttributeError:
        role = getattr(estimator, "_estimator_type", None)
    classes = getattr(estimator, "classes_", None)
    if role is None and classes is not None and len(classes):
        return "classifier"
    return role if isinstance(role, str) else None


def method_for(model: Any, options: OutputOptions) -> str:
    """Choose the estimator's method that returns the kind of output which the user asked for."""
    role, wants = role_of(model), options.wants
    if wants is None or role in SCORERS:
        return "predict"
    methods = ["decision_function", "predict_proba"] if wants == "score" else ["predict_proba"]
    if options.output == "auto" and role != "classifier":
        methods.append("decision_function")
    if wants == "score" and not options.cutoffs and (own := threshold_of(model)):
        return own.method
    for method in methods:
        if hasattr(model, method):
            return method
    if role not in LABELLERS:
        return "predict"
    remedy = (
        "Pass output='score' to cut its decision_function."
        if hasattr(model, "decision_function")
        else "Leave out cutoffs and output to explain its labels."
    )
    raise ValueError(
        f"To be read as a {wants}, a model that predicts labels needs {' or '.join(methods)}; "
        f"this {type(model).__name__} has none. {remedy}"
    )


def threshold_of(estimator: Any) -> Threshold | None:
    """Return the threshold of a PyOD detector or of a scikit-learn threshold classifier."""
    estimator = last_step(estimator)
    if comes_from(estimator, "pyod") and hasattr(estimator, "threshold_"):
        return Threshold("decision_function", float(estimator.threshold_))
    if not comes_from(estimator, "sklearn", "BaseThresholdClassifier"):
        return None
    asked = estimator.response_method
    if asked == "auto":
        asked = "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
    # A tuned threshold does not record its positive class, so set-up checks it against `predict`.
    value: Any = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", "auto"))
    positive = getattr(estimator, "pos_label", None)
    if value == "auto":
        value = 0.5 if asked == "predict_proba" else 0.0
    if positive is None or [positive] != classes_of(estimator)[:1]:
        return Threshold(asked, float(value), is_inclusive=True)
    if asked == "predict_proba":
        return Threshold(asked, float(value), column=0, is_inclusive=True)
    return Threshold(asked, 0.0 - value)  # scikit-learn negates the first class's decision score


def classes_of(estimator: Any) -> list[Any]:
    """Return the class labels. The list is empty for a regressor or a multi-output classifier."""
    classes = getattr(estimator, "classes_", None)
    if classes is None and comes_from(estimator, "sklearn", "FixedThresholdClassifier"):
        return classes_of(estimator.estimator)
    if classes is None or any(np.ndim(label) for label in classes):
        return []
    return list(np.asarray(classes).tolist())


def with_wrapped(model: Any, depth: int = 5, public_only: bool = False) -> Iterator[Any]:
    """Yield a model, then the estimators and transformers among its attributes, recursively."""
    if isinstance(model, list | tuple):
        inner = list(model[:8])  # the members of a large ensemble are all alike
    elif any(hasattr(type(model), name) for name in ("predict", "predict_proba", "transform")):
        yield model
        attributes = getattr(model, "__dict__", {}).items()
        inner = [value for name, value in attributes if not (public_only and name.startswith("_"))]
    else:
        return
    for each in inner if depth else ():
        if not hasattr(each, "shape"):
            yield from with_wrapped(each, depth - 1, public_only)


def last_step(estimator: Any) -> Any:
    """Return the final estimator of a pipeline, a frozen estimator or a parameter search."""
    if comes_from(estimator, "sklearn", "Pipeline") and estimator.steps:
        return last_step(estimator.steps[-1][1])
    if comes_from(estimator, "sklearn", "FrozenEstimator"):
        return last_step(estimator.estimator)
    best = getattr(estimator, "best_estimator_", None)
    return estimator if best is None else last_step(best)


def main_settings(estimator: Any) -> str:
    """Describe the parameters that differ from their defaults. Empty without `get_params`."""
    estimator = last_step(estimator)
    if not hasattr(estimator, "get_params"):
        return ""
    defaults = {
        name: parameter.default
        for kind in reversed(type(estimator).__mro__[:-1])
        if inspect.isfunction(init := vars(kind).get("__init__"))
        for name, parameter in inspect.signature(init).parameters.items()
    }
    changed = [
        f"{name}={text}"
        for name, value in estimator.get_params().items()
        if "__" not in name and not _OF_NO_INTEREST.search(name)
        if (text := _setting(value)) and text != _setting(defaults.get(name))
    ]
    more = len(changed) - _MOST_SETTINGS
    return ", ".join(changed[:_MOST_SETTINGS] + [f"and {more} more"] * (more > 0)) or "the defaults"


def _setting(value: Any) -> str:
    """Format a parameter's value, or return an empty string if it should not be shown."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return f"{type(value).__name__}({main_settings(value)})"
    if isinstance(value, str):
        return value if _CHOICE.fullmatch(value) else ""
    if isinstance(value, tuple | list) and 0 < len(value) <= _MOST_SETTINGS:
        return f"({', '.join(parts)})" if all(parts := list(map(_setting, value))) else ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.4g}"
    return str(value) if isinstance(value, int | np.integer) else ""


def digest(outputs: Array) -> str:
    """Hash a model's outputs, so that a stored result can tell whether the model has changed.

    Floats are rounded to three significant digits, because later digits vary between machines.
    """
    show = "{:.3g}".format if outputs.dtype.kind == "f" else str
    text = "\n".join(map(show, outputs.ravel().tolist()))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def training_sizes(model: Any) -> set[int]:
    """Collect the training set sizes that a model and its parts report in public attributes.

    They are used only to remark that accuracy may have been measured on the training data, so any
    error in reading them is ignored.
    """
    sizes = set()
    # This depth reaches a scaler in a pipeline in a ColumnTransformer in a pipeline.
    parts = with_wrapped(model, depth=10, public_only=True)
    with suppress(Exception):
        for part, size_of in product(parts, _SIZE_READERS):
            with suppress(Exception):
                sizes.add(round(float(np.ravel(size_of(part))[0])))
    return sizes


def _lightgbm_size(booster: Any) -> Any:
    return booster.dump_model(1)["tree_info"][0]["tree_structure"]["internal_count"]
