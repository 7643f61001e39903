"""The sampler for texts, which also finds the few changes that matter in a long text's examples."""

from dataclasses import replace
from itertools import compress
from typing import Any, cast

import numpy as np

from anchors_widget._utils.arrays import Bools, Floats, Ints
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

_MOST_SCORED = 300  # changes of one sample, each by itself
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
        hits = measured.labels == self._label
        flips, holds = shown_samples(space.bins(donors), hits, n_examples(space.n_parts))
        order = np.argsort(-self._effects(), kind="stable")
        changed = {each: order[donors[order, each] != INSTANCE] for each in (*flips, *holds)}
        for each in flips:
            changed[each] = yield from self._strongest_first(donors[:, each], changed[each])
        telling = {each: some[:_SURVIVED] if hits[each] else some for each, some in changed.items()}
        tries = [(each, n) for each in flips for n in _COUNTS_TRIED if n < len(changed[each])]
        tries = tries[: self.problem.budget.take(len(tries))]

        def learn(still_holds: Bools) -> None:
            for each, count in reversed(list(compress(tries, ~still_holds))):
                telling[each] = changed[each][:count]

        partly = [_only(donors[:, each], changed[each][:count]) for each, count in tries]
        if partly:
            yield from self._ask([Check(np.column_stack(partly), space.build, learn)], "measuring")
        return replace(measured, telling={i: tuple(some.tolist()) for i, some in telling.items()})

    def _effects(self) -> Floats:
        known = self._lessons.knowledge and self._lessons.knowledge.proposer
        is_known = isinstance(known, PartsProposer)
        return cast(
            PartsProposer, known if is_known else self.new_proposer(self.problem.plan)
        ).effects

    def _strongest_first(self, sample: Ints, changed: Ints) -> Task[Ints]:
        """The search knows what a word's loss does, but not what the word in its place does."""
        budget, has_words = self.problem.budget, sample.max() > 0
        is_affordable = len(changed) <= min(_MOST_SCORED, budget.samples - len(_COUNTS_TRIED))
        if not (self.problem.initial.margins and has_words and is_affordable):
            return changed
        budget.take(len(changed))
        singly = np.column_stack([_only(sample, word) for word in changed])
        return changed[np.argsort((yield from self._margins(singly, "measuring")), kind="stable")]


def n_examples(n_words: int) -> int:
    """Of flips, and of holds. A long text's cost samples to explain."""
    return 8 if n_words <= TextScene.most_shown_whole else 3


def _only(sample: Ints, words: Ints) -> Ints:
    """The text with only some of a sample's changes."""
    donors = np.full_like(sample, INSTANCE)
    donors[words] = sample[words]
    return donors
