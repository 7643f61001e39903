"""Testing a stored anchor against another model or other data.

The test keeps the anchor's stored outcome, the THEN of its rule. So we first work out which of the
current model's outputs mean that outcome, and then measure the rule's precision again.
"""

import math
import operator
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import exact_percent, format_value, join_words, plural
from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.types import Bools, Task
from anchors_widget._utils.validation import brief, check_list
from anchors_widget._utils.values import folded, plain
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
from anchors_widget.tabular.data.dataset import Dataset
from anchors_widget.tabular.row_space import RowSpace

# Each interim test adds enough samples to expect this many flips at the maximum error rate.
_RECHECK_FLIPS = (100, 400, 2000)
_MAX_RECHECK_SAMPLES = 100_000  # The most samples for one interim test.
_REAL_SHARE, _TEST_SHARE = 0.2, 0.7  # Of a budget, for real rows and for held-out ones.
_OUTCOMES_NAMED = 5
_STAGE = "testing the rule"
_USE_SAME_LABELS = "Use the same labels as before to test it."
# These options change the distribution of the samples, so a test without them is not comparable.
_SHAPING = ("groups", "valid")

_BOUND = re.compile(r" ([<>≤≥]) (-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)(?: and(?= [<≤])|$)")
_SIGNS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


class _Match(NamedTuple):
    """How to recognise a stored outcome in the current model's predictions."""

    agrees: Callable[[Predictions], Bools]
    notes: list[str]
    by_bounds: bool = False  # True if scores are compared with the stored cutoffs, not ours.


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


def check_again(
    stored: Anchor,
    background: TableBackground,
    space_of: Callable[[Any], RowSpace],
    options: Collection[str],
    random_state: int,
    run: Run,
) -> Task[RuleCheck]:
    """Test a stored anchor. `options` names the options that the explainer was given."""
    check, own = _untested(stored), _own_row(stored, background.dataset, space_of)
    if isinstance(match := _match(stored, background), str):
        return replace(check, note=match)
    remarks, are_labels_known = _label_notes(stored.rule, background.dataset)
    if not are_labels_known:
        return replace(check, note=" ".join([*remarks, _USE_SAME_LABELS]))
    if isinstance(applied := _applied(stored.rule, own, background, space_of), str):
        return replace(check, note=applied)
    (space, rule), sampler = applied, stored.settings.sampler

    def count(source_rows: SourceRows) -> Task[Count]:
        if not source_rows.size:
            return Count()
        said = yield from run.predict(Inputs(space.build, source_rows), _STAGE)
        return count_true(match.agrees(said))

    def count_real(rows: RealRows, share: float) -> Task[Count]:
        meeting = rows[rows.meeting(rule, labelled=True)[-1]]
        return count(meeting[: run.share(len(meeting.rows), share)].source_rows)

    if own:
        said = yield from run.predict(Inputs(own.build, own.instance()), _STAGE)
        now = f"not {stored.outcome}" if match.by_bounds else said.decoder.outcome(said.labels[0])
        check = replace(check, row_outcome=stored.outcome if match.agrees(said)[0] else now)

    alpha, threshold = 1 - stored.evidence.confidence, stored.threshold
    real = yield from count_real(background, _REAL_SHARE)
    if sampler == "observed":
        # Use only held-out rows, because the others may have been used to choose the rule.
        counts, test_sets = [], background.held_out(random_state)
        for held_out in test_sets:
            counts.append((yield from count_real(held_out, _TEST_SHARE / len(test_sets))))
        precision, risk = min(counts, key=lambda each: each.lower_bound(alpha)), alpha
    else:
        # The interim tests have fixed sizes, so they can share the risk equally.
        tests = _RECHECK_FLIPS[:1] if background.fingerprint.depends_on_batch else _RECHECK_FLIPS
        sizes = [min(math.ceil(flips / (1 - threshold)), _MAX_RECHECK_SAMPLES) for flips in tests]
        # Under a budget one large test is the strongest. The check of the model came before it.
        most = run.rows_left - len(background.fingerprint.inputs)
        sizes = sizes if sum(sizes) <= most else [most]
        precision, risk = Count(), alpha / len(sizes)
        draw, rng = background.sampler(space, sampler), stream(random_state, space, RECHECK)
        for size in sizes:
            precision += yield from count(draw(rule, size, rng)[0])
            if not precision.lower_bound(risk) < threshold <= precision.upper_bound(risk):
                break
    check = replace(check, precision=precision, real_precision=real)
    low, high = precision.lower_bound(risk), precision.upper_bound(risk)
    check = replace(check, lower_bound=low, upper_bound=high)
    verdict, notes = _verdict(stored, check, options)
    reading = background.fingerprint.decoder.describe()
    if reading != stored.settings.reading and not match.by_bounds:
        notes.append(f"The output was read as {stored.settings.reading}, and now as {reading}.")
    if not check.was_certified:
        notes.append("It was not certified when it was stored.")
    note = " ".join([*notes, *match.notes, *remarks])
    return replace(check, verdict=verdict, coverage=background.coverage(rule)[-1], note=note)


def _verdict(
    stored: Anchor, check: RuleCheck, options: Collection[str]
) -> tuple[RecheckVerdict, list[str]]:
    """Judge a rule by its new counts, and give any reason that the counts do not show."""
    threshold, real, sampler = stored.threshold, check.real_precision, stored.settings.sampler
    given = dict(stored.settings.options) if sampler != "observed" else {}
    lost = join_words([f"{name}=" for name in _SHAPING if name in given.keys() - options], "and")
    notes = [f"It was found with {lost}, which this explainer lacks."] if lost else []
    if check.upper_bound < threshold and not lost:
        return "broken", []
    if real.upper_bound(1 - stored.evidence.confidence) < threshold:
        notes.append(f"Only {real.hits:,} of {real.total:,} real rows under it get its THEN.")
        return "broken", notes
    if check.lower_bound >= threshold and not lost:
        return "holds", []
    rows = plural(check.precision.total, f"{sampler} row")
    too_few = f"{rows} cannot tell its precision from {exact_percent(threshold)}."
    return "undecided", notes or [too_few]


def _own_row(
    stored: Anchor, dataset: Dataset, space_of: Callable[[Any], RowSpace]
) -> RowSpace | None:
    """Return the anchor's own row, or None if it was withheld or no longer fits the data."""
    row, names = stored.instance, dataset.table.names
    if set(names) <= set(row.index) and any(str(each) != WITHHELD for each in row):
        with suppress(TypeError, ValueError):
            return space_of({name: row[name] for name in names})
    return None


def _applied(
    rule: Rule,
    own: RowSpace | None,
    background: TableBackground,
    space_of: Callable[[Any], RowSpace],
) -> tuple[RowSpace, Rule] | str:
    """Return a space to sample from and the rule as it applies to this data, or why there is none.

    Any row that meets the rule will do. Samples take its value only where no row of the data meets
    a condition.
    """
    dataset = background.dataset
    if gone := [str(name) for name in rule.features if name not in dataset.index]:
        return f"The data has no feature {join_words(gone, 'or')} to test it on."
    try:
        if not (space := own):
            rows = background.all_rows
            for each in cast(Sequence[ColumnPredicate], rule):
                rows = rows[dataset.meets(dataset.column(each.feature).check_predicate(each), rows)]
            if not len(rows):
                return "No row of the data meets it, and its own row cannot be used."
            space = space_of(dataset.table.take(rows[:1]))
        return space, space.check_rule(rule)
    except (TypeError, ValueError) as error:
        # The error can quote the row, so we show it only if that is the anchor's own row.
        return str(error) if own else "Its conditions do not suit the values in this data."


def _label_notes(rule: Rule, dataset: Dataset) -> tuple[list[str], bool]:
    """Note the rule's labels that the data lacks or spells differently, and say if it is testable.

    It is not if a label has a new spelling, or if none of a condition's labels remains.
    """
    notes, is_testable = [], True
    for each in rule:
        column = dataset.column(each.feature) if each.feature in dataset.index else None
        if not isinstance(each, OneOf | NoneOf) or column is None or column.levels is None:
            continue
        levels = set(map(column.scale.value, column.distinct))
        listed = {folded(label): label for label in each.values}
        others = sorted(levels.difference(each.values), key=str)
        spellings = {listed[folded(other)]: other for other in others if folded(other) in listed}
        gone = [label for label in each.values if label not in levels]
        notes += [f"The data has no label {_quoted(gone)} in {column.name}."] * bool(gone)
        for label, other in spellings.items():
            shown = f"“{other}”" if column.may_show(other) else "a rare spelling"
            notes.append(f"The rule's {_quoted([label])} does not match {shown} in the data.")
        is_testable &= len(gone) < len(each.values) and spellings.keys().isdisjoint(gone)
    return notes, is_testable


def _quoted(labels: list[Any]) -> str:
    return join_words([f"“{format_value(each)}”" for each in labels[:_OUTCOMES_NAMED]], "or")


def _match(stored: Anchor, background: TableBackground) -> _Match | str:
    """Find the stored outcome among the current model's, or else say why it is not there."""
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

        return _Match(is_within, [], by_bounds=True)
    # A plain function does not list its classes, and may just have stopped predicting this one.
    if len(labels) == 1 and is_same_output and not then.bounds:
        if isinstance(now.label, str) == isinstance(then.label, str):
            return by(has_label)
        if isinstance(decoder.prediction(labels[0]), str) == isinstance(stored.prediction, str):
            return by(has_name)
    return (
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
