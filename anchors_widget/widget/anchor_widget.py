"""The live view of one anchor, and `explore`, which opens one in a single call."""

import inspect
import logging
import os
import weakref
from collections.abc import Callable, Hashable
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
from anchors_widget.view.anchor import screen
from anchors_widget.view.markup import Content
from anchors_widget.view.report import OnDisplay, Report, anchor_report
from anchors_widget.widget.base import LiveWidget, SettingError
from anchors_widget.widget.cache import TAB_METHODS, ResultCache
from anchors_widget.widget.jobs import Jobs
from anchors_widget.widget.messages import Payloads, inputs_of, payloads_of, requested_inputs
from anchors_widget.widget.state import INPUTS, Request, WidgetState
from anchors_widget.widget.worker import LOCK, ORIGIN, is_attended

_LOG = logging.getLogger("anchors_widget")
_TABS = ("rule", "reasons", "changes", "details")
_TAB_OF = {  # for each part that can be expanded
    **dict.fromkeys(["conditions", "features", "steps", "flips", "holds", "help", "text"], "rule"),
    "reasons": "reasons",
    "changes": "changes",
    "warnings": "details",
    "facts": "details",
}


class _AfterClose(NamedTuple):
    """What a closed widget keeps. It does not keep the model or the data alive."""

    explainer: weakref.ref[Explainer]
    tradeoff: dict[float, Anchor]
    on_display: OnDisplay


class _ComputedOnRead(traitlets.Any):
    """A read-only trait that is computed when it is read, unless the worker has already done so."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        if hasattr(obj, "_jobs"):
            obj._jobs.fill(self.metadata["tab"])
        return super().get(obj, cls)


class AnchorWidget(LiveWidget):
    """An interactive view of the anchor for one row, text or image.

    The widget finds the anchor again whenever one of its input traits changes. A change made from
    Python is computed before the assignment returns. If that fails, the trait keeps its value,
    the last result stays on display, and `error` is set. A change made in the browser is computed
    on a worker thread, and is taken back if it fails or is cancelled.

    Parameters
    ----------
    explainer : TabularExplainer, TextExplainer or ImageExplainer
        Holds the model and the data.
    rows : row, text, image, or a collection of them
        One input to explain, or many to step through. They are copied.
    threshold : float, default=0.95
        The precision that the rule must reach, from 0.5 to 0.999.
    index : int, default=0
        The position in `rows` of the input to show first.
    sampler : {"perturbed", "realistic", "observed"}, optional
        The rows on which precision is measured. The default is the explainer's sampler.
    confidence : float, default=0.95
        The confidence with which the rule is certified.
    max_conditions, max_samples : int, optional
        Limits on the rule's length and on each search's samples, as for `explain`.
    max_seconds : float, optional
        A limit on each search's time, as for `explain`.
    precompute : bool, default=True
        Whether to search at other thresholds in the background, to fill the trade-off chart.
        Nothing runs in the background if the explainer has a `budget`.
    threaded : bool, default=True
        If False, the model is never called from another thread, and no background work is done.
    examples : bool, default=True
        If False, the widget, its snapshot and its reports have no examples and no histograms.
    reasons : bool, default=True
        If False, there are no tabs for a row's reasons and counterfactuals, nor does a report
        have them.

    Attributes
    ----------
    threshold : float
        Input trait: the required precision. Input traits work with `ipywidgets.link`.
    index : int
        Input trait: the position of the input on display. Setting it clears `rule` and `changes`.
    sampler : str
        Input trait: the sampler.
    rule : Rule or None
        Input trait: a rule to measure in place of the one found. It can be set to a line of text.
    changes : dict
        Input trait: values that replace the row's own, by feature. Setting it clears `rule`.
    cutoffs : tuple of float, or None
        Input trait, for a table: cut-offs that replace the explainer's in this widget only. None
        restores the explainer's own.
    fill : optional
        Input trait, for an image: a fill that replaces the explainer's, in the same way.
    showing : {"perturbed", "real"}
        Input trait: whether made-up or real examples are on display. Real ones are sent only to
        the live view, and are never saved.
    tab : {"rule", "reasons", "changes", "details"}
        Input trait: the open tab. A tab's content is computed when it is first needed.
    expanded : list of str
        Input trait: the open parts. Adding one opens its tab. The Rule tab has "conditions" (all
        of a long rule), "features" (the editor), "steps", "holds", "flips", "help" and "text". The
        others have "reasons", "changes", and "warnings" and "facts".
    anchor : Anchor
        The latest result. It is read-only and can be observed.
    reasons : Reasons or None
        The reasons for the row on display, computed when first read. Read-only and observable.
        None for a text or an image, with `reasons=False`, or if the model fails on them.
    counterfactuals : Counterfactuals or None
        The counterfactuals for the row on display, on the same terms as `reasons`.
    error : str or None
        Why the latest run failed, if it did. Read-only.
    tradeoff : dict
        The anchors found so far, by threshold. Read-only.
    explainer : TabularExplainer, TextExplainer or ImageExplainer
        The explainer that was passed in. Read-only.

    See Also
    --------
    explore : Build a tabular explainer and its widget in one call.
    SummaryWidget : A view of the rules that describe a whole model.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans(500)
    >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
    >>> widget = aw.AnchorWidget(explainer, X.iloc[:10], threshold=0.9)
    >>> widget.index = 3
    >>> widget.anchor == explainer.explain(X.iloc[3], threshold=0.9)
    True
    >>> widget.close()
    """

    threshold = traitlets.Any(0.95).tag(sync=True)
    index = traitlets.Any(0).tag(sync=True)
    sampler = traitlets.Any("perturbed").tag(sync=True)
    rule = traitlets.Any(None)
    changes: "traitlets.Dict[Hashable, Any]" = traitlets.Dict()
    cutoffs = traitlets.Any(None)
    fill = traitlets.Any(None)
    showing = traitlets.Enum(["perturbed", "real"], "perturbed").tag(sync=True)
    expanded = traitlets.List(traitlets.Enum(list(_TAB_OF))).tag(sync=True)
    tab = traitlets.Enum(_TABS, "rule").tag(sync=True)
    anchor = traitlets.Instance(Anchor, read_only=True)
    reasons = _ComputedOnRead(None, read_only=True).tag(tab="reasons")
    counterfactuals = _ComputedOnRead(None, read_only=True).tag(tab="changes")
    error = traitlets.Unicode(None, allow_none=True, read_only=True)

    # marimo reruns the cells that read a widget only when its page sets a trait.
    _seen = traitlets.Int(0).tag(sync=True)
    _closed: _AfterClose | None = None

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
        check_flag("precompute", precompute)
        check_flag("threaded", threaded)
        options = explainer.checked_options(
            threshold, confidence, sampler, max_conditions, max_samples, max_seconds
        )
        self._cache = ResultCache(explainer, rows, options, check_flag("examples", examples))
        has_reasons = check_flag("reasons", reasons) and isinstance(explainer, TabularExplainer)
        index = check_integer("index", index, 0, len(self._cache.inputs) - 1)
        request = Request(index, options.sampler, options.threshold)
        # Computed here and not on the worker thread, or an exported notebook would lack it.
        self._state = WidgetState(self._cache.find(request, progress=True))
        self._mirrored, self._saved_result = request, {}
        self._write_report: Callable[[OnDisplay], Report] = anchor_report
        self._jobs = Jobs(self, precompute, threaded, has_reasons)
        setup = {
            "kind": "anchor",
            "rows": len(self._cache.inputs),
            "samplers": list(explainer.samplers),
            "threaded": self._jobs.worker.threaded,
            "has_reasons": has_reasons,
            "has_budget": self._jobs.has_budget,
            "has_real": examples and bool(self._state.anchor.settings.data_rows),
        }
        super().__init__(setup, threshold=request.threshold, index=index, sampler=request.sampler)
        self._publish()
        self.observe(self._on_input, list(INPUTS))
        self.observe(self._on_layout, ["tab", "expanded", "showing"])

    @property
    def explainer(self) -> Explainer:
        """The explainer. After `close`, it is available only while you keep a reference to it."""
        explainer = self._closed.explainer() if self._closed else self._cache.explainer
        if explainer is None:
            raise ValueError(
                "The widget is closed, and has let go of its explainer. To go on using that, keep "
                "widget.explainer in a variable before you close the widget."
            )
        return explainer

    @property
    def tradeoff(self) -> dict[float, Anchor]:
        """The anchors found so far for the input on display, by threshold.

        It has the thresholds that were chosen, and those of the chart that have been searched.
        """
        closed = self._closed
        return dict(closed.tradeoff) if closed else self._cache.tradeoff(self._state.wanted)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the input on display as a self-contained HTML report.

        The report's slider works without Python, so any thresholds that are still missing are
        searched first. Under a `budget` nothing new is scored, and the report has only the
        thresholds and tabs that were on display. For many rows in one file, see
        `TabularExplainer.review`.

        Parameters
        ----------
        path : str or path-like
            The HTML file to write. An existing file is replaced.

        Returns
        -------
        pathlib.Path
            The path of the file.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(500)
        >>> widget = aw.explore(lambda rows: rows["credit_score"] > 640, X, X.iloc[0])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     widget.save(pathlib.Path(folder, "report.html")).name
        'report.html'
        >>> widget.close()
        """
        check_report_path(path)  # fail before any model call
        return write_whole(path, self._write_report(self._completed()).html)

    def cancel(self) -> None:
        """Stop the run that is under way, and keep the last result."""
        if not self._closed:
            self._jobs.cancel()

    def close(self) -> None:
        """Stop all background work, remove the live views, and release the model and the data.

        Afterwards, `anchor`, `tradeoff` and `save` still give what had been found.
        """
        if hasattr(self, "_jobs"):
            with LOCK:
                self._jobs.is_closed = True
                explainer = weakref.ref(self.explainer)
                self._closed = _AfterClose(explainer, self.tradeoff, self._on_display())
                del self._jobs, self._cache, self._state, self._mirrored
        super().close()

    def __repr__(self) -> str:
        return f"<AnchorWidget showing {self.anchor!r}>"

    @traitlets.validate(*INPUTS)
    def _check(self, proposal: Any) -> Any:
        """Validate a new value of an input trait, and return it in its standard form."""
        if self._closed:  # a linked control may go on writing
            return proposal.value
        name, value, cache = proposal.trait.name, proposal.value, self._cache
        try:
            if name == "threshold":
                self.explainer._check_budget(check_threshold(value), cache.options.confidence)
                return float(value)
            if name == "index":
                return check_integer("index", value, 0, len(cache.inputs) - 1)
            if name == "sampler":
                return check_choice("sampler", value, self.explainer.samplers)
            if name == "rule":
                if value is None:
                    return None
                return cache.session(self._state.wanted).space.check_rule(value)
            if name == "cutoffs":
                variant = cache.variant(cutoffs=value)
                return variant and variant._predictor.options.cutoffs
            if name == "fill":
                cache.variant(fill=value)
                return value.tolist() if hasattr(value, "tolist") else value  # so that == works
            cache.replaced(self.index, value)
            return dict(value)
        except (TypeError, ValueError) as error:
            raise SettingError(str(error)) from None

    @property
    def _inputs(self) -> dict[str, Any]:
        inputs = {name: getattr(self, name) for name in INPUTS}
        return inputs | {"threshold": check_threshold(self.threshold)}

    def _on_input(self, _: Any) -> None:
        """Submit a request when an input trait has changed."""
        with LOCK:
            if self._closed or not self._state.wanted.differences(self._inputs):
                return
            start = self._submit(self._cache.revised(self._state.wanted, self._inputs))
        start()

    def _on_layout(self, change: Any) -> None:
        """Open the tab of a part that was asked for, and compute what it lacks."""
        if self._closed:
            return
        if change.name == "showing":
            with LOCK:
                self._publish_result()
            self.tab = "rule"
        elif change.name == "expanded":
            added = [part for part in change.new if part not in (change.old or ())]
            self.tab = _TAB_OF[added[0]] if added else self.tab
            if "steps" in added:
                self._jobs.resume_chart()
        elif not ORIGIN.is_page:
            self._jobs.fill(self.tab)
        ORIGIN.put_off(self._jobs.worker.wake)

    def _submit(self, request: Request) -> Callable[[], None]:
        """Submit a request, and return a function that starts the run.

        They are separate so that an assignment from Python can run the model outside the lock.
        """
        jobs = self._jobs
        attempt = jobs.submit(request, ORIGIN.rolls_back, ORIGIN.is_page)

        def start() -> None:
            try:
                self._mirror()
            finally:  # a user's observer may raise
                ORIGIN.put_off(partial(jobs.start, attempt))
                if not ORIGIN.is_page:
                    self._after_assignment()

        return start

    def _after_assignment(self) -> None:
        if self.error:
            error = without_private_message(self.error)
            _LOG.warning("The widget keeps its last result. %s", error)
        if self._has_snapshot or self._box_snapshots:
            self._find_if_unattended()

    def _mirror(self) -> None:
        """Set the input traits from the state. Observers are notified once all of them are set."""
        with LOCK:
            if self._closed:
                return
            inputs, wanted = self._inputs, self._state.wanted
            just_assigned = self._mirrored.differences(inputs)  # perhaps by another thread
            self._mirrored = wanted
            if names := [name for name in wanted.differences(inputs) if name not in just_assigned]:
                with self.hold_trait_notifications():
                    for name in names:
                        setattr(self, name, getattr(wanted, name))

    def _find_if_unattended(self) -> None:
        """Compute the other tabs now if the notebook is being exported, as no view will ask."""
        if not (self._closed or self._jobs.has_budget or self._has_viewer or is_attended()):
            for tab in TAB_METHODS:
                self._jobs.fill(tab)

    def _ipython_display_(self) -> None:
        self._find_if_unattended()
        super()._ipython_display_()

    def _boxed_snapshot(self) -> dict[str, str]:
        if not self._box_snapshots:
            self._find_if_unattended()
        return super()._boxed_snapshot()

    def _publish(self) -> None:
        """Update the views, the snapshots and the output traits from the state."""
        state = self._state
        self._publish_result()
        problem = state.failure and state.failure.problem
        error = self._cache.error_text(problem) if isinstance(problem, Exception) else None
        # Each step notifies the user's observers, and must run even if an earlier one raises.
        # The callbacks run in reverse order.
        with ExitStack() as steps:
            steps.callback(self._set_tab_traits)
            steps.callback(lambda: self.set_trait("anchor", state.anchor))
            steps.callback(self.set_trait, "error", error)
            steps.callback(self._publish_working)
            # If a linked widget rolled back too, the two could undo each other for ever.
            with ORIGIN.page(rolls_back=False):
                self._mirror()

    def _publish_tabs(self) -> None:
        for content in self._cache.tabs(self._state.shown).values():
            if isinstance(content, str) and not self._has_viewer:
                _LOG.warning("%s", without_private_message(content))
        self._publish_result()
        self._set_tab_traits()

    def _publish_working(self) -> None:
        """Tell the views which inputs are being computed, if any."""
        if self._has_viewer and not self._closed:
            attempt = self._state.attempt
            inputs = attempt and inputs_of(attempt.request, self._state.anchor)
            self.send({"type": "working", "inputs": inputs})

    def _publish_result(self) -> None:
        """Send the result to the views, and update the snapshots if it looks different."""
        last = self._saved_result
        payloads = payloads_of(self._state, self._cache, self.showing == "real")
        is_new = any(payloads.saved[key] != last.get(key) for key in ("view", "tabs"))
        stamp = {"stamp": last.get("stamp", 0) + is_new}
        self._set_payloads(Payloads(*(each | stamp for each in payloads)))
        if is_new:
            self._update_snapshots()

    def _set_tab_traits(self) -> None:
        for tab, name in TAB_METHODS.items():
            if not self._closed:  # an observer may close the widget
                content = self._cache.tabs(self._state.shown).get(tab)
                self.set_trait(name, None if isinstance(content, str) else content)

    def _greet(self) -> None:
        super()._greet()
        self._publish_working()

    def _handle(self, message: dict[str, Any]) -> None:
        if self._closed:
            return
        jobs, state = self._jobs, self._state
        ORIGIN.put_off(jobs.worker.wake)
        match message["type"]:
            case "chart":  # sent by a view after its first paint
                ORIGIN.put_off(jobs.greet)
            case "cancel":
                jobs.cancel(message.get("seen"))
            case "report":
                jobs.wants_report = True
            case "retry":
                jobs.retry()
                if state.failure and not state.attempt:
                    self._submit(state.failure.request)()
            case "undo" if state.is_stalled:
                jobs.revert()
            case "undo":
                if state.dropped:
                    self._submit(state.dropped)()
            case _:
                if state.is_stalled:  # the user acts on what is on display
                    jobs.revert()
                for name, value in requested_inputs(message, state, self._cache).items():
                    setattr(self, name, value)

    def _completed(self) -> OnDisplay:
        """Compute whatever a report still lacks, and return its content."""
        if not self._closed:
            self._jobs.complete(progress=True)
        return self._on_display()

    def _on_display(self) -> OnDisplay:
        with LOCK:
            if self._closed:
                return self._closed.on_display
            cache, shown = self._cache, self._state.shown
            # An edited or outdated rule is saved without a slider, which would replace it.
            has_slider = shown.is_on_path and not cache.is_outdated(shown)
            path = cache.path(shown.request) if has_slider else []
            return OnDisplay(shown.anchor, path, shown.display, self._saved_result["tabs"])

    def _drawing(self, result: dict[str, Any]) -> Content:
        return screen(result["view"], result["tabs"])


def explore(model: Any, data: Any, rows: Any, **options: Any) -> AnchorWidget:
    """Explain a model's prediction for a row of a table, in an interactive widget.

    This builds a `TabularExplainer`, and returns an `AnchorWidget` for it.

    Parameters
    ----------
    model : object with `predict`, or callable
        The fitted model. It is called with tables of the same kind as `data`.
    data : pandas or polars DataFrame, or 2-D array
        The rows that samples are drawn from: usually the training rows, without the target.
    rows : row or table
        The row to explain, or a table of rows to step through.
    **options
        Any keyword of `TabularExplainer` or of `AnchorWidget`.

    Returns
    -------
    AnchorWidget
        Its `anchor` is the result, and its `explainer` can be used for other rows.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans(500)
    >>> widget = aw.explore(lambda rows: rows["credit_score"] > 640, X, X.iloc[0])
    >>> widget.threshold = 0.99
    >>> widget.anchor.status, widget.anchor.rule.features
    ('found', ('credit_score',))
    >>> widget.close()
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
    explainer_options = {name: options.pop(name) for name in for_explainer & options.keys()}
    return AnchorWidget(TabularExplainer(model, data, **explainer_options), rows, **options)


def _keywords(kind: Any) -> set[str]:
    parameters = inspect.signature(kind.__init__).parameters.values()
    return {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}
