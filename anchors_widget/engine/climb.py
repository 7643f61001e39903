"""Local search over a menu for the broadest rule that stays within an allowed flip rate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from anchors_widget.engine.menu import Menu, Scores
from anchors_widget.rules.arrays import Floats, Ints

PRICE = 0.18  # of one condition, in log coverage
_READABLE, _PRICE_OF_LENGTH = 5, 0.14  # the next five conditions after these cost that much more
# Above 1, rows on which the model mostly flips lower a rule's worth even while the threshold has
# room for them. That is what puts a cut on the model's own boundary and not just past it.
_PRECISION_POWER = 1.5
_OVERSHOOT = 3.0  # worth lost per unit of log odds above the allowed flip rate
_EXCHANGE_RATES = np.geomspace(0.08, 6, 9)[:, None]  # of log coverage for log odds of a flip
_MOVES_AT_ONCE = np.array([2, 3, 5, 8])
_PAIRS, _PAIRED_MOVES = 12, 96
_NEARLY_AS_GOOD = 0.08


@dataclass(frozen=True)
class Goal:
    """What to look for. `rates` turns scores into the flip rate that is held against `allowed`."""

    rates: Callable[[Scores], Floats]
    allowed: float
    max_conditions: int | None

    def terms(self, scores: Scores) -> tuple[Floats, Floats]:
        """A rule's worth, and the log odds by which it exceeds the allowed rate."""
        rates = self.rates(scores).clip(1e-6, 1 - 1e-6)
        value = np.log(scores.coverage + 1e-300) - PRICE * scores.complexity
        value -= _PRICE_OF_LENGTH * (scores.conditions - _READABLE).clip(0, _READABLE)
        value += _PRECISION_POWER * np.log1p(-np.minimum(rates, 2 * self.allowed).clip(max=0.5))
        return value, logit(rates) - logit(self.allowed)

    def merit(self, value: Floats, excess: Floats, conditions: Floats) -> Floats:
        # Coverage may fall as far as it must: no rule within the rate loses to one far above it.
        over = np.maximum(excess, 0)
        merit: Floats = np.maximum(value, -9 + (value + 9) / 20) - _OVERSHOOT * over * (1 + over)
        if self.max_conditions is None:
            return merit
        return np.where(conditions > self.max_conditions, -np.inf, merit)

    def merits(self, scores: Scores) -> Floats:
        return self.merit(*self.terms(scores), scores.conditions)


def climb(menu: Menu, start: Ints, goal: Goal, steps: int) -> tuple[Ints, Scores]:
    """Improve on a rule. Returns every rule that was scored on the way, with its scores."""
    choices = start
    visited: list[tuple[Ints, Scores]] = []
    for _ in range(steps):
        moves = menu.score_moves(choices)
        singles = np.tile(choices, (len(menu.options), 1))
        singles[np.arange(len(singles)), menu.slot_of] = np.arange(len(singles))
        compounds = _compound_moves(menu, choices, moves, goal)
        visited += [(singles, moves), (compounds, menu.score(compounds))]
        rules, scores = _joined(visited[-2:])
        merits = goal.merits(scores)
        if merits.max() < merits[choices[0]] + 0.005:
            break
        choices = rules[np.argmax(merits)]
    return _joined(visited)


def _compound_moves(menu: Menu, choices: Ints, moves: Scores, goal: Goal) -> Ints:
    """Changes to several slots at once that look good if their separate effects add up."""
    value, excess = goal.terms(moves)
    here = choices[0]
    gain, rise = value - value[here], excess - excess[here]
    added = moves.conditions - moves.conditions[here]

    # At each exchange rate, every slot's best option, and the slots in order of what they offer.
    traded = gain - _EXCHANGE_RATES * rise
    best = np.stack([traded[:, span].argmax(axis=1) + span.start for span in menu.spans], axis=1)
    ranks = np.argsort(np.argsort(-np.take_along_axis(traded, best, axis=1), axis=1), axis=1)
    several = np.where(ranks < _MOVES_AT_ONCE[:, None, None], best, choices).reshape(
        -1, len(choices)
    )

    # Pairs in which one move pays for the other, which is how a rule slides along the limit.
    near = (traded > -_NEARLY_AS_GOOD).any(axis=0)
    near[menu.free] = True
    near[choices] = False
    index = np.flatnonzero(near)
    index = index[
        np.argsort(-traded[:, index].max(axis=0).clip(max=0.0), kind="stable")[:_PAIRED_MOVES]
    ]
    merits = goal.merit(
        value[index, None] + gain[index],
        excess[index, None] + rise[index],
        moves.conditions[index, None] + added[index],
    )
    slots = menu.slot_of[index]
    merits[slots[:, None] >= slots] = -np.inf
    count = min(_PAIRS, merits.size)
    top = np.argpartition(-merits.ravel(), count - 1)[:count] if count else index
    pairs = np.tile(choices, (count, 1))
    for side in np.divmod(top, max(len(index), 1)):
        pairs[np.arange(count), slots[side]] = index[side]
    distinct = {rule.tobytes(): rule for rule in np.vstack([several, pairs])}
    return np.array(list(distinct.values()))


def _joined(parts: list[tuple[Ints, Scores]]) -> tuple[Ints, Scores]:
    rules, scores = zip(*parts, strict=True)
    return np.vstack(rules), Scores(*map(np.concatenate, zip(*scores, strict=True)))
