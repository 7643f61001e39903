"""Local search for the broadest rule that stays within a maximum error rate.

A rule can secure both branches of a tree where naming the split would do, and an additive surrogate
cannot see that. The sign is that breaking a condition causes flips only on the side of the split
that the instance is not on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget.search import config
from anchors_widget.search.scorer import CandidateScorer, Scores
from anchors_widget.search.space import Candidate, SearchSpace
from anchors_widget.search.stumps import Stumps

# Evidence for replacing each condition and all of them. It is lax, because the result is raced.
_SWAP_CONDITION_Z = 1.8
_SWAP_TOTAL_Z = 3.7
_SWAP_MAX_STRAY = 0.1  # the share of flips that may speak against a swap
# By the number of conditions: each from the sixth to the tenth costs that much more.
_LENGTH_PENALTIES = 0.14 * np.arange(-5, 6).clip(0)
# Above 1, rows on which the model mostly flips lower the objective even while the threshold has
# room for them. That is what puts a cut on the model's own boundary and not just past it.
_PRECISION_POWER = 1.5
# Past either of these flip rates, the penalty for excess takes over from the precision term.
_PRECISION_MAX_MULTIPLE = 2  # of the allowed rate
_PRECISION_MAX_RATE = 0.5
_EXCESS_PENALTY = 3.0  # for each unit of log odds above the allowed rate
# Low objectives are compressed, so that no rule within the rate loses to one far above it.
_OBJECTIVE_KNEE = -9
_OBJECTIVE_COMPRESSION = 20
_MIN_STEP_GAIN = 0.005  # less is within the scorer's noise
# No single move gets out of a local optimum, so several are combined at each price of a flip.
_LAGRANGE_MULTIPLIERS = np.geomspace(0.08, 6, 9)  # of objective for log odds of a flip
_MOVES_AT_ONCE = np.array([2, 3, 5, 8])
# Pairs of moves grow quadratically, so only moves that nearly pay are paired, and few are scored.
_MAX_PAIRED_SHORTFALL = 0.08
_MAX_PAIRED_MOVES = 96
_MAX_PAIRS = 12


@dataclass(frozen=True)
class Objective:
    """Log coverage, less penalties for length, for flips, and for exceeding the allowed rate."""

    rates: Callable[[Scores], Floats]  # the flip rate that is held against `allowed`
    allowed: float
    max_conditions: int | None
    max_coverage: float = np.inf
    condition_penalty: float | None = None  # in place of the usual one

    def __call__(self, scores: Scores) -> Floats:
        return self.constrained(*self.terms(scores), scores.conditions)

    def terms(self, scores: Scores) -> tuple[Floats, Floats]:
        """The objective before its constraints, and the log odds of a flip over those allowed."""
        rates = np.minimum(self.rates(scores) + 1e-6, 1 - 1e-6)
        max_rate = min(_PRECISION_MAX_MULTIPLE * self.allowed, _PRECISION_MAX_RATE)
        penalty = self.condition_penalty or config.CONDITION_PENALTY
        objective = np.log(scores.coverage + 1e-300) - penalty * scores.complexity
        objective -= _LENGTH_PENALTIES.take(scores.conditions.astype(int), mode="clip")
        objective += _PRECISION_POWER * np.log(1 - np.minimum(rates, max_rate))
        excess = np.log(rates / (1 - rates) * ((1 - self.allowed) / self.allowed))
        if self.max_coverage < np.inf:
            too_broad = np.log(scores.coverage / self.max_coverage + 1e-300)
            excess = np.where(too_broad > 0, np.maximum(excess, 1 + too_broad), excess)
        return objective, excess

    def constrained(self, objective: Floats, excess: Floats, conditions: Floats) -> Floats:
        knee, over = _OBJECTIVE_KNEE, np.maximum(excess, 0)
        objective = np.maximum(objective, knee + (objective - knee) / _OBJECTIVE_COMPRESSION)
        objective -= _EXCESS_PENALTY * over * (1 + over)
        if self.max_conditions is None:
            return objective
        return np.where(conditions > self.max_conditions, -np.inf, objective)


def local_search(
    scorer: CandidateScorer, start: Ints, objective: Objective, steps: int
) -> tuple[Ints, Scores]:
    """Improve on a rule. Returns every rule that was scored on the way, with its scores."""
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
        if reached[best] < reached[choices[0]] + _MIN_STEP_GAIN:
            break
        choices = rules[best]
    return _joined(visited)


def _compound_moves(
    scorer: CandidateScorer, choices: Ints, moves: Scores, objective: Objective
) -> Ints:
    """Changes to several groups at once that look good if their separate effects add up."""
    unconstrained, excess = objective.terms(moves)
    here = choices[0]  # like any option already chosen, a move that changes nothing
    gain, rise = unconstrained - unconstrained[here], excess - excess[here]
    added = moves.conditions - moves.conditions[here]

    # At each multiplier, every group's best option, and the groups in order of what they offer.
    lagrangian = gain - _LAGRANGE_MULTIPLIERS[:, None] * rise
    by_group = lagrangian.take(scorer.by_group, axis=1)
    best = by_group.argmax(axis=2) + scorer.free
    ranks = (-by_group.max(axis=2)).argsort(axis=1).argsort(axis=1)
    several = np.where(ranks < _MOVES_AT_ONCE[:, None, None], best, choices)

    # Pairs in which one move pays for the other, which is how a rule slides along the limit.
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


def swap_move(
    candidate: Candidate, bins: Ints, hits: Bools, space: SearchSpace
) -> Candidate | None:
    """Judge by those of the samples that break exactly one of the rule's conditions."""
    broken = np.array([(~each.allowed).take(bins[each.feature]) for each in candidate])
    near = np.flatnonzero(broken.sum(axis=0) == 1)
    classes, n_classes = 2 * broken[:, near].argmax(axis=0) + hits[near], 2 * len(candidate)
    stumps = Stumps(space.features)
    is_free = space.offered.copy()
    is_free[[each.feature for each in candidate]] = False
    holds_instance = stumps.count(space.instance[:, None], np.zeros(1, dtype=int), 1)[0] > 0
    splits = np.flatnonzero(holds_instance & is_free[stumps.feature_of])

    # By broken condition and split.
    met = stumps.count(bins[:, near], classes, n_classes)[:, splits]
    totals = np.bincount(classes, minlength=n_classes)[:, None]
    flips, samples = totals[::2], totals[::2] + totals[1::2] + 1e-9
    inside, rate = (met[::2] + met[1::2]) / samples, flips / samples
    error = np.sqrt(flips * (1 - rate) * inside * (1 - inside)) + 1e-9
    z = (flips * inside - met[::2]) / error
    is_replaced = (z > _SWAP_CONDITION_Z) & (met[::2] <= _SWAP_MAX_STRAY * flips)
    evidence = np.sqrt((is_replaced * z**2).sum(axis=0)) * (is_replaced.sum(axis=0) > 1)
    if not len(splits) or evidence.max() < _SWAP_TOTAL_Z:
        return None

    best = evidence.argmax()
    split, goes = stumps.condition(splits[best]), is_replaced[:, best]
    # Where features vote, any one of them may go, but not several at once.
    bare = split.allowed.take(bins[split.feature]) & ~broken[~goes].any(axis=0)
    bare &= broken.sum(axis=0) > 1
    if np.count_nonzero(bare & ~hits) > _SWAP_MAX_STRAY * np.count_nonzero(bare):
        return None
    shares = [
        space.features[each.feature].mass @ each.allowed
        for each in (split, *compress(candidate, goes))
    ]
    if shares[0] < np.prod(shares[1:]):
        return None
    return tuple(sorted([split, *compress(candidate, ~goes)]))
