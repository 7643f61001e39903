"""What a widget requests from its explainer, and the caches that hold the results.

A `Request` is one setting of the widget's inputs. `ResultCache` computes its `Result`, and `Finder`
the reasons and counterfactuals of its row.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, TypeAlias, cast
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
from anchors_widget.results.display_data import Examples
from anchors_widget.results.evidence import SamplerName
from anchors_widget.results.json_values import same
from anchors_widget.results.reasons import Counterfactuals, Reasons
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.anchor import ReplacedValues
from anchors_widget.view.reasons import describe_findings
from anchors_widget.view.types import FindingsView
from anchors_widget.widget.worker import LOCK

GRID_THRESHOLDS = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.99)
POSITIONS = tuple(percent / 100 for percent in range(50, 100))  # of the slider
_OF_THE_EXPLAINER = ("cutoffs", "fill")  # changing these needs a copy of the explainer
INPUTS = ("threshold", "index", "sampler", "rule", "changes", *_OF_THE_EXPLAINER)
_SESSIONS_KEPT = 6
_POSITION = re.compile(r"[0-9]{1,12}|[0-9]{1,3}([, _][0-9]{3}){1,3}")
_Visit: TypeAlias = tuple[int, SamplerName, float]  # the model's version, sampler and threshold

_FINDINGS_KEPT = 6
_REFITTED = "No reasons. The model has changed since this rule was found."


@dataclass(frozen=True)
class Request:
    """One setting of the input traits, under the traits' names, and what is derived from it."""

    index: int
    sampler: SamplerName
    threshold: float
    rule: Rule | None = None
    changes: Mapping[Hashable, Any] = field(default_factory=dict)
    cutoffs: tuple[float, ...] | None = None
    fill: Any = None
    replaced: ReplacedValues = field(default_factory=dict)
    variant: Explainer | None = None  # a copy of the explainer, if `cutoffs` or `fill` is set
    changes_serial: int = 0  # identifies `changes` in keys, as its values may not be hashable
    variant_serial: int = 0

    @property
    def input_key(self) -> tuple[int, int, int]:
        """Identifies the row, its changed values and the explainer."""
        return self.index, self.changes_serial, self.variant_serial

    @property
    def context(self) -> str:
        """Identifies the trade-off chart: every input but the threshold and an edited rule."""
        return f"{self.index}|{self.sampler}|{self.changes_serial}|{self.variant_serial}"

    def at(self, threshold: float) -> "Request":
        """The request for the best rule at another threshold."""
        return replace(self, threshold=threshold, rule=None)

    def differences(self, inputs: Mapping[str, Any]) -> list[str]:
        """The names of the inputs whose values differ from this request's."""
        return [name for name in INPUTS if not same(inputs[name], getattr(self, name))]


class Result(NamedTuple):
    """The anchor for a request. Its keys are those of the request, plus the model's version."""

    request: Request
    anchor: Anchor
    version: int  # of the model
    is_on_path: bool  # False for an edited rule, and for a search that ran out of time

    @property
    def input_key(self) -> tuple[int, ...]:
        return *self.request.input_key, self.version

    @property
    def context(self) -> str:
        return f"{self.version}|{self.request.context}"


class ResultCache:
    """Computes results, and keeps the sessions of the rows that were viewed most recently."""

    def __init__(
        self, explainer: Explainer, rows: Any, options: ExplainOptions, examples: bool
    ) -> None:
        self.explainer, self.examples, self._options = explainer, examples, options
        self.inputs = explainer._split_copy(rows)
        if not len(self.inputs):
            raise ValueError(f"rows must hold at least one {explainer.noun}; got {brief(rows)}.")
        self._sessions: Recent[tuple[int, int, int], Session] = Recent(_SESSIONS_KEPT)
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
        if new.keys() & _OF_THE_EXPLAINER:
            new["variant"] = self.variant(**{name: inputs[name] for name in _OF_THE_EXPLAINER})
            new["variant_serial"] = next(self._serials) if new["variant"] else 0
        return replace(last, **new)

    def variant(self, cutoffs: Any = None, fill: Any = None) -> Explainer | None:
        """A copy of the explainer with other cut-offs or another fill. None if both are None."""
        if fill is not None:
            if not isinstance(self.explainer, ImageExplainer):
                raise ValueError(
                    "fill can be switched only for an image; pass it to the explainer."
                )
            return self.explainer._with_fill(fill)
        if cutoffs is None:
            return None
        if not isinstance(self.explainer, TabularExplainer):
            raise ValueError("cutoffs can be moved only for a table; pass them to the explainer.")
        return self.explainer._with_cutoffs(cutoffs)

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
        return self.session(Request(index, self._options.sampler, self._options.threshold)).space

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
        """Find an input by its typed position, or else by its index label."""
        text, size = text.strip(), len(self.inputs)
        if _POSITION.fullmatch(text) and (typed := int(re.sub(r"\D", "", text))) < size:
            return typed
        labels = self.explainer._index_labels(self.inputs)
        for position, label in enumerate(labels):
            if label is not None and text in (str(label), format_value(label), format_label(label)):
                return position
        other = ", or an index label" * any(label is not None for label in labels)
        raise ValueError(
            f"There is no {self.explainer.noun} {brief(text)}. "
            f"Type a position from 0 to {size - 1:,}{other}."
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
        return Result(request, self._visit(request, known[0]), self.version(request), True)

    def find(self, request: Request, progress: ProgressOption) -> Result:
        """The result, computed if necessary."""
        if kept := self.kept(request):
            return kept
        session, options = self.session(request), self._options_for(request)
        if request.rule is None:
            anchor = self._visit(request, session.explain(options, progress))
            is_kept = session.known(options) is not None
            return Result(request, anchor, self.version(request), is_kept)
        unlimited = ExplainOptions(options.threshold, options.confidence, options.sampler)
        anchor = self._private(session.evaluate(request.rule, unlimited, progress))
        return Result(request, anchor, self.version(request), False)

    def real_examples(self, result: Result) -> Examples[Any]:
        return self.session(result.request).real_examples(result.anchor)

    def error_text(self, problem: BaseException, lead: str = "") -> str:
        """Word an error for display. With `examples=False`, omit details that might quote data."""
        if not isinstance(problem, Exception):
            return f"{lead}Cancelled."
        message = message_of(problem, f"{lead}The run failed with ")
        return message if self.examples else message.partition(":")[0]

    def _visit(self, request: Request, anchor: Anchor) -> Anchor:
        visit = self.version(request), request.sampler, request.threshold
        self._visited.setdefault(self.session(request), set()).add(visit)
        return self._private(anchor)

    def _options_for(self, request: Request) -> ExplainOptions:
        return replace(self._options, threshold=request.threshold, sampler=request.sampler)

    def _private(self, anchor: Anchor) -> Anchor:
        return anchor if self.examples else anchor.without_examples()


@dataclass(frozen=True)
class Findings:
    """A row's reasons and counterfactuals, as far as they have been computed."""

    reasons: Reasons | None = None
    counterfactuals: Counterfactuals | None = None
    members: dict[Hashable, list[Hashable]] = field(default_factory=dict)  # features, by group
    problem: str = ""  # why the reasons or the counterfactuals are missing

    @property
    def is_whole(self) -> bool:
        return self.counterfactuals is not None

    @property
    def is_settled(self) -> bool:
        """Whether the computation has ended, in success or failure."""
        return self.is_whole or bool(self.problem)

    @cached_property
    def view(self) -> FindingsView | None:
        """The description, without the `problem`: `payloads_of` words that for each place."""
        if not self.is_settled:
            return None
        return describe_findings(self.reasons, self.counterfactuals, self.members)


class Finder:
    """Computes and caches the findings of recent rows. An error is stored, and not raised."""

    def __init__(self, cache: ResultCache, on_change: Callable[[Result], None]) -> None:
        self._cache, self._on_change = cache, on_change
        self._kept: Recent[tuple[int, ...], Findings] = Recent(_FINDINGS_KEPT)

    def so_far(self, result: Result) -> Findings:
        return self._kept.get(result.input_key) or Findings()

    def complete(self, result: Result, progress: ProgressOption) -> bool:
        """Compute what is missing. Return True if the model was refitted after the anchor."""
        found = self.so_far(result)
        while not found.is_whole:
            try:
                found = self._with_next_part(result.request, found, progress)
            except Exception as error:
                self.fail(result, error)
                break
            if self._cache.version(result.request) != result.version:
                self._keep(result, Findings(problem=_REFITTED))
                return True
            self._keep(result, found)
        return False

    def fail(self, result: Result, error: BaseException) -> None:
        found = self.so_far(result)
        lead = "No reasons. " if found.reasons is None else "No counterfactuals. "
        self._keep(result, replace(found, problem=self._cache.error_text(error, lead)))

    def forget_failure(self, result: Result) -> None:
        self._keep(result, replace(self.so_far(result), problem=""))

    def _with_next_part(
        self, request: Request, found: Findings, progress: ProgressOption
    ) -> Findings:
        cache = self._cache
        explainer = cast(TabularExplainer, cache.explainer_for(request))
        if found.reasons is None:
            dataset = explainer._dataset
            members = {
                unit.name: [dataset.columns[each].name for each in unit.features] or [unit.name]
                for unit in dataset.feature_groups
            }
            reasons = explainer.reasons(cache.row(request), progress=progress)
            return Findings(reasons, None, members)
        changes = explainer.counterfactuals(cache.row(request), progress=progress)
        return Findings(found.reasons, changes, found.members)

    def _keep(self, result: Result, found: Findings) -> None:
        with LOCK:
            before = self.so_far(result)
            if before.is_whole:  # another thread was quicker
                return
            self._kept.keep(result.input_key, found)
            if found.is_settled or before.is_settled:
                self._on_change(result)
