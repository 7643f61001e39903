"""A run is one job's access to the model, such as one explanation's or one row's reasons'.

A run also notices when the model has been refitted. Whatever a job takes from a cache comes with a
*fingerprint*, which is a few earlier predictions. The run sends their inputs again with the job's
next model call, and the predictor restarts the job if the answers differ.
"""

import math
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

from anchors_widget._utils.types import Array, Task
from anchors_widget._utils.validation import check_callable
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.outputs import check_complete, float_slack
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.scores import (
    DecisionScores,
    classifier_decision_scores,
    decision_scores_of,
    scoring_method,
)
from anchors_widget.results.evidence import Cost
from anchors_widget.results.reasons import ModelScore

_PATIENCE = 1.5  # seconds before a progress line appears
_LONG_WAIT = 10  # seconds; if more are left, the line appears at once and says how many

Cached = TypeVar("Cached")


@dataclass(frozen=True)
class Progress:
    """Passed to a `progress` function before each model call. Raise from it to stop the run."""

    stage: str
    calls: int
    rows: int
    seconds: float
    seconds_left: float | None = None  # an estimate from the model's speed so far, if there is one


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
    """Counts the calls, rows and seconds of one job, and reports its progress.

    Attributes
    ----------
    allowance
        The rows that the job's present step may still send. The predictor refuses to send more.
    expected
        The rows that the job expects to have sent by the end of that step.
    """

    def __init__(self, progress: ProgressOption, budget: int | None = None) -> None:
        if not isinstance(progress, bool):
            check_callable("progress", progress, "takes a Progress, or True or False")
        self._progress, self._line = progress, cast(Any, None)
        self.started = time.monotonic()
        self.calls, self.rows, self.model_seconds = 0, 0, 0.0
        self.budget, self.expected = budget, 0
        self.start_step()

    @property
    def cost(self) -> Cost:
        return Cost(self.calls, self.rows, time.monotonic() - self.started, self.model_seconds)

    def start_step(self) -> None:
        self.allowance = self.budget or sys.maxsize

    def expect(self, more_rows: int) -> None:
        self.expected = self.rows + min(more_rows, self.allowance)

    def announce(self, stage: str) -> None:
        """Before each call. The user's function cancels the run by raising."""
        seconds, left = time.monotonic() - self.started, None
        if 0 < self.rows < self.expected:
            left = self.model_seconds * (self.expected / self.rows - 1)
        is_slow = (left or 0) >= _LONG_WAIT
        if callable(self._progress):
            self._progress(Progress(stage, self.calls, self.rows, seconds, left))
        elif self._progress and (is_slow or seconds >= _PATIENCE):
            if self._line is None:
                self._line = progress_line(bar_format="{desc}", leave=False)
            text = f"{stage.capitalize()}: {self.rows:,} model predictions so far"
            if left and is_slow:
                text += f", about {tqdm.format_interval(left)} left"
                text += "" if self.budget else ". Pass budget= to ask for fewer"
            # Only a new stage redraws at once, as some models take a call for each row.
            is_new = not self._line.desc.startswith(stage.capitalize())
            self._line.set_description_str(text, refresh=is_new)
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
    method: str | None = None  # of the estimator, in place of the usual one
    may_fail: bool = False  # if so, an error of the model arrives as `ModelFailed`


class ModelFailed(Exception):
    """The model raised an error in a call that the job can do without."""


@dataclass(eq=False)
class ModelChanged(Exception):
    """The model did not repeat its earlier answers."""

    is_refit: bool  # if not, they were answers from this very job, so the model is unsteady


class Run:
    """Its methods are tasks: they yield a `Query`, and the predictor sends back the outputs.

    Attributes
    ----------
    known
        Earlier predictions, whose decoder and steadiness apply to new ones. None before set-up.
    is_restart
        Whether the job has been restarted because the model's answers changed.
    """

    def __init__(
        self, state: ModelState, model: ModelAdapter, meter: Meter, is_restart: bool = False
    ) -> None:
        self.state, self.model, self.meter, self.is_restart = state, model, meter, is_restart
        self.known: Predictions | None = None
        self._due: list[tuple[Predictions, bool]] = []

    @property
    def rows_left(self) -> int:
        """How many more inputs this step may send. With no budget, the number is huge."""
        return self.meter.allowance - sum(len(each.inputs) for each, _ in self._due)

    def share(self, wanted: int, of_budget: float) -> int:
        """The inputs to spend on one purpose: those `wanted`, but at most a share of the budget."""
        return min(wanted, math.ceil(of_budget * (self.meter.budget or sys.maxsize)))

    def queue_check(self, fingerprint: Predictions, is_cached: bool = True) -> None:
        """Decode outputs as these were decoded, and repeat these inputs in the next model call."""
        self.known = fingerprint
        if not self.is_restart:
            self._due.append((fingerprint, is_cached))

    def verify_model(self) -> Task[None]:
        """If a cache is still to be checked, do that now, in a call of its own."""
        if any(is_cached for _, is_cached in self._due):
            yield from self._outputs([], "checking the model")

    def predict(self, inputs: Inputs, stage: str) -> Task[Predictions]:
        if not len(inputs):  # a limit has left no samples
            return self._decoded(inputs, self._known.outputs[:0])
        return self._decoded(inputs, (yield from self._outputs([inputs], stage))[0])

    def try_predict(self, inputs: Inputs, stage: str) -> Task[Predictions | None]:
        """None if the model has no answer, as for a value that it was not fitted on."""
        outputs = yield from self.try_ask(inputs, stage)
        return None if outputs is None or pd.isna(outputs).any() else self._decoded(inputs, outputs)

    def predict_instance(self, inputs: Inputs, stage: str) -> Task[Predictions]:
        """Predict for an instance, which comes first, and others. A close call is asked alone."""
        return (yield from self.with_first_alone((yield from self.predict(inputs, stage)), stage))

    def with_first_alone(
        self, predictions: Predictions, stage: str, always: bool = False
    ) -> Task[Predictions]:
        """Send the first input again alone, if rounding errors could decide its label."""
        outputs = predictions.outputs
        is_close = predictions.decoder.is_close_call(outputs, float_slack(outputs))
        if len(outputs) == 1 or not (always or is_close):
            return predictions
        alone = yield from self.each_alone(predictions[:1], stage)
        return replace(predictions, outputs=np.concatenate([alone, outputs[1:]]))

    def each_alone(self, known: Predictions, stage: str) -> Task[Array]:
        """Send each input in a call of its own, or with a copy of itself if the model needs two.

        If the model fails both ways, its known answers stand.
        """
        for copies in (1, 2):
            inputs = known.inputs[np.arange(len(known.inputs)).repeat(copies)]
            if (outputs := (yield from self.try_ask(inputs, stage, copies))) is not None:
                return outputs[::copies]
        return known.outputs

    @property
    def scoring_method(self) -> str | None:
        """The estimator's method that gives scores, if its labels come from another method."""
        return scoring_method(self.model, self._known.decoder)

    def read_scores(self, known: Predictions, stage: str) -> Task[tuple[DecisionScores, Array]]:
        """Work out how to read decision scores. Also returns their outputs for the known inputs.

        A classifier's scores take a call of their own. We use them only if they agree with its
        labels.
        """
        self.known = self.known or known
        if (method := self.scoring_method) and len(known.inputs):
            outputs = yield from self.try_ask(known.inputs, stage, method=method)
            if reader := classifier_decision_scores(self.model, method, known, outputs):
                return reader, cast(Array, outputs)
        return decision_scores_of(known), known.outputs

    def outputs_for(self, reader: DecisionScores, inputs: Inputs, stage: str) -> Task[Array]:
        """The outputs that a reader of decision scores takes."""
        if reader.method is None:
            return (yield from self._outputs([inputs], stage))[0]
        (outputs,) = yield Query([inputs], stage, self.meter, self._call_size, reader.method)
        return check_complete(outputs)

    def model_score(
        self, reader: DecisionScores, own: Predictions, stage: str
    ) -> Task[ModelScore | None]:
        """One input's score, for display. A classifier's takes a call, which may fail."""
        outputs: Array | None = own.outputs
        if reader.method:
            outputs = yield from self.try_ask(own.inputs, stage, method=reader.method)
        if outputs is None or pd.isna(outputs).any():
            return None
        return reader.model_score(outputs, own.labels[0])

    def ask(
        self, inputs: Inputs, stage: str, size: int = 0, method: str | None = None
    ) -> Task[Array]:
        """Send inputs in calls that hold nothing else, and so can be repeated exactly."""
        size = size or self._call_size or sys.maxsize
        return cast(Array, (yield Query([inputs], stage, self.meter, size, method))[0])

    def try_ask(
        self, inputs: Inputs, stage: str, size: int = 0, method: str | None = None
    ) -> Task[Array | None]:
        """As `ask`, but None if the model raises. Other jobs may share an ordinary call."""
        size = size or self._call_size or (sys.maxsize if method else 0)
        try:
            return cast(Array, (yield Query([inputs], stage, self.meter, size, method, True))[0])
        except ModelFailed:
            return None

    @property
    def _known(self) -> Predictions:
        assert self.known is not None
        return self.known

    @property
    def _call_size(self) -> int:
        """1 if each input must be sent alone, and otherwise 0, which sets no limit."""
        return int(self.known is not None and self.known.depends_on_batch)

    def _decoded(self, inputs: Inputs, outputs: Array) -> Predictions:
        return replace(self._known, inputs=inputs, outputs=outputs)

    def _outputs(self, parts: list[Inputs], stage: str) -> Task[list[Array]]:
        """An ordinary call, which also carries the queued fingerprints."""
        due, self._due = self._due, []
        everything = [*parts, *(fingerprint.inputs for fingerprint, _ in due)]
        outputs: list[Array] = yield Query(everything, stage, self.meter, self._call_size)
        for (fingerprint, is_cached), repeat in zip(due, outputs[len(parts) :], strict=True):
            if not fingerprint.is_repeated_by(repeat):
                raise ModelChanged(is_refit=is_cached)
        return outputs
