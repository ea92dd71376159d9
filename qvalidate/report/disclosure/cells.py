"""What counts as small, and how a table's cells are withheld or rounded."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array

# One reason for small counts and their complements alike, so that it does not tell them apart.
WITHHELD = "withheld to protect a small count"
ROUNDED = "rounded to protect a small count"
MERGED = "bins merged to protect a small count"
# Means over imputations carry rounding error.
TOLERANCE = 1e-7


def is_small(counts: Any, limit: int) -> Any:
    """Above 0 and below the limit. A difference of counts may have either sign."""
    size = abs(counts)
    return (size > TOLERANCE) & (size < limit - TOLERANCE)


def add_note(table: pd.DataFrame, rows: Array, note: str) -> None:
    if rows.any():
        old = table["note"].to_numpy()[rows]
        table.loc[rows, "note"] = [
            text if note in text else f"{text}; {note}" if text else note for text in old
        ]


def withhold(
    table: pd.DataFrame, rows: Array, columns: Iterable[str], note: str = WITHHELD
) -> None:
    """Empty these cells in place, and say so in the rows that lose something."""
    if not rows.any():
        return
    columns = [name for name in columns if name in table]
    lost = rows & table[columns].notna().any(axis=1).to_numpy()
    for name in columns:
        column = table[name].astype("boolean") if table[name].dtype == bool else table[name]
        table[name] = column.mask(rows)
    add_note(table, lost, note)


def significant(values: Any, digits: int) -> Array:
    return np.array([float(f"{value:.{digits}g}") for value in values])


def round_off(
    table: pd.DataFrame, decimals: Array, columns: Iterable[str], coarse: Iterable[str]
) -> None:
    """Round in place, in rows where `decimals` is finite; the `coarse` columns to two digits.

    At full precision a ratio of whole numbers gives away both of them.
    """
    columns = [name for name in columns if name in table]
    rows = np.isfinite(decimals) & table[columns].notna().any(axis=1).to_numpy()
    if not rows.any():
        return
    scale = 10.0 ** decimals[rows]
    for name in columns:
        table.loc[rows, name] = np.round(table[name].to_numpy()[rows] * scale) / scale
    for name in (name for name in coarse if name in table):
        table.loc[rows, name] = significant(table[name].to_numpy()[rows], 2)
    add_note(table, rows, ROUNDED)
