"""What a section returns, and its Markdown form."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

OURS = "anchors_widget"

Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Column:
    """A key of the records, with its heading and number format."""

    key: str
    heading: str
    spec: str = ""

    def show(self, record: Record) -> str:
        """Format this column's cell."""
        value = record.get(self.key)
        return "-" if value is None else format(value, self.spec)


@dataclass(frozen=True)
class Table:
    """Records to print. The JSON file also keeps the keys that no column shows."""

    title: str
    columns: Sequence[Column]
    records: Sequence[Record]
    note: str = ""

    def markdown(self) -> str:
        """Lay the table out, padded so that it also reads well in a terminal."""
        lines = [[column.heading for column in self.columns]]
        lines += [[column.show(record) for column in self.columns] for record in self.records]
        widths = [max(3, *map(len, cells)) for cells in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        body = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
        return f"### {self.title}\n\n{body}\n\n{self.note}".rstrip() + "\n"


@dataclass(frozen=True)
class Report:
    """A section's tables, and the row-by-row dataclasses behind them."""

    tables: Sequence[Table]
    details: Sequence[Any] = ()


def notice(message: str) -> None:
    """Write to standard error, so that standard output stays valid Markdown."""
    sys.stderr.write(f"{message}\n")
