"""What an explainer learns of the model once, before any row is explained."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.arrays import Array, Bools, Floats, Ints
from anchors_widget.explain.caller import Caller
from anchors_widget.explain.case import Donors
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.fingerprint import Guard
from anchors_widget.rules.count import Count
from anchors_widget.search.proposer.surrogate import GLOBAL, Surrogate
from anchors_widget.tabular.binning.dataset import Dataset
from anchors_widget.tabular.samplers.perturbed import Sampler, ask_valid, check_acceptance

REAL_ROWS = 6_144
_MIXED_ROWS = 4_096
_REPEATED_ROWS, _REMEMBERED_ROWS = 640, 160


@dataclass(frozen=True)
class RealRows:
    """Distinct rows of a dataset in random order, and the model's labels for them."""

    rows: Ints
    labels: Array

    def __getitem__(self, part: slice | Bools) -> "RealRows":
        return RealRows(self.rows[part], self.labels[part])


def whole_rows(dataset: Dataset, rows: Ints) -> Donors:
    return np.broadcast_to(rows, (len(dataset.table.names), len(rows)))


def valid_rows(dataset: Dataset, valid: Callable[[Any], Any] | None, rows: Ints) -> Ints:
    if valid is None or not len(rows):
        return rows
    return rows[ask_valid(valid, dataset.table.build(whole_rows(dataset, rows)), len(rows))]


def in_turns(labels: Array, count: int) -> Ints:
    """Positions of the first `count` labels, taking the classes in turn."""
    turns = pd.Series(labels).groupby(pd.factorize(labels)[0]).cumcount()
    return np.argsort(turns.to_numpy(), kind="stable")[:count]


class Baseline:
    def __init__(
        self,
        dataset: Dataset,
        valid: Callable[[Any], Any] | None,
        caller: Caller,
        read: Callable[[Array], OutputDecoder],
        rng: np.random.Generator,
    ) -> None:
        self._dataset, self._valid = dataset, valid
        build = dataset.table.build
        rows = valid_rows(dataset, valid, dataset.reference[:REAL_ROWS])
        check_acceptance(Count(len(rows), len(dataset.reference[:REAL_ROWS])), "rows of the data")
        is_valid = valid and (lambda picks: ask_valid(valid, build(picks), picks.shape[1]))
        mixed = Sampler(dataset, is_valid).mixtures(_MIXED_ROWS, rng)
        picks = np.hstack([whole_rows(dataset, rows), mixed])

        # A small call first, so that a model that cannot work fails at once.
        repeated = rng.permutation(picks.shape[1])[:_REPEATED_ROWS]
        first = caller(build, picks[:, repeated], "setting up")
        answers = caller(build, picks, "setting up")
        reading = read(answers[: len(rows)])
        self._labels = reading.labels(answers)
        self.real = RealRows(rows, self._labels[: len(rows)])
        noise = Guard.after_repeat(picks[:, repeated], first, answers[repeated], reading).noise
        # By class in turn, or a refit that changes only a rare class would go unseen.
        shuffled = rng.permutation(picks.shape[1])
        remembered = shuffled[in_turns(self._labels[shuffled], _REMEMBERED_ROWS)]
        self.guard = Guard(picks[:, remembered], answers[remembered], reading, noise)
        self._cells = np.array(
            [column.cells(picks[column.positions[0]]) for column in dataset.columns], dtype=np.uint8
        )
        self._priors: dict[Any, Surrogate] = {}
        self._observed: RealRows | None = None
        if len(self.classes) == 2:
            self.prior(self.classes[0])

    def prior(self, label: Any) -> Surrogate | None:
        """A surrogate for "the model says `label`" over the whole table."""
        if label not in self._priors:
            hits = self._labels == label
            if hits.all() or not hits.any() or not self._dataset.columns:
                return None
            axes = [column.axis for column in self._dataset.columns]
            surrogate = Surrogate(axes)
            surrogate.fit(self._cells, hits, np.ones(len(hits)), GLOBAL, steps=9)
            self._priors[label] = surrogate
            if len(self.classes) == 2:
                other = self.classes[int(self.classes[0] == label)]
                self._priors[other] = Surrogate(axes, -surrogate.weights)
        return self._priors[label]

    def influence(self, label: Any) -> Floats:
        prior = self.prior(label)
        return np.zeros(len(self._dataset.columns)) if prior is None else prior.spread()

    def all_reference_rows(self, caller: Caller) -> RealRows:
        """As many labelled real rows as the observed sampler uses."""
        if self._observed is None:
            dataset, real = self._dataset, self.real
            if len(more := valid_rows(dataset, self._valid, dataset.reference[REAL_ROWS:])):
                answers = caller(dataset.table.build, whole_rows(dataset, more), "setting up")
                labels = self.guard.reading.labels(answers)
                real = RealRows(np.append(real.rows, more), np.append(real.labels, labels))
            self._observed = real
        return self._observed

    @cached_property
    def classes(self) -> list[Any]:
        return list(pd.unique(self._labels))
