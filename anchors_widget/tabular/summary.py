"""Summaries and reviews of many rows.

`build_summary` picks the few anchors that together describe most of the model's predictions, and
counts how well they do. `case_of` and `marked` build the cases of a review.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.privacy import message_of
from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.run import Run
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
from anchors_widget.tabular.data.dataset import Dataset, feature_value, feature_values
from anchors_widget.tabular.display_data import (
    names_only_public_values,
    with_made_up_row,
    without_rare_labels,
)
from anchors_widget.tabular.importance import SHUFFLED_ROWS, lone_flips, permutation_importance

_PICKED_ON = 12_000  # Rules are picked on at most this many rows.
# The costs to try for a wrongly covered row, where a correctly covered row gains 1. They are above
# 1 because a wrong rule misleads more than no rule.
_WRONG_ROW_COSTS = np.geomspace(2, 8, 13).tolist()
# The picked rules may use this share of the maximum error rate, which leaves room for new rows.
_FLIP_SHARE = 0.85
# A further rule for a class must add at least this share of the class, and this many rows.
_LEAST_SHARE, _LEAST_ROWS = 0.01, 5
_SWAP_PASSES = 3  # Swaps improve on the greedy choice, and converge quickly.


@dataclass(frozen=True)
class SummaryBasis:
    """What a summary needs besides its anchors."""

    picked_on: RealRows
    held_out: RealRows | None
    decoder: OutputDecoder
    importance: dict[Hashable, float]
    importance_is_given: bool
    flips: dict[Hashable, Count]


def summary_basis(
    background: TableBackground,
    held_out: RealRows | None,
    random_state: int,
    importance: dict[Hashable, float] | None,
    run: Run,
) -> Task[SummaryBasis]:
    """Get the predictions and importances that a summary needs from the model."""
    own = yield from background.extended(run)
    ranking = importance or (
        yield from permutation_importance(own, background.valid, run, random_state)
    )
    flips = yield from lone_flips(own, background.valid, run)
    decoder = background.fingerprint.decoder
    return SummaryBasis(own, held_out, decoder, ranking, bool(importance), flips)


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
    anchors = _pick(candidates, n_rules, basis.picked_on[:_PICKED_ON], basis.decoder)
    scored = basis.held_out or basis.picked_on
    codes, names = _outcomes(scored, basis.decoder)
    covers = _covers(scored, anchors)
    right = _class_codes(anchors, names)[:, None] == codes
    first = covers & (np.cumsum(covers, axis=0) == 1)
    covered = np.asarray(covers.any(axis=0))
    by_own_rule = (covers & right).any(axis=0)
    contributions = []
    for i, seeds in enumerate(_seed_rows(scored, anchors, certified)):
        agrees = right[i, covers[i] & ~np.isin(scored.rows, seeds)]
        added, covering = count_true(first[i]), count_true(covers[i])
        contributions.append(Contribution(added, covering, count_true(agrees), seeds))
    uses = (
        FeatureUse(
            column.name,
            Count(sum(column.name in a.rule.features for a in certified), len(certified)),
            basis.importance.get(column.name),
            basis.flips.get(column.name),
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
        importance_source=_importance_source(basis),
        certified=Count(len(certified), len(explained)),
        held_out=basis.held_out is not None,
        is_saturated=len(anchors) < min(n_rules, len({(a.rule, a.outcome) for a in candidates})),
        data_rows=scored.size,
        sample=tuple(np.sort(scored.rows).tolist()) if len(scored.rows) < scored.size else (),
        # Only the type of each error is kept, because its message can quote the row.
        errors=tuple((i, e.partition(":")[0]) for i, e in explained.items() if isinstance(e, str)),
    )
    return summary, [anchor.instance for anchor in anchors]


def _disagreements(anchors: list[Anchor], covers: Bools) -> tuple[Disagreement, ...]:
    """Return the pairs of rules that overlap and have different outcomes, largest first."""
    found = [
        Disagreement(a, b, int(np.count_nonzero(covers[a] & covers[b])))
        for a, b in combinations(range(len(anchors)), 2)
        if anchors[a].outcome != anchors[b].outcome
    ]
    return tuple(sorted((each for each in found if each.rows), key=lambda each: -each.rows))


def _seed_rows(
    scored: RealRows, anchors: list[Anchor], certified: list[Anchor]
) -> list[tuple[int, ...]]:
    """Return the rows that each rule was found for. They are not independent evidence for it."""
    places = {(anchor.rule, anchor.outcome): place for place, anchor in enumerate(anchors)}
    seeds = [anchor for anchor in certified if (anchor.rule, anchor.outcome) in places]
    rows = _find_rows(scored, [cast(TableScene, seed.scene).row for seed in seeds])
    found: list[list[int]] = [[] for _ in anchors]
    for seed, row in zip(seeds, rows, strict=True):
        found[places[seed.rule, seed.outcome]] += [] if row is None else [row]
    return [tuple(sorted(each)) for each in found]


def _importance_source(basis: SummaryBasis) -> str:
    if basis.importance_is_given:
        return "as given"
    count = min(len(basis.picked_on.rows), SHUFFLED_ROWS)
    sample = f", in a sample of {count:,} rows of the data" * (count < basis.picked_on.size)
    return f"the share of predictions that change when it is shuffled{sample}"


def _pick(
    certified: list[Anchor], n_rules: int, rows: RealRows, decoder: OutputDecoder
) -> list[Anchor]:
    # Sort by length, so that the shorter of two rules that cover the same rows is picked.
    distinct = {(a.rule, a.outcome): a for a in reversed(certified)}
    candidates = sorted(distinct.values(), key=lambda anchor: len(anchor.rule))
    codes, names = _outcomes(rows, decoder)
    covers, classes = _covers(rows, candidates), _class_codes(candidates, names)
    chosen = pick_precise_rules(covers, classes, codes, n_rules, candidates[0].threshold)
    return [candidates[index] for index in chosen]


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
        gain: Floats = row_gains @ (~covers[chosen].any(axis=0)).astype(np.float32)
        lacking = ~np.isin(rule_classes, rule_classes[chosen])
        gain[chosen] = -np.inf
        adds = np.count_nonzero(speaks_for[:, ~covers[chosen].any(axis=0)], axis=1)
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


def _find_rows(scored: RealRows, seeds: Sequence[Sequence[Any]]) -> list[int | None]:
    """Find, for each seed row, a row of the data with the same values. No row is used twice."""
    rows, count = np.sort(scored.rows), len(seeds)
    keys = np.zeros(count + len(rows), dtype=np.intp)  # The seeds come first, then the rows.
    for column in scored.dataset.columns:
        cells = feature_values(scored.dataset.table, column.source).take(rows)
        values = [feature_value(column, seed) for seed in seeds]
        own = pd.Series([None if is_missing(value) else value for value in values], dtype=object)
        if cells.dtype.kind in "fM":  # Compare floats and dates in the column's own precision.
            own = own.astype(cells.dtype)
        codes, distinct = pd.factorize(np.append(own.to_numpy(object), cells.to_numpy(object)))
        keys = pd.factorize(keys * (len(distinct) + 1) + codes + 1)[0]
        is_kept = np.isin(keys, keys[:count])
        rows, keys = rows[is_kept[count:]], keys[is_kept]
    equal = defaultdict(list)
    for key, row in zip(keys[count:][::-1], rows[::-1].tolist(), strict=True):
        equal[key].append(row)
    return [equal[key].pop() if equal[key] else None for key in keys[:count]]


def _outcomes(rows: RealRows, decoder: OutputDecoder) -> tuple[Ints, list[str]]:
    codes, labels = pd.factorize(rows.labels)
    return codes, list(map(decoder.outcome, labels))


def _covers(rows: RealRows, anchors: Sequence[Anchor]) -> Bools:
    return np.array([rows.meeting(anchor.rule, labelled=True)[-1] for anchor in anchors])


def _class_codes(anchors: Sequence[Anchor], names: list[str]) -> Ints:
    codes = {name: code for code, name in enumerate(names)}
    return np.array([codes.setdefault(anchor.outcome, len(codes)) for anchor in anchors])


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
    table = pd.DataFrame(rows).infer_objects()

    def among(some: Bools) -> Count:
        return count_true(is_right[is_known & some])

    def mark(position: int, case: Case) -> Case:
        value: Any = None if truth[position] is None else plain(y[position])
        if not decoder.cuts_amounts and truth[position] in outcomes:
            value = decoder.prediction(truth[position])
        if case.anchor is None:
            return replace(case, truth=value)
        covered = pd.notna(said)
        covered[covered] = case.anchor.rule.matches(table)
        accuracy = Accuracy(
            covered=among(covered),
            alike=among(said == case.anchor.outcome),
            overall=among(is_known),
            n_rows=len(y),
            is_training_data=len(y) in training_sizes,
        )
        right = bool(is_right[position]) if is_known[position] else None
        return replace(case, truth=value, is_right=right, accuracy=accuracy)

    return [mark(position, case) for position, case in enumerate(cases)]
