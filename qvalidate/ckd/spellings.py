"""The measures that the kidney models know, and the headers that name their units."""

from dataclasses import replace
from math import inf

import numpy as np

from qvalidate.cohort.columns import Column, dictionary
from qvalidate.cohort.units import converted, known_units

_SUFFIXES = {"years": "years", "mL/min/1.73m2": "2021", "mmHg": "mmhg", "percent": "pct"}
# No plausible HbA1c in percent is higher, and few in mmol/mol are lower.
HBA1C_DIVIDE = 20.5
_HBA1C_RANGE = converted(np.array([3.0, 20.0]), dictionary()["hba1c"], "percent")

# Here `possible` is the plausible range, to which other values are moved.
MEASURES = {
    name: Column(name, "number", unit=unit, possible=(low, high))
    for name, unit, low, high in [
        ("age", "years", 0, 110),
        ("creatinine", "mg/dL", 0.1, 25),
        ("egfr", "mL/min/1.73m2", 1, 200),
        ("uacr", "mg/g", 0.1, 25_000),
        ("sbp", "mmHg", 60, 270),
        ("dbp", "mmHg", 20, 160),
        ("glucose", "mg/dL", 30, 1000),
        ("hba1c", "mmol/mol", _HBA1C_RANGE[0], _HBA1C_RANGE[1]),
        ("total_chol", "mg/dL", 50, 700),
        ("hdl", "mg/dL", 5, 200),
        ("ldl", "mg/dL", 10, 600),
        ("triglycerides", "mg/dL", 15, 4000),
        ("bmi", "kg/m2", 12, 80),
    ]
}
MEASURES["hba1c"] = replace(MEASURES["hba1c"], usual_median=(HBA1C_DIVIDE, inf))
HBA1C_IN_PERCENT = Column("hba1c", "number", unit="percent", usual_median=(-inf, HBA1C_DIVIDE))


def spellings_of(measure: Column) -> dict[str, str]:
    """Each header that names a unit of the measure, such as `uacr_mg_mmol`, with that unit."""
    return {
        f"{measure.name}_{_SUFFIXES.get(unit, unit.casefold().replace('/', '_'))}": unit
        for unit in known_units(measure)
        if "/" in unit or unit in _SUFFIXES
    }


# Each known header, with its measure and the unit that it names, if any.
SPELLINGS = {
    header: (name, unit)
    for name, measure in MEASURES.items()
    for header, unit in ({name: ""} | spellings_of(measure)).items()
}
