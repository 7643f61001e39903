"""The stored format: each record's keys, in order. To change it, see docs/json-format.md."""

from typing import get_args

from anchors_widget.records import (
    anchor_record,
    counterfactuals_record,
    evidence,
    reasons_record,
    recheck_record,
    scene,
    summary_record,
)
from anchors_widget.records.wording import Wording
from anchors_widget.results.codecs import (
    Choice,
    Codec,
    ErrorMessage,
    Key,
    ListOf,
    Nullable,
    Record,
    Value,
    Variants,
)
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Missing, NoneOf, OneOf, Patch, Range, Word
from anchors_widget.rules.rule import Rule
from anchors_widget.rules.source import Dummy, Source, Spelling

ANY, BOOL, INT, FLOAT, STR = Value(), Value(bool), Value(int), Value(float, int), Value(str)
ERROR = ErrorMessage(str)

_SOURCE = Record(
    Source,
    position=Nullable(INT),
    spelling=Nullable(Choice(*get_args(Spelling))),
    dummies=ListOf(Record(Dummy, label=ANY, column=ANY, position=INT)),
    compared_as=Nullable(STR),
)
_ON_COLUMN = {"feature": ANY, "or_missing": BOOL, "source": _SOURCE}
PREDICATE = Variants(
    range=Record(Range, **_ON_COLUMN, low=ANY, high=ANY, low_closed=BOOL, high_closed=BOOL),
    one_of=Record(
        OneOf, **_ON_COLUMN, values=ListOf(ANY), span=Nullable(Choice("from", "up_to", "between"))
    ),
    none_of=Record(NoneOf, **_ON_COLUMN, values=ListOf(ANY)),
    missing=Record(Missing, feature=ANY, source=_SOURCE, negated=BOOL),
    word=Record(
        Word,
        feature=ANY,
        word=STR,
        times=INT,
        whole=BOOL,
        any_case=Key(BOOL, optional=True),
        position=Key(Nullable(INT), optional=True),
        joint=Key(Nullable(STR), optional=True),
    ),
    patch=Record(Patch, feature=ANY, mask=ANY, pixels=ANY),
)
RULE = ListOf(PREDICATE, build=Rule)

COUNT = Record(Count, hits=INT, total=INT)
ACCURACY = Record(
    evidence.Accuracy, covered=COUNT, alike=COUNT, overall=COUNT, n_rows=INT, is_training_data=BOOL
)
_PAIRS = ListOf(ListOf(ANY, length=2))
_WORDING = Key(
    Record(Wording, names=_PAIRS, labels=_PAIRS, units=_PAIRS, groups=_PAIRS), optional=True
)
EVIDENCE = Record(
    evidence.Evidence,
    precision=COUNT,
    coverage=COUNT,
    real_precision=COUNT,
    base_rate=COUNT,
    confidence=FLOAT,
    certification=Nullable(COUNT),
    lower_bound=Nullable(FLOAT),
    valid=Nullable(COUNT),
    accuracy=Key(Nullable(ACCURACY), optional=True),
)
STEP = Record(
    evidence.Step,
    predicate=Nullable(PREDICATE),
    precision_count=COUNT,
    real_count=COUNT,
    coverage_count=COUNT,
)
MODEL_OUTCOME = Record(
    anchor_record.ModelOutcome,
    kind=Choice(*get_args(anchor_record.OutcomeKind)),
    label=Key(ANY, optional=True),
    bounds=Key(_PAIRS, optional=True),
    target=Key(Nullable(STR), optional=True),
    column=Key(Nullable(INT), optional=True),
)
NOTICE = Record(evidence.Notice, code=STR, message=STR)
COST = Record(evidence.Cost, calls=INT, rows=INT, seconds=FLOAT, model_seconds=FLOAT)
SETTINGS = Record(
    evidence.Settings,
    model=STR,
    reading=STR,
    data_rows=INT,
    features=INT,
    sampler=Choice(*get_args(evidence.SamplerName)),
    confidence=FLOAT,
    random_state=INT,
    version=STR,
    max_conditions=Nullable(INT),
    max_samples=Nullable(INT),
    max_seconds=Nullable(FLOAT),
    options=ListOf(ListOf(STR, length=2)),
    model_settings=Key(STR, optional=True),
    model_fingerprint=Key(STR, optional=True),
)

_DISTRIBUTION = Record(
    scene.Distribution,
    counts=ListOf(INT),
    inside=ListOf(INT),
    ends=ListOf(ANY),
    labels=ListOf(ANY),
    missing=INT,
    position=Nullable(FLOAT),
)
_FEATURE = Record(
    scene.Feature,
    name=ANY,
    value=ANY,
    kind=Choice(*get_args(scene.Kind)),
    offered=BOOL,
    distribution=Nullable(_DISTRIBUTION),
    positions=ListOf(INT),
    dummy_labels=ListOf(ANY),
    shares=Key(ListOf(FLOAT), optional=True),
)
_EXAMPLE = Record(
    scene.Example,
    input=ANY,
    prediction=STR,
    unseen=Nullable(STR),
    telling=Key(ListOf(INT), optional=True),
    score=Key(Nullable(FLOAT), optional=True),
)
_EXAMPLES = Record(
    scene.Examples, flips=ListOf(_EXAMPLE), holds=ListOf(_EXAMPLE), flips_share=Nullable(STR)
)
_COLUMN_TYPE = Record(
    scene.ColumnType, name=ANY, dtype=STR, categories=Nullable(ListOf(ANY)), ordered=BOOL
)
_FILL_OFFER = Record(scene.FillOffer, fill=ANY, name=STR, holds=COUNT)
_IN_SCENE: dict[str, Codec | Key] = {
    "features": ListOf(_FEATURE),
    "perturbed": _EXAMPLES,
    "real": _EXAMPLES,
    "withheld": BOOL,
    "is_shareable": Key(BOOL, optional=True),
}
_SCENE = Variants(
    table=Record(
        scene.TableScene, **_IN_SCENE, columns=ListOf(_COLUMN_TYPE), row=ListOf(ANY), label=ANY
    ),
    text=Record(scene.TextScene, **_IN_SCENE, pieces=ListOf(STR), label=Key(ANY, optional=True)),
    image=Record(
        scene.ImageScene,
        **_IN_SCENE,
        image=ANY,
        segments=ANY,
        fill_offer=Key(Nullable(_FILL_OFFER), optional=True),
    ),
)

CONTRIBUTION = Record(
    summary_record.Contribution,
    adds=COUNT,
    coverage=COUNT,
    precision=COUNT,
    seed_rows=Key(ListOf(INT), optional=True),
)
CLASS_COVERAGE = Record(summary_record.ClassCoverage, outcome=STR, covered=COUNT)
DISAGREEMENT = Record(summary_record.Disagreement, first=INT, second=INT, rows=INT)
FEATURE_USE = Record(
    summary_record.FeatureUse,
    name=ANY,
    anchors=COUNT,
    importance=Nullable(FLOAT),
    flips=Key(Nullable(COUNT), optional=True),
)

MODEL_SCORE = Record(
    reasons_record.ModelScore,
    name=STR,
    value=FLOAT,
    cutoffs=ListOf(FLOAT),
    is_probability=BOOL,
    is_close=BOOL,
)
REASON = Record(
    reasons_record.Reason,
    feature=ANY,
    value=ANY,
    effect=FLOAT,
    error=FLOAT,
    is_clear=BOOL,
    lower=Key(Nullable(FLOAT), optional=True),
    higher=Key(Nullable(FLOAT), optional=True),
)
DIFFERENCE = Record(counterfactuals_record.Difference, feature=ANY, old=ANY, new=ANY)
COUNTERFACTUAL = Record(
    counterfactuals_record.Counterfactual,
    differences=ListOf(DIFFERENCE),
    prediction=ANY,
    outcome=STR,
    score=Nullable(FLOAT),
    distance=FLOAT,
    columns=ListOf(ANY),
    row=ListOf(ANY),
    changed=ListOf(INT),
    is_borrowed=BOOL,
    has_own_score=Key(BOOL, optional=True),
)
FLIP_POINT = Record(
    counterfactuals_record.FlipPoint,
    feature=ANY,
    tried=INT,
    differences=ListOf(DIFFERENCE),
    outcome=STR,
    is_borrowed=BOOL,
    withheld=Key(Nullable(Choice(*get_args(counterfactuals_record.Withheld))), optional=True),
)
RULE_CHECK = Record(
    recheck_record.RuleCheck,
    verdict=Choice(*get_args(recheck_record.RecheckVerdict)),
    label=ANY,
    rule=Nullable(RULE),
    prediction=ANY,
    outcome=STR,
    threshold=Nullable(FLOAT),
    sampler=Nullable(Choice(*get_args(evidence.SamplerName))),
    stored_precision=Nullable(FLOAT),
    stored_coverage=Nullable(FLOAT),
    stored_model=STR,
    was_certified=BOOL,
    precision=COUNT,
    lower_bound=FLOAT,
    upper_bound=FLOAT,
    real_precision=COUNT,
    coverage=COUNT,
    row_outcome=Nullable(STR),
    note=STR,
    error=Key(Nullable(ERROR), optional=True),
)
FAILURE = Record(dict, error=STR, label=Key(ANY, optional=True))  # a line of JSON Lines


# These are given their classes, whose modules import this one.
def anchor(cls: type) -> Record:
    return Record(
        cls,
        prediction=ANY,
        outcome=STR,
        score=Nullable(FLOAT),
        rule=RULE,
        status=Choice(*get_args(evidence.Status)),
        stop_reason=Choice(*get_args(evidence.StopReason)),
        threshold=FLOAT,
        evidence=EVIDENCE,
        steps=ListOf(STEP),
        warnings=ListOf(NOTICE),
        settings=SETTINGS,
        scene=_SCENE,
        cost=COST,
        cutoffs=Key(ListOf(FLOAT), optional=True),
        score_range=Key(Nullable(ListOf(FLOAT, length=2)), optional=True),
        wording=_WORDING,
        model_outcome=Key(Nullable(MODEL_OUTCOME), optional=True),
    )


def summary(cls: type, anchor_cls: type) -> Record:
    return Record(
        cls,
        anchors=ListOf(anchor(anchor_cls)),
        contributions=ListOf(CONTRIBUTION),
        covered=COUNT,
        agreeing=COUNT,
        classes=ListOf(CLASS_COVERAGE),
        disagreements=ListOf(DISAGREEMENT),
        uncovered=ListOf(INT),
        features=ListOf(FEATURE_USE),
        importance_source=STR,
        certified=COUNT,
        held_out=BOOL,
        data_rows=Key(Nullable(INT), optional=True),
        sample=Key(ListOf(INT), optional=True),
        is_saturated=Key(BOOL, optional=True),
        errors=Key(_PAIRS, optional=True),
        interrupted=Key(BOOL, optional=True),
    )


def reasons(cls: type) -> Record:
    return Record(
        cls,
        prediction=ANY,
        outcome=STR,
        model_score=Nullable(MODEL_SCORE),
        unit=Choice(*get_args(reasons_record.EffectUnit)),
        direction=INT,
        features=ListOf(REASON),
        n=INT,
        orders=INT,
        wording=_WORDING,
        baseline=Key(Nullable(FLOAT), optional=True),
        compared_with_all=Key(BOOL, optional=True),
    )


def counterfactuals(cls: type) -> Record:
    return Record(
        cls,
        prediction=ANY,
        outcome=STR,
        model_score=Nullable(MODEL_SCORE),
        wanted=Nullable(STR),
        found=ListOf(COUNTERFACTUAL),
        flip_points=ListOf(FLIP_POINT),
        limits=ListOf(STR),
        tried=INT,
        wording=_WORDING,
    )


def recheck(cls: type) -> Record:
    return Record(
        cls,
        checks=ListOf(RULE_CHECK),
        model=STR,
        data_rows=INT,
        wording=_WORDING,
        interrupted=Key(BOOL, optional=True),
    )


def case(cls: type, anchor: Record, reasons: Record, counterfactuals: Record) -> Record:
    return Record(
        cls,
        label=ANY,
        anchor=Nullable(anchor),
        reasons=Nullable(reasons),
        counterfactuals=Nullable(counterfactuals),
        error=Nullable(ERROR),
        truth=ANY,
        is_right=Nullable(BOOL),
        accuracy=Nullable(ACCURACY),
    )


def review(cls: type, case: Record, summary: Record) -> Record:
    return Record(
        cls,
        cases=ListOf(case),
        summary=Nullable(summary),
        groups=ListOf(ListOf(ANY, length=2)),
        index_names=ListOf(ANY),
        interrupted=BOOL,
    )
