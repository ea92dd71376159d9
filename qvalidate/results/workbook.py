"""Every table in one Excel workbook."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

_SHEET_ROWS = 1_048_575
_NAME_LENGTH = 31
_WIDEST = 48


def _sheet_name(name: str, taken: Iterable[str]) -> str:
    """Excel allows 31 characters, forbids some, and ignores case."""
    stem = re.sub(r"[\[\]:*?/\\']", "_", name)
    used = {"history", *(one.lower() for one in taken)}
    candidate, number = stem[:_NAME_LENGTH], 1
    while candidate.lower() in used:
        number += 1
        candidate = f"{stem[: _NAME_LENGTH - len(str(number)) - 1]} {number}"
    return candidate


def _write_column(sheet: Any, at: int, column: pd.Series) -> None:
    # Each cell is written by type, since the general `write` turns "=1+1" into a formula.
    known = column.reset_index(drop=True).dropna()
    width = 10
    for row, value in zip(known.index + 1, known.tolist(), strict=True):
        if isinstance(value, bool):
            sheet.write_boolean(row, at, value)
        elif isinstance(value, int | float) and math.isfinite(value):
            sheet.write_number(row, at, value)
        elif text := str(value):
            sheet.write_string(row, at, text)
            width = max(width, len(text))
    sheet.set_column(at, at, min(max(width, len(str(column.name)) + 2) + 1, _WIDEST))


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """A sheet for each table that has rows; one too long for a sheet runs on to the next."""
    with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
        # A fixed date, so that the same result gives the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            for start in range(0, len(table), _SHEET_ROWS):
                part = table.iloc[start : start + _SHEET_ROWS]
                sheet = book.add_worksheet(_sheet_name(name, book.sheetnames))
                for at, (heading, column) in enumerate(part.items()):
                    sheet.write_string(0, at, str(heading), bold)
                    _write_column(sheet, at, column)
                sheet.freeze_panes(1, 0)
                sheet.autofilter(0, 0, len(part), part.shape[1] - 1)
