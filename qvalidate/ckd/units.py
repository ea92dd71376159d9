"""Bring laboratory values to one unit and into their plausible range."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from qvalidate.ckd.clinical import CREATININE_UMOL_PER_MG_DL, RED_CELL_UNIT, egfr_2021
from qvalidate.ckd.columns import select
from qvalidate.cohort import Column
from qvalidate.errors import InputError

_RED_CELL_DIVISORS = {"hp": 1, "hpf": 1, "ul": 10, "\N{GREEK SMALL LETTER MU}l": 10}

# More than this share outside the plausible range is a wrong unit, not a few wrong entries.
_WRONG_UNIT_SHARE = 0.2


@dataclass(frozen=True)
class _Measure:
    """A quantity in `unit`. Its column is named for it, alone or with a unit as a suffix."""

    unit: str
    low: float
    high: float
    conversions: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)


_CHOLESTEROL = {"mmol_l": lambda values: values * 38.67}
_MEASURES = {
    "age": _Measure("years", 0, 110),
    "creatinine": _Measure("mg_dl", 0.1, 25, {"umol_l": lambda v: v / CREATININE_UMOL_PER_MG_DL}),
    "egfr": _Measure("2021", 1, 200),
    "uacr": _Measure("mg_g", 0.1, 25_000, {"mg_mmol": lambda values: values * 8.84}),
    "sbp": _Measure("mmhg", 60, 270),
    "dbp": _Measure("mmhg", 20, 160),
    "glucose": _Measure("mg_dl", 30, 1000, {"mmol_l": lambda values: values * 18.016}),
    "hba1c": _Measure("pct", 3, 20, {"mmol_mol": lambda values: values / 10.929 + 2.15}),
    "total_chol": _Measure("mg_dl", 50, 700, _CHOLESTEROL),
    "hdl": _Measure("mg_dl", 5, 200, _CHOLESTEROL),
    "ldl": _Measure("mg_dl", 10, 600, _CHOLESTEROL),
    "triglycerides": _Measure("mg_dl", 15, 4000, {"mmol_l": lambda values: values * 88.57}),
    "bmi": _Measure("kg_m2", 12, 80),
}


def red_cells_per_field(counts: np.ndarray, units: pd.Series) -> np.ndarray:
    """Red cells per high-power field. A count above 0 with no unit is missing."""
    labels = units.astype("string").str.casefold().str.strip(" /")
    divisors = labels.map(_RED_CELL_DIVISORS).to_numpy(float, na_value=np.nan)
    if (np.isnan(divisors) & labels.notna()).any():
        raise InputError(f"Column '{RED_CELL_UNIT}' must hold 'HP' or 'µL'. Recode the others.")
    return np.where(counts == 0, 0, counts / divisors)


def _spellings(name: str) -> dict[str, str]:
    measure = _MEASURES[name]
    return {name: measure.unit} | {f"{name}_{u}": u for u in (measure.unit, *measure.conversions)}


_NAMES = {spelling: name for name in _MEASURES for spelling in _spellings(name)}


def measure_name(column: str) -> str:
    """The name that `harmonise` gives this column."""
    return _NAMES.get(column.casefold(), column)


def _plausible(name: str, column: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    measure = _MEASURES[name]
    outside = (values < measure.low) | (values > measure.high)
    if outside.sum() > _WRONG_UNIT_SHARE * np.count_nonzero(~np.isnan(values)):
        raise InputError(
            f"Many values of column '{column}' are outside the plausible range of {name}, "
            f"{measure.low:g} to {measure.high:g} as {name}_{measure.unit}. Check them, or give "
            f"the column the name with its unit: {', '.join(list(_spellings(name))[1:])}."
        )
    return values.clip(measure.low, measure.high), outside


def harmonise(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the table with each known measure in one column and unit, and which cells were moved.

    `uacr_mg_mmol` becomes `uacr` in mg/g, and so on. Where sources fill different columns for one
    measure, the first with a value is used. An implausible value moves to the nearest plausible
    one. A missing eGFR is computed from creatinine, age and sex where the table has them.
    """
    known = [column for column in frame if str(column).casefold() in _NAMES]
    typed = select(frame, [Column(column, "number") for column in known]) if known else frame
    merged: dict[str, np.ndarray] = {}
    moved: dict[str, np.ndarray] = {}
    for column in known:
        name = measure_name(column)
        convert = _MEASURES[name].conversions.get(_spellings(name)[column.casefold()], np.asarray)
        values, outside = _plausible(name, column, convert(typed[column].to_numpy()))
        earlier = merged.get(name, np.full(len(frame), np.nan))
        moved[name] = moved.get(name, False) | (outside & np.isnan(earlier))
        merged[name] = np.where(np.isnan(earlier), values, earlier)
    result = pd.concat([frame.drop(columns=known), pd.DataFrame(merged, frame.index)], axis=1)
    if {"creatinine", "age", "sex"} <= set(result):
        given = result["egfr"].to_numpy() if "egfr" in result else np.full(len(frame), np.nan)
        wanted = np.isnan(given) & result["creatinine"].notna().to_numpy()
        rows, egfr = result[wanted], given.copy()
        egfr[wanted] = egfr_2021(rows["creatinine"], rows["age"], rows["sex"])
        result["egfr"] = egfr.clip(_MEASURES["egfr"].low, _MEASURES["egfr"].high)
    return result, pd.DataFrame(moved, frame.index)
