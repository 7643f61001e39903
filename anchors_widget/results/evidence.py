"""The counts behind an anchor's figures, its warnings, and the settings and cost of its run."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from anchors_widget._utils.types import OptionalKey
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
# Accuracy under a rule is clearly worse if its upper bound, at this risk, falls short by this much.
_WORSE_RISK, _WORSE_MARGIN = 0.025, 0.01


@dataclass(frozen=True)
class Accuracy:
    """How often the model's prediction is the true one, counted on real rows.

    Attributes
    ----------
    covered : Count
        Among the rows that meet the rule.
    alike : Count
        Among the rows that get the same prediction.
    overall : Count
        Among all rows.
    n_rows : int
        The size of the table. It exceeds `overall.total` if some true values are missing, or if
        only a sample was counted.
    is_training_data : bool
        Whether the model reports that it was fitted on a table of exactly that size.
    is_clearly_worse : bool
        Whether the accuracy under the rule is significantly lower than `alike`.
    """

    covered: Count
    alike: Count
    overall: Count
    n_rows: int
    is_training_data: bool = False

    @property
    def is_clearly_worse(self) -> bool:
        """Whether `covered` is clearly below `alike`, which allows for how hard the class is."""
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
        Rows that get the same prediction when no condition is applied.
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
    precision_interval, coverage_interval, real_precision_interval : (float, float)
        Exact (Clopper-Pearson) intervals at the level `confidence`.
    """

    precision: Count
    coverage: Count
    real_precision: Count
    base_rate: Count
    confidence: float
    certification: Count | None = None
    lower_bound: float | None = None
    valid: Count | None = None
    accuracy: OptionalKey[Accuracy | None] = None

    @property
    def precision_interval(self) -> tuple[float, float]:
        return self.precision.interval(self.confidence)

    @property
    def coverage_interval(self) -> tuple[float, float]:
        """An interval for the coverage in the population that the data was drawn from."""
        return self.coverage.interval(self.confidence)

    @property
    def real_precision_interval(self) -> tuple[float, float]:
        return self.real_precision.interval(self.confidence)


@dataclass(frozen=True)
class Step:
    """The figures of the rule so far, after one more condition is added.

    Attributes
    ----------
    predicate : Predicate or None
        The condition that this step adds. It is None in the first step, which is the base rate.
    precision, real_precision : float or None
        As on `Anchor`, but None if nothing was counted.
    coverage : float
    precision_count, real_count, coverage_count : Count
        The counts behind those three shares.
    """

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
    """A warning: a stable `code` for programs and a `message` for people.

    `finding` is the message without its advice about arguments, for the reader of a report.
    """

    code: str
    message: str
    finding: OptionalKey[str] = ""

    def __str__(self) -> str:
        return self.message


def advising(code: str, finding: str, advice: str) -> Notice:
    """A warning that ends in advice, which a report leaves out."""
    return Notice(code, f"{finding}: {advice}.", f"{finding}.")


@dataclass(frozen=True)
class Cost:
    """What one run spent.

    Attributes
    ----------
    calls, rows : int
        The number of calls to the model, and of rows in all those calls together.
    seconds, model_seconds : float
        The time taken in all, and the part of it that was spent inside the model.
    """

    calls: int = 0
    rows: int = 0
    seconds: float = 0.0
    model_seconds: float = 0.0


@dataclass(frozen=True)
class Settings:
    """What a reviewer needs in order to repeat a run.

    Attributes
    ----------
    model : str
        The model's name.
    model_settings : str
        The model's own parameters, as text.
    model_fingerprint : str
        A hash of the model's outputs for some rows of the data, which tells two models apart.
    reading : str
        How the model's output was interpreted.
    data_rows, features : int
        The size of the data.
    sampler : {"perturbed", "realistic", "observed"}
    confidence : float
    random_state : int
    max_conditions, max_samples, max_seconds : number or None
        The limits on the search.
    options : tuple of (str, str)
        The explainer's other options, as names and values.
    version : str
        The release of this package.
    """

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
    model_settings: OptionalKey[str] = ""
    model_fingerprint: OptionalKey[str] = ""

    @property
    def model_in_full(self) -> str:
        return model_in_words(self.model, self.model_settings, self.model_fingerprint, self.reading)


def model_in_words(name: str, settings: str, fingerprint: str, reading: str) -> str:
    """Describe a model in one line."""
    details = f" ({settings})" if settings else ""
    details += f", checksum {fingerprint}" if fingerprint else ""
    return f"{name}{details}, read as {reading}"
