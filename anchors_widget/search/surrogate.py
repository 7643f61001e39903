"""The surrogate: a cheap additive model of whether a sample keeps the explained prediction.

A sample that keeps the prediction is a *hit*, and any other is a *flip*. Every feature is cut into
bins, and the surrogate is a logistic regression of hits on the one-hot encoded bins. It is used
only to propose rules, so its errors can cost coverage but never precision.

The weights have a Gaussian prior. Along ordered bins it is a random walk, which smooths the
weights; unordered bins get a ridge penalty. The prior variances are re-estimated before each Newton
step, as in iteratively reweighted least squares. They grow where the weights already jump, which
sharpens a step until it lies on the model's own decision boundary. They shrink for a feature that
shows no effect, which flattens it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs
from scipy.sparse import csc_array, csr_array
from scipy.special import expit

from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget.search import config
from anchors_widget.search.space import FeatureBins, LabelledSamples, SearchSpace, bin_offsets

# The prior.
_EXPECTED_ACTIVE_FEATURES = 12  # with more features than this, we expect most to have no effect
_WALK_VARIANCE = 3  # of the random walk from a feature's first bin to its last, relative to a label
_ORDERED_RIDGE = 0.1  # a weak ridge penalty, which only fixes the level of the random walk
_INTERCEPT_VARIANCE = 25.0  # nearly flat, but it keeps the intercept finite if no sample flips

# Newton's method.
_COLD_FIT_STEPS = 6  # when starting from zero weights
_MIN_CURVATURE = 0.05  # times a sample's error, so that a confident mistake cannot blow up a step
_MAX_OVERSHOOT = 0.4  # the reversed slope allowed at a step's end, relative to that at its start
_MIN_STEP_LENGTH = 0.02
_CG_ITERATIONS = 5
_CG_TOLERANCE = 1e-6

# The regression on decision scores.
_LOG_ODDS_PER_ERROR = 2.0  # makes the logistic curve match the Gaussian one in its tail
_SCORE_SPREAD = 3.0  # scores get this standard deviation, which suits the prior
_SCORE_CLIP = 4  # standard deviations, so that a few extreme scores do not decide the fit
_SCORE_FIT_STEPS, _SCORE_CG_ITERATIONS = 6, 20
_HELD_OUT_STRIDE = 5
_MIN_SCORE_NOISE = 0.01  # a variance

_MIN_CENTRED_WEIGHT = -8  # so that one extreme bin does not decide a feature's rank


class PriorVariance(NamedTuple):
    """The three terms of the prior variance of a weight, or of a difference between neighbours."""

    floor: float  # for a feature that has shown no effect so far
    per_effect: float  # times the variance of the feature's present effect
    per_jump: float  # times the square of the present weight or difference


GLOBAL = PriorVariance(0.3, 4.0, 1.5)  # for a fit to the whole data
LOCAL = PriorVariance(0.4, 0.5, 0.6)  # stiffer, because a fit around one instance has few samples
SCORES = PriorVariance(0.4, 2.0, 1.5)


class Surrogate:
    """A penalised logistic regression with one weight for each bin.

    Attributes
    ----------
    weights
        The weights of all features' bins, followed by the intercept, in log odds of a hit.
    prior
        The prior mean of `weights`. It is `start` if that is given, and otherwise zero.
    offsets
        The position in `weights` at which each feature starts.
    """

    def __init__(self, features: Sequence[FeatureBins], start: Floats | None = None) -> None:
        self.offsets = bin_offsets(features)
        sizes = np.diff(self.offsets)
        self._feature_of = np.repeat(np.arange(len(features)), sizes)
        self._mass = np.concatenate([feature.mass for feature in features])
        rank = np.arange(len(self._mass)) - self.offsets[self._feature_of]
        ordered = np.array([feature.ordered for feature in features])[self._feature_of]
        self._is_label = rank >= ordered
        self._is_linked = rank + 1 < ordered  # whether the random walk goes on to the next bin
        # The distance to the next bin is measured half by share of the data and half by rank, so
        # that the weights can also bend in a tail with few rows.
        self._width = ((self._mass + np.roll(self._mass, -1)) / 2 + 1 / np.maximum(ordered, 1)) / 2
        self.prior = np.zeros(len(self._mass) + 1) if start is None else start
        self.weights = self.prior.copy()

    def of_feature(self, feature: int) -> Floats:
        """Return the weights of one feature's bins."""
        return self.weights[self.offsets[feature] : self.offsets[feature + 1]]

    def log_odds(self, bins: Ints) -> Floats:
        """Predict the log odds of a hit. `bins` has a row per feature and a column per sample."""
        total: Floats = self.weights.take(bins + self.offsets[:-1, None]).sum(axis=0)
        return total + float(self.weights[-1])

    def spread(self) -> Floats:
        """Return each feature's mean absolute effect, which is a measure of its importance."""
        return np.add.reduceat(self._mass * np.abs(self._centred()), self.offsets[:-1])

    def room_to_gain(self, instance: Ints) -> Floats:
        """Estimate how far a condition on each feature could lower the log odds of a flip."""
        centred, starts = self._centred(), self.offsets[:-1]
        floored = np.maximum(centred, _MIN_CENTRED_WEIGHT)
        odds = np.add.reduceat(self._mass * np.exp(-floored), starts)
        room: Floats = np.log(odds) + np.maximum(centred[starts + instance], 0)
        return room

    def fit(
        self, bins: Ints, hits: Bools, sample_weight: Floats, variance: PriorVariance, steps: int
    ) -> None:
        """Take Newton steps from the present weights, and update the prior variances each time."""
        design = self._design(bins)
        transposed = design.T
        log_odds = design @ self.weights
        sign = np.where(hits, 1.0, -1.0)
        for _ in range(steps):
            penalty = self._penalty(variance)
            error = expit(-sign * log_odds)
            curvature = sample_weight * np.maximum(error * (1 - error), _MIN_CURVATURE * error)
            pull = penalty.times(self.weights - self.prior)
            gradient = transposed @ (sample_weight * sign * error) - pull
            step, shift = _newton_step(design, transposed, curvature, penalty, gradient)
            stiffness, length = step @ penalty.times(step), 1.0
            # Halve the step until it no longer overshoots the minimum along its line.
            while length > _MIN_STEP_LENGTH:
                residual = sample_weight * sign * expit(-sign * (log_odds + length * shift))
                end_slope = residual @ shift - step @ pull - length * stiffness
                if end_slope > -_MAX_OVERSHOOT * (step @ gradient):
                    break
                length /= 2
            self.weights = self.weights + length * step
            log_odds += length * shift

    def fit_scores(self, bins: Ints, scores: Floats, sample_weight: Floats) -> None:
        """Regress decision scores, which are positive for a hit, and convert the fit to log odds.

        The conversion assumes Gaussian errors. Until the last steps some samples are held out, and
        the variance of the errors is measured on those.
        """
        design, scores = self._design(bins), scores * _SCORE_SPREAD / (np.std(scores) or 1)
        scores = scores.clip(*np.median(scores) + _SCORE_SPREAD * _SCORE_CLIP * np.array([-1, 1]))
        held_out = sample_weight * (np.arange(len(scores)) % _HELD_OUT_STRIDE == 0)
        self.weights, noise, residual = np.zeros_like(self.weights), 1.0, scores
        for is_last in [False] * _SCORE_FIT_STEPS + [True] * 4:
            curvature = (sample_weight if is_last else sample_weight - held_out) / noise
            penalty = self._penalty(SCORES)
            gradient = design.T @ (curvature * residual) - penalty.times(self.weights)
            step, shift = _newton_step(
                design, design.T, curvature, penalty, gradient, _SCORE_CG_ITERATIONS
            )
            self.weights, residual = self.weights + step, residual - shift
            if not is_last:
                noise = max(np.average(residual**2, weights=held_out), _MIN_SCORE_NOISE)
                # Errors differ by region, so convert by those of the most heavily weighted samples.
                local_noise = max(np.average(residual**2, weights=held_out**4), _MIN_SCORE_NOISE)
        self.weights *= _LOG_ODDS_PER_ERROR / np.sqrt(local_noise)

    def _centred(self) -> Floats:
        """Return the weights without the intercept, shifted to a mean of zero in each feature."""
        weights = self.weights[:-1]
        return weights - np.add.reduceat(self._mass * weights, self.offsets[:-1])[self._feature_of]

    def _design(self, bins: Ints) -> "csr_array[np.float64]":
        """One-hot encode the samples, with a last column of ones for the intercept."""
        width, count = len(bins) + 1, bins.shape[1]
        columns = np.empty((count, width), dtype=np.int32)
        np.add(bins.T, self.offsets[:-1].astype(np.int32), out=columns[:, :-1], casting="unsafe")
        columns[:, -1] = self.offsets[-1]
        starts = np.arange(0, count * width + 1, width, dtype=np.int32)
        shape = (count, len(self.weights))
        return csr_array((np.ones(count * width), columns.ravel(), starts), shape=shape)

    def _penalty(self, prior_variance: PriorVariance) -> "_Tridiagonal":
        """Return the precision matrix of the prior, given the present weights."""
        centred, starts = self._centred(), self.offsets[:-1]
        effect = np.add.reduceat(self._mass * centred**2, starts)
        floor, per_effect, per_jump = prior_variance
        floor *= min(1.0, _EXPECTED_ACTIVE_FEATURES / len(starts))
        variance = (floor + per_effect * effect)[self._feature_of]
        jumps = np.diff(self.weights)
        links = self._is_linked / (_WALK_VARIANCE * variance * self._width + per_jump * jumps**2)
        ridge = np.where(
            self._is_label,
            1 / (variance + per_jump * centred**2),
            _ORDERED_RIDGE * self._width / variance,
        )
        diagonal = np.append(ridge + links, 1 / _INTERCEPT_VARIANCE)
        diagonal[1:] += links
        return _Tridiagonal(diagonal, -links)


class _Tridiagonal(NamedTuple):
    """A symmetric tridiagonal matrix."""

    diagonal: Floats
    beside: Floats

    def times(self, vector: Floats) -> Floats:
        product = self.diagonal * vector
        product[:-1] += self.beside * vector[1:]
        product[1:] += self.beside * vector[:-1]
        return product


def _newton_step(
    design: "csr_array[np.float64]",
    transposed: "csc_array[np.float64]",
    curvature: Floats,
    penalty: _Tridiagonal,
    gradient: Floats,
    iterations: int = _CG_ITERATIONS,
) -> tuple[Floats, Floats]:
    """Return the Newton step, and the change that it makes to each sample's log odds.

    We use preconditioned conjugate gradients. Each feature's own block of the Hessian is
    tridiagonal, and these blocks are so good a preconditioner that a few iterations suffice. They
    take less time than the set-up of a general sparse solver would.
    """
    *factors, _ = dpttrf(penalty.diagonal + transposed @ curvature, penalty.beside)
    step, shift = np.zeros_like(gradient), np.zeros_like(curvature)
    residual, direction, previous = gradient.copy(), np.zeros_like(gradient), np.inf
    for _ in range(iterations):
        smoothed = dpttrs(*factors, residual)[0]
        size = residual @ smoothed
        if size < _CG_TOLERANCE:
            break
        direction = smoothed + size / previous * direction
        moved = design @ direction
        bent = transposed @ (curvature * moved) + penalty.times(direction)
        length = size / (direction @ bent)
        step += length * direction
        shift += length * moved
        residual -= length * bent
        previous = size
    return step, shift


@dataclass(frozen=True)
class InitialFit:
    """The initial sample around an instance, and the surrogate fitted to it on first use."""

    space: SearchSpace
    samples: LabelledSamples
    prior: Floats | None = None  # weights from set-up, which did not know this instance

    @cached_property
    def surrogate(self) -> Surrogate:
        surrogate, hits = Surrogate(self.space.features, self.prior), self.samples.hits
        if (scores := self.samples.decision_scores) is not None:
            surrogate.fit_scores(self.bins, scores, np.ones(len(hits)))
            return surrogate
        steps = _COLD_FIT_STEPS if self.prior is None else config.WARM_FIT_STEPS
        surrogate.fit(self.bins, hits, np.ones(len(hits)), LOCAL, steps)
        return surrogate

    @cached_property
    def bins(self) -> Ints:
        return self.samples.bins()
