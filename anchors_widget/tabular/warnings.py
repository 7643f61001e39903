"""The warnings about a rule on a table.

`table_notices` collects them. Several depend on `Realism`, which knows how the features are related
in the real data.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from anchors_widget._utils.formatting import format_value, join_words, rounded
from anchors_widget._utils.privacy import MIN_ROWS
from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget._utils.values import is_missing
from anchors_widget.explain.assemble import coverage_notices
from anchors_widget.results.display_data import Wording
from anchors_widget.results.evidence import Evidence, Notice, SamplerName, advising
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf
from anchors_widget.rules.rule import Rule
from anchors_widget.tabular.data.column import Column
from anchors_widget.tabular.data.dataset import BinnedInstance, Dataset

_COLUMNS_NAMED = 5
# How a warning about one column introduces the other columns that have the same warning.
_LIKEWISE = {
    "column_kept_out": "Also kept out",
    "dates_as_text": "Also read as dates",
    "numbers_as_text": "Also read as numbers",
    "numbers_with_units": "Also with units",
    "similar_labels": "Also with such labels",
}
_LESS_ACCURATE = Notice(
    "less_accurate",
    "The model is clearly less often right under this rule than for other rows with this "
    "prediction: the rule's precision says how consistent the model is there, not how correct.",
)
_MANY_UNSEEN = 0.25  # We warn if over this share of the samples have an unseen pair of values.

_BINS = 22  # No column has more coarse bins than this.
# A pair of bins with no rows is "unseen" if independent features would put this many rows in it.
_SURPRISING = 6.0
# The rank correlation, and the Cramér's V, at which we warn about two features.
_STRONG_CORRELATION, _STRONG_ASSOCIATION = 0.8, 0.7
_STRAY_SHARE = 0.01
# To judge whether a row is isolated, we compare it and a few probe rows with this many real rows.
_NEIGHBOURS, _PROBES = 1024, 128


def table_notices(
    row: BinnedInstance,
    realism: "Realism",
    rule: Rule,
    unseen: Ints,
    evidence: Evidence,
    sampler: SamplerName,
    wording: Wording,
) -> list[Notice]:
    """Return all the warnings about a rule. `unseen` is from `Realism.unseen_pairs`."""
    return [
        *_label_notices(row, rule),
        *[_LESS_ACCURATE] * bool(evidence.accuracy and evidence.accuracy.is_clearly_worse),
        *_row_notices(row, realism, wording),
        *coverage_notices(evidence, "row", sampler, _is_alone(row, rule, evidence)),
        *_correlation_notices(row.dataset, realism, rule, wording),
        *_sample_notices(row.dataset, unseen, evidence.valid, sampler, wording),
        *_column_notices(row.dataset.notices, rule, wording),
    ]


def pair_in_words(dataset: Dataset, pair: Ints, wording: Wording) -> str | None:
    if pair[0] < 0:
        return None
    return " and ".join(wording.name(dataset.columns[index].name) for index in pair.tolist())


def _is_alone(row: BinnedInstance, rule: Rule, evidence: Evidence) -> bool:
    """Return whether the explained row is in the data, and is the only row that meets the rule."""
    if not rule or evidence.coverage != Count(1, row.dataset.table.size):
        return False
    return bool(len(row.dataset.rows_equal_to(row.row, row.dataset.rows_meeting(rule))))


def _column_notices(
    notices: dict[Hashable, Notice], rule: Rule, wording: Wording
) -> Iterator[Notice]:
    """Yield one warning of each kind, worded for a column of the rule if one has it."""
    names = sorted(notices, key=lambda name: name not in rule.features)
    for code in dict.fromkeys(notices[name].code for name in names):
        first, *others = (name for name in names if notices[name].code == code)
        listed = [wording.name(name) for name in others[:_COLUMNS_NAMED]]
        listed += [f"{len(others) - len(listed):,} more"] * (len(others) > len(listed))
        more = f" {_LIKEWISE[code]}: {join_words(listed, 'and')}." if others else ""
        texts = notices[first].message, notices[first].finding
        yield Notice(
            code, *(each.replace(str(first), wording.name(first), 1) + more for each in texts)
        )


def _row_notices(row: BinnedInstance, realism: "Realism", wording: Wording) -> Iterator[Notice]:
    """Warn if the explained row is outside the data, or far from every real row."""
    pairs = zip(row.dataset.columns, row.binned, strict=True)
    novel = [(column, binned.value) for column, binned in pairs if binned.is_novel]
    if novel:
        values = [_novel_value(column, value, wording) for column, value in novel[:3]]
        values += [f"{len(novel) - 3} more"] * (len(novel) > 3)
        is_label = all(column.kind == "category" or is_missing(value) for column, value in novel)
        yield Notice(
            "unseen_value" if is_label else "outside_data",
            f"This row lies outside the data in {join_words(values, 'and')}, "
            "where the model is guessing: check the values before you rely on the prediction.",
        )
    elif row.dataset.columns and realism.is_sparse(row.coordinates):
        yield Notice(
            "sparse_region",
            "Few real rows are like this one, so the model had little to learn from here: "
            "treat the prediction and its rule with care.",
        )


def _novel_value(column: Column, value: Any, wording: Wording) -> str:
    near = rounded(value, bounds=getattr(column, "extremes", None) or ())
    return f"{wording.name(column.name)} ({wording.cell(column.name, near)})"


def _label_notices(row: BinnedInstance, rule: Rule) -> Iterator[Notice]:
    """Warn about labels in a user's rule that the data lacks."""
    for predicate in rule:
        column = row.dataset.column(name := predicate.feature)
        if column.kind == "category" and isinstance(predicate, OneOf | NoneOf):
            own = format_value(row.binned[row.dataset.index[name]].value)
            unknown = set(predicate.values).difference(column.levels or ())
            for label in sorted({*map(format_value, unknown)} - {own}):
                message = f"No row has “{label}” as its {name}: check the rule's spelling."
                yield Notice("unknown_label", message)


def _correlation_notices(
    dataset: Dataset, realism: "Realism", rule: Rule, wording: Wording
) -> Iterator[Notice]:
    pairs: dict[frozenset[int], str] = {}
    for index in map(dataset.index.__getitem__, rule.features):
        if (other := realism.pairs(index).correlated) is not None:
            names = (wording.name(dataset.columns[each].name) for each in (index, other))
            pairs.setdefault(frozenset((index, other)), " with ".join(names))
    if pairs:
        yield advising(
            "correlated_feature",
            f"Features of the rule are strongly correlated with others ({'; '.join(pairs.values())}"
            "), so either may stand for the same thing",
            "put all that belong together in one of groups=",
        )


def _sample_notices(
    dataset: Dataset, unseen: Ints, valid: Count | None, sampler: SamplerName, wording: Wording
) -> Iterator[Notice]:
    """Warn if many samples are unrealistic or invalid."""
    marked, width = unseen[:, unseen[0] >= 0], len(dataset.columns)
    if marked.shape[1] > _MANY_UNSEEN * unseen.shape[1]:
        commonest = np.array(divmod(np.bincount(marked[0] * width + marked[1]).argmax(), width))
        remedy = "use sampler='realistic', or " * (sampler == "perturbed")
        yield advising(
            "unseen_combinations",
            f"{marked.shape[1]:,} of {unseen.shape[1]:,} made-up rows combine values that "
            f"{len(dataset.reference):,} real rows never do, most often in "
            f"{pair_in_words(dataset, commonest, wording)}",
            f"{remedy}put them in one of groups=, or use valid=",
        )
    if valid and valid.hits < 0.1 * valid.total:
        yield advising(
            "few_valid_rows",
            f"valid accepted only {valid.hits:,} of {valid.total:,} made-up rows",
            "put columns that depend on each other in groups=",
        )


class Pairs(NamedTuple):
    """How one feature is related to each of the others."""

    unseen: Bools  # Indexed by the other feature, this feature's bin, and the other's bin.
    correlated: int | None  # The most strongly associated feature, if the association is strong.


class Realism:
    """Statistics of the real rows, for judging whether a row or a sample is realistic."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._pairs: dict[int, Pairs] = {}

    def pairs(self, index: int) -> Pairs:
        if index not in self._pairs:
            self._pairs[index] = self._count_pairs(index)
        return self._pairs[index]

    def unseen_pairs(self, row: BinnedInstance, features: Iterable[Hashable], bins: Ints) -> Ints:
        """Find a pair of features in each sample whose values never occur together in the data.

        The first feature is one of `features`. The result has shape (2, n_samples), with -1 for a
        sample that has no such pair.
        """
        found = np.full((2, bins.shape[1]), -1)
        binned, columns = row.binned, self._dataset.columns
        # Skip values that the data lacks altogether, which have their own warning.
        known = np.array([not each.is_novel for each in binned], dtype=bool)

        @cache
        def bins_of(index: int) -> Ints:
            return np.asarray(columns[index].coarse[binned[index].parents].take(bins[index]))

        for index in map(self._dataset.index.__getitem__, features):
            unseen = self.pairs(index).unseen
            others = np.flatnonzero(unseen.any(axis=(1, 2)) & known & known[index])
            if len(others):
                spots = bins_of(index) * _BINS + np.array(list(map(bins_of, others.tolist())))
                flags = unseen.reshape(-1).take(spots + others[:, None] * _BINS**2)
                new = np.flatnonzero(flags.any(axis=0) & (found[0] < 0))
                found[0, new], found[1, new] = index, others[flags[:, new].argmax(axis=0)]
        return found

    def is_sparse(self, coordinates: Floats) -> bool:
        """Return whether a row is much further from its nearest neighbour than real rows are."""
        real = self._neighbours

        def distances(point: Floats) -> Floats:
            return np.asarray(np.minimum(np.abs(real - point.astype(np.float32)), 1).sum(axis=0))

        # A real row is its own nearest neighbour, so we take its second nearest.
        usual = (np.sort(distances(point[:, None]))[1:2] for point in real.T[:_PROBES])
        distance = distances(coordinates).min()
        return all(distance > 1.25 * each.min(initial=np.inf) + 0.05 for each in usual)

    def _count_pairs(self, index: int) -> Pairs:
        dataset, bins = self._dataset, self._bins
        scaled = bins[index].astype(np.intp) * _BINS
        counts = np.array([np.bincount(scaled + other, minlength=_BINS**2) for other in bins])
        shares = counts.reshape(-1, _BINS, _BINS) / bins.shape[1]
        own, others = shares.sum(axis=2, keepdims=True), shares.sum(axis=1, keepdims=True)
        unrelated = own * others
        # With many features some pairs are empty by chance, so we require more evidence.
        surprising = _SURPRISING + max(np.log(len(bins) / 10), 0)
        unseen = (shares == 0) & (unrelated * bins.shape[1] >= surprising)

        # Ignore tiny bins, so that stray rows such as repeated headers cause no correlation.
        least = max(MIN_ROWS / bins.shape[1], _STRAY_SHARE)
        shares = shares * ((own >= least) & (others >= least))
        shares /= shares.sum(axis=(1, 2), keepdims=True) + 1e-12
        own, others = shares.sum(axis=2, keepdims=True), shares.sum(axis=1, keepdims=True)
        unrelated = own * others
        # Compute the rank correlation, for ordered features, and the bias-corrected Cramér's V.
        ranks = [np.cumsum(m, axis=a) - m / 2 - 0.5 for m, a in ((own, 1), (others, 2))]
        spreads = (own * ranks[0] ** 2).sum(axis=(1, 2)) * (others * ranks[1] ** 2).sum(axis=(1, 2))
        correlation = (shares * ranks[0] * ranks[1]).sum(axis=(1, 2)) / np.sqrt(spreads + 1e-12)
        sizes = np.array([(own > 0).sum(axis=(1, 2)), (others > 0).sum(axis=(1, 2))]) - 1
        bias = sizes.prod(axis=0) / bins.shape[1]
        phi = (shares**2 / (unrelated + 1e-12)).sum(axis=(1, 2)) - 1 - bias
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

    @cached_property
    def _neighbours(self) -> Floats:
        rows = self._dataset.reference[:_NEIGHBOURS]
        coordinates = [column.coordinates(rows) for column in self._dataset.columns]
        return np.array(coordinates, dtype=np.float32).reshape(-1, len(rows))

    @cached_property
    def _bins(self) -> Ints:
        rows = np.sort(self._dataset.reference)
        columns = self._dataset.columns
        return np.array([each.coarse.astype(np.uint8).take(each.bins(rows)) for each in columns])
