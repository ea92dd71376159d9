"""The five-year progression endpoint, from repeated measurements."""

import re

import numpy as np
import pandas as pd

from qvalidate import limits
from qvalidate.ckd.columns import Table, load, numbers, require_columns, respelled, select
from qvalidate.ckd.measures import harmonise, measure_name
from qvalidate.cohort import Column
from qvalidate.errors import InputError

HORIZON = 5.0
_SUSTAINED = 90 / 365.25
# A five-year visit seldom falls on the day.
_GRACE = 0.5
# Neither binary fractions nor rounded years may decide a case that lies on a boundary.
_SLACK = 1e-9


def _sustained(years: np.ndarray, low: np.ndarray) -> bool:
    """Is there an unbroken run of low values that starts by the horizon and lasts 90 days?"""
    edges = np.diff(low.astype(int), prepend=0, append=0)
    starts, ends = years[edges[:-1] == 1], years[edges[1:] == -1]
    return bool(((starts <= HORIZON + _SLACK) & (ends - starts >= _SUSTAINED - _SLACK)).any())


def _rapid_fall(years: np.ndarray, egfr: np.ndarray) -> bool:
    """Is the slope -5 a year or steeper, with each of the last two values confirming it?"""
    within = years <= HORIZON + _SLACK
    years, egfr = years[within], egfr[within]
    if len(years) < 3 or years[-1] < 1:
        return False
    centred = years - years.mean()
    slope = centred @ egfr / (centred @ centred)
    return bool(slope <= -5 + _SLACK and (egfr[0] - egfr[-2:] >= 5 * years[-2:] - _SLACK).all())


def _classify(years: np.ndarray, egfr: np.ndarray, failure: np.ndarray) -> tuple[float, str]:
    measured = ~np.isnan(egfr)
    if not measured.any():
        return np.nan, "no eGFR"
    years = years - years[measured][0]
    failed_at = years[failure].min(initial=np.inf)
    years, egfr = years[measured], egfr[measured]
    if failed_at <= 0 or egfr[0] < 15:
        return np.nan, "kidney failure at baseline"
    if failed_at <= HORIZON + _SLACK or _sustained(years, egfr < 15):
        return 1, "kidney failure"
    if _sustained(years, egfr <= 0.6 * egfr[0] + _SLACK):
        return 1, "sustained fall of 40%"
    if _rapid_fall(years, egfr):
        return 1, "fall of 5 a year"
    if years[-1] < HORIZON - _GRACE:
        return np.nan, "follow-up too short"
    return 0, "none"


def _years(visits: pd.DataFrame) -> np.ndarray:
    if "years" in visits or "date" not in visits:
        years = numbers(visits, "years")
    else:
        dates = pd.to_datetime(visits["date"], format="ISO8601", errors="coerce", utc=True)
        years = ((dates - dates.min()) / pd.Timedelta(days=365.25)).to_numpy(float)
    if np.isnan(years).any():
        raise InputError(
            f"{np.isnan(years).sum()} visits have no usable time. Give each a number in 'years', "
            "or a 'date' written as 2020-12-31."
        )
    if np.ptp(years) > limits.MAX_YEARS:
        raise InputError(f"Column 'years' spans over {limits.MAX_YEARS}. Divide days by 365.25.")
    return years


def progression_endpoint(visits: Table, id: str = "id") -> pd.DataFrame:
    """Derive five-year progression of kidney disease from repeated measurements.

    The first eGFR is the baseline. Progression within five years of it is any of:

    - kidney failure: that flag, or an eGFR under 15 sustained for 90 days;
    - an eGFR 40% or more below the baseline, sustained for 90 days;
    - a least-squares slope of -5 a year or steeper, from three or more values over at least a
      year, the last two of which each lie 5 a year or more below the baseline.

    Someone with none of these and no eGFR from 4.5 years on has no known outcome.

    Parameters
    ----------
    visits : DataFrame or path
        A row a visit, with `years` or `date`; `egfr`, or creatinine, age and sex; and optionally
        `kidney_failure`, 1 at dialysis or a transplant. One day's values count as their mean.
    id : str
        The column that identifies people.

    Returns
    -------
    DataFrame
        A row a person: the identifier, `baseline_egfr`, `progression` (1, 0 or missing), `reason`.

    Examples
    --------
    >>> from qvalidate import ckd
    >>> visits = {"id": [1, 1, 1], "years": [0, 2, 2.5], "egfr": [50, 29, 28]}
    >>> ckd.progression_endpoint(visits)["reason"][0]
    'sustained fall of 40%'
    """
    try:
        return _endpoint(visits, id)
    except InputError as error:
        # The options in the usual hints act on the table of people, never on the visits.
        sentences = re.split(r"(?<=[.?]) (?=[A-Z])|\n", str(error))
        cause = " ".join(text.strip() for text in sentences if " --" not in text)
        raise InputError(f"In the visits: {cause}") from None


def _endpoint(visits: Table, id: str) -> pd.DataFrame:
    used = [id, "years", "date", "sex", "kidney_failure", "egfr", "creatinine", "age"]
    frame = respelled(load(visits), used)
    frame, _ = harmonise(frame[[header for header in frame if measure_name(header) in used]])
    require_columns(frame, [id, "egfr"])
    if frame[id].isna().any():
        raise InputError(f"Every visit needs a value in column '{id}'.")
    failure = np.zeros(len(frame))
    if "kidney_failure" in frame:
        failure = select(frame, [Column("kidney_failure", "flag")]).to_numpy()[:, 0]
    person, ids = pd.factorize(frame[id])
    # Values of one day count once, so that the order of the rows cannot matter.
    days = (
        pd.DataFrame({"egfr": frame["egfr"].to_numpy(), "failure": failure == 1})
        .groupby([person, _years(frame)])
        .agg({"egfr": "mean", "failure": "max"})
    )
    starts = np.flatnonzero(np.diff(days.index.get_level_values(0))) + 1
    columns = (days.index.get_level_values(1), days["egfr"], days["failure"])
    people = zip(*(np.split(column.to_numpy(), starts) for column in columns), strict=True)
    result = pd.DataFrame([_classify(*one) for one in people], columns=["progression", "reason"])
    result.insert(0, "baseline_egfr", days["egfr"].groupby(level=0).first().to_numpy())
    result.insert(0, id, ids)
    return result.astype({"progression": float})
