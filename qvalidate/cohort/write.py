"""Write a table as CSV, TSV or Parquet."""

import gzip
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from qvalidate.errors import InputError
from qvalidate.output import StrPath, atomic_file, check_file

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".tab": "\t"}


def separator_for(path: StrPath) -> str | None:
    """Return the separator that a text file of this name gets, or None if it is not text."""
    return _SEPARATORS.get(Path(Path(path).name.lower().removesuffix(".gz")).suffix)


def check_destination(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work, a path to which `write_table` would not write."""
    check_file(path, inputs)
    if not separator_for(path) and Path(path).suffix.lower() != ".parquet":
        raise InputError(f"{path} must end in .csv, .tsv, .csv.gz, .tsv.gz or .parquet.")


def _to_arrow(values: pd.Series) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Numbers and text in one column.
        return pa.array(values.astype("string"))


def _write_text(table: pa.Table, path: Path, separator: str, quoting: str) -> None:
    header = pd.DataFrame(columns=table.column_names)
    options = arrow_csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style=quoting, batch_size=8192
    )
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("wb"))
        if path.suffix.lower() == ".gz":
            # Arrow's own gzip is fixed at the slowest level.
            stream = stack.enter_context(gzip.GzipFile("", "wb", 3, stream, mtime=0))
        stream.write(header.to_csv(sep=separator, index=False, lineterminator="\n").encode())
        arrow_csv.write_csv(table, stream, options)


def write_table(frame: pd.DataFrame, path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Write `frame` without its index, whole or not at all, and never over one of `inputs`."""
    inputs = list(inputs)
    check_destination(path, inputs)
    arrays = [_to_arrow(values) for _, values in frame.items()]
    table = pa.table(arrays, names=[str(name) for name in frame.columns])
    with atomic_file(path, inputs) as scratch:
        if (separator := separator_for(path)) is None:
            import pyarrow.parquet as parquet

            parquet.write_table(table, scratch)
            return
        if nested := [field.name for field in table.schema if pa.types.is_nested(field.type)]:
            raise InputError(f"Column '{nested[0]}' holds lists or records. Write to .parquet.")
        try:
            _write_text(table, scratch, separator, "none")
        except pa.ArrowInvalid:  # A cell needs quotes, and Arrow quotes all text or none.
            _write_text(table, scratch, separator, "needed")
