"""What a user asked of one run, checked."""

import math
from dataclasses import dataclass
from typing import Any

from anchors_widget._utils.validation import check_integer, check_number, check_threshold
from anchors_widget.records.evidence import SamplerName
from anchors_widget.search.plan import Plan

MOST_SAMPLES = 100_000_000


@dataclass(frozen=True)
class Request:
    plan: Plan
    sampler: SamplerName
    max_seconds: float | None = None
    rule: Any = None  # the user's own, to be measured and not searched for
    data: Any = None

    @classmethod
    def checked(
        cls,
        threshold: Any,
        confidence: Any,
        sampler: SamplerName,
        effort: float,
        max_conditions: Any = None,
        max_samples: Any = None,
        max_seconds: Any = None,
    ) -> "Request":
        threshold = check_threshold(threshold)
        confidence = check_number("confidence", confidence, 0.5, 0.9999)
        if max_conditions is not None:
            max_conditions = check_integer("max_conditions", max_conditions, 0)
        if max_samples is not None:
            max_samples = check_integer("max_samples", max_samples, 20, MOST_SAMPLES)
        if max_seconds is not None:
            max_seconds = check_number("max_seconds", max_seconds, 0, math.inf)
        plan = Plan(threshold, confidence, max_conditions, max_samples, effort)
        return cls(plan, sampler, None if max_seconds == math.inf else max_seconds)
