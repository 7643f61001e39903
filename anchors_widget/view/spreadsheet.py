"""Writing a table as CSV or Excel, so that no text in the data can be run as a formula."""

import csv
import hashlib
import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from anchors_widget._utils.formatting import plural
from anchors_widget._utils.values import is_missing, is_number, plain
from anchors_widget.view.markup import one_line

# The start of a formula. Many European spreadsheets split at semicolons, so those count too.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=\s*[-=+@＝＋－＠])")
_PROPERTIES = "docProps/core.xml"  # the part of a workbook that holds its comments
_EXACT_DIGITS = 15  # of a spreadsheet's numbers
_LONGEST_CELL = 32_767  # in UTF-16 units, which is how Excel counts characters
_CUT_MARK = "… [cut]"


def as_csv(table: pd.DataFrame) -> bytes:
    """Write CSV with a byte order mark, which Excel needs in order to read it as UTF-8."""
    # Escaping a formula would change what a query means, so such a query is left out instead.
    table = table.assign(query=["" if _FORMULA.search(str(q)) else q for q in table["query"]])
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [_FORMULA.sub("'", one_line(cell)) if isinstance(cell, str) else cell for cell in line]
        for line in _cells(table)
    )
    return text.getvalue().encode("utf-8-sig")


def as_workbook(table: pd.DataFrame) -> bytes:
    """Write an Excel workbook. Its comments hold a hash of its content, to detect later edits."""
    cells = _cells(table)
    if cut := [row for row, line in enumerate(cells, 1) if any(map(_is_too_long, line))]:
        warnings.warn(
            f"A workbook's cell holds up to {_LONGEST_CELL:,} characters, so text is cut in "
            f"{plural(len(cut), 'row')}, first in row {cut[0]}. A .csv file keeps all of it.",
            stacklevel=4,
        )
    with zipfile.ZipFile(io.BytesIO(_workbook(cells, ""))) as draft:
        return _workbook(cells, _digest(draft))


def _is_too_long(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell.encode("utf-16-le")) > 2 * _LONGEST_CELL


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if _is_too_long(text):
        kept = text.encode("utf-16-le")[: 2 * (_LONGEST_CELL - len(_CUT_MARK))]
        text = kept.decode("utf-16-le", errors="ignore") + _CUT_MARK
    if text.startswith("<r>"):  # XlsxWriter takes this for its own markup, unless it is in pieces
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)


def _workbook(cells: list[list[Any]], comments: str) -> bytes:
    try:
        import xlsxwriter
    except ImportError as error:
        raise ImportError(
            "An .xlsx file needs XlsxWriter, which the excel extra installs. A .csv file does not."
        ) from error
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        workbook.set_properties({"comments": comments})
        sheet = workbook.add_worksheet()
        for row, line in enumerate(cells):
            for column, cell in enumerate(line):
                if isinstance(cell, str):
                    _write_text(sheet, row, column, cell)
                else:
                    sheet.write(row, column, cell)
        sheet.freeze_panes(1, 1)
        sheet.autofit()
    return file.getvalue()


def spreadsheet_for(path: Path, table: pd.DataFrame) -> bytes:
    """Return the content for `path`, in the format that its suffix names."""
    writers = {".csv": as_csv, ".xlsx": as_workbook}
    if path.suffix.lower() not in writers:
        raise ValueError(f"path must end in .xlsx or .csv; got {path.name!r}.")
    if path.suffix.lower() == ".xlsx" and path.exists() and not _is_as_we_wrote_it(path):
        raise FileExistsError(
            f"{path.name!r} exists, and may hold sheets or edits that saving would destroy. "
            "Save under another name, or delete it first."
        )
    return writers[path.suffix.lower()](table)


def _is_as_we_wrote_it(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as workbook:
            return _digest(workbook).encode() in workbook.read(_PROPERTIES)
    except (zipfile.BadZipFile, KeyError):
        return not path.stat().st_size  # an empty file has nothing to lose


def _digest(workbook: zipfile.ZipFile) -> str:
    files = (each for each in workbook.infolist() if each.filename != _PROPERTIES)
    parts = [(each.filename, each.CRC) for each in files]
    return f"anchors_widget {hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"


def _cells(table: pd.DataFrame) -> list[list[Any]]:
    keys = ["case" if name is None else name for name in table.index.names]
    is_nested = table.index.nlevels > 1
    lines = ([*(key if is_nested else [key]), *row] for key, *row in table.itertuples(name=None))
    return [list(map(_cell, line)) for line in ([*keys, *table.columns], *lines)]


def _cell(value: Any) -> Any:
    value = plain(value)
    if is_missing(value):
        return ""
    is_exact = not isinstance(value, int) or abs(value) < 10**_EXACT_DIGITS
    if (is_number(value) or isinstance(value, bool)) and is_exact:
        return value
    return str(value).encode(errors="replace").decode()  # no file can hold a lone surrogate
