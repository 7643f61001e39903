"""Benchmark anchors_widget: print Markdown tables, and save them with JSON and a chart."""

import argparse
import json
from collections.abc import Callable, Collection
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import machine
from benchmarks.options import Options
from benchmarks.report import Column, Report, Table, notice
from benchmarks.sections import OPT_IN, SECTIONS
from benchmarks.workloads import RECIPES


def main() -> None:
    """Run the chosen sections."""
    sections, options = _parse()
    options.output.mkdir(parents=True, exist_ok=True)
    facts = [{"name": name, "value": value} for name, value in machine.describe().items()]
    print(Table("Machine", [Column("name", "Part"), Column("value", "Is")], facts).markdown())
    for name in sections:
        start = perf_counter()
        section = import_module(f"benchmarks.sections.{name}")
        # After the import, since the limit reaches only the libraries already loaded.
        with threadpool_limits(limits=1):
            report = section.run(options)
        _publish(name, report, options)
        notice(f"Section {name} took {perf_counter() - start:.0f} s.")


def _parse() -> tuple[tuple[str, ...], Options]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="folder of {adult,recidivism,reviews}.csv.gz")
    add("--quick", action="store_true", help="few rows and small tables, to check that it runs")
    add("--rows", type=int, metavar="N", help="rows a workload; beside peers, 0.3 N on cancer")
    listed = f"{', '.join(SECTIONS)}; and, only if named, {', '.join(OPT_IN)}"
    add("--only", type=_names(SECTIONS + OPT_IN), metavar="SECTION,...", help=listed)
    add("--workloads", type=_names(RECIPES), metavar="NAME,...", help=", ".join(RECIPES))
    add("--output", type=Path, metavar="DIR", default=Path(__file__).parent / "results")
    given = parser.parse_args()
    if given.rows is not None and given.rows < 1:
        parser.error(f"--rows must be at least 1, got {given.rows}")
    if given.data is not None and not given.data.is_dir():
        parser.error(f"--data must be a folder, got {given.data}")
    options = Options(given.output, given.data, given.quick, given.rows, given.workloads or ())
    return given.only or SECTIONS, options


def _names(known: Collection[str]) -> Callable[[str], tuple[str, ...]]:
    """Make a parser of comma-separated names, in which `adult` stands for every `adult-...`."""

    def parse(text: str) -> tuple[str, ...]:
        chosen = []
        for word in text.split(","):
            found = [name for name in known if f"{name}-".startswith(f"{word}-")]
            if not found:
                raise argparse.ArgumentTypeError(f"choose from {', '.join(known)}; got {word!r}")
            chosen += found
        return tuple(dict.fromkeys(chosen))

    return parse


def _publish(name: str, report: Report, options: Options) -> None:
    """Write files for each section apart, so that a partial run keeps the others' results."""
    tables = [table for table in report.tables if table.records]
    if not tables:
        notice(f"Section {name} had no workload to run.")
        return
    text = "\n".join([f"## {name}\n", *(table.markdown() for table in tables)])
    print(text, flush=True)
    (options.output / f"{name}.md").write_text(text, encoding="utf-8")
    document = {
        "machine": machine.describe(),
        "quick": options.quick,
        "adult_source": "OpenML" if options.data is None else "adult.csv.gz",
        "tables": {table.title: table.records for table in tables},
        "details": [asdict(detail) for detail in report.details],
    }
    encoded = json.dumps(document, indent=1, default=_plain)
    (options.output / f"{name}.json").write_text(encoded, encoding="utf-8")


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)


if __name__ == "__main__":
    main()
