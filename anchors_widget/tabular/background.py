"""What an explainer learns of the model once, before any row is explained."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Recent, Task
from anchors_widget.explain.sampler import Background
from anchors_widget.model.estimators import digest
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.run import Run
from anchors_widget.results.evidence import Accuracy
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import SourceRows
from anchors_widget.search.surrogate import GLOBAL, Surrogate
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.tables import Table
from anchors_widget.tabular.fitted_columns import check_index
from anchors_widget.tabular.samplers.perturbed import RowPerturber, ask_valid, check_acceptance

_MIXTURES = 2048  # of rows, which teach the surrogate at set-up what single features do
# Newton steps. A warm start needs few.
_BACKGROUND_FIT_STEPS = 9  # once for an explainer, so it can afford to converge

_REAL_ROWS = 6_144
_REPEATED_ROWS, _FINGERPRINT_ROWS = 256, 160
_REAL_ALONE, _MIXED_ALONE = 1_024, 256  # for a model that takes a call for each row
_DIGEST_ROWS, _DIGEST_ALONE = 1_024, 32
Valid: TypeAlias = Callable[[Any], Any] | None


class Marks:
    """For each labelled row, whether the model's label is the true one."""

    def __init__(self, real: Background, truth: Array, training_sizes: set[int]) -> None:
        self._real, self._is_known = real, pd.notna(truth)
        self._is_right = np.asarray(real.labels == truth)
        self._is_training_data = real.size in training_sizes

    def under(self, rule: Rule, label: Any) -> Accuracy:
        real = self._real
        return Accuracy(
            covered=self._among(real.meeting(rule, labelled=True)[-1]),
            alike=self._among(real.labels == label),
            overall=self._among(self._is_known),
            n_rows=real.size,
            is_training_data=self._is_training_data,
        )

    def _among(self, rows: Bools) -> Count:
        right = self._is_right[rows & self._is_known]
        return Count(int(right.sum()), len(right))


class RealRows(Background):
    """Distinct rows of a dataset in random order, and the model's labels for them."""

    def __init__(self, dataset: Dataset, rows: Ints, labels: Array) -> None:
        self.dataset, self.rows, self.labels, self.size = dataset, rows, labels, dataset.table.size

    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        return among & self.dataset.meets(predicate, self.rows if labelled else slice(None))

    @property
    def source_rows(self) -> SourceRows:
        return self.dataset.whole_rows(self.rows)

    def __getitem__(self, part: slice | Bools) -> "RealRows":
        return RealRows(self.dataset, self.rows[part], self.labels[part])


class TableBackground(RealRows):
    """Real rows, and mixtures of rows that teach the surrogate what single features do."""

    def __init__(
        self, dataset: Dataset, valid: Valid, rows: Ints, predictions: Predictions, shuffled: Ints
    ) -> None:
        super().__init__(dataset, rows, predictions.labels[: len(rows)])
        self._valid, self._labels, source_rows = (
            valid,
            predictions.labels,
            predictions.inputs.source_rows,
        )
        self._extended, self.n_set_up = self[:], len(rows)
        self.classes = list(pd.unique(self._labels))
        # By class in turn, or a refit that changes only a rare class would go unseen.
        self.fingerprint = predictions[
            shuffled[in_turns(self._labels[shuffled], _FINGERPRINT_ROWS)]
        ]
        self._bins = np.array(
            [column.bins(source_rows[column.positions[0]]) for column in dataset.columns],
            dtype=np.uint8,
        )
        self.marks: Marks | None = None
        self.pool: Any = None  # the realistic sampler's
        self.splits: Recent[int, Any] = Recent(2)  # the observed sampler's, by their size
        self._priors: dict[Any, Surrogate] = {}
        if len(self.classes) == 2:
            self.prior(self.classes[0])

    def prior(self, label: Any) -> Surrogate | None:
        """A surrogate for "the model says `label`" over the whole table."""
        if label not in self._priors:
            hits = self._labels == label
            if hits.all() or not hits.any() or not self.dataset.columns:
                return None
            features = [column.binning for column in self.dataset.columns]
            surrogate = Surrogate(features)
            surrogate.fit(self._bins, hits, np.ones(len(hits)), GLOBAL, _BACKGROUND_FIT_STEPS)
            self._priors[label] = surrogate
            if len(self.classes) == 2:
                other = self.classes[int(self.classes[0] == label)]
                self._priors[other] = Surrogate(features, -surrogate.weights)
        return self._priors[label]

    def accuracy(self, rule: Rule, label: Any) -> Accuracy | None:
        return self.marks.under(rule, label) if self.marks else None

    def influence(self, label: Any) -> Floats:
        prior = self.prior(label)
        return np.zeros(len(self.dataset.columns)) if prior is None else prior.spread()

    @cached_property
    def all_rows(self) -> Ints:
        """The real rows, and all others that are valid among the dataset's reference rows."""
        if self.fingerprint.depends_on_batch:
            return self.rows
        more = valid_rows(self.dataset, self._valid, self.dataset.reference[_REAL_ROWS:])
        return np.append(self.rows, more)

    def extended(self, run: Run, size: int | None = None) -> Task[RealRows]:
        """The first of `all_rows`, labelled. Each is sent to the model once."""
        known, rows = self._extended, self.all_rows[:size]
        if len(more := rows[len(known.rows) :]):
            labelled = yield from label_rows(self.dataset, more, run, "setting up")
            known = RealRows(self.dataset, rows, np.append(known.labels, labelled.labels))
            self._extended = known
        return known[: len(rows)]


def label_background(
    dataset: Dataset, valid: Valid, run: Run, rng: np.random.Generator
) -> Task[TableBackground]:
    build, candidates = dataset.table.build, dataset.reference[:_REAL_ROWS]
    rows = valid_rows(dataset, valid, candidates)
    check_acceptance(Count(len(rows), len(candidates)), "rows of the data")
    perturber = RowPerturber(dataset, valid and partial(ask_valid, valid, build))
    inputs = Inputs(
        build, np.hstack([dataset.whole_rows(rows), perturber.mixtures(_MIXTURES, rng)])
    )
    repeated = rng.permutation(len(inputs))[:_REPEATED_ROWS]
    fewer = np.r_[: min(len(rows), _REAL_ALONE), len(rows) : len(inputs)]
    fewer = fewer[fewer < len(rows) + _MIXED_ALONE]
    ordinary = _are_ordinary(dataset.table, inputs.source_rows)
    predictions = yield from run.calibrate(
        inputs, "setting up", repeated, len(rows), fewer, ordinary
    )
    if predictions.depends_on_batch:
        check_index(run.model, dataset.table, batch_size=1)
        rows = rows[:_REAL_ALONE]
    shuffled = rng.permutation(len(predictions.inputs))
    return TableBackground(dataset, valid, rows, predictions, shuffled)


def _are_ordinary(table: Table, source_rows: SourceRows) -> Bools:
    """Which rows have the fewest missing cells in the columns that are mostly filled in.

    In a batch of one row, a missing cell is a wholly missing column, on which much code fails.
    """
    missing = np.zeros(source_rows.shape[1], dtype=int)
    for column, rows in zip(table.columns, source_rows, strict=True):
        if column.hasnans and (is_missing := column.isna().to_numpy()).mean() < 0.5:
            missing += is_missing[rows]
    return np.asarray(missing == missing.min())


def digest_of_answers(dataset: Dataset, valid: Valid, run: Run, known: Predictions) -> Task[str]:
    """For rows that no seed chooses, so that it depends on the model and the data alone."""
    if known.noise is not None:
        return ""
    size, count = dataset.table.size, _DIGEST_ALONE if known.depends_on_batch else _DIGEST_ROWS
    rows = valid_rows(dataset, valid, np.unique(np.linspace(0, size - 1, count).astype(int)))
    if not len(rows):
        return ""
    inputs = Inputs(dataset.table.build, dataset.whole_rows(rows))
    return digest((yield from run.finest_outputs(inputs, "setting up")))


def label_rows(dataset: Dataset, rows: Ints, run: Run, stage: str) -> Task[RealRows]:
    inputs = Inputs(dataset.table.build, dataset.whole_rows(rows))
    return RealRows(dataset, rows, (yield from run.predict(inputs, stage)).labels)


def valid_rows(dataset: Dataset, valid: Valid, rows: Ints) -> Ints:
    if valid is None or not len(rows):
        return rows
    return rows[ask_valid(valid, dataset.table.build, dataset.whole_rows(rows))]


def in_turns(labels: Array, count: int) -> Ints:
    """Positions of the first `count` labels, taking the classes in turn."""
    turns = pd.Series(labels).groupby(pd.factorize(labels)[0]).cumcount()
    return np.argsort(turns.to_numpy(), kind="stable")[:count]
