"""The model's score toward a label, on a scale on which contributions add up."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit, logsumexp

from anchors_widget._utils.types import Array, Floats
from anchors_widget._utils.values import plain
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.estimators import classes_of, threshold_of
from anchors_widget.model.outputs import sum_to_one
from anchors_widget.model.predictions import Predictions
from anchors_widget.results.reasons import EffectUnit, ModelScore

_CLOSE_LOG_ODDS = 0.4  # from 40% to 60% at an even cut
_CLOSE_SPREAD = 0.1  # of a score's standard deviation
_LEAST_AGREEMENT = 0.97  # of a classifier's scores with its labels, for them to explain those


class DecisionScores(ABC):
    """Reads the outputs of the model's usual method, or of the one that `method` names."""

    method: str | None = None

    @property
    @abstractmethod
    def unit(self) -> EffectUnit: ...

    @abstractmethod
    def toward(self, outputs: Array, label: Any, reference: Array) -> tuple[Floats, int]:
        """The score toward a label, and the sign with which the model's own score enters it.

        Probabilities of 0 and 1 and infinite scores are made finite. The `reference` outputs alone
        decide how, so that every batch that is read with them has the same scale.
        """

    def inside(self, outputs: Array, label: Any) -> Floats:
        """Rises as an output nears a label, and then lies deeper within it."""
        return self.toward(outputs, label, outputs)[0]

    @property
    def knows_cut(self) -> bool:
        return False

    def beyond_cut(self, outputs: Array, label: Any) -> Floats:
        """As `inside`, but zero where the label changes. It needs a known cut."""
        return self.inside(outputs, label)

    def scores(self, outputs: Array, label: Any) -> Floats | None:
        """The numbers to show, for the explanation of a label."""
        return None

    def model_score(self, outputs: Array, label: Any) -> ModelScore | None:
        """That of the first output."""
        return None


@dataclass
class Agreement(DecisionScores):
    """For a model that gives only labels."""

    decoder: OutputDecoder
    unit: ClassVar[EffectUnit] = "agreement"

    def toward(self, outputs: Array, label: Any, reference: Array) -> tuple[Floats, int]:
        return (self.decoder.labels(outputs) == label).astype(float), 1


@dataclass
class _Bands(DecisionScores):
    """One number, cut into bands."""

    name: str
    values: Callable[[Array], Array]
    band_of: Callable[[Any], int]
    cutoffs: tuple[float, ...]  # empty for two bands whose cut is not known
    is_probability: bool
    spread: float
    method: str | None = None

    @property
    def unit(self) -> EffectUnit:
        return "log odds" if self.is_probability else "output"

    def toward(self, outputs: Array, label: Any, reference: Array) -> tuple[Floats, int]:
        band = self.band_of(label)
        if 0 < band < len(self.cutoffs):
            return self._distance_to_band(outputs, band, reference), 1
        sign = 1 if band else -1
        return sign * self._additive(self.values(outputs), reference), sign

    @property
    def knows_cut(self) -> bool:
        return bool(self.cutoffs)

    def beyond_cut(self, outputs: Array, label: Any) -> Floats:
        return self._distance_to_band(outputs, self.band_of(label), outputs)

    def scores(self, outputs: Array, label: Any) -> Floats:
        return self.values(outputs)

    def model_score(self, outputs: Array, label: Any) -> ModelScore:
        score = float(plain(self.values(outputs)[0]))
        own, *cuts = self._additive(np.array([score, *self.cutoffs]), outputs)
        near = _CLOSE_LOG_ODDS if self.is_probability else _CLOSE_SPREAD * self.spread
        is_close = any(abs(own - cut) < near for cut in cuts)
        return ModelScore(self.name, score, self.cutoffs, self.is_probability, is_close)

    def _distance_to_band(self, outputs: Array, band: int, reference: Array) -> Floats:
        """The distance to the band's nearest cut: positive inside the band, negative outside."""
        cuts = [-np.inf, *self._additive(np.array(self.cutoffs), reference), np.inf]
        values = self._additive(self.values(outputs), reference)
        return np.asarray(np.minimum(values - cuts[band], cuts[band + 1] - values))

    def _additive(self, values: Array, reference: Array) -> Floats:
        values, seen = values.astype(float), np.append(self.cutoffs, self.values(reference))
        if self.is_probability:
            least = _least_probability(np.minimum(seen, 1 - seen))
            return np.asarray(logit(values.clip(least, 1 - least)))
        # Infinity becomes the next power of two above the finite scores.
        _, exponent = np.frexp(np.abs(seen[np.isfinite(seen)]).max(initial=0))
        return np.where(np.isinf(values), np.ldexp(np.sign(values), exponent), values)


@dataclass
class _Classes(DecisionScores):
    """A probability or a logit for each class, of which the greatest wins."""

    decoder: OutputDecoder
    column_of: Callable[[Any], int]
    is_probability: bool
    method: str | None = None

    @property
    def unit(self) -> EffectUnit:
        return "output" if self.method == "decision_function" else "log odds"

    def toward(self, outputs: Array, label: Any, reference: Array) -> tuple[Floats, int]:
        own, others = self._logs(outputs, label, reference)
        sign = self._sign(label)
        return sign * (own - logsumexp(others, axis=1)), sign

    def inside(self, outputs: Array, label: Any) -> Floats:
        own, others = self._logs(outputs, label, outputs)
        return np.asarray(self._sign(label) * (own - others.max(axis=1)))

    @property
    def knows_cut(self) -> bool:
        return True

    def scores(self, outputs: Array, label: Any) -> Floats:
        return outputs[:, self.column_of(self.decoder.class_of(label))]

    def model_score(self, outputs: Array, label: Any) -> ModelScore:
        named = self.decoder.outcome(label if self._sign(label) > 0 else True)
        name = f"{'probability' if self.is_probability else 'score'} of {named}"
        is_close = bool(abs(self.inside(outputs, label)[0]) < _CLOSE_LOG_ODDS)
        score = float(plain(self.scores(outputs, label)[0]))
        return ModelScore(name, score, (), self.is_probability, is_close)

    def _sign(self, label: Any) -> int:
        return -1 if self.decoder.is_the_rest(label) else 1

    def _logs(self, outputs: Array, label: Any, reference: Array) -> tuple[Floats, Floats]:
        logs, column = outputs.astype(float), self.column_of(self.decoder.class_of(label))
        logs = np.log(logs.clip(_least_probability(reference))) if self.is_probability else logs
        return logs[:, column], np.delete(logs, column, axis=1)


def decision_scores_of(known: Predictions) -> DecisionScores:
    """From the outputs that the labels are read from."""
    decoder = known.decoder
    if decoder.kind == "label":
        return Agreement(decoder)
    if decoder.kind != "likeliest":
        values = decoder.values(known.outputs).astype(float)
        spread = float(np.std(values[np.isfinite(values)])) if np.isfinite(values).any() else 0.0
        cut = decoder.band_of, decoder.cutoffs, decoder.kind == "probability", spread
        return _Bands(decoder.score_name, decoder.values, *cut)
    if (is_probability := sum_to_one(known.outputs)) and known.outputs.shape[1] == 2:
        return _two_classes(decoder, [0, 1], (0.5,), None, 0.0)
    return _Classes(decoder, int, is_probability)


def scoring_method(model: ModelAdapter, decoder: OutputDecoder) -> str | None:
    """A classifier's method for scores, where its labels are what is explained."""
    if decoder.kind != "label" or model.method != "predict" or decoder.reads_one_column:
        return None
    own = threshold_of(model.estimator)
    methods = [own.method] if own else ["predict_proba", "decision_function"]
    return next((method for method in methods if hasattr(model.estimator, method)), None)


def classifier_decision_scores(
    model: ModelAdapter, method: str, decoder: OutputDecoder, labels: Array, outputs: Array
) -> DecisionScores:
    """From that method's outputs, if they bear out the labels of the same inputs."""
    is_probability, seen = method == "predict_proba", np.unique(labels).tolist()
    classes = classes_of(model.estimator) or seen
    if outputs.dtype.kind != "f" or np.isnan(outputs).any():
        return Agreement(decoder)
    if len(classes) > 2 and outputs.shape[1:] == (len(classes),):
        found: DecisionScores = _Classes(decoder, classes.index, is_probability, method)
    elif len(classes) == 2 and outputs.shape[1:] == ((2,) if is_probability else ()):
        own, cut = threshold_of(model.estimator), 0.5 * is_probability
        if own and own.method == method:
            cut = own.value if own.column else 1 - own.value
        values = outputs[:, 1] if is_probability else outputs
        is_second = labels == decoder.label_of(classes[1])
        # Where the model cuts elsewhere, its scores still order the rows, but no cut is shown.
        cutoffs = (cut,) if ((values > cut) == is_second)[values != cut].all() else ()
        is_top = values >= np.sort(values)[::-1][max(is_second.sum() - 1, 0)]
        if not cutoffs and np.mean(is_top == is_second) < _LEAST_AGREEMENT:
            return Agreement(decoder)
        return _two_classes(decoder, classes, cutoffs, method, float(np.std(values)))
    else:
        return Agreement(decoder)
    likeliest = [decoder.label_of(classes[column]) for column in outputs.argmax(axis=1)]
    return found if np.mean(labels == likeliest) >= _LEAST_AGREEMENT else Agreement(decoder)


def _two_classes(
    decoder: OutputDecoder,
    classes: list[Any],
    cutoffs: tuple[float, ...],
    method: str | None,
    spread: float,
) -> DecisionScores:
    is_probability, second = method != "decision_function", decoder.label_of(classes[1])
    return _Bands(
        f"{'probability' if is_probability else 'score'} of {decoder.outcome(second)}",
        lambda outputs: outputs[:, 1] if is_probability else outputs,
        lambda label: int(label == second),
        cutoffs,
        is_probability,
        spread,
        method,
    )


def _least_probability(seen: Array) -> float:
    """Where to clip probabilities, so that their logarithm is finite.

    A forest's 0 is one vote less than its smallest probability, and should not lie far below it.
    So if the model gives zeros, we clip at the next power of ten, which is no row's own score.
    """
    least = 0 if seen.all() else float(seen[seen > 0].min(initial=0.1)) / 2
    return float(10 ** np.floor(np.log10(max(least, 2e-15))))
