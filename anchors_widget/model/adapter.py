"""Adapters, which present any supported model as a function from a batch to an array.

`adapt` chooses the adapter. `ModelAdapter` serves plain functions and estimators that follow
scikit-learn's conventions. Its subclasses serve the libraries that have conventions of their own.
None of those libraries is imported until one of its models is called.

An adapter also reports what kind of output the library promises. `OutputDecoder` combines that
with the user's options and the first outputs to decide how outputs become labels.
"""

import inspect
import json
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import softmax

from anchors_widget._utils.privacy import blame_on_inputs
from anchors_widget._utils.types import Array
from anchors_widget._utils.validation import brief
from anchors_widget.model.estimators import (
    LABELLERS,
    SCORERS,
    classes_of,
    comes_from,
    method_for,
    role_of,
)
from anchors_widget.model.outputs import Output, OutputOptions, sum_to_one
from anchors_widget.results.evidence import Notice, advising

# The kind of output that a library promises. "decision" is a decision score, whose sign gives the
# class. "network" is the output of a network's last layer, which is often a vector of logits.
Declared: TypeAlias = Output | Literal["decision", "network"]

SCORE_METHODS: dict[Any, Declared] = {
    "predict_proba": "probability",
    "decision_function": "decision",
}
# The kind of output for each booster objective or statsmodels model. Any other predicts a score.
_OBJECTIVES: dict[str, Declared] = {
    **dict.fromkeys(("binary:hinge", "multi:softmax"), "label"),
    **dict.fromkeys(("binary:logistic", "multi:softprob", "reg:logistic"), "probability"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclass"), "probability"),
    **dict.fromkeys(("Logit", "Probit", "Binomial", "MNLogit", "OrderedModel"), "probability"),
    "binary:logitraw": "decision",
    "multiclassova": "auto",
    "custom": "network",
}

_PIPELINE_BATCH = 32  # the batch size passed to a Hugging Face pipeline
_RAW_PIXELS = advising(
    "unscaled_pixels",
    "The module got the image's whole numbers as they are",
    "if it was trained on scaled or normalised pixels, pass a float image prepared in the same way",
)
_BOOSTER_SETTINGS = Notice(
    "booster_settings",
    "A Booster does not record how it is called, so only NaN was taken as missing, and rounds "
    "after its best iteration were left out. If that is wrong, pass the estimator or a function.",
)

# Models need not be thread-safe, so all the explainers of one model share a lock for calling it.
_LOCKS: "weakref.WeakValueDictionary[int, threading.RLock]" = weakref.WeakValueDictionary()
_LOCKS_LOCK = threading.Lock()


class ModelAdapter:
    """Call a function, or an estimator that follows scikit-learn's conventions.

    The model's classes and output kind are not cached, because the user may refit the model.

    Parameters
    ----------
    model
        What the user passed: a function, an estimator, or an estimator's bound method.
    estimator
        The object that owns the bound method, or else `model` itself.
    method
        The name of the estimator's method to call. It is empty for a function.
    options
        What the user said about the model's output.
    """

    conversion = ""  # describes how the inputs are converted, if the user should be told
    notices: tuple[Notice, ...] = ()
    is_multi_label = False  # set once the model has returned a separate output for each label

    def __init__(self, model: Any, estimator: Any, method: str, options: OutputOptions) -> None:
        self.original, self.estimator, self.method, self.options = model, estimator, method, options
        self.role = role_of(estimator)
        self._is_called_as_given = not hasattr(model, "predict")
        self._columns: list[Any] = []  # the column names of the last output, if it was a frame

    @property
    def name(self) -> str:
        if steps := getattr(self.estimator, "steps", None):
            return f"{type(self.estimator).__name__} ending in {type(steps[-1][1]).__name__}"
        return str(getattr(self.estimator, "__name__", type(self.estimator).__name__))

    @property
    def classes(self) -> list[Any]:
        """The model's class labels, or the column names of its output if it returns a frame."""
        own = classes_of(self.estimator)
        # Default column names (0, 1, ...) are less informative than the class labels.
        return own if self._columns in ([], list(range(len(own)))) else self._columns

    @property
    def declared_output(self) -> Declared:
        """The kind of output that the library promises, or "auto" if it promises none."""
        if self.method == "predict" and self.role in (*LABELLERS, *SCORERS):
            return "score" if self.role in SCORERS else "label"
        return SCORE_METHODS.get(self.method, "auto")

    @property
    def has_scores_apart(self) -> bool:
        """Whether scores need a call to another method of the estimator than labels do."""
        return self.method == "predict" and any(hasattr(self.estimator, m) for m in SCORE_METHODS)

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
        """Return a vector or a matrix with one row of output for each of the `size` inputs.

        If `method` is given, that method of the estimator is called in place of the usual one.
        """
        index = getattr(inputs, "index", None)  # read first, as the model may modify the inputs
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
    """Join a multi-label model's matrices, one per label, into one column per label."""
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
    """Describe a batch's type, shape and dtypes for an error message."""
    if isinstance(inputs, list):
        return f"a list of {len(inputs):,} strings"
    if not hasattr(inputs, "dtypes"):
        return brief(inputs) + (f" and dtype {inputs.dtype}" if hasattr(inputs, "dtype") else "")
    pairs = [f"{name!r}: {kind}" for name, kind in zip(inputs.columns, inputs.dtypes, strict=True)]
    more = ", ..." if len(pairs) > 30 else ""
    return f"{brief(inputs)} with columns {{{', '.join(pairs[:30])}{more}}}"


def _in_given_order(output: Any, given: "pd.Index[Any]") -> Any:
    """Restore the order of the batch, if the model sorted the rows but kept their index."""
    index = output.index
    # An index with another name or dtype comes from a lookup by some key, not from the batch. With
    # only two rows, such a lookup could give the reversed index by chance.
    if index.names != given.names or index.dtype != given.dtype or len(index) < 3:
        return output
    is_shuffled = not index.equals(given) and index.is_unique and given.is_unique
    return output.loc[given] if is_shuffled and set(index) == set(given) else output


def _as_array(output: Any, size: int) -> Array:
    """Convert a list, tensor, sparse matrix or frame to an array, and check its shape."""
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
        array = array[None]  # the model dropped the batch dimension of its single output
    if array.ndim not in (1, 2) or len(array) != size or not array.size:
        raise ValueError(
            f"The model must return one answer for each of the {size:,} inputs it was given, as a "
            f"list, a vector or a matrix; it returned {brief(array if array.ndim else output)}. "
            "Pass a function that calls the model and returns that."
        )
    return array[:, 0] if array.shape[1:] == (1,) else array


def adapt(model: Any, options: OutputOptions) -> ModelAdapter:
    """Wrap a function, a fitted estimator or a bound method in the adapter that suits it."""
    if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
        raise TypeError(
            "model must be a fitted object with a predict method, or a function; "
            f"got {brief(model)}."
        )
    estimator, method, owner = model, "", getattr(model, "__self__", None)
    if hasattr(owner, "predict") and not hasattr(model, "predict"):
        # For a bound method we inspect its estimator, to learn what the method returns.
        estimator, method = owner, getattr(model, "__name__", "unnamed")
    adapter = _adapter_for(estimator) if method in ("", "predict") else ModelAdapter
    if hasattr(model, "predict"):
        method = method_for(model, options) if adapter is ModelAdapter else "predict"
    return adapter(model, estimator, method, options)


def _adapter_for(estimator: Any) -> type[ModelAdapter]:
    if comes_from(estimator, "xgboost", "Booster"):
        return _XGBoost
    if comes_from(estimator, "lightgbm", "Booster"):
        return _LightGBM
    if comes_from(estimator, "catboost") and type(estimator).__name__ == "CatBoost":
        return _CatBoost
    if any(comes_from(estimator, library, "Model") for library in ("keras", "tf_keras")):
        return _Keras
    if comes_from(estimator, "statsmodels"):
        return _Statsmodels
    if comes_from(estimator, "transformers", "Pipeline"):
        return _Pipeline
    is_module = comes_from(estimator, "torch", "Module") and not hasattr(estimator, "predict")
    return _Module if is_module else ModelAdapter


class _XGBoost(ModelAdapter):
    """An `xgboost.Booster`, which takes a `DMatrix` and returns what its objective predicts."""

    notices = (_BOOSTER_SETTINGS,)

    @property
    def declared_output(self) -> Declared:
        objective = json.loads(self.estimator.save_config())["learner"]["objective"]["name"]
        return _OBJECTIVES.get(objective, "score")

    def _call(self, inputs: Any) -> Any:
        matrix = import_module("xgboost").DMatrix(inputs, enable_categorical=True)
        rounds = (0, int(self.estimator.attr("best_iteration") or -1) + 1)  # (0, 0) is all of them
        by_name = not isinstance(inputs, np.ndarray)
        return self.estimator.predict(matrix, validate_features=by_name, iteration_range=rounds)


class _LightGBM(ModelAdapter):
    """A `lightgbm.Booster`, which returns what its objective predicts."""

    @property
    def declared_output(self) -> Declared:
        objective = self.estimator.dump_model(num_iteration=1).get("objective", "custom")
        return _OBJECTIVES.get(objective.split()[0], "score")


class _CatBoost(ModelAdapter):
    """A model from `catboost.train`, which returns raw scores unless asked to convert them."""

    def __init__(self, model: Any, estimator: Any, method: str, options: OutputOptions) -> None:
        threshold = dict(estimator.get_metadata()).get("binclass_probability_threshold", 0.5)
        # Only the predicted labels respect a custom probability threshold.
        if float(threshold) != 0.5 and not options.cutoffs:
            options = replace(options, output="label")
        super().__init__(model, estimator, method, options)

    @property
    def declared_output(self) -> Declared:
        if not self.classes:
            return "score"
        output = self.options.output
        return output if output in ("label", "probability") else "decision"

    def _call(self, inputs: Any) -> Any:
        is_log = self.estimator.get_all_params()["loss_function"].startswith(("Poisson", "Tweedie"))
        kinds = {"label": "Class", "probability": "Probability"}
        kind = "Exponent" if is_log else kinds.get(self.declared_output, "RawFormulaVal")
        return self.estimator.predict(inputs, prediction_type=kind)


class _Keras(ModelAdapter):
    """A Keras model, whose `predict` prints a progress bar for each call unless told not to."""

    def _call(self, inputs: Any) -> Any:
        predict = self.estimator.predict
        is_quietable = "verbose" in inspect.signature(predict).parameters  # it may be overridden
        return predict(inputs, verbose=0) if is_quietable else predict(inputs)


class _Statsmodels(ModelAdapter):
    """A statsmodels results object, whose kind of output depends on the model or its family."""

    @property
    def declared_output(self) -> Declared:
        model = getattr(self.estimator, "model", None)
        return _OBJECTIVES.get(type(getattr(model, "family", model)).__name__, "score")

    @property
    def classes(self) -> list[Any]:
        """The levels of the outcome, in the order of the output's unnamed columns."""
        model = getattr(self.estimator, "model", None)
        if not comes_from(model, "statsmodels", "MNLogit"):
            return list(np.asarray(getattr(model, "labels", [])).tolist())
        levels: Any = pd.DataFrame(self.estimator.model.data.orig_endog).squeeze(axis=1)
        return list(levels.columns if levels.ndim == 2 else pd.get_dummies(levels).columns)


class _Pipeline(ModelAdapter):
    """A Hugging Face pipeline that classifies texts or images."""

    def __init__(self, model: Any, estimator: Any, method: str, options: OutputOptions) -> None:
        kinds = ("TextClassificationPipeline", "ImageClassificationPipeline")
        if not any(comes_from(estimator, "transformers", kind) for kind in kinds):
            raise TypeError(
                f"A pipeline must classify texts or images; got a {type(estimator).__name__}. Pass "
                "a function that calls it and returns one label for each input."
            )
        # output="label" needs no special handling: by default the highest score gives the label.
        options = options if options.wants else replace(options, output="auto")
        super().__init__(model, estimator, method, options)

    @property
    def classes(self) -> list[Any]:
        return [label for _, label in sorted(self.estimator.model.config.id2label.items())]

    def _call(self, inputs: Any) -> Any:
        pipeline, classes, size = self.estimator, self.classes, _PIPELINE_BATCH
        if not isinstance(inputs, list):
            inputs = _as_pictures(inputs)
        elif None in (
            pipeline.tokenizer.pad_token,
            getattr(pipeline.model.config, "pad_token_id", None),
        ):
            size = 1  # without a padding token, texts of different lengths cannot share a batch
        answers = pipeline(inputs, top_k=len(classes), batch_size=size)
        # The pipeline identifies each score by its label, but two classes can have the same label.
        # In that case the first of them gets the higher score.
        pairs = (sorted((each["label"], -each["score"]) for each in row) for row in answers)
        matrix = np.empty((len(answers), len(classes)))
        matrix[:, np.argsort(classes, kind="stable")] = [[-s for _, s in row] for row in pairs]
        if self.options.wants or len(classes) == 1 or sum_to_one(matrix):
            return matrix
        # The scores are not exclusive, yet the pipeline still predicts the label with the highest.
        return softmax(matrix, axis=1)


def _as_pictures(images: Any) -> list[Any]:
    if getattr(images, "dtype", None) != np.uint8:
        raise TypeError(
            "A pipeline takes texts, or images of dtype uint8. Pass the image with values from 0 "
            "to 255, as image.astype('uint8')."
        )
    images = images[..., 0] if images.shape[3:] == (1,) else images
    return list(map(import_module("PIL.Image").fromarray, images))


class _Module(ModelAdapter):
    """A torch module.

    A module does not declare what input it expects. We try several forms of input, and from then
    on use the first one that did not raise an error.
    """

    _form: str | None = None
    declared_output: Declared = "network"

    def _call(self, inputs: Any) -> Any:
        layers = self.estimator.modules()
        if any(each.training and getattr(each, "track_running_stats", False) for each in layers):
            raise ValueError(
                "The module is in training mode, where each call changes its batch "
                "normalisation. Call model.eval() first."
            )
        errors = []
        for form in [self._form] if self._form else _forms(inputs):
            try:
                with import_module("torch").no_grad():
                    output = self.estimator(self._converted(inputs, form))
            except Exception as error:
                errors.append(error)
                continue
            self._form, self.conversion = form, "" if form == "as given" else form
            self.notices = (_RAW_PIXELS,) * ("channels" in form and inputs.dtype.kind in "iu")
            return getattr(output, "logits", output)
        error_of_likeliest_form = errors[:2][-1]
        error_of_likeliest_form.add_note(
            "anchors_widget: pass a function that makes the module's input and calls it."
        )
        raise error_of_likeliest_form

    def _converted(self, inputs: Any, form: str) -> Any:
        if form == "as given":
            return inputs
        torch = import_module("torch")
        array = inputs.astype(float) if isinstance(inputs, pd.DataFrame) else inputs
        array = np.array(array, dtype=np.int64 if form == "an integer tensor" else float)
        if form == "a tensor with channels first":
            array = array[:, None] if array.ndim == 3 else np.moveaxis(array, 3, 1)
        weights = (each for each in self.estimator.parameters() if each.is_floating_point())
        like, tensor = next(weights, torch.empty(0)), torch.tensor(np.ascontiguousarray(array))
        return tensor.to(like.device if form == "an integer tensor" else like)


def _forms(inputs: Any) -> list[str]:
    """List the forms in which to offer a batch to a torch module, in the order to try them."""
    if isinstance(inputs, list):
        return ["as given"]
    if len(inputs.shape) > 2:
        return ["as given", "a tensor with channels first", "a tensor with channels last"]
    if np.asarray(inputs).dtype.kind in "iu":
        return ["as given", "a tensor", "an integer tensor"]
    return ["as given", "a tensor"]
