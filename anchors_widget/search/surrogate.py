"""An additive logistic model of "the prediction holds", with one weight for each bin.

It only proposes rules, so its errors cost coverage and never precision. Weights are smoothed
along ordered bins. The smoothing gives way where the weights already jump, which sharpens a step
until it sits on the model's own boundary, and it flattens features that show no effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs
from scipy.sparse import csc_array, csr_array
from scipy.special import expit

from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget.search import config
from anchors_widget.search.space import FeatureBins, LabelledSamples, SearchSpace, bin_offsets

# The prior variance of a change in the weights: (for a feature with no effect so far, per unit of
# the variance of its effect, per squared step that is already there). A fit around one instance
# has few samples, and so is the stiffer.
_GLOBAL_VARIANCE = (0.3, 4.0, 1.5)
_LOCAL_VARIANCE = (0.4, 0.5, 0.6)
_EXPECTED_ACTIVE_FEATURES = 12  # with more features than this, most do nothing
_WALK_VARIANCE = 3  # the weights of ordered bins are a random walk, this free from end to end
_ORDERED_RIDGE = 0.1  # weak: it only pins the level of that walk
_INTERCEPT_VARIANCE = 25.0  # nearly flat, yet finite when no sample flips
# Newton steps. A warm start needs few.
_COLD_FIT_STEPS = 6
_MIN_CURVATURE = 0.05  # of a sample's error, so that a confident mistake cannot blow up a step
# A step is halved until the slope at its end has turned back by less than a share of its start.
_MAX_OVERSHOOT = 0.4
_MIN_STEP_LENGTH = 0.02
# Conjugate gradients: the preconditioner is so good that a few iterations do.
_CG_ITERATIONS = 5
_CG_TOLERANCE = 1e-6
# Refitting the scale and the intercept of weights that were learnt before the instance was seen.
_RESCALE_RIDGE = (4.0, 0.1)  # the scale should stay near 1; the intercept may move
_RESCALE_STEPS = 6
_MAX_PRIOR_SCALE = 1.5  # separable samples would inflate it without end
_MIN_CENTRED_WEIGHT = -8  # so that one extreme bin does not decide a feature's rank

Scope: TypeAlias = Literal["global", "local"]  # fitted to the whole data, or around one instance
GLOBAL: Scope = "global"
LOCAL: Scope = "local"


class Surrogate:
    """Weights for every bin, followed by the intercept."""

    def __init__(self, features: Sequence[FeatureBins], start: Floats | None = None) -> None:
        self.offsets = bin_offsets(features)
        sizes = np.diff(self.offsets)
        self._feature_of = np.repeat(np.arange(len(features)), sizes)
        self._mass = np.concatenate([feature.mass for feature in features])
        rank = np.arange(len(self._mass)) - self.offsets[self._feature_of]
        ordered = np.array([feature.ordered for feature in features])[self._feature_of]
        self._is_label = rank >= ordered
        self._is_linked = rank + 1 < ordered  # to the next bin
        # Distance along a feature is half by share of the data and half by rank, so that thin
        # tails can bend as well.
        self._width = ((self._mass + np.roll(self._mass, -1)) / 2 + 1 / np.maximum(ordered, 1)) / 2
        self.prior = np.zeros(len(self._mass) + 1) if start is None else start
        self.weights = self.prior.copy()

    def of_feature(self, feature: int) -> Floats:
        return self.weights[self.offsets[feature] : self.offsets[feature + 1]]

    def log_odds(self, bins: Ints) -> Floats:
        total: Floats = self.weights.take(bins + self.offsets[:-1, None]).sum(axis=0)
        return total + float(self.weights[-1])

    def spread(self) -> Floats:
        """For each feature, the mean size of its effect."""
        return np.add.reduceat(self._mass * np.abs(self._centred()), self.offsets[:-1])

    def room_to_gain(self, instance: Ints) -> Floats:
        """For each feature, about how far a condition on it could lower the log odds of a flip."""
        centred, starts = self._centred(), self.offsets[:-1]
        floored = np.maximum(centred, _MIN_CENTRED_WEIGHT)
        odds = np.add.reduceat(self._mass * np.exp(-floored), starts)
        room: Floats = np.log(odds) + np.maximum(centred[starts + instance], 0)
        return room

    def rescale_prior(self, bins: Ints, hits: Bools) -> None:
        """Keep only as much of the prior as these samples bear out."""
        log_odds = self.log_odds(bins)
        design = np.stack([log_odds, np.ones_like(log_odds)])
        ridge, centre = np.array(_RESCALE_RIDGE), np.array([1.0, 0.0])
        fit = np.zeros(2)
        for _ in range(_RESCALE_STEPS):
            chance = expit(fit @ design)
            gradient = design @ (hits - chance) - ridge * (fit - centre)
            fit += np.linalg.solve(
                (design * (chance * (1 - chance))) @ design.T + np.diag(ridge), gradient
            )
        self.prior = self.prior * np.clip(fit[0], 0, _MAX_PRIOR_SCALE)
        self.prior[-1] += fit[1]
        self.weights = self.prior.copy()

    def fit(self, bins: Ints, hits: Bools, sample_weight: Floats, scope: Scope, steps: int) -> None:
        """Take Newton steps from the present weights, adapting the smoothing before each."""
        design = self._design(bins)
        transposed = design.T
        log_odds = design @ self.weights
        sign = np.where(hits, 1.0, -1.0)
        for _ in range(steps):
            penalty = self._penalty(scope)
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

    def _centred(self) -> Floats:
        weights = self.weights[:-1]
        return weights - np.add.reduceat(self._mass * weights, self.offsets[:-1])[self._feature_of]

    def _design(self, bins: Ints) -> "csr_array[np.float64]":
        width, count = len(bins) + 1, bins.shape[1]
        columns = np.empty((count, width), dtype=np.int32)
        np.add(bins.T, self.offsets[:-1].astype(np.int32), out=columns[:, :-1], casting="unsafe")
        columns[:, -1] = self.offsets[-1]
        starts = np.arange(0, count * width + 1, width, dtype=np.int32)
        shape = (count, len(self.weights))
        return csr_array((np.ones(count * width), columns.ravel(), starts), shape=shape)

    def _penalty(self, scope: Scope) -> "_Tridiagonal":
        centred, starts = self._centred(), self.offsets[:-1]
        effect = np.add.reduceat(self._mass * centred**2, starts)
        floor, per_effect, per_jump = _GLOBAL_VARIANCE if scope == GLOBAL else _LOCAL_VARIANCE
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


@dataclass(frozen=True)
class _Tridiagonal:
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
) -> tuple[Floats, Floats]:
    """Solve for the step by conjugate gradients; return it and its effect on the log odds.

    Each feature's own block of the Hessian is tridiagonal, which makes a preconditioner so good
    that a few iterations do. A general solver's set-up alone would cost more than they do.
    """
    *factors, _ = dpttrf(penalty.diagonal + transposed @ curvature, penalty.beside)
    step, shift = np.zeros_like(gradient), np.zeros_like(curvature)
    residual, direction, previous = gradient.copy(), np.zeros_like(gradient), np.inf
    for _ in range(_CG_ITERATIONS):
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
    """The initial sample, and the surrogate as fitted to it."""

    space: SearchSpace
    samples: LabelledSamples
    prior: Floats | None  # surrogate weights learnt before this instance was seen

    @cached_property
    def surrogate(self) -> Surrogate:
        surrogate, hits = Surrogate(self.space.features, self.prior), self.samples.hits
        if self.prior is not None:
            surrogate.rescale_prior(self.bins, hits)
        steps = _COLD_FIT_STEPS if self.prior is None else config.WARM_FIT_STEPS
        surrogate.fit(self.bins, hits, np.ones(len(hits)), LOCAL, steps)
        return surrogate

    @cached_property
    def bins(self) -> Ints:
        return self.samples.bins()
