"""Plain records of what was counted, and under which settings."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate

SamplerName: TypeAlias = Literal["perturbed", "realistic", "observed"]
Status: TypeAlias = Literal["found", "unconditional", "not_reached", "evaluated"]
StopReason: TypeAlias = Literal[
    "certified",
    "evaluated",
    "exhausted",
    "max_conditions",
    "max_samples",
    "max_seconds",
    "memorised_rows",
    "real_rows_disagree",
    "restates_input",
    "too_few_rows",
]
_WORSE_RISK, _WORSE_MARGIN = 0.025, 0.01


@dataclass(frozen=True)
class Accuracy:
    """Real rows on which the model's prediction is the true one.

    Attributes
    ----------
    covered, alike, overall : Count
        Among the rows that meet the rule, those with the same prediction, and all of them.
    n_rows : int
        The size of their table. It is more than `overall.total` where true values are missing, or
        a sample was counted.
    is_training_data : bool
        Whether the model says that it was fitted on a table of that very size.
    """

    covered: Count
    alike: Count
    overall: Count
    n_rows: int
    is_training_data: bool = False

    @property
    def is_clearly_worse(self) -> bool:
        """Compared with the rows of the same prediction, since some classes are harder."""
        return self.covered.upper_bound(_WORSE_RISK) < (self.alike.share or 0) - _WORSE_MARGIN


@dataclass(frozen=True)
class Evidence:
    """The counts behind an anchor's figures.

    Attributes
    ----------
    precision : Count
        Samples drawn under the rule that keep the prediction.
    coverage : Count
        Rows of the data that meet the rule.
    real_precision : Count
        Real rows that meet the rule and get the same prediction.
    base_rate : Count
        Rows that get the same prediction with no condition at all.
    confidence : float
        The level of the intervals and of the lower bound.
    certification : Count or None
        The samples on which the rule passed its test. Under the perturbed sampler they are those
        of `precision`, except in results stored by earlier releases, which drew a second sample.
    lower_bound : float or None
        The certified bound on the precision; None unless the rule was certified.
    valid : Count or None
        Draws that the `valid` function accepted.
    accuracy : Accuracy or None
        How often the model is right, if the explainer was given `y`.
    """

    precision: Count
    coverage: Count
    real_precision: Count
    base_rate: Count
    confidence: float
    certification: Count | None = None
    lower_bound: float | None = None
    valid: Count | None = None
    accuracy: Accuracy | None = None

    @property
    def precision_interval(self) -> tuple[float, float]:
        return self.precision.interval(self.confidence)

    @property
    def coverage_interval(self) -> tuple[float, float]:
        """For the population that the data came from; on the data itself coverage is exact."""
        return self.coverage.interval(self.confidence)

    @property
    def real_precision_interval(self) -> tuple[float, float]:
        return self.real_precision.interval(self.confidence)


@dataclass(frozen=True)
class Step:
    """The rule so far, after adding `predicate`. The first step has none: it is the base rate."""

    predicate: Predicate | None
    precision_count: Count
    real_count: Count
    coverage_count: Count

    @property
    def precision(self) -> float | None:
        return self.precision_count.share

    @property
    def real_precision(self) -> float | None:
        return self.real_count.share

    @property
    def coverage(self) -> float:
        return self.coverage_count.share or 0.0


@dataclass(frozen=True)
class Notice:
    """A warning: a stable `code` for programs and a `message` for people."""

    code: str
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Cost:
    """What one run spent. `rows` counts every row that the model scored."""

    calls: int = 0
    rows: int = 0
    seconds: float = 0.0
    model_seconds: float = 0.0


@dataclass(frozen=True)
class Settings:
    """What a reviewer needs in order to repeat a run."""

    model: str
    reading: str
    data_rows: int
    features: int
    sampler: SamplerName
    confidence: float
    random_state: int
    version: str
    max_conditions: int | None = None
    max_samples: int | None = None
    max_seconds: float | None = None
    options: tuple[tuple[str, str], ...] = ()
    model_settings: str = ""
    model_fingerprint: str = ""  # a digest of its answers for some rows of the data

    @property
    def model_in_full(self) -> str:
        return model_in_words(self.model, self.model_settings, self.model_fingerprint, self.reading)


def model_in_words(name: str, settings: str, fingerprint: str, reading: str) -> str:
    known_by = f" ({settings})" * bool(settings) + f", fingerprint {fingerprint}" * bool(
        fingerprint
    )
    return f"{name}{known_by}, read as {reading}"
