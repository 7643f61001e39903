"""When an image's rule needs no patch, finding out whether the fill hides too little."""

import numpy as np

from anchors_widget._utils.types import Task
from anchors_widget.explain.assemble import never_flipped
from anchors_widget.explain.sampler import MEASURE, Measurement, Problem, stream
from anchors_widget.image.patches import PatchSpace, fill_images, plain_colours
from anchors_widget.results.display_data import FillOffer
from anchors_widget.results.evidence import Notice
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.search import config

_SAMPLES = 32  # for each colour
_ALPHA = 0.05  # the chance of offering a colour under which no patch is needed either


def check_fill(
    problem: Problem[PatchSpace, None], measured: Measurement
) -> Task[tuple[FillOffer | None, list[Notice]]]:
    """If hardly any sample flipped, look for a colour that hides more than the present fill."""
    base, final = measured.steps[0].precision_count, measured.steps[-1].precision_count
    is_constant = never_flipped(problem.initial, base, final)
    if not is_constant and (measured.rule or (base.share or 0) < config.DEFAULT_THRESHOLD):
        return None, []
    space, budget = problem.space, problem.budget
    rng, is_complete = stream(problem.random_state, space, MEASURE, 1), True
    for colour, name in plain_colours(space.image).items():
        fills = fill_images(np.array(colour), space.image, space.segments)
        if len(space.fills) == 1 and np.array_equal(fills[0], space.fills[0]):
            continue
        if not (is_complete := budget.samples >= _SAMPLES and not budget.is_out_of_time()):
            break
        other = space.with_fills(fills)
        source_rows, _ = other.sample(Rule(), budget.take(_SAMPLES), rng)
        labels = yield from problem.labels_of(source_rows, "measuring", other.build)
        holds = Count(int(np.count_nonzero(labels == problem.initial.label)), len(labels))
        if holds.upper_bound(_ALPHA) < config.DEFAULT_THRESHOLD:
            offer = FillOffer(colour, name, holds)
            message = (
                "The fill leaves the model enough to go on in nearly every sample. To see which "
                f"patches matter, pass {offer.argument} to ImageExplainer."
            )
            return offer, [Notice("fill_hides_too_little", message)]
        is_constant = is_constant and not holds.misses
    if all(np.array_equal(space.image, fill) for fill in space.fills):
        return None, [_CHANGES_NOTHING]
    if not is_complete:
        return None, [_UNCHECKED]
    return None, [_NEVER_FLIPPED] if is_constant else []


_CHANGES_NOTHING = Notice(
    "fill_changes_nothing",
    "Filling a patch leaves this image as it is, so every sample is the image itself: "
    "pass a colour or other images as fill=.",
)
_UNCHECKED = Notice(
    "fill_unchecked",
    "The fill may hide too little, and max_samples or max_seconds left no room to try "
    "others: raise the limit, or pass a colour or other images as fill=.",
)
_NEVER_FLIPPED = Notice(
    "constant_model",
    "No change to this image flipped the prediction, under other fills either: pass "
    "images of another class as fill=, or check the model on such an image.",
)
