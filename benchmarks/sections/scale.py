"""Long and wide synthetic tables, under models so cheap that the time is the engine's."""

import tracemalloc

import numpy as np
import pandas as pd

from benchmarks import figures
from benchmarks.contenders.ours import Ours
from benchmarks.meter import Meter
from benchmarks.options import Options
from benchmarks.referee import Array, take
from benchmarks.report import Column, Record, Report, Table
from benchmarks.trial import run_trial
from benchmarks.workloads import Workload

_TEST_ROWS = 500
_WIDEST, _WIDEST_COUNT = 5_000, 3
_LONG_COLUMNS = [
    Column("length", "Rows", ","),
    figures.SETUP,
    Column("realistic_setup", "The same, realistic", ".2f"),
    figures.SECONDS,
    Column("ratio", "Over the short table's", ".2f"),
    Column("table_mb", "Table, MB", ".0f"),
    Column("added_mb", "Added peak, MB", ".0f"),
    Column("memory_ratio", "Over the table's size", ".2f"),
    figures.CERTIFIED,
]
_LONG_NOTE = (
    "Memory is tracemalloc's peak over set-up and one row; a "
    "string counts as one pointer in the table's size."
)
_WIDE_COLUMNS = [
    Column("width", "Columns"),
    figures.OWN_TIME,
    Column("ms_per_column", "A column, ms", ".2f"),
    Column("ratio", "Over a tenth of the columns", ".1f"),
    figures.SETUP,
    figures.CALLS,
    figures.ROWS,
    figures.CERTIFIED,
    figures.CONDITIONS,
]
_WIDE_NOTE = f"At the greatest width, only {_WIDEST_COUNT} rows are explained."


def run(options: Options) -> Report:
    """Grow the rows at 50 columns, then the columns at 10,000 rows."""
    count = options.rows or (2 if options.quick else 8)
    lengths = (30_000, 100_000 if options.quick else 1_000_000)
    widths = (30, 60, 125) if options.quick else (30, 60, 125, 250, 500, _WIDEST)
    long = [_measure_long(length, count) for length in lengths]
    long = [record | {"ratio": record["seconds"] / long[0]["seconds"]} for record in long]
    wide = [_measure_wide(width, _WIDEST_COUNT if width == _WIDEST else count) for width in widths]
    if not options.quick:
        # Measured again straight after it, on as many rows.
        tenth = _measure_wide(_WIDEST // 10, _WIDEST_COUNT)
        wide[-1]["ratio"] = wide[-1]["own_ms"] / tenth["own_ms"]
    return Report(
        [
            Table("Synthetic mixed frame of 50 columns", _LONG_COLUMNS, long, _LONG_NOTE),
            Table("Synthetic array of 10,000 rows", _WIDE_COLUMNS, wide, _WIDE_NOTE),
        ]
    )


def _measure_long(length: int, count: int) -> Record:
    train, test = _mixed_frame(length, seed=0), _mixed_frame(_TEST_ROWS, seed=1)
    workload = Workload(f"synthetic-{length}-rows", _mixed_model, train, test, list(train.columns))
    record = figures.summarize(run_trial(Ours, workload, count, judge=False))
    _, realistic = Meter(workload.predict).measure(
        lambda: Ours(workload, workload.predict, sampler="realistic")
    )

    # A second pass, since tracing slows everything down.
    tracemalloc.start()
    Ours(workload, workload.predict).explain(take(test, [0]), record["threshold"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    size = int(train.memory_usage().sum())
    return record | {
        "length": length,
        "realistic_setup": realistic.seconds,
        "table_mb": size / 1e6,
        "added_mb": peak / 1e6,
        "memory_ratio": peak / size,
    }


def _mixed_frame(length: int, *, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    words = np.array([f"kind {number}" for number in range(12)], dtype=object)
    columns = {f"number{i}": rng.normal(size=length) for i in range(25)}
    for i in range(5):
        columns[f"gappy{i}"] = np.where(rng.random(length) < 0.1, np.nan, rng.random(length))
        columns[f"count{i}"] = rng.poisson(3, length)
        columns[f"text{i}"] = rng.choice(words, length)
        columns[f"category{i}"] = pd.Categorical.from_codes(rng.integers(12, size=length), words)
        columns[f"flag{i}"] = rng.random(length) < 0.3
    return pd.DataFrame(columns)


def _mixed_model(rows: pd.DataFrame) -> Array:
    score = 2 * rows["number0"] - rows["number1"] + rows["gappy0"].fillna(0) - 0.3 * rows["count0"]
    score += 1.5 * rows["text0"].isin(["kind 0", "kind 1"]) + rows["flag0"].astype(float)
    return (score > 0).to_numpy(dtype=int)


def _measure_wide(width: int, count: int) -> Record:
    rows = np.random.default_rng(0).normal(size=(10_000 + _TEST_ROWS, width))
    # The weights die away, so that the problem is as hard at every width.
    weights = 0.7 ** np.arange(width)
    workload = Workload(
        name=f"synthetic-{width}-columns",
        predict=lambda x: (x @ weights > 0).astype(int),
        train=rows[_TEST_ROWS:],
        test=rows[:_TEST_ROWS],
        feature_names=[f"x{column}" for column in range(width)],
    )
    record = figures.summarize(run_trial(Ours, workload, count, judge=False))
    return record | {"width": width, "ms_per_column": record["own_ms"] / width}
