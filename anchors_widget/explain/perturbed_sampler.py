"""The perturbed sampler: precision is about samples drawn from the perturbation space."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.tasks import Task
from anchors_widget.explain.sampler import MEASURE, Measurement, Problem, Sampler, stream
from anchors_widget.model.batches import Inputs
from anchors_widget.records.evidence import Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import Donors
from anchors_widget.search import config
from anchors_widget.search.perturbed import Search, SearchResult
from anchors_widget.search.space import Candidate, LabelledSamples


class PerturbedSampler(Sampler):
    """It is also the search's oracle."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._remembers = self._space.samples_repeat and problem.initial.fingerprint.noise is None
        self._known: dict[bytes, Any] = {}
        self._for_steps = config.STEPS_RESERVED * problem.plan.step
        problem.budget.samples -= problem.plan.measure + self._for_steps

    def search(self) -> Task[SearchResult]:
        problem = self.problem
        fit = problem.initial.fit
        return Search(fit.space, self, problem.plan, problem.budget).run(fit)

    def sample(
        self, sizes: Mapping[Candidate, int], stage: str, fresh: bool = False
    ) -> Task[list[LabelledSamples]]:
        space = self._space
        for candidate in sizes if fresh else ():
            yield from self._mend_bounds(candidate)
        drawn = [space.sample(self.rule_of(rule), n, self._rng)[0] for rule, n in sizes.items()]
        labels = yield from self._label(drawn, stage, fresh)
        # For the whole call at once, as the cost is by the column and hardly by the sample.
        bins = cache(lambda: _split_like(drawn, space.bins(np.hstack(drawn))))
        return [
            LabelledSamples(part == self.problem.initial.label, partial(lambda i: bins()[i], i))
            for i, part in enumerate(labels)
        ]

    def real(self, candidate: Candidate) -> Count:
        rule = self.rule_of(candidate)
        return self.problem.counted.precision(rule, self.problem.initial.label)[-1]

    def measure(self, rule: Rule, is_certified: bool) -> Task[Measurement]:
        """Draw afresh under the rule and under each of its prefixes, in one model call."""
        problem, plan, label = self.problem, self.problem.plan, self.problem.initial.label
        if problem.budget.stopped_by == "max_seconds":
            plan = replace(plan, effort=plan.effort * config.LATE_MEASURE_SHARE)
        rng = stream(problem.random_state, self._space, MEASURE)
        room = (self._for_steps + max(problem.budget.samples, 0)) / max(len(rule), 1)
        real = problem.counted.precision(rule, label)
        # With no condition the sampler returns real inputs, whose labels may be known already.
        base_is_known = len(rule) > 0 and problem.base_rate_is_real
        sizes = [int(min(plan.step, room))] * len(rule) + [plan.measure]
        sizes[0] *= not base_is_known
        drawn = [self._space.sample(rule[:length], size, rng) for length, size in enumerate(sizes)]
        labels = yield from self._label([donors for donors, _ in drawn], "measuring")
        precision = [Count(int(np.count_nonzero(part == label)), len(part)) for part in labels]
        if base_is_known:
            precision[0] = real[0]
        steps = tuple(map(Step, (None, *rule), precision, real, problem.counted.coverage(rule)))
        return Measurement(steps, drawn[-1][0], labels[-1], drawn[-1][1])

    def _label(self, drawn: list[Donors], stage: str, fresh: bool = False) -> Task[list[Array]]:
        """Where samples repeat, each distinct one is asked about once, unless the model wavers.

        A test asks for fresh labels, so that the promise holds even if that goes unseen.
        """
        donors = drawn[0] if len(drawn) == 1 else np.hstack(drawn)
        if not donors.shape[1]:
            return [np.empty(0, dtype=object) for _ in drawn]
        if not self._remembers:
            return _split_like(drawn, (yield from self._ask(donors, stage)))
        keys = [hashlib.blake2b(sample.tobytes(), digest_size=16).digest() for sample in donors.T]
        if fresh:
            labels = yield from self._ask(donors, stage)
            pairs = zip(keys, labels, strict=True)
            self._remembers = all(self._known.setdefault(k, label) == label for k, label in pairs)
            return _split_like(drawn, labels)
        if new := {key: position for position, key in enumerate(keys) if key not in self._known}:
            labels = yield from self._ask(donors[:, list(new.values())], stage)
            self._known.update(zip(new, labels, strict=True))
        return _split_like(drawn, np.fromiter(map(self._known.get, keys), dtype=object))

    def _ask(self, donors: Donors, stage: str) -> Task[Array]:
        inputs = Inputs(self._space.build, donors, self._space.largest_batch)
        return (yield from self.problem.run.predict(inputs, stage)).labels


def _split_like(drawn: list[Donors], joined: Array) -> list[Array]:
    ends = accumulate((donors.shape[1] for donors in drawn), initial=0)
    return [joined[..., start:end] for start, end in pairwise(ends)]
