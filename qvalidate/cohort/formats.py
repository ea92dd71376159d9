"""Read workbooks, ARFF files and the files of statistical packages."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from qvalidate.cohort import value_labels
from qvalidate.cohort.far_cells import check_far_cells
from qvalidate.cohort.layout import HEADER_SEARCH_ROWS, column_names, header_row
from qvalidate.errors import InputError

# Each suffix's reader in pyreadstat.
STATISTICAL = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def _text_table(names: tuple[str, ...], rows: list[list[Any]]) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    arrays = [pa.array([_cell_text(c) or None for c in cells], pa.string()) for cells in columns]
    return pa.table(arrays, names=names)


def workbook_cells(path: Path, sheet: str | None) -> pa.Table:
    """Return the cells of the named sheet, or of the only one that holds a table, as text."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{sheet}', only {', '.join(book.sheet_names)}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [sheet] if sheet else shown
        check_far_cells(path, names)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    filled = [each for each in sheets if each.height > 1]
    tables = [each for each in filled if each.width > 1] or filled
    if not tables:
        raise InputError(f"{path} has no rows of data.")
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on several sheets: {', '.join(each.name for each in tables)}. "
            "Choose one with --sheet NAME, or save it as a file of its own."
        )
    rows = [row for row in tables[0].iter_rows() if row.count("") < len(row)]
    top = [[_cell_text(cell) for cell in row] for row in rows[:HEADER_SEARCH_ROWS]]
    at = header_row(top, path)
    return _text_table(column_names(top[at]), rows[at + 1 :])


def arff_cells(path: Path, encoding: str) -> pa.Table:
    """Return the cells of a dense ARFF file as text.

    The ARFF libraries refuse the stray commas and tabs that published files hold.
    """
    lines = path.read_text(encoding=encoding).removeprefix("\ufeff").splitlines()
    start = [line.strip().lower() for line in lines].index("@data") + 1
    declaration = r"""(?im)^\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)"""
    names = [name.strip("'\"") for name in re.findall(declaration, "\n".join(lines[:start]))]
    rows = []
    for number, line in enumerate(map(str.strip, lines[start:]), start + 1):
        if not line or line.startswith("%"):
            continue
        if line.startswith("{"):
            raise InputError(f"{path} is sparse ARFF. Save it as dense ARFF or as CSV.")
        quote = '"' if re.search(r'(^|,)\s*"', line) else "'"
        [row] = csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True)
        if len(row) > len(names):
            # ARFF writes a missing value as ?, so an empty field is a stray comma.
            row = [cell for cell in row if cell.strip()]
        if len(row) != len(names):
            raise InputError(
                f"{path}: line {number:,} has {len(row)} fields, but the file declares "
                f"{len(names)} attributes. Correct that line."
            )
        rows.append(row)
    return _text_table(column_names(names), rows)


def read_statistical(path: Path, encoding: str | None) -> pd.DataFrame:
    """Read a Stata, SPSS or SAS file, with its value labels."""
    import pyreadstat

    read = getattr(pyreadstat, STATISTICAL[path.suffix.lower()])
    try:
        frame, about = read(str(path), encoding=encoding)
    except OverflowError:
        # A code such as 99999999 in a column of dates is past any calendar.
        frame, about = read(str(path), encoding=encoding, disable_datetime_conversion=True)
    except pyreadstat.ReadstatError as error:
        if "encoding" not in str(error):
            raise
        raise UnicodeError from None
    frame.columns = column_names(frame.columns)
    return value_labels.attach(frame, about.variable_value_labels)
