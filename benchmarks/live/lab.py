"""Drive the widget in real JupyterLab, on loopback, and time what it paints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from anchors_widget.widget.cache import POSITIONS
from benchmarks.report import notice
from tests.support.chromium import launch
from tests.support.jupyter import Notebook, serve
from tests.support.waiting import wait_until

FIRST_SNAPSHOT = "Snapshot, first widget of a page"
FIRST_VIEW = "Live view, first widget of a page"
LATER_VIEW = "Live view, later widgets"
KNOWN = "Threshold on the path so far"
NEW = "New threshold"

# In percent. Each new one is a stop further than the path has come, which is one search.
_MOVES = {KNOWN: (80, 99, 63, 90), NEW: (90, 85, 97)}
_SET_UP = """
import sys, threading
from pathlib import Path
sys.path.insert(0, {root!r})
from threadpoolctl import threadpool_limits
import anchors_widget as aw
from benchmarks.workloads import build
folder = {folder!r}
workload = build({name!r}, folder and Path(folder), raw=True)
limits = threadpool_limits(limits=1)
"""
_EXPLORE = "widget = aw.explore(workload.predict, workload.train, row); widget"
_UNFILLED = "widget = aw.AnchorWidget(explainer, row, precompute=False); widget"
_IS_IDLE = "all(thread.name != 'anchors_widget' for thread in threading.enumerate())"
_STOPWATCH = Path(__file__).with_name("stopwatch.js")


@dataclass(frozen=True)
class Timing:
    """One action on one test row. `waited` says whether the view had to wait for the kernel."""

    action: str
    position: int
    milliseconds: float
    waited: bool = True
    percent: int | None = None


def measure(name: str, folder: Path | None, kernels: Sequence[Sequence[int]]) -> list[Timing]:
    """Explore each list of test rows in a kernel and a page of its own."""
    set_up = _SET_UP.format(
        root=str(Path(__file__).parents[2]), name=name, folder=folder and str(folder.resolve())
    )
    timings: list[Timing] = []
    with sync_playwright() as playwright, TemporaryDirectory() as home:
        if not (browser := launch(playwright)):
            notice("Skipping the times in JupyterLab: there is no Chromium.")
            return []
        with browser, serve(Path(home)) as server:
            for positions in kernels:
                notice(f"{name}: JupyterLab, {len(positions)} rows in a new kernel")
                page = browser.new_page(viewport={"width": 1400, "height": 1400})
                notebook = server.open(page, [set_up, _EXPLORE, _UNFILLED])
                notebook.command("notebook:run-cell")
                page.evaluate(_STOPWATCH.read_text("utf-8").strip().removesuffix(";"))
                for turn, position in enumerate(positions):
                    timings += _explore(notebook, position, LATER_VIEW if turn else FIRST_VIEW)
                page.close()
                server.shut_down_kernels()
    return timings


def _explore(notebook: Notebook, position: int, opening: str) -> Iterator[Timing]:
    page = notebook.page
    notebook.python(code=f"row = workload.test.iloc[{position}]")
    readable, live = page.evaluate("stopwatch.runCell(1)")
    if opening == FIRST_VIEW:
        yield Timing(FIRST_SNAPSHOT, position, readable)
    yield Timing(opening, position, live)
    page.wait_for_selector(f'.aw-card[data-known="{len(POSITIONS)}"]')
    yield from _slide(notebook, position, KNOWN)
    page.evaluate("stopwatch.runCell(2)")
    yield from _slide(notebook, position, NEW)


def _slide(notebook: Notebook, position: int, action: str) -> Iterator[Timing]:
    """Move the slider of the widget on display, and then close that."""
    page = notebook.page
    for percent in _MOVES[action]:
        wait_until(lambda: notebook.python(_IS_IDLE))
        milliseconds, waited = page.evaluate(f"stopwatch.slideTo({percent})")
        if waited or action == KNOWN:  # a rule's bound may reach a threshold that was to be new
            yield Timing(action, position, milliseconds, waited, percent)
        wait_until(lambda p=percent: notebook.python("widget.anchor.threshold") == p / 100)
    notebook.python(code="explainer = widget.explainer; widget.close()")
    notebook.command("notebook:clear-all-cell-outputs")
    page.wait_for_selector(".aw-slider", state="detached")
