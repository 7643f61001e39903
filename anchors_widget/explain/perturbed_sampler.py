"""The perturbed sampler: precision is about samples drawn from the perturbation space."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from anchors_widget._utils.types import Array, Bools, Task
from anchors_widget.explain.rule_checks import Check, RuleChecks
from anchors_widget.explain.sampler import MEASURE, Finding, Measurement, Problem, Sampler, stream
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.results.evidence import Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace, SourceRows
from anchors_widget.search.budget import Plan
from anchors_widget.search.certify import Neighbour
from anchors_widget.search.perturbed import Knowledge, Search
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import Candidate, LabelledSamples, RuleAmended

_MAX_STEPS_SAMPLED = 20  # a longer ladder shares the samples of this many steps
_STEPS_RESERVED = 5  # of the ladder, whose samples are set aside before the search
_LATE_MEASURE_SHARE = 0.25  # of the usual samples, once max_seconds is up
# Pairs of samples that differ in one feature. A needed feature changes the label in many.
_RACE_PAIRS = 12
_TEST_PAIRS = 48  # the last chance, before its condition is dropped


@dataclass
class _WarmStart:
    checks: RuleChecks
    knowledge: Knowledge | None = None
    steps: dict[Rule, Count] = field(default_factory=dict)  # each from samples drawn under it
    labels: dict[bytes, Any] = field(default_factory=dict)  # shared by all stops
    decision_scores: dict[bytes, float] = field(default_factory=dict)  # likewise


class _Look(NamedTuple):
    predictions: Predictions
    valid: Count | None


class PerturbedSampler(Sampler):
    """It is also the search's oracle."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._space: PerturbationSpace = problem.space
        self._label = problem.initial.label
        self._remembers = self._space.samples_repeat and problem.initial.fingerprint.noise is None
        # Checks and ladder steps join the call of a test, unless samples are too dear to waste.
        self._shares_calls = problem.plan.effort >= 1 and problem.plan.max_samples is None
        self._warm_start = _WarmStart(problem.initial.checks.copy())
        self._is_searching = False
        self._looks: list[_Look] = []  # of the latest test

    def find(self, neighbour: Neighbour | None, warm_start: _WarmStart | None) -> Task[Finding]:
        problem, plan, budget = self.problem, self.problem.plan, self.problem.budget
        if warm_start:
            self._warm_start = replace(
                warm_start, checks=warm_start.checks.copy(), steps=dict(warm_start.steps)
            )
        known = self._warm_start.knowledge
        search = Search(problem.initial.fit, self, plan, budget, neighbour, known)
        reserved = plan.measure + _STEPS_RESERVED * plan.step
        budget.samples -= reserved
        self._is_searching = True
        result = yield from search.run()
        self._is_searching = False
        budget.samples += reserved
        if not result.certificate and neighbour and (budget.stopped_by or neighbour.holds):
            result = replace(result, candidate=None)
        elif not result.certificate:
            is_late = budget.stopped_by == "max_seconds"
            size = math.ceil(plan.measure * (_LATE_MEASURE_SHARE if is_late else 1))
            result = yield from search.settle(result, size)
        self._warm_start.knowledge = search.knowledge
        if result.candidate is None:
            return Finding(result, warm_start=self._warm_start)
        rule = self._warm_start.checks.rule_of(result.candidate)
        yield from self._ask(self._draw_steps(rule), "measuring")
        fingerprint = self._looks[0].predictions[: plan.fingerprint]
        return Finding(result, rule, self._measurement(rule), 1.0, fingerprint, self._warm_start)

    def measure(self, rule: Rule) -> Task[Measurement]:
        self._rng = stream(self.problem.random_state, self._space, MEASURE)
        size = self.problem.budget.take(self.problem.plan.measure)
        yield from self._look(rule, size, self._draw_steps(rule), "measuring")
        return self._measurement(rule)

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        space, checks = self._space, self._warm_start.checks
        drawn = [self._draw(checks.rule_of(rule), n)[0] for rule, n in sizes.items()]
        source_rows, likeliest = np.hstack(drawn), max(sizes, key=sizes.__getitem__)
        check = checks.check(likeliest, _RACE_PAIRS, self.problem.budget, self._rng, False)
        extra_batches, heard = [check] if check else [], list[Bools]()
        yield from self._ask(
            [*extra_batches, Check(source_rows, space.build, heard.append)], "racing"
        )
        checks.remember(source_rows, heard[0])
        # For the whole call at once, as the cost is by the column and hardly by the sample.
        bins = cache(lambda: split_like(drawn, space.bins(source_rows)))
        return [
            LabelledSamples(hits, partial(lambda i: bins()[i], i), rule)
            for i, (rule, hits) in enumerate(zip(sizes, split_like(drawn, heard[0]), strict=True))
        ]

    def look(self, candidate: Candidate, size: int, is_first: bool) -> Task[LabelledSamples]:
        checks, extra_batches = self._warm_start.checks, []
        rule = checks.rule_of(candidate)
        if is_first:
            self._looks = []
            pairs = math.ceil(_TEST_PAIRS * self.problem.plan.effort)
            # Under a limit, the check may draw on what was set aside for the ladder.
            budget, spare = self.problem.budget, _STEPS_RESERVED * self.problem.plan.step
            budget.samples += spare * self._is_searching
            check = checks.check(candidate, pairs, budget, self._rng)
            budget.samples -= spare * self._is_searching
            if check and self._shares_calls:
                extra_batches.append(check)
            else:
                yield from self._ask_about(check)
                self._confirm(candidate, rule)
            extra_batches += self._draw_steps(rule) if self._shares_calls else []
        predictions = yield from self._look(rule, size, extra_batches, "certifying")
        if is_first:
            self._confirm(candidate, rule)
        source_rows, hits = predictions.inputs.source_rows, predictions.labels == self._label
        checks.remember(source_rows, hits)
        return LabelledSamples(hits, partial(self._space.bins, source_rows), candidate)

    def without_ignored(self, candidate: Candidate) -> Candidate:
        return self._warm_start.checks.without_ignored(candidate)

    def real(self, candidate: Candidate) -> Count:
        rule = self._warm_start.checks.rule_of(candidate)
        return self.problem.counted.precision(rule, self._label)[-1]

    def covered(self, candidate: Candidate) -> int:
        return self.problem.counted.coverage(self._warm_start.checks.rule_of(candidate))[-1].hits

    def restates_input(self, candidate: Candidate) -> bool:
        return self._space.is_restated_by(self._warm_start.checks.rule_of(candidate))

    def new_proposer(self, plan: Plan) -> Proposer:
        return Proposer(self.problem.initial.fit, plan)

    def _draw(self, rule: Rule, size: int) -> tuple[SourceRows, Count | None]:
        return self._space.sample(rule, size, self._rng)

    def _confirm(self, candidate: Candidate, rule: Rule) -> None:
        """Raise if the checks have changed a rule so that samples drawn for it no longer serve."""
        if self.without_ignored(candidate) != candidate:
            raise RuleAmended
        coverage = self.problem.counted.coverage
        for old, new in zip(rule, self._warm_start.checks.rule_of(candidate), strict=True):
            # A bound that moved past no row draws the very same samples.
            if old != new and coverage(Rule(old)) != coverage(Rule(new)):
                raise RuleAmended

    def _draw_steps(self, rule: Rule) -> list[Check]:
        """Samples for each of a rule's prefixes that has none yet."""
        steps, budget = self._warm_start.steps, self.problem.budget

        def learn(prefix: Rule, hits: Bools) -> None:
            steps[prefix] = Count(int(np.count_nonzero(hits)), len(hits))

        # With no condition the sampler returns real inputs, whose labels may be known already.
        lengths = range(self.problem.base_rate_is_real, len(rule))
        prefixes = [rule[:length] for length in lengths if rule[:length] not in steps]
        wanted = self.problem.plan.step * min(len(prefixes), _MAX_STEPS_SAMPLED)
        size = budget.take(wanted) // max(len(prefixes), 1)
        return [
            Check(self._draw(each, size)[0], self._space.build, partial(learn, each))
            for each in prefixes
        ]

    def _measurement(self, rule: Rule) -> Measurement:
        counted, looks = self.problem.counted, self._looks
        source_rows = np.hstack([look.predictions.inputs.source_rows for look in looks])
        labels = np.concatenate([look.predictions.labels for look in looks])
        real = counted.precision(rule, self._label)
        precision = [self._warm_start.steps.get(rule[:n], Count()) for n in range(len(rule))]
        if rule and self.problem.base_rate_is_real:
            precision[0] = real[0]
        precision.append(Count(int(np.count_nonzero(labels == self._label)), len(labels)))
        steps = tuple(map(Step, (None, *rule), precision, real, counted.coverage(rule)))
        valid = looks[0].valid and sum((look.valid or Count() for look in looks), Count())
        parts = [part for look in looks if (part := look.predictions.scores) is not None]
        scores = np.concatenate(parts) if parts else None
        return Measurement(steps, source_rows, labels, valid, scores=scores)

    def _look(
        self, rule: Rule, size: int, extra_batches: list[Check], stage: str
    ) -> Task[Predictions]:
        """The model is asked about every sample, so the promise holds even if it wavers unseen."""
        source_rows, valid = self._draw(rule, size)
        build = extra_batches[0].build if extra_batches else self._space.build
        drawn = [*(extra.source_rows for extra in extra_batches), source_rows]
        inputs = Inputs(
            build, np.hstack(drawn) if extra_batches else source_rows, self._space.largest_batch
        )
        predictions = yield from self.problem.run.predict(inputs, stage)
        labels = predictions.labels
        for extra, hits in zip(
            extra_batches, split_like(drawn, labels == self._label), strict=False
        ):
            extra.learn(hits)
        if self._remembers:
            known, keys = self._warm_start.labels, sample_keys(inputs.source_rows)
            pairs = zip(keys, labels, strict=True)
            self._remembers = all(known.setdefault(key, label) == label for key, label in pairs)
        self._looks.append(_Look(predictions[len(inputs) - source_rows.shape[1] :], valid))
        return self._looks[-1].predictions

    def _ask(self, parts: list[Check], stage: str) -> Task[None]:
        """Where samples repeat, each distinct one is asked about once, unless the model wavers."""
        drawn, known = [part.source_rows for part in parts], self._warm_start.labels
        source_rows = np.hstack([self._space.instance()[:, :0], *drawn])
        inputs = Inputs(self._space.build, source_rows, self._space.largest_batch)
        labels = np.empty(0, dtype=object)
        if self._remembers:
            keys = sample_keys(source_rows)
            if new := {key: position for position, key in enumerate(keys) if key not in known}:
                asked = yield from self.problem.run.predict(
                    inputs[np.array([*new.values()])], stage
                )
                known.update(zip(new, asked.labels, strict=True))
            labels = np.fromiter(map(known.get, keys), dtype=object)
        elif len(inputs):
            labels = (yield from self.problem.run.predict(inputs, stage)).labels
        for part, hits in zip(parts, split_like(drawn, labels == self._label), strict=True):
            part.learn(hits)


def sample_keys(source_rows: SourceRows) -> list[bytes]:
    return [hashlib.blake2b(sample.tobytes(), digest_size=16).digest() for sample in source_rows.T]


def split_like(drawn: list[SourceRows], joined: Array) -> list[Array]:
    ends = accumulate((source_rows.shape[1] for source_rows in drawn), initial=0)
    return [joined[..., start:end] for start, end in pairwise(ends)]
