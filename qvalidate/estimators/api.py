"""The estimators as functions of arrays, which are paired by position."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qvalidate import limits
from qvalidate.checks import check_threshold
from qvalidate.cohort import check_array
from qvalidate.cohort.alignment import check_aligned
from qvalidate.docstrings import with_passages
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
    """An estimate with its standard error and 95% interval. `float()` gives the estimate.

    Attributes
    ----------
    estimate, se, lower, upper : float
        NaN where the data cannot give them.
    note : str
        Why something is NaN, where that is known.
    """

    estimate: float
    se: float
    lower: float
    upper: float
    note: str = ""

    def __float__(self) -> float:
        return self.estimate


def _statistic(estimate: Estimate, scale: Scale) -> Statistic:
    value, variance, size = np.array([[estimate.value], [estimate.variance], [estimate.size]])
    one = as_numbers(pool_on_scale(value, variance, scale, size))
    if one.lower == one.upper:
        return Statistic(one.estimate, np.nan, np.nan, np.nan, NO_VARIATION)
    return Statistic(one.estimate, one.se, one.lower, one.upper, estimate.note)


def outcome_arrays(outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split scikit-survival's structured array into the `time` and `event` of the estimators.

    Parameters
    ----------
    outcome : structured ndarray of shape (n,)
        Two fields of any names: the event, then the time.

    Returns
    -------
    time, event : ndarray of shape (n,)
        In that order, which is the reverse of the fields'.

    Raises
    ------
    InputError
        If `outcome` is not a structured array with two fields.

    Examples
    --------
    >>> import numpy as np
    >>> import qvalidate as qv
    >>> outcome = np.array([(True, 2.0), (False, 7.0)], [("dead", bool), ("years", float)])
    >>> qv.outcome_arrays(outcome)
    (array([2., 7.]), array([ True, False]))
    """
    names = getattr(getattr(outcome, "dtype", None), "names", None)
    if not names or len(names) != 2:
        raise InputError("outcome must be a structured array with two fields: event, then time.")
    event, time = names
    return outcome[time], outcome[event]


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


@with_passages
@one_blas_thread()
def aalen_johansen(
    time: ArrayLike | None,
    event: ArrayLike,
    horizon: float | None,
    *,
    weights: ArrayLike | None = None,
) -> Statistic:
    """The observed risk of the outcome by the horizon, allowing for competing events.

    This is the cumulative incidence. With no competing event it is 1 - Kaplan-Meier.

    Parameters
    ----------
    $follow_up
    $horizon
    $weights

    Returns
    -------
    $statistic

    Raises
    ------
    $array_errors

    Notes
    -----
    $assumptions

    References
    ----------
    Aalen OO, Johansen S. An empirical transition matrix for non-homogeneous Markov chains
    based on censored observations. Scand J Stat 1978;5:141-50.

    Examples
    --------
    $ten_people
    >>> round(qv.aalen_johansen(time, event, horizon=5).estimate, 4)  # 13/54
    0.2407
    """
    outcome, _ = _checked(time, event, horizon, weights)
    return _statistic(outcome.aalen_johansen_risk(), RISK)


@with_passages
@one_blas_thread()
def weighted_kaplan_meier(
    time: ArrayLike | None,
    event: ArrayLike,
    horizon: float | None,
    *,
    weights: ArrayLike | None = None,
) -> Statistic:
    """The observed risk by the horizon, from the censoring-weighted product-limit estimate.

    People with a competing event stay at risk, weighted by their chance of remaining
    uncensored. In theory this equals `aalen_johansen`. It is computed separately, so
    each checks the other.

    Parameters
    ----------
    $follow_up
    $horizon
    $weights

    Returns
    -------
    $statistic

    Raises
    ------
    $array_errors

    Notes
    -----
    $assumptions

    References
    ----------
    Geskus RB. Cause-specific cumulative incidence estimation and the Fine and Gray model
    under both left truncation and right censoring. Biometrics 2011;67:39-49.

    Examples
    --------
    $ten_people
    >>> round(qv.weighted_kaplan_meier(time, event, horizon=5).estimate, 4)  # 13/54
    0.2407
    """
    outcome, _ = _checked(time, event, horizon, weights)
    return _statistic(outcome.weighted_km_risk(), RISK)


@with_passages
@one_blas_thread()
def brier_score(
    time: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float | None,
    *,
    weights: ArrayLike | None = None,
) -> Statistic:
    """The mean of (outcome - risk)^2 at the horizon. Lower is better.

    The outcome is 1 for those who had it by the horizon, and 0 for everyone else,
    competing events included. People censored earlier have weight 0, and the others the
    inverse of their chance of remaining uncensored, by reverse Kaplan-Meier.

    Parameters
    ----------
    $follow_up
    $risk
    $horizon
    $weights

    Returns
    -------
    $statistic

    Raises
    ------
    $array_errors

    Notes
    -----
    $assumptions

    References
    ----------
    Gerds TA, Schumacher M. Consistent estimation of the expected Brier score in general
    survival models with right-censored event times. Biom J 2006;48:1029-40.

    Examples
    --------
    $ten_people
    $ten_risks
    >>> round(qv.brier_score(time, event, risk, horizon=5).estimate, 4)  # 13/90
    0.1444
    """
    return _statistic(_predictions(time, event, risk, horizon, weights, sort=False).brier(), RATE)


@with_passages
@one_blas_thread()
def auc(
    time: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float | None,
    *,
    weights: ArrayLike | None = None,
) -> Statistic:
    """The chance that a case by the horizon has a higher risk than someone who is not one.

    0.5 is chance and 1 is perfect. People with a competing event are controls, and tied
    risks count half. Pairs are weighted by the inverse of each person's chance of
    remaining uncensored. For a binary outcome the variance is DeLong's.

    Parameters
    ----------
    $follow_up
    $risk
    $horizon
    $weights

    Returns
    -------
    $statistic

    Raises
    ------
    $array_errors

    Notes
    -----
    $assumptions

    References
    ----------
    Blanche P, Dartigues JF, Jacqmin-Gadda H. Estimating and comparing time-dependent areas
    under receiver operating characteristic curves for censored event times with competing
    risks. Stat Med 2013;32:5381-97.

    Examples
    --------
    $ten_people
    $ten_risks
    >>> round(qv.auc(time, event, risk, horizon=5).estimate, 3)
    0.838
    >>> qv.auc(None, [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], None).estimate  # a binary outcome
    0.75
    """
    predictions = _predictions(time, event, risk, horizon, weights)
    return _statistic(discrimination.auc(predictions), CONCORDANCE)


@with_passages
@one_blas_thread()
def c_index(
    time: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float | None,
    *,
    weights: ArrayLike | None = None,
) -> Statistic:
    """The chance that, of two people, the first to have the outcome has the higher risk.

    0.5 is chance and 1 is perfect. Only outcomes by the horizon count. A case at time T is
    compared with everyone still followed at T, with weight 1 / G(T-)^2, and with everyone
    whose competing event came at an earlier S, with weight 1 / (G(T-) G(S-)). G is the
    chance of remaining uncensored. Tied risks count half, and two cases at the same time
    are not compared.

    Parameters
    ----------
    $follow_up
    $risk
    $horizon
    $weights

    Returns
    -------
    $statistic

    Raises
    ------
    $array_errors

    Notes
    -----
    $assumptions

    References
    ----------
    Wolbers M, Blanche P, Koller MT, Witteman JCM, Gerds TA. Concordance for prognostic
    models with competing risks. Biostatistics 2014;15:526-39.

    Examples
    --------
    $ten_people
    $ten_risks
    >>> round(qv.c_index(time, event, risk, horizon=5).estimate, 3)
    0.793
    """
    predictions = _predictions(time, event, risk, horizon, weights)
    return _statistic(discrimination.c_index(predictions), CONCORDANCE)


@with_passages
def net_benefit(
    time: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float | None,
    threshold: float,
    *,
    weights: ArrayLike | None = None,
) -> Statistic:
    """True positives less false positives times the threshold's odds, per person.

    Higher is better, and treating nobody gives 0. Both kinds of positive are weighted by
    the inverse of the chance of remaining uncensored. A competing event is not a case.

    Parameters
    ----------
    $follow_up
    $risk
    $horizon
    threshold : float
        People with this risk or more are treated. 0.1 means 10%.
    $weights

    Returns
    -------
    $statistic

    Raises
    ------
    $array_errors
        Also if a threshold is not between 0 and 1.

    Notes
    -----
    $assumptions

    References
    ----------
    $vickers

    Examples
    --------
    $ten_people
    $ten_risks
    >>> round(qv.net_benefit(time, event, risk, horizon=5, threshold=0.25).estimate, 4)
    0.1461
    """
    row = decision_curve(time, event, risk, horizon, [threshold], weights=weights).iloc[0]
    return Statistic(*row[["net_benefit", "se", "lower", "upper"]].tolist())


@with_passages
@one_blas_thread()
def decision_curve(
    time: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float | None,
    thresholds: ArrayLike,
    *,
    weights: ArrayLike | None = None,
) -> pd.DataFrame:
    """Net benefit at several thresholds, beside that of treating everyone.

    `net_benefit` defines it. A model is useful where it is above both 0 and `treat_all`.

    Parameters
    ----------
    $follow_up
    $risk
    $horizon
    thresholds : array-like of shape (k,)
        At each, people with that risk or more are treated. 0.1 means 10%.
    $weights

    Returns
    -------
    DataFrame
        A row for each distinct `threshold`, in rising order: `net_benefit` with its `se`
        and 95% limits `lower` and `upper`, `treat_all`, and `interventions_avoided` per
        person against treating everyone.

    Raises
    ------
    $array_errors
        Also if a threshold is not between 0 and 1.

    Notes
    -----
    $assumptions

    References
    ----------
    $vickers

    Examples
    --------
    $ten_people
    $ten_risks
    >>> curve = qv.decision_curve(time, event, risk, horizon=5, thresholds=[0.25, 0.5])
    >>> curve[["threshold", "net_benefit", "treat_all"]].round(3)
       threshold  net_benefit  treat_all
    0       0.25        0.146     -0.012
    1       0.50       -0.062     -0.519
    """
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
