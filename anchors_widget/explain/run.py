"""One explanation under way: it draws what the engine orders, and measures the final rule."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget.explain.case import Case, Donors, Measurement
from anchors_widget.explain.opening import MEASURE, SEARCH, GuardedCalls, Opening, stream
from anchors_widget.records.evidence import Step, StopReason
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.search.certify import Certificate
from anchors_widget.search.perturbed import Search
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.proposer.initial_fit import InitialFit
from anchors_widget.search.space import Candidate, LabelledSamples


@dataclass(frozen=True)
class Finding:
    rule: Rule
    reason: StopReason
    certificate: Certificate | None = None


class Run:
    def __init__(
        self, case: Case, opening: Opening, calls: GuardedCalls, plan: Plan, random_state: int
    ) -> None:
        self.case, self.target, self.plan = case, opening.target, plan
        self.calls, self.opening, self._random_state = calls, opening, random_state
        self._remembers = case.samples_repeat and opening.guard.noise is None
        self._labels: dict[bytes, Any] = {}
        self._rng = stream(random_state, self.case, SEARCH)
        # The opening counts as spent even when it was cached, or the result would depend on that.
        opening_rows = plan.initial_sample(self.case.parts) + 2 * plan.fingerprint + 1
        self._for_steps = 5 * plan.step
        reserved = opening_rows + plan.measure + self._for_steps
        self._budget = Budget(
            (plan.max_samples or math.inf) - reserved, started=calls.caller.started
        )

    def search(self, max_seconds: float | None) -> Finding:
        self._budget.seconds = math.inf if max_seconds is None else max_seconds
        search = Search(self.case.space(self.target), self, self.plan, self._budget)
        try:
            next(
                search.run(
                    InitialFit(
                        self.case.space(self.target),
                        self.opening.survey,
                        self.case.prior(self.target),
                    )
                )
            )
        except StopIteration as stop:
            outcome = stop.value
        return Finding(self.case.rule_of(outcome.candidate), outcome.reason, outcome.certificate)

    def sample(self, orders: Any, stage: str, fresh: bool = False) -> Any:
        yield from ()
        drawn = [
            self.case.draw(self.case.rule_of(rule), size, self._rng)[0]
            for rule, size in orders.items()
        ]
        # For the whole call at once, as the cost is by the column and hardly by the sample.
        cells = cache(lambda: _split_like(drawn, self.case.cells(np.hstack(drawn))))
        return [
            LabelledSamples(labels == self.target.label, partial(lambda part: cells()[part], part))
            for part, labels in enumerate(self._label(drawn, stage))
        ]

    def real(self, candidate: Candidate) -> Count:
        return self.case.real(self.case.rule_of(candidate), self.target)[-1]

    def measure(self, rule: Rule) -> Measurement:
        """Draw afresh under the rule and under each of its prefixes, in one model call."""
        plan = self.plan
        if self._budget.stopped_by == "max_seconds":
            plan = replace(plan, effort=plan.effort / 4)
        rng = stream(self._random_state, self.case, MEASURE)
        room = (self._for_steps + max(self._budget.samples, 0)) / max(len(rule), 1)
        coverage, real = self.case.coverage(rule), self.case.real(rule, self.target)
        # With no condition the sampler returns real inputs, whose labels may be known already.
        base_is_known = len(rule) > 0 and self.case.base_rate_is_real
        sizes = [int(min(plan.step, room))] * len(rule) + [plan.measure]
        sizes[0] *= not base_is_known
        drawn = [self.case.draw(rule[:length], size, rng) for length, size in enumerate(sizes)]
        labels = self._label([picks for picks, _ in drawn], "measuring")
        precision = [
            Count(int(np.count_nonzero(part == self.target.label)), len(part)) for part in labels
        ]
        if base_is_known:
            precision[0] = real[0]
        steps = tuple(map(Step, (None, *rule), precision, real, coverage))
        return Measurement(steps, drawn[-1][0], labels[-1], drawn[-1][1])

    def _label(self, drawn: list[Donors], stage: str) -> list[Array]:
        picks = drawn[0] if len(drawn) == 1 else np.hstack(drawn)
        if not picks.shape[1]:
            return [np.empty(0, dtype=object) for _ in drawn]
        labels = self._label_distinct(picks, stage) if self._remembers else self._ask(picks, stage)
        return _split_like(drawn, labels)

    def _label_distinct(self, picks: Donors, stage: str) -> Array:
        """Ask about each distinct sample once, until the model is seen to waver.

        The test asks about every sample, so that the promise holds even if that goes unseen.
        """
        keys = [hashlib.blake2b(sample.tobytes(), digest_size=16).digest() for sample in picks.T]
        if stage == "certifying":
            labels = self._ask(picks, stage)
            pairs = zip(keys, labels, strict=True)
            self._remembers = all(
                self._labels.setdefault(key, label) == label for key, label in pairs
            )
            return labels
        if new := {key: position for position, key in enumerate(keys) if key not in self._labels}:
            self._labels.update(
                zip(new, self._ask(picks[:, list(new.values())], stage), strict=True)
            )
        return np.fromiter(map(self._labels.get, keys), dtype=object)

    def _ask(self, picks: Donors, stage: str) -> Array:
        return self.target.reading.labels(self.calls(picks, stage))


def _split_like(drawn: list[Donors], joined: Array) -> list[Array]:
    ends = accumulate((picks.shape[1] for picks in drawn), initial=0)
    return [joined[..., start:end] for start, end in pairwise(ends)]
