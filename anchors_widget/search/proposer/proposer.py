"""Proposing rules from the surrogate, which learns from every sample that the search draws."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from anchors_widget._utils.arrays import Floats, Ints
from anchors_widget.rules.count import Count
from anchors_widget.search.plan import Plan
from anchors_widget.search.proposer.conditions import conditions_for
from anchors_widget.search.proposer.initial_fit import InitialFit
from anchors_widget.search.proposer.local_search import Goal, climb
from anchors_widget.search.proposer.scorer import DONORS, Menu, Scores
from anchors_widget.search.proposer.surrogate import LOCAL, Surrogate
from anchors_widget.search.proposer.swap import exchange
from anchors_widget.search.space import BinCondition, Candidate, LabelledSamples, SearchSpace

_NEW_SLOTS = (12, 6)  # in the first round, and in later ones
_NEGLIGIBLE = 0.08  # in log odds of a flip
_FAR = 0.1
_FADING = 0.7  # older samples lie further from the rules that now matter
_MOST_SAMPLES_KEPT = 6000  # from one round
_GOLDEN = 0.618


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    flip_rate: float
    value: float


@dataclass(frozen=True)
class Proposals:
    """One round's offer."""

    best: list[Proposal]  # for each flip rate that was asked for
    shorter: list[Proposal]  # the first of them with one condition dropped, likeliest first
    plain: Candidate  # the best rule if real rows had no say
    known: list[Proposal]  # the rules raced so far, as the surrogate now sees them


def nearness(candidate: Candidate, bins: Ints) -> Floats:
    """Weights that favour the samples which break at most one condition of a rule.

    A model of interactions is additive only there: exclusive-or holds again once two are broken.
    """
    broken = np.zeros(bins.shape[1], dtype=np.uint16)
    for condition in candidate:
        broken += (~condition.allowed).take(bins[condition.feature])
    return np.where(broken <= 1, 1.0, _FAR)


class Proposer:
    def __init__(self, initial: InitialFit, plan: Plan) -> None:
        self._space, self._plan = initial.space, plan
        self._surrogate = copy.copy(
            initial.surrogate
        )  # a fit replaces its arrays, never edits them
        self._bins, self._hits = initial.bins, initial.samples.hits
        self._importance = np.ones(len(self._hits))
        self._round, self._coverage = 0, 1.0
        self._leader: Candidate = ()
        self._is_led = False

    def learn(self, batches: Sequence[LabelledSamples]) -> None:
        bins = np.hstack([batch.bins() for batch in batches])
        hits = np.concatenate([batch.hits for batch in batches])
        # In a large round the flips carry the information, so only the holds are thinned.
        stride = 1 + len(hits) // _MOST_SAMPLES_KEPT
        kept = ~hits | (np.arange(len(hits)) % stride == 0)
        self._bins = np.hstack([self._bins, bins[:, kept] if stride > 1 else bins])
        self._hits = np.append(self._hits, hits[kept])
        self._importance = np.append(self._importance * _FADING, np.where(hits, stride, 1)[kept])

    def propose(self, rates: Sequence[float], raced: Mapping[Candidate, Count]) -> Proposals:
        """The best rule at each flip rate; the search itself aims at the first."""
        if self._round:
            importance = self._importance * nearness(self._leader, self._bins)
            self._surrogate.fit(self._bins, self._hits, importance, LOCAL, steps=2)
        size = DONORS * int(np.clip(0.4 / self._plan.allowed, 8, 48))
        # A narrow rule needs more rows before its coverage can be told from its rivals'.
        members = size if self._coverage > 0.15 else 3 * size
        menu = build_menu(
            self._space, self._surrogate, [self._leader, *raced], self._round, size, members
        )
        known = np.array([menu.choices_of(candidate) for candidate in (self._leader, *raced)])
        known_scores = menu.score(known)
        factor = self._calibration(known_scores.flip_rate[1:], list(raced.values()))

        def flip_rates(scores: Scores) -> Floats:
            # Real rows can veto a rule, so a rule that they speak against is not proposed.
            real = scores.covered_flips - 1.5 * np.sqrt(scores.covered_flips)
            rates: Floats = np.maximum(factor * scores.flip_rate, 0.7 * real / (scores.covered + 1))
            return rates

        goals = [Goal(flip_rates, rate, self._plan.max_conditions) for rate in rates]
        start = known[0 if self._is_led else np.argmax(goals[0].merits(known_scores))]
        self._is_led = False
        rules, scores = climb(menu, start, goals[0], steps=3 if self._round else 6)
        best = rules[[np.argmax(goal.merits(scores)) for goal in goals]]
        shorter = np.where(np.eye(len(menu.free), dtype=bool), menu.free, best[0])[
            best[0] != menu.free
        ]

        offered = np.vstack([best, shorter])
        offered_scores = menu.score(offered)
        fresh = _proposals(menu, offered, offered_scores, goals[0])
        self._coverage = offered_scores.coverage[0]
        self._leader, self._round = fresh[0].candidate, self._round + 1
        heedless = replace(goals[0], rates=lambda scores: factor * scores.flip_rate)
        return Proposals(
            plain=menu.candidate_of(rules[np.argmax(heedless.merits(scores))]),
            best=fresh[: len(best)],
            shorter=sorted(fresh[len(best) :], key=lambda proposal: proposal.flip_rate),
            known=_proposals(menu, known, known_scores, goals[0])[1:],
        )

    def exchange(self, candidate: Candidate) -> Candidate | None:
        return exchange(candidate, self._bins, self._hits, self._space)

    def start_from(self, candidate: Candidate) -> None:
        """Refit around another rule, and climb from it next."""
        self._leader, self._is_led = candidate, True

    def in_order_of_use(self, candidate: Candidate) -> Candidate:
        return in_order_of_use(self._space, self._surrogate, candidate)

    def _calibration(self, expected: Floats, counts: list[Count]) -> float:
        """Flips seen for each flip expected, chiefly under rules near the allowed rate."""
        totals, flips = np.array([(c.total, c.misses) for c in counts]).reshape(-1, 2).T
        near = 1 / (1 + (expected / (2 * self._plan.allowed)) ** 4)
        return float((near @ flips + 3) / (near @ (expected * totals) + 3))


def _proposals(menu: Menu, rules: Ints, scores: Scores, goal: Goal) -> list[Proposal]:
    rates, values = goal.rates(scores).clip(1e-6, 1).tolist(), goal.terms(scores)[0].tolist()
    return [
        Proposal(menu.candidate_of(rule), rate, value)
        for rule, rate, value in zip(rules, rates, values, strict=True)
    ]


def in_order_of_use(space: SearchSpace, surrogate: Surrogate, candidate: Candidate) -> Candidate:
    """Put first the condition that adds most precision, then the best one to add to it."""
    if len(candidate) < 2:
        return candidate
    bins = space.base[:, :512]
    scores, shifts = surrogate.scores(bins), []
    for condition in candidate:
        feature, allowed = condition.feature, condition.allowed
        weights = surrogate.of_feature(feature)
        mass = allowed * (space.features[feature].mass + 1e-9)
        shifts.append(np.where(allowed, 0, mass @ weights / mass.sum() - weights)[bins[feature]])
    left, ordered = dict(zip(candidate, shifts, strict=True)), []
    while left:
        precisions = expit(scores + np.array(list(left.values()))).sum(axis=1)
        ordered.append(list(left)[np.argmax(precisions)])
        scores = scores + left.pop(ordered[-1])
    return tuple(ordered)


def build_menu(
    space: SearchSpace,
    surrogate: Surrogate,
    known: Iterable[Candidate],
    round_: int,
    size: int,
    members: int,
) -> Menu:
    """A menu that can express the known rules, and new conditions on the likeliest features."""
    group_of = space.group_of
    options: dict[int, dict[Candidate, None]] = {}
    for candidate in known:
        for group, option in space.by_group(candidate).items():
            options.setdefault(group, {})[option] = None
    promise = surrogate.room_to_gain(space.instance)
    ranked = [feature for feature in np.argsort(-promise).tolist() if space.offered[feature]]
    ranked = ranked[:2] + [feature for feature in ranked[2:] if promise[feature] > _NEGLIGIBLE]
    for feature in [feature for feature in ranked if group_of[feature] not in options][
        : _NEW_SLOTS[round_ > 0]
    ]:
        options.setdefault(group_of[feature], {})
    features = [
        feature for group in options for feature in space.groups[group] if space.offered[feature]
    ]
    new_sets = conditions_for(
        [space.features[feature] for feature in features],
        space.instance[features],
        [surrogate.of_feature(feature) for feature in features],
        phase=(0.3 + round_ * _GOLDEN) % 1,
    )
    present = {group: next(iter(listed), ()) for group, listed in options.items()}
    for feature, sets in zip(features, new_sets, strict=True):
        listed, distinct = options[group_of[feature]], dict.fromkeys(map(np.ndarray.tobytes, sets))
        conditions = [BinCondition(feature, packed) for packed in distinct if 0 in packed]
        listed.update(dict.fromkeys(zip(conditions)))
        # In a group, a new condition may also join those on the other members.
        if beside := [c for c in present[group_of[feature]] if c.feature != feature]:
            listed.update(dict.fromkeys(tuple(sorted([*beside, c])) for c in conditions))
    return Menu(
        space,
        surrogate,
        {group: list(listed) for group, listed in sorted(options.items())},
        size,
        members,
    )
