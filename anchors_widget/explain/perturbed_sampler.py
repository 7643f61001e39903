"""The perturbed sampler, which connects the search to the model.

The search knows only numbered bins. This class turns its candidates into rules, draws samples under
them from the perturbation space, has the model label them, and measures the final rule.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise

import numpy as np

from anchors_widget._utils.types import Array, Bools, Task
from anchors_widget.explain.interfaces import (
    MEASURE,
    AnyProblem,
    Measurement,
    search_stream,
    stream,
)
from anchors_widget.explain.rule_checks import Check
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.results.evidence import Step
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import SourceRows
from anchors_widget.search.budget import Plan
from anchors_widget.search.certify import Neighbour
from anchors_widget.search.perturbed import Search, SearchResult
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import Candidate, LabelledSamples

_MAX_STEPS_SAMPLED = 20  # the steps of a longer rule share the samples of this many
_STEPS_RESERVED = 5  # steps whose samples are set aside before the search
_LATE_MEASURE_SHARE = 0.25  # of the usual samples, once max_seconds is up
# One-feature pairs for each unproven condition. If the model uses the feature, many will differ.
_RACE_PAIRS = 12
_TEST_PAIRS = 48  # more, because the condition is dropped if none differs


class PerturbedSampler:
    """It draws and labels the samples that the search asks for, and measures the final rule."""

    def __init__(self, problem: AnyProblem) -> None:
        self.problem, self._space, self._state = problem, problem.space, problem.state
        self._checks, self._label = problem.state.checks, problem.initial.label
        self._rng = search_stream(problem)
        # Checks and step samples join a test's call, unless samples are too expensive to waste.
        self._shares_calls = problem.plan.effort >= 1 and problem.plan.max_samples is None
        self._is_searching = False
        # The batches of the latest test, and how many of their draws were valid.
        self._batches: list[Predictions] = []
        self._valid: Count | None = None

    def find(self, neighbour: Neighbour | None) -> Task[tuple[SearchResult, Measurement | None]]:
        problem, state = self.problem, self._state
        plan, budget = problem.plan, problem.budget
        search = Search(
            problem.initial.fit, self, plan, budget, neighbour, state.proposer, state.counts
        )
        reserved = plan.measure + _STEPS_RESERVED * plan.step  # for measuring whatever is found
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
        state.proposer, state.counts = search.proposer, search.race.recent()
        if result.candidate is None:
            return result, None
        rule = self._checks.rule_of(result.candidate)
        yield from self.run_checks(self._draw_steps(rule), "measuring")
        return result, self._measurement(rule)

    def measure(self, rule: Rule) -> Task[Measurement]:
        self._rng = stream(self.problem.random_state, self._space, MEASURE)
        size = self.problem.budget.take(self.problem.plan.measure)
        yield from self._add_batch(rule, size, self._draw_steps(rule), "measuring")
        return self._measurement(rule)

    # The next eight methods are the search's `Oracle`.

    def sample(self, sizes: Mapping[Candidate, int]) -> Task[list[LabelledSamples]]:
        space, checks = self._space, self._checks
        drawn = [self._draw(checks.rule_of(rule), n)[0] for rule, n in sizes.items()]
        source_rows, likeliest = np.hstack(drawn), max(sizes, key=sizes.__getitem__)
        check = checks.check(likeliest, _RACE_PAIRS, self.problem.budget, self._rng, False)
        remember = Check(source_rows, space.build, partial(checks.remember, source_rows))
        *_, hits = yield from self.run_checks([check, remember] if check else [remember], "racing")
        # Binning costs by the column and hardly by the sample, so it is done once for all rules.
        bins = cache(lambda: split_like(drawn, space.bins(source_rows)))
        return [
            LabelledSamples(own, partial(lambda i: bins()[i], i), rule)
            for i, (rule, own) in enumerate(zip(sizes, split_like(drawn, hits), strict=True))
        ]

    def start_test(self, candidate: Candidate, size: int) -> Task[LabelledSamples | None]:
        rule, plan, budget = self._checks.rule_of(candidate), self.problem.plan, self.problem.budget
        self._batches, self._valid = [], None
        # Under a limit, the check may use the samples that were set aside for the steps.
        spare = _STEPS_RESERVED * plan.step * self._is_searching
        budget.samples += spare
        check = self._checks.check(
            candidate, math.ceil(_TEST_PAIRS * plan.effort), budget, self._rng
        )
        budget.samples -= spare
        extra = [check] if check and self._shares_calls else []
        if not extra:
            yield from self.problem.run_check(check)
            if self._was_amended(candidate, rule):
                return None
        extra += self._draw_steps(rule) if self._shares_calls else []
        batch = yield from self._add_batch(rule, size, extra, "certifying")
        return None if self._was_amended(candidate, rule) else self._labelled(candidate, batch)

    def continue_test(self, candidate: Candidate, size: int) -> Task[LabelledSamples]:
        batch = yield from self._add_batch(self._checks.rule_of(candidate), size, [], "certifying")
        return self._labelled(candidate, batch)

    def new_proposer(self, plan: Plan) -> Proposer:
        return Proposer(self.problem.initial.fit, plan)

    def only_proven(self, candidate: Candidate) -> Candidate:
        return self._checks.only_proven(candidate)

    def real(self, candidate: Candidate) -> Count:
        return self.problem.counted.precision(self._checks.rule_of(candidate), self._label)[-1]

    def covered(self, candidate: Candidate) -> int:
        return self.problem.counted.coverage(self._checks.rule_of(candidate))[-1].hits

    def restates_input(self, candidate: Candidate) -> bool:
        return self._space.is_restated_by(self._checks.rule_of(candidate))

    def run_checks(self, checks: list[Check], stage: str) -> Task[list[Bools]]:
        """Label several sets of samples in one call. A repeated sample is sent only once."""
        drawn, known = [check.source_rows for check in checks], self._state.labels
        source_rows = np.hstack([self._space.instance()[:, :0], *drawn])
        labels = np.empty(0, dtype=object)
        if self._caches_labels:
            keys = sample_keys(source_rows)
            if new := {key: position for position, key in enumerate(keys) if key not in known}:
                said = yield from self.problem.labels_of(source_rows[:, [*new.values()]], stage)
                known.update(zip(new, said, strict=True))
            labels = np.fromiter(map(known.get, keys), dtype=object)
        elif source_rows.shape[1]:
            labels = yield from self.problem.labels_of(source_rows, stage)
        hits = split_like(drawn, labels == self._label)
        for check, own in zip(checks, hits, strict=True):
            check.learn(own)
        return hits

    @property
    def _caches_labels(self) -> bool:
        is_noisy = self.problem.initial.fingerprint.noise is not None
        return self._space.samples_repeat and not (is_noisy or self._state.has_conflicting_labels)

    def _draw(self, rule: Rule, size: int) -> tuple[SourceRows, Count | None]:
        return self._space.sample(rule, size, self._rng)

    def _add_batch(
        self, rule: Rule, size: int, extra: list[Check], stage: str
    ) -> Task[Predictions]:
        """Draw and label a batch for a test, with some `extra` samples in the same call.

        No label comes from the cache, so the test is valid even if the model is random.
        """
        source_rows, valid = self._draw(rule, size)
        build = extra[0].build if extra else self._space.build
        drawn = [*(check.source_rows for check in extra), source_rows]
        inputs = Inputs(
            build, np.hstack(drawn) if extra else source_rows, self._space.largest_batch
        )
        predictions = yield from self.problem.run.predict(inputs, stage)
        labels = predictions.labels
        for check, hits in zip(extra, split_like(drawn, labels == self._label), strict=False):
            check.learn(hits)
        if self._caches_labels:
            known, pairs = (
                self._state.labels,
                zip(sample_keys(inputs.source_rows), labels, strict=True),
            )
            if any(known.setdefault(key, label) != label for key, label in pairs):
                self._state.has_conflicting_labels = True
        self._batches.append(predictions[len(inputs) - source_rows.shape[1] :])
        self._valid = valid and valid + (self._valid or Count())
        return self._batches[-1]

    def _labelled(self, candidate: Candidate, batch: Predictions) -> LabelledSamples:
        source_rows, hits = batch.inputs.source_rows, batch.labels == self._label
        self._checks.remember(source_rows, hits)
        return LabelledSamples(hits, partial(self._space.bins, source_rows), candidate)

    def _was_amended(self, candidate: Candidate, rule: Rule) -> bool:
        """Whether the checks have changed a rule, so that samples drawn for it no longer serve."""
        coverage, amended = self.problem.counted.coverage, self._checks.rule_of(candidate)
        # A bound that has moved past no real row draws exactly the same samples, unless the table
        # is small, and its samples are smoothed.
        is_small = self.problem.plan.flip_rate_share < 1
        return self.only_proven(candidate) != candidate or any(
            old != new and (is_small or coverage(Rule(old)) != coverage(Rule(new)))
            for old, new in zip(rule, amended, strict=True)
        )

    def _draw_steps(self, rule: Rule) -> list[Check]:
        """Samples for the precision after each condition, unless that is known already.

        Each prefix of the rule needs its own draw. If columns are correlated, samples that were
        drawn for one rule and filtered by a longer one follow another distribution than its own.
        """
        steps, budget = self._state.steps, self.problem.budget

        def learn(prefix: Rule, hits: Bools) -> None:
            steps[prefix] = Count(int(np.count_nonzero(hits)), len(hits))

        # Under the empty rule the samples are real inputs, whose labels may be known already.
        lengths = range(self.problem.base_rate_is_real, len(rule))
        prefixes = [rule[:length] for length in lengths if rule[:length] not in steps]
        wanted = self.problem.plan.step * min(len(prefixes), _MAX_STEPS_SAMPLED)
        size = budget.take(wanted) // max(len(prefixes), 1)
        return [
            Check(self._draw(each, size)[0], self._space.build, partial(learn, each))
            for each in prefixes
        ]

    def _measurement(self, rule: Rule) -> Measurement:
        counted, batches = self.problem.counted, self._batches
        labels = np.concatenate([batch.labels for batch in batches])
        real = counted.precision(rule, self._label)
        precision = [self._state.steps.get(rule[:n], Count()) for n in range(len(rule))]
        if rule and self.problem.base_rate_is_real:
            precision[0] = real[0]
        precision.append(Count(int(np.count_nonzero(labels == self._label)), len(labels)))
        scores = [batch.scores for batch in batches if batch.scores is not None]
        return Measurement(
            rule,
            tuple(map(Step, (None, *rule), precision, real, counted.coverage(rule))),
            np.hstack([batch.inputs.source_rows for batch in batches]),
            labels,
            valid=self._valid,
            scores=np.concatenate(scores) if scores else None,
            fingerprint=batches[0][: self.problem.plan.fingerprint],
        )


def sample_keys(source_rows: SourceRows) -> list[bytes]:
    """A hash of each sample."""
    return [hashlib.blake2b(sample.tobytes(), digest_size=16).digest() for sample in source_rows.T]


def split_like(drawn: list[SourceRows], joined: Array) -> list[Array]:
    """Cut an array about several joined sets of samples into one piece for each set."""
    ends = accumulate((source_rows.shape[1] for source_rows in drawn), initial=0)
    return [joined[..., start:end] for start, end in pairwise(ends)]
