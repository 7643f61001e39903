"""A session does all the work on one explained input, and caches it for later calls.

It labels an initial sample around the input, has the explainer search at each grid threshold that
the request needs, and assembles the anchor. Read it from `Session.task` down.
"""

import copy
import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Bools, Recent, Task
from anchors_widget.explain.assemble import at_threshold, draft_anchor, evidence_of
from anchors_widget.explain.path import ExplainOptions, sweep_needed
from anchors_widget.explain.problem import (
    INITIAL,
    MEASURE,
    SAMPLING,
    Background,
    GridResult,
    InitialSample,
    Measurement,
    Problem,
    Real,
    SearchState,
    Space,
    stream,
)
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.model.checks import predict_around
from anchors_widget.model.run import ModelCache, ModelState, ProgressOption, Run
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import Examples
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import KEPT, PartsSpace, PerturbationSpace
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.space import LabelledSamples

if TYPE_CHECKING:
    from anchors_widget.explain.explainer import Explainer

_CHECKED = 48  # labels that a classifier's scores must agree with, before they replace the rest
_CHECKED_SHARE = 0.02  # of a budget
_FINGERPRINT = 12  # samples around the input that are sent again, to notice a refit
_SENT_AGAIN = 3  # the input goes with its samples, alone, and as a check of the model
_PATHS_KEPT = 4
_LOW_EFFORT = 0.25  # for texts, images, and rows that each need a call of their own

Path: TypeAlias = dict[float, GridResult]  # by grid threshold


@dataclass
class SessionCache:
    initial: dict[int, InitialSample] = field(default_factory=dict)  # by their size
    paths: Recent[ExplainOptions, Path] = field(default_factory=lambda: Recent(_PATHS_KEPT))

    def path(self, options: ExplainOptions) -> Path:
        """The results so far for these options, whatever their threshold."""
        key = replace(options, threshold=config.DEFAULT_THRESHOLD)
        return self.paths[key] if key in self.paths else self.paths.keep(key, {})


class Session(Generic[Space, Real]):
    def __init__(
        self, explainer: "Explainer[Space, Real]", space: Space, caches: ModelCache[SessionCache]
    ) -> None:
        self._explainer, self._predictor = explainer, explainer._predictor
        self.space, self._caches = space, caches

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
        problem = yield from self._problem(options, run)
        if rule is None:
            anchor = yield from self._sweep(problem, options)
        else:
            if data is not None:
                rows_left = run.rows_left
                problem.counted = yield from self._explainer._label(data, run)
                problem.budget.take((rows_left - run.rows_left) * bool(run.meter.budget))
            counted = problem.counted
            rule = counted.as_counted(self.space.check_rule(rule, counted.features_with_gaps))
            self._reserve_examples(problem)
            measured = yield from self._explainer._measure(problem, rule)
            draft = yield from self._draft(problem, measured, options)
            anchor = at_threshold(draft, options.threshold, "evaluated")
        yield from run.verify_model()
        return replace(anchor, cost=run.meter.cost)

    def _problem(self, options: ExplainOptions, run: Run) -> Task[Problem[Space, Real]]:
        """Gather the real inputs, the initial sample, the sample sizes and the limits."""
        space, seed = self.space, self._explainer.random_state
        limit = min(filter(None, (options.max_samples, run.meter.budget)), default=None)
        effort = 1 if space.is_table else _LOW_EFFORT
        plan = Plan(options.threshold, options.confidence, options.max_conditions, limit, effort)
        background = yield from self._explainer._background(run, plan.fingerprint)
        if background is not None and background.fingerprint.depends_on_batch:
            effort = _LOW_EFFORT
        # Another text that has the rule's words is no sample of this one, so it has no veto.
        plan = replace(plan, effort=effort, real_inputs_veto=space.is_table)
        problem = Problem(run, space, background, plan, seed, options.sampler, space.sample)
        self._explainer._choose_sampler(problem)

        size, known = plan.initial_sample(space.n_parts), self._cache(run.state).initial
        run.meter.expect(size + plan.race + plan.certify + plan.for_steps)
        if size in known and not run.is_restart:
            run.queue_check(known[size].fingerprint[: plan.fingerprint])
        else:
            known[size] = yield from self._initial_sample(problem, size)
        problem.initial = initial = known[size]
        if initial.decision_scores and not space.is_table:
            problem.plan = problem.plan.with_scores(space.n_parts)
        # A cached initial sample is charged too, so that the result does not depend on the cache.
        left = (limit or math.inf) - (size + plan.fingerprint + _SENT_AGAIN + initial.n_resent)
        left = min(left, run.rows_left) if run.meter.budget else left  # a restart has spent some
        seconds = math.inf if options.max_seconds is None else options.max_seconds
        problem.budget = Budget(left, seconds, started=run.meter.started)
        problem.state = SearchState(copy.copy(initial.checks))
        problem.counted, problem.rng = _counted(space, background), stream(seed, space, MEASURE)
        return problem

    def _initial_sample(self, problem: Problem[Space, Real], size: int) -> Task[InitialSample]:
        """Label the input and samples around it. With no background, this also checks the model."""
        run, space, background = problem.run, self.space, problem.background
        # With no background, a few of the samples are spent on sending some inputs twice.
        n_reserved = 0 if background else min(_FINGERPRINT, size // 4 + 1)
        rng = stream(problem.random_state, space, INITIAL)
        drawn = space.initial_sample(size - n_reserved, rng)
        inputs = problem.inputs(np.hstack([space.instance(), drawn]))
        # Decision scores say more than labels, and so save expensive samples. If they take a call
        # of their own, only the first few inputs are labelled, to make sure that the two agree.
        reader = None if background is None else background.score_reader
        is_guided = background is None or background.is_guided_by_scores
        is_apart = is_guided and run.model.has_scores_apart
        n_checked = 1 if reader else min(run.share(_CHECKED, _CHECKED_SHARE), size // 4 + 1)
        first = inputs[:n_checked] if is_apart else inputs
        said = yield from predict_around(run, first, SAMPLING, n_reserved or 1, not space.is_table)
        if not is_apart:  # a budget may have run short, if the model turned out to be unsteady
            inputs, drawn = said.inputs, drawn[:, : len(said.inputs) - 1]
        reader = reader or (yield from run.read_scores(said, SAMPLING))[0]
        guide = reader if is_guided and reader.knows_cut and said.noise is None else None
        label, scores = said.labels[0], None
        if guide:
            outputs = (
                (yield from run.outputs_for(guide, inputs, SAMPLING)) if is_apart else said.outputs
            )
            scores = guide.beyond_cut(outputs, label)[1:]
            hits = scores > 0 if is_apart else said.labels[1:] == label
            model_score = guide.model_score(outputs, label)
        else:
            rest = yield from run.predict(inputs[len(said.inputs) :], SAMPLING)
            hits = np.append(said.labels[1:], rest.labels) == label
            model_score = yield from run.model_score(reader, said[:1], SAMPLING)

        n_resent = 2 * n_checked + 1 if is_apart else int(bool(reader.method))
        if not said.is_steady and (background is None or background.fingerprint.is_steady):
            n_resent = run.meter.rows - len(inputs)  # as many as it took to find that out
        checks = RuleChecks(space, None if background is None else background.as_counted)
        checks.remember(drawn, hits)
        samples = LabelledSamples(hits, partial(space.bins, drawn), decision_scores=scores)
        fit = self._explainer._initial_fit(problem, samples, checks, label)
        return InitialSample(said[:_FINGERPRINT], fit, checks, guide, model_score, n_resent)

    def _sweep(self, problem: Problem[Space, Real], options: ExplainOptions) -> Task[Anchor]:
        """Search at each grid threshold from the default to the requested one, unless cached.

        By default the loop runs once, at 0.95.
        """
        run, threshold = problem.run, options.threshold
        cached = self._cache(run.state).path(options)
        path, is_in_time = dict(cached), True
        needed = partial(sweep_needed, path, threshold, run.meter.budget)
        known = [path[each] for each in needed() if each in path]
        # A cached rule is not tested again, so a refit that changes its samples must be noticed.
        if known and known[-1].fingerprint:
            run.queue_check(known[-1].fingerprint)
        while (sweep := needed())[-1] not in path:
            *done, here = sweep[: sum(each in path for each in sweep) + 1]
            problem.move_to(here, path[done[-1]] if done else None)
            path[here] = yield from self._search(problem, options)
            yield from run.verify_model()
            # A result that a time limit cut short is not cached, nor is any that builds on it.
            if is_in_time := is_in_time and problem.budget.stopped_by != "max_seconds":
                cached[here] = path[here]
        return _anchor_at(path[sweep[-1]], threshold)

    def _search(self, problem: Problem[Space, Real], options: ExplainOptions) -> Task[GridResult]:
        """Find the rule at one grid threshold, given the result at the one before."""
        before, plan, budget = problem.before, problem.plan, problem.budget
        was_certified = before is not None and before.holds_at(before.threshold)
        if before:
            # No rule is broader than the empty one, and none is found above a failed threshold.
            is_settled = problem.has_fallback and not (problem.is_broadening and before.candidate)
            if is_settled or not (problem.is_broadening or was_certified):
                return replace(before, threshold=plan.threshold)
        self._reserve_examples(problem)
        found = yield from self._explainer._find(problem)
        if not isinstance(found, Measurement):
            assert before is not None
            budget.take_for_examples(0)
            reason = found if found != "exhausted" or was_certified else before.reason
            kept = replace(before, threshold=plan.threshold, reason=reason)
            return replace(kept, state=problem.state, samples_left=budget.samples)

        draft = yield from self._draft(problem, found, options)
        # A rule that a time limit chose is never certified, because no other call would repeat it.
        certificate = None if found.reason == "max_seconds" else found.certificate
        real_bound = plan.real_upper_bound(draft.evidence.real_precision)
        highest = min(certificate.lower_bound if certificate else 0, real_bound, found.upper_bound)
        is_vetoed = real_bound < plan.threshold <= (draft.evidence.precision.share or 0)
        reason = "real_rows_disagree" if is_vetoed else found.reason
        progress = plan.threshold, reason, problem.state, budget.samples
        return GridResult(*progress, draft, highest, found.candidate, found.fingerprint)

    def _reserve_examples(self, problem: Problem) -> None:
        wanted = problem.plan.examples * self._explainer._scores_examples
        problem.budget.for_examples = problem.budget.take(wanted)

    def _draft(
        self, problem: Problem[Space, Real], measured: Measurement, options: ExplainOptions
    ) -> Task[Anchor]:
        evidence = evidence_of(problem, measured)
        shown = yield from self._explainer._display(problem, measured, evidence)
        settings = self._explainer._settings(problem, options)
        return draft_anchor(problem, measured, evidence, settings, shown)

    def _cache(self, state: ModelState) -> SessionCache:
        return self._caches.setdefault(state, SessionCache())

    # The remaining methods serve the widget and `stability`.

    @property
    def background(self) -> Real | None:
        """The labelled real inputs, if there are any yet. The model is not called."""
        return self._explainer._backgrounds.get(self._predictor.state)

    def known(self, options: ExplainOptions) -> Anchor | None:
        """What `explain` would return, if that is cached. The model is not called."""
        path = self._cache(self._predictor.state).path(options)
        last = sweep_needed(path, options.threshold, self._predictor.budget)[-1]
        return _anchor_at(path[last], options.threshold) if last in path else None

    def check_model(self) -> None:
        """Make one small call, and forget the results if the model's answers have changed."""

        def check(run: Run) -> Task[None]:
            yield from self._explainer._background(run)
            cache = self._cache(run.state)
            defaults = [path.get(config.DEFAULT_THRESHOLD) for path in list(cache.paths.values())]
            for each in (*list(cache.initial.values()), *defaults):
                if each and each.fingerprint:
                    run.queue_check(each.fingerprint)
            yield from run.verify_model()

        self._predictor.run(check)

    def suggest(self, feature: Hashable, prediction: Any) -> Predicate:
        """A first condition on a feature that the user wants to add to the rule."""
        return self._explainer._suggest(self, feature, prediction)

    def covered(self, rule: Rule) -> Bools:
        """Which of the inputs that coverage counts meet a rule."""
        return _counted(self.space, self.background).meeting(rule)[-1]

    def real_examples(self, anchor: Anchor) -> Examples[Any]:
        """Real inputs that meet an anchor's rule. The model is not called."""
        if (background := self.background) is None:
            return Examples()
        outcome, labels = background.fingerprint.decoder.outcome, pd.unique(background.labels)
        label = next((each for each in labels if outcome(each) == anchor.outcome), None)
        return self._explainer._real_examples(self, anchor.rule, label)


def _anchor_at(result: GridResult, threshold: float) -> Anchor:
    reason = "certified" if result.holds_at(threshold) else result.reason
    return at_threshold(result.draft, threshold, reason)


def _counted(space: PerturbationSpace, background: Background | None) -> Background:
    """The inputs that coverage is a share of. Only a text or an image can have no real ones."""
    return background or _RandomChanges(cast(PartsSpace, space))


class _RandomChanges(Background):
    """With no real inputs, coverage is the share of random samples that keep the rule's parts."""

    labels = np.empty(0, dtype=object)

    def __init__(self, space: PartsSpace) -> None:
        self._index, self._bins = space.index, space.search_space.base
        self.size = self._bins.shape[1]

    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        is_kept = self._bins[self._index[predicate.feature]] == KEPT
        return among if labelled else among & is_kept
