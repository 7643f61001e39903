"""Proposing rules of words or patches.

Every part costs the same, so under an additive surrogate the best rule of any length is that many
of the strongest parts, and there is nothing to search for but the length.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from anchors_widget._utils.types import Floats, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Plan
from anchors_widget.search.proposer import Proposal, Proposals, Proposer, weights_near
from anchors_widget.search.space import BinCondition, Candidate, LabelledSamples
from anchors_widget.search.surrogate import LOCAL, InitialFit

_MAX_READABLE_PARTS = 40  # of a long text; a reader takes in more words than conditions
_MAX_PARTS_TRIED = 400  # bounds the work on a text of thousands of words
# A longer rule is made of weak parts, and it takes more samples to tell those from idle ones.
_LONG_RULE_PARTS = 8
_MAX_SHORTER_PARTS = 2  # only the weakest parts are worth trying to drop
_PARTS_SLACK = 1.1  # where no length is precise enough, the shortest that is nearly the best
_PART_PENALTY = 0.87  # half the coverage, and a condition more
# A rule that real texts speak against gets up to this many more parts, if they are strong ones.
_REFUTED_PARTS = 3.5
_STRONG_PART = 0.25  # of the strongest part's effect
_PART_VARIANCE = 1 / 4  # of whether a free part is kept
_PROBIT_TO_LOGIT = 1.7
_MARGIN_FIT_PASSES = 3
_MARGIN_FIT_STEPS = 25  # of LSQR; the parts are drawn independently, so it converges at once
_IDLE_PART_VARIANCE = 0.3  # of the mean, for a part that has shown no effect
# So that an exact fit, or one with more parts than samples, still has some noise.
_MIN_NOISE, _MIN_FREE_SHARE = 0.003, 0.2

_KEPT = np.array([False, True])


def fit_decision_scores(
    kept: Ints, decision_scores: Floats, sample_weight: Floats
) -> tuple[Floats, float]:
    """Each part's effect, and the intercept, in log odds that the margin is positive."""
    share, root = sample_weight / sample_weight.sum(), np.sqrt(sample_weight)
    means, mean = kept @ share, float(decision_scores @ share)
    design = ((kept - means[:, None]) * root).T.astype(np.float32)
    target = ((decision_scores - mean) * root).astype(np.float32)
    noise = spread = max(float(share @ (decision_scores - mean) ** 2), 1e-12)
    variances = np.full(len(kept), spread / _PART_VARIANCE / len(kept))
    # Ridge regression that eases off the parts which show an effect, as few have one.
    for _ in range(_MARGIN_FIT_PASSES):
        scale = np.sqrt(variances).astype(np.float32)
        fit = lsqr(design * scale, target, damp=np.sqrt(noise), iter_lim=_MARGIN_FIT_STEPS)
        effects = fit[0] * scale
        # Each fitted part has absorbed some of the noise.
        fitted = np.sum(1 / (1 + noise / (variances * (design**2).sum(axis=0) + 1e-30)))
        free = max(sample_weight.sum() - fitted, _MIN_FREE_SHARE * sample_weight.sum())
        noise = max(np.sum((target - design @ effects) ** 2) / free, _MIN_NOISE * spread)
        variances = effects**2 + _IDLE_PART_VARIANCE * np.mean(effects**2)
    to_log_odds = _PROBIT_TO_LOGIT / np.sqrt(noise)
    return effects * to_log_odds, float((mean - effects @ means) * to_log_odds)


class PartsProposer(Proposer):
    def __init__(self, initial: InitialFit, plan: Plan) -> None:
        super().__init__(initial, plan)
        has_scores = initial.samples.decision_scores is not None
        self._scored: tuple[LabelledSamples, ...] = (initial.samples,) * has_scores
        self._start: list[int] = []
        self._has_extra = False
        self._fit()

    def continued(self, plan: Plan, start: Candidate, is_broadest: bool = False) -> "Proposer":
        other = super().continued(plan, start, is_broadest)
        assert isinstance(other, PartsProposer)
        other._start = _parts(start)
        return other

    def learn(self, drawn: Sequence[LabelledSamples]) -> None:
        super().learn(drawn)
        if self._scored:
            self._scored += tuple(
                samples for samples in drawn if samples.decision_scores is not None
            )

    def propose(self, rates: Sequence[float], raced: Mapping[Candidate, Count]) -> Proposals:
        if self._round:
            self._catch_up()
            self._fit()
        known = [_parts(candidate) for candidate in raced]
        factor = self._calibration(self._flip_rates(known), list(raced.values()))

        def proposals(rules: list[list[int]]) -> list[Proposal]:
            flips = (factor * self._flip_rates(rules)).clip(1e-6, 1).tolist()
            return list(map(Proposal, map(_candidate, rules), flips, map(self._objective, rules)))

        # The neighbouring stop's parts go first, so that the rules of a path are nested.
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
        """A part has no other form."""

    def in_order_of_use(self, candidate: Candidate) -> Candidate:
        return tuple(sorted(candidate, key=lambda condition: -self.effects[condition.feature]))

    def _fit(self) -> None:
        """Set each part's effect, and the intercept, in log odds that the prediction holds."""
        if self._scored:
            bins = np.hstack([samples.bins() for samples in self._scored])
            decision_scores = np.concatenate(
                [np.asarray(samples.decision_scores) for samples in self._scored]
            )
            fitted = fit_decision_scores(bins, decision_scores, weights_near(self._leader, bins))
            self.effects, self._intercept = fitted
            return
        if self._round:
            weight = self._sample_weight * weights_near(self._leader, self._bins)
            self._surrogate.fit(self._bins, self._hits, weight, LOCAL, config.WARM_FIT_STEPS)
        changed, kept = self._surrogate.weights[:-1].reshape(-1, 2).T
        self.effects, self._intercept = kept - changed, self._surrogate.weights[-1] + changed.sum()

    def _gains(self, parts: Ints | list[int]) -> Floats:
        """What keeping each of some parts adds to the log odds of each base sample."""
        return np.asarray(self.effects[parts, None] * (1 - self._space.base[parts]))

    def _base_log_odds(self) -> Floats:
        return np.asarray(self._intercept + self.effects.astype(np.float32) @ self._space.base)

    def _flip_rates(self, rules: list[list[int]]) -> Floats:
        base = self._base_log_odds()
        return np.array([expit(-base - self._gains(rule).sum(axis=0)).mean() for rule in rules])

    def _flip_rates_along(self, order: Ints) -> Floats:
        """Of the first none, one, two and so on of some parts."""
        steps = np.vstack([self._base_log_odds(), self._gains(order[:_MAX_PARTS_TRIED])])
        return np.asarray(expit(-steps.cumsum(axis=0)).mean(axis=1))

    def _rule_within(self, rate: float, order: Ints, by_length: Floats) -> list[int]:
        least = 0 if self._broadest is None else min(len(self._broadest) + 1, len(by_length) - 1)
        is_within = by_length[least:] <= max(rate, by_length[least:].min() * _PARTS_SLACK)
        length = least + int(is_within.argmax())
        longest = self._plan.max_conditions or readable_parts(len(self.effects))
        if length > longest and by_length[longest] < self._plan.max_error_rate:
            length = longest  # a narrow chance is better than a rule that would be refused
        # Further strong parts may win over the real inputs that speak against the shortest rule.
        strong = self.effects[order[length:longest]] > _STRONG_PART * self.effects.max()
        lengths = range(length, length + 1 + int(np.cumprod(strong).sum()))
        rules: list[list[int]] = [order[:n].tolist() for n in lengths]
        return max(rules, key=self._objective)

    def _objective(self, rule: list[int]) -> float:
        hits, cost = self._space.population_hits, float(len(rule))
        if hits is not None:
            among = hits[self._space.population[rule].all(axis=0)]
            real = Count(int(among.sum()), len(among))
            is_refuted = real.upper_bound(1 - self._plan.confidence) < self._plan.threshold
            cost += _REFUTED_PARTS * is_refuted
        return -_PART_PENALTY * cost


def readable_parts(n_parts: int) -> int:
    """The most parts of a rule that neither restates its input nor is too long to read."""
    return max(config.READABLE_CONDITIONS, min(n_parts // 2, _MAX_READABLE_PARTS))


def _parts(candidate: Candidate) -> list[int]:
    return [condition.feature for condition in candidate]


def _candidate(parts: list[int]) -> Candidate:
    return tuple(BinCondition.of(part, _KEPT) for part in sorted(parts))
