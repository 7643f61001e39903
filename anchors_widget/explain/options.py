"""What a user asked of one explanation, checked."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from anchors_widget._utils.validation import (
    check_choice,
    check_integer,
    check_number,
    check_threshold,
)
from anchors_widget.records.evidence import SamplerName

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
