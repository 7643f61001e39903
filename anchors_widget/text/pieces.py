"""Cutting a text into its words and what lies between them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from anchors_widget._utils.validation import brief
from anchors_widget._utils.words import word_spans

Tokenizer: TypeAlias = Callable[[str], Iterable[Any]]


def cut_into_pieces(text: str, tokenizer: Tokenizer | None) -> tuple[str, ...]:
    """Pieces that join up to the text again, with the words at the odd places."""
    pieces, done = [], 0
    for start, end in word_spans(text) if tokenizer is None else _spans(text, tokenizer(text)):
        pieces += [text[done:start], text[start:end]]
        done = end
    return (*pieces, text[done:])


def _spans(text: str, tokens: Iterable[Any]) -> Iterator[tuple[int, int]]:
    done = 0
    for token in tokens:
        if isinstance(token, tuple | list) and len(token) == 2:
            start, end = token
        else:
            start = text.find(str(token), done)
            end = start + len(str(token))
        if start != end and not done <= start < end <= len(text):
            raise ValueError(
                "tokenizer must return parts of the text in order, as strings or as (start, end) "
                f"pairs; got {brief(token)}, which is not in {brief(text[done:])}."
            )
        if text[start:end].strip():
            yield start, end
            done = end
