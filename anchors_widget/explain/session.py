"""A session does all the work on one explained input, and caches it for later calls.

It labels an initial sample around the input, has a sampler search at each grid threshold that the
request needs, and assembles the anchor. Read it from `Session.task` down.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Bools, Floats, Recent, Task
from anchors_widget._version import __version__
from anchors_widget.explain.assemble import assemble, at_threshold
from anchors_widget.explain.interfaces import (
    INITIAL,
    AnyModality,
    AnyProblem,
    Background,
    InitialSample,
    Problem,
    Sampler,
    SearchState,
    stream,
)
from anchors_widget.explain.path import ExplainOptions, GridResult, sweep_needed
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.model.estimators import main_settings
from anchors_widget.model.predictions import AnswersMoved, Inputs, Predictions
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.run import ModelCache, ModelState, ProgressOption, Run
from anchors_widget.model.scores import DecisionScores
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Examples
from anchors_widget.results.evidence import Settings
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.space import LabelledSamples

_CHECKED = 48  # labels that a classifier's scores must agree with, before they replace the rest
_FINGERPRINT = 12  # samples around the input that are sent again, to notice a refit
_PATHS_KEPT = 4
_EFFORT_ALONE = 0.25  # if each sample needs its own call, it is as expensive as a text or an image

Path: TypeAlias = dict[float, GridResult]  # by grid threshold


@dataclass
class _Cached:
    initial: dict[int, InitialSample] = field(default_factory=dict)  # by their size
    paths: Recent[ExplainOptions, Path] = field(default_factory=lambda: Recent(_PATHS_KEPT))


class Session:
    def __init__(
        self, modality: AnyModality, predictor: Predictor, random_state: int, row: Any
    ) -> None:
        self.space: PerturbationSpace = modality.space(row)
        self._modality, self._predictor, self._random_state = modality, predictor, random_state
        self._caches = ModelCache[_Cached]()

    def explain(self, options: ExplainOptions, progress: ProgressOption = False) -> Anchor:
        return self._predictor.run(partial(self.task, options), progress)

    def evaluate(
        self, rule: Any, options: ExplainOptions, progress: ProgressOption = False, data: Any = None
    ) -> Anchor:
        self.space.check_rule(rule)  # a bad rule should fail before the model is called
        return self._predictor.run(partial(self.task, options, rule=rule, data=data), progress)

    def task(
        self, options: ExplainOptions, run: Run, rule: Any = None, data: Any = None
    ) -> Task[Anchor]:
        """Search for a rule unless one is given, and measure it."""
        try:
            return (yield from self._attempt(options, run, rule, data, has_moved=False))
        except AnswersMoved:  # the model is less steady near this input than it was at set-up
            return (yield from self._attempt(options, run.afresh(), rule, data, has_moved=True))

    def _attempt(
        self, options: ExplainOptions, run: Run, rule: Any, data: Any, has_moved: bool
    ) -> Task[Anchor]:
        problem = yield from self._problem(options, run, data, has_moved)
        if rule is None:
            anchor = yield from self._sweep(problem, options)
        else:
            rule = self.space.check_rule(rule, problem.counted)
            measured = yield from self._sampler(problem).measure(rule)
            settings = self._settings(problem, options)
            draft = yield from assemble(self._modality, problem, measured, None, settings)
            anchor = at_threshold(draft, options.threshold, "evaluated")
        yield from run.verify_model()
        return replace(anchor, cost=run.meter.cost)

    def _problem(
        self, options: ExplainOptions, run: Run, data: Any, has_moved: bool
    ) -> Task[AnyProblem]:
        """Gather the real inputs, the initial sample, the sample sizes and the limits."""
        modality, space = self._modality, self.space
        limits = options.max_conditions, options.max_samples
        plan = Plan(options.threshold, options.confidence, *limits, modality.effort)
        plan = replace(plan, real_inputs_veto=modality.real_inputs_veto)
        background = yield from modality.background(run, plan.fingerprint)
        plan = replace(plan, flip_rate_share=modality.flip_rate_share(options.sampler, background))
        if background and background.fingerprint.depends_on_batch:
            plan = replace(plan, effort=min(plan.effort, _EFFORT_ALONE))
        size, known = plan.initial_sample(space.n_parts), self._cached(run.state).initial
        if has_moved:
            known.pop(size, None)
        if size in known:
            run.queue_refit_check(known[size].fingerprint[: plan.fingerprint])
        else:
            known[size] = yield from self._initial_sample(run, background, size, has_moved)
        initial = known[size]
        plan = plan.steered(space.n_parts) if initial.decision_scores else plan
        counted = modality.counted(space, background)
        if data is not None:
            counted = yield from modality.label(data, run)
        # A cached initial sample is charged too, so that the result does not depend on the cache.
        spent = size + 2 * plan.fingerprint + 1 + initial.n_resent
        seconds = math.inf if options.max_seconds is None else options.max_seconds
        return Problem(
            run,
            space,
            background,
            counted,
            initial,
            SearchState(initial.checks.copy()),
            plan,
            Budget((options.max_samples or math.inf) - spent, seconds, started=run.meter.started),
            self._random_state,
            options.sampler,
        )

    def _initial_sample(
        self, run: Run, background: Background | None, size: int, has_moved: bool
    ) -> Task[InitialSample]:
        """Label the input and samples around it. With no background, this also checks the model."""
        space, costs_by_sample = self.space, self._modality.costs_by_sample
        # With no background, a few of the samples are spent on sending some inputs twice.
        n_reserved = 0 if background else min(_FINGERPRINT, size // 4 + 1)
        drawn = space.initial_sample(size - n_reserved, stream(self._random_state, space, INITIAL))
        inputs = Inputs(space.build, np.hstack([space.instance(), drawn]), space.largest_batch)
        rows_before = 0 if has_moved else run.meter.rows

        n_watched = int(np.clip(n_reserved, 1, len(inputs)))
        # A model that has to be called twice for labels and scores labels only the first few.
        uses_scores = costs_by_sample and not (run.scores_apart and len(inputs) < 2 * _CHECKED)
        is_split = uses_scores and run.scores_apart
        first = inputs[:_CHECKED] if is_split else inputs
        said = yield from run.predict_around(
            first, "surveying", n_watched, costs_by_sample, has_moved
        )
        label, hits, reader, scores = said.labels[0], said.labels[1:] == said.labels[0], None, None
        if uses_scores:  # only for texts and images
            hits, reader, scores = yield from _read_scores(run, inputs, said, is_split)

        n_resent = 2 * _CHECKED + 1 if is_split else 0
        if not said.is_steady and (background is None or background.fingerprint.is_steady):
            n_resent = run.meter.rows - rows_before - len(inputs)  # it took to find that out
        samples = LabelledSamples(hits, partial(space.bins, drawn), decision_scores=scores)
        fit = self._modality.initial_fit(space, background, samples, label)
        checks = RuleChecks(space, background.tied if background else None)
        checks.remember(drawn, hits)
        if background and background.source_rows is not None:
            checks.remember(background.source_rows, background.labels == label)
        return InitialSample(said[:_FINGERPRINT], fit, checks, reader, n_resent)

    def _sweep(self, problem: AnyProblem, options: ExplainOptions) -> Task[Anchor]:
        """Search at each grid threshold from the default to the requested one, unless cached.

        By default the loop runs once, at 0.95.
        """
        run, threshold = problem.run, options.threshold
        cached = self._path(run.state, options)
        path, is_in_time = dict(cached), True
        known = [path[each] for each in sweep_needed(path, threshold) if each in path]
        _queue_refit_check(run, known[-1] if known else None)
        while (sweep := sweep_needed(path, threshold))[-1] not in path:
            *done, here = sweep[: sum(each in path for each in sweep) + 1]
            before = path[done[-1]] if done else None
            samples = before.samples_left if before else problem.budget.samples
            plan = replace(
                problem.plan,
                threshold=here,
                alpha_share=config.GRID_ALPHA_SHARES[here],
                max_samples=options.max_samples
                and (max(int(samples), 1) if before else options.max_samples),
            )
            budget = replace(problem.budget, samples=samples)
            state = before.state.copy() if before else problem.state
            path[here] = yield from self._search(
                replace(problem, plan=plan, budget=budget, state=state), options, before
            )
            yield from run.verify_model()
            # A result that a time limit cut short is not cached, nor is any that builds on it.
            if is_in_time := is_in_time and budget.stopped_by != "max_seconds":
                cached[here] = path[here]
        return path[sweep[-1]].anchor_at(threshold)

    def _search(
        self, problem: AnyProblem, options: ExplainOptions, before: GridResult | None
    ) -> Task[GridResult]:
        """Find the rule at one grid threshold, given the result at the one before."""
        threshold = problem.plan.threshold
        if before and not before.needs_search_at(threshold):
            return replace(before, threshold=threshold)
        neighbour = before.neighbour_of(threshold) if before else None
        result, measured = yield from self._sampler(problem).find(neighbour)
        if self._modality.is_too_small(problem.sampler):
            result = replace(result, reason="too_few_rows", certificate=None)
        if measured is None:
            assert before is not None
            problem.budget.take_for_examples(0)
            return before.kept_at(problem, result.reason)
        settings = self._settings(problem, options)
        draft = yield from assemble(self._modality, problem, measured, result.certificate, settings)
        return GridResult.of(problem, result, measured, draft)

    def _sampler(self, problem: AnyProblem) -> Sampler:
        """Set aside the samples that the examples will need, and build the sampler."""
        budget, modality = problem.budget, self._modality
        budget.for_examples = budget.take(problem.plan.examples * modality.scores_examples)
        return modality.sampler(problem)

    def _settings(self, problem: AnyProblem, options: ExplainOptions) -> Settings:
        given = {**self._predictor.options.given(), **self._modality.options}
        background, counted, data_rows = problem.background, problem.counted, 0
        if counted is not background and len(counted.labels):
            given["held_out_rows"] = data_rows = counted.size
        return Settings(
            model=self._predictor.model.name,
            reading=problem.initial.fingerprint.decoder.describe(),
            data_rows=background.size if background else data_rows,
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
            model_fingerprint=background.digest if background else "",
        )

    def _cached(self, state: ModelState) -> _Cached:
        return self._caches.setdefault(state, _Cached())

    def _path(self, state: ModelState, options: ExplainOptions) -> Path:
        """The results so far for these options, whatever their threshold."""
        paths, key = self._cached(state).paths, replace(options, threshold=config.DEFAULT_THRESHOLD)
        return paths[key] if key in paths else paths.keep(key, {})

    # The remaining methods serve the widget and `stability`.

    def known(self, options: ExplainOptions) -> Anchor | None:
        """What `explain` would return, if that is cached. The model is not called."""
        path = self._path(self._predictor.state, options)
        last = sweep_needed(path, options.threshold)[-1]
        return path[last].anchor_at(options.threshold) if last in path else None

    def check_model(self) -> None:
        """Make one small call, and forget the results if the model's answers have changed."""

        def check(run: Run) -> Task[None]:
            yield from self._modality.background(run)
            cached = self._cached(run.state)
            for initial in list(cached.initial.values()):
                run.queue_refit_check(initial.fingerprint)
            for path in list(cached.paths.values()):
                _queue_refit_check(run, path.get(config.DEFAULT_THRESHOLD))
            yield from run.verify_model()

        self._predictor.run(check)

    def suggest(self, feature: Hashable, prediction: Any) -> Predicate:
        """A first condition on a feature that the user wants to add to the rule."""
        return self._modality.suggest(self.space, self._background, feature, prediction)

    def covered(self, rule: Rule) -> Bools:
        """Which of the inputs that coverage counts meet a rule."""
        return self._modality.counted(self.space, self._background).meeting(rule)[-1]

    def real_examples(self, anchor: Anchor) -> Examples[Any]:
        """Real inputs that meet an anchor's rule. The model is not called."""
        if (background := self._background) is None:
            return Examples()
        outcome = background.fingerprint.decoder.outcome
        alike = (
            label for label in pd.unique(background.labels) if outcome(label) == anchor.outcome
        )
        return self._modality.real_examples(self.space, background, anchor.rule, next(alike, None))

    @property
    def _background(self) -> Background | None:
        return self._modality.backgrounds.get(self._predictor.state)


def _read_scores(
    run: Run, inputs: Inputs, said: Predictions, is_split: bool
) -> Task[tuple[Bools, DecisionScores | None, Floats | None]]:
    """Which samples keep the prediction, and their decision scores if the model has any.

    Scores say more than labels, and so save expensive samples later. `said` has the predictions for
    all `inputs`, or under `is_split` for only the first few.
    """
    label, reader = said.labels[0], (yield from run.steering_scores(said, "surveying"))
    hits = said.labels[1:] == label
    if reader is None:
        if is_split:
            rest = yield from run.predict(inputs[_CHECKED:], "surveying")
            hits = np.append(hits, rest.labels == label)
        return hits, None, None
    if not is_split:
        return hits, reader, reader.beyond_cut(said.outputs, label)[1:]
    scores = reader.beyond_cut((yield from run.outputs_for(reader, inputs, "surveying")), label)[1:]
    return scores > 0, reader, scores


def _queue_refit_check(run: Run, result: GridResult | None) -> None:
    """A cached rule is not tested again, so a refit that changes its samples must be noticed."""
    if result and result.fingerprint:
        run.queue_refit_check(result.fingerprint)
