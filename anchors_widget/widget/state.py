"""The widget's state machine: the request that is wanted, and the result that is shown."""

from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from anchors_widget.explain.explainer import Explainer
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.evidence import SamplerName
from anchors_widget.results.json_values import same
from anchors_widget.rules.rule import Rule
from anchors_widget.view.anchor import describe
from anchors_widget.view.types import Display, ReplacedValues, View

INPUTS = ("threshold", "index", "sampler", "rule", "changes", "cutoffs", "fill")
_REMEMBERED = 8  # how many results are kept; a view never lags by more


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


@dataclass(frozen=True, eq=False)
class Result:
    """The anchor for a request. Its keys are those of the request, plus the model's version."""

    request: Request
    anchor: Anchor
    version: int  # of the model
    is_on_path: bool  # False for an edited rule, and for a search that ran out of time
    display: Display

    @property
    def input_key(self) -> tuple[int, ...]:
        return *self.request.input_key, self.version

    @property
    def context(self) -> str:
        return f"{self.version}|{self.request.context}"

    @cached_property
    def view(self) -> View:
        return describe(self.anchor, self.display)

    @cached_property
    def view_without_examples(self) -> View:
        return describe(self.anchor.without_examples(), self.display)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of a request. If it fails and `rolls_back`, the inputs return to their old values."""

    request: Request
    rolls_back: bool  # False for an assignment from Python, which stays even if the run fails
    on_worker: bool  # False if the thread that submitted it runs it


class Failure(NamedTuple):
    """A request that failed or was cancelled."""

    request: Request
    problem: BaseException


class WidgetState:
    """The state of a widget. It calls no model and sends nothing. The input traits mirror `wanted`.

    | State   | Meaning                                  | Ended by                      |
    |---------|------------------------------------------|-------------------------------|
    | settled | `shown` is the result of `wanted`        | `submit`                      |
    | working | `attempt` is computing `wanted`          | `succeed`, `fail` or `submit` |
    | stalled | `wanted` was set from Python, and failed | `revert` or `submit`          |

    Results are numbered, so that a message from a view can say which one the user was looking at.
    """

    def __init__(self, first: Result) -> None:
        self.wanted, self.shown, self.number = first.request, first, 0
        self.attempt: Attempt | None = None
        self.failure: Failure | None = None
        self.dropped: Request | None = None  # the request whose edited rule was dropped, for Undo
        self._assigned = 0  # the number of the last result that Python asked for
        self._history = deque([(0, first)], _REMEMBERED)

    @property
    def anchor(self) -> Anchor:
        return self.shown.anchor

    @property
    def is_settled(self) -> bool:
        return self.attempt is None and self.wanted is self.shown.request

    @property
    def is_stalled(self) -> bool:
        return self.attempt is None and not self.is_settled

    def submit(self, request: Request, rolls_back: bool, on_worker: bool) -> Attempt:
        """Start an attempt. The outcome of any earlier attempt will be ignored."""
        self.wanted, self.attempt = request, Attempt(request, rolls_back, on_worker)
        return self.attempt

    def succeed(self, result: Result) -> None:
        before, now = self.shown.request, result.request
        has_lost_rule = before.rule is not None and now.rule is None
        if self.attempt and not self.attempt.rolls_back:
            self._assigned = self.number + 1
        self._show(result)
        self.dropped = before if has_lost_rule and before.input_key != now.input_key else None

    def fail(self, problem: BaseException) -> None:
        assert self.attempt is not None
        self.failure = Failure(self.wanted, problem)
        if self.attempt.rolls_back:
            self.wanted = self.shown.request
        self.attempt = None

    def revert(self) -> None:
        """Return to the request of the result that is shown."""
        self.wanted, self.attempt, self.failure = self.shown.request, None, None

    def cancel(self, problem: BaseException, seen: int | None) -> None:
        """Stop the attempt, and return to the result that the user saw when they cancelled.

        `seen` is the number of that result. A later one may have been on its way to the view.
        """
        is_pages = self.attempt.rolls_back if self.attempt else self.is_settled
        earlier = self.seen(max(seen, self._assigned)) if is_pages and seen is not None else None
        if earlier and earlier.request is not self.shown.request:
            cancelled = self.wanted
            self._show(earlier)
            self.failure, self.dropped = Failure(cancelled, problem), None
        elif self.attempt:
            self.fail(problem)

    def seen(self, number: int | None) -> Result | None:
        """The result with this number, or None if it is too old."""
        return self.shown if number is None else dict(self._history).get(number)

    def _show(self, result: Result) -> None:
        self.shown, self.number = result, self.number + 1
        self._history.append((self.number, result))
        self.revert()
