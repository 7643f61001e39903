"""Dropping the conditions that a rule does not need, by samples alone."""

from anchors_widget._utils.tasks import Task
from anchors_widget.search import config
from anchors_widget.search.plan import Budget, Plan
from anchors_widget.search.race import Race
from anchors_widget.search.space import Candidate


def prune(candidate: Candidate, race: Race, plan: Plan, budget: Budget) -> Task[Candidate]:
    """Race the rule without each condition, then without all that seemed spare."""

    def flip_rate(rule: Candidate) -> float:
        share = race.counts[rule].share if rule in race.counts else None
        return 1.0 if share is None or race.is_ruled_out(rule) else 1 - share

    def sample(rules: list[Candidate], each: int) -> Task[None]:
        if rules:
            granted = budget.grant(each * len(rules), 1)
            yield from race.sample(dict.fromkeys(rules, granted // len(rules)))

    for _ in range(config.PRUNE_PASSES):
        without = {gone: tuple(c for c in candidate if c != gone) for gone in candidate}
        each = max(
            plan.race // max(len(candidate), config.PRUNE_MIN_SPLIT), config.PRUNE_MIN_SAMPLES
        )
        yield from sample([rule for rule in without.values() if rule not in race.counts], each)
        spare = sorted(
            (gone for gone in candidate if flip_rate(without[gone]) <= plan.aim),
            key=lambda gone: flip_rate(without[gone]),
        )
        if not spare:
            break
        # Two conditions may each be spare only while the other stays, so fewer are dropped too.
        counts = sorted({len(spare), (len(spare) + 1) // 2, 1}, reverse=True)
        shorter = [tuple(c for c in candidate if c not in spare[:count]) for count in counts]
        yield from sample(shorter, int(plan.race * config.PRUNE_CHECK_SHARE))
        good = [rule for rule in shorter if flip_rate(rule) <= plan.aim]
        if not good:
            break
        candidate = good[0]
    return candidate
