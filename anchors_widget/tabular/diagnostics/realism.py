"""What the data says about pairs of features, and so about how realistic a row is."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from anchors_widget._utils.arrays import Bools, Floats, Ints
from anchors_widget._utils.privacy import MIN_ROWS
from anchors_widget.records.wording import Wording
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.binning.instance import BinnedInstance

BINS = 22  # no column has more coarse bins
_SURPRISING = 6.0  # rows that an empty combination would have if the features were unrelated
_STRONG_CORRELATION, _STRONG_ASSOCIATION = 0.8, 0.7
_STRAY_SHARE = 0.01
_NEIGHBOURS, _PROBES = 1024, 128


@dataclass(frozen=True)
class Pairs:
    """One feature against each of the others."""

    unseen: Bools  # by other feature, own bin and the other's bin
    twin: int | None  # the feature that it follows most closely, if closely at all


class Realism:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._pairs: dict[int, Pairs] = {}
        self._reaches: dict[int, float] = {}

    def pairs(self, index: int) -> Pairs:
        if index not in self._pairs:
            self._pairs[index] = self._count_pairs(index)
        return self._pairs[index]

    def unseen_pairs(self, row: BinnedInstance, features: Iterable[Hashable], bins: Ints) -> Ints:
        """For each sample, one of `features` and another that no row pairs in that way, or -1."""
        found = np.full((2, bins.shape[1]), -1)
        binned, columns = row.binned, self._dataset.columns
        # A value that the data lacks altogether has a warning of its own.
        known = np.array([not each.is_novel for each in binned], dtype=bool)

        @cache
        def bins_of(index: int) -> Ints:
            return np.asarray(columns[index].coarse[binned[index].parents].take(bins[index]))

        for index in map(self._dataset.index.__getitem__, features):
            unseen = self.pairs(index).unseen
            others = np.flatnonzero(unseen.any(axis=(1, 2)) & known & known[index])
            if len(others):
                spots = bins_of(index) * BINS + np.array(
                    [bins_of(other) for other in others.tolist()]
                )
                flags = unseen.reshape(-1).take(spots + others[:, None] * BINS**2)
                new = np.flatnonzero(flags.any(axis=0) & (found[0] < 0))
                found[0, new], found[1, new] = index, others[flags[:, new].argmax(axis=0)]
        return found

    def is_sparse(self, coordinates: Floats) -> bool:
        """Whether a row is much further from its nearest neighbour than real rows are."""
        reach, probes = self._nearest(coordinates, skip=None), self._neighbours[0, :_PROBES]
        return all(reach > 1.25 * self._reach_of(probe) + 0.05 for probe in range(len(probes)))

    def _count_pairs(self, index: int) -> Pairs:
        dataset, bins = self._dataset, self._bins
        scaled = bins[index].astype(np.intp) * BINS
        counts = np.array([np.bincount(scaled + other, minlength=BINS**2) for other in bins])
        shares = counts.reshape(-1, BINS, BINS) / bins.shape[1]
        own, others = shares.sum(axis=2, keepdims=True), shares.sum(axis=1, keepdims=True)
        unrelated = own * others
        # Among many features some combinations are empty by chance, so the bar rises with them.
        surprising = _SURPRISING + max(np.log(len(bins) / 10), 0)
        unseen = (shares == 0) & (unrelated * bins.shape[1] >= surprising)

        # A few stray rows, such as repeated header lines, make no correlation.
        least = max(MIN_ROWS / bins.shape[1], _STRAY_SHARE)
        shares = shares * ((own >= least) & (others >= least))
        shares /= shares.sum(axis=(1, 2), keepdims=True) + 1e-12
        own, others = shares.sum(axis=2, keepdims=True), shares.sum(axis=1, keepdims=True)
        unrelated = own * others
        # Rank correlation where both features are ordered; otherwise Cramér's V, less its bias.
        ranks = [np.cumsum(m, axis=a) - m / 2 - 0.5 for m, a in ((own, 1), (others, 2))]
        spreads = (own * ranks[0] ** 2).sum(axis=(1, 2)) * (others * ranks[1] ** 2).sum(axis=(1, 2))
        correlation = (shares * ranks[0] * ranks[1]).sum(axis=(1, 2)) / np.sqrt(spreads + 1e-12)
        sizes = np.array([(own > 0).sum(axis=(1, 2)), (others > 0).sum(axis=(1, 2))]) - 1
        phi = (
            (shares**2 / (unrelated + 1e-12)).sum(axis=(1, 2))
            - 1
            - sizes.prod(axis=0) / bins.shape[1]
        )
        association = np.sqrt(phi.clip(0) / sizes.min(axis=0).clip(1))
        ordered = np.array([column.binning.ordered > 0 for column in dataset.columns])
        strength = np.maximum(
            (ordered & ordered[index]) * np.abs(correlation) / _STRONG_CORRELATION,
            association / _STRONG_ASSOCIATION,
        )
        together = list(next(features for features in dataset.groups if index in features))
        strength[together], unseen[together] = 0, False
        is_strong = strength.max() >= 1 and bins.shape[1] >= 30
        return Pairs(unseen, int(strength.argmax()) if is_strong else None)

    def _nearest(self, coordinates: Floats, skip: int | None) -> float:
        gaps = self._neighbours - coordinates.astype(np.float32)
        distances = np.minimum(np.abs(gaps, out=gaps), 1, out=gaps).sum(axis=0)
        if skip is not None:
            distances[skip] = np.inf
        return float(distances.min())

    def _reach_of(self, probe: int) -> float:
        if probe not in self._reaches:
            self._reaches[probe] = self._nearest(self._neighbours[:, [probe]], probe)
        return self._reaches[probe]

    @cached_property
    def _neighbours(self) -> Floats:
        rows = self._dataset.reference[:_NEIGHBOURS]
        coordinates = [column.coordinates(rows) for column in self._dataset.columns]
        return np.array(coordinates, dtype=np.float32).reshape(-1, len(rows))

    @cached_property
    def _bins(self) -> Ints:
        rows = np.sort(self._dataset.reference)
        return np.array(
            [c.coarse.astype(np.uint8).take(c.bins(rows)) for c in self._dataset.columns]
        )


def pair_in_words(dataset: Dataset, pair: Ints, wording: Wording) -> str | None:
    if pair[0] < 0:
        return None
    return " and ".join(wording.name(dataset.columns[index].name) for index in pair.tolist())
