"""All the work on one input: its initial sample, its surrogate and its results."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Floats, Recent, Task
from anchors_widget._version import __version__
from anchors_widget.explain.assemble import assemble, at_threshold
from anchors_widget.explain.modality import Modality
from anchors_widget.explain.path import ExplainOptions, GridResult, sweep_needed
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.explain.sampler import INITIAL, InitialSample, Problem, Sampler, stream
from anchors_widget.model.estimators import main_settings
from anchors_widget.model.predictions import AnswersMoved, Inputs, Predictions
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.progress import ProgressOption
from anchors_widget.model.run import ModelState, Run
from anchors_widget.model.scores import DecisionScores
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Examples
from anchors_widget.results.evidence import Settings
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.space import LabelledSamples

_CHECKED = 48  # labels that a classifier's scores must bear out, to stand in for the rest

_FINGERPRINT = 12  # inputs near the instance that are asked about again
_PATHS_KEPT = 4
_EFFORT_ALONE = 0.25  # where each sample is a call, it is as dear as a text or an image


class InitialLabels(NamedTuple):
    predictions: Predictions  # of the instance, and of some or all of the samples
    hits: Bools  # of the samples alone
    reader: DecisionScores | None = None
    decision_scores: Floats | None = None
    asked_twice: int = 0


def label_initial(
    run: Run, inputs: Inputs, n_watched: int, costs_by_sample: bool, moved: Array | None
) -> Task[InitialLabels]:
    """Where the cost is by the sample, the model's scores are read too, to save samples later."""
    steers = costs_by_sample and not (run.scores_apart and len(inputs) < 2 * _CHECKED)
    first = inputs[:_CHECKED] if steers and run.scores_apart else inputs
    predictions = yield from run.predict_around(
        first, "surveying", n_watched, costs_by_sample, moved is not None
    )
    label, twice = predictions.labels[0], (2 * _CHECKED + 1) * (first is not inputs)
    reader = (yield from run.steering_scores(predictions, "surveying")) if steers else None
    if reader is None:
        labels = predictions.labels
        if first is not inputs:
            rest = yield from run.predict(inputs[_CHECKED:], "surveying")
            labels = np.concatenate([labels, rest.labels])
        return InitialLabels(predictions, labels[1:] == label, asked_twice=twice)
    if first is inputs:
        decision_scores, hits = (
            reader.beyond_cut(predictions.outputs, label),
            predictions.labels == label,
        )
    else:
        decision_scores = reader.beyond_cut(
            (yield from run.outputs_for(reader, inputs, "surveying")), label
        )
        hits = decision_scores > 0
    return InitialLabels(predictions, hits[1:], reader, decision_scores[1:], twice)


@dataclass
class _Learnt:
    """What a session knows of the model. The predictor holds it, and drops it on a refit."""

    initial: dict[int, InitialSample] = field(default_factory=dict)  # by size
    rechecked: dict[int, int] = field(default_factory=dict)  # inputs that were asked about again
    paths: Recent[ExplainOptions, dict[float, GridResult]] = field(
        default_factory=lambda: Recent(_PATHS_KEPT)
    )


class Session:
    def __init__(
        self, modality: Modality, predictor: Predictor, random_state: int, row: Any
    ) -> None:
        self.space = modality.space(row)
        self._modality, self._predictor, self._random_state = modality, predictor, random_state

    def explain(self, options: ExplainOptions, progress: ProgressOption = False) -> Anchor:
        return self._predictor.run(partial(self.task, options), progress)

    def evaluate(
        self, rule: Any, options: ExplainOptions, progress: ProgressOption = False, data: Any = None
    ) -> Anchor:
        self.space.check_rule(rule)  # a bad rule should fail before the model is called
        return self._predictor.run(partial(self.task, options, rule=rule, data=data), progress)

    def known(self, options: ExplainOptions) -> Anchor | None:
        """What `explain` would give, if the path so far has it. The model is not called."""
        stops = self._stops(self._predictor.state, options)
        last = sweep_needed(stops, options.threshold)[-1]
        return stops[last].anchor_at(options.threshold) if last in stops else None

    def check_model(self) -> None:
        """Make one small call, and forget the results if the model's answers have changed."""

        def check(run: Run) -> Task[None]:
            yield from self._modality.background(run)
            learnt = self._learnt(run.state)
            for initial in list(learnt.initial.values()):
                run.rely_on(initial.fingerprint)
            for stops in list(learnt.paths.values()):
                _rely_on(run, stops.get(config.DEFAULT_THRESHOLD))
            yield from run.check()

        self._predictor.run(check)

    def suggest(self, feature: Hashable, prediction: Any) -> Predicate:
        background = self._predictor.state.background
        return self._modality.suggest(self.space, background, feature, prediction)

    def covered(self, rule: Rule) -> Bools:
        """Which of the inputs that coverage counts meet a rule."""
        counted = self._modality.counted(self.space, self._predictor.state.background)
        return counted.meeting(rule)[-1]

    def real_examples(self, anchor: Anchor) -> Examples[Any]:
        """Real inputs that meet an anchor's rule. The model is not called."""
        if (background := self._predictor.state.background) is None:
            return Examples()
        outcome = background.fingerprint.decoder.outcome
        alike = (
            label for label in pd.unique(background.labels) if outcome(label) == anchor.outcome
        )
        return self._modality.real_examples(self.space, background, anchor.rule, next(alike, None))

    def task(
        self, options: ExplainOptions, run: Run, rule: Any = None, data: Any = None
    ) -> Task[Anchor]:
        """Search for a rule unless one is given, and measure it."""
        try:
            return (yield from self._attempt(options, run, rule, data))
        except AnswersMoved as moved:
            return (yield from self._attempt(options, run.afresh(), rule, data, moved.before))

    def _attempt(
        self, options: ExplainOptions, run: Run, rule: Any, data: Any, moved: Array | None = None
    ) -> Task[Anchor]:
        problem = yield from self._problem(options, run, data, moved)
        if rule is None:
            anchor = yield from self._follow_path(problem, options)
        else:
            rule = self.space.check_rule(rule, problem.counted)
            measured = yield from self._sampler(problem).measure(rule)
            measured = yield from self._modality.with_examples(problem, rule, measured)
            settings = self._settings(problem, options)
            draft = assemble(self._modality, problem, rule, None, measured, settings)
            anchor = at_threshold(draft, options.threshold, "evaluated")
        yield from run.check()
        return replace(anchor, cost=run.meter.cost)

    def _follow_path(self, problem: Problem, options: ExplainOptions) -> Task[Anchor]:
        """Search at each stop that the threshold needs, unless an earlier call has."""
        run, threshold = problem.run, options.threshold
        kept = self._stops(run.state, options)
        stops, is_in_time = dict(kept), True
        known = [stops[each] for each in sweep_needed(stops, threshold) if each in stops]
        _rely_on(run, known[-1] if known else None)
        while (walk := sweep_needed(stops, threshold))[-1] not in stops:
            *behind, here = walk[: sum(each in stops for each in walk) + 1]
            before = stops[behind[-1]] if behind else None
            samples = before.samples_left if before else problem.budget.samples
            plan = replace(
                problem.plan,
                threshold=here,
                alpha_share=config.GRID_ALPHA_SHARES[here],
                max_samples=options.max_samples
                and (max(int(samples), 1) if before else options.max_samples),
            )
            budget = replace(problem.budget, samples=samples)
            stops[here] = yield from self._stop(
                replace(problem, plan=plan, budget=budget), options, before
            )
            yield from run.check()
            if is_in_time := is_in_time and budget.stopped_by != "max_seconds":
                kept[here] = stops[here]
        return stops[walk[-1]].anchor_at(threshold)

    def _stop(
        self, problem: Problem, options: ExplainOptions, before: GridResult | None
    ) -> Task[GridResult]:
        threshold = problem.plan.threshold
        if before and not before.needs_search_at(threshold):
            return replace(before, threshold=threshold)
        neighbour = before.neighbour_of(threshold) if before else None
        finding = yield from self._sampler(problem).find(neighbour, before and before.warm_start)
        if self._modality.is_too_small(problem.sampler):
            finding = replace(
                finding, result=replace(finding.result, reason="too_few_rows", certificate=None)
            )
        if finding.measured is None:
            assert before is not None
            problem.budget.take_for_examples(0)
            return before.kept_at(problem, finding)
        measured = yield from self._modality.with_examples(problem, finding.rule, finding.measured)
        figures = finding.result.certificate, measured, self._settings(problem, options)
        return GridResult.of(
            problem, finding, assemble(self._modality, problem, finding.rule, *figures)
        )

    def _sampler(self, problem: Problem) -> Sampler:
        budget, modality = problem.budget, self._modality
        budget.for_examples = budget.take(problem.plan.examples * modality.scores_examples)
        return modality.samplers[problem.sampler](problem)

    def _stops(self, state: ModelState, options: ExplainOptions) -> dict[float, GridResult]:
        paths, key = self._learnt(state).paths, replace(options, threshold=config.DEFAULT_THRESHOLD)
        return paths[key] if key in paths else paths.keep(key, {})

    def _problem(
        self, options: ExplainOptions, run: Run, data: Any, moved: Array | None
    ) -> Task[Problem]:
        modality, space = self._modality, self.space
        limits = options.max_conditions, options.max_samples
        plan = Plan(options.threshold, options.confidence, *limits, modality.effort)
        plan = replace(plan, real_inputs_veto=modality.real_inputs_veto)
        background = yield from modality.background(run, plan.fingerprint)
        plan = replace(plan, flip_rate_share=modality.flip_rate_share(options.sampler, background))
        if background and background.fingerprint.depends_on_batch:
            plan = replace(plan, effort=min(plan.effort, _EFFORT_ALONE))
        size = plan.initial_sample(space.n_parts)
        initial = yield from self._initial_sample(run, background, size, plan.fingerprint, moved)
        plan = plan.steered(space.n_parts) if initial.decision_scores else plan
        counted = modality.counted(space, background)
        if data is not None:
            counted = yield from modality.label(data, run)
        # The initial sample counts as spent even if it was kept, so that the result is the same.
        samples = (options.max_samples or math.inf) - (size + 2 * plan.fingerprint + 1)
        samples -= self._learnt(run.state).rechecked[size]
        seconds = math.inf if options.max_seconds is None else options.max_seconds
        budget = Budget(samples, seconds, started=run.meter.started)
        return Problem(
            run,
            space,
            background,
            counted,
            initial,
            plan,
            budget,
            self._random_state,
            options.sampler,
        )

    def _learnt(self, state: ModelState) -> _Learnt:
        return cast(_Learnt, state.sessions.setdefault(self, _Learnt()))

    def _initial_sample(
        self,
        run: Run,
        background: Any,
        size: int,
        n_checked: int,
        moved: Array | None,
    ) -> Task[InitialSample]:
        """Label the instance and samples around it. With no background, this also calibrates."""
        learnt, space = self._learnt(run.state), self.space
        known = learnt.initial
        if moved is not None:
            known.pop(size, None)
        if size in known:
            run.rely_on(known[size].fingerprint[:n_checked])
            return known[size]
        n_repeated = 0 if background else min(_FINGERPRINT, size // 4 + 1)
        rng = stream(self._random_state, space, INITIAL)
        source_rows = space.initial_sample(size - n_repeated, rng)
        inputs = Inputs(
            space.build, np.hstack([space.instance(), source_rows]), space.largest_batch
        )
        before = run.meter.rows if moved is None else 0
        n_watched = int(np.clip(n_repeated, 1, len(inputs)))
        costs_by_sample = self._modality.costs_by_sample
        asked = yield from label_initial(run, inputs, n_watched, costs_by_sample, moved)
        predictions, label, hits = asked.predictions, asked.predictions.labels[0], asked.hits
        is_odd = predictions.depends_on_batch or predictions.noise is not None
        was_known = background and (
            background.fingerprint.depends_on_batch or background.fingerprint.noise is not None
        )
        learnt.rechecked[size] = (
            run.meter.rows - before - len(inputs) if is_odd and not was_known else asked.asked_twice
        )
        samples = LabelledSamples(
            hits, partial(space.bins, source_rows), decision_scores=asked.decision_scores
        )
        fit = self._modality.initial_fit(space, background, samples, label)
        checks = RuleChecks(space, background.tied if background else None)
        checks.remember(source_rows, hits)
        if background and space.samples_are_real:
            checks.remember(background.source_rows, background.labels == label)
        known[size] = InitialSample(predictions[:_FINGERPRINT], fit, checks, asked.reader)
        return known[size]

    def _settings(self, problem: Problem, options: ExplainOptions) -> Settings:
        given = {**self._predictor.options.given(), **self._modality.options}
        counted = problem.counted
        if counted is not problem.background and len(counted.labels):
            given["held_out_rows"] = counted.size
        return Settings(
            model=self._predictor.model.name,
            reading=problem.initial.fingerprint.decoder.describe(),
            data_rows=problem.background.size
            if problem.background
            else given.get("held_out_rows", 0),
            features=self.space.n_parts,
            sampler=options.sampler,
            confidence=options.confidence,
            random_state=self._random_state,
            version=__version__,
            max_conditions=options.max_conditions,
            max_samples=options.max_samples,
            max_seconds=options.max_seconds,
            options=tuple((name, repr(value)) for name, value in given.items()),
            model_settings=main_settings(self._predictor.model.estimator),
            model_fingerprint=problem.background.digest if problem.background else "",
        )


def _rely_on(run: Run, stop: GridResult | None) -> None:
    """A kept rule is not tested again, so a refit that changes its samples must be noticed."""
    if stop and stop.fingerprint:
        run.rely_on(stop.fingerprint)
