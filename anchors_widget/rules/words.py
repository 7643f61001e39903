"""Finding words in any script."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import cache

# Scripts that put no space between words: each character, with its marks, counts as a word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\U00020000-\U0003134f"
)


@cache
def _marks() -> str:
    """Combining marks, which are part of a word in Hindi or Arabic but not of re's \\w."""
    codes = (
        code
        for code in range(min(sys.maxunicode, 0x1F000))
        if unicodedata.category(chr(code))[0] == "M"
    )
    return "".join(map(chr, codes)) + "\u200c\u200d"


@cache
def _word_pattern() -> re.Pattern[str]:
    marks = f"[{_marks()}]"
    run = rf"(?:[^\W{_UNSPACED}]{marks}*)+"
    emoji = rf"[\u2600-\u27bf\U0001f000-\U0001faff](?:\u200d.|{marks}|[\U0001f3fb-\U0001f3ff])*"
    return re.compile(
        rf"{run}(?:(?:['’]|(?<=\d)[.,](?=\d)){run})*|(?=\w)[{_UNSPACED}]{marks}*|{emoji}"
    )


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _word_pattern().finditer(text)]


def count_word(text: str, word: str) -> int:
    """How often a text has a word, or a longer token, other than inside another word."""
    if not isinstance(text, str) or word not in text:
        return 0
    spans = word_spans(text)
    inside = {position for start, end in spans for position in range(start + 1, end)}
    return sum(not inside & set(match.span()) for match in re.finditer(re.escape(word), text))


def join_pieces(pieces: Sequence[str]) -> str:
    """A text from its words, at the odd places, and what parts them. A dropped word is empty."""
    if all(pieces[1::2]):
        return "".join(pieces)
    parts = [pieces[0]]
    for word, after in zip(pieces[1::2], pieces[2::2], strict=True):
        if word:
            parts += [word, after]
        elif after.startswith(" ") and (parts[-1][-1:].isspace() or not any(parts)):
            parts[-1] += after[1:]  # the word's space goes with it
        else:
            parts[-1] = (
                parts[-1].removesuffix(" ") + after if after[:1] in ".,;:!?" else parts[-1] + after
            )
    return "".join(parts)
