"""What a fitted estimator says of itself, by the conventions of scikit-learn and its kin."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchors_widget.model.output_options import OutputOptions

LABELLERS = ("classifier", "clusterer", "density_estimator", "outlier_detector")
SCORERS = ("regressor", "ranker")
_DEEPEST_WRAPPER = 5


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
