"""`ImageExplainer`, and the check that its fill hides enough of a patch."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Task
from anchors_widget._utils.validation import check_integer
from anchors_widget.explain.assemble import Display, never_flipped
from anchors_widget.explain.parts import PartsExplainer, part_examples, shown_samples
from anchors_widget.explain.problem import MEASURE, Measurement, Problem, stream
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.image import patches
from anchors_widget.image.patches import PatchSpace, as_fill, fill_images, plain_colours
from anchors_widget.model.outputs import Output, OutputOptions
from anchors_widget.model.predictor import Predictor
from anchors_widget.results.display_data import (
    PLAIN,
    Example,
    Feature,
    FillOffer,
    ImageScene,
)
from anchors_widget.results.evidence import Evidence, Notice, advising
from anchors_widget.rules.count import count_true
from anchors_widget.rules.rule import Rule
from anchors_widget.search import config
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import InitialFit

_SAMPLES = 32  # for each colour
_ALPHA = 0.05  # the chance of offering a colour under which no patch is needed either

_VALUES_IN_A_BATCH = 32 * 224 * 224 * 3
_EXAMPLES, _MOST_EXAMPLE_BYTES = 8, 24_000_000


ImageProblem: TypeAlias = Problem[PatchSpace, None]


def check_fill(
    problem: ImageProblem, measured: Measurement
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
        other = PatchSpace(space.image, space.segments, fills)
        source_rows, _ = other.sample(Rule(), budget.take(_SAMPLES), rng)
        said = yield from problem.run.predict(problem.inputs(source_rows, other.build), "measuring")
        holds = count_true(said.labels == problem.initial.label)
        if holds.upper_bound(_ALPHA) < config.DEFAULT_THRESHOLD:
            offer = FillOffer(colour, name, holds)
            finding = "The fill leaves the model enough to go on in nearly every sample"
            advice = f"to see which patches matter, pass {offer.argument} to ImageExplainer"
            return offer, [advising("fill_hides_too_little", finding, advice)]
        is_constant = is_constant and not holds.misses
    if all(np.array_equal(space.image, fill) for fill in space.fills):
        return None, [_CHANGES_NOTHING]
    if not is_complete:
        return None, [_UNCHECKED]
    return None, [_NEVER_FLIPPED] if is_constant else []


_CHANGES_NOTHING = advising(
    "fill_changes_nothing",
    "Filling a patch leaves this image as it is, so every sample is the image itself",
    "pass a colour or other images as fill=",
)
_UNCHECKED = advising(
    "fill_unchecked",
    "The fill may hide too little, and the limits left no room to try others",
    "raise max_samples or max_seconds, or pass a colour or other images as fill=",
)
_NEVER_FLIPPED = advising(
    "constant_model",
    "No change to this image flipped the prediction, under other fills either",
    "pass images of another class as fill=, or check the model on such an image",
)


class ImageExplainer(PartsExplainer[PatchSpace, None]):
    """Explain a model's prediction for an image by the patches that must stay in it.

    In a sample, each patch outside the rule is kept or filled with equal chance. An image has the
    shape (height, width) or (height, width, channels), with 1, 3 or 4 channels, and at most
    2,048 by 2,048 pixels. A PIL image in another mode becomes RGB or RGBA.

    Parameters
    ----------
    model : object with `predict`, or callable
        It gets an array of images, each of the explained image's shape and dtype. A torch module
        gets a tensor, with the channels first if it accepts that.
    segments : int, array or callable, default=25
        A number asks scikit-image's SLIC for about that many patches, up to 1,000, and needs the
        `image` extra. An integer array of shape (height, width) gives each pixel's patch. A
        function returns such an array for an image.
    fill : "mean", "blur", a colour, or a list of images, default="mean"
        What a changed patch shows: its mean colour, a blurred copy, a number or one for each
        channel, or the same place in one of the given images. If the fill hides so little that no
        patch is needed, the result names a colour that hides more.
    class_names, output, target, cutoffs, budget, random_state
        As for `TabularExplainer`.
    batch_size : int, optional
        The most images in one call to the model. By default 32 colour images of 224 by 224
        pixels, or as many as have the same number of values, up to 4,096.

    Examples
    --------
    >>> import numpy as np
    >>> import anchors_widget as aw
    >>> image = np.eye(4)
    >>> quarters = np.kron([[0, 1], [2, 3]], np.ones((2, 2), dtype=int))
    >>> explainer = aw.ImageExplainer(lambda batch: batch[:, 3, 3] == 1, segments=quarters)
    >>> print(explainer.explain(image).rule)
    patch 3
    """

    noun = "image"
    _scores_examples = False

    def __init__(
        self,
        model: Any,
        *,
        segments: Any = 25,
        fill: Any = "mean",
        class_names: Iterable[Any] | Mapping[Any, Any] | None = None,
        output: Output = "auto",
        target: Hashable | None = None,
        cutoffs: float | Iterable[float] | None = None,
        budget: int | None = None,
        batch_size: int | None = None,
        random_state: int = 0,
    ) -> None:
        options = OutputOptions.checked(output, target, cutoffs, class_names)
        predictor = Predictor(model, options, 4096 if batch_size is None else batch_size, budget)
        if np.ndim(segments):
            segments = np.array(segments)
        elif not callable(segments):
            segments = check_integer("segments", segments, 1, patches.MOST_PATCHES)
        self._segments = segments
        self._fill, self._fits_batches = as_fill(fill), batch_size is None
        super().__init__(predictor, "perturbed", random_state)

    def _set_up(self, random_state: int) -> None:
        segments, fill = self._segments if isinstance(self._segments, int) else "own", self._fill
        if not isinstance(fill, str):
            fill = fill.tolist() if fill.ndim < 2 else f"{len(fill)} images"
        self._options = {"segments": segments, "fill": fill}
        super()._set_up(random_state)

    def _with_fill(self, fill: Any) -> "ImageExplainer":
        """An explainer as if built with another fill. It calls the model only once it is used."""
        other = self._copy()
        other._fill = as_fill(fill)
        other._set_up(self.random_state)
        return other

    def split(self, rows: Any) -> Sequence[Any]:
        rows = list(rows) if isinstance(rows, pd.Series) else rows
        if isinstance(rows, list | tuple) and all(np.ndim(row) >= 2 for row in rows):
            return rows
        array = rows if isinstance(rows, np.ndarray) else patches.pixels_of(rows)
        is_grey_stack = array.ndim == 3 and array.shape[2] not in patches.CHANNELS
        if is_grey_stack and (len(array) in (3, 4) or array.shape[2] == 2 < array.shape[1]):
            # These may be the channels of one image. A stack of one is the same either way.
            raise ValueError(
                f"{patches.shape_problem(array)} If these are {len(array)} grey images, pass them "
                "as list(images)."
            )
        return list(array) if is_grey_stack or array.ndim == 4 else [rows]

    def _split_copy(self, rows: Any) -> Sequence[Any]:
        return list(map(patches.pixels_of, self.split(rows)))

    def _space(self, row: Any) -> PatchSpace:
        image = patches.as_image(row)
        if isinstance(self._segments, int):
            segments = patches.slic_segments(image, self._segments)
        else:
            given = self._segments(image.copy()) if callable(self._segments) else self._segments
            segments = patches.as_segments(given, image)
        space = PatchSpace(image, segments, fill_images(self._fill, image, segments))
        if self._fits_batches:
            space.largest_batch = max(1, _VALUES_IN_A_BATCH // image.size)
        return space

    def _initial_fit(
        self, problem: ImageProblem, samples: LabelledSamples, checks: RuleChecks, label: Any
    ) -> InitialFit:
        return InitialFit(problem.space.search_space, samples)

    def _display(
        self, problem: ImageProblem, measured: Measurement, evidence: Evidence
    ) -> Task[Display]:
        space = problem.space
        offer, notices = yield from check_fill(problem, measured)
        count = int(np.clip(_MOST_EXAMPLE_BYTES // (2 * space.image.nbytes), 1, _EXAMPLES))
        drawn, labels = measured.source_rows, measured.labels
        outcome = problem.initial.fingerprint.decoder.outcome
        flips, holds = (
            [Example(space.build(drawn[:, [i]])[0], outcome(labels[i])) for i in side]
            for side in shown_samples(space.bins(drawn), labels == problem.initial.label, count)
        )
        scene = ImageScene(
            image=space.image,
            segments=space.segments,
            features=tuple(Feature(name, name, "other") for name in space.names),
            perturbed=part_examples(problem, measured, flips, holds),
            fill_offer=offer,
        )
        return scene, notices, PLAIN
