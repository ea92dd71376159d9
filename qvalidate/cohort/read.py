"""The one reader of tables."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.csv as arrow_csv

from qvalidate.cohort.layout import text_layout
from qvalidate.errors import InputError
from qvalidate.output import StrPath


def read_table(path: StrPath, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """Read a table."""
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file.")
    if Path(path).suffix == ".parquet":
        frame = pd.read_parquet(path)
    else:
        layout = text_layout(path)
        convert = arrow_csv.ConvertOptions(strings_can_be_null=True)
        table = arrow_csv.read_csv(path, layout.read_options(), layout.parse_options(), convert)
        frame = table.to_pandas()
    return frame if columns is None else frame[list(columns)]


def as_frame(table: Any) -> pd.DataFrame:
    """Return a pandas table, a Polars table or the file at a path as a pandas table."""
    if isinstance(table, str | PathLike):
        return read_table(table)
    return table if isinstance(table, pd.DataFrame) else table.to_pandas()
