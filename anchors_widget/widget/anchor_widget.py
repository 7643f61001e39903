"""The live view of one anchor, and `explore`, which opens one in a single call."""

import inspect
import logging
import os
import weakref
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import traitlets

from anchors_widget._utils.files import check_report_path, write_whole
from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.validation import (
    brief,
    check_choice,
    check_flag,
    check_integer,
    check_threshold,
)
from anchors_widget.explain.explainer import Explainer
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.evidence import SamplerName
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.render import Block
from anchors_widget.view.report import OnDisplay, Report, anchor_report
from anchors_widget.view.static import anchor_outline
from anchors_widget.widget.base import LiveWidget, SettingError
from anchors_widget.widget.messages import Result, inputs_of, requested_inputs, result_of
from anchors_widget.widget.questions import INPUTS, Answers, Question
from anchors_widget.widget.runner import Runner
from anchors_widget.widget.state import State
from anchors_widget.widget.worker import LOCK, ORIGIN, is_attended

_LOG = logging.getLogger("anchors_widget")
SECTIONS = (
    "features",
    "flips",
    "holds",
    "help",
    "warnings",
    "facts",
    "conditions",
    "changes",
    "text",
)


class _Remains(NamedTuple):
    """What a closed widget keeps, which is neither the model nor the data."""

    explainer: weakref.ref[Explainer]
    tradeoff: dict[float, Anchor]
    on_display: OnDisplay


class _Finding(traitlets.Any):
    """A read-only trait that is computed when it is read, if the background has not got to it."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        if hasattr(obj, "_runner"):
            obj._runner.find_now()
        return super().get(obj, cls)


class AnchorWidget(LiveWidget):
    """Shows an anchor, and finds it again as its inputs change.

    A change made from Python is computed before the assignment returns. One made in the browser
    is computed on a worker thread, and is taken back if that fails or is cancelled.

    Parameters
    ----------
    explainer : TabularExplainer, TextExplainer or ImageExplainer
    rows
        One input, or many to step through.
    threshold, index, sampler
        The first values of those traits.
    confidence, max_conditions, max_samples, max_seconds
        As for `explain`.
    precompute : bool
        Whether to fill the trade-off chart in the background.
    threaded : bool
        False never calls the model from another thread, and so does no background work.
    examples : bool
        False leaves the examples and histograms out of the widget, its snapshot and its reports.
    reasons : bool
        False leaves out a row's reasons and counterfactuals, which spares a slow model their calls.

    Attributes
    ----------
    threshold, index, sampler
        Inputs, which work with `ipywidgets.link`.
    rule : Rule or None
        An edited rule to measure in place of the one found. It can be set to a line of text.
    changes : dict
        Values that replace the row's own.
    cutoffs : tuple of float, or None
        For a table, cut-offs in place of the explainer's own, which stays as it is.
    fill : optional
        For an image, a fill in place of the explainer's own, likewise.
    showing : {"perturbed", "real"}
        Whether made-up or real examples are on display. Real ones go to the live view alone, and
        are never saved.
    expanded : list of str
        The open sections, among "conditions", "features", "changes", "flips", "holds", "help",
        "warnings", "facts" and "text".
    anchor : Anchor
        The latest result. Read-only and observable.
    reasons : Reasons or None
    counterfactuals : Counterfactuals or None
        Those of the row on display, computed when read if need be. Read-only and observable.
        None for a text or an image, with `reasons=False`, or if the model fails on them.
    error : str or None
        Why the latest run failed, if it did. Read-only.
    """

    threshold = traitlets.Any(0.95).tag(sync=True)
    index = traitlets.Any(0).tag(sync=True)
    sampler = traitlets.Any("perturbed").tag(sync=True)
    rule = traitlets.Any(None)
    changes: "traitlets.Dict[Hashable, Any]" = traitlets.Dict()
    cutoffs = traitlets.Any(None)
    fill = traitlets.Any(None)
    showing = traitlets.Enum(["perturbed", "real"], "perturbed").tag(sync=True)
    expanded = traitlets.List(traitlets.Enum(SECTIONS)).tag(sync=True)
    anchor = traitlets.Instance(Anchor, read_only=True)
    reasons = _Finding(None, read_only=True)
    counterfactuals = _Finding(None, read_only=True)
    error = traitlets.Unicode(None, allow_none=True, read_only=True)

    # marimo reruns the cells that read a widget only when its page sets a trait.
    _seen = traitlets.Int(0).tag(sync=True)
    _remains: _Remains | None = None

    def __init__(
        self,
        explainer: Explainer,
        rows: Any,
        *,
        threshold: float = 0.95,
        index: int = 0,
        sampler: SamplerName | None = None,
        confidence: float = 0.95,
        max_conditions: int | None = None,
        max_samples: int | None = None,
        max_seconds: float | None = None,
        precompute: bool = True,
        threaded: bool = True,
        examples: bool = True,
        reasons: bool = True,
    ) -> None:
        if not isinstance(explainer, Explainer):
            raise TypeError(
                "explainer must be a TabularExplainer, a TextExplainer or an ImageExplainer; "
                f"got {brief(explainer)}."
            )
        for name, flag in (
            ("precompute", precompute),
            ("threaded", threaded),
            ("examples", examples),
            ("reasons", reasons),
        ):
            check_flag(name, flag)
        options = explainer.checked_options(
            threshold, confidence, sampler, max_conditions, max_samples, max_seconds
        )
        self._answers = Answers(explainer, rows, options, examples)
        index = check_integer("index", index, 0, len(self._answers.inputs) - 1)
        question = Question(index, options.sampler, options.threshold)
        # Before there is a widget: a result that came from a thread would be missing in an export.
        self._state = State(self._answers.find(question, progress=True))
        self._mirrored, self._saved_result = question, {}
        self._write_report: Callable[[OnDisplay], Report] = anchor_report
        has_findings = reasons and isinstance(explainer, TabularExplainer)
        self._runner = Runner(self._answers, self._state, self, precompute, threaded, has_findings)
        setup = {
            "kind": "anchor",
            "rows": len(self._answers.inputs),
            "samplers": list(explainer.samplers),
            "threaded": self._runner.is_threaded,
            "has_findings": self._runner.has_findings,
            "has_real": examples and bool(self._state.anchor.settings.data_rows),
        }
        super().__init__(
            setup, threshold=question.threshold, index=question.index, sampler=question.sampler
        )
        self._publish()
        self.observe(self._on_input, list(INPUTS))
        self.observe(self._on_showing, "showing")

    @property
    def explainer(self) -> Explainer:
        explainer = self._remains.explainer() if self._remains else self._answers.explainer
        if explainer is None:
            raise ValueError(
                "The widget is closed, and has let go of its explainer. To go on using that, keep "
                "widget.explainer in a variable before you close the widget."
            )
        return explainer

    @property
    def tradeoff(self) -> dict[float, Anchor]:
        """The anchors so far at the chart's stops and at the thresholds chosen, by threshold."""
        remains = self._remains
        return dict(remains.tradeoff) if remains else self._answers.tradeoff(self._state.wanted)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a self-contained HTML report, in which the slider works with no kernel.

        It holds the input on display. For many rows in one file, see `TabularExplainer.review`.
        """
        check_report_path(path)  # before the model is put to work
        return write_whole(path, self._write_report(self._completed()).html)

    def cancel(self) -> None:
        """Stop the run that is under way, and keep the last result."""
        if not self._remains:
            self._runner.cancel()

    def close(self) -> None:
        """Stop all background work, remove the live views, and let go of the model and the data."""
        if hasattr(self, "_runner"):
            with LOCK:
                self._runner.close()
                explainer = weakref.ref(self.explainer)
                self._remains = _Remains(explainer, self.tradeoff, self._on_display())
                del self._runner, self._answers, self._state, self._mirrored
        super().close()

    def __repr__(self) -> str:
        return f"<AnchorWidget showing {self.anchor!r}>"

    @traitlets.validate(*INPUTS)
    def _check(self, proposal: Any) -> Any:
        if self._remains:  # a linked control may go on writing
            return proposal.value
        name, value, answers = proposal.trait.name, proposal.value, self._answers
        try:
            if name == "threshold":
                check_threshold(value)
                return float(value)
            if name == "index":
                return check_integer("index", value, 0, len(answers.inputs) - 1)
            if name == "sampler":
                return check_choice("sampler", value, self.explainer.samplers)
            if name == "rule":
                if value is None:
                    return None
                return answers.session(self._state.wanted).space.check_rule(value)
            if name == "cutoffs":
                variant = answers.variant(cutoffs=value)
                return variant and variant._predictor.options.cutoffs
            if name == "fill":
                answers.variant(fill=value)
                return value.tolist() if hasattr(value, "tolist") else value  # so that == works
            answers.replaced(self.index, value)
            return dict(value)
        except (TypeError, ValueError) as error:
            raise SettingError(str(error)) from None

    @property
    def _inputs(self) -> dict[str, Any]:
        inputs = {name: getattr(self, name) for name in INPUTS}
        return inputs | {"threshold": check_threshold(self.threshold)}

    def _on_input(self, _: Any) -> None:
        with LOCK:
            if self._remains or not self._state.wanted.differences(self._inputs):
                return
            answer = self._ask(self._answers.revised(self._state.wanted, self._inputs))
        answer()

    def _on_showing(self, _: Any) -> None:
        with LOCK:
            if not self._remains:
                self._publish_result()

    def _ask(self, question: Question) -> Callable[[], None]:
        """Returns what starts the run, which Python's own callers do outside the lock."""
        runner = self._runner
        attempt = runner.ask(question, ORIGIN.rolls_back)

        def answer() -> None:
            try:
                self._mirror()
            finally:  # an observer of the user's may raise
                if ORIGIN.is_page:
                    ORIGIN.put_off(partial(runner.answer_soon, attempt))
                else:
                    runner.answer_now(attempt)
                    self._after_assignment()

        return answer

    def _after_assignment(self) -> None:
        if self.error:
            _LOG.warning(
                "The widget keeps its last result. %s", without_private_message(self.error)
            )
        if self._has_snapshot or self._box_snapshots:
            self._find_if_unattended()

    def _mirror(self) -> None:
        """Bring the input traits into line with the state, all before any observer is told."""
        with LOCK:
            if self._remains:
                return
            inputs, wanted = self._inputs, self._state.wanted
            just_assigned = self._mirrored.differences(inputs)  # perhaps by another thread
            self._mirrored = wanted
            if names := [name for name in wanted.differences(inputs) if name not in just_assigned]:
                with self.hold_trait_notifications():
                    for name in names:
                        setattr(self, name, getattr(wanted, name))

    def _find_if_unattended(self) -> None:
        """In an export no view will ask for the findings, and no first paint waits for them."""
        if not (self._remains or self._has_viewer or is_attended()):
            self._runner.find_now()

    def _ipython_display_(self) -> None:
        self._find_if_unattended()
        super()._ipython_display_()

    def _boxed_snapshot(self) -> dict[str, str]:
        if not self._box_snapshots:
            self._find_if_unattended()
        return super()._boxed_snapshot()

    def _publish(self) -> None:
        state = self._state
        self._publish_result()
        failure = state.setback and state.setback.problem
        error = self._answers.words_for(failure) if isinstance(failure, Exception) else None
        # Each step tells the user's observers, and one that raises must not stop the later ones.
        with ExitStack() as steps:
            steps.callback(self._set_findings)
            steps.callback(lambda: self.set_trait("anchor", state.anchor))
            steps.callback(self.set_trait, "error", error)
            steps.callback(self._publish_working)
            # A linked widget must not roll back in its turn, or two could do so for ever.
            with ORIGIN.page(rolls_back=False):
                self._mirror()

    def _publish_findings(self) -> None:
        if (problem := self._runner.findings.problem) and not self._has_viewer:
            _LOG.warning("%s", without_private_message(problem))
        self._publish_result()
        self._set_findings()

    def _publish_working(self) -> None:
        if self._has_viewer and not self._remains:
            attempt = self._state.attempt
            inputs = attempt and inputs_of(attempt.question, self._state.anchor)
            self.send({"type": "working", "inputs": inputs})

    def _publish_result(self) -> None:
        last, findings = self._saved_result, self._runner.findings
        result = result_of(self._state, self._answers, findings, self.showing == "real")
        is_new = any(result.saved[key] != last.get(key) for key in ("view", "findings", "position"))
        stamp = {"stamp": last.get("stamp", 0) + is_new}
        self._set_result(Result(*(each | stamp for each in result)))
        if is_new:
            self._update_snapshots()

    def _set_findings(self) -> None:
        for name in ("reasons", "counterfactuals"):
            if not self._remains:  # an observer may close the widget
                self.set_trait(name, getattr(self._runner.findings, name))

    def _greet(self) -> None:
        super()._greet()
        self._publish_working()

    def _handle(self, message: dict[str, Any]) -> None:
        if self._remains:
            return
        runner, state = self._runner, self._state
        match message["type"]:
            case "chart":  # which a view asks for once it has painted
                ORIGIN.put_off(runner.greet)
            case "cancel":
                runner.cancel(message.get("seen"))
            case "report":
                ORIGIN.put_off(partial(runner.send_report, self._report_for_page))
            case "retry":
                runner.retry_findings()
                if state.setback and not state.attempt:
                    self._ask(state.setback.question)()
                else:
                    ORIGIN.put_off(runner.resume)
            case "undo" if state.is_stalled:
                runner.give_up()
            case "undo":
                if state.dropped:
                    self._ask(state.dropped)()
            case _:
                if state.is_stalled:  # the user acts on what is on display
                    runner.give_up()
                inputs = requested_inputs(message, state, self._answers, runner.findings)
                for name, value in inputs.items():
                    setattr(self, name, value)

    def _report_for_page(self) -> dict[str, str]:
        return self._write_report(self._on_display())._asdict()

    def _completed(self) -> OnDisplay:
        if not self._remains:
            self._runner.complete(progress=True)
        return self._on_display()

    def _on_display(self) -> OnDisplay:
        with LOCK:
            if self._remains:
                return self._remains.on_display
            answers, shown, result = self._answers, self._state.shown, self._saved_result
            # Any other rule is saved alone: a slider would swap it for one of the path.
            is_on_path = shown.is_on_path and shown.version == answers.version(shown.question)
            return OnDisplay(
                shown.anchor,
                answers.path(shown.question) if is_on_path else [],
                shown.question.replaced,
                answers.examples,
                result["findings"],
                result["position"],
            )

    def _outline(self, result: dict[str, Any]) -> Iterable[Block]:
        return anchor_outline(result["view"], result["findings"], result["position"])


def explore(model: Any, data: Any, rows: Any, **options: Any) -> AnchorWidget:
    """Explain a model's prediction for a row of a table, in a live widget.

    Parameters
    ----------
    model : object with `predict`, or callable
    data : pandas or polars DataFrame, or 2-D array
        Usually the training rows, without the target.
    rows
        The row to explain, or a table of rows to step through.
    **options
        Any keyword of `TabularExplainer` or of `AnchorWidget`.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans()
    >>> widget = aw.explore(lambda rows: rows["credit_score"] > 640, X, X.iloc[0])
    >>> widget.threshold = 0.99
    >>> widget.anchor.status
    'found'
    """
    for_explainer, for_widget = _keywords(TabularExplainer), _keywords(AnchorWidget)
    if unknown := [name for name in options if name not in for_explainer | for_widget]:
        allowed = ", ".join(sorted(for_explainer | for_widget))
        raise TypeError(f"explore got an unexpected keyword {unknown[0]!r}; it takes {allowed}.")
    shape: Any = getattr(data, "shape", ())
    if len(shape) == 2 and shape[0] != shape[1] and getattr(rows, "shape", None) == shape[:1]:
        raise ValueError(
            "The third argument is the row or rows to explain, not the target; got one value for "
            f"each of the {len(rows):,} rows of data. Try explore(model, X, X)."
        )
    explainer = TabularExplainer(
        model, data, **{k: v for k, v in options.items() if k in for_explainer}
    )
    return AnchorWidget(
        explainer, rows, **{k: v for k, v in options.items() if k not in for_explainer}
    )


def _keywords(kind: Any) -> set[str]:
    parameters = inspect.signature(kind.__init__).parameters.values()
    return {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}
