"""`TextExplainer`, the real texts that it counts, and the examples that it shows."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Array, Bools, Ints, Task
from anchors_widget._utils.validation import brief, check_callable, check_choice
from anchors_widget._utils.values import plain
from anchors_widget.explain.assemble import Display, coverage_notices
from anchors_widget.explain.parts import PartsExplainer, part_examples, shown_samples
from anchors_widget.explain.problem import (
    EXAMPLES,
    Background,
    Measurement,
    Problem,
    choose_examples,
    stream,
)
from anchors_widget.explain.rule_checks import RuleChecks
from anchors_widget.explain.session import Session
from anchors_widget.model.checks import check_model
from anchors_widget.model.outputs import Output, OutputOptions
from anchors_widget.model.predictions import Inputs, Predictions, in_turns
from anchors_widget.model.predictor import Predictor
from anchors_widget.model.run import Run
from anchors_widget.results.display_data import PLAIN, Example, Examples, Feature, TextScene
from anchors_widget.results.evidence import Evidence
from anchors_widget.rules.predicates import Predicate, Word
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import INSTANCE, Check, SourceRows
from anchors_widget.search.parts_proposer import PartsProposer, heaviest_parts
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import InitialFit
from anchors_widget.text.words import (
    Corpus,
    Fill,
    Tokenizer,
    WordSpace,
    check_texts,
    cut_into_pieces,
    listed_texts,
)

_MOST_SCORED = 300  # changes of one sample that are each scored alone
_COUNTS_TRIED = (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64)
_SURVIVED = 5  # changes that are shown of a sample that keeps the prediction

TextProblem: TypeAlias = Problem[WordSpace, "RealTexts | None"]

MOST_WORDS = 10_000
_LABELLED = 512  # of the sampled texts, as each can cost a large model much
_FINGERPRINT = 32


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
        said = yield from problem.predict([Check(source_rows[:, changed])], "making examples")
        labels = labels.astype(np.result_type(labels, said.labels))
        labels[changed], is_scored[changed] = said.labels, True
    return source_rows[:, is_scored], labels[is_scored]


def _telling_changes(
    problem: TextProblem, source_rows: SourceRows, flips: list[int], holds: list[int]
) -> Task[dict[int, tuple[int, ...]]]:
    """For each example of a long text, the positions of the few changed words to show.

    A flip's changes are applied strongest first, until they flip the text by themselves.
    """
    if problem.space.n_parts <= TextScene.most_shown_whole:
        return {}
    if not isinstance(proposer := problem.state.proposer, PartsProposer):
        proposer = PartsProposer(problem.initial.fit, problem.plan)
    order = np.argsort(-proposer.effects, kind="stable")
    changed = {each: order[source_rows[order, each] != INSTANCE] for each in (*flips, *holds)}
    for each in flips:
        changed[each] = yield from _strongest_first(problem, source_rows[:, each], changed[each])
    telling = {each: some[:_SURVIVED] if each in holds else some for each, some in changed.items()}
    tries = [(each, n) for each in flips for n in _COUNTS_TRIED if n < len(changed[each])]
    tries = tries[: problem.budget.take(len(tries))]

    def learn(still_holds: Bools) -> None:
        for each, count in reversed(list(compress(tries, ~still_holds))):
            telling[each] = changed[each][:count]

    if partly := [_only(source_rows[:, each], changed[each][:count]) for each, count in tries]:
        yield from problem.run_checks([Check(np.column_stack(partly), learn)], "measuring")
    return {sample: tuple(some.tolist()) for sample, some in telling.items()}


def _strongest_first(problem: TextProblem, sample: Ints, changed: Ints) -> Task[Ints]:
    """Score each change alone. The search knows the effect of a word, but not of its stand-in."""
    is_affordable = len(changed) <= min(_MOST_SCORED, problem.budget.samples - len(_COUNTS_TRIED))
    if not (problem.initial.decision_scores and sample.max() > 0 and is_affordable):
        return changed
    problem.budget.take(len(changed))
    singly = np.column_stack([_only(sample, word) for word in changed])
    scores = yield from problem.decision_scores(singly, "measuring")
    return changed[np.argsort(scores, kind="stable")]


def _only(sample: Ints, words: Ints) -> Ints:
    """The text with only some of a sample's changes."""
    source_rows = np.full_like(sample, INSTANCE)
    source_rows[words] = sample[words]
    return source_rows


class _Cell(NamedTuple):
    """One item of a pandas Series or frame, with its label in the index."""

    text: Any
    label: Hashable


class RealTexts(Background):
    def __init__(
        self, corpus: Corpus, predictions: Predictions, any_case: bool, n_repeated: int
    ) -> None:
        self.corpus, self.size, self.labels = corpus, len(corpus.texts), predictions.labels
        self.fingerprint = predictions[:n_repeated]
        self.any_case = any_case

    def as_counted(self, rule: Rule) -> Rule:
        if not self.any_case:
            return rule
        words, times = [], Counter[str]()
        for word in cast(Sequence[Word], rule):
            times[word.word.lower()] += 1
            words.append(replace(word, times=times[word.word.lower()], any_case=True))
        return Rule(words)

    def narrow(self, among: Bools, predicate: Predicate, labelled: bool) -> Bools:
        meets = among.copy()
        texts = self.corpus.sample if labelled else self.corpus.texts
        meets[among] = predicate.matches(list(compress(texts, among)))
        return meets


def _label_texts(corpus: Corpus, run: Run, check: bool) -> Task[RealTexts]:
    """Label a sample of the corpus. With `check`, also make set-up's checks of the model."""
    size = min(len(corpus.sample), run.share(_LABELLED, 1 if check else 1 / 3))
    inputs = Inputs(corpus.take, np.arange(size))
    repeated = np.arange(min(len(inputs), _FINGERPRINT))[::-1]  # the order must not matter
    said = yield from (
        check_model(run, inputs, "setting up", repeated, share=0.9)
        if check
        else run.predict(inputs, "setting up")
    )
    any_case = yield from _ignores_case(corpus, said, run)
    return RealTexts(corpus, said, any_case, run.share(_FINGERPRINT, 1 / 40))


def _ignores_case(corpus: Corpus, known: Predictions, run: Run) -> Task[bool]:
    """Whether the model gives real texts the same answers with every letter's case swapped."""
    # Take the classes in turn, since a model that misreads a text may give it the common class.
    chosen = in_turns(known.labels, min(run.share(_FINGERPRINT, 1 / 20), run.rows_left))
    swapped = Inputs(lambda positions: [_swapped(t) for t in corpus.take(positions)], chosen)
    outputs = (yield from run.predict(swapped, "setting up")).outputs
    has_evidence = len(pd.unique(known.labels)) > 1 or len(np.unique(known.outputs.astype(str))) > 2
    changed = known[chosen].disagreement(outputs)
    is_same = changed is None if known.noise is None else (changed or 0) <= known.noise
    return bool(has_evidence and is_same)


def _swapped(text: str) -> str:
    """Letters such as ß do not come back from a change of case, so they stay."""
    return "".join(c.swapcase() if c.swapcase().lower() == c.lower() else c for c in text)


class TextExplainer(PartsExplainer[WordSpace, RealTexts | None]):
    """Explain a model's prediction for a text by the words that must stay in it.

    In a sample, each word outside the rule is kept or changed with equal chance. A text may have
    up to 10,000 words, and a rule has at most 40. Repeats of a word are named "the #2" and so on.

    Parameters
    ----------
    model : object with `predict`, or callable
        It gets a list of strings. A model that returns probabilities gets shorter rules from fewer
        samples than one that returns labels.
    corpus : list of str, optional
        Real texts. Coverage is then the share of them that contain the rule's words, and real
        precision is counted on up to 512 of them. Coverage ignores case if the model does.
    fill : {"drop", "mask", "corpus"} or callable, optional
        What becomes of a changed word. By default it is drawn from the corpus, or dropped if there
        is none. A function gets a list of drafts and a numpy Generator. Each draft is the text in
        pieces, with None for each changed word. The function returns, for each draft, a list with
        one string for each None.
    mask_token : str, default="UNK"
        What `fill="mask"` puts in a word's place.
    tokenizer : callable, optional
        Takes a text and returns its words in order, as strings or as (start, end) pairs.
    class_names, output, target, cutoffs, budget, random_state
        As for `TabularExplainer`.
    batch_size : int, default=256
        The most texts in one call to the model.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> explainer = aw.TextExplainer(lambda texts: ["not" in t and "bad" in t for t in texts])
    >>> sorted(explainer.explain("The plot is not bad at all.").rule.features)
    ['bad', 'not']
    """

    noun = "text"

    def __init__(
        self,
        model: Any,
        corpus: Iterable[str] | None = None,
        *,
        fill: Fill | None = None,
        mask_token: str = "UNK",
        tokenizer: Tokenizer | None = None,
        class_names: Iterable[Any] | Mapping[Any, Any] | None = None,
        output: Output = "auto",
        target: Hashable | None = None,
        cutoffs: float | Iterable[float] | None = None,
        budget: int | None = None,
        batch_size: int = 256,
        random_state: int = 0,
    ) -> None:
        options = OutputOptions.checked(output, target, cutoffs, class_names)
        fill = fill if fill is not None else "drop" if corpus is None else "corpus"
        if not callable(fill):
            check_choice("fill, unless it is a function,", fill, ("drop", "mask", "corpus"))
        if fill == "corpus" and corpus is None:
            raise ValueError("fill='corpus' needs a corpus; got corpus=None.")
        if not isinstance(mask_token, str):
            raise TypeError(f"mask_token must be a string; got {brief(mask_token)}.")
        if tokenizer is not None:
            check_callable("tokenizer", tokenizer, "takes a text and returns its words")
        self._texts = None if corpus is None else check_texts("corpus", corpus)
        self._fill, self._tokenizer, self._scores_examples = fill, tokenizer, fill == "corpus"
        self._vocabulary = {0: mask_token if fill == "mask" else ""}
        self._options = {"fill": getattr(fill, "__name__", fill)}
        if fill == "mask":
            self._options["mask_token"] = mask_token
        if tokenizer is not None:
            self._options["tokenizer"] = getattr(tokenizer, "__name__", type(tokenizer).__name__)
        super().__init__(Predictor(model, options, batch_size, budget), "perturbed", random_state)

    def _set_up(self, random_state: int) -> None:
        self._corpus = Corpus(self._texts, self._tokenizer, random_state) if self._texts else None
        if self._fill == "corpus" and self._corpus:
            self._vocabulary = dict(enumerate(self._corpus.words))
        super()._set_up(random_state)

    def split(self, rows: Any) -> Sequence[Any]:
        texts = [rows] if isinstance(rows, str) else listed_texts("rows", rows)
        if isinstance(rows, pd.Series | pd.DataFrame):
            return list(map(_Cell, texts, map(plain, rows.index)))
        return texts

    def _index_labels(self, inputs: Sequence[Any]) -> list[Any]:
        return [each.label if isinstance(each, _Cell) else None for each in inputs]

    def _space(self, row: Any) -> WordSpace:
        if getattr(row, "shape", None) in ((1,), (1, 1)):
            [row] = self.split(row)
        row, label = row if isinstance(row, _Cell) else (row, None)
        if not isinstance(row, str):
            raise TypeError(f"The text to explain must be a string; got {brief(row)}.")
        pieces = cut_into_pieces(str(row), self._tokenizer)
        if not 0 < len(pieces) // 2 <= MOST_WORDS:
            raise ValueError(
                f"The text to explain must have from 1 to {MOST_WORDS:,} words; got "
                f"{len(pieces) // 2:,} in {brief(row) if row else 'an empty text'}."
            )
        return WordSpace(pieces, self._fill, self._vocabulary, self._corpus, label)

    def _label_background(self, run: Run) -> Task[RealTexts] | None:
        return _label_texts(self._corpus, run, check=True) if self._corpus else None

    def _label(self, data: Any, run: Run) -> Task[RealTexts]:
        corpus = Corpus(check_texts("data", data), self._tokenizer, self.random_state)
        return _label_texts(corpus, run, check=False)

    def _initial_fit(
        self, problem: TextProblem, samples: LabelledSamples, checks: RuleChecks, label: Any
    ) -> InitialFit:
        searched = problem.space.search_space
        if real := problem.background:
            present = real.corpus.presence(problem.space.words, len(real.labels), real.any_case)
            searched = replace(searched, population=present, population_hits=real.labels == label)
        return InitialFit(searched, samples)

    def _display(
        self, problem: TextProblem, measured: Measurement, evidence: Evidence
    ) -> Task[Display]:
        space, is_real = problem.space, isinstance(problem.counted, RealTexts)
        pairs = zip(space.names, space.words, strict=True)
        scene = TextScene(
            pieces=space.pieces,
            label=space.label,
            features=tuple(Feature(*pair, "other") for pair in pairs),
            perturbed=(yield from text_examples(problem, measured)),
            is_shareable=True,
            heaviest=() if measured.rule else heaviest_parts(problem.initial.fit.samples),
        )
        return scene, list(coverage_notices(evidence, "text")) if is_real else [], PLAIN

    def _real_examples(
        self, session: Session[WordSpace, RealTexts | None], rule: Rule, label: Any
    ) -> Examples[Any]:
        space, background = session.space, session.background
        assert background is not None
        meeting = np.flatnonzero(background.meeting(rule, labelled=True)[-1])
        texts, labels = background.corpus.take(meeting), background.labels[meeting]
        own, outcome = set(space.words), background.fingerprint.decoder.outcome

        def distance(some: Ints) -> Array:
            return np.array([len(own ^ set(texts[i].split())) + 1e-6 * len(texts[i]) for i in some])

        flips, holds = (
            tuple(Example((texts[i],), outcome(labels[i])) for i in side)
            for side in choose_examples(labels == label, distance, n_examples(space.n_parts))
        )
        return Examples(flips, holds)
