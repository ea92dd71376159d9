"""The estimators as functions of arrays, each giving `.estimate`, `.se`, `.lower` and `.upper`.

`time` and `horizon` share a unit. `event` is 0 for censored, 1 for the outcome and 2 for a
competing event. `risk` is the predicted probability of the outcome by the horizon, not of
survival. `weights` are case weights. With `time=None` the outcome is binary. Values are
paired by position, so pandas Series must share one index.

Bad input raises InputError. A statistic that the data cannot give is NaN, with the reason in
`.note`. All assume that censoring is independent of the outcome and of the risk.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from qvalidate import limits
from qvalidate.cohort import check_array
from qvalidate.cohort.alignment import check_aligned
from qvalidate.errors import InputError
from qvalidate.estimators import decisions, discrimination
from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.estimators.pooling import NO_VARIATION, as_numbers, pool_on_scale
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.scales import CONCORDANCE, RATE, RISK, Scale, benefit_scales
from qvalidate.estimators.timeline import CENSORED, TIME_DECIMALS
from qvalidate.parallel import one_blas_thread


@dataclass(frozen=True)
class Statistic:
    """An estimate with its standard error and 95% interval."""

    estimate: float
    se: float
    lower: float
    upper: float
    note: str = ""

    def __float__(self) -> float:
        return self.estimate


def _statistic(estimate: Estimate, scale: Scale) -> Statistic:
    value, variance, size = np.array([[estimate.value], [estimate.variance], [estimate.size]])
    one = pool_on_scale(value, variance, scale, size)
    one = as_numbers(one)
    if one.lower == one.upper:
        return Statistic(one.estimate, np.nan, np.nan, np.nan, NO_VARIATION)
    return Statistic(one.estimate, one.se, one.lower, one.upper, estimate.note)


def outcome_arrays(outcome: Any) -> tuple[Array, Array]:
    """Split scikit-survival's structured array (event first, then time) into time, event."""
    names = getattr(getattr(outcome, "dtype", None), "names", None)
    if not names or len(names) != 2:
        raise InputError("outcome must be a structured array with two fields: event, then time.")
    return outcome[names[1]], outcome[names[0]]


def check_threshold(threshold: object) -> float:
    if not isinstance(threshold, Real) or not 0 < float(threshold) < 1:
        raise InputError(
            f"A threshold must be a risk between 0 and 1, as in 0.1 for 10%; got {threshold}."
        )
    return float(threshold)


def _checked_horizon(time: Array, event: Array, horizon: object) -> float:
    if isinstance(horizon, bool) or not isinstance(horizon, Real) or not float(horizon) > 0:
        raise InputError(f"The horizon must be a time above 0; got {horizon!r}.")
    end, last, tolerance = float(horizon), time.max(), 10.0**-TIME_DECIMALS
    if end > last + tolerance and (event[time >= last - tolerance] == CENSORED).any():
        raise InputError(
            f"The horizon, {end:g}, is past the last follow-up time, {last:g}, which is censored. "
            "Choose an earlier horizon, or check that both have the same unit."
        )
    return end


def _checked(
    time: Any, event: Any, horizon: Any, weights: Any, risk: Any = None
) -> tuple[Outcome, Array]:
    given = {"time": time, "event": event, "risk": risk, "weights": weights}
    kinds: Any = {"time": "number", "event": "event", "risk": "risk", "weights": "weight"}
    arrays = {k: check_array(v, kinds[k], k) for k, v in given.items() if v is not None}
    lengths = {name: len(values) for name, values in arrays.items()}
    if "event" not in arrays or len(set(lengths.values())) > 1 or not lengths["event"]:
        raise InputError(f"Each argument needs one value a person; their lengths are {lengths}.")
    check_aligned(given)
    if weights is not None:
        if not (kept := arrays["weights"] > 0).any():
            raise InputError("Every weight is 0. Give some people a weight above 0.")
        arrays = {name: values[kept] for name, values in arrays.items()}
    if time is not None:
        if arrays["time"].min() < 0:
            raise InputError("'time' has negative values, which a follow-up time cannot be.")
        horizon = _checked_horizon(arrays["time"], arrays["event"], horizon)
    follow_up = FollowUp(arrays.get("time"), arrays["event"], horizon, arrays.get("weights"))
    return Outcome(follow_up), arrays.get("risk", np.empty(0))


def _predictions(
    time: Any, event: Any, risk: Any, horizon: Any, weights: Any, sort: bool = True
) -> Predictions:
    if risk is None:
        raise InputError("'risk' needs one predicted probability a person.")
    return Predictions(*_checked(time, event, horizon, weights, risk), sort=sort)


@one_blas_thread()
def aalen_johansen(time: Any, event: Any, horizon: float, *, weights: Any = None) -> Statistic:
    """The risk of the outcome by the horizon, allowing for competing events."""
    return _statistic(_checked(time, event, horizon, weights)[0].aalen_johansen_risk(), RISK)


@one_blas_thread()
def weighted_kaplan_meier(
    time: Any, event: Any, horizon: float, *, weights: Any = None
) -> Statistic:
    """The same risk, from the censoring-weighted product-limit estimate (Geskus 2011)."""
    return _statistic(_checked(time, event, horizon, weights)[0].weighted_km_risk(), RISK)


@one_blas_thread()
def brier_score(
    time: Any, event: Any, risk: Any, horizon: float | None, *, weights: Any = None
) -> Statistic:
    """The censoring-weighted mean of (outcome - risk)^2. Lower is better."""
    return _statistic(_predictions(time, event, risk, horizon, weights, sort=False).brier(), RATE)


@one_blas_thread()
def auc(
    time: Any, event: Any, risk: Any, horizon: float | None, *, weights: Any = None
) -> Statistic:
    """The AUC of cases by the horizon against everyone else, competing events included."""
    return _statistic(
        discrimination.auc(_predictions(time, event, risk, horizon, weights)), CONCORDANCE
    )


@one_blas_thread()
def c_index(
    time: Any, event: Any, risk: Any, horizon: float | None, *, weights: Any = None
) -> Statistic:
    """Censoring-weighted concordance up to the horizon, with competing risks (Wolbers 2014)."""
    predictions = _predictions(time, event, risk, horizon, weights)
    return _statistic(discrimination.c_index(predictions), CONCORDANCE)


def net_benefit(
    time: Any,
    event: Any,
    risk: Any,
    horizon: float | None,
    threshold: float,
    *,
    weights: Any = None,
) -> Statistic:
    """True positives less false positives times the threshold's odds, per person."""
    row = decision_curve(time, event, risk, horizon, [threshold], weights=weights).iloc[0]
    return Statistic(*row[["net_benefit", "se", "lower", "upper"]].tolist())


@one_blas_thread()
def decision_curve(
    time: Any, event: Any, risk: Any, horizon: float | None, thresholds: Any, *, weights: Any = None
) -> pd.DataFrame:
    """Net benefit with its interval, treat-all and interventions avoided: a row a threshold."""
    grid = np.unique([check_threshold(threshold) for threshold in np.ravel(thresholds)])
    limits.check_count("The number of thresholds", len(grid), 1, limits.MAX_THRESHOLDS)
    curve = decisions.decision_curve(_predictions(time, event, risk, horizon, weights), grid)
    scale = benefit_scales(grid)["net_benefit"]
    benefit = pool_on_scale(
        curve.net_benefit[None], curve.net_benefit_variance[None], scale, curve.size[None]
    )
    return pd.DataFrame(
        {
            "threshold": grid,
            "net_benefit": benefit.estimate,
            "se": benefit.se,
            "lower": benefit.lower,
            "upper": benefit.upper,
            "treat_all": curve.treat_all,
            "interventions_avoided": curve.interventions_avoided,
        }
    )
