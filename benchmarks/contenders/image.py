"""alibi's AnchorImage and our ImageExplainer, on the same patches with the same mean fill."""

import logging

from alibi.explainers import AnchorImage

import anchors_widget as aw
from benchmarks.contenders.ours import CERTIFIED
from benchmarks.parts.referee import KEEP_CHANCE, Picture
from benchmarks.parts.trial import Claim
from benchmarks.referee import Predict
from benchmarks.report import OURS

logging.getLogger("alibi").setLevel(logging.ERROR)


class AlibiImage:
    """Run alibi's search at its defaults."""

    name = "alibi"

    def __init__(self, predict: Predict) -> None:
        self._predict = predict

    def prepare(self, subject: Picture) -> None:
        """Hand over the patches."""
        self._explainer = AnchorImage(
            self._predict, subject.image.shape, segmentation_fn=lambda _: subject.segments, seed=0
        )

    def explain(self, subject: Picture, threshold: float) -> Claim:
        """Explain one image."""
        result = self._explainer.explain(subject.image, p_sample=KEEP_CHANCE, threshold=threshold)
        precision = float(result.precision)
        return Claim(tuple(result.raw["feature"]), precision >= threshold, precision)


class OursImage:
    """Run anchors_widget's search at its defaults."""

    name = OURS

    def __init__(self, predict: Predict) -> None:
        self._predict = predict

    def prepare(self, subject: Picture) -> None:
        """Hand over the patches, and the fill too, since "mean" treats a flat patch differently."""
        self._explainer = aw.ImageExplainer(
            self._predict, segments=subject.segments, fill=[subject.background], output="label"
        )

    def explain(self, subject: Picture, threshold: float) -> Claim:
        """Explain one image."""
        result = self._explainer.explain(subject.image, threshold=threshold, progress=False)
        return Claim(tuple(result.rule.features), result.status in CERTIFIED, result.precision)
