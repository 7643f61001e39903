"""Pair a table with a fitted model, and choose the rows to explain."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks import datasets
from benchmarks.referee import Array, Predict, Rows, take
from benchmarks.report import notice


@dataclass(frozen=True)
class Workload:
    """A model, the rows that explainers see, and the rows that they are judged on."""

    name: str
    predict: Predict
    train: Rows
    test: Rows
    feature_names: list[str]
    # The labels behind each integer-coded column, by position. Empty for a raw frame.
    categories: dict[int, list[str]] = field(default_factory=dict)
    slow_for_peers: bool = False
    scores: Predict | None = None  # for a flagged workload, the probability of the rare class
    cutoff: float | None = None
    probabilities: Predict | None = None  # for any other, that of each class

    def pick(self, count: int) -> list[int]:
        """Choose test rows: flagged ones, or else the predicted classes in turn."""
        labels = self.predict(self.test)
        if self.cutoff is not None:
            return [int(position) for position in np.flatnonzero(labels)[:count]]
        by_class = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        turns = chain.from_iterable(zip_longest(*by_class))
        return [int(position) for position in turns if position is not None][:count]


@dataclass(frozen=True)
class _Recipe:
    dataset: Callable[[Path | None], datasets.Dataset]
    model: BaseEstimator
    slow_for_peers: bool = False


_BOOSTING = HistGradientBoostingClassifier(random_state=0)
_FOREST = RandomForestClassifier(100, min_samples_leaf=2, random_state=0)
_LOGISTIC = LogisticRegression(max_iter=1000)
_NETWORK = MLPClassifier((32, 32), learning_rate_init=0.01, max_iter=500, random_state=0)

HEADLINE = {
    "adult-boosting": _Recipe(datasets.adult, _BOOSTING),
    "adult-logistic": _Recipe(datasets.adult, _LOGISTIC),
    "adult-forest": _Recipe(datasets.adult, _FOREST),
    "recidivism-boosting": _Recipe(datasets.recidivism, _BOOSTING),
    "cancer-forest": _Recipe(datasets.cancer, _FOREST, slow_for_peers=True),
}
EXTRA = {
    "synthetic-rare-boosting": _Recipe(datasets.synthetic_rare, _BOOSTING),
    "wine-forest": _Recipe(datasets.wine, _FOREST),
    "digits-logistic": _Recipe(datasets.digits, _LOGISTIC),
    "adult-deep-tree": _Recipe(datasets.adult, DecisionTreeClassifier(random_state=0)),
    "synthetic-xor-network": _Recipe(datasets.synthetic_interactions, _NETWORK),
    "synthetic-xor-neighbours": _Recipe(datasets.synthetic_interactions, KNeighborsClassifier(15)),
}
_TUNED = HistGradientBoostingClassifier(
    max_depth=4,
    learning_rate=0.05,
    max_iter=300,
    early_stopping=True,
    min_samples_leaf=30,
    random_state=0,
)
FLAGGED = {
    "flagged-adult": _Recipe(datasets.adult, _TUNED),
    "flagged-lending": _Recipe(datasets.lending, _TUNED),
    "flagged-attrition": _Recipe(datasets.attrition, _TUNED),
}
NOISY = {"flagged-lending-noisy": _Recipe(datasets.lending, _BOOSTING)}
RECIPES = HEADLINE | EXTRA | FLAGGED | NOISY
FLAGGED_SHARE = 0.15


@cache
def build(
    name: str, folder: Path | None, *, raw: bool = False, balanced: bool = False, split: int = 0
) -> Workload:
    """Fit a workload on integer-coded arrays, or with `raw` on the frame as pandas read it."""
    recipe = RECIPES[name]
    frame, labels = recipe.dataset(folder)
    if name in FLAGGED | NOISY:
        return flagged(name, frame, labels, recipe.model, split)
    coded, categories = _encode(frame)
    rows = frame if raw else coded
    used = _balance(labels, split) if balanced else np.arange(len(frame))
    fit, held_out = train_test_split(used, test_size=0.25, random_state=split)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(categories)),
        remainder=StandardScaler(),
    )
    model = make_pipeline(columns, clone(recipe.model)).fit(take(rows, fit), labels[fit])
    return Workload(
        name=name,
        predict=model.predict,
        train=take(rows, fit),
        test=take(rows, held_out),
        feature_names=list(frame.columns),
        categories={} if raw else categories,
        slow_for_peers=recipe.slow_for_peers,
        probabilities=model.predict_proba,
    )


def flagged(
    name: str, frame: pd.DataFrame, labels: Array, model: BaseEstimator, split: int = 0
) -> Workload:
    """Fit on a raw frame with category columns, and flag the rows with the highest scores."""
    texts = [column for column, cells in frame.items() if not is_numeric_dtype(cells)]
    frame = frame.astype(dict.fromkeys(texts, "category"))
    fit, held_out = train_test_split(np.arange(len(frame)), test_size=0.25, random_state=split)
    train, test = take(frame, fit), take(frame, held_out)
    fitted = clone(model).fit(train, labels[fit])

    def scores(rows: Rows) -> Array:
        return np.asarray(fitted.predict_proba(rows)[:, 1])

    cutoff = float(f"{np.quantile(scores(train), 1 - FLAGGED_SHARE):.3g}")
    return Workload(
        name,
        lambda rows: (scores(rows) > cutoff).astype(int),
        train,
        test,
        list(frame.columns),
        scores=scores,
        cutoff=cutoff,
    )


def available(names: Sequence[str], folder: Path | None) -> Iterator[Workload]:
    """Build each workload whose data is at hand, and say which are not."""
    for name in names:
        try:
            yield build(name, folder)
        except datasets.UnavailableError as error:
            notice(f"Skipping {name}: {error}.")


def _balance(labels: Array, seed: int) -> Array:
    """Choose as many rows of each class as the rarest has."""
    rng = np.random.default_rng(seed)
    classes, counts = np.unique(labels, return_counts=True)
    by_class = [np.flatnonzero(labels == label) for label in classes]
    return np.concatenate([rng.choice(rows, counts.min(), replace=False) for rows in by_class])


def _encode(frame: pd.DataFrame) -> tuple[Rows, dict[int, list[str]]]:
    """Turn strings and yes/no columns into codes, with an empty cell as one more category."""
    coded, categories = np.empty(frame.shape), {}
    for position, (_, cells) in enumerate(frame.items()):
        if is_numeric_dtype(cells) and set(cells.unique()) != {0, 1}:
            coded[:, position] = cells
        else:
            # Sorted as the one-hot encoder sorts, so that a raw twin gets the very same model.
            coded[:, position], values = pd.factorize(cells, sort=True, use_na_sentinel=False)
            categories[position] = [str(value) for value in values]
    return coded, categories
