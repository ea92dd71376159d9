"""Convert a column from the unit that the user states to the one that qvalidate works in."""

from collections.abc import Callable

import numpy as np

from qvalidate.cohort.columns import Column
from qvalidate.errors import InputError

Conversion = Callable[[np.ndarray], np.ndarray]

# Keyed by the unit wanted or, where the factor depends on the substance, by column and unit.
_CONVERSIONS: dict[str, dict[str, Conversion]] = {
    "years": {
        "days": lambda days: days / 365.25,
        "weeks": lambda weeks: weeks * 7 / 365.25,
        "months": lambda months: months / 12,
    },
    "proportion": {"percent": lambda percent: percent / 100},
    "mmHg": {"kPa": lambda kpa: kpa * 7.50062},
    # The IFCC-NGSP master equation.
    "hba1c in mmol/mol": {"percent": lambda percent: (percent - 2.152) / 0.09148},
    "fasting_glucose in mmol/L": {"mg/dL": lambda mg_dl: mg_dl / 18.016},
}


def unit_of(column: Column) -> str:
    return {"time": "years", "risk": "proportion"}.get(column.kind, column.unit)


def _conversions(column: Column) -> dict[str, Conversion]:
    unit = unit_of(column)
    return _CONVERSIONS.get(f"{column.name} in {unit}") or _CONVERSIONS.get(unit, {})


def unit_advice(column: Column) -> str:
    """Say how to state the column's unit."""
    options = [f"--unit {column.name}={unit}" for unit in _conversions(column)]
    convert = f"Convert it with {' or '.join(options)}" if options else "Correct it"
    return f"{convert}, or confirm it with --unit {column.name}={unit_of(column)}."


def converted(values: np.ndarray, column: Column, stated: str) -> np.ndarray:
    """Return values that are in the `stated` unit in the column's own."""
    if not unit_of(column):
        raise InputError(f"--unit names '{column.name}', which has no unit.")
    known: dict[str, Conversion] = {unit_of(column): np.asarray, **_conversions(column)}
    for unit, convert in known.items():
        if str(stated).casefold() in (unit.casefold(), unit.replace("percent", "%")):
            return convert(values)
    raise InputError(f"--unit {column.name} takes {', '.join(known)}; got '{stated}'.")
