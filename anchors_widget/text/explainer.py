"""Anchors for one text."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.validation import brief, check_callable, check_choice, check_list
from anchors_widget.explain.caller import Caller
from anchors_widget.explain.case import Case
from anchors_widget.explain.explainer import Explainer
from anchors_widget.explain.run import Run
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.model.fingerprint import Guard
from anchors_widget.model.output_options import Output, OutputOptions
from anchors_widget.text.case import Fill, RealTexts, TextCase, real_text
from anchors_widget.text.corpus import LABELLED, Corpus
from anchors_widget.text.pieces import Tokenizer, cut_into_pieces

MOST_WORDS = 10_000
_REMEMBERED = 32


class TextExplainer(Explainer):
    """Explains a model's prediction for a text by the words that must stay in it.

    In a sample, each word outside the rule is kept or changed with equal chance.

    Parameters
    ----------
    model : object with `predict`, or callable
        It gets a list of strings.
    corpus : list of str, optional
        Real texts. Coverage and real precision are counted on them.
    fill : {"drop", "mask", "corpus"} or callable, optional
        What becomes of a changed word. By default it is dropped, or drawn from the corpus if there
        is one. A function gets a list of drafts and a numpy Generator. Each draft is the text in
        pieces, with None for each changed word; it returns the words for each draft's gaps.
    mask_token : str
        What `fill="mask"` puts in a word's place.
    tokenizer : callable, optional
        Takes a text and returns its words, as strings or as (start, end) pairs.
    class_names, output, target, cutoffs, batch_size, random_state
        As for `TabularExplainer`.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> explainer = aw.TextExplainer(lambda texts: ["not" in t and "bad" in t for t in texts])
    >>> sorted(explainer.explain("The plot is not bad at all.").rule.features)
    ['bad', 'not']
    """

    noun = "text"
    _effort = 0.25
    _in_lockstep = 1  # such models cost by the sample, so sharing calls gains nothing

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
        batch_size: int = 256,
        random_state: int = 0,
    ) -> None:
        options = OutputOptions.checked(output, target, cutoffs, class_names)
        super().__init__(model, options, "perturbed", batch_size, random_state)
        self._fill: Fill = fill if fill is not None else "drop" if corpus is None else "corpus"
        if not callable(self._fill):
            check_choice("fill, unless it is a function,", self._fill, ("drop", "mask", "corpus"))
        if self._fill == "corpus" and corpus is None:
            raise ValueError("fill='corpus' needs a corpus; got corpus=None.")
        if not isinstance(mask_token, str):
            raise TypeError(f"mask_token must be a string; got {brief(mask_token)}.")
        if tokenizer is not None:
            check_callable("tokenizer", tokenizer, "takes a text and returns its words")
        self._mask_token, self._tokenizer = mask_token, tokenizer
        self._corpus = None if corpus is None else self._as_corpus(corpus, "corpus")
        self._real: RealTexts | None = None
        self._guard: Guard | None = None
        self._set_up()

    def _set_up(self) -> None:
        if self._corpus and self._generation:  # another seed samples other texts
            self._corpus = self._as_corpus(self._corpus.texts, "corpus")
        self._vocabulary = {0: self._mask_token if self._fill == "mask" else ""}
        if self._fill == "corpus" and self._corpus:
            self._vocabulary = dict(enumerate(self._corpus.words))
        super()._set_up()

    def _inputs_of(self, rows: Any) -> Sequence[Any]:
        return [rows] if isinstance(rows, str) else check_list("rows", rows, "strings")

    def _case(self, row: Any) -> TextCase:
        if not isinstance(row, str):
            raise TypeError(f"The text to explain must be a string; got {brief(row)}.")
        pieces = cut_into_pieces(str(row), self._tokenizer)
        if not 0 < len(pieces) // 2 <= MOST_WORDS:
            raise ValueError(
                f"The text to explain must have from 1 to {MOST_WORDS:,} words; got "
                f"{len(pieces) // 2:,} in {brief(row) if row else 'an empty text'}."
            )
        return TextCase(pieces, self._fill, self._vocabulary, self._real)

    def _facts(self) -> tuple[int, dict[str, Any]]:
        options = {"fill": getattr(self._fill, "__name__", self._fill)}
        if self._fill == "mask":
            options["mask_token"] = self._mask_token
        if self._tokenizer is not None:
            options["tokenizer"] = getattr(
                self._tokenizer, "__name__", type(self._tokenizer).__name__
            )
        return len(self._corpus.texts) if self._corpus else 0, options

    def _baseline_guard(self) -> Guard | None:
        return self._guard

    def _start_over(self, caller: Caller) -> None:
        if self._corpus:
            answers = _ask(caller, self._corpus.sample[:LABELLED])
            reading = OutputDecoder(self._model, self._output, answers)
            self._real = RealTexts(self._corpus, reading.labels(answers))
            again = _ask(caller, self._corpus.sample[:_REMEMBERED])
            picks = real_text(np.arange(len(again)))[None]
            self._guard = Guard.after_repeat(picks, answers[:_REMEMBERED], again, reading)
        super()._start_over(caller)

    def _counting_on(self, data: Any, run: Run) -> Case:
        assert isinstance(run.case, TextCase)
        corpus = self._as_corpus(data, "data")
        labels = run.target.reading.labels(_ask(run.calls.caller, corpus.sample[:LABELLED]))
        run.case.count_on(RealTexts(corpus, labels))
        return run.case

    def _as_corpus(self, texts: Any, argument: str) -> Corpus:
        return Corpus(texts, argument, self._tokenizer, np.random.default_rng(self.random_state))


def _ask(caller: Caller, texts: list[str]) -> Array:
    positions = np.arange(len(texts))[None]
    return caller(lambda picks: [texts[i] for i in picks[0]], positions, "setting up")
