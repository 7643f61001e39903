"""Local search over a menu for the broadest rule that stays within an allowed flip rate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anchors_widget._utils.arrays import Floats, Ints
from anchors_widget.search.proposer.scorer import Menu, Scores

PRICE = 0.18  # of one condition, in log coverage
# By the number of conditions: each from the sixth to the tenth costs that much more.
_CHARGE_FOR_LENGTH = 0.14 * np.arange(-5, 6).clip(0)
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
        rates = np.minimum(self.rates(scores) + 1e-6, 1 - 1e-6)
        value = np.log(scores.coverage + 1e-300) - PRICE * scores.complexity
        value -= _CHARGE_FOR_LENGTH.take(scores.conditions.astype(int), mode="clip")
        value += _PRECISION_POWER * np.log(1 - np.minimum(rates, min(2 * self.allowed, 0.5)))
        return value, np.log(rates / (1 - rates) * ((1 - self.allowed) / self.allowed))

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
        singles = choices[None].repeat(len(menu.options), axis=0)
        singles[np.arange(len(singles)), menu.group_of] = np.arange(len(singles))
        compounds = _compound_moves(menu, choices, moves, goal)
        rules, scores = _joined([(singles, moves), (compounds, menu.score(compounds))])
        visited.append((rules, scores))
        merits = goal.merits(scores)
        best = merits.argmax()
        if merits[best] < merits[choices[0]] + 0.005:
            break
        choices = rules[best]
    return _joined(visited)


def _compound_moves(menu: Menu, choices: Ints, moves: Scores, goal: Goal) -> Ints:
    """Changes to several groups at once that look good if their separate effects add up."""
    value, excess = goal.terms(moves)
    here = choices[0]
    gain, rise = value - value[here], excess - excess[here]
    added = moves.conditions - moves.conditions[here]

    # At each exchange rate, every group's best option, and the groups in order of what they offer.
    traded = gain - _EXCHANGE_RATES * rise
    by_group = traded.take(menu.by_group, axis=1)
    best = by_group.argmax(axis=2) + menu.free
    ranks = (-by_group.max(axis=2)).argsort(axis=1).argsort(axis=1)
    several = np.where(ranks < _MOVES_AT_ONCE[:, None, None], best, choices).reshape(
        -1, len(choices)
    )

    # Pairs in which one move pays for the other, which is how a rule slides along the limit.
    shortfall = -np.minimum(traded.max(axis=0), 0)
    near = shortfall < _NEARLY_AS_GOOD
    near[menu.free] = True
    near[choices] = False
    index = near.nonzero()[0]
    index = index[shortfall[index].argsort(kind="stable")[:_PAIRED_MOVES]]
    groups = menu.group_of[index]
    first, second = (index[side] for side in (groups[:, None] < groups).nonzero())
    merits = goal.merit(
        value[first] + gain[second],
        excess[first] + rise[second],
        moves.conditions[first] + added[second],
    )
    count = min(_PAIRS, len(merits))
    top = (-merits).argpartition(count - 1)[:count]
    pairs = choices[None].repeat(count, axis=0)
    for options in (first[top], second[top]):
        pairs[np.arange(count), menu.group_of[options]] = options
    return np.concatenate([several, pairs])


def _joined(parts: list[tuple[Ints, Scores]]) -> tuple[Ints, Scores]:
    rules, scores = zip(*parts, strict=True)
    return np.concatenate(rules), Scores(*map(np.concatenate, zip(*scores, strict=True)))
