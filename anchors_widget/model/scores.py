"""Decision scores: how strongly the model's output favours a label.

Anchors need only labels. Shapley values, the counterfactual search and the ranking of words and
patches work better with a continuous score. Probabilities are converted to log odds, because
contributions to log odds add up. Other scores keep their own scale.

`DecisionScores` serves a model that gives only labels. `_Bands` serves one number that is compared
with cutoffs, and `_Classes` serves one column for each class.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logit, logsumexp

from anchors_widget._utils.formatting import round_span
from anchors_widget._utils.types import Array, Floats
from anchors_widget._utils.values import plain
from anchors_widget.model.adapter import ModelAdapter
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.estimators import classes_of, threshold_of
from anchors_widget.model.outputs import sum_to_one, within_unit
from anchors_widget.model.predictions import Predictions
from anchors_widget.results.reasons import EffectUnit, ModelScore

# A prediction is reported as a close call if its score is this near to a cutoff.
_CLOSE_LOG_ODDS = 0.4  # a probability from 40% to 60%, if the cutoff is 50%
_CLOSE_SPREAD = 0.1  # in standard deviations, for a score that is not a probability
_AXIS_QUANTILES = (0.05, 0.95)  # the axis of a score holds at least this range
# A classifier's scores are used only if they agree with `predict` on this share of the inputs.
_MIN_AGREEMENT = 0.97


@dataclass
class DecisionScores:
    """Convert outputs to scores for a label. This base class scores 1 for the label and else 0."""

    decoder: OutputDecoder
    # The estimator's method that gives the outputs. None is the method that gives the labels.
    method: str | None
    is_probability: bool

    @property
    def unit(self) -> EffectUnit:
        return "agreement"

    @property
    def knows_cut(self) -> bool:
        """Whether the score at which the label changes is known."""
        return False

    def toward(self, outputs: Array, label: Any, reference: Array) -> tuple[Floats, int]:
        """Return scores that rise toward a label, and -1 if the model's own score falls, else 1.

        Infinite log odds and scores are clipped. The limits depend only on the `reference` outputs,
        so all batches that are converted with the same reference have the same scale.
        """
        return (self.decoder.labels(outputs) == label).astype(float), 1

    def inside(self, outputs: Array, label: Any) -> Floats:
        """Return scores that rise as an output approaches a label and moves further into it."""
        return self.toward(outputs, label, outputs)[0]

    def beyond_cut(self, outputs: Array, label: Any) -> Floats:
        """Like `inside`, but zero at the decision boundary. This requires `knows_cut`."""
        return self.inside(outputs, label)

    def scores(self, outputs: Array, label: Any) -> Floats | None:
        """Return the model's own scores, as they are shown in the explanation of a label."""
        return None

    def model_score(self, outputs: Array, label: Any) -> ModelScore | None:
        """Describe the first output's score for display."""
        return None

    def _name(self, label: Any) -> str:
        kind = "probability" if self.is_probability else "score"
        return f"{kind} of {self.decoder.outcome(label)}"


@dataclass
class _Bands(DecisionScores):
    """One probability or score, which cutoffs divide into bands."""

    cutoffs: tuple[float, ...]  # empty if there are two bands and the cutoff is unknown
    typical: Floats  # the finite values of some known inputs
    labels: list[Any]  # of the bands
    is_binary: bool = False  # whether this is the score of a classifier's second class

    def values(self, outputs: Array) -> Array:
        if not self.is_binary:
            return self.decoder.values(outputs)
        return outputs[:, 1] if self.is_probability else outputs

    def band_of(self, label: Any) -> int:
        return int(label == self.labels[1]) if self.is_binary else self.decoder.band_of(label)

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
        # If the score lies on the wrong side, the classifier decides by some other cutoff.
        is_refuted = self.is_binary and self.cutoffs and self.beyond_cut(outputs, label)[0] < -1e-6
        cutoffs = () if is_refuted else self.cutoffs
        own, *cuts = self._additive(np.array([score, *cutoffs]), outputs)
        near = _CLOSE_LOG_ODDS if self.is_probability else _CLOSE_SPREAD * np.std(self.typical)
        is_close = any(abs(own - cut) < near for cut in cuts)
        name = self._name(self.labels[1]) if self.is_binary else self.decoder.score_name
        outcomes = tuple(map(self.decoder.outcome, self.labels))
        is_amount = self.decoder.cuts_amounts
        subject = outcomes[1] if len(outcomes) == 2 and not is_amount else None
        span = () if self.is_probability else round_span(np.quantile(self.typical, _AXIS_QUANTILES))
        shown = ModelScore(name, score, cutoffs, self.is_probability, is_close, subject)
        return replace(shown, outcomes=outcomes, is_amount=is_amount, span=span)

    def _distance_to_band(self, outputs: Array, band: int, reference: Array) -> Floats:
        """Return the distance to the band's nearest edge, which is negative outside the band."""
        cuts = [-np.inf, *self._additive(np.array(self.cutoffs), reference), np.inf]
        values = self._additive(self.values(outputs), reference)
        return np.asarray(np.minimum(values - cuts[band], cuts[band + 1] - values))

    def _additive(self, values: Array, reference: Array) -> Floats:
        """Convert probabilities to log odds, and make all values finite."""
        values, seen = values.astype(float), np.append(self.cutoffs, self.values(reference))
        if self.is_probability:
            least = _least_probability(np.minimum(seen, 1 - seen))
            return np.asarray(logit(values.clip(least, 1 - least)))
        # Infinity becomes the next power of two above the finite scores.
        _, exponent = np.frexp(np.abs(seen[np.isfinite(seen)]).max(initial=0))
        return np.where(np.isinf(values), np.ldexp(np.sign(values), exponent), values)


@dataclass
class _Classes(DecisionScores):
    """One probability or logit for each class. The largest gives the label."""

    classes: list[Any]  # by column, as the decoder's `label_of` takes them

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
        return outputs[:, self.classes.index(self.decoder.class_of(label))]

    def model_score(self, outputs: Array, label: Any) -> ModelScore:
        named = label if self._sign(label) > 0 else True
        is_close = bool(abs(self.inside(outputs, label)[0]) < _CLOSE_LOG_ODDS)
        score = float(plain(self.scores(outputs, label)[0]))
        shown = ModelScore(
            self._name(named), score, (), self.is_probability, is_close, self.decoder.outcome(named)
        )
        if self.decoder.is_the_rest(False):  # one class is set against all the others
            return shown
        own = self.classes.index(self.decoder.class_of(label))
        second = next(int(column) for column in np.argsort(-outputs[0]) if column != own)
        outcome = self.decoder.outcome(self.decoder.label_of(self.classes[second]))
        return replace(shown, runner_up=(outcome, float(plain(outputs[0, second]))))

    def _sign(self, label: Any) -> int:
        return -1 if self.decoder.is_the_rest(label) else 1

    def _logs(self, outputs: Array, label: Any, reference: Array) -> tuple[Floats, Floats]:
        """Return the log probability or logit of the label's class, and those of the others."""
        logs, column = outputs.astype(float), self.classes.index(self.decoder.class_of(label))
        logs = np.log(logs.clip(_least_probability(reference))) if self.is_probability else logs
        return logs[:, column], np.delete(logs, column, axis=1)


def decision_scores_of(known: Predictions) -> DecisionScores:
    """Take the scores from the same outputs that give the labels."""
    decoder = known.decoder
    if decoder.kind == "label":
        return DecisionScores(decoder, None, False)
    if decoder.kind != "likeliest":
        labels = list(map(decoder.label_of, range(len(decoder.cutoffs) + 1)))
        typical = _finite(decoder.values(known.outputs))
        return _Bands(
            decoder, None, decoder.kind == "probability", decoder.cutoffs, typical, labels
        )
    columns = list(range(known.outputs.shape[1]))
    if (is_probability := sum_to_one(known.outputs)) and len(columns) == 2:
        labels = list(map(decoder.label_of, columns))
        return _Bands(decoder, None, True, (0.5,), known.outputs[:, 1], labels, is_binary=True)
    return _Classes(decoder, None, is_probability, columns)


def scoring_method(model: ModelAdapter, decoder: OutputDecoder) -> str | None:
    """Name the method that gives a classifier's scores, if its labels come from `predict`."""
    if decoder.kind != "label" or model.method != "predict" or decoder.reads_one_column:
        return None
    own = threshold_of(model.estimator)
    methods = [own.method] if own else ["predict_proba", "decision_function"]
    return next((method for method in methods if hasattr(model.estimator, method)), None)


def classifier_decision_scores(
    model: ModelAdapter, method: str, known: Predictions, outputs: Array | None
) -> DecisionScores | None:
    """Take the scores from the `outputs` of `method`, if they agree with the known labels."""
    decoder, labels, is_probability = known.decoder, known.labels, method == "predict_proba"
    if outputs is None or outputs.dtype.kind != "f" or np.isnan(outputs).any():
        return None
    if is_probability and not within_unit(outputs):
        return None
    classes = classes_of(model.estimator) or np.unique(labels).tolist()
    if len(classes) > 2 and outputs.shape[1:] == (len(classes),):
        likeliest = [decoder.label_of(classes[column]) for column in outputs.argmax(axis=1)]
        if np.mean(labels == likeliest) >= _MIN_AGREEMENT:
            return _Classes(decoder, method, is_probability, classes)
    if len(classes) != 2 or outputs.shape[1:] != ((2,) if is_probability else ()):
        return None

    own, cut = threshold_of(model.estimator), 0.5 * is_probability
    if own and own.method == method:
        cut = own.value if own.column else 1 - own.value
    values, second = outputs[:, 1] if is_probability else outputs, decoder.label_of(classes[1])
    is_second = labels == second
    # If the model uses some other cutoff, we show none. Its scores are still useful if the inputs
    # with the highest scores are those that get the second class.
    cutoffs = (cut,) if ((values > cut) == is_second)[values != cut].all() else ()
    is_top = values >= np.sort(values)[::-1][max(is_second.sum() - 1, 0)]
    if not cutoffs and np.mean(is_top == is_second) < _MIN_AGREEMENT:
        return None
    bands = [decoder.label_of(classes[0]), second]
    return _Bands(decoder, method, is_probability, cutoffs, _finite(values), bands, is_binary=True)


def _finite(values: Array) -> Floats:
    finite = values.astype(float)[np.isfinite(values.astype(float))]
    return finite if len(finite) else np.zeros(1)


def _least_probability(seen: Array) -> float:
    """Return the value at which to clip probabilities, so that their logarithm is finite.

    A random forest's 0 is only one vote less than its smallest positive probability, so the two
    should have similar log odds. If the model returns zeros, we therefore clip just below that
    probability. We round down to a power of ten, so that the limit reveals no row's own score.
    """
    least = 0 if seen.all() else float(seen[seen > 0].min(initial=0.1)) / 2
    return float(10 ** np.floor(np.log10(max(least, 2e-15))))
