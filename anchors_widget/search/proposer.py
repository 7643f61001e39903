"""Proposing rules for the perturbed sampler, with no model call.

The search alternates between proposing rules and drawing labelled samples under them. In each round
the proposer does the following:

1. It refits the surrogate to all the samples so far, giving most weight to those near the *leader*,
   which is the best rule of the last round.
2. It derives candidate conditions from the surrogate's weights (see `conditions`).
3. It calibrates the surrogate's flip rates against those measured for earlier rules.
4. It runs a local search over combinations of the conditions (see `local_search`).

`PoolProposer` and `PartsProposer` adapt this to the realistic sampler, and to words and patches.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from anchors_widget._utils.types import Floats, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Plan
from anchors_widget.search.conditions import broken_conditions, scorer_options
from anchors_widget.search.local_search import Objective, local_search
from anchors_widget.search.scorer import CandidateScorer, Scores, SurrogateScorer
from anchors_widget.search.space import BinCondition, Candidate, LabelledSamples, SearchSpace
from anchors_widget.search.stumps import swap_move
from anchors_widget.search.surrogate import LOCAL, InitialFit, Surrogate

_FAR_SAMPLE_WEIGHT = 0.1  # in a refit, for a sample that breaks several of the leader's conditions
# The first local search starts from the empty rule. Later ones only adjust a rule.
_FIRST_SEARCH_STEPS = 6
_LATER_SEARCH_STEPS = 3
# The flip rate on real rows is discounted, so that it holds a rule back only if a veto is likely.
_REAL_FLIPS_Z = 1.5
_REAL_FLIPS_WEIGHT = 0.7
# A rule far above the maximum error rate says little about the surrogate's bias near that rate, so
# its weight in the calibration fades out.
_CALIBRATION_MAX_RATE = 2  # the multiple of the maximum error rate at which the weight is a half
_CALIBRATION_FADE_POWER = 4
_CALIBRATION_PRIOR_FLIPS = 3  # a pseudo-count, so that one stray flip has little effect
# The scorer's samples come in blocks of `config.REPLACEMENTS`. Rarer flips need more blocks.
_SCORER_FLIPS_PER_REPLACEMENT = 0.4
_SCORER_BLOCKS_RANGE = (8, 48)
# It takes more real rows to compare the coverage of narrow rules.
_NARROW_COVERAGE = 0.15
_NARROW_ROWS_MULTIPLE = 3
_ORDERING_SAMPLES = 512  # rough precisions are enough to order a rule's conditions


@dataclass(frozen=True)
class Proposal:
    """A rule, with the proposer's estimates for it."""

    candidate: Candidate
    flip_rate: float
    objective: float  # without the penalty for exceeding the target error rate


@dataclass(frozen=True)
class Proposals:
    """The rules that one round proposes."""

    best: list[Proposal]  # one for each target error rate
    shorter: list[Proposal]  # `best[0]` with one condition dropped, the most precise first
    best_without_veto: Candidate  # the best rule if the flips among real rows are ignored
    known: list[Proposal]  # the rules raced so far, with updated estimates
    samples_wanted: int = 0  # unconstrained samples to draw before any rule is worth racing


def weights_near(candidate: Candidate, bins: Ints) -> Floats:
    """Return sample weights that favour the samples which break at most one condition of a rule.

    A model with interactions is close to additive only on those. With exclusive-or, for example,
    breaking one condition flips the prediction, but breaking two restores it.
    """
    return np.where(broken_conditions(candidate, bins).sum(axis=0) <= 1, 1.0, _FAR_SAMPLE_WEIGHT)


class Proposer:
    """Propose rules for one instance, and learn from the samples that are drawn under them."""

    # The share of a round's samples that goes to the rules with one condition dropped. They are
    # raced because the surrogate may see an effect that is not there.
    shorter_share = 0.25
    _condition_penalty = config.CONDITION_PENALTY
    _max_samples_kept = 6000  # from one round, which bounds the cost of a refit

    def __init__(self, initial: InitialFit, plan: Plan) -> None:
        self._space, self._plan = initial.space, plan
        # A shallow copy is enough, because a fit replaces the arrays and never modifies them.
        self._surrogate = copy.copy(initial.surrogate)
        self._bins, self._hits = initial.bins, initial.samples.hits
        self._sample_weight: Floats = np.ones(len(self._hits))
        has_scores = initial.samples.decision_scores is not None
        self._scored: tuple[LabelledSamples, ...] = (initial.samples,) * has_scores
        self._round, self._coverage = 0, 1.0
        self._leader: Candidate = ()
        self._is_restarting = False
        self._broadest: Candidate | None = None
        self._unlearnt: tuple[LabelledSamples, ...] = ()

    def continued(self, plan: Plan, start: Candidate, is_broadest: bool = False) -> Self:
        """Return a copy that keeps what was learnt, and searches from `start` under another plan.

        If `is_broadest` is true, it avoids rules that cover more than `start`.
        """
        other = copy.copy(self)
        other._plan, other._surrogate = plan, copy.copy(self._surrogate)
        other._broadest = tuple(sorted(start)) if is_broadest else None
        other.start_from(tuple(sorted(start[: plan.max_conditions])))
        return other

    def start_from(self, candidate: Candidate) -> None:
        """Make a rule the leader, and start the next local search from it."""
        self._leader, self._is_restarting = candidate, True

    def learn(self, drawn: Sequence[LabelledSamples]) -> None:
        """Store new samples. They are processed lazily, as most searches need no further round."""
        self._unlearnt = (*self._unlearnt, *drawn)
        if self._scored:
            self._scored += tuple(each for each in drawn if each.decision_scores is not None)

    def propose(self, rates: Sequence[float], raced: Mapping[Candidate, Count]) -> Proposals:
        """Run one round, and return the best rule for each of the target error rates `rates`.

        The local search optimises for the first rate. `raced` has the hits and totals of the rules
        that were sampled so far.
        """
        self._catch_up()
        offered = self._space.offered
        self._leader = tuple(each for each in self._leader if offered[each.feature])
        raced = {rule: n for rule, n in raced.items() if all(offered[c.feature] for c in rule)}
        others = [*raced, *([] if self._broadest is None else [self._broadest])]
        scorer = self._scorer([self._leader, *others])
        known = np.array([scorer.choices_of(candidate) for candidate in (self._leader, *others)])
        known_scores = scorer.score(known)
        factor = self._calibration(known_scores.flip_rate[1 : len(raced) + 1], list(raced.values()))

        def flip_rates(scores: Scores) -> Floats:
            # Real rows can veto a rule, so their flip rate counts if it is clearly the higher one.
            real = scores.covered_flips - _REAL_FLIPS_Z * np.sqrt(scores.covered_flips)
            real_rate = _REAL_FLIPS_WEIGHT * real / (scores.covered + 1)
            return np.asarray(np.maximum(factor * scores.flip_rate, real_rate))

        most = np.inf if self._broadest is None else known_scores.coverage[-1]
        limits = self._plan.max_conditions, most, self._condition_penalty
        objectives = [Objective(flip_rates, rate, *limits) for rate in rates]
        start = known[0 if self._is_restarting else np.argmax(objectives[0](known_scores))]
        self._is_restarting = False
        steps = _LATER_SEARCH_STEPS if self._round else _FIRST_SEARCH_STEPS
        rules, scores = local_search(scorer, start, objectives[0], steps)
        best = rules[[np.argmax(objective(scores)) for objective in objectives]]
        dropped = np.eye(len(scorer.free), dtype=bool)[best[0] != scorer.free]
        shorter = np.where(dropped, scorer.free, best[0])

        proposed = np.vstack([best, shorter])
        proposed_scores = scorer.score(proposed)
        fresh = _proposals(scorer, proposed, proposed_scores, objectives[0])
        self._coverage = proposed_scores.coverage[0]
        self._leader, self._round = fresh[0].candidate, self._round + 1
        best_without_veto = replace(objectives[0], rates=lambda scores: factor * scores.flip_rate)
        return Proposals(
            best_without_veto=scorer.candidate_of(rules[np.argmax(best_without_veto(scores))]),
            best=fresh[: len(best)],
            shorter=sorted(fresh[len(best) :], key=lambda proposal: proposal.flip_rate),
            known=_proposals(scorer, known, known_scores, objectives[0])[1:],
        )

    def can_drop(self, ignored: set[BinCondition]) -> bool:
        """Whether a rule keeps its precision without its conditions on ignored features.

        It does not if one is a proxy for a correlated feature. We then stop offering that one, so
        that another rule is proposed.
        """
        proxies = [condition.feature for condition in ignored if self._is_proxy(condition)]
        offered = self._space.offered.copy()
        offered[proxies] = False
        if not proxies or not offered.any():
            return True
        self._space = replace(self._space, offered=offered)
        return False

    def _is_proxy(self, condition: BinCondition) -> bool:
        return self._space.is_grouped(condition)

    def swap_move(self, candidate: Candidate) -> Candidate | None:
        """Look for a shorter rule in which one new condition replaces several."""
        self._catch_up()
        return swap_move(candidate, self._bins, self._hits, self._space)

    def in_order_of_use(self, candidate: Candidate) -> Candidate:
        """Order a rule's conditions so that the most useful comes first."""
        return in_order_of_use(self._space, self._surrogate, candidate)

    def _catch_up(self) -> None:
        """Add the samples that `learn` stored to the training set."""
        if not self._unlearnt:
            return
        drawn, self._unlearnt = self._unlearnt, ()
        bins = np.hstack([samples.bins() for samples in drawn])
        hits = np.concatenate([samples.hits for samples in drawn])
        # Flips are rare and informative, so in a large round we subsample only the hits.
        stride = 1 + len(hits) // self._max_samples_kept
        kept = ~hits | (np.arange(len(hits)) % stride == 0)
        self._bins = np.hstack([self._bins, bins[:, kept] if stride > 1 else bins])
        self._hits = np.append(self._hits, hits[kept])
        self._sample_weight = np.append(self._sample_weight, np.where(hits, stride, 1)[kept])

    def _refit(self) -> None:
        """Refit the surrogate around the leader. The first round uses the initial fit as it is."""
        if self._round and self._scored:
            self._surrogate.fit_scores(*self._scored_near_leader())
        elif self._round:
            weight = self._sample_weight * weights_near(self._leader, self._bins)
            self._surrogate.fit(self._bins, self._hits, weight, LOCAL, config.WARM_FIT_STEPS)

    def _scored_near_leader(self) -> tuple[Ints, Floats, Floats]:
        """The bins, decision scores and sample weights of all samples that have a score."""
        bins = np.hstack([each.bins() for each in self._scored])
        scores = np.concatenate([np.asarray(each.decision_scores) for each in self._scored])
        return bins, scores, weights_near(self._leader, bins)

    def _scorer(self, known: list[Candidate]) -> CandidateScorer:
        """Build this round's scorer, whose options include those of the `known` rules."""
        self._refit()
        blocks = _SCORER_FLIPS_PER_REPLACEMENT / self._plan.max_error_rate
        size = config.REPLACEMENTS * int(np.clip(blocks, *_SCORER_BLOCKS_RANGE))
        n_rows = size * (_NARROW_ROWS_MULTIPLE if self._coverage <= _NARROW_COVERAGE else 1)
        options = scorer_options(self._space, self._surrogate, known, self._round)
        return SurrogateScorer(self._space, self._surrogate, options, size, n_rows)

    def _calibration(self, expected: Floats, counts: list[Count]) -> float:
        """Return the ratio of observed to expected flips under the rules that were raced."""
        totals, flips = np.array([(c.total, c.misses) for c in counts]).reshape(-1, 2).T
        relative = expected / (_CALIBRATION_MAX_RATE * self._plan.max_error_rate)
        near = 1 / (1 + relative**_CALIBRATION_FADE_POWER)
        prior = _CALIBRATION_PRIOR_FLIPS
        return float((near @ flips + prior) / (near @ (expected * totals) + prior))


def _proposals(
    scorer: CandidateScorer, rules: Ints, scores: Scores, objective: Objective
) -> list[Proposal]:
    rates, (unconstrained, _) = objective.rates(scores).clip(1e-6, 1), objective.terms(scores)
    candidates = map(scorer.candidate_of, rules)
    return list(map(Proposal, candidates, rates.tolist(), unconstrained.tolist()))


def in_order_of_use(space: SearchSpace, surrogate: Surrogate, candidate: Candidate) -> Candidate:
    """Order conditions greedily, each time taking the one that adds most estimated precision."""
    if len(candidate) < 2:
        return candidate
    bins = space.base[:, :_ORDERING_SAMPLES]
    log_odds, shifts = surrogate.log_odds(bins), []
    for condition in candidate:
        feature, allowed = condition.feature, condition.allowed
        weights = surrogate.of_feature(feature)
        mass = allowed * (space.features[feature].mass + 1e-9)
        shifts.append(np.where(allowed, 0, mass @ weights / mass.sum() - weights)[bins[feature]])
    left, ordered = dict(zip(candidate, shifts, strict=True)), []
    while left:
        precisions = expit(log_odds + np.array(list(left.values()))).sum(axis=1)
        ordered.append(list(left)[np.argmax(precisions)])
        log_odds = log_odds + left.pop(ordered[-1])
    return tuple(ordered)
