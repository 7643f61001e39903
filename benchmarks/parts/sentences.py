"""Synthetic reviews, and a network on their character n-grams."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.parts.referee import Sentence
from benchmarks.referee import Predict

_TRAINING = 3000
_THINGS = ("plot", "acting", "music", "ending", "script", "camera", "pace", "cast")
_GOOD = ("great", "moving", "clever", "superb", "charming", "fresh", "gripping")
_BAD = ("dull", "awful", "clumsy", "tedious", "shallow", "stale", "messy")
_OPENINGS = ("", "honestly", "to me", "we both thought", "on second viewing")
# What each word multiplies the adjective's worth by.
_MODIFIERS = {"": 1.0, "very": 2.0, "rather": 0.7, "not": -1.0, "never": -1.5}


def build(count: int) -> tuple[Predict, list[Sentence]]:
    """Fit the model, and make sentences to explain that it was not fitted on."""
    rng = np.random.default_rng(0)
    reviews = dict(_review(rng) for _ in range(_TRAINING))
    model = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(3, 6), max_features=4000),
        MLPClassifier((64,), learning_rate_init=0.01, tol=0.01, n_iter_no_change=2, random_state=0),
    ).fit(list(reviews), list(reviews.values()))
    fresh: dict[str, Sentence] = {}
    while len(fresh) < count:
        if (text := _review(rng)[0]) not in reviews:
            fresh[text] = Sentence(text)
    return model.predict, list(fresh.values())


def _review(rng: np.random.Generator) -> tuple[str, int]:
    """Write one to three clauses, and label them by the sign of their summed worth."""
    clauses, worth = [], 0.0
    for thing in rng.choice(_THINGS, size=rng.integers(1, 4), replace=False):
        modifier, adjective = rng.choice(list(_MODIFIERS)), rng.choice(_GOOD + _BAD)
        worth += _MODIFIERS[modifier] * (1 if adjective in _GOOD else -1)
        clauses.append(f"the {thing} was {modifier} {adjective}")
    text = f"{rng.choice(_OPENINGS)} {' and '.join(clauses)}"
    return " ".join(text.split()), int(worth > 0)
