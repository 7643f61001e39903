"""How many samples each stage gets, and when a limit ends the search."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import cached_property

from scipy.special import ndtri

from anchors_widget.results.evidence import StopReason
from anchors_widget.rules.count import Count
from anchors_widget.search import config

# Sample sizes are given as the number of flips to expect at the maximum error rate.
_RACE_FLIPS = 38
_CERTIFY_FLIPS = 100
_LATER_RACE_FLIPS = 18  # later grid thresholds also have the samples of earlier ones
_LATER_CERTIFY_FLIPS = 56
_TEST_BATCH_FLIPS = 30
_MIN_TABLE_TEST_BATCH = 2000  # a table's model costs more by the call than by the sample
_MEASURE_FLIPS = 20
_MAX_SIZING_RATE = 0.07  # a low threshold still gets the sample sizes of this error rate
_MIN_MEASURE_SAMPLES = 1200  # the reported precision is then good to about a point
_STEP_SAMPLES = 160  # the precision after each condition is only an illustration
_EXAMPLE_SAMPLES = 128  # made-up inputs that are scored, to choose a rule's examples from
_FINGERPRINT_SAMPLES = 128  # enough to notice a refitted model
# The surrogate needs more samples for more features, up to a limit.
_INITIAL_SAMPLES = 300
_INITIAL_SAMPLES_PER_FEATURE = 8
_MAX_EXTRA_INITIAL_SAMPLES = 1700
# The largest share of `max_samples` that a stage takes at once, so that some are left for a test.
_INITIAL_MAX_SHARE = 1 / 7
_RACE_MAX_SHARE = 1 / 9
_CERTIFY_MAX_SHARE = 1 / 3
_MEASURE_MAX_SHARE = 1 / 6
_STEP_MAX_SHARE = 1 / 60
_EXAMPLE_MAX_SHARE = 1 / 30
_FINGERPRINT_MAX_SHARE = 1 / 30
_MIN_TARGET_RATE = 0.2  # of the maximum error rate, or a tiny test would demand a perfect rule
# If an input has few parts, each one adds much precision, so smaller samples are enough.
_MANY_PARTS, _MIN_SAMPLE_FRACTION = 100, 0.38
# A long rule is made of weak parts, and it takes extra samples to tell those from useless ones.
_EXTRA_SAMPLES_PER_PART, _MAX_EXTRA_SAMPLES = 6, 2200
_EXTRA_MAX_SHARE = 1 / 4  # of max_samples


@dataclass(frozen=True)
class Plan:
    """Sample sizes. Most are counted in expected flips, so they grow with 1 / (1 - threshold).

    `effort` scales them all, and is below 1 if samples are expensive. Under a tight `max_samples`
    each stage is held to a share of it, so that the search still reaches its test.
    """

    threshold: float
    confidence: float
    max_conditions: int | None = None
    max_samples: int | None = None
    effort: float = 1.0
    alpha_share: float = 1.0  # this grid threshold's share of 1 - confidence
    real_inputs_veto: bool = True
    sample_fraction: float = 1.0  # limits races and tests to this share of their usual size
    flip_rate_share: float = 1.0  # of 1 - threshold; under 1, it is the margin for a small table

    @cached_property
    def alpha(self) -> float:
        """The chance of a wrong bound, which this threshold's tests share."""
        return (1 - self.confidence) * self.alpha_share

    @cached_property
    def readable(self) -> int:
        """The most conditions that a rule may have if it is not certified."""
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
        """The samples in one round of the race."""
        flips = _RACE_FLIPS if self.threshold == config.DEFAULT_THRESHOLD else _LATER_RACE_FLIPS
        flips = min(flips, round(self.sample_fraction * _RACE_FLIPS))
        return self._size(self._for_flips(flips), _RACE_MAX_SHARE)

    @cached_property
    def certify(self) -> int:
        """The most samples in one interim test. A low `effort` reduces it least of all sizes."""
        flips = (
            _CERTIFY_FLIPS if self.threshold == config.DEFAULT_THRESHOLD else _LATER_CERTIFY_FLIPS
        )
        flips = min(flips, round(self.sample_fraction * _CERTIFY_FLIPS))
        wanted = self._for_flips(flips) / math.sqrt(self.effort)
        return self._size(wanted, _CERTIFY_MAX_SHARE)

    @cached_property
    def test_batch(self) -> int:
        """A large test is drawn in batches of this size, so that a hopeless one ends early."""
        least = _MIN_TABLE_TEST_BATCH if self.effort >= 1 else 0
        return max(least, self._size(self._for_flips(_TEST_BATCH_FLIPS), 1))

    @cached_property
    def measure(self) -> int:
        """The fewest samples behind a reported precision."""
        wanted = max(_MIN_MEASURE_SAMPLES, self._for_flips(_MEASURE_FLIPS))
        return self._size(wanted, _MEASURE_MAX_SHARE)

    @cached_property
    def step(self) -> int:
        return self._size(_STEP_SAMPLES, _STEP_MAX_SHARE)

    @cached_property
    def examples(self) -> int:
        return self._size(_EXAMPLE_SAMPLES, _EXAMPLE_MAX_SHARE)

    @cached_property
    def fingerprint(self) -> int:
        return self._size(_FINGERPRINT_SAMPLES, _FINGERPRINT_MAX_SHARE)

    def initial_sample(self, features: int) -> int:
        extra = _INITIAL_SAMPLES_PER_FEATURE * features / math.sqrt(self.effort)
        extra = min(extra, _MAX_EXTRA_INITIAL_SAMPLES / self.effort)
        return self._size(_INITIAL_SAMPLES + extra, _INITIAL_MAX_SHARE)

    def steered(self, parts: int) -> "Plan":
        """The plan for words or patches, if the model's decision scores guide the search."""
        return replace(self, sample_fraction=min(max(parts / _MANY_PARTS, _MIN_SAMPLE_FRACTION), 1))

    def extra_sample(self, parts: int) -> int:
        wanted = min(_EXTRA_SAMPLES_PER_PART * parts, _MAX_EXTRA_SAMPLES)
        return self._size(wanted / self.effort, _EXTRA_MAX_SHARE)

    def real_upper_bound(self, real: Count) -> float:
        """The highest threshold at which the real inputs under a rule let it be certified."""
        return real.upper_bound(1 - self.confidence) if self.real_inputs_veto else 1.0

    def rate_under_passing(self, z: float, alpha: float) -> float:
        """The flip rate `z` standard errors below the highest that passes a test at `alpha`."""
        z -= ndtri(alpha * config.FIRST_TEST_ALPHA_SHARE)
        error = math.sqrt(self.threshold / (self.certify * self.max_error_rate))
        return self.max_error_rate * max(1 - z * error, _MIN_TARGET_RATE)

    def _for_flips(self, flips: int) -> float:
        return flips / min(self.max_error_rate, _MAX_SIZING_RATE)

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
        """Take up to `wanted` samples, for work that must be done even if time is up."""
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
