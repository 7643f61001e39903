"""All that the engine needs to know about a table: its rows, its samplers and its display."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from anchors_widget._utils.types import Array, Ints, Task
from anchors_widget.explain.interfaces import Measurement, Modality, Sampler
from anchors_widget.explain.perturbed_sampler import PerturbedSampler
from anchors_widget.model.run import Run
from anchors_widget.model.y_true import true_labels
from anchors_widget.results.display_data import Examples, Scene, Wording
from anchors_widget.results.evidence import Evidence, Notice, SamplerName
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search.conditions import better_side
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import InitialFit
from anchors_widget.tabular.background import (
    Marks,
    RealRows,
    TableBackground,
    TableProblem,
    digest_of_answers,
    label_background,
    label_rows,
    valid_rows,
)
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.inference import ColumnOptions
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.data.rows import (
    copy_rows,
    index_labels,
    read_row,
    split_rows,
    table_like,
)
from anchors_widget.tabular.data.smoothing import flip_rate_share
from anchors_widget.tabular.data.tables import Table
from anchors_widget.tabular.display_data import table_scene, table_wording, without_rare_labels
from anchors_widget.tabular.examples import made_up_examples, real_examples
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.samplers.observed import ObservedSampler
from anchors_widget.tabular.samplers.perturbed import Valid
from anchors_widget.tabular.samplers.realistic import RealisticSampler
from anchors_widget.tabular.warnings import Realism, table_notices

_SEARCHED_ROWS = 4096  # real rows that rules are compared on

_DATA, _BACKGROUND = range(2)  # separate random streams
_REALISTIC_NEEDS = 3  # times as many rows, since its samples come only from rows near the rule
_FEWEST_ROWS = 20  # for a rule to be certified


class TableModality(Modality[RowSpace, TableBackground]):
    noun = "row"

    def __init__(
        self,
        random_state: int,
        *,
        table: Table,
        options: dict[str, Any],
        valid: Valid,
        positional: bool,
        sampler: Any,
        y: Array | None,
        names_and_units: tuple[Any, Any, Any],  # and the target, which can have a unit
        can_predict: Callable[[Table, Ints], bool],
    ) -> None:
        super().__init__(options)
        self.valid, self._random_state = valid, random_state
        self._positional, self._sampler, self._y = positional, sampler, y
        columns = map(options.get, ("categorical", "exclude", "groups"))
        rng = self._stream(_DATA)
        self.dataset = Dataset(table, ColumnOptions(table.names, *columns), rng)
        smoothed, extreme = self.dataset.smoothed(rng)
        # A model that only takes the values that it has seen, or their range, gets no others.
        if can_predict(smoothed.table, valid_rows(smoothed, valid, extreme)):
            self.dataset = smoothed
        self._all_names = table_wording(self.dataset, *names_and_units)
        self.wording = without_rare_labels(self._all_names, self.dataset)
        self._realism = Realism(self.dataset)

    @property
    def groups(self) -> tuple[tuple[Hashable, tuple[Hashable, ...]], ...]:
        """The features of each group, and of each feature that is alone."""
        columns = self.dataset.columns
        return tuple(
            (group.name, tuple(columns[index].name for index in group.features) or (group.name,))
            for group in self.dataset.feature_groups
        )

    def split(self, rows: Any) -> Sequence[Any]:
        return split_rows(rows)

    def split_copy(self, rows: Any) -> Sequence[Any]:
        return split_rows(copy_rows(rows))

    def index_labels(self, inputs: Sequence[Any]) -> list[Any]:
        return index_labels(inputs)

    def space(self, row: Any) -> RowSpace:
        values, label = read_row(row, self.dataset.table.names, self._positional)
        return RowSpace(self.dataset, self.valid, values, label)

    def sampler(self, problem: TableProblem) -> Sampler:
        if problem.sampler == "observed":
            return ObservedSampler(problem)
        return (RealisticSampler if problem.sampler == "realistic" else PerturbedSampler)(problem)

    def counted(self, space: RowSpace, background: TableBackground) -> TableBackground:
        return background

    def label(self, data: Any, run: Run) -> Task[RealRows]:
        dataset = self.dataset.over(table_like(self.dataset.table, data), self._stream(_DATA))
        rows = valid_rows(dataset, self.valid, dataset.reference)
        if not len(rows):
            raise ValueError("valid rejects every row of data.")
        return label_rows(dataset, rows, run, "measuring")

    def initial_fit(
        self, space: RowSpace, background: TableBackground, samples: LabelledSamples, label: Any
    ) -> InitialFit:
        real, prior, weights = background[:_SEARCHED_ROWS], background.prior(label), None
        if prior is not None:
            starts = zip(space.binned_row.binned, prior.offsets, strict=False)
            parents = [value.parents + start for value, start in starts]
            weights = prior.weights.take(np.concatenate([*parents, [-1]]))
        return InitialFit(space.search_space(real.rows, real.labels == label), samples, weights)

    def suggest(
        self,
        space: RowSpace,
        background: TableBackground | None,
        feature: Hashable,
        prediction: Any,
    ) -> Predicate:
        index = space.index_of(feature)
        value = space.binned_row.binned[index]
        allowed = np.arange(len(value.binning.mass)) == value.bin
        if value.bin < value.binning.ordered:
            weights = allowed * 1.0
            for label in background.classes if background else ():
                assert background is not None
                is_meant = background.fingerprint.decoder.prediction(label) == prediction
                if is_meant and (prior := background.prior(label)):
                    weights = prior.of_feature(index)[value.parents]
            allowed = better_side(value.binning, value.bin, weights)
        return value.predicate(allowed)

    def flip_rate_share(self, sampler: SamplerName, background: TableBackground) -> float:
        if sampler == "observed":  # it tests on real rows, so its bound allows for their number
            return 1.0
        size: float = self.dataset.table.size
        if sampler == "realistic":
            size /= background.pool.joint.rows_a_person * _REALISTIC_NEEDS
        return flip_rate_share(size)

    def is_too_small(self, sampler: SamplerName) -> bool:
        """A few rows may show every label of a column, but they cannot show how a number varies."""
        measures = any(
            isinstance(c, OrderedColumn) and not c.holds_codes for c in self.dataset.columns
        )
        return sampler != "observed" and measures and self.dataset.table.size < _FEWEST_ROWS

    def wording_for(self, space: RowSpace) -> Wording:
        if self.wording == self._all_names:
            return self.wording
        return without_rare_labels(self._all_names, self.dataset, space.binned_row)

    def real_examples(
        self, space: RowSpace, background: TableBackground, rule: Rule, label: Any
    ) -> Examples[Any]:
        return real_examples(space, background, rule, label)

    def display_data(
        self, problem: TableProblem, measured: Measurement, evidence: Evidence
    ) -> Task[tuple[Scene, list[Notice]]]:
        rule = measured.rule
        examples = yield from made_up_examples(problem, rule, measured, self._realism, self.wording)
        row = problem.space.binned_row
        problem.space.assert_meets(rule)
        realism, wording = self._realism, self.wording_for(problem.space)
        unseen = realism.unseen_pairs(row, rule.features, row.bins(measured.source_rows))
        notices = table_notices(row, realism, rule, unseen, evidence, problem.sampler, wording)
        return table_scene(problem, rule, examples), notices

    def _label_background(self, run: Run) -> Task[TableBackground]:
        rng = self._stream(_BACKGROUND)
        background = yield from label_background(self.dataset, self._realism, self.valid, run, rng)
        if self._sampler == "realistic":
            background.pool.n_set_up = yield from background.pool.label(run, background.pool.size)
        elif self._sampler == "observed":
            background.n_set_up = len((yield from background.extended(run)).rows)
        known = background.fingerprint
        background.digest = yield from digest_of_answers(self.dataset, self.valid, run, known)
        if self._y is not None:
            truth = true_labels(known.decoder, self._y, background.classes)
            real = yield from background.extended(run)
            background.marks = Marks(real, truth[real.rows], run.training_sizes)
        return background

    def _stream(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._random_state, purpose])
