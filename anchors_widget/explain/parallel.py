"""Explaining many inputs, here or on joblib's workers, and losing none to another's failure."""

import pickle
import secrets
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import joblib
import numpy as np
from tqdm import tqdm

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.privacy import message_of, without_private_message
from anchors_widget.explain.configuration import configured, current_config
from anchors_widget.model.progress import progress_stream

Outcome: TypeAlias = Any  # a result, or the message of a failure
Deliver: TypeAlias = Callable[[int, Outcome], None]
ExplainChunk: TypeAlias = Callable[[dict[int, Any]], Iterator[tuple[int, Any]]]  # or an Exception

_HOPELESS = 4
_CHUNKS_IN_A_WAVE = 4  # for each worker

_unpacked: dict[str, ExplainChunk] = {}  # on a worker, the latest job that it was sent
_unpacking = threading.Lock()


def explain_all(
    explain: ExplainChunk,
    inputs: Sequence[Any],
    chunk: int,
    n_jobs: int | None,
    progress: bool,
    noun: str,
) -> tuple[list[Outcome], bool]:
    """The outcomes up to the last input that was reached, and whether the run was interrupted."""
    outcomes: dict[int, Outcome] = {}
    workers = joblib.effective_n_jobs(n_jobs)
    chunk = max(1, min(chunk, len(inputs) // (2 * workers))) if workers > 1 else chunk
    chunks = [
        range(start, min(start + chunk, len(inputs))) for start in range(0, len(inputs), chunk)
    ]
    interrupted = False
    with tqdm(total=len(inputs), unit=noun, disable=not progress, file=progress_stream()) as bar:

        def deliver(position: int, outcome: Outcome) -> None:
            outcomes[position] = outcome
            bar.update()

        try:
            if workers > 1 or _is_on_a_cluster():
                _on_workers(explain, inputs, chunks, n_jobs, deliver)
            else:
                for positions in chunks:
                    for position, result in explain(_read(inputs, positions, deliver)):
                        deliver(position, _outcome(result))
        except KeyboardInterrupt:
            interrupted = True
    reached = [outcomes.get(i, "Interrupted") for i in range(max(outcomes, default=-1) + 1)]
    _report_failures(reached, len(inputs), interrupted, noun)
    return reached, interrupted


def _read(inputs: Sequence[Any], positions: range, deliver: Deliver) -> dict[int, Any]:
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


def _report_failures(outcomes: list[Outcome], asked: int, interrupted: bool, noun: str) -> None:
    failures = [(i, each) for i, each in enumerate(outcomes) if isinstance(each, str)]
    done = len(outcomes) - len(failures)
    if interrupted:
        warnings.warn(
            f"Interrupted after {done:,} of {asked:,} {noun}s; those are kept.", stacklevel=4
        )
    elif failures:
        position, message = failures[0]
        first = f"The first, at position {position}, failed with"
        if not done:
            raise ValueError(f"None of the {asked:,} {noun}s could be explained. {first} {message}")
        warnings.warn(
            f"{asked - done:,} of {asked:,} {noun}s failed; see .failures. {first} "
            f"{without_private_message(message)}",
            stacklevel=4,
        )


def _is_on_a_cluster() -> bool:
    return "dask" in type(joblib.parallel.get_active_backend()[0]).__module__


def _on_workers(
    explain: ExplainChunk,
    inputs: Sequence[Any],
    chunks: list[range],
    n_jobs: int | None,
    deliver: Deliver,
) -> None:
    try:
        packed = pickle.dumps(joblib.wrap_non_picklable_objects(explain, keep_wrapper=False))
    except Exception as error:
        error.add_note("anchors_widget: workers need a model that can be pickled. Use n_jobs=1.")
        raise
    # joblib sends a large array to each worker once, by memory map or by Dask's scatter.
    payload, token = np.frombuffer(packed, dtype=np.uint8), secrets.token_hex(8)
    waiting = {positions.start: positions for positions in chunks}

    work = partial(joblib.delayed(_work), token, payload, current_config())
    # A backend that cannot hand over results as they come gets its work in waves, so that the bar
    # moves and an interrupt keeps what is finished.
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    wave = len(inputs) if streams else _CHUNKS_IN_A_WAVE * joblib.effective_n_jobs(n_jobs)
    return_as = "generator_unordered" if streams else "list"

    def run(batch: list[range]) -> None:
        for first in range(0, len(batch), wave):
            tasks = (work(p.start, _read(inputs, p, deliver)) for p in batch[first : first + wave])
            parallel = joblib.Parallel(n_jobs, return_as=return_as, batch_size=1, max_nbytes="50K")
            for start, outcomes in parallel(tasks):
                waiting.pop(start, None)
                for position, outcome in outcomes.items():
                    deliver(position, outcome)

    deaths = 0  # of workers on a single input, with no success between
    while waiting:
        try:
            run(list(waiting.values()))
        except Exception:
            # A worker died. Going through one chunk singly shows whether an input killed it.
            for position in waiting.pop(min(waiting)):
                try:
                    run([range(position, position + 1)])
                    deaths = 0
                except Exception as error:
                    deliver(position, _outcome(error))
                    deaths += 1
        if deaths >= _HOPELESS:
            for position in chain(*waiting.values()):
                deliver(position, "Not tried, as the workers kept failing")
            return


def _work(
    token: str, payload: Array, config: dict[str, Any], start: int, inputs: dict[int, Any]
) -> tuple[int, dict[int, Outcome]]:
    with _unpacking:
        if token not in _unpacked:
            _unpacked.clear()
            _unpacked[token] = pickle.loads(payload.tobytes())
        explain = _unpacked[token]
    with configured(config):
        return start, {position: _outcome(result) for position, result in explain(inputs)}
