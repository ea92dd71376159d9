"""Read workbooks, ARFF files and the files of statistical packages."""

import csv
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from qvalidate.cohort.layout import HEADER_SEARCH_ROWS, column_names, header_row
from qvalidate.errors import InputError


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
    rows = tables[0].to_python()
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


def read_stata(path: Path, encoding: str | None) -> pd.DataFrame:
    """Read a Stata file. A column with value labels comes as those labels, in the codes' order."""
    import pyreadstat

    frame, about = pyreadstat.read_dta(str(path), encoding=encoding)
    for name, labels in about.variable_value_labels.items():
        codes, values = pd.factorize(frame[name], sort=True)
        # Labels may cover only some values, or only Stata's kinds of missing value.
        if any(value in labels for value in values):
            texts = [labels.get(value, _cell_text(value)) for value in values]
            merged, levels = pd.factorize(pd.Index(texts))
            frame[name] = pd.Categorical.from_codes(np.append(merged, -1)[codes], levels)
    return frame


def read_sas(path: Path, encoding: str | None) -> pd.DataFrame:
    import pyreadstat

    read = pyreadstat.read_xport if path.suffix.lower() == ".xpt" else pyreadstat.read_sas7bdat
    return read(str(path), encoding=encoding)[0]


def read_rds(path: Path) -> pd.DataFrame:
    import rdata

    constructors = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {
        "Date": lambda days, _: pd.to_datetime(days, unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s"),
    }
    with warnings.catch_warnings():
        # Subclasses of a data frame, such as tibbles, are rightly read as plain ones.
        warnings.filterwarnings("ignore", "Missing constructor")
        frame = rdata.read_rds(path, constructor_dict=constructors, default_encoding="utf-8")
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{path} holds no data frame. In R, save one with saveRDS(cohort, FILE).")
    return frame
