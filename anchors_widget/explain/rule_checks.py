"""Two checks of a rule against the model. Each needs a few inputs, which can join any model call.

The first makes sure that no rule names a feature that the model ignores. A condition stays only
once two inputs that differ in that feature alone have got different labels. The second tries each
bound at its outermost value, and moves the bound if the prediction flips there.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, Check, PerturbationSpace, SourceRows
from anchors_widget.search.budget import Budget
from anchors_widget.search.space import Candidate

# How many samples of each batch, and how many batches, are kept to make pairs from.
_PAIRED_FLIPS, _PAIRED_HOLDS = 256, 64
_PAIRED_BATCHES = 6


class Pairs(NamedTuple):
    """Pairs of samples that differ in one feature."""

    old: SourceRows
    new: SourceRows
    was_hit: Bools
    features: Ints
    proof: Floats  # that a changed answer gives; a feature needs a total of 1

    def only(self, kept: Ints) -> "Pairs":
        return Pairs(*(cast(Array, each)[..., kept] for each in self))


class RuleChecks:
    """What the checks have found so far about one explained input.

    Its containers are replaced and never changed, so a shallow copy is independent.
    """

    def __init__(self, space: PerturbationSpace, tie: Callable[[Rule], Rule] | None = None) -> None:
        self.space, self._tie = space, tie
        self.used = frozenset[int]()  # the features that have been seen to change an answer
        self._amended: dict[Predicate, Predicate] = {}
        self._probed = frozenset[Predicate]()
        self._labelled: list[tuple[SourceRows, Bools]] = []

    def rule_of(self, candidate: Candidate) -> Rule:
        """A candidate as a rule, with the bounds that the checks have moved."""
        rule = self.space.rule_of(candidate)
        rule = self._tie(rule) if self._tie else rule
        return Rule(self._amended.get(each, each) for each in rule) if self._amended else rule

    def only_proven(self, candidate: Candidate) -> Candidate:
        """The conditions whose features have so far been seen to change the model's answer."""
        return tuple(each for each in candidate if each.feature in self.used)

    def remember(self, source_rows: SourceRows, hits: Bools) -> None:
        """Keep some labelled samples to make pairs from: the first two batches, and the latest."""
        flips, holds = np.flatnonzero(~hits), np.flatnonzero(hits)
        kept = np.append(_spread(flips, _PAIRED_FLIPS), _spread(holds, _PAIRED_HOLDS))
        self._labelled = [*self._labelled, (source_rows[:, kept], hits[kept])]
        del self._labelled[2 : 2 - _PAIRED_BATCHES]

    def both(
        self, candidate: Candidate, pairs: int, budget: Budget, rng: np.random.Generator
    ) -> list[Check]:
        """The samples that a rule's two checks still need, as far as the budget allows."""
        paired, rule = self.pairs(candidate, pairs, budget, rng), self.rule_of(candidate)
        new = Rule(each for each in rule if each not in self._probed)
        self._probed |= set(new)

        def amend(old: Predicate, tighter: Predicate) -> None:
            original = self.space.rule_of(candidate)[list(rule).index(old)]
            self._amended = self._amended | {original: tighter}

        probe = self.space.probe_bounds(rule, new, rng, amend) if new else None
        if probe is None or not 0 < probe.source_rows.shape[1] <= budget.samples:
            return [paired]
        budget.take(probe.source_rows.shape[1])
        return [probe, paired]  # the probe goes first, because only it can build them all

    def pairs(
        self, candidate: Candidate, pairs: int, budget: Budget, rng: np.random.Generator
    ) -> Check:
        """The samples that can show whether the model uses each of a rule's features."""
        found = self.one_feature_pairs(candidate, pairs, rng)
        if len(found.proof) > (size := budget.take(len(found.proof))):
            found = found.only(rng.permutation(len(found.proof))[:size])

        def learn(hits: Bools) -> None:
            proof = np.bincount(found.features, found.proof * (hits != found.was_hit))
            self.used |= set(np.flatnonzero(proof >= 1).tolist())

        return Check(found.new, learn, self.space.build)

    def one_feature_pairs(
        self, candidate: Candidate, pairs: int, rng: np.random.Generator, by_scores: bool = False
    ) -> Pairs:
        """Labelled samples, and the same with one unproven feature changed.

        Flips get the instance's value and holds a value that breaks the condition. Those that
        break fewest other conditions come first, as the feature is likeliest to decide them. If
        scores are compared, any sample that breaks the condition serves as a flip.
        """
        space, none = self.space, np.zeros(0, dtype=int)
        found = [
            Pairs(space.instance()[:, :0], space.instance()[:, :0], none > 0, none, none * 1.0)
        ]
        if self._labelled and self.only_proven(candidate) != candidate:
            source_rows, hits = map(np.hstack, zip(*self._labelled, strict=True))
            breaks = np.array([~space.meets(each, source_rows) for each in candidate])
            order = np.argsort(breaks.sum(axis=0) + rng.random(len(hits)))
            for condition, broken in zip(candidate, breaks, strict=True):
                if condition.feature in self.used:
                    continue
                if matched := space.change_member(condition, source_rows[:, order], rng):
                    positions, changed, proof = matched
                    chosen = order[positions]
                else:
                    flips = order[(broken & (~hits | by_scores))[order]][:pairs]
                    # A word or a patch is only ever proposed for the flips that it explains.
                    wanted = pairs * (space.is_table and broken.any() and not by_scores)
                    holds = order[(~broken & hits)[order]][:wanted]
                    chosen, parts = np.append(flips, holds), space.parts_of(condition.feature)
                    changed, proof = source_rows[:, chosen], np.ones(len(chosen))
                    changed[parts, : len(flips)] = INSTANCE
                    others = rng.choice(flips if len(flips) else np.flatnonzero(broken), len(holds))
                    changed[parts, len(flips) :] = source_rows[parts][:, others]
                is_valid = space.are_valid(changed)
                if len(is_valid) and not is_valid.any():  # it cannot change alone
                    self.used |= {condition.feature}
                features = np.full(len(chosen), condition.feature)
                every = Pairs(source_rows[:, chosen], changed, hits[chosen], features, proof)
                found.append(every.only(np.flatnonzero(is_valid)[: 2 * pairs]))
        return Pairs(*map(np.hstack, zip(*found, strict=True)))


def _spread(positions: Ints, most: int) -> Ints:
    """Up to `most` positions from all over a batch, which holds the samples of several rules."""
    return positions[:: -(-len(positions) // most) or 1]
