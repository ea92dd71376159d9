"""A test of whether censoring depends on a number, such as the predicted risk."""

import numpy as np
from scipy import special

from qvalidate.estimators.estimate import Array, divide
from qvalidate.estimators.timeline import CENSORED, Timeline, tail_sums


def censoring_trend(timeline: Timeline, values: Array) -> float:
    """The two-sided p-value of the log-rank test for trend in censoring before the horizon.

    It is the score test of a Cox model with exact ties. Events at a time leave before its
    censoring, and case weights are not used.
    """
    censored = timeline.status == CENSORED
    # The last step at which each person could be censored, counted from 1.
    last_step = timeline.step + censored
    at_risk, total, squares = (
        tail_sums(np.bincount(last_step, weights, timeline.steps + 1))[1:-1]
        for weights in (None, values, values * values)
    )
    leaving = censored & ~timeline.followed
    left = np.bincount(timeline.step[leaving], minlength=timeline.steps - 1)
    mean = divide(total, at_risk)
    score = values[leaving].sum() - left @ mean
    variance = divide(left * (at_risk - left), at_risk - 1) @ (divide(squares, at_risk) - mean**2)
    return float(special.chdtrc(1, score**2 / variance)) if variance > 1e-9 else 1.0
