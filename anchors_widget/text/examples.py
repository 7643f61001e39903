"""The example texts that a result shows, and which of their changed words matter."""

from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from anchors_widget._utils.types import Array, Bools, Ints, Task
from anchors_widget.explain.parts import PartsSampler, part_examples, shown_samples
from anchors_widget.explain.rule_checks import Check
from anchors_widget.explain.sampler import EXAMPLES, Background, Measurement, Problem, stream
from anchors_widget.results.display_data import Example, Examples, TextScene
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.search.parts_proposer import PartsProposer
from anchors_widget.text.words import WordSpace

_MOST_SCORED = 300  # changes of one sample that are each scored alone
_COUNTS_TRIED = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64)
_SURVIVED = 5  # changes that are shown of a sample that keeps the prediction

TextProblem: TypeAlias = Problem[WordSpace, Background | None]


def n_examples(n_words: int) -> int:
    """How many flips, and how many holds, are shown. Those of a long text cost extra samples."""
    return 8 if n_words <= TextScene.most_shown_whole else 3


def text_examples(problem: TextProblem, measured: Measurement) -> Task[Examples[Any]]:
    space, outcome = problem.space, problem.initial.fingerprint.decoder.outcome
    source_rows, labels = yield from _shareable_samples(problem, measured)
    hits = labels == problem.initial.label
    flips, holds = shown_samples(space.bins(source_rows), hits, n_examples(space.n_parts))
    flips = flips if measured.steps[-1].precision_count.misses else []
    telling = yield from _telling_changes(problem, source_rows, flips, holds)

    def example(i: int) -> Example[Any]:
        pieces = space.pieces_of(source_rows[:, i])
        return Example(pieces, outcome(labels[i]), telling=telling.get(i, ()))

    return part_examples(problem, measured, [*map(example, flips)], [*map(example, holds)])


def _shareable_samples(
    problem: TextProblem, measured: Measurement
) -> Task[tuple[SourceRows, Array]]:
    """Samples with no rare corpus word. Those that had one are changed, and scored again."""
    space, labels = problem.space, measured.labels.copy()
    rng, count = stream(problem.random_state, space, EXAMPLES), n_examples(space.n_parts)
    source_rows = space.without_rare_words(measured.source_rows, rng)
    is_scored = (source_rows == measured.source_rows).all(axis=0)
    # Some of the flips will no longer flip, so more of them are tried.
    hits = labels == problem.initial.label
    flips, holds = shown_samples(space.bins(source_rows), hits, 3 * count)
    changed = [each for each in (*holds[:count], *flips) if not is_scored[each]]
    if changed := changed[: problem.budget.take_for_examples(len(changed))]:
        said = yield from problem.labels_of(source_rows[:, changed], "making examples")
        labels = labels.astype(np.result_type(labels, said))
        labels[changed], is_scored[changed] = said, True
    return source_rows[:, is_scored], labels[is_scored]


def _telling_changes(
    problem: TextProblem, source_rows: SourceRows, flips: list[int], holds: list[int]
) -> Task[dict[int, tuple[int, ...]]]:
    """For each example of a long text, the positions of the few changed words to show.

    A flip's changes are applied strongest first, until they flip the text by themselves.
    """
    if problem.space.n_parts <= TextScene.most_shown_whole:
        return {}
    sampler, proposer = PartsSampler(problem), problem.state.proposer
    if not isinstance(proposer, PartsProposer):
        proposer = sampler.new_proposer(problem.plan)
    order = np.argsort(-proposer.effects, kind="stable")
    changed = {each: order[source_rows[order, each] != INSTANCE] for each in (*flips, *holds)}
    for each in flips:
        changed[each] = yield from _strongest_first(sampler, source_rows[:, each], changed[each])
    telling = {each: some[:_SURVIVED] if each in holds else some for each, some in changed.items()}
    tries = [(each, n) for each in flips for n in _COUNTS_TRIED if n < len(changed[each])]
    tries = tries[: problem.budget.take(len(tries))]

    def learn(still_holds: Bools) -> None:
        for each, count in reversed(list(compress(tries, ~still_holds))):
            telling[each] = changed[each][:count]

    if partly := [_only(source_rows[:, each], changed[each][:count]) for each, count in tries]:
        check = Check(np.column_stack(partly), problem.space.build, learn)
        yield from sampler.run_checks([check], "measuring")
    return {sample: tuple(some.tolist()) for sample, some in telling.items()}


def _strongest_first(sampler: PartsSampler, sample: Ints, changed: Ints) -> Task[Ints]:
    """Score each change alone. The search knows the effect of a word, but not of its stand-in."""
    problem, has_words = sampler.problem, sample.max() > 0
    is_affordable = len(changed) <= min(_MOST_SCORED, problem.budget.samples - len(_COUNTS_TRIED))
    if not (problem.initial.decision_scores and has_words and is_affordable):
        return changed
    problem.budget.take(len(changed))
    singly = np.column_stack([_only(sample, word) for word in changed])
    scores = yield from sampler.decision_scores(singly, "measuring")
    return changed[np.argsort(scores, kind="stable")]


def _only(sample: Ints, words: Ints) -> Ints:
    """The text with only some of a sample's changes."""
    source_rows = np.full_like(sample, INSTANCE)
    source_rows[words] = sample[words]
    return source_rows
