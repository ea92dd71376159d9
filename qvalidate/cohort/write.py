"""Write a table as CSV, TSV or Parquet."""

import gzip
import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qvalidate.errors import InputError
from qvalidate.output import StrPath, atomic_file, check_file

# Where pandas too keeps a table's `attrs` in a Parquet file.
ATTRS_KEY = b"PANDAS_ATTRS"
_BATCH_ROWS = 16384
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".tab": "\t"}


def separator_for(path: StrPath) -> str | None:
    """Return the separator that a text file of this name gets, or None if it is not text."""
    return _SEPARATORS.get(Path(Path(path).name.lower().removesuffix(".gz")).suffix)


def check_destination(path: StrPath, inputs: Iterable[StrPath] = (), kind: str = "table") -> None:
    """Refuse, before any work, a path to which `write_table` would not write."""
    check_file(path, inputs, kind)
    if not separator_for(path) and Path(path).suffix.lower() != ".parquet":
        raise InputError(f"{path} must end in .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")


def _to_arrow(values: pd.Series, as_text: bool) -> pa.Array:
    held = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    if as_text and (held.dtype.kind in "mM" or isinstance(held.dtype, pd.IntervalDtype)):
        # Arrow would write a duration as a bare count of nanoseconds.
        return pa.array(values.astype("string"))
    try:
        array = pa.array(values, from_pandas=True)
        if as_text and not pa.types.is_primitive(array.type):
            return array.cast(pa.string())
        return array
    except (pa.ArrowException, OverflowError):
        # Numbers and text in one column; or lists, records or bytes, which are spelt out.
        cells = values.astype(object).where(values.notna(), None)
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _fields(values: pa.Array, separator: str) -> pa.Array:
    """Return values as text, in quotes only where they must be."""
    text = values.cast(pa.string())
    special = f'"\r\n{separator}'
    content = b"" if pa.types.is_primitive(values.type) else bytes(text.buffers()[2] or b"")
    if not any(mark in content for mark in special.encode()):
        return text
    encoded = text.dictionary_encode()
    distinct = encoded.dictionary
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(distinct, '"', '""'), '"', "")
    needs_quotes = pc.match_substring_regex(distinct, f"[{special}]")
    return pc.if_else(needs_quotes, quoted, distinct).take(encoded.indices)


def _lines(columns: list[pa.Array], separator: str) -> pa.Buffer:
    # Arrow's CSV writer quotes all text or none, so it would change every line of a scored file.
    fields = [_fields(values, separator) for values in columns]
    # In a table of one column, an empty line would be taken for no row at all.
    missing = "" if len(fields) > 1 else "NA"
    rows = pc.binary_join_element_wise(
        *fields, separator, null_handling="replace", null_replacement=missing
    )
    lines = pc.binary_join_element_wise(rows, "", "\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _write_text(table: pa.Table, path: Path, separator: str) -> None:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("wb"))
        if path.suffix.lower() == ".gz":
            # Arrow's own gzip is fixed at the slowest level.
            stream = stack.enter_context(gzip.GzipFile("", "wb", 3, stream, mtime=0))
        stream.write(_lines([pa.array([name]) for name in table.column_names], separator))
        for start in range(0, len(table), _BATCH_ROWS):
            batch = table.slice(start, _BATCH_ROWS)
            stream.write(_lines([pa.concat_arrays(c.chunks) for c in batch.columns], separator))


def write_table(
    frame: pd.DataFrame, path: StrPath, inputs: Iterable[StrPath] = (), kind: str = "table"
) -> None:
    """Write `frame` without its index, whole or not at all, and never over one of `inputs`.

    It replaces only untouched output of the same `kind`.
    Parquet also keeps `frame.attrs`, such as the notes on how a cohort was derived.
    """
    inputs = list(inputs)
    check_destination(path, inputs, kind)
    separator = separator_for(path)
    arrays = [_to_arrow(values, separator is not None) for _, values in frame.items()]
    table = pa.table(arrays, names=[str(name) for name in frame.columns])
    with atomic_file(path, inputs, kind) as scratch:
        if separator is None:
            import pyarrow.parquet as parquet

            attrs = {ATTRS_KEY: json.dumps(frame.attrs, default=str)}
            parquet.write_table(table.replace_schema_metadata(attrs), scratch)
            return
        _write_text(table, scratch, separator)
