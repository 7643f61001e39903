"""The model's number for a row: its cut-offs, and how it spreads under the rule."""

import math
from functools import partial

from anchors_widget._utils.formatting import format_number
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.view.description import ScoreView
from anchors_widget.view.features import as_typed
from anchors_widget.view.numbers import score_and_cutoffs

# Of the way from the cut-off to the row's own prediction. Much nearer, no short rule is enough.
_NEARER = 0.5


def score_view(result: AnchorRecord) -> ScoreView | None:
    if result.score is None:
        return None
    target = dict(result.settings.options).get("target")
    unit_key = next((key for key, _ in result.wording.units if repr(key) == target), None)
    with_unit = partial(result.wording.dressed, unit_key, result.score)
    score = score_and_cutoffs(result.score, result.cutoffs, with_unit)
    spread = ""
    if result.score_range:
        low, high = (with_unit(format_number(end)) for end in result.score_range)
        samples = f"{result.settings.sampler} {result.scene.noun}s"
        spread = f"Under the rule, the middle 90% of {samples} get {low} to {high}."
    nearer = _nearer_cutoff(result.score, result.cutoffs)
    return ScoreView(
        text=f"The model's output for this {result.scene.noun} is {score}.",
        spread=spread,
        is_amount=result.settings.reading.startswith("a score"),
        cutoffs=list(map(as_typed, result.cutoffs)),
        nearer=None if nearer is None else (as_typed(nearer), format_number(nearer)),
    )


def _nearer_cutoff(score: float, cutoffs: tuple[float, ...]) -> float | None:
    """A round cut-off that asks why the prediction is this high or low, not just on which side."""
    if len(cutoffs) != 1 or not math.isfinite(gap := score - cutoffs[0]) or not gap:
        return None
    return round(cutoffs[0] + _NEARER * gap, 1 - math.floor(math.log10(abs(gap))))
