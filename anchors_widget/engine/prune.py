"""Dropping the conditions that a rule does not need, by samples alone."""

import numpy as np

from anchors_widget.engine.contrast import what_flips_share
from anchors_widget.engine.plan import Budget, Plan
from anchors_widget.engine.race import Race
from anchors_widget.engine.space import Candidate, Condition, Space
from anchors_widget.rules.arrays import Bools
from anchors_widget.rules.evidence import Count

_PASSES, _SHORT = 3, 3


def prune(candidate: Candidate, space: Space, race: Race, plan: Plan, budget: Budget) -> Candidate:
    """Race the rule without each condition, then without all that seemed spare."""

    def flip_rate(rule: Candidate) -> float:
        share = race.counts[rule].share if rule in race.counts else None
        return 1.0 if share is None or race.is_ruled_out(rule) else 1 - share

    def sample(rules: list[Candidate], each: int) -> None:
        if rules:
            race.sample(dict.fromkeys(rules, budget.grant(each * len(rules), 1) // len(rules)))

    for _ in range(_PASSES):
        without = {gone: tuple(c for c in candidate if c != gone) for gone in candidate}
        each = max(plan.race // max(len(candidate), 6), 8)
        # A glimpse rules a shorter rule out, but an exchange needs a good look at its flips.
        enough = each if len(candidate) > _SHORT else 1
        sample(
            [rule for rule in without.values() if race.counts.get(rule, Count()).total < enough],
            each,
        )
        spare = sorted(
            (gone for gone in candidate if flip_rate(without[gone]) <= plan.aim),
            key=lambda gone: flip_rate(without[gone]),
        )
        # Two conditions may each be spare only while the other stays, so fewer are dropped too.
        counts = sorted({len(spare), (len(spare) + 1) // 2, 1}, reverse=True)
        shorter = [tuple(c for c in candidate if c not in spare[:count]) for count in counts]
        shorter = shorter if spare else _exchanges(candidate, without, space, race)
        sample(shorter, plan.race // 3)
        good = [rule for rule in shorter if flip_rate(rule) <= plan.aim]
        if not good:
            break
        candidate = good[0]
    return candidate


def _exchanges(
    candidate: Candidate, without: dict[Condition, Candidate], space: Space, race: Race
) -> list[Candidate]:
    """Rules with one new condition in place of several.

    A rule can secure both branches of a tree where naming the split would do. The sign is that
    dropping a condition causes flips only on the side of the split that the input is not on.
    """
    replaced: dict[int, dict[Condition, Bools]] = {}
    for gone, rule in without.items():
        if len(candidate) <= _SHORT or (batch := race.latest.get(rule)) is None:
            continue
        cells = (
            batch.cells()
            * np.isin(np.arange(len(space.axes)), [c.axis for c in candidate], invert=True)[:, None]
        )
        found = what_flips_share(space.axes, batch.hits, cells.view)
        if found and found.flips.misses <= found.flips.total / 10:
            axis, risky = found.condition.axis, found.condition.allowed
            if space.offered[axis] and not risky[space.own[axis]]:
                replaced.setdefault(axis, {})[gone] = ~risky
    return [
        tuple(
            sorted(
                [
                    *(c for c in candidate if c not in safe),
                    Condition.of(axis, np.all(list(safe.values()), axis=0)),
                ]
            )
        )
        for axis, safe in replaced.items()
        if len(safe) > 1
    ]
