"""Describe an anchor: `describe` returns all that a display shows of it."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, TypeAlias

from anchors_widget._utils.formatting import (
    exact_percent,
    format_label,
    format_number,
    format_value,
    plural,
    rounded,
)
from anchors_widget.results.anchor import Anchor, holds_real_inputs
from anchors_widget.results.display_data import Example, Examples, TableScene, TextScene, Wording
from anchors_widget.view.evidence import (
    accuracy_of,
    conditions,
    conditions_shown,
    coverage_gauge,
    for_reader,
    no_short_rule,
    precision_gauge,
    sample_of_real,
    score_and_cutoffs,
    sentence,
    step_view,
    suggests_realistic,
    verdict,
)
from anchors_widget.view.image import image_view
from anchors_widget.view.render import shorten
from anchors_widget.view.table import DrawSample, as_typed, feature_views, table_view
from anchors_widget.view.text import text_view
from anchors_widget.view.types import (
    InstanceView,
    Sample,
    SampleGroup,
    SampleSet,
    ScoreView,
    ThresholdView,
    View,
)

# A suggested cut-off lies this share of the way from the present one to the row's score. If it
# were much nearer to the score, no short rule would be precise enough.
_NEARER = 0.5

ReplacedValues: TypeAlias = Mapping[Hashable, tuple[Any, Any]]  # the original and the new value
_NO_EXAMPLE = {
    "row": "none is shown: examples have no rare values, and never vary IDs or excluded columns",
    "text": "none is shown: examples have no rare words",
    "image": "none is shown",
}
_LIMITS = ("max_conditions", "max_samples", "max_seconds")


def describe(
    result: Anchor,
    changed: ReplacedValues = MappingProxyType({}),
    most_samples: int | None = None,
    for_report: bool = False,
) -> View:
    """Describe an anchor for display.

    Parameters
    ----------
    result
        The anchor.
    changed
        For each feature that the user changed, its original value and its new one.
    most_samples : int, optional
        The most examples to show that hold, and the most that flip.
    for_report : bool
        The reader of a report cannot change anything, so leave out the editors and any advice
        about arguments.
    """
    result = result.without_examples() if holds_real_inputs(result) else result
    scene = result.scene
    instance, draw = instance_view(result)
    samples = [] if scene.withheld else [_sample_set(result, draw, scene.perturbed, most_samples)]
    label = getattr(scene, "label", None)
    return View(
        **describe_threshold(result, for_report),
        noun=scene.noun,
        label="" if label is None else shorten(format_label(label)),
        changed=[index for index, feature in enumerate(scene.features) if feature.name in changed],
        what_if=_what_if(changed, result.wording),
        outcome=result.outcome,
        score=score_view(result),
        accuracy=accuracy_of(result, "real row"),
        conditions=conditions(result),
        conditions_shown=conditions_shown(result),
        sentence=sentence(result),
        query=query_of(result),
        coverage=coverage_gauge(result),
        base=step_view(result.steps[0], result),
        features=feature_views(result, with_editors=not for_report),
        instance=instance,
        samples=samples,
    )


def describe_threshold(result: Anchor, for_report: bool = False) -> ThresholdView:
    """The part of the description that changes with the threshold while the rule stays the same."""
    return ThresholdView(
        threshold=result.threshold,
        threshold_text=exact_percent(result.threshold),
        status=result.status,
        verdict=verdict(result, with_advice=not for_report),
        no_short_rule=no_short_rule(result),
        suggests_realistic=suggests_realistic(result),
        precision=precision_gauge(result),
        warnings=list(map(for_reader if for_report else str, result.warnings)),
        facts=facts(result),
    )


def describe_real(result: Anchor, examples: Examples[Any]) -> SampleSet:
    """Describe real inputs that meet the rule. These are only ever sent to a live view."""
    return _sample_set(result, instance_view(result)[1], examples, None, is_real=True)


def instance_view(result: Anchor) -> tuple[InstanceView, DrawSample]:
    """Describe the explained input, and return a function that describes its examples."""
    scene, kept = result.scene, result.rule.features
    if isinstance(scene, TableScene):
        return table_view(scene, result.rule, result.wording)
    return (
        text_view(scene, result.rule) if isinstance(scene, TextScene) else image_view(scene, kept)
    )


def _sample_set(
    result: Anchor,
    draw: DrawSample,
    examples: Examples[Any],
    most: int | None,
    is_real: bool = False,
) -> SampleSet:
    noun, sampler, evidence = result.scene.noun, result.settings.sampler, result.evidence
    count = evidence.real_precision if is_real else evidence.precision
    # The examples shown are made up, but the figures count the sampler's own draws.
    counted = "real" if is_real else "held-out real" if sampler == "observed" else "sampled"
    among = sample_of_real(result) if is_real else ""

    def sample(example: Example[Any], holds: bool) -> Sample:
        drawn = draw(replace(example, prediction=shorten(example.prediction)), holds)
        if example.unseen:
            drawn["unseen"] = f"The data never has these values of {example.unseen} together"
        return drawn

    def group(side: str, title: str, size: int, *notes: str | None) -> SampleGroup:
        kind, shown = f"{counted} {noun}", getattr(examples, side)[:most]
        samples = [sample(each, side == "holds") for each in shown]
        if size or samples:
            tally = f"for {size:,} of {plural(count.total, kind)}{among}" if count.total else None
            order, *others = notes
            note = " · ".join(filter(None, [tally, order if shown else _NO_EXAMPLE[noun], *others]))
            return SampleGroup(title=title, note=note, samples=samples)
        note = f"in {plural(count.total, kind)}" if count.total else f"no {kind} meets the rule"
        return SampleGroup(title=f"No {side}", note=note + among, samples=[])

    flips = group("flips", "The model flips", count.misses, "nearest first", examples.flips_share)
    holds = group("holds", "The prediction holds", count.hits, "most different first")
    if is_real:
        return SampleSet(name="real", label="real", flips=flips, holds=holds)
    return SampleSet(name="perturbed", label="made-up", flips=flips, holds=holds)


def score_view(result: Anchor) -> ScoreView | None:
    if result.score is None:
        return None
    target = dict(result.settings.options).get("target")
    unit_key = next((key for key, _ in result.wording.units if repr(key) == target), None)
    with_unit = partial(result.wording.dressed, unit_key, result.score)
    score = score_and_cutoffs(result.score, result.cutoffs, with_unit)
    spread = ""
    if result.score_range:
        low, high = (with_unit(format_number(end)) for end in result.score_range)
        samples = f"{result.settings.sampler} {result.scene.noun}s"
        spread = f"Under the rule, the middle 90% of {samples} get {low} to {high}."
    nearer = _nearer_cutoff(result.score, result.cutoffs)
    return ScoreView(
        text=f"The model's output for this {result.scene.noun} is {score}.",
        spread=spread,
        is_amount=result.settings.reading.startswith("a score"),
        cutoffs=list(map(as_typed, result.cutoffs)),
        nearer=None if nearer is None else (as_typed(nearer), format_number(nearer)),
    )


def _nearer_cutoff(score: float, cutoffs: tuple[float, ...]) -> float | None:
    """Suggest a round cut-off between the present one and the row's score.

    With it, the rule explains why the score is this high or low, and not only which side of the
    present cut-off it is on.
    """
    if len(cutoffs) != 1 or not math.isfinite(gap := score - cutoffs[0]) or not gap:
        return None
    return round(cutoffs[0] + _NEARER * gap, 1 - math.floor(math.log10(abs(gap))))


def _what_if(changed: ReplacedValues, wording: Wording) -> str:
    parts = [
        f"{wording.name(name)} were {wording.cell(name, new)}, "
        f"not {wording.cell(name, rounded(own, bounds=[new]))}"
        for name, (own, new) in changed.items()
    ]
    return f"What if {'; and '.join(parts)}?" if parts else ""


def query_of(result: Anchor) -> str | None:
    """The rule as a pandas query, or None if it cannot be written as one."""
    try:
        return result.rule.to_query() if isinstance(result.scene, TableScene) else None
    except ValueError:
        return None


def facts(result: Anchor) -> list[tuple[str, str]]:
    """The model and the settings, as pairs of a name and a value."""
    settings, noun = result.settings, result.scene.noun
    data = plural(settings.data_rows, noun) if settings.data_rows else "none"
    if isinstance(result.scene, TableScene):
        data += f", {plural(settings.features, 'column')}"
    limits = {name: getattr(settings, name) for name in _LIMITS}
    identity = {
        "model settings": settings.model_settings,
        "fingerprint": settings.model_fingerprint,
    }
    return [
        ("model", settings.model),
        ("output read as", settings.reading),
        *((name, value) for name, value in identity.items() if value),
        ("data", data),
        ("threshold", exact_percent(result.threshold)),
        ("confidence", exact_percent(settings.confidence)),
        ("sampler", settings.sampler),
        ("seed", str(settings.random_state)),
        *((name, format_value(limit)) for name, limit in limits.items() if limit is not None),
        *settings.options,
        ("anchors_widget", settings.version),
    ]
