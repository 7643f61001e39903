"""The model's prediction and its score against the cut-off, in words and as a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anchors_widget._utils.formatting import format_number, join_words, percent, round_span, rounded
from anchors_widget.results.display_data import Wording
from anchors_widget.results.reasons import ModelScore
from anchors_widget.view.markup import Content, Element, shorten, tag
from anchors_widget.view.parts import bar

_LONGEST_CLASS = 40  # characters


def score_text(score: float, cutoffs: Sequence[float]) -> str:
    """A rounded score that stays on its side of each cut-off. Nothing below 1 is shown as 1."""
    return format_number(rounded(score, bounds=[*cutoffs, *[1] * (score < 1)]))


@dataclass(frozen=True)
class Scale:
    """The axis on which a result shows its score, and those of its counterfactuals."""

    score: ModelScore
    outcome: str
    wording: Wording

    @property
    def is_mirrored(self) -> bool:
        """Whether to show the probability of the predicted class, and not that of the other.

        Any cut-off but 50% was chosen for the model's own number, so then that one is shown.
        """
        score = self.score
        is_even = score.is_probability and score.cutoffs == (0.5,)
        return is_even and score.outcomes[:1] == (self.outcome,)

    @property
    def name(self) -> str:
        """What the number is, such as "probability of “denied”"."""
        return self.name_for(self.outcome if self.is_mirrored else self.score.subject)

    def name_for(self, subject: str | None) -> str:
        if subject is None:
            return self.wording.name(self.score.name)
        kind = "probability" if self.score.is_probability else "score"
        return f"{kind} of “{shorten(subject, _LONGEST_CLASS)}”"

    def shown(self, value: float) -> float:
        return 1 - value if self.is_mirrored else value

    def text(self, value: float) -> str:
        """One of the model's scores, as it is shown."""
        score = self.score
        if score.is_probability:
            return percent(self.shown(value), 0, bounds=score.cutoffs)
        return self.wording.dressed(score.name, value, score_text(value, score.cutoffs))

    def words(self, value: float, subject: str | None = None) -> str:
        name = self.name_for(subject) if subject else self.name
        if self.score.is_probability:
            return f"{self.text(value)} {name}"
        return f"{name}: {self.text(value)}"

    @property
    def cutoffs(self) -> str:
        cuts = list(map(self.text, self.score.cutoffs))
        return f"cut-off{'s' * bool(cuts[1:])} {join_words(cuts, 'and')}" if cuts else ""

    @property
    def ends(self) -> tuple[float, ...]:
        score = self.score
        shown = (score.value, *score.cutoffs, *score.span)
        return (0, 1) if score.is_probability else round_span(shown)

    def place(self, value: float) -> float:
        """Where a score lies on the axis, from 0 at the left to 1 at the right."""
        return float(np.interp(self.shown(value), self.ends, [0, 1])) if self.ends else 0.5

    def track(self, value: float) -> Element:
        """The bands between the cut-offs, with a dot at a score."""
        edges = [0, *map(self.place, self.score.cutoffs), 1]
        own = sum(edge < self.place(self.score.value) for edge in edges[1:-1])
        bands: list[Content] = []
        for n, (start, end) in enumerate(pairwise(math.floor(1e4 * x) / 1e4 for x in edges)):
            band = tag(f"span.band.{'own' * (n == own)}", style=f"width:{end - start:.2%}")
            bands += [tag("span.tick") if n else None, band]
        dot = tag("div", tag("div.dot"), style=f"margin-left:{self.place(value):.1%}")
        return tag("div", tag("div.bands", bands), dot)

    def picture(self) -> Content:
        score = self.score
        if not score.cutoffs:
            ranked = [(score.subject, score.value), *filter(None, [score.runner_up])]
            text = ", ".join(self.words(value, subject) for subject, value in ranked)
            return tag("div.scale", (self._class_line(*each) for each in ranked), words=text)
        is_named = len(score.outcomes) == 2 and not score.is_amount
        ends = list(map(self.text, self.ends)) or ["", ""]
        left, right = score.outcomes[:: -1 if self.is_mirrored else 1] if is_named else ends
        cut = float(np.mean(list(map(self.place, score.cutoffs))))
        own = self.text(score.value) if score.is_amount else self.words(score.value)
        if is_named and score.cutoffs != (0.5,):  # or a low probability would seem to contradict
            own += f", {'above' if self.outcome == score.outcomes[1] else 'below'} the cut-off"
        axis = _label("b", own, self.place(score.value)), self.track(score.value)
        return tag(
            "div.scale",
            tag("span.scale-start", left),
            tag("div.axis", axis, _label("span.quiet", self.cutoffs, cut)),
            tag("span.scale-end", right),
            words=f"{self.words(score.value)} ({self.cutoffs})",
        )

    def _class_line(self, subject: str | None, value: float) -> Element:
        length = bar(value, style="short") if self.score.is_probability else None
        return tag("p.likely", length, self.words(value, subject))


def _label(name: str, text: str, place: float) -> Element:
    """A label that runs from a place on the axis toward its middle, so that it stays inside."""
    side, gap = ("left", place) if place <= 0.5 else ("right", 1 - place)
    style = f"text-align:{side};margin-{side}:{max(gap - 0.08, 0):.1%}"
    return tag("div.scale-label", tag(name, text), style=style)


def header(outcome: str, score: ModelScore | None, wording: Wording) -> Element:
    """The prediction, beside the picture of its score. A regressor's prediction is its number."""
    scale = Scale(score, outcome, wording) if score else None
    lead, answer = "Prediction", shorten(outcome)
    if scale and scale.score.is_amount:
        lead = "Prediction" if scale.name == "score" else f"Predicted {scale.name}"
        answer = scale.text(scale.score.value)
    prediction = tag("p.prediction", tag("span.quiet", f"{lead}:"), " ", tag("b.answer", answer))
    return tag("div.outcome", prediction, scale.picture() if scale else None)
