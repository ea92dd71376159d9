"""Turn a column or an array into float64, and check that its values suit its kind."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype

from qvalidate import limits
from qvalidate.cohort import cells
from qvalidate.cohort.columns import Column, Kind
from qvalidate.cohort.labels import Labels, spelling_key, spelling_table
from qvalidate.cohort.units import converted, unit_advice, unit_of
from qvalidate.errors import InputError

_CODES = {"flag": (0, 1), "event": (0, 1, 2)}
_CODES_WANTED = {
    "flag": "0 or 1 (or no/yes, false/true)",
    "event": "0 (censored), 1 (the outcome) or 2 (a competing event)",
}
_DATE = r"^(\d{4}-\d\d-\d\d|\d\d?[/.-]\d\d?[/.-]\d{2,4}|\d\d?[ -]?[A-Za-z]{3}[ -]?\d{2,4})\b"
_NUMBER = r"^[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?$"


def _rows(mask: np.ndarray) -> str:
    """Point to rows by position, since their values might identify someone."""
    count, first = np.count_nonzero(mask), int(np.argmax(mask)) + 1
    return f"row {first:,}" if count == 1 else f"{count:,} rows (the first is row {first:,})"


def _dates_error(who: str) -> InputError:
    return InputError(
        f"{who} holds dates or durations, but must hold numbers. Work out the years from them "
        "first (days / 365.25), minding whether the day or the month comes first."
    )


def _parse_text(values: pd.Series, column: Column, who: str) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    if infer_dtype(distinct) != "string":
        distinct = [str(value) for value in distinct]
    text = cells.tidy(pa.array(distinct, pa.string()))
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if column.kind == "risk" and cells.all_match(text, r"\d\s*%$"):
        digits = pd.Series(pc.replace_substring_regex(text, r"\s*%$", "").to_pandas())
        return np.append(_parse_text(digits, Column(column.name, "number"), who) / 100, np.nan)[
            codes
        ]
    numbers = cells.cast_or_none(text, pa.float64())
    if numbers is None and len(marks := cells.decimal_marks(text)) == 1:
        numbers = cells.cast_or_none(cells.with_decimal_point(text, *marks), pa.float64())
    if numbers is not None:
        return np.append(numbers.to_numpy(zero_copy_only=False), np.nan)[codes]

    if cells.all_match(text, _DATE):
        raise _dates_error(who)
    is_number = pc.match_substring_regex(text, _NUMBER).fill_null(True)
    words = np.append(~is_number.to_numpy(zero_copy_only=False), False)[codes]
    if words.any():
        raise InputError(
            f"{who} must hold numbers, but has text in {_rows(words)}. Correct it, or say what "
            f"the text means with --recode {column.name}:TEXT=NUMBER "
            "(nothing after = means missing)."
        )
    raise InputError(
        f"{who} has commas that could mark decimals or thousands. "
        "Save its numbers with a decimal point and no thousands mark."
    )


def _parse_codes(values: pd.Series, column: Column, who: str) -> np.ndarray:
    needs = f"{who} must hold {_CODES_WANTED[column.kind]}"
    labels = Labels.of(values, f"{needs}, but has thousands of values.")
    table = spelling_table(column.kind, [str(code) for code in _CODES[column.kind]])
    table |= {
        spelling_key(f"{code}{mark}{'0' * zeros}"): code
        for code in _CODES[column.kind]
        for mark in ".,"
        for zeros in range(1, 7)
    }
    if unknown := labels.unknown(table):
        raise InputError(
            f"{needs}, but also holds {labels.quote(unknown)}. Say what each value means with "
            f"--recode {column.name}:OLD=NEW,OLD=NEW (nothing after = means missing)."
        )
    codes = labels.look_up(table)
    return np.where(codes < 0, np.nan, codes)


def _has_only_codes(values: np.ndarray, kind: str) -> bool:
    known = sum(np.count_nonzero(values == code) for code in _CODES[kind])
    return known == len(values) or known + np.count_nonzero(np.isnan(values)) == len(values)


def _as_floats(values: pd.Series, column: Column, who: str) -> np.ndarray:
    if values.dtype == object:
        values = values.infer_objects()
    if values.dtype.kind in "mM":
        raise _dates_error(who)
    if is_numeric_dtype(values.dtype) and not is_complex_dtype(values.dtype):
        if isinstance(values.dtype, np.dtype):
            numbers = values.to_numpy(np.float64)
        else:
            numbers = values.to_numpy(np.float64, na_value=np.nan)
        if column.kind not in _CODES or _has_only_codes(numbers, column.kind):
            return numbers
    return (_parse_codes if column.kind in _CODES else _parse_text)(values, column, who)


def _check_unit(values: np.ndarray, column: Column, who: str) -> None:
    low, high = column.usual_median
    outside = np.count_nonzero(values < low) + np.count_nonzero(values > high)
    if outside and 2 * outside > np.count_nonzero(~np.isnan(values)):
        side = f"below {low:g}" if np.nanmedian(values) < low else f"above {high:g}"
        raise InputError(
            f"{who} seems to be in another unit than {unit_of(column)}: most of its values are "
            f"{side}. {unit_advice(column)}"
        )


def _check_not_quantiles(values: np.ndarray, column: Column, who: str) -> None:
    seen = values[~np.isnan(values)]
    looks_ranked = len(seen) >= 50 and all(
        np.isin(part, range(11)).all() for part in (seen[:50], seen)
    )
    if looks_ranked and len(np.unique(seen)) >= 4:
        raise InputError(
            f"{who} holds only whole numbers from 0 to 10, like quintiles or deciles, but must be "
            f"the score itself. {unit_advice(column)}"
        )


def _check_range(values: np.ndarray, column: Column, who: str) -> None:
    # fmin and fmax pass over NaN.
    least = np.fmin.reduce(values, initial=np.inf)
    most = np.fmax.reduce(values, initial=-np.inf)
    as_missing = f"If a code stands for missing, say so as in --recode {column.name}:-9="
    if least == -np.inf or most == np.inf:
        raise InputError(f"{who} is infinite in {_rows(np.isinf(values))}. Correct or empty it.")
    if column.kind in ("time", "risk", "weight") and least < 0:
        raise InputError(
            f"{who} is negative in {_rows(values < 0)}, which a {column.kind} cannot be. "
            f"Correct or remove those rows. {as_missing}"
        )
    if column.kind == "time" and most > limits.MAX_YEARS:
        raise InputError(
            f"{who} is over {limits.MAX_YEARS} in {_rows(values > limits.MAX_YEARS)}, so it is "
            f"not in years. Divide days by 365.25, or give --unit {column.name}=days "
            "(or weeks, or months)."
        )
    if column.kind == "risk" and most > 1:
        raise InputError(
            f"{who} is over 1 in {_rows(values > 1)}, but a risk is a probability from 0 to 1. "
            f"If it is in percent, divide it by 100 or give --unit {column.name}=percent."
        )
    low, high = column.possible
    if least < low or most > high:
        raise InputError(
            f"{who} is outside what is possible, {low:g} to {high:g} {column.unit}, in "
            f"{_rows((values < low) | (values > high))}. Correct or empty those cells. {as_missing}"
        )


def to_numbers(values: pd.Series, column: Column, who: str, unit: str | None = None) -> np.ndarray:
    """Return checked float64 values in the column's own unit, with NaN where missing."""
    numbers = _as_floats(values, column, who)
    if unit is not None:
        numbers = converted(numbers, column, unit)
    elif np.isfinite(column.usual_median).any():
        _check_unit(numbers, column, who)
    elif column.name == "townsend":
        _check_not_quantiles(numbers, column, who)
    if column.kind not in _CODES:
        _check_range(numbers, column, who)
    return numbers


def check_array(values: Any, kind: Kind, name: str, *, allow_missing: bool = False) -> np.ndarray:
    """Return one-dimensional `values` as float64, or raise if they do not suit `kind`.

    `kind` is number, flag, time, event, risk or weight. The result may share memory with `values`.
    """
    if not isinstance(values, pd.Series):
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        elif not isinstance(values, pd.api.extensions.ExtensionArray):
            values = np.asarray(values, object if isinstance(values, list | tuple) else None)
        if values.ndim != 1:
            raise InputError(f"'{name}' must have one value a person; its shape is {values.shape}.")
        values = pd.Series(values, copy=False)
    numbers = to_numbers(values, Column(name, kind), f"'{name}'")
    if not allow_missing and (missing := np.isnan(numbers)).any():
        raise InputError(f"'{name}' is missing in {_rows(missing)}. Fill in or remove those rows.")
    return numbers
