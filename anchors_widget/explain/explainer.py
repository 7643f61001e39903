"""The methods that every explainer has."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

from anchors_widget._utils.types import Recent, Returned, Task
from anchors_widget._utils.validation import check_choice, check_flag, check_integer
from anchors_widget.explain.modality import AnyModality
from anchors_widget.explain.parallel import run_many
from anchors_widget.explain.path import ExplainOptions
from anchors_widget.explain.session import Session
from anchors_widget.model.predictor import Job, Predictor
from anchors_widget.model.progress import ProgressOption
from anchors_widget.model.run import ModelState, Run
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
        """`modality_for` takes the seed, since which real inputs are sampled depends on it."""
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
        """Find the broadest short rule under which the model keeps its prediction.

        Parameters
        ----------
        row
            The input to explain.
        threshold : float, from 0.5 to 0.999
            The precision that the rule must have.
        confidence : float, from 0.5 to 0.9999
            A rule under the threshold is certified with a chance of at most 1 - confidence.
        sampler : {"perturbed", "realistic", "observed"}, optional
            In place of the explainer's own, for this call.
        max_conditions, max_samples : int, optional
            Limits on the length of the rule and on the inputs sent to the model.
        max_seconds : float, optional
            When to stop searching. The best rule so far is then measured, on few samples.
        progress : bool or callable
            True prints a line once a run turns out to be slow. A function gets a `Progress`
            before each model call, and may raise to stop the run.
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
        """Explain each of many inputs, with the same results as `explain` gives one by one.

        An input that fails twice is None in the result, and an interrupt returns what is finished.

        Parameters
        ----------
        rows
            A table, or a list of inputs.
        n_jobs : int, optional
            The number of joblib workers; -1 for all cores. `joblib.parallel_config` applies.
        progress : bool
            Whether to show a progress bar.

        The other parameters are those of `explain`, and apply to each input.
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
        """Measure a rule that you wrote or edited. The result is never called certified.

        Parameters
        ----------
        row
            The input whose prediction the rule should keep. It must meet the rule.
        rule : Rule, str, or a list of predicates
        data : optional
            Other real inputs, such as held-out rows, for the coverage and the real precision.

        The other parameters are those of `explain`.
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
        n_seeds : int
            The seeds are the explainer's own and those that follow it.
        **options
            The keywords of `explain`.
        """
        n_seeds = check_integer("n_seeds", n_seeds, 2, 100)
        anchors = [self.explain(row, **options)]
        for offset in range(1, n_seeds):
            other = copy.copy(self)
            other._set_up(self.random_state + offset)
            anchors.append(other.explain(row, **options))
        session = self.session(row)
        return Stability.of(anchors, [session.covered(anchor.rule) for anchor in anchors])

    # The next six serve the widget, and are no part of the public interface.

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
        """The latest few sessions are kept, with what they have learnt."""
        new = self.session(row)
        return self._sessions.keep(new.space.identity, self._sessions.get(new.space.identity, new))

    def _set_up(self, random_state: int) -> None:
        """All that depends on the seed and not on the explained input."""
        self.random_state, self._modality = random_state, self._modality_for(random_state)
        self._sessions: Recent[Hashable, Session] = Recent(_SESSIONS_KEPT)
        self._predictor = copy.copy(self._predictor)
        self._predictor.state = ModelState()
        self._predictor.run(self._modality.background, progress=True)

    def _check_background(self, run: Run) -> Task[None]:
        yield from self._modality.background(run)
        yield from run.check()

    def _prepare_for_many(self, n_jobs: Any, progress: Any) -> int:
        """Returns how many inputs should share their calls."""
        if n_jobs is not None and check_integer("n_jobs", n_jobs, -1024, 1024) == 0:
            raise ValueError("n_jobs must be a number of workers, or -1 for all cores; got 0.")
        check_flag("progress", progress)
        self._run_with_retry(self._check_background)  # here, and not by every job or worker
        return 1 if self._modality.costs_by_sample else _TOGETHER

    def _run_with_retry(self, job: Job[Returned], progress: bool = False) -> Returned:
        try:
            return self._predictor.run(job, progress)
        except Exception:  # which may be a passing error, as of a service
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
            if isinstance(result, Exception):  # which may be a passing one, as of a service
                ((_, outcome),) = self._predictor.run_together([partial(job, positions[index])])
            yield positions[index], outcome

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_sessions": Recent(_SESSIONS_KEPT)}
