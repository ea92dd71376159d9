"""Royston and Sauerbrei's (2004) D, and the explained variation R² that follows from it."""

import numpy as np
from scipy.special import ndtri

from qvalidate.estimators.discrimination import NO_CASES
from qvalidate.estimators.estimate import Array, Estimate, divide
from qvalidate.estimators.predictions import Predictions
from qvalidate.estimators.timeline import CASE, tail_sums

_KAPPA_SQUARED = 8 / np.pi


def _rankits(predictions: Predictions) -> Array:
    """Blom's normal scores of the risks, averaged over ties."""
    n, share = predictions.n, predictions.share
    rank = (np.cumsum(share) - share / 2) * n + 0.5
    scores = ndtri((rank - 3 / 8) / (n + 1 / 4))
    tie = np.append(0, np.cumsum(np.diff(predictions.risk) > 0))
    return (np.bincount(tie, share * scores) / np.bincount(tie, share))[tie]


def royston_d(predictions: Predictions) -> Estimate:
    """The Cox coefficient (Breslow ties) of the scaled rankits, with competing events censored."""
    timeline, share = predictions.outcome.timeline, predictions.share
    if not timeline.events:
        return Estimate.absent(NO_CASES)
    x = _rankits(predictions) / np.sqrt(_KAPPA_SQUARED)
    step = predictions.arrange(timeline.step)
    cases = timeline.counts[CASE] / timeline.total
    value = 0.0
    for _ in range(30):
        relative = np.exp(value * x)
        at_risk, first, second = (
            tail_sums(np.bincount(step, share * relative * x**power, timeline.steps))
            for power in range(3)
        )
        mean = divide(first, at_risk)
        information = cases @ (divide(second, at_risk) - mean**2)
        if information <= 1e-12 * cases.sum():
            break
        residual = predictions.is_case * (x - mean[step])
        change = share @ residual / information
        value += np.clip(change, -1, 1)
        if abs(change) < 1e-9:
            hazard = divide(cases, at_risk)
            residual -= relative * (x * np.cumsum(hazard)[step] - np.cumsum(hazard * mean)[step])
            return predictions.estimate(value, share * residual / information)
    return Estimate.absent("the Cox model of the ranks has no finite fit")


def royston_r2(d: Estimate) -> Estimate:
    variance = d * d / _KAPPA_SQUARED
    return variance / (variance + np.pi**2 / 6)
