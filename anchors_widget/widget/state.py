"""What a widget has been asked, what it shows, and how the two come to agree again."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from anchors_widget.results.anchor import Anchor
from anchors_widget.widget.questions import Answer, Question

_REMEMBERED = 8  # results; a view is never further behind


@dataclass(frozen=True, eq=False)
class Attempt:
    question: Question
    rolls_back: bool  # a trait keeps what Python assigned to it, whatever comes of the run


class Setback(NamedTuple):
    question: Question
    problem: BaseException


class State:
    """It calls no model and sends nothing. The input traits mirror `wanted`.

    | State   | Holds                                   | Ends by                    |
    |---------|-----------------------------------------|----------------------------|
    | settled | `wanted` is the question of `shown`     | `ask`                      |
    | working | `attempt` is under way, for `wanted`    | `succeed`, `fail` or `ask` |
    | stalled | `wanted` failed, and was set in Python  | `give_up` or `ask`         |
    """

    def __init__(self, first: Answer) -> None:
        self.wanted, self.shown, self.number = first.question, first, 0
        self.attempt: Attempt | None = None
        self.setback: Setback | None = None
        self.dropped: Question | None = None  # whose edited rule a change of the row has undone
        self._assigned = 0  # the number of the last result that Python asked for
        self._history = deque([(0, first)], _REMEMBERED)

    @property
    def anchor(self) -> Anchor:
        return self.shown.anchor

    @property
    def is_settled(self) -> bool:
        return self.attempt is None and self.wanted is self.shown.question

    @property
    def is_stalled(self) -> bool:
        return self.attempt is None and not self.is_settled

    def ask(self, question: Question, rolls_back: bool) -> Attempt:
        """From now on, only this attempt can end the wait."""
        self.wanted, self.attempt = question, Attempt(question, rolls_back)
        return self.attempt

    def succeed(self, answer: Answer) -> None:
        before, now = self.shown.question, answer.question
        is_dropped = before.rule is not None and now.rule is None and before.case != now.case
        if self.attempt and not self.attempt.rolls_back:
            self._assigned = self.number + 1
        self._show(answer)
        self.dropped = before if is_dropped else None

    def fail(self, problem: BaseException) -> None:
        assert self.attempt is not None
        self.setback = Setback(self.wanted, problem)
        if self.attempt.rolls_back:
            self.wanted = self.shown.question
        self.attempt = None

    def give_up(self) -> None:
        self.wanted, self.attempt, self.setback = self.shown.question, None, None

    def cancel(self, problem: BaseException, seen: int | None) -> None:
        """`seen` numbers the result that was on display, as a later one may be on its way there."""
        is_pages = self.attempt.rolls_back if self.attempt else self.is_settled
        earlier = self.seen(max(seen, self._assigned)) if is_pages and seen is not None else None
        if earlier and earlier.question is not self.shown.question:
            cancelled = self.wanted
            self._show(earlier)
            self.setback, self.dropped = Setback(cancelled, problem), None
        elif self.attempt:
            self.fail(problem)

    def seen(self, number: int | None) -> Answer | None:
        return self.shown if number is None else dict(self._history).get(number)

    def _show(self, answer: Answer) -> None:
        self.shown, self.number = answer, self.number + 1
        self._history.append((self.number, answer))
        self.give_up()
