"""Testing a stored anchor against another model or other data.

The test keeps the anchor's stored outcome, the THEN of its rule. So we first work out which of the
current model's outputs mean that outcome, and then measure the rule's precision again.
"""

import math
import operator
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import exact_percent, format_value, join_words, plural
from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.types import Bools, Task
from anchors_widget._utils.validation import brief, check_list
from anchors_widget._utils.values import plain
from anchors_widget.explain.problem import RECHECK, stream
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.run import Run
from anchors_widget.results.anchor import Anchor, ModelOutcome
from anchors_widget.results.anchors import Anchors
from anchors_widget.results.display_data import TableScene
from anchors_widget.results.recheck import RecheckVerdict, RuleCheck
from anchors_widget.results.review import Review
from anchors_widget.results.summary import WITHHELD, Summary
from anchors_widget.rules.count import Count, count_true
from anchors_widget.rules.predicates import ColumnPredicate, NoneOf, OneOf
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import SourceRows
from anchors_widget.tabular.background import RealRows, TableBackground
from anchors_widget.tabular.data.categorical import CategoricalColumn
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.data.inference import folded
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.row_space import RowSpace

# Each interim test adds enough samples to expect this many flips at the maximum error rate.
_RECHECK_FLIPS = (100, 400, 2000)
_MAX_RECHECK_SAMPLES = 100_000  # The most samples for one interim test.
_OUTCOMES_NAMED = 5
# These options change the distribution of the samples, so a test without them is not comparable.
_SHAPING = ("groups", "valid")

_BOUND = re.compile(r" ([<>≤≥]) (-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)(?: and(?= [<≤])|$)")
_SIGNS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


class _Match(NamedTuple):
    """How to recognise a stored outcome in the current model's predictions."""

    agrees: Callable[[Predictions], Bools]
    notes: list[str]
    keeps_bounds: bool = False  # True if scores are compared with the stored cutoffs, not ours.


class _Untestable(Exception):
    """The stored rule or outcome cannot be applied to this model and data."""


def stored_anchors(given: Any) -> list[tuple[Any, Anchor | None]]:
    """Validate the argument of `recheck`, and return each anchor with its row's label.

    The anchor is None for a row that could not be explained.
    """
    if isinstance(given, Summary):  # Earlier releases stored the labels of real rows, so drop them.
        given = [
            replace(a, scene=replace(cast(TableScene, a.scene), label=None)) for a in given.anchors
        ]
    given = given.anchors if isinstance(given, Review) else given
    if isinstance(given, str | bytes | os.PathLike):
        raise TypeError(
            "anchors must be results, and not their text or a path: read them first, as with "
            "Anchors.from_jsonl(Path(...).read_text())."
        )
    anchors = [given] if isinstance(given, Anchor) else check_list("anchors", given, "Anchor")
    for position, each in enumerate(anchors):
        if each is not None and not (isinstance(each, Anchor) and each.scene.noun == "row"):
            raise TypeError(
                f"anchors must hold anchors for rows of a table; item {position} is {brief(each)}."
            )
    labels = given.to_frame().index if isinstance(given, Anchors) else [None] * len(anchors)
    return list(zip(map(plain, labels), anchors, strict=True))


def check_of(label: Any, stored: Anchor | None, outcome: RuleCheck | str | None) -> RuleCheck:
    """Return the check for one stored anchor, given its test's result or error message."""
    if stored is None:
        return RuleCheck("undecided", label, note="This row has no stored anchor.")
    if isinstance(outcome, RuleCheck):
        return outcome
    note = f"The test failed with {without_private_message(outcome)}"
    return replace(_untested(stored), note=note, error=outcome)


def _untested(stored: Anchor) -> RuleCheck:
    return RuleCheck(
        "undecided",
        cast(TableScene, stored.scene).label,
        stored.rule,
        stored.prediction,
        stored.outcome,
        stored.threshold,
        stored.settings.sampler,
        stored.evidence.precision.share,
        stored.coverage,
        stored.settings.model_in_full,
        bool(stored.evidence.certification),
    )


class Rechecker:
    """Tests stored anchors against one explainer's model and data."""

    def __init__(
        self, space_of: Callable[[Any], RowSpace], options: Collection[str], random_state: int
    ) -> None:
        self._space_of, self._options, self._random_state = space_of, options, random_state

    def check(self, stored: Anchor, background: TableBackground, run: Run) -> Task[RuleCheck]:
        try:
            return (yield from self._tested(stored, background, run))
        except _Untestable as reason:
            return replace(_untested(stored), note=str(reason))

    def _tested(self, stored: Anchor, background: TableBackground, run: Run) -> Task[RuleCheck]:
        check = _untested(stored)
        (agrees, remarks, keeps_bounds), own = (
            _match(stored, background),
            self._own_row(stored, background),
        )
        remarks += _label_notes(stored.rule, background.dataset)
        space, rule = self._space_under(stored.rule, own, background)

        def predict(source_rows: SourceRows) -> Task[Predictions]:
            return run.predict(Inputs(space.build, source_rows), "certifying")

        def count(source_rows: SourceRows) -> Task[Count]:
            if not source_rows.size:
                return Count()
            return count_true(agrees((yield from predict(source_rows))))

        def count_real(rows: RealRows) -> Task[Count]:
            return count(rows[rows.meeting(rule, labelled=True)[-1]].source_rows)

        if own:
            said = yield from predict(own.instance())
            now = f"not {stored.outcome}" if keeps_bounds else said.decoder.outcome(said.labels[0])
            check = replace(check, row_outcome=stored.outcome if agrees(said)[0] else now)

        alpha, threshold = 1 - stored.evidence.confidence, stored.threshold
        real = yield from count_real(background)
        if stored.settings.sampler == "observed":
            # Use only held-out rows, because the others may have been used to choose the rule.
            split = yield from background.split(run, self._random_state)
            counts = []
            for held_out in split.test_sets:
                counts.append((yield from count_real(held_out)))
            precision, risk = min(counts, key=lambda each: each.lower_bound(alpha)), alpha
        else:
            draw = background.sampler(space, stored.settings.sampler)
            sizes = _test_sizes(threshold, background.fingerprint.depends_on_batch)
            precision, risk = Count(), alpha / len(sizes)
            rng = stream(self._random_state, space, RECHECK)
            for size in sizes:
                precision += yield from count(draw(rule, size, rng)[0])
                if _verdict(precision, risk, threshold) != "undecided":
                    break
        verdict, notes = _verdict(precision, risk, threshold), []
        dropped = dict(stored.settings.options).keys() - set(self._options)
        lost = [f"{name}=" for name in _SHAPING if name in dropped]
        if lost and stored.settings.sampler != "observed":
            verdict = "undecided"
            notes.append(
                f"It was found with {join_words(lost, 'and')}, which this explainer lacks."
            )
        if verdict != "broken" and real.upper_bound(alpha) < threshold:
            verdict = "broken"
            notes.append(f"Only {real.hits:,} of {real.total:,} real rows under it get its THEN.")
        elif verdict == "undecided" and not notes:
            counted = plural(precision.total, f"{stored.settings.sampler} row")
            notes.append(f"{counted} cannot tell its precision from {exact_percent(threshold)}.")
        reading = background.fingerprint.decoder.describe()
        if reading != stored.settings.reading and not keeps_bounds:
            notes.append(f"The output was read as {stored.settings.reading}, and now as {reading}.")
        if not check.was_certified:
            notes.append("It was not certified when it was stored.")
        return replace(
            check,
            verdict=verdict,
            precision=precision,
            lower_bound=precision.lower_bound(risk),
            upper_bound=precision.upper_bound(risk),
            real_precision=real,
            coverage=background.coverage(rule)[-1],
            note=" ".join(notes + remarks),
        )

    def _own_row(self, stored: Anchor, background: TableBackground) -> RowSpace | None:
        """Return the anchor's own row, or None if it was withheld or no longer fits the data."""
        row, names = stored.instance, background.dataset.table.names
        if not set(names) <= set(row.index) or all(str(each) == WITHHELD for each in row):
            return None
        try:
            return self._space_of({name: row[name] for name in names})
        except (TypeError, ValueError):
            return None

    def _space_under(
        self, rule: Rule, own: RowSpace | None, background: TableBackground
    ) -> tuple[RowSpace, Rule]:
        """Return a space to sample from, and the rule as it applies to this data.

        Any row that meets the rule will do. Samples take its value only where no row of the data
        meets a condition.
        """
        dataset = background.dataset
        if gone := [str(name) for name in rule.features if name not in dataset.index]:
            raise _Untestable(f"The data has no feature {join_words(gone, 'or')} to test it on.")
        try:
            space = own or self._space_of(self._row_meeting(rule, background))
            return space, space.check_rule(rule)
        except (TypeError, ValueError) as error:
            # The error can quote the row, so we show it only if that is the anchor's own row.
            unsuited = "Its conditions do not suit the values in this data."
            raise _Untestable(str(error) if own else unsuited) from None

    def _row_meeting(self, rule: Rule, background: TableBackground) -> Any:
        dataset = background.dataset
        rows = background.all_rows
        for predicate in rule:
            assert isinstance(predicate, ColumnPredicate)
            checked = dataset.column(predicate.feature).check_predicate(predicate)
            rows = rows[dataset.meets(checked, rows)]
        if not len(rows):
            raise _Untestable("No row of the data meets it, and its own row cannot be used.")
        return dataset.table.build(dataset.whole_rows(rows[:1]))


def _label_notes(rule: Rule, dataset: Dataset) -> Iterator[str]:
    """Yield notes on the rule's labels that the data lacks or spells differently.

    A condition cannot be tested if one of its labels has a new spelling, or if none of them
    remains.
    """
    for predicate in rule:
        if not isinstance(predicate, OneOf | NoneOf) or predicate.feature not in dataset.index:
            continue
        column = dataset.column(predicate.feature)
        if isinstance(column, CategoricalColumn):
            levels = set(column.levels)
        elif isinstance(column, OrderedColumn) and column.kind == "ordered":
            levels = set(map(column.scale.value, column.distinct))
        else:
            continue
        listed = {folded(label): label for label in predicate.values}
        others = sorted(levels.difference(predicate.values), key=str)
        spellings = {listed[folded(each)]: each for each in others if folded(each) in listed}
        gone = [label for label in predicate.values if label not in levels]
        notes = [f"The data has no label {_quoted(gone)} in {column.name}."] * bool(gone)
        for label, other in spellings.items():
            shown = f"“{other}”" if column.may_show(other) else "a rare spelling"
            notes.append(f"The rule's {_quoted([label])} does not match {shown} in the data.")
        if len(gone) == len(predicate.values) or not spellings.keys().isdisjoint(gone):
            raise _Untestable(" ".join([*notes, "Use the same labels as before to test it."]))
        yield from notes


def _quoted(labels: list[Any]) -> str:
    return join_words([f"“{format_value(each)}”" for each in labels[:_OUTCOMES_NAMED]], "or")


def _match(stored: Anchor, background: TableBackground) -> _Match:
    """Find the stored outcome among the current model's, by name, by label or by its cutoffs."""
    decoder, then = background.fingerprint.decoder, stored.model_outcome or _read_old_then(stored)
    labels = decoder.labels_with(background.classes)
    now = decoder.model_outcome(labels[0])
    # We recognise one of several outputs by its name or, if it was renamed, by its position.
    is_same_output = then.target == now.target or then.column == now.column is not None

    def has_label(label: Any) -> bool:
        other = decoder.model_outcome(label)
        return is_same_output and then == replace(other, target=then.target, column=then.column)

    def has_name(label: Any) -> bool:
        said = decoder.prediction(label)
        return bool(said == stored.prediction or decoder.outcome(label) == stored.outcome)

    def by(is_meant: Callable[[Any], bool], *notes: str) -> _Match:
        def agrees(said: Predictions) -> Bools:
            codes, distinct = pd.factorize(said.labels)
            return np.array(list(map(is_meant, distinct)), dtype=bool)[codes]

        return _Match(agrees, list(notes))

    same, named = list(filter(has_label, labels)), list(filter(has_name, labels))
    if named and (not same or same[0] in named or stored.model_outcome is None):
        return by(has_name)
    # If a name moved to another class, a new model has usually renumbered its classes.
    if named and not stored.settings.model_fingerprint == background.digest != "":
        return by(has_name, f"“{stored.outcome}” is now another class, and was matched by name.")
    if same:
        return by(has_label, f"“{stored.outcome}” is now called “{decoder.outcome(same[0])}”.")
    # A band such as "price > 160,000" keeps its stored cutoffs, whatever this explainer's are.
    if then.kind == decoder.kind and (is_same_output or None in (then.target, now.target)):

        def is_within(said: Predictions) -> Bools:
            scores = np.asarray(said.scores)
            return np.asarray(np.all([_SIGNS[sign](scores, cut) for sign, cut in then.bounds], 0))

        return _Match(is_within, [], keeps_bounds=True)
    # A plain function does not list its classes, and may just have stopped predicting this one.
    if len(labels) == 1 and is_same_output and not then.bounds:
        if isinstance(now.label, str) == isinstance(then.label, str):
            return by(has_label)
        if isinstance(decoder.prediction(labels[0]), str) == isinstance(stored.prediction, str):
            return by(has_name)
    raise _Untestable(
        f"This model says {_quoted(list(map(decoder.prediction, labels)))}, and never "
        f"“{stored.outcome}”. If that is only another name, give the explainer the same "
        "class_names, target and output as before."
    )


def _read_old_then(stored: Anchor) -> ModelOutcome:
    """Parse an outcome from its text, which is all that releases up to 0.2.0 stored."""
    bounds = tuple(
        (sign.replace("≤", "<=").replace("≥", ">="), float(number.replace(",", "")))
        for sign, number in _BOUND.findall(stored.outcome)
    )
    name = _BOUND.split(stored.outcome)[0].removeprefix("probability of ")
    target = None if name in ("prediction", "probability") else name
    for kind in ("score", "probability"):
        if bounds and stored.settings.reading.startswith(f"a {kind}"):
            return ModelOutcome(kind, None, bounds, target)
    return ModelOutcome("class", stored.prediction)


def _test_sizes(threshold: float, is_expensive: bool) -> list[int]:
    """Return the size of each interim test. They are fixed, so they can share the risk equally."""
    flips = _RECHECK_FLIPS[:1] if is_expensive else _RECHECK_FLIPS
    return [min(math.ceil(each / (1 - threshold)), _MAX_RECHECK_SAMPLES) for each in flips]


def _verdict(count: Count, risk: float, threshold: float) -> RecheckVerdict:
    if count.lower_bound(risk) >= threshold:
        return "holds"
    return "broken" if count.upper_bound(risk) < threshold else "undecided"
