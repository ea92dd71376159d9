"""Find the separator and the header row of a delimited text file."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.csv as arrow_csv

from qvalidate.errors import InputError
from qvalidate.output import StrPath

_SEPARATORS = ",\t;|"
# Enough for the header and some rows of an export with tens of thousands of columns.
_SAMPLE_BYTES = 4 << 20
_SAMPLE_LINES = 60


@dataclass(frozen=True)
class TextLayout:
    """How a text file is laid out. `skip_rows` counts the lines up to and including the header."""

    separator: str
    names: tuple[str, ...]
    skip_rows: int
    encoding: str

    def read_options(self, **more: object) -> arrow_csv.ReadOptions:
        return arrow_csv.ReadOptions(
            column_names=self.names, skip_rows=self.skip_rows, encoding=self.encoding, **more
        )

    def parse_options(self, **more: object) -> arrow_csv.ParseOptions:
        return arrow_csv.ParseOptions(delimiter=self.separator, **more)


def header_row(rows: Sequence[Sequence[str]]) -> int:
    """Return the position of the header among a table's first rows, passing over titles."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    fullest = max(filled)
    return next(
        at
        for at, count in enumerate(filled)
        # Only the column of row names may lack a name in a narrow table.
        if count >= min(fullest, max(2, fullest - 1 if fullest < 5 else 0.6 * fullest))
    )


def column_names(header: Sequence[str]) -> tuple[str, ...]:
    """Trim the names, and call a column that has none by its position."""
    return tuple(name.strip() or f"column_{at}" for at, name in enumerate(header, 1))


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator)
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # With the wrong separator, a wide row is one overlong field.
        return [[""]], [1]
    return rows, ends


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fit(rows: list[list[str]]) -> tuple[bool, float, int]:
    """Rank a separator: it should split the header and the rows alike, into many columns."""
    width = _usual_width(rows)
    rows = [row for row in rows if any(row)]
    return width > 1, sum(len(row) == width for row in rows) / max(len(rows), 1), width


def text_layout(path: StrPath, encoding: str | None = None) -> TextLayout:
    """Return the layout of a text file, which may be compressed.

    Stream it with `pyarrow.csv.open_csv(path, layout.read_options(), layout.parse_options())`.
    """
    with pa.input_stream(Path(path)) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    has_utf16_mark = sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = encoding or ("utf-16" if has_utf16_mark else "utf8")
    text = io.StringIO(sample.decode(encoding, "replace").removeprefix("\ufeff"), newline="")
    lines = [line for _, line in zip(range(_SAMPLE_LINES), text, strict=False)]
    if len(sample) == _SAMPLE_BYTES and len(lines) > 1:
        lines.pop()
    if not "".join(lines).strip():
        raise InputError(f"{path} is empty.")

    splits = {separator: _split(lines, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda candidate: _fit(splits[candidate][0]))
    rows, ends = splits[separator]
    at = header_row(rows)
    header = rows[at]
    below = [row for row in rows[at + 1 :] if any(row)]
    if below and all(len(row) == len(header) + 1 for row in below):
        # Either a separator ends each row, or R's write.table gave its row names no header.
        ends_empty = not any(row[-1].strip() for row in below)
        header = [*header, ""] if ends_empty else ["", *header]
    return TextLayout(separator, column_names(header), ends[at], encoding)
