"""The fields of a row's reasons, apart from the ways of showing them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from anchors_widget.records.wording import PLAIN, Wording

EffectUnit: TypeAlias = Literal["log odds", "output", "agreement"]


@dataclass(frozen=True)
class ModelScore:
    """The model's score for a row, and how near that is to giving another prediction."""

    name: str  # such as "probability of denied"
    value: float
    cutoffs: tuple[float, ...]  # none where the likeliest of several classes wins
    is_probability: bool
    is_close: bool


@dataclass(frozen=True)
class Reason:
    """One feature's contribution to the prediction. A group's `value` is a tuple."""

    feature: Hashable
    value: Any
    effect: float
    error: float  # the standard error of `effect`
    is_clear: bool  # whether the effect is told from none, and is not negligible
    lower: float | None = None  # for an ordered value, the share of measured values below it
    higher: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ReasonsRecord:
    prediction: Any
    outcome: str
    model_score: ModelScore | None  # None for a model that gives only labels
    unit: EffectUnit
    direction: int  # -1 if a positive effect lowers the model's score; always 1 for a middle band
    features: tuple[Reason, ...]  # all of them, by falling effect
    n: int
    orders: int  # behind each effect
    wording: Wording = PLAIN
    baseline: float | None = None  # the compared rows' mean score toward this row's prediction
    compared_with_all: bool = True  # as in older files, or where few rows got another prediction

    @property
    def strongest(self) -> tuple[Reason, ...]:
        return tuple(each for each in self.features if each.is_clear and each.effect > 0)[: self.n]

    @property
    def against(self) -> tuple[Reason, ...]:
        """The values that count against the prediction, strongest first, and at most `n`."""
        opposing = (each for each in self.features[::-1] if each.is_clear and each.effect < 0)
        return tuple(opposing)[: self.n]
