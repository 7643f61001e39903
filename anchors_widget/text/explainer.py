"""Anchors for one text."""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any

from anchors_widget._utils.validation import brief, check_callable, check_choice
from anchors_widget.explain.explainer import Explainer
from anchors_widget.model.output_options import Output, OutputOptions
from anchors_widget.model.predictor import Predictor
from anchors_widget.text.corpus import check_texts
from anchors_widget.text.pieces import Tokenizer
from anchors_widget.text.text_modality import TextModality
from anchors_widget.text.word_space import Fill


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
        fill = fill if fill is not None else "drop" if corpus is None else "corpus"
        if not callable(fill):
            check_choice("fill, unless it is a function,", fill, ("drop", "mask", "corpus"))
        if fill == "corpus" and corpus is None:
            raise ValueError("fill='corpus' needs a corpus; got corpus=None.")
        if not isinstance(mask_token, str):
            raise TypeError(f"mask_token must be a string; got {brief(mask_token)}.")
        if tokenizer is not None:
            check_callable("tokenizer", tokenizer, "takes a text and returns its words")
        texts = None if corpus is None else check_texts("corpus", corpus)
        modality = partial(TextModality, texts, fill, mask_token, tokenizer)
        super().__init__(Predictor(model, options, batch_size), modality, "perturbed", random_state)
