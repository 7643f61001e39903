"""One model of the data's joint distribution, which can be conditioned on any rule exactly.

It is a mixture. A sample picks a cluster of similar rows, and then each column from any member.
Columns that this would still pair in ways that the data never does come from the same member.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchors_widget._utils.arrays import Ints
from anchors_widget._utils.recent import Recent
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import DONOR_TYPE, INSTANCE, Donors
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.clusters import cluster, embed, rows_a_person
from anchors_widget.tabular.diagnostics.realism import Realism

_CLUSTERINGS = 3  # so that a row mixes with several sets of neighbours
# A little weight on wider clusters, and on the whole table, leaves no rule without samples.
_WIDER, _WIDER_WEIGHT, _WHOLE_WEIGHT = 8, 0.02, 0.002
_CONDITIONS_KEPT = 64
_TRIAL_SAMPLES, _UNSEEN_TO_TIE = 8192, 0.002  # the share of them with a pair that no row has
_MOST_TIED = 4  # features; more would make samples copies of real rows
_WIDEST_TIED = 80  # features, as every pair is counted


class _Meeting(NamedTuple):
    """The members that meet one unit's conditions, cluster by cluster."""

    rows: Ints
    firsts: Ints
    counts: Ints


class JointModel:
    def __init__(self, dataset: Dataset, realism: Realism, rng: np.random.Generator) -> None:
        self._dataset, rows = dataset, dataset.reference
        self._unit_of: Ints = dataset.unit_of
        self.rows_a_person = copies = rows_a_person(dataset, rng.spawn(1)[0])
        if dataset.n_donors > dataset.table.size:  # smoothed rows have no near copies
            rows, copies = np.arange(dataset.n_donors), 1
        size, points = len(rows), embed(dataset, rows, rng)
        clusterings = [cluster(points, rng, copies) for _ in range(_CLUSTERINGS)]
        self._members = np.concatenate([rows[order] for order, _ in clusterings]).astype(DONOR_TYPE)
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
            self._unit_of = _tied(dataset, realism, self.given(Rule())[1](_TRIAL_SAMPLES, rng))

    def given(self, rule: Rule) -> tuple[float, Callable[[int, np.random.Generator], Donors]]:
        """The chance that a sample meets a rule, and a way to draw those that do."""
        dataset, weights = self._dataset, self._weights
        meetings = {
            unit: self._meeting(each) for unit, each in dataset.by_unit(rule, self._unit_of).items()
        }
        for meeting in meetings.values():
            # Where no row meets a condition, the explained row's own value stands in.
            weights = weights * (meeting.counts / self._sizes) if len(meeting.rows) else weights
        totals = np.cumsum(weights)

        def draw(size: int, rng: np.random.Generator) -> Donors:
            chosen = totals.searchsorted(rng.random(size) * totals[-1], side="right")
            luck = rng.random((len(dataset.unit_of), size))
            donors = self._members[self._starts[chosen] + (luck * self._sizes[chosen]).astype(int)]
            for unit, (rows, firsts, counts) in meetings.items():
                places = firsts[chosen] + (luck[unit] * counts[chosen]).astype(int)
                donors[unit] = rows[places] if len(rows) else INSTANCE
            return np.asarray(donors[self._unit_of])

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


def _tied(dataset: Dataset, realism: Realism, donors: Donors) -> Ints:
    """For each position, that of the column whose donor it shares. The worst pairs join first."""
    firsts = [column.positions[0] for column in dataset.columns]
    bins = np.array(
        [c.coarse[c.bins(donors[p])] for c, p in zip(dataset.columns, firsts, strict=True)]
    )
    others = np.arange(len(bins))[:, None]
    shares = np.array(
        [realism.pairs(i).unseen[others, own, bins].mean(axis=1) for i, own in enumerate(bins)]
    )
    unit_of = dataset.unit_of.copy()
    for pair in np.argsort(-shares, axis=None, kind="stable")[
        : np.count_nonzero(shares > _UNSEEN_TO_TIE)
    ]:
        first, second = (unit_of[firsts[index]] for index in divmod(pair, len(bins)))
        if np.isin(unit_of[firsts], (first, second)).sum() <= min(
            _MOST_TIED, max(2, len(bins) // 2)
        ):
            unit_of[unit_of == second] = first
    return unit_of
