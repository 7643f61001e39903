"""Summaries and reviews of many rows.

`SeedRows` chooses the rows to explain. `build_summary` picks the few anchors that together describe
most of the model's predictions, and counts how well they do. `case_of` and `marked` build the cases
of a review.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import message_of
from anchors_widget._utils.types import Array, Bools, Floats, Ints
from anchors_widget._utils.values import plain
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.predictions import in_turns
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.display_data import TableScene
from anchors_widget.results.evidence import Accuracy
from anchors_widget.results.review import Case
from anchors_widget.results.summary import (
    ClassCoverage,
    Contribution,
    Disagreement,
    FeatureUse,
    Summary,
)
from anchors_widget.rules.count import Count, count_true
from anchors_widget.tabular.background import RealRows, TableBackground
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.display_data import (
    names_only_public_values,
    with_made_up_row,
    without_rare_labels,
)
from anchors_widget.tabular.importance import Importance

PICKED_ON = 12_000  # Rules are picked on at most this many rows.
_LEAST_IN_A_ROUND, _GROWTH = 8, 0.15  # A round adds this many seed rows, or this share.
_SPREAD = 3  # A row that k rules cover is (1 + k) ** 3 times less likely to be the next seed.
# The costs to try for a wrongly covered row, where a correctly covered row gains 1. They are above
# 1 because a wrong rule misleads more than no rule.
_WRONG_ROW_COSTS = np.geomspace(2, 8, 13).tolist()
# The picked rules may use this share of the maximum error rate, which leaves room for new rows.
_FLIP_SHARE = 0.85
# A further rule for a class must add at least this share of the class, and this many rows.
_LEAST_SHARE, _LEAST_ROWS = 0.01, 5
_SWAP_PASSES = 3  # Swaps improve on the greedy choice, and converge quickly.


class SummaryBasis(NamedTuple):
    """What a summary needs besides its anchors."""

    picked_on: RealRows
    held_out: RealRows | None
    decoder: OutputDecoder
    importance: Importance


class SeedRows:
    """The positions of the rows to explain, in rounds, with the `outcomes` so far.

    If `labelled` rows are given, the classes take turns, and each round prefers the rows that few
    rules cover so far. The rounds end before they would send over `allowance` rows to the model,
    and do not depend on the number of workers. Without labels, the rows are evenly spaced.
    """

    def __init__(
        self, size: int, most: int, labelled: RealRows | None, seed: int, allowance: float = np.inf
    ) -> None:
        self._size, self._labelled, self._seed, self._allowance = size, labelled, seed, allowance
        self.count = self._most = min(most, len(labelled.rows) if labelled else size)
        self.outcomes: dict[int, Anchor | str] = {}

    def __iter__(self) -> Iterator[Sequence[int]]:
        if (real := self._labelled) is None:
            yield np.linspace(0, self._size - 1, self.count).round().astype(int).tolist()
            return
        rng, covers = np.random.default_rng(self._seed), np.zeros(len(real.rows))
        taken, costs = np.zeros(0, dtype=int), list[int]()
        while len(taken) < self.count:
            # Sorting exponential variates draws without replacement, in proportion to the weights.
            keys = rng.exponential(size=len(covers)) * (1 + covers) ** _SPREAD
            keys[taken] = -1
            order = np.argsort(keys)
            size = min(self.count, len(taken) + max(_LEAST_IN_A_ROUND, int(_GROWTH * len(taken))))
            chosen = np.setdiff1d(order[in_turns(real.labels[order], size)], taken)
            taken = np.append(taken, chosen)
            yield (positions := sorted(real.rows[chosen].tolist()))
            for anchor in (a for a in map(self.outcomes.get, positions) if isinstance(a, Anchor)):
                costs.append(anchor.cost.rows)
                if anchor.evidence.certification:
                    covers += real.meeting(anchor.rule, labelled=True)[-1]
            affordable = max(self._allowance - sum(costs), 0) / max([1, *costs])
            self.count = int(min(self._most, len(taken) + affordable))


def is_candidate(anchor: Anchor | str, dataset: Dataset) -> bool:
    """Return whether an anchor can be in a summary: it is certified, and names no rare value."""
    if not isinstance(anchor, Anchor) or anchor.evidence.certification is None:
        return False
    return names_only_public_values(dataset, anchor.rule)


def about_no_one(anchor: Anchor, dataset: Dataset) -> Anchor:
    """Remove an anchor's own row and any rare labels, so that a summary can store it."""
    wording = without_rare_labels(anchor.wording, dataset)
    return replace(with_made_up_row(dataset, anchor), wording=wording)


def build_summary(
    explained: Mapping[int, Anchor | str], n_rules: int, basis: SummaryBasis
) -> tuple[Summary, list[Any]]:
    """Return the summary, and the real row that each of its rules was found for.

    `explained` maps each row's position to its anchor, or to an error message if it failed.
    """
    dataset = basis.picked_on.dataset
    found = [each for each in explained.values() if isinstance(each, Anchor)]
    certified = [anchor for anchor in found if anchor.evidence.certification]
    if not (candidates := [anchor for anchor in certified if is_candidate(anchor, dataset)]):
        raise ValueError(
            f"None of the {len(explained):,} rows got a certified rule"
            + " that names no rare value" * bool(certified)
            + ", so there is nothing to summarize. Pass more rows, or lower the threshold."
        )
    # Sort by length, so that the shorter of two rules that cover the same rows is picked.
    distinct = {(anchor.rule, anchor.outcome): anchor for anchor in reversed(candidates)}
    candidates = sorted(distinct.values(), key=lambda anchor: len(anchor.rule))
    covers, classes, codes, _ = _applied(candidates, basis.picked_on[:PICKED_ON], basis.decoder)
    chosen = pick_precise_rules(covers, classes, codes, n_rules, candidates[0].threshold)
    anchors, scored = [candidates[index] for index in chosen], basis.held_out or basis.picked_on
    covers, classes, codes, names = _applied(anchors, scored, basis.decoder)
    right = classes[:, None] == codes
    first = covers & (np.cumsum(covers, axis=0) == 1)
    covered = np.asarray(covers.any(axis=0))
    by_own_rule = (covers & right).any(axis=0)
    contributions = []
    for i, anchor in enumerate(anchors):
        seeds = _seed_rows(scored, anchor, certified)
        agrees = right[i, covers[i] & ~np.isin(scored.rows, seeds)]
        added, covering = count_true(first[i]), count_true(covers[i])
        contributions.append(Contribution(added, covering, count_true(agrees), seeds))
    uses = (
        FeatureUse(
            column.name,
            Count(sum(column.name in a.rule.features for a in certified), len(certified)),
            basis.importance.values.get(column.name),
            basis.importance.flips.get(column.name),
        )
        for column in dataset.columns
    )
    summary = Summary(
        anchors=tuple(about_no_one(anchor, dataset) for anchor in anchors),
        contributions=tuple(contributions),
        covered=count_true(covered),
        agreeing=count_true((first & right)[:, covered].any(axis=0)),
        classes=tuple(
            ClassCoverage(names[code], count_true(by_own_rule[codes == code]))
            for code in np.argsort(-np.bincount(codes), kind="stable")
        ),
        disagreements=_disagreements(anchors, covers),
        uncovered=tuple(np.sort(scored.rows[~covered]).tolist()),
        features=tuple(sorted(uses, key=lambda use: (-use.anchors.hits, -(use.importance or 0)))),
        importance_source=basis.importance.source,
        certified=Count(len(certified), len(explained)),
        held_out=basis.held_out is not None,
        is_saturated=len(anchors) < min(n_rules, len(candidates)),
        data_rows=scored.size,
        sample=tuple(np.sort(scored.rows).tolist()) if len(scored.rows) < scored.size else (),
        # Only the type of each error is kept, because its message can quote the row.
        failed=tuple((i, e.partition(":")[0]) for i, e in explained.items() if isinstance(e, str)),
    )
    return summary, [anchor.instance for anchor in anchors]


def without_unused_proxies(summary: Summary) -> Summary:
    """Drop the proxies that are in no rule, and that were seen to change no prediction."""
    if summary._groups is None:
        return summary
    unused = {
        use.name
        for use in summary.features
        if use.importance == 0 and not use.anchors.hits and not (use.flips and use.flips.hits)
    }
    proxies = tuple(pair for pair in summary._groups.proxies if pair[0] not in unused)
    return replace(summary, _groups=replace(summary._groups, proxies=proxies))


def _disagreements(anchors: list[Anchor], covers: Bools) -> tuple[Disagreement, ...]:
    """Return the pairs of rules that overlap and have different outcomes, largest first."""
    found = [
        Disagreement(a, b, int(np.count_nonzero(covers[a] & covers[b])))
        for a, b in combinations(range(len(anchors)), 2)
        if anchors[a].outcome != anchors[b].outcome
    ]
    return tuple(sorted((each for each in found if each.rows), key=lambda each: -each.rows))


def _seed_rows(scored: RealRows, anchor: Anchor, certified: list[Anchor]) -> tuple[int, ...]:
    """Return the rows that a rule was found for. They are not independent evidence for it."""
    covered = np.sort(scored.rows[scored.meeting(anchor.rule, labelled=True)[-1]])
    found: list[int] = []
    for seed in certified:
        if (seed.rule, seed.outcome) == (anchor.rule, anchor.outcome):
            equal = scored.dataset.rows_equal_to(cast(TableScene, seed.scene).row, covered)
            found += np.setdiff1d(equal, found)[:1].tolist()
    return tuple(sorted(found))


def _applied(
    anchors: list[Anchor], rows: RealRows, decoder: OutputDecoder
) -> tuple[Bools, Ints, Ints, list[str]]:
    """Return which rows each rule covers, each rule's class, each row's, and the classes' names."""
    codes, labels = pd.factorize(rows.labels)
    names = [*map(decoder.outcome, labels), *(anchor.outcome for anchor in anchors)]
    covers = np.array([rows.meeting(anchor.rule, labelled=True)[-1] for anchor in anchors])
    return covers, np.array([names.index(anchor.outcome) for anchor in anchors]), codes, names


def pick_precise_rules(
    covers: Bools, rule_classes: Ints, row_classes: Ints, count: int, threshold: float
) -> list[int]:
    """Pick rules, raising the cost of a wrong row until together they are precise enough.

    Rules overlap mostly where they are right, so their union is less precise than each one alone.
    If no cost is high enough, we return the pick for the highest.
    """
    for cost in _WRONG_ROW_COSTS:
        chosen = pick_rules(covers, rule_classes, row_classes, count, cost)
        covered = covers[chosen].any(axis=0)
        is_wrong = rule_classes[chosen][covers[chosen].argmax(axis=0)] != row_classes
        if is_wrong[covered].sum() <= _FLIP_SHARE * (1 - threshold) * covered.sum():
            break
    return chosen


def pick_rules(
    covers: Bools, rule_classes: Ints, row_classes: Ints, count: int, wrong_row_cost: float = 2
) -> list[int]:
    """Pick rules greedily, improve them by swaps, and return their indices in display order.

    `covers` has shape (n_rules, n_rows). Each class that has a rule gets one, as far as `count`
    allows, and a further rule must add a minimum number of rows. The result is ordered by class,
    and then by the number of rows that each rule adds.
    """
    right = rule_classes[:, None] == row_classes
    # Weigh rows by one over the square root of their class's size, so that rare classes count too.
    weights = (1 / np.sqrt(np.bincount(row_classes)[row_classes])).astype(np.float32)
    row_gains = np.where(right, weights, -wrong_row_cost * weights) * covers

    speaks_for = covers & right
    least = np.maximum(_LEAST_SHARE * right.sum(axis=1), _LEAST_ROWS)

    def gains(chosen: list[int], places_left: int) -> Floats:
        is_free = ~covers[chosen].any(axis=0)
        gain: Floats = row_gains @ is_free.astype(np.float32)
        lacking = ~np.isin(rule_classes, rule_classes[chosen])
        gain[chosen] = -np.inf
        adds = np.count_nonzero(speaks_for[:, is_free], axis=1)
        gain[(adds < least) & ~lacking] = -np.inf
        if len(set(rule_classes[lacking])) >= places_left:
            gain[~lacking] = -np.inf
        # A class's first rule is taken even if it adds nothing.
        return np.where(lacking, np.maximum(gain, 1e-9), gain)

    chosen: list[int] = []
    while len(chosen) < count and (gain := gains(chosen, count - len(chosen))).max() > 0:
        chosen.append(int(gain.argmax()))
    for _ in range(_SWAP_PASSES):
        for place in range(len(chosen)):
            gain = gains(chosen[:place] + chosen[place + 1 :], 1)
            if gain.max() > gain[chosen[place]] + 1e-6:
                chosen[place] = int(gain.argmax())

    ordered: list[int] = []
    while chosen:
        rivals = [rule for rule in chosen if rule_classes[rule] in rule_classes[ordered]] or chosen
        adds = (covers[rivals] & ~covers[ordered].any(axis=0)).sum(axis=1)
        chosen.remove(best := rivals[int(adds.argmax())])
        if adds.max() >= least[best] or rule_classes[best] not in rule_classes[ordered]:
            ordered.append(best)
    return ordered


def case_of(*parts: Any) -> Case:
    """Make a case from an anchor, reasons and counterfactuals, any of which may be an error."""
    errors = [message_of(part) for part in parts if isinstance(part, Exception)]
    anchor, reasons, changes = (None if isinstance(part, Exception) else part for part in parts)
    return Case(None, anchor, reasons, changes, next(iter(errors), None))


def marked(
    cases: Sequence[Case],
    y: Array,
    truth: Array,
    background: TableBackground,
    training_sizes: set[int],
) -> list[Case]:
    """Add to each case its true value, and the model's accuracy on the cases under its rule."""
    decoder = background.fingerprint.decoder
    outcomes = {label: decoder.outcome(label) for label in decoder.labels_with(background.classes)}
    said = np.array([case.anchor.outcome if case.anchor else None for case in cases])
    is_known = pd.notna(truth) & pd.notna(said)
    is_right = is_known & (said == np.array([outcomes.get(label) for label in truth]))
    rows = [case.anchor.instance for case in cases if case.anchor]
    table, is_training_data = pd.DataFrame(rows).infer_objects(), len(y) in training_sizes

    def among(some: Bools) -> Count:
        return count_true(is_right[is_known & some])

    result, accuracy = [], Accuracy(Count(), Count(), among(is_known), len(y), is_training_data)
    for position, case in enumerate(cases):
        value: Any = None if truth[position] is None else plain(y[position])
        if not decoder.cuts_amounts and truth[position] in outcomes:
            value = decoder.prediction(truth[position])
        if anchor := case.anchor:
            covered = pd.notna(said)
            covered[covered] = anchor.rule.matches(table)
            own = replace(accuracy, covered=among(covered), alike=among(said == anchor.outcome))
            right = bool(is_right[position]) if is_known[position] else None
            case = replace(case, is_right=right, accuracy=own)
        result.append(replace(case, truth=value))
    return result
