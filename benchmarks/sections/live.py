"""The live widget on the raw Adult frame under boosting."""

from statistics import median

from benchmarks.live import lab
from benchmarks.options import Options
from benchmarks.report import Column, Record, Report, Table
from benchmarks.workloads import build

_WORKLOAD = "adult-boosting"
_ACTIONS = (lab.FIRST_SNAPSHOT, lab.FIRST_VIEW, lab.LATER_VIEW, lab.KNOWN, lab.NEW)
_COLUMNS = [
    Column("action", "Until painted"),
    Column("count", "Times"),
    Column("median", "Median, ms", ",.0f"),
    Column("worst", "Worst, ms", ",.0f"),
    Column("waited", "Waited for the kernel"),
]
_NOTE = (
    "Timed inside the page, in headless Chromium, with the model on one thread. A view is timed "
    "from the command to run the `aw.explore` cell; the import and the fit are in an earlier cell. "
    "The slider is moved once background work is idle. A threshold on the path should never wait "
    "for the kernel. A new one is a stop that the path lacks, in a widget with `precompute=False`."
)


def run(options: Options) -> Report:
    """Time the widget in JupyterLab."""
    if not list(options.workloads([_WORKLOAD])):
        return Report([])
    workload = build(_WORKLOAD, options.data, raw=True)
    positions = workload.pick(options.count(full=15, quick=2))
    kernels = [positions[start : start + 3] for start in range(0, len(positions), 3)]
    timings = lab.measure(_WORKLOAD, options.data, kernels)
    groups = [[timing for timing in timings if timing.action == action] for action in _ACTIONS]
    records = [_summarize(group) for group in groups if group]
    return Report([Table("In JupyterLab", _COLUMNS, records, _NOTE)], timings)


def _summarize(timings: list[lab.Timing]) -> Record:
    action, times = timings[0].action, [timing.milliseconds for timing in timings]
    return {
        "action": action,
        "count": len(times),
        "median": median(times),
        "worst": max(times),
        "waited": sum(timing.waited for timing in timings),
    }
