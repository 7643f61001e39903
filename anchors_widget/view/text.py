"""Draw the explained text and its examples.

A text is a list of pieces, with the words at the odd positions and the separators between them. In
a long text, the pieces far from the words that matter are folded away.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, cast

from anchors_widget._utils.formatting import plural
from anchors_widget._utils.values import word_spans
from anchors_widget.results.display_data import Example, TextScene
from anchors_widget.rules.predicates import Word
from anchors_widget.rules.rule import Rule
from anchors_widget.view.markup import Content, Node, tag

_WORDS_IN_SIGHT = 110  # the most words of the explained text that are shown unfolded
_WORDS_OF_AN_EXAMPLE = 30
_MOST_CHANGES = 64  # shown in one example
_MOST_WORDS_OPENED = 1500  # a longer example cannot be unfolded, as it would take megabytes
_WIDEST_CONTEXT = 12


def text_and_examples(
    scene: TextScene, rule: Rule, for_report: bool
) -> tuple[Content, Callable[[Example[Any], bool, str], Content]]:
    """Draw the explained text, and return a function that draws an example."""
    kept = {index for index, each in enumerate(scene.features) if each.name in rule.features}
    marked = _with_marks(scene.pieces, kept)
    for place in (2 * word + 1 for word in scene.heaviest):
        marked[place] = tag("b", marked[place])
    pieces = list(marked)
    for word in () if for_report else range(len(scene.features)):
        pieces[2 * word + 1] = tag("Word", marked[2 * word + 1], feature=word)
    passage: Content = _merged(pieces)
    ways_to_open: Content = None
    if len(scene.features) > _WORDS_IN_SIGHT:
        in_sight = _in_sight(len(pieces), kept or scene.heaviest, _WORDS_IN_SIGHT, 2)
        passage = _excerpt(pieces, in_sight, "text")
        labels = {"more": "Show the whole text", "less": "Show only the rule's words"}
        whole = tag("summary.quiet", "The whole text"), tag("p.passage", _merged(marked))
        ways_to_open = tag("Fold", part="text", **labels), tag("details", whole, when="static")

    def draw(example: Example[tuple[str, ...]], holds: bool, part: str) -> Content:
        if len(example.input) != len(scene.pieces):  # a real text, which is stored in one piece
            return _real("".join(example.input), rule, part)
        return _changed(scene, kept, example, holds, part)

    return tag("div", tag("Toggles", tag("p.passage", passage, dir="auto")), ways_to_open), draw


def _with_marks(pieces: Sequence[str], kept: Collection[int]) -> list[Node]:
    marked: list[Node] = list(pieces)
    for place in (2 * word + 1 for word in kept):
        marked[place] = tag("b.kept", pieces[place], words=f"[{pieces[place]}]")
    return marked


def _changed(
    scene: TextScene, kept: set[int], example: Example[tuple[str, ...]], holds: bool, part: str
) -> Content:
    """Draw a changed text, marking the words that were kept, replaced or dropped."""
    pieces, changed = _with_marks(scene.pieces, kept), []
    for word, (old, new) in enumerate(zip(scene.pieces[1::2], example.input[1::2], strict=True)):
        if word not in kept and new != old:
            changed.append(word)
            is_telling = word in example.telling
            was = tag("del", old, words=f"{old}→{'(gone)' * (not new)}" if is_telling else "")
            replaced = tag("span", was if is_telling else None, tag("i.changed", new))
            pieces[2 * word + 1] = replaced if new else was
    if len(scene.features) <= scene.most_shown_whole:
        return _merged(pieces)
    telling = [word for word in example.telling if word in changed]
    shown = telling[:_MOST_CHANGES]
    # Hide the other changed words: the model was asked about the shown changes alone.
    hidden = {*changed} - {*shown}
    in_sight = _in_sight(len(pieces), {*kept, *shown}, _WORDS_OF_AN_EXAMPLE, 0, hidden)
    why = tag("span.why", _why(len(changed), len(telling), len(shown), holds), unless=part)
    whole = tag("span.why", f"All {plural(len(changed), 'change')} are shown.", when=part)
    return _foldable(pieces, in_sight, part, [why, whole])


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


def _real(text: str, rule: Rule, part: str) -> Content:
    """Split a real text into pieces, and mark the rule's words in it."""
    wanted = {span for word in cast(Sequence[Word], rule) for span in word.places_in(text)}
    spans = {(c, d) for c, d in word_spans(text) if not any(a < d and c < b for a, b in wanted)}
    pieces, kept, done = list[str](), set[int](), 0
    for start, end in sorted(spans | wanted):
        if start >= done:
            kept |= {len(pieces) // 2} if (start, end) in wanted else set()
            pieces, done = [*pieces, text[done:start], text[start:end]], end
    marked = _with_marks([*pieces, text[done:]], kept)
    if len(marked) // 2 <= TextScene.most_shown_whole:
        return _merged(marked)
    return _foldable(marked, _in_sight(len(marked), kept, _WORDS_OF_AN_EXAMPLE, 1), part)


def _in_sight(
    n_pieces: int, wanted: Collection[int], room: int, least: int, avoided: Collection[int] = ()
) -> list[bool]:
    """Which pieces to show: the `wanted` words and their neighbours, about `room` words in all.

    The context on each side of a word has at `least` some words, but ends at an `avoided` one.
    """
    context = min(max((room // max(len(wanted), 1) - 1) // 2, least), _WIDEST_CONTEXT)
    words = set(wanted) or set(takewhile(lambda word: word not in avoided, range(room // 2)))
    for word in wanted:
        for step in (-1, 1):
            near = range(word + step, word + step * (context + 1), step)
            words.update(takewhile(lambda each: each not in avoided, near))
    # A separator is shown if the words on both sides of it are.
    last = n_pieces // 2 - 1
    return [{max((at - 1) // 2, 0), min(at // 2, last)} <= words for at in range(n_pieces)]


def _foldable(pieces: list[Node], in_sight: list[bool], part: str, note: Content = None) -> Content:
    if len(pieces) > 2 * _MOST_WORDS_OPENED:
        return [_excerpt(pieces, in_sight, None), " ", note]
    fold = tag("Fold", part=part, more="Open whole", less="Show less")
    return [_excerpt(pieces, in_sight, part), " ", note, " ", fold]


def _excerpt(pieces: list[Node], in_sight: list[bool], part: str | None) -> Iterator[Content]:
    """The pieces in sight, with an ellipsis for each stretch that shows only if `part` is open."""
    for is_shown, run in groupby(zip(in_sight, pieces, strict=True), lambda pair: pair[0]):
        stretch = list(_merged([piece for _, piece in run]))
        if is_shown or not any(stretch):
            yield stretch
        else:
            yield tag("span", " … ", unless=part), part and tag("span", stretch, when=part)


def _merged(pieces: list[Node]) -> Iterator[Node]:
    """Join neighbouring strings, which makes the drawing smaller."""
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        listed = list(run)
        yield from ["".join(map(str, listed))] if is_text else listed
