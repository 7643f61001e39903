"""The search for slices: groups of rows whose loss is clearly higher than expected.

A loss lies between 0 and 1, and is usually 1 for a wrong row. A slice's *score* is the log
likelihood ratio of its losses against the expected ones, less a penalty for each condition. A beam
search finds the best slice. If chance cannot explain it, we remove its rows and search again.

The expected losses come from a *baseline*: a model's confidence, or else the mean loss. Where the
loss is the disagreement of two models, we do not know which of them has changed. So each model's
confidence is a baseline, and a slice is reported only if neither accounts for the disagreements.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from scipy import sparse
from scipy.special import kl_div

from anchors_widget._utils.privacy import MIN_ROWS
from anchors_widget._utils.types import Bools, Floats, Ints
from anchors_widget.search.space import FeatureBins

_BEAM = 15
# Every row is given at least this share of the mean loss, so no slice takes in safe rows for free.
_LEAST_EXPECTED = 0.1
# There are two kinds of slice, and two tests for each. These are the tests' shares of the risk.
_FOR_BOUND, _FOR_SHUFFLES = 0.1, 0.4
# Only the bound is used at a confidence that needs more shuffles, or in a table of more cells.
_MOST_SHUFFLES, _MOST_CELLS = 250, 1_000_000

Chosen: TypeAlias = tuple[int, ...]  # the positions of a slice's conditions
Confidence: TypeAlias = tuple[Ints, Floats]  # each row's class, and its distance from the boundary


class SliceSearch:
    """Searches the binned features of a table. `bins` has shape (n_features, n_rows)."""

    def __init__(self, features: Sequence[FeatureBins], bins: Ints, max_conditions: int) -> None:
        self._bins, self._most = bins, max_conditions
        self._sizes = [len(each.mass) for each in features]
        offered = [(at, *pair) for at, each in enumerate(features) for pair in _conditions(each)]
        self._features = np.array([feature for feature, _, _ in offered], dtype=int)
        self._families = [(feature, family) for feature, family, _ in offered]
        self._allowed = [allowed for _, _, allowed in offered]
        # A matrix that sums the totals of the bins into the totals of the conditions.
        blocks = [[allowed for _, allowed in _conditions(each)] for each in features]
        shaped = [np.reshape(b, (-1, size)) for b, size in zip(blocks, self._sizes, strict=True)]
        self._sums: Any = sparse.block_diag(shaped, "csr", float) if offered else None
        self._penalty = math.log(max(len(offered), 2))

    def slices(
        self, loss: Floats, models: Iterable[Confidence], risk: float, rng: np.random.Generator
    ) -> Iterator[tuple[dict[int, Bools], Floats | None]]:
        """Yield the blind spots, and then the slices that are only worse than the average.

        Each is given as the allowed bins of its features. A blind spot comes with the loss that a
        model's confidence predicts for each row. If the features say nothing more about the loss,
        the chance that anything is yielded is at most `risk`.
        """
        rows = np.arange(len(loss))
        by_confidence = [_Baseline(loss, each) for each in models]
        by_confidence.sort(key=lambda each: each.expected.var())  # so their order has no effect
        for baselines in filter(None, [by_confidence, [_Baseline(loss, None)]]):
            while self._allowed and len(rows) and np.ptp(loss[rows]):
                found = {each: self._clear_slice(each, rows, risk, rng) for each in baselines}
                if not all(found.values()):
                    break
                baseline, chosen = self._fullest(found, rows) if baselines[1:] else found.popitem()
                allowed: dict[int, Bools] = {}
                for each in chosen:
                    feature = int(self._features[each])
                    allowed[feature] = self._allowed[each] & allowed.get(feature, True)
                yield allowed, baseline.expected if baseline.confidence else None
                rows = np.setdiff1d(rows, self._meeting(chosen, rows), assume_unique=True)

    def _clear_slice(
        self, baseline: "_Baseline", rows: Ints, risk: float, rng: np.random.Generator
    ) -> Chosen:
        """Return the best slice of some rows, or no conditions if chance could explain it."""
        losses = baseline.among(rows)
        score, chosen = self._best(losses)
        inside = self._meeting(chosen, rows)
        # The slice must also stand out from the rows that earlier slices have taken.
        observed, expected = baseline.loss[inside].sum(), baseline.expected[inside].sum()
        ratio = losses.ratio(np.array(len(inside)), observed, expected)
        least = max(expected, len(inside) * baseline.loss.mean())
        if observed <= least or ratio <= len(chosen) * self._penalty:
            return ()
        is_clear = self._is_significant(losses, score, chosen, baseline.by_chance, risk, rng)
        return chosen if is_clear else ()

    def _fullest(self, found: dict["_Baseline", Chosen], rows: Ints) -> tuple["_Baseline", Chosen]:
        """Choose between the slices that were found by the confidence of each of two models.

        By the changed model's confidence, a slice shrinks to the part of the changed segment where
        the predictions differ most often. So we take the one that has more of the disagreements.
        """

        def merit(pair: tuple[_Baseline, Chosen]) -> float:
            baseline, chosen = pair
            differ = baseline.loss[self._meeting(chosen, rows)]
            # An exact description of the disagreements is worth all of its conditions.
            return float(differ.sum() - (0 if differ.all() else len(chosen) * self._penalty))

        return max(((each, self._pruned(each, found[each], rows)) for each in found), key=merit)

    def _pruned(self, baseline: "_Baseline", chosen: Chosen, rows: Ints) -> Chosen:
        """Drop the conditions that only stand in for the class that a model predicts.

        If a change turns one class into another, then only rows of the first class can differ. A
        condition is not needed if those that it excludes differ at least half as often as the rest.
        """
        classes, loss = cast(Confidence, baseline.confidence)[0], baseline.loss
        inside = self._meeting(chosen, rows)
        rows = rows[classes[rows] == np.bincount(classes[inside], loss[inside]).argmax()]
        for each in chosen:
            others = tuple(other for other in chosen if other != each)
            inside = self._meeting(chosen, rows)
            excluded = np.setdiff1d(self._meeting(others, rows), inside)
            if others and len(excluded) and loss[excluded].mean() >= loss[inside].mean() / 2:
                chosen = others
        return chosen

    def _is_significant(
        self,
        losses: "_Losses",
        score: float,
        chosen: Chosen,
        by_chance: list[float],
        risk: float,
        rng: np.random.Generator,
    ) -> bool:
        """Whether a score beats a bound, or else every search on shuffled losses, `by_chance`."""
        # By Chernoff's bound, a given slice's ratio exceeds x with a chance of at most exp(-x).
        # There are at most exp(k * penalty) / k! slices of k conditions, and 1/k! sums to e - 1.
        penalty = len(chosen) * self._penalty
        if (score + penalty) * losses.dispersion - penalty > math.log(1.72 / _FOR_BOUND / risk):
            return True
        needed = math.ceil(1 / _FOR_SHUFFLES / risk - 1e-6) - 1
        if needed > _MOST_SHUFFLES or self._bins.size > _MOST_CELLS:
            return False
        while len(by_chance) < needed and score > max(by_chance, default=0):
            by_chance.append(self._best(losses.shuffled(rng))[0])
        return score > max([0, *by_chance])

    def _best(self, losses: "_Losses") -> tuple[float, Chosen]:
        """Run the beam search, and then improve the best slice one condition at a time."""
        best: tuple[float, Chosen] = (-math.inf, ())
        beam = [best]
        for _ in range(self._most):
            found = [each for _, chosen in beam for each in self._extended(chosen, losses)]
            # Keep only the best cuts for each set of families, or the beam would hold one slice.
            distinct = {
                frozenset(self._families[i] for i in each[1]): each for each in sorted(found)
            }
            beam = sorted(distinct.values(), reverse=True)[:_BEAM]
            best = max([best, *beam])
        while chosen := best[1]:
            shorter = [chosen[:at] + chosen[at + 1 :] for at in range(len(chosen) + 1)]
            shorter += [each[:at] + each[at + 1 :] for each in shorter for at in range(len(each))]
            found = [each for some in set(shorter) for each in self._extended(some, losses)]
            if not found or max(found)[0] <= best[0] + 1e-9:
                break
            best = max(found)
        return best

    def _extended(self, chosen: Chosen, losses: "_Losses") -> list[tuple[float, Chosen]]:
        """The best slices that have one more condition, each from another family, with scores."""
        rows = self._meeting(chosen, losses.rows)
        weights, totals = (None, losses.observed[rows], losses.expected[rows]), []
        for bins, size in zip(self._bins, self._sizes, strict=True):
            own = bins.take(rows).astype(np.intp)
            totals.append([np.bincount(own, each, size) for each in weights])
        size, observed, expected = (self._sums @ np.hstack(totals).T).T
        scores = losses.ratio(size, observed, expected) - (len(chosen) + 1) * self._penalty
        is_allowed = (size >= MIN_ROWS) & (size < len(rows)) & (observed > expected + 1e-9)
        if len(set(used := self._features[list(chosen)])) == self._most:
            is_allowed &= np.isin(self._features, used)  # such as the other end of a range
        best: dict[tuple[int, str], tuple[float, Chosen]] = {}
        for each in np.flatnonzero(is_allowed)[np.argsort(-scores[is_allowed])].tolist():
            best.setdefault(self._families[each], (scores[each], (*chosen, each)))
            if len(best) == _BEAM:
                break
        return list(best.values())

    def _meeting(self, chosen: Chosen, rows: Ints) -> Ints:
        for each in chosen:
            rows = rows[self._allowed[each].take(self._bins[self._features[each]].take(rows))]
        return rows


class _Baseline:
    """The loss to expect of each row, by a model's `confidence` or else by the mean loss."""

    def __init__(self, loss: Floats, confidence: Confidence | None) -> None:
        self.loss, self.confidence = loss, confidence
        self.expected = self._fitted(np.arange(len(loss)))
        self.by_chance: list[float] = []  # the best scores of the searches on shuffled losses

    def among(self, rows: Ints) -> "_Losses":
        """Return the losses for a search of some rows, with the baseline fitted to those alone."""
        expected = self.expected if len(rows) == len(self.loss) else self._fitted(rows)
        mean = self.loss[rows].mean()
        dispersion = float(self.loss[rows].var() / (mean * (1 - mean)))
        is_uniform = not np.ptp(expected[rows])
        expected = expected.clip(_LEAST_EXPECTED * mean)
        return _Losses(rows, self.loss, expected, is_uniform, dispersion)

    def _fitted(self, rows: Ints) -> Floats:
        """Fit the loss of some rows: for each class, as a falling function of the confidence."""
        from sklearn.isotonic import IsotonicRegression  # which is slow to import

        expected = np.full(len(self.loss), self.loss[rows].mean())
        if self.confidence:
            classes, margins = self.confidence
            for own in (rows[classes[rows] == each] for each in np.unique(classes[rows])):
                ranks = np.unique(margins[own], return_inverse=True)[1].astype(float)
                regression = IsotonicRegression(increasing=False)
                expected[own] = regression.fit_transform(ranks, self.loss[own])
        return expected


class _Losses(NamedTuple):
    """The observed and expected loss of every row, of which only `rows` are searched."""

    rows: Ints
    observed: Floats
    expected: Floats
    is_uniform: bool  # whether all rows have one expected loss
    dispersion: float  # the variance, as a share of what it would be if every loss were 0 or 1

    def ratio(self, size: Floats, observed: Floats, expected: Floats) -> Floats:
        """The log likelihood ratio: binomial for one expected rate, and otherwise Poisson.

        Poisson's all but ignores rows where no error is expected, so no condition trims them off.
        """
        ratio = kl_div(observed, expected.clip(1e-9))
        if self.is_uniform:
            ratio += kl_div((size - observed).clip(0), (size - expected).clip(1e-9))
        return np.asarray(ratio / self.dispersion)

    def shuffled(self, rng: np.random.Generator) -> "_Losses":
        """Shuffle the losses among rows that have the same expected loss."""
        places = self.rows[np.argsort(self.expected[self.rows], kind="stable")]
        sources = rng.permutation(self.rows)
        sources = sources[np.argsort(self.expected[sources], kind="stable")]
        observed = self.observed.copy()
        observed[places] = self.observed[sources]
        return self._replace(observed=observed)


def _conditions(feature: FeatureBins) -> Iterator[tuple[str, Bools]]:
    """Yield each condition's family and allowed bins. Within a family, only the cut differs."""
    bins = np.arange(len(feature.mass))
    for cut in range(1, feature.ordered):
        yield "below", bins < cut
        yield "above", (bins >= cut) & (bins < feature.ordered)
    for label in bins[feature.ordered :]:
        if label != feature.pooled:
            yield f"is {label}", bins == label
            if len(bins) > 2 or feature.ordered or feature.pooled is not None:
                yield f"is not {label}", bins != label
