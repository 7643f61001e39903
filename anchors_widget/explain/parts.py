"""What the explainers for texts and for images share. Their parts are words or patches."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from anchors_widget._utils.types import Bools, Ints, Task
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.problem import Background, Measurement, Problem, choose_examples
from anchors_widget.explain.search import Search
from anchors_widget.explain.session import Session
from anchors_widget.results.display_data import Example, Examples
from anchors_widget.results.evidence import StopReason
from anchors_widget.rules.predicates import Patch, Predicate
from anchors_widget.sampling import KEPT, PartsSpace
from anchors_widget.search.parts_proposer import PartsProposer
from anchors_widget.search.stumps import what_flips_share

Parts = TypeVar("Parts", bound=PartsSpace)
Real = TypeVar("Real", bound=Background | None)


class PartsExplainer(Explainer[Parts, Real]):
    _together = 1  # the model's time goes by the sample, so sharing calls would save none

    def _find(self, problem: Problem[Parts, Real]) -> Task[Measurement | StopReason]:
        return Search(problem, PartsProposer).run()

    def _suggest(self, session: Session[Parts, Real], feature: Hashable, outcome: Any) -> Predicate:
        return session.space.keeping([session.space.index[feature]])[0]


def shown_samples(bins: Ints, hits: Bools, count: int) -> tuple[list[int], list[int]]:
    """Positions of the flips with the fewest changed parts, and of the holds with the most."""
    # The weights are irrational, so two distances are equal only if the same parts are changed.
    weights = 1 + 1e-6 * np.sqrt(np.arange(len(bins)) + np.pi)
    return choose_examples(hits, lambda chosen: weights @ (bins[:, chosen] != KEPT), count)


def part_examples(
    problem: Problem[PartsSpace, Background | None],
    measured: Measurement,
    flips: Sequence[Example[Any]],
    holds: Sequence[Example[Any]],
) -> Examples[Any]:
    """The chosen examples, with a phrase for what all the measured flips have in common."""
    space, flips, holds = problem.space, tuple(flips), tuple(holds)
    bins, hits = space.bins(measured.source_rows), measured.labels == problem.initial.label
    if not (found := what_flips_share(space.search_space.features, hits, lambda: bins)):
        return Examples(flips, holds)
    part = space.rule_of((found.condition,))
    fate = "kept" if found.condition.allowed[KEPT] else "changed"
    counted = f"({found.flips.hits:,} of {found.flips.total:,})"
    patch = part[0].feature if isinstance(part[0], Patch) else None
    return Examples(
        flips, holds, f"mostly where {part} is {fate} {counted}", cast(int | None, patch)
    )
