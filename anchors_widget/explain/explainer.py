"""The methods that every explainer has. Each checks its options and hands over to a `Session`."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

from anchors_widget._utils.types import Recent, Returned, Task
from anchors_widget._utils.validation import check_choice, check_flag, check_integer
from anchors_widget.explain.interfaces import AnyModality
from anchors_widget.explain.parallel import run_many
from anchors_widget.explain.path import ExplainOptions
from anchors_widget.explain.session import Session
from anchors_widget.model.predictor import Job, Predictor
from anchors_widget.model.run import ModelState, ProgressOption, Run
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.anchors import Anchors, Stability
from anchors_widget.results.evidence import SamplerName

_SESSIONS_KEPT = 4
_TOGETHER = 8  # explanations that share their calls in explain_many


class Explainer:
    samplers: ClassVar[tuple[SamplerName, ...]] = ("perturbed",)

    def __init__(
        self,
        predictor: Predictor,
        modality_for: Callable[[int], AnyModality],
        sampler: Any,
        random_state: Any,
    ) -> None:
        """`modality_for` takes the seed, because the seed chooses the real inputs to sample."""
        self.sampler = check_choice("sampler", sampler, self.samplers)
        self._predictor, self._modality_for = predictor, modality_for
        self._set_up(check_integer("random_state", random_state, 0))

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
            each model call, with a record of `stage`, `calls`, `rows` and `seconds`. It may raise
            an exception to stop the work.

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
        chunk = self._prepare_for_many(n_jobs, progress)
        outcomes, interrupted = run_many(work, inputs, chunk, n_jobs, progress, self.noun)
        return Anchors(outcomes, interrupted, self._modality.index_labels(inputs)[: len(outcomes)])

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
        options = self.checked_options(threshold, confidence, sampler)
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
            other = copy.copy(self)
            other._set_up(self.random_state + offset)
            anchors.append(other.explain(row, **options))
        session = self.session(row)
        return Stability.of(anchors, [session.covered(anchor.rule) for anchor in anchors])

    # The next six methods serve the widget, and are not public.

    @property
    def noun(self) -> str:
        return self._modality.noun

    @property
    def model_version(self) -> int:
        """Rises each time that the model turns out to have been refitted."""
        return self._predictor.state.version

    def split(self, rows: Any) -> Sequence[Any]:
        """The single inputs that `rows` holds: one, or many."""
        return self._modality.split(rows)

    def _split_copy(self, rows: Any) -> Sequence[Any]:
        return self._modality.split_copy(rows)

    def checked_options(
        self, threshold: Any, confidence: Any, sampler: Any, *limits: Any
    ) -> ExplainOptions:
        sampler = self.sampler if sampler is None else sampler
        return ExplainOptions(threshold, confidence, sampler, *limits).checked(self.samplers)

    def session(self, row: Any) -> Session:
        return Session(self._modality, self._predictor, self.random_state, row)

    def _recent_session(self, row: Any) -> Session:
        """The session for an input. The latest few are kept, with their cached results."""
        new = self.session(row)
        return self._sessions.keep(new.space.identity, self._sessions.get(new.space.identity, new))

    def _set_up(self, random_state: int) -> None:
        """The counterpart of `fit`: have the model label the real inputs, and cache the labels."""
        self.random_state, self._modality = random_state, self._modality_for(random_state)
        self._sessions: Recent[Hashable, Session] = Recent(_SESSIONS_KEPT)
        self._predictor = copy.copy(self._predictor)
        self._predictor.state = ModelState()
        self._predictor.run(self._modality.background, progress=True)

    def _check_background(self, run: Run) -> Task[None]:
        yield from self._modality.background(run)
        yield from run.verify_model()

    def _prepare_for_many(self, n_jobs: Any, progress: Any) -> int:
        """Check the options and the model. Returns how many inputs should share their calls."""
        if n_jobs is not None and check_integer("n_jobs", n_jobs, -1024, 1024) == 0:
            raise ValueError("n_jobs must be a number of workers, or -1 for all cores; got 0.")
        check_flag("progress", progress)
        self._run_with_retry(self._check_background)  # once, and not in every job or worker
        return 1 if self._modality.costs_by_sample else _TOGETHER

    def _run_with_retry(self, job: Job[Returned], progress: bool = False) -> Returned:
        try:
            return self._predictor.run(job, progress)
        except Exception:  # the error may be temporary, if the model is a web service
            return self._predictor.run(job, progress)

    def _explain_chunk(
        self, options: ExplainOptions, rows: dict[int, Any]
    ) -> Iterator[tuple[int, Anchor | Exception]]:
        def job(position: int, run: Run) -> Task[Anchor]:
            return self.session(rows[position]).task(options, run)

        # Under a time limit, one input must not wait for the others.
        for group in [list(rows)] if options.max_seconds is None else [[each] for each in rows]:
            yield from self._run_each(job, group)

    def _run_each(
        self, job: Callable[[int, Run], Task[Returned]], positions: list[int]
    ) -> Iterator[tuple[int, Returned | Exception]]:
        for index, result in self._predictor.run_together([partial(job, i) for i in positions]):
            outcome = result
            if isinstance(result, Exception):  # the error may be temporary, so try once more
                ((_, outcome),) = self._predictor.run_together([partial(job, positions[index])])
            yield positions[index], outcome

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_sessions": Recent(_SESSIONS_KEPT)}
