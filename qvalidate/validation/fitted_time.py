"""Look for signs that a survival model was fitted on times in another unit than years."""

import pandas as pd

from qvalidate.cohort import Column
from qvalidate.cohort.screening.numbers import LONGEST_FOLLOW_UP, TIME_UNITS, named_unit
from qvalidate.cohort.units import years_in
from qvalidate.errors import InputError
from qvalidate.validation.fitted import FittedModel

# Enough people for a mean risk that is good to well within the factor below.
_SAMPLE = 500
_FAR_TOO_LOW = 3


def _fits_better(
    model: FittedModel, table: pd.DataFrame, horizon: float, observed: float, last: float
) -> str:
    """Say so if the model's risks are far too low in years, and nearer the mark in another unit."""
    sample = table.iloc[:: max(len(table) // _SAMPLE, 1)]
    in_years = model.risk_at(sample, min(horizon, last)).mean()
    if _FAR_TOO_LOW * in_years >= observed:
        return ""
    for unit in reversed(TIME_UNITS):
        other = model.risk_at(sample, min(horizon / years_in(unit, model.name), last)).mean()
        if other > in_years and in_years * other < observed**2:
            return (
                f"Its times reach {last:g}. Read as years they give under a third of the observed "
                f"risk, and read as {unit} they come nearer."
            )
    return ""


def check_time_scale(
    model: FittedModel,
    table: pd.DataFrame,
    *,
    horizon: float,
    observed: float,
    longest: float,
    cohort_unit: str,
) -> None:
    """Refuse a model whose times seem not to be years, unless the user has stated their unit.

    `observed` is the cohort's risk by `horizon`, and `longest` its longest follow-up. Both times
    are in years, and `cohort_unit` is the unit that its table had.
    """
    if model.is_classifier or model.unit:
        return
    last, evidence = model.last_time(table), ""
    per_year = 1 / years_in(cohort_unit, model.name)
    named = named_unit(Column(model.name, "time"), model.time_column or "")
    if last > LONGEST_FOLLOW_UP:
        evidence = f"Its times reach {last:g}."
    elif named not in (None, "years"):
        evidence = f"Its times came from the column '{model.time_column}'."
    elif per_year > 1 and last > longest * per_year**0.5:
        evidence = f"Its times reach {last:g}, more like the cohort's {cohort_unit} than its years."
    elif last > 2 * longest or last * years_in("months", model.name) >= horizon:
        # Long follow-up alone is no sign, and nor is a low risk alone.
        evidence = _fits_better(model, table, horizon, observed, last)
    if evidence:
        raise InputError(
            f"{model.name} seems not to have been fitted on years since baseline. {evidence} State "
            f"its unit with unit={{{model.name!r}: 'months'}} (or 'weeks' or 'days'), or confirm "
            f"it with unit={{{model.name!r}: 'years'}}."
        )
