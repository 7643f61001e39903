"""One job's questions to the model, and the checks that go along with them."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Ints
from anchors_widget._utils.tasks import Task
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.batch_dependence import (
    choose_probes,
    differ_beyond_noise,
    gaps,
    have_moved,
)
from anchors_widget.model.batches import Inputs
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.identity import training_sizes
from anchors_widget.model.margins import Margins, classifier_margins, margins_of, scoring_method
from anchors_widget.model.output_options import OutputOptions
from anchors_widget.model.outputs import float_slack
from anchors_widget.model.predictions import AnswersMoved, Predictions
from anchors_widget.model.progress import Meter

_REPEATED_ALONE = 12


@dataclass
class ModelState:
    """All that was learnt from the model as it is now.

    A refit replaces the whole of it, and nothing else is ever invalidated. A run that is under way
    keeps the state that it began with, so what it learns cannot reach the new one.
    """

    version: int = 0
    background: Any = None
    sessions: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary)

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelState, (self.version, self.background)


class Query(NamedTuple):
    parts: list[Inputs]
    stage: str
    meter: Meter
    apart: int = 0  # if set, the size of each call, which no other query shares
    may_fail: bool = False
    method: str | None = None  # in place of the usual one; it needs `apart`


class FailsAlone(Exception):
    """The model raised in a call that a job can do without, as when given a single input."""


class Run:
    """One job's use of the model. Its methods are tasks, which the predictor answers."""

    def __init__(
        self,
        state: ModelState,
        model: ModelAdapter,
        options: OutputOptions,
        meter: Meter,
        is_retry: bool = False,
    ) -> None:
        self.state, self.meter = state, meter
        self._model, self._options, self._is_retry = model, options, is_retry
        self._known: Predictions | None = None
        self._unchecked: list[Predictions] = []
        self._watched: tuple[Predictions, Ints] | None = None
        self._fails_alone = False

    def afresh(self) -> "Run":
        """For another attempt at the same job, on the same meter."""
        return Run(self.state, self._model, self._options, self.meter, self._is_retry)

    def rely_on(self, fingerprint: Predictions) -> None:
        """Decode as these predictions were decoded, and ask for them again with the next call."""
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
    ) -> Task[Predictions]:
        """Predict for the first time: learn to decode the outputs, and what else they depend on.

        The decoder learns from the first `n_typical` inputs. If the model must be asked about
        one input at a time, only those at the positions `fewer` are predicted.
        """
        # The small call goes first, so that a model that cannot work fails at once.
        first = yield from self._outputs(inputs[repeated], stage)
        predictions = self._decoded(inputs, (yield from self._outputs(inputs, stage)), n_typical)
        moved = repeated[have_moved(predictions, repeated, first)]
        probes = choose_probes(predictions, moved)
        alone = yield from self._alone(inputs[probes], stage)
        if len(moved) or have_moved(predictions, probes, alone).any():
            # Two batches can disagree on an input that is alike alone and in one of them.
            slack = float_slack(predictions.outputs)
            [again] = yield Query([inputs[repeated]], stage, self.meter, len(repeated))
            came_back = bool(len(moved)) and not gaps(first, again, slack).any()
            if (yield from self._depends_on_batch(predictions, probes, alone, stage, came_back)):
                kept = np.arange(len(inputs)) if fewer is None else fewer
                n_kept = None if n_typical is None else int(np.sum(kept < n_typical))
                return (yield from self._one_at_a_time(inputs[kept], stage, n_typical=n_kept))
            noise = predictions[repeated].disagreement(first) or 0.0
            predictions = replace(predictions, noise=noise)
        self._known = predictions
        return predictions

    def predict_around(
        self, inputs: Inputs, stage: str, n_watched: int, ask_alone: bool, moved: Array | None
    ) -> Task[Predictions]:
        """Predict for an instance, which comes first, and for samples around it.

        The instance gets the answer that it has alone. Where set-up has found the model steady,
        that need not take a call: the first `n_watched` inputs go along with the next one, which
        raises `AnswersMoved` if they differ. Their earlier answers then come back as `moved`.
        """
        known, alone, instance = self._known, None, np.arange(1)
        if known is None:
            alone = yield from self._alone(inputs[instance], stage)
            predictions = self._decoded(inputs, (yield from self._outputs(inputs, stage)))
        else:
            predictions = yield from self.predict(inputs, stage)
            if known.depends_on_batch or known.noise is not None:
                return predictions
            outputs = predictions.outputs
            if ask_alone or known.decoder.is_close_call(outputs, float_slack(outputs)):
                alone = yield from self._alone(inputs[instance], stage)
        if moved is not None or (alone is not None and have_moved(predictions, instance, alone)[0]):
            probes = np.union1d(choose_probes(predictions, instance), np.arange(n_watched))
            alone = yield from self._alone(inputs[probes], stage)
            has_moved = moved is not None
            if known is not None:  # that call was shared, so it could not be repeated exactly
                [outputs] = yield Query([inputs], stage, self.meter, len(inputs))
                predictions = replace(predictions, outputs=outputs)
            elif moved is not None:  # with no fingerprint, a refit must be ruled out here
                has_moved = not have_moved(predictions, np.arange(len(moved)), moved).any()
            if (yield from self._depends_on_batch(predictions, probes, alone, stage, has_moved)):
                return (yield from self._one_at_a_time(inputs, stage, known))
            predictions = replace(predictions, noise=predictions[probes].disagreement(alone) or 0.0)
        else:
            if alone is not None:
                outputs = np.concatenate([alone, predictions.outputs[1:]])
                predictions = replace(predictions, outputs=outputs)
            self._watched = predictions, np.arange(n_watched)
        self._known = predictions
        return predictions

    def predict(self, inputs: Inputs, stage: str) -> Task[Predictions]:
        assert self._known is not None
        outputs = yield from self._outputs(inputs, stage)
        return replace(self._known, inputs=inputs, outputs=outputs)

    def try_predict(self, inputs: Inputs, stage: str) -> Task[Predictions | None]:
        """None if the model raises, as it may for a value that it was not fitted on."""
        assert self._known is not None
        try:
            [outputs] = yield Query(
                [inputs], stage, self.meter, int(self._known.depends_on_batch), True
            )
        except FailsAlone:
            return None
        return (
            None if pd.isna(outputs).any() else replace(self._known, inputs=inputs, outputs=outputs)
        )

    def predict_instance(self, inputs: Inputs, stage: str) -> Task[Predictions]:
        """Predict for an instance, which comes first, and others. A close call is asked alone."""
        predictions = yield from self.predict(inputs, stage)
        outputs = predictions.outputs
        if len(inputs) > 1 and predictions.decoder.is_close_call(outputs, float_slack(outputs)):
            alone = yield from self._alone(inputs[:1], stage)
            return replace(predictions, outputs=np.concatenate([alone, outputs[1:]]))
        return predictions

    def score(
        self, inputs: Inputs, stage: str, known: Predictions
    ) -> Task[tuple[Any, Margins, Array]]:
        """The label of an instance, which comes first, and outputs with the way to read them."""
        if scoring_method(self._model, known.decoder):
            label = (yield from self.predict(inputs[:1], stage)).labels[0]
            margins, outputs = yield from self.classifier_scores(inputs, stage, known, label)
            if margins.method:
                return label, margins, outputs
        predictions = yield from self.predict_instance(inputs, stage)
        return predictions.labels[0], margins_of(known), predictions.outputs

    def classifier_scores(
        self, inputs: Inputs, stage: str, known: Predictions, label: Any
    ) -> Task[tuple[Margins, Array]]:
        """They are read only if they bear out the `known` labels, and that of the first input."""
        method = cast(str, scoring_method(self._model, known.decoder))
        outputs, checks = yield self._query([inputs, known.inputs], stage, method)
        evidence = np.append(known.labels, [label]), np.concatenate([checks, outputs[:1]])
        return classifier_margins(self._model, method, known.decoder, *evidence), outputs

    @property
    def training_sizes(self) -> set[int]:
        return training_sizes(self._model.estimator)

    def finest_outputs(self, inputs: Inputs, stage: str) -> Task[Array]:
        """A classifier's scores if it gives them, as two models often agree on every label."""
        assert self._known is not None
        if method := scoring_method(self._model, self._known.decoder):
            with suppress(FailsAlone):
                return cast(
                    Array, (yield self._query([inputs], stage, method)._replace(may_fail=True))[0]
                )
        return (yield from self._outputs(inputs, stage))

    @property
    def scores_apart(self) -> bool:
        """Whether any scores would come from another method than the labels do."""
        methods = ("predict_proba", "decision_function")
        return self._model.method == "predict" and any(
            hasattr(self._model.estimator, method) for method in methods
        )

    def steering_margins(self, known: Predictions, stage: str) -> Task[Margins | None]:
        """How to read scores that say how near the label of the first input is to changing."""
        if known.noise is not None:
            return None
        margins = margins_of(known)
        if scoring_method(self._model, known.decoder):
            margins, _ = yield from self.classifier_scores(
                known.inputs[:1], stage, known, known.labels[0]
            )
        return margins if margins.knows_cut else None

    def has_scores(self, known: Predictions) -> bool:
        return known.decoder.kind != "label" or bool(scoring_method(self._model, known.decoder))

    def outputs_for(self, margins: Margins, inputs: Inputs, stage: str) -> Task[Array]:
        if margins.method is None:
            return (yield from self._outputs(inputs, stage))
        return cast(Array, (yield self._query([inputs], stage, margins.method))[0])

    def _query(self, parts: list[Inputs], stage: str, method: str) -> Query:
        size = 1 if self._known is not None and self._known.depends_on_batch else sys.maxsize
        return Query(parts, stage, self.meter, size, method=method)

    def check(self) -> Task[None]:
        """Ask for the fingerprints now, where there is no other call to send them with."""
        if self._unchecked:
            fingerprint = self._unchecked.pop()
            fingerprint.check((yield from self._outputs(fingerprint.inputs, "checking")))

    def _decoded(self, inputs: Inputs, outputs: Array, n_typical: int | None = None) -> Predictions:
        decoder = OutputDecoder(self._model, self._options, outputs[:n_typical])
        return Predictions(inputs, outputs, decoder)

    def _depends_on_batch(
        self, known: Predictions, probes: Ints, alone: Array, stage: str, has_moved: bool = False
    ) -> Task[bool]:
        """Answers differed. Noise would also make them differ when the same calls are repeated."""
        [again] = yield Query([known.inputs], stage, self.meter, len(known.inputs))
        alone_again = yield from self._alone(known.inputs[probes], stage)
        slack, together = float_slack(known.outputs), (known.outputs[probes], again[probes])
        differ = differ_beyond_noise(together, (alone, alone_again), slack)
        if gaps(known.outputs, again, slack).any() or gaps(alone, alone_again, slack).any():
            return bool(differ.sum() >= max(3, len(differ) / 2))
        return has_moved or bool(differ.any())

    def _one_at_a_time(
        self,
        inputs: Inputs,
        stage: str,
        known: Predictions | None = None,
        n_typical: int | None = None,
    ) -> Task[Predictions]:
        repeated = np.arange(min(len(inputs), _REPEATED_ALONE))
        first = yield from self._alone(inputs[repeated], stage)
        if self._fails_alone or pd.isna(first).any():
            raise ValueError(
                "The model's answer for an input depends on the rest of its batch, and it has "
                "none for an input alone. Fit its scaling or ranking once, on the training data, "
                "or put it in evaluation mode."
            )
        [outputs] = yield Query([inputs], stage, self.meter, 1)
        found = (
            Predictions(inputs, outputs, known.decoder)
            if known
            else self._decoded(inputs, outputs, n_typical)
        )
        self._known = replace(
            found, noise=found[repeated].disagreement(first), depends_on_batch=True
        )
        return self._known

    def _alone(self, inputs: Inputs, stage: str) -> Task[Array]:
        """Each input in a call of its own: beside a copy of itself, if the model needs two."""
        if not self._fails_alone:
            try:
                return cast(Array, (yield Query([inputs], stage, self.meter, 1, True))[0])
            except FailsAlone:
                self._fails_alone = True
        twice = inputs[np.arange(len(inputs)).repeat(2)]
        return cast(Array, (yield Query([twice], stage, self.meter, 2))[0][::2])

    def _outputs(self, inputs: Inputs, stage: str) -> Task[Array]:
        fingerprints, self._unchecked = self._unchecked, []
        watched, self._watched = self._watched, None
        parts = [inputs, *(fingerprint.inputs for fingerprint in fingerprints)]
        if watched and (again := watched[0].inputs[watched[1]]).build == inputs.build:
            # Building and joining a frame costs as much for one row as for a thousand.
            parts[0] = replace(inputs, donors=np.hstack([inputs.donors, again.donors]))
        elif watched:
            parts.append(again)
        apart = int(self._known is not None and self._known.depends_on_batch)
        outputs, *repeats = yield Query(parts, stage, self.meter, apart)
        if len(outputs) > len(inputs):
            outputs, repeats = outputs[: len(inputs)], [*repeats, outputs[len(inputs) :]]
        for fingerprint, repeat in zip(fingerprints, repeats, strict=False):
            fingerprint.check(repeat)
        if watched and have_moved(*watched, repeats[-1]).any():
            raise AnswersMoved(watched[0].outputs[watched[1]])
        return cast(Array, outputs)
