"""Draw the headline comparison."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.report import OURS, Column, Record

_BLUE = "#0072B2"
_GREYS = ("#6E6E6E", "#B8B8B8")
_PANELS = (
    Column("seconds", "Seconds a row\n(less is better)", ".2f"),
    Column("broken", "Claimed rules that are broken\n(less is better)", ".0%"),
    Column("coverage", "Coverage of claimed rules, broken or not\n(more is better)", ".0%"),
)


def draw(records: Sequence[Record], path: Path) -> None:
    """Save a panel of labelled bars for each figure, grouped by workload."""
    workloads = list(dict.fromkeys(record["workload"] for record in records))
    contenders = list(dict.fromkeys(record["contender"] for record in records))
    greys = cycle(_GREYS)
    colours = {name: _BLUE if name == OURS else next(greys) for name in contenders}
    height = 0.8 / len(contenders)

    figure = Figure(figsize=(11, 1.3 + 0.7 * len(workloads)), layout="constrained")
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for axes, column in zip(panels, _PANELS, strict=True):
        for place, name in enumerate(contenders):
            own = [record for record in records if record["contender"] == name]
            offset = (place - (len(contenders) - 1) / 2) * height
            bars = axes.barh(
                [workloads.index(record["workload"]) + offset for record in own],
                [record[column.key] or 0 for record in own],
                height=0.9 * height,
                color=colours[name],
                label=name,
            )
            axes.bar_label(bars, [column.show(record) for record in own], padding=3, fontsize=9)
        axes.set_title(column.heading, loc="left", fontsize=10)
        axes.margins(x=0.15)
        axes.set_xticks([])
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_yticks(range(len(workloads)), [name.replace("-", ", ") for name in workloads])
    panels[0].invert_yaxis()
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.savefig(path, dpi=150)
