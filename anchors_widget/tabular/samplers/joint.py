"""A model of the data's joint distribution, mixed from small clusters of similar rows.

It is a mixture. A sample picks a cluster of similar rows, and then each column from any member.
Columns that this would still pair in ways that the data never does come from the same member.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchors_widget._utils.types import Floats, Ints, Recent
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, SOURCE_ROW_TYPE, SourceRows
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.warnings import Realism

_LARGEST = 8  # rows in a cluster; halving leaves at least half as many
_POWER_STEPS = 2  # a rough principal direction will do, and makes each clustering another
_MOST_AXES, _SKETCH_AXES = 64, 256
_PROBES, _MOST_COPIES, _JUMP = 64, 64, 1.25  # in looking for several rows of one person
_GROUPED_SHARE = 0.35  # of the rows, for the table to count as one of groups
_FINE_BIN = 0.1  # the most rows that one bin of a measurement has
_LABEL_GAP = 0.4  # on each of two labels' axes, where a number's ranks span 1

_CLUSTERINGS = 3  # so that a row mixes with several sets of neighbours
# A little weight on wider clusters, and on the whole table, leaves no rule without samples.
_WIDER, _WIDER_WEIGHT, _WHOLE_WEIGHT = 8, 0.02, 0.002
_CONDITIONS_KEPT = 64
_TRIAL_SAMPLES, _UNSEEN_TO_TIE = 8192, 0.002  # the share of them with a pair that no row has
_MOST_TIED = 4  # features; more would make samples copies of real rows
_WIDEST_TIED = 80  # features, as every pair is counted


def embed(dataset: Dataset, rows: Ints, rng: np.random.Generator) -> Floats:
    """Rows as points: numbers by their rank, labels one-hot, and wide tables projected."""
    axes: list[Floats] = []
    n_axes = 0

    def add(axis: Floats) -> None:
        """Past a limit, axes are added to earlier ones with a random sign, to bound the memory."""
        nonlocal n_axes
        if (n_axes := n_axes + 1) <= _SKETCH_AXES:
            axes.append(axis)
        else:
            axes[n_axes % _SKETCH_AXES] += np.float32(rng.choice([-1, 1])) * axis

    for column in dataset.columns:
        bins, mass, ordered = column.bins(rows), column.binning.mass, column.binning.ordered
        if ordered:
            ranks = (np.cumsum(mass) - mass / 2) / max(mass[:ordered].sum(), 1e-9)
            ranks[ordered:] = 0.5
            add(ranks.astype(np.float32)[bins])
        coarse = column.coarse[bins]
        for label in np.unique(column.coarse[ordered:]):
            add(np.float32(_LABEL_GAP) * (coarse == label))
    points = np.array(axes, dtype=np.float32).reshape(-1, len(rows)).T
    if points.shape[1] > _MOST_AXES:
        points = points - points.mean(axis=0)
        sketch = points.T @ rng.standard_normal((len(rows), _MOST_AXES), dtype=np.float32)
        points = points @ np.linalg.qr(points.T @ (points @ sketch))[0]
    return np.ascontiguousarray(points)


def rows_a_person(dataset: Dataset, rng: np.random.Generator) -> float:
    """About how many rows there are of each person, or 1 if most rows have no near copies.

    One person's rows are close together in all measurements, or else equal in several columns.
    """
    columns = dataset.columns[:_MOST_AXES]
    if len(dataset.reference) <= 2 * _MOST_COPIES or not columns:
        return 1.0
    bins = np.array([column.bins(dataset.reference) for column in columns], dtype=np.float32).T
    is_measured = [np.sort(column.binning.mass)[-1] < _FINE_BIN for column in columns]

    def straight(rows: Floats) -> Floats:
        lengths = np.einsum("ij,ij->i", rows, rows)
        return np.asarray(
            np.sqrt(1 + lengths[:_PROBES, None] + lengths - 2 * rows[:_PROBES] @ rows.T)
        )

    def by_columns(rows: Floats) -> Floats:
        """Such that two more unequal columns make a jump, and one does not."""
        unequal = sum((column[:_PROBES, None] != column).view(np.uint8) for column in rows.T)
        return np.asarray(np.exp(np.float32(0.7 * np.log(_JUMP)) * unequal))

    return max(_group_size(straight, bins[:, is_measured], rng), _group_size(by_columns, bins, rng))


def _group_size(
    distances: Callable[[Floats], Floats], rows: Floats, rng: np.random.Generator
) -> float:
    """After how many of a row's nearest neighbours the distance jumps, if it does for most rows.

    Few distinct values make jumps too, so the neighbours must be nearer than with shuffled columns.
    """
    near, by_chance = (
        np.sort(np.partition(distances(each), _MOST_COPIES, axis=1)[:, : _MOST_COPIES + 1], axis=1)
        for each in (rows, rng.permuted(rows, axis=0))
    )
    jumps = near[:, 3:] / near[:, 2:-1]  # a row is its own nearest, and a pair says too little
    is_group = (jumps.max(axis=1) > _JUMP) & (near[:, 1] < np.median(by_chance[:, 1]) / _JUMP)
    sizes = 3 + jumps.argmax(axis=1)[is_group]
    return float(1 / np.mean(1 / sizes)) if is_group.mean() > _GROUPED_SHARE else 1.0


def cluster(points: Floats, rng: np.random.Generator, copies: float = 1) -> tuple[Ints, Ints]:
    """Halve the points along their principal direction, again and again.

    Returns their order, and where each cluster starts in it, with the end last. With `copies`
    rows of each person, the clusters are that many times as large.
    """
    order, edges = np.arange(len(points)), np.array([0, len(points)])
    while (sizes := np.diff(edges)).max() > _LARGEST * copies:
        starts, owner = edges[:-1], np.repeat(np.arange(len(sizes)), sizes)
        centred = points[order]
        centred -= (np.add.reduceat(centred, starts) / sizes[:, None].astype(np.float32))[owner]
        along = rng.standard_normal(len(points), dtype=np.float32)
        for _ in range(_POWER_STEPS):
            direction = np.add.reduceat(centred * along[:, None], starts)
            direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-9
            along = np.einsum("ij,ij->i", centred, direction[owner])
        order = order[np.lexsort((along, owner))]
        edges = np.union1d(edges, starts + sizes // 2)
    return order, edges


def mixed_rows(dataset: Dataset, rows: Ints, size: int, rng: np.random.Generator) -> SourceRows:
    """New rows like the given ones, each made from the members of one cluster.

    A label comes from any member. Measurements are one random blend of the members, which keeps
    their spread and every linear tie between them, moved to the nearest value in the data.
    """
    order, edges = cluster(embed(dataset, rows, rng), rng)
    chosen = edges.searchsorted(rng.integers(len(rows), size=size), side="right")
    starts, ends, rows = edges[chosen - 1], edges[chosen], rows[order]
    source_rows = rows[rng.integers(starts, ends, (len(dataset.table.names), size))][
        dataset.leader_of
    ]

    places = starts + np.arange(_LARGEST)[:, None]
    shares = (places < ends) / (ends - starts)
    noise = rng.standard_normal(places.shape)
    weights = shares + np.sqrt(shares) * (noise - (noise * shares).sum(axis=0))
    members = rows.take(places, mode="clip")
    for features in dataset.groups:
        column = dataset.columns[features[0]]
        if len(features) == 1 and isinstance(column, OrderedColumn) and column.is_continuous:
            is_whole = column.is_finite(members).all(axis=0)
            blend = (weights[:, is_whole] * column.keys[members[:, is_whole]]).sum(axis=0)
            place = column.distinct.searchsorted(blend).clip(max=len(column.distinct) - 1)
            leader = dataset.leader_of == dataset.leader_of[column.positions[0]]
            source_rows[np.ix_(leader, is_whole)] = column.rows_by_value[place]
    return np.asarray(source_rows)


class _Meeting(NamedTuple):
    """The members that meet one leader's conditions, cluster by cluster."""

    rows: Ints
    firsts: Ints
    counts: Ints


class JointModel:
    def __init__(self, dataset: Dataset, realism: Realism, rng: np.random.Generator) -> None:
        self._dataset, rows = dataset, dataset.reference
        self._leader_of: Ints = dataset.leader_of
        self.rows_a_person = copies = rows_a_person(dataset, rng.spawn(1)[0])
        if dataset.n_source_rows > dataset.table.size:  # smoothed rows have no near copies
            rows, copies = np.arange(dataset.n_source_rows), 1
        size, points = len(rows), embed(dataset, rows, rng)
        clusterings = [cluster(points, rng, copies) for _ in range(_CLUSTERINGS)]
        self._members = np.concatenate([rows[order] for order, _ in clusterings]).astype(
            SOURCE_ROW_TYPE
        )
        parts = [(np.array([0, size]), _WHOLE_WEIGHT)]
        for turn, (_, edges) in enumerate(clusterings):
            edges = edges + turn * size
            parts.append((edges, (1 - _WIDER_WEIGHT - _WHOLE_WEIGHT) / _CLUSTERINGS))
            parts.append((np.append(edges[:-1:_WIDER], edges[-1]), _WIDER_WEIGHT / _CLUSTERINGS))
        self._starts = np.concatenate([edges[:-1] for edges, _ in parts])
        self._sizes = np.concatenate([np.diff(edges) for edges, _ in parts])
        self._weights = np.concatenate([np.diff(edges) * weight / size for edges, weight in parts])
        self._meetings: Recent[tuple[Predicate, ...], _Meeting] = Recent(_CONDITIONS_KEPT)
        if 1 < len(dataset.columns) <= _WIDEST_TIED:
            self._leader_of = _tied(dataset, realism, self.given(Rule())[1](_TRIAL_SAMPLES, rng))

    def given(self, rule: Rule) -> tuple[float, Callable[[int, np.random.Generator], SourceRows]]:
        """The chance that a sample meets a rule, and a way to draw those that do."""
        dataset, weights = self._dataset, self._weights
        meetings = {
            leader: self._meeting(each)
            for leader, each in dataset.by_group(rule, self._leader_of).items()
        }
        for meeting in meetings.values():
            # Where no row meets a condition, the explained row's own value stands in.
            weights = weights * (meeting.counts / self._sizes) if len(meeting.rows) else weights
        totals = np.cumsum(weights)

        def draw(size: int, rng: np.random.Generator) -> SourceRows:
            chosen = totals.searchsorted(rng.random(size) * totals[-1], side="right")
            luck = rng.random((len(dataset.leader_of), size))
            source_rows = self._members[
                self._starts[chosen] + (luck * self._sizes[chosen]).astype(int)
            ]
            for leader, (rows, firsts, counts) in meetings.items():
                places = firsts[chosen] + (luck[leader] * counts[chosen]).astype(int)
                source_rows[leader] = rows[places] if len(rows) else INSTANCE
            return np.asarray(source_rows[self._leader_of])

        is_met = all(len(meeting.rows) for meeting in meetings.values())
        return float(totals[-1]) * is_met, draw

    def _meeting(self, predicates: tuple[Predicate, ...]) -> _Meeting:
        if (known := self._meetings.get(predicates)) is None:
            meets = np.all(
                [self._dataset.meets(each, self._members) for each in predicates], axis=0
            )
            before = np.zeros(len(meets) + 1, dtype=np.int32)
            np.cumsum(meets, out=before[1:])
            firsts = before[self._starts]
            known = _Meeting(
                self._members[meets], firsts, before[self._starts + self._sizes] - firsts
            )
        return self._meetings.keep(predicates, known)


def _tied(dataset: Dataset, realism: Realism, source_rows: SourceRows) -> Ints:
    """For each position, that of the column whose donor it shares. The worst pairs join first."""
    firsts = [column.positions[0] for column in dataset.columns]
    bins = np.array(
        [c.coarse[c.bins(source_rows[p])] for c, p in zip(dataset.columns, firsts, strict=True)]
    )
    others = np.arange(len(bins))[:, None]
    shares = np.array(
        [realism.pairs(i).unseen[others, own, bins].mean(axis=1) for i, own in enumerate(bins)]
    )
    leader_of = dataset.leader_of.copy()
    for pair in np.argsort(-shares, axis=None, kind="stable")[
        : np.count_nonzero(shares > _UNSEEN_TO_TIE)
    ]:
        first, second = (leader_of[firsts[index]] for index in divmod(pair, len(bins)))
        if np.isin(leader_of[firsts], (first, second)).sum() <= min(
            _MOST_TIED, max(2, len(bins) // 2)
        ):
            leader_of[leader_of == second] = first
    return leader_of
