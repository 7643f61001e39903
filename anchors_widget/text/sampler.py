"""The sampler for texts. It also makes their examples, and finds the changes that matter."""

from dataclasses import replace
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Floats, Ints, Task
from anchors_widget.explain.parts import PartsSampler, part_examples, shown_samples
from anchors_widget.explain.rule_checks import Check
from anchors_widget.explain.sampler import EXAMPLES, Finding, Measurement, stream
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.run import Run
from anchors_widget.results.display_data import Example, TextScene
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.search.certify import Neighbour
from anchors_widget.search.parts_proposer import PartsProposer
from anchors_widget.text.words import Corpus

_MOST_SCORED = 300  # changes of one sample, each by itself
_COUNTS_TRIED = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64)
_SURVIVED = 5  # changes shown of a sample that holds

_ASKED = 32


class TextSampler(PartsSampler):
    def find(self, neighbour: Neighbour | None, warm_start: Any) -> Task[Finding]:
        finding = yield from super().find(neighbour, warm_start)
        if finding.measured is None:
            return finding
        return replace(finding, measured=(yield from self._with_examples(finding.measured)))

    def measure(self, rule: Rule) -> Task[Measurement]:
        return (yield from self._with_examples((yield from super().measure(rule))))

    def _with_examples(self, measured: Measurement) -> Task[Measurement]:
        space, count = self.problem.space, n_examples(self._space.n_parts)
        source_rows, labels = yield from self._shareable_samples(measured)
        hits, outcome = labels == self._label, self.problem.initial.fingerprint.decoder.outcome
        flips, holds = shown_samples(space.bins(source_rows), hits, count)
        flips = flips if measured.steps[-1].precision_count.misses else []
        telling = yield from self._telling_changes(source_rows, hits, flips, holds)
        sides = (
            [
                Example(
                    space.pieces_of(source_rows[:, i]),
                    outcome(labels[i]),
                    telling=telling.get(i, ()),
                )
                for i in side
            ]
            for side in (flips, holds)
        )
        return replace(measured, examples=part_examples(self.problem, measured, *sides))

    def _shareable_samples(self, measured: Measurement) -> Task[tuple[SourceRows, Array]]:
        """Samples with no rare corpus word. Those that had one are changed, and scored again."""
        problem, space = self.problem, self.problem.space
        rng = stream(problem.random_state, space, EXAMPLES)
        source_rows, labels = (
            space.without_rare_words(measured.source_rows, rng),
            measured.labels.copy(),
        )
        is_scored = (source_rows == measured.source_rows).all(axis=0)
        count = n_examples(space.n_parts)
        flips, holds = shown_samples(space.bins(source_rows), labels == self._label, 3 * count)
        # Some of the flips will no longer flip, so more of them are tried.
        changed = [each for each in (*holds[:count], *flips) if not is_scored[each]]
        if changed := changed[: problem.budget.take_for_examples(len(changed))]:
            inputs = Inputs(space.build, source_rows[:, changed])
            said = yield from problem.run.predict(inputs, "making examples")
            labels = labels.astype(np.result_type(labels, said.labels))
            labels[changed], is_scored[changed] = said.labels, True
        return source_rows[:, is_scored], labels[is_scored]

    def _telling_changes(
        self, source_rows: SourceRows, hits: Bools, flips: list[int], holds: list[int]
    ) -> Task[dict[int, tuple[int, ...]]]:
        """A flip's changes are tried strongest first, until they flip the text by themselves."""
        space = self._space
        if space.n_parts <= TextScene.most_shown_whole:
            return {}
        order = np.argsort(-self._effects(), kind="stable")
        changed = {each: order[source_rows[order, each] != INSTANCE] for each in (*flips, *holds)}
        for each in flips:
            changed[each] = yield from self._strongest_first(source_rows[:, each], changed[each])
        telling = {each: some[:_SURVIVED] if hits[each] else some for each, some in changed.items()}
        tries = [(each, n) for each in flips for n in _COUNTS_TRIED if n < len(changed[each])]
        tries = tries[: self.problem.budget.take(len(tries))]

        def learn(still_holds: Bools) -> None:
            for each, count in reversed(list(compress(tries, ~still_holds))):
                telling[each] = changed[each][:count]

        partly = [_only(source_rows[:, each], changed[each][:count]) for each, count in tries]
        if partly:
            yield from self._ask([Check(np.column_stack(partly), space.build, learn)], "measuring")
        return {sample: tuple(some.tolist()) for sample, some in telling.items()}

    def _effects(self) -> Floats:
        known = self._warm_start.knowledge and self._warm_start.knowledge.proposer
        is_known = isinstance(known, PartsProposer)
        return cast(
            PartsProposer, known if is_known else self.new_proposer(self.problem.plan)
        ).effects

    def _strongest_first(self, sample: Ints, changed: Ints) -> Task[Ints]:
        """The search knows what a word's loss does, but not what the word in its place does."""
        budget, has_words = self.problem.budget, sample.max() > 0
        is_affordable = len(changed) <= min(_MOST_SCORED, budget.samples - len(_COUNTS_TRIED))
        if not (self.problem.initial.decision_scores and has_words and is_affordable):
            return changed
        budget.take(len(changed))
        singly = np.column_stack([_only(sample, word) for word in changed])
        return changed[
            np.argsort((yield from self._decision_scores(singly, "measuring")), kind="stable")
        ]


def n_examples(n_words: int) -> int:
    """Of flips, and of holds. A long text's cost samples to explain."""
    return 8 if n_words <= TextScene.most_shown_whole else 3


def _only(sample: Ints, words: Ints) -> Ints:
    """The text with only some of a sample's changes."""
    source_rows = np.full_like(sample, INSTANCE)
    source_rows[words] = sample[words]
    return source_rows


def ignores_case(corpus: Corpus, known: Predictions, run: Run) -> Task[bool]:
    """Ask about real texts again with every letter in its other case."""
    # Class by class, since a model that misreads a text may well give it the common class.
    codes, _ = pd.factorize(known.labels)
    turns = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    chosen = np.argsort(turns, kind="stable")[:_ASKED]
    swapped = Inputs(lambda positions: [_swapped(t) for t in corpus.take(positions)], chosen)
    outputs = (yield from run.predict(swapped, "setting up")).outputs
    has_evidence = codes.any() or len(np.unique(known.outputs.astype(str))) > 2
    changed = known[chosen].disagreement(outputs)
    is_same = changed is None if known.noise is None else (changed or 0) <= known.noise
    return bool(has_evidence and is_same)


def _swapped(text: str) -> str:
    """Letters such as ß do not come back from a change of case, so they stay."""
    return "".join(c.swapcase() if c.swapcase().lower() == c.lower() else c for c in text)
