"""How many samples each stage gets, and when a limit ends the search."""

import math
import sys
import time
from dataclasses import dataclass, field, replace
from functools import cached_property

from scipy.special import bdtri, bdtrik, ndtr, ndtri

from anchors_widget.results.evidence import StopReason
from anchors_widget.rules.count import Count
from anchors_widget.search import config

# Races and tests are sized by the number of flips to expect at the maximum error rate. Each has one
# number for the default threshold, and a smaller one for later thresholds, which start from it.
_RACE_FLIPS, _CERTIFY_FLIPS = (38, 18), (100, 56)
_MAX_SIZING_RATE = 0.07  # a low threshold still gets the sample sizes of this error rate
_MIN_TARGET_RATE = 0.2  # of the maximum error rate, or a tiny test would demand a perfect rule
# If an input has few parts, each one adds much precision, so smaller samples are enough.
_MANY_PARTS, _MIN_SAMPLE_FRACTION = 100, 0.38
_TEST_SHARE = 0.65  # of max_samples, which the race leaves for the test
_STEP_SAMPLES, _STEPS_RESERVED = 100, 5  # those of so many steps are set aside before the search
FEWEST_FOR_A_STEP = 10  # the precision of fewer samples would only mislead


@dataclass(frozen=True)
class Plan:
    """Sample sizes. Most are counted in expected flips, so they grow with 1 / (1 - threshold).

    `effort` scales them all, and is below 1 if samples are expensive. Under a tight `max_samples`
    each stage is held to its `max_share` of it, so that the search still reaches its test.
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
        return self._size(self._for_stage(*_RACE_FLIPS), max_share=1 / 10)

    @cached_property
    def certify(self) -> int:
        """The most samples in one interim test. A low `effort` reduces it least of all sizes."""
        return self._size(self._for_stage(*_CERTIFY_FLIPS) / self.effort**0.5, max_share=1)

    @cached_property
    def test_batch(self) -> int:
        """A large test is drawn in batches of this size, so that a hopeless one ends early.

        A table's batches are larger, because its model costs more by the call than by the sample.
        """
        least = 2000 if self.effort >= 1 else 0
        return self._size(max(least, self._for_flips(30)), max_share=1 / 14)

    @cached_property
    def for_test(self) -> int:
        """The samples that the race must leave for a test and its checks."""
        return self._size(self.certify / self.effort, max_share=_TEST_SHARE)

    @property
    def is_tight(self) -> bool:
        """Whether `max_samples` cuts the test short."""
        return self.for_test < self.certify

    @cached_property
    def for_checks(self) -> int:
        """The most samples for the checks of one rule."""
        return self._size(sys.maxsize, max_share=1 / 12)

    @cached_property
    def pairs(self) -> int:
        """The one-feature pairs of each kind, for a condition that has not been seen to matter."""
        return self._size(48, max_share=1 / 60)

    @cached_property
    def measure(self) -> int:
        """The fewest samples behind a reported precision, which is then good to about a point."""
        return self._size(max(1200, self._for_flips(20)), max_share=1 / 6)

    @cached_property
    def step(self) -> int:
        """The samples for the precision after one condition, which is only an illustration."""
        return self._size(_STEP_SAMPLES, max_share=1 / 15)

    @cached_property
    def for_steps(self) -> int:
        """The samples that are set aside for the steps, which also get what the search leaves."""
        size = self._size(_STEPS_RESERVED * _STEP_SAMPLES, max_share=1 / 16)
        return size * (size >= _STEPS_RESERVED * FEWEST_FOR_A_STEP or self.effort < 1)

    @cached_property
    def for_failure(self) -> int:
        """The samples that are set aside to measure the best rule, in case that none passes.

        Its bound then answers the lower thresholds. A very small limit cannot spare enough.
        """
        size = math.ceil(self.measure / 2)
        return size * (size >= _STEP_SAMPLES)

    @cached_property
    def examples(self) -> int:
        """The made-up inputs that are scored, to choose a rule's examples from."""
        return self._size(128, max_share=1 / 40)

    @cached_property
    def fingerprint(self) -> int:
        """The earlier inputs that are sent again, to notice a refitted model."""
        return self._size(128, max_share=1 / 50)

    def initial_sample(self, features: int) -> int:
        """The samples for the surrogate's first fit. More features need more, up to a limit."""
        extra = min(8 * features / math.sqrt(self.effort), 1700 / self.effort)
        return self._size(300 + extra, max_share=1 / 14)

    def extra_sample(self, parts: int) -> int:
        """More of those for a long rule, to tell its weak words or patches from useless ones."""
        return self._size(min(6 * parts, 2200) / self.effort, max_share=1 / 4)

    def with_scores(self, parts: int) -> "Plan":
        """The plan for words or patches, if the model's decision scores guide the search."""
        return replace(self, sample_fraction=min(max(parts / _MANY_PARTS, _MIN_SAMPLE_FRACTION), 1))

    def is_vetoed(self, real: Count) -> bool:
        """Whether the real rows under a rule show its precision to be under the threshold."""
        return self.real_upper_bound(real) < self.threshold

    def real_upper_bound(self, real: Count) -> float:
        """The highest threshold at which the real inputs under a rule let it be certified."""
        return real.upper_bound(1 - self.confidence) if self.real_inputs_veto else 1.0

    def rate_under_passing(self, z: float, alpha: float, size: int | None = None) -> float:
        """The flip rate `z` standard errors below the highest that passes a test at `alpha`."""
        if size and size < self.certify:  # a single test, too small for the normal approximation
            return float(bdtri(int(bdtrik(alpha, size, self.max_error_rate)), size, ndtr(z)))
        z -= ndtri(alpha * config.FIRST_TEST_ALPHA_SHARE)
        error = math.sqrt(self.threshold / (self.certify * self.max_error_rate))
        return self.max_error_rate * max(1 - z * error, _MIN_TARGET_RATE)

    def _for_stage(self, at_default: int, later: int) -> float:
        flips = at_default if self.threshold == config.DEFAULT_THRESHOLD else later
        return self._for_flips(min(flips, round(self.sample_fraction * at_default)))

    def _for_flips(self, flips: int) -> float:
        return flips / min(self.max_error_rate, _MAX_SIZING_RATE)

    def _size(self, wanted: float, max_share: float) -> int:
        return max(1, round(min(wanted * self.effort, max_share * (self.max_samples or math.inf))))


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

    def has(self, least: int) -> bool:
        """Whether time and `least` samples are left. If not, it notes which limit was reached."""
        if self.is_out_of_time():
            return False
        if self.samples < least:
            self.stopped_by = "max_samples"
        return self.samples >= least

    def grant(self, wanted: int, least: int = 1) -> int:
        """Take up to `wanted` samples, or none unless the budget `has` at least `least`."""
        return self.take(wanted) if self.has(least) else 0
