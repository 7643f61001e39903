"""The search under the observed sampler: rank on one part of the real rows, certify on the other.

The finalists are put in order before any held-out label is read, and testing stops at the first
that fails. Such a fixed sequence may spend the whole error budget on each test: for a rule under
the threshold to pass, the first such rule in the sequence must pass.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from anchors_widget._utils.types import Floats
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Certificate, Neighbour, fewest_samples
from anchors_widget.search.local_search import Objective, local_search
from anchors_widget.search.proposer import in_order_of_use, scorer_options, weights_near
from anchors_widget.search.scorer import Scores, SurrogateScorer
from anchors_widget.search.space import Candidate, SearchSpace
from anchors_widget.search.surrogate import GLOBAL, Surrogate

_MIXED_ALPHA = 0.005  # of a false alarm, where the mixed rows are as good as real
_MIN_MIXED_RATIO = 2  # of the two flip rates
_MIN_MIXED_RATE = 0.6  # of the allowed rate: mixed rows show about two thirds of the flips
_OBSERVED_MARGINS_Z = (3.2, 2.2, 1.3, 0.5)  # one finalist each, the safest first
_OBSERVED_WARM_UP_Z = (2.2, 2.2)  # one round each, to refit the surrogate near a plausible rule
_OBSERVED_FIRST_FIT_STEPS = 4  # Newton steps from zero weights
_OBSERVED_SEARCH_STEPS = 5  # for each finalist, which starts from the one before
_OBSERVED_PRIOR_FLIPS = 0.1  # and as many holds, so that a rule with no flip still has an error
_OBSERVED_FEW_ROWS_WEIGHT = 0.6  # steers away from rules that leave a test barely enough rows
# A rule that is fitted to some rows meets a few flips among new ones, and meets them at its edge.
# They are spread over the least sure of the rows that hold.
_DOUBTFUL_SHARE_RANGE = (0.1, 0.4)
_UNDOUBTED_MARGIN = 1.3  # times the rows that a test needs are left undoubted
# A poor result may hide an interaction, so the search restarts from the rows near the instance.
_RESTART_OBJECTIVE = -3.5  # that of a rule which covers a few percent of the rows
_RESTART_NEAR_SHARE = 0.15
_RESTART_FAR_WEIGHT = 0.01
_RESTART_LABEL_DISTANCE = 0.5  # between two labels; ordered bins are up to 1 apart
_RESTART_FLIP_RATE = 0.15  # loose, as the first rule only has to find the region
_RESTART_SEARCH_STEPS = 4


class Finalists(NamedTuple):
    to_test: list[Candidate]  # the safest first
    most_precise: Candidate


def finalists(
    space: SearchSpace, plan: Plan, budget: Budget, held_out_rows: int, neighbour: Neighbour | None
) -> Finalists:
    """`space` holds the search part alone."""
    if not space.offered.any():
        return Finalists([()], ())
    needed = fewest_samples(plan.threshold, plan.alpha)
    broadest = neighbour.candidate if neighbour and not neighbour.is_stricter else None
    most = np.inf if broadest is None else _share(space, broadest)
    *found, most_precise = _finalists(space, plan, budget, held_out_rows, needed, most)
    # One with too few rows would end the sequence, and the search part shows which are likely to.
    testable = [rule for rule in found if _share(space, rule) * held_out_rows >= needed]
    return Finalists(list(dict.fromkeys(testable or found[-1:])), most_precise)


def fixed_sequence(counts: Sequence[Count], plan: Plan) -> list[Certificate]:
    """Test rules in order by their held-out counts, up to the first that fails.

    Each bound is the lowest so far. Then at any threshold, a claim needs every test before it.
    """
    bounds = accumulate((count.lower_bound(plan.alpha) for count in counts), min)
    return [
        Certificate(*pair) for pair in zip(counts, bounds, strict=True) if pair[1] >= plan.threshold
    ]


def _share(space: SearchSpace, rule: Candidate) -> float:
    meets = [condition.allowed[space.population[condition.feature]] for condition in rule]
    return float(np.all(meets, axis=0).mean())


def mixed_rows_disagree(real: Count, mixed: Count, plan: Plan) -> bool:
    """Whether rows mixed from the real ones flip so much more often that it matters."""
    rate = mixed.misses / max(mixed.total, 1)
    if rate < _MIN_MIXED_RATE * plan.max_error_rate:
        return False
    flips, share = real.misses + mixed.misses, real.total / (real.total + mixed.total)
    is_clear = bdtr(real.misses, flips, share) < _MIXED_ALPHA
    return bool(is_clear and rate * real.total >= _MIN_MIXED_RATIO * real.misses)


def _finalists(
    space: SearchSpace, plan: Plan, budget: Budget, held_out_rows: int, needed: int, most: float
) -> list[Candidate]:
    """One rule for each margin, and last the most precise readable one, however few its rows."""
    hits = space.population_hits
    assert hits is not None
    size = config.REPLACEMENTS * -(-len(hits) // config.REPLACEMENTS)

    def objective_at(z: float) -> Objective:
        def rates(scores: Scores) -> Floats:
            """The flip rate that the test would have to rule out, given the rows it would get."""
            prior = _OBSERVED_PRIOR_FLIPS
            rate = (scores.covered_flips + prior) / (scores.covered + 2 * prior)
            rows = scores.coverage * held_out_rows + 1e-9
            noise = np.sqrt(rate * (1 - rate) * (1 / rows + 1 / (scores.covered + 1)))
            few_rows = plan.max_error_rate * needed / rows * _OBSERVED_FEW_ROWS_WEIGHT
            total: Floats = rate + (z + 1) * noise + few_rows
            return total / (1 + total) * (1 + plan.max_error_rate)

        return Objective(rates, plan.max_error_rate, plan.max_conditions, most)

    def flip_bound(scores: Scores) -> Floats:
        rate = (scores.covered_flips + 1) / (scores.covered + 2)
        return np.asarray(rate + np.sqrt(rate * (1 - rate) / (scores.covered + 2)))

    def search_from(start_weight: Floats) -> tuple[float, list[Candidate]]:
        surrogate, leader = Surrogate(space.features), Candidate()
        rounds = [*zip(_OBSERVED_WARM_UP_Z), _OBSERVED_MARGINS_Z]
        for round_, decision_scores in enumerate(rounds):
            weight = weights_near(leader, space.population) if leader else start_weight
            steps = config.WARM_FIT_STEPS if round_ else _OBSERVED_FIRST_FIT_STEPS
            surrogate.fit(space.population, hits, weight, GLOBAL, steps)
            doubted = _with_doubts(space, surrogate, needed / max(held_out_rows, 1))
            options = scorer_options(doubted, surrogate, [leader], round_)
            scorer = SurrogateScorer(doubted, surrogate, options, size, size)
            choices, finalists = scorer.choices_of(leader), []
            if not leader and start_weight.min() < 1:
                # No single condition helps the real rows, so the surrogate takes the first step.
                rough = Objective(
                    lambda scores: scores.flip_rate, _RESTART_FLIP_RATE, plan.max_conditions
                )
                rules, scores = local_search(scorer, choices, rough, _RESTART_SEARCH_STEPS)
                choices = rules[rough(scores).argmax()]
            for objective in map(objective_at, decision_scores):
                rules, scores = local_search(scorer, choices, objective, _OBSERVED_SEARCH_STEPS)
                reached = objective(scores)
                choices = rules[reached.argmax()]
                finalists.append(scorer.candidate_of(choices))
            leader = finalists[0]
            if budget.is_out_of_time():
                break
        precise = Objective(flip_bound, plan.max_error_rate, plan.readable, most)
        start = in_order_of_use(space, surrogate, finalists[0])[: plan.readable]
        choices = scorer.choices_of(tuple(sorted(start)))
        rules, scores = local_search(scorer, choices, precise, _OBSERVED_SEARCH_STEPS)
        finalists.append(scorer.candidate_of(rules[precise(scores).argmax()]))
        ordered = [in_order_of_use(space, surrogate, rule) for rule in finalists]
        return reached.max(), ordered

    best = search_from(np.ones(len(hits)))
    # Interactions show only among the rows near the instance.
    if best[0] < _RESTART_OBJECTIVE and not budget.is_out_of_time():
        best = max(best, search_from(_weights_near_instance(space)), key=lambda attempt: attempt[0])
    return best[1]


def _with_doubts(space: SearchSpace, surrogate: Surrogate, least_coverage: float) -> SearchSpace:
    """Doubt the least sure of the rows that hold, as far as enough are left for a test."""
    hits = space.population_hits
    assert hits is not None
    if not hits.any():
        return space
    spare = 1 - _UNDOUBTED_MARGIN * least_coverage / hits.mean()
    share = np.clip(spare, *_DOUBTFUL_SHARE_RANGE)
    log_odds = surrogate.log_odds(space.population)
    return replace(space, doubtful=hits & (log_odds < np.quantile(log_odds[hits], share)))


def _weights_near_instance(space: SearchSpace) -> Floats:
    distance = np.zeros(space.population.shape[1])
    for feature, instance, bins in zip(
        space.features, space.instance, space.population, strict=True
    ):
        if feature.ordered:
            ranks = np.cumsum(feature.mass) - feature.mass / 2
            distance += np.abs(ranks - ranks[instance])[bins]
        else:
            distance += _RESTART_LABEL_DISTANCE * (bins != instance)
    is_near = distance <= np.quantile(distance, _RESTART_NEAR_SHARE)
    return np.where(is_near, 1.0, _RESTART_FAR_WEIGHT)
