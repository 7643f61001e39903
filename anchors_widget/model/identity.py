"""What tells one fitted model from another, for a reader who cannot run it."""

import hashlib
import inspect
import re
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget.model.estimators import comes_from, last_step, with_wrapped

_MOST_SETTINGS = 8
_DEEPEST_PART = 10  # a scaler in a pipeline in a ColumnTransformer in a pipeline
_OF_NO_INTEREST = re.compile(r"verbos|n_jobs|thread|silent|device|_dir|file|key|secret|token|passw")
_CHOICE = re.compile(r"[A-Za-z][\w:-]{0,23}")  # such as "binary:logistic"; never a path or a URL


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
    """The numbers of rows that a model and its parts say that they were fitted on."""
    sizes = set()
    for part in with_wrapped(model, _DEEPEST_PART):
        for name in ("n_samples_seen_", "n_samples_fit_", "_n_samples", "shape_fit_"):
            sizes |= set(np.ravel(getattr(part, name, []))[:1].tolist())
        if hasattr(part, "tree_"):
            sizes.add(part.tree_.n_node_samples[0])
        elif hasattr(part, "class_count_"):
            sizes.add(part.class_count_.sum())
        elif comes_from(part, "sklearn", "BaseGradientBoosting"):
            sizes.add(part.estimators_[0, 0].tree_.n_node_samples[0])
        elif comes_from(part, "sklearn", "BaseHistGradientBoosting"):
            kept = int(part._predictors[0][0].nodes["count"][0])
            held = part.validation_fraction if part.do_early_stopping_ else None
            whole = kept / (1 - held) if isinstance(held, float) else kept + (held or 0)
            sizes |= {int(np.ceil(whole - 1e-6)), int(np.ceil(whole - 1e-6)) + bool(held)}
        elif comes_from(part, "lightgbm", "Booster"):
            root = part.dump_model(num_iteration=1)["tree_info"][0]["tree_structure"]
            sizes.add(root.get("internal_count"))
    return {int(size) for size in sizes if isinstance(size, int | float | np.number)}
