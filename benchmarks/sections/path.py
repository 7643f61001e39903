"""What every position of the slider costs, and whether coverage ever rises along it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import anchors_widget as aw
from benchmarks import figures
from benchmarks.contenders.ours import CERTIFIED, Ours
from benchmarks.options import Options
from benchmarks.parts import pictures, sentences
from benchmarks.parts.referee import MASK
from benchmarks.referee import take
from benchmarks.report import Column, Record, Report, Table, notice
from benchmarks.workloads import FLAGGED, HEADLINE

STOPS = (0.95, 0.9, 0.85, 0.8, 0.7, 0.5, 0.97, 0.99)
_COLUMNS = [
    figures.WORKLOAD,
    Column("rows", "Rows scored for all stops", ",.0f"),
    Column("calls", "Calls", ".1f"),
    figures.CERTIFIED,
    Column("rises", "Moves in which coverage rises", ".0%"),
    *(Column(f"at {stop}", f"Coverage at {stop}", ".1%") for stop in sorted(STOPS)),
]
_NOTE = "One `explain` for each of the chart's eight stops, on one explainer."


def run(options: Options) -> Report:
    """Walk the path on tables, texts and images."""
    records = [_walk(name, inputs) for name, inputs in _inputs(options)]
    return Report([Table("A whole path", _COLUMNS, records, _NOTE)])


def _inputs(options: Options) -> Iterator[tuple[str, list[Callable[..., Any]]]]:
    count = options.count(full=10, quick=2)
    for workload in options.workloads(HEADLINE | FLAGGED):
        ours = Ours(workload, workload.predict)
        rows = (take(workload.test, [position]) for position in workload.pick(count))
        yield workload.name, [partial(ours.explain, row) for row in rows]

    predict, texts = sentences.build(count)
    words = aw.TextExplainer(predict, fill="mask", mask_token=MASK, output="label")
    yield "text", [partial(words.explain, each.text, progress=False) for each in texts]

    predict, images = pictures.build(count, pictures.edges)
    patches = (
        aw.ImageExplainer(predict, segments=each.segments, fill=[each.background], output="label")
        for each in images
    )
    pairs = zip(patches, images, strict=True)
    yield "images", [partial(one.explain, each.image, progress=False) for one, each in pairs]


def _walk(name: str, inputs: Sequence[Callable[..., Any]]) -> Record:
    notice(f"{name}: {len(inputs)} paths")
    paths = [{stop: explain(threshold=stop) for stop in STOPS} for explain in inputs]
    moves = [(path[a], path[b]) for path in paths for a, b in pairwise(sorted(STOPS))]
    return {
        "workload": name,
        "rows": figures.mean(sum(a.cost.rows for a in path.values()) for path in paths),
        "calls": figures.mean(sum(a.cost.calls for a in path.values()) for path in paths),
        "certified": figures.mean(a.status in CERTIFIED for path in paths for a in path.values()),
        "rises": figures.mean(after.coverage > before.coverage for before, after in moves),
        **{f"at {stop}": figures.mean(path[stop].coverage for path in paths) for stop in STOPS},
    }
