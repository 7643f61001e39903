"""Proposing rules from the surrogate, which learns from every sample that the search draws."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from anchors_widget._utils.types import Floats, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search import config
from anchors_widget.search.budget import Plan
from anchors_widget.search.conditions import conditions_for
from anchors_widget.search.local_search import Objective, local_search, swap_move
from anchors_widget.search.scorer import CandidateScorer, Scores, SurrogateScorer
from anchors_widget.search.space import BinCondition, Candidate, LabelledSamples, SearchSpace
from anchors_widget.search.surrogate import LOCAL, InitialFit, Surrogate

# Rules with a condition dropped are raced too, as the surrogate may imagine an effect.
_SHORTER_SHARE = 0.25
# The first round starts from nothing. Later ones only adjust, so they do less.
_FIRST_NEW_GROUPS = 12
_LATER_NEW_GROUPS = 6
_FIRST_SEARCH_STEPS = 6
_LATER_SEARCH_STEPS = 3
_MIN_FEATURE_GAIN = 0.08  # in log odds of a flip; less would not pay for a condition
_MIN_FEATURES = 2  # tried whatever their gain, as a flat surrogate may hide an interaction
# The surrogate matters only near the leader, so samples far from it weigh less.
_FAR_SAMPLE_WEIGHT = 0.1
_MAX_SAMPLES_KEPT = 6000  # from one round, which bounds the cost of a refit
# Each round tries other cuts; steps of the golden ratio spread them most evenly.
_FIRST_PHASE = 0.3
_PHASE_STEP = 0.618
# The real rows' flip rate is discounted, so that only a likely veto holds a rule back.
_REAL_FLIPS_Z = 1.5
_REAL_FLIPS_WEIGHT = 0.7
# Rules far over the allowed rate say little of the surrogate's bias near it, so they fade out.
_CALIBRATION_MAX_RATE = 2  # times the allowed rate
_CALIBRATION_FADE_POWER = 4
_CALIBRATION_PRIOR_FLIPS = 3  # so that a stray flip does not swing it
_ORDERING_SAMPLES = 512  # ordering a rule's conditions needs only rough precisions
# Base samples come in blocks of DONORS. A rarer flip needs more of them.
_SCORER_FLIPS_PER_REPLACEMENT = 0.4
_SCORER_BLOCKS_RANGE = (8, 48)
# A narrow rule needs more rows before its coverage can be told from its rivals'.
_NARROW_COVERAGE = 0.15
_NARROW_ROWS_MULTIPLE = 3


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    flip_rate: float
    objective: float  # before the penalty for exceeding the allowed flip rate


@dataclass(frozen=True)
class Proposals:
    """What one round proposes."""

    best: list[Proposal]  # for each flip rate that was asked for
    shorter: list[Proposal]  # the first of them with one condition dropped, likeliest first
    unchecked: Candidate  # the best rule if real rows had no say
    known: list[Proposal]  # the rules raced so far, as the surrogate now sees them
    samples_wanted: int = 0  # under no rule, before these proposals are worth racing


def weights_near(candidate: Candidate, bins: Ints) -> Floats:
    """Weights that favour the samples which break at most one condition of a rule.

    A model of interactions is additive only there: exclusive-or holds again once two are broken.
    """
    broken = np.zeros(bins.shape[1], dtype=np.uint16)
    for condition in candidate:
        broken += (~condition.allowed).take(bins[condition.feature])
    return np.where(broken <= 1, 1.0, _FAR_SAMPLE_WEIGHT)


class Proposer:
    def __init__(self, initial: InitialFit, plan: Plan) -> None:
        self._space, self._plan = initial.space, plan
        # A shallow copy will do: a fit replaces its arrays, and never edits them.
        self._surrogate = copy.copy(initial.surrogate)
        self._bins, self._hits = initial.bins, initial.samples.hits
        self._sample_weight: Floats = np.ones(len(self._hits))
        self._round, self._coverage = 0, 1.0
        self._leader: Candidate = ()
        self._is_restarting = False
        self._broadest: Candidate | None = None
        self._condition_penalty = config.CONDITION_PENALTY
        # Of a round's samples, for the rules with one condition dropped.
        self.shorter_share = _SHORTER_SHARE
        self._unlearnt: tuple[LabelledSamples, ...] = ()

    def continued(self, plan: Plan, start: Candidate, is_broadest: bool = False) -> "Proposer":
        """A proposer that knows all that this one does, and goes on from a rule to another aim."""
        other = copy.copy(self)
        other._plan, other._surrogate = plan, copy.copy(self._surrogate)
        other._broadest = tuple(sorted(start)) if is_broadest else None
        other.start_from(tuple(sorted(start[: plan.max_conditions])))
        return other

    def learn(self, drawn: Sequence[LabelledSamples]) -> None:
        """They are only put aside, as most searches end before the next round."""
        self._unlearnt = (*self._unlearnt, *drawn)

    def _catch_up(self) -> None:
        if not self._unlearnt:
            return
        drawn, self._unlearnt = self._unlearnt, ()
        bins = np.hstack([samples.bins() for samples in drawn])
        hits = np.concatenate([samples.hits for samples in drawn])
        # In a large round the flips carry the information, so only the holds are thinned.
        stride = 1 + len(hits) // _MAX_SAMPLES_KEPT
        kept = ~hits | (np.arange(len(hits)) % stride == 0)
        self._bins = np.hstack([self._bins, bins[:, kept] if stride > 1 else bins])
        self._hits = np.append(self._hits, hits[kept])
        self._sample_weight = np.append(self._sample_weight, np.where(hits, stride, 1)[kept])

    def propose(self, rates: Sequence[float], raced: Mapping[Candidate, Count]) -> Proposals:
        """The best rule at each flip rate; the search itself aims at the first."""
        self._catch_up()
        others = [*raced, *([] if self._broadest is None else [self._broadest])]
        scorer = self._scorer([self._leader, *others])
        known = np.array([scorer.choices_of(candidate) for candidate in (self._leader, *others)])
        known_scores = scorer.score(known)
        factor = self._calibration(known_scores.flip_rate[1 : len(raced) + 1], list(raced.values()))

        def flip_rates(scores: Scores) -> Floats:
            # Real rows can veto a rule, so a rule that they speak against is not proposed.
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
        unchecked = replace(objectives[0], rates=lambda scores: factor * scores.flip_rate)
        return Proposals(
            unchecked=scorer.candidate_of(rules[np.argmax(unchecked(scores))]),
            best=fresh[: len(best)],
            shorter=sorted(fresh[len(best) :], key=lambda proposal: proposal.flip_rate),
            known=_proposals(scorer, known, known_scores, objectives[0])[1:],
        )

    def can_drop(self, ignored: set[BinCondition]) -> bool:
        """Whether a rule is as precise without conditions on features that the model ignores."""
        return True

    def _scorer(self, known: list[Candidate]) -> CandidateScorer:
        if self._round:
            weight = self._sample_weight * weights_near(self._leader, self._bins)
            self._surrogate.fit(self._bins, self._hits, weight, LOCAL, config.WARM_FIT_STEPS)
        blocks = _SCORER_FLIPS_PER_REPLACEMENT / self._plan.max_error_rate
        size = config.REPLACEMENTS * int(np.clip(blocks, *_SCORER_BLOCKS_RANGE))
        is_narrow = self._coverage <= _NARROW_COVERAGE
        members = size * (_NARROW_ROWS_MULTIPLE if is_narrow else 1)
        options = scorer_options(self._space, self._surrogate, known, self._round)
        return SurrogateScorer(self._space, self._surrogate, options, size, members)

    def swap_move(self, candidate: Candidate) -> Candidate | None:
        self._catch_up()
        return swap_move(candidate, self._bins, self._hits, self._space)

    def start_from(self, candidate: Candidate) -> None:
        """Refit around another rule, and start the next local search from it."""
        self._leader, self._is_restarting = candidate, True

    def in_order_of_use(self, candidate: Candidate) -> Candidate:
        return in_order_of_use(self._space, self._surrogate, candidate)

    def _calibration(self, expected: Floats, counts: list[Count]) -> float:
        """Flips seen for each flip expected, chiefly under rules near the allowed rate."""
        totals, flips = np.array([(c.total, c.misses) for c in counts]).reshape(-1, 2).T
        relative = expected / (_CALIBRATION_MAX_RATE * self._plan.max_error_rate)
        near = 1 / (1 + relative**_CALIBRATION_FADE_POWER)
        prior = _CALIBRATION_PRIOR_FLIPS
        return float((near @ flips + prior) / (near @ (expected * totals) + prior))


def _proposals(
    scorer: CandidateScorer, rules: Ints, scores: Scores, objective: Objective
) -> list[Proposal]:
    rates, (unconstrained, _) = objective.rates(scores).clip(1e-6, 1), objective.terms(scores)
    return list(
        map(Proposal, map(scorer.candidate_of, rules), rates.tolist(), unconstrained.tolist())
    )


def in_order_of_use(space: SearchSpace, surrogate: Surrogate, candidate: Candidate) -> Candidate:
    """Put first the condition that adds most precision, then the best one to add to it."""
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


def scorer_options(
    space: SearchSpace, surrogate: Surrogate, known: Iterable[Candidate], round_: int
) -> dict[int, list[Candidate]]:
    """By group, the options that make up the known rules, and new ones on likely features."""
    group_of = space.group_of
    options: dict[int, dict[Candidate, None]] = {}
    for candidate in known:
        for group, option in space.by_group(candidate).items():
            options.setdefault(group, {})[option] = None
    gains = surrogate.room_to_gain(space.instance)
    ranked = [feature for feature in np.argsort(-gains).tolist() if space.offered[feature]]
    new = [
        feature
        for rank, feature in enumerate(ranked)
        if (rank < _MIN_FEATURES or gains[feature] > _MIN_FEATURE_GAIN)
        and group_of[feature] not in options
    ]
    for feature in new[: _LATER_NEW_GROUPS if round_ else _FIRST_NEW_GROUPS]:
        options.setdefault(group_of[feature], {})
    features = [
        feature for group in options for feature in space.groups[group] if space.offered[feature]
    ]
    new_sets = conditions_for(
        [space.features[feature] for feature in features],
        space.instance[features],
        [surrogate.of_feature(feature) for feature in features],
        phase=(_FIRST_PHASE + round_ * _PHASE_STEP) % 1,
    )
    present = {group: next(iter(listed), ()) for group, listed in options.items()}
    for feature, sets in zip(features, new_sets, strict=True):
        listed, distinct = options[group_of[feature]], dict.fromkeys(map(np.ndarray.tobytes, sets))
        conditions = [BinCondition(feature, packed) for packed in distinct if 0 in packed]
        listed.update(dict.fromkeys(zip(conditions)))
        # In a group, a new condition may also join those on the other members.
        if beside := [c for c in present[group_of[feature]] if c.feature != feature]:
            listed.update(dict.fromkeys(tuple(sorted([*beside, c])) for c in conditions))
    return {group: list(listed) for group, listed in sorted(options.items())}
