"""The one way to the model. It batches, decodes, lets a run be cancelled, and notices a refit."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, cast
from weakref import WeakKeyDictionary

import numpy as np

from anchors_widget._utils.arrays import Array, Ints
from anchors_widget._utils.tasks import Returned, Task
from anchors_widget._utils.validation import check_integer
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.batches import Inputs, join, layout
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.output_options import OutputOptions
from anchors_widget.model.predictions import ModelChanged, Predictions
from anchors_widget.model.progress import Meter, ProgressOption

Job: TypeAlias = Callable[["Run"], Task[Returned]]

_MOST_SHARED = 8192  # rows; a larger batch outgrows the cache, which costs more than a call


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


class _Query(NamedTuple):
    parts: list[Inputs]
    stage: str
    meter: Meter


class _Part(NamedTuple):
    query: _Query
    inputs: Inputs
    outputs: list[Array]  # so far, batch by batch


class Run:
    """One job's use of the model. Its methods are tasks, which the predictor answers."""

    def __init__(self, predictor: "Predictor", meter: Meter, is_retry: bool = False) -> None:
        self.state, self.meter = predictor.state, meter
        self._predictor, self._is_retry = predictor, is_retry
        self._known: Predictions | None = None
        self._unchecked: list[Predictions] = []

    def rely_on(self, fingerprint: Predictions) -> None:
        """Decode as these predictions were decoded, and ask for them again with the next call."""
        self._known = fingerprint
        if not self._is_retry:
            self._unchecked.append(fingerprint)

    def calibrate(
        self, inputs: Inputs, stage: str, repeated: Ints, typical: slice = slice(None)
    ) -> Task[Predictions]:
        """Predict for the first time: learn to decode the outputs, and whether they waver."""
        # The small call goes first, so that a model that cannot work fails at once.
        first = yield from self._outputs(inputs[repeated], stage)
        outputs = yield from self._outputs(inputs, stage)
        decoder = OutputDecoder(self._predictor.model, self._predictor.options, outputs[typical])
        predictions = Predictions(inputs, outputs, decoder)
        self._known = replace(predictions, noise=predictions[repeated].disagreement(first))
        return self._known

    def predict(self, inputs: Inputs, stage: str) -> Task[Predictions]:
        assert self._known is not None
        outputs = yield from self._outputs(inputs, stage)
        return replace(self._known, inputs=inputs, outputs=outputs)

    def check(self) -> Task[None]:
        """Ask for the fingerprints now, where there is no other call to send them with."""
        if self._unchecked:
            fingerprint = self._unchecked.pop()
            fingerprint.check((yield from self._outputs(fingerprint.inputs, "checking")))

    def _outputs(self, inputs: Inputs, stage: str) -> Task[Array]:
        fingerprints, self._unchecked = self._unchecked, []
        parts = [inputs, *(fingerprint.inputs for fingerprint in fingerprints)]
        outputs, *repeats = yield _Query(parts, stage, self.meter)
        for fingerprint, repeat in zip(fingerprints, repeats, strict=True):
            fingerprint.check(repeat)
        return cast(Array, outputs)


class Predictor:
    def __init__(self, model: Any, options: OutputOptions, batch_size: Any) -> None:
        self.batch_size = check_integer("batch_size", batch_size, 1)
        self.model, self.options = ModelAdapter(model, options.wants), options
        self.state = ModelState()

    def run(self, job: Job[Returned], progress: ProgressOption = False) -> Returned:
        ((_, result),) = self.run_together([job], progress)
        if isinstance(result, Exception):
            raise result
        return result

    def run_together(
        self, jobs: Sequence[Job[Returned]], progress: ProgressOption = False
    ) -> Iterator[tuple[int, Returned | Exception]]:
        """Run jobs side by side, sharing their calls. Yields each one's position as it ends."""
        meters = [Meter(progress) for _ in jobs]
        tasks = list(map(self._until_current, jobs, meters))
        replies: dict[int, Any] = dict.fromkeys(range(len(jobs)))  # None starts a generator
        try:
            while replies:
                queries = {}
                for position, reply in replies.items():
                    if isinstance(reply, Exception):
                        yield position, reply
                        continue
                    try:
                        queries[position] = tasks[position].send(reply)
                    except StopIteration as ended:
                        yield position, ended.value
                    except Exception as error:
                        yield position, error
                replies = self._reply(queries)
        finally:
            for meter in meters:
                meter.close()

    def _until_current(self, job: Job[Returned], meter: Meter) -> Task[Returned]:
        run = Run(self, meter)
        try:
            return (yield from job(run))
        except ModelChanged:
            if self.state is run.state:
                self.state = ModelState(run.state.version + 1)
        return (yield from job(Run(self, meter, is_retry=True)))

    def _reply(self, queries: dict[int, _Query]) -> dict[int, list[Array] | Exception]:
        """Answer in one call if that works. Halving otherwise leaves an error with its own job."""
        size = sum(len(part) for query in queries.values() for part in query.parts)
        if len(queries) <= 1 or size <= min(self.batch_size, _MOST_SHARED):
            try:
                outputs = iter(self._outputs(list(queries.values())))
                return {key: [next(outputs) for _ in q.parts] for key, q in queries.items()}
            except Exception as error:
                if len(queries) == 1:
                    return dict.fromkeys(queries, error)
        items, middle = list(queries.items()), len(queries) // 2
        return self._reply(dict(items[:middle])) | self._reply(dict(items[middle:]))

    def _outputs(self, queries: list[_Query]) -> list[Array]:
        """The outputs for each part of each query, in as few calls as the batch size allows."""
        parts = [_Part(query, inputs, []) for query in queries for inputs in query.parts]
        limit = min([self.batch_size, *(part.inputs.largest_batch for part in parts)])
        waiting: list[tuple[_Part, Any]] = []
        for part in parts:
            for start in range(0, len(part.inputs), limit):
                piece = part._replace(inputs=part.inputs[start : start + limit])
                if len(piece.inputs) + sum(len(each.inputs) for each, _ in waiting) > limit:
                    self._call(waiting)
                batch = piece.inputs.build(piece.inputs.donors)
                if waiting and layout(batch) != layout(waiting[0][1]):
                    self._call(waiting)
                waiting.append((piece, batch))
        if waiting:
            self._call(waiting)
        if any(len({output.shape[1:] for output in part.outputs}) > 1 for part in parts):
            raise ValueError("The model returned a different number of columns for each batch.")
        return [np.concatenate(part.outputs) for part in parts]

    def _call(self, waiting: list[tuple[_Part, Any]]) -> None:
        """Send the waiting batches as one, and hand each part its outputs."""
        parts, batches = zip(*waiting, strict=True)
        waiting.clear()
        stages = {part.query.meter: part.query.stage for part in parts}
        for meter, stage in stages.items():
            meter.announce(stage)
        ends = np.cumsum([len(part.inputs) for part in parts])
        batch, began = join(batches), time.monotonic()
        outputs = self.model(batch, int(ends[-1]))
        for meter in stages:
            meter.calls += 1
            meter.model_seconds += time.monotonic() - began
        for part, own in zip(parts, np.split(outputs, ends[:-1]), strict=True):
            part.query.meter.rows += len(own)
            part.outputs.append(own)
