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
from anchors_widget.explain.interfaces import AnyProblem, Measurement, SearchState
from anchors_widget.model.predictions import Predictions
from anchors_widget.results.anchor import Anchor
from anchors_widget.results.evidence import SamplerName, StopReason
from anchors_widget.search.certify import Neighbour, grid_around, sweep_to
from anchors_widget.search.perturbed import SearchResult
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
    """The outcome of the search at one grid threshold."""

    threshold: float
    draft: Anchor  # complete except for the parts that depend on the requested threshold
    certified_threshold: float  # the highest at which its rule is certified
    reason: StopReason  # why no rule is certified at `threshold`, if none is
    candidate: Candidate
    fingerprint: Predictions | None
    state: SearchState
    samples_left: float

    @classmethod
    def of(
        cls, problem: AnyProblem, result: SearchResult, measured: Measurement, draft: Anchor
    ) -> "GridResult":
        plan = problem.plan
        # A rule that a time limit chose is never certified, because no other call would repeat it.
        certificate = None if result.reason == "max_seconds" else result.certificate
        lower_bound = certificate.lower_bound if certificate else 0.0
        real_bound = plan.real_upper_bound(draft.evidence.real_precision)
        is_vetoed = real_bound < plan.threshold <= (draft.evidence.precision.share or 0)
        return cls(
            plan.threshold,
            draft,
            min(lower_bound, real_bound, measured.upper_bound),
            "real_rows_disagree" if is_vetoed else result.reason,
            result.candidate or (),
            measured.fingerprint,
            problem.state,
            problem.budget.samples,
        )

    def holds_at(self, threshold: float) -> bool:
        return self.certified_threshold >= threshold

    def kept_at(self, problem: AnyProblem, reason: StopReason) -> "GridResult":
        """The same rule at the next grid threshold, where the search found nothing better."""
        says_more = reason != "exhausted" or self.holds_at(self.threshold)
        return replace(
            self,
            threshold=problem.plan.threshold,
            reason=reason if says_more else self.reason,
            state=problem.state,
            samples_left=problem.budget.samples,
        )

    def needs_search_at(self, threshold: float) -> bool:
        """Whether the next grid threshold could have a better rule than this one."""
        if threshold < self.threshold:
            return bool(self.candidate) or not self.holds_at(threshold)
        return self.holds_at(self.threshold) and not self.holds_at(threshold)

    def neighbour_of(self, threshold: float) -> Neighbour:
        covered, is_stricter = self.draft.evidence.coverage.hits, self.threshold > threshold
        return Neighbour(self.candidate, covered, is_stricter, self.holds_at(threshold))

    def anchor_at(self, threshold: float) -> Anchor:
        reason = "certified" if self.holds_at(threshold) else self.reason
        return at_threshold(self.draft, threshold, reason)


def sweep_needed(known: Mapping[float, GridResult], threshold: float) -> list[float]:
    """The grid thresholds to search, in order, to answer a request for any threshold.

    The rule of the grid threshold just below serves if its bound is high enough. So the list can
    grow by one once that rule is known.
    """
    lower, upper = grid_around(threshold)
    falls_short = lower in known and not known[lower].holds_at(threshold)
    return sweep_to(upper if falls_short else lower)
