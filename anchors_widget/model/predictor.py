"""The predictor makes every call to the user's model.

Code that needs the model is written as a task: a generator that yields its inputs and is sent the
outputs. The predictor drives one or several tasks, joins their inputs into batches, counts the
rows, reports progress, and restarts a task if the model's answers turn out to have changed.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Returned, Task
from anchors_widget._utils.validation import check_integer
from anchors_widget.model.adapter import adapt
from anchors_widget.model.outputs import OutputOptions
from anchors_widget.model.predictions import join, layout
from anchors_widget.model.run import (
    Meter,
    ModelChanged,
    ModelFailed,
    ModelState,
    ProgressOption,
    Query,
    Run,
)

Job: TypeAlias = Callable[[Run], Task[Returned]]
Reply: TypeAlias = list[Array] | Exception  # the outputs for each part of a query, or the error

_MOST_SHARED = 8192  # rows; a larger batch outgrows the CPU's cache, which costs more than a call


class _Piece(NamedTuple):
    """Some of a query's inputs, which wait to be sent."""

    query: Query
    batch: Any
    size: int
    outputs: list[Array]  # where its outputs go


@dataclass
class Tally:
    """The rows sent to the model by an explainer, and by the copies that it makes of itself."""

    rows: int = 0


class Predictor:
    def __init__(self, model: Any, options: OutputOptions, batch_size: Any, budget: Any) -> None:
        self.budget = None if budget is None else check_integer("budget", budget, 1)
        self.batch_size = check_integer("batch_size", batch_size, 1)
        self.model, self.options = adapt(model, options), options
        self.state, self.tally = ModelState(), Tally()

    def call(self, batch: Any, size: int, method: str | None = None) -> Array:
        """Send one batch to the model. Every row that the package scores passes through here."""
        self.tally.rows += size
        return self.model(batch, size, method)

    def run(
        self, job: Job[Returned], progress: ProgressOption = False, retry: bool = False
    ) -> Returned:
        ((_, result),) = self.run_together([job], progress, retry)
        if isinstance(result, Exception):
            raise result
        return result

    def run_together(
        self, jobs: Sequence[Job[Returned]], progress: ProgressOption = False, retry: bool = True
    ) -> Iterator[tuple[int, Returned | Exception]]:
        """Run jobs side by side, sharing their calls. Yields each one's position as it ends.

        With `retry`, a job that fails runs once more, because a web service's error may pass.
        """
        meters = [Meter(progress, self.budget) for _ in jobs]
        tasks = [self._task(job, meter, retry) for job, meter in zip(jobs, meters, strict=True)]
        replies: dict[int, Reply | None] = dict.fromkeys(range(len(jobs)))  # None starts a task
        try:
            while replies:
                queries = {}
                for position, reply in replies.items():
                    try:
                        if isinstance(reply, Exception):
                            queries[position] = tasks[position].throw(reply)
                        else:
                            queries[position] = tasks[position].send(reply)
                    except StopIteration as ended:
                        yield position, ended.value
                    except Exception as error:
                        yield position, error
                replies = dict(self._reply(queries))
        finally:
            for meter in meters:
                meter.close()

    def _task(
        self, job: Job[Returned], meter: Meter, retry: bool, is_restart: bool = False
    ) -> Task[Returned]:
        """Run a job. If the model's answers change meanwhile, run it again from the start."""
        run = Run(self.state, self.model, meter, is_restart)
        try:
            return (yield from job(run))
        except ModelChanged as changed:
            is_restart = True
            if changed.is_refit and self.state is run.state:
                self.state = ModelState(run.state.version + 1)
            if changed.is_refit:
                meter.start_step()
        except Exception:
            if not retry:
                raise
            retry = False
            meter.start_step()
        return (yield from self._task(job, meter, retry, is_restart))

    def _reply(self, queries: dict[int, Query]) -> dict[int, Reply]:
        """Answer all queries in one call. If that fails, halve them, so that only one job fails."""
        items, apart = list(queries.items()), [key for key, q in queries.items() if q.apart]
        # One call serves one method of the model.
        apart = apart[:1] or [key for key, query in items if query.method != items[0][1].method]
        size = sum(len(part) for query in queries.values() for part in query.parts)
        if len(queries) <= 1 or not (apart or size > min(self.batch_size, _MOST_SHARED)):
            try:
                outputs = iter(self._outputs(list(queries.values())))
                return {key: [next(outputs) for _ in query.parts] for key, query in items}
            except Exception as error:
                if len(queries) == 1:
                    return dict.fromkeys(queries, error)
        first = apart or list(queries)[: len(queries) // 2]
        replies = self._reply({key: queries[key] for key in first})
        replies |= self._reply({key: query for key, query in items if key not in first})
        return {key: replies[key] for key in queries}

    def _outputs(self, queries: list[Query]) -> list[Array]:
        """The outputs for each part of each query, in as few calls as the batch size allows."""
        if any(sum(map(len, query.parts)) > query.meter.allowance for query in queries):
            raise ValueError(f"This step needs more than budget={self.budget}. Pass a larger one.")
        parts = [(query, inputs, list[Array]()) for query in queries for inputs in query.parts]
        limits = (min(inputs.largest_batch, q.apart or self.batch_size) for q, inputs, _ in parts)
        limit, waiting = min([self.batch_size, *limits]), list[_Piece]()
        for query, inputs, outputs in parts:
            for some in (inputs[start : start + limit] for start in range(0, len(inputs), limit)):
                if len(some) + sum(piece.size for piece in waiting) > limit:
                    self._send(waiting)
                batch = some.build(some.source_rows)
                if waiting and layout(batch) != layout(waiting[0].batch):
                    self._send(waiting)
                waiting.append(_Piece(query, batch, len(some), outputs))
        if waiting:
            self._send(waiting)
        if any(len({each.shape[1:] for each in outputs}) > 1 for _, _, outputs in parts):
            raise ValueError(
                "The model returned a different number of columns for each batch. Pass a function "
                "that returns the same columns for every batch."
            )
        return [np.concatenate(outputs) for _, _, outputs in parts]

    def _send(self, waiting: list[_Piece]) -> None:
        """Send the waiting pieces as one batch, hand each its outputs, and empty the list."""
        stages = {piece.query.meter: piece.query.stage for piece in waiting}
        for meter, stage in stages.items():
            meter.announce(stage)
        ends, query = np.cumsum([piece.size for piece in waiting]), waiting[0].query
        batch, began = join([piece.batch for piece in waiting]), time.monotonic()
        try:
            outputs = self.call(batch, int(ends[-1]), query.method)
        except Exception as error:
            if query.may_fail:
                query.meter.allowance -= int(ends[-1]) * (len(stages) == 1)
                raise ModelFailed from error
            raise
        for meter in stages:
            meter.calls += 1
            meter.model_seconds += time.monotonic() - began
        for piece, own in zip(waiting, np.split(outputs, ends[:-1]), strict=True):
            piece.query.meter.rows += piece.size
            piece.query.meter.allowance -= piece.size
            piece.outputs.append(own)
        waiting.clear()
