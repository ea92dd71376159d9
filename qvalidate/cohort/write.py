"""Write a table as CSV, TSV or Parquet."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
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


def _needs_quotes(values: pa.ChunkedArray, separator: str) -> bool:
    if pa.types.is_primitive(values.type):
        return False
    text = pc.unique(values).cast(pa.large_string())
    return bool(pc.any(pc.match_substring_regex(text, f'["\r\n{separator}]')).as_py())


def _write_text(table: pa.Table, path: Path, separator: str) -> None:
    header = pd.DataFrame(columns=table.column_names).to_csv(
        sep=separator, index=False, lineterminator="\n"
    )
    # Arrow quotes all text or none of it.
    quoted = any(_needs_quotes(values, separator) for values in table.columns)
    options = arrow_csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if quoted else "none",
        batch_size=8192,
    )
    with pa.output_stream(path, "gzip" if path.suffix.lower() == ".gz" else None) as stream:
        stream.write(header.encode())
        arrow_csv.write_csv(table, stream, options)


def write_table(frame: pd.DataFrame, path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Write `frame` without its index, whole or not at all, and never over one of `inputs`."""
    inputs = list(inputs)
    check_destination(path, inputs)
    arrays = [_to_arrow(values) for _, values in frame.items()]
    table = pa.table(arrays, names=[str(name) for name in frame.columns])
    with atomic_file(path, inputs) as scratch:
        if separator := separator_for(path):
            _write_text(table, scratch, separator)
        else:
            import pyarrow.parquet as parquet

            parquet.write_table(table, scratch)
