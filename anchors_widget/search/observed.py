"""The search for the observed sampler, which uses real rows only.

The labelled rows are split in two. On the *search rows* we run a local search several times, each
with a smaller safety margin, which gives a few *finalists* from the safest to the broadest. These
are then tested on the *held-out rows*.

The finalists are put in order before any held-out label is read, and testing stops at the first
failure. Such a fixed-sequence test may use the whole of alpha for each rule: for any rule under the
threshold to pass, the first such rule in the sequence must pass.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from scipy.special import bdtr

from anchors_widget._utils.types import Floats, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Budget, Plan
from anchors_widget.search.certify import Certificate, fewest_samples
from anchors_widget.search.conditions import broken_conditions, scorer_options
from anchors_widget.search.local_search import Objective, local_search
from anchors_widget.search.proposer import in_order_of_use, weights_near
from anchors_widget.search.scorer import CandidateScorer, Scores, SurrogateScorer
from anchors_widget.search.space import Candidate, SearchSpace
from anchors_widget.search.surrogate import GLOBAL, Surrogate

# The safety margins of each round, in standard errors. The first two rounds only serve to refit the
# surrogate near a plausible rule. The last gives one finalist for each margin.
_MARGINS_BY_ROUND = ((2.2,), (2.2,), (3.2, 2.2, 1.3, 0.5))
_FIRST_FIT_STEPS = 4  # Newton steps from zero weights
_SEARCH_STEPS = 5  # for each finalist, whose local search starts from the one before
_PRIOR_FLIPS = 0.1  # and as many hits, so that a rule with no flips has a positive standard error
_FEW_ROWS_WEIGHT = 0.6  # penalises a rule that leaves its test barely enough rows

# The share of the hits that is penalised for lying near the decision boundary.
_DOUBTFUL_SHARE_RANGE = (0.1, 0.4)
_UNDOUBTED_MULTIPLE = 1.3  # times the number of rows that a test needs are left unpenalised

# A poor result may hide an interaction, so we then search again from the rows near the instance.
_RESTART_OBJECTIVE = -3.5  # the objective of a rule that covers a few percent of the rows
_RESTART_NEAR_SHARE = 0.15
_RESTART_FAR_WEIGHT = 0.01
_RESTART_LABEL_DISTANCE = 0.5  # between two labels; ordered bins are up to 1 apart
_RESTART_FLIP_RATE = 0.15  # loose, because the first rule only has to find the right region
_RESTART_SEARCH_STEPS = 4

# The check for a model that has memorised the rows.
_MIXED_ALPHA = 0.005  # the chance of a false alarm if mixed rows behave like real ones
_MIN_MIXED_RATIO = 2  # of the flip rate on mixed rows to that on real rows
# Of the maximum error rate. Mixed rows show only about two thirds of the flips that new rows would.
_MIN_MIXED_RATE = 0.6


def finalists(
    space: SearchSpace, plan: Plan, budget: Budget, held_out_rows: int, broadest: Candidate | None
) -> list[Candidate]:
    """Choose the rules to test, the safest first. None of them should cover more than `broadest`.

    One more rule follows them: the most precise readable one, which is reported if none passes.
    `space` must contain the search rows only.
    """
    if not space.offered.any():
        return [(), ()]
    needed = fewest_samples(plan.threshold, plan.alpha)
    most = np.inf if broadest is None else _share(space, broadest)
    search = _FinalistSearch(space, plan, budget, held_out_rows, needed, most)
    objective, rules = search.run(np.ones(space.population.shape[1]))
    if objective < _RESTART_OBJECTIVE and not budget.is_out_of_time():
        other_objective, other_rules = search.run(_weights_near_instance(space))
        rules = other_rules if other_objective > objective else rules
    *found, most_precise = rules
    # A rule with too few held-out rows would end the sequence, so skip those expected to have few.
    testable = [rule for rule in found if _share(space, rule) * held_out_rows >= needed]
    return [*dict.fromkeys(testable or found[-1:]), most_precise]


def fixed_sequence(counts: Sequence[Count], plan: Plan) -> list[Certificate]:
    """Test rules in order on their held-out counts, and certify those before the first failure.

    Each rule gets the lowest bound in the sequence so far. At any threshold, a rule can then be
    certified only if all the rules before it are.
    """
    bounds = accumulate((count.lower_bound(plan.alpha) for count in counts), min)
    return [
        Certificate(*pair) for pair in zip(counts, bounds, strict=True) if pair[1] >= plan.threshold
    ]


def mixed_rows_disagree(real: Count, mixed: Count, plan: Plan) -> bool:
    """Whether rows mixed from similar real rows flip far more often than the real rows do.

    That suggests that the model was fitted on the real rows and has memorised them. We compare the
    two rates with an exact binomial test, conditional on the total number of flips.
    """
    rate = mixed.misses / max(mixed.total, 1)
    if rate < _MIN_MIXED_RATE * plan.max_error_rate:
        return False
    flips, share = real.misses + mixed.misses, real.total / (real.total + mixed.total)
    is_clear = bdtr(real.misses, flips, share) < _MIXED_ALPHA
    return bool(is_clear and rate * real.total >= _MIN_MIXED_RATIO * real.misses)


@dataclass(frozen=True)
class _FinalistSearch:
    space: SearchSpace
    plan: Plan
    budget: Budget
    held_out_rows: int
    needed: int  # the fewest held-out rows with which a rule can pass
    max_coverage: float

    def run(self, start_weight: Floats) -> tuple[float, list[Candidate]]:
        """Search once, with these row weights for the first fit of the surrogate.

        Returns the objective of the last finalist, and the finalists followed by the most precise
        readable rule.
        """
        space, plan, hits = self.space, self.plan, self.space.population_hits
        assert hits is not None
        size = config.REPLACEMENTS * math.ceil(len(hits) / config.REPLACEMENTS)
        surrogate, leader = Surrogate(space.features), Candidate()
        for round_, margins in enumerate(_MARGINS_BY_ROUND):
            weight = weights_near(leader, space.population) if leader else start_weight
            steps = config.WARM_FIT_STEPS if round_ else _FIRST_FIT_STEPS
            surrogate.fit(space.population, hits, weight, GLOBAL, steps)
            doubted = _with_doubts(space, surrogate, self.needed / max(self.held_out_rows, 1))
            options = scorer_options(doubted, surrogate, [leader], round_)
            scorer = SurrogateScorer(doubted, surrogate, options, size, size)
            choices, rules = scorer.choices_of(leader), []
            if not leader and start_weight.min() < 1:
                # Under an interaction, no single condition improves the precision on real rows. So
                # a restart takes its first steps by the flip rate of the locally fitted surrogate.
                rough = Objective(lambda s: s.flip_rate, _RESTART_FLIP_RATE, plan.max_conditions)
                choices, _ = _best_rule(scorer, choices, rough, _RESTART_SEARCH_STEPS)
            for z in margins:
                choices, reached = _best_rule(scorer, choices, self._objective(z), _SEARCH_STEPS)
                rules.append(scorer.candidate_of(choices))
            leader = rules[0]
            if self.budget.is_out_of_time():
                break

        precise = Objective(_flip_bound, plan.max_error_rate, plan.readable, self.max_coverage)
        start = tuple(sorted(in_order_of_use(space, surrogate, leader)[: plan.readable]))
        choices, _ = _best_rule(scorer, scorer.choices_of(start), precise, _SEARCH_STEPS)
        rules.append(scorer.candidate_of(choices))
        return reached, [in_order_of_use(space, surrogate, rule) for rule in rules]

    def _objective(self, z: float) -> Objective:
        """Return an objective that favours rules which should pass with `z` errors to spare."""
        max_rate = self.plan.max_error_rate

        def rates(scores: Scores) -> Floats:
            """Estimate the upper bound on the flip rate that the held-out rows would give."""
            rate = (scores.covered_flips + _PRIOR_FLIPS) / (scores.covered + 2 * _PRIOR_FLIPS)
            rows = scores.coverage * self.held_out_rows + 1e-9
            noise = np.sqrt(rate * (1 - rate) * (1 / rows + 1 / (scores.covered + 1)))
            few_rows = max_rate * self.needed / rows * _FEW_ROWS_WEIGHT
            total: Floats = rate + (z + 1) * noise + few_rows
            # Squash large totals to about 1, and leave `max_rate` where it is.
            return total / (1 + total) * (1 + max_rate)

        return Objective(rates, max_rate, self.plan.max_conditions, self.max_coverage)


def _best_rule(
    scorer: CandidateScorer, start: Ints, objective: Objective, steps: int
) -> tuple[Ints, float]:
    """Run a local search, and return the best rule's choices and its objective."""
    rules, scores = local_search(scorer, start, objective, steps)
    reached = objective(scores)
    return rules[reached.argmax()], float(reached.max())


def _flip_bound(scores: Scores) -> Floats:
    """Return the smoothed flip rate on the search rows, plus one standard error."""
    rate = (scores.covered_flips + 1) / (scores.covered + 2)
    return np.asarray(rate + np.sqrt(rate * (1 - rate) / (scores.covered + 2)))


def _share(space: SearchSpace, rule: Candidate) -> float:
    return float(np.mean(~broken_conditions(rule, space.population).any(axis=0)))


def _with_doubts(space: SearchSpace, surrogate: Surrogate, least_coverage: float) -> SearchSpace:
    """Penalise the hits nearest the decision boundary, but keep enough rows to certify a rule.

    A rule that is fitted to few rows tends to fail at its edge, even where all those rows are hits.
    """
    hits = space.population_hits
    assert hits is not None
    if not hits.any():
        return space
    spare = 1 - _UNDOUBTED_MULTIPLE * least_coverage / hits.mean()
    share = np.clip(spare, *_DOUBTFUL_SHARE_RANGE)
    log_odds = surrogate.log_odds(space.population)
    return replace(space, doubtful=hits & (log_odds < np.quantile(log_odds[hits], share)))


def _weights_near_instance(space: SearchSpace) -> Floats:
    """Return row weights that favour the instance's neighbours, by L1 distance between ranks."""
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
