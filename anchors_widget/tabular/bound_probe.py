"""Putting a bound on the right side of a step in the model.

Bins are too coarse to tell "≤ 640" from "< 640". So the model is asked about a few samples with
the outermost value that a bound lets in, and about the same samples with values just inside it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anchors_widget._utils.arrays import Bools
from anchors_widget.rules.predicates import Predicate, Range
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import INSTANCE, Donors, Probe
from anchors_widget.search import config
from anchors_widget.tabular.binning.binned_number import BinnedNumber
from anchors_widget.tabular.binning.instance import BinnedInstance
from anchors_widget.tabular.binning.ordered import OrderedColumn
from anchors_widget.tabular.perturbation import ask_valid


class _Bound(NamedTuple):
    predicate: Range
    position: int
    values: tuple[int, int, int]  # donors of the outermost, the next, and one inside `retreated`
    opened: Range
    retreated: Range  # to the cut before


def probe_bounds(
    row: BinnedInstance, rule: Rule, contexts: Donors, valid: Callable[[Any], Any] | None
) -> Probe | None:
    """`contexts` are a few samples under the rule."""
    table, extra = row.dataset.table, [[value] for value in row.row]
    bounds = [bound for predicate in rule for bound in _bounds(row, predicate, extra)]
    if not bounds or not contexts.size:
        return None
    donors = np.tile(contexts[:, None, None], (1, len(bounds), 3, 1))
    for index, bound in enumerate(bounds):
        donors[bound.position, index] = np.array(bound.values)[:, None]
    build = partial(table.build, extra=table.extra(extra, row.dtypes))
    shape, donors = donors.shape[1:], donors.reshape(len(donors), -1)
    is_asked = ask_valid(valid, build, donors) if valid else np.ones(donors.shape[1], dtype=bool)

    def amendments(hits: Bools) -> dict[Predicate, Predicate]:
        holds = np.zeros(shape, dtype=bool)
        holds[is_asked.reshape(shape)] = hits
        holds &= is_asked.reshape(shape).all(axis=1, keepdims=True)
        found: dict[Predicate, Predicate] = {}
        for bound, (outermost, *inner) in zip(bounds, holds, strict=True):
            for inside, amended in zip(inner, (bound.opened, bound.retreated), strict=True):
                if not outermost.any() and inside.sum() >= config.MIN_BOUND_WITNESSES:
                    found.setdefault(bound.predicate, amended)
        return found

    return Probe(donors[:, is_asked], build, amendments)


def _bounds(row: BinnedInstance, predicate: Predicate, extra: list[list[Any]]) -> Iterator[_Bound]:
    """A value that no row has is added to `extra`, in a column where the model must expect one."""
    dataset, index = row.dataset, row.dataset.index[predicate.feature]
    column, binned = dataset.columns[index], row.binned[index]
    if not isinstance(predicate, Range) or not isinstance(column, OrderedColumn):
        return
    assert isinstance(binned, BinnedNumber)
    position, scale = column.positions[0], column.scale
    if (
        np.count_nonzero(dataset.unit_of == dataset.unit_of[position]) > 1
        or binned.bin >= binned.binning.ordered
    ):
        return  # the members of a group never change alone
    own, keys = scale.key(binned.value), column.distinct
    inside = column.keys_meet(predicate, keys)
    for side, beyond, inward in (("low", keys < own, 1), ("high", keys > own, -1)):
        if (value := getattr(predicate, side)) is None or (key := scale.key(value)) == own:
            continue
        places = np.flatnonzero(inside & beyond)[::inward]
        donors = column.holders[places[:2]].tolist()
        is_closed = getattr(predicate, f"{side}_closed")
        is_unmet = is_closed and key not in keys[places[:1]]
        # A row of short floats could not be told from a bound so near it.
        is_apart = column.kind != "number" or abs(key - own) > 1e-6 * abs(own)
        if is_unmet and is_apart and column.is_continuous and not column.source.spelling:
            extra[position].append(value)
            donors, is_unmet = [INSTANCE - len(extra[position]) + 1, *donors], False
        if not donors:
            continue
        outermost = key if donors[0] < 0 else keys[places[0]]
        retreated = binned.retreat(predicate, side, outermost)
        left = column.holders[places[column.keys_meet(retreated, keys[places])][:1]].tolist()
        opened = replace(predicate, **{f"{side}_closed": False})  # type: ignore[arg-type]
        at_bound = is_closed and not is_unmet
        values = donors[0], [*donors, INSTANCE][at_bound], [*left, INSTANCE][0]
        yield _Bound(predicate, position, values, opened, retreated)
