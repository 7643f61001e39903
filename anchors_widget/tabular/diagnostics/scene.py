"""The examples, distributions and warnings that go with a rule about a table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from anchors_widget._utils.arrays import Array, Floats, Ints
from anchors_widget._utils.formatting import format_value, join_words
from anchors_widget._utils.values import is_missing
from anchors_widget.explain.case import Donors, Measurement, Target
from anchors_widget.explain.examples import choose_examples
from anchors_widget.explain.notices import coverage_notices
from anchors_widget.records.evidence import Evidence, Notice
from anchors_widget.records.scene import ColumnType, Example, Examples, Feature, TableScene
from anchors_widget.rules.predicates import ColumnPredicate, NoneOf, OneOf
from anchors_widget.rules.rule import Rule
from anchors_widget.search.contrast import what_flips_share
from anchors_widget.tabular.background import RealRows, whole_rows
from anchors_widget.tabular.binning.categorical import CategoricalColumn
from anchors_widget.tabular.binning.instance import BinnedInstance
from anchors_widget.tabular.diagnostics.realism import BINS, Realism

_MANY_UNSEEN = 0.25
_REAL_ROWS_LOOKED_AT = 1500


class Report:
    def __init__(
        self,
        placement: BinnedInstance,
        realism: Realism,
        rule: Rule,
        target: Target,
        influence: Floats,
    ) -> None:
        self._placement, self._realism, self._target = placement, realism, target
        self._dataset = placement.dataset
        self._predicates = {self._dataset.index[p.feature]: cast(ColumnPredicate, p) for p in rule}
        self._influence = influence

    def make(
        self,
        measured: Measurement,
        evidence: Evidence,
        counted: BinnedInstance,
        real: RealRows,
        label: Any,
    ) -> tuple[TableScene, list[Notice]]:
        cells = self._placement.cells(measured.picks)
        unseen = self._unseen_pairs(cells)
        real = real[:_REAL_ROWS_LOOKED_AT]
        scene = TableScene(
            columns=tuple(self._column_types()),
            row=self._placement.row,
            label=label,
            features=tuple(self._features(counted)),
            perturbed=self._examples(
                self._placement, measured.picks, measured.labels, cells, unseen
            ),
            real=self._examples(
                counted, whole_rows(counted.dataset, real.rows), real.labels, None, None
            ),
        )
        notices = [
            *self._label_notices(),
            *self._row_notices(),
            *coverage_notices(evidence, "row"),
            *self._pair_notices(unseen, evidence),
            *self._dataset.notices,
        ]
        return scene, notices

    def _column_types(self) -> Iterator[ColumnType]:
        in_rules = {position for column in self._dataset.columns for position in column.positions}
        for position, dtype in enumerate(self._placement.dtypes):
            column = self._dataset.table.column_type(position, dtype)
            # The categories of an ID column would list everyone in the data.
            private = column.categories is not None and position not in in_rules
            yield replace(column, dtype="object", categories=None) if private else column

    def _features(self, counted: BinnedInstance) -> Iterator[Feature]:
        dataset = self._dataset
        ranked = np.argsort(-self._influence, kind="stable").tolist()
        for index in ranked:
            column, placed = dataset.columns[index], counted.placed[index]
            distribution = placed.distribution(self._predicates.get(index))
            yield Feature(
                column.name,
                placed.value,
                column.kind,
                bool(dataset.offered[index]),
                distribution,
                column.positions,
                tuple(dummy.label for dummy in column.source.dummies),
            )
        in_rules = {position for column in dataset.columns for position in column.positions}
        for position, name in enumerate(dataset.table.names):
            if position not in in_rules:
                yield Feature(
                    name, self._placement.row[position], "other", False, None, (position,)
                )

    def _examples(
        self,
        placement: BinnedInstance,
        picks: Donors,
        labels: Array,
        cells: Ints | None,
        unseen: Ints | None,
    ) -> Examples[tuple[Any, ...]]:
        if not len(labels):
            return Examples()
        hits = labels == self._target.label
        weights = self._influence + self._influence.sum() / (4 * len(self._influence) + 1) + 1e-9
        flips, holds = choose_examples(
            hits, lambda chosen: weights @ placement.distances(picks[:, chosen])
        )
        chosen = [*flips, *holds]
        examples = [
            Example(
                row,
                self._target.name_of(labels[sample]),
                None if unseen is None else self._pair_in_words(unseen[:, sample]),
            )
            for sample, row in zip(chosen, placement.rows(picks[:, chosen]), strict=True)
        ]
        shared = None
        axes = [placed.axis for placed in placement.placed]
        if found := what_flips_share(
            axes, hits, lambda: placement.cells(picks) if cells is None else cells
        ):
            predicate = placement.placed[found.condition.feature].predicate(found.condition.allowed)
            shared = f"mostly where {predicate} ({found.flips.hits:,} of {found.flips.total:,})"
        return Examples(tuple(examples[: len(flips)]), tuple(examples[len(flips) :]), shared)

    def _unseen_pairs(self, cells: Ints) -> Ints:
        """For each sample, two features whose values the data never shows together, or -1."""
        found = np.full((2, cells.shape[1]), -1)
        placed, columns = self._placement.placed, self._dataset.columns
        # A value that the data lacks altogether has a warning of its own.
        known = np.array([not each.is_novel for each in placed], dtype=bool)
        bins: dict[int, Ints] = {}

        def bins_of(index: int) -> Ints:
            if index not in bins:
                bins[index] = columns[index].coarse[placed[index].parents].take(cells[index])
            return bins[index]

        for index in self._predicates:
            unseen = self._realism.pairs(index).unseen
            others = np.flatnonzero(unseen.any(axis=(1, 2)) & known & known[index])
            if len(others):
                spots = bins_of(index) * BINS + np.array(
                    [bins_of(other) for other in others.tolist()]
                )
                flags = unseen.reshape(-1).take(spots + others[:, None] * BINS**2)
                new = np.flatnonzero(flags.any(axis=0) & (found[0] < 0))
                found[0, new], found[1, new] = index, others[flags[:, new].argmax(axis=0)]
        return found

    def _pair_in_words(self, pair: Ints) -> str | None:
        if pair[0] < 0:
            return None
        return " and ".join(str(self._dataset.columns[index].name) for index in pair.tolist())

    def _row_notices(self) -> Iterator[Notice]:
        pairs = zip(self._dataset.columns, self._placement.placed, strict=True)
        novel = [(column, placed.value) for column, placed in pairs if placed.is_novel]
        if novel:
            values = [f"{column.name} ({format_value(value, 6)})" for column, value in novel[:3]]
            values += [f"{len(novel) - 3} more"] * (len(novel) > 3)
            is_label = all(
                column.kind == "category" or is_missing(value) for column, value in novel
            )
            yield Notice(
                "unseen_value" if is_label else "outside_data",
                f"This row lies outside the data in {join_words(values, 'and')}, "
                "where the model is guessing: check the values before you rely on the prediction.",
            )
        elif self._dataset.columns and self._realism.is_sparse(self._placement.own_coordinates):
            yield Notice(
                "sparse_region",
                "Few real rows are like this one, so the model had little to learn from here: "
                "treat the prediction and its rule with care.",
            )

    def _label_notices(self) -> Iterator[Notice]:
        for index, predicate in self._predicates.items():
            column, own = self._dataset.columns[index], self._placement.placed[index].value
            if isinstance(column, CategoricalColumn) and isinstance(predicate, OneOf | NoneOf):
                known = {
                    format_value(own),
                    *map(format_value, set(predicate.values) & column.code_of.keys()),
                }
                for label in sorted({*map(format_value, predicate.values)} - known):
                    yield Notice(
                        "unknown_label",
                        f"No row has “{label}” as its {column.name}: check the rule's spelling.",
                    )

    def _pair_notices(self, unseen: Ints, evidence: Evidence) -> Iterator[Notice]:
        columns = self._dataset.columns
        twins = {index: self._realism.pairs(index).twin for index in self._predicates}
        pairs = {
            frozenset((a, b)): f"{columns[a].name} with {columns[b].name}"
            for a, b in reversed(twins.items())
            if b is not None
        }
        if pairs:
            yield Notice(
                "correlated_feature",
                "Features of the rule are strongly correlated with others "
                f"({'; '.join(reversed(pairs.values()))}), "
                "so either may stand for the same thing: put all that belong together in "
                "one of groups=.",
            )
        marked = unseen[:, unseen[0] >= 0]
        if marked.shape[1] > _MANY_UNSEEN * unseen.shape[1]:
            commonest = np.bincount(marked[0] * len(columns) + marked[1]).argmax()
            yield Notice(
                "unseen_combinations",
                f"{marked.shape[1]:,} of {unseen.shape[1]:,} perturbed rows combine values that "
                f"{len(self._dataset.reference):,} real rows never do, most often in "
                f"{self._pair_in_words(np.array(divmod(commonest, len(columns))))}: "
                "use groups=, valid= or sampler='observed' for realistic rows.",
            )
        if evidence.valid and evidence.valid.hits < 0.1 * evidence.valid.total:
            yield Notice(
                "few_valid_rows",
                f"valid accepted only {evidence.valid.hits:,} of {evidence.valid.total:,} "
                "perturbed rows: put columns that depend on each other in groups=.",
            )
