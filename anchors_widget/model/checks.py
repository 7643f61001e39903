"""Finding out how to read the model's outputs, and whether it is steady.

A model is *steady* if an input always gets the same answer. It can fail to be so in two ways: its
answers are random, or they depend on the other inputs in the batch. `check_model` tests for both at
set-up. `predict_around` tests once more near each explained input, with a few extra rows.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Ints, Task
from anchors_widget.model.adapter import SCORE_METHODS, ModelAdapter
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.outputs import OutputOptions, float_slack, gaps
from anchors_widget.model.predictions import Inputs, Predictions, in_turns
from anchors_widget.model.run import Run

_COMPARED = 2048  # inputs on which a classifier's scores must agree with its own predict
_BY_CLASS, _MOVED = 6, 4  # inputs sent alone: some of each class, and some whose answer moved
_REPEATED_ALONE = 12
_MOST_SENT = 8  # times that the checks may send an input, if the model is unsteady
_CHECKED_SHARE = 0.05  # of a budget that cannot afford that for all inputs


def check_model(
    run: Run,
    inputs: Inputs,
    stage: str,
    repeated: Ints,
    n_typical: int | None = None,
    fewer: Ints | None = None,
    ordinary: Bools | None = None,
    share: float = 1.0,
) -> Task[Predictions]:
    """Predict with every check, and make the result the run's known predictions.

    The decoder learns from the first `n_typical` inputs. The `repeated` inputs are also sent in a
    smaller batch, and a few `ordinary` ones alone. If the model must be asked about one input at a
    time, only those at the positions `fewer` are predicted.

    Under a tight budget only a few inputs are checked, and only the first inputs are predicted: as
    many as take a `share` of what is left.
    """
    yield from run.verify_model()
    ordinary = np.ones(len(inputs), bool) if ordinary is None else ordinary
    if run.rows_left >= _MOST_SENT * len(inputs):
        return (yield from _check_all(run, inputs, stage, repeated, n_typical, fewer, ordinary))
    known, n = run.known, min(run.share(len(inputs), _CHECKED_SHARE), run.rows_left // _MOST_SENT)
    ordinary = ordinary[:n] | ~ordinary[:n].any()
    said = yield from _check_all(run, inputs[:n], stage, np.arange(n)[::-1], None, None, ordinary)
    # If each input takes a call, half are enough, and there are more checks to come.
    inputs = inputs[: n + int(run.rows_left * share / (1 + said.depends_on_batch))]
    rest = (yield from run.predict(inputs[n:], stage)).outputs
    outputs = np.concatenate([said.outputs, rest])
    decoder = known.decoder if known else OutputDecoder(run.model, outputs[:n_typical])
    run.known = replace(said, inputs=inputs, outputs=outputs, decoder=decoder)
    return run.known


def _check_all(
    run: Run,
    inputs: Inputs,
    stage: str,
    repeated: Ints,
    n_typical: int | None,
    fewer: Ints | None,
    ordinary: Bools,
) -> Task[Predictions]:
    # The small call goes first, so that a model that cannot work fails at once.
    method, small = run.model.method, (yield from run.ask(inputs[repeated], stage))
    said = yield from _first_predictions(run, inputs, stage, _COMPARED, n_typical)
    if run.model.method != method:  # its scores were overruled by its `predict`
        small = yield from run.ask(inputs[repeated], stage)
    moved = said.moved(repeated, small)
    probes = _probes(said, moved, ordinary)
    alone = yield from run.each_alone(said[probes], stage)
    if len(moved) or len(said.moved(probes, alone)):
        again = [
            (yield from run.ask(inputs[repeated], stage)),
            (yield from run.ask(inputs, stage)),
            (yield from run.each_alone(said[probes], stage)),
        ]
        if _depends_on_batch([small, said.outputs, alone], again, probes):
            kept = np.arange(len(inputs)) if fewer is None else fewer
            n_typical = n_typical and int(np.sum(kept < n_typical))
            said = yield from _one_at_a_time(run, inputs[kept], stage, n_typical)
        else:
            said = replace(said, noise=said[repeated].disagreement(small) or 0.0)
    run.known = said
    return said


def predict_around(
    run: Run, inputs: Inputs, stage: str, n_repeated: int, ask_alone: bool
) -> Task[Predictions]:
    """Predict for an instance, which comes first, and for samples around it.

    The first `n_repeated` inputs are sent again with the job's next call. If their answers differ,
    the job restarts, and this function then makes the full check.
    """
    n_repeated = min(n_repeated, len(inputs))
    if run.known and not run.known.is_steady:
        return (yield from run.predict(inputs, stage))
    if not run.is_restart:
        said = yield from (
            run.predict(inputs, stage)
            if run.known
            else _first_predictions(run, inputs, stage, n_repeated)
        )
        own = yield from run.with_first_alone(said, stage, ask_alone)
        if not len(said.moved(np.arange(1), own.outputs[:1])):
            run.queue_check(own[:n_repeated], is_cached=False)
            return own
    said = yield from check_model(run, inputs, stage, np.arange(n_repeated)[::-1], share=0.5)
    return (yield from run.with_first_alone(said, stage, ask_alone and said.is_steady))


def _first_predictions(
    run: Run, inputs: Inputs, stage: str, n_compared: int, n_typical: int | None = None
) -> Task[Predictions]:
    """Predict, and unless that is known already, work out how to read the outputs.

    A classifier's scores are compared with its own `predict` on the first `n_compared` inputs.
    """
    model, outputs = run.model, (yield from run.ask(inputs, stage))
    if run.known:
        return Predictions(inputs, outputs, run.known.decoder)
    if model.role == "classifier" and model.method in SCORE_METHODS:
        own = yield from run.try_ask(inputs[:n_compared], stage, method="predict")
        if own is not None and _is_overruled(model, outputs[:n_compared], own):
            model.defer_to_predict()
            outputs = yield from run.ask(inputs, stage)
    return Predictions(inputs, outputs, OutputDecoder(model, outputs[:n_typical]))


def _one_at_a_time(run: Run, inputs: Inputs, stage: str, typical: int | None) -> Task[Predictions]:
    """Predict again for a model whose answers depend on the batch."""
    first = yield from run.try_ask(inputs[:_REPEATED_ALONE], stage, 1)
    if first is None or pd.isna(first).any():
        raise ValueError(
            "The model's answer for an input depends on the rest of its batch, and it has "
            "none for an input alone. Fit its scaling or ranking once, on the training data, "
            "or put it in evaluation mode."
        )
    outputs = yield from run.ask(inputs, stage, 1)
    decoder = run.known.decoder if run.known else OutputDecoder(run.model, outputs[:typical])
    said = Predictions(inputs, outputs, decoder, depends_on_batch=True)
    return replace(said, noise=said[:_REPEATED_ALONE].disagreement(first))


def _is_overruled(model: ModelAdapter, scores: Array, own: Array) -> bool:
    """Whether a classifier's `own` predictions must take the place of its scores.

    That is so if the usual reading of the scores gives another class for any of the same inputs.
    A cut that the user chose is meant to differ, but it needs columns that stand for classes.
    """
    model.is_multi_label |= own.ndim == 2
    if model.is_multi_label or not np.isin(own, model.classes).all():
        return False
    with suppress(ValueError):  # the scores have no usual reading
        if (OutputDecoder(model, scores, OutputOptions()).labels(scores) == own).all():
            return False
    if model.options.cutoffs and scores.ndim == 2 and model.method == "decision_function":
        raise ValueError(
            "The largest column of the model's decision_function is not the class that its predict "
            "gives, so its columns may not stand for classes. Leave out cutoffs, or pass a "
            "function that returns the one score to cut."
        )
    return not model.options.cutoffs


def _probes(predictions: Predictions, moved: Ints, ordinary: Bools) -> Ints:
    """Ordinary inputs to ask about alone: of each class, at the extremes, and any that moved."""
    # Start from the end, because the first of a batch is as good as alone for a running total.
    among = np.flatnonzero(ordinary)[::-1]
    chosen = [len(among) - 1, *in_turns(predictions.labels[among], _BY_CLASS)]
    if predictions.outputs.dtype.kind == "f":
        largest = predictions.outputs[among].reshape(len(among), -1).max(axis=1)
        chosen += [largest.argmin(), largest.argmax()]
    return np.union1d(among[chosen], moved[ordinary[moved]][:_MOVED])


def _depends_on_batch(first: Sequence[Array], second: Sequence[Array], probes: Ints) -> bool:
    """Tell the two reasons apart for which an input can get different answers in different calls.

    `first` has the outputs for a small batch, for a large one, and for its `probes` alone, and
    `second` those of the very same calls again. Only noise makes the two differ.
    """
    slack = float_slack(first[1])
    small, large, alone = (gaps(*pair, slack) for pair in zip(first, second, strict=True))
    if not (small.any() or large.any() or alone.any()):
        return True
    # A model can be both. Then the batch must matter far more than the noise, for many probes.
    across = np.minimum(*(gaps(each[1][probes], each[2], slack) for each in (first, second)))
    differ = across / 10 > np.maximum(large[probes], alone)
    return bool(differ.sum() >= max(3, len(differ) / 2))
