"""Enlarged digits, beside alibi's AnchorImage."""

from collections.abc import Callable

from benchmarks.contenders.image import AlibiImage, OursImage
from benchmarks.options import Options
from benchmarks.parts import pictures, tables
from benchmarks.parts.trial import run_trial
from benchmarks.referee import Array
from benchmarks.report import Report

_TITLE = f"Digits enlarged to {pictures.SIDE} by {pictures.SIDE}"
_NOTE = (
    "Both contenders and the referee get the same SLIC patches, and fill each free one with its "
    "mean with an even chance. Finding the patches is not timed."
)


def run(options: Options) -> Report:
    """Explain the same images with both, under each network."""
    reports = [_compare(options, features) for features in (pictures.edges, pictures.pixels)]
    return Report(
        [table for report in reports for table in report.tables],
        [detail for report in reports for detail in report.details],
    )


def _compare(options: Options, features: Callable[[Array], Array]) -> Report:
    predict, subjects = pictures.build(options.count(full=20, quick=2) + 1, features)
    peer, ours = (run_trial(contender, predict, subjects) for contender in (AlibiImage, OursImage))
    return tables.compare(f"{_TITLE}, network on the {features.__name__}", _NOTE, peer, ours)
