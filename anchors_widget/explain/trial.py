"""A trial is the fresh samples that test or measure one rule, and the figures that they give."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from anchors_widget._utils.types import Bools, Task
from anchors_widget.explain.problem import TESTING, Measurement, Problem
from anchors_widget.model.predictions import Predictions
from anchors_widget.results.evidence import Step, StopReason
from anchors_widget.rules.count import Count, count_true
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import Check
from anchors_widget.search.budget import FEWEST_FOR_A_STEP, Budget
from anchors_widget.search.certify import Certificate
from anchors_widget.search.space import Candidate

_MAX_STEPS_SAMPLED = 20  # the steps of a longer rule share the samples of this many
_MIN_SCORE_CHANGE = 1e-3  # as a share of the decision score; less may be a rounding error
_SCORE_PAIRS = (1, 3)  # for each condition, in a first call and then a second
_MEASURE_SHARE = 2 / 3  # of a limit, for the precision of a user's rule; its steps get the rest


def measure_rule(problem: Problem, rule: Rule) -> Task[Measurement]:
    """Measure a rule that the user wrote."""
    wanted = min(
        replace(problem.plan, max_samples=None).measure, problem.budget.samples * _MEASURE_SHARE
    )
    trial, size = Trial(problem, rule), problem.budget.take(math.ceil(wanted))
    yield from trial.add_batch(size, trial.step_checks(), "measuring")
    return trial.measurement("evaluated")


class Trial:
    """If the search proposed the rule, `candidate` is the search's form of it."""

    def __init__(self, problem: Problem, rule: Rule, candidate: Candidate = ()) -> None:
        self._problem, self.rule, self.candidate = problem, rule, candidate
        self.batches: list[Predictions] = []
        self.certificate: Certificate | None = None
        self._valid: Count | None = None
        # The checks join the first batch, unless samples are too costly to risk on an amended rule.
        self._checks_first = problem.plan.effort < 1 or problem.plan.max_samples is not None

    def passes_first_checks(self, reserved: int) -> Task[bool]:
        """Make any checks that precede the samples, but leave the `reserved` samples unspent."""
        if not self._checks_first:
            return True
        problem, plan, budget = self._problem, self._problem.plan, self._problem.budget
        own = Budget(budget.take(int(min(plan.for_checks, budget.samples - reserved))))
        yield from self._check_by_scores(own)
        # If samples are short, scores suffice: they seldom jump at a bound, or hide an effect.
        is_done = problem.initial.decision_scores and plan.is_tight
        is_done = is_done and not any(map(problem.initial.fit.space.is_grouped, self.candidate))
        checks = problem.state.checks
        due = [] if is_done else checks.both(self.candidate, plan.pairs, own, problem.rng)
        budget.samples += own.samples
        yield from problem.run_checks(due, TESTING)
        return self._survives_checks()

    def add_checked_batch(self, size: int) -> Task[Count | None]:
        """Add a batch, with the checks if they are still due. None if they amend the rule."""
        problem = self._problem
        if self.batches or self._checks_first:
            return (yield from self.add_batch(size, [], TESTING))
        pairs, budget = problem.plan.pairs, problem.budget
        checks = problem.state.checks.both(self.candidate, pairs, budget, problem.rng)
        count = yield from self.add_batch(size, checks + self.step_checks(), TESTING)
        return count if self._survives_checks() else None

    def add_batch(self, size: int, checks: list[Check], stage: str) -> Task[Count]:
        """Draw and label more samples. The `checks` go in the same model call.

        No label comes from a cache, so a test on them is valid even if the model is random.
        """
        problem = self._problem
        source_rows, valid = problem.draw(self.rule, size, problem.rng)
        said = yield from problem.predict([*checks, Check(source_rows)], stage)
        self.batches.append(said[len(said.inputs) - source_rows.shape[1] :])
        self._valid = valid and valid + (self._valid or Count())
        return count_true(self.batches[-1].labels == problem.initial.label)

    def step_checks(self) -> list[Check]:
        """Draw samples for the precision after each condition, unless that is known already.

        Each prefix of the rule needs its own draw. If columns are correlated, samples that were
        drawn for one rule and filtered by a longer one follow another distribution than its own.
        """
        problem, rule, steps = self._problem, self.rule, self._problem.state.steps

        def learn(prefix: Rule, hits: Bools) -> None:
            steps[prefix] = count_true(hits)

        # Under the empty rule the samples are real inputs, whose labels may be known already.
        lengths = range(problem.base_rate_is_real, len(rule))
        prefixes = [rule[:length] for length in lengths if rule[:length] not in steps]
        wanted = problem.plan.step * min(len(prefixes), _MAX_STEPS_SAMPLED)
        if problem.budget.samples < min(wanted, FEWEST_FOR_A_STEP * len(prefixes)):
            prefixes = [each for each in prefixes if not each]  # the base rate matters most
        size = problem.budget.take(wanted * bool(prefixes)) // max(len(prefixes), 1)
        return [Check(problem.draw(p, size, problem.rng)[0], partial(learn, p)) for p in prefixes]

    def measurement(self, reason: StopReason) -> Measurement:
        problem, rule, batches = self._problem, self.rule, self.batches
        labels = np.concatenate([batch.labels for batch in batches])
        real = problem.counted.precision(rule, problem.initial.label)
        precision = [problem.state.steps.get(rule[:n], Count()) for n in range(len(rule))]
        if rule and problem.base_rate_is_real:
            precision[0] = real[0]
        precision.append(count_true(labels == problem.initial.label))
        scores = [batch.scores for batch in batches if batch.scores is not None]
        return Measurement(
            rule,
            tuple(map(Step, (None, *rule), precision, real, problem.counted.coverage(rule))),
            np.hstack([batch.inputs.source_rows for batch in batches]),
            labels,
            valid=self._valid,
            scores=np.concatenate(scores) if scores else None,
            fingerprint=batches[0][: problem.plan.fingerprint] if len(labels) else None,
            candidate=self.candidate,
            reason=reason,
            certificate=self.certificate,
        )

    def _check_by_scores(self, budget: Budget) -> Task[None]:
        """Note which features move the score. That takes fewer samples than a flip does."""
        problem, checks = self._problem, self._problem.state.checks
        for count in _SCORE_PAIRS if problem.initial.decision_scores else ():
            pairs = checks.one_feature_pairs(self.candidate, count, problem.rng, by_scores=True)
            exact = np.flatnonzero(pairs.proof == 1)  # any change in another feature moves a score
            if len(kept := exact[: budget.take(2 * len(exact)) // 2]):
                samples = np.hstack([pairs.old[:, kept], pairs.new[:, kept]])
                before, after = np.split((yield from problem.decision_scores(samples, TESTING)), 2)
                moves = np.abs(after - before) > _MIN_SCORE_CHANGE * np.abs(after)
                checks.used |= set(pairs.features[kept][moves].tolist())

    def _survives_checks(self) -> bool:
        """Take over any bound that has moved. False if samples of the old rule no longer serve."""
        checks, coverage = self._problem.state.checks, self._problem.counted.coverage
        old, self.rule = self.rule, checks.rule_of(self.candidate)
        # A bound that has moved past no real row draws exactly the same samples, unless the table
        # is small, and its samples are smoothed.
        is_small = self._problem.plan.flip_rate_share < 1
        moved = [(a, b) for a, b in zip(old, self.rule, strict=True) if a != b]
        matters = any(is_small or coverage(Rule(a)) != coverage(Rule(b)) for a, b in moved)
        return not matters and checks.only_proven(self.candidate) == self.candidate
