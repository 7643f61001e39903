"""The warnings that a rule about a table can earn."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Ints
from anchors_widget._utils.formatting import format_value, join_words, rounded
from anchors_widget._utils.values import is_missing
from anchors_widget.explain.notices import coverage_notices
from anchors_widget.records.evidence import Accuracy, Evidence, Notice, SamplerName
from anchors_widget.records.wording import Wording
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import NoneOf, OneOf, Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.tabular.binning.categorical import CategoricalColumn
from anchors_widget.tabular.binning.column import Column
from anchors_widget.tabular.binning.instance import BinnedInstance
from anchors_widget.tabular.diagnostics.realism import Realism, pair_in_words

_MANY_UNSEEN = 0.25
_COLUMNS_NAMED = 5
_LIKEWISE = {
    "column_kept_out": "Also kept out",
    "dates_as_text": "Also read as dates",
    "numbers_as_text": "Also read as numbers",
    "numbers_with_units": "Also with units",
    "similar_labels": "Also with such labels",
}


def table_notices(
    row: BinnedInstance,
    realism: Realism,
    rule: Rule,
    unseen: Ints,
    evidence: Evidence,
    sampler: SamplerName,
    wording: Wording,
) -> list[Notice]:
    predicates = {row.dataset.index[predicate.feature]: predicate for predicate in rule}
    return [
        *_label_notices(row, predicates),
        *_accuracy_notices(evidence.accuracy),
        *_row_notices(row, realism, wording),
        *coverage_notices(evidence, "row", sampler, _is_alone(row, rule, evidence)),
        *_pair_notices(row, realism, predicates, unseen, evidence, sampler, wording),
        *_column_notices(row.dataset.notices, rule, wording),
    ]


def _is_alone(row: BinnedInstance, rule: Rule, evidence: Evidence) -> bool:
    """Whether the explained row is in the data, and is the only row there that meets the rule."""
    if not rule or evidence.coverage != Count(1, row.dataset.table.size):
        return False
    meeting = np.flatnonzero(np.all([row.dataset.meets(each) for each in rule], axis=0))
    # The row's own value has a bin to itself in every column.
    return np.array_equal(row.bins_of_rows(meeting), [[each.bin] for each in row.binned])


def _accuracy_notices(accuracy: Accuracy | None) -> Iterator[Notice]:
    if accuracy and accuracy.is_clearly_worse:
        yield Notice(
            "less_accurate",
            "The model is clearly less often right under this rule than for other rows with this "
            "prediction: the rule's precision says how consistent the model is there, not how "
            "correct.",
        )


def _column_notices(
    notices: dict[Hashable, Notice], rule: Rule, wording: Wording
) -> Iterator[Notice]:
    """One of each kind. It is spelled out for a column of the rule, if any has it."""
    names = sorted(notices, key=lambda name: name not in rule.features)
    for code in dict.fromkeys(notices[name].code for name in names):
        first, *others = (name for name in names if notices[name].code == code)
        listed = [wording.name(name) for name in others[:_COLUMNS_NAMED]]
        listed += [f"{len(others) - len(listed):,} more"] * (len(others) > len(listed))
        more = f" {_LIKEWISE[code]}: {join_words(listed, 'and')}." if others else ""
        message = notices[first].message.replace(str(first), wording.name(first), 1)
        yield Notice(code, message + more)


def _row_notices(row: BinnedInstance, realism: Realism, wording: Wording) -> Iterator[Notice]:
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


def _label_notices(row: BinnedInstance, predicates: dict[int, Predicate]) -> Iterator[Notice]:
    for index, predicate in predicates.items():
        column, own = row.dataset.columns[index], row.binned[index].value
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


def _pair_notices(
    row: BinnedInstance,
    realism: Realism,
    predicates: Iterable[int],
    unseen: Ints,
    evidence: Evidence,
    sampler: SamplerName,
    wording: Wording,
) -> Iterator[Notice]:
    names = [wording.name(column.name) for column in row.dataset.columns]
    twins = {index: realism.pairs(index).twin for index in predicates}
    pairs = {
        frozenset((a, b)): f"{names[a]} with {names[b]}"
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
        remedy = "put them in one of groups=, or use valid="
        remedy = "use sampler='realistic', or " * (sampler == "perturbed") + remedy
        commonest = np.bincount(marked[0] * len(names) + marked[1]).argmax()
        yield Notice(
            "unseen_combinations",
            f"{marked.shape[1]:,} of {unseen.shape[1]:,} {sampler} rows combine values that "
            f"{len(row.dataset.reference):,} real rows never do, most often in "
            f"{pair_in_words(row.dataset, np.array(divmod(commonest, len(names))), wording)}: "
            f"{remedy}.",
        )
    if evidence.valid and evidence.valid.hits < 0.1 * evidence.valid.total:
        yield Notice(
            "few_valid_rows",
            f"valid accepted only {evidence.valid.hits:,} of {evidence.valid.total:,} "
            f"{sampler} rows: put columns that depend on each other in groups=.",
        )
