"""The sampler for texts, which also finds the few changes that matter in a long text's examples."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Bools, Ints
from anchors_widget._utils.tasks import Task
from anchors_widget.explain.parts_modality import shown_samples
from anchors_widget.explain.parts_sampler import PartsSampler
from anchors_widget.explain.rule_checks import Check
from anchors_widget.explain.sampler import Finding, Measurement
from anchors_widget.records.scene import TextScene
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling.perturbation_space import INSTANCE
from anchors_widget.search.proposer.parts_proposer import PartsProposer
from anchors_widget.search.stops import Neighbour

EXAMPLES = 8  # flips, and holds
_COUNTS_TRIED = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64)
_SURVIVED = 5  # changes shown of a sample that holds


class TextSampler(PartsSampler):
    def find(self, neighbour: Neighbour | None, lessons: Any) -> Task[Finding]:
        finding = yield from super().find(neighbour, lessons)
        if finding.measured is None:
            return finding
        return replace(finding, measured=(yield from self._with_telling(finding.measured)))

    def measure(self, rule: Rule) -> Task[Measurement]:
        return (yield from self._with_telling((yield from super().measure(rule))))

    def _with_telling(self, measured: Measurement) -> Task[Measurement]:
        """A flip's changes are tried strongest first, until they flip the text by themselves."""
        space, donors = self._space, measured.donors
        if space.n_parts <= TextScene.most_shown_whole:
            return measured
        flips, holds = shown_samples(space.bins(donors), measured.labels == self._label, EXAMPLES)
        known = self._lessons.knowledge and self._lessons.knowledge.proposer
        proposer = (
            known if isinstance(known, PartsProposer) else self.new_proposer(self.problem.plan)
        )
        order = np.argsort(-proposer.effects, kind="stable")
        changed = {each: order[donors[order, each] != INSTANCE] for each in (*flips, *holds)}
        telling: dict[int, Ints] = {each: changed[each][:_SURVIVED] for each in holds}
        telling |= {each: changed[each] for each in flips}
        tries = [(each, n) for each in flips for n in _COUNTS_TRIED if n < len(changed[each])]
        tries = tries[: self.problem.budget.take(len(tries))]
        partly = np.repeat(space.instance(), len(tries), axis=1).astype(donors.dtype)
        for column, (each, count) in enumerate(tries):
            partly[changed[each][:count], column] = donors[changed[each][:count], each]

        def learn(hits: Bools) -> None:
            for each, count in reversed(list(compress(tries, ~hits))):
                telling[each] = changed[each][:count]

        yield from self._ask([Check(partly, space.build, learn)], "measuring")
        return replace(measured, telling={i: tuple(some.tolist()) for i, some in telling.items()})
