"""Models that take or return their library's own types. A library is imported only once in use."""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import softmax

from anchors_widget.model.estimators import classes_of, comes_from
from anchors_widget.model.output_options import Output, OutputOptions
from anchors_widget.model.outputs import sum_to_one

# A margin is a score that is cut at 0. "network" is whatever a last layer gives, often logits.
Declared: TypeAlias = Output | Literal["margin", "network"]

_PIPELINE_BATCH = 32
_OBJECTIVES: dict[str, Declared] = {
    "binary:hinge": "label",
    "binary:logistic": "probability",
    "binary:logitraw": "margin",
    "multi:softmax": "label",
    "multi:softprob": "probability",
    "reg:logistic": "probability",
}


class NativeModel:
    """A function of a batch. It looks at the model on each use, as that may be refitted."""

    conversion = ""  # what is done to the inputs, where the user should know
    has_raw_pixels = False

    def __init__(self, model: Any, options: OutputOptions) -> None:
        self._model, self._options = model, options

    @property
    def declared(self) -> Declared:
        raise NotImplementedError

    @property
    def classes(self) -> list[Any]:
        return classes_of(self._model)

    def __call__(self, inputs: Any) -> Any:
        raise NotImplementedError


def as_native(model: Any, options: OutputOptions) -> NativeModel | None:
    if comes_from(model, "xgboost", "Booster"):
        return _Booster(model, options)
    if comes_from(model, "catboost") and type(model).__name__ == "CatBoost":
        return _CatBoost(model, options)
    if comes_from(model, "transformers", "Pipeline"):
        return _Pipeline(model, options)
    if comes_from(model, "torch", "Module") and not hasattr(model, "predict"):
        return _Module(model, options)
    return None


class _Booster(NativeModel):
    @property
    def declared(self) -> Declared:
        objective = json.loads(self._model.save_config())["learner"]["objective"]["name"]
        return _OBJECTIVES.get(objective, "score")

    def __call__(self, inputs: Any) -> Any:
        matrix = import_module("xgboost").DMatrix(inputs, enable_categorical=True)
        return self._model.predict(matrix, validate_features=not isinstance(inputs, np.ndarray))


class _CatBoost(NativeModel):
    @property
    def declared(self) -> Declared:
        return "margin" if self.classes else "score"

    def __call__(self, inputs: Any) -> Any:
        kinds = {"probability": "Probability", "label": "Class"} if self.classes else {}
        if kind := kinds.get(self._options.output):
            return self._model.predict(inputs, prediction_type=kind)
        return self._model.predict(inputs)


class _Pipeline(NativeModel):
    def __init__(self, model: Any, options: OutputOptions) -> None:
        super().__init__(model, options)
        kinds = ("TextClassificationPipeline", "ImageClassificationPipeline")
        if not any(comes_from(model, "transformers", kind) for kind in kinds):
            raise TypeError(
                f"A pipeline must classify texts or images; got a {type(model).__name__}. Pass a "
                "function that calls it and returns one label for each input."
            )

    @property
    def declared(self) -> Declared:
        return "label" if self._options.output == "label" and len(self.classes) > 1 else "auto"

    @property
    def classes(self) -> list[Any]:
        return [label for _, label in sorted(self._model.model.config.id2label.items())]

    def __call__(self, inputs: Any) -> Any:
        classes, size = self.classes, _PIPELINE_BATCH
        if not isinstance(inputs, list):
            inputs = _as_pictures(inputs)
        elif self._model.tokenizer.pad_token is None or (
            getattr(self._model.model.config, "pad_token_id", None) is None
        ):
            size = 1  # texts of different lengths cannot share a batch
        answers = self._model(inputs, top_k=len(classes), batch_size=size)
        if self.declared == "label":
            return [max(answer, key=lambda each: each["score"])["label"] for answer in answers]
        scores = [{each["label"]: each["score"] for each in answer} for answer in answers]
        matrix = np.array([[row[label] for label in classes] for row in scores])
        if self._options.wants or len(classes) == 1 or sum_to_one(matrix):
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


class _Module(NativeModel):
    """A module does not say what it takes, so the first form that it accepts is kept."""

    _form: str | None = None

    @property
    def declared(self) -> Declared:
        return "network"

    def __call__(self, inputs: Any) -> Any:
        layers = self._model.modules()
        if any(each.training and getattr(each, "track_running_stats", False) for each in layers):
            raise ValueError(
                "The module is in training mode, where each call changes its batch "
                "normalisation. Call model.eval() first."
            )
        errors = []
        for form in [self._form] if self._form else _forms(inputs):
            try:
                with import_module("torch").no_grad():
                    output = self._model(self._converted(inputs, form))
            except Exception as error:
                errors.append(error)
                continue
            self._form, self.conversion = form, "" if form == "as given" else form
            self.has_raw_pixels = "channels" in form and inputs.dtype.kind in "iu"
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
        weights = (each for each in self._model.parameters() if each.is_floating_point())
        like, tensor = next(weights, torch.empty(0)), torch.tensor(np.ascontiguousarray(array))
        return tensor.to(like.device if form == "an integer tensor" else like)


def _forms(inputs: Any) -> Iterator[str]:
    yield "as given"
    if isinstance(inputs, list):
        return
    if len(inputs.shape) > 2:
        yield from ("a tensor with channels first", "a tensor with channels last")
        return
    yield "a tensor"
    if np.asarray(inputs).dtype.kind in "iu":
        yield "an integer tensor"
