"""Time and event for each outcome, and the check that the records reach the censoring dates."""

import numpy as np
import pandas as pd

from qvalidate.errors import raise_problems
from qvalidate.ukb.codes import OUTCOMES, bits
from qvalidate.ukb.options import DAYS_PER_YEAR, DeriveOptions
from qvalidate.ukb.records import Deaths, Records
from qvalidate.ukb.values import day_number

_ENOUGH_RECORDS = 1000
_USUAL_RATE_DAYS = 5 * 365


def censoring_days(country: pd.Series, options: DeriveOptions) -> np.ndarray:
    """Each person's last day of linked data, or NaN without a country."""
    days = [day_number(options.censoring_dates[name]) for name in country.cat.categories]
    return np.array([*days, np.nan])[country.cat.codes]


def derive_outcomes(
    records: Records, deaths: Deaths, baseline: np.ndarray, last_day: np.ndarray
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The outcome columns, and whose event is only on a death certificate.

    An outcome is missing if follow-up ends before it starts, or if a date that decides it is.
    """
    end = np.minimum(last_day, deaths.day)
    columns, certificate_only = {}, {}
    for outcome in OUTCOMES:
        incident = bits(f"incident {outcome}")
        coded = records.where(records.concepts & incident != 0)
        later = coded.where(coded.day > baseline[coded.person])
        recorded = np.full(len(baseline), np.inf)
        np.minimum.at(recorded, later.person, later.day)
        first = np.minimum(recorded, np.where(deaths.causes & incident, deaths.day, np.inf))
        days = np.minimum(first, end) - baseline
        days[coded.person[np.isnan(coded.day)]] = np.nan
        known = days >= 0
        event = np.select([first <= end, deaths.day <= end], [1, 2], 0)
        columns[f"{outcome}_time"] = np.where(known, days / DAYS_PER_YEAR, np.nan)
        columns[f"{outcome}_event"] = np.where(known, event, np.nan)
        certificate_only[outcome] = known & (event == 1) & (recorded > end)
    return pd.DataFrame(columns), certificate_only


def _early_end(days: np.ndarray, last_day: int) -> int | None:
    """The day near which records dry up, if that is plainly before `last_day`.

    The latest date would not do: people who move add a trickle from another country's hospitals.
    """
    days = np.sort(days)
    window = np.arange(1, 1500) * DAYS_PER_YEAR / 12
    start = last_day - window
    before_window = np.searchsorted(days, start, "right")
    observed = np.searchsorted(days, last_day, "right") - before_window
    earlier = before_window - np.searchsorted(days, start - _USUAL_RATE_DAYS, "right")
    expected = earlier * window / _USUAL_RATE_DAYS
    if not ((expected >= 20) & (observed < expected / 5)).any():
        return None
    # Count back while the months are nearly empty for this country.
    monthly = np.diff(observed, prepend=0)
    busy = monthly > np.quantile(monthly[monthly > 0], 0.9) / 3
    return int(start[max(int(busy.argmax()) - 1, 0)])


def check_censoring(
    dated: dict[str, tuple[np.ndarray, np.ndarray]], country: pd.Series, options: DeriveOptions
) -> None:
    """Refuse a censoring date past the data: the empty months would count as free of events.

    `dated` maps a kind of record to its people and days.
    """
    problems = []
    for kind, (person, day) in dated.items():
        where = country.cat.codes.to_numpy()[person]
        for code, name in enumerate(country.cat.categories):
            days, last = day[(where == code) & np.isfinite(day)], options.censoring_dates[name]
            if len(days) > _ENOUGH_RECORDS and (end := _early_end(days, day_number(last))):
                month = np.datetime64(end, "D").astype("datetime64[M]")
                problems.append(
                    f"The {kind} of participants in {name} end around {month}, before the "
                    f"censoring date {last}. Give your release's date with "
                    f"--censor-{name.lower()} YYYY-MM-DD."
                )
    raise_problems(problems)
