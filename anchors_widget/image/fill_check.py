"""Where an image needs no patch, finding out whether that is down to the fill."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anchors_widget._utils.types import Task
from anchors_widget.explain.assemble import never_flipped
from anchors_widget.explain.parts import PartsModality
from anchors_widget.explain.sampler import MEASURE, Finding, Measurement, Problem, Sampler, stream
from anchors_widget.image.patches import PatchSpace, fill_images, plain_colours
from anchors_widget.model.predictions import Inputs
from anchors_widget.results.display_data import FillOffer
from anchors_widget.results.evidence import Notice
from anchors_widget.rules.count import Count
from anchors_widget.rules.rule import Rule
from anchors_widget.search import config
from anchors_widget.search.certify import Neighbour

_SAMPLES = 32  # for each colour
_ALPHA = 0.05  # the chance of taking a colour under which the default threshold needs no patch


@dataclass(frozen=True)
class FillChecked(Measurement):
    offer: FillOffer | None = None


class FillCheckingSampler(Sampler):
    """Searches as for any input of parts, and then tries other fills if hardly a sample flipped."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._sampler = PartsModality.samplers[problem.sampler](problem)
        self._space: PatchSpace = problem.space

    def find(self, neighbour: Neighbour | None, warm_start: Any) -> Task[Finding]:
        finding = yield from self._sampler.find(neighbour, warm_start)
        if finding.measured is None:
            return finding
        return replace(finding, measured=(yield from self._checked(finding.rule, finding.measured)))

    def measure(self, rule: Rule) -> Task[Measurement]:
        return (yield from self._checked(rule, (yield from self._sampler.measure(rule))))

    def _checked(self, rule: Rule, measured: Measurement) -> Task[Measurement]:
        base, final = measured.steps[0].precision_count, measured.steps[-1].precision_count
        is_constant = never_flipped(self.problem.initial, base, final)
        if not is_constant and (rule or (base.share or 0) < config.DEFAULT_THRESHOLD):
            return measured
        tried, is_complete = yield from self._try_colours()
        offer = next(filter(_needs_a_rule, tried), None)
        is_constant = is_constant and not any(each.holds.misses for each in tried)
        notices = (*measured.notices, *self._notices(offer, is_complete, is_constant))
        return FillChecked(**vars(replace(measured, notices=notices)), offer=offer)

    def _try_colours(self) -> Task[tuple[list[FillOffer], bool]]:
        """Those tried until one served, and whether the budget allowed for that."""
        problem, space, tried = self.problem, self._space, list[FillOffer]()
        rng = stream(problem.random_state, space, MEASURE, 1)
        for colour, name in plain_colours(space.image).items():
            fills = fill_images(np.array(colour), space.image, space.segments)
            if len(space.fills) == 1 and np.array_equal(fills[0], space.fills[0]):
                continue
            if problem.budget.samples < _SAMPLES or problem.budget.is_out_of_time():
                return tried, False
            other = space.with_fills(fills)
            source_rows, _ = other.sample(Rule(), problem.budget.take(_SAMPLES), rng)
            inputs = Inputs(other.build, source_rows, space.largest_batch)
            labels = (yield from problem.run.predict(inputs, "measuring")).labels
            hits = int(np.count_nonzero(labels == problem.initial.label))
            tried.append(FillOffer(colour, name, Count(hits, len(labels))))
            if _needs_a_rule(tried[-1]):
                break
        return tried, True

    def _notices(
        self, offer: FillOffer | None, is_complete: bool, is_constant: bool
    ) -> Iterator[Notice]:
        if offer:
            yield Notice(
                "fill_hides_too_little",
                "The fill leaves the model enough to go on in nearly every sample. To see which "
                f"patches matter, pass {offer.argument} to ImageExplainer.",
            )
        elif all(np.array_equal(self._space.image, fill) for fill in self._space.fills):
            yield Notice(
                "fill_changes_nothing",
                "Filling a patch leaves this image as it is, so every sample is the image itself: "
                "pass a colour or other images as fill=.",
            )
        elif not is_complete:
            yield Notice(
                "fill_unchecked",
                "The fill may hide too little, and max_samples or max_seconds left no room to try "
                "others: raise the limit, or pass a colour or other images as fill=.",
            )
        elif is_constant:
            yield Notice(
                "constant_model",
                "No change to this image flipped the prediction, under other fills either: pass "
                "images of another class as fill=, or check the model on such an image.",
            )


def _needs_a_rule(tried: FillOffer) -> bool:
    return tried.holds.upper_bound(_ALPHA) < config.DEFAULT_THRESHOLD
