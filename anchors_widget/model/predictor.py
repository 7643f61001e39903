"""The predictor makes every call to the user's model.

Code that needs the model is written as a task: a generator that yields its inputs and is sent the
outputs. The predictor drives one or several tasks, joins their inputs into batches, counts the
rows, reports progress, and restarts a task if the model turns out to have been refitted.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Returned, Task
from anchors_widget._utils.validation import check_integer
from anchors_widget.model.adapter import adapt
from anchors_widget.model.outputs import OutputOptions
from anchors_widget.model.predictions import Inputs, ModelChanged, join, layout
from anchors_widget.model.run import Meter, ModelState, ProgressOption, Query, Run

Job: TypeAlias = Callable[[Run], Task[Returned]]

_MOST_SHARED = 8192  # rows; a larger batch outgrows the cache, which costs more than a call


class _ModelFailed(Exception):
    """The model raised in a call that its job can do without."""


class _Part(NamedTuple):
    query: Query
    inputs: Inputs
    outputs: list[Array]  # so far, batch by batch


class Predictor:
    def __init__(self, model: Any, options: OutputOptions, batch_size: Any) -> None:
        self.batch_size = check_integer("batch_size", batch_size, 1)
        self.model, self.options = adapt(model, options), options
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
        """Run a job, and run it once more with empty caches if the model has been refitted."""
        run = Run(self.state, self.model, meter)
        try:
            return (yield from job(run))
        except ModelChanged:
            if self.state is run.state:
                self.state = ModelState(run.state.version + 1)
        return (yield from job(Run(self.state, self.model, meter, is_retry=True)))

    def _reply(self, queries: dict[int, Query]) -> dict[int, Any]:
        """Answer all queries in one call. If that fails, halve them, so that only one job fails."""
        if len(queries) > 1 and (apart := [key for key, q in queries.items() if q.apart]):
            replies = self._reply({key: q for key, q in queries.items() if not q.apart})
            for key in apart:
                replies |= self._reply({key: queries[key]})
            return {key: replies[key] for key in queries}
        size = sum(len(part) for query in queries.values() for part in query.parts)
        if len(queries) <= 1 or size <= min(self.batch_size, _MOST_SHARED):
            try:
                outputs = iter(self._outputs(list(queries.values())))
                return {key: [next(outputs) for _ in q.parts] for key, q in queries.items()}
            except Exception as error:
                if len(queries) == 1:
                    return dict.fromkeys(
                        queries, [None] if isinstance(error, _ModelFailed) else error
                    )
        items, middle = list(queries.items()), len(queries) // 2
        return self._reply(dict(items[:middle])) | self._reply(dict(items[middle:]))

    def _outputs(self, queries: list[Query]) -> list[Array]:
        """The outputs for each part of each query, in as few calls as the batch size allows."""
        parts = [_Part(query, inputs, []) for query in queries for inputs in query.parts]
        limit = min([self.batch_size, *(part.inputs.largest_batch for part in parts)])
        limit = min([limit, *(query.apart for query in queries if query.apart)])
        waiting: list[tuple[_Part, Any]] = []
        for part in parts:
            for start in range(0, len(part.inputs), limit):
                piece = part._replace(inputs=part.inputs[start : start + limit])
                if len(piece.inputs) + sum(len(each.inputs) for each, _ in waiting) > limit:
                    self._call(waiting)
                batch = piece.inputs.build(piece.inputs.source_rows)
                if waiting and layout(batch) != layout(waiting[0][1]):
                    self._call(waiting)
                waiting.append((piece, batch))
        if waiting:
            self._call(waiting)
        if any(len({output.shape[1:] for output in part.outputs}) > 1 for part in parts):
            raise ValueError(
                "The model returned a different number of columns for each batch. Pass a function "
                "that returns the same columns for every batch."
            )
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
        try:
            outputs = self.model(batch, int(ends[-1]), parts[0].query.method)
        except Exception as error:
            if parts[0].query.may_fail:
                raise _ModelFailed from error
            raise
        for meter in stages:
            meter.calls += 1
            meter.model_seconds += time.monotonic() - began
        for part, own in zip(parts, np.split(outputs, ends[:-1]), strict=True):
            part.query.meter.rows += len(own)
            part.outputs.append(own)
