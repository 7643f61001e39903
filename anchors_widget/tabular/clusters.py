"""Small clusters of similar rows, and new rows that are mixed from the members of one."""

import numpy as np

from anchors_widget._utils.arrays import Floats, Ints
from anchors_widget.sampling.perturbation_space import Donors
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.binning.ordered import OrderedColumn

_LARGEST = 8  # rows in a cluster; halving leaves at least half as many
_POWER_STEPS = 2  # a rough principal direction will do, and makes each clustering another
_MOST_AXES = 64
_LABEL_GAP = 0.4  # on each of two labels' axes, where a number's ranks span 1


def embed(dataset: Dataset, rows: Ints, rng: np.random.Generator) -> Floats:
    """Rows as points: numbers by their rank, labels one-hot, and wide tables projected."""
    axes = []
    for column in dataset.columns:
        bins, mass, ordered = column.bins(rows), column.binning.mass, column.binning.ordered
        if ordered:
            ranks = (np.cumsum(mass) - mass / 2) / max(mass[:ordered].sum(), 1e-9)
            ranks[ordered:] = 0.5
            axes.append(ranks.astype(np.float32)[bins])
        coarse = column.coarse[bins]
        axes += [np.float32(_LABEL_GAP) * (coarse == c) for c in np.unique(column.coarse[ordered:])]
    points = np.array(axes, dtype=np.float32).reshape(-1, len(rows)).T
    if points.shape[1] > _MOST_AXES:
        points = points - points.mean(axis=0)
        sketch = points.T @ rng.standard_normal((len(rows), _MOST_AXES), dtype=np.float32)
        points = points @ np.linalg.qr(points.T @ (points @ sketch))[0]
    return np.ascontiguousarray(points)


def cluster(points: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Halve the points along their principal direction, again and again.

    Returns their order, and where each cluster starts in it, with the end last.
    """
    order, edges = np.arange(len(points)), np.array([0, len(points)])
    while (sizes := np.diff(edges)).max() > _LARGEST:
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


def mixed_rows(dataset: Dataset, rows: Ints, size: int, rng: np.random.Generator) -> Donors:
    """New rows like the given ones, each made from the members of one cluster.

    A label comes from any member. Measurements are one random blend of the members, which keeps
    their spread and every linear tie between them, moved to the nearest value in the data.
    """
    order, edges = cluster(embed(dataset, rows, rng), rng)
    chosen = edges.searchsorted(rng.integers(len(rows), size=size), side="right")
    starts, ends, rows = edges[chosen - 1], edges[chosen], rows[order]
    donors = rows[rng.integers(starts, ends, (len(dataset.table.names), size))][dataset.unit_of]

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
            unit = dataset.unit_of == dataset.unit_of[column.positions[0]]
            donors[np.ix_(unit, is_whole)] = column.holders[place]
    return np.asarray(donors)
