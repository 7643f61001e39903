"""From a result to its description."""

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from anchors_widget._utils.formatting import exact_percent, format_value, plural
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import Example, Examples, TableScene
from anchors_widget.rules.count import Count
from anchors_widget.view.description import Group, Sample, SampleSet, View
from anchors_widget.view.features import feature_views, shorten
from anchors_widget.view.gauges import coverage_gauge, precision_gauge, rung
from anchors_widget.view.subjects import DrawSample, subject
from anchors_widget.view.verdict import sentence, verdict

Changes: TypeAlias = Mapping[Hashable, tuple[Any, Any]]  # own values, and what a user put instead


def describe(
    result: AnchorRecord, changed: Changes = MappingProxyType({}), most_samples: int | None = None
) -> View:
    scene, evidence = result.scene, result.evidence
    drawn, draw = subject(result)
    sets: list[tuple[Literal["perturbed", "real"], Examples[Any], Count]] = []
    if result.settings.sampler == "perturbed":
        sets.append(("perturbed", scene.perturbed, evidence.precision))
    if result.settings.data_rows:
        sets.append(("real", scene.real, evidence.real_precision))
    label = scene.label if isinstance(scene, TableScene) else None
    return View(
        noun=scene.noun,
        label="" if label is None else shorten(str(label)),
        changed=[index for index, feature in enumerate(scene.features) if feature.name in changed],
        what_if=_what_if(changed),
        threshold=result.threshold,
        threshold_text=exact_percent(result.threshold),
        status=result.status,
        outcome=result.outcome,
        sentence=sentence(result),
        query=_query(result),
        verdict=verdict(result),
        precision=precision_gauge(result),
        coverage=coverage_gauge(result),
        warnings=[warning.message for warning in result.warnings],
        base=rung(result.steps[0], scene.noun),
        features=feature_views(result),
        subject=drawn,
        samples=[
            _sample_set(*each, scene.noun, draw, most_samples)
            for each in sets
            if not scene.withheld
        ],
        facts=facts(result),
    )


def _what_if(changed: Changes) -> str:
    parts = [
        f"{name} were {format_value(new)}, not {format_value(own)}"
        for name, (own, new) in changed.items()
    ]
    return f"What if {'; and '.join(parts)}?" if parts else ""


def _query(result: AnchorRecord) -> str | None:
    try:
        return result.rule.to_query() if isinstance(result.scene, TableScene) else None
    except ValueError:
        return None


def _sample_set(
    name: Literal["perturbed", "real"],
    examples: Examples[Any],
    count: Count,
    noun: str,
    draw: DrawSample,
    most: int | None,
) -> SampleSet:
    def sample(example: Example[Any]) -> Sample:
        drawn = draw(example.input, shorten(example.prediction))
        if example.unseen:
            drawn["unseen"] = f"The data never has these values of {example.unseen} together"
        return drawn

    def group(
        title: str, none: str, size: int, notes: list[str | None], shown: tuple[Example[Any], ...]
    ) -> Group:
        if not count.total:
            return Group(title=none, note=f"no {name} {noun} meets the rule", samples=[])
        if not size:
            return Group(title=none, note=f"in {plural(count.total, f'{name} {noun}')}", samples=[])
        note = " · ".join(filter(None, [f"{size:,} of {count.total:,}", *notes]))
        return Group(title=title, note=note, samples=[sample(example) for example in shown[:most]])

    flip_notes = ["nearest first", examples.flips_share]
    return SampleSet(
        name=name,
        flips=group("The model flips", "No flips", count.misses, flip_notes, examples.flips),
        holds=group(
            "The prediction holds", "No holds", count.hits, ["most different first"], examples.holds
        ),
    )


def facts(result: AnchorRecord) -> list[list[str]]:
    settings, noun = result.settings, result.scene.noun
    data = plural(settings.data_rows, noun) if settings.data_rows else "none"
    if isinstance(result.scene, TableScene):
        data += f", {plural(settings.features, 'column')}"
    limits = {
        name: getattr(settings, name) for name in ("max_conditions", "max_samples", "max_seconds")
    }
    return [
        ["model", settings.model],
        ["output read as", settings.reading],
        ["data", data],
        ["threshold", exact_percent(result.threshold)],
        ["confidence", exact_percent(settings.confidence)],
        ["sampler", settings.sampler],
        ["seed", str(settings.random_state)],
        *([name, format_value(limit)] for name, limit in limits.items() if limit is not None),
        *([name, value] for name, value in settings.options),
        ["anchors_widget", settings.version],
    ]
