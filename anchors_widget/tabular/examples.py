"""The example rows under a rule: made-up ones for a result, and real ones for a live view.

A made-up row starts from one of the sampler's own draws, and takes at least about half of its
values from similar rows that meet the rule. Rare values are replaced, and copies of real rows are
dropped. The model then scores the rest, and its answers decide which of them hold and which flip.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Bools, Floats, Ints, Task
from anchors_widget._utils.values import is_missing, plain
from anchors_widget.explain.sampler import EXAMPLES, Measurement, choose_examples, stream
from anchors_widget.model.predictions import Inputs
from anchors_widget.results.display_data import Example, Examples, Wording
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.search.stumps import what_flips_share
from anchors_widget.tabular.background import TableBackground, TableProblem
from anchors_widget.tabular.data.categorical import CategoricalColumn
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.public_cells import PublicCells, nearest
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.warnings import Realism, pair_in_words

_STAGE = "making examples"
_STARTS = 24  # draws of each side
_PARTNERS, _NEIGHBOURS = 256, 4  # rows to mix them with, and how many of the nearest each takes
_FEATURES_COMPARED = 32  # the most influential, in looking for similar rows
_KEPT_OF_A_HOLD, _KEPT_OF_A_FLIP = 0.2, 0.5  # a flip seldom survives with less of its own
_WIDEST_CHECKED = 40  # features; in a wider table only the rule's are checked for unseen pairs
_ENOUGH = 4  # examples on one side
_REAL_ROWS_LOOKED_AT = 1500

RowExamples = Examples[tuple[Any, ...]]


class _Codes(NamedTuple):
    """One column's rounded values, as numbers that can be compared."""

    of_mixtures: Ints
    of_rows: Callable[[Ints], Ints]
    n_rounded: int


def made_up_examples(
    problem: TableProblem, rule: Rule, measured: Measurement, realism: Realism, wording: Wording
) -> Task[RowExamples]:
    space = problem.space
    label, row, cells = problem.initial.label, space.binned_row, PublicCells(space)
    rng, size = stream(problem.random_state, space, EXAMPLES), problem.budget.for_examples
    draws, hits = measured.source_rows, measured.labels == label
    if not len(hits):  # the observed sampler draws nothing
        real = problem.background[problem.background.meeting(rule, labelled=True)[-1]]
        draws, hits = real.source_rows, real.labels == label
    weights = _weights(problem.background, label)
    has_flips = bool(measured.steps[-1].precision_count.misses)
    mixed, starts = _mix(space, rule, draws, hits | (not has_flips), weights, size, rng)
    mixed = _without_rare_labels(space, cells, mixed, rng)
    source_rows, meets_rule, codes = _rounded(space, cells, rule, mixed)
    matches, near_matches = _count_matches(space, rule, codes, mixed.shape[1])
    is_shared = is_common(matches) | (len(codes) < 2)  # one value alone is no one's row
    # A common combination of values, beside a number that no row has, is no one's row either.
    is_new = (matches == 0) | (is_common(near_matches) & (source_rows < INSTANCE).any(axis=0))
    features = row.dataset.index if len(row.binned) <= _WIDEST_CHECKED else rule.features
    build, unseen = cells.builder(), realism.unseen_pairs(row, features, row.bins(mixed))
    usable = np.flatnonzero((is_new | is_shared) & meets_rule & space.are_valid(source_rows, build))
    problem.budget.take_for_examples(len(usable))
    flaws = 2 * ~is_new + (unseen[0] >= 0)
    run, said = problem.run, None
    if len(usable) and not (
        said := (yield from run.try_predict(Inputs(build, source_rows[:, usable]), _STAGE))
    ):
        # The model may take only values that it was fitted on, as a one-hot encoder does.
        usable = usable[(source_rows[:, usable] >= INSTANCE).all(axis=0)][
            : problem.budget.take(len(usable))
        ]
        said = (
            (yield from run.predict(Inputs(build, source_rows[:, usable]), _STAGE))
            if len(usable)
            else None
        )
    if said is None:
        return Examples()

    holds, outcome = said.labels == label, cache(said.decoder.outcome)
    sides = (holds, ~holds) if has_flips else (holds,)
    distances = weights @ row.distances(mixed[:, usable])
    kept = np.concatenate(
        [
            _best_of_each_start(np.flatnonzero(side), starts[usable], flaws[usable], distances)
            for side in sides
        ]
    )

    flips, held = (kept[side] for side in choose_examples(holds[kept], distances[kept].take))
    shown, scores = np.append(flips, held), said.scores
    examples = {
        repr(values): Example(
            values,
            outcome(said.labels[each]),
            pair_in_words(space.dataset, unseen[:, usable[each]], wording),
            # The last hold stands in for the explained row in a summary, which shows its score.
            score=None if scores is None or each != shown[-1] else float(plain(scores[each])),
        )
        for each, values in zip(shown, cells.rows(source_rows[:, usable[shown]]), strict=True)
    }.values()  # two mixtures can round to the same row
    return Examples(
        tuple(each for each in examples if each.prediction != outcome(label)),
        tuple(each for each in examples if each.prediction == outcome(label)),
        _what_flips_share(space, draws, hits, wording),
    )


def real_examples(
    space: RowSpace, background: TableBackground, rule: Rule, label: Any
) -> RowExamples:
    real = background[background.meeting(rule, labelled=True)[-1]][:_REAL_ROWS_LOOKED_AT]
    source_rows, weights = real.source_rows, _weights(background, label)
    outcome, cells = background.fingerprint.decoder.outcome, PublicCells(space)
    flips, holds = (
        tuple(map(Example, cells.rows(source_rows[:, side]), map(outcome, real.labels[side])))
        for side in choose_examples(
            real.labels == label,
            lambda some: weights @ space.binned_row.distances(source_rows[:, some]),
        )
    )
    return Examples(flips, holds)


def _weights(background: TableBackground, label: Any) -> Floats:
    """How much each feature counts in the distance between two rows."""
    influence = background.influence(label)
    return np.asarray(influence + influence.sum() / (4 * len(influence) + 1) + 1e-9)


def _mix(
    space: RowSpace,
    rule: Rule,
    draws: SourceRows,
    hits: Bools,
    weights: Floats,
    size: int,
    rng: np.random.Generator,
) -> tuple[SourceRows, Ints]:
    """Mixtures, and the draw that each starts from. All the rows that are mixed meet the rule."""
    row = space.binned_row
    # A few real rows are too few to hide among, so those are mixed with perturbed ones.
    partners = (
        draws[:, -_PARTNERS:] if len(hits) >= _PARTNERS else space.sample(rule, _PARTNERS, rng)[0]
    )
    if not partners.size or not size:
        return partners[:, :0].copy(), np.zeros(0, dtype=int)
    flips, holds = choose_examples(
        hits, lambda some: weights @ row.distances(draws[:, some]), _STARTS
    )
    starts = np.hstack([draws[:, flips], draws[:, holds], partners[:, : _STARTS - len(holds)]])
    compared = np.argsort(-weights, kind="stable")[:_FEATURES_COMPARED]
    own, others = np.split(
        row.coordinates_of(np.hstack([starts, partners]))[compared], [starts.shape[1]], axis=1
    )
    gaps = sum(
        (np.minimum(np.abs(a[:, None] - b), 1) for a, b in zip(own, others, strict=True)),
        np.zeros((own.shape[1], others.shape[1])),
    )
    neighbours = np.argsort(np.where(gaps, gaps, np.inf), axis=1)[:, :_NEIGHBOURS]  # not itself

    # Three in four start from a flip, as most of those will no longer flip.
    is_flip = (np.arange(size) % 4 > 0) & bool(flips)
    turns = np.where(is_flip, np.cumsum(is_flip), np.cumsum(~is_flip)) - 1
    chosen = np.where(
        is_flip, turns % (len(flips) or 1), len(flips) + turns % (starts.shape[1] - len(flips))
    )
    shape, positions = (space.n_parts, size), np.arange(space.n_parts)[:, None]
    borrowed = partners[
        positions, neighbours[chosen, rng.integers(neighbours.shape[1], size=shape)]
    ]
    is_kept = rng.random(shape) < np.where(is_flip, _KEPT_OF_A_FLIP, _KEPT_OF_A_HOLD)
    return np.asarray(
        np.where(is_kept, starts[:, chosen], borrowed)[space.dataset.leader_of]
    ), chosen


def _without_rare_labels(
    space: RowSpace, cells: PublicCells, mixed: SourceRows, rng: np.random.Generator
) -> SourceRows:
    """A value that rounding cannot mend comes from another mixture, or from the explained row."""
    for group in space.dataset.feature_groups if mixed.size else ():
        rows = mixed[group.positions[0]]
        offered = [feature for feature in group.features if space.dataset.offered[feature]]
        is_rare = ~cells.can_lend(offered, rows) & (rows != INSTANCE)
        if is_rare.any():
            others = [INSTANCE] if is_rare.all() else rows[~is_rare]
            mixed[np.ix_(group.positions, is_rare)] = rng.choice(others, is_rare.sum())
    mixed[space.dataset.is_private] = INSTANCE
    return mixed


def _rounded(
    space: RowSpace, cells: PublicCells, rule: Rule, mixed: SourceRows
) -> tuple[SourceRows, Bools, list[_Codes]]:
    """The mixtures with round numbers, which of them still meet the rule, and their codes."""
    dataset, source_rows, codes = space.dataset, mixed.copy(), []
    conditions = {each.feature: cast(ColumnPredicate, each) for each in rule}
    meets_rule = np.ones(mixed.shape[1], dtype=bool)
    for group in dataset.feature_groups if mixed.size else ():
        features = [feature for feature in group.features if dataset.offered[feature]]
        rows = mixed[dataset.columns[features[0]].positions[0]] if features else mixed[0]
        for feature, lent in zip(features, cells.lend(features, rows, conditions), strict=True):
            column, own = dataset.columns[feature], space.binned_row.binned[feature].value
            source_rows[list(column.positions)], within = (
                lent.source_rows,
                conditions.get(column.name),
            )
            if within and isinstance(column, OrderedColumn) and lent.keys is not None:
                meets_rule &= (
                    column.keys_meet(within, lent.keys)
                    | (lent.source_rows == rows)
                    | (lent.source_rows == INSTANCE)
                )
            code_of, own_code = _coding(cells, column, within, own)
            n_rounded = int(np.count_nonzero(lent.source_rows < INSTANCE))
            codes.append(
                _Codes(
                    np.where(lent.source_rows == INSTANCE, own_code, code_of(rows)),
                    code_of,
                    n_rounded,
                )
            )
    return source_rows, meets_rule, codes


def _coding(
    cells: PublicCells, column: Column, within: ColumnPredicate | None, own: Any
) -> tuple[Callable[[Ints], Ints], int]:
    """A function that gives rows equal codes where their values round alike, and `own`'s code."""
    if isinstance(column, CategoricalColumn):
        return column.codes.take, -1 if is_missing(own) else column.code_of.get(own, -2)
    assert isinstance(column, OrderedColumn)
    keys = cells.keys(column, within)
    keys = keys if len(keys) else column.keys[:1]

    def code_of(rows: Ints) -> Ints:
        return np.where(column.is_present(rows), nearest(keys, column.keys[rows]), -1)

    if is_missing(own):
        return code_of, -1
    return code_of, int(nearest(keys, np.array([column.scale.key(own)]))[0])


def _count_matches(
    space: RowSpace, rule: Rule, codes: list[_Codes], size: int
) -> tuple[Ints, Ints]:
    """For each mixture, the real rows that equal it once they are rounded in the same way.

    The second count leaves out the column that was rounded most often.
    """
    rows = np.arange(space.dataset.table.size)
    for condition in rule:
        rows = rows[space.dataset.meets(condition, rows)]
    # Mixtures and real rows are in one class for as long as they agree on every column so far.
    classes, of_rows = np.zeros(size, dtype=np.int64), np.zeros(len(rows), dtype=np.int64)
    near_matches = np.zeros(size, dtype=np.int64)
    for of_mixtures, code_of, _ in sorted(codes, key=lambda each: each.n_rounded):
        near_matches = np.bincount(of_rows, minlength=size)[classes]
        if not len(rows):
            break
        pairs, classes = np.unique((classes << 32) + of_mixtures, return_inverse=True)
        wanted = (of_rows << 32) + code_of(rows)
        places = pairs.searchsorted(wanted).clip(max=len(pairs) - 1)
        agrees = pairs[places] == wanted
        rows, of_rows = rows[agrees], places[agrees]
    return np.bincount(of_rows, minlength=size)[classes], near_matches


def _best_of_each_start(side: Ints, starts: Ints, flaws: Ints, distances: Floats) -> Ints:
    """One mixture of each draw at most, since several would let a reader work that draw out.

    Unseen pairs of values are a second choice, and a row that real rows share is the last.
    """
    side = side[np.lexsort((distances[side], flaws[side]))]
    side = side[np.unique(starts[side], return_index=True)[1]]
    flawless, new = side[flaws[side] == 0], side[flaws[side] < 2]
    return np.asarray(flawless if len(flawless) >= _ENOUGH else new if len(new) else side)


def _what_flips_share(
    space: RowSpace, draws: SourceRows, hits: Bools, wording: Wording
) -> str | None:
    row, dataset = space.binned_row, space.dataset
    found = what_flips_share([each.binning for each in row.binned], hits, lambda: row.bins(draws))
    if found is None:
        return None
    index, counted = found.condition.feature, f"({found.flips.hits:,} of {found.flips.total:,})"
    column, value = dataset.columns[index], row.binned[index]
    rows = draws[column.positions[0], ~hits]
    is_rare_level = column.kind == "ordered" and not column.is_common(rows).any()
    if not dataset.offered[index] or is_rare_level:
        return f"mostly at certain values of {wording.name(column.name)} {counted}"
    return f"mostly where {wording.condition(value.predicate(found.condition.allowed))} {counted}"
