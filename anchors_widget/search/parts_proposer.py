"""Proposing rules whose conditions are parts of the input: words of a text, or patches of an image.

Each part is a binary feature that a sample keeps or changes, and every condition costs the same
coverage. Under an additive model, the best rule with k conditions is then made of the k parts with
the largest effects. So there is no local search: we rank the parts, and choose the length.

If the model gives decision scores, the effects come from a linear regression on those, because a
score carries far more information than a label. Otherwise they come from the logistic surrogate.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from anchors_widget._utils.types import Floats, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Plan
from anchors_widget.search.proposer import Proposal, Proposals, Proposer
from anchors_widget.search.space import BinCondition, Candidate, LabelledSamples
from anchors_widget.search.surrogate import InitialFit

_MAX_READABLE_PARTS = 40  # for a long text; words are easier to read than conditions on columns
_MAX_PARTS_TRIED = 400  # bounds the work on a text of thousands of words
# A longer rule than this has weak parts, and it takes extra samples to tell them from useless ones.
_LONG_RULE_PARTS = 8
_MAX_SHORTER_PARTS = 2  # only the weakest parts are worth trying to drop
# If no length is precise enough, take the shortest within this factor of the lowest flip rate.
_PARTS_SLACK = 1.1
_PART_PENALTY = 0.87  # log 2 for halving the coverage, plus the usual penalty for a condition
# A rule that real texts contradict is penalised as much as this many parts. So up to three strong
# parts are added to it, if that removes the contradiction.
_REFUTED_PARTS = 3.5
_STRONG_PART = 0.25  # the least effect of a strong part, relative to the largest

_HEAVIEST, _CLEAR_Z = 5, 2.5  # how many parts are named, and by how many standard errors they count

# The regression on decision scores.
_PART_VARIANCE = 1 / 4  # of a binary feature that is kept half the time
_PROBIT_TO_LOGIT = 1.7
_FIT_PASSES = 3
_LSQR_ITERATIONS = 25  # the parts are drawn independently, so LSQR converges quickly
_IDLE_PART_VARIANCE = 0.3  # of the mean squared effect, for a part that has shown none
# These keep the noise positive if the fit is exact, or has more parts than samples.
_MIN_NOISE = 0.003  # relative to the variance of the scores
_MIN_FREE_SHARE = 0.2  # the residual degrees of freedom, relative to the sample size

_KEPT = np.array([False, True])  # of a part's two bins, a condition allows the second


def fit_decision_scores(
    kept: Ints, decision_scores: Floats, sample_weight: Floats
) -> tuple[Floats, float]:
    """Regress decision scores on which parts were kept, and return the effects and the intercept.

    This is an adaptive ridge regression: each pass lowers the penalty on the parts that showed an
    effect in the last, since few parts have one. Assuming Gaussian residuals, the coefficients are
    then converted to log odds that the score is positive, which is that the prediction holds.
    """
    share, root = sample_weight / sample_weight.sum(), np.sqrt(sample_weight)
    means, mean = kept @ share, float(decision_scores @ share)
    design = ((kept - means[:, None]) * root).T.astype(np.float32)
    target = ((decision_scores - mean) * root).astype(np.float32)
    noise = spread = max(float(share @ (decision_scores - mean) ** 2), 1e-12)
    variances = np.full(len(kept), spread / _PART_VARIANCE / len(kept))
    for _ in range(_FIT_PASSES):
        scale = np.sqrt(variances).astype(np.float32)
        fit = lsqr(design * scale, target, damp=np.sqrt(noise), iter_lim=_LSQR_ITERATIONS)
        effects = fit[0] * scale
        # Correct the residual variance for the effective number of parameters.
        fitted = np.sum(1 / (1 + noise / (variances * (design**2).sum(axis=0) + 1e-30)))
        free = max(sample_weight.sum() - fitted, _MIN_FREE_SHARE * sample_weight.sum())
        noise = max(np.sum((target - design @ effects) ** 2) / free, _MIN_NOISE * spread)
        variances = effects**2 + _IDLE_PART_VARIANCE * np.mean(effects**2)
    to_log_odds = _PROBIT_TO_LOGIT / np.sqrt(noise)
    return effects * to_log_odds, float((mean - effects @ means) * to_log_odds)


class PartsProposer(Proposer):
    """Propose the strongest parts, as many as the target error rate needs.

    Attributes
    ----------
    effects
        How much keeping each part adds to the log odds that the prediction holds.
    """

    def __init__(self, initial: InitialFit, plan: Plan) -> None:
        super().__init__(initial, plan)
        self._start: list[int] = []
        self._has_extra = False
        self._fit()

    def continued(self, plan: Plan, start: Candidate, is_broadest: bool = False) -> Self:
        other = super().continued(plan, start, is_broadest)
        other._start = _parts(start)
        return other

    def propose(self, rates: Sequence[float], raced: Mapping[Candidate, Count]) -> Proposals:
        if self._round:
            self._catch_up()
            self._fit()
        known = [_parts(candidate) for candidate in raced]
        factor = self._calibration(self._flip_rates(known), list(raced.values()))

        def proposals(rules: list[list[int]]) -> list[Proposal]:
            flips = (factor * self._flip_rates(rules)).clip(1e-6, 1).tolist()
            return list(map(Proposal, map(_candidate, rules), flips, map(self._objective, rules)))

        # The parts of the previous grid threshold's rule go first, so that the rules are nested.
        order = np.lexsort((-self.effects, ~np.isin(np.arange(len(self.effects)), self._start)))
        order = order[: self._plan.max_conditions]
        by_length = factor * self._flip_rates_along(order)
        best = [self._rule_within(rate, order, by_length) for rate in rates]
        weakest = best[0][::-1][:_MAX_SHORTER_PARTS] if self._broadest is None else []
        shorter = proposals([[part for part in best[0] if part != out] for out in weakest])
        self._leader, self._round = _candidate(best[0]), self._round + 1
        wanted = 0
        if len(best[0]) > _LONG_RULE_PARTS and not self._has_extra:
            wanted, self._has_extra = self._plan.extra_sample(len(self.effects)), True
        return Proposals(proposals(best), shorter, self._leader, proposals(known), wanted)

    def swap_move(self, candidate: Candidate) -> None:
        """Never swap: a part has only one possible condition."""

    def in_order_of_use(self, candidate: Candidate) -> Candidate:
        return tuple(sorted(candidate, key=lambda condition: -self.effects[condition.feature]))

    def _fit(self) -> None:
        """Estimate `effects` and the intercept, from decision scores if there are any."""
        if self._scored:
            self.effects, self._intercept = fit_decision_scores(*self._scored_near_leader())
            return
        self._refit()
        changed, kept = self._surrogate.weights[:-1].reshape(-1, 2).T
        self.effects, self._intercept = kept - changed, self._surrogate.weights[-1] + changed.sum()

    def _gains(self, parts: Ints | list[int]) -> Floats:
        """Return what keeping a part (a row) adds to the log odds of a sample (a column)."""
        return np.asarray(self.effects[parts, None] * (1 - self._space.base[parts]))

    def _base_log_odds(self) -> Floats:
        return np.asarray(self._intercept + self.effects.astype(np.float32) @ self._space.base)

    def _flip_rates(self, rules: list[list[int]]) -> Floats:
        base = self._base_log_odds()
        return np.array([expit(-base - self._gains(rule).sum(axis=0)).mean() for rule in rules])

    def _flip_rates_along(self, order: Ints) -> Floats:
        """Estimate the flip rate of every prefix of `order`, starting with the empty rule."""
        steps = np.vstack([self._base_log_odds(), self._gains(order[:_MAX_PARTS_TRIED])])
        return np.asarray(expit(-steps.cumsum(axis=0)).mean(axis=1))

    def _rule_within(self, rate: float, order: Ints, by_length: Floats) -> list[int]:
        """Choose the shortest prefix of `order` whose estimated flip rate is within `rate`."""
        least = 0 if self._broadest is None else min(len(self._broadest) + 1, len(by_length) - 1)
        is_within = by_length[least:] <= max(rate, by_length[least:].min() * _PARTS_SLACK)
        length = least + int(is_within.argmax())
        longest = self._plan.max_conditions or readable_parts(len(self.effects))
        if length > longest and by_length[longest] < self._plan.max_error_rate:
            length = longest  # this rule may pass its test, and a longer one would be refused
        # If real inputs contradict the shortest rule, adding strong parts may exclude them.
        strong = self.effects[order[length:longest]] > _STRONG_PART * self.effects.max()
        lengths = range(length, length + 1 + int(np.cumprod(strong).sum()))
        rules: list[list[int]] = [order[:n].tolist() for n in lengths]
        return max(rules, key=self._objective)

    def _objective(self, rule: list[int]) -> float:
        """Penalise a rule for each part, and for being contradicted by real inputs."""
        hits, cost = self._space.population_hits, float(len(rule))
        if hits is not None:
            among = hits[self._space.population[rule].all(axis=0)]
            real = Count(int(among.sum()), len(among))
            is_refuted = real.upper_bound(1 - self._plan.confidence) < self._plan.threshold
            cost += _REFUTED_PARTS * is_refuted
        return -_PART_PENALTY * cost


def heaviest_parts(samples: LabelledSamples) -> tuple[int, ...]:
    """Return the few parts that most raise the score, or else the chance that a sample holds."""
    scores = samples.hits * 1.0 if samples.decision_scores is None else samples.decision_scores
    if not np.ptp(scores):
        return ()
    effects, _ = fit_decision_scores(samples.bins(), scores, np.ones(len(scores)))
    # The effects are in units of the residual noise, which gives their standard error.
    least = max(
        _CLEAR_Z * _PROBIT_TO_LOGIT / np.sqrt(_PART_VARIANCE * len(scores)),
        _STRONG_PART * effects.max(),
    )
    return tuple(int(part) for part in np.argsort(-effects)[:_HEAVIEST] if effects[part] > least)


def readable_parts(n_parts: int) -> int:
    """Return the most parts that a rule may have before it is unreadable or restates the input."""
    return max(config.READABLE_CONDITIONS, min(n_parts // 2, _MAX_READABLE_PARTS))


def _parts(candidate: Candidate) -> list[int]:
    return [condition.feature for condition in candidate]


def _candidate(parts: list[int]) -> Candidate:
    return tuple(BinCondition.of(part, _KEPT) for part in sorted(parts))
