"""Models that do not follow scikit-learn's conventions. A library is imported only once in use."""

import json
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from anchors_widget._utils.validation import brief
from anchors_widget.model.adapter import Declared, ModelAdapter
from anchors_widget.model.estimators import comes_from, method_for
from anchors_widget.model.outputs import OutputOptions, sum_to_one
from anchors_widget.results.evidence import Notice

_PIPELINE_BATCH = 32
_RAW_PIXELS = Notice(
    "unscaled_pixels",
    "The module got the image's whole numbers as they are: if it was trained on scaled or "
    "normalised pixels, pass a float image prepared in the same way.",
)
_BOOSTER_SETTINGS = Notice(
    "booster_settings",
    "A Booster does not record how it is called, so only NaN was taken as missing, and rounds "
    "after its best iteration were left out. If that is wrong, pass the estimator or a function.",
)
# What each objective or statistical model predicts. Any other predicts an amount.
_OBJECTIVES: dict[str, Declared] = {
    **dict.fromkeys(("binary:hinge", "multi:softmax"), "label"),
    **dict.fromkeys(("binary:logistic", "multi:softprob", "reg:logistic"), "probability"),
    **dict.fromkeys(("binary", "cross_entropy", "multiclass"), "probability"),
    **dict.fromkeys(("Logit", "Probit", "Binomial", "MNLogit", "OrderedModel"), "probability"),
    "binary:logitraw": "margin",
    "multiclassova": "auto",
    "custom": "network",
}


def adapt(model: Any, options: OutputOptions) -> ModelAdapter:
    if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
        raise TypeError(
            "model must be a fitted object with a predict method, or a function; "
            f"got {brief(model)}."
        )
    estimator, method, owner = model, "", getattr(model, "__self__", None)
    if hasattr(owner, "predict") and not hasattr(model, "predict"):
        # A bound method stands for its estimator, which knows what that method returns.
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
    if comes_from(estimator, "statsmodels"):
        return _Statsmodels
    if comes_from(estimator, "transformers", "Pipeline"):
        return _Pipeline
    is_module = comes_from(estimator, "torch", "Module") and not hasattr(estimator, "predict")
    return _Module if is_module else ModelAdapter


class _XGBoost(ModelAdapter):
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
    @property
    def declared_output(self) -> Declared:
        objective = self.estimator.dump_model(num_iteration=1).get("objective", "custom")
        return _OBJECTIVES.get(objective.split()[0], "score")


class _CatBoost(ModelAdapter):
    """Its own predict gives raw scores, where its classifier and its regressor convert them."""

    def __init__(self, model: Any, estimator: Any, method: str, options: OutputOptions) -> None:
        threshold = dict(estimator.get_metadata()).get("binclass_probability_threshold", 0.5)
        if float(threshold) != 0.5 and not options.cutoffs:  # only its labels follow that
            options = replace(options, output="label")
        super().__init__(model, estimator, method, options)

    @property
    def declared_output(self) -> Declared:
        if not self.classes:
            return "score"
        return self.options.output if self.options.output in ("label", "probability") else "margin"

    def _call(self, inputs: Any) -> Any:
        is_log = self.estimator.get_all_params()["loss_function"].startswith(("Poisson", "Tweedie"))
        kinds = {"label": "Class", "probability": "Probability"}
        kind = "Exponent" if is_log else kinds.get(self.declared_output, "RawFormulaVal")
        return self.estimator.predict(inputs, prediction_type=kind)


class _Statsmodels(ModelAdapter):
    @property
    def declared_output(self) -> Declared:
        model = getattr(self.estimator, "model", None)
        return _OBJECTIVES.get(type(getattr(model, "family", model)).__name__, "score")

    @property
    def classes(self) -> list[Any]:
        """Its predictions have a numbered column for each level of the outcome, in their order."""
        model = getattr(self.estimator, "model", None)
        if not comes_from(model, "statsmodels", "MNLogit"):
            return list(np.asarray(getattr(model, "labels", [])).tolist())
        levels: Any = pd.DataFrame(self.estimator.model.data.orig_endog).squeeze(axis=1)
        return list(levels.columns if levels.ndim == 2 else pd.get_dummies(levels).columns)


class _Pipeline(ModelAdapter):
    def __init__(self, model: Any, estimator: Any, method: str, options: OutputOptions) -> None:
        kinds = ("TextClassificationPipeline", "ImageClassificationPipeline")
        if not any(comes_from(estimator, "transformers", kind) for kind in kinds):
            raise TypeError(
                f"A pipeline must classify texts or images; got a {type(estimator).__name__}. Pass "
                "a function that calls it and returns one label for each input."
            )
        # Its label is the class with the highest score, which is how the scores are read anyway.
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
            size = 1  # texts of different lengths cannot share a batch
        answers = pipeline(inputs, top_k=len(classes), batch_size=size)
        # Answers do not say which column they are from, and two columns can share a label. The
        # first such column gets the higher score.
        pairs = (sorted((each["label"], -each["score"]) for each in row) for row in answers)
        matrix = np.empty((len(answers), len(classes)))
        matrix[:, np.argsort(classes, kind="stable")] = [[-s for _, s in row] for row in pairs]
        if self.options.wants or len(classes) == 1 or sum_to_one(matrix):
            return matrix
        return softmax(matrix, axis=1)  # the pipeline's own answer is its best label even so


def _as_pictures(images: Any) -> list[Any]:
    if getattr(images, "dtype", None) != np.uint8:
        raise TypeError(
            "A pipeline takes texts, or images of dtype uint8. Pass the image with values from 0 "
            "to 255, as image.astype('uint8')."
        )
    images = images[..., 0] if images.shape[3:] == (1,) else images
    return list(map(import_module("PIL.Image").fromarray, images))


class _Module(ModelAdapter):
    """A module does not say what it takes, so the first form that it accepts is kept."""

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
    if isinstance(inputs, list):
        return ["as given"]
    if len(inputs.shape) > 2:
        return ["as given", "a tensor with channels first", "a tensor with channels last"]
    return ["as given", "a tensor"] + ["an integer tensor"] * (
        np.asarray(inputs).dtype.kind in "iu"
    )
