"""The base class of the explainers.

Its public methods check their options and hand over to a `Session`. The methods at its end are what
a subclass fills in for its kind of data.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, Self, cast

from anchors_widget._utils.types import Recent, Returned, Task
from anchors_widget._utils.validation import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_threshold,
)
from anchors_widget._version import __version__
from anchors_widget.explain.assemble import Display
from anchors_widget.explain.parallel import run_many
from anchors_widget.explain.path import ExplainOptions
from anchors_widget.explain.problem import Background, Measurement, Problem, Real, Space
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.explain.session import Session, SessionCache
from anchors_widget.explain.trial import measure_rule
from anchors_widget.model.estimators import main_settings
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.run import ModelCache, ModelState, ProgressOption, Run
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.anchors import Anchors, Stability
from anchors_widget.results.display_data import Examples
from anchors_widget.results.evidence import Evidence, SamplerName, Settings, StopReason
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search.budget import Plan
from anchors_widget.search.certify import least_budget
from anchors_widget.search.config import DEFAULT_THRESHOLD
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import InitialFit

_SESSIONS_KEPT = 4


class Explainer(ABC, Generic[Space, Real]):
    noun: ClassVar[str]  # for one input
    samplers: ClassVar[tuple[SamplerName, ...]] = ("perturbed",)
    _together = 8  # explanations that share their calls in explain_many
    _scores_examples = True  # whether examples are made up, and so need a model call of their own
    _flip_rate_share = 1.0  # under 1 for a small table, whose rules get a stricter test
    _options: dict[str, Any]  # those that shape a result, and are listed in its settings

    def __init__(self, predictor: Predictor, sampler: Any, random_state: Any) -> None:
        self.sampler, self._predictor = check_choice("sampler", sampler, self.samplers), predictor
        self._budget: int | None = predictor.budget
        self._check_budget(DEFAULT_THRESHOLD, 0.95)
        self._set_up(check_integer("random_state", random_state, 0))

    @property
    def rows_scored(self) -> int:
        """The number of inputs that this explainer has sent to the model, set-up included."""
        return self._predictor.tally.rows

    def explain(
        self,
        row: Any,
        *,
        threshold: float = 0.95,
        confidence: float = 0.95,
        sampler: SamplerName | None = None,
        max_conditions: int | None = None,
        max_samples: int | None = None,
        max_seconds: float | None = None,
        progress: ProgressOption = True,
    ) -> Anchor:
        """Find a short, broad rule under which the model keeps its prediction for one input.

        The rule is true of `row`. Its precision is the share of samples under the rule that get the
        same prediction, and it is certified with an exact test on fresh samples. The result
        depends only on the model, the data, the options and `random_state`, unless
        `max_seconds` ends the search.

        Parameters
        ----------
        row : Series, one-row frame, dict, named tuple, array, str or image
            The input to explain. It need not be in the data.
        threshold : float, default=0.95
            The precision that the rule must have, from 0.5 to 0.999.
        confidence : float, default=0.95
            A rule whose true precision is under the threshold is certified with a chance of at
            most `1 - confidence`. From 0.5 to 0.9999.
        sampler : {"perturbed", "realistic", "observed"}, optional
            Replaces the explainer's sampler for this call. Texts and images have only the first.
        max_conditions : int, optional
            The most conditions in the rule.
        max_samples : int, optional
            The most inputs to send to the model in this call, from 20 to 100,000,000.
        max_seconds : float, optional
            When to stop searching. The best rule so far is then measured, but not certified.
        progress : bool or callable, default=True
            With True, a progress line appears if the call is slow. A function is called before
            each model call, with a record of `stage`, `calls`, `rows`, `seconds` and an estimate of
            the `seconds_left`, or None. It may raise an exception to stop the work.

        Returns
        -------
        Anchor
            If no rule could be certified, its `status` is "not_reached", and it holds the best
            rule that was found.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> row = X[X["credit_score"] < 600].iloc[0]
        >>> anchor = explainer.explain(row)
        >>> print(anchor.rule, anchor.status)
        credit_score ≤ 640 found
        """
        options = self.checked_options(
            threshold, confidence, sampler, max_conditions, max_samples, max_seconds
        )
        return self._recent_session(row).explain(options, progress)

    def explain_many(
        self,
        rows: Any,
        *,
        n_jobs: int | None = None,
        threshold: float = 0.95,
        confidence: float = 0.95,
        sampler: SamplerName | None = None,
        max_conditions: int | None = None,
        max_samples: int | None = None,
        max_seconds: float | None = None,
        progress: bool = True,
    ) -> Anchors:
        """Explain many inputs, with the same results as `explain` gives for each.

        Up to eight rows of a table share each model call. An input that fails twice is None in
        the result, and `failures` says why. If every input fails, a ValueError is raised. After an
        interrupt, the finished anchors are returned. An anchor's `cost` includes the shared calls.

        Parameters
        ----------
        rows : table, or list of inputs
            The inputs to explain.
        n_jobs : int, optional
            The number of joblib workers, or -1 for all cores. `joblib.parallel_config` chooses the
            backend. Workers take seconds to start, so they pay off from some hundreds of rows.
        threshold, confidence, sampler, max_conditions, max_samples, max_seconds
            As for `explain`. The limits apply to each input.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        Anchors
            One anchor for each input, in the order given.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> anchors = explainer.explain_many(X[:3], progress=False)
        >>> anchors[2] == explainer.explain(X.iloc[2])
        True
        """
        options = self.checked_options(
            threshold, confidence, sampler, max_conditions, max_samples, max_seconds
        )
        inputs = self.split(rows)
        work = partial(self._explain_chunk, options)
        self._prepare_for_many(n_jobs, progress)
        outcomes, interrupted = self._run_many(work, inputs, n_jobs, progress)
        return Anchors(outcomes, interrupted, self._index_labels(inputs)[: len(outcomes)])

    def evaluate(
        self,
        row: Any,
        rule: Any,
        *,
        threshold: float = 0.95,
        confidence: float = 0.95,
        sampler: SamplerName | None = None,
        data: Any = None,
        progress: ProgressOption = True,
    ) -> Anchor:
        """Measure the precision and the coverage of a rule that you wrote.

        The rule is measured against the model's current prediction for `row`. To test a stored
        rule against its stored prediction, use `TabularExplainer.recheck`.

        Parameters
        ----------
        row : Series, one-row frame, dict, named tuple, array, str or image
            The input whose prediction the rule should keep. It must meet the rule.
        rule : Rule, str or list
            For a table, a rule, its text, or a list of predicates. For a text or an image, the
            names of the words or patches to keep.
        threshold, confidence, sampler, progress
            As for `explain`.
        data : table or list of str, optional
            Other real inputs, such as held-out rows, on which to count the coverage and the real
            precision.

        Returns
        -------
        Anchor
            Its `status` is "evaluated". A rule that you wrote is never called certified.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> row = X[X["credit_score"] < 600].iloc[0]
        >>> explainer.evaluate(row, "credit_score <= 620").precision
        1.0
        """
        if rule is None:
            raise TypeError(
                "rule must be a Rule, a line of text or a list of predicates; got None."
            )
        options = self.checked_options(threshold, confidence, sampler, certifies=False)
        return self._recent_session(row).evaluate(rule, options, progress, data)

    def stability(self, row: Any, *, n_seeds: int = 5, **options: Any) -> Stability:
        """Explain one input under several seeds, to see how much its rule depends on chance.

        Parameters
        ----------
        row : Series, one-row frame, dict, named tuple, array, str or image
            The input to explain.
        n_seeds : int, default=5
            The number of seeds, from 2 to 100, starting at the explainer's `random_state`.
        **options
            The keywords of `explain`.

        Returns
        -------
        Stability
            The `anchors`, the mean `overlap` of the inputs that they cover, and how often they
            name each of the `features`.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, y = aw.make_loans(1000)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> row = X[X["credit_score"] < 600].iloc[0]
        >>> explainer.stability(row, n_seeds=2).overlap
        1.0
        """
        n_seeds = check_integer("n_seeds", n_seeds, 2, 100)
        anchors = [self.explain(row, **options)]
        for offset in range(1, n_seeds):
            other = self._copy()
            other._set_up(self.random_state + offset)
            anchors.append(other.explain(row, **options))
        session = self.session(row)
        return Stability.of(anchors, [session.covered(anchor.rule) for anchor in anchors])

    # The next three methods serve the widget, and are not public.

    @property
    def model_version(self) -> int:
        """Rises each time that the model turns out to have been refitted."""
        return self._predictor.state.version

    def checked_options(
        self, threshold: Any, confidence: Any, sampler: Any, *limits: Any, certifies: bool = True
    ) -> ExplainOptions:
        """`limits` are `max_conditions`, `max_samples` and `max_seconds`, as far as given."""
        conditions, samples, seconds = (*limits, None, None, None)[:3]
        seconds = check_number("max_seconds", math.inf if seconds is None else seconds, 0, math.inf)
        options = ExplainOptions(
            check_threshold(threshold),
            check_number("confidence", confidence, 0.5, 0.9999),
            check_choice("sampler", self.sampler if sampler is None else sampler, self.samplers),
            None if conditions is None else check_integer("max_conditions", conditions, 0),
            None if samples is None else check_integer("max_samples", samples, 20, 100_000_000),
            None if seconds == math.inf else seconds,
        )
        if certifies:
            self._check_budget(options.threshold, options.confidence)
        return options

    def _check_budget(self, threshold: float, confidence: float) -> None:
        least = least_budget(Plan(threshold, confidence, flip_rate_share=self._flip_rate_share))
        if self._budget and self._budget < least:
            raise ValueError(
                f"budget must be at least {least:,} to certify a rule at threshold {threshold:g} "
                f"and confidence {confidence:g}; got {self._budget:,}."
            )

    def session(self, row: Any) -> Session[Space, Real]:
        return Session(self, self._space(row), ModelCache())

    def _recent_session(self, row: Any) -> Session[Space, Real]:
        """The session for an input. The latest few inputs keep their cached results."""
        space = self._space(row)
        kept = self._recent.get(space.identity, (space, ModelCache[SessionCache]()))
        return Session(self, *self._recent.keep(space.identity, kept))

    def _set_up(self, random_state: int) -> None:
        """The counterpart of `fit`: have the model label the real inputs, and cache the labels."""
        self.random_state, self._backgrounds = random_state, ModelCache[Real]()
        self._recent = Recent[Hashable, tuple[Space, ModelCache[SessionCache]]](_SESSIONS_KEPT)
        self._predictor.run(self._background, progress=True)

    def _copy(self) -> Self:
        """A copy that shares no cached answer with this explainer."""
        other = copy.copy(self)
        other._predictor = copy.copy(self._predictor)
        other._predictor.state = ModelState()
        return other

    def _background(self, run: Run, n_checked: int | None = None) -> Task[Real]:
        """The real inputs with the model's current labels, or None if there are no real inputs."""
        if is_new := run.state not in self._backgrounds:
            allowance, task = run.meter.allowance, self._label_background(run)
            run.meter.start_step()  # set-up has a budget of its own
            self._backgrounds[run.state] = cast(Real, task and (yield from task))
            run.meter.allowance = allowance
        if (background := self._backgrounds[run.state]) is not None:
            run.known = background.fingerprint[:n_checked]
            if not is_new:
                run.queue_check(run.known)
        return background

    def _check_background(self, run: Run) -> Task[Real]:
        background = yield from self._background(run)
        yield from run.verify_model()
        return background

    def _prepare_for_many(self, n_jobs: Any, progress: Any) -> Real:
        """Check the options and the model once, and not in every job or worker."""
        if n_jobs is not None and check_integer("n_jobs", n_jobs, -1024, 1024) == 0:
            raise ValueError("n_jobs must be a number of workers, or -1 for all cores; got 0.")
        check_flag("progress", progress)
        return self._predictor.run(self._check_background, retry=True)

    @property
    def _run_many(self) -> Callable[..., tuple[list[Any], bool]]:
        return partial(run_many, self._predictor.tally, noun=self.noun, chunk=self._together)

    def _explain_chunk(
        self, options: ExplainOptions, rows: dict[int, Any]
    ) -> Iterator[tuple[int, Anchor | Exception]]:
        # Under a time limit, one input must not wait for the others.
        for some in [rows] if options.max_seconds is None else [{i: rows[i]} for i in rows]:
            yield from self._run_each(lambda row, run: self.session(row).task(options, run), some)

    def _run_each(
        self, job: Callable[[Any, Run], Task[Returned]], inputs: dict[int, Any]
    ) -> Iterator[tuple[int, Returned | Exception]]:
        """Run a job for each input, sharing their model calls. Yields each result with its key."""
        keys, jobs = list(inputs), [partial(job, each) for each in inputs.values()]
        return ((keys[index], result) for index, result in self._predictor.run_together(jobs))

    def _settings(self, problem: Problem, options: ExplainOptions) -> Settings:
        given = {**self._predictor.options.given(), **self._options}
        if self._budget:
            given["budget"] = self._budget
        background, counted, data_rows = problem.background, problem.counted, 0
        if counted is not background and len(counted.labels):
            given["held_out_rows"] = data_rows = counted.size
        return Settings(
            model=self._predictor.model.name,
            reading=problem.initial.fingerprint.decoder.describe(),
            data_rows=background.size if background else data_rows,
            features=problem.space.n_parts,
            random_state=self.random_state,
            version=__version__,
            options=tuple((name, repr(value)) for name, value in given.items()),
            model_settings=main_settings(self._predictor.model.estimator),
            model_fingerprint=background.digest if background else "",
            **{name: value for name, value in vars(options).items() if name != "threshold"},
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_recent": Recent(_SESSIONS_KEPT)}

    # The remaining methods depend on the kind of data.

    @abstractmethod
    def split(self, rows: Any) -> Sequence[Any]:
        """The single inputs in what the user passed, which may be one input or many."""

    def _split_copy(self, rows: Any) -> Sequence[Any]:
        """As `split`, but later changes to `rows` do not affect the result."""
        return list(self.split(rows))

    def _index_labels(self, inputs: Sequence[Any]) -> list[Any]:
        """The index label, or None, of each input from `split`, even of an unreadable one."""
        return [None] * len(inputs)

    @abstractmethod
    def _space(self, row: Any) -> Space:
        """Check one input, and return the space of samples around it."""

    def _label_background(self, run: Run) -> Task[Real] | None:
        """Check the model on the real inputs, and label them. None if there are none."""
        return None

    def _label(self, data: Any, run: Run) -> Task[Background]:
        """Label other real inputs, such as held-out ones."""
        raise TypeError(f"This explainer has no real {self.noun}s to count, so it takes no data.")

    def _choose_sampler(self, problem: Problem[Space, Real]) -> None:
        """Adapt a new problem to the sampler that it names. It starts with the perturbed one."""

    @abstractmethod
    def _initial_fit(
        self,
        problem: Problem[Space, Real],
        samples: LabelledSamples,
        checks: RuleChecks,
        label: Any,
    ) -> InitialFit:
        """The starting point of every search. It may give `checks` more labelled samples."""

    @abstractmethod
    def _find(self, problem: Problem[Space, Real]) -> Task[Measurement | StopReason]:
        """Search at one grid threshold. A reason alone means that the previous rule stays."""

    def _measure(self, problem: Problem[Space, Real], rule: Rule) -> Task[Measurement]:
        return measure_rule(problem, rule)

    @abstractmethod
    def _display(
        self, problem: Problem[Space, Real], measured: Measurement, evidence: Evidence
    ) -> Task[Display]: ...

    @abstractmethod
    def _suggest(self, session: Session[Space, Real], feature: Hashable, outcome: Any) -> Predicate:
        """A first condition on a feature that the user wants to add to the rule."""

    def _real_examples(
        self, session: Session[Space, Real], rule: Rule, label: Any
    ) -> Examples[Any]:
        """Real inputs that meet a rule. Only a live view shows them, and no result stores them."""
        return Examples()
