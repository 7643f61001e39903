"""The methods that every explainer has."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

from anchors_widget._utils.validation import check_callable, check_choice, check_flag, check_integer
from anchors_widget._version import __version__
from anchors_widget.explain.assemble import assemble
from anchors_widget.explain.caller import Ask, Caller, Progress
from anchors_widget.explain.case import Case, Measurement
from anchors_widget.explain.lockstep import run_tasks
from anchors_widget.explain.opening import GuardedCalls, Opening, open_case
from anchors_widget.explain.parallel import Deliver, explain_all, in_words
from anchors_widget.explain.request import Request
from anchors_widget.explain.run import Finding, Run
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.fingerprint import Guard, ModelChanged
from anchors_widget.model.output_options import OutputOptions
from anchors_widget.records.evidence import SamplerName, Settings
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.anchors import Anchors
from anchors_widget.results.stability import Stability

_OPENINGS_KEPT = 4


class Explainer(ABC):
    noun: ClassVar[str]  # for one input
    samplers: ClassVar[tuple[SamplerName, ...]] = ("perturbed",)
    _effort: ClassVar[float] = 1.0
    _in_lockstep: ClassVar[int] = 8  # how many explanations share their calls in explain_many

    def __init__(
        self, model: Any, output: OutputOptions, sampler: Any, batch_size: Any, random_state: Any
    ) -> None:
        self.sampler = check_choice("sampler", sampler, self.samplers)
        self.random_state = check_integer("random_state", random_state, 0)
        self._batch_size = check_integer("batch_size", batch_size, 1)
        self._output = output
        self._model = ModelAdapter(model, output.wants)
        self._openings: dict[tuple[bytes, int], Opening] = {}
        self._generation = 0  # rises each time the model turns out to have changed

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
        progress: bool | Callable[[Progress], None] = True,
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
        sampler : {"perturbed", "observed"}, optional
            In place of the explainer's own, for this call.
        max_conditions, max_samples : int, optional
            Limits on the length of the rule and on the inputs sent to the model.
        max_seconds : float, optional
            When to stop searching. One small call follows, to measure the best rule so far.
        progress : bool or callable
            True prints a line once a run turns out to be slow. A function gets a `Progress`
            before each model call, and may raise to stop the run.
        """
        request = self._request(
            threshold,
            confidence,
            sampler,
            max_conditions=max_conditions,
            max_samples=max_samples,
            max_seconds=max_seconds,
        )
        return self._answer(row, request, progress)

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

        An input that fails is None in the result, and an interrupt returns what is finished.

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
        request = self._request(
            threshold,
            confidence,
            sampler,
            max_conditions=max_conditions,
            max_samples=max_samples,
            max_seconds=max_seconds,
        )
        if n_jobs is not None and check_integer("n_jobs", n_jobs, -1024, 1024) == 0:
            raise ValueError("n_jobs must be a number of workers, or -1 for all cores; got 0.")
        check_flag("progress", progress)
        inputs, chunk = self._inputs_of(rows), self._in_lockstep
        self._refresh_for_many(inputs)
        return explain_all(
            partial(self._explain_chunk, request), inputs, chunk, n_jobs, progress, self.noun
        )

    def evaluate(
        self,
        row: Any,
        rule: Any,
        *,
        threshold: float = 0.95,
        confidence: float = 0.95,
        sampler: SamplerName | None = None,
        data: Any = None,
        progress: bool | Callable[[Progress], None] = True,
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
        request = replace(self._request(threshold, confidence, sampler), rule=rule, data=data)
        return self._answer(row, request, progress)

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
            anchors.append(self._reseeded(self.random_state + offset).explain(row, **options))
        case = self._case(row)
        return Stability.of(anchors, [case.covered(anchor.rule) for anchor in anchors])

    def _reseeded(self, random_state: int) -> Self:
        other = copy.copy(self)
        other.random_state = random_state
        other._set_up()
        return other

    def _set_up(self) -> None:
        """All that depends on the seed and not on the explained input."""
        with Caller(self._model, self._batch_size, progress=True) as caller:
            self._start_over(caller)

    @abstractmethod
    def _inputs_of(self, rows: Any) -> Sequence[Any]:
        """The single inputs that `rows` holds: one, or many."""

    @abstractmethod
    def _case(self, row: Any) -> Case: ...

    @abstractmethod
    def _facts(self) -> tuple[int, dict[str, Any]]:
        """The number of real inputs, and the options that shaped the result."""

    def _baseline_guard(self) -> Guard | None:
        """For an explainer that called the model when it was built, what it remembers of that."""
        return None

    def _start_over(self, caller: Caller) -> None:
        self._openings = {}
        self._generation += 1

    def _refresh(self, case: Case, caller: Caller) -> None:
        """Ask about the remembered inputs now, and start over if the answers have changed."""
        guards = [each.guard for (key, _), each in list(self._openings.items()) if key == case.key]
        guards += filter(None, [self._baseline_guard()])
        try:
            GuardedCalls(caller, case, [(guard, guard.picks.shape[1]) for guard in guards]).settle()
        except ModelChanged:
            guards = []
        if not guards:  # with nothing remembered, nothing can be trusted
            self._start_over(caller)

    def _refresh_for_many(self, inputs: Sequence[Any]) -> None:
        """Look for a refit once, before every run and every worker would find it."""
        for position in range(min(len(inputs), 20) if self._baseline_guard() else 0):
            try:
                case = self._case(inputs[position])
            except (TypeError, ValueError):
                continue  # reported when its turn comes
            with Caller(self._model, self._batch_size, progress=False) as caller:
                return self._refresh(case, caller)
        return None

    def _counting_on(self, data: Any, run: Run) -> Case:
        """The run's case, with its real figures taken from other inputs."""
        raise TypeError(f"{type(self).__name__} has no real inputs to count, so it takes no data.")

    def _find(self, run: Run, request: Request) -> tuple[Finding, Measurement]:
        if request.rule is None:
            finding = run.search(request.max_seconds)
        else:
            finding = Finding(run.case.adopt(request.rule), "evaluated")
        return finding, run.measure(finding.rule)

    def _request(self, threshold: Any, confidence: Any, sampler: Any, **limits: Any) -> Request:
        sampler = check_choice(
            "sampler", self.sampler if sampler is None else sampler, self.samplers
        )
        return Request.checked(threshold, confidence, sampler, self._effort, **limits)

    def _explain_chunk(self, request: Request, rows: dict[int, Any], report: Deliver) -> None:
        positions = list(rows)

        def finished(index: int, result: Anchor | Exception) -> None:
            report(positions[index], result if isinstance(result, Anchor) else in_words(result))

        tasks = [partial(self._answer, row, request, False) for row in rows.values()]
        # Under a time limit, one input must not wait for the others.
        shared = len(tasks) > 1 and request.max_seconds is None
        run_tasks(tasks, self._model, shared, self._batch_size, finished)

    def _answer(
        self, row: Any, request: Request, progress: Any, model: Ask | None = None
    ) -> Anchor:
        if not isinstance(progress, bool):
            check_callable("progress", progress, "takes a Progress, or True or False")
        with Caller(model or self._model, self._batch_size, progress) as caller:
            generation = self._generation
            try:
                return self._attempt(self._case(row), request, caller, guarded=True)
            except ModelChanged:
                if generation == self._generation:
                    self._start_over(caller)
            return self._attempt(self._case(row), request, caller, guarded=False)

    def _attempt(self, case: Case, request: Request, caller: Caller, guarded: bool) -> Anchor:
        if request.rule is not None:
            case.adopt(request.rule)  # a bad rule should fail before the model is called
        plan, openings, baseline = request.plan, self._openings, self._baseline_guard()
        key = (case.key, plan.initial_sample(case.parts))
        opening = openings.get(key)
        guards = [guard for guard in (baseline, opening and opening.guard) if guard and guarded]
        calls = GuardedCalls(caller, case, [(guard, plan.fingerprint) for guard in guards])
        if opening is None:
            read = partial(OutputDecoder, self._model, self._output)
            opening = open_case(case, calls, key[1], self.random_state, baseline, read)
            openings[key] = opening
            for stale in list(openings)[:-_OPENINGS_KEPT]:
                openings.pop(stale, None)
        run = Run(case, opening, calls, plan, self.random_state)
        if request.data is not None:
            run.case = self._counting_on(request.data, run)
        finding, measured = self._find(run, request)
        calls.settle()
        return assemble(run, request, finding, measured, self._settings(run, request, measured))

    def _settings(self, run: Run, request: Request, measured: Measurement) -> Settings:
        plan, (data_rows, options) = request.plan, self._facts()
        options = {**self._output.given(), **options}
        if request.data is not None:
            options["held_out_rows"] = measured.steps[0].coverage_count.total
        return Settings(
            model=self._model.name,
            reading=run.target.reading.describe(),
            data_rows=data_rows or options.get("held_out_rows", 0),
            features=run.case.parts,
            sampler=request.sampler,
            confidence=plan.confidence,
            random_state=self.random_state,
            version=__version__,
            max_conditions=plan.max_conditions,
            max_samples=plan.max_samples,
            max_seconds=request.max_seconds,
            options=tuple((name, repr(value)) for name, value in options.items()),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_openings": {}}
