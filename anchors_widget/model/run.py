"""A run is one job's access to the model. It adds our checks to the job's own model calls.

There are three checks. `calibrate` runs at set-up, and finds out whether the model's answers are
random or depend on the batch. `predict_around` repeats the explained input, in case that happens
only near it. `queue_refit_check` repeats a few earlier predictions, called a fingerprint, to
notice a refit.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from tqdm import tqdm

from anchors_widget._utils.types import Array, Bools, Ints, Task
from anchors_widget._utils.validation import check_callable
from anchors_widget.model.adapter import SCORE_METHODS, ModelAdapter
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.estimators import training_sizes
from anchors_widget.model.outputs import float_slack, within_unit
from anchors_widget.model.predictions import (
    AnswersMoved,
    Inputs,
    Predictions,
    choose_probes,
    depends_on_batch,
    is_overruled,
)
from anchors_widget.model.scores import (
    DecisionScores,
    classifier_decision_scores,
    decision_scores_of,
    scoring_method,
)
from anchors_widget.results.evidence import Cost

_PATIENCE = 1.5  # seconds before a progress line appears

Cached = TypeVar("Cached")

_INSTANCE = np.arange(1)  # its position among the inputs
_REPEATED_ALONE = 12
_COMPARED = 2048  # inputs on which a classifier's scores must agree with its own predict


@dataclass(frozen=True)
class Progress:
    """Passed to a `progress` function before each model call. Raise from it to stop the run."""

    stage: str
    calls: int
    rows: int
    seconds: float


ProgressOption: TypeAlias = bool | Callable[[Progress], None]


def progress_line(**options: Any) -> Any:
    """A text progress bar, since a widget's bar would be an error line in a reopened notebook."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel") and not options.get("disable"):
        # One output is updated in place, because an export shows every printed update as a line.
        output = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)

        def redraw(text: str) -> None:
            if text.strip("\r\n"):
                output.update({"text/plain": text.strip()}, raw=True)

        options |= {"file": SimpleNamespace(write=redraw, encoding="utf-8"), "position": 0}
    return tqdm(mininterval=0.25, miniters=0, **options)


class Meter:
    def __init__(self, progress: ProgressOption) -> None:
        if not isinstance(progress, bool):
            check_callable("progress", progress, "takes a Progress, or True or False")
        self._progress, self._line = progress, cast(Any, None)
        self.started = time.monotonic()
        self.calls, self.rows, self.model_seconds = 0, 0, 0.0

    @property
    def cost(self) -> Cost:
        return Cost(self.calls, self.rows, time.monotonic() - self.started, self.model_seconds)

    def announce(self, stage: str) -> None:
        """Before each call. The user's function cancels the run by raising."""
        seconds = time.monotonic() - self.started
        if callable(self._progress):
            self._progress(Progress(stage, self.calls, self.rows, seconds))
        elif self._progress and seconds >= _PATIENCE:
            if self._line is None:
                self._line = progress_line(bar_format="{desc}{n:,} scored", leave=False)
            # Only a new stage redraws at once, as some models take a call for each row.
            is_new = not self._line.desc.startswith(stage.capitalize())
            self._line.n = self.rows
            self._line.set_description(stage.capitalize(), refresh=is_new)
            self._line.update(0)

    def close(self) -> None:
        if self._line is not None:
            self._line.close()


@dataclass(eq=False)
class ModelState:
    """Stands for the user's model from one refit to the next. Caches use it as their key.

    After a refit the predictor makes a new state, which empties every cache. A job that is under
    way keeps the state that it began with, so what it learns cannot reach the new one.
    """

    version: int = 0


class ModelCache(WeakKeyDictionary[ModelState, Cached]):
    """A value that is true of one state of the model. Workers receive it with the explainer."""

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelCache, (dict(self),)


class Query(NamedTuple):
    """What a task yields to the predictor: some inputs, and how to send them to the model."""

    parts: list[Inputs]
    stage: str
    meter: Meter
    apart: int = 0  # if set, the size of each call, which no other query shares
    may_fail: bool = False  # if so, an error of the model is answered with None
    method: str | None = None  # in place of the usual one; it needs `apart`


class Run:
    """Its methods are tasks: they yield a `Query`, and the predictor sends back the outputs."""

    def __init__(
        self, state: ModelState, model: ModelAdapter, meter: Meter, is_retry: bool = False
    ) -> None:
        self.state, self.model, self.meter, self._is_retry = state, model, meter, is_retry
        self._known: Predictions | None = None
        self._unchecked: list[Predictions] = []
        self._watched: tuple[Predictions, Ints] | None = None

    def afresh(self) -> "Run":
        """For another attempt at the same job, on the same meter."""
        return Run(self.state, self.model, self.meter, self._is_retry)

    def queue_refit_check(self, fingerprint: Predictions) -> None:
        """Decode outputs as these were decoded, and repeat these inputs in the next model call."""
        self._known = fingerprint
        if not self._is_retry:
            self._unchecked.append(fingerprint)

    def calibrate(
        self,
        inputs: Inputs,
        stage: str,
        repeated: Ints,
        n_typical: int | None = None,
        fewer: Ints | None = None,
        ordinary: Bools | None = None,
    ) -> Task[Predictions]:
        """Predict with every check: learn to decode the outputs, and what else they depend on.

        The decoder learns from the first `n_typical` inputs. The `repeated` inputs are also sent
        in a smaller batch, and a few `ordinary` ones alone. If the model must be asked about one
        input at a time, only those at the positions `fewer` are predicted.
        """
        yield from self.verify_model()
        # The small call goes first, so that a model that cannot work fails at once.
        method, small = self.model.method, (yield from self._ask(inputs[repeated], stage))
        predictions = yield from self._decoded(inputs, stage, n_typical, _COMPARED)
        if self.model.method != method:  # its scores were overruled by its `predict`
            small = yield from self._ask(inputs[repeated], stage)
        moved = predictions.moved(repeated, small)
        ordinary = np.ones(len(inputs), dtype=bool) if ordinary is None else ordinary
        probes = choose_probes(predictions, moved, ordinary)
        alone = yield from self._alone(predictions[probes], stage)
        if len(moved) or len(predictions.moved(probes, alone)):
            second = [
                (yield from self._ask(inputs[repeated], stage)),
                (yield from self._ask(inputs, stage)),
                (yield from self._alone(predictions[probes], stage)),
            ]
            if depends_on_batch([small, predictions.outputs, alone], second, probes):
                kept = np.arange(len(inputs)) if fewer is None else fewer
                n_kept = None if n_typical is None else int(np.sum(kept < n_typical))
                return (yield from self._one_at_a_time(inputs[kept], stage, n_kept))
            noise = predictions[repeated].disagreement(small) or 0.0
            predictions = replace(predictions, noise=noise)
        self._known = predictions
        return predictions

    def predict_around(
        self, inputs: Inputs, stage: str, n_watched: int, ask_alone: bool, has_moved: bool
    ) -> Task[Predictions]:
        """Predict for an instance, which comes first, and for samples around it.

        The instance gets the answer that it has alone. Where set-up has found the model steady,
        that need not take a call: the first `n_watched` inputs go along with the next one, which
        raises `AnswersMoved` if they differ. The job then starts again with `has_moved`.
        """
        known, watched = self._known, np.arange(n_watched)
        if known and not known.is_steady:
            return (yield from self.predict(inputs, stage))
        if not has_moved:
            if known:
                predictions = yield from self.predict(inputs, stage)
            else:
                predictions = yield from self._decoded(inputs, stage, None, n_watched)
            own = yield from self._with_first_alone(predictions, stage, ask_alone or not known)
            if not len(predictions.moved(_INSTANCE, own.outputs[:1])):
                self._known, self._watched = own, (own, watched)
                return own
        predictions = yield from self.calibrate(inputs, stage, watched[::-1])
        return (yield from self._with_first_alone(predictions, stage))

    def predict(self, inputs: Inputs, stage: str) -> Task[Predictions]:
        assert self._known is not None
        outputs = yield from self._outputs(inputs, stage)
        return replace(self._known, inputs=inputs, outputs=outputs)

    def try_predict(self, inputs: Inputs, stage: str) -> Task[Predictions | None]:
        """None if the model raises, as it may for a value that it was not fitted on."""
        assert self._known is not None
        outputs = yield from self._try(inputs, stage)
        if outputs is None or pd.isna(outputs).any():
            return None
        return replace(self._known, inputs=inputs, outputs=outputs)

    def predict_instance(self, inputs: Inputs, stage: str) -> Task[Predictions]:
        """Predict for an instance, which comes first, and others. A close call is asked alone."""
        return (yield from self._with_first_alone((yield from self.predict(inputs, stage)), stage))

    def score(
        self, inputs: Inputs, stage: str, known: Predictions
    ) -> Task[tuple[Any, DecisionScores, Array]]:
        """The label of the first input, a reader of decision scores, and all the outputs."""
        if scoring_method(self.model, known.decoder):
            label = (yield from self.predict(inputs[:1], stage)).labels[0]
            decision_scores, outputs = yield from self.classifier_scores(
                inputs, stage, known, label
            )
            if decision_scores.method:
                return label, decision_scores, outputs
        predictions = yield from self.predict_instance(inputs, stage)
        return predictions.labels[0], decision_scores_of(known), predictions.outputs

    def classifier_scores(
        self, inputs: Inputs, stage: str, known: Predictions, label: Any
    ) -> Task[tuple[DecisionScores, Array]]:
        """A classifier's scores. We use them only if they agree with the labels of `predict`."""
        method = cast(str, scoring_method(self.model, known.decoder))
        query = Query([inputs, known.inputs], stage, self.meter, self._call_size, method=method)
        outputs, checks = yield query
        if method == "predict_proba" and not (within_unit(outputs) and within_unit(checks)):
            return decision_scores_of(
                known
            ), outputs  # raw scores under that name are no probabilities
        evidence = np.append(known.labels, [label]), np.concatenate([checks, outputs[:1]])
        return classifier_decision_scores(self.model, method, known.decoder, *evidence), outputs

    @property
    def training_sizes(self) -> set[int]:
        return training_sizes(self.model.estimator)

    def finest_outputs(self, inputs: Inputs, stage: str) -> Task[Array]:
        """A classifier's scores if it has any, since two models often agree on every label."""
        assert self._known is not None
        method = scoring_method(self.model, self._known.decoder)
        scores = (yield from self._try(inputs, stage, method=method)) if method else None
        return (yield from self._outputs(inputs, stage)) if scores is None else scores

    @property
    def scores_apart(self) -> bool:
        """Whether scores need a call to another method of the model than the labels do."""
        has_scores = any(hasattr(self.model.estimator, method) for method in SCORE_METHODS)
        return self.model.method == "predict" and has_scores

    def steering_scores(self, known: Predictions, stage: str) -> Task[DecisionScores | None]:
        """A reader for decision scores, or None if the model has none that can guide a search."""
        if known.noise is not None:
            return None
        decision_scores = decision_scores_of(known)
        if scoring_method(self.model, known.decoder):
            decision_scores, _ = yield from self.classifier_scores(
                known.inputs[:1], stage, known, known.labels[0]
            )
        return decision_scores if decision_scores.knows_cut else None

    def has_scores(self, known: Predictions) -> bool:
        return known.decoder.kind != "label" or bool(scoring_method(self.model, known.decoder))

    def outputs_for(
        self, decision_scores: DecisionScores, inputs: Inputs, stage: str
    ) -> Task[Array]:
        if decision_scores.method is None:
            return (yield from self._outputs(inputs, stage))
        return (yield from self._ask(inputs, stage, method=decision_scores.method))

    def verify_model(self) -> Task[None]:
        """Repeat the fingerprints now, when there is no other call to send them with."""
        if self._unchecked:
            fingerprint = self._unchecked.pop()
            fingerprint.check((yield from self._outputs(fingerprint.inputs, "checking")))

    def _decoded(
        self, inputs: Inputs, stage: str, n_typical: int | None, n_compared: int, size: int = 0
    ) -> Task[Predictions]:
        """Predict, and unless that is known already, work out how to read the outputs.

        A classifier's scores are compared with its own `predict` on the first `n_compared` inputs.
        """
        model, outputs = self.model, (yield from self._ask(inputs, stage, size))
        if self._known:
            return Predictions(inputs, outputs, self._known.decoder)
        if n_compared and model.role == "classifier" and model.method in SCORE_METHODS:
            own = yield from self._try(inputs[:n_compared], stage, method="predict")
            if own is not None and is_overruled(model, outputs[:n_compared], own):
                model.defer_to_predict()
                outputs = yield from self._ask(inputs, stage)
        return Predictions(inputs, outputs, OutputDecoder(model, outputs[:n_typical]))

    def _one_at_a_time(self, inputs: Inputs, stage: str, typical: int | None) -> Task[Predictions]:
        first = yield from self._try(inputs[:_REPEATED_ALONE], stage, 1)
        if first is None or pd.isna(first).any():
            raise ValueError(
                "The model's answer for an input depends on the rest of its batch, and it has "
                "none for an input alone. Fit its scaling or ranking once, on the training data, "
                "or put it in evaluation mode."
            )
        found = yield from self._decoded(inputs, stage, typical, n_compared=0, size=1)
        noise = found[:_REPEATED_ALONE].disagreement(first)
        self._known = replace(found, noise=noise, depends_on_batch=True)
        return self._known

    def _with_first_alone(
        self, predictions: Predictions, stage: str, always: bool = False
    ) -> Task[Predictions]:
        """Send the first input again alone, if rounding errors could decide its label."""
        outputs = predictions.outputs
        is_close = predictions.decoder.is_close_call(outputs, float_slack(outputs))
        if len(outputs) == 1 or not (always or is_close):
            return predictions
        alone = yield from self._alone(predictions[:1], stage)
        return replace(predictions, outputs=np.concatenate([alone, outputs[1:]]))

    def _alone(self, known: Predictions, stage: str) -> Task[Array]:
        """Each input in a call of its own, or beside a copy of itself if the model needs two.

        These calls are only our checks. If the model fails in both, its known answers stand.
        """
        for copies in (1, 2):
            inputs = known.inputs[np.arange(len(known.inputs)).repeat(copies)]
            if (outputs := (yield from self._try(inputs, stage, copies))) is not None:
                return outputs[::copies]
        return known.outputs

    @property
    def _call_size(self) -> int:
        return 1 if self._known and self._known.depends_on_batch else sys.maxsize

    def _ask(
        self, inputs: Inputs, stage: str, size: int = 0, method: str | None = None
    ) -> Task[Array]:
        """Send inputs in calls that hold nothing else, which can be repeated exactly."""
        query = Query([inputs], stage, self.meter, size or self._call_size, method=method)
        return cast(Array, (yield query)[0])

    def _try(
        self, inputs: Inputs, stage: str, size: int = 0, method: str | None = None
    ) -> Task[Array | None]:
        """As `_ask`, but None if the model raises. Other jobs may share an ordinary call."""
        apart = size or (self._call_size if method else int(self._call_size == 1))
        query = Query([inputs], stage, self.meter, apart, may_fail=True, method=method)
        return cast(Array | None, (yield query)[0])

    def _outputs(self, inputs: Inputs, stage: str) -> Task[Array]:
        """An ordinary call, which also carries the inputs that are due to be checked."""
        fingerprints, self._unchecked = self._unchecked, []
        watched, self._watched = self._watched, None
        parts = [inputs, *(fingerprint.inputs for fingerprint in fingerprints)]
        parts += [watched[0].inputs[watched[1]]] if watched else []
        outputs, *repeats = yield Query(parts, stage, self.meter, int(self._call_size == 1))
        for fingerprint, repeat in zip(fingerprints, repeats, strict=False):
            fingerprint.check(repeat)
        if watched and len(watched[0].moved(watched[1], repeats[-1])):
            raise AnswersMoved
        return cast(Array, outputs)
