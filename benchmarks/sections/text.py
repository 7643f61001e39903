"""Synthetic sentences, beside alibi's AnchorText."""

from benchmarks.contenders.text import AlibiText, OursText
from benchmarks.options import Options
from benchmarks.parts import sentences, tables
from benchmarks.parts.referee import MASK
from benchmarks.parts.trial import run_trial
from benchmarks.report import Report

_NOTE = f"Both contenders and the referee replace each free word by {MASK} with an even chance."


def run(options: Options) -> Report:
    """Explain the same sentences with both."""
    predict, subjects = sentences.build(options.count(full=20, quick=2) + 1)
    peer, ours = (run_trial(contender, predict, subjects) for contender in (AlibiText, OursText))
    return tables.compare("Synthetic reviews, network on character n-grams", _NOTE, peer, ours)
