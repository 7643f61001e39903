"""The widget's state machine: the request that is wanted, and the result that is shown."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from anchors_widget.results.anchor import Anchor
from anchors_widget.widget.requests import Request, Result

_REMEMBERED = 8  # how many results are kept; a view never lags by more


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of a request. If it fails and `rolls_back`, the inputs return to their old values."""

    request: Request
    rolls_back: bool  # False for an assignment from Python, which stays even if the run fails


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

    def submit(self, request: Request, rolls_back: bool) -> Attempt:
        """Start an attempt. The outcome of any earlier attempt will be ignored."""
        self.wanted, self.attempt = request, Attempt(request, rolls_back)
        return self.attempt

    def succeed(self, result: Result) -> None:
        before, now = self.shown.request, result.request
        is_dropped = (
            before.rule is not None and now.rule is None and before.input_key != now.input_key
        )
        if self.attempt and not self.attempt.rolls_back:
            self._assigned = self.number + 1
        self._show(result)
        self.dropped = before if is_dropped else None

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
