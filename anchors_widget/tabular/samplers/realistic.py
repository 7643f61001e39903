"""A model of the data's joint distribution, for the realistic sampler.

The model is a mixture of small clusters of similar rows. To draw a sample we pick a cluster, and
then take each column from a random member of it. If that would still combine two columns' values in
ways that the data never does, those columns are tied: they come from the same member.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from anchors_widget._utils.types import Floats, Ints, Recent
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, SOURCE_ROW_TYPE, SourceRows
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.warnings import Realism

# We cluster the rows several times, so that each row mixes with several sets of neighbours.
_CLUSTERINGS = 3
_LARGEST = 8  # The most rows in a cluster. The smallest clusters have half as many.
# Unions of this many clusters, and the whole table, get a little weight, so that every rule that
# some row meets has samples.
_WIDER, _WIDER_WEIGHT, _WHOLE_WEIGHT = 8, 0.02, 0.002
_CONDITIONS_KEPT = 64

# Two features are tied if over this share of the trial samples pair them as no real row does.
_TRIAL_SAMPLES, _UNSEEN_TO_TIE = 8192, 0.002
_MOST_TIED = 4  # Tying more features together would make samples copies of real rows.
_WIDEST_TIED = 80  # With more features, counting every pair is too slow.

# A few power iterations give a rough principal direction, which makes the clusterings differ.
_POWER_STEPS = 2
_MOST_AXES, _SKETCH_AXES = 64, 256
_LABEL_GAP = 0.4  # The length of a label's one-hot axis. A number's ranks span 1.

# To detect several rows per person, we look for a jump by this factor in the distances from each
# of a few probe rows to its nearest neighbours. This share of the probes must have one.
_PROBES, _MOST_COPIES, _JUMP = 64, 64, 1.25
_GROUPED_SHARE = 0.35
_FINE_BIN = 0.1  # A column counts as a measurement if no bin has this share of the rows.


class _Meeting(NamedTuple):
    """The rows that meet one feature group's conditions, with each cluster's start and count."""

    rows: Ints
    firsts: Ints
    counts: Ints


class JointModel:
    """A mixture of clusters, which can be sampled exactly under any rule."""

    def __init__(self, dataset: Dataset, realism: Realism, rng: np.random.Generator) -> None:
        self._dataset, rows = dataset, dataset.reference
        self._leader_of: Ints = dataset.leader_of
        self.rows_a_person = copies = rows_a_person(dataset, rng.spawn(1)[0])
        if dataset.n_source_rows > dataset.table.size:  # Smoothed rows have no near copies.
            rows, copies = np.arange(dataset.n_source_rows), 1
        size, points = len(rows), embed(dataset, rows, rng)
        clusterings = [cluster(points, rng, copies) for _ in range(_CLUSTERINGS)]
        members = [rows[order] for order, _ in clusterings]
        self._members = np.concatenate(members).astype(SOURCE_ROW_TYPE)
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
        """Return the probability of meeting a rule, and a function that samples under it."""
        dataset, weights = self._dataset, self._weights
        by_group = dataset.by_group(rule, self._leader_of)
        meetings = {leader: self._meeting(each) for leader, each in by_group.items()}
        for meeting in meetings.values():
            # If no row meets a condition, samples take the explained row's own value.
            weights = weights * (meeting.counts / self._sizes) if len(meeting.rows) else weights
        totals = np.cumsum(weights)

        def draw(size: int, rng: np.random.Generator) -> SourceRows:
            chosen = totals.searchsorted(rng.random(size) * totals[-1], side="right")
            uniform = rng.random((len(dataset.leader_of), size))
            offsets = (uniform * self._sizes[chosen]).astype(int)
            source_rows = self._members[self._starts[chosen] + offsets]
            for leader, (rows, firsts, counts) in meetings.items():
                places = firsts[chosen] + (uniform[leader] * counts[chosen]).astype(int)
                source_rows[leader] = rows[places] if len(rows) else INSTANCE
            return np.asarray(source_rows[self._leader_of])

        is_met = all(len(meeting.rows) for meeting in meetings.values())
        return float(totals[-1]) * is_met, draw

    def _meeting(self, predicates: tuple[Predicate, ...]) -> _Meeting:
        if (known := self._meetings.get(predicates)) is None:
            meets = self._dataset.meets_all(predicates, self._members)
            before = np.zeros(len(meets) + 1, dtype=np.int32)
            np.cumsum(meets, out=before[1:])
            firsts = before[self._starts]
            counts = before[self._starts + self._sizes] - firsts
            known = _Meeting(self._members[meets], firsts, counts)
        return self._meetings.keep(predicates, known)


def _tied(dataset: Dataset, realism: Realism, source_rows: SourceRows) -> Ints:
    """Tie the features that some samples combine unrealistically, starting with the worst pair.

    Returns, for each column, the position of the column whose source row it shares.
    """
    firsts = [column.positions[0] for column in dataset.columns]
    bins = np.array([c.coarse[c.bins(source_rows[c.positions[0]])] for c in dataset.columns])
    others = np.arange(len(bins))[:, None]
    unseen = (realism.pairs(i).unseen[others, own, bins] for i, own in enumerate(bins))
    shares = np.array([each.mean(axis=1) for each in unseen])
    worst_first = np.argsort(-shares, axis=None, kind="stable")
    leader_of, most = dataset.leader_of.copy(), min(_MOST_TIED, max(2, len(bins) // 2))
    for pair in worst_first[: np.count_nonzero(shares > _UNSEEN_TO_TIE)]:
        first, second = (leader_of[firsts[index]] for index in divmod(pair, len(bins)))
        if np.isin(leader_of[firsts], (first, second)).sum() <= most:
            leader_of[leader_of == second] = first
    return leader_of


def mixed_rows(dataset: Dataset, rows: Ints, size: int, rng: np.random.Generator) -> SourceRows:
    """Make synthetic rows like the given ones, each from the members of one cluster.

    A label comes from a random member. All measurements are the same random linear combination of
    the members, which preserves their spread and any linear relation between them. Each is then
    moved to the nearest value in the data.
    """
    order, edges = cluster(embed(dataset, rows, rng), rng)
    chosen = edges.searchsorted(rng.integers(len(rows), size=size), side="right")
    starts, ends, rows = edges[chosen - 1], edges[chosen], rows[order]
    drawn = rng.integers(starts, ends, (len(dataset.table.names), size))
    source_rows = rows[drawn][dataset.leader_of]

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
            in_group = dataset.leader_of == dataset.leader_of[column.positions[0]]
            source_rows[np.ix_(in_group, is_whole)] = column.rows_by_value[place]
    return np.asarray(source_rows)


def cluster(points: Floats, rng: np.random.Generator, copies: float = 1) -> tuple[Ints, Ints]:
    """Split the points in half along their principal direction, recursively.

    Returns the points' order, and the edges of the clusters in that order. If each person has
    `copies` rows, the clusters are that many times as large.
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


def embed(dataset: Dataset, rows: Ints, rng: np.random.Generator) -> Floats:
    """Convert rows to points: numbers become ranks, labels one-hot, and many axes are projected."""
    axes: list[Floats] = []
    for count, axis in enumerate(_axes(dataset, rows), 1):
        if count <= _SKETCH_AXES:
            axes.append(axis)
        else:  # To limit memory, add further axes to earlier ones with a random sign.
            axes[count % _SKETCH_AXES] += np.float32(rng.choice([-1, 1])) * axis
    points = np.array(axes, dtype=np.float32).reshape(-1, len(rows)).T
    if points.shape[1] > _MOST_AXES:
        points = points - points.mean(axis=0)
        sketch = points.T @ rng.standard_normal((len(rows), _MOST_AXES), dtype=np.float32)
        points = points @ np.linalg.qr(points.T @ (points @ sketch))[0]
    return np.ascontiguousarray(points)


def _axes(dataset: Dataset, rows: Ints) -> Iterator[Floats]:
    for column in dataset.columns:
        bins, mass, ordered = column.bins(rows), column.binning.mass, column.binning.ordered
        if ordered:
            ranks = (np.cumsum(mass) - mass / 2) / max(mass[:ordered].sum(), 1e-9)
            ranks[ordered:] = 0.5
            yield ranks.astype(np.float32)[bins]
        coarse = column.coarse[bins]
        for label in np.unique(column.coarse[ordered:]):
            yield np.float32(_LABEL_GAP) * (coarse == label)


def rows_a_person(dataset: Dataset, rng: np.random.Generator) -> float:
    """Estimate the number of rows per person, which is 1 if most rows have no near copies.

    One person's rows are either close in all measurements, or equal in several columns.
    """
    columns = dataset.columns[:_MOST_AXES]
    if len(dataset.reference) <= 2 * _MOST_COPIES or not columns:
        return 1.0
    bins = np.array([column.bins(dataset.reference) for column in columns], dtype=np.float32).T
    is_measured = [np.sort(column.binning.mass)[-1] < _FINE_BIN for column in columns]

    def euclidean(rows: Floats) -> Floats:
        lengths = np.einsum("ij,ij->i", rows, rows)
        squares = 1 + lengths[:_PROBES, None] + lengths - 2 * rows[:_PROBES] @ rows.T
        return np.asarray(np.sqrt(squares))

    def by_columns(rows: Floats) -> Floats:
        """Scale the distance so that two more unequal columns are a jump, but one is not."""
        unequal = sum((column[:_PROBES, None] != column).view(np.uint8) for column in rows.T)
        return np.asarray(np.exp(np.float32(0.7 * np.log(_JUMP)) * unequal))

    by_measurements = _group_size(euclidean, bins[:, is_measured], rng)
    return max(by_measurements, _group_size(by_columns, bins, rng))


def _group_size(
    distances: Callable[[Floats], Floats], rows: Floats, rng: np.random.Generator
) -> float:
    """Return the typical number of neighbours before the distance jumps, or 1 if it seldom does.

    Columns with few distinct values also cause jumps. So the neighbours must also be closer than
    they are after shuffling each column.
    """
    near, by_chance = (
        np.sort(np.partition(distances(each), _MOST_COPIES, axis=1)[:, : _MOST_COPIES + 1], axis=1)
        for each in (rows, rng.permuted(rows, axis=0))
    )
    # Skip the row itself and its first neighbour, because a pair is too little evidence.
    jumps = near[:, 3:] / near[:, 2:-1]
    is_group = (jumps.max(axis=1) > _JUMP) & (near[:, 1] < np.median(by_chance[:, 1]) / _JUMP)
    sizes = 3 + jumps.argmax(axis=1)[is_group]
    return float(1 / np.mean(1 / sizes)) if is_group.mean() > _GROUPED_SHARE else 1.0
