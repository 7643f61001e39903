"""The one loop over many inputs, in this process or on joblib's workers. It keeps finished work."""

import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from itertools import chain
from typing import Any, Protocol, TypeAlias, cast

import joblib
import numpy as np

from anchors_widget._utils.privacy import message_of, without_private_message
from anchors_widget._utils.types import Array
from anchors_widget.model.predictor import Tally
from anchors_widget.model.run import progress_line

Outcome: TypeAlias = Any  # a result, or the message of a failure
Deliver: TypeAlias = Callable[[int, Outcome], None]
Work: TypeAlias = Callable[[dict[int, Any]], Iterator[tuple[int, Any]]]  # or an Exception

_HOPELESS = 4  # failures in a row, after which the remaining inputs are not tried
_CHUNKS_IN_A_WAVE = 4  # for each worker


def current_config() -> dict[str, Any]:
    """scikit-learn's configuration for this thread, without paying for a slow first import."""
    if "sklearn" not in sys.modules:
        return {}
    from sklearn import get_config

    return dict(get_config())


def configured(config: dict[str, Any]) -> AbstractContextManager[None]:
    if not config:
        return nullcontext()
    from sklearn import config_context

    return cast(AbstractContextManager[None], config_context(**config))


class Configuration:
    """scikit-learn's configuration, which is per thread, for a worker thread that outlasts a call.

    It follows what the creating thread turns on later. An option that is turned off again is not
    followed, because that is usually the end of a `config_context`.
    """

    def __init__(self) -> None:
        self._config, self._maker = current_config(), threading.get_ident()

    def refresh(self) -> None:
        if threading.get_ident() == self._maker:
            self._config |= {k: v for k, v in current_config().items() if v and v != "default"}

    def applied(self) -> AbstractContextManager[None]:
        self.refresh()
        return configured(self._config)


class Rounds(Protocol):
    """Yields positions a few at a time, going by the `outcomes`. It expects `count` in all."""

    count: int
    outcomes: dict[int, Outcome]

    def __iter__(self) -> Iterator[Sequence[int]]: ...


def run_many(
    tally: Tally,
    work: Work,
    inputs: Sequence[Any],
    n_jobs: int | None,
    progress: bool,
    noun: str,
    chunk: int,
    rounds: Rounds | None = None,
    see: str = ".failures",
) -> tuple[list[Outcome], bool]:
    """Run `work` on chunks of the inputs, or of those that `rounds` chooses.

    Returns the outcomes up to the last input that was reached, and whether the run was interrupted.
    A result that failed only in part has an `error`. Call this directly from a public method, so
    that its warning points to the user's line.
    """
    outcomes, count = (rounds.outcomes, rounds.count) if rounds else ({}, len(inputs))
    workers = joblib.effective_n_jobs(n_jobs)
    interrupted = False
    with progress_line(total=count, unit=noun, disable=not progress) as bar:

        def deliver(position: int, outcome: Outcome) -> None:
            outcomes[position] = outcome
            bar.update(len(outcomes) - bar.n)  # after a worker's death, some inputs come twice

        try:
            for positions in rounds or [range(count)]:
                bar.total = count = rounds.count if rounds else count
                size = chunk if workers == 1 else max(1, min(chunk, len(positions) // 2 // workers))
                chunks = [positions[at : at + size] for at in range(0, len(positions), size)]
                if workers > 1 or _is_on_a_cluster():
                    _on_workers(tally, work, inputs, chunks, n_jobs, deliver)
                    continue
                for some in chunks:
                    for position, result in work(_read(inputs, some, deliver)):
                        deliver(position, _outcome(result))
        except KeyboardInterrupt:
            interrupted = True
    _report(outcomes, count, interrupted, noun, see)
    reached = sorted(outcomes) if rounds else range(max(outcomes, default=-1) + 1)
    return [outcomes.get(i, "Interrupted") for i in reached], interrupted


def _read(inputs: Sequence[Any], positions: Sequence[int], deliver: Deliver) -> dict[int, Any]:
    """The inputs that can be read. The others are delivered as failures."""
    readable = {}
    for position in positions:
        try:
            readable[position] = inputs[position]
        except Exception as error:
            deliver(position, _outcome(error))
    return readable


def _outcome(result: Any) -> Outcome:
    return message_of(result) if isinstance(result, Exception) else result


def _report(
    outcomes: dict[int, Outcome], asked: int, interrupted: bool, noun: str, see: str
) -> None:
    """Warn of an interrupt or a failure, or raise if every input failed."""
    done = sum(not isinstance(each, str) for each in outcomes.values())
    sentences = [f"Interrupted after {done:,} of {asked:,} {noun}s; those are kept."] * interrupted
    errors = [(i, getattr(outcomes[i], "error", outcomes[i])) for i in sorted(outcomes)]
    if failures := [(i, error) for i, error in errors if isinstance(error, str)]:
        position, message = failures[0]
        first = f"The first, at position {position}, failed with"
        if not done and not interrupted:
            raise ValueError(f"None of the {asked:,} {noun}s gave a result. {first} {message}")
        sentences.append(
            f"{len(failures):,} of {asked:,} {noun}s failed; see {see}. {first} "
            f"{without_private_message(message)}"
        )
    if sentences:
        warnings.warn(" ".join(sentences), stacklevel=4)


def _is_on_a_cluster() -> bool:
    return "dask" in type(joblib.parallel.get_active_backend()[0]).__module__


def _on_workers(
    tally: Tally,
    work: Work,
    inputs: Sequence[Any],
    chunks: list[Sequence[int]],
    n_jobs: int | None,
    deliver: Deliver,
) -> None:
    try:
        packed = pickle.dumps(joblib.wrap_non_picklable_objects((tally, work), keep_wrapper=False))
    except Exception as error:
        error.add_note("anchors_widget: workers need a model that can be pickled. Use n_jobs=1.")
        raise
    # joblib sends a large array to each worker once, by memory map or by Dask's scatter.
    task = partial(joblib.delayed(_work), np.frombuffer(packed, dtype=np.uint8), current_config())
    waiting = {positions[0]: positions for positions in chunks}
    # A backend that cannot hand over results as they come gets its work in waves, so that the bar
    # moves and an interrupt keeps what is finished.
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    wave = len(inputs) if streams else _CHUNKS_IN_A_WAVE * joblib.effective_n_jobs(n_jobs)
    return_as = "generator_unordered" if streams else "list"

    def run(batch: list[Sequence[int]]) -> None:
        for first in range(0, len(batch), wave):
            tasks = (task(p[0], _read(inputs, p, deliver)) for p in batch[first : first + wave])
            parallel = joblib.Parallel(n_jobs, return_as=return_as, batch_size=1, max_nbytes="50K")
            for start, outcomes, rows in parallel(tasks):
                tally.rows += rows
                waiting.pop(start, None)
                for position, outcome in outcomes.items():
                    deliver(position, outcome)

    deaths = 0  # of workers that were each given a single input, since the last success
    while waiting:
        try:
            run(list(waiting.values()))
        except Exception:
            # A worker died. Running one chunk input by input shows whether an input killed it.
            for position in waiting.pop(min(waiting)):
                try:
                    run([[position]])
                    deaths = 0
                except Exception as error:
                    deliver(position, _outcome(error))
                    deaths += 1
        if deaths >= _HOPELESS:
            for position in chain(*waiting.values()):
                deliver(position, "Not tried, as the workers kept failing")
            return


@lru_cache(maxsize=1)
def _load(payload: bytes) -> tuple[Tally, Work]:
    """A worker keeps its latest job, or joblib would have it load the model for every chunk."""
    tally, work = pickle.loads(payload)
    tally.rows = 0
    return tally, work


def _work(
    payload: Array, config: dict[str, Any], start: int, inputs: dict[int, Any]
) -> tuple[int, dict[int, Outcome], int]:
    """Also returns the rows that this worker has sent to the model since it last reported."""
    tally, work = _load(payload.tobytes())
    with configured(config):
        outcomes = {position: _outcome(result) for position, result in work(inputs)}
    rows, tally.rows = tally.rows, 0
    return start, outcomes, rows
