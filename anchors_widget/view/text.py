"""Describe the explained text and its examples.

A text is a list of pieces, with the words at the odd positions and the separators between them. In
a long text, the pieces far from the words that matter are marked as folded.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import takewhile
from typing import Any, cast

from anchors_widget._utils.formatting import plural
from anchors_widget._utils.values import word_spans
from anchors_widget.results.display_data import Example, TextScene
from anchors_widget.rules.predicates import Word
from anchors_widget.rules.rule import Rule
from anchors_widget.view.types import Piece, Sample, TextView

_WORDS_IN_SIGHT = 110  # the most words of the explained text that are shown unfolded
_WORDS_OF_A_SAMPLE = 30
_MOST_CHANGES = 64  # shown in one example
_MOST_WORDS_OPENED = 1500  # a longer example cannot be unfolded, as it would take megabytes
_WIDEST_CONTEXT = 12


def text_view(
    scene: TextScene, rule: Rule
) -> tuple[TextView, Callable[[Example[Any], bool], Sample]]:
    """Describe the explained text, and return a function that describes an example."""
    kept = {index for index, each in enumerate(scene.features) if each.name in rule.features}
    pieces = [Piece(text=text) for text in scene.pieces]
    for word, piece in enumerate(pieces[1::2]):
        piece["feature"] = word
        if word in kept:
            piece["mark"] = "kept"
    if len(scene.features) > _WORDS_IN_SIGHT:
        _fold(pieces, kept, _WORDS_IN_SIGHT, least_context=2)

    def draw(example: Example[tuple[str, ...]], holds: bool) -> Sample:
        if len(example.input) != len(scene.pieces):  # a real text, held whole
            return Sample(pieces=_real("".join(example.input), rule), prediction=example.prediction)
        return _perturbed(scene, kept, example, holds)

    return TextView(kind="text", pieces=[piece for piece in pieces if piece["text"]]), draw


def _perturbed(
    scene: TextScene, kept: set[int], example: Example[tuple[str, ...]], holds: bool
) -> Sample:
    """Describe a perturbed text, marking the words that were kept, changed or dropped."""
    pieces, changed = [Piece(text=text) for text in scene.pieces], []
    for word, (piece, text) in enumerate(zip(pieces[1::2], example.input[1::2], strict=True)):
        if word in kept:
            piece["mark"] = "kept"
        elif text != piece["text"]:
            changed.append(word)
            if text and word in example.telling:
                piece["was"] = piece["text"]
            piece["text"], piece["mark"] = text or piece["text"], "changed" if text else "dropped"
    sample = Sample(pieces=[], prediction=example.prediction)
    if len(scene.features) > scene.most_shown_whole:
        # A word that was replaced by itself is no change.
        telling = [word for word in example.telling if word in changed]
        shown = telling[:_MOST_CHANGES]
        # Hide the other changed words: the model was asked about the shown changes alone.
        _fold(pieces, {*kept, *shown}, _WORDS_OF_A_SAMPLE, 0, avoided={*changed} - {*shown})
        sample["note"] = _why(len(changed), len(telling), len(shown), holds)
    sample["pieces"] = _joined(pieces)
    return sample


def _why(n_changed: int, n_telling: int, n_shown: int, holds: bool) -> str:
    """Say how the changes that are shown relate to all the changes in a long example."""
    changes = plural(n_changed, "change")
    if not n_shown:
        return f"It has {changes}."
    if holds:
        return f"It holds through {changes}, of which these {n_shown} weigh most."
    if n_shown < n_telling:
        return f"Its {changes} flip it together; these {n_shown} weigh most."
    if n_shown == 1:
        return f"Of its {changes}, this one alone flips the text."
    return f"Of its {changes}, these {n_shown} alone flip the text."


def _real(text: str, rule: Rule) -> list[Piece]:
    """Split a real text into pieces, and mark the rule's words in it."""
    words = cast(Sequence[Word], rule)
    spans = set(word_spans(text))
    wanted = sorted({span for word in words for span in word.places_in(text)})
    spans = {span for span in spans if not any(a < span[1] and span[0] < b for a, b in wanted)}
    pieces, kept, done = [], set(), 0
    for start, end in sorted([*spans, *wanted]):
        if start >= done:
            pieces += [Piece(text=text[done:start]), Piece(text=text[start:end])]
            done = end
            if (start, end) not in spans:
                pieces[-1]["mark"] = "kept"
                kept.add(len(pieces) // 2 - 1)
    pieces.append(Piece(text=text[done:]))
    if len(pieces) // 2 > TextScene.most_shown_whole:
        _fold(pieces, kept, _WORDS_OF_A_SAMPLE, least_context=1)
    return _joined(pieces)


def _fold(
    pieces: list[Piece],
    wanted: Collection[int],
    room: int,
    least_context: int,
    avoided: Collection[int] = (),
) -> None:
    """Fold all but the `wanted` words and their neighbours, to show about `room` words.

    The context around a word ends at the first `avoided` word.
    """
    count = len(pieces) // 2
    context = min(max((room // max(len(wanted), 1) - 1) // 2, least_context), _WIDEST_CONTEXT)
    in_sight = set(wanted) or set(takewhile(lambda word: word not in avoided, range(room // 2)))
    for word in wanted:
        for step in (-1, 1):
            near = range(word + step, word + step * (context + 1), step)
            in_sight.update(takewhile(lambda each: each not in avoided, near))
    for place, piece in enumerate(pieces):
        # A separator is shown if the words on both sides of it are.
        if not {max((place - 1) // 2, 0), min(place // 2, count - 1)} <= in_sight:
            piece["folded"] = True


def _joined(pieces: Iterable[Piece]) -> list[Piece]:
    """Merge neighbouring unmarked pieces, which makes the description smaller."""
    listed = [piece for piece in pieces if piece["text"]]
    if len(listed) > 2 * _MOST_WORDS_OPENED:
        listed = [Piece(text="", folded=True) if piece.get("folded") else piece for piece in listed]
    joined: list[Piece] = []
    for piece in listed:
        last = joined[-1] if joined else None
        if last and "mark" not in last | piece and last.get("folded") == piece.get("folded"):
            last["text"] += piece["text"]
        else:
            joined.append(piece)
    return joined
