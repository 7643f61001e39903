"""Whole film reviews under TF-IDF, with the training reviews as the corpus."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import anchors_widget as aw
from anchors_widget.text.words import cut_into_pieces
from benchmarks import datasets, figures
from benchmarks.contenders.ours import CERTIFIED
from benchmarks.options import Options
from benchmarks.referee import Array, is_broken
from benchmarks.report import Column, Record, Report, Table, notice
from benchmarks.trial import THRESHOLD

_REFEREE_SAMPLES = 3000
_COLUMNS = [
    Column("words", "Words"),
    Column("setting", "Setting"),
    Column("explained", "Reviews"),
    figures.CERTIFIED,
    figures.BROKEN,
    Column("median", "Words a rule, median", ".1f"),
    Column("longest", "Most"),
    Column("samples", "Samples", ",.0f"),
    Column("most_samples", "Most", ","),
    figures.SECONDS,
]
_NOTE = f"The referee draws {_REFEREE_SAMPLES:,} samples of its own for each claimed rule."


def run(options: Options) -> Report:
    """Explain held-out reviews with and without a corpus, and with labels alone."""
    try:
        texts, labels = datasets.reviews(options.data)
    except datasets.UnavailableError as reason:
        notice(f"Skipping the long texts: {reason}.")
        return Report([])
    train, test, train_labels, _ = train_test_split(texts, labels, random_state=0)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(train, train_labels)
    words = np.array([word for text in train for word in cut_into_pieces(text, None)[1::2]], object)
    settings = {
        "corpus": (aw.TextExplainer(model, train), words),
        "corpus, labels only": (aw.TextExplainer(lambda some: model.predict(some), train), words),
        "no corpus": (aw.TextExplainer(model), np.array([""], object)),
    }
    records = []
    for low, high, names in ((260, 330, list(settings)), (400, 460, ["corpus"])):
        chosen = [text for text in test if low <= len(text.split()) <= high]
        for name in names:
            notice(f"Reviews of {low} to {high} words: {name}")
            some = chosen[: options.count(full=20, quick=1)]
            record = _measure(*settings[name], model.predict, some)
            records.append({"words": f"{low} to {high}", "setting": name, **record})
    return Report([Table("Film reviews", _COLUMNS, records, _NOTE)])


def _measure(
    explainer: aw.TextExplainer, fills: Array, predict: Callable[[Any], Array], texts: Sequence[str]
) -> Record:
    anchors = [explainer.explain(text, progress=False) for text in texts]
    claimed = [anchor for anchor in anchors if anchor.status in CERTIFIED]
    lengths = [len(anchor.rule) for anchor in claimed]
    precisions = [_precision(anchor, fills, predict) for anchor in claimed]
    return {
        "explained": len(anchors),
        "certified": len(claimed) / len(anchors),
        "broken": figures.mean(
            is_broken(claimed=True, precision=each, threshold=THRESHOLD) for each in precisions
        ),
        "median": median(lengths) if lengths else None,
        "longest": max(lengths, default=None),
        "samples": figures.mean(anchor.cost.rows for anchor in anchors),
        "most_samples": max(anchor.cost.rows for anchor in anchors),
        "seconds": figures.mean(anchor.cost.seconds for anchor in anchors),
    }


def _precision(anchor: aw.Anchor, fills: Array, predict: Callable[[Any], Array]) -> float:
    """Only the cutting of a text into words is shared with the engine."""
    rng, pieces = np.random.default_rng(2018), cut_into_pieces(anchor.instance, None)
    samples = np.tile(np.array(pieces, object), (_REFEREE_SAMPLES, 1))
    is_changed = rng.random(samples[:, 1::2].shape) < 0.5
    is_changed[:, [vars(word)["position"] for word in anchor.rule]] = False
    samples[:, 1::2][is_changed] = rng.choice(fills, int(is_changed.sum()))
    return float(np.mean(predict(list(map("".join, samples))) == anchor.prediction))
