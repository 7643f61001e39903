"""What a table's explainer learns about the model once, and shares between all explained rows.

That is the labels of a sample of real rows, a surrogate of the model, the realistic sampler's pool,
and the observed sampler's split of the real rows.
"""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Recent, Task
from anchors_widget.explain.problem import Background, Problem
from anchors_widget.model.checks import check_model
from anchors_widget.model.estimators import digest, training_sizes
from anchors_widget.model.predictions import Inputs, Predictions, in_turns
from anchors_widget.model.run import Run
from anchors_widget.model.scores import (
    DecisionScores,
)
from anchors_widget.model.y_true import true_labels
from anchors_widget.results.evidence import Accuracy, Notice, SamplerName, advising
from anchors_widget.rules.count import Count, count_true
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import Sampler, SourceRows
from anchors_widget.search.budget import Plan
from anchors_widget.search.pool_proposer import PoolProposer
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import GLOBAL, InitialFit, Surrogate
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.rows import table_like
from anchors_widget.tabular.data.tables import Table
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.samplers.perturbed import (
    RowPerturber,
    Valid,
    ask_valid,
    check_acceptance,
)
from anchors_widget.tabular.samplers.realistic import JointModel, mixed_rows
from anchors_widget.tabular.warnings import Realism

_MIXTURES = 2048  # of rows, which teach the surrogate at set-up what single features do
_BACKGROUND_FIT_STEPS = 9  # Newton steps; it is fitted only once, so it can afford to converge

_REAL_ROWS = 6_144
_REPEATED_ROWS, _FINGERPRINT_ROWS = 256, 160
_REAL_ALONE, _MIXED_ALONE = 1_024, 256  # for a model that takes a call for each row
_DIGEST_ROWS, _DIGEST_ALONE = 1_024, 32
_REAL_SHARE, _FINGERPRINT_SHARE = 0.4, 1 / 40  # of a budget
_MOST_SCORED = 2048  # rows whose decision scores join every fit of the surrogate
_MIN_DISTINCT_SCORES = 0.1  # of the rows; fewer are steps, which a fit to labels follows better

# The realistic sampler's pool.
_POOL_SAMPLES = 32_768  # labelled once for an explainer
_POOL_HOLDS, _POOL_FLIPS = 5000, 5000  # kept for one label
# A flip is kept with this multiple of the chance that the surrogate gives it to hold.
_NEAR_FLIP_ODDS = 20
_FAR_FLIP_SHARE = 0.03
_MOST_CELLS, _PART = 4_000_000, 11_000
_SIZE_ALONE = 1024  # for a model that takes a call for each row

# The observed sampler's split.
_SEARCH_SHARE = 0.4  # of the rows; the test needs more of them than the search does
_MAX_SEARCH_ROWS = 6144
_MANY_COPIES = 0.2  # of the rows; real tables have a few
_FEW_DISTINCT = 0.6  # of the distinct rows that unrelated columns would give
_MIXED_FROM, _MIXED_ROWS, _MIXED_CELLS = 8192, 32_768, 4_000_000


_Weighted: TypeAlias = tuple[SourceRows, Bools, Floats]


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


class Pool:
    """Labelled realistic samples, from which rules are proposed. Tests use fresh samples."""

    def __init__(self, background: "TableBackground", realism: Realism, seed: int) -> None:
        self._dataset, self._valid = background.dataset, background.valid
        self._realism, self._seed, self._labels = realism, seed, background.labels[:0]
        most = _SIZE_ALONE if background.fingerprint.depends_on_batch else _POOL_SAMPLES
        self.size, self.n_set_up = min(most, _MOST_CELLS // len(self._dataset.table.names)), 0
        self._thinned: Recent[tuple[Any, int], _Weighted] = Recent(8)

    @cached_property
    def joint(self) -> JointModel:
        return JointModel(self._dataset, self._realism, np.random.default_rng([self._seed, 0]))

    def label(self, run: Run, size: int) -> Task[int]:
        """Have the first samples labelled, each once. Returns how many there are."""
        source_rows = self._source_rows[:, :size]
        run.meter.expect(source_rows.shape[1] - len(self._labels))
        # In parts, so that a run which is cancelled soon ends, and keeps what it has labelled.
        while len(known := self._labels) < source_rows.shape[1]:
            inputs = Inputs(self._dataset.table.build, source_rows[:, len(known) :][:, :_PART])
            self._labels = np.append(known, (yield from run.predict(inputs, "setting up")).labels)
        return int(source_rows.shape[1])

    def proposer(self, problem: "TableProblem", size: int, fit: InitialFit, plan: Plan) -> Proposer:
        """A proposer that counts among the first `size` samples."""
        space, label = problem.space, problem.initial.label
        thinned = self._thinned.get((label, size)) or self._thin(problem.background, label, size)
        source_rows, hits, weights = self._thinned.keep((label, size), thinned)
        pool = space.bins(source_rows), hits, weights
        return PoolProposer(fit, plan, pool, size, lambda c: self.joint.given(space.rule_of(c))[0])

    def _thin(self, background: "TableBackground", label: Any, size: int) -> _Weighted:
        """The samples that help to compare rules for one label, their hits, and their weights.

        Most flips far from the label's region are dropped, since only bad rules would cover them.
        """
        source_rows, near = self._source_rows[:, :size], np.ones(size)
        hits = self._labels[:size] == label
        if prior := background.prior(label):
            log_odds = prior.log_odds(_bins(self._dataset, source_rows))
            near = (_NEAR_FLIP_ODDS * expit(log_odds)).clip(_FAR_FLIP_SHARE, 1)
        chances = np.where(hits, min(1, _POOL_HOLDS / max(hits.sum(), 1)), near)
        chances[~hits] *= min(1, _POOL_FLIPS / max(chances[~hits].sum(), 1))
        kept = np.random.default_rng([self._seed, 2]).random(size) < chances
        return source_rows[:, kept], hits[kept], 1 / chances[kept]

    @cached_property
    def _source_rows(self) -> SourceRows:
        rng, (_, draw) = np.random.default_rng([self._seed, 1]), self.joint.given(Rule())
        perturber = RowPerturber(self._dataset, self._valid, self._dataset.table.build)
        return perturber.valid_draws(lambda size: draw(size, rng), self.size, patience=4)[0]


def _bins(dataset: Dataset, source_rows: SourceRows) -> Ints:
    return np.array([c.bins(source_rows[c.positions[0]]) for c in dataset.columns], dtype=np.uint8)


class RowSplit:
    """The real rows in two parts: `search` chooses a rule, and `test_sets` certify it.

    Copies of a row may be natural, and then each should count. Or they come from oversampling, and
    should count once. The data does not say which, so a rule is tested both ways.
    """

    def __init__(self, real: RealRows, random_state: int) -> None:
        self._real, self._random_state = real, random_state
        codes = np.array([column.value_codes(real.rows) for column in real.dataset.columns])
        codes = codes.reshape(-1, len(real.rows))
        self._is_kept = ~_copies(codes, real.rows)
        self._codes, distinct = codes[:, self._is_kept], real[self._is_kept]
        size = min(int(len(distinct.rows) * _SEARCH_SHARE), _MAX_SEARCH_ROWS)
        # The test set with copies is a random part of all rows, less those that the search uses.
        places = np.arange(len(real.rows))
        is_searched = np.isin(real.rows, distinct.rows[:size])
        is_early = places < size * len(places) / len(distinct.rows)
        self.held_out = distinct[size:]
        with_copies = real[np.where(self._is_kept, ~is_searched, ~is_early)]
        self.test_sets = (self.held_out,) if self._is_kept.all() else (self.held_out, with_copies)
        # Copies of a held-out row would give its label away to the search.
        same = _row_codes(codes)
        is_searched_copy = ~self._is_kept & is_early & np.isin(same, same[is_searched])
        self.search = real[is_searched | is_searched_copy]

    @cached_property
    def search_dataset(self) -> Dataset:
        """The search rows as a table of their own, so that even the cuts come from them alone."""
        dataset = self.search.dataset
        table = table_like(dataset.table, dataset.table.build(dataset.whole_rows(self.search.rows)))
        return dataset.over(table, np.random.default_rng(self._random_state))

    @cached_property
    def mixed(self) -> SourceRows:
        """New rows mixed from similar real ones. The model cannot have memorised these."""
        dataset, rng = self.search.dataset, np.random.default_rng(self._random_state)
        size = min(_MIXED_ROWS, _MIXED_CELLS // len(dataset.table.names))
        return mixed_rows(dataset, self._real[self._is_kept].rows[:_MIXED_FROM], size, rng)

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        total, kept = len(self._is_kept), self._codes.shape[1]
        if total - kept > _MANY_COPIES * total:
            message = (
                f"{total - kept:,} of {total:,} rows are copies of others, as after oversampling, "
                "so a rule must also hold with each distinct row counted once. "
                "Coverage counts them all."
            )
            return (Notice("duplicate_rows", message),)
        # Rows of few distinct values repeat by chance, but then so do rows put together at random.
        unrelated = np.array([np.roll(column, shift) for shift, column in enumerate(self._codes)])
        if kept and _row_codes(self._codes).max() < _FEW_DISTINCT * _row_codes(unrelated).max():
            finding = (
                "Many rows of the data repeat, as so few columns can by chance, so each counts"
            )
            advice = "if they are copies, as after oversampling, drop them to trust the certificate"
            return (advising("duplicate_rows", finding, advice),)
        return ()


def _row_codes(codes: Ints) -> Ints:
    """An integer for each row, which is the same for equal rows."""
    if not codes.size:
        return np.zeros(max(codes.shape[-1], 1), dtype=int)
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(codes.T), index=False))[0]


def _copies(codes: Ints, rows: Ints) -> Bools:
    """The repeats of each row whose values are together too rare to recur by chance."""
    log_chance = sum(np.log(np.bincount(column)[column] / len(rows)) for column in codes)
    # The earliest in the table stays. The earliest drawn would put all copied rows in one part.
    is_repeat = pd.Series(_row_codes(codes), rows).sort_index().duplicated()[rows].to_numpy()
    return np.asarray(is_repeat & (log_chance < -np.log(len(rows))))


class TableBackground(RealRows):
    """Real rows, and mixtures of rows that teach the surrogate what single features do."""

    score_reader: DecisionScores

    def __init__(
        self,
        dataset: Dataset,
        realism: Realism,
        valid: Valid,
        rows: Ints,
        predictions: Predictions,
        n_real: int,
        n_repeated: int,
        rng: np.random.Generator,
    ) -> None:
        """The `predictions` are for the first `n_real` of the valid `rows`, and then mixtures."""
        self._first_rows, rows = rows, rows[:n_real]
        super().__init__(dataset, rows, predictions.labels[: len(rows)])
        self.valid, self._labels, self.n_set_up = valid, predictions.labels, len(rows)
        self._extended, self._bins = self[:], _bins(dataset, predictions.inputs.source_rows)
        self.classes = list(pd.unique(self._labels))
        # Take the classes in turn, or a refit that changes only a rare class would go unseen.
        order = rng.permutation(len(self._labels))
        self.fingerprint = predictions[order[in_turns(self._labels[order], n_repeated)]]
        self.pool = Pool(self, realism, int(rng.integers(2**32)))
        # If `y` was given: the rows that have a true label, and whether the model is right on each.
        self._marked: tuple[RealRows, Bools] | None = None
        self._is_training_data = False
        self._splits: Recent[int, RowSplit] = Recent(2)  # by their number of rows
        self._held_out: tuple[RealRows, ...] | None = None
        self._priors: dict[Any, Surrogate] = {}
        if len(self.classes) == 2:
            self.prior(self.classes[0])

    def read_scores(self, said: Predictions, run: Run) -> Task[None]:
        """Work out how to read decision scores. Under a budget they may guide the search."""
        is_wanted = bool(run.meter.budget) and said.is_steady
        said = said[-_MOST_SCORED:] if is_wanted else self.fingerprint
        said = said[: run.rows_left] if run.scoring_method else said
        self.score_reader, outputs = yield from run.read_scores(said, "setting up")
        self._scored = said.inputs.source_rows, outputs
        self.is_guided_by_scores = (
            is_wanted
            and self.score_reader.knows_cut
            and len(np.unique(outputs)) > _MIN_DISTINCT_SCORES * outputs.size
        )

    def with_scored(self, samples: LabelledSamples, space: RowSpace, label: Any) -> LabelledSamples:
        """Samples that have decision scores, joined by set-up's rows."""
        source_rows, outputs = self._scored
        known = self.score_reader.beyond_cut(outputs, label)
        scores = np.append(np.asarray(samples.decision_scores), known)
        bins = np.hstack([samples.bins(), space.bins(source_rows)])
        return LabelledSamples(scores > 0, lambda: bins, decision_scores=scores)

    def first_rows(self, count: int, label: Any) -> tuple[Ints, Bools]:
        """Real rows, and which get a label. Those that a budget left unlabelled count as hits."""
        rows = self._first_rows[:count]
        hits = (self.labels == label)[:count]
        return rows, np.append(hits, np.ones(len(rows) - len(hits), dtype=bool))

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

    def sampler(self, space: RowSpace, name: SamplerName) -> Sampler:
        def realistic(rule: Rule, size: int, rng: np.random.Generator) -> tuple[Ints, Count | None]:
            _, draw = self.pool.joint.given(rule)
            return space.perturber.valid_draws(lambda n: draw(n, rng), size)

        return realistic if name == "realistic" else space.sample

    def mark(self, y: Array, run: Run) -> Task[None]:
        """Compare the model's labels with the true ones."""
        truth = true_labels(self.fingerprint.decoder, y, self.classes)
        real = yield from self.extended(run, len(self._extended.rows) + run.rows_left)
        real = real[pd.notna(truth[real.rows])]
        self._marked = real, np.asarray(real.labels == truth[real.rows])
        self._is_training_data = self.size in training_sizes(run.model.estimator)

    def accuracy(self, rule: Rule, label: Any) -> Accuracy | None:
        if self._marked is None:
            return None
        real, is_right = self._marked
        return Accuracy(
            covered=count_true(is_right[real.meeting(rule, labelled=True)[-1]]),
            alike=count_true(is_right[real.labels == label]),
            overall=count_true(is_right),
            n_rows=self.size,
            is_training_data=self._is_training_data,
        )

    def influence(self, label: Any) -> Floats:
        prior = self.prior(label)
        return np.zeros(len(self.dataset.columns)) if prior is None else prior.spread()

    @cached_property
    def all_rows(self) -> Ints:
        """The real rows, and all others that are valid among the dataset's reference rows."""
        if self.fingerprint.depends_on_batch:
            return self._first_rows
        more = valid_rows(self.dataset, self.valid, self.dataset.reference[_REAL_ROWS:])
        return np.append(self._first_rows, more)

    def extended(self, run: Run, size: int | None = None) -> Task[RealRows]:
        """The first of `all_rows`, labelled. Each is sent to the model once."""
        known, rows = self._extended, self.all_rows[:size]
        if len(more := rows[len(known.rows) :]):
            labelled = yield from label_rows(self.dataset, more, run, "setting up")
            known = RealRows(self.dataset, rows, np.append(known.labels, labelled.labels))
            self._extended = known
        return known[: len(rows)]

    def held_out(self, random_state: int) -> tuple[RealRows, ...]:
        """The observed sampler's test sets. Their labels are placeholders."""
        if self._held_out is None:
            unlabelled = RealRows(self.dataset, self.all_rows, np.zeros(len(self.all_rows)))
            self._held_out = RowSplit(unlabelled, random_state).test_sets
        return self._held_out

    def split(self, run: Run, random_state: int, size: int) -> Task[RowSplit]:
        """The first `size` rows, labelled and split for the observed sampler."""
        real = yield from self.extended(run, size)
        size = len(real.rows)
        return self._splits.keep(size, self._splits.get(size) or RowSplit(real, random_state))


TableProblem: TypeAlias = Problem[RowSpace, TableBackground]


def label_background(
    dataset: Dataset, realism: Realism, valid: Valid, run: Run, rng: np.random.Generator
) -> Task[TableBackground]:
    # Under a budget a classifier's rows are sent twice, for its labels and for its scores.
    share = 0.5 if run.model.has_scores_apart else 1.0
    build, candidates = dataset.table.build, dataset.reference[:_REAL_ROWS]
    first_rows = valid_rows(dataset, valid, candidates)
    check_acceptance(Count(len(first_rows), len(candidates)), "rows of the data")
    rows = first_rows[: run.share(_REAL_ROWS, _REAL_SHARE * share)]
    mixtures = RowPerturber(dataset, valid, build).mixtures(_MIXTURES, rng)
    inputs = Inputs(build, np.hstack([dataset.whole_rows(rows), mixtures]))
    repeated = rng.permutation(len(inputs))[:_REPEATED_ROWS]
    fewer = np.r_[: min(len(rows), _REAL_ALONE), len(rows) : len(inputs)]
    fewer = fewer[fewer < len(rows) + _MIXED_ALONE]
    ordinary = _are_ordinary(dataset.table, inputs.source_rows)
    run.meter.expect(len(inputs) + _REPEATED_ROWS + _DIGEST_ROWS)
    said = yield from check_model(
        run, inputs, "setting up", repeated, len(rows), fewer, ordinary, share
    )
    first_rows = first_rows[: _REAL_ALONE if said.depends_on_batch else None]
    n_real = min(len(rows), len(first_rows), len(said.inputs))
    n_kept = run.share(_FINGERPRINT_ROWS, _FINGERPRINT_SHARE)
    background = TableBackground(dataset, realism, valid, first_rows, said, n_real, n_kept, rng)
    yield from background.read_scores(said, run)
    return background


def _are_ordinary(table: Table, source_rows: SourceRows) -> Bools:
    """Which rows have the fewest missing cells in the columns that are mostly filled in.

    In a batch of one row, a missing cell is a wholly missing column, on which much code fails.
    """
    missing = np.zeros(source_rows.shape[1], dtype=int)
    for column, rows in zip(table.columns, source_rows, strict=True):
        if column.hasnans and (is_missing := column.isna().to_numpy()).mean() < 0.5:
            missing += is_missing[rows]
    return np.asarray(missing == missing.min())


def digest_of_answers(background: TableBackground, run: Run) -> Task[str]:
    """A hash of the model's answers. Its rows do not depend on the seed, so neither does it."""
    dataset, known = background.dataset, background.fingerprint
    count = _DIGEST_ALONE if known.depends_on_batch else _DIGEST_ROWS
    spread = np.unique(np.linspace(0, background.size - 1, count).astype(int))
    rows = valid_rows(dataset, background.valid, spread)
    if known.noise is not None or not 0 < 2 * len(rows) <= run.rows_left:
        return ""
    inputs, method = Inputs(dataset.table.build, dataset.whole_rows(rows)), run.scoring_method
    # Use a classifier's scores if it has any, since two models often agree on every label.
    scores = (yield from run.try_ask(inputs, "setting up", method=method)) if method else None
    return digest((yield from run.ask(inputs, "setting up")) if scores is None else scores)


def label_rows(dataset: Dataset, rows: Ints, run: Run, stage: str) -> Task[RealRows]:
    inputs = Inputs(dataset.table.build, dataset.whole_rows(rows))
    return RealRows(dataset, rows, (yield from run.predict(inputs, stage)).labels)


def valid_rows(dataset: Dataset, valid: Valid, rows: Ints) -> Ints:
    if valid is None or not len(rows):
        return rows
    return rows[ask_valid(valid, dataset.table.build, dataset.whole_rows(rows))]
