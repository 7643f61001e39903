"""alibi's AnchorText and our TextExplainer, both masking each free word with an even chance."""

import logging

import spacy
from alibi.explainers import AnchorText

import anchors_widget as aw
from benchmarks.contenders.ours import CERTIFIED
from benchmarks.parts.referee import KEEP_CHANCE, MASK, Sentence
from benchmarks.parts.trial import Claim
from benchmarks.referee import Predict
from benchmarks.report import OURS

logging.getLogger("alibi").setLevel(logging.ERROR)


class AlibiText:
    """Run alibi's search at its defaults."""

    name = "alibi"

    def __init__(self, predict: Predict) -> None:
        self._nlp = spacy.blank("en")
        self._explainer = AnchorText(
            predict, sampling_strategy="unknown", nlp=self._nlp, sample_proba=1 - KEEP_CHANCE
        )

    def prepare(self, subject: Sentence) -> None:
        """Check that its positions will be the referee's."""
        if [token.text for token in self._nlp(subject.text)] != subject.words:
            raise ValueError(f"spaCy does not cut {subject.text!r} at its spaces.")

    def explain(self, subject: Sentence, threshold: float) -> Claim:
        """Explain one sentence."""
        result = self._explainer.explain(subject.text, threshold=threshold)
        precision = float(result.precision)
        return Claim(tuple(result.raw["feature"]), precision >= threshold, precision)


class OursText:
    """Run anchors_widget's search at its defaults."""

    name = OURS

    def __init__(self, predict: Predict) -> None:
        self._explainer = aw.TextExplainer(predict, fill="mask", mask_token=MASK, output="label")

    def prepare(self, subject: Sentence) -> None:
        """Number the names of the words: "the", "the #2", and so on."""
        self._positions = {}
        for position, word in enumerate(subject.words):
            times = subject.words[: position + 1].count(word)
            self._positions[word if times == 1 else f"{word} #{times}"] = position

    def explain(self, subject: Sentence, threshold: float) -> Claim:
        """Explain one sentence."""
        result = self._explainer.explain(subject.text, threshold=threshold, progress=False)
        rule = tuple(self._positions[name] for name in result.rule.features)
        return Claim(rule, result.status in CERTIFIED, result.precision)
