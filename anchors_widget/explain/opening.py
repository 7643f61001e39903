"""The first call of a run, and the check that the model is still the same."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget.explain.caller import Caller
from anchors_widget.explain.case import Case, Donors, Target
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.fingerprint import Guard
from anchors_widget.search.space import LabelledSamples

SURVEY, SEARCH, MEASURE = range(3)  # separate random streams
_REPEATED = 12  # survey samples that are asked twice, to see whether the model wavers


@dataclass(frozen=True)
class Opening:
    """The work on one input that does not depend on the threshold."""

    target: Target
    survey: LabelledSamples
    guard: Guard


def stream(random_state: int, case: Case, purpose: int) -> np.random.Generator:
    """Random numbers that depend on the seed, the input and the purpose alone."""
    digest = int.from_bytes(hashlib.blake2b(case.key, digest_size=8).digest())
    return np.random.default_rng([random_state, digest, purpose])


class GuardedCalls:
    """Sends remembered inputs along with the first call, and checks their answers."""

    def __init__(self, caller: Caller, case: Case, guards: Sequence[tuple[Guard, int]]) -> None:
        self.caller, self._case, self._pending = caller, case, list(guards)

    def __call__(self, picks: Donors, stage: str) -> Array:
        guards, self._pending = self._pending, []
        # A guard about whole inputs has one row of picks, which stands for every part.
        extra = [guard.picks[:, :size] for guard, size in guards]
        extra = [np.broadcast_to(sent, (len(picks), sent.shape[1])) for sent in extra]
        everything = np.hstack([picks, *extra]) if extra else picks
        answers = self.caller(self._case.inputs, everything, stage, self._case.largest_batch)
        start = picks.shape[1]
        for (guard, _), sent in zip(guards, extra, strict=True):
            guard.check(answers[start : start + sent.shape[1]])
            start += sent.shape[1]
        return answers[: picks.shape[1]]

    def settle(self) -> None:
        """Check the remembered inputs now, for a run that has no call to send them with."""
        if self._pending:
            self(self._case.own()[:, :0], "checking")


def open_case(
    case: Case,
    calls: GuardedCalls,
    size: int,
    random_state: int,
    baseline: Guard | None,
    read: Callable[[Array], OutputDecoder],
) -> Opening:
    """Label the input and a survey around it. With no baseline, also learn to read the model."""
    repeated = 0 if baseline else min(_REPEATED, size // 4 + 1)
    survey = case.survey(size - repeated, stream(random_state, case, SURVEY))
    picks = np.hstack([case.own(), survey])
    answers = calls(np.hstack([picks, picks[:, :repeated]]), "surveying")
    answers, again = np.split(answers, [picks.shape[1]])
    reading = baseline.reading if baseline else read(answers)
    labels = reading.labels(answers)
    hits = labels[1:] == labels[0]
    if baseline:
        guard = Guard(picks[:, :_REPEATED], answers[:_REPEATED], reading, baseline.noise)
    else:
        guard = Guard.after_repeat(picks[:, : len(again)], answers[: len(again)], again, reading)
    return Opening(
        Target(reading, labels[0]), LabelledSamples(hits, partial(case.cells, survey)), guard
    )
