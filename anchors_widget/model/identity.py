"""What tells one fitted model from another, for a reader who cannot run it."""

import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget.model.estimators import last_step, with_wrapped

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
