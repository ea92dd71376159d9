"""Read the cells of a delimited text file. A row that does not fit is an error, never dropped."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from qvalidate.cohort.layout import TextLayout, encoding_error, open_bytes
from qvalidate.errors import InputError


def _read_carefully(path: Path, layout: TextLayout, convert: arrow_csv.ConvertOptions) -> pa.Table:
    """Read again on one thread, where rows have numbers, passing over only blank ones."""
    ragged: list[arrow_csv.InvalidRow] = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(f' \t"{layout.separator}'):
            return "skip"
        ragged.append(row)
        return "error"

    parse = layout.parse_options(newlines_in_values=True, invalid_row_handler=judge)
    read = layout.read_options(use_threads=False, block_size=16 << 20)
    try:
        return arrow_csv.read_csv(open_bytes(path), read, parse, convert)
    except (pa.ArrowInvalid, UnicodeError) as error:
        # Arrow's own message quotes the row, and so a participant.
        if ragged:
            raise InputError(
                f"{path}: row {ragged[0].number:,} of the file has {ragged[0].actual_columns} "
                f"fields, but the header has {len(layout.names)}. The file may be cut short, end "
                "in a note, or have a stray quote or separator. Correct or remove that row."
            ) from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise encoding_error(path, layout.encoding) from None
        if "Empty CSV" in str(error) or "Could not skip" in str(error):
            raise InputError(f"{path} has a header but no rows.") from None
        raise


def _check_quotes(table: pa.Table, path: Path, layout: TextLayout) -> None:
    """Refuse a cell that has swallowed whole rows, as one does after an unclosed quote."""
    width = len(layout.names)
    swallowed_row = f"[\r\n]([^\r\n]*[{layout.separator}]){{{min(width - 1, 500)}}}"
    for name, values in zip(table.column_names, table.columns, strict=True):
        if (pc.max(pc.binary_length(values)).as_py() or 0) > width:
            row = pc.index(pc.match_substring_regex(values, swallowed_row), True).as_py()
            if row >= 0:
                raise InputError(
                    f"{path}: column '{name}' opens a quote in row {row + 1:,} that takes in the "
                    "rows after it. Close or remove the quote."
                )


def read_cells(path: Path, layout: TextLayout) -> pa.Table:
    """Return every cell as text. An empty cell is null."""
    convert = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(layout.names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    try:
        parse = layout.parse_options(newlines_in_values=True)
        table = arrow_csv.read_csv(open_bytes(path), layout.read_options(), parse, convert)
    except (pa.ArrowInvalid, UnicodeError):
        table = _read_carefully(path, layout, convert)
    _check_quotes(table, path, layout)
    return table
