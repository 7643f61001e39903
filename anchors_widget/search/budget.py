"""How many samples each stage gets, and when a limit ends the search."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import cached_property

from scipy.special import ndtri

from anchors_widget.records.evidence import StopReason
from anchors_widget.rules.count import Count
from anchors_widget.search import config


@dataclass(frozen=True)
class Plan:
    """Sample sizes. Most are counted in expected flips, so they grow with 1 / (1 - threshold).

    `effort` scales them all, and is below 1 where samples are dear. Under a tight `max_samples`
    each stage is held to a share of it, so that the search still reaches its test.
    """

    threshold: float
    confidence: float
    max_conditions: int | None = None
    max_samples: int | None = None
    effort: float = 1.0
    alpha_share: float = 1.0
    real_inputs_veto: bool = True
    sample_fraction: float = 1.0  # the share of the root's flips that any race or test may take
    flip_rate_share: float = 1.0  # of what the threshold allows; under 1 for a small table

    @cached_property
    def alpha(self) -> float:
        """The chance of a wrong bound that this threshold's tests may share."""
        return (1 - self.confidence) * self.alpha_share

    @cached_property
    def readable(self) -> int:
        """The most conditions of a rule that is shown with no certificate."""
        return config.READABLE_CONDITIONS if self.max_conditions is None else self.max_conditions

    @cached_property
    def max_error_rate(self) -> float:
        """The highest flip rate that a rule may have on the samples."""
        return (1 - self.threshold) * self.flip_rate_share

    def lower_bound(self, count: Count, alpha: float) -> float:
        """The exact bound on a rule's precision, lowered by the margin for a small table."""
        bound = count.lower_bound(alpha)
        return max(bound - (1 - bound) * (1 / self.flip_rate_share - 1), 0.0)

    @cached_property
    def race(self) -> int:
        flips = (
            config.RACE_FLIPS
            if self.threshold == config.DEFAULT_THRESHOLD
            else config.LATER_RACE_FLIPS
        )
        flips = min(flips, round(self.sample_fraction * config.RACE_FLIPS))
        return self._size(self._for_flips(flips), config.RACE_MAX_SHARE)

    @cached_property
    def certify(self) -> int:
        """The most for one look. It shrinks less than the rest, as a weak test needs long rules."""
        flips = (
            config.CERTIFY_FLIPS
            if self.threshold == config.DEFAULT_THRESHOLD
            else config.LATER_CERTIFY_FLIPS
        )
        flips = min(flips, round(self.sample_fraction * config.CERTIFY_FLIPS))
        wanted = self._for_flips(flips) / math.sqrt(self.effort)
        return self._size(wanted, config.CERTIFY_MAX_SHARE)

    @cached_property
    def test_batch(self) -> int:
        """A large look is drawn in parts, so that a hopeless one ends early."""
        least = config.MIN_TABLE_TEST_BATCH if self.effort >= 1 else 0
        return max(least, self._size(self._for_flips(config.TEST_BATCH_FLIPS), 1))

    @cached_property
    def measure(self) -> int:
        wanted = max(config.MIN_MEASURE_SAMPLES, self._for_flips(config.MEASURE_FLIPS))
        return self._size(wanted, config.MEASURE_MAX_SHARE)

    @cached_property
    def step(self) -> int:
        return self._size(config.STEP_SAMPLES, config.STEP_MAX_SHARE)

    @cached_property
    def examples(self) -> int:
        return self._size(config.EXAMPLE_SAMPLES, config.EXAMPLE_MAX_SHARE)

    @cached_property
    def fingerprint(self) -> int:
        return self._size(config.FINGERPRINT_SAMPLES, config.FINGERPRINT_MAX_SHARE)

    def initial_sample(self, features: int) -> int:
        extra = config.INITIAL_SAMPLES_PER_FEATURE * features / math.sqrt(self.effort)
        extra = min(extra, config.MAX_EXTRA_INITIAL_SAMPLES / self.effort)
        return self._size(config.INITIAL_SAMPLES + extra, config.INITIAL_MAX_SHARE)

    def steered(self, parts: int) -> "Plan":
        """For an input of words or patches, where the model's scores steer the search."""
        return replace(
            self, sample_fraction=min(max(parts / config.MANY_PARTS, config.MIN_SAMPLE_FRACTION), 1)
        )

    def extra_sample(self, parts: int) -> int:
        wanted = min(config.EXTRA_SAMPLES_PER_PART * parts, config.MAX_EXTRA_SAMPLES)
        return self._size(wanted / self.effort, config.EXTRA_MAX_SHARE)

    def ceiling(self, real: Count) -> float:
        """The highest threshold at which the real inputs under a rule let it be certified."""
        return real.upper_bound(1 - self.confidence) if self.real_inputs_veto else 1.0

    def rate_under_passing(self, z: float, alpha: float) -> float:
        """The flip rate that lies `z` standard errors under what a test at `alpha` can pass."""
        z -= ndtri(alpha * config.FIRST_TEST_ALPHA_SHARE)
        error = math.sqrt(self.threshold / (self.certify * self.max_error_rate))
        return self.max_error_rate * max(1 - z * error, config.MIN_TARGET_RATE)

    def _for_flips(self, flips: int) -> float:
        return flips / min(self.max_error_rate, config.MAX_SIZING_RATE)

    def _size(self, wanted: float, share_of_limit: float) -> int:
        return max(
            1, round(min(wanted * self.effort, share_of_limit * (self.max_samples or math.inf)))
        )


@dataclass
class Budget:
    """What is left of `max_samples` and `max_seconds` for the search."""

    samples: float = math.inf
    seconds: float = math.inf
    stopped_by: StopReason | None = None
    started: float = field(default_factory=time.monotonic)
    for_examples: int = 0  # samples that were set aside before the search

    def is_out_of_time(self) -> bool:
        if is_out := time.monotonic() - self.started >= self.seconds:
            self.stopped_by = "max_seconds"
        return is_out

    def take(self, wanted: int) -> int:
        """Up to `wanted` samples, for work that must be done however late it is."""
        taken = int(max(0, min(wanted, self.samples)))
        self.samples -= taken
        return taken

    def take_for_examples(self, wanted: int) -> int:
        """Up to `wanted` of the samples that were set aside. The rest go back to the search."""
        taken = min(wanted, self.for_examples)
        self.samples, self.for_examples = self.samples + self.for_examples - taken, 0
        return taken

    def grant(self, wanted: int, least: int) -> int:
        """Take up to `wanted` samples. Returns 0, and notes why, if fewer than `least` are left."""
        if self.is_out_of_time():
            return 0
        if self.samples < least:
            self.stopped_by = "max_samples"
            return 0
        return self.take(wanted)
