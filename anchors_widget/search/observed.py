"""The search under the observed sampler: rank on one part of the real rows, certify on the other.

The finalists are put in order before any held-out label is read, and testing stops at the first
that fails. Such a fixed sequence may spend the whole error budget on each test: for a rule under
the threshold to pass, the first such rule in the sequence must pass.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from anchors_widget._utils.arrays import Floats
from anchors_widget.records.evidence import StopReason
from anchors_widget.rules.count import Count
from anchors_widget.search.certify import fewest_samples, passed
from anchors_widget.search.perturbed import SearchResult, real_rows_object
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.proposer.local_search import Goal, climb
from anchors_widget.search.proposer.proposer import build_menu, in_order_of_use, nearness
from anchors_widget.search.proposer.scorer import DONORS, Scores
from anchors_widget.search.proposer.surrogate import GLOBAL, Surrogate
from anchors_widget.search.space import Candidate, SearchSpace

_POOR = -3.5  # the merit of a rule that covers a few percent of the rows
_ROUGH_RATE = 0.15
_DOUBTFUL = (0.1, 0.4)  # the least and the greatest share of the rows that hold
_ROOM = 1.3  # times the rows that a test needs
_CAUTION = (3.2, 2.2, 1.3, 0.5)  # standard errors of margin, from the first finalist to the last


def search_observed(
    space: SearchSpace,
    plan: Plan,
    budget: Budget,
    held_out_rows: int,
    held_out: Callable[[Candidate], Count],
    real: Callable[[Candidate], Count],
) -> SearchResult:
    """`space` holds the search part alone; `held_out` counts a rule's rows in the other."""
    risk = 1 - plan.confidence
    needed = fewest_samples(plan.threshold, risk)
    finalists = (
        _finalists(space, plan, budget, held_out_rows, needed) if space.offered.any() else [()]
    )
    # How many rows a rule covers says nothing of their labels, so it may shape the sequence.
    testable = [rule for rule in finalists if held_out(rule).total >= needed]
    outcome = SearchResult(finalists[0], "too_few_rows")
    for rule in testable:
        count = held_out(rule)
        certificate = passed(count, plan.threshold, risk)
        if certificate is None or real_rows_object(real(rule), plan):
            if outcome.certificate is None:
                promising = count.hits >= plan.threshold * count.total
                reason: StopReason = (
                    "real_rows_disagree"
                    if certificate
                    else "too_few_rows"
                    if promising
                    else "exhausted"
                )
                outcome = SearchResult(rule, reason)
            break
        outcome = SearchResult(rule, "certified", certificate)
    if budget.stopped_by and not outcome.certificate:
        return replace(outcome, reason=budget.stopped_by)
    return outcome


def _finalists(
    space: SearchSpace, plan: Plan, budget: Budget, held_out_rows: int, needed: int
) -> list[Candidate]:
    hits = space.population_hits
    assert hits is not None
    size = DONORS * -(-len(hits) // DONORS)

    def goal(caution: float) -> Goal:
        def rates(scores: Scores) -> Floats:
            """The flip rate that the test would have to rule out, given the rows it would get."""
            rate = (scores.covered_flips + 0.1) / (scores.covered + 0.2)
            rows = scores.coverage * held_out_rows + 1e-9
            noise = np.sqrt(rate * (1 - rate) * (1 / rows + 1 / (scores.covered + 1)))
            total: Floats = rate + (caution + 1) * noise + plan.allowed * needed / rows * 0.6
            return total / (1 + total) * (1 + plan.allowed)

        return Goal(rates, plan.allowed, plan.max_conditions)

    def from_start(closeness: Floats) -> tuple[float, list[Candidate]]:
        surrogate, leader = Surrogate(space.features), cast(Candidate, ())
        for round_, cautions in enumerate((_CAUTION[1:2], _CAUTION[1:2], _CAUTION)):
            importance = nearness(leader, space.population) if leader else closeness
            surrogate.fit(space.population, hits, importance, GLOBAL, steps=2 if round_ else 4)
            doubted = _with_doubts(space, surrogate, needed / max(held_out_rows, 1))
            menu = build_menu(doubted, surrogate, [leader], round_, size, size)
            choices, finalists = menu.choices_of(leader), []
            if not leader and closeness.min() < 1:
                # No single condition helps the real rows, so the surrogate takes the first step.
                guess = Goal(lambda scores: scores.flip_rate, _ROUGH_RATE, plan.max_conditions)
                rules, scores = climb(menu, choices, guess, steps=4)
                choices = rules[np.argmax(guess.merits(scores))]
            for caution in cautions:
                rules, scores = climb(menu, choices, goal(caution), steps=5)
                merits = goal(caution).merits(scores)
                choices = rules[np.argmax(merits)]
                finalists.append(menu.candidate_of(choices))
            leader = finalists[0]
            if budget.is_out_of_time():
                break
        return merits.max(), [
            in_order_of_use(space, surrogate, rule) for rule in dict.fromkeys(finalists)
        ]

    best = from_start(np.ones(len(hits)))
    # Interactions show only among the rows near this one.
    if best[0] < _POOR and not budget.is_out_of_time():
        best = max(best, from_start(_closeness(space)), key=lambda attempt: attempt[0])
    return best[1]


def _with_doubts(space: SearchSpace, surrogate: Surrogate, least_coverage: float) -> SearchSpace:
    """Doubt the least sure of the rows that hold, as far as enough are left for a test."""
    hits = space.population_hits
    assert hits is not None
    if not hits.any():
        return space
    share = np.clip(1 - _ROOM * least_coverage / hits.mean(), *_DOUBTFUL)
    scores = surrogate.scores(space.population)
    return replace(space, doubtful=hits & (scores < np.quantile(scores[hits], share)))


def _closeness(space: SearchSpace) -> Floats:
    distance = np.zeros(space.population.shape[1])
    for feature, own, bins in zip(space.features, space.instance, space.population, strict=True):
        ranks = np.cumsum(feature.mass) - feature.mass / 2
        gaps = (
            np.abs(ranks - ranks[own]) if feature.ordered else 0.5 * (np.arange(len(ranks)) != own)
        )
        distance += gaps[bins]
    return np.where(distance <= np.quantile(distance, 0.15), 1.0, 0.01)
