"""A trial is the fresh samples that test or measure one rule, and the figures that they give."""

from functools import partial

import numpy as np

from anchors_widget._utils.types import Bools, Task
from anchors_widget.explain.problem import Measurement, Problem
from anchors_widget.model.predictions import Predictions
from anchors_widget.results.evidence import Step
from anchors_widget.rules.count import Count, count_true
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import Check

_MAX_STEPS_SAMPLED = 20  # the steps of a longer rule share the samples of this many


def measure_rule(problem: Problem, rule: Rule) -> Task[Measurement]:
    """Measure a rule that the user wrote."""
    trial, size = Trial(problem, rule), problem.budget.take(problem.plan.measure)
    yield from trial.add_batch(size, trial.step_checks(), "measuring")
    return trial.measurement()


class Trial:
    def __init__(self, problem: Problem, rule: Rule) -> None:
        self._problem, self.rule = problem, rule
        self.batches: list[Predictions] = []
        self._valid: Count | None = None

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
        size = problem.budget.take(wanted) // max(len(prefixes), 1)
        return [Check(problem.draw(p, size, problem.rng)[0], partial(learn, p)) for p in prefixes]

    def measurement(self) -> Measurement:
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
            fingerprint=batches[0][: problem.plan.fingerprint],
        )
