"""The steps of finding an anchor that are particular to a table, from set-up to examples."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Ints, Task
from anchors_widget.explain.assemble import Display
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.problem import Measurement
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.explain.search import NewProposer, Search
from anchors_widget.explain.session import Session
from anchors_widget.explain.trial import measure_rule
from anchors_widget.model.run import ModelCache, Run
from anchors_widget.results.display_data import Examples, Names, Units, Wording
from anchors_widget.results.evidence import Evidence, SamplerName, StopReason
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search.conditions import better_side
from anchors_widget.search.proposer import Proposer
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import InitialFit
from anchors_widget.tabular.background import (
    RealRows,
    TableBackground,
    TableProblem,
    digest_of_answers,
    label_background,
    label_rows,
    valid_rows,
)
from anchors_widget.tabular.counterfactuals.constraints import (
    Limits,
    features_named,
    protected_names,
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
from anchors_widget.tabular.fitted_columns import can_predict, check_against_training, check_index
from anchors_widget.tabular.observed_search import find_observed, measure_observed
from anchors_widget.tabular.row_space import RowSpace
from anchors_widget.tabular.shapley import Comparison
from anchors_widget.tabular.warnings import Realism, table_notices

TableSession: TypeAlias = Session[RowSpace, TableBackground]

_SEARCHED_ROWS = 4096  # real rows that rules are compared on
_DATA, _BACKGROUND = range(2)  # separate random streams
_REALISTIC_NEEDS = 3  # times as many rows, since its samples come only from rows near the rule
_POOL_SHARE = 0.3  # of max_samples, for realistic samples that set-up did not label
_POOL_BUDGET = 16_000  # a smaller one leaves too few such samples to count in
_FEWEST_ROWS = 20  # for a rule to be certified


class BaseTabularExplainer(Explainer[RowSpace, TableBackground]):
    """Implements the steps that `Explainer` leaves to each kind of input."""

    noun = "row"
    samplers: ClassVar[tuple[SamplerName, ...]] = ("perturbed", "realistic", "observed")

    # `TabularExplainer` sets these from its arguments.
    _table: Table
    _valid: Callable[[Any], Any] | None
    _positional: bool
    _y: Array | None
    _naming: tuple[Names | None, Units | None, Hashable]
    _given_limits: tuple[Iterable[Hashable] | None, Mapping[Any, Any] | None]
    _protected: list[Hashable]

    def _set_up(self, random_state: int) -> None:
        rng, table = np.random.default_rng([random_state, _DATA]), self._table
        columns = map(self._options.get, ("categorical", "exclude", "groups"))
        self._dataset = Dataset(table, ColumnOptions(table.names, *columns), rng)
        protected = features_named(self._dataset, "protected", self._protected)
        self._limits = Limits(protected=protected).overridden(self._dataset, *self._given_limits)
        rows_scored = self.rows_scored
        check_against_training(self._predictor, table)
        smoothed, extreme = self._dataset.smoothed(rng)
        # A model that only takes the values that it has seen, or their range, gets no others.
        if can_predict(self._predictor, smoothed.table, valid_rows(smoothed, self._valid, extreme)):
            self._dataset = smoothed
        self._rows_for_checks = self.rows_scored - rows_scored
        wording = table_wording(self._dataset, *self._naming)
        self._all_names = replace(
            wording, protected=protected_names(self._dataset, self._protected)
        )
        self._wording = without_rare_labels(self._all_names, self._dataset)
        self._realism = Realism(self._dataset)
        self._comparisons = ModelCache[dict[Any, Comparison]]()
        super()._set_up(random_state)

    def split(self, rows: Any) -> Sequence[Any]:
        return split_rows(rows)

    def _split_copy(self, rows: Any) -> Sequence[Any]:
        return split_rows(copy_rows(rows))

    def _index_labels(self, inputs: Sequence[Any]) -> list[Any]:
        return index_labels(inputs)

    def _space(self, row: Any) -> RowSpace:
        values, label = read_row(row, self._table.names, self._positional)
        return RowSpace(self._dataset, self._valid, values, label)

    def _label_background(self, run: Run) -> Task[TableBackground]:
        rng, dataset = np.random.default_rng([self.random_state, _BACKGROUND]), self._dataset
        run.meter.allowance -= self._rows_for_checks
        background = yield from label_background(dataset, self._realism, self._valid, run, rng)
        if background.fingerprint.depends_on_batch:
            rows_scored = self.rows_scored
            check_index(self._predictor, dataset.table, batch_size=1)
            run.meter.allowance -= self.rows_scored - rows_scored
        background.digest = yield from digest_of_answers(background, run)
        if self.sampler == "realistic":
            size = min(background.pool.size, run.rows_left)
            background.pool.n_set_up = yield from background.pool.label(run, size)
        elif self.sampler == "observed":
            real = yield from background.extended(run, background.n_set_up + run.rows_left)
            background.n_set_up = len(real.rows)
        if self._y is not None:
            yield from background.mark(self._y, run)
        return background

    def _rows_of(self, data: Any) -> tuple[Dataset, Ints]:
        """Other data as a dataset, and a sample of its valid rows."""
        rng = np.random.default_rng([self.random_state, _DATA])
        dataset = self._dataset.over(table_like(self._dataset.table, data), rng)
        if not len(rows := valid_rows(dataset, self._valid, dataset.reference)):
            raise ValueError("valid rejects every row of data.")
        return dataset, rows

    def _label(self, data: Any, run: Run) -> Task[RealRows]:
        dataset, rows = self._rows_of(data)
        real = yield from label_rows(dataset, rows[: run.share(len(rows), 1 / 2)], run, "measuring")
        real.features_with_gaps = {column.name for column in dataset.columns if column.has_missing}
        return real

    def _choose_sampler(self, problem: TableProblem) -> None:
        problem.draw = problem.background.sampler(problem.space, problem.sampler)
        size: float = self._table.size
        if problem.sampler == "realistic":
            size /= problem.background.pool.joint.rows_a_person * _REALISTIC_NEEDS
        if problem.sampler != "observed":  # which tests on real rows, and so needs no margin
            problem.plan = replace(problem.plan, flip_rate_share=flip_rate_share(size))

    def _initial_fit(
        self, problem: TableProblem, samples: LabelledSamples, checks: RuleChecks, label: Any
    ) -> InitialFit:
        space, background, weights = problem.space, problem.background, None
        checks.remember(background.source_rows, background.labels == label)
        if samples.decision_scores is not None:
            samples = background.with_scored(samples, space, label)
        elif prior := background.prior(label):  # split each weight among the row's own finer bins
            starts = zip(space.binned_row.binned, prior.offsets, strict=False)
            parents = [value.parents + start for value, start in starts]
            weights = prior.weights.take(np.concatenate([*parents, [-1]]))
        searched = space.search_space(*background.first_rows(_SEARCHED_ROWS, label))
        return InitialFit(searched, samples, weights)

    def _find(self, problem: TableProblem) -> Task[Measurement | StopReason]:
        if problem.sampler == "observed":
            return (yield from find_observed(problem))
        new_proposer: NewProposer = Proposer
        has_pool = problem.sampler == "realistic" and (self._budget or _POOL_BUDGET) >= _POOL_BUDGET
        if has_pool and problem.state.proposer is None:
            # Samples that set-up left unlabelled are charged even if an earlier call has labelled
            # them, so that the result does not depend on earlier calls.
            budget, pool = problem.budget, problem.background.pool
            more = budget.take(int(min(pool.size - pool.n_set_up, budget.samples * _POOL_SHARE)))
            size = yield from pool.label(problem.run, pool.n_set_up + more)
            new_proposer = partial(pool.proposer, problem, size)
        found = yield from Search(problem, new_proposer).run()
        # A few rows may show every label of a column, but they cannot show how a number varies.
        measures = (
            isinstance(c, OrderedColumn) and not c.holds_codes for c in self._dataset.columns
        )
        if self._table.size >= _FEWEST_ROWS or not any(measures):
            return found
        if isinstance(found, Measurement):
            return replace(found, reason="too_few_rows", certificate=None)
        return "too_few_rows"

    def _measure(self, problem: TableProblem, rule: Rule) -> Task[Measurement]:
        return (measure_observed if problem.sampler == "observed" else measure_rule)(problem, rule)

    def _display(
        self, problem: TableProblem, measured: Measurement, evidence: Evidence
    ) -> Task[Display]:
        rule, row, realism = measured.rule, problem.space.binned_row, self._realism
        examples = yield from made_up_examples(problem, rule, measured, realism, self._wording)
        wording = self._wording_for(problem.space)
        unseen = realism.unseen_pairs(row, rule.features, row.bins(measured.source_rows))
        notices = table_notices(row, realism, rule, unseen, evidence, problem.sampler, wording)
        return table_scene(problem, rule, examples), notices, wording

    def _wording_for(self, space: RowSpace) -> Wording:
        """The display names that a result stores. Of the rare labels, it has only the row's own."""
        if self._wording == self._all_names:
            return self._wording
        return without_rare_labels(self._all_names, self._dataset, space.binned_row)

    def _suggest(self, session: TableSession, feature: Hashable, outcome: Any) -> Predicate:
        index, background = session.space.index_of(feature), session.background
        value = session.space.binned_row.binned[index]
        allowed = np.arange(len(value.binning.mass)) == value.bin
        if value.bin < value.binning.ordered:
            prior = None
            if background:
                name = background.fingerprint.decoder.prediction
                labels = [label for label in background.classes if name(label) == outcome]
                prior = background.prior(labels[0]) if labels else None
            weights = prior.of_feature(index)[value.parents] if prior else allowed * 1.0
            allowed = better_side(value.binning, value.bin, weights)
        return value.predicate(allowed)

    def _real_examples(self, session: TableSession, rule: Rule, label: Any) -> Examples[Any]:
        assert session.background is not None
        return real_examples(session.space, session.background, rule, label)
