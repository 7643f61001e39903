"""A widget's one cache, which computes and keeps its anchors, reasons and counterfactuals."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from anchors_widget._utils.formatting import format_label, format_value
from anchors_widget._utils.privacy import message_of
from anchors_widget._utils.types import Recent
from anchors_widget._utils.validation import brief
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.path import ExplainOptions
from anchors_widget.explain.session import Session
from anchors_widget.image.explainer import ImageExplainer
from anchors_widget.model.run import ProgressOption
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.evidence import SamplerName
from anchors_widget.results.reasons import Counterfactuals, Reasons
from anchors_widget.sampling import PerturbationSpace
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.types import Display, ReplacedValues
from anchors_widget.widget.state import Request, Result

POSITIONS = tuple(percent / 100 for percent in range(50, 100))  # of the slider
# The tabs that need model calls of their own, and the method and trait of each.
TAB_METHODS = {"reasons": "reasons", "changes": "counterfactuals"}
_INPUTS_KEPT = 6
_WHOLE_NUMBER = re.compile(r"[0-9]{1,12}|[0-9]{1,3}([, _][0-9]{3}){1,3}")

_Visit: TypeAlias = tuple[int, SamplerName, float]  # the model's version, sampler and threshold
TabContents: TypeAlias = dict[str, Reasons | Counterfactuals | str]  # a string says why it failed


class ResultCache:
    """Computes results, and keeps those of the inputs that were viewed most recently."""

    def __init__(
        self, explainer: Explainer, rows: Any, options: ExplainOptions, examples: bool
    ) -> None:
        self.explainer, self.examples, self.options = explainer, examples, options
        self.inputs = explainer._split_copy(rows)
        if not len(self.inputs):
            raise ValueError(f"rows must hold at least one {explainer.noun}; got {brief(rows)}.")
        self._sessions: Recent[tuple[int, int, int], Session] = Recent(_INPUTS_KEPT)
        self._tabs: Recent[tuple[int, ...], TabContents] = Recent(_INPUTS_KEPT)
        self._visited: WeakKeyDictionary[Session, set[_Visit]] = WeakKeyDictionary()
        self._serials = count(1)

    def revised(self, last: Request, inputs: Mapping[str, Any]) -> Request:
        """The request for new inputs. Moving to another row drops the edited rule and values."""
        new = {name: inputs[name] for name in last.differences(inputs)}
        if "index" in new:
            new.setdefault("changes", {})
        if "changes" in new:
            changes = new["changes"] = dict(new["changes"])
            new.setdefault("rule", None)
            new["changes_serial"] = next(self._serials) if changes else 0
            new["replaced"] = self.replaced(inputs["index"], changes)
        if "cutoffs" in new or "fill" in new:
            new["variant"] = self.variant(inputs["cutoffs"], inputs["fill"])
            new["variant_serial"] = next(self._serials) if new["variant"] else 0
        return replace(last, **new)

    def variant(self, cutoffs: Any = None, fill: Any = None) -> Explainer | None:
        """A copy of the explainer with other cut-offs or another fill. None if both are None."""
        if fill is not None and isinstance(self.explainer, ImageExplainer):
            return self.explainer._with_fill(fill)
        if fill is not None:
            raise ValueError("fill can be switched only for an image; pass it to the explainer.")
        if cutoffs is not None and isinstance(self.explainer, TabularExplainer):
            return self.explainer._with_cutoffs(cutoffs)
        if cutoffs is not None:
            raise ValueError("cutoffs can be moved only for a table; pass them to the explainer.")
        return None

    def session(self, request: Request) -> Session:
        if not (session := self._sessions.get(request.input_key)):
            session = self.explainer_for(request).session(self.row(request))
        return self._sessions.keep(request.input_key, session)

    def explainer_for(self, request: Request) -> Explainer:
        return request.variant or self.explainer

    def version(self, request: Request) -> int:
        return self.explainer_for(request).model_version

    def row(self, request: Request) -> Any:
        if request.changes:
            return self.original(request.index).with_changes(request.changes)
        return self.inputs[request.index]

    def original(self, index: int) -> PerturbationSpace:
        return self.session(Request(index, self.options.sampler, self.options.threshold)).space

    def replaced(self, index: int, changes: Mapping[Hashable, Any]) -> ReplacedValues:
        """The original and the new value of each feature that the changes really alter."""
        if not changes:
            return {}
        original = self.original(index)
        changed = self.explainer.session(original.with_changes(changes)).space
        return {
            name: (own, new)
            for name, new in changes.items()
            if format_value(own := original.value_of(name))
            not in (format_value(new), format_value(changed.value_of(name)))
        }

    def position_of(self, text: str) -> int:
        """Find an input by its index label, or by its place in the order, as in "#1".

        A bare position is accepted only if no label is a number, for it could be taken for one.
        """
        text, size = text.strip(), len(self.inputs)
        labels = self.explainer._index_labels(self.inputs)
        for position, label in enumerate(labels):
            if label is not None and text in (str(label), format_value(label), format_label(label)):
                return position
        is_place = text.startswith("#")
        if _WHOLE_NUMBER.fullmatch(number := text.removeprefix("#").strip()):
            position = int(re.sub(r"\D", "", number)) - is_place
            if 0 <= position < size and (is_place or not any(str(x).isdigit() for x in labels)):
                return position
        kind = "an index label" if any(x is not None for x in labels) else "a position from 0"
        raise ValueError(
            f"There is no {self.explainer.noun} {brief(text)}. "
            f"Type {kind}, or a place from #1 to #{size:,}."
        )

    def tradeoff(self, request: Request) -> dict[float, Anchor]:
        """The anchors at the thresholds requested so far, for the latest version of the model."""
        anchors = self.path(request, self.visited(request))
        return {anchor.threshold: self._private(anchor) for anchor in anchors}

    def visited(self, request: Request) -> list[float]:
        """The thresholds requested so far for this input, sampler and version of the model."""
        session = self._sessions.get(request.input_key)
        requested = list(self._visited.get(session, ())) if session else []
        present = self.version(request), request.sampler
        return sorted(each[2] for each in requested if each[:2] == present)

    def path(self, request: Request, thresholds: Iterable[float] = POSITIONS) -> list[Anchor]:
        """The anchors at these thresholds that are known without calling the model.

        They keep their examples. A search that `max_seconds` cut short is never among them.
        """
        if not (session := self._sessions.get(request.input_key)):
            return []
        known = (session.known(self._options_for(request.at(each))) for each in thresholds)
        return [anchor for anchor in known if anchor is not None]

    def kept(self, request: Request) -> Result | None:
        """The result if it is known without calling the model, or else None."""
        if request.rule is not None or not (known := self.path(request, [request.threshold])):
            return None
        return self._result(request, self._visit(request, known[0]), True)

    def find(self, request: Request, progress: ProgressOption) -> Result:
        """The result, computed if necessary."""
        if kept := self.kept(request):
            return kept
        session, options = self.session(request), self._options_for(request)
        if request.rule is None:
            anchor = self._visit(request, session.explain(options, progress))
            return self._result(request, anchor, session.known(options) is not None)
        unlimited = ExplainOptions(options.threshold, options.confidence, options.sampler)
        anchor = self._private(session.evaluate(request.rule, unlimited, progress))
        return self._result(request, anchor, False)

    def is_outdated(self, result: Result) -> bool:
        """Whether the model has turned out to be refitted since this result."""
        return self.version(result.request) != result.version

    def tabs(self, result: Result) -> TabContents:
        """The reasons and counterfactuals so far for a result's row. Every rule shares them."""
        return self._tabs.keep(result.input_key, self._tabs.get(result.input_key, {}))

    def fill_tab(self, result: Result, tab: str, progress: ProgressOption) -> None:
        """Compute a tab's content. An error is stored in its place, and not raised."""
        method, request = TAB_METHODS[tab], result.request
        compute = getattr(self.explainer_for(request), method)
        try:
            found = compute(self.row(request), progress=progress)
        except Exception as error:
            found = self.error_text(error, f"No {method}. ")
        if self.is_outdated(result):
            found = f"No {method}. The model has changed since this rule was found."
        self.tabs(result)[tab] = found

    def error_text(self, problem: BaseException, lead: str = "") -> str:
        """Word an error for display. With `examples=False`, omit details that might quote data."""
        if not isinstance(problem, Exception):
            return f"{lead}Cancelled."
        message = message_of(problem, f"{lead}The run failed with ")
        return message if self.examples else message.partition(":")[0]

    def _result(self, request: Request, anchor: Anchor, is_on_path: bool) -> Result:
        display = Display(request.replaced, request.index if len(self.inputs) > 1 else None)
        return Result(request, anchor, self.version(request), is_on_path, display)

    def _visit(self, request: Request, anchor: Anchor) -> Anchor:
        visit = self.version(request), request.sampler, request.threshold
        self._visited.setdefault(self.session(request), set()).add(visit)
        return self._private(anchor)

    def _options_for(self, request: Request) -> ExplainOptions:
        return replace(self.options, threshold=request.threshold, sampler=request.sampler)

    def _private(self, anchor: Anchor) -> Anchor:
        return anchor if self.examples else anchor.without_examples()
