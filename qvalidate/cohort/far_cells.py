"""Refuse a sheet with a cell far from its table, before the space between fills the memory."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from qvalidate.errors import InputError

# The reader takes 32 bytes for each cell of the rectangle round all that a sheet holds.
_HARMLESS_CELLS = 2_000_000
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>\s*<(?!/)')


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_files(book: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    for sheet in ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for key, link in sheet.attrib.items():
            if key.endswith("}id"):
                yield sheet.attrib["name"], "xl/" + targets[link].lstrip("/").removeprefix("xl/")


def _far_cell(xml: IO[bytes], size: int) -> str | None:
    """The last cell of a sheet whose rectangle is large, and nearly all empty rows or columns."""
    text = xml.read(1 << 20)
    # The declared size counts cells that are only formatted, so it can clear a sheet but no more.
    declared = _DIMENSION.search(text)
    if declared and _column_number(declared[1]) * int(declared[2]) < max(_HARMLESS_CELLS, size / 8):
        return None
    rows: dict[bytes, bytes] = {}
    columns: dict[bytes, bytes] = {}
    while text:
        for column, row in _FILLED_CELL.findall(text):
            rows[row], columns[column] = column, row
        more = xml.read(1 << 20)
        text = more and text[-200:] + more
    if not rows:
        return None
    bottom, right = max(rows, key=int), max(columns, key=_column_number)
    height, width = int(bottom), _column_number(right)
    if height * width < max(_HARMLESS_CELLS, 10 * len(rows) * len(columns)):
        return None
    is_below = height / len(rows) > width / len(columns)
    return (rows[bottom] + bottom if is_below else right + columns[right]).decode()


def check_far_cells(path: Path, sheets: Collection[str]) -> None:
    """Check these sheets of an .xlsx or .xlsm workbook. Other workbooks pass."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        files = set(book.namelist())
        for name, file in _sheet_files(book) if "xl/workbook.xml" in files else ():
            if name in sheets and file in files:
                with book.open(file) as xml:
                    cell = _far_cell(xml, book.getinfo(file).file_size)
                if cell:
                    raise InputError(
                        f"{path}: cell {cell} of sheet '{name}' holds something, if only a space, "
                        "far from the table. Delete that cell, or save the table alone."
                    )
