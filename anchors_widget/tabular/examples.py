"""Example rows under a rule: made-up ones to store in a result, and real ones for a live view.

Examples and counterfactuals are built only from these values, so they never reveal a value that
belongs to one other person.

Made-up rows must not reveal anyone's data. We make them in four steps:

1. Start from one of the sampler's draws, and replace about half or more of its values with those
   of similar rows that meet the rule. We call the result a mixture.
2. Replace rare labels, and round rare numbers.
3. Drop the mixtures that equal a real row.
4. Ask the model which of the rest keep the prediction (holds) and which change it (flips).
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from anchors_widget._utils.privacy import is_common
from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget._utils.values import plain
from anchors_widget.explain.interfaces import EXAMPLES, Measurement, choose_examples, stream
from anchors_widget.model.predictions import Inputs
from anchors_widget.results.display_data import Example, Examples, Wording
from anchors_widget.rules.predicates import ColumnPredicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.search.stumps import what_flips_share
from anchors_widget.tabular.background import TableBackground, TableProblem
from anchors_widget.tabular.data.casting import spelled_like
from anchors_widget.tabular.data.categorical import CategoricalColumn
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.warnings import Realism, pair_in_words

RowExamples = Examples[tuple[Any, ...]]

_STAGE = "making examples"
_STARTS = 24  # Mixtures start from this many holds and this many flips.
# Each start is mixed with its few nearest neighbours among this many rows.
_PARTNERS, _NEIGHBOURS = 256, 4
_FEATURES_COMPARED = 32  # Neighbours are found on this many of the most influential features.
# The share of a start's values that a mixture keeps. With less, a flip would seldom stay a flip.
_KEPT_OF_A_HOLD, _KEPT_OF_A_FLIP = 0.2, 0.5
# With more features than this, we check only the rule's features for unseen pairs of values.
_WIDEST_CHECKED = 40
_ENOUGH = 4  # With this many good holds or flips, we do not use worse ones.
_REAL_ROWS_LOOKED_AT = 1500


class Lent(NamedTuple):
    """One feature's public values for some rows."""

    source_rows: Ints
    keys: Array | None  # The values as keys, if the feature is ordered.


class PublicCells:
    """Converts values to source row indices. A value that no row has gets a new negative index."""

    def __init__(self, space: RowSpace) -> None:
        self._dataset, self._row = space.dataset, space.binned_row
        self._extra = [[cell] for cell in space.cells]

    def takes_new_values(self, column: OrderedColumn) -> bool:
        return not (column.holds_codes or self._is_categorical(column))

    def keys(self, column: OrderedColumn, within: ColumnPredicate | None = None) -> Array:
        """Return the sorted public keys of an ordered column that meet a condition."""
        keys = column.common_keys if self._is_categorical(column) else column.public_keys
        return keys if within is None else keys[column.keys_meet(within, keys)]

    def _is_categorical(self, column: OrderedColumn) -> bool:
        """Return whether numbers or dates are stored in a dtype that accepts no new value."""
        if column.source.spelling is None:
            return False
        position, table = column.positions[0], self._dataset.table
        return table.column_type(position, table.dtypes[position]).categories is not None

    def can_lend(self, features: Sequence[int], rows: Ints) -> Bools:
        """Return which rows have public values for some features, once `lend` rounds them."""
        columns = [self._dataset.columns[feature] for feature in features]
        common = np.array([column.is_common(rows) for column in columns]).reshape(-1, len(rows))
        # Rounding can break a sum or ratio in a group, so we avoid it if most rows need none.
        if len(columns) < 2 or 2 * common.all(axis=0).sum() < len(rows):
            for column, is_shown in zip(columns, common, strict=True):
                if isinstance(column, OrderedColumn) and len(self.keys(column)):
                    is_shown |= column.is_present(rows)
        return np.asarray(common.all(axis=0))

    def lend(
        self, features: Sequence[int], rows: Ints, conditions: Mapping[Hashable, ColumnPredicate]
    ) -> Iterator[Lent]:
        """Yield each feature's public values for some rows that passed `can_lend`.

        A rare number is rounded to a public one that meets the feature's condition. A column that
        is a sum or a ratio of others in its group is recomputed from their rounded values.
        """
        rounded: dict[OrderedColumn, Array] = {}
        ties = self._dataset.linear_ties(tuple(features))
        for column in (self._dataset.columns[feature] for feature in features):
            if not isinstance(column, OrderedColumn):
                yield Lent(rows, None)
                continue
            real, public = column.keys[rows], self.keys(column, conditions.get(column.name))
            is_rare = ~column.is_common(rows) & (rows != INSTANCE)
            if column in ties and self.takes_new_values(column):
                keys = np.where(column.is_present(rows), ties[column].values(rounded), real)
            elif len(public):
                keys = np.where(is_rare, public[nearest(public, real)], real)
            else:
                yield Lent(np.where(is_rare, INSTANCE, rows), rounded.setdefault(column, real))
                continue
            is_new = (is_rare | (keys != real)) & column.is_present(rows) & (rows != INSTANCE)
            source_rows = rows.copy()
            source_rows[is_new] = self.source_rows(column, keys[is_new])
            yield Lent(source_rows, rounded.setdefault(column, keys))

    def source_rows(self, column: OrderedColumn, keys: Array) -> Ints:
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
        table = self._dataset.table
        return partial(table.build, extra=table.extra(self._extra, self._row.dtypes))

    def values(self, position: int, source_rows: Ints) -> list[Any]:
        """Return one column's cells as Python values."""
        cells = self._dataset.table.values(position, np.maximum(source_rows, 0))
        for sample in (source_rows < 0).nonzero()[0].tolist():
            place = INSTANCE - source_rows[sample]
            cells[sample] = self._extra[position][place] if place else self._row.row[position]
        return cells

    def rows(self, source_rows: SourceRows) -> list[tuple[Any, ...]]:
        return list(zip(*map(self.values, range(len(source_rows)), source_rows), strict=True))


def nearest(ordered: Array, keys: Array) -> Ints:
    """Return, for each key, the position of the nearest value in a sorted array."""
    above = ordered.searchsorted(keys).clip(max=len(ordered) - 1)
    below, numbers = (above - 1).clip(0), keys.astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        is_below = numbers - ordered[below] < ordered[above] - numbers
    return np.where(is_below & (ordered[above] != keys), below, above)


class _Codes(NamedTuple):
    """One feature's rounded values as integer codes, for comparing mixtures with real rows."""

    of_mixtures: Ints
    of_rows: Callable[[Ints], Ints]
    n_rounded: int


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
    mixed, starts = _mix(space, rule, draws, hits | (not has_flips), weights, size, rng)
    mixed = _without_rare_labels(space, cells, mixed, rng)
    source_rows, meets_rule, codes = _rounded(space, cells, rule, mixed)
    matches, near_matches = _count_matches(space, rule, codes, mixed.shape[1])
    is_shared = is_common(matches) | (len(codes) < 2)  # A single value identifies no one.
    # Nor does a common combination of values together with a number that no row has.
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
) -> tuple[SourceRows, Ints]:
    """Return `size` mixtures of rows that meet the rule, and the start that each comes from."""
    row = space.binned_row
    partners = draws[:, -_PARTNERS:]
    if len(hits) < _PARTNERS:  # Mixing only a few real rows would not hide them.
        partners, _ = space.sample(rule, _PARTNERS, rng)
    if not partners.size or not size:
        return partners[:, :0].copy(), np.zeros(0, dtype=int)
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


def _without_rare_labels(
    space: RowSpace, cells: PublicCells, mixed: SourceRows, rng: np.random.Generator
) -> SourceRows:
    """Replace each rare value that cannot be rounded by another mixture's, or the row's own."""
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
    """Round the mixtures' rare numbers. Also return which still meet the rule, and their codes."""
    dataset, source_rows, codes = space.dataset, mixed.copy(), []
    conditions = {each.feature: cast(ColumnPredicate, each) for each in rule}
    meets_rule = np.ones(mixed.shape[1], dtype=bool)
    for group in dataset.feature_groups if mixed.size else ():
        features = [feature for feature in group.features if dataset.offered[feature]]
        rows = mixed[dataset.columns[features[0]].positions[0]] if features else mixed[0]
        for feature, lent in zip(features, cells.lend(features, rows, conditions), strict=True):
            column, own = dataset.columns[feature], space.binned_row.binned[feature].key
            source_rows[list(column.positions)] = lent.source_rows
            within, is_own = conditions.get(column.name), lent.source_rows == INSTANCE
            if within and isinstance(column, OrderedColumn) and lent.keys is not None:
                is_unchanged = lent.source_rows == rows
                meets_rule &= column.keys_meet(within, lent.keys) | is_unchanged | is_own
            code_of, own_code = _coding(cells, column, within, own)
            n_rounded = int(np.count_nonzero(lent.source_rows < INSTANCE))
            codes.append(_Codes(np.where(is_own, own_code, code_of(rows)), code_of, n_rounded))
    return source_rows, meets_rule, codes


def _coding(
    cells: PublicCells, column: Column, within: ColumnPredicate | None, own: Any
) -> tuple[Callable[[Ints], Ints], int]:
    """Return a function that codes rows by their rounded value, and the code of the key `own`."""
    if isinstance(column, CategoricalColumn):
        return column.codes.take, own
    assert isinstance(column, OrderedColumn)
    keys = cells.keys(column, within)
    keys = keys if len(keys) else column.keys[:1]

    def code_of(rows: Ints) -> Ints:
        return np.where(column.is_present(rows), nearest(keys, column.keys[rows]), -1)

    return code_of, -1 if own is None else int(nearest(keys, np.array([own]))[0])


def _count_matches(
    space: RowSpace, rule: Rule, codes: list[_Codes], size: int
) -> tuple[Ints, Ints]:
    """Count, for each mixture, the real rows that equal it after the same rounding.

    The second result is the same count, ignoring the feature that was rounded most often.
    """
    rows = space.dataset.rows_meeting(rule)
    # Mixtures and real rows share a class if they agree on all the features seen so far.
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


def _best_of_each_start(among: Bools, starts: Ints, flaws: Ints, distances: Floats) -> Ints:
    """Keep at most one mixture of each start, because several could reveal the original row.

    We prefer a mixture with no flaw, then one with an unseen pair of values (flaw 1), and last one
    that several real rows share (flaw 2 or 3).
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
    if not dataset.offered[index] or is_rare_level:
        return f"mostly at certain values of {wording.name(column.name)} {counted}"
    return f"mostly where {wording.condition(value.predicate(found.condition.allowed))} {counted}"
