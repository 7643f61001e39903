"""The live view of one anchor."""

import logging
import os
import weakref
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import traitlets

from anchors_widget._utils.validation import (
    brief,
    check_choice,
    check_flag,
    check_integer,
    check_threshold,
)
from anchors_widget.explain.explainer import Explainer
from anchors_widget.records.evidence import SamplerName
from anchors_widget.results.anchor import Anchor
from anchors_widget.rules.rule import Rule
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.describe import describe
from anchors_widget.view.documents import static_forms
from anchors_widget.view.outline import anchor_outline
from anchors_widget.view.page import check_report_path, write_whole
from anchors_widget.widget.edits import edited_rule, typed_cutoffs
from anchors_widget.widget.host import is_attended
from anchors_widget.widget.live import LOCK, LiveWidget, SettingError
from anchors_widget.widget.questions import Answers, Question
from anchors_widget.widget.runner import Runner

_LOG = logging.getLogger("anchors_widget")
SECTIONS = ("features", "flips", "holds", "help", "warnings", "facts", "conditions", "changes")
_INPUTS = ["threshold", "index", "sampler", "rule", "changes", "cutoffs"]


class _Remains(NamedTuple):
    """What a closed widget keeps, which is neither the model nor the data."""

    explainer: weakref.ref[Explainer]
    tradeoff: dict[float, Anchor]
    report: Callable[[], str]


class _Finding(traitlets.Any):
    """A read-only trait that is computed when it is read, if the background has not got to it."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        if hasattr(obj, "_runner"):
            obj._runner.find_now()
        return super().get(obj, cls)


class AnchorWidget(LiveWidget):
    """Shows an anchor, and finds it again as its inputs change.

    A change made from Python is computed before the assignment returns. One made in the browser
    is computed on a worker thread.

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
        False keeps all other inputs and their values out of the widget, its snapshot and reports.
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
    showing : {"perturbed", "real"}
        Which examples are on display.
    expanded : list of str
        The open sections, among "conditions", "features", "changes", "flips", "holds", "help",
        "warnings" and "facts".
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
    showing = traitlets.Enum(["perturbed", "real"], "perturbed").tag(sync=True)
    expanded = traitlets.List(traitlets.Enum(SECTIONS)).tag(sync=True)
    anchor = traitlets.Instance(Anchor, read_only=True)
    reasons = _Finding(None, read_only=True)
    counterfactuals = _Finding(None, read_only=True)
    error = traitlets.Unicode(None, allow_none=True, read_only=True)

    _edits: "traitlets.Dict[str, Any]" = traitlets.Dict(
        {"rule": 0, "changes": 0, "cutoffs": 0}
    ).tag(sync=True)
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
        first = self._answers.find(question, progress=True)
        self._serial, self._is_resetting, self._whole_result = 0, False, {}
        self._runner = Runner(
            self._answers,
            question,
            first,
            self._publish,
            self._publish_findings,
            self.send,
            precompute,
            threaded,
            has_findings=reasons and isinstance(explainer, TabularExplainer),
        )
        setup = {
            "kind": "anchor",
            "rows": len(self._answers.inputs),
            "samplers": list(explainer.samplers),
            "threaded": self._runner.is_threaded,
            "has_findings": self._runner.has_findings,
        }
        super().__init__(
            setup, threshold=question.threshold, index=question.index, sampler=question.sampler
        )
        self._publish(question, None)
        self.observe(self._on_input, _INPUTS)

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
        return dict(remains.tradeoff) if remains else self._answers.tradeoff(self._runner.question)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a self-contained HTML report, in which the slider works with no kernel."""
        check_report_path(path)  # before the model is put to work
        remains = self._remains
        return write_whole(path, remains.report() if remains else self._runner.report(True))

    def cancel(self) -> None:
        """Stop the run that is under way, and keep the last result."""
        if not self._remains:
            self._runner.cancel()

    def close(self) -> None:
        """Stop all background work, remove the live views, and let go of the model and the data."""
        if hasattr(self, "_runner"):
            with LOCK:
                self._runner.close()
                report = self._runner.report_so_far()
                self._remains = _Remains(weakref.ref(self.explainer), self.tradeoff, report)
                del self._runner, self._answers
        super().close()

    def __repr__(self) -> str:
        return f"<AnchorWidget showing {self.anchor!r}>"

    @traitlets.validate(*_INPUTS)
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
                return answers.session(self._runner.question).space.check_rule(value)
            if name == "cutoffs":
                return None if value is None else self._recut(value)._predictor.options.cutoffs
            if value:
                self.explainer.session(answers.original(self.index).with_changes(value))
            return dict(value)
        except (TypeError, ValueError) as error:
            raise SettingError(str(error)) from None

    def _recut(self, cutoffs: Any) -> TabularExplainer:
        if not isinstance(explainer := self.explainer, TabularExplainer):
            raise ValueError("cutoffs can be moved only for a table; pass them to the explainer.")
        return explainer._with_cutoffs(cutoffs)

    def _on_input(self, change: Any) -> None:
        with LOCK:
            if self._is_resetting or self._remains:
                return
            runner = self._runner
            edits, self._is_resetting = dict(self._edits), True
            try:  # an edit belongs to the row that it was made on
                last = runner.question
                if change.name == "index" and self.changes == last.changes:
                    self.changes = {}
                if change.name in ("index", "changes") and self.rule is last.rule:
                    self.rule = None
            finally:
                self._is_resetting = False
            self._serial += 1
            for name in edits:
                if name == change.name or not edits[name]:
                    edits[name] = self._serial
            self._edits = edits = {
                "rule": edits["rule"] * (self.rule is not None),
                "changes": edits["changes"] * bool(self.changes),
                "cutoffs": edits["cutoffs"] * bool(self.cutoffs),
            }
            recut = last.recut
            if edits["cutoffs"] != last.cutoffs_serial:
                recut = self._recut(self.cutoffs) if self.cutoffs else None
            threshold = check_threshold(self.threshold)
            question = Question(
                self.index,
                self.sampler,
                threshold,
                dict(self.changes),
                edits["changes"],
                self.rule,
                edits["rule"],
                recut,
                edits["cutoffs"],
            )
            runner.expect(question)
        if self._is_from_browser:
            runner.answer_soon()
        else:
            runner.answer_now()
            if self._has_snapshot:
                self._find_if_unattended()

    def _find_if_unattended(self) -> None:
        """In an export no view will ask for the findings, and no first paint waits for them."""
        if not (self._remains or self._has_viewer or is_attended()):
            self._runner.find_now()

    def _ipython_display_(self) -> None:
        self._find_if_unattended()
        super()._ipython_display_()

    def _publish(self, question: Question, problem: BaseException | None) -> None:
        """Write the one result trait. Writing an input here would pull the slider back."""
        message = None if problem is None else self._runner.words_for(problem)
        failed = isinstance(problem, Exception)
        if failed:
            _LOG.warning("The widget keeps its last result. %s", message)
        anchor = self._runner.shown
        replaced = self._answers.replaced(self._runner.shown_for)
        view = describe(anchor, replaced)
        whole = {
            "asked": question.tag,
            "version": self._answers.version(question),
            "shown": f"{self._runner.shown_version}|{self._runner.shown_for.context}",
            "view": view,
            "problem": message and {"text": message, "failed": failed},
        }
        bare: dict[str, Any] = {
            "view": view if anchor.scene.withheld else describe(anchor.without_examples(), replaced)
        }
        if problem is not None:
            words = self._runner.words_for(problem, examples=False)
            bare["problem"] = {"text": words, "failed": failed}
        self._show(whole, whole | bare)
        self.set_trait("error", message if failed else None)
        self.set_trait("anchor", anchor)
        self._set_findings()

    def _publish_findings(self) -> None:
        self._show(self._whole_result, self._result)
        self._set_findings()

    def _show(self, whole: dict[str, Any], bare: dict[str, Any]) -> None:
        found, last = self._runner.findings, self._whole_result
        is_new = (whole["view"], found.view) != (last.get("view"), last.get("findings"))
        stamp = last.get("stamp", 0) + is_new
        self._set_result(
            whole | {"findings": found.view, "stamp": stamp},
            bare | {"findings": found.view_without_examples, "stamp": stamp},
        )
        self._update_snapshot()

    def _set_findings(self) -> None:
        for name in ("reasons", "counterfactuals"):
            if not self._remains:  # an observer may close the widget
                self.set_trait(name, getattr(self._runner.findings, name))

    def _handle(self, message: dict[str, Any]) -> None:
        if self._remains:
            return
        actions: dict[str, Callable[[], None]] = {
            "ping": lambda: None,  # answered already; once painted, the view asks for the chart
            "chart": self._runner.greet,
            "cancel": self.cancel,
            "retry": self._runner.retry,
            "report": self._runner.send_report,
        }
        actions.get(message.get("type", ""), partial(self._edit, message))()

    def _edit(self, message: dict[str, Any]) -> None:
        refusal = None
        with self._acting_for_browser():
            try:
                self._apply(message)
            except (ValueError, LookupError) as error:
                refusal = str(error)
        self.send({"type": "edited", "refusal": refusal})

    def _apply(self, message: dict[str, Any]) -> None:
        if message["type"] == "reset":
            what = message["what"]
            self.set_trait(what, {"rule": None, "changes": {}, "cutoffs": None}[what])
            return
        if message["type"] == "cutoffs":
            self.cutoffs = typed_cutoffs(message["texts"])
            return
        if self._runner.shown_for.context != self._runner.question.context:
            raise ValueError("Wait for the new result before you edit it.")
        session = self._answers.session(self._runner.question)
        if message["type"] == "try":
            chosen = (self._runner.findings.counterfactuals or ())[message["choice"]]
            # A one-hot set is changed by its name, as it is when its value is typed.
            new = {d.feature: chosen.changes.get(d.feature, d.new) for d in chosen.differences}
            self.changes = {**self.changes, **new}
        elif message["type"] == "value":
            name = self.anchor.scene.features[message["feature"]].name
            self.changes = {**self.changes, name: session.space.parse(name, message["text"])}
        else:
            present: Rule = self.anchor.rule if self.rule is None else self.rule
            found = self._answers.kept(self._runner.question.at(self._runner.question.threshold))
            edited = edited_rule(
                session, self.anchor, present, found.rule if found else Rule(), message
            )
            self.rule = None if found and edited == found.rule else edited

    def _snapshot(self) -> dict[str, str]:
        outline = anchor_outline(self._whole_result["view"], self._whole_result["findings"])
        return static_forms(outline, self._id, str(self._result["stamp"]))
