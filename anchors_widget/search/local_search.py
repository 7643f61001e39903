"""Local search for the broadest short rule whose flip rate is within a limit.

The search is hill climbing on `Objective`, with estimates from a `CandidateScorer`. Each step
scores every move that changes the option of one feature group, and takes the best.

Single moves alone get stuck at the limit, where loosening a condition is too costly unless another
is tightened at the same time. Each step therefore also scores a few dozen compound moves. They are
chosen by assuming that the effects of single moves add up.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anchors_widget._utils.types import Floats, Ints
from anchors_widget.search import config
from anchors_widget.search.scorer import CandidateScorer, Scores

# The objective is in units of log coverage. This extra penalty is indexed by the number of
# conditions: each from the sixth to the tenth costs 0.14 more than usual.
_LENGTH_PENALTIES = 0.14 * np.arange(-5, 6).clip(0)
# The weight of log precision. Because it is above 1, rows on which the model mostly flips lower the
# objective even if the limit has room for them. This puts a cut on the model's decision boundary
# and not just past it.
_PRECISION_POWER = 1.5
# Above either of these flip rates, the precision term is constant and only the excess is penalised.
_PRECISION_MAX_MULTIPLE = 2  # times the limit
_PRECISION_MAX_RATE = 0.5
_EXCESS_PENALTY = 3.0  # for each unit of log odds above the limit
# Objectives below the knee are compressed, so that even a very narrow rule within the limit beats a
# rule that is far above it.
_OBJECTIVE_KNEE = -9
_OBJECTIVE_COMPRESSION = 20

_MIN_STEP_GAIN = 0.005  # a smaller gain is within the scorer's noise
_LAGRANGE_MULTIPLIERS = np.geomspace(0.08, 6, 9)  # in objective per unit of log odds of a flip
_MOVES_AT_ONCE = np.array([2, 3, 5, 8])
# The number of pairs grows quadratically, so we pair only moves that are nearly worth making.
_MAX_PAIRED_SHORTFALL = 0.08
_MAX_PAIRED_MOVES = 96
_MAX_PAIRS = 12


@dataclass(frozen=True)
class Objective:
    """Log coverage, minus penalties for a rule's length, its flips, and exceeding the limits."""

    rates: Callable[[Scores], Floats]  # gives the flip rate that is compared with `max_rate`
    max_rate: float
    max_conditions: int | None
    max_coverage: float = np.inf
    condition_penalty: float = config.CONDITION_PENALTY

    def __call__(self, scores: Scores) -> Floats:
        return self.constrained(*self.terms(scores), scores.conditions)

    def terms(self, scores: Scores) -> tuple[Floats, Floats]:
        """Return the unconstrained objective, and the excess over `max_rate` in log odds.

        A rule that covers more than `max_coverage` is given an excess too.
        """
        rates = np.minimum(self.rates(scores) + 1e-6, 1 - 1e-6)
        cap = min(_PRECISION_MAX_MULTIPLE * self.max_rate, _PRECISION_MAX_RATE)
        objective = np.log(scores.coverage + 1e-300) - self.condition_penalty * scores.complexity
        objective -= _LENGTH_PENALTIES.take(scores.conditions.astype(int), mode="clip")
        objective += _PRECISION_POWER * np.log(1 - np.minimum(rates, cap))
        excess = np.log(rates / (1 - rates) * ((1 - self.max_rate) / self.max_rate))
        if self.max_coverage < np.inf:
            too_broad = np.log(scores.coverage / self.max_coverage + 1e-300)
            excess = np.where(too_broad > 0, np.maximum(excess, 1 + too_broad), excess)
        return objective, excess

    def constrained(self, objective: Floats, excess: Floats, conditions: Floats) -> Floats:
        """Apply the penalties for exceeding the limits to the results of `terms`."""
        knee, over = _OBJECTIVE_KNEE, np.maximum(excess, 0)
        objective = np.maximum(objective, knee + (objective - knee) / _OBJECTIVE_COMPRESSION)
        objective -= _EXCESS_PENALTY * over * (1 + over)
        if self.max_conditions is None:
            return objective
        return np.where(conditions > self.max_conditions, -np.inf, objective)


def local_search(
    scorer: CandidateScorer, start: Ints, objective: Objective, steps: int
) -> tuple[Ints, Scores]:
    """Climb from the choices `start` for at most `steps` steps.

    Returns every rule that was scored on the way, and their scores, so that the caller can also
    pick the best rule for other objectives.
    """
    choices = start
    visited: list[tuple[Ints, Scores]] = []
    for _ in range(steps):
        moves = scorer.score_moves(choices)
        singles = choices[None].repeat(len(scorer.options), axis=0)
        singles[np.arange(len(singles)), scorer.group_of] = np.arange(len(singles))
        compounds = _compound_moves(scorer, choices, moves, objective)
        rules, scores = _joined([(singles, moves), (compounds, scorer.score(compounds))])
        visited.append((rules, scores))
        reached = objective(scores)
        best = reached.argmax()
        # A move to an option that is already chosen changes nothing, so it scores the present rule.
        if reached[best] < reached[choices[0]] + _MIN_STEP_GAIN:
            break
        choices = rules[best]
    return _joined(visited)


def _compound_moves(
    scorer: CandidateScorer, choices: Ints, moves: Scores, objective: Objective
) -> Ints:
    """Return rules that change several groups at once, and look good if the moves add up."""
    unconstrained, excess = objective.terms(moves)
    here = choices[0]  # the move that changes nothing
    gain, rise = unconstrained - unconstrained[here], excess - excess[here]
    added = moves.conditions - moves.conditions[here]

    # For each Lagrange multiplier, find every group's best move, and combine the best few of those.
    lagrangian = gain - _LAGRANGE_MULTIPLIERS[:, None] * rise
    by_group = lagrangian.take(scorer.by_group, axis=1)
    best = by_group.argmax(axis=2) + scorer.free
    ranks = (-by_group.max(axis=2)).argsort(axis=1).argsort(axis=1)
    several = np.where(ranks < _MOVES_AT_ONCE[:, None, None], best, choices)

    # Find pairs in which one move makes up for the other, so that a rule can slide along the limit.
    shortfall = -np.minimum(lagrangian.max(axis=0), 0)
    near = shortfall < _MAX_PAIRED_SHORTFALL
    near[scorer.free] = True
    near[choices] = False
    index = near.nonzero()[0]
    index = index[shortfall[index].argsort(kind="stable")[:_MAX_PAIRED_MOVES]]
    groups = scorer.group_of[index]
    first, second = (index[side] for side in (groups[:, None] < groups).nonzero())
    reached = objective.constrained(
        unconstrained[first] + gain[second],
        excess[first] + rise[second],
        moves.conditions[first] + added[second],
    )
    count = min(_MAX_PAIRS, len(reached))
    top = (-reached).argpartition(count - 1)[:count]
    pairs = choices[None].repeat(count, axis=0)
    for options in (first[top], second[top]):
        pairs[np.arange(count), scorer.group_of[options]] = options
    return np.concatenate([*several, pairs])


def _joined(parts: list[tuple[Ints, Scores]]) -> tuple[Ints, Scores]:
    rules, scores = zip(*parts, strict=True)
    return np.concatenate(rules), Scores(*map(np.concatenate, zip(*scores, strict=True)))
