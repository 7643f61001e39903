"""What a fitted estimator says of itself, and what tells it from another model."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from anchors_widget._utils.types import Array
from anchors_widget.model.outputs import OutputOptions

LABELLERS = ("classifier", "clusterer", "density_estimator", "outlier_detector")
SCORERS = ("regressor", "ranker")
_DEEPEST_WRAPPER = 5

_MOST_SETTINGS = 8
_DEEPEST_PART = 10  # a scaler in a pipeline in a ColumnTransformer in a pipeline
_OF_NO_INTEREST = re.compile(r"verbos|n_jobs|thread|silent|device|_dir|file|key|secret|token|passw")
_CHOICE = re.compile(r"[A-Za-z][\w:-]{0,23}")  # such as "binary:logistic"; never a path or a URL
_SIZE_READERS: tuple[Callable[[Any], Any], ...] = (
    lambda part: part.n_samples_seen_,
    lambda part: part.n_samples_fit_,
    lambda part: part.shape_fit_,
    lambda part: part.class_count_.sum(),
    lambda part: part.tree_.n_node_samples,
    lambda part: part.tree_.weighted_n_node_samples,  # a bootstrap sample is given as weights
    lambda part: part.estimators_[0, 0].tree_.n_node_samples,
    lambda part: part.dump_model(1)["tree_info"][0]["tree_structure"]["internal_count"],
)


@dataclass(frozen=True)
class Threshold:
    """Where a model cuts one of its own methods to get its labels."""

    method: str
    value: float
    column: int = 1  # of predict_proba
    is_inclusive: bool = False  # whether a value on the cut is above it


def comes_from(model: Any, library: str, name: str | None = None) -> bool:
    """Whether a model is of a library's class, without importing the library."""
    return any(
        kind.__module__.partition(".")[0] == library and name in (None, kind.__name__)
        for kind in type(model).__mro__
    )


def role_of(estimator: Any) -> str | None:
    try:
        role = estimator.__sklearn_tags__().estimator_type
    except AttributeError:
        role = getattr(estimator, "_estimator_type", None)
    classes = getattr(estimator, "classes_", None)
    if role is None and classes is not None and len(classes):
        return "classifier"
    return role if isinstance(role, str) else None


def method_for(model: Any, options: OutputOptions) -> str:
    """The method that returns what the user asked to read."""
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
    estimator = last_step(estimator)
    if comes_from(estimator, "pyod") and hasattr(estimator, "threshold_"):
        return Threshold("decision_function", float(estimator.threshold_))
    if not comes_from(estimator, "sklearn", "BaseThresholdClassifier"):
        return None
    asked = estimator.response_method
    if asked == "auto":
        asked = "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
    # A tuned threshold does not say which class it is on. Set-up checks it against `predict`.
    value: Any = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", "auto"))
    positive = getattr(estimator, "pos_label", None)
    if value == "auto":
        value = 0.5 if asked == "predict_proba" else 0.0
    if positive is None or [positive] != classes_of(estimator)[:1]:
        return Threshold(asked, float(value), is_inclusive=True)
    if asked == "predict_proba":
        return Threshold(asked, float(value), column=0, is_inclusive=True)
    return Threshold(asked, 0.0 - value)  # scikit-learn negates the first class's margin


def classes_of(estimator: Any) -> list[Any]:
    """Empty if it has none, or a set for each of several outputs."""
    classes = getattr(estimator, "classes_", None)
    if classes is None and comes_from(estimator, "sklearn", "FixedThresholdClassifier"):
        return classes_of(estimator.estimator)
    if classes is None or any(np.ndim(label) for label in classes):
        return []
    return list(np.asarray(classes).tolist())


def with_wrapped(model: Any, depth: int = _DEEPEST_WRAPPER) -> Iterator[Any]:
    """A model, then the models and steps inside it."""
    if isinstance(model, list | tuple):
        inner = list(model[:8])  # the members of a large ensemble are all alike
    elif any(hasattr(type(model), name) for name in ("predict", "predict_proba", "transform")):
        yield model
        inner = list(getattr(model, "__dict__", {}).values())
    else:
        return
    for each in inner if depth else ():
        if not hasattr(each, "shape"):
            yield from with_wrapped(each, depth - 1)


def last_step(estimator: Any) -> Any:
    """The estimator that has the last word in a pipeline or a search."""
    if comes_from(estimator, "sklearn", "Pipeline") and estimator.steps:
        return last_step(estimator.steps[-1][1])
    if comes_from(estimator, "sklearn", "FrozenEstimator"):
        return last_step(estimator.estimator)
    best = getattr(estimator, "best_estimator_", None)
    return estimator if best is None else last_step(best)


def main_settings(estimator: Any) -> str:
    """The parameters that were changed from their defaults. Empty if it does not list any."""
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
    """Numbers count to three digits, as the last ones differ from machine to machine."""
    show = "{:.3g}".format if outputs.dtype.kind == "f" else str
    text = "\n".join(map(show, outputs.ravel().tolist()))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def training_sizes(model: Any) -> set[int]:
    """The numbers of rows that a model and its parts say that they were fitted on.

    They serve only a remark on the results, so a part that does not answer is passed over.
    """
    sizes = set()
    with suppress(Exception):
        for part, size_of in product(with_wrapped(model, _DEEPEST_PART), _SIZE_READERS):
            with suppress(Exception):
                sizes.add(round(float(np.ravel(size_of(part))[0])))
    return sizes
