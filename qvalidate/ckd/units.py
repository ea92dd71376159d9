"""Bring laboratory values to one unit and into their plausible range."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from qvalidate.ckd import hints
from qvalidate.ckd.clinical import CREATININE_UMOL_PER_MG_DL, RED_CELL_UNIT, egfr_2021
from qvalidate.ckd.columns import labels, respelled, select
from qvalidate.cohort import Column
from qvalidate.cohort.columns import header_key
from qvalidate.errors import Refusal, hint

_RED_CELL_DIVISORS = {"hp": 1, "hpf": 1, "ul": 10, "\N{GREEK SMALL LETTER MU}l": 10}

# More than this share outside the plausible range is a wrong unit, not a few wrong entries.
_WRONG_UNIT_SHARE = 0.2
# Among a few new patients, a share alone says nothing about the unit.
_WRONG_UNIT_PATIENTS = 10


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
    written = units.astype("string").str.casefold().str.strip(" /")
    divisors = written.map(_RED_CELL_DIVISORS).to_numpy(float, na_value=np.nan)
    if (unknown := np.isnan(divisors) & written.notna().to_numpy()).any():
        raise Refusal(
            f"Column '{RED_CELL_UNIT}' must hold 'HP' or 'µL', but holds "
            f"{hints.counted(units[unknown])}.",
            {"Put what each means for UNIT": hints.recode(units[unknown], "UNIT")},
        )
    return np.where(counts == 0, 0, counts / divisors)


def _spellings(name: str) -> dict[str, str]:
    measure = _MEASURES[name]
    return {name: measure.unit} | {f"{name}_{u}": u for u in (measure.unit, *measure.conversions)}


_NAMES = {spelling: name for name in _MEASURES for spelling in _spellings(name)}


def measure_name(column: str) -> str:
    """The name that `harmonise` gives this column."""
    return _NAMES.get(header_key(column), column)


def _is_implausible(measure: _Measure, values: np.ndarray) -> np.ndarray:
    return (values < measure.low) | (values > measure.high)


def _unit_options(column: str, other_than: str | None = None) -> dict[str, str]:
    name = measure_name(column)
    units = [u for u in (_MEASURES[name].unit, *_MEASURES[name].conversions) if u != other_than]
    return {f"If it is in {unit}": hint("map", f"{name}_{unit}={column}") for unit in units}


def _check_column_unit(column: str, values: np.ndarray, fewest: int = 1) -> None:
    name = measure_name(column)
    measure = _MEASURES[name]
    outside = _is_implausible(measure, values).sum()
    if outside >= fewest and outside > _WRONG_UNIT_SHARE * np.count_nonzero(~np.isnan(values)):
        raise Refusal(
            f"{outside:,} values of column '{column}' are outside the plausible range of {name}, "
            f"{measure.low:g} to {measure.high:g} as {name}_{measure.unit}. Correct or empty them.",
            _unit_options(column, other_than=_spellings(name)[header_key(column)]),
        )


def _check_patients_unit(column: str, values: np.ndarray) -> None:
    """Refuse even one value that only another unit would explain, unless its unit is named."""
    _check_column_unit(column, values, _WRONG_UNIT_PATIENTS)
    if (measure := _MEASURES.get(header_key(column))) is None:
        return
    for convert in measure.conversions.values():
        doubtful = _is_implausible(measure, values) & ~_is_implausible(measure, convert(values))
        if doubtful.any():
            raise Refusal(
                f"Column '{column}' is implausible as {measure.unit}, but not in another unit, in "
                f"{doubtful.sum():,} of its rows (the first is row {doubtful.argmax() + 1:,}).",
                _unit_options(column),
            )


def _in_one_unit(
    frame: pd.DataFrame, known: list[str], check: Callable[[str, np.ndarray], None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    typed = select(frame, [Column(column, "number") for column in known]) if known else frame
    merged: dict[str, np.ndarray] = {}
    moved: dict[str, np.ndarray] = {}
    for column in known:
        name = measure_name(column)
        measure = _MEASURES[name]
        convert = measure.conversions.get(_spellings(name)[header_key(column)], np.asarray)
        values = convert(typed[column].to_numpy())
        check(column, values)
        earlier = merged.get(name, np.full(len(frame), np.nan))
        outside = _is_implausible(measure, values)
        moved[name] = moved.get(name, False) | (outside & np.isnan(earlier))
        merged[name] = np.where(np.isnan(earlier), values.clip(measure.low, measure.high), earlier)
    result = pd.concat([frame.drop(columns=known), pd.DataFrame(merged, frame.index)], axis=1)
    return result, pd.DataFrame(moved, frame.index)


def _with_egfr(frame: pd.DataFrame) -> pd.DataFrame:
    """Compute each missing eGFR, if the table has creatinine, age and sex."""
    sex = next((column for column in frame if header_key(column) == "sex"), None)
    if sex is None or not {"creatinine", "age"} <= set(frame):
        return frame
    egfr = np.array(frame["egfr"]) if "egfr" in frame else np.full(len(frame), np.nan)
    if (wanted := np.isnan(egfr) & frame["creatinine"].notna().to_numpy()).any():
        rows = frame[wanted]
        egfr[wanted] = egfr_2021(rows["creatinine"], rows["age"], labels(rows, sex))
    return frame.assign(egfr=egfr.clip(_MEASURES["egfr"].low, _MEASURES["egfr"].high))


def harmonise(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the table with each known measure in one column and unit, and which cells were moved.

    `uacr_mg_mmol` becomes `uacr` in mg/g, and so on. Where sources fill different columns for one
    measure, the first with a value is used. An implausible value moves to the nearest plausible
    one. A missing eGFR is computed from creatinine, age and sex where the table has them.
    """
    known = [column for column in frame if header_key(column) in _NAMES]
    result, moved = _in_one_unit(frame, known, _check_column_unit)
    return _with_egfr(result), moved


def harmonise_patients(
    frame: pd.DataFrame, needed: Collection[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As `harmonise`, for the columns that a fitted model needs, and judging each row alone."""

    def columns_of(table: pd.DataFrame, names: Collection[str]) -> list[str]:
        return [column for column in table if _NAMES.get(header_key(column)) in names]

    frame = respelled(frame, needed)
    frame, moved = _in_one_unit(frame, columns_of(frame, needed), _check_patients_unit)
    if "egfr" not in needed:
        return frame, moved
    lacking = frame["egfr"].isna().to_numpy() if "egfr" in frame else np.ones(len(frame), bool)
    # Those who have an eGFR make no use of its inputs, whatever those hold.
    inputs = columns_of(frame, {"creatinine", "age"} - set(needed))
    frame = frame.assign(**{column: frame[column].where(lacking) for column in inputs})
    frame, also_moved = _in_one_unit(frame, inputs, _check_patients_unit)
    return _with_egfr(frame), pd.concat([moved, also_moved], axis=1)
