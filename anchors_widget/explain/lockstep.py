"""Several explanations at once, sharing each call to the model.

A call has a fixed cost that is a fair part of an explanation's time. Each explanation runs on a
thread that stops whenever it needs the model. Only one thread runs at any moment, and the model is
called from the caller's own.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array
from anchors_widget.explain.caller import Ask

Result = TypeVar("Result")

_MOST_JOINED = (
    8192  # rows; a larger batch outgrows the cache, and costs more than the call it saves
)


class _Abandoned(BaseException):
    """Unwinds a waiting explanation after an interrupt."""


class _Strand(Generic[Result]):
    def __init__(self, task: Callable[[Ask], Result], back: threading.Semaphore) -> None:
        self.question: tuple[Any, int] | None = None
        self.answer: Array | BaseException = _Abandoned()
        self.result: Result | BaseException = _Abandoned()
        self._task, self._back, self._turn = task, back, threading.Semaphore(0)
        self._is_abandoned = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def advance(self) -> None:
        """Let it run until it needs the model or is done."""
        self.question = None
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._turn.release()
        self._back.acquire()

    def abandon(self) -> None:
        self._is_abandoned = True
        self._turn.release()
        if self._thread.ident is not None:
            self._thread.join()

    def _run(self) -> None:
        try:
            self.result = self._task(self._ask)
        except BaseException as error:
            self.result = error
        self._back.release()

    def _ask(self, inputs: Any, size: int) -> Array:
        self.question = inputs, size
        self._back.release()
        self._turn.acquire()
        answer = _Abandoned() if self._is_abandoned else self.answer
        if isinstance(answer, BaseException):
            raise answer
        return answer


def run_tasks(
    tasks: Sequence[Callable[[Ask], Result]],
    model: Ask,
    shared: bool,
    batch_size: int,
    finished: Callable[[int, Result | Exception], None],
) -> None:
    """Call `finished` as each task ends. Unless their calls are `shared`, they run one by one."""
    if not shared or sys.platform == "emscripten":  # Pyodide has no threads
        for position, task in enumerate(tasks):
            try:
                result: Result | BaseException = task(model)
            except Exception as error:
                result = error
            finished(position, cast("Result | Exception", result))
        return
    back = threading.Semaphore(0)
    strands = [_Strand(task, back) for task in tasks]
    live = dict(enumerate(strands))
    try:
        while live:
            for position, strand in list(live.items()):
                strand.advance()
                if strand.question is None:
                    result = live.pop(position).result
                    if isinstance(result, BaseException) and not isinstance(result, Exception):
                        raise result
                    finished(position, result)
            _answer(list(live.values()), model, min(batch_size, _MOST_JOINED))
    finally:
        for strand in strands:
            strand.abandon()


def _answer(strands: Sequence[_Strand[Any]], model: Ask, batch_size: int) -> None:
    """Answer in one call if that works. Halving otherwise leaves an error with its own row."""
    questions = [strand.question for strand in strands if strand.question]
    sizes = [size for _, size in questions]
    if len(strands) == 1:
        try:
            strands[0].answer = model(*questions[0])
        except Exception as error:
            strands[0].answer = error
        return
    if not strands:
        return
    joined = _join([inputs for inputs, _ in questions]) if sum(sizes) <= batch_size else None
    try:
        answers = None if joined is None else model(joined, sum(sizes))
    except Exception:
        answers = None
    if answers is None:
        _answer(strands[: len(strands) // 2], model, batch_size)
        _answer(strands[len(strands) // 2 :], model, batch_size)
        return
    for strand, part in zip(strands, np.split(answers, np.cumsum(sizes)[:-1]), strict=True):
        strand.answer = part


def _join(tables: list[Any]) -> Any | None:
    """Several tables as one, or None if that would change a dtype."""
    first = tables[0]
    if isinstance(first, np.ndarray):
        return np.concatenate(tables) if all(t.dtype == first.dtype for t in tables) else None
    if not hasattr(first, "dtypes") or any(list(t.dtypes) != list(first.dtypes) for t in tables):
        return None
    if isinstance(first, pd.DataFrame):
        return pd.concat(tables, ignore_index=True)
    return nw.concat([nw.from_native(table, eager_only=True) for table in tables]).to_native()
