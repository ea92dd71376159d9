"""Turn a column or an array into float64 values of its kind."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype

from qvalidate.cohort import cells
from qvalidate.cohort.columns import Column, Kind
from qvalidate.cohort.labels import Labels, spelling_key, spelling_table
from qvalidate.cohort.screening.codes import CODES, MEANINGS, recode_ways
from qvalidate.cohort.screening.evidence import rows_text
from qvalidate.cohort.screening.numbers import check_range, check_unit
from qvalidate.cohort.units import converted
from qvalidate.errors import InputError, Refusal, hint

_DATE = r"^(\d{4}-\d\d-\d\d|\d\d?[/.-]\d\d?[/.-]\d{2,4}|\d\d?[ -]?[A-Za-z]{3}[ -]?\d{2,4})\b"
_NUMBER = r"^[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?$"
_YEAR = pd.Timedelta(days=365.25)


def _dates_error(who: str) -> InputError:
    return InputError(
        f"{who} holds dates or durations, but must hold numbers. Work out the years from them "
        "first (days / 365.25), minding whether the day or the month comes first."
    )


def _parse_text(values: pd.Series, column: Column, who: str) -> tuple[np.ndarray, str | None]:
    """The numbers, and "percent" if a risk is written with that sign."""
    codes, distinct = pd.factorize(values)
    if infer_dtype(distinct) != "string":
        distinct = [str(value) for value in distinct]
    text = cells.tidy(pa.array(distinct, pa.string()))
    text, unit = pc.replace_substring(text, "\N{MINUS SIGN}", "-"), None
    if column.kind == "risk" and cells.all_match(text, r"\d\s*%$"):
        text, unit = pc.replace_substring_regex(text, r"\s*%$", ""), "percent"
    numbers = cells.cast_or_none(text, pa.float64())
    if numbers is None and len(marks := cells.decimal_marks(text)) == 1:
        numbers = cells.cast_or_none(cells.with_decimal_point(text, *marks), pa.float64())
    if numbers is not None:
        return np.append(numbers.to_numpy(zero_copy_only=False), np.nan)[codes], unit

    if cells.all_match(text, _DATE):
        raise _dates_error(who)
    is_number = pc.match_substring_regex(text, _NUMBER).fill_null(True)
    words = np.append(~is_number.to_numpy(zero_copy_only=False), False)[codes]
    if words.any():
        raise Refusal(
            f"{who} must hold numbers, but has text in {rows_text(words, values.index)}.",
            {
                "Say what the text means, with nothing after = for missing": (
                    hint("recode", f"{column.name}:TEXT=NUMBER")
                )
            },
        )
    raise InputError(
        f"{who} has commas that could mark decimals or thousands. "
        "Save its numbers with a decimal point and no thousands mark."
    )


def _parse_codes(values: pd.Series, column: Column, who: str) -> np.ndarray:
    needs = f"{who} must hold {MEANINGS[column.kind]}"
    labels = Labels.of(values, f"{needs}, but has thousands of values.")
    table = spelling_table(column.kind, [str(code) for code in CODES[column.kind]])
    table |= {
        spelling_key(f"{code}{mark}{'0' * zeros}"): code
        for code in CODES[column.kind]
        for mark in ".,"
        for zeros in range(1, 7)
    }
    if labels.unknown(table):
        raise Refusal(f"{needs}, but holds {labels.quote()}.", recode_ways(labels, column))
    codes = labels.look_up(table)
    return np.where(codes < 0, np.nan, codes)


def _has_only_codes(values: np.ndarray, kind: str) -> bool:
    known = sum(np.count_nonzero(values == code) for code in CODES[kind])
    return known == len(values) or known + np.count_nonzero(np.isnan(values)) == len(values)


def as_floats(values: pd.Series, column: Column, who: str) -> tuple[np.ndarray, str | None]:
    """The numbers, unchecked, and their unit if the cells themselves show it."""
    if values.dtype == object:
        values = values.infer_objects()
    if values.dtype.kind == "m" and column.kind == "time":
        return (values / _YEAR).to_numpy(np.float64, na_value=np.nan), "years"
    if values.dtype.kind in "mM":
        raise _dates_error(who)
    if is_numeric_dtype(values.dtype) and not is_complex_dtype(values.dtype):
        if isinstance(values.dtype, np.dtype):
            numbers = values.to_numpy(np.float64)
        else:
            numbers = values.to_numpy(np.float64, na_value=np.nan)
        if column.kind not in CODES or _has_only_codes(numbers, column.kind):
            return numbers, None
    if column.kind in CODES:
        return _parse_codes(values, column, who), None
    return _parse_text(values, column, who)


def _as_typed_in(numbers: np.ndarray) -> np.ndarray:
    """Undo single precision, in which 0.7 is 0.69999999 and so misses a threshold of 0.7."""
    for part in (numbers[:100], numbers):
        rounded = part.round(4)
        if not np.allclose(part, rounded, rtol=2e-7, atol=0, equal_nan=True):
            return numbers
    return rounded


def to_numbers(values: pd.Series, column: Column, who: str, unit: str | None = None) -> np.ndarray:
    """Return checked float64 values in the column's own unit, with NaN where missing.

    The index of `values` holds each row's position in the user's table.
    """
    numbers, shown = as_floats(values, column, who)
    if column.kind in ("risk", "time"):
        numbers = _as_typed_in(numbers)
    if shown:
        unit = "percent-survival" if "survival" in (unit or "") else shown
    saved = pd.Series(numbers, values.index, copy=False)
    if unit is not None:
        numbers = converted(numbers, column, unit)
    if column.kind not in CODES:
        if unit is None:
            check_unit(numbers, column, who, values.name)
        check_range(numbers, saved, column, who)
    return numbers


def check_array(values: Any, kind: Kind, name: str, *, allow_missing: bool = False) -> np.ndarray:
    """Return one-dimensional `values` as float64, or raise if they are invalid for `kind`.

    `kind` is number, flag, time, event, risk or weight. The result may share memory with `values`.
    """
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    elif not isinstance(values, pd.Series | pd.api.extensions.ExtensionArray):
        values = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"'{name}' must have one value a person; its shape is {values.shape}.")
    rows = pd.RangeIndex(len(values))
    unnamed = pd.Series(values.array if isinstance(values, pd.Series) else values, copy=False)
    try:
        numbers = to_numbers(unnamed, Column(name, kind), f"'{name}'")
    except Refusal as refusal:
        # A function of arrays has none of the options that the ways out name.
        raise InputError(refusal.evidence) from None
    if not allow_missing and (missing := np.isnan(numbers)).any():
        raise InputError(
            f"'{name}' is missing in {rows_text(missing, rows)}. Fill in or remove those rows."
        )
    return numbers
