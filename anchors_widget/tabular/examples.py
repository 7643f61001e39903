"""Example rows under a rule: made-up ones to store in a result, and real ones for a live view.

Made-up rows must not reveal anyone's data. We make them in four steps:

1. Take one of the sampler's draws, which we call a start. Replace half or more of its values with
   those of similar rows that meet the rule. We call the result a mixture.
2. Replace rare labels, and round rare numbers.
3. Drop the mixtures that equal a real row.
4. Ask the model which of the rest keep the prediction (holds) and which change it (flips).
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from itertools import compress
from typing import Any, NamedTuple, cast

import numpy as np

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget._utils.values import plain
from anchors_widget.explain.problem import EXAMPLES, Measurement, choose_examples, stream
from anchors_widget.model.predictions import Inputs
from anchors_widget.results.display_data import Example, Examples, Wording
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.search.stumps import what_flips_share
from anchors_widget.tabular.background import TableBackground, TableProblem
from anchors_widget.tabular.data.casting import spelled_like
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.display_data import names_only_public_values
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.warnings import Realism, pair_in_words

RowExamples = Examples[tuple[Any, ...]]

_STAGE = "making examples"
_STARTS = 24  # The number of starts that hold, and the number that flip.
# Each start is mixed with its few nearest neighbours among this many rows.
_PARTNERS, _NEIGHBOURS = 256, 4
_FEATURES_COMPARED = 32  # Neighbours are found on this many of the most influential features.
# The share of a start's values that a mixture keeps. With less, a flip would seldom stay a flip.
_KEPT_OF_A_HOLD, _KEPT_OF_A_FLIP = 0.2, 0.5
# With more features than this, we check only the rule's features for unseen pairs of values.
_WIDEST_CHECKED = 40
_ENOUGH = 4  # With this many good holds or flips, we do not use worse ones.
_REAL_ROWS_LOOKED_AT = 1500


class Cells(NamedTuple):
    """One feature's values in some samples."""

    source_rows: Ints
    keys: Array
    is_present: Bools

    @classmethod
    def of(cls, column: Column, rows: Ints) -> "Cells":
        return cls(rows, column.keys[rows], column.is_present(rows))


class PublicCells:
    """The public values from which examples and counterfactuals are built.

    It gives each value a source row index, which is a new negative one if no row has the value.
    """

    def __init__(self, space: RowSpace) -> None:
        self._dataset, self._row = space.dataset, space.binned_row
        self._extra = [[cell] for cell in space.cells]

    def takes_new_values(self, column: OrderedColumn) -> bool:
        return not (column.holds_codes or self._is_categorical(column))

    def grid(self, column: Column, within: ColumnPredicate | None = None) -> Array:
        """Return the sorted keys that a rare value may be rounded to, given a condition.

        Labels cannot be rounded, so each of them is on the grid and stays as it is.
        """
        if not isinstance(column, OrderedColumn):
            return column.distinct
        keys = column.common_keys if self._is_categorical(column) else column.public_keys
        return keys if within is None else keys[column.keys_meet(within, keys)]

    def _is_categorical(self, column: OrderedColumn) -> bool:
        """Return whether numbers or dates are stored in a dtype that accepts no new value."""
        position, table = column.positions[0], self._dataset.table
        is_text = column.source.spelling is not None
        return is_text and table.column_type(position, table.dtypes[position]).dtype == "category"

    def can_round(self, features: Sequence[int], rows: Ints) -> Bools:
        """Return which rows have public values for some features, once they are rounded."""
        columns = [self._dataset.columns[feature] for feature in features]
        common = np.array([column.is_common(rows) for column in columns]).reshape(-1, len(rows))
        # Rounding can break a sum or ratio in a group, so we avoid it if most rows need none.
        if len(columns) < 2 or 2 * common.all(axis=0).sum() < len(rows):
            for column, is_shown in zip(columns, common, strict=True):
                if isinstance(column, OrderedColumn) and len(self.grid(column)):
                    is_shown |= column.is_present(rows)
        return np.asarray(common.all(axis=0))

    def rounded(
        self, features: Sequence[int], rows: Ints, conditions: Mapping[Hashable, ColumnPredicate]
    ) -> list[Cells]:
        """Return each feature's public values for some rows that passed `can_round`.

        A rare number is rounded to a public one that meets the feature's condition. If there is
        none, the explained row's value is used. A column that is a sum or a ratio of others in its
        group is recomputed from their rounded values.
        """
        ties, found = self._dataset.linear_ties(tuple(features)), dict[Column, Cells]()
        for column in (self._dataset.columns[feature] for feature in features):
            source_rows, real, is_present = Cells.of(column, rows.copy())
            keys, grid = real, self.grid(column, conditions.get(column.name))
            is_rare = ~column.is_common(rows)
            if column in ties and self.takes_new_values(cast(OrderedColumn, column)):
                keys = ties[column].values({each: found[each].keys for each in found})
            elif len(grid):
                keys = (
                    np.where(is_rare, grid[_nearest(grid, real)], real) if is_rare.any() else real
                )
            else:
                source_rows[is_rare] = INSTANCE
            is_new = (is_rare | (keys != real)) & is_present & (source_rows != INSTANCE)
            if is_new.any():
                source_rows[is_new] = self.source_rows(column, keys[is_new])
            found[column] = Cells(source_rows, keys, is_present)
        return list(found.values())

    def source_rows(self, column: Column, keys: Array) -> Ints:
        """Return a source row index for each key, adding extra values where no row has it."""
        keys, repeats = np.unique(keys, return_inverse=True)
        places = column.distinct.searchsorted(keys).clip(max=len(column.distinct) - 1)
        source_rows, position = column.rows_by_value[places], column.positions[0]
        is_new, extra = column.distinct[places] != keys, self._extra[position]
        values = [column.scale.value(key) for key in keys[is_new]]
        if spelling := column.source.spelling:
            examples = self._dataset.table.values(position, source_rows[is_new])
            values = [spelled_like(*pair, spelling) for pair in zip(values, examples, strict=True)]
        source_rows[is_new] = INSTANCE - len(extra) - np.arange(len(values))
        extra += values
        return np.asarray(source_rows[repeats])

    def builder(self) -> Callable[[SourceRows], Any]:
        """Return a function that builds batches from the indices that were handed out so far."""
        return self._dataset.table.with_extra(self._extra, self._row.dtypes).build

    def values(self, position: int, source_rows: Ints) -> list[Any]:
        """Return one column's cells as Python values."""
        cells = self._dataset.table.values(position, np.maximum(source_rows, 0))
        for sample in (source_rows < 0).nonzero()[0].tolist():
            place = INSTANCE - source_rows[sample]
            cells[sample] = self._extra[position][place] if place else self._row.row[position]
        return cells

    def rows(self, source_rows: SourceRows) -> list[tuple[Any, ...]]:
        return list(zip(*map(self.values, range(len(source_rows)), source_rows), strict=True))


def _nearest(ordered: Array, keys: Array) -> Ints:
    """Return, for each key, the position of the nearest value in a sorted array."""
    above = np.minimum(ordered.searchsorted(keys), len(ordered) - 1)
    below, numbers = np.maximum(above - 1, 0), keys.astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        is_below = numbers - ordered[below] < ordered[above] - numbers
    return np.where(is_below & (ordered[above] != keys), below, above)


def made_up_examples(
    problem: TableProblem, rule: Rule, measured: Measurement, realism: Realism, wording: Wording
) -> Task[RowExamples]:
    """Make up a few holds and flips under a rule, using only public values."""
    space = problem.space
    label, row, cells = problem.initial.label, space.binned_row, PublicCells(space)
    rng, size = stream(problem.random_state, space, EXAMPLES), problem.budget.for_examples
    draws, hits = measured.source_rows, measured.labels == label
    if not len(hits):  # The observed sampler has no draws, so start from real rows.
        real = problem.background[problem.background.meeting(rule, labelled=True)[-1]]
        draws, hits = real.source_rows, real.labels == label
    weights = _weights(problem.background, label)
    has_flips = bool(measured.steps[-1].precision_count.misses)
    if not (mixtures := _mix(space, rule, draws, hits | (not has_flips), weights, size, rng)):
        return Examples()
    mixed, starts = mixtures
    source_rows, meets_rule = _made_public(space, cells, rule, mixed, rng)
    matches, near_matches = _count_matches(space, cells, rule, mixed, source_rows)
    is_shared = is_common(matches) | (row.dataset.offered.sum() < 2)  # One value identifies no one.
    # A mixture is new if no row equals it, or if it adds a made-up number to common values.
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
        # The model may accept only values that it was fitted on, as a one-hot encoder does.
        is_in_data = (source_rows[:, usable] >= INSTANCE).all(axis=0)
        usable = usable[is_in_data][: problem.budget.take(len(usable))]
        if len(usable):
            said = yield from run.predict(Inputs(build, source_rows[:, usable]), _STAGE)
    if said is None:
        return Examples()

    holds, outcome = said.labels == label, cache(said.decoder.outcome)
    sides = (holds, ~holds) if has_flips else (holds,)
    distances = weights @ row.distances(mixed[:, usable])
    starts, flaws = starts[usable], flaws[usable]
    kept = np.concatenate([_best_of_each_start(side, starts, flaws, distances) for side in sides])

    flips, held = (kept[side] for side in choose_examples(holds[kept], distances[kept].take))
    shown, scores = np.append(flips, held), said.scores
    examples = {
        repr(values): Example(
            values,
            outcome(said.labels[each]),
            pair_in_words(space.dataset, unseen[:, usable[each]], wording),
            # Only the last hold needs a score: a summary shows it in place of the explained row.
            score=None if scores is None or each != shown[-1] else float(plain(scores[each])),
        )
        for each, values in zip(shown, cells.rows(source_rows[:, usable[shown]]), strict=True)
    }.values()  # The dict removes mixtures that round to the same row.
    return Examples(
        tuple(each for each in examples if each.prediction != outcome(label)),
        tuple(each for each in examples if each.prediction == outcome(label)),
        _what_flips_share(space, draws, hits, wording),
    )


def real_examples(
    space: RowSpace, background: TableBackground, rule: Rule, label: Any
) -> RowExamples:
    """Choose a few real rows under a rule that keep the prediction, and a few that do not."""
    real = background[background.meeting(rule, labelled=True)[-1]][:_REAL_ROWS_LOOKED_AT]
    source_rows, weights = real.source_rows, _weights(background, label)
    outcome, cells = background.fingerprint.decoder.outcome, PublicCells(space)

    def distances(some: Ints) -> Floats:
        return weights @ space.binned_row.distances(source_rows[:, some])

    def examples(some: list[int]) -> tuple[Example[tuple[Any, ...]], ...]:
        rows = cells.rows(source_rows[:, some])
        return tuple(map(Example, rows, map(outcome, real.labels[some])))

    flips, holds = choose_examples(real.labels == label, distances)
    return Examples(examples(flips), examples(holds))


def _weights(background: TableBackground, label: Any) -> Floats:
    """Return each feature's weight in the distance between two rows."""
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
) -> tuple[SourceRows, Ints] | None:
    """Return `size` mixtures of rows that meet the rule, and the start of each, if any exist."""
    row = space.binned_row
    partners = draws[:, -_PARTNERS:]
    if len(hits) < _PARTNERS:  # Mixing only a few real rows would not hide them.
        partners, _ = space.sample(rule, _PARTNERS, rng)
    if not partners.size or not size:
        return None
    flips, holds = choose_examples(hits, lambda i: weights @ row.distances(draws[:, i]), _STARTS)
    starts = np.hstack([draws[:, flips], draws[:, holds], partners[:, : _STARTS - len(holds)]])
    compared = np.argsort(-weights, kind="stable")[:_FEATURES_COMPARED]
    own, others = row.coordinates_of(starts)[compared], row.coordinates_of(partners)[compared]
    gaps = np.zeros((own.shape[1], others.shape[1]))
    for own_values, other_values in zip(own, others, strict=True):
        gaps += np.minimum(np.abs(own_values[:, None] - other_values), 1)
    # A row at distance 0 is the start itself, so it is ranked last.
    neighbours = np.argsort(np.where(gaps, gaps, np.inf), axis=1)[:, :_NEIGHBOURS]

    # Three mixtures in four start from a flip, because most of those will no longer flip.
    is_flip = (np.arange(size) % 4 > 0) & bool(flips)
    turns = np.where(is_flip, np.cumsum(is_flip), np.cumsum(~is_flip)) - 1
    n_holds = starts.shape[1] - len(flips)
    chosen = np.where(is_flip, turns % (len(flips) or 1), len(flips) + turns % n_holds)
    shape, positions = (space.n_parts, size), np.arange(space.n_parts)[:, None]
    lenders = neighbours[chosen, rng.integers(neighbours.shape[1], size=shape)]
    is_kept = rng.random(shape) < np.where(is_flip, _KEPT_OF_A_FLIP, _KEPT_OF_A_HOLD)
    mixed = np.where(is_kept, starts[:, chosen], partners[positions, lenders])
    return mixed[space.dataset.leader_of], chosen


def _made_public(
    space: RowSpace, cells: PublicCells, rule: Rule, mixed: SourceRows, rng: np.random.Generator
) -> tuple[SourceRows, Bools]:
    """Return the mixtures with their rare numbers rounded, and which still meet the rule.

    A rare value that cannot be rounded is first replaced in `mixed`, by another mixture's value or
    else by the explained row's.
    """
    dataset, source_rows = space.dataset, np.full_like(mixed, INSTANCE)
    conditions = {each.feature: cast(ColumnPredicate, each) for each in rule}
    meets_rule = np.ones(mixed.shape[1], dtype=bool)
    for group in dataset.feature_groups:
        features = [feature for feature in group.features if dataset.offered[feature]]
        rows = mixed[group.positions[0]]
        if (is_rare := ~cells.can_round(features, rows) & (rows != INSTANCE)).any():
            others = [INSTANCE] if is_rare.all() else rows[~is_rare]
            mixed[np.ix_(group.positions, is_rare)] = rng.choice(others, is_rare.sum())
        for feature, new in zip(features, cells.rounded(features, rows, conditions), strict=True):
            column = dataset.columns[feature]
            source_rows[list(column.positions)] = new.source_rows
            if within := conditions.get(column.name):
                is_unchanged = (new.source_rows == rows) | (new.source_rows == INSTANCE)
                meets_rule &= is_unchanged | column.keys_meet(within, new.keys)
    mixed[dataset.is_private] = INSTANCE
    return source_rows, meets_rule


def _count_matches(
    space: RowSpace, cells: PublicCells, rule: Rule, mixed: SourceRows, rounded: SourceRows
) -> tuple[Ints, Ints]:
    """Count, for each mixture, the real rows that equal it after the same rounding.

    The second result is the same count, ignoring the feature that was rounded most often.
    """
    dataset, size, rows = space.dataset, mixed.shape[1], space.dataset.rows_meeting(rule)
    conditions = {each.feature: cast(ColumnPredicate, each) for each in rule}
    n_rounded = np.count_nonzero(rounded < INSTANCE, axis=1)
    offered = compress(zip(dataset.columns, space.binned_row.binned, strict=True), dataset.offered)
    # Mixtures and real rows share a class if they agree on all the features seen so far.
    classes, of_rows = np.zeros(size, dtype=np.int64), np.zeros(len(rows), dtype=np.int64)
    near_matches = np.zeros(size, dtype=np.int64)
    for column, own in sorted(offered, key=lambda pair: n_rounded[pair[0].positions[0]]):
        near_matches = np.bincount(of_rows, minlength=size)[classes]
        if not len(rows):
            break
        position, grid = column.positions[0], cells.grid(column, conditions.get(column.name))
        both, grid = np.append(mixed[position], rows), grid if len(grid) else column.keys[:1]
        codes = np.where(column.is_present(both), _nearest(grid, column.keys[both]), -1)
        own_code = -1 if own.key is None else _nearest(grid, np.array([own.key]))
        if own.is_novel and column.kind == "category":  # No real row has this value.
            own_code = -2
        codes[:size][rounded[position] == INSTANCE] = own_code
        pairs, classes = np.unique((classes << 32) + codes[:size], return_inverse=True)
        wanted = (of_rows << 32) + codes[size:]
        places = pairs.searchsorted(wanted).clip(max=len(pairs) - 1)
        agrees = pairs[places] == wanted
        rows, of_rows = rows[agrees], places[agrees]
    return np.bincount(of_rows, minlength=size)[classes], near_matches


def _best_of_each_start(among: Bools, starts: Ints, flaws: Ints, distances: Floats) -> Ints:
    """Keep at most one mixture of each start, because several could reveal the original row.

    `flaws` is 0 for the best mixtures, 1 for those with a pair of values that the data never has,
    and 2 or 3 for those that equal several real rows. We use the worse ones only if we must.
    """
    side = np.flatnonzero(among)
    side = side[np.lexsort((distances[side], flaws[side]))]
    side = side[np.unique(starts[side], return_index=True)[1]]
    flawless, new = side[flaws[side] == 0], side[flaws[side] < 2]
    return np.asarray(flawless if len(flawless) >= _ENOUGH else new if len(new) else side)


def _what_flips_share(
    space: RowSpace, draws: SourceRows, hits: Bools, wording: Wording
) -> str | None:
    """Describe the one condition that most of the flips meet, if there is one."""
    row, dataset = space.binned_row, space.dataset
    found = what_flips_share([each.binning for each in row.binned], hits, lambda: row.bins(draws))
    if found is None:
        return None
    index, counted = found.condition.feature, f"({found.flips.hits:,} of {found.flips.total:,})"
    column, value = dataset.columns[index], row.binned[index]
    rows = draws[column.positions[0], ~hits]
    is_rare_level = column.kind == "ordered" and not column.is_common(rows).any()
    # A bound can be the explained row's own value, and a summary keeps this sentence.
    condition = value.predicate(found.condition.allowed)
    if is_rare_level or not names_only_public_values(dataset, Rule(condition)):
        return f"mostly at certain values of {wording.name(column.name)} {counted}"
    return f"mostly where {wording.condition(condition)} {counted}"
