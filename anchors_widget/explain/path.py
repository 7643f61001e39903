"""What a user asked for, and the rules at the grid thresholds that answer it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from anchors_widget._utils.validation import (
    check_choice,
    check_integer,
    check_number,
    check_threshold,
)
from anchors_widget.explain.assemble import at_threshold
from anchors_widget.explain.sampler import Finding, Problem
from anchors_widget.model.predictions import Predictions
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.evidence import SamplerName, StopReason
from anchors_widget.search.certify import Neighbour, grid_around, sweep_to
from anchors_widget.search.space import Candidate

MOST_SAMPLES = 100_000_000


@dataclass(frozen=True)
class ExplainOptions:
    threshold: float
    confidence: float
    sampler: SamplerName
    max_conditions: int | None = None
    max_samples: int | None = None
    max_seconds: float | None = None

    def checked(self, samplers: Sequence[SamplerName]) -> "ExplainOptions":
        def limit(name: str, check: Callable[..., Any], *bounds: float) -> Any:
            value = getattr(self, name)
            return None if value is None else check(name, value, *bounds)

        seconds = limit("max_seconds", check_number, 0, math.inf)
        return ExplainOptions(
            sampler=check_choice("sampler", self.sampler, samplers),
            threshold=check_threshold(self.threshold),
            confidence=check_number("confidence", self.confidence, 0.5, 0.9999),
            max_conditions=limit("max_conditions", check_integer, 0),
            max_samples=limit("max_samples", check_integer, 20, MOST_SAMPLES),
            max_seconds=None if seconds == math.inf else seconds,
        )


@dataclass(frozen=True)
class GridResult:
    threshold: float
    draft: Anchor  # with all that no threshold changes
    reach: float  # the highest threshold at which its rule is certified
    reason: StopReason  # why no rule is certified at the stop's own threshold, if none is
    candidate: Candidate
    fingerprint: Predictions | None
    warm_start: Any
    samples_left: float

    @classmethod
    def of(cls, problem: Problem, finding: Finding, draft: Anchor) -> "GridResult":
        plan, result = problem.plan, finding.result
        # A rule that the clock chose is never certified, as no other call would repeat it.
        certificate = None if result.reason == "max_seconds" else result.certificate
        bound = certificate.lower_bound if certificate else 0.0
        ceiling = plan.ceiling(draft.evidence.real_precision)
        is_vetoed = ceiling < plan.threshold <= (draft.evidence.precision.share or 0)
        return cls(
            plan.threshold,
            draft,
            min(bound, ceiling, finding.ceiling),
            "real_rows_disagree" if is_vetoed else result.reason,
            result.candidate or (),
            finding.fingerprint,
            finding.warm_start,
            problem.budget.samples,
        )

    def kept_at(self, problem: Problem, finding: Finding) -> "GridResult":
        """The next stop, where its search found nothing better than this one's rule."""
        says_more = finding.result.reason != "exhausted" or self.reach >= self.threshold
        return replace(
            self,
            threshold=problem.plan.threshold,
            reason=finding.result.reason if says_more else self.reason,
            warm_start=finding.warm_start,
            samples_left=problem.budget.samples,
        )

    def needs_search_at(self, threshold: float) -> bool:
        if threshold < self.threshold:
            return bool(self.candidate) or self.reach < threshold
        return self.threshold <= self.reach < threshold

    def neighbour_of(self, threshold: float) -> Neighbour:
        covered = self.draft.evidence.coverage.hits
        return Neighbour(
            self.candidate, covered, self.threshold > threshold, self.reach >= threshold
        )

    def anchor_at(self, threshold: float) -> Anchor:
        return at_threshold(
            self.draft, threshold, "certified" if self.reach >= threshold else self.reason
        )


def sweep_needed(stops: Mapping[float, GridResult], threshold: float) -> list[float]:
    """As far as is known, the walk to the stop that answers a threshold."""
    lower, upper = grid_around(threshold)
    falls_short = lower in stops and stops[lower].reach < threshold
    return sweep_to(upper if falls_short else lower)
